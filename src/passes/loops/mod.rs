//! Passes that reshape loops, or move code in and out of them.

mod hoist_invariants;
mod reduce_strength;
mod rotate_loops;
mod sink_increments;
mod unroll_loops;

pub(super) use hoist_invariants::{OPTIONS as HOIST_OPTIONS, hoist_invariants};
pub(super) use reduce_strength::reduce_strength;
pub(super) use rotate_loops::{OPTIONS as ROTATE_OPTIONS, rotate_loops};
pub(super) use sink_increments::sink_increments;
pub(super) use unroll_loops::{OPTIONS as UNROLL_OPTIONS, unroll_loops};
