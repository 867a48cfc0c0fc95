//! Tells the sanitizer of accesses, and hands its clocks along each kind of synchronisation. Without one, all of this
//! does nothing, and every clock is empty.

use super::Executor;
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::memory::{Role, Spot, WarpSpots};
use crate::interpret::program::{CollectiveKind, Reg};
use crate::interpret::sanitize::{Accessor, Clock, Level, Published, Reach, Stream, Time, Touch};
use crate::interpret::word::{lanes_of, lanes_where};
use crate::isa::{
    AccessKind, AccessOp, AddressSpace, FenceOp, FenceOrder, MbarrierOp, MemoryOrder, Proxy, Scope,
};

/// A clock names a warp in 32 bits.
const MOST_BLOCKS: u64 = 1 << 27;
/// About what a location takes for each clock that it publishes.
const PUBLISHED_BYTES: u64 = 256;

impl Executor<'_, '_> {
    pub(super) fn now(&self) -> Time {
        self.device.sanitizer.as_ref().map_or(0, |sanitizer| sanitizer.now)
    }

    /// A time after all accesses so far; `None` without a sanitizer.
    #[inline]
    pub(super) fn tick(&mut self) -> Option<Time> {
        self.device.sanitizer.as_mut().map(|sanitizer| sanitizer.tick())
    }

    /// An access that changes what it writes.
    #[inline]
    pub(super) fn watch(&mut self, touch: Touch, lane: usize, spot: Spot, size_bytes: usize) -> Attempt {
        let size_bytes = if self.device.sanitizer.is_some() { size_bytes } else { 0 };
        let mut pieces =
            (0..size_bytes).step_by(32).map(|at| (spot.plus(at), Touch::bytes((size_bytes - at).min(32))));
        pieces.try_for_each(|(spot, bytes)| self.watch_bytes(touch, lane, spot, bytes, u32::MAX))
    }

    /// An access to the bytes of a mask, of which it changes those of another.
    #[inline]
    pub(super) fn watch_bytes(
        &mut self,
        touch: Touch,
        lane: usize,
        spot: Spot,
        bytes: u32,
        changed: u32,
    ) -> Attempt {
        if self.device.sanitizer.is_none() {
            Ok(())
        } else {
            self.watch_lanes(touch, 1 << lane, bytes, changed, |_| spot)
        }
    }

    fn watch_lanes(
        &mut self,
        touch: Touch,
        lanes: u32,
        bytes: u32,
        changed: u32,
        spot_of: impl Fn(usize) -> Spot,
    ) -> Attempt {
        self.check_countable()?;
        let site = self.site();
        let (Some(sanitizer), memory) = (&mut self.device.sanitizer, &mut self.device.memory) else {
            return Ok(());
        };

        for mut who in Accessor::each(&self.warp.clocks, lanes, touch, site, sanitizer.now) {
            let mut left = who.lanes();
            while let Some(lane) = lanes_of(left).next() {
                // Neighbours that read one place are one access, and so are the two halves of a warp.
                let spot = spot_of(lane);
                let mut together = lanes_of(left)
                    .take_while(|&other| spot_of(other) == spot)
                    .fold(0, |all, other| all | 1 << other);
                together |= lanes_where(left & together << 16, |other| spot_of(other) == spot);
                left &= !together;
                if memory.areas[spot.area].role != Role::Private {
                    who.set_lanes(together);
                    sanitizer.access(memory, &who, spot, bytes, changed).map_err(|why| why.in_lane(lane))?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn watch_load(
        &mut self,
        op: &AccessOp,
        size_bytes: usize,
        spot_of: impl Fn(usize) -> Spot,
    ) -> Attempt {
        let (lanes, bytes) = (self.group.lanes, Touch::bytes(size_bytes));
        match op.order {
            _ if self.device.sanitizer.is_none() => Ok(()),
            None => self.watch_lanes(Touch::of(op), lanes, bytes, 0, spot_of),
            Some(_) => {
                // So that the reads are later than all the writes that they may observe.
                self.tick();
                let mut left = lanes;
                while let Some(lane) = lanes_of(left).next() {
                    let together = lanes_where(left, |other| spot_of(other) == spot_of(lane));
                    left &= !together;
                    self.read_published(op, together, spot_of(lane));
                }
                self.watch_lanes(Touch::of(op), lanes, bytes, 0, spot_of)
            }
        }
    }

    /// As [`Executor::watch_load`], for lanes that read one allocation.
    #[inline(never)]
    pub(super) fn watch_load_together(
        &mut self,
        op: &AccessOp,
        base: Reg,
        size_bytes: usize,
        spots: &WarpSpots,
    ) -> Attempt {
        let mut offsets = [0; 32];
        offsets
            .iter_mut()
            .zip(&self.reg(base).bits)
            .for_each(|(offset, &base)| *offset = spots.offset_of(base) as u32);
        let (site, lanes, touch) = (self.site(), self.group.lanes, Touch::of(op));
        if let Some(sanitizer) = &mut self.device.sanitizer
            && let Some(who) = Accessor::each(&self.warp.clocks, lanes, touch, site, sanitizer.now).next()
            && who.lanes() == lanes
            && sanitizer.defer(&mut self.device.memory, &who, spots.area, &offsets, Touch::bytes(size_bytes))
        {
            return Ok(());
        }
        self.watch_load(op, size_bytes, |lane| Spot { area: spots.area, offset: offsets[lane] as usize })
    }

    /// The stores of `lanes`, in that order, with the mask of the bytes that each has changed.
    pub(super) fn watch_stores(
        &mut self,
        op: &AccessOp,
        mut lanes: impl Iterator<Item = usize>,
        spots: &[Spot; 32],
        bytes: u32,
        changed: &[u32; 32],
    ) -> Attempt {
        let (site, all, touch) = (self.site(), self.group.lanes, Touch::of(op));
        self.check_countable()?;
        if let (Some(sanitizer), memory) = (&mut self.device.sanitizer, &mut self.device.memory)
            && let Some(mut who) = Accessor::each(&self.warp.clocks, all, touch, site, sanitizer.now).next()
            && who.lanes() == all
            && Touch::scope_of(op).is_none()
        {
            for lane in lanes {
                if memory.areas[spots[lane].area].role != Role::Private {
                    who.set_lanes(1 << lane);
                    sanitizer
                        .access(memory, &who, spots[lane], bytes, changed[lane])
                        .map_err(|why| why.in_lane(lane))?;
                }
            }
            return Ok(());
        }
        lanes.try_for_each(|lane| self.watch_access(op, lane, spots[lane], bytes, changed[lane]))
    }

    fn check_countable(&self) -> Attempt {
        if self.now() == Time::MAX || self.device.sanitizer.is_some() && self.block.number >= MOST_BLOCKS {
            return Err(self.problem(FaultKind::StepLimit, "is past what the sanitizer can count"));
        }
        Ok(())
    }

    /// One lane's store or atomic.
    pub(super) fn watch_access(
        &mut self,
        op: &AccessOp,
        lane: usize,
        spot: Spot,
        bytes: u32,
        changed: u32,
    ) -> Attempt {
        if op.kind == AccessKind::Atomic {
            self.read_published(op, 1 << lane, spot);
        }
        self.watch_bytes(Touch::of(op), lane, spot, bytes, changed)?;
        self.publish(op, lane, spot)
    }

    /// Each reach at which a strong access synchronises, with the key of the threads that it has there.
    fn audiences(&mut self, op: &AccessOp, spot: Spot) -> impl Iterator<Item = (Reach, (u8, u32))> + use<> {
        let (block, size) = (self.block.number as u32, self.device.program.blocks_per_cluster());
        let limit = if self.device.memory.areas[spot.area].role == Role::Global {
            Reach::Grid
        } else {
            Reach::Cluster
        };
        let reaches =
            Touch::scope_of(op).into_iter().flat_map(move |scope| Reach::of(scope).min(limit).and_narrower());
        reaches.map(move |reach| (reach, (reach as u8, [block, block / size, 0][reach as usize])))
    }

    fn read_published(&mut self, op: &AccessOp, lanes: u32, spot: Spot) {
        let audiences = self.audiences(op, spot);
        let Some(published) =
            self.device.sanitizer.as_ref().and_then(|sanitizer| sanitizer.published.get(&spot))
        else {
            return;
        };
        for (reach, clock) in audiences.filter_map(|(reach, key)| Some((reach, published.clocks.get(&key)?)))
        {
            match op.order {
                Some(MemoryOrder::Acquire | MemoryOrder::AcqRel) => self.warp.clocks.acquire(lanes, clock),
                _ => self.warp.clocks.observe(lanes, reach, clock),
            }
        }
    }

    /// The write that ends a release pattern. PTX ISA, "Release and Acquire Patterns".
    fn publish(&mut self, op: &AccessOp, lane: usize, spot: Spot) -> Attempt {
        let Some(scope) = Touch::scope_of(op) else { return Ok(()) };
        let released = matches!(op.order, Some(MemoryOrder::Release | MemoryOrder::AcqRel))
            .then(|| self.release(1 << lane));
        if released.is_some() {
            self.note_scope(Reach::of(scope));
        }
        let (audiences, writer) = (self.audiences(op, spot), (self.warp.clocks.warp, lane));
        let Some(sanitizer) = &mut self.device.sanitizer else { return Ok(()) };
        if op.update.is_none()
            && sanitizer.published.get(&spot).is_some_and(|published| published.writer != writer)
        {
            sanitizer.published.remove(&spot);
        }
        for (reach, key) in audiences {
            let clock = released.clone().unwrap_or_else(|| self.warp.clocks.fenced(1 << lane, reach));
            if !clock.is_empty() {
                let published: &mut Published = sanitizer.published.entry(spot).or_default();
                if !published.clocks.contains_key(&key) {
                    self.device.memory.budget.charge(PUBLISHED_BYTES).map_err(|why| why.in_lane(lane))?;
                }
                published.clocks.entry(key).or_default().join(&clock);
                published.writer = writer;
            }
        }
        Ok(())
    }

    fn note_scope(&mut self, reach: Reach) {
        let (site, block) = (self.site(), self.block.number as u32);
        if let Some(sanitizer) = self.device.sanitizer.as_mut().filter(|_| reach < Reach::Grid) {
            sanitizer.narrow.insert(block, (site, reach));
        }
    }

    /// The order among `fence.sc` is left out: a run has one by luck, and no program can count on it.
    pub(super) fn fence(&mut self, op: FenceOp) {
        let (Some(now), lanes) = (self.tick(), self.group.lanes) else { return };
        if let Some(reach) = op.thread_scope().map(Reach::of) {
            let directions =
                [FenceOrder::Release, FenceOrder::Acquire].map(|other_way| op.order != Some(other_way));
            self.warp.clocks.fence(lanes, reach, directions, now);
            self.note_scope(reach);
        }
        let levels: &[Level] = match (op.proxy, op.space, op.order) {
            (Some(Proxy::Async), None, _) => &[Level::FencedShared, Level::FencedGlobal],
            (Some(Proxy::Async), Some(AddressSpace::Global), _) => &[Level::FencedGlobal],
            (Some(Proxy::Async | Proxy::AsyncFromGeneric), ..) => &[Level::FencedShared],
            (Some(Proxy::TensorMap), _, Some(FenceOrder::Acquire)) => &[Level::FencedMap],
            _ => &[],
        };
        levels.iter().for_each(|&level| self.warp.clocks.fence_proxy(lanes, level, now));
    }

    /// Lanes that have ended count as having come along, if all the others have.
    fn with_ended(&self, lanes: u32) -> u32 {
        if lanes == self.warp.live { u32::MAX } else { lanes }
    }

    /// The lanes of `party` have all come to an instruction. Only some of those order memory.
    pub(super) fn watch_meeting(&mut self, kind: &CollectiveKind, party: u32) {
        if !matches!(kind, CollectiveKind::Barrier(_))
            && let Some(now) = self.tick()
        {
            self.warp.clocks.meet(
                self.with_ended(party),
                *kind == CollectiveKind::Sync || kind.accesses_memory(),
                now,
            );
        }
    }

    pub(super) fn release(&mut self, lanes: u32) -> Clock {
        self.tick().map_or_else(Clock::default, |now| self.warp.clocks.release(self.with_ended(lanes), now))
    }

    pub(super) fn release_for_block(&mut self, lanes: u32) -> Clock {
        self.tick().map_or_else(Clock::default, |now| {
            self.warp.clocks.release_for_block(self.with_ended(lanes), now)
        })
    }

    /// A relaxed arrival orders execution, and publishes only what an earlier fence has released.
    pub(super) fn release_relaxed(&mut self, lanes: u32, scope: Scope) -> Clock {
        let mut clock = self.release(lanes).without_visibility();
        clock.join(&self.warp.clocks.fenced(lanes, Reach::of(scope)));
        clock
    }

    pub(super) fn acquire(&mut self, lanes: u32, clock: &Clock) {
        self.warp.clocks.acquire(self.with_ended(lanes), clock);
    }

    /// What a thread comes after that has seen the operations of `stream` complete which `lanes` have started so far.
    pub(super) fn stamp(&mut self, stream: Stream, lanes: u32) -> Clock {
        let levels =
            if stream.has_generic_proxy() { &[Level::Done, Level::Visible][..] } else { &[Level::Done] };
        self.tick().map_or_else(Clock::default, |now| {
            Clock::of_lanes(self.warp.clocks.warp, stream, levels, lanes, now)
        })
    }

    /// The same for operations that cannot complete before their threads have got this far.
    pub(super) fn completion_of(&mut self, stream: Stream, lanes: u32) -> Clock {
        let mut clock = self.release(lanes).without_visibility();
        clock.join(&self.stamp(stream, u32::MAX));
        clock
    }

    pub(super) fn acquire_completion(&mut self, lanes: u32, clock: &Clock) {
        self.device.sanitizer.iter_mut().for_each(|sanitizer| sanitizer.awaited.join(clock));
        self.acquire(lanes, clock);
    }

    /// A lane has waited for its own copy that started at `time`.
    pub(super) fn note_awaited(&mut self, stream: Stream, lane: usize, time: Time) {
        if self.device.sanitizer.is_some() {
            self.warp.clocks.note_awaited(stream, lane, time);
        }
    }

    /// The running lanes have waited for groups of copies.
    pub(super) fn watch_wait(&mut self) {
        if let Some(sanitizer) = &mut self.device.sanitizer {
            sanitizer.awaited.join(&self.warp.clocks.awaited_by(self.group.lanes, &[Level::Done]));
        }
    }

    pub(super) fn stream_of(&mut self, mbarrier: Spot) -> Stream {
        let next = Stream::signaling(self.cluster.signaled_count);
        let stream = *self.cluster.trackers.entry(mbarrier).or_default().stream.get_or_insert(next);
        self.cluster.signaled_count += usize::from(stream == next);
        stream
    }

    pub(super) fn watch_signal(&mut self, mbarrier: Spot, clock: &Clock) {
        if let Some(sanitizer) = &mut self.device.sanitizer {
            sanitizer.awaited.join(clock);
            self.cluster
                .trackers
                .entry(mbarrier)
                .or_default()
                .phases
                .arrived
                .iter_mut()
                .for_each(|arrived| arrived.join(clock));
        }
    }

    /// Whatever its scope, an arrival tells the waiting threads that this one has got here.
    pub(super) fn watch_mbarrier_arrival(&mut self, op: MbarrierOp, spot: Spot, lane: usize) {
        if self.device.sanitizer.is_none() {
            return;
        }
        let is_local = spot.area == self.cluster.members[self.block.rank].shared_area;
        let is_in_scope = is_local || op.scope == Some(Scope::Cluster);
        let clock = match op.order {
            _ if !is_in_scope => {
                self.note_scope(Reach::Block);
                self.release_relaxed(1 << lane, Scope::Cluster)
            }
            Some(MemoryOrder::Relaxed) => {
                self.release_relaxed(1 << lane, if is_local { Scope::Cta } else { Scope::Cluster })
            }
            _ => self.release(1 << lane),
        };
        let [for_block, for_cluster] = &mut self.cluster.trackers.entry(spot).or_default().phases.arrived;
        for_block.join(&if is_local { clock.clone() } else { clock.without_visibility() });
        for_cluster.join(&clock);
    }

    pub(super) fn watch_mbarrier_test(
        &mut self,
        op: MbarrierOp,
        spot: Spot,
        lanes: u32,
        has_passed: bool,
    ) -> Attempt {
        self.watch_lanes(Touch::mbarrier(), lanes, Touch::bytes(8), 0, |_| spot)?;
        let Some(tracker) = self.cluster.trackers.get(&spot).filter(|_| has_passed) else { return Ok(()) };
        let ([for_block, for_cluster], clocks) = (&tracker.phases.completed, &mut self.warp.clocks);
        if op.order == Some(MemoryOrder::Relaxed) {
            clocks.acquire(lanes, &for_block.without_visibility());
            clocks.observe(lanes, Reach::Block, for_block);
        } else {
            clocks.acquire(lanes, if op.scope == Some(Scope::Cluster) { for_cluster } else { for_block });
        }
        if self.cluster.members.len() > 1 {
            clocks.observe(lanes, Reach::Cluster, for_cluster);
        }
        Ok(())
    }
}
