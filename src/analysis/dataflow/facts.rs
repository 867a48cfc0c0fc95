//! The facts of a forward analysis, with the refinements that hold in only a part of the code.

use std::ops::Index;

use super::Lattice;
use super::history::History;
use crate::ir::{EntityMap, FuncBody, Node, Region, Value};

/// The fact of each value: `facts[value]`. In a hook, that is at the current place; in the solution, wherever it is read.
#[derive(Clone, Debug)]
pub struct Facts<F> {
    pub(super) values: EntityMap<Value, F>,
    pub(super) is_unreachable: EntityMap<Region, bool>,
    /// What each refined value had before.
    pub(super) undo_log: Vec<(Value, F)>,
    pub(super) history: History<F>,
}

impl<F: Lattice> Facts<F> {
    pub(super) fn new(body: &FuncBody) -> Self {
        let (is_unreachable, undo_log, history) = Default::default();
        let values = EntityMap::with_len(body.values.len());
        Self { values, is_unreachable, undo_log, history }
    }

    /// Gives `value` a sharper fact, for as long as what [`Forward::assume`](super::Forward::assume) was told holds.
    pub fn refine(&mut self, value: Value, fact: F) {
        self.history.note(value, 1);
        self.undo_log.push((value, std::mem::replace(&mut self.values[value], fact)));
    }

    /// In the solution, the fact of `value` just before `node`, with the refinements there.
    pub fn at(&self, value: Value, node: Node) -> &F {
        self.history.at(value, node).unwrap_or(&self[value])
    }

    /// `false` if a flow-sensitive analysis has proved that no thread enters `region`.
    pub fn is_reachable(&self, region: Region) -> bool {
        !self.is_unreachable[region]
    }

    /// The fact of each value, without the refinements.
    pub fn into_values(self) -> EntityMap<Value, F> {
        self.values
    }

    /// Undoes all but the first `count` refinements.
    pub(super) fn undo_to(&mut self, count: usize) {
        for (value, old) in self.undo_log.drain(count..).rev() {
            self.history.note(value, -1);
            self.values[value] = old;
        }
    }
}

impl<F> Index<Value> for Facts<F> {
    type Output = F;

    #[inline]
    fn index(&self, value: Value) -> &F {
        &self.values[value]
    }
}
