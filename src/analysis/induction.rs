//! Induction variables, as in scalar evolution (SCEV): the values that a loop advances by a fixed step, and the tests
//! that end the loop by them.

use super::info::{BodyInfo, Edge, Operator::Basic};
use super::{Affine, AffineTerm, IntRange, TripCount};
use crate::ir::{LoopView, Node, Origin, Value};
use crate::isa::BasicOp::{And, Not, Or};
use crate::isa::Comparison;

/// How many additions, or how many parts of a condition, are followed from one value.
const MOST_STEPS: usize = 128;

/// `constant + factor × value`, where the value does not change in the loop.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Increment {
    /// The constant, sign-extended from the variable's width.
    pub constant: i64,
    /// The value and its factor, if there is one.
    pub scaled: Option<(Value, i64)>,
}

/// An input of a loop's body that is `start + iteration × step`, wrapped, in iterations counted from 0.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Induction {
    /// The input of the body.
    pub variable: Value,
    /// Its value in the first iteration.
    pub start: Value,
    /// What each iteration adds.
    pub step: Increment,
}

/// A loop repeats only while `variable + offset` compares so with `bound`.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoopBound {
    /// The variable that is tested.
    pub induction: Induction,
    /// What has been added to it by then: the step, for a test at the end of the body.
    pub offset: Increment,
    /// How it is compared.
    pub comparison: Comparison,
    /// Whether it is compared as a signed number.
    pub is_signed: bool,
    /// A value that does not change in the loop.
    pub bound: Value,
    /// Whether the loop also repeats whenever the comparison holds, unless the thread leaves the function.
    pub is_only_test: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Counters {
    /// By the index of the loop's input.
    pub inductions: Vec<Option<Induction>>,
    pub bounds: Vec<LoopBound>,
}

struct Finder<'a> {
    info: &'a BodyInfo<'a>,
    node: Node,
    /// The edges that a thread has taken if it repeats.
    edges: &'a [Edge],
}

impl Counters {
    pub fn of(info: &BodyInfo<'_>, looped: LoopView<'_>) -> Self {
        let node = looped.node().handle();
        if info.arms_that_end(node).next().is_none() {
            return Self { inductions: vec![None; looped.carried().len()], bounds: Vec::new() };
        }
        let edges = info.edges_implied_by((node, 0));
        let finder = Finder { info, node, edges: &edges };
        let inductions = looped.carried().map(|carried| {
            let (variable, step) = finder.split(carried.next)?;
            (variable == carried.inside).then_some(Induction { variable, start: carried.initial, step })
        });
        let mut counters = Self { inductions: inductions.collect(), bounds: Vec::new() };
        let edges_out = info.edges_implied_by((node, 1));
        for &(tester, arm) in &edges {
            let is_only_test = edges_out.contains(&(tester, arm ^ 1));
            if let Some((predicate, holds)) = info.predicate_of((tester, arm)) {
                finder.add_bounds(predicate, holds, is_only_test, &mut counters);
            }
        }
        counters
    }

    /// How often the body starts, given the ranges of what does not change in the loop.
    pub fn trip_count(&self, range_of: &impl Fn(Value) -> Option<IntRange>) -> TripCount {
        let counts =
            self.bounds.iter().filter_map(|bound| Some((bound.repeats(range_of)?, bound.is_only_test)));
        match counts.min_by_key(|&((_, most), _)| most) {
            Some(((_, u64::MAX), _)) | None => TripCount::Unknown,
            Some(((least, most), is_only_test)) => match if is_only_test { least } else { 0 } {
                least if least == most => TripCount::Exactly(most + 1),
                least => TripCount::Between(least + 1, most + 1),
            },
        }
    }
}

impl Finder<'_> {
    /// `value` as an input of the loop's body plus something that does not change.
    fn split(&self, value: Value) -> Option<(Value, Increment)> {
        let BodyInfo { cx, body, .. } = *self.info;
        let is_inside = |value| self.info.is_inside(value, self.node);
        let leaf = |value: Value| {
            let original = || Some(self.info.original(value, self.edges)).filter(|&it| is_inside(it));
            Some(Affine::leaf(cx, body.at(self.invariant(value).or_else(original)?)))
        };
        let (bits, mut rest) = (self.info.width(value).filter(|&bits| bits > 1)?, leaf(value)?);
        // Each instruction of the loop is replaced by its form, until only inputs of the body and invariants are left.
        for _ in 0..MOST_STEPS {
            let is_made_inside = |value: Value| is_inside(value) && body.at(value).maker().is_some();
            let next = rest
                .terms()
                .iter()
                .find(|it| matches!(it.0, AffineTerm::Value(value) if is_made_inside(value)));
            let Some(&(term @ AffineTerm::Value(value), scale)) = next else { break };
            let form = Affine::of_expr(cx, body, body.at(value).expr(cx)?, leaf)?;
            rest = rest.plus(&form.plus(&Affine::term(bits, term), -1), scale);
        }
        let (header, mut variable, mut scaled) = (Origin::Input(body.at(self.node).region(0)), None, None);
        for &(term, scale) in rest.terms() {
            match term {
                AffineTerm::Value(value) if !is_inside(value) && scaled.is_none() => {
                    scaled = Some((value, scale))
                }
                AffineTerm::Value(value)
                    if body.at(value).origin() == header && scale == 1 && variable.is_none() =>
                {
                    variable = Some(value);
                }
                _ => return None,
            }
        }
        Some((variable?, Increment { constant: rest.constant(), scaled }))
    }

    /// A constant or a value from before the loop that is equal to `value`.
    fn invariant(&self, value: Value) -> Option<Value> {
        let (info, original) = (self.info, self.info.original(value, self.edges));
        let is_fixed = |value: &Value| {
            !info.is_inside(*value, self.node) && info.body.at(*value).origin() != Origin::Undef
        };
        let constant = Some(original).filter(|&it| info.body.at(it).as_literal(info.cx).is_some());
        // The original may be in an earlier region, where the loop cannot see it.
        let copies = std::iter::successors(Some(value), |&copy| info.maker(copy)?.copied());
        constant.or_else(|| copies.take(MOST_STEPS).find(is_fixed))
    }

    fn add_bounds(&self, predicate: Value, holds: bool, is_only_test: bool, counters: &mut Counters) {
        let mut pending = vec![(predicate, holds, is_only_test)];
        for _ in 0..MOST_STEPS {
            let Some((predicate, holds, is_only_test)) = pending.pop() else { break };
            let predicate = self.info.original(predicate, self.edges);
            let Some(operation) = self.info.maker(predicate) else { continue };
            let operand = |index: usize, holds: bool, is_only_test: bool| {
                let (value, holds) = operation.sources[index]?.predicate(holds)?;
                Some((value, holds, is_only_test))
            };
            match operation.operator {
                Basic(Not) => pending.extend(operand(0, !holds, is_only_test)),
                Basic(op @ (And | Or)) if (op == And) == holds => {
                    pending.extend([0, 1].into_iter().filter_map(|index| operand(index, holds, false)));
                }
                _ if let Some(comparison) = operation.implied_comparison(predicate, holds) => {
                    pending.extend(operand(2, holds, false));
                    let bound = |tested: usize, comparison: Comparison| {
                        let (variable, offset) = self.split(operation.value(tested)?)?;
                        let mut inductions = counters.inductions.iter().flatten();
                        Some(LoopBound {
                            induction: *inductions.find(|it| it.variable == variable)?,
                            offset,
                            comparison,
                            is_signed: operation.is_signed,
                            bound: self.invariant(operation.value(1 - tested)?)?,
                            is_only_test: is_only_test && operation.combine.is_none(),
                        })
                    };
                    let found = bound(0, comparison).or_else(|| bound(1, comparison.swapped()));
                    counters.bounds.extend(found);
                }
                _ => {}
            }
        }
    }
}

impl Increment {
    pub(super) fn range(self, bits: u32, range_of: &impl Fn(Value) -> Option<IntRange>) -> Option<IntRange> {
        let constant = |value: i64| IntRange::constant(bits, value as u64);
        let Some((value, factor)) = self.scaled else { return Some(constant(self.constant)) };
        let value = range_of(value).filter(|range| range.bits() == bits)?;
        Some(value.mul(constant(factor)).add(constant(self.constant)))
    }
}

impl LoopBound {
    /// The fewest and the most times that the comparison holds before it first fails.
    fn repeats(&self, range_of: &impl Fn(Value) -> Option<IntRange>) -> Option<(u64, u64)> {
        let start = range_of(self.induction.start)?;
        let bits = start.bits();
        let bound = range_of(self.bound).filter(|range| range.bits() == start.bits())?;
        let (first, step) =
            (start.add(self.offset.range(bits, range_of)?), self.induction.step.range(bits, range_of)?);
        if first.compare(self.comparison, self.is_signed, &bound) == Some(false) {
            return Some((0, 0));
        }
        let is_exact = [first, step, bound].iter().all(|range| range.as_constant().is_some());
        let (slowest, fastest) = step.interval(true);
        let is_rising = slowest > 0;
        let (slowest, fastest) = if is_rising { (slowest, fastest) } else { (-fastest, -slowest) };
        if slowest <= 0 {
            return None;
        }
        // Mirrored, a falling variable rises.
        let ends = |range: IntRange| {
            let (least, greatest) = range.interval(self.is_signed);
            if is_rising { (least, greatest) } else { (-greatest, -least) }
        };
        let margin = match if is_rising { self.comparison } else { self.comparison.swapped() } {
            Comparison::Lt => 1,
            Comparison::Le => 0,
            Comparison::Eq => return Some((is_exact.into(), 1)),
            Comparison::Ne if slowest == fastest => {
                let (distance, step) =
                    (if is_rising { bound.sub(first) } else { first.sub(bound) }, slowest as u64);
                let is_met = match distance.as_constant() {
                    Some(distance) => distance % step == 0,
                    None => step.is_power_of_two() && distance.trailing_zeros() >= step.trailing_zeros(),
                };
                return is_met
                    .then_some((distance.unsigned().start() / step, distance.unsigned().end() / step));
            }
            _ => return None,
        };
        let repeats =
            |first: i128, bound: i128, step: i128| ((bound - margin - first).div_euclid(step) + 1).max(0);
        let (least, most) =
            (repeats(ends(first).1, ends(bound).0, fastest), repeats(ends(first).0, ends(bound).1, slowest));
        let first_failing =
            if is_exact { ends(first).0 + most * slowest } else { ends(bound).1 - margin + fastest };
        (first_failing <= ends(IntRange::full(bits)).1)
            .then_some((u64::try_from(least).ok()?, u64::try_from(most).ok()?))
    }
}
