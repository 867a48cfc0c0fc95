//! What a forward analysis tells the solver.

use super::{Facts, Lattice, Placeholders};
use crate::ir::{At, LoopView, Node, Value};

/// An analysis for [`forward`](super::forward()). It needs only [`Forward::initial`] and [`Forward::transfer`].
///
/// An *arm* is that of a `Select`; for a `Loop`, arm 0 is the back edge and arm 1 the exit.
#[expect(unused_variables, reason = "the defaults ignore their arguments")]
pub trait Forward {
    /// What is known of each value.
    type Fact: Lattice;

    /// Whether facts depend on the place in the code, through [`Forward::assume`].
    ///
    /// If not, facts only rise, and a change revisits only the readers of the value. If so, each loop nest is computed
    /// afresh, a bounded number of times, so the transfer function need not be monotone. Nothing is then known of the
    /// inputs of blocks.
    const IS_FLOW_SENSITIVE: bool = false;

    /// Whether a phi also takes what a region yields after it has left the function. A pass that rewrites a phi with
    /// all its operands needs that.
    const JOINS_UNREACHABLE: bool = false;

    /// What is known of a value by itself. This is all for a constant, an undefined value or a parameter.
    fn initial(&mut self, value: At<'_, Value>) -> Self::Fact;

    /// The transfer function: sets the facts of the outputs of an instruction or a call, which start as
    /// [`Forward::initial`]. An input is bottom as long as nothing is known to reach it.
    fn transfer(&mut self, node: At<'_, Node>, facts: &Facts<Self::Fact>, outputs: &mut [Self::Fact]);

    /// What the operand `from` brings to the phi `to`.
    fn copy(&mut self, from: Value, to: Value, facts: &Facts<Self::Fact>) -> Self::Fact {
        facts[from].clone()
    }

    /// The undefined operands that phis should ignore.
    fn placeholders(&self) -> Option<&Placeholders> {
        None
    }

    /// Whether the test of `node` can pick `arm`. Phis ignore an arm that it cannot.
    fn can_take(&mut self, node: At<'_, Node>, arm: usize, facts: &Facts<Self::Fact>) -> bool {
        true
    }

    /// Sets what the test of a `Select` or a `Loop` adds to its outputs, which start as bottom. The solver applies this
    /// to those that differ by the arm or the iteration that gave them.
    fn control_dependence(
        &mut self,
        node: At<'_, Node>,
        facts: &Facts<Self::Fact>,
        outputs: &mut [Self::Fact],
    ) {
    }

    /// Takes the next node that has to be visited again, because something other than its operands has changed. Not
    /// called if the analysis is flow-sensitive.
    fn next_invalidated(&mut self) -> Option<Node> {
        None
    }

    /// [Refines](Facts::refine) the facts for code that is reached only through `arm`, and says whether any thread can
    /// take that. Only called if the analysis is flow-sensitive.
    fn assume(&mut self, node: At<'_, Node>, arm: usize, facts: &mut Facts<Self::Fact>) -> bool {
        true
    }

    /// What holds in every iteration of the value that a loop carries at `index`, as from a trip count. Only called if
    /// the analysis is flow-sensitive, for each index in turn.
    fn bound(
        &mut self,
        of: LoopView<'_>,
        index: usize,
        facts: &Facts<Self::Fact>,
    ) -> Option<Bound<Self::Fact>> {
        None
    }
}

/// A fact about a loop-carried value that is proved without iterating.
#[derive(Copy, Clone, Debug)]
#[non_exhaustive]
pub enum Bound<F> {
    /// Widening would do no better, and is skipped.
    Tight(F),
    /// It is [met](Lattice::meet) with what widening finds.
    Loose(F),
}
