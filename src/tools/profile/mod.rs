//! Counts what a run does at each node: how often it ran, and what its accesses cost.
//!
//! Sectors and bank conflicts are counted as the analysis of access patterns counts them, but from the addresses that the
//! lanes had. [`overlays`] puts the counts into words.

mod overlays;

use std::ops::ControlFlow;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{AutoTest, KernelReport};
use crate::analysis::{Cost, Measure};
use crate::interpret::{Interpreter, LaneAccess, Observer, Warp};
use crate::ir::{Func, NamePattern, Node};
use crate::isa::{Semantics, StateSpace};
use crate::{Error, Module};

/// The widest access of one lane.
const MOST_LANE_BYTES: u64 = 32;

/// An [`Observer`] that counts, over any number of runs of one module.
///
/// ```
/// use ptxt::{interpret::Interpreter, print::Plan, tools::Profile};
///
/// let module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let launch = ptxt::launch::Launch::read("examples/kernels/saxpy.json")?;
/// let mut profile = Profile::new(&module);
/// Interpreter::new(&module).with_observer(&mut profile).run(&launch)?;
///
/// let plan = profile.overlays().fold(Plan::for_module(&module), Plan::with_overlay);
/// assert!(plan.pretty_print().to_string().contains("// 32×; store: 4 sectors"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile<'a> {
    module: &'a Module,
    counts: FxHashMap<(Func, Node), NodeCounts>,
    /// Those of the instruction that is running.
    accesses: Vec<(Node, LaneAccess)>,
    made_up_count: usize,
}

/// What happened at one instruction, call, exit or branch.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeCounts {
    /// How often a warp, or a part of one, ran it. For a loop, that is once in each round.
    pub runs: u64,
    /// The threads of all those runs.
    pub threads: u64,
    /// In how many runs of a branch the threads went different ways.
    pub divergent_runs: u64,
    /// Its accesses to global memory, in sectors of 32 bytes.
    pub global: Traffic,
    /// Its accesses to shared memory, in the ways of their bank conflicts; 1 is none.
    pub shared: Traffic,
}

/// The [`Cost`]s of one instruction in one state space.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// How many runs were measured.
    pub requests: u64,
    /// The sum of their costs.
    pub total: u64,
    /// The sum of what they would ideally cost.
    pub ideal: u64,
    /// The greatest cost of one.
    pub most: u32,
}

impl<'a> Profile<'a> {
    /// One without counts, for runs of `module`.
    pub fn new(module: &'a Module) -> Self {
        Self { module, counts: FxHashMap::default(), accesses: Vec::new(), made_up_count: 0 }
    }

    /// Counts all the launches that an [`AutoTest`] makes up for the kernels that `patterns` pick, or else for all.
    /// The reports say which kernels have none, and why.
    ///
    /// # Errors
    /// As [`AutoTest::compare`].
    pub fn of_made_up_launches(
        module: &'a Module,
        patterns: &[NamePattern],
        seed: u64,
    ) -> Result<(Self, Vec<KernelReport>), Error> {
        let (mut test, mut profile) =
            (AutoTest::new(module).with_kernels(patterns).with_seed(seed), Self::new(module));
        let reports = test.compare(module)?;
        for launch in test.launches() {
            let mut interpreter = Interpreter::new(module).with_printer(|_| ControlFlow::Continue(()));
            interpreter.is_verified = true;
            interpreter.with_observer(&mut profile).run(launch)?;
            profile.made_up_count += 1;
        }
        Ok((profile, reports))
    }

    /// The counts of a node, which are all 0 if it never ran.
    pub fn counts(&self, func: Func, node: Node) -> NodeCounts {
        self.counts.get(&(func, node)).copied().unwrap_or_default()
    }

    /// What those accesses of one run of an instruction cost that are in `space`.
    ///
    /// `None` unless that is global or shared memory, and some lanes access it, each once and with at most 32 bytes.
    pub fn cost_of<'l>(
        accesses: impl IntoIterator<Item = &'l LaneAccess, IntoIter: Clone>,
        space: StateSpace,
    ) -> Option<Cost> {
        let measure = match space {
            StateSpace::Global => Measure::Sectors,
            StateSpace::Shared => Measure::BankWays,
            _ => return None,
        };
        let accesses = accesses.into_iter().filter(|access| access.space == space);
        // A `cp.async` may read fewer bytes than it is aligned to.
        let size_bytes = accesses.clone().map(|access| access.size_bytes).max()?.next_power_of_two();
        let is_one_request = size_bytes <= MOST_LANE_BYTES && accesses.clone().map(|it| it.lane).all_unique();
        is_one_request
            .then(|| measure.cost_at(accesses.map(|it| (it.lane as u32, it.address)), size_bytes as u32))
    }

    fn count_run(&mut self, warp: &Warp<'_>, node: Node) -> &mut NodeCounts {
        let counts = self.counts.entry((warp.func(), node)).or_default();
        counts.runs += 1;
        counts.threads += u64::from(warp.active().count_ones());
        counts
    }

    /// Whether the addresses of a node are those of its lanes, and not of a library function or a bulk copy.
    fn has_addresses(&self, func: Func, node: Node) -> bool {
        let semantics =
            self.module.func(func).body().and_then(|body| body.at(node).semantics(&self.module.cx));
        matches!(semantics, Some(Semantics::Access(_) | Semantics::Copy(_) | Semantics::Matrix(_)))
    }
}

impl Traffic {
    fn add(&mut self, cost: Option<Cost>) {
        let Some(Cost { most, ideal, .. }) = cost else { return };
        self.requests += 1;
        self.total += u64::from(most);
        self.ideal += u64::from(ideal);
        self.most = self.most.max(most);
    }
}

impl Observer for Profile<'_> {
    fn node(&mut self, warp: &Warp<'_>, node: Node) {
        let own = self.accesses.iter().filter(|&&(at, _)| at == node).map(|(_, access)| access);
        let [global, shared] =
            [StateSpace::Global, StateSpace::Shared].map(|space| Self::cost_of(own.clone(), space));
        self.accesses.clear();
        let counts = self.count_run(warp, node);
        counts.global.add(global);
        counts.shared.add(shared);
    }

    fn branch(&mut self, warp: &Warp<'_>, node: Node, arms: &[u32]) {
        self.count_run(warp, node).divergent_runs +=
            u64::from(arms.iter().filter(|&&lanes| lanes != 0).count() > 1);
    }

    fn access(&mut self, warp: &Warp<'_>, node: Node, access: &LaneAccess) {
        if self.has_addresses(warp.func(), node) {
            self.accesses.push((node, *access));
        }
    }
}
