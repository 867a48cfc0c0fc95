//! Finds two threads that access one byte, at least one of them to write, with nothing to order them.
//!
//! It only has to catch what running in another order cannot, such as threads that all add 1 to one word. So it is
//! lenient: atomics never conflict, nor do stores of equal values, and a fence that is followed by a volatile or atomic
//! access orders all that came before it. Volatile accesses conflict only within a warp, where their order hangs on how
//! lanes part and meet, which a pass may change.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::coverage::Seen;
use super::kernel::Kernel;
use super::roles::values_in;
use crate::interpret::{Allocation, LaneAccess, Observer, Warp};
use crate::ir::Node;
use crate::isa::{Access, BarrierKind, MemoryOrder, OtherKind, Semantics, StateSpace};

#[derive(Copy, Clone)]
pub(super) struct Conflict {
    pub instructions: [usize; 2],
    /// How far apart the threads are.
    pub distance: Seen,
}

#[derive(Copy, Clone)]
struct Touch {
    instruction: usize,
    block: [u32; 3],
    warp: usize,
    lane: usize,
    /// Which bytes of the word.
    bytes: u8,
    time: u64,
    barriers_passed: u64,
    /// Whether it is volatile or has a memory order.
    is_strong: bool,
}

/// The latest accesses to four bytes.
#[derive(Default)]
struct Word {
    /// It is forgotten once another thread stores the same at the same time.
    write: Option<Touch>,
    /// A hash of what that stored.
    stored: Option<u64>,
    /// By two different threads.
    reads: [Option<Touch>; 2],
}

/// When the threads of a block last did what may order accesses.
#[derive(Default)]
struct Block {
    released: u64,
    acquired: u64,
    warps_met: [u64; 32],
    barriers_passed: [u64; 32],
}

pub(super) struct Races<'a> {
    kernel: &'a Kernel<'a>,
    time: u64,
    blocks: FxHashMap<[u32; 3], Block>,
    words: FxHashMap<(Allocation, [u32; 3], u64), Word>,
    pub conflict: Option<Conflict>,
    /// The stores that would have conflicted with other data.
    pub duplicates: FxHashSet<usize>,
}

impl<'a> Races<'a> {
    pub fn new(kernel: &'a Kernel<'a>) -> Self {
        Self {
            kernel,
            time: 1,
            blocks: FxHashMap::default(),
            words: FxHashMap::default(),
            conflict: None,
            duplicates: FxHashSet::default(),
        }
    }

    fn semantics(&self, warp: &Warp<'_>, node: Node) -> Option<(usize, Semantics)> {
        let number = self.kernel.number(warp.func(), node)?;
        Some((number, self.kernel.instructions[number].node.semantics(self.kernel.cx)?))
    }
}

/// How far apart the threads of two accesses are, unless something orders those.
fn unordered(
    blocks: &FxHashMap<[u32; 3], Block>,
    earlier: Touch,
    later: Touch,
    is_collective: bool,
) -> Option<Seen> {
    let is_same_thread = (earlier.block, earlier.warp, earlier.lane) == (later.block, later.warp, later.lane);
    if is_same_thread || earlier.bytes & later.bytes == 0 {
        return None;
    }
    let (theirs, ours) = (&blocks[&earlier.block], &blocks[&later.block]);
    match () {
        () if theirs.released > earlier.time && ours.acquired > earlier.time => None,
        () if (earlier.is_strong || later.is_strong)
            && (earlier.block, earlier.warp) != (later.block, later.warp) =>
        {
            None
        }
        () if earlier.block != later.block => Some(Seen::LATER_BLOCK),
        () if earlier.barriers_passed != later.barriers_passed => None,
        () if earlier.warp != later.warp => Some(Seen::LATER_WARP),
        () => (!is_collective && ours.warps_met[later.warp] <= earlier.time).then_some(Seen::LATER_LANE),
    }
}

impl Observer for Races<'_> {
    fn node(&mut self, warp: &Warp<'_>, node: Node) {
        let Some((_, semantics)) = self.semantics(warp, node) else { return };
        self.time += 1;
        let block = self.blocks.entry(warp.block()).or_default();
        match semantics {
            Semantics::Barrier(op) if op.is_for_block() && op.kind != BarrierKind::Arrive => {
                block.barriers_passed[warp.index()] += 1;
                block.acquired = self.time;
            }
            Semantics::Barrier(op) if op.kind == BarrierKind::Arrive => block.released = self.time,
            Semantics::Barrier(_) | Semantics::Warp(_) | Semantics::Matrix(_) => {
                block.warps_met[warp.index()] = self.time
            }
            Semantics::Mbarrier(_) | Semantics::Other(OtherKind::Fence) => {
                (block.released, block.acquired) = (self.time, self.time)
            }
            Semantics::Access(op) if op.order.is_some() || op.update.is_some() => {
                block.acquired = self.time;
                if matches!(op.order, Some(MemoryOrder::Release | MemoryOrder::AcqRel)) {
                    block.released = self.time;
                }
            }
            _ => {}
        }
    }

    fn access(&mut self, warp: &Warp<'_>, node: Node, access: &LaneAccess) {
        let owner = match access.space {
            StateSpace::Shared => warp.block(),
            StateSpace::Global => [0; 3],
            _ => return,
        };
        let Some((instruction, semantics)) = self.semantics(warp, node) else { return };
        let stored = match semantics {
            Semantics::Access(op) if op.update.is_some() => return,
            Semantics::Mbarrier(_) => return,
            Semantics::Access(_) if access.kind == Access::Write => {
                let node = self.kernel.instructions[instruction].node;
                let values =
                    node.inst(self.kernel.cx).map(|def| values_in(&def.operands()[1], node.inputs(), &[]));
                let bits = values.into_iter().flatten().map(|value| warp.bits(value?, access.lane));
                bits.fold(access.offset_bytes, |hash, bits| FxBuildHasher.hash_one((hash, bits)))
            }
            _ => self.time,
        };
        let (block, time, lane) = (warp.block(), self.time, access.lane);
        let barriers_passed = self.blocks.entry(block).or_default().barriers_passed[warp.index()];
        let bytes = (((1u32 << access.size_bytes.min(4)) - 1) << (access.offset_bytes % 4)) as u8;
        let is_strong = matches!(semantics, Semantics::Access(op) if op.order.is_some());
        let touch =
            Touch { instruction, block, warp: warp.index(), lane, bytes, time, barriers_passed, is_strong };
        for index in 0..access.size_bytes.div_ceil(4) {
            let word =
                self.words.entry((access.allocation, owner, access.offset_bytes / 4 + index)).or_default();
            let mut check =
                |earlier: Option<Touch>| {
                    let earlier = earlier?;
                    let distance =
                        unordered(&self.blocks, earlier, touch, matches!(semantics, Semantics::Matrix(_)))?;
                    Some(*self.conflict.get_or_insert(Conflict {
                        instructions: [earlier.instruction, instruction],
                        distance,
                    }))
                };
            if access.kind == Access::Read {
                check(word.write);
                let is_own = |read: Touch| (read.block, read.warp, read.lane) == (block, touch.warp, lane);
                word.reads = [Some(touch), word.reads[usize::from(word.reads[0].is_some_and(is_own))]];
            } else if word.stored.replace(stored) == Some(stored)
                && word.write.is_none_or(|earlier| unordered(&self.blocks, earlier, touch, false).is_some())
            {
                self.duplicates.extend(word.write.take().map(|earlier| earlier.instruction));
                self.duplicates.insert(instruction);
            } else {
                for earlier in [word.write.replace(touch), word.reads[0], word.reads[1]] {
                    check(earlier);
                }
            }
        }
    }
}
