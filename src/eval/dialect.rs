//! What the same floating-point instruction means for the first targets and versions of PTX.
//!
//! `map_f64_to_f32` is no dialect: ptxas computes in double precision all the same.

use super::Operation;
use crate::isa::{Arch, FloatKind, FloatOp, OpcodeDef, ScalarType, Semantics, Version};

/// The rules by which a module's `.f32` instructions are read.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(crate) enum Dialect {
    /// From `sm_20` on, an instruction means what it spells.
    Current,
    /// For `sm_1x`, `.ftz` is implied.
    Sm1x,
    /// Up to PTX 1.4 that is so too, except that a `cvt` from or to 64 bits never flushes.
    Ptx14,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::Current, Self::Sm1x, Self::Ptx14];

    pub fn of(arch: Arch, version: Version) -> Self {
        match arch.number() {
            20.. => Self::Current,
            _ if version > Version::new(1, 4) => Self::Sm1x,
            _ => Self::Ptx14,
        }
    }

    /// As [`Operation::of`], with the modifiers that are implied.
    pub fn operation(self, opcode: &OpcodeDef) -> Option<Operation> {
        if self == Self::Current || !opcode.types().any(|ty| ty == ScalarType::F32.into()) {
            return Operation::of(opcode);
        }
        let mut semantics = opcode.semantics();
        match &mut semantics {
            Semantics::Float(op) => {
                let names_no_precision = op.is_approximate() && !op.full && op.kind != FloatKind::Mad;
                *op = FloatOp { ftz: true, approx: names_no_precision, ..*op };
            }
            Semantics::Convert(op) => op.ftz = self != Self::Ptx14 || op.to.bits().max(op.from.bits()) < 64,
            Semantics::Compare(op) => op.ftz = true,
            Semantics::Choose(op) => op.ftz = true,
            _ => {}
        }
        // What has no form with `.ftz`, such as `selp`, only moves bits.
        Operation::spelled(&semantics.encode()?).or_else(|| Operation::of(opcode))
    }
}
