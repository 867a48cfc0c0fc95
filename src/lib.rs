//! Lowers NVIDIA PTX to structured SSA, runs passes over it, and lifts it back to the same machine code.

mod diagnostic;
mod error;
pub mod isa;
pub mod limits;
mod source;
pub mod syntax;

pub use diagnostic::{Diagnostic, DiagnosticKind, Label, Severity, Span};
pub use error::Error;
pub use source::{Source, write_file};
