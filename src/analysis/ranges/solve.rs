//! Ranges as a flow-sensitive analysis for the solver. Trip counts bound induction variables, and the rest is widened.

use rustc_hash::FxHashMap;

use super::transfer::{Operands, read};
use super::{IntRange, RangeFacts};
use crate::analysis::alignment::align_bits;
use crate::analysis::dataflow::{Bound, Forward, Lattice, Placeholders};
use crate::analysis::induction::Counters;
use crate::analysis::info::{BodyInfo, Operator};
use crate::analysis::{LaunchBounds, TripCount};
use crate::ir::{At, ConstKind, LoopView, Node, Value};
use crate::isa::StateSpace::{Const, Global, Local, Shared};

/// A range that still grows after this many iterations is given up.
const MOST_WIDENINGS: u32 = 5;

impl Lattice for Option<IntRange> {
    fn join(&self, other: &Self) -> Self {
        self.iter().chain(other).copied().reduce(IntRange::join)
    }

    fn widen(&self, next: &Self, count: u32) -> Self {
        let Some((range, next)) = self.zip(*next) else { return self.or(*next) };
        let wider = range.widen(next, count >= 2);
        Some(if wider == range || count < MOST_WIDENINGS { wider } else { IntRange::full(range.bits) })
    }

    fn meet(&self, other: &Self) -> Self {
        self.zip(*other).and_then(|(a, b)| a.meet(b)).or(*self)
    }
}

pub(super) struct RangeAnalysis<'a> {
    pub info: &'a BodyInfo<'a>,
    pub bounds: &'a LaunchBounds,
    pub loops: FxHashMap<Node, (Counters, TripCount)>,
}

impl RangeAnalysis<'_> {
    pub fn operands<'a>(&'a self, facts: &'a RangeFacts) -> Operands<'a> {
        Operands { info: self.info, bounds: self.bounds, facts }
    }
}

impl Forward for RangeAnalysis<'_> {
    type Fact = Option<IntRange>;
    const IS_FLOW_SENSITIVE: bool = true;

    fn initial(&mut self, value: At<'_, Value>) -> Self::Fact {
        let (cx, bits) = (self.info.cx, self.info.width(value.handle())?);
        Some(match value.as_const(cx) {
            Some(ConstKind::Int(_)) if let Some(number) = value.as_bits(cx) => {
                IntRange::constant(bits, number)
            }
            Some(&ConstKind::Var(var))
                if matches!(cx.var_facts(var).space, Global | Shared | Local | Const) =>
            {
                IntRange::constant(bits, 0).with_only_low_bits(align_bits(cx, var))
            }
            _ => IntRange::full(bits),
        })
    }

    fn transfer(&mut self, node: At<'_, Node>, facts: &RangeFacts, outputs: &mut [Self::Fact]) {
        let Some(operation) = self.info.operation(node.handle()) else { return };
        for (&output, fact) in node.outputs().iter().zip(outputs) {
            let Some(full) = fact else { continue };
            if operation.operator == Operator::Load && operation.bits >= full.bits {
                continue;
            }
            let index = usize::from(operation.results[1] == Some(output));
            let result = self.operands(facts).result(operation, index, full.bits);
            *full = result.filter(|range| range.bits == full.bits).unwrap_or(*full);
        }
    }

    fn copy(&mut self, from: Value, to: Value, facts: &RangeFacts) -> Self::Fact {
        Some(read(facts, from, self.info.width(to)?))
    }

    fn placeholders(&self) -> Option<&Placeholders> {
        Some(&self.info.placeholders)
    }

    fn assume(&mut self, node: At<'_, Node>, arm: usize, facts: &mut RangeFacts) -> bool {
        self.assume_edge((node.handle(), arm), facts).is_some()
    }

    fn bound(&mut self, of: LoopView<'_>, index: usize, facts: &RangeFacts) -> Option<Bound<Self::Fact>> {
        let entry = self.loops.entry(of.node().handle());
        let (counters, trip_count) =
            entry.or_insert_with(|| (Counters::of(self.info, of), TripCount::Unknown));
        if index == 0 {
            *trip_count = counters.trip_count(&|value| facts[value]);
        }
        let induction = counters.inductions[index]?;
        let bits = self.info.width(induction.variable)?;
        let iterations = trip_count
            .most()
            .map_or(IntRange::full(bits), |count| IntRange::between(bits, 0, i128::from(count) - 1));
        let step = induction.step.range(bits, &|value| facts[value])?;
        let range = read(facts, induction.start, bits).add(step.mul(iterations));
        // Unless it leaves out at least half of all values, widening might do better.
        let is_tight = range.is_non_negative() || range.signed.1.abs_diff(range.signed.0) >> (bits - 1) == 0;
        Some(if is_tight { Bound::Tight(Some(range)) } else { Bound::Loose(Some(range)) })
    }
}
