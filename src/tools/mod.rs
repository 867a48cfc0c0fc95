//! Whole jobs made of the other parts.

mod diff;
mod reduce;

pub use diff::{Change, Diff, diff};
pub use reduce::{Reduction, TestProgram, Verdict, reduce};
