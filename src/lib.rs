//! Lowers NVIDIA PTX to structured SSA, runs passes over it, and lifts it back to the same machine code.
//!
//! ```
//! use std::sync::Arc;
//!
//! let cx = Arc::new(ptxt::Context::new());
//! let mut module = ptxt::Module::lower_from_ptx_file(cx, "examples/kernels/saxpy.ptx")?;
//! module.for_each_body(ptxt::passes::structurize);
//! assert!(module.lift_to_ptx()?.contains("fma.rn.f32"));
//! # Ok::<(), ptxt::Error>(())
//! ```
//!
//! | To | Start at |
//! | --- | --- |
//! | read or change a module | [`Module`], and [`ir`] for its parts |
//! | take PTX out of a library, an object file or a fatbin | [`Container`] |
//! | write and run passes | [`passes::Pipeline`], or [`transform_ptx`] from text to text |
//! | optimise, or specialise for a launch | [`passes::Pipeline::optimizing`], [`passes::Specialization`] |
//! | run a kernel without a GPU | [`interpret::run`] with a [`launch::Launch`]; [`eval`] for one instruction |
//! | learn about ranges, pointers, divergence or registers | [`analysis`] |
//! | link, compare, instrument or shrink modules | [`passes::link`], [`tools`] |
//! | show a module, or what passes did to it, as text or HTML | [`print::Plan`] |
//! | find the mistakes in PTX | [`check`] |
//! | only parse, format or write PTX | [`syntax`] |
//! | ask what an instruction does, or describe a new one | [`isa`], [`Context::register`] |

pub mod analysis;
#[cfg(feature = "cli")]
pub mod cli;
mod container;
mod context;
mod diagnostic;
mod driver;
mod error;
pub mod eval;
mod flow;
mod groups;
pub mod interpret;
pub mod ir;
pub mod isa;
mod json;
pub mod launch;
mod lift;
pub mod limits;
mod lower;
mod output;
mod parallel;
pub mod passes;
pub mod print;
mod source;
pub mod syntax;
pub mod tools;
mod verify;

pub use container::{Container, ModuleOutline};
pub use context::Context;
pub use diagnostic::{Diagnostic, DiagnosticKind, Label, Severity, Span};
pub use driver::{Transformed, transform_ptx};
pub use error::Error;
pub use ir::Module;
pub use lower::check;
pub use output::write_file;
pub use source::Source;

/// The pages of the manual whose examples are tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;

    #[doc = include_str!("../docs/ir.md")]
    struct Ir;

    #[doc = include_str!("../docs/writing-a-pass.md")]
    struct WritingAPass;

    #[doc = include_str!("../docs/analyses.md")]
    struct Analyses;

    #[doc = include_str!("../docs/instructions.md")]
    struct Instructions;

    #[doc = include_str!("../docs/running.md")]
    struct Running;

    #[doc = include_str!("../docs/viewing.md")]
    struct Viewing;

    #[doc = include_str!("../docs/syntax.md")]
    struct Syntax;
}
