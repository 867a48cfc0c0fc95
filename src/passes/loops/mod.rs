//! Passes that reshape loops, or move code in and out of them.

pub(super) mod hoist_invariants;
mod lost_copies;
pub(super) mod reduce_strength;
pub(super) mod rotate_loops;
pub(super) mod sink_increments;
mod trip_count;
pub(super) mod unroll_loops;
pub(super) mod unroll_partially;
