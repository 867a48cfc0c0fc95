//! Transforms of the IR, and the [`Pipeline`] that runs them.
//!
//! A pass is a plain function. The pipeline verifies and times, so no pass does.

mod built_in;
mod forget_hints;
pub mod link;
mod pipeline;
mod remove_dead_globals;
mod strip_debug;
mod structurize;

pub use forget_hints::forget_hints;
pub use pipeline::{Observer, Pass, Pipeline};
pub use remove_dead_globals::remove_dead_globals;
pub use strip_debug::strip_debug;
pub use structurize::structurize;
