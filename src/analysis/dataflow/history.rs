//! Which refinement of each value holds at each node.
//!
//! Only what has changed from one node to the next is kept, so an arm without nodes costs nothing.

use super::Lattice;
use crate::context::Sealed;
use crate::groups::Groups;
use crate::ir::{EntityMap, FuncBody, Node, Value};

#[derive(Clone, Debug, Default)]
pub(super) struct History<F> {
    /// In the order of the code: the index of a value, and that of its fact from there on; `None` for the unrefined one.
    changes: Vec<(u32, Option<FactNumber>)>,
    facts: Vec<F>,
    /// How many changes come before each node.
    before: EntityMap<Node, u32>,
    /// The indices of each value's changes, once all are known.
    by_value: Option<Groups<u32>>,
    states: EntityMap<Value, State>,
    /// The values that have been refined or restored since the last node.
    touched: Vec<Value>,
}

/// One more than an index.
type FactNumber = std::num::NonZeroU32;

#[derive(Copy, Clone, Debug, Default)]
struct State {
    refinement_count: u32,
    /// Tests that follow each other tend to say the same again.
    last_fact: Option<FactNumber>,
    is_touched: bool,
    /// Whether its last change may be a refinement.
    was_refined: bool,
}

/// A length to [go back](History::truncate) to.
#[derive(Copy, Clone)]
pub(super) struct Checkpoint(usize, usize);

impl<F: Lattice> History<F> {
    /// Notes that `value` has so many more refinements.
    pub fn note(&mut self, value: Value, added: i32) {
        let state = &mut self.states[value];
        state.refinement_count = state.refinement_count.strict_add_signed(added);
        if !std::mem::replace(&mut state.is_touched, true) {
            self.touched.push(value);
        }
    }

    /// Records that `now` holds just before `node`.
    #[inline]
    pub fn enter(&mut self, node: Node, now: &EntityMap<Value, F>) {
        while let Some(value) = self.touched.pop() {
            self.record(value, &now[value]);
        }
        self.before[node] = self.changes.len() as u32;
    }

    fn record(&mut self, value: Value, fact: &F) {
        let state = &mut self.states[value];
        let is_refined = state.refinement_count > 0;
        if is_refined
            && state.last_fact.and_then(|last| self.facts.get(last.get() as usize - 1)) != Some(fact)
        {
            self.facts.push(fact.clone());
            state.last_fact = FactNumber::new(self.facts.len() as u32);
        }
        if is_refined || state.was_refined {
            self.changes.push((value.index() as u32, state.last_fact.filter(|_| is_refined)));
        }
        (state.is_touched, state.was_refined) = (false, is_refined);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.changes.len(), self.facts.len())
    }

    /// Forgets what came after the checkpoint. All refinements since then have been undone.
    pub fn truncate(&mut self, Checkpoint(change_count, fact_count): Checkpoint) {
        self.changes.truncate(change_count);
        self.facts.truncate(fact_count);
    }

    pub fn finish(&mut self, body: &FuncBody) {
        (self.states, self.touched) = Default::default();
        let changes = self.changes.iter().zip(0..).map(|(&(value, _), index)| (value as usize, index));
        self.by_value = (!self.changes.is_empty()).then(|| Groups::new(body.values.len(), changes));
    }

    /// The refined fact of `value` just before `node`, if it has one.
    pub fn at(&self, value: Value, node: Node) -> Option<&F> {
        let own = &self.by_value.as_ref().filter(|groups| value.index() < groups.len())?[value.index()];
        let last = *own[..own.partition_point(|&index| index < self.before[node])].last()?;
        Some(&self.facts[self.changes[last as usize].1?.get() as usize - 1])
    }
}
