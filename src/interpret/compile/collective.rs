//! The steps of the instructions that the lanes of a warp run together.

use super::function::FuncCompiler;
use super::inst::{InstNode, regs};
use super::{Compiled, Unsupported, matrix, part_widths};
use crate::interpret::calculation::{Calculation, combination};
use crate::interpret::program::{Action, Collective, CollectiveKind, FragmentAccess, Regs};
use crate::ir::Slot;
use crate::isa::{
    Access, BarrierKind, InstType, MatrixKind, MatrixOp, MemoryOrder, OtherKind, Semantics, Shape,
    TensorMemoryKind, Term, Update,
};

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
        let gpu = self.builder.program.gpu;
        let kind = match semantics {
            Semantics::Other(OtherKind::CommitWgmma) => Some(CollectiveKind::CommitWgmma),
            Semantics::Other(OtherKind::WaitForWgmma) => {
                self.first_literal(inst).map(CollectiveKind::WaitForWgmma)
            }
            Semantics::Other(OtherKind::WaitForTensorLoads) => Some(CollectiveKind::WaitForTensorLoads),
            Semantics::Other(OtherKind::WaitForTensorStores) => Some(CollectiveKind::WaitForTensorStores),
            Semantics::Other(OtherKind::CopyTensorMap) => Some(CollectiveKind::CopyTensorMap),
            Semantics::Other(_) => Some(CollectiveKind::Meet),
            Semantics::Barrier(op) => Some(match op.kind {
                BarrierKind::WarpSync => CollectiveKind::Sync,
                BarrierKind::ClusterArrive => {
                    CollectiveKind::ArriveInCluster { is_relaxed: op.order == Some(MemoryOrder::Relaxed) }
                }
                BarrierKind::ClusterWait => CollectiveKind::WaitInCluster,
                kind => CollectiveKind::Barrier(kind),
            }),
            Semantics::Wgmma(op) => {
                self.builder.has_short_addresses = true;
                matrix::wgmma(op, register_count, gpu).map(Box::new).map(CollectiveKind::Wgmma)
            }
            Semantics::TensorMemory(op) => {
                combine = self.reduction(op.update.zip(op.ty), op.abs, op.propagates_nan)?;
                Some(CollectiveKind::TensorMemory(op))
            }
            Semantics::Warp(op) => {
                combine = self.reduction(op.update.zip(op.ty), op.abs, op.propagates_nan)?;
                Some(CollectiveKind::Warp(op))
            }
            Semantics::Matrix(op) => match op.kind {
                MatrixKind::Load | MatrixKind::Store => {
                    op.second_ty.is_none().then_some(CollectiveKind::Tiles(op))
                }
                MatrixKind::Transpose => Some(CollectiveKind::Transpose),
                MatrixKind::Mma | MatrixKind::Wmma => {
                    matrix::product(op, register_count, gpu).map(Box::new).map(CollectiveKind::Multiply)
                }
                _ => matrix::fragment_access(op, register_count).map(CollectiveKind::Fragment),
            },
            _ => None,
        };
        let kind = kind.ok_or_else(Unsupported::instruction)?;
        let output_count = match kind {
            CollectiveKind::Barrier(BarrierKind::Arrive | BarrierKind::Sync)
            | CollectiveKind::Tiles(MatrixOp { kind: MatrixKind::Store, .. })
            | CollectiveKind::Fragment(FragmentAccess { kind: Access::Write, .. }) => 0,
            CollectiveKind::TensorMemory(op) => match op.kind {
                TensorMemoryKind::Load => 1,
                TensorMemoryKind::LoadAndReduce => 2,
                _ => 0,
            },
            CollectiveKind::Barrier(_) | CollectiveKind::Warp(_) | CollectiveKind::Transpose => 1,
            _ => usize::from(kind.is_on_matrices()),
        };
        let mut outputs = Regs::new();
        for operand in &operands[..output_count] {
            outputs.extend(regs(&self.written(operand)?));
        }
        if !matches!(kind, CollectiveKind::Wgmma(_)) {
            operands = &operands[output_count..];
        }
        let mut inputs = Regs::new();
        let is_generic = inst.space().is_none();
        while let Some(address @ (Shape::Address(_) | Shape::Element(_))) = operands.first() {
            inputs.extend(self.read_with_address(address, is_generic)?);
            operands = &operands[1..];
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

    /// How `redux` or `tcgen05.ld.red` combines.
    fn reduction(
        &mut self,
        how: Option<(Update, InstType)>,
        abs: bool,
        propagates_nan: bool,
    ) -> Compiled<Option<Calculation>> {
        let Some(mut how) = how.and_then(|(update, ty)| combination(update, ty)) else { return Ok(None) };
        if let Semantics::Float(how) = &mut how {
            (how.abs, how.propagates_nan) = (abs, propagates_nan);
        }
        self.builder.calculation(how).map(Some)
    }
}
