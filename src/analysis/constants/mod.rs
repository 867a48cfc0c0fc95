//! Sparse conditional constant propagation (SCCP; Wegman and Zadeck, 1991).
//!
//! An arm counts only once a test can pick it, and a loop's second iteration only once its test can hold. Approximate
//! results, NaNs, what depends on the target and what PTX leaves unspecified are left to the hardware.

mod evaluate;

pub(crate) use evaluate::Evaluator;

use super::dataflow::{self, Facts, Forward, Lattice};
use crate::Context;
use crate::ir::{At, FuncBody, Node, Origin, Type, Value};

/// The values that are the same number whenever they are made. An undefined operand of a phi counts as that number.
#[derive(Clone, Debug)]
pub struct Constants(Facts<Fact>);

impl Constants {
    /// Analyses a function in either form.
    pub fn of(cx: &Context, body: &FuncBody) -> Self {
        Self(dataflow::forward(body, &mut Propagation { cx, body, evaluator: Evaluator::default() }))
    }

    /// The bits of `value`, if they are always the same.
    #[inline]
    pub fn of_value(&self, value: Value) -> Option<u64> {
        if let Fact::Number(bits) = self.0[value] { Some(bits) } else { None }
    }
}

/// From the bottom of the lattice to its top.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
enum Fact {
    #[default]
    Unreached,
    Undefined,
    Number(u64),
    Varying,
}

impl Lattice for Fact {
    fn join(&self, other: &Self) -> Self {
        match (*self, *other) {
            (Self::Unreached, fact) | (fact, Self::Unreached) => fact,
            (Self::Undefined, fact) | (fact, Self::Undefined) => fact,
            _ if self == other => *self,
            _ => Self::Varying,
        }
    }
}

struct Propagation<'a> {
    cx: &'a Context,
    body: &'a FuncBody,
    evaluator: Evaluator,
}

impl Forward for Propagation<'_> {
    type Fact = Fact;

    fn initial(&mut self, value: At<'_, Value>) -> Fact {
        match value.origin() {
            Origin::Undef if value.ty() != Type::Carry => Fact::Undefined,
            _ => value.as_bits(self.cx).map_or(Fact::Varying, Fact::Number),
        }
    }

    fn transfer(&mut self, node: At<'_, Node>, facts: &Facts<Fact>, outputs: &mut [Fact]) {
        if node.inputs().iter().any(|&input| facts[input] == Fact::Unreached) {
            return outputs.fill(Fact::Unreached);
        }
        let bits = |input| if let Fact::Number(bits) = facts[input] { Some(bits) } else { None };
        if let Some(results) = self.evaluator.run_on(self.cx, self.body, node, bits) {
            outputs.iter_mut().zip(results).for_each(|(output, bits)| *output = Fact::Number(bits));
        }
    }

    fn can_take(&mut self, node: At<'_, Node>, arm: usize, facts: &Facts<Fact>) -> bool {
        match facts[node.condition()] {
            Fact::Unreached => false,
            Fact::Number(bits) => node.test().and_then(|test| test.arm_for(bits)).is_none_or(|it| it == arm),
            Fact::Undefined | Fact::Varying => true,
        }
    }
}
