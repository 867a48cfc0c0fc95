//! An observer that holds what the analyses claim against what the threads do.

use std::collections::BTreeMap;

use ptxt::Module;
use ptxt::analysis::{AccessPatterns, LaunchBounds, Loops, Ranges, Uniform, Uniformity};
use ptxt::interpret::{Allocation, LaneAccess, Observer, Warp};
use ptxt::ir::{EntityMap, Func, FuncBody, Node, NodeKind, Step, Value};
use ptxt::isa::StateSpace;
use ptxt::launch::{Arg, Launch};
use ptxt::tools::Profile;
use rustc_hash::FxHashMap;

/// How often something was seen, and how often an analysis had foreseen it.
#[derive(Copy, Clone, Default)]
pub struct Share {
    pub found: u64,
    pub seen: u64,
}

#[derive(Default)]
pub struct Verdict {
    /// The first false claim of each kind.
    pub faults: BTreeMap<&'static str, String>,
    pub shares: BTreeMap<&'static str, Share>,
}

impl Verdict {
    fn count(&mut self, name: &'static str, is_found: bool, times: u64) {
        let share = self.shares.entry(name).or_default();
        (share.found, share.seen) = (share.found + u64::from(is_found) * times, share.seen + times);
    }

    fn check(
        &mut self,
        kind: &'static str,
        holds: bool,
        node: Node,
        body: &FuncBody,
        describe: impl FnOnce() -> String,
    ) {
        if !holds {
            self.faults
                .entry(kind)
                .or_insert_with(|| format!("{} at {node:?}, {:?}", describe(), body.at(node).span()));
        }
    }
}

struct Claims<'a> {
    body: &'a FuncBody,
    ranges: Ranges,
    loops: Loops,
    uniformity: Uniformity,
    patterns: AccessPatterns,
    /// The innermost loop around each node, or the node itself if it is one.
    around: EntityMap<Node, Option<Node>>,
}

type OpenLoops = Vec<(Node, u64)>;

pub struct Watcher<'a> {
    module: &'a Module,
    launch: &'a Launch,
    /// Adds what the analyses are told of the launch.
    told: &'a dyn Fn(LaunchBounds) -> LaunchBounds,
    claims: FxHashMap<Func, Claims<'a>>,
    verdict: Verdict,
    /// The accesses of the instruction that is running.
    accesses: Vec<LaneAccess>,
    /// How often each branch ran, and whether it ever split a warp.
    branches: FxHashMap<(Func, Node), (u64, bool)>,
    sites: FxHashMap<(Func, Node), bool>,
    /// By block: how many lanes ran each node, how often each warp did, and what the nth run gave.
    arrivals: FxHashMap<([u32; 3], Node), u32>,
    runs: FxHashMap<([u32; 3], usize, Node), u32>,
    results: FxHashMap<([u32; 3], Value, u32), u64>,
    /// For each lane of each warp, the loops of the kernel that it is in, with their rounds so far.
    rounds: FxHashMap<([u32; 3], usize), [OpenLoops; 32]>,
}

impl<'a> Watcher<'a> {
    pub fn new(
        module: &'a Module,
        launch: &'a Launch,
        told: &'a dyn Fn(LaunchBounds) -> LaunchBounds,
    ) -> Self {
        let claims = module.funcs().filter_map(|(func, def)| {
            let (body, bounds) = (def.body()?, told(LaunchBounds::of(def)));
            let ranges = Ranges::of(module.cx(), body, &bounds);
            let (loops, mut around, mut open) = (Loops::of(body, &ranges), EntityMap::new(), Vec::new());
            for step in body.walk() {
                match step {
                    Step::EnterNode(node) => {
                        open.extend(loops.of_node(node).map(|_| node));
                        around[node] = open.last().copied();
                    }
                    Step::LeaveNode(node) => _ = open.pop_if(|last| *last == node),
                    _ => {}
                }
            }
            let (uniformity, patterns) =
                (Uniformity::of(module.cx(), def, &bounds), AccessPatterns::of(module.cx(), def, &bounds));
            Some((func, Claims { body, ranges, loops, uniformity, patterns, around }))
        });
        Self {
            module,
            launch,
            told,
            claims: claims.collect(),
            verdict: Verdict::default(),
            accesses: Vec::new(),
            branches: FxHashMap::default(),
            sites: FxHashMap::default(),
            arrivals: FxHashMap::default(),
            runs: FxHashMap::default(),
            results: FxHashMap::default(),
            rounds: FxHashMap::default(),
        }
    }

    pub fn finish(mut self) -> Verdict {
        for (&(func, node), &(runs, _)) in self.branches.iter().filter(|(_, (_, has_split))| !has_split) {
            let is_proved = self.claims[&func].uniformity.of_branch(node).in_warp();
            self.verdict.count("uniform branches proved", is_proved, 1);
            self.verdict.count("runs of uniform branches proved", is_proved, runs);
        }
        self.sites.values().for_each(|&is_found| self.verdict.count("accesses with a pattern", is_found, 1));
        let threads: u32 = self.launch.block().iter().product();
        if let Some(((_, node), lanes)) = self.arrivals.iter().find(|(_, lanes)| **lanes % threads != 0) {
            self.verdict
                .faults
                .insert("arrival", format!("{lanes} threads got to {node:?}, not whole blocks"));
        }
        self.verdict
    }

    /// Checks what a node reads.
    fn read(&mut self, warp: &Warp<'_>, node: Node, values: &[Value]) {
        let Claims { body, ranges, uniformity, .. } = &self.claims[&warp.func()];
        let is_loop = matches!(body.at(node).kind(), NodeKind::Loop(_));
        for &value in values {
            let range = if is_loop { ranges.of_value(value) } else { ranges.at(value, node) };
            check_value(&mut self.verdict, warp, (body, node, value), range, uniformity.at(value, node));
        }
        let is_dead = body.at(node).parent().is_some_and(|region| !ranges.is_reachable(region.handle()));
        self.verdict.check("reachability", !is_dead, node, body, || "dead code ran".into());
        if self.module.func(warp.func()).is_kernel() {
            self.count_rounds(warp, node);
        }
    }

    /// A round starts with the first node of a loop's body, where that is an instruction.
    fn count_rounds(&mut self, warp: &Warp<'_>, node: Node) {
        let Claims { body, loops, around, .. } = &self.claims[&warp.func()];
        let starts = around[node].filter(|&it| {
            let first = body
                .at(it)
                .regions()
                .flat_map(|region| region.nodes())
                .find(|it| !matches!(it.kind(), NodeKind::Pragma(_)));
            first.is_some_and(|first| first.handle() == node)
        });
        let nest: Vec<_> =
            std::iter::successors(around[node], |&inner| loops.of_node(inner)?.parent).collect();
        let lanes = self.rounds.entry((warp.block(), warp.index())).or_default();
        for lane in warp.lanes() {
            let open = &mut lanes[lane];
            while let Some((left, rounds)) = open.pop_if(|(innermost, _)| !nest.contains(innermost)) {
                let claim = loops.of_node(left).unwrap().trip_count;
                let holds = (claim.least()..=claim.most().unwrap_or(u64::MAX)).contains(&rounds);
                self.verdict
                    .check("trip count", holds, left, body, || format!("{rounds} rounds, not {claim}"));
            }
            match (starts, open.last_mut()) {
                (Some(started), Some((innermost, rounds))) if *innermost == started => *rounds += 1,
                _ => open.extend(starts.map(|started| (started, 1))),
            }
        }
    }

    /// The nth run of a node is the same round in each warp, if all threads get there or it is in no loop.
    fn compare_warps(&mut self, warp: &Warp<'_>, node: Node) {
        let Claims { body, uniformity, around, .. } = &self.claims[&warp.func()];
        let is_reached_by_all = uniformity.divergence_before(node).is_none();
        let mut run = 0;
        if is_reached_by_all {
            *self.arrivals.entry((warp.block(), node)).or_default() += warp.active().count_ones();
        }
        if around[node].is_some() || !body.is_structured() {
            if !is_reached_by_all || warp.active() & 1 == 0 {
                return;
            }
            let runs = self.runs.entry((warp.block(), warp.index(), node)).or_default();
            (run, *runs) = (*runs, *runs + 1);
        }
        for &value in
            body.at(node).outputs().iter().filter(|&&it| uniformity.of_value(it) == Uniform::InBlock)
        {
            if let Some(bits) = warp.lanes().find_map(|lane| warp.bits(value, lane)) {
                let first = *self.results.entry((warp.block(), value, run)).or_insert(bits);
                self.verdict
                    .check("block", first == bits, node, body, || format!("{first:#x} and {bits:#x}"));
            }
        }
    }

    fn check_accesses(&mut self, warp: &Warp<'_>, node: Node) {
        let Claims { body, patterns, .. } = &self.claims[&warp.func()];
        let bounds = (self.told)(LaunchBounds::of(self.module.func(warp.func())));
        let has_assumed_block = bounds.block().is_some() || self.launch.block()[0].is_multiple_of(32);
        for space in [StateSpace::Global, StateSpace::Shared] {
            let accesses: Vec<_> = self.accesses.iter().filter(|access| access.space == space).collect();
            if accesses.is_empty() {
                continue;
            }
            let claim = patterns
                .of_node(node)
                .iter()
                .find(|it| it.access().pointer().space() == Some(space))
                .and_then(|it| it.pattern().ok());
            self.sites.insert((warp.func(), node), claim.is_some());
            let has_assumed_base = is_aligned(self.launch, accesses[0].allocation);
            let Some(pattern) = claim.filter(|_| has_assumed_block && has_assumed_base) else { continue };
            let (index, lanes) = (warp.index() as u32, accesses.iter().fold(0, |all, it| all | 1 << it.lane));
            let measured =
                Profile::cost_of(&self.accesses, space).expect("a pattern has one address in each lane");
            let (predicted, observed) = (pattern.cost_of(index, lanes), measured.most);
            let holds =
                (predicted.least..=predicted.most).contains(&observed) && lanes & !pattern.lanes(index) == 0;
            self.verdict.check("pattern", holds, node, body, || {
                format!("{observed} in {lanes:#x}, not {predicted:?}")
            });
            self.verdict.count("predicted costs that are one number", predicted.least == predicted.most, 1);
        }
        self.accesses.clear();
    }
}

fn check_value(
    verdict: &mut Verdict,
    warp: &Warp<'_>,
    (body, node, value): (&FuncBody, Node, Value),
    range: Option<ptxt::analysis::IntRange>,
    uniform: Uniform,
) {
    let range = range.filter(|range| !range.is_full());
    if (range.is_none() && !uniform.in_warp())
        || matches!(body.at(value).origin(), ptxt::ir::Origin::Const(_))
    {
        return;
    }
    let mut last = None;
    for bits in warp.lanes().filter_map(|lane| warp.bits(value, lane)) {
        if last != Some(bits) {
            let is_inside = range.is_none_or(|range| range.contains(bits));
            verdict
                .check("range", is_inside, node, body, || format!("{value:?} is {bits:#x}, not {range:?}"));
            verdict.check("warp", last.is_none() || !uniform.in_warp(), node, body, || {
                format!("{value:?} differs")
            });
            last = Some(bits);
        }
    }
}

/// Whether every argument that points into an allocation is a multiple of 32, as patterns assume.
fn is_aligned(launch: &Launch, allocation: Allocation) -> bool {
    let Allocation::Buffer(index) = allocation else { return true };
    launch.args().iter().flat_map(Arg::leaves).all(|(_, leaf)| match leaf {
        Arg::Pointer { buffer, offset_bytes, .. } => {
            buffer != launch.buffers()[index].name() || offset_bytes % 32 == 0
        }
        _ => true,
    })
}

impl Observer for Watcher<'_> {
    fn node(&mut self, warp: &Warp<'_>, node: Node) {
        let at = self.claims[&warp.func()].body.at(node);
        // Memory that a library function touches is not the call's own.
        if at.opcode(self.module.cx()).is_none() {
            self.accesses.clear();
        }
        self.check_accesses(warp, node);
        self.read(warp, node, at.inputs());
        let Claims { body, ranges, uniformity, .. } = &self.claims[&warp.func()];
        for &value in at.outputs() {
            check_value(
                &mut self.verdict,
                warp,
                (body, node, value),
                ranges.of_value(value),
                uniformity.of_value(value),
            );
        }
        if self.module.func(warp.func()).is_kernel() {
            self.compare_warps(warp, node);
        }
    }

    fn branch(&mut self, warp: &Warp<'_>, node: Node, arms: &[u32]) {
        let Claims { body, uniformity, .. } = &self.claims[&warp.func()];
        let (has_split, tested) =
            (arms.iter().filter(|&&lanes| lanes != 0).count() > 1, body.at(node).tested());
        self.verdict.check("branch", !has_split || !uniformity.of_branch(node).in_warp(), node, body, || {
            format!("{arms:x?}")
        });
        if warp.active().count_ones() > 1 {
            let seen = self.branches.entry((warp.func(), node)).or_default();
            *seen = (seen.0 + 1, seen.1 | has_split);
        }
        self.read(warp, node, tested.as_slice());
    }

    fn access(&mut self, _: &Warp<'_>, _: Node, access: &LaneAccess) {
        self.accesses.push(*access);
    }
}
