//! Whole jobs made of the other parts.

mod reduce;

pub use reduce::{Reduction, TestProgram, Verdict, reduce};
