//! The steps of the instructions that the lanes of a warp run together.

use super::access::combination;
use super::function::FuncCompiler;
use super::inst::{InstNode, regs};
use super::{Compiled, Unsupported, matrix, part_widths};
use crate::interpret::program::{Action, Collective, CollectiveKind, FragmentAccess, Regs};
use crate::ir::Slot;
use crate::isa::{Access, BarrierKind, MatrixKind, MatrixOp, OtherKind, Semantics, Shape, Term};

impl FuncCompiler<'_, '_> {
    pub fn collective(&mut self, inst: InstNode<'_>) -> Compiled<()> {
        let (semantics, mut operands) = (inst.opcode.semantics(), inst.operands);
        let (has_member_mask, is_aligned) = match semantics {
            Semantics::Warp(op) => (op.has_member_mask, false),
            Semantics::Barrier(op) => (op.kind == BarrierKind::WarpSync, op.is_aligned),
            _ => (false, true),
        };
        let members = if has_member_mask {
            self.scalar(operands.split_off_last().ok_or_else(Unsupported::instruction)?)?
        } else if matches!(semantics, Semantics::Warp(_)) {
            let active = self.temporary();
            self.push(Action::ActiveMask(active));
            active
        } else {
            self.number(u32::MAX.into())
        };
        let mut combine = None;
        let (node, body) = (inst.node, self.body);
        let register_count = |index: usize| match inst.operands.get(index) {
            Some(Shape::Term(Term { leaf: Slot::Input(input), .. })) => {
                part_widths(body.at(node.inputs()[*input]).ty()).count()
            }
            Some(Shape::Term(Term { leaf: Slot::Output(output), .. })) => {
                part_widths(body.at(node.outputs()[*output]).ty()).count()
            }
            other => other.map_or(0, |vector| vector.parts().len()),
        };
        let kind = match semantics {
            Semantics::Other(OtherKind::SetMaxRegisters) => Some(CollectiveKind::Sync),
            Semantics::Barrier(op) if op.kind == BarrierKind::WarpSync => Some(CollectiveKind::Sync),
            Semantics::Barrier(op) => op.is_for_block().then_some(CollectiveKind::Barrier(op.kind)),
            Semantics::Warp(op) => {
                if let Some(mut how) = op.update.zip(op.ty).and_then(|(update, ty)| combination(update, ty)) {
                    if let Semantics::Float(how) = &mut how {
                        (how.abs, how.propagates_nan) = (op.abs, op.propagates_nan);
                    }
                    combine = Some(self.builder.calculation(how)?);
                }
                Some(CollectiveKind::Warp(op))
            }
            Semantics::Matrix(op) => match op.kind {
                MatrixKind::Load | MatrixKind::Store => op.is_8_by_8().then_some(CollectiveKind::Tiles(op)),
                MatrixKind::Transpose => Some(CollectiveKind::Transpose),
                MatrixKind::Mma | MatrixKind::Wmma => {
                    matrix::product(op, register_count).map(Box::new).map(CollectiveKind::Multiply)
                }
                _ => matrix::fragment_access(op, register_count).map(CollectiveKind::Fragment),
            },
            _ => None,
        };
        let kind = kind.ok_or_else(Unsupported::instruction)?;
        let outputs = match kind {
            CollectiveKind::Sync
            | CollectiveKind::Barrier(BarrierKind::Arrive | BarrierKind::Sync)
            | CollectiveKind::Tiles(MatrixOp { kind: MatrixKind::Store, .. })
            | CollectiveKind::Fragment(FragmentAccess { kind: Access::Write, .. }) => Regs::new(),
            _ => regs(&self.written(operands.split_off_first().ok_or_else(Unsupported::instruction)?)?),
        };
        let mut inputs = Regs::new();
        if let CollectiveKind::Tiles(_) | CollectiveKind::Fragment(_) = kind {
            let address = operands.split_off_first().ok_or_else(Unsupported::instruction)?;
            let address = self.address(address, inst.opcode.state_space())?;
            inputs.push(self.sum(address));
        }
        if let CollectiveKind::Fragment(FragmentAccess { fragment, has_whole_lines, .. }) = kind {
            inputs.push(match inst.operands.get(2).and_then(|_| operands.split_off_last()) {
                Some(stride) => self.scalar(stride)?,
                None => self.number(if has_whole_lines { fragment.length } else { fragment.lines } as u64),
            });
        }
        inputs.extend(regs(&self.read_all(operands)?));
        if matches!(kind, CollectiveKind::Barrier(_)) && inputs.len() < 2 + outputs.len() {
            inputs.insert(1, self.number(0));
        }
        // Before sm_70 the lanes of a warp share one program counter.
        let is_aligned = is_aligned || self.builder.program.module.arch().number() < 70;
        let collective = Collective { kind, members, is_aligned, inputs, outputs, combine };
        self.push(Action::Collective(Box::new(collective)));
        Ok(())
    }
}
