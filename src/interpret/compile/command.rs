//! The steps of the instructions that a thread hands to another unit, and of those that speak of clusters.

use super::function::FuncCompiler;
use super::inst::{InstNode, regs};
use super::{Compiled, Unsupported};
use crate::interpret::layout::{RANK_SHIFT, WINDOW_BITS};
use crate::interpret::program::{Action, Command, Reg, Regs};
use crate::ir::Slot;
use crate::isa::{AddressSpace, Geometry, OtherKind, Semantics, Shape, TensorMemoryKind, TextureKind};

impl FuncCompiler<'_, '_> {
    pub fn command(&mut self, inst: InstNode<'_>) -> Compiled<Action> {
        let (semantics, mut operands) = (inst.opcode.semantics(), inst.operands);
        let has_result = match semantics {
            Semantics::TensorMma(op) if op.shifts_a => return Err(Unsupported::instruction()),
            Semantics::Texture(op)
                if matches!(op.geometry, Some(Geometry::Multisampled | Geometry::MultisampledPlanes)) =>
            {
                return Err(Unsupported::instruction());
            }
            Semantics::Texture(op) => !matches!(op.kind, TextureKind::Store | TextureKind::Reduce),
            Semantics::Other(kind) => {
                matches!(kind, OtherKind::IsTexture | OtherKind::IsSurface | OtherKind::IsSampler)
            }
            _ => false,
        };
        let result = if has_result { operands.split_off_first() } else { None };
        let outputs =
            result.map_or(Ok(Regs::new()), |result| self.written(result).map(|parts| regs(&parts)))?;
        self.builder.has_short_addresses |=
            matches!(semantics, Semantics::TensorMma(_) | Semantics::TensorMemory(_));
        let mut command = Command { semantics, operands: Vec::new(), addresses: 0, outputs };
        for (index, operand) in operands.iter().enumerate() {
            let is_generic = match semantics {
                // A tensor map stands with its coordinates.
                Semantics::Bulk(_) => operand.parts().len() > 1,
                Semantics::TensorMemory(op) => op.kind == TensorMemoryKind::Commit && op.space.is_none(),
                _ => inst.space().is_none(),
            };
            command.addresses |= u32::from(matches!(operand, Shape::Address(_) | Shape::Element(_))) << index;
            command.operands.push(self.read_with_address(operand, is_generic)?);
        }
        Ok(Action::Command(Box::new(command)))
    }

    /// The registers of an operand. For one in brackets, the first holds the whole address.
    pub fn read_with_address(&mut self, operand: &Shape<Slot>, is_generic: bool) -> Compiled<Regs> {
        let rest = match operand {
            Shape::Address(parts) => parts.get(1..).unwrap_or_default(),
            Shape::Element(_) => &[],
            _ => return Ok(regs(&self.read(operand)?)),
        };
        // Any space will do: it only keeps the address of a variable from being made generic.
        let address = self.address(operand, (!is_generic).then_some(AddressSpace::Global))?;
        Ok([self.sum(address)].into_iter().chain(regs(&self.read_all(rest)?)).collect())
    }

    /// Where a shared address has the rank of its block, and in how many bits.
    fn rank_field(&mut self) -> [Reg; 2] {
        [RANK_SHIFT, WINDOW_BITS - RANK_SHIFT].map(|number| self.number(number.into()))
    }

    pub fn rank_of(&mut self, address: Reg) -> Reg {
        let [start, width] = self.rank_field();
        self.compute("bfe.u64", &[address, start, width])
    }

    /// `mapa`, `getctarank`, or a query of the answer to a `try_cancel`, whose words are x, y, z and whether it succeeded.
    pub fn in_cluster(&mut self, inst: InstNode<'_>, kind: OtherKind) -> Compiled<()> {
        let (to, from) =
            (regs(&self.written(&inst.operands[0])?), regs(&self.read_all(&inst.operands[1..])?));
        let words = match kind {
            OtherKind::MapToBlock | OtherKind::BlockOfAddress => {
                let [start, width] = self.rank_field();
                match from[..] {
                    [address, rank] => self.compute_into(to[0], "bfi.b64", &[rank, address, start, width]),
                    _ => self.compute_into(to[0], "bfe.u64", &[from[0], start, width]),
                }
                return Ok(());
            }
            OtherKind::CanceledX => 0..1,
            OtherKind::CanceledY => 1..2,
            OtherKind::CanceledZ => 2..3,
            OtherKind::IsCanceled => 3..4,
            _ => 0..4,
        };
        for (word, to) in words.zip(to) {
            let half = *from.get(word / 2).ok_or_else(Unsupported::instruction)?;
            let [start, width] = [32 * (word as u64 % 2), 32].map(|number| self.number(number));
            self.compute_into(to, "bfe.u64", &[half, start, width]);
        }
        Ok(())
    }
}
