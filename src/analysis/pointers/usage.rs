//! Lists the accesses to each base once the facts are known, and finds where bases escape.

use itertools::Itertools;
use smallvec::SmallVec;

use super::fact::{Fact, Kind};
use super::operands::AddressOperand;
use super::solve::{Opaque, PointerAnalysis};
use super::{Base, MemoryAccess, Pointer};
use crate::ir::{At, Node, Slot, Step, Value};
use crate::isa::{BasicOp, Comparison, StateSpace};

/// Fills in the accesses and escapes, and gives the cells that were followed wrongly.
pub(super) fn collect(analysis: &mut PointerAnalysis<'_>) -> Opaque {
    let body = analysis.body;
    for step in body.walk() {
        let node = match step {
            Step::EnterNode(node) => body.at(node),
            Step::LeaveRegion(region) if let Some(owner) = body.at(region).parent() => owner,
            Step::LeaveRegion(_) => {
                body.at(body.root()).outputs().iter().for_each(|&result| analysis.escape(result, None));
                continue;
            }
            _ => continue,
        };
        if node.inst(analysis.cx).is_some() || node.exit().is_some() {
            analysis.inspect(node);
        }
        for (to, from) in body.copies_at(step) {
            analysis.expect_base(from, analysis.found.facts[to], Some(node.handle()));
        }
    }
    let failed = analysis.check_cells();
    analysis.find_hidden_bases();
    failed
}

impl PointerAnalysis<'_> {
    /// Finds the bases whose address no value outside this analysis can depend on, and tells their accesses.
    fn find_hidden_bases(&mut self) {
        let (cx, bases) = (self.cx, &mut self.found.bases);
        // Only the kernel's own code sees the shared memory of a launch. The address of one variable may tell another's.
        let is_known =
            |node: At<'_, Node>| node.call(cx).is_none() && node.inst(cx).is_none_or(|it| !it.is_opaque());
        let hides_shared = self.def.is_kernel()
            && bases.values().all(|def| def.space != StateSpace::Shared || !def.escapes)
            && self.body.nodes().all(is_known);
        for (base, def) in bases {
            def.is_hidden = match base {
                Base::Slot(_) => !def.escapes,
                Base::Variable(_) => def.space == StateSpace::Shared && hides_shared,
                Base::Param { .. } => false,
            };
        }
        for index in 0..self.found.accesses.len() {
            let MemoryAccess { node, operand, .. } = self.found.accesses[index];
            self.found.accesses[index].pointer =
                self.pointer(self.target(self.body.at(node), operand, &self.found.facts), operand);
        }
    }

    fn pointer(&self, target: Fact, operand: AddressOperand) -> Pointer {
        let found = Pointer { is_generic: operand.space.is_none(), ..target.pointer(&self.found.bases) };
        operand.space.map_or(found, |space| Pointer { space: Some(space), is_space_proved: true, ..found })
    }

    /// Whether a comparison can tell where a base lies. An ordered one within the base can, by where it wraps.
    fn reveals_address(&self, node: At<'_, Node>, base: u32) -> bool {
        let Some(BasicOp::Compare(comparison)) = node.expr(self.cx).map(|expr| expr.op()) else {
            return false;
        };
        let facts = || node.inputs().iter().map(|&input| self.found.facts[input]);
        let is_equality_within = matches!(comparison, Comparison::Eq | Comparison::Ne)
            && facts().all(|fact| fact.base() == Some(base));
        // One fixed comparison, as with null, tells no more than one bit.
        !is_equality_within && !facts().all(|fact| fact.offset.as_constant().is_some())
    }

    fn escape(&mut self, value: Value, node: Option<Node>) {
        if let Some(base) = self.found.facts[value].base() {
            let def = &mut self.found.bases[base as usize];
            (def.escapes, def.escapes_at) = (true, def.escapes_at.or(node));
        }
    }

    /// `value` escapes unless what it goes into has its base.
    fn expect_base(&mut self, value: Value, into: Fact, node: Option<Node>) {
        if self.found.facts[value].base() != into.base() {
            self.escape(value, node);
        }
    }

    fn inspect(&mut self, node: At<'_, Node>) {
        let handle = node.handle();
        let is_arithmetic = self.found.decoded.get(node).is_none();
        if is_arithmetic && node.inputs().iter().all(|&input| self.found.facts[input].base().is_none()) {
            return;
        }
        // What each input goes into, where that is followed.
        let mut goes_into: SmallVec<[Fact; 4]> = smallvec::smallvec![Fact::default(); node.inputs().len()];
        if let Some(operands) = self.found.decoded.get(node).cloned() {
            let start = self.found.accesses.len() as u32;
            for &operand in &operands.addresses {
                let target = self.target(node, operand, &self.found.facts);
                self.add_access(node, operand, target);
                if let Some(input) = operand.input {
                    goes_into[input] = target;
                }
                let Some(data) = &operands.data else { continue };
                for (index, &lane) in (0..).zip(&data.lanes) {
                    if let Slot::Input(input) = lane
                        && let Some(key) = self.cell(target, data, (8 * index, node.inputs()[input]))
                    {
                        goes_into[input] = self.cells[&key].fact;
                    }
                }
            }
            self.found.accesses_of[handle] = start..self.found.accesses.len() as u32;
        } else if let [output] = *node.outputs() {
            goes_into.fill(self.found.facts[output]);
        }
        for (&input, into) in node.inputs().iter().zip(goes_into) {
            match self.found.facts[input].base() {
                Some(base)
                    if is_arithmetic && into.kind == Kind::Number && !self.reveals_address(node, base) =>
                {
                    self.found.bases[base as usize].is_observed = true;
                }
                _ => self.expect_base(input, into, Some(handle)),
            }
        }
    }

    fn add_access(&mut self, node: At<'_, Node>, operand: AddressOperand, target: Fact) {
        let pointer = self.pointer(target, operand);
        let displacement =
            operand.offset.map_or(Some(0), |offset| self.body.at(node.inputs()[offset]).as_literal(self.cx));
        let address = operand.input.filter(|_| !operand.is_indexed && displacement.is_some());
        if let Some(base) = target.base() {
            self.found.bases[base as usize].accesses.push(self.found.accesses.len() as u32);
        }
        self.found.accesses.push(MemoryAccess {
            node: node.handle(),
            pointer,
            address: address.map(|input| node.inputs()[input]),
            displacement_bytes: displacement.unwrap_or(0),
            operand,
        });
    }

    fn check_cells(&mut self) -> Opaque {
        if let Some(node) = self.found.accesses.iter().find(|it| it.is_absolute()).map(|access| access.node) {
            for def in self.found.bases.values_mut().filter(|def| def.space == StateSpace::Local) {
                (def.escapes, def.escapes_at) = (true, def.escapes_at.or(Some(node)));
            }
        }
        let mut failed = Opaque::default();
        for (slot, mut offsets) in self.cells.keys().copied().into_group_map() {
            offsets.sort_unstable();
            let usage = self.found.usage(Base::Slot(slot)).expect("a cell is in a slot that is mentioned");
            let extent = |access: &MemoryAccess| access.pointer.offset.as_constant().zip(access.size_bytes());
            let extents: Option<Vec<_>> = usage.accesses().map(extent).collect();
            let Some(extents) = extents.filter(|_| !usage.escapes()) else {
                failed.slots.insert(slot);
                continue;
            };
            for (access, (start, size)) in usage.accesses().zip(extents) {
                let node = self.body.at(access.node);
                let target = self.target(node, access.operand, &self.found.facts);
                let is_cell = |offset: i64| {
                    self.found.data(node).is_some_and(|data| {
                        data.values(node).any(|lane| self.cell(target, data, lane) == Some((slot, offset)))
                    })
                };
                let near = &offsets[offsets.partition_point(|&offset| offset <= start.saturating_sub(8))..];
                let overlapped =
                    near.iter().copied().take_while(|&it| it < start.saturating_add(size.into()));
                failed.cells.extend(overlapped.filter(|&it| !is_cell(it)).map(|offset| (slot, offset)));
            }
        }
        failed
    }
}
