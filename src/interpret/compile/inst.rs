//! Picks the steps of an instruction, and makes those of moves and arithmetic.

use super::function::FuncCompiler;
use super::{Compiled, Unsupported};
use crate::interpret::calculation::width_of;
use crate::interpret::layout::WINDOW_BITS;
use crate::interpret::program::{Action, CopyGroups, Part, Reg, Regs};
use crate::ir::{At, InstDef, Node, Slot, Type};
use crate::isa::{
    AddressKind, AddressSpace, MoveOp, OpcodeDef, OtherKind, Semantics, Shape, TensorMemoryKind, WarpKind,
    mask,
};

/// An instruction that is being compiled.
#[derive(Copy, Clone)]
pub(super) struct InstNode<'a> {
    pub node: At<'a, Node>,
    pub def: &'a InstDef,
    pub opcode: &'a OpcodeDef,
    pub operands: &'a [Shape<Slot>],
}

impl InstNode<'_> {
    /// For an instruction that has no field for it.
    pub fn space(self) -> Option<AddressSpace> {
        self.opcode.state_space().and_then(AddressSpace::of)
    }

    /// Which of its operands is the first address.
    pub fn address_index(self) -> Option<usize> {
        self.operands.iter().position(|operand| matches!(operand, Shape::Address(_) | Shape::Element(_)))
    }
}

pub(super) fn regs(parts: &[Part]) -> Regs {
    parts.iter().map(|part| part.reg).collect()
}

impl<'a> FuncCompiler<'_, 'a> {
    pub fn instruction(&mut self, node: At<'a, Node>) -> Compiled<()> {
        let def = node.inst(self.cx).expect("the node is an instruction");
        let inst = InstNode { node, def, opcode: &self.cx[def.opcode()], operands: def.operands() };
        if def.is_opaque() {
            return Err(Unsupported("is no instruction that ptxt knows".into()));
        }
        // A `wgmma` writes all of its accumulators anew.
        let ties = node.ties(self.cx).filter(|_| !matches!(inst.opcode.semantics(), Semantics::Wgmma(_)));
        for (input, output) in ties {
            let (to, from) = (self.value(node.outputs()[output])?, self.value(node.inputs()[input])?);
            self.copy_in_parallel(&to, &from);
        }
        let operands = inst.operands;
        self.require_space(inst)?;
        use {OtherKind::*, Semantics::Other};
        let action = match inst.opcode.semantics() {
            Semantics::Move(op) => return self.mov(inst, op),
            Semantics::Access(op) => return self.access(inst, op),
            // With one GPU, a multimem address names one place.
            Semantics::Remote(op) if !op.signals => return self.access(inst, op.access()),
            Semantics::Address(op) if op.kind != AddressKind::Pointer => {
                return self.convert_address(inst, op);
            }
            Semantics::Mbarrier(op) => return self.mbarrier(inst, op),
            Semantics::Warp(op) if op.kind == WarpKind::ActiveMask => Action::ActiveMask(self.result(inst)?),
            Semantics::TensorMemory(op)
                if matches!(
                    op.kind,
                    TensorMemoryKind::Copy | TensorMemoryKind::Shift | TensorMemoryKind::Commit
                ) =>
            {
                self.command(inst)?
            }
            Semantics::Warp(_)
            | Semantics::Barrier(_)
            | Semantics::Matrix(_)
            | Semantics::Wgmma(_)
            | Semantics::TensorMemory(_)
            | Other(
                SetMaxRegisters | WgmmaFence | CommitWgmma | WaitForWgmma | WaitForTensorLoads
                | WaitForTensorStores | CopyTensorMap,
            ) => {
                return self.collective(inst);
            }
            Semantics::Bulk(_)
            | Semantics::Remote(_)
            | Semantics::TensorMap(_)
            | Semantics::TensorMma(_)
            | Semantics::Texture(_)
            | Other(Fill | Cancel | CancelForCluster | IsTexture | IsSurface | IsSampler) => {
                self.command(inst)?
            }
            Other(
                kind @ (MapToBlock | BlockOfAddress | IsCanceled | CanceledBlock | CanceledX | CanceledY
                | CanceledZ),
            ) => {
                return self.in_cluster(inst, kind);
            }
            Semantics::Copy(_) => self.async_copy(inst)?,
            Semantics::Fence(op) => Action::Fence(op),
            Other(CommitCopies) => Action::Commit(CopyGroups::Small),
            Other(CommitBulk) => Action::Commit(CopyGroups::Bulk),
            Other(WaitForCopies) => Action::Await(CopyGroups::Small, self.first_literal(inst)),
            Other(WaitForBulk) => Action::Await(CopyGroups::Bulk, self.first_literal(inst)),
            Other(WaitForBulkReads) => Action::Await(CopyGroups::BulkReads, self.first_literal(inst)),
            Other(Alloca) => {
                let align = operands.get(2).and_then(|align| self.literal_operand(align));
                let (to, size) = (self.result(inst)?, self.scalar(&operands[1])?);
                Action::Alloca { to, size, align_bytes: align.unwrap_or(0).clamp(8, 1 << WINDOW_BITS) }
            }
            Other(StackSave) => Action::StackSave(self.result(inst)?),
            Other(StackRestore) => Action::StackRestore(self.scalar(&operands[0])?),
            Other(Sleep) => Action::Poll,
            // A policy only steers caches.
            Other(CreatePolicy) => Action::Move { to: self.result(inst)?, from: self.number(0) },
            // There are no caches, no other grid runs, and nothing can be pending on a fabric.
            Other(
                Prefetch | BulkPrefetch | ApplyPriority | BulkPriority | Discard | GridDependency
                | PerformanceEvent,
            )
            | Other(TensorFence | FabricWait) => Action::Nothing,
            Other(Breakpoint) => Action::Trap("stops for a debugger"),
            _ => return self.calculate(inst),
        };
        self.push(action);
        Ok(())
    }

    pub fn result(&mut self, inst: InstNode<'_>) -> Compiled<Reg> {
        Ok(self.written(&inst.operands[0])?[0].reg)
    }

    pub fn literal_operand(&self, operand: &Shape<Slot>) -> Option<u64> {
        if let Shape::Term(term) = operand { self.literal(term.leaf) } else { None }
    }

    pub fn first_literal(&self, inst: InstNode<'_>) -> Option<u64> {
        self.literal_operand(inst.operands.first()?)
    }

    fn calculate(&mut self, inst: InstNode<'_>) -> Compiled<()> {
        let mut calculation = self.builder.calculation(inst.opcode.semantics())?;
        calculation.operation = calculation.operation.with_operands(inst.operands);
        let (mut inputs, mut outputs) =
            (self.read_all(&inst.operands[1..])?, self.written(&inst.operands[0])?);
        if inst.def.reads_carry {
            inputs.extend(self.value(inst.node.inputs()[inst.def.input_count - 1])?);
        }
        if inst.def.writes_carry {
            outputs.extend(self.value(inst.node.outputs()[inst.def.output_count - 1])?);
        }
        let ty = calculation.operation.result_types()[0];
        self.push(Action::Compute(Box::new(calculation), regs(&inputs), regs(&outputs)));
        if matches!(ty, Type::Reg(ty) if ty.scalar().is_signed()) {
            self.extend_sign(outputs[0], width_of(ty));
        }
        Ok(())
    }

    /// Fills a register that is wider than the signed number in it.
    pub fn extend_sign(&mut self, Part { reg, width }: Part, from_width: u32) {
        if width > from_width {
            self.compute_into(reg, &format!("cvt.s{width}.s{from_width}"), &[reg]);
        }
    }

    /// A `mov` may also pack several registers into one, or unpack one.
    fn mov(&mut self, inst: InstNode<'_>, op: MoveOp) -> Compiled<()> {
        let (from, to) = (self.read(&inst.operands[1])?, self.written(&inst.operands[0])?);
        self.builder.has_short_addresses |= to[0].width < 32 && self.named_var(&inst.operands[1]).is_some();
        let piece_width = op.ty.bits() * u32::from(op.lanes) / from.len().max(to.len()) as u32;
        let width = self.number(piece_width.into());
        if from.len() > to.len() {
            for (to, pieces) in to.iter().zip(from.chunks(from.len() / to.len())) {
                let mut whole = self.number(0);
                for (index, piece) in (0..).zip(pieces) {
                    let start = self.number(index * u64::from(piece_width));
                    whole = self.compute("bfi.b64", &[piece.reg, whole, start, width]);
                }
                self.push(Action::Move { to: to.reg, from: whole });
            }
        } else if from.len() < to.len() || from.iter().any(|part| part.width > piece_width) {
            let kept = self.number(mask(piece_width));
            for (pieces, from) in to.chunks(to.len() / from.len()).zip(&from) {
                for (index, piece) in (0..).zip(pieces) {
                    let start = self.number(index * u64::from(piece_width));
                    let shifted = self.compute("shr.u64", &[from.reg, start]);
                    self.compute_into(piece.reg, "and.b64", &[shifted, kept]);
                }
            }
        } else {
            self.copy_in_parallel(&to, &from);
        }
        Ok(())
    }
}
