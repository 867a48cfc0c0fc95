//! Lowers NVIDIA PTX to structured SSA, runs passes over it, and lifts it back to the same machine code.

mod context;
mod diagnostic;
mod error;
mod flow;
mod groups;
pub mod ir;
pub mod isa;
mod lift;
pub mod limits;
mod lower;
mod parallel;
pub mod passes;
mod print;
mod source;
pub mod stats;
pub mod syntax;
mod trip;
mod verify;

pub use context::Context;
pub use diagnostic::{Diagnostic, DiagnosticKind, Label, Severity, Span};
pub use error::Error;
pub use ir::Module;
pub use lower::check;
pub use source::{Source, write_file};
pub use trip::{Transformed, transform_ptx};
