//! Walks a function, and repeats each outermost loop until the ranges that its nest carries hold.
//!
//! The loops of a nest advance together, one round each in every sweep, so depth costs nothing. Sweeps first widen
//! what is carried until it holds for every round, and then narrow it by what the last sweep proved.

use rustc_hash::FxHashMap;

use super::state::State;
use super::{IntRange, Ranges};
use crate::analysis::TripCount;
use crate::analysis::induction::{Counters, Induction};
use crate::context::{EntityMap, Sealed};
use crate::groups::Groups;
use crate::ir::{Node, Op, Region, Step, Value};

/// After this many sweeps a range that still grows is given up, and after twice as many all of the nest's are.
const WIDENING_SWEEPS: u32 = 5;
const NARROWING_SWEEPS: u32 = 2;

#[derive(Copy, Clone)]
enum Phase {
    Widening(u32),
    Narrowing(u32),
}

/// What is known of one input of a loop's body.
#[derive(Copy, Clone, Default)]
struct Carried {
    /// What it is taken to be while widening.
    assumed: Option<IntRange>,
    /// Whether the trip count bounds it, so that it needs no widening.
    is_counted: bool,
    start: Option<IntRange>,
    /// What the last sweep passed to the next round.
    next: Option<IntRange>,
}

/// A `Select` or a `Loop` that the walk is in.
struct Frame {
    was_dead: bool,
    /// Where the trail stood when its current region began.
    mark: usize,
    /// Where its outputs start among those that are being joined.
    first_output: usize,
    /// How many arms got to their end, and the last of them.
    survivors: (usize, usize),
}

struct Solver<'a> {
    state: State<'a>,
    frames: Vec<Frame>,
    outputs: Vec<Option<IntRange>>,
    /// Whether no thread gets to this point. Dead code is evaluated like any other, but joins leave it out.
    is_dead: bool,
    dead_regions: EntityMap<Region, bool>,
    carried: FxHashMap<Value, Carried>,
    loops: FxHashMap<Node, (Counters, TripCount)>,
    /// The outermost loop that the walk is in, and the number of changes before it.
    nest: Option<(Node, usize)>,
    phase: Phase,
    can_narrow: bool,
    has_grown: bool,
}

pub(super) fn solve(state: State<'_>) -> Ranges {
    let outline = state.outline;
    let mut solver = Solver {
        state,
        frames: Vec::new(),
        outputs: Vec::new(),
        is_dead: false,
        dead_regions: EntityMap::new(),
        carried: FxHashMap::default(),
        loops: FxHashMap::default(),
        nest: None,
        phase: Phase::Widening(0),
        can_narrow: false,
        has_grown: false,
    };
    while let Some(&step) = outline.steps.get(solver.state.step as usize) {
        match step {
            Step::EnterRegion(region) => solver.enter_region(region),
            Step::EnterNode(node) => solver.enter_node(node),
            Step::LeaveRegion(region) => solver.leave_region(region),
            Step::LeaveNode(node) => {
                solver.leave_node(node);
                if solver.needs_another_sweep(node) {
                    solver.state.step = outline.order.point(node);
                    continue;
                }
            }
        }
        solver.state.step += 1;
    }
    let Solver { state, dead_regions, loops, .. } = solver;
    let changes = state.changes.iter().map(|&(value, step, range)| (value.index(), (step, range)));
    Ranges {
        changes: Groups::new(outline.body.values.len(), changes),
        everywhere: state.ranges,
        order: outline.order.clone(),
        is_dead: dead_regions,
        loops,
    }
}

fn join(a: Option<IntRange>, b: Option<IntRange>) -> Option<IntRange> {
    a.into_iter().chain(b).reduce(IntRange::join)
}

impl Solver<'_> {
    fn enter_node(&mut self, node: Node) {
        let at = self.state.outline.body.at(node);
        match at.op() {
            Op::Inst(_) => self.state.transfer(node),
            Op::Exit(..) | Op::Goto(_) => self.is_dead = true,
            Op::Select(_) | Op::Loop(_) => {
                let first_output = self.outputs.len();
                self.frames.push(Frame { was_dead: self.is_dead, mark: 0, first_output, survivors: (0, 0) });
                self.outputs.resize(first_output + at.outputs().len(), None);
                if matches!(at.op(), Op::Loop(_)) {
                    self.enter_loop(node);
                }
            }
            _ => {}
        }
    }

    fn enter_region(&mut self, region: Region) {
        let (Some(owner), Some(frame)) =
            (self.state.outline.body.at(region).parent(), self.frames.last_mut())
        else {
            self.is_dead = false;
            return;
        };
        (frame.mark, self.is_dead) = (self.state.mark(), frame.was_dead);
        if matches!(owner.op(), Op::Select(_)) {
            self.is_dead |=
                self.state.assume((owner.handle(), region.index() - owner.region(0).index())).is_none();
        }
        self.dead_regions[region] = self.is_dead;
    }

    fn leave_region(&mut self, region: Region) {
        let at = self.state.outline.body.at(region);
        let Some(owner) = at.parent() else { return self.state.undo(0) };
        let (mut arm, mut given) = (region.index() - owner.region(0).index(), at.outputs());
        if matches!(owner.op(), Op::Loop(_)) {
            self.repeat(owner.handle());
            self.is_dead = self.is_dead || self.state.assume((owner.handle(), 1)).is_none();
            (arm, given) = (1, given.get(1 + owner.inputs().len()..).unwrap_or_default());
        }
        let frame = self.frames.last_mut().expect("the walk is inside the region's node");
        if !self.is_dead {
            frame.survivors = (frame.survivors.0 + 1, arm);
            for ((joined, &output), &given) in
                self.outputs[frame.first_output..].iter_mut().zip(owner.outputs()).zip(given)
            {
                *joined = join(*joined, passed(&self.state, given, output));
            }
        }
        self.state.undo(frame.mark);
    }

    fn leave_node(&mut self, node: Node) {
        let at = self.state.outline.body.at(node);
        let frame = self.frames.pop().expect("the walk entered this node");
        for (&output, joined) in at.outputs().iter().zip(self.outputs.drain(frame.first_output..)) {
            self.state.define(output, joined);
        }
        self.is_dead = frame.survivors.0 == 0;
        if let ((1, arm), Op::Select(_)) = (frame.survivors, at.op()) {
            self.state.assume((node, arm));
        }
        if self.nest.is_some_and(|(nest, _)| nest == node) && self.next_phase().is_some() {
            self.is_dead = frame.was_dead;
        }
    }

    fn next_phase(&self) -> Option<Phase> {
        match self.phase {
            Phase::Widening(sweep) if self.has_grown => Some(Phase::Widening(sweep + 1)),
            Phase::Widening(_) if self.can_narrow => Some(Phase::Narrowing(1)),
            Phase::Narrowing(sweep) if self.can_narrow && sweep < NARROWING_SWEEPS => {
                Some(Phase::Narrowing(sweep + 1))
            }
            _ => None,
        }
    }

    fn needs_another_sweep(&mut self, node: Node) -> bool {
        let Some((_, change_count)) = self.nest.take_if(|(nest, _)| *nest == node) else { return false };
        let next = self.next_phase();
        (self.phase, self.has_grown, self.can_narrow) = (next.unwrap_or(Phase::Widening(0)), false, false);
        if next.is_some() {
            self.state.changes.truncate(change_count);
        }
        next.is_some()
    }

    fn enter_loop(&mut self, node: Node) {
        let (outline, state) = (self.state.outline, &mut self.state);
        self.nest.get_or_insert((node, state.changes.len()));
        let at = outline.body.at(node);
        let (counters, trip_count) =
            self.loops.entry(node).or_insert_with(|| (Counters::of(outline, node), TripCount::Unknown));
        *trip_count = counters.trip_count(&|value| state.ranges[value]);
        let variables = outline.body.at(at.region(0)).inputs();
        for ((&variable, &start), induction) in variables.iter().zip(at.inputs()).zip(&counters.inductions) {
            let Some(bits) = outline.width(variable) else { continue };
            let carried = self.carried.entry(variable).or_default();
            let counted = induction.and_then(|induction| counted(state, induction, bits, *trip_count));
            carried.start = passed(state, start, variable);
            carried.is_counted = counted.is_some_and(|range| range.is_non_negative() || is_narrow(range));
            let range = match self.phase {
                Phase::Widening(sweep) if sweep >= 2 * WIDENING_SWEEPS => {
                    carried.is_counted = true;
                    None
                }
                Phase::Widening(_) if carried.is_counted => None,
                Phase::Widening(_) => {
                    carried.assumed = join(carried.assumed, carried.start);
                    carried.assumed
                }
                Phase::Narrowing(_) => join(carried.start, carried.next),
            };
            let both = range.zip(counted).and_then(|(range, counted)| range.meet(counted));
            state.define(variable, both.or(range).or(counted));
        }
    }

    /// Takes the loop's back edge.
    fn repeat(&mut self, node: Node) {
        let (outline, state) = (self.state.outline, &mut self.state);
        let (region, mark) = (outline.body.at(outline.body.at(node).region(0)), state.mark());
        let repeats = !self.is_dead && state.assume((node, 0)).is_some();
        for (index, &variable) in region.inputs().iter().enumerate() {
            if let Some(carried) = self.carried.get_mut(&variable) {
                carried.next =
                    repeats.then(|| passed(state, region.outputs()[1 + index], variable)).flatten();
            }
        }
        state.undo(mark);
        for &variable in region.inputs() {
            let (Some(carried), Some(now)) = (self.carried.get_mut(&variable), state.ranges[variable]) else {
                continue;
            };
            let proved = join(carried.start, carried.next);
            self.can_narrow |= proved.and_then(|proved| now.meet(proved)).is_some_and(|both| both != now);
            if let (Phase::Widening(sweep), Some(next), false) =
                (self.phase, carried.next, carried.is_counted)
            {
                let wider = carried.assumed.map_or(next, |assumed| assumed.widen(next, sweep >= 2));
                if carried.assumed != Some(wider) {
                    carried.assumed =
                        Some(if sweep < WIDENING_SWEEPS { wider } else { IntRange::full(now.bits) });
                    self.has_grown = true;
                }
            }
        }
    }
}

/// What `receiver` gets when `given` is passed on to it.
fn passed(state: &State<'_>, given: Value, receiver: Value) -> Option<IntRange> {
    let bits = state.outline.width(receiver).filter(|_| !state.outline.is_placeholder(given, receiver))?;
    Some(state.read(given, bits))
}

/// The values of an induction variable over all rounds.
fn counted(state: &State<'_>, induction: Induction, bits: u32, trip_count: TripCount) -> Option<IntRange> {
    let rounds = trip_count
        .most()
        .map_or(IntRange::full(bits), |count| IntRange::between(bits, 0, i128::from(count) - 1));
    let step = induction.step.range(bits, &|value| state.ranges[value])?;
    Some(state.read(induction.start, bits).add(step.mul(rounds)))
}

/// Whether a range leaves out at least half of all values, or else widening might do better.
fn is_narrow(range: IntRange) -> bool {
    range.signed.1.abs_diff(range.signed.0) >> (range.bits - 1) == 0
}
