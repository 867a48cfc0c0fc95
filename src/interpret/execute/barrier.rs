//! The 16 barriers of a block. As in the hardware, whole warps arrive at them.

use crate::interpret::sanitize::Clock;
use crate::interpret::word::lanes_of;

pub(super) const BARRIER_COUNT: usize = 16;

/// What threads have brought to a barrier: their predicates, and for the sanitizer their past.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub trues: u32,
    pub threads: u32,
    pub clock: Clock,
}

#[derive(Default)]
struct Barrier {
    arrived_warps: usize,
    /// `None` for all that have not ended.
    expected_warps: Option<usize>,
    /// The mask of the warps that wait.
    waiting: u32,
    tally: Tally,
}

pub(in crate::interpret) struct Barriers {
    barriers: [Barrier; BARRIER_COUNT],
    warp_count: usize,
    live_warps: usize,
    /// For each warp, the tally of the last barrier that released it.
    results: [Tally; 32],
}

impl Barriers {
    pub fn new(warp_count: usize) -> Self {
        Self { barriers: Default::default(), warp_count, live_warps: warp_count, results: Default::default() }
    }

    /// How an arrival contradicts those that the barrier has had since its last release, as the rest of a sentence.
    pub(super) fn conflict(
        &self,
        number: usize,
        expected_warps: Option<usize>,
        reduces: bool,
    ) -> Option<String> {
        let barrier = Some(&self.barriers[number]).filter(|barrier| barrier.arrived_warps > 0)?;
        let [ours, theirs] =
            [expected_warps, barrier.expected_warps].map(|warps| 32 * warps.unwrap_or(self.warp_count));
        if ours != theirs {
            return Some(format!(
                "counts {ours} threads at barrier {number}, where another warp counts {theirs}"
            ));
        }
        (reduces != (barrier.tally.threads > 0))
            .then(|| format!("mixes `.red` with `.sync` or `.arrive` at barrier {number}"))
    }

    /// `expected_warps` is `None` for the whole block, and `waiter` is the warp if it waits.
    pub(super) fn arrive(
        &mut self,
        number: usize,
        expected_warps: Option<usize>,
        waiter: Option<usize>,
        tally: Tally,
    ) {
        let barrier = &mut self.barriers[number];
        barrier.arrived_warps += 1;
        barrier.expected_warps = expected_warps;
        barrier.waiting |= waiter.map_or(0, |warp| 1 << warp);
        barrier.tally.trues += tally.trues;
        barrier.tally.threads += tally.threads;
        barrier.tally.clock.join(&tally.clock);
        self.release_if_full(number);
    }

    pub(super) fn remove_warp(&mut self) {
        self.live_warps -= 1;
        (0..BARRIER_COUNT).for_each(|number| self.release_if_full(number));
    }

    fn release_if_full(&mut self, number: usize) {
        let (arrived, expected) = self.attendance(number);
        if arrived >= expected {
            let Barrier { waiting, tally, .. } = std::mem::take(&mut self.barriers[number]);
            lanes_of(waiting).for_each(|warp| self.results[warp] = tally.clone());
        }
    }

    /// How many warps have arrived, and how many have to.
    pub(super) fn attendance(&self, number: usize) -> (usize, usize) {
        let barrier = &self.barriers[number];
        (barrier.arrived_warps, barrier.expected_warps.unwrap_or(self.live_warps))
    }

    pub(super) fn has_released(&self, warp: usize, number: usize) -> bool {
        self.barriers[number].waiting >> warp & 1 == 0
    }

    pub(super) fn take_result(&mut self, warp: usize) -> Tally {
        std::mem::take(&mut self.results[warp])
    }
}
