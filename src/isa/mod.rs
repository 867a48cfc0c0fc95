//! What PTX is: types, state spaces, special registers and the table of instructions.
//!
//! This folder knows nothing of text or of the IR. Lowering and the verifier both describe an instruction's
//! operands as [`Shape`]s and ask the table what each part is for.

mod directive;
mod effects;
mod opcode;
mod shape;
mod special;
mod target;
mod types;

pub use directive::{FuncDirective, Language, PointerInfo, SymbolAttribute};
pub use effects::Effects;
pub use opcode::{Access, AsyncGroup, Form, OpcodeDef};
pub(crate) use opcode::{Arg, Control, Mismatch, Place, Role, SymbolArg, Usage};
pub use shape::{Selector, Shape, Sign, Term};
pub use special::SpecialReg;
pub use target::{Arch, Version};
pub use types::{ElementType, Linkage, RegType, ScalarType, StateSpace};
