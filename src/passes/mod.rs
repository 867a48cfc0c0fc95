//! Transforms of the IR, and the [`Pipeline`] that runs them.
//!
//! A pass is a plain function of a [`PassContext`], which a [`Pass`] gives a name and options. The pipeline
//! structurizes, verifies and times, so no pass does.
//!
//! The [built-in passes](Pass::built_in) are asked for by the names that `ptxt opt --list-passes` shows. Only
//! [`structurize()`], which comes before most work on a module, and the [everyday edits](edit) are also functions.

mod branches;
mod built_in;
mod clean_up;
mod context;
pub mod edit;
mod freeze;
mod header;
mod inline;
mod kernel_context;
pub mod link;
mod loops;
mod memory;
mod optimize;
mod owned_context;
mod pass;
mod pipeline;
mod pointers;
mod promises;
mod prune;
mod restructure;
mod scalar;
mod schedule;
mod specialize;
mod structurize;
mod unmatched;

pub(crate) use branches::simplify_control::simplify_control;
pub(crate) use context::ModuleFacts;
pub use context::{Analysis, PassContext};
pub use kernel_context::KernelContext;
pub use owned_context::OwnedContext;
pub use pass::{Options, Pass, PassOption};
pub use pipeline::{Observer, Pipeline};
pub(crate) use prune::keep_only_needed;
pub use specialize::Specialization;
pub use structurize::structurize;
pub use unmatched::Unmatched;
