//! Narrows ranges by the way that a thread goes: the tested value, and then, backwards, what it was computed from.

use smallvec::SmallVec;

use super::IntRange;
use super::state::State;
use crate::analysis::outline::{Logic, Operation, Operator, Source, Way};
use crate::ir::{Test, Value};
use crate::isa::Comparison;

/// How many values one test may narrow.
const MOST_STEPS: usize = 48;

type Facts = SmallVec<[(Value, IntRange); 4]>;

impl State<'_> {
    /// Adds all that follows from going `way`. `None` if no thread can.
    pub fn assume(&mut self, way: Way) -> Option<()> {
        let outline = self.outline;
        let ways = outline.ways_implied_by(way);
        ways.iter().rev().try_for_each(|&way| self.assume_test(way))?;
        // Each implied way also settles which arm gave the outputs of its node.
        for &(node, arm) in ways[1..].iter().rev() {
            let Some((_, given)) = outline.arms_that_end(node).find(|it| it.0 == arm) else { continue };
            for (&output, &given) in outline.body.at(node).outputs().iter().zip(given).take(MOST_STEPS) {
                if let Some(range) = self.ranges[given] {
                    // What is only passed on may be undefined, so a contradiction proves nothing.
                    self.narrow(output, range);
                }
            }
        }
        Some(())
    }

    fn assume_test(&mut self, (node, arm): Way) -> Option<()> {
        let at = self.outline.body.at(node);
        let (tested, word) = (at.condition(), |number: u32| IntRange::constant(32, number.into()));
        let range = match &at.branch()?.test {
            Test::If => IntRange::constant(1, u64::from(arm == 0)),
            Test::IfNot => IntRange::constant(1, u64::from(arm != 0)),
            Test::InRange(range) => {
                let (selector, first, last) =
                    (self.read(tested, 32), word(*range.start()), word(*range.end()));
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
                let index = self.read(tested, 32);
                let entries =
                    (0..).zip(table).filter(|&(at, &to)| to as usize == arm && index.contains(at.into()));
                entries.map(|(at, _): (u32, _)| word(at)).reduce(IntRange::join)?
            }
            Test::Switch(table) => IntRange::between(32, 0, table.len() as i128 - 1),
        };
        let mut facts = Facts::from_elem((tested, range), 1);
        for _ in 0..MOST_STEPS {
            let Some((value, range)) = facts.pop() else { break };
            if self.narrow(value, range)?
                && let Some(operation) = self.outline.maker(value)
            {
                self.add_causes(operation, value, self.read(value, range.bits), &mut facts)?;
            }
        }
        Some(())
    }

    /// Adds what the operands of `operation` are, if its result `value` is in `range`.
    fn add_causes(
        &self,
        operation: &Operation,
        value: Value,
        range: IntRange,
        facts: &mut Facts,
    ) -> Option<()> {
        let Operation { bits, is_signed, sources, .. } = *operation;
        let operand = |index: usize| self.source(sources[index], bits);
        let mut add = |index: usize, range: IntRange| match sources[index] {
            Some(Source::Value(value)) => facts.push((value, range)),
            Some(Source::Not(value)) if range.bits == 1 => facts.push((value, range.not())),
            _ => {}
        };
        match operation.operator {
            Operator::Compare(comparison, logic) => {
                let Some(holds) = range.as_constant().map(|bit| bit == 1) else { return Some(()) };
                if logic.is_none_or(|logic| logic == if holds { Logic::And } else { Logic::Or }) {
                    let comparison =
                        comparison.negated_unless(holds == (operation.results[0] == Some(value)));
                    add(2, range);
                    add(0, operand(0).satisfying(comparison, is_signed, operand(1))?);
                    add(1, operand(1).satisfying(comparison.swapped(), is_signed, operand(0))?);
                }
            }
            Operator::Convert(to) if to.bits() >= bits => add(0, range.resize(bits, false)),
            _ if range.bits != bits => {}
            Operator::Copy => add(0, range),
            Operator::Not => add(0, range.not()),
            Operator::Neg => add(0, range.neg()),
            Operator::Add => (0..2).for_each(|index| add(index, range.sub(operand(1 - index)))),
            Operator::Sub => {
                add(0, range.add(operand(1)));
                add(1, operand(0).sub(range));
            }
            Operator::Logic(logic) => {
                for (index, other) in [(0, operand(1)), (1, operand(0))] {
                    let known = match logic {
                        Logic::And => IntRange::with_bits(bits, range.zeros & other.ones, range.ones),
                        Logic::Or => IntRange::with_bits(bits, range.zeros, range.ones & other.zeros)
                            .within((0, range.interval(false).1)),
                        Logic::Xor => range.logic(Logic::Xor, other),
                    };
                    add(index, known);
                }
            }
            // A truth value that was made an integer and then tested again.
            Operator::Choose => {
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
