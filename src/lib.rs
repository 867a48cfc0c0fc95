//! Lowers NVIDIA PTX to structured SSA, runs passes over it, and lifts it back to the same machine code.

mod diagnostic;
pub mod isa;
pub mod syntax;

pub use diagnostic::{Diagnostic, DiagnosticKind, Label, Severity, Span};
