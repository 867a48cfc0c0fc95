//! Follows divergence through operands, through the outputs of branches and out of loops.
//!
//! Every value starts as uniform and only ever gets less so. A cause is recorded at that moment, so it names something
//! that was found earlier, and chains of causes end.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::lanes::{self, Operand};
use super::sources::Kind;
use super::temporal::{self, Temporal};
use super::{Cause, Fact, Uniform, Uniformity, arrivals};
use crate::analysis::dataflow::{self, Facts, Forward, Lattice, Placeholders};
use crate::analysis::info::{BodyInfo, Operation, Source};
use crate::analysis::{LaunchBounds, Pointers, Ranges};
use crate::ir::{At, EntityMap, Inst, Node, Op, Origin, Value};
use crate::isa::{StateSpace, mask};

impl Fact {
    pub(super) const UNIFORM: Self = Self::new(Uniform::InBlock, Cause::Unknown);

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

impl Default for Fact {
    fn default() -> Self {
        Self::UNIFORM
    }
}

impl Lattice for Fact {
    fn join(&self, other: &Self) -> Self {
        self.and(*other)
    }
}

struct DivergenceAnalysis<'a> {
    info: &'a BodyInfo<'a>,
    ranges: &'a Ranges,
    pointers: &'a Pointers,
    bounds: &'a LaunchBounds,
    kinds: FxHashMap<Inst, Kind>,
    temporal: Temporal,
    branches: EntityMap<Node, Uniform>,
    invalidated: Vec<Node>,
}

impl Uniformity {
    pub(in crate::analysis) fn with_info(
        info: &BodyInfo<'_>,
        ranges: &Ranges,
        pointers: &Pointers,
        bounds: &LaunchBounds,
    ) -> Self {
        let (body, (kinds, branches, invalidated)) = (info.body, Default::default());
        let temporal = temporal::find(info);
        let mut analysis =
            DivergenceAnalysis { info, ranges, pointers, bounds, kinds, temporal, branches, invalidated };
        let solved = body.is_structured().then(|| dataflow::forward(body, &mut analysis));
        let mut facts = EntityMap::with_len(body.values.len());
        for (value, def) in body.values.iter() {
            facts[value] = Some(match (&solved, def.origin) {
                (Some(solved), Origin::Input(_) | Origin::Output(_)) => solved[value],
                _ => analysis.initial(body.at(value)),
            });
        }
        let DivergenceAnalysis { temporal, branches, .. } = analysis;
        Self { facts, temporal, arrivals: arrivals::find(info, &branches), branches }
    }
}

impl Forward for DivergenceAnalysis<'_> {
    type Fact = Fact;

    fn initial(&mut self, value: At<'_, Value>) -> Fact {
        let divergent = |cause| Fact::new(Uniform::Nowhere, cause);
        match (value.origin(), value.as_var(self.info.cx).map(|var| self.info.cx.var_facts(var))) {
            (_, Some(var)) if var.is_kernel_param => Fact::UNIFORM,
            (_, Some(var)) if var.is_input_param => divergent(Cause::Parameter),
            (_, Some(var)) if matches!(var.space, StateSpace::Local | StateSpace::Param) => {
                divergent(Cause::PrivateAddress)
            }
            (Origin::Const(_), _) => Fact::UNIFORM,
            (Origin::Input(region), _) if region == self.info.body.root() => divergent(Cause::Parameter),
            _ => divergent(Cause::Unknown),
        }
    }

    fn transfer(&mut self, node: At<'_, Node>, facts: &Facts<Fact>, outputs: &mut [Fact]) {
        let fact = match node.op() {
            Op::Inst(inst) if !outputs.is_empty() => self.instruction(node, inst, facts),
            _ => Fact::new(Uniform::Nowhere, Cause::Instruction),
        };
        self.give(node, fact, outputs);
    }

    fn copy(&mut self, from: Value, to: Value, facts: &Facts<Fact>) -> Fact {
        self.sharpen(to, Fact { cause: Cause::Operand(from), ..facts[from] })
    }

    fn placeholders(&self) -> Option<&Placeholders> {
        Some(&self.info.placeholders)
    }

    fn control_dependence(&mut self, at: At<'_, Node>, facts: &Facts<Fact>, outputs: &mut [Fact]) {
        let (node, uniform) = (at.handle(), self.read(at.condition(), at.handle(), facts).uniform);
        self.branches[node] = uniform;
        if let Some(nest) = self.temporal.note(node, uniform) {
            let first = self.invalidated.len();
            self.invalidated.extend(self.info.body.at(nest).subtree().map(At::handle));
            self.invalidated[first..].reverse();
        }
        let cause = if at.as_loop().is_some() { Cause::LoopExit(node) } else { Cause::Branch(node) };
        self.give(at, Fact::new(uniform, cause), outputs);
    }

    fn next_invalidated(&mut self) -> Option<Node> {
        self.invalidated.pop()
    }
}

impl DivergenceAnalysis<'_> {
    fn give(&self, node: At<'_, Node>, fact: Fact, outputs: &mut [Fact]) {
        outputs.iter_mut().set_from(node.outputs().iter().map(|&output| self.sharpen(output, fact)));
    }

    /// Lanes cannot differ in bits that are known.
    fn sharpen(&self, value: Value, fact: Fact) -> Fact {
        match self.ranges.of_value(value) {
            _ if fact.uniform == Uniform::InBlock => Fact::UNIFORM,
            Some(range) if range.as_constant().is_some() => Fact::UNIFORM,
            Some(range) => {
                let varying = mask(range.bits().min(fact.lane_bits.into()));
                fact.with_lane_bits(
                    64 - (varying & !(range.known_zeros() | range.known_ones())).leading_zeros(),
                )
            }
            None => fact,
        }
    }

    fn read(&self, value: Value, node: Node, facts: &Facts<Fact>) -> Fact {
        let operand = Fact { cause: Cause::Operand(value), ..facts[value] };
        let temporal = self.temporal.at(value, node);
        temporal.map_or(operand, |it| operand.and(Fact::new(it.uniform, Cause::Branch(it.branch))))
    }

    fn instruction(&mut self, at: At<'_, Node>, inst: Inst, facts: &Facts<Fact>) -> Fact {
        let (cx, node, inputs) = (self.info.cx, at.handle(), at.inputs());
        let kind = *self.kinds.entry(inst).or_insert_with(|| Kind::of(cx, &cx[inst], self.bounds));
        let own = |uniform| Fact::new(uniform, Cause::Instruction);
        let all = |inputs: &[Value]| {
            let read = inputs.iter().map(|&input| self.read(input, node, facts));
            read.fold(Fact::UNIFORM, Fact::and).with_lane_bits(64)
        };
        match kind {
            Kind::Computes(source) => {
                let fact = source.and(all(inputs));
                let operation = self.info.operation(node).filter(|_| fact.uniform == Uniform::Nowhere);
                fact.with_lane_bits(
                    operation.and_then(|it| self.lane_bits(it, source, node, facts)).unwrap_or(64),
                )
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
        }
    }

    /// In how many low bits the lanes' results can differ. `source` is the fact of a special register that it reads.
    fn lane_bits(&self, operation: &Operation, source: Fact, node: Node, facts: &Facts<Fact>) -> Option<u32> {
        lanes::lane_bits(operation, |index| {
            let (fact, bits) = match operation.sources[index]? {
                Source::Value(value) | Source::Not(value) => {
                    (self.read(value, node, facts), self.info.width(value).unwrap_or(operation.bits))
                }
                Source::Special(..) => (source, operation.bits),
            };
            let range = operation.value(index).and_then(|value| self.ranges.at(value, node));
            Some(Operand { lane_bits: fact.lane_bits.into(), range })
                .filter(|it| it.lane_bits < bits.min(operation.bits))
        })
    }
}
