//! Passes that map the threads of a kernel to other threads, and so change its launch.
//!
//! They are written on the public API alone, to be read and copied. [`Cooperation`](crate::analysis::Cooperation) says
//! where they are right.

pub(super) mod coarsen_threads;
pub(super) mod fuse_kernels;
pub(super) mod serialize_blocks;
