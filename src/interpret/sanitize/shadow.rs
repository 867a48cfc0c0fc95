//! The last accesses to each word of memory, and the rules by which a new one races with them.
//!
//! A word keeps its last weak write, and a bounded number of other accesses, of which one stands for all the lanes
//! that made it together. So memory grows with the bytes that are touched. Past the bound a race may be missed, but
//! none is made up.

use smallvec::SmallVec;

use super::clock::{Level, Stream, Time};
use super::deferred::DeferredReads;
use super::threads::{Class, Reach, WarpClocks};
use crate::interpret::memory::Role;
use crate::interpret::program::Site;
use crate::isa::{AccessKind, AccessOp, MemoryOrder, Scope};
use crate::launch::{Budget, Exhausted};

const WORDS_PER_PAGE: usize = 64;

bitflags::bitflags! {
    #[derive(Copy, Clone, Debug, PartialEq)]
    pub(super) struct Flags: u8 {
        const WRITES = 1;
        /// A strong read or an `atom`, which observes the write that it reads.
        const OBSERVES = 1 << 1;
        /// With neither of these it is weak, and with both it reaches the grid.
        const BLOCK = 1 << 2;
        const CLUSTER = 1 << 3;
        const VOLATILE = 1 << 4;
        const NON_COHERENT = 1 << 5;
        /// Another thread has written the same value, with no order between them.
        const DUPLICATE = 1 << 6;
        /// Not all such writes are still known.
        const CROWDED = 1 << 7;
        /// All the flags of the write of `tcgen05.alloc`. No other weak access observes.
        const ALLOCATION = Self::WRITES.bits() | Self::OBSERVES.bits();
    }
}

/// The way in which an instruction accesses memory.
#[derive(Copy, Clone)]
pub(in crate::interpret) struct Touch {
    flags: Flags,
    stream: Stream,
    /// What it takes for an earlier write of the generic proxy to come before it.
    needs: Level,
}

impl Touch {
    pub fn read(stream: Stream) -> Self {
        Self { flags: Flags::empty(), stream, needs: Level::Visible }
    }

    pub fn write(stream: Stream) -> Self {
        Self { flags: Flags::WRITES, ..Self::read(stream) }
    }

    /// The address that `tcgen05.alloc` stores. It goes through no proxy, so a copy may overwrite it with no fence.
    pub fn allocation() -> Self {
        Self { flags: Flags::ALLOCATION, ..Self::read(Stream::GENERIC) }
    }

    /// A use of an `mbarrier`, which conflicts only with the writes that make and end the object.
    pub fn mbarrier() -> Self {
        Self::read(Stream::GENERIC)
    }

    pub fn of(op: &AccessOp) -> Self {
        let mut touch = Self::read(Stream::GENERIC).reducing(Self::scope_of(op));
        touch.flags.set(Flags::WRITES, !op.is_load());
        touch.flags.set(Flags::OBSERVES, op.kind == AccessKind::Atomic || op.is_load() && op.order.is_some());
        touch.flags.set(Flags::VOLATILE, op.order == Some(MemoryOrder::Volatile));
        touch.flags.set(Flags::NON_COHERENT, op.non_coherent || op.kind == AccessKind::LoadUniform);
        touch
    }

    /// `None` for a weak access. A volatile one is relaxed at the scope of the system.
    pub fn scope_of(op: &AccessOp) -> Option<Scope> {
        (op.order.is_some() || op.update.is_some()).then(|| op.scope.unwrap_or(Scope::Gpu))
    }

    /// Makes it strong, if there is a scope.
    pub fn reducing(self, scope: Option<Scope>) -> Self {
        Self {
            flags: self.flags
                | Flags::from_bits_retain(scope.map_or(0, |scope| Reach::of(scope) as u8 + 1) << 2),
            ..self
        }
    }

    pub fn non_coherent(self) -> Self {
        Self { flags: self.flags | Flags::NON_COHERENT, ..self }
    }

    pub fn of_shared_proxy(self) -> Self {
        Self { needs: Level::FencedShared, ..self }
    }

    pub fn of_global_proxy(self) -> Self {
        Self { needs: Level::FencedGlobal, ..self }
    }

    pub fn of_map_proxy(self) -> Self {
        Self { needs: Level::FencedMap, ..self }
    }

    /// The mask of so many bytes, up to 32.
    pub fn bytes(count: usize) -> u32 {
        crate::isa::mask(count as u32) as u32
    }
}

/// An access to some bytes of a word, by some lanes of a warp.
#[derive(Copy, Clone, Debug)]
pub(super) struct Record {
    pub site: Site,
    pub time: Time,
    pub warp: u32,
    pub lanes: u32,
    pub stream: Stream,
    pub bytes: u8,
    pub flags: Flags,
}

impl Record {
    pub fn block(self) -> u32 {
        self.warp / 32
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.flags.contains(Flags::WRITES)
    }

    /// `None` if it is weak.
    pub fn reach(self) -> Option<Reach> {
        [None, Some(Reach::Block), Some(Reach::Cluster), Some(Reach::Grid)]
            [usize::from(self.flags.bits() >> 2 & 3)]
    }

    /// Whether a later one of the same lane says all that this one does.
    #[inline]
    fn is_like(self, other: Self) -> bool {
        (self.warp, self.stream, self.bytes, self.flags)
            == (other.warp, other.stream, other.bytes, other.flags)
    }
}

/// Why two accesses are a finding.
#[derive(Copy, Clone, PartialEq)]
pub(super) enum Violation {
    Unordered,
    /// They are ordered, but for a proxy fence that reaches this level.
    Unfenced(Level),
    /// Two volatile accesses by lanes of one warp.
    Lockstep,
    NonCoherent,
    /// They are unordered writes of one value.
    EqualWrites,
}

pub(super) struct Rules {
    pub blocks_per_cluster: u32,
    pub lanes_run_apart: bool,
    pub reports_equal_writes: bool,
}

impl Rules {
    /// The least scope that has both threads.
    pub fn reach_between(&self, one: Record, other: Record) -> Reach {
        match () {
            () if one.block() == other.block() => Reach::Block,
            () if one.block() / self.blocks_per_cluster == other.block() / self.blocks_per_cluster => {
                Reach::Cluster
            }
            () => Reach::Grid,
        }
    }

    fn are_morally_strong(&self, one: Record, other: Record) -> bool {
        one.reach().min(other.reach()).is_some_and(|reach| reach >= self.reach_between(one, other))
    }
}

/// Lanes with one past that make an access.
pub(in crate::interpret) struct Accessor<'a> {
    pub(super) record: Record,
    needs: Level,
    class: &'a Class,
    clocks: &'a WarpClocks,
}

impl<'a> Accessor<'a> {
    /// One for each class of `lanes`.
    #[inline]
    pub fn each(
        clocks: &'a WarpClocks,
        lanes: u32,
        Touch { flags, stream, needs }: Touch,
        site: Site,
        time: Time,
    ) -> impl Iterator<Item = Self> {
        let record = move |lanes| Record { site, time, warp: clocks.warp, lanes, stream, bytes: 0, flags };
        clocks.classes_of(lanes).map(move |(class, lanes)| Self {
            record: record(lanes),
            needs,
            class,
            clocks,
        })
    }

    pub fn lanes(&self) -> u32 {
        self.record.lanes
    }

    /// The time of the last barrier of their whole block.
    pub(super) fn floor(&self) -> Time {
        self.class.floor
    }

    /// For entering another thread's access, which has been checked.
    pub(super) fn as_if(&self, record: Record, class: &'a Class) -> Self {
        Self { record, class, ..*self }
    }

    /// Only reads may be made by several lanes at once.
    pub fn set_lanes(&mut self, lanes: u32) {
        self.record.lanes = lanes;
    }

    /// The lanes of an earlier access that do not come before this one.
    #[inline]
    fn unordered(&self, old: Record) -> u32 {
        let is_before_barrier = old.stream == Stream::GENERIC
            && old.time < self.class.floor
            && old.block() == self.record.block();
        if is_before_barrier && self.needs == Level::Visible { 0 } else { self.unordered_at(old, self.needs) }
    }

    fn unordered_at(&self, old: Record, needs: Level) -> u32 {
        let is_generic_write =
            old.writes() && old.stream.has_generic_proxy() && old.flags != Flags::ALLOCATION;
        let (new, level) = (self.record, if is_generic_write { needs } else { Level::Done });
        let stream = match (old.stream, new.stream) {
            // The pipeline of `tcgen05` runs in the order in which it is fed, and a register holds up its own warp.
            (Stream::PIPELINE, Stream::PIPELINE) => Stream::GENERIC,
            (Stream::TENSOR_LOADS, Stream::TENSOR_STORES) if old.warp == new.warp => return 0,
            (stream, _) => stream,
        };
        let past = |level| self.class.known.lanes_past(old.warp, stream, level, old.time);
        let mut ordered = past(if level > Level::Visible { Level::Visible } else { level });
        if old.warp == new.warp && new.lanes.is_power_of_two() {
            let awaited =
                || Some(self.clocks.awaited.get(stream.lane_index()?)?[new.lanes.trailing_zeros() as usize]);
            ordered |= if stream == Stream::GENERIC || awaited() > Some(old.time) { new.lanes } else { 0 };
        }
        old.lanes & !(if level > Level::Visible { ordered & past(level) } else { ordered })
    }

    fn follows_any_lane(&self, old: Record) -> bool {
        self.unordered(old) != old.lanes
    }
}

/// The records of a word, the oldest first.
#[derive(Default)]
pub(super) struct Cell(SmallVec<[Record; 2]>);

/// How many reads a word keeps, and as many writes that are strong or duplicates. In a block's own memory that is two
/// for each warp.
fn capacity(role: Role) -> usize {
    if role == Role::Global { 4 } else { 64 }
}

impl Cell {
    /// Checks and records an access. `changes` says whether a write makes the bytes other than they were.
    #[inline]
    pub fn access(
        &mut self,
        who: &Accessor<'_>,
        bytes: u8,
        changes: bool,
        role: Role,
        rules: &Rules,
        mut report: impl FnMut(Record, Record, Violation),
    ) {
        let new = Record { bytes, ..who.record };
        if new.writes() {
            return self.write(who, new, changes, role, rules, &mut report);
        }
        let (mut is_suspect, mut is_recorded, mut has_emptied) = (false, false, false);
        for old in &mut self.0 {
            if old.writes() {
                is_suspect |= old.bytes & bytes != 0
                    && (who.unordered(*old) != 0 || new.flags.contains(Flags::NON_COHERENT));
            } else if old.is_like(new) {
                if !is_recorded
                    && ((old.site, old.time) == (new.site, new.time) || old.lanes & !new.lanes == 0)
                {
                    (*old, is_recorded) = (Record { lanes: old.lanes | new.lanes, ..new }, true);
                } else {
                    old.lanes &= !new.lanes;
                    has_emptied |= old.lanes == 0;
                }
            }
        }
        if is_suspect {
            self.check_read(who, new, rules, &mut report);
        }
        if has_emptied {
            self.0.retain(|old| old.lanes != 0);
        }
        if !is_recorded {
            self.add(who, new, role);
        }
    }

    #[cold]
    fn check_read(
        &self,
        who: &Accessor<'_>,
        new: Record,
        rules: &Rules,
        report: &mut dyn FnMut(Record, Record, Violation),
    ) {
        let writes = || self.0.iter().copied().filter(|old| old.writes() && old.bytes & new.bytes != 0);
        // Of writes with one value, it is enough for each lane to come after any.
        let lanes_after = |old: Record| match () {
            () if old.flags.contains(Flags::CROWDED) || who.follows_any_lane(old) => u32::MAX,
            () if (old.warp, old.stream) == (new.warp, Stream::GENERIC) => old.lanes,
            () => 0,
        };
        let is_duplicate = |old: &Record| old.flags.contains(Flags::DUPLICATE);
        let informed = writes().filter(is_duplicate).fold(0, |lanes, old| lanes | lanes_after(old));
        let has_value = new.lanes & !informed == 0 && !new.flags.contains(Flags::NON_COHERENT);
        for old in writes().filter(|old| !(has_value && is_duplicate(old))) {
            self.judge(who, old, new, rules)
                .into_iter()
                .for_each(|(old, new, violation)| report(old, new, violation));
        }
    }

    /// The two accesses, each cut down to one lane, if they conflict.
    fn judge(
        &self,
        who: &Accessor<'_>,
        old: Record,
        new: Record,
        rules: &Rules,
    ) -> Option<(Record, Record, Violation)> {
        let (unordered, both) = (who.unordered(old), old.flags & new.flags);
        let violation = match () {
            () if (old.flags | new.flags).contains(Flags::NON_COHERENT) => Violation::NonCoherent,
            () if unordered == 0 => return None,
            () if rules.are_morally_strong(old, new) => {
                let is_exchange =
                    both.contains(Flags::VOLATILE) && !both.contains(Flags::WRITES) && old.warp == new.warp;
                (is_exchange && rules.lanes_run_apart).then_some(Violation::Lockstep)?
            }
            () if self.was_observed(who, old, rules) => return None,
            () if who.unordered_at(old, Level::Visible) == 0 => Violation::Unfenced(who.needs),
            () => Violation::Unordered,
        };
        let lowest = |lanes: u32| lanes & lanes.wrapping_neg();
        let first = lowest(if unordered == 0 { old.lanes } else { unordered });
        let second = lowest(if new.lanes == first { first } else { new.lanes & !first });
        Some((Record { lanes: first, ..old }, Record { lanes: second, ..new }, violation))
    }

    /// Whether a strong read that comes before `who` has seen the write. PTX ISA, "Observation Order".
    fn was_observed(&self, who: &Accessor<'_>, write: Record, rules: &Rules) -> bool {
        let observes = |read: &Record| {
            read.flags.contains(Flags::OBSERVES) && !read.writes() && read.bytes & write.bytes != 0
        };
        let mut reads = self.0.iter().copied().filter(observes);
        write.writes()
            && reads.any(|read| {
                read.time > write.time && rules.are_morally_strong(write, read) && who.follows_any_lane(read)
            })
    }

    fn write(
        &mut self,
        who: &Accessor<'_>,
        mut new: Record,
        changes: bool,
        role: Role,
        rules: &Rules,
        report: &mut dyn FnMut(Record, Record, Violation),
    ) {
        let overlaps = |old: &Record| old.bytes & new.bytes != 0;
        let is_twin = |old: &Record| !changes && old.writes() && overlaps(old) && who.unordered(*old) != 0;
        // Threads that all store a value, and read it back, do no harm to each other.
        let is_repeat = !changes && self.0.iter().any(|old| old.site == new.site && is_twin(old));
        let mut has_emptied = false;
        for index in 0..self.0.len() {
            let old = self.0[index];
            if !overlaps(&old) {
                continue;
            }
            let is_ordered = who.unordered(old) == 0 && !old.flags.contains(Flags::NON_COHERENT);
            let verdict = if is_ordered { None } else { self.judge(who, old, new, rules) };
            let is_replaced = match verdict {
                Some((first, second, Violation::Unordered)) if is_twin(&old) => {
                    if rules.reports_equal_writes {
                        report(first, second, Violation::EqualWrites);
                    }
                    self.0[index].flags |= Flags::DUPLICATE;
                    new.flags |= Flags::DUPLICATE | old.flags & Flags::CROWDED;
                    false
                }
                Some((.., Violation::Unordered)) if is_repeat && !old.writes() => false,
                // The finding may yet be dropped, so the access stays.
                Some((old, new, violation @ Violation::Lockstep)) => {
                    report(old, new, violation);
                    false
                }
                Some((old, new, violation)) => {
                    report(old, new, violation);
                    true
                }
                None if new.reach().is_none() => true,
                // What is morally strong with this one need not be so with a weaker one.
                None => {
                    old.reach() >= new.reach()
                        && (is_ordered || old.writes() && new.flags.contains(Flags::OBSERVES))
                }
            };
            if is_replaced {
                self.0[index].bytes &= !new.bytes;
                has_emptied |= self.0[index].bytes == 0;
            }
        }
        if has_emptied {
            self.0.retain(|old| old.bytes != 0);
        }
        match self.0.last_mut() {
            Some(last) if last.is_like(new) && (last.site, last.time) == (new.site, new.time) => {
                last.lanes |= new.lanes
            }
            _ => self.add(who, new, role),
        }
    }

    #[inline]
    fn add(&mut self, who: &Accessor<'_>, new: Record, role: Role) {
        if self.0.len() >= capacity(role) {
            self.evict(who, new, capacity(role));
        }
        self.0.push(new);
    }

    fn evict(&mut self, who: &Accessor<'_>, new: Record, capacity: usize) {
        let is_rival = |old: &Record| {
            old.writes() == new.writes()
                && (!old.writes() || old.reach().is_some() || old.flags.contains(Flags::DUPLICATE))
        };
        // Best one that the new one stands for. Otherwise the oldest stays, which is the least likely to be ordered.
        let (mut count, mut covered, mut plain, mut second) = (0, None, None, 0);
        for (index, old) in self.0.iter().enumerate().filter(|(_, old)| is_rival(old)) {
            count += 1;
            second = if count == 2 { index } else { second };
            if old.flags == new.flags {
                plain = plain.or((count > 1).then_some(index));
                let may_follow = old.block() == new.block() || old.reach().is_some();
                if covered.is_none() && may_follow && old.bytes == new.bytes && who.unordered(*old) == 0 {
                    covered = Some(index);
                }
            }
        }
        if count >= capacity
            && self.0.remove(covered.or(plain).unwrap_or(second)).flags.contains(Flags::DUPLICATE)
        {
            self.0
                .iter_mut()
                .filter(|old| old.flags.contains(Flags::DUPLICATE))
                .for_each(|old| old.flags |= Flags::CROWDED);
        }
    }
}

type Page = [Cell; WORDS_PER_PAGE];

/// The cells of an area, in pages that are made when they are first touched.
#[derive(Default)]
pub(in crate::interpret) struct Shadow {
    pages: Vec<Option<Box<Page>>>,
    pub(super) deferred: DeferredReads,
}

/// With as much again for the records that do not fit a cell.
const PAGE_COST_BYTES: u64 = 2 * size_of::<Page>() as u64;

impl Shadow {
    #[inline]
    pub(super) fn cell(&mut self, word: usize, budget: &mut Budget) -> Result<&mut Cell, Exhausted> {
        let index = word / WORDS_PER_PAGE;
        if self.pages.get(index).is_none_or(Option::is_none) {
            let missing = (index + 1).saturating_sub(self.pages.len());
            budget.charge(PAGE_COST_BYTES)?;
            budget.reserve(&mut self.pages, missing)?;
            self.pages.resize_with(self.pages.len() + missing, || None);
        }
        let page =
            self.pages[index].get_or_insert_with(|| Box::new(std::array::from_fn(|_| Cell::default())));
        Ok(&mut page[word % WORDS_PER_PAGE])
    }

    /// Keeps the pages for the next block.
    pub fn forget(&mut self) {
        self.deferred.clear();
        self.pages.iter_mut().flatten().flat_map(|page| page.iter_mut()).for_each(|cell| cell.0.clear());
    }

    pub fn clear(&mut self, budget: &mut Budget) {
        budget.refund(PAGE_COST_BYTES * self.pages.drain(..).flatten().count() as u64);
    }
}
