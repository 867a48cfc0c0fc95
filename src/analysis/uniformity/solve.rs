//! Follows divergence through operands, through the outputs of branches and out of loops.
//!
//! Every value starts as uniform and only ever gets less so. A cause is recorded at that moment, so it names something
//! that was found earlier, and chains of causes end.

use rustc_hash::FxHashMap;

use super::sources::Kind;
use super::{Cause, Divergence, Fact, Uniform, Uniformity, strays};
use crate::analysis::outline::{Lap, Operation, Operator, Outline, Part, Source};
use crate::analysis::{IntRange, LaunchBounds, Pointers, Ranges};
use crate::context::EntityMap;
use crate::ir::{At, ConstKind, Exit, Inst, Node, Op, Origin, Step, Value};
use crate::isa::{Comparison, StateSpace, mask};

impl Fact {
    pub(super) const UNIFORM: Self = Self::new(Uniform::InBlock, Cause::Unknown);
    const UNKNOWN: Self = Self::new(Uniform::Nowhere, Cause::Unknown);

    pub(super) const fn new(uniform: Uniform, cause: Cause) -> Self {
        Self { uniform, lane_bits: if matches!(uniform, Uniform::Nowhere) { 64 } else { 0 }, cause }
    }

    /// The weaker of the two; of equals, the first.
    pub(super) fn and(self, other: Self) -> Self {
        let weaker = if other.uniform < self.uniform { other } else { self };
        Self { lane_bits: self.lane_bits.max(other.lane_bits), ..weaker }
    }

    fn with_lane_bits(self, lane_bits: u32) -> Self {
        match self.uniform {
            Uniform::Nowhere if lane_bits == 0 => Self::new(Uniform::InWarp, self.cause),
            Uniform::Nowhere => Self { lane_bits: lane_bits.min(64) as u8, ..self },
            _ => self,
        }
    }
}

struct Solver<'a> {
    outline: &'a Outline<'a>,
    ranges: &'a Ranges,
    pointers: &'a Pointers,
    bounds: &'a LaunchBounds,
    kinds: FxHashMap<Inst, Kind>,
    is_stray: EntityMap<Node, bool>,
    /// The least uniform branch of the current nest, if that has strays.
    nest: Option<(Node, Divergence)>,
    result: Uniformity,
}

pub(super) fn solve(
    outline: &Outline<'_>,
    ranges: &Ranges,
    pointers: &Pointers,
    bounds: &LaunchBounds,
) -> Uniformity {
    let Outline { cx, body, .. } = *outline;
    let mut result = Uniformity { facts: EntityMap::with_len(body.values.len()), ..Uniformity::default() };

    for (value, def) in body.values.iter() {
        result.facts[value] = Some(match (def.origin, body.at(value).as_const(cx)) {
            (_, Some(&ConstKind::Var(var))) => match cx.var_facts(var) {
                facts if facts.is_kernel_param => Fact::UNIFORM,
                facts if facts.is_input_param => Fact::new(Uniform::Nowhere, Cause::Parameter),
                facts if matches!(facts.space, StateSpace::Local | StateSpace::Param) => {
                    Fact::new(Uniform::Nowhere, Cause::PrivateAddress)
                }
                _ => Fact::UNIFORM,
            },
            (Origin::Const(_), _) => Fact::UNIFORM,
            (Origin::Input(region), _) if region == body.root() => {
                Fact::new(Uniform::Nowhere, Cause::Parameter)
            }
            (Origin::Input(_) | Origin::Output(_), _) if body.is_structured() => Fact::UNIFORM,
            _ => Fact::UNKNOWN,
        });
    }
    if body.is_structured() {
        let (kinds, is_stray) = (FxHashMap::default(), strays::find(outline));
        let mut solver = Solver { outline, ranges, pointers, bounds, kinds, is_stray, nest: None, result };
        outline.sweep(|step, lap| solver.step(step, lap));
        result = solver.result;
    }
    find_arrivals(outline, &mut result);
    result
}

impl Solver<'_> {
    /// Says whether the nest needs another lap.
    fn step(&mut self, step: Step, lap: Lap) -> bool {
        let (outline, body) = (self.outline, self.outline.body);
        match step {
            Step::EnterNode(node) => {
                if lap.nest == Some(node) && lap.is_first() {
                    self.begin_nest(node);
                }
                if self.is_stray[node] {
                    self.result.strays[node] = self.nest.map(|(_, weakest)| weakest);
                }
                let at = body.at(node);
                match at.op() {
                    Op::Inst(inst) if !at.outputs().is_empty() => self.instruction(at, inst),
                    Op::Call { .. } => {
                        self.lower_all(at.outputs(), Fact::new(Uniform::Nowhere, Cause::Instruction))
                    }
                    Op::Loop(_) => {
                        let variables = body.at(at.region(0)).inputs();
                        if lap.is_last() {
                            self.lower_all(variables, Fact::UNKNOWN);
                            self.nest.iter_mut().for_each(|(_, weakest)| weakest.uniform = Uniform::Nowhere);
                        }
                        self.pass(at.inputs(), variables);
                    }
                    _ => {}
                }
                false
            }
            Step::LeaveNode(node) => {
                let at = body.at(node);
                let uniform = self.read(at.condition(), node).uniform;
                self.result.branches[node] = uniform;
                let is_loop = matches!(at.op(), Op::Loop(_));
                let control =
                    Fact::new(uniform, if is_loop { Cause::LoopExit(node) } else { Cause::Branch(node) });
                for (index, &output) in at.outputs().iter().enumerate() {
                    let mut first = None;
                    for (_, given) in outline.givers(node, index) {
                        let depends = *first.get_or_insert(given) != given
                            || (is_loop && outline.is_inside(given, node));
                        self.lower(
                            output,
                            self.operand(given).and(if depends { control } else { Fact::UNIFORM }),
                        );
                    }
                }
                let mut is_changed = false;
                if let Some((_, weakest)) = self.nest.as_mut().filter(|(nest, _)| lap.nest == Some(*nest)) {
                    is_changed = uniform < weakest.uniform;
                    if is_changed {
                        *weakest = Divergence { uniform, branch: node };
                    }
                }
                let region = body.at(at.region(0));
                is_changed | (is_loop && self.pass(&region.outputs()[1..], region.inputs()))
            }
            _ => false,
        }
    }

    fn begin_nest(&mut self, nest: Node) {
        let (outline, body) = (self.outline, self.outline.body);
        let has_strays = outline.nodes_in(nest).any(|node| self.is_stray[node]);
        self.nest = has_strays.then_some((nest, Divergence { uniform: Uniform::InBlock, branch: nest }));
        for node in outline.nodes_in(nest).filter(|_| has_strays).map(|node| body.at(node)) {
            let outputs = node.outputs().iter().filter(|_| node.handle() != nest);
            outputs
                .chain(node.regions().flat_map(|region| region.inputs()))
                .for_each(|&value| self.result.nests[value] = Some(nest));
        }
    }

    fn pass(&mut self, given: &[Value], receivers: &[Value]) -> bool {
        let mut is_changed = false;
        for (&given, &receiver) in given.iter().zip(receivers) {
            is_changed |=
                !self.outline.is_placeholder(given, receiver) && self.lower(receiver, self.operand(given));
        }
        is_changed
    }

    fn lower_all(&mut self, values: &[Value], fact: Fact) {
        values.iter().for_each(|&value| _ = self.lower(value, fact));
    }

    fn lower(&mut self, value: Value, mut fact: Fact) -> bool {
        if fact.uniform == Uniform::InBlock {
            return false;
        }
        if let Some(range) = self.ranges.of_value(value) {
            if range.as_constant().is_some() {
                return false;
            }
            let unknown =
                !(range.known_zeros() | range.known_ones()) & mask(range.bits().min(fact.lane_bits.into()));
            fact = fact.with_lane_bits(64 - unknown.leading_zeros());
        }
        let old = self.result.facts[value];
        self.result.facts[value] = old.map(|old| old.and(fact));
        old != self.result.facts[value]
    }

    fn operand(&self, value: Value) -> Fact {
        Fact { cause: Cause::Operand(value), ..self.result.facts[value].unwrap_or(Fact::UNKNOWN) }
    }

    fn read(&self, value: Value, node: Node) -> Fact {
        let stray = self.result.stray_use(value, node);
        self.operand(value)
            .and(stray.map_or(Fact::UNIFORM, |it| Fact::new(it.uniform, Cause::Branch(it.branch))))
    }

    fn instruction(&mut self, at: At<'_, Node>, inst: Inst) {
        let (cx, node, inputs) = (self.outline.cx, at.handle(), at.inputs());
        let kind = *self.kinds.entry(inst).or_insert_with(|| Kind::of(cx, &cx[inst], self.bounds));
        let own = |uniform| Fact::new(uniform, Cause::Instruction);
        let all = |inputs: &[Value]| {
            inputs
                .iter()
                .fold(Fact::UNIFORM, |all, &input| all.and(self.read(input, node)))
                .with_lane_bits(64)
        };
        let fact = match kind {
            Kind::Computes(source) => {
                let fact = source.and(all(inputs));
                let operation = self.outline.operation(node).filter(|_| fact.uniform == Uniform::Nowhere);
                fact.with_lane_bits(operation.and_then(|it| self.lane_bits(it, source, node)).unwrap_or(64))
            }
            Kind::Loads { is_ordered, is_read_only } => {
                let pointer = self.pointers.accesses_of(node).first().map(|access| access.pointer());
                all(inputs).and(match pointer.and_then(|pointer| pointer.space()) {
                    // The address of a parameter that is not a kernel's is divergent already.
                    Some(StateSpace::Const | StateSpace::Param) => Fact::UNIFORM,
                    Some(StateSpace::Global) if is_read_only => Fact::UNIFORM,
                    Some(StateSpace::Global | StateSpace::Shared) if is_ordered => own(Uniform::InWarp),
                    Some(StateSpace::Global | StateSpace::Shared) => own(Uniform::InBlockUnlessRacing),
                    _ => own(Uniform::Nowhere),
                })
            }
            Kind::Gathers => own(Uniform::InWarp).and(all(&inputs[inputs.len().saturating_sub(1)..])),
            Kind::ReadsLane => {
                let clamp = inputs.get(2).and_then(|&clamp| self.ranges.of_value(clamp)?.as_constant());
                match clamp.is_some_and(|clamp| clamp & 0x1f1f == 0x1f) {
                    true => own(Uniform::InWarp).and(all(&inputs[1..])),
                    false => own(Uniform::Nowhere),
                }
            }
            Kind::ReducesBlock => all(&inputs[..1]),
        };
        self.lower_all(at.outputs(), fact);
    }

    /// In how many low bits the lanes' results can differ, for arithmetic on the index of a thread.
    fn lane_bits(&self, operation: &Operation, source: Fact, node: Node) -> Option<u32> {
        let lane_bits = |index: usize| {
            let bits = match operation.sources[index]? {
                Source::Value(value) | Source::Not(value) => self.read(value, node).lane_bits,
                Source::Special(..) => source.lane_bits,
            };
            Some(u32::from(bits)).filter(|&bits| bits < operation.bits)
        };
        let range = |index: usize| self.ranges.at(operation.value(index)?, node);
        // Beside a uniform multiple of 2^k, the low k bits carry nothing into the others.
        let beside = |varying: usize, zeros: u32| lane_bits(varying).filter(|&bits| bits <= zeros);
        let uniform = |index: usize| range(index).filter(|_| lane_bits(index) == Some(0));
        let zeros = |index: usize| uniform(index).map(|range| range.trailing_zeros());
        let power = |range: IntRange| range.as_constant().filter(|it| it.is_power_of_two()).map(u64::ilog2);
        match operation.operator {
            // A sign that differs between lanes fills the rest of a wider register.
            Operator::Convert(to) if to.is_signed() => lane_bits(0).filter(|&bits| bits < to.bits()),
            Operator::Copy | Operator::Convert(_) | Operator::Not => lane_bits(0),
            Operator::Logic(_) => Some(lane_bits(0)?.max(lane_bits(1)?)),
            Operator::Add => (0..2).find_map(|index| beside(index, zeros(1 - index)?)),
            Operator::Mul(Part::Low) if operation.sources[2].is_some() => beside(2, zeros(0)? + zeros(1)?),
            Operator::Shl => Some(lane_bits(0)?.saturating_add(range(1)?.as_constant()? as u32)),
            Operator::Shr => Some(lane_bits(0)?.saturating_sub(range(1)?.as_constant()? as u32)),
            Operator::Div if range(0)?.is_non_negative() => {
                Some(lane_bits(0)?.saturating_sub(power(range(1)?)?))
            }
            Operator::Compare(comparison, None) => {
                let free_bits = match comparison {
                    Comparison::Lt | Comparison::Ge => zeros(1)?,
                    Comparison::Le | Comparison::Gt => uniform(1)?.known_ones().trailing_ones(),
                    Comparison::Eq | Comparison::Ne => return None,
                };
                beside(0, free_bits).map(|_| 0)
            }
            _ => None,
        }
    }
}

/// Finds for each node the least uniform branch that decides whether a thread gets to it.
fn find_arrivals(outline: &Outline<'_>, result: &mut Uniformity) {
    let weaker =
        |a: Option<Divergence>, b: Option<Divergence>| a.into_iter().chain(b).min_by_key(|it| it.uniform);
    let at_branch = |result: &Uniformity, branch: Node| {
        Some(Divergence { uniform: result.branches[branch], branch })
            .filter(|it| it.uniform < Uniform::InBlock)
    };
    let body = outline.body;
    if !body.is_structured() {
        let branch = body.nodes().find(|node| node.tested().is_some());
        let divergence = branch.and_then(|branch| at_branch(result, branch.handle()));
        return body.nodes().for_each(|node| result.arrivals[node.handle()] = divergence);
    }
    // For each open branch: the divergence before it, and that of the exits in it so far.
    let mut open: Vec<(Option<Divergence>, Option<Divergence>)> = Vec::new();
    let mut current = None;
    outline.sweep(|step, lap| {
        match step {
            Step::EnterNode(node) => {
                result.arrivals[node] = weaker(result.arrivals[node], current);
                match (body.at(node).op(), open.last_mut()) {
                    (Op::Select(_) | Op::Loop(_), _) => open.push((current, None)),
                    (Op::Exit(Exit::Return | Exit::Thread, _), Some((_, exits))) => {
                        *exits = weaker(*exits, current)
                    }
                    _ => {}
                }
            }
            Step::EnterRegion(region) => {
                if let (Some(owner), Some(&(before, _))) = (body.at(region).parent(), open.last()) {
                    current = weaker(before, at_branch(result, owner.handle()));
                }
            }
            Step::LeaveNode(node) => {
                let (before, exits) = open.pop().expect("the walk entered this node");
                current = weaker(before, exits);
                open.last_mut().into_iter().for_each(|(_, outer)| *outer = weaker(*outer, exits));
                // Threads that leave in one round are missing from the next.
                return lap.nest == Some(node) && lap.is_first() && current != before;
            }
            Step::LeaveRegion(_) => {}
        }
        false
    });
}
