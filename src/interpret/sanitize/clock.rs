//! Vector clocks that share their structure, so that handing one on costs little however many blocks it knows of.

use std::rc::Rc;

use crate::interpret::word::lanes_where;

/// An access at the time t is in the past of a clock that has more than t for it.
pub(in crate::interpret) type Time = u32;

/// A sequence of accesses by a warp that complete in order.
#[derive(Copy, Clone, Debug, PartialEq, Eq, PartialOrd)]
pub(in crate::interpret) struct Stream(u16);

impl Stream {
    /// Those of the threads themselves.
    pub const GENERIC: Self = Self(0);
    pub const COPIES: Self = Self(1);
    pub const BULK_READS: Self = Self(2);
    pub const BULK_WRITES: Self = Self(3);
    pub const WGMMA: Self = Self(4);
    pub const TENSOR_LOADS: Self = Self(5);
    pub const TENSOR_STORES: Self = Self(6);
    pub const PIPELINE: Self = Self(7);
    /// Those that each lane waits for by itself.
    pub const OF_LANES: [Self; 3] = [Self::COPIES, Self::BULK_READS, Self::BULK_WRITES];

    /// The copies of a whole block that signal the `mbarrier` with this number.
    pub fn signaling(number: usize) -> Self {
        Self(8u16.saturating_add(number as u16))
    }

    /// Its place in [`Stream::OF_LANES`].
    pub fn lane_index(self) -> Option<usize> {
        usize::from(self.0).checked_sub(1).filter(|&index| index < Self::OF_LANES.len())
    }

    pub fn has_generic_proxy(self) -> bool {
        self <= Self::COPIES
    }
}

/// In what sense an access lies in the past.
#[derive(Copy, Clone, Debug, PartialEq, Eq, PartialOrd)]
pub(in crate::interpret) enum Level {
    /// It has been performed, which is all that matters of a read or of a completed asynchronous operation.
    Done,
    /// A write of the generic proxy is also visible, which takes a scope that is wide enough.
    Visible,
    /// It is also visible to the async proxy, in shared memory.
    FencedShared,
    FencedGlobal,
    /// It is also visible to the proxy that reads tensor maps.
    FencedMap,
}

/// Stands for all the warps of a block.
const ALL_WARPS: u32 = 32;
const LEVEL_BITS: u32 = 3;
const BLOCKS_PER_NODE: u32 = 64;

fn key(warp: u32, stream: Stream, level: Level) -> u32 {
    (u32::from(stream.0) << 6 | if stream > Stream::PIPELINE { ALL_WARPS } else { warp }) << LEVEL_BITS
        | level as u32
}

trait Lattice: Clone {
    fn covers(&self, other: &Self) -> bool;

    fn merge(&mut self, other: &Self);

    /// Keeps either side whole if it can, so that equal clocks stay one object.
    fn absorb(&mut self, other: &Self) {
        match () {
            () if self.covers(other) => {}
            () if other.covers(self) => *self = other.clone(),
            () => self.merge(other),
        }
    }
}

/// A time for each lane.
#[derive(Clone)]
enum Times {
    /// 0 for the lanes outside the mask.
    Equal(u32, Time),
    Each(Rc<[Time; 32]>),
}

impl Times {
    fn get(&self, lane: usize) -> Time {
        match self {
            Self::Equal(lanes, time) => time * (lanes >> lane & 1),
            Self::Each(times) => times[lane],
        }
    }

    fn lanes_past(&self, time: Time) -> u32 {
        match self {
            Self::Equal(lanes, own) => {
                if *own > time {
                    *lanes
                } else {
                    0
                }
            }
            Self::Each(times) => lanes_where(u32::MAX, |lane| times[lane] > time),
        }
    }
}

impl Lattice for Times {
    fn covers(&self, other: &Self) -> bool {
        match *other {
            Self::Equal(lanes, time) => time == 0 || lanes & !self.lanes_past(time - 1) == 0,
            Self::Each(ref times) => (0..32).all(|lane| self.get(lane) >= times[lane]),
        }
    }

    fn merge(&mut self, other: &Self) {
        *self = Self::Each(Rc::new(std::array::from_fn(|lane| self.get(lane).max(other.get(lane)))));
    }
}

/// Sorted by key, and copied only on a write.
#[derive(Clone)]
struct Map<V>(Option<Rc<Vec<(u32, V)>>>);

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V> Map<V> {
    fn of(entries: Vec<(u32, V)>) -> Self {
        Self((!entries.is_empty()).then(|| Rc::new(entries)))
    }

    fn entries(&self) -> &[(u32, V)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn get(&self, key: u32) -> Option<&V> {
        self.entries().binary_search_by_key(&key, |entry| entry.0).ok().map(|index| &self.entries()[index].1)
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    fn map(&self, convert: impl Fn(&V) -> V) -> Self {
        Self::of(self.entries().iter().map(|(key, value)| (*key, convert(value))).collect())
    }
}

impl<V: Lattice> Lattice for Map<V> {
    fn covers(&self, other: &Self) -> bool {
        self.is(other)
            || other
                .entries()
                .iter()
                .all(|(key, theirs)| self.get(*key).is_some_and(|ours| ours.covers(theirs)))
    }

    fn merge(&mut self, other: &Self) {
        let entries = Rc::make_mut(self.0.get_or_insert_default());
        for (key, theirs) in other.entries() {
            match entries.binary_search_by_key(key, |entry| entry.0) {
                Ok(index) => entries[index].1.absorb(theirs),
                Err(index) => entries.insert(index, (*key, theirs.clone())),
            }
        }
    }
}

/// How far each stream of each lane lies in the past: by groups of blocks, by block, and by [`key`].
///
/// A warp is named by its number in the grid, which is 32 times that of its block plus its index.
#[derive(Clone, Default)]
pub(in crate::interpret) struct Clock(Map<Map<Map<Times>>>);

impl Clock {
    fn of_entries(block: u32, warp: u32, stream: Stream, levels: &[Level], times: Times) -> Self {
        let entries = levels.iter().map(|&level| (key(warp, stream, level), times.clone())).collect();
        Self(Map::of(vec![(block / BLOCKS_PER_NODE, Map::of(vec![(block, Map::of(entries))]))]))
    }

    /// Has only what some lanes of a warp did before `time`. `levels` are in order.
    pub fn of_lanes(warp: u32, stream: Stream, levels: &[Level], lanes: u32, time: Time) -> Self {
        Self::of_entries(warp / 32, warp % 32, stream, levels, Times::Equal(lanes, time))
    }

    /// The same with a time for each lane.
    pub fn of_times(warp: u32, stream: Stream, levels: &[Level], times: [Time; 32]) -> Self {
        let latest = times.into_iter().max().unwrap_or(0);
        match times.iter().all(|&time| time == 0 || time == latest) {
            _ if latest == 0 => Self::default(),
            true => {
                Self::of_lanes(warp, stream, levels, lanes_where(u32::MAX, |lane| times[lane] != 0), latest)
            }
            false => Self::of_entries(warp / 32, warp % 32, stream, levels, Times::Each(times.into())),
        }
    }

    /// Has what all the threads of a block did themselves before `time`.
    pub fn of_block(block: u32, time: Time) -> Self {
        Self::of_entries(
            block,
            ALL_WARPS,
            Stream::GENERIC,
            &[Level::Done, Level::Visible],
            Times::Equal(u32::MAX, time),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.0.is_none()
    }

    /// Whether the two are one object.
    pub fn is(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }

    pub fn join(&mut self, other: &Self) {
        self.0.absorb(&other.0);
    }

    fn block(&self, block: u32) -> Option<&Map<Times>> {
        self.0.get(block / BLOCKS_PER_NODE)?.get(block)
    }

    /// The time before which all that the threads of a block did is visible.
    pub fn floor(&self, block: u32) -> Time {
        self.block(block)
            .and_then(|entries| entries.get(key(ALL_WARPS, Stream::GENERIC, Level::Visible)))
            .map_or(0, |it| it.get(0))
    }

    /// The lanes of a warp whose accesses at `time` lie in the past.
    pub fn lanes_past(&self, warp: u32, stream: Stream, level: Level, time: Time) -> u32 {
        let Some(entries) = self.block(warp / 32) else { return 0 };
        let past = |warp| entries.get(key(warp, stream, level)).map_or(0, |times| times.lanes_past(time));
        past(warp % 32) | past(ALL_WARPS)
    }

    /// Has at the level `to` what this has at `from`, and nothing else.
    pub fn moved(&self, from: Level, to: Level) -> Self {
        let move_entries = |entries: &Map<Times>| {
            let picked = entries.entries().iter().filter(|(key, _)| key % (1 << LEVEL_BITS) == from as u32);
            Map::of(picked.map(|(key, times)| (key - from as u32 + to as u32, times.clone())).collect())
        };
        Self(self.0.map(|blocks| blocks.map(move_entries)))
    }

    /// What is handed on by a synchronisation that orders execution, but makes no write visible.
    pub fn without_visibility(&self) -> Self {
        self.moved(Level::Done, Level::Done)
    }
}
