//! Whole jobs made of the other parts.

mod diff;
mod instrument;
mod reduce;
mod stats;

pub use diff::{Diff, SymbolChange, diff};
pub use instrument::{Instrumentation, Site, SiteKind, Sites, instrument};
pub use reduce::{Reduction, TestProgram, Verdict, reduce};
pub use stats::{FuncStats, ModuleStats, SpaceUsage};
