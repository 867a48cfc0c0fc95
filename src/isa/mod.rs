//! What PTX is: types, state spaces, special registers and the table of instructions.
//!
//! This folder knows nothing of text or of the IR. Lowering and the verifier both describe an instruction's
//! operands as [`Shape`]s and ask the table what each part is for.

mod basic;
#[cfg(test)]
mod conformance;
mod directive;
mod effects;
mod feature;
mod form;
mod format;
mod mismatch;
mod modifiers;
mod number;
mod opcode;
mod operand;
mod pragma;
mod requirement;
mod semantics;
mod shape;
mod special;
mod spelling;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod types;
mod usage;

pub use basic::{BasicOp, Comparison};
pub use directive::{FuncDirective, FuncKind, Language, PointerInfo, SourcePosition, SymbolAttribute};
pub use effects::Effects;
pub(crate) use feature::Feature;
pub use form::Form;
pub(crate) use mismatch::{Mismatch, Place};
pub use number::Number;
pub use opcode::{Access, OpcodeDef};
pub(crate) use opcode::{AsyncGroup, Control};
pub use operand::{OperandForm, OperandType};
pub use pragma::Pragma;
pub(crate) use requirement::{Requirement, ptx};
pub use semantics::*;
pub use shape::{Selector, Shape, Sign, Term};
pub use special::SpecialReg;
pub(crate) use spelling::MatrixShape;
pub use target::{Arch, Version};
pub use types::{ElementType, Linkage, RegType, ScalarType, StateSpace};
pub(crate) use types::{mask, sign_extend};
pub(crate) use usage::{Arg, NarrowAddress, Role, SymbolArg, Usage};

/// What [`OpcodeDef::name`] can give for an instruction of the table.
#[cfg(test)]
pub(crate) fn instruction_names() -> impl Iterator<Item = &'static str> {
    table::forms().flat_map(|form| form.name.unwrap_or(form.opcodes).split('|'))
}
