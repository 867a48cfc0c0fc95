//! Computes before a loop how often it will run, as LLVM's `SCEVExpander` does from a backedge-taken count.

use crate::analysis::{Increment, Loop};
use crate::ir::{Builder, Operand, Value};
use crate::isa::BasicOp::{Add, Choose, Compare, Div, Mad, Max, Min, Neg, Sub};
use crate::isa::{Comparison, ScalarType};

impl Builder<'_> {
    /// How often the body of a loop starts, unless the thread leaves the function from inside. Build it just before the loop.
    ///
    /// It is unsigned, and as wide as the loop's counter. If that wraps past its bound or never gets to it, or the count
    /// does not fit, the loop runs longer; it never runs shorter. `None` unless one comparison of a counter ends the loop.
    pub fn trip_count(&mut self, of: &Loop) -> Option<Value> {
        let test = of.bounds.iter().find(|it| it.is_only_test && it.comparison != Comparison::Eq)?;
        let bits = self.at(test.induction.start).ty().scalar_bits().filter(|&bits| bits >= 16)?;
        if self.at(test.bound).ty().scalar_bits() != Some(bits) {
            return None;
        }
        let ty = ScalarType::with_bits(bits)?.with_sign(false);
        let mut build = |Increment { constant, scaled }| {
            let constant = self.int(ty.into(), constant);
            scaled.map_or(constant, |(value, scale)| {
                self.expr(Mad, ty, [value.into(), Operand::from(scale), constant.into()])
            })
        };
        let (step, offset) = (build(test.induction.step), build(test.offset));
        let [zero, one, almost_all] = [0, 1, -2].map(|number| self.int(ty.into(), number));
        let first = self.expr(Add, ty, [test.induction.start, offset]);
        let is_falling = match test.comparison {
            Comparison::Ne => test.induction.step.scaled.is_none() && test.induction.step.constant < 0,
            comparison => matches!(comparison, Comparison::Gt | Comparison::Ge),
        };
        let mut distance =
            self.expr(Sub, ty, if is_falling { [first, test.bound] } else { [test.bound, first] });
        if matches!(test.comparison, Comparison::Lt | Comparison::Gt) {
            distance = self.expr(Sub, ty, [distance, one]);
        }
        let stride = if is_falling { self.expr(Neg, ty, [step]) } else { step };
        let stride = self.expr(Max, ty, [stride, one]);
        let mut repeats = self.expr(Div, ty, [distance, stride]);
        if test.comparison != Comparison::Ne {
            let holds =
                self.expr(Compare(test.comparison), ty.with_sign(test.is_signed), [first, test.bound]);
            let with_last = self.expr(Add, ty, [repeats, one]);
            repeats = self.expr(Choose, ty, [with_last, zero, holds]);
        }
        let repeats = self.expr(Min, ty, [repeats, almost_all]);
        Some(self.expr(Add, ty, [repeats, one]))
    }
}
