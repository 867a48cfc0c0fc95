//! Proves that lanes spin for ever, unless another thread changes memory.
//!
//! They do if they come round a loop with the same in all the registers that matter, while memory stays as it is. Those
//! registers are the loop's backward slice from its exits and its effects. So a count of tries, or a clock that only
//! sets the length of a sleep, hides no deadlock, and one that ends the loop in time makes none.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::schedule::Group;
use super::{Executor, WarpState};
use crate::interpret::program::{
    Action, Address, CollectiveKind, Function, Program, Reg, Regs, SHARED_BASE, Site,
};
use crate::interpret::word::lanes_of;
use crate::isa::{AddressSpace, StateSpace};

/// A longer loop is taken for one that does work.
const MOST_STEPS: usize = 2000;
/// How often the same state has to come again. A barrier in the loop may bring one round's news in the next.
const REPEATS: u32 = 2;

/// Whether a warp can get further, from the least to the most hopeful.
#[derive(Copy, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::interpret) enum WarpProgress {
    /// Only if another warp of its cluster acts.
    WaitsForCluster,
    /// Only if any other warp acts.
    WaitsForGrid,
    Runs,
}

struct LoopSlice {
    /// The slots that matter at the start of a round.
    inputs: Vec<u32>,
    /// The steps whose results matter, from the loop's first.
    steps: FixedBitSet,
    waits_for: WarpProgress,
}

/// By the step that repeats the loop; `None` for one that may end by itself.
#[derive(Default)]
pub(in crate::interpret) struct LoopSlices(RefCell<FxHashMap<u32, Option<Rc<LoopSlice>>>>);

/// What a step reads and writes, and whether others can see it; `None` for one that a spinning thread does not run.
fn dataflow(action: &Action) -> Option<(Regs, Regs, bool)> {
    let regs = |regs: &[Reg]| Regs::from_slice(regs);
    Some(match action {
        Action::Compute(_, inputs, outputs) => (inputs.clone(), outputs.clone(), false),
        &Action::Move { to, from } => (regs(&[from]), regs(&[to]), false),
        &Action::Special { to, .. } | &Action::ActiveMask(to) => (Regs::new(), regs(&[to]), false),
        Action::Load { from, to, .. } => (regs(&[from.base]), to.clone(), false),
        Action::Store { to, from, .. } => {
            (from.iter().flatten().copied().chain([to.base]).collect(), Regs::new(), true)
        }
        Action::Atomic(it) => {
            (it.operands.iter().copied().chain([it.address.base]).collect(), it.results.clone(), true)
        }
        Action::Mbarrier(it) => (regs(&[it.address.base, it.operand]), it.result.into_iter().collect(), true),
        Action::Collective(it) => {
            let is_barrier = matches!(it.kind, CollectiveKind::Barrier(_));
            (is_barrier || matches!(it.kind, CollectiveKind::Sync | CollectiveKind::Warp(_))).then_some(())?;
            (it.inputs.iter().copied().chain([it.members]).collect(), it.outputs.clone(), is_barrier)
        }
        &Action::Branch { condition, .. } => (regs(&[condition]), Regs::new(), false),
        Action::Exit | Action::Return(_) | Action::Trap(_) => (Regs::new(), Regs::new(), true),
        Action::Jump(_)
        | Action::Repeat(_)
        | Action::Nothing
        | Action::Poll
        | Action::Preempt
        | Action::Fence(_) => Default::default(),
        Action::Report { .. } | Action::RequireSpace(..) | Action::RequireUniform(..) => Default::default(),
        _ => return None,
    })
}

impl LoopSlice {
    /// Of the loop from the step `first` to `last`. Without `with_effects` it has only what decides when the loop ends.
    fn of(function: &Function, first: usize, last: usize, with_effects: bool) -> Option<Self> {
        let steps = function.steps.get(first..=last).filter(|steps| steps.len() <= MOST_STEPS)?;
        let flows: Vec<_> = steps.iter().map(|step| dataflow(&step.action)).collect::<Option<_>>()?;
        // Past the end for a step outside.
        let index_of =
            |&pc: &u32| (pc as usize).checked_sub(first).map_or(steps.len(), |index| index.min(steps.len()));
        let successors = |index: usize| match &steps[index].action {
            Action::Jump(target) | Action::Repeat(target) => vec![index_of(target)],
            Action::Branch { targets, .. } => targets.iter().map(index_of).collect(),
            _ => vec![index + 1],
        };
        let slot = |reg: &Reg| if let Reg::Slot(slot) = *reg { Some(slot as usize) } else { None };
        let mut regs = flows.iter().flat_map(|(reads, writes, _)| reads.iter().chain(writes));
        regs.all(|&reg| !matches!(reg, Reg::Variable(_)) || reg == SHARED_BASE).then_some(())?;

        let mut live = vec![FixedBitSet::with_capacity(function.slot_count); steps.len() + 1];
        let (mut matters, mut has_grown) = (FixedBitSet::with_capacity(steps.len()), true);
        while std::mem::take(&mut has_grown) {
            for (index, (reads, writes, is_effect)) in flows.iter().enumerate().rev() {
                let mut after = FixedBitSet::with_capacity(function.slot_count);
                successors(index).into_iter().for_each(|next| after.union_with(&live[next]));
                // A branch decides about the steps up to where its arms have met again.
                let (mut next, mut join) = (index, index + 1);
                while matches!(steps[index].action, Action::Branch { .. })
                    && next < join
                    && join < steps.len()
                {
                    (join, next) = (successors(next).into_iter().fold(join, usize::max), next + 1);
                }
                let is_exit = join == steps.len() && index + 1 < steps.len();
                let is_read = writes.iter().filter_map(slot).any(|slot| after[slot]);
                writes.iter().filter_map(slot).for_each(|slot| after.remove(slot));
                if is_exit
                    || is_read
                    || *is_effect && with_effects
                    || matters.contains_any_in_range(index + 1..join.min(steps.len()))
                {
                    has_grown |= !matters.put(index);
                    after.extend(reads.iter().filter_map(slot));
                }
                has_grown |= after != live[index];
                live[index] = after;
            }
        }
        let reach = |space: Option<AddressSpace>| match space.map(AddressSpace::state_space) {
            None | Some(StateSpace::Global) => WarpProgress::WaitsForGrid,
            _ => WarpProgress::WaitsForCluster,
        };
        let waits = matters.ones().filter_map(|index| match &steps[index].action {
            Action::Special { is_clock: true, .. } => Some(WarpProgress::Runs),
            Action::Load { from, .. } => Some(reach(from.space)),
            Action::Atomic(atomic) => Some(reach(atomic.address.space)),
            Action::Mbarrier(_) | Action::Collective(_) => Some(WarpProgress::WaitsForCluster),
            _ => None,
        });
        let waits_for = waits.max().filter(|&it| it != WarpProgress::Runs || !with_effects)?;
        Some(Self { inputs: live[0].ones().map(|slot| slot as u32).collect(), steps: matters, waits_for })
    }
}

/// Whether the step is a read that decides when the loop around it ends.
pub(in crate::interpret) fn is_polling_read(program: &Program<'_>, site: Site) -> bool {
    let (function, pc) = program.place_of(site);
    let mut loops = (pc..function.steps.len()).filter_map(|last| match function.steps[last].action {
        Action::Repeat(first) if first as usize <= pc => Some((first as usize, last)),
        _ => None,
    });
    loops.next().is_some_and(|(first, last)| {
        LoopSlice::of(function, first, last, false).is_some_and(|slice| slice.steps[pc - first])
    })
}

/// A read of the kind that a waiting thread repeats.
#[derive(Copy, Clone)]
pub(super) struct Polled {
    pub group: Group,
    pub space: Option<AddressSpace>,
    pub address: u64,
}

/// The state of a group when it last repeated a loop that it has not left since.
struct Sample {
    group: Group,
    digest: u64,
    repeats: u32,
    waits_for: WarpProgress,
}

/// A warp is sampled once in each turn, so that one that works pays next to nothing.
#[derive(Default)]
pub(super) struct Spins {
    samples: Vec<Sample>,
    /// The device's count of changes when they were taken.
    change_count: u64,
    wants_sample: bool,
    /// The lanes that have run in this turn.
    have_run: u32,
    pub polled: Option<Polled>,
}

impl Spins {
    pub fn begin_turn(&mut self) {
        (self.wants_sample, self.have_run) = (true, 0);
    }

    pub fn note_run(&mut self, lanes: u32) {
        self.have_run |= lanes;
    }

    /// The group has left the loops of its call that end before it.
    #[inline]
    pub fn forget_loops(&mut self, group: Group) {
        self.samples.retain(|it| {
            it.group.frame != group.frame || it.group.lanes & group.lanes == 0 || it.group.pc >= group.pc
        });
    }
}

impl WarpState {
    /// What this turn has shown.
    pub fn progress(&self, change_count: u64) -> WarpProgress {
        let proofs = || {
            self.spins
                .samples
                .iter()
                .filter(|it| it.repeats >= REPEATS && self.spins.change_count == change_count)
        };
        let moving = self
            .groups
            .iter()
            .filter(|group| !group.waits)
            .fold(self.spins.have_run, |lanes, group| lanes | group.lanes);
        match proofs().fold(moving, |lanes, proof| lanes & !proof.group.lanes) {
            0 => proofs().map(|proof| proof.waits_for).max().unwrap_or(WarpProgress::WaitsForCluster),
            _ => WarpProgress::Runs,
        }
    }
}

impl Executor<'_, '_> {
    pub(super) fn note_polled(&mut self, &Address { space, base, offset }: &Address) {
        let address = self.reg(base).bits[self.group.first_lane()].wrapping_add(offset);
        self.warp.spins.polled = Some(Polled { group: self.group, space, address });
    }

    /// The group is about to jump back to `first`.
    #[inline]
    pub(super) fn note_repeat(&mut self, first: u32) {
        self.warp.spins.forget_loops(self.group);
        if std::mem::take(&mut self.warp.spins.wants_sample) {
            self.sample_loop(first);
        }
    }

    #[cold]
    fn sample_loop(&mut self, first: u32) {
        let (function, group) = (self.function_of(self.group), self.group);
        if std::mem::replace(&mut self.warp.spins.change_count, self.device.change_count)
            != self.device.change_count
        {
            return self.warp.spins.samples.clear();
        }
        let make = || LoopSlice::of(function, first as usize, group.pc as usize, true).map(Rc::new);
        let Some(slice) = function.loop_slices.0.borrow_mut().entry(group.pc).or_insert_with(make).clone()
        else {
            return;
        };
        let words = slice.inputs.iter().flat_map(|&slot| lanes_of(group.lanes).map(move |lane| (slot, lane)));
        let digest = words.fold(0, |digest, (slot, lane)| {
            FxBuildHasher.hash_one((digest, self.reg(Reg::Slot(slot)).bits[lane]))
        });
        let (samples, place) = (&mut self.warp.spins.samples, |it: Group| (it.frame, it.pc));
        let is_same = |it: &&Sample| {
            (place(it.group), it.group.lanes, it.digest) == (place(group), group.lanes, digest)
        };
        let repeats = samples.iter().find(is_same).map_or(0, |it| it.repeats.saturating_add(1));
        samples.retain(|it| place(it.group) != place(group) || it.group.lanes & group.lanes == 0);
        samples.push(Sample { group, digest, repeats, waits_for: slice.waits_for });
    }
}
