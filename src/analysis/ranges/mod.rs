//! Known bits and intervals of integers and predicates.
//!
//! [`range`] is the domain and [`arithmetic`] its operations. [`state`] holds what is known at one point, which
//! [`transfer`] advances over an instruction and [`assume`] narrows by a test. [`solve`] walks the function.

mod arithmetic;
mod assume;
mod range;
mod solve;
mod state;
mod transfer;

use rustc_hash::FxHashMap;

pub use range::Range;

use super::induction::Counters;
use super::outline::Outline;
use super::{LaunchBounds, TripCount};
use crate::context::{EntityMap, Sealed};
use crate::groups::Groups;
use crate::ir::{Func, FuncBody, Node, Region, Value};
use crate::{Context, Module};

/// The [`Range`] of each integer, predicate and selector of a function, sound under wrapping.
///
/// It starts from constants, special registers, [`LaunchBounds`] and the alignment of variables. The tests that lead
/// to a node narrow its inputs, and trip counts bound induction variables. It takes time linear in the size of the
/// function, however deep its loops. Before `structurize`, nothing is known of the inputs of blocks.
///
/// A value that leaves a region through only some arms has its range wherever an instruction or a test reads it.
#[derive(Clone, Debug)]
pub struct Ranges {
    everywhere: EntityMap<Value, Option<Range>>,
    /// For each value, what is known of it from each step of the walk on.
    changes: Groups<(u32, Range)>,
    extents: EntityMap<Node, (u32, u32)>,
    is_dead: EntityMap<Region, bool>,
    loops: FxHashMap<Node, (Counters, TripCount)>,
}

impl Ranges {
    /// The ranges in `body`. Of a module's variables it knows only the natural alignment.
    pub fn of(cx: &Context, body: &FuncBody, bounds: &LaunchBounds) -> Self {
        Self::of_outline(&Outline::of(cx, body), None, bounds)
    }

    /// As [`Ranges::of`], but it also knows the `.align` of the module's variables. `None` if `func` has no body.
    pub fn of_func(module: &Module, func: Func, bounds: &LaunchBounds) -> Option<Self> {
        Some(Self::of_outline(&Outline::of(module.cx(), module.func(func).body()?), Some(module), bounds))
    }

    pub(super) fn of_outline(outline: &Outline<'_>, module: Option<&Module>, bounds: &LaunchBounds) -> Self {
        solve::solve(state::State::new(outline, module, bounds))
    }

    /// What holds wherever `value` is read. `None` for a float, a vector, a carry, and a value made since.
    pub fn of_value(&self, value: Value) -> Option<Range> {
        self.everywhere[value]
    }

    /// What holds just before `node`, by the tests of the `Select`s around it and of the early exits before it.
    pub fn at(&self, value: Value, node: Node) -> Option<Range> {
        let everywhere = self.of_value(value)?;
        let changes = &self.changes[value.index()];
        let count = changes.partition_point(|&(step, _)| step < self.extents[node].0);
        Some(changes[..count].last().map_or(everywhere, |&(_, range)| range))
    }

    /// Whether the tests that lead to `region` can all go its way.
    pub fn is_reachable(&self, region: Region) -> bool {
        !self.is_dead[region]
    }

    pub(super) fn counters(&self, node: Node) -> Option<&(Counters, TripCount)> {
        self.loops.get(&node)
    }
}
