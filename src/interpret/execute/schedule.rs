//! Decides which lanes of a warp run next.
//!
//! Those in the deepest call go first, and of them those at the earliest step, so lanes that part meet again as soon as
//! they can. That alone would let a spinning lane starve the one that it waits for. So a group that keeps the others
//! waiting for too long rests, until all the others rest, wait or have ended.

use std::cmp::Reverse;

use super::async_copy::LaneCopies;
use super::call::{Frame, Stack};
use super::locate::RecentPlaces;
use super::operation::Ticket;
use super::spin::Spins;
use super::{Executor, Registers};
use crate::interpret::fault::{Attempt, Fault, FaultKind};
use crate::interpret::grid::Device;
use crate::interpret::layout::RANK_SHIFT;
use crate::interpret::memory::{Memory, Role};
use crate::interpret::program::{Program, Reg, SHARED_BASE};
use crate::interpret::sanitize::WarpClocks;
use crate::interpret::word::{Origin, Register, Word};
use crate::isa::mask;
use crate::launch::{Exhausted, Random};

/// How many steps a warp takes before the other blocks get a turn.
const TURN_STEPS: u64 = 1 << 14;
/// How many steps a group takes before the rest of its warp does. Long, since lanes that go ahead may not meet it again.
const PATIENCE_STEPS: u64 = 1 << 22;
/// So many reads of the kind that a spinning thread makes use up either.
const POLLS_PER_TURN: u64 = 16;
const POLLS_PER_PATIENCE: u64 = 64;
/// Clearing or copying so many bytes takes about as long as a step.
pub(super) const BYTES_PER_STEP: u64 = 1024;

/// Lanes that stand at one step of one call.
#[derive(Copy, Clone, Debug, Default)]
pub(super) struct Group {
    pub lanes: u32,
    pub frame: usize,
    pub pc: u32,
    /// Whether they have begun the step, a collective, and wait for others.
    pub waits: bool,
}

impl Group {
    pub fn first_lane(self) -> usize {
        self.lanes.trailing_zeros() as usize
    }
}

/// What a warp waits for, at a collective that all its lanes have come to.
#[derive(Copy, Clone)]
pub(super) enum Blocker {
    Barrier(usize),
    /// The end of this phase of the cluster's barrier.
    Cluster(u64),
    /// The other warps of its warpgroup, to commit so many groups.
    Warpgroup(u64),
}

#[derive(Default)]
pub(in crate::interpret) struct WarpState {
    pub index: usize,
    /// The lanes that it started with.
    pub(super) lanes: u32,
    /// Those that have not ended.
    pub(super) live: u32,
    pub(super) groups: Vec<Group>,
    /// The kernel's first. They outlast a block, so that the next one finds its registers allocated.
    pub(super) frames: Vec<Frame>,
    pub(super) free_frames: Vec<usize>,
    variables: Vec<Register>,
    pub(super) stacks: Vec<Stack>,
    /// Empty until a lane starts a copy.
    pub(super) copies: Vec<LaneCopies>,
    pub(super) tensor_stores: Vec<Ticket>,
    /// The operations of `tcgen05` that its next commit covers.
    pub(super) pipeline: Vec<Ticket>,
    /// The phase in which it last arrived at the cluster's barrier, until it has waited for that.
    pub(super) cluster_phase: Option<u64>,
    pub(super) clocks: WarpClocks,
    pub(super) spins: Spins,
    pub(super) recent_places: RecentPlaces,
    /// How often each lane has printed.
    pub(super) prints: [u64; 32],
    pub(super) blocker: Option<Blocker>,
    /// How many accesses a random schedule leaves it in this turn.
    accesses_left: u32,
    resting: u32,
    /// Whether lanes have gone ahead of resting ones, and no aligned instruction has joined all of them since.
    pub(super) has_strayed: bool,
    turn_used: u64,
    patience_used: u64,
    /// The device's count of steps when those two were last brought up to date.
    counted_steps: u64,
}

/// [`Registers`], of which the slots can be written.
pub(super) struct RegisterFile<'a> {
    slots: &'a mut [Register],
    constants: &'a [Register],
    variables: &'a [Register],
}

impl RegisterFile<'_> {
    /// A slot to write, and a way to read any register but that one.
    #[inline(always)]
    pub fn split<'a>(
        &'a mut self,
        reg: Reg,
    ) -> Option<(&'a mut Register, impl Fn(Reg) -> Option<&'a Register>)> {
        let Reg::Slot(index) = reg else { return None };
        let (below, rest) = self.slots.split_at_mut_checked(index as usize)?;
        let ((register, above), constants, variables) =
            (rest.split_first_mut()?, self.constants, self.variables);
        let (below, above) = (&*below, &*above);
        register.span.get_mut().lanes = 0;
        Some((register, move |other| match other {
            Reg::Slot(other) => {
                below.get(other as usize).or_else(|| above.get(other.wrapping_sub(index + 1) as usize))
            }
            Reg::Constant(other) => constants.get(other as usize),
            Reg::Variable(other) => variables.get(other as usize),
        }))
    }
}

impl WarpState {
    pub fn new(index: usize, program: &Program<'_>, memory: &mut Memory) -> Result<Self, Exhausted> {
        let variable_bytes = 2 * program.variable_widths.len() * size_of::<Register>();
        memory.budget.charge((size_of::<Self>() + 32 * size_of::<Stack>() + variable_bytes) as u64)?;
        let stacks =
            (0..32).map(|_| memory.new_area(Role::Private).map(|area| Stack { area, segments: Vec::new() }));
        Ok(Self { index, stacks: stacks.collect::<Result<_, _>>()?, ..Self::default() })
    }

    pub fn has_ended(&self) -> bool {
        self.live == 0
    }

    pub fn begin_turn(&mut self) {
        (self.turn_used, self.accesses_left) = (0, 0);
        self.spins.begin_turn();
    }

    pub fn is_blocked(&self) -> bool {
        self.groups.iter().all(|group| group.waits) && self.blocker.is_some()
    }

    pub fn is_out_of_turn(&self) -> bool {
        self.turn_used >= TURN_STEPS
    }

    #[inline(always)]
    pub(super) fn registers<'a>(&'a self, frame: usize, constants: &'a [Register]) -> Registers<'a> {
        Registers { slots: &self.frames[frame].slots, constants, variables: &self.variables }
    }

    #[inline(always)]
    pub(super) fn register_mut(&mut self, frame: usize, reg: Reg) -> &mut Register {
        let register = match reg {
            Reg::Slot(index) => &mut self.frames[frame].slots[index as usize],
            Reg::Variable(index) => &mut self.variables[index as usize],
            Reg::Constant(_) => unreachable!("no step writes to a constant"),
        };
        register.span.get_mut().lanes = 0;
        register
    }

    #[inline(always)]
    pub(super) fn register_file<'a>(
        &'a mut self,
        frame: usize,
        constants: &'a [Register],
    ) -> (RegisterFile<'a>, &'a RecentPlaces) {
        let slots = &mut self.frames[frame].slots;
        (RegisterFile { slots, constants, variables: &self.variables }, &self.recent_places)
    }

    /// Takes a group back, as part of the one that already stands at its step if there is one.
    pub(super) fn park(&mut self, group: Group) {
        let place = |group: &Group| (group.frame, group.pc, group.waits);
        match self.groups.iter_mut().find(|known| place(known) == place(&group)) {
            Some(known) => known.lanes |= group.lanes,
            None => self.groups.push(group),
        }
    }

    fn next_group(&mut self, shuffle: Option<&mut Random>) -> Option<Group> {
        let ready = || self.groups.iter().enumerate().filter(|(_, group)| !group.waits);
        // Mostly the usual choice, without which lanes would never meet again.
        if let Some(random) = shuffle
            && let count @ 2.. = ready().count()
            && random.one_in(3)
        {
            let (index, _) = ready().nth(random.bits() as usize % count)?;
            self.has_strayed = true;
            return Some(self.groups.remove(index));
        }
        if ready().all(|(_, group)| group.lanes & self.resting != 0) {
            self.resting = 0;
        }
        self.has_strayed |= self.resting != 0;
        if ready().count() < 2 {
            self.patience_used = 0;
        }
        let awake = ready().filter(|(_, group)| group.lanes & self.resting == 0);
        let (index, _) =
            awake.min_by_key(|(_, group)| (Reverse(self.frames[group.frame].depth), group.pc))?;
        Some(self.groups.remove(index))
    }
}

impl Device<'_> {
    /// What counts towards the step limit.
    pub fn spent_steps(&self) -> u64 {
        self.step_count + self.worked_bytes / BYTES_PER_STEP
    }
}

impl Executor<'_, '_> {
    /// Puts the warp at the start of the kernel.
    pub fn start(mut self) -> Result<(), Fault> {
        let (program, warp) = (self.device.program, &mut *self.warp);
        let threads = program.launch.block().into_iter().product::<u32>() - 32 * warp.index as u32;
        warp.lanes = mask(threads.min(32)) as u32;
        warp.live = warp.lanes;
        warp.free_frames = (0..warp.frames.len()).rev().collect();
        warp.variables = program
            .variable_widths
            .iter()
            .map(|&width| Register::splat(Word::undefined(width, Origin::Register)))
            .collect();
        warp.register_mut(0, SHARED_BASE).assign(u32::MAX, &[(self.block.rank as u64) << RANK_SHIFT; 32]);
        (warp.copies, warp.tensor_stores, warp.pipeline, warp.cluster_phase, warp.spins) = Default::default();
        if self.device.sanitizer.is_some() {
            warp.clocks = WarpClocks::new(self.block.number, warp.index);
        }
        self.device.worked_bytes += 2 * size_of_val(&warp.variables[..]) as u64;
        warp.stacks.iter_mut().for_each(|stack| stack.segments.clear());
        (warp.prints, warp.recent_places) = Default::default();
        (warp.resting, warp.has_strayed, warp.patience_used) = (0, false, 0);
        self.group.lanes = warp.live;
        self.device.step_count += 1;
        self.enter_kernel().map_err(|problem| self.fault(*problem))
    }

    fn enter_kernel(&mut self) -> Attempt {
        let group = self.enter(0, None)?;
        self.warp.park(group);
        if self.warp.index == 0 {
            let shared = 0..self.device.program.layout.shared.size_bytes as usize;
            self.device.worked_bytes += shared.len() as u64;
            let area = self.cluster.members[self.block.rank].shared_area;
            self.device.memory.undefine(area, shared).map_err(|why| why.in_lane(0))?;
            let (warps, limit) = (self.device.grid_warp_count(), self.device.step_limit);
            if warps > limit.into() {
                return Err(FaultKind::StepLimit
                    .in_lane(0, format!("cannot run on {warps} warps within {limit} steps")));
            }
        }
        self.check_step_limit()
    }

    /// Runs until the warp has ended, has used up its turn, or waits. Says whether it did anything.
    pub fn take_turn(mut self) -> Result<bool, Fault> {
        self.run_groups().map_err(|problem| self.fault(*problem))
    }

    fn run_groups(&mut self) -> Attempt<bool> {
        self.warp.counted_steps = self.device.step_count;
        if self.warp.blocker.is_some() {
            if self.stays_blocked() {
                return Ok(false);
            }
            self.complete_collectives()?;
        }
        let mut has_moved = false;
        while !self.warp.is_out_of_turn()
            && let Some(group) = self.warp.next_group(
                self.device.shuffle.as_mut().filter(|_| self.device.program.module.arch().number() >= 70),
            )
        {
            (self.group, has_moved) = (group, true);
            self.warp.spins.note_run(group.lanes);
            self.run_group()?;
        }
        self.count_steps();
        Ok(has_moved)
    }

    /// Whether the warp has to go on waiting. If not, it no longer has a blocker.
    pub(super) fn is_still_blocked(&mut self) -> bool {
        if !self.stays_blocked() {
            self.warp.blocker = None;
        }
        self.warp.blocker.is_some()
    }

    fn stays_blocked(&self) -> bool {
        match self.warp.blocker {
            Some(Blocker::Barrier(number)) => !self.block.barriers.has_released(self.warp.index, number),
            Some(Blocker::Cluster(phase)) => self.cluster.barrier.phase <= phase,
            Some(Blocker::Warpgroup(count)) => self.warps_behind(count) != 0,
            None => false,
        }
    }

    /// Makes the choices of a random schedule before an access. Says whether the group has been handed back.
    pub(super) fn preempt(&mut self) -> bool {
        let (warp, group) = (&mut *self.warp, Group { pc: self.group.pc + 1, ..self.group });
        let Some(random) = &mut self.device.shuffle else { return false };
        // Turns of very different lengths let one warp get far ahead of another.
        if warp.accesses_left == 0 {
            warp.accesses_left = 1 << random.between(0, 10);
        }
        warp.accesses_left -= 1;
        if warp.accesses_left == 0 {
            warp.turn_used = TURN_STEPS;
        }
        let splits = self.device.program.module.arch().number() >= 70 && random.one_in(8);
        let ahead = if splits { group.lanes & random.bits() as u32 } else { 0 };
        if ahead == 0 && warp.groups.is_empty() && !warp.is_out_of_turn() {
            return false;
        }

        let behind = Group { lanes: group.lanes & !ahead, ..group };
        if ahead == 0 || behind.lanes == 0 {
            warp.park(group);
            return true;
        }
        warp.park(behind);
        warp.has_strayed = true;
        self.group.lanes = ahead;
        false
    }

    fn count_steps(&mut self) {
        let steps =
            self.device.step_count - std::mem::replace(&mut self.warp.counted_steps, self.device.step_count);
        self.warp.turn_used += steps;
        self.warp.patience_used += steps;
    }

    /// Whether the group, which is about to repeat a loop, has to let others run.
    #[inline]
    pub(super) fn must_yield(&mut self) -> bool {
        self.count_steps();
        if self.warp.patience_used >= PATIENCE_STEPS {
            self.warp.resting |= self.group.lanes;
            self.warp.patience_used = 0;
        }
        self.warp.is_out_of_turn()
    }

    /// The group has done what a thread does that waits for another one, which may be in any block.
    pub(super) fn note_poll(&mut self) {
        self.device.has_polled = true;
        self.warp.turn_used += TURN_STEPS / POLLS_PER_TURN;
        self.warp.patience_used += PATIENCE_STEPS / POLLS_PER_PATIENCE;
    }

    /// The group has waited in vain for other warps of its cluster.
    pub(super) fn give_way(&mut self) {
        self.warp.turn_used += TURN_STEPS;
        self.warp.patience_used += PATIENCE_STEPS / POLLS_PER_PATIENCE;
    }

    /// Counts work that takes as long as so many steps, towards the limit only.
    pub(super) fn spend(&mut self, steps: usize) {
        self.device.worked_bytes += steps as u64 * BYTES_PER_STEP;
    }

    pub(super) fn check_step_limit(&self) -> Attempt {
        let limit = self.device.step_limit;
        if self.device.spent_steps() <= limit {
            return Ok(());
        }
        Err(self.problem(FaultKind::StepLimit, format!("is still running after {limit} steps")))
    }

    /// Ends the running threads, for which others may have been waiting.
    pub(super) fn exit(&mut self) -> Attempt {
        self.drain_copies()?;
        self.device.change_count += 1;
        self.warp.live &= !self.group.lanes;
        if self.warp.has_ended() {
            self.block.barriers.remove_warp();
            self.leave_cluster()?;
        }
        self.complete_collectives()
    }
}
