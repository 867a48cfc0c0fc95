//! The steps of the instructions that take an address.

use itertools::Itertools;
use smallvec::SmallVec;

use super::function::FuncCompiler;
use super::inst::{InstNode, regs};
use super::{Compiled, Unsupported};
use crate::interpret::calculation::Combiner;
use crate::interpret::execute::PENDING_COUNT_MASK;
use crate::interpret::layout::{WINDOW_BITS, window_start};
use crate::interpret::program::{Action, Atomic, Mbarrier, Part, Regs, SHARED_BASE};
use crate::ir::Slot;
use crate::isa::{
    AccessKind, AccessOp, AddressKind, AddressOp, AddressSpace, MatrixKind, MbarrierKind, MbarrierOp,
    MemoryOrder, OtherKind, Semantics, Shape, StateSpace, Term, Update,
};

/// The state spaces that a generic address of this instruction may be in, by its page of the PTX ISA; `None` for any.
fn allowed_spaces(semantics: Semantics) -> Option<&'static [StateSpace]> {
    use OtherKind::{ApplyPriority, CreatePolicy, Discard, Fill};
    use StateSpace::{Global, Local, Shared};
    Some(match semantics {
        Semantics::Mbarrier(_) | Semantics::Other(Fill | OtherKind::Cancel | OtherKind::CancelForCluster) => {
            &[Shared]
        }
        Semantics::Remote(op) => {
            if op.signals {
                &[Shared]
            } else {
                &[Global]
            }
        }
        Semantics::Matrix(op) if matches!(op.kind, MatrixKind::Load | MatrixKind::Store) => &[Shared],
        Semantics::Matrix(_) | Semantics::TensorMap(_) => &[Global, Shared],
        Semantics::Fence(_) | Semantics::Other(Discard | ApplyPriority | CreatePolicy) => &[Global],
        Semantics::Access(op) => match (op.update, op.order) {
            _ if op.kind == AccessKind::LoadUniform || op.has_cache_policy || op.mmio => &[Global],
            _ if op.size_bytes() > 16 || op.update.is_some() && op.lanes > 1 => &[Global],
            (None, None) => return None,
            (None, Some(MemoryOrder::Volatile)) => &[Global, Shared, Local],
            _ => &[Global, Shared],
        },
        _ => return None,
    })
}

/// The size of the pieces of at most 64 bits in which it accesses memory, and their number.
fn pieces(op: AccessOp) -> (usize, usize) {
    let piece_bytes = op.ty.bits().min(64) / 8;
    (piece_bytes as usize, (op.size_bytes() / piece_bytes) as usize)
}

impl FuncCompiler<'_, '_> {
    /// Adds the check of a generic address that only some state spaces may have.
    pub fn require_space(&mut self, inst: InstNode<'_>) -> Compiled<()> {
        let semantics = inst.opcode.semantics();
        if inst.opcode.state_space().is_none()
            && let Some(operand) = inst.address_index().map(|index| &inst.operands[index])
            && let Some(spaces) = allowed_spaces(semantics)
        {
            let address = self.address(operand, None)?;
            let lane_count = if let Semantics::Matrix(op) = semantics { op.address_lanes() } else { 32 };
            self.push(Action::RequireSpace(address, spaces, u32::MAX >> (32 - lane_count)));
        }
        Ok(())
    }

    pub fn convert_address(&mut self, inst: InstNode<'_>, op: AddressOp) -> Compiled<()> {
        let (to, from, space) = (self.result(inst)?, self.scalar(&inst.operands[1])?, op.space.state_space());
        let generic_base = self.builder.program.layout.width.generic_base();
        if op.kind != AddressKind::IsInSpace {
            let base = self.number(window_start(space).map_or(0, |_| generic_base));
            let spelling = if op.kind == AddressKind::FromGeneric { "sub.u64" } else { "add.u64" };
            self.compute_into(to, spelling, &[from, base]);
            return Ok(());
        }
        let shift = self.number(WINDOW_BITS.into());
        let window = self.compute("shr.u64", &[from, shift]);
        // What is in no other window is global, and so are the kernel's parameters.
        let (spelling, spaces) = match space {
            StateSpace::Global => {
                ("setp.ne.and.u64", &[StateSpace::Shared, StateSpace::Local, StateSpace::Const][..])
            }
            _ => ("setp.eq.and.u64", &[space][..]),
        };
        let mut holds = self.number(1);
        for start in spaces.iter().copied().filter_map(window_start) {
            let known = self.number((generic_base + start) >> WINDOW_BITS);
            holds = self.compute(spelling, &[window, known, holds]);
        }
        if op.space == AddressSpace::Shared && self.builder.program.blocks_per_cluster() > 1 {
            let [asked, own] = [from, SHARED_BASE].map(|address| self.rank_of(address));
            holds = self.compute("setp.eq.and.u64", &[asked, own, holds]);
        }
        self.push(Action::Move { to, from: holds });
        Ok(())
    }

    pub fn access(&mut self, inst: InstNode<'_>, op: AccessOp) -> Compiled<()> {
        let action = match op.kind {
            _ if op.is_load() => return self.load(inst, op),
            AccessKind::Store => self.store(inst, op)?,
            _ => self.atomic(inst, op)?,
        };
        self.push(action);
        Ok(())
    }

    fn load(&mut self, inst: InstNode<'_>, op: AccessOp) -> Compiled<()> {
        let (from, to) = (self.address(&inst.operands[1], op.space)?, self.written(&inst.operands[0])?);
        let (element_bytes, count) = pieces(op);
        if to.len() != count {
            return Err(Unsupported::instruction());
        }
        if op.kind == AccessKind::LoadUniform {
            self.push(Action::RequireUniform(from.base, "address"));
        }

        self.push(Action::Load { op, from, element_bytes, to: regs(&to) });
        to.into_iter().filter(|_| op.ty.is_signed()).for_each(|part| self.extend_sign(part, op.ty.bits()));
        Ok(())
    }

    fn store(&mut self, inst: InstNode<'_>, op: AccessOp) -> Compiled<Action> {
        let (to, stored) = (self.address(&inst.operands[0], op.space)?, &inst.operands[1]);
        let mut from = SmallVec::new();
        for element in
            if let Shape::Vector(elements) = stored { &elements[..] } else { std::slice::from_ref(stored) }
        {
            match element {
                Shape::Term(Term { leaf: Slot::Sink, .. }) => from.push(None),
                _ => from.extend(self.read(element)?.iter().map(|part| Some(part.reg))),
            }
        }
        let (element_bytes, count) = pieces(op);
        if from.len() < count {
            return Err(Unsupported::instruction());
        }
        from.truncate(count);
        Ok(Action::Store { op, to, element_bytes, from })
    }

    fn atomic(&mut self, inst: InstNode<'_>, op: AccessOp) -> Compiled<Action> {
        let (results, operands) = match op.kind {
            AccessKind::Atomic => (regs(&self.written(&inst.operands[0])?), &inst.operands[1..]),
            _ => (Regs::new(), inst.operands),
        };
        let address = self.address(&operands[0], op.space)?;
        let update = op.update.expect("an atomic names its operation");
        let combiner = Combiner::new(update, op.ty, op.noftz).ok_or_else(Unsupported::instruction)?;
        let operand_count = if update == Update::CompareAndSwap { 2 } else { 1 };
        let (operands, (element_bytes, count)) =
            (regs(&self.read_all(&operands[1..=operand_count])?), pieces(op));
        if operands.len() != count * operand_count {
            return Err(Unsupported::instruction());
        }
        Ok(Action::Atomic(Box::new(Atomic { address, element_bytes, op, combiner, operands, results })))
    }

    pub fn mbarrier(&mut self, inst: InstNode<'_>, op: MbarrierOp) -> Compiled<()> {
        if op.kind == MbarrierKind::PendingCount {
            let (to, state) = (self.result(inst)?, self.scalar(&inst.operands[1])?);
            let pending = self.number(PENDING_COUNT_MASK);
            self.compute_into(to, "and.b64", &[state, pending]);
            return Ok(());
        }
        let at = inst.address_index().ok_or_else(Unsupported::instruction)?;
        let address = self.address(&inst.operands[at], op.space)?;
        let results = inst.operands[..at].iter().map(|operand| self.written(operand)).flatten_ok();
        let (results, one, zero) = (results.collect::<Compiled<Vec<_>>>()?, self.number(1), self.number(0));
        let mut rest = &inst.operands[at + 1..];
        let blocks = if op.multicasts { rest.split_off_last() } else { None };
        let blocks = blocks.map(|mask| self.scalar(mask)).transpose()?;
        let mut operand = rest.first().map_or(Ok(one), |operand| self.scalar(operand))?;
        if op.expects {
            let op = MbarrierOp { kind: MbarrierKind::Expect, ..op };
            self.push(Action::Mbarrier(Box::new(Mbarrier { op, address, operand, blocks, result: None })));
            operand = one;
        }
        let result = results.first().map(|part| part.reg);
        self.push(Action::Mbarrier(Box::new(Mbarrier { op, address, operand, blocks, result })));
        // No operation that is modelled has anything to report.
        results.iter().skip(1).for_each(|report| self.push(Action::Move { to: report.reg, from: zero }));
        Ok(())
    }

    pub fn async_copy(&mut self, inst: InstNode<'_>) -> Compiled<Action> {
        let to = self.address(&inst.operands[0], Some(AddressSpace::Shared))?;
        let from = self.address(&inst.operands[1], Some(AddressSpace::Global))?;
        let size_bytes = self.literal_operand(&inst.operands[2]).ok_or_else(Unsupported::instruction)?;
        let (none, all) = (self.number(0), self.number(size_bytes));
        // The fourth operand may also be the cache policy, which has 64 bits.
        let source_bytes =
            match inst.operands.get(3).map(|operand| self.read(operand)).transpose()?.map(|parts| parts[0]) {
                Some(Part { reg: ignores_source, width: 1 }) => {
                    self.compute("selp.b32", &[none, all, ignores_source])
                }
                Some(Part { reg, width: 32 }) => reg,
                _ => all,
            };
        Ok(Action::AsyncCopy { to, from, size_bytes: size_bytes as usize, source_bytes })
    }
}
