//! Pointers as a sparse analysis for the solver.
//!
//! Unoptimised code keeps its pointers in stack slots, so each 64-bit *cell* of a slot is followed like a register
//! that every store to it writes. That holds only if the slot does not escape and no other access overlaps the cell,
//! which is known only afterwards: where it fails, the function is solved again without that cell.

use std::ops::Index;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::fact::{Address, Caveats, Conversion, Fact, Kind, is_displaced_copy};
use super::operands::{AddressOperand, Data, Decoded};
use super::{Base, BaseDef, Offset, Pointers, params, usage};
use crate::Context;
use crate::analysis::alignment::align_bits;
use crate::analysis::dataflow::{self, Facts, Forward, Lattice};
use crate::ir::{At, ConstKind, EntityMap, FuncBody, FuncDef, Node, Origin, Type, Value, Var};
use crate::isa::{Semantics, StateSpace};

/// After so many tries no cell is followed.
const MOST_ATTEMPTS: usize = 4;

/// A slot, and the offset of eight bytes in it.
pub(super) type CellKey = (Var, i64);

#[derive(Default)]
pub(super) struct Cell {
    pub fact: Fact,
    readers: FxHashSet<Node>,
}

/// The cells that cannot be followed.
#[derive(Default)]
pub(super) struct Opaque {
    pub slots: FxHashSet<Var>,
    pub cells: FxHashSet<CellKey>,
}

pub(super) struct PointerAnalysis<'a> {
    pub cx: &'a Context,
    pub def: &'a FuncDef,
    pub body: &'a FuncBody,
    is_pointer_like: &'a EntityMap<Value, bool>,
    opaque: &'a Opaque,
    pub found: Pointers,
    pub cells: FxHashMap<CellKey, Cell>,
    /// Loads from cells that have changed since.
    stale: Vec<Node>,
}

pub(super) fn solve(cx: &Context, def: &FuncDef, body: &FuncBody) -> Pointers {
    let (mut decoded, mut opaque) = (Decoded::default(), Opaque::default());
    for node in body.nodes() {
        decoded.add(cx, node);
        let passed = node.call(cx).map_or(&[][..], |_| node.inputs());
        opaque.slots.extend(passed.iter().filter_map(|&value| body.at(value).as_var(cx)));
    }
    let is_pointer_like = &params::pointer_like(cx, body, &decoded);
    for attempt in 1.. {
        if attempt == MOST_ATTEMPTS {
            opaque.slots.extend(body.vars().map(|(var, _)| var));
        }
        let (found, (cells, stale)) = (Pointers { decoded, ..Pointers::default() }, Default::default());
        let mut analysis =
            PointerAnalysis { cx, def, body, is_pointer_like, opaque: &opaque, found, cells, stale };
        analysis.found.facts = dataflow::forward(body, &mut analysis).into_values();
        let failed = usage::collect(&mut analysis);
        if failed.slots.is_empty() && failed.cells.is_empty() {
            return analysis.found;
        }
        decoded = analysis.found.decoded;
        opaque.slots.extend(failed.slots);
        opaque.cells.extend(failed.cells);
    }
    unreachable!("an attempt that follows no cell cannot fail")
}

fn width(ty: Type) -> u32 {
    ty.reg_type().map_or(1, |ty| ty.bits())
}

impl Forward for PointerAnalysis<'_> {
    type Fact = Fact;
    // Passes rewrite a phi that has a base together with all its operands.
    const JOINS_UNREACHABLE: bool = true;

    fn initial(&mut self, value: At<'_, Value>) -> Fact {
        match value.as_const(self.cx) {
            Some(&ConstKind::Int(number)) => Fact::number(Offset::exactly(number)).wrapped(width(value.ty())),
            Some(&ConstKind::Var(var)) => self.variable(var),
            None if value.origin() == Origin::Undef => Fact::default(),
            None if width(value.ty()) >= 64 => Fact::any(Kind::Foreign),
            _ => Fact::any(Kind::Number),
        }
    }

    fn transfer(&mut self, node: At<'_, Node>, facts: &Facts<Fact>, outputs: &mut [Fact]) {
        match self.found.decoded.get(node) {
            Some(operands) if let (Some(data), &[operand]) = (&operands.data, &operands.addresses[..]) => {
                self.access(node, data.clone(), operand, facts, outputs);
            }
            Some(_) => {}
            None => self.compute(node, facts, outputs),
        }
        for (fact, &output) in outputs.iter_mut().zip(node.outputs()) {
            *fact = fact.wrapped(width(self.body.at(output).ty()));
        }
    }

    fn copy(&mut self, from: Value, to: Value, facts: &Facts<Fact>) -> Fact {
        facts[from].wrapped(width(self.body.at(to).ty()))
    }

    fn next_invalidated(&mut self) -> Option<Node> {
        self.stale.pop()
    }
}

impl PointerAnalysis<'_> {
    fn variable(&mut self, var: Var) -> Fact {
        let facts = self.cx.var_facts(var);
        let base = match facts.space {
            _ if facts.element.data().is_none() => return Fact::any(Kind::Foreign),
            StateSpace::Reg | StateSpace::Tex => return Fact::any(Kind::Foreign),
            StateSpace::Local | StateSpace::Param if self.body.vars.contains_key(&var) => Base::Slot(var),
            _ => Base::Variable(var),
        };
        let is_dynamic_shared = facts.space == StateSpace::Shared && facts.is_import;
        self.start_of(base, facts.space, align_bits(self.cx, var), is_dynamic_shared)
    }

    fn start_of(&mut self, base: Base, space: StateSpace, align_bits: u32, is_dynamic_shared: bool) -> Fact {
        let entry = self.found.bases.entry(base);
        let index = entry.index() as u32;
        entry.or_insert_with(|| BaseDef {
            space,
            is_dynamic_shared,
            is_hidden: false,
            escapes: false,
            escapes_at: None,
            is_observed: false,
            accesses: Vec::new(),
        });
        let is_generic = matches!(base, Base::Param { .. }) && space == StateSpace::Global;
        Fact {
            offset: Offset::exactly(0),
            ..Fact::any(Kind::Address(Address { base: Some(index), align_bits, space, is_generic }))
        }
    }

    fn compute(&self, node: At<'_, Node>, facts: &Facts<Fact>, outputs: &mut [Fact]) {
        let mut inputs = SmallVec::<[Fact; 4]>::new();
        node.inputs().iter().for_each(|&input| inputs.push(facts[input]));
        let displaced = || inputs[1..].iter().fold(inputs[0], |sum, &offset| sum.plus(offset));
        let known = node.opcode(self.cx).and_then(|opcode| match opcode.semantics() {
            _ if let Some(expr) = node.expr(self.cx) => Some(Fact::of_expr(&expr, &inputs)),
            _ if opcode.is_pointer() => Some(displaced()),
            Semantics::Move(_) => is_displaced_copy(self.cx, node).then(displaced),
            _ => Conversion::of(self.cx, node).map(|conversion| displaced().converted(conversion)),
        });
        for output in outputs {
            *output = known.unwrap_or_else(|| Fact::computed(inputs.iter().copied(), output.kind));
        }
    }

    /// Where an operand in brackets points. It has a base only if that is in the space that the instruction names.
    pub fn target(
        &self,
        node: At<'_, Node>,
        operand: AddressOperand,
        facts: &impl Index<Value, Output = Fact>,
    ) -> Fact {
        let Some(address) = operand.input.map(|input| node.inputs()[input]) else {
            return Fact::any(Kind::Mixed);
        };
        let mut fact = facts[address];
        if operand.is_indexed {
            fact = fact.plus(Fact::any(Kind::Number));
        } else if let Some(offset) = operand.offset {
            let bytes = self.body.at(node.inputs()[offset]).as_literal(self.cx);
            // One literal cannot be the distance to another space, which PTX leaves open.
            let displaced = fact.plus(Fact::number(bytes.map_or(Offset::ANY, Offset::exactly)));
            fact = if bytes.is_some() { Fact { caveats: fact.caveats, ..displaced } } else { displaced };
        }
        let Kind::Address(found) = fact.kind else { return fact };
        let is_named = self.body.at(address).as_var(self.cx).is_some();
        let fits = match operand.space {
            Some(space) => found.is_in(space, false),
            None => is_named || found.is_in(found.space, true),
        };
        // The hardware drops all but 32 bits of an address within a window, so offsets that differ above those meet.
        // A narrower register wraps sooner, but the number that the brackets add to it does not.
        let bits = width(self.body.at(address).ty());
        if bits < 32 && !is_named {
            fact.offset = fact.offset.within(bits);
        } else if (found.space != StateSpace::Global || bits == 32) && fact.offset.wrapped(32) != fact.offset
        {
            fact.offset = fact.offset.within(32);
        }
        if fits { fact } else { Fact::any(Kind::Mixed) }
    }

    fn base_of(&self, fact: Fact) -> Option<Base> {
        Some(*self.found.bases.get_index(fact.base()? as usize)?.0)
    }

    /// The cell that one lane of a load or a store is, if it is followed.
    pub fn cell(&self, target: Fact, data: &Data, (distance, value): (i64, Value)) -> Option<CellKey> {
        let Base::Slot(slot) = self.base_of(target)? else { return None };
        let key = (slot, target.offset.as_constant()?.wrapping_add(distance));
        let is_whole = data.lane_bytes() == 8 && width(self.body.at(value).ty()) == 64;
        (is_whole && !self.opaque.slots.contains(&slot) && !self.opaque.cells.contains(&key)).then_some(key)
    }

    fn access(
        &mut self,
        node: At<'_, Node>,
        data: Data,
        operand: AddressOperand,
        facts: &Facts<Fact>,
        outputs: &mut [Fact],
    ) {
        let target = self.target(node, operand, facts);
        for lane @ (distance, value) in data.values(node) {
            let cell = self.cell(target, &data, lane).map(|key| self.cells.entry(key).or_default());
            let fact = match cell {
                Some(cell) if operand.writes => {
                    let joined = cell.fact.join(&facts[value]);
                    if std::mem::replace(&mut cell.fact, joined) != joined {
                        self.stale.extend(&cell.readers);
                    }
                    continue;
                }
                None if operand.writes => continue,
                Some(cell) => {
                    cell.readers.insert(node.handle());
                    cell.fact
                }
                None if data.lane_bytes() == 8 => {
                    self.kernel_argument(target, distance, value).unwrap_or(Fact::any(Kind::Foreign))
                }
                None if data.lane_bytes() < 8 => Fact::any(Kind::Number),
                None => Fact::any(Kind::Foreign),
            };
            outputs.iter_mut().zip(node.outputs()).filter(|it| *it.1 == value).for_each(|it| *it.0 = fact);
        }
    }

    /// What eight bytes of a kernel's parameter are; `None` if `target` is elsewhere.
    fn kernel_argument(&mut self, target: Fact, distance: i64, loaded: Value) -> Option<Fact> {
        let Base::Variable(param) = self.base_of(target)? else { return None };
        let def = self.def.header_var(param).filter(|_| self.cx.var_facts(param).is_kernel_param)?;
        let at_byte = u32::try_from(target.offset.as_constant()?.checked_add(distance)?).ok()?;
        let declared = def.ty().pointer;
        if declared.is_none() && !self.is_pointer_like[loaded] {
            return Some(Fact::wide_number());
        }
        let declared = Some(declared.unwrap_or_default()).filter(|declared| declared.opaque.is_none())?;
        let align_bits = declared.align_bytes.map_or(0, |bytes| bytes.trailing_zeros().min(31));
        let space = declared.space.unwrap_or(StateSpace::Global);
        let caveats = if declared.space.is_some() { Caveats::empty() } else { Caveats::PRESUMED };
        Some(Fact { caveats, ..self.start_of(Base::Param { param, at_byte }, space, align_bits, false) })
    }
}
