//! What the blocks of a cluster do together: their barrier, and taking over the work of clusters that have not started.

use super::Executor;
use super::operation::{Operation, Signal};
use super::schedule::Blocker;
use crate::interpret::fault::{Attempt, FaultKind, require};
use crate::interpret::grid::block_at;
use crate::interpret::layout::RANK_SHIFT;
use crate::interpret::sanitize::{Clock, Touch};
use crate::interpret::word::{Chunk, Word, lanes_of};
use crate::isa::{Access, AddressSpace, MbarrierKind, Scope};

/// Whole warps arrive at it.
#[derive(Default)]
pub(in crate::interpret) struct ClusterBarrier {
    pub(super) phase: u64,
    pub(super) arrived_warps: usize,
    pub(super) live_warps: usize,
    /// The past of those that have arrived, and of those that had when the last phase ended.
    clocks: [Clock; 2],
}

impl ClusterBarrier {
    pub fn new(live_warps: usize) -> Self {
        Self { live_warps, ..Self::default() }
    }

    fn release_if_full(&mut self) {
        if self.arrived_warps > 0 && self.arrived_warps == self.live_warps {
            (self.phase, self.arrived_warps) = (self.phase + 1, 0);
            self.clocks[1] = std::mem::take(&mut self.clocks[0]);
        }
    }
}

impl Executor<'_, '_> {
    pub(super) fn arrive_in_cluster(&mut self, party: u32, is_relaxed: bool) -> Attempt {
        let phase = self.cluster.barrier.phase;
        let is_first = self.warp.cluster_phase.replace(phase) != Some(phase);
        require(is_first, self.group.first_lane(), || {
            "arrives twice in one phase of the cluster's barrier".into()
        })?;
        let clock =
            if is_relaxed { self.release_relaxed(party, Scope::Cluster) } else { self.release(party) };
        self.cluster.barrier.clocks[0].join(&clock);
        self.cluster.barrier.arrived_warps += 1;
        self.cluster.barrier.release_if_full();
        Ok(())
    }

    /// Says whether the phase is over.
    pub(super) fn wait_in_cluster(&mut self, party: u32) -> bool {
        let phase = self.warp.cluster_phase.unwrap_or(self.cluster.barrier.phase);
        self.warp.blocker.get_or_insert(Blocker::Cluster(phase));
        if self.is_still_blocked() {
            return false;
        }
        self.warp.cluster_phase = None;
        self.acquire(party, &self.cluster.barrier.clocks[1].clone());
        true
    }

    /// The warp has ended.
    pub(super) fn leave_cluster(&mut self) -> Attempt {
        let (barrier, member) = (&mut self.cluster.barrier, &mut self.cluster.members[self.block.rank]);
        barrier.arrived_warps -= usize::from(self.warp.cluster_phase == Some(barrier.phase));
        barrier.live_warps -= 1;
        barrier.release_if_full();
        member.live_warps &= !(1 << self.warp.index);
        match (member.live_warps, 32 * member.columns.count_ones()) {
            (0, columns @ 1..) => Err(self.problem(
                FaultKind::BadOperand,
                format!(
                    "leaves {columns} columns of tensor memory still allocated, with no `tcgen05.dealloc`"
                ),
            )),
            _ => Ok(()),
        }
    }

    /// The blocks that the mask of a multicast names.
    pub(super) fn ranks_of(&self, mask: u64, lane: usize) -> Attempt<impl Iterator<Item = usize> + use<>> {
        let size = self.cluster.members.len();
        require(mask >> size == 0, lane, || {
            format!("has the `ctaMask` {mask:#x}, but the `cluster` has {size} blocks")
        })?;
        Ok(lanes_of(mask as u32))
    }

    /// The block that a shared address is in.
    pub(super) fn rank_at(&self, space: Option<AddressSpace>, address: u64) -> usize {
        if space == Some(AddressSpace::Shared) {
            self.block.rank
        } else {
            (address >> RANK_SHIFT) as usize % 32
        }
    }

    /// The blocks that an instruction with this `.cta_group` acts on.
    pub(super) fn pair_or_self(&self, cta_group: u16, lane: usize) -> Attempt<std::ops::Range<usize>> {
        let (rank, size) = (self.block.rank, self.cluster.members.len());
        let complaint =
            || format!("has `.cta_group::2`, but the `cluster` has an odd number of blocks, {size}");
        require(cta_group == 1 || size.is_multiple_of(2), lane, complaint)?;
        Ok(if cta_group == 1 { rank..rank + 1 } else { rank & !1..(rank | 1) + 1 })
    }

    /// `clusterlaunchcontrol.try_cancel`, which succeeds as long as a cluster has not started.
    pub(super) fn cancel(&mut self, [to, mbarrier]: [u64; 2], is_for_all: bool, lane: usize) -> Attempt {
        let mut answer = Chunk::default();
        if self.device.clusters_started < self.device.cluster_count() {
            let [x, y, z] =
                block_at(self.device.program, self.cluster.order.nth(self.device.clusters_started), 0);
            answer = Chunk::of([x, y, z, 1].map(|number| Word::from(u64::from(number))), 32);
            self.device.clusters_started += 1;
        }
        let space = Some(AddressSpace::ClusterShared);
        for rank in if is_for_all { 0..self.cluster.members.len() } else { self.pair_or_self(1, lane)? } {
            let to = self.spot(space, Self::in_block(to, rank), lane, [Chunk::BYTES; 2], Access::Write)?;
            let mbarrier = self.mbarrier_at(space, Self::in_block(mbarrier, rank), lane)?;
            let (mut operation, stream) = (Operation::default(), self.stream_of(mbarrier));
            self.deliver(&mut operation, to, Chunk::BYTES, answer);
            self.watch(Touch::write(stream), lane, to, Chunk::BYTES)?;
            self.issue_with_signal(
                operation,
                Signal { mbarrier, kind: MbarrierKind::Complete, amount: 16 },
                lane,
            )?;
        }
        Ok(())
    }
}
