//! Checks a run against PTX's memory model, by happens-before (PTX ISA, "Memory Consistency Model").
//!
//! Threads carry vector clocks (`clock`, `threads`), which synchronisation hands on. Each word of memory keeps its last
//! accesses (`shadow`), and a new one is held against those. As in FastTrack, an access is an epoch and not a clock. As
//! in Barracuda and HiRace, the GPU's hierarchy compresses both: lanes that have the same past share a clock, and one
//! entry stands for a whole block after its barrier.

mod clock;
mod finding;
mod shadow;
mod threads;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(super) use clock::{Clock, Level, Stream, Time};
pub use finding::{Finding, FindingAccess, FindingKind, SourceLine};
pub(super) use shadow::{Accessor, Shadow, Touch};
pub(super) use threads::{Phases, Published, Reach, WarpClocks};

use self::shadow::{Record, Violation};
use super::memory::{Memory, Spot};
use super::program::{Program, Site};
use crate::launch::Exhausted;
use crate::limits::MAX_FINDINGS;

/// The first time that two instructions conflicted.
struct Conflict {
    accesses: [Record; 2],
    spot: Spot,
    violation: Violation,
    /// Whether any thread had waited for the first access, if that is asynchronous.
    was_awaited: bool,
    /// An instruction of either block whose scope leaves out the other.
    narrow: Option<Site>,
    count: u64,
}

pub(super) struct Sanitizer {
    /// Goes up at each release.
    pub now: Time,
    rules: shadow::Rules,
    /// What the last releases to each location have published.
    pub published: FxHashMap<Spot, Published>,
    /// All the completions that a thread has waited for.
    pub awaited: Clock,
    /// The last synchronisation of each block whose scope is less than the GPU.
    pub narrow: FxHashMap<u32, (Site, Reach)>,
    conflicts: IndexMap<[Site; 2], Conflict, FxBuildHasher>,
}

impl Sanitizer {
    pub fn new(program: &Program<'_>, reports_equal_writes: bool) -> Self {
        let (blocks_per_cluster, lanes_run_apart) =
            (program.blocks_per_cluster(), program.module.arch().number() >= 70);
        let rules = shadow::Rules { blocks_per_cluster, lanes_run_apart, reports_equal_writes };
        let (published, awaited, narrow, conflicts) = Default::default();
        Self { now: 0, rules, published, awaited, narrow, conflicts }
    }

    /// A time that is later than all accesses so far.
    pub fn tick(&mut self) -> Time {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// Checks and records an access to the `bytes` from `spot` that a mask names, of which it changes those of another.
    #[inline]
    pub fn access(
        &mut self,
        memory: &mut Memory,
        who: &Accessor<'_>,
        spot: Spot,
        bytes: u32,
        changed: u32,
    ) -> Result<(), Exhausted> {
        let (area, shift) = (&mut memory.areas[spot.area], spot.offset % 4);
        let (mut bytes, mut changed, mut word) =
            (u64::from(bytes) << shift, u64::from(changed & bytes) << shift, spot.offset / 4);
        while bytes != 0 {
            if bytes & 0xf != 0 {
                let cell = area.shadow.cell(word, &mut memory.budget)?;
                let report = |earlier: Record, later: Record, violation| {
                    let spot = Spot {
                        offset: 4 * word + (earlier.bytes & later.bytes).trailing_zeros() as usize,
                        ..spot
                    };
                    let (mut sites, is_full) =
                        ([earlier.site, later.site], self.conflicts.len() >= MAX_FINDINGS);
                    sites.sort_unstable();
                    // Writes that agreed once may disagree later, which is worse.
                    let stands = |known: &&mut Conflict| {
                        known.violation != Violation::EqualWrites || violation == known.violation
                    };
                    if let Some(known) = self.conflicts.get_mut(&sites).filter(stands) {
                        known.count += 1;
                    } else if !is_full {
                        let was_awaited =
                            self.awaited.lanes_past(earlier.warp, earlier.stream, Level::Done, earlier.time)
                                & earlier.lanes
                                != 0;
                        let needed = self.rules.reach_between(earlier, later);
                        let mut scopes = [earlier, later]
                            .into_iter()
                            .filter_map(|access| self.narrow.get(&access.block()));
                        let narrow = scopes.find(|(_, reach)| *reach < needed).map(|&(site, _)| site);
                        self.conflicts.insert(
                            sites,
                            Conflict {
                                accesses: [earlier, later],
                                spot,
                                violation,
                                was_awaited,
                                narrow,
                                count: 1,
                            },
                        );
                    }
                };
                cell.access(who, bytes as u8 & 0xf, changed & 0xf != 0, area.role, &self.rules, report);
            }
            (bytes, changed, word) = (bytes >> 4, changed >> 4, word + 1);
        }
        Ok(())
    }
}
