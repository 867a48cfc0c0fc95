//! Gives blocks and their warps turns.
//!
//! Blocks run one after the other, which takes the least memory. Only while none ends does the next one join in,
//! since they may be waiting for it.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::execute::{Barriers, Executor, WarpState};
use super::memory::{Area, Memory};
use super::outcome::Variable;
use super::program::Program;
use super::transcript::Transcript;
use super::{Allocation, Fault, Observer, Outcome, Printer, Progress, RunError, Supplier};
use crate::ir::Var;
use crate::isa::{Linkage, StateSpace};
use crate::launch::{Buffer, Exhausted};
use crate::limits::MAX_LAUNCH_BYTES;

/// The processors of an H100, which `%nsmid` reports.
pub(super) const SM_COUNT: u64 = 132;
/// As many as that GPU holds.
const MOST_RESIDENT_WARPS: usize = 64 * SM_COUNT as usize;
/// After so many rounds another block joins in, even if nobody seems to wait for it.
const ROUNDS_PER_ADMISSION: u64 = 64;

/// What all threads share.
pub(super) struct Device<'p> {
    pub program: &'p Program<'p>,
    pub memory: Memory,
    pub observer: Option<&'p mut dyn Observer>,
    pub supplier: Option<&'p mut dyn Supplier>,
    pub is_contrary: bool,
    pub step_limit: u64,
    pub allows_undefined: bool,
    pub step_count: u64,
    pub instruction_count: u64,
    /// How many bytes have been cleared or copied, or would have been in the time of other work that is no step.
    pub worked_bytes: u64,
    pub printer: Option<&'p mut Printer<'p>>,
    pub transcript: Transcript,
    /// Whether a thread has read memory, in this round, as one does that waits for it to change.
    pub has_polled: bool,
}

/// What the threads of one block share.
pub(super) struct BlockState {
    pub number: u64,
    pub coordinates: [u32; 3],
    pub shared_area: usize,
    pub barriers: Barriers,
}

struct Block {
    state: BlockState,
    warps: Vec<WarpState>,
}

impl<'p> Device<'p> {
    pub fn run_grid(&mut self, report: &mut dyn FnMut(Progress)) -> Result<(), RunError> {
        let block_count = self.block_count();
        let (mut resident, mut spare) = (Vec::<Block>::new(), Vec::new());
        let (mut started, mut blocks_done, mut round, mut is_full) = (0, 0, 0u64, false);
        while blocks_done < block_count {
            round += 1;
            let is_wanted =
                std::mem::take(&mut self.has_polled) || round.is_multiple_of(ROUNDS_PER_ADMISSION);
            let fits = (resident.len() + 1) * self.warp_count() <= MOST_RESIDENT_WARPS
                && (!spare.is_empty() || !is_full && self.memory.budget.used_bytes() < MAX_LAUNCH_BYTES / 2);
            if started < block_count && (resident.is_empty() || is_wanted && fits) {
                match spare.pop().map_or_else(|| self.new_block(), Ok) {
                    Ok(mut block) => {
                        let number = if self.is_contrary { block_count - 1 - started } else { started };
                        self.start(&mut block, number).map_err(RunError::Fault)?;
                        resident.push(block);
                        started += 1;
                    }
                    Err(why) if started == 0 => return Err(RunError::Launch(why.refusal().into())),
                    Err(_) => is_full = true,
                }
            }
            for mut block in std::mem::take(&mut resident) {
                if self.take_turn(&mut block).map_err(RunError::Fault)? {
                    blocks_done += 1;
                    spare.push(block);
                } else {
                    resident.push(block);
                }
                report(Progress { blocks_done, block_count, instruction_count: self.instruction_count });
            }
        }
        Ok(())
    }

    /// `variables` are as they were at the start.
    pub fn into_outcome(mut self, mut variables: Variables) -> Outcome {
        let mut buffers = Vec::new();
        for &(extent, area) in &self.memory.globals {
            let Area { bytes, is_written, .. } = std::mem::take(&mut self.memory.areas[area]);
            match extent.allocation {
                Allocation::Buffer(index) => {
                    let given = &self.program.launch.buffers()[index];
                    let shape = Buffer::zeroed(given.name(), given.ty(), given.count());
                    buffers.push((shape.with_compare(given.compare()), bytes));
                }
                Allocation::Var(var) if let Some(variable) = variables.get_mut(&var) => {
                    (variable.bytes, variable.is_written) = (Some(bytes), is_written);
                }
                _ => {}
            }
        }
        let Self { transcript, instruction_count, step_count, .. } = self;
        let variables = variables.into_values().collect();
        Outcome { buffers, variables, transcript, instruction_count, step_count }
    }

    fn block_count(&self) -> u64 {
        self.program.launch.grid().into_iter().map(u64::from).product()
    }

    /// How many warps the whole grid has. Each takes at least the step of its start.
    pub fn grid_warp_count(&self) -> u128 {
        u128::from(self.block_count()) * self.warp_count() as u128
    }

    fn warp_count(&self) -> usize {
        self.program.launch.block().into_iter().product::<u32>().div_ceil(32) as usize
    }

    fn new_block(&mut self) -> Result<Block, Exhausted> {
        self.memory.budget.charge(size_of::<Block>() as u64)?;
        let (shared_area, barriers) = (self.memory.new_area()?, Barriers::new(0));
        let warps = (0..self.warp_count()).map(|index| WarpState::new(index, self.program, &mut self.memory));
        let mut warps: Vec<_> = warps.collect::<Result<_, _>>()?;
        if self.is_contrary {
            warps.reverse();
        }
        Ok(Block { state: BlockState { number: 0, coordinates: [0; 3], shared_area, barriers }, warps })
    }

    fn start(&mut self, Block { state, warps }: &mut Block, number: u64) -> Result<(), Fault> {
        (state.number, state.coordinates) = (number, coordinates(self.program.launch.grid(), number));
        state.barriers = Barriers::new(warps.len());
        warps.iter_mut().try_for_each(|warp| Executor::new(self, state, warp).start())
    }

    /// Runs a block until each of its warps has ended, has used up its turn, or waits. Says whether all have ended.
    fn take_turn(&mut self, Block { state, warps }: &mut Block) -> Result<bool, Fault> {
        warps.iter_mut().for_each(WarpState::begin_turn);
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for warp in warps.iter_mut().filter(|warp| !warp.has_ended() && !warp.is_out_of_turn()) {
                has_moved |= Executor::new(self, state, warp).take_turn()?;
            }
        }
        if warps.iter().any(|warp| !warp.has_ended() && warp.is_out_of_turn()) {
            return Ok(false);
        }
        // One that is stuck by itself explains why the others wait at a barrier.
        let stuck =
            warps.iter_mut().filter(|warp| !warp.has_ended()).min_by_key(|warp| warp.barrier.is_some());
        stuck.map_or(Ok(true), |warp| Err(Executor::new(self, state, warp).deadlock()))
    }
}

/// The `.global` variables that the module defines, in its order.
type Variables = IndexMap<Var, Variable, FxBuildHasher>;

pub(super) fn variables_at_start(program: &Program<'_>, memory: &Memory) -> Variables {
    let reached: FxHashMap<_, _> = memory
        .globals
        .iter()
        .map(|&(extent, area)| (extent.allocation, &memory.areas[area].bytes[..]))
        .collect();
    let defined = program
        .module
        .vars()
        .filter(|(_, def)| def.ty().space == StateSpace::Global && def.linkage() != Linkage::Extern);
    let variable = |(var, def)| {
        let bytes = reached.get(&Allocation::Var(var)).copied().unwrap_or_default();
        (var, Variable::new(program.module.cx(), def, program.launch, bytes))
    };
    defined.map(variable).collect()
}

fn coordinates(extents: [u32; 3], number: u64) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|coordinate| coordinate as u32)
}

/// The `%tid` of a lane.
pub(super) fn thread_at(block: [u32; 3], warp: usize, lane: usize) -> [u32; 3] {
    coordinates(block, (32 * warp + lane) as u64)
}
