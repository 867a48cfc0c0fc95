//! Checks a run against PTX's memory model, by happens-before (PTX ISA, "Memory Consistency Model").
//!
//! Threads carry vector clocks (`clock`, `threads`), which synchronisation hands on. Each word of memory keeps its last
//! accesses (`shadow`), and a new one is held against those. As in FastTrack, an access is an epoch and not a clock. As
//! in Barracuda and HiRace, the GPU's hierarchy compresses both: lanes that have the same past share a clock, and one
//! entry stands for a whole block after its barrier.

mod clock;
mod deferred;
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
use super::memory::{Memory, Role, Spot};
use super::program::{Action, CollectiveKind, Program, Site, Step};
use super::word::{Chunk, lanes_of};
use crate::isa::BarrierKind;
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
    /// Whether all the threads that can reach a block's memory pass each of its whole barriers.
    defers_reads: bool,
    /// What the last releases to each location have published.
    pub published: FxHashMap<Spot, Published>,
    /// All the completions that a thread has waited for.
    pub awaited: Clock,
    /// The last synchronisation of each block whose scope is less than the GPU.
    pub narrow: FxHashMap<u32, (Site, Reach)>,
    /// The last value that is on its way to each chunk of global memory, to tell the copies that store the same.
    pub held_stores: FxHashMap<Spot, Chunk>,
    conflicts: IndexMap<[Site; 2], Conflict, FxBuildHasher>,
}

impl Sanitizer {
    pub fn new(program: &Program<'_>, reports_equal_writes: bool) -> Self {
        let (blocks_per_cluster, lanes_run_apart) =
            (program.blocks_per_cluster(), program.module.arch().number() >= 70);
        let rules = shadow::Rules { blocks_per_cluster, lanes_run_apart, reports_equal_writes };
        let (published, awaited, narrow, held_stores, conflicts) = Default::default();
        let only_arrives = |step: &Step| matches!(&step.action, Action::Collective(it) if it.kind == CollectiveKind::Barrier(BarrierKind::Arrive));
        let defers_reads =
            blocks_per_cluster == 1 && !program.functions.iter().flat_map(|it| &it.steps).any(only_arrives);
        Self { now: 0, rules, defers_reads, published, awaited, narrow, held_stores, conflicts }
    }

    /// A time that is later than all accesses so far.
    pub fn tick(&mut self) -> Time {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// Takes a weak read by a warp without looking at each word, if it can tell that there is no race.
    pub fn defer(
        &mut self,
        memory: &mut Memory,
        who: &Accessor<'_>,
        area: usize,
        offsets: &[u32; 32],
        bytes: u32,
    ) -> bool {
        let area = &mut memory.areas[area];
        area.role == Role::Shared
            && self.defers_reads
            && area.shadow.deferred.add(who, offsets, bytes, &mut memory.budget)
    }

    /// Records the deferred reads that may yet race with `who` or a later access.
    fn settle(&mut self, memory: &mut Memory, who: &Accessor<'_>, area: usize) -> Result<(), Exhausted> {
        let Memory { areas, budget, .. } = memory;
        let (shadow, no_past) = (&mut areas[area].shadow, threads::Class::default());
        while let Some(read) = shadow.deferred.take(who) {
            for lane in lanes_of(read.record.lanes) {
                let reader = who.as_if(Record { lanes: 1 << lane, ..read.record }, &no_past);
                for (word, bytes, _) in words(read.offsets[lane] as usize, read.bytes, 0) {
                    shadow.cell(word, budget)?.access(
                        &reader,
                        bytes,
                        false,
                        Role::Shared,
                        &self.rules,
                        |_, _, _| {},
                    );
                }
            }
        }
        Ok(())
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
        if !memory.areas[spot.area].shadow.deferred.is_empty() {
            self.settle(memory, who, spot.area)?;
        }
        let area = &mut memory.areas[spot.area];
        area.shadow.deferred.note(who);
        for (word, bytes, changes) in words(spot.offset, bytes, changed) {
            let cell = area.shadow.cell(word, &mut memory.budget)?;
            let report = |earlier: Record, later: Record, violation| {
                let spot = Spot {
                    offset: 4 * word + (earlier.bytes & later.bytes).trailing_zeros() as usize,
                    ..spot
                };
                let (mut sites, is_full) = ([earlier.site, later.site], self.conflicts.len() >= MAX_FINDINGS);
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
                    let mut scopes =
                        [earlier, later].into_iter().filter_map(|access| self.narrow.get(&access.block()));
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
            cell.access(who, bytes, changes, area.role, &self.rules, report);
        }
        Ok(())
    }
}

/// Each word that has some of the `bytes` from `offset`, with the mask of those, and whether any is `changed`.
#[inline]
fn words(offset: usize, bytes: u32, changed: u32) -> impl Iterator<Item = (usize, u8, bool)> {
    let [bytes, changed] = [bytes, changed & bytes].map(|mask| u64::from(mask) << (offset % 4));
    (0..(64 - bytes.leading_zeros() as usize).div_ceil(4))
        .map(move |index| {
            (offset / 4 + index, (bytes >> (4 * index)) as u8 & 0xf, changed >> (4 * index) & 0xf != 0)
        })
        .filter(|&(_, bytes, _)| bytes != 0)
}
