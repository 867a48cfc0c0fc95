//! What the same floating-point instruction means for the first targets and versions of PTX.
//!
//! `map_f64_to_f32` is no dialect: ptxas computes in double precision all the same.

use super::Operation;
use crate::isa::{Arch, Spelling, Version};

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

    /// As [`Operation::spelled`], with the modifiers that are implied.
    pub fn operation(self, text: &str) -> Option<Operation> {
        let spelling = Spelling::new(text);
        if self == Self::Current || !spelling.has(".f32") {
            return Operation::spelled(text);
        }
        let (name, rest) = text.split_once('.')?;
        let implied = match name {
            "cvt" if self == Self::Ptx14 && spelling.satisfies(".f64|.s64|.u64") => "",
            "div" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" if rest == "f32" => {
                ".approx.ftz"
            }
            _ => ".ftz",
        };
        // What has no form with `.ftz`, such as `selp`, only moves bits.
        Operation::spelled(&(text.replace(".ftz", "") + implied)).or_else(|| Operation::spelled(text))
    }
}
