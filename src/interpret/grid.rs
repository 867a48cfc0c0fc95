//! Gives clusters, and the warps of their blocks, turns. Without a size of its own, a cluster is one block.
//!
//! Clusters run one after the other, which takes the least memory. Only while none ends do the next ones join in,
//! since they may be waiting for those.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cluster::{BlockState, ClusterState};
use super::execute::{Executor, WarpProgress, WarpState};
use super::memory::{Area, Memory};
use super::outcome::Variable;
use super::program::{Program, Site};
use super::sanitize::Sanitizer;
use super::transcript::Transcript;
use super::{Allocation, Fault, Finding, Observer, Outcome, Printer, Progress, RunError, Supplier};
use crate::ir::Var;
use crate::isa::{Linkage, StateSpace};
use crate::launch::{Buffer, Exhausted, Random};
use crate::limits::MAX_LAUNCH_BYTES;

/// The processors of an H100, which `%nsmid` reports.
pub(super) const SM_COUNT: u64 = 132;
/// As many as that GPU holds.
const MOST_RESIDENT_WARPS: usize = 64 * SM_COUNT as usize;
/// After so many rounds in which none has ended, another cluster joins in, even if nobody seems to wait for it.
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
    /// Makes the choices of a random schedule.
    pub shuffle: Option<Random>,
    pub sanitizer: Option<Sanitizer>,
    /// The sanitizer runs past undefined values, to find the race that they may come from.
    pub first_undefined: OnceCell<Fault>,
    /// The loads that have found memory which nothing had written.
    pub unwritten_reads: IndexSet<(Site, Allocation), FxBuildHasher>,
    /// Goes up whenever something happens that could end a thread's spinning.
    pub change_count: u64,
    /// With those that a running cluster has canceled.
    pub clusters_started: u64,
}

/// Watches over the rounds of a grid.
pub(super) trait Driver {
    /// A block has ended, or has had a turn.
    fn report(&mut self, progress: Progress);

    /// So many clusters are `running`, and so many `more` may join them. If none is, it may count some as started.
    fn before_round(&mut self, device: &mut Device<'_>, running: usize, more: usize) -> ControlFlow<()>;
}

/// How many clusters a random schedule keeps running at least.
const SHUFFLED_CLUSTERS: usize = 4;

struct Cluster {
    state: ClusterState,
    blocks: Vec<BlockState>,
    /// Each with the rank of its block, in the order of their turns.
    warps: Vec<(usize, WarpState)>,
}

impl Cluster {
    fn live_warps(&self) -> impl Iterator<Item = &WarpState> {
        self.warps.iter().map(|(_, warp)| warp).filter(|warp| !warp.has_ended())
    }
}

impl<'p> Device<'p> {
    pub fn new(program: &'p Program<'p>, memory: Memory, step_limit: u64) -> Self {
        Self {
            program,
            memory,
            step_limit,
            observer: None,
            printer: None,
            supplier: None,
            shuffle: None,
            sanitizer: None,
            is_contrary: false,
            allows_undefined: false,
            has_polled: false,
            step_count: 0,
            instruction_count: 0,
            worked_bytes: 0,
            change_count: 0,
            clusters_started: 0,
            transcript: Transcript::default(),
            first_undefined: OnceCell::new(),
            unwritten_reads: IndexSet::default(),
        }
    }

    /// Runs the clusters that have not started, until `driver` has had enough.
    pub fn run_grid(&mut self, driver: &mut dyn Driver) -> Result<(), RunError> {
        let (count, size) = (self.cluster_count(), u64::from(self.program.blocks_per_cluster()));
        let order = Permutation::new(count, self.is_contrary, self.shuffle.as_mut());
        let (mut resident, mut spare) = (Vec::<Cluster>::new(), Vec::new());
        let (mut round, mut is_full, mut is_stuck) = (0u64, false, false);
        let least = if self.shuffle.is_some() { SHUFFLED_CLUSTERS } else { 1 };
        while self.clusters_started < count || !resident.is_empty() {
            round += 1;
            let before = resident.len();
            let more = match std::mem::take(&mut self.has_polled) {
                _ if is_stuck => before,
                true => 1 + before / 8,
                false => usize::from(round.is_multiple_of(ROUNDS_PER_ADMISSION)),
            };
            if driver.before_round(self, before, more).is_break() {
                break;
            }
            while resident.len() < (before + more).max(least) && self.clusters_started < count {
                let fits = (resident.len() + 1) * self.warps_per_cluster() <= MOST_RESIDENT_WARPS
                    && (!spare.is_empty()
                        || !is_full && self.memory.budget.used_bytes() < MAX_LAUNCH_BYTES / 2);
                if !fits && !resident.is_empty() {
                    break;
                }
                match spare.pop().map_or_else(|| self.new_cluster(order), Ok) {
                    Ok(mut cluster) => {
                        self.start(&mut cluster).map_err(RunError::Fault)?;
                        resident.push(cluster);
                    }
                    Err(why) if resident.is_empty() => return Err(RunError::Launch(why.refusal().into())),
                    Err(_) => is_full = true,
                }
            }
            if is_stuck && resident.len() == before {
                return Err(RunError::Fault(self.deadlock(&mut resident[0])));
            }
            let (change_count, mut running) = (self.change_count, resident.len() as u64);
            is_stuck = true;
            for mut cluster in std::mem::take(&mut resident) {
                match self.take_turn(&mut cluster).map_err(RunError::Fault)? {
                    None => {
                        (running, round) = (running - 1, 0);
                        spare.push(cluster);
                    }
                    Some(WarpProgress::WaitsForCluster) => {
                        return Err(RunError::Fault(self.deadlock(&mut cluster)));
                    }
                    Some(progress) => {
                        is_stuck &= progress == WarpProgress::WaitsForGrid;
                        resident.push(cluster);
                    }
                }
                let (blocks_done, block_count) = ((self.clusters_started - running) * size, count * size);
                driver.report(Progress {
                    blocks_done,
                    block_count,
                    instruction_count: self.instruction_count,
                });
            }
            is_stuck &= self.change_count == change_count;
        }
        Ok(())
    }

    /// `variables` are as they were at the start.
    pub fn into_outcome(mut self, mut variables: Variables, findings: Option<Vec<Finding>>) -> Outcome {
        let (mut buffers, mut addresses) = (Vec::new(), Vec::new());
        for &(extent, area) in &self.memory.globals {
            let Area { bytes, is_written, .. } = std::mem::take(&mut self.memory.areas[area]);
            match extent.allocation {
                Allocation::Buffer(index) => {
                    let given = &self.program.launch.buffers()[index];
                    let shape = Buffer::zeroed(given.name(), given.ty(), given.count());
                    buffers.push((shape.with_compare(given.compare()), bytes));
                    addresses.push(extent.start);
                }
                Allocation::Var(var) if let Some(variable) = variables.get_mut(&var) => {
                    (variable.bytes, variable.is_written) = (Some(bytes), is_written);
                }
                _ => {}
            }
        }
        let Self { transcript, instruction_count, step_count, .. } = self;
        let (variables, pointer_bytes) =
            (variables.into_values().collect(), self.program.layout.width.bytes());
        Outcome {
            buffers,
            variables,
            transcript,
            instruction_count,
            step_count,
            findings,
            addresses,
            pointer_bytes,
        }
    }

    pub fn cluster_count(&self) -> u64 {
        self.program.cluster_grid().into_iter().map(u64::from).product()
    }

    /// How many warps the whole grid has. Each takes at least the step of its start.
    pub fn grid_warp_count(&self) -> u128 {
        u128::from(self.cluster_count()) * self.warps_per_cluster() as u128
    }

    pub fn warps_per_block(&self) -> usize {
        self.program.launch.block().into_iter().product::<u32>().div_ceil(32) as usize
    }

    fn warps_per_cluster(&self) -> usize {
        self.warps_per_block() * self.program.blocks_per_cluster() as usize
    }

    fn new_cluster(&mut self, order: Permutation) -> Result<Cluster, Exhausted> {
        let (size, mut warps) = (self.program.blocks_per_cluster() as usize, Vec::new());
        self.memory.budget.charge((size_of::<Cluster>() + size * size_of::<BlockState>()) as u64)?;
        let state = ClusterState::new(size, order, &mut self.memory)?;
        for (rank, index) in itertools::iproduct!(0..size, 0..self.warps_per_block()) {
            warps.push((rank, WarpState::new(index, self.program, &mut self.memory)?));
        }
        if self.is_contrary {
            warps.reverse();
        }
        Ok(Cluster { state, blocks: Vec::new(), warps })
    }

    fn start(&mut self, Cluster { state, blocks, warps }: &mut Cluster) -> Result<(), Fault> {
        state.restart(self.clusters_started, self.warps_per_block(), &mut self.memory);
        self.clusters_started += 1;
        *blocks = (0..state.members.len()).map(|rank| BlockState::new(self, state.number, rank)).collect();
        warps
            .iter_mut()
            .try_for_each(|(rank, warp)| Executor::new(self, state, &mut blocks[*rank], warp).start())
    }

    /// Runs a cluster until each of its warps has ended, has used up its turn, or waits. `None` once all have ended.
    fn take_turn(&mut self, cluster: &mut Cluster) -> Result<Option<WarpProgress>, Fault> {
        let Cluster { state, blocks, warps } = cluster;
        warps.iter_mut().for_each(|(_, warp)| warp.begin_turn());
        if let Some(random) = &mut self.shuffle {
            (1..warps.len()).for_each(|index| warps.swap(index, random.bits() as usize % (index + 1)));
        }
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for (rank, warp) in
                warps.iter_mut().filter(|(_, warp)| !warp.has_ended() && !warp.is_out_of_turn())
            {
                has_moved |= Executor::new(self, state, &mut blocks[*rank], warp).take_turn()?;
            }
        }
        // If all are blocked, it does not matter how they got there.
        let is_blocked = !cluster.live_warps().any(WarpState::is_out_of_turn);
        let progress = |warp: &WarpState| {
            if is_blocked { WarpProgress::WaitsForCluster } else { warp.progress(self.change_count) }
        };
        Ok(cluster.live_warps().map(progress).max())
    }

    /// The fault of a cluster that can get no further.
    fn deadlock(&mut self, Cluster { state, blocks, warps }: &mut Cluster) -> Fault {
        warps.retain(|(_, warp)| !warp.has_ended());
        // One that is stuck by itself explains why the others wait at a barrier.
        warps.sort_by_key(|(rank, warp)| (warp.is_blocked(), *rank, warp.index));
        let waits =
            warps.iter_mut().map(|(rank, warp)| Executor::new(self, state, &mut blocks[*rank], warp).wait());
        let waits: Vec<_> = waits.collect();
        let (rank, warp) = &mut warps[0];
        Executor::new(self, state, &mut blocks[*rank], warp).deadlock(&waits)
    }
}

/// The order in which clusters start.
#[derive(Copy, Clone)]
pub(super) struct Permutation {
    count: u64,
    first: u64,
    /// It has no factor in common with `count`.
    stride: u64,
}

impl Permutation {
    fn new(count: u64, is_reversed: bool, random: Option<&mut Random>) -> Self {
        let (first, mut stride) = match random {
            Some(random) => (random.bits() % count, random.bits() % count),
            None if is_reversed => (count - 1, count - 1),
            None => (0, 1),
        };
        let gcd = |a, b| {
            std::iter::successors(Some((a, b)), |&(a, b): &(u64, u64)| Some((b, a.checked_rem(b)?))).last()
        };
        while gcd(count, stride) != Some((1, 0)) {
            stride += 1;
        }
        Self { count, first, stride }
    }

    /// The number of the cluster that starts after so many others.
    pub fn nth(self, index: u64) -> u64 {
        ((u128::from(self.first) + u128::from(index) * u128::from(self.stride)) % u128::from(self.count))
            as u64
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

pub(super) fn coordinates(extents: [u32; 3], number: u64) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|coordinate| coordinate as u32)
}

/// The `%tid` of a lane.
pub(super) fn thread_at(block: [u32; 3], warp: usize, lane: usize) -> [u32; 3] {
    coordinates(block, (32 * warp + lane) as u64)
}

/// The `%ctaid` of the block with this rank in the cluster with this number.
pub(super) fn block_at(program: &Program<'_>, cluster: u64, rank: usize) -> [u32; 3] {
    let extents = program.cluster_extents();
    let (outer, inner) = (coordinates(program.cluster_grid(), cluster), coordinates(extents, rank as u64));
    std::array::from_fn(|axis| outer[axis] * extents[axis] + inner[axis])
}
