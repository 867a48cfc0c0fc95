//! What the threads of a block share, and what the blocks of a cluster do.

use rustc_hash::FxHashMap;

use super::execute::{Barriers, ClusterBarrier, Operations, Tracker, Warpgroup};
use super::grid::{Device, Permutation, block_at};
use super::memory::{Memory, Role, Spot};
use crate::launch::Exhausted;

pub(super) struct BlockState {
    /// Its place in the grid, counting cluster by cluster.
    pub number: u64,
    pub rank: usize,
    pub coordinates: [u32; 3],
    pub barriers: Barriers,
    /// As many as have run a `wgmma`.
    pub warpgroups: Vec<Warpgroup>,
}

impl BlockState {
    pub fn new(device: &Device<'_>, cluster: u64, rank: usize) -> Self {
        Self {
            number: cluster * u64::from(device.program.blocks_per_cluster()) + rank as u64,
            rank,
            coordinates: block_at(device.program, cluster, rank),
            barriers: Barriers::new(device.warps_per_block()),
            warpgroups: Vec::new(),
        }
    }
}

/// A block as the others of its cluster can reach it.
pub(super) struct Member {
    pub shared_area: usize,
    pub tensor_area: usize,
    /// A bit for each 32 columns of tensor memory that are allocated.
    pub columns: u32,
    pub may_allocate: bool,
    /// A bit for each warp that has not ended.
    pub live_warps: u32,
}

pub(super) struct ClusterState {
    pub number: u64,
    pub order: Permutation,
    pub members: Vec<Member>,
    pub barrier: ClusterBarrier,
    pub operations: Operations,
    /// What belongs to an `mbarrier` besides its bits.
    pub trackers: FxHashMap<Spot, Tracker>,
    /// How many of those have had a copy.
    pub signaled_count: usize,
}

impl ClusterState {
    pub fn new(size: usize, order: Permutation, memory: &mut Memory) -> Result<Self, Exhausted> {
        let member = |_| {
            let (shared_area, tensor_area) = (memory.new_area(Role::Shared)?, memory.new_area(Role::Tensor)?);
            Ok(Member { shared_area, tensor_area, columns: 0, may_allocate: true, live_warps: 0 })
        };
        let (members, (barrier, operations, trackers)) =
            ((0..size).map(member).collect::<Result<_, _>>()?, Default::default());
        Ok(Self { number: 0, order, members, barrier, operations, trackers, signaled_count: 0 })
    }

    /// Makes it the cluster that starts after `index` others.
    pub fn restart(&mut self, index: u64, warps_per_block: usize, memory: &mut Memory) {
        self.number = self.order.nth(index);
        self.barrier = ClusterBarrier::new(self.members.len() * warps_per_block);
        self.operations.clear(&mut memory.budget);
        self.trackers.clear();
        self.signaled_count = 0;
        for member in &mut self.members {
            (member.columns, member.may_allocate, member.live_warps) =
                (0, true, u32::MAX >> (32 - warps_per_block));
            for area in [member.shared_area, member.tensor_area] {
                memory.areas[area].shadow.forget();
            }
        }
    }
}
