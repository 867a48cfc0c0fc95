//! The steps of the instructions that the lanes of a warp run together.

use super::function::FuncCompiler;
use super::inst::{InstNode, regs};
use super::{Compiled, Unsupported, matrix, part_widths};
use crate::interpret::program::{
    Action, Arrival, Collective, CollectiveKind, FragmentAccess, Regs, Shuffle, Vote,
};
use crate::ir::Slot;
use crate::isa::{Access, Shape, Term};

impl FuncCompiler<'_, '_> {
    pub fn collective(&mut self, inst: InstNode<'_>) -> Compiled<()> {
        let (name, mut operands) = (inst.opcode.name(), inst.operands);
        let members = if name.ends_with(".sync") {
            self.scalar(operands.split_off_last().ok_or_else(Unsupported::instruction)?)?
        } else if matches!(name, "shfl" | "vote") {
            let active = self.temporary();
            self.push(Action::ActiveMask(active));
            active
        } else {
            self.number(u32::MAX.into())
        };
        let (space, transposes) = (inst.opcode.state_space(), inst.has("trans"));
        let is_plain_matrix = inst.has("m8n8") && inst.has("b16");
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
        let kind = match name {
            "bar.warp.sync" | "setmaxnreg" => CollectiveKind::Sync,
            "shfl" | "shfl.sync" => CollectiveKind::Shuffle(inst.pick(&[
                ("up", Shuffle::Up),
                ("down", Shuffle::Down),
                ("bfly", Shuffle::Butterfly),
                ("idx", Shuffle::Index),
            ])?),
            "vote" | "vote.sync" => CollectiveKind::Vote(inst.pick(&[
                ("all", Vote::All),
                ("any", Vote::Any),
                ("uni", Vote::Uniform),
                ("ballot", Vote::Ballot),
            ])?),
            "match.sync" => {
                if inst.has("any") {
                    CollectiveKind::MatchAny
                } else {
                    CollectiveKind::MatchAll
                }
            }
            "redux.sync" => {
                let operation =
                    inst.words().find(|word| ["add", "min", "max", "and", "or", "xor"].contains(word));
                let modifiers = ["abs", "NaN"].into_iter().filter(|word| inst.has(word));
                let words: Vec<_> = operation.into_iter().chain(modifiers).chain([inst.ty()?.0]).collect();
                let spelling = words.join(".");
                combine = Some(self.builder.calculation(&spelling)?);
                CollectiveKind::Reduce(spelling)
            }
            "elect.sync" => CollectiveKind::Elect,
            "bar" | "barrier" => {
                let reductions =
                    [("popc", Arrival::Counts), ("and", Arrival::AsksAll), ("or", Arrival::AsksAny)];
                let plain = if inst.has("arrive") { Arrival::GoesOn } else { Arrival::Waits };
                CollectiveKind::Barrier(inst.pick(&reductions).unwrap_or(plain))
            }
            "ldmatrix" if is_plain_matrix => CollectiveKind::LoadMatrix { space, transposes },
            "stmatrix" if is_plain_matrix => CollectiveKind::StoreMatrix { space, transposes },
            "movmatrix" => CollectiveKind::Transpose,
            "mma" | "wmma.mma" => CollectiveKind::Multiply(Box::new(
                matrix::product(inst, register_count).ok_or_else(Unsupported::instruction)?,
            )),
            "wmma.load" | "wmma.store" => CollectiveKind::Fragment(
                matrix::fragment_access(inst, register_count).ok_or_else(Unsupported::instruction)?,
            ),
            _ => return Err(Unsupported::instruction()),
        };
        let outputs = match kind {
            CollectiveKind::Sync
            | CollectiveKind::Barrier(Arrival::GoesOn | Arrival::Waits)
            | CollectiveKind::StoreMatrix { .. }
            | CollectiveKind::Fragment(FragmentAccess { kind: Access::Write, .. }) => Regs::new(),
            _ => regs(&self.written(operands.split_off_first().ok_or_else(Unsupported::instruction)?)?),
        };
        let mut inputs = Regs::new();
        if let CollectiveKind::LoadMatrix { .. }
        | CollectiveKind::StoreMatrix { .. }
        | CollectiveKind::Fragment(_) = kind
        {
            let address =
                self.address(operands.split_off_first().ok_or_else(Unsupported::instruction)?, space)?;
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
        let is_aligned =
            name == "bar" || inst.has("aligned") || self.builder.program.module.arch().number() < 70;
        let is_aligned = is_aligned || kind.is_on_matrices();
        self.push(Action::Collective(Box::new(Collective {
            kind,
            members,
            is_aligned,
            inputs,
            outputs,
            combine,
        })));
        Ok(())
    }
}
