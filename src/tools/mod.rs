//! Whole jobs made of the other parts.

mod diff;
mod instrument;
mod reduce;

pub use diff::{Change, Diff, diff};
pub use instrument::{Instrumentation, Site, SiteKind, Sites, instrument};
pub use reduce::{Reduction, TestProgram, Verdict, reduce};
