//! What lies in the past of each lane, and what locations and `mbarrier` objects hand from one thread to another.

use rustc_hash::FxHashMap;

use super::clock::{Clock, Level, Stream, Time};
use crate::isa::Scope;

/// A scope, as far as one GPU can tell them apart.
#[derive(Copy, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::interpret) enum Reach {
    Block,
    Cluster,
    Grid,
}

impl Reach {
    pub fn of(scope: Scope) -> Self {
        match scope {
            Scope::Cta => Self::Block,
            Scope::Cluster => Self::Cluster,
            Scope::Gpu | Scope::System => Self::Grid,
        }
    }

    /// This one and those within it.
    pub fn and_narrower(self) -> impl Iterator<Item = Self> {
        [Self::Block, Self::Cluster, Self::Grid].into_iter().take(self as usize + 1)
    }
}

const RELEASED: [Level; 2] = [Level::Done, Level::Visible];

/// Lanes that have the same past, apart from their own accesses.
#[derive(Clone, Default)]
pub(super) struct Class {
    lanes: u32,
    pub known: Clock,
    /// That of `known` for their own block.
    pub floor: Time,
    /// For each reach, the past at the last fence that released that far, and its time.
    fences: [(Clock, Time); 3],
    /// For each reach, what relaxed reads have seen, which a fence of that reach acquires.
    observed: [Clock; 3],
}

impl Class {
    fn is_like(&self, other: &Self) -> bool {
        self.known.is(&other.known)
            && self
                .fences
                .iter()
                .zip(&other.fences)
                .all(|(ours, theirs)| ours.0.is(&theirs.0) && ours.1 == theirs.1)
            && self.observed.iter().zip(&other.observed).all(|(ours, theirs)| ours.is(theirs))
    }
}

#[derive(Default)]
pub(in crate::interpret) struct WarpClocks {
    /// Its number in the grid.
    pub warp: u32,
    classes: Vec<Class>,
    /// How far each lane has waited for its own copies, which the other lanes do not know.
    pub(super) awaited: Vec<[Time; 32]>,
}

impl WarpClocks {
    pub fn new(block: u64, index: usize) -> Self {
        let classes = vec![Class { lanes: u32::MAX, ..Class::default() }];
        Self { warp: (32 * block) as u32 + index as u32, classes, awaited: Vec::new() }
    }

    /// Each class that has any of `lanes`, with those.
    #[inline]
    pub(super) fn classes_of(&self, lanes: u32) -> impl Iterator<Item = (&Class, u32)> {
        self.classes.iter().map(move |class| (class, class.lanes & lanes)).filter(|&(_, lanes)| lanes != 0)
    }

    fn update(&mut self, lanes: u32, mut change: impl FnMut(&mut Class, u32)) {
        for index in 0..self.classes.len() {
            let class = &mut self.classes[index];
            let (inside, outside) = (class.lanes & lanes, class.lanes & !lanes);
            if inside != 0 {
                let rest = (outside != 0).then(|| Class { lanes: outside, ..class.clone() });
                change(class, inside);
                (class.lanes, class.floor) = (inside, class.known.floor(self.warp / 32));
                self.classes.extend(rest);
            }
        }
        for index in (1..self.classes.len()).rev() {
            if let Some(twin) =
                self.classes[..index].iter().position(|other| other.is_like(&self.classes[index]))
            {
                self.classes[twin].lanes |= self.classes.swap_remove(index).lanes;
            }
        }
    }

    pub fn note_awaited(&mut self, stream: Stream, lane: usize, time: Time) {
        self.awaited.resize(Stream::OF_LANES.len(), [0; 32]);
        stream.lane_index().into_iter().for_each(|index| self.awaited[index][lane] = time + 1);
    }

    /// The copies that `lanes` have waited for.
    pub fn awaited_by(&self, lanes: u32, levels: &[Level]) -> Clock {
        let mut clock = Clock::default();
        for (stream, times) in Stream::OF_LANES.into_iter().zip(&self.awaited) {
            let times = std::array::from_fn(|lane| times[lane] * (lanes >> lane & 1));
            clock.join(&Clock::of_times(self.warp, stream, levels, times));
        }
        clock
    }

    /// What `lanes` have done themselves before `time`.
    fn own(&self, lanes: u32, levels: &[Level], time: Time) -> Clock {
        let mut clock = Clock::of_lanes(self.warp, Stream::GENERIC, levels, lanes, time);
        clock.join(&self.awaited_by(lanes, levels));
        clock
    }

    fn with_past(&self, lanes: u32, own: &Clock) -> Clock {
        let mut clock = Clock::default();
        self.classes_of(lanes).for_each(|(class, _)| clock.join(&class.known));
        clock.join(own);
        clock
    }

    /// The past of `lanes`, with all that they have done.
    pub fn release(&self, lanes: u32, now: Time) -> Clock {
        self.with_past(lanes, &self.own(lanes, &RELEASED, now))
    }

    /// The same at a barrier that all the threads of the block come to.
    pub fn release_for_block(&self, lanes: u32, now: Time) -> Clock {
        let mut own = Clock::of_block(self.warp / 32, now);
        own.join(&self.awaited_by(lanes, &RELEASED));
        self.with_past(lanes, &own)
    }

    /// What their last fences have released as far as `reach`.
    pub fn fenced(&self, lanes: u32, reach: Reach) -> Clock {
        let mut clock = Clock::default();
        for (class, lanes) in self.classes_of(lanes) {
            let (past, time) = &class.fences[reach as usize];
            if *time > 0 {
                clock.join(past);
                clock.join(&self.own(lanes, &RELEASED, *time));
            }
        }
        clock
    }

    pub fn acquire(&mut self, lanes: u32, clock: &Clock) {
        if !clock.is_empty() {
            self.update(lanes, |class, _| class.known.join(clock));
        }
    }

    /// Keeps what a relaxed read has seen for a later fence.
    pub fn observe(&mut self, lanes: u32, reach: Reach, clock: &Clock) {
        if !clock.is_empty() {
            self.update(lanes, |class, _| class.observed[reach as usize].join(clock));
        }
    }

    /// `lanes` have waited for each other, which orders their execution, and with `is_visible` their writes too.
    pub fn meet(&mut self, lanes: u32, is_visible: bool, now: Time) {
        let clock = match (is_visible, self.classes_of(lanes).count()) {
            (false, 1) => self.own(lanes, &[Level::Done], now),
            (false, _) => self.release(lanes, now).without_visibility(),
            (true, _) => self.release(lanes, now),
        };
        self.acquire(lanes, &clock);
    }

    pub fn fence(&mut self, lanes: u32, reach: Reach, [acquires, releases]: [bool; 2], now: Time) {
        self.update(lanes, |class, _| {
            for reach in reach.and_narrower().filter(|_| acquires) {
                class.known.join(&std::mem::take(&mut class.observed[reach as usize]));
            }
            reach
                .and_narrower()
                .filter(|_| releases)
                .for_each(|reach| class.fences[reach as usize] = (class.known.clone(), now));
        });
    }

    /// A proxy fence, which takes all the writes that are visible to `lanes` to another level.
    pub fn fence_proxy(&mut self, lanes: u32, level: Level, now: Time) {
        let own = self.own(lanes, &[level], now);
        self.update(lanes, |class, _| {
            class.known.join(&class.known.moved(Level::Visible, level));
            class.known.join(&own);
        });
    }
}

/// What the release patterns on one location have published, for the acquires that are morally strong with them.
#[derive(Default)]
pub(in crate::interpret) struct Published {
    /// By the reach, and the number of the block or the cluster that it is about.
    pub clocks: FxHashMap<(u8, u32), Clock>,
    /// The warp and the lane. A store by any other ends the release sequence.
    pub writer: (u32, usize),
}

/// What the arrivals at an `mbarrier` have released, for waits with the scope of a block and of the cluster.
#[derive(Default)]
pub(in crate::interpret) struct Phases {
    pub arrived: [Clock; 2],
    pub completed: [Clock; 2],
}

impl Phases {
    pub fn complete(&mut self) {
        self.completed = self.arrived.clone();
    }
}
