//! Refines ranges by the edge that a thread takes: the tested value, and then, backwards, what it was computed from.

use smallvec::SmallVec;

use super::solve::RangeAnalysis;
use super::transfer::{Operands, read};
use super::{IntRange, RangeFacts};
use crate::analysis::info::{Edge, Operation, Operator::Basic, Source};
use crate::ir::{Origin, Test, Value};
use crate::isa::{BasicOp::*, Comparison, Logic};

/// How many values one test may narrow.
const MOST_STEPS: usize = 48;

type Implied = SmallVec<[(Value, IntRange); 4]>;

impl RangeAnalysis<'_> {
    /// Adds all that follows from taking `edge`. `None` if no thread can.
    pub fn assume_edge(&self, edge: Edge, facts: &mut RangeFacts) -> Option<()> {
        let edges = self.info.edges_implied_by(edge);
        edges.iter().rev().try_for_each(|&edge| self.assume_test(edge, facts))?;
        // Each implied edge also settles which arm gave the outputs of its node.
        for &(node, arm) in edges[1..].iter().rev() {
            let Some((_, region)) = self.info.arms_that_end(node).find(|it| it.0 == arm) else { continue };
            for given in region.yields().take(MOST_STEPS) {
                if let Some(range) = facts[given.value] {
                    // What is only passed on may be undefined, so a contradiction proves nothing.
                    self.narrow(given.after, range, facts);
                }
            }
        }
        Some(())
    }

    /// Adds that `value` is in `range`, and says whether that is news. `None` if it cannot be.
    fn narrow(&self, value: Value, range: IntRange, facts: &mut RangeFacts) -> Option<bool> {
        let Some(old) = facts[value].filter(|old| old.bits == range.bits) else { return Some(false) };
        let new = old.meet(range)?;
        // An undefined value may have other bits at its next use.
        let is_news = new != old && self.info.body.at(value).origin() != Origin::Undef;
        if is_news {
            facts.refine(value, Some(new));
        }
        Some(is_news)
    }

    fn assume_test(&self, (node, arm): Edge, facts: &mut RangeFacts) -> Option<()> {
        let at = self.info.body.at(node);
        let (tested, word) = (at.condition(), |number: u32| IntRange::constant(32, number.into()));
        let range = match at.test()? {
            Test::If => IntRange::constant(1, u64::from(arm == 0)),
            Test::IfNot => IntRange::constant(1, u64::from(arm != 0)),
            Test::InRange(range) => {
                let (selector, first, last) =
                    (read(facts, tested, 32), word(*range.start()), word(*range.end()));
                let side = |comparison, end| selector.satisfying(comparison, false, end);
                match arm {
                    0 => side(Comparison::Ge, first)?.satisfying(Comparison::Le, false, last)?,
                    _ => [side(Comparison::Lt, first), side(Comparison::Gt, last)]
                        .into_iter()
                        .flatten()
                        .reduce(IntRange::join)?,
                }
            }
            Test::Switch(table) if table.len() <= 4 * MOST_STEPS => {
                let index = read(facts, tested, 32);
                let entries =
                    (0..).zip(table).filter(|&(at, &to)| to as usize == arm && index.contains(at.into()));
                entries.map(|(at, _): (u32, _)| word(at)).reduce(IntRange::join)?
            }
            Test::Switch(table) => IntRange::between(32, 0, table.len() as i128 - 1),
        };
        let mut implied = Implied::from_elem((tested, range), 1);
        for _ in 0..MOST_STEPS {
            let Some((value, range)) = implied.pop() else { break };
            if self.narrow(value, range, facts)?
                && let Some(operation) = self.info.maker(value)
            {
                let narrowed = read(facts, value, range.bits);
                self.operands(facts).add_causes(operation, value, narrowed, &mut implied)?;
            }
        }
        Some(())
    }
}

impl Operands<'_> {
    /// Adds what the operands of `operation` are, if its result `value` is in `range`.
    fn add_causes(
        &self,
        operation: &Operation,
        value: Value,
        range: IntRange,
        implied: &mut Implied,
    ) -> Option<()> {
        let Operation { bits, is_signed, sources, .. } = *operation;
        let operand = |index: usize| self.source(sources[index], bits);
        let mut add = |index: usize, range: IntRange| match sources[index] {
            Some(Source::Value(value)) => implied.push((value, range)),
            Some(Source::Not(value)) if range.bits == 1 => implied.push((value, range.not())),
            _ => {}
        };
        match operation.operator {
            Basic(Compare(_)) => {
                if let Some(comparison) = operation.implied_comparison(value, range.as_constant() == Some(1))
                    && range.as_constant().is_some()
                {
                    add(2, range);
                    add(0, operand(0).satisfying(comparison, is_signed, operand(1))?);
                    add(1, operand(1).satisfying(comparison.swapped(), is_signed, operand(0))?);
                }
            }
            Basic(Convert(to)) if to.bits() >= bits => add(0, range.resize(bits, false)),
            _ if range.bits != bits => {}
            Basic(Copy) => add(0, range),
            Basic(Not) => add(0, range.not()),
            Basic(Neg) => add(0, range.neg()),
            Basic(Add) => (0..2).for_each(|index| add(index, range.sub(operand(1 - index)))),
            Basic(Sub) => {
                add(0, range.add(operand(1)));
                add(1, operand(0).sub(range));
            }
            Basic(op @ (And | Or | Xor)) => {
                for (index, other) in [(0, operand(1)), (1, operand(0))] {
                    let known = match op {
                        And => IntRange::with_bits(bits, range.zeros & other.ones, range.ones),
                        Or => IntRange::with_bits(bits, range.zeros, range.ones & other.zeros)
                            .within((0, range.interval(false).1)),
                        _ => range.logic(Logic::Xor, other),
                    };
                    add(index, known);
                }
            }
            // A truth value that was made an integer and then tested again.
            Basic(Choose) => {
                for (index, holds) in [(0, true), (1, false)] {
                    if operand(1 - index).meet(range).is_none() {
                        add(2, IntRange::constant(1, holds.into()));
                        add(index, range);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}
