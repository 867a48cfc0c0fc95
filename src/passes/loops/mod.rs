//! Passes that reshape loops, or move code in and out of them.

mod hoist_invariants;
mod reduce_strength;
mod rotate_loops;
mod sink_increments;
mod unroll_loops;

pub(crate) use hoist_invariants::hoist_invariants;
pub(crate) use reduce_strength::reduce_strength;
pub(crate) use rotate_loops::rotate_loops;
pub(crate) use sink_increments::sink_increments;
pub(super) use unroll_loops::is_no_unroll;
pub(crate) use unroll_loops::unroll_loops;
