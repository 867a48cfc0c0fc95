//! The steps of the instructions that the lanes of a warp run together.

use super::control::Compiler;
use super::inst::{Inst, regs};
use super::{Compiled, Unsupported};
use crate::eval::FloatFormat;
use crate::interpret::program::{
    Accumulation, Action, Arrival, Collective, CollectiveKind, Element, Product, Regs, Shuffle, Vote,
};
use crate::isa::Spelling;

impl Compiler<'_, '_> {
    pub(super) fn collective(&mut self, inst: Inst<'_>) -> Compiled<()> {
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
        let kind = match name {
            "bar.warp.sync" => CollectiveKind::Sync,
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
                inst.pick(&[("any", CollectiveKind::MatchAny), ("all", CollectiveKind::MatchAll)])?
            }
            "redux.sync" => {
                let words: Vec<_> = inst.words().filter(|&word| word != "sync").collect();
                let spelling = if inst.has("abs") { String::new() } else { words.join(".") };
                combine = Some(self.linker.calculation(&spelling)?);
                CollectiveKind::Reduce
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
            "mma" => CollectiveKind::Multiply(product(inst).ok_or_else(Unsupported::instruction)?),
            _ => return Err(Unsupported::instruction()),
        };
        let outputs = match kind {
            CollectiveKind::Sync
            | CollectiveKind::Barrier(Arrival::GoesOn | Arrival::Waits)
            | CollectiveKind::StoreMatrix { .. } => Regs::new(),
            _ => regs(&self.written(operands.split_off_first().ok_or_else(Unsupported::instruction)?)?),
        };
        let mut inputs = Regs::new();
        if let CollectiveKind::LoadMatrix { .. } | CollectiveKind::StoreMatrix { .. } = kind {
            let address =
                self.address(operands.split_off_first().ok_or_else(Unsupported::instruction)?, space)?;
            inputs.push(self.sum(address));
        }
        inputs.extend(regs(&self.read_all(operands)?));
        if matches!(kind, CollectiveKind::Barrier(_)) && inputs.len() < 2 + outputs.len() {
            inputs.insert(1, self.number(0));
        }
        self.push(Action::Collective(Box::new(Collective { kind, members, inputs, outputs, combine })));
        Ok(())
    }
}

/// `None` for the forms whose fragments are laid out in another way.
fn product(inst: Inst<'_>) -> Option<Product> {
    let element = |word: &str| {
        Some(Element::Float(match word {
            "f16" => FloatFormat::F16,
            "bf16" => FloatFormat::BF16,
            "tf32" => FloatFormat::TF32,
            "f32" => FloatFormat::F32,
            "f64" => FloatFormat::F64,
            "e4m3" => FloatFormat::E4M3,
            "e5m2" => FloatFormat::E5M2,
            _ => {
                let width = word.strip_prefix(['s', 'u', 'b'])?.parse().ok()?;
                return Some(Element::Int { width, is_signed: word.starts_with('s') });
            }
        }))
    };
    let elements = inst.words().filter_map(element).collect::<Vec<_>>().try_into().ok()?;
    let is_by_quarters = inst.has("m8n8k4") && !inst.has("f64");
    let is_exotic = inst.words().any(|word| word.starts_with("kind::") || ["rz", "rm", "rp"].contains(&word));
    let shape = Spelling::new(inst.opcode.spelling()).matrix_shape();
    let accumulation = inst.pick(&[("xor", Accumulation::Xor), ("satfinite", Accumulation::Saturating)]);
    let accumulation = accumulation.unwrap_or(Accumulation::Plain);
    (!is_by_quarters && !is_exotic).then_some(Product {
        rows: shape.m,
        depth: shape.k,
        elements,
        accumulation,
    })
}
