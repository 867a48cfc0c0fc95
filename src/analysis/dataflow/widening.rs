//! The fixed point of a loop nest for a flow-sensitive analysis: widening, then narrowing (Cousot and Cousot, 1977).
//!
//! All loops of a nest advance together, by one iteration in each walk of it, so depth costs nothing.

use rustc_hash::FxHashMap;

use super::solver::Solver;
use super::{Bound, Forward, Lattice};
use crate::ir::{LoopView, Value};

/// After this many walks, nothing is assumed of what the nest carries.
const MOST_WIDENING_WALKS: u32 = 24;
const MOST_NARROWING_WALKS: u32 = 2;

#[derive(Default)]
pub(super) struct Iteration<F> {
    phis: FxHashMap<Value, HeaderPhi<F>>,
    /// How many walks of each kind the current nest has started again.
    widenings: u32,
    narrowings: u32,
    has_grown: bool,
    can_narrow: bool,
}

#[derive(Default)]
struct HeaderPhi<F> {
    /// What it is taken to be while widening.
    guess: F,
    /// Whether its fact holds without that guess.
    is_proved: bool,
    /// What the last walk brought on entry and on the back edge.
    initial: F,
    next: F,
}

impl<F> Iteration<F> {
    /// Ends a walk of the nest, and says whether it needs another.
    pub fn advance(&mut self) -> bool {
        let (has_grown, can_narrow) =
            (std::mem::take(&mut self.has_grown), std::mem::take(&mut self.can_narrow));
        (self.widenings, self.narrowings) = match (self.widenings, self.narrowings) {
            (widenings, _) if has_grown => (widenings + 1, 0),
            (widenings, count @ ..MOST_NARROWING_WALKS) if can_narrow => (widenings, count + 1),
            _ => (0, 0),
        };
        self.widenings + self.narrowings > 0
    }
}

impl<A: Forward> Solver<'_, A> {
    /// Gives the values that a loop carries their facts for this walk.
    pub fn guess_carried(&mut self, looped: LoopView<'_>) {
        let gives_up = self.iteration.widenings >= MOST_WIDENING_WALKS;
        for (index, carried) in looped.carried().enumerate() {
            let initial = self.incoming(carried.initial, carried.inside);
            let bound = self.analysis.bound(looped, index, &self.facts);
            let phi = self.iteration.phis.entry(carried.inside).or_default();
            (phi.initial, phi.is_proved) = (initial, gives_up || matches!(bound, Some(Bound::Tight(_))));
            self.facts.values[carried.inside] = if self.iteration.narrowings > 0 {
                phi.initial.join(&phi.next)
            } else if phi.is_proved {
                A::Fact::default()
            } else {
                phi.guess = phi.guess.join(&phi.initial);
                phi.guess.clone()
            };
            self.reset_if_bottom(carried.inside);
            if let Some(Bound::Tight(bound) | Bound::Loose(bound)) = bound {
                self.facts.values[carried.inside] = self.facts[carried.inside].meet(&bound);
            }
        }
    }

    /// Holds the guesses against what the back edge brings. All but `refinement_count` refinements are that edge's.
    pub fn check_carried(&mut self, looped: LoopView<'_>, repeats: bool, refinement_count: usize) {
        for carried in looped.carried() {
            let next = if repeats { self.incoming(carried.next, carried.inside) } else { A::Fact::default() };
            self.iteration.phis.entry(carried.inside).or_default().next = next;
        }
        self.facts.undo_to(refinement_count);
        let Iteration { phis, widenings, narrowings, has_grown, can_narrow } = &mut self.iteration;
        for carried in looped.carried() {
            let (phi, now) = (phis.entry(carried.inside).or_default(), &self.facts[carried.inside]);
            let proved = phi.initial.join(&phi.next);
            *can_narrow |= proved != A::Fact::default() && now.meet(&proved) != *now;
            if *narrowings == 0 && !phi.is_proved {
                let wider = phi.guess.widen(&phi.next, *widenings);
                *has_grown |= wider != phi.guess;
                phi.guess = wider;
            }
        }
    }
}
