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

pub use range::IntRange;

use super::induction::Counters;
use super::outline::Outline;
use super::{LaunchBounds, Order, TripCount};
use crate::Context;
use crate::context::{EntityMap, Sealed};
use crate::groups::Groups;
use crate::ir::{FuncBody, Node, Region, Value};

/// The [`IntRange`] of each integer, predicate and selector of a function, sound under wrapping.
///
/// It starts from constants, special registers, [`LaunchBounds`] and the alignment of variables. The tests that lead
/// to a node narrow its inputs, and trip counts bound induction variables. It takes time linear in the size of the
/// function, however deep its loops. Before `structurize`, nothing is known of the inputs of blocks.
///
/// A value that leaves a region through only some arms has its range wherever an instruction or a test reads it.
///
/// ```
/// use ptxt::analysis::{LaunchBounds, Ranges};
///
/// let text = ".version 8.0 .target sm_80 .address_size 64
///     .entry k() .reqntid 256 { .reg .b32 x; mov.u32 x, %tid.x; shl.b32 x, x, 2; }";
/// let mut module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// module.for_each_body(ptxt::passes::structurize);
/// let (cx, (_, def)) = (module.cx(), module.funcs().next().unwrap());
/// let body = def.body().unwrap();
/// let ranges = Ranges::of(cx, body, &LaunchBounds::of(def));
///
/// let shifted = ranges.of_value(body.nodes().nth(1).unwrap().outputs()[0]).unwrap();
/// assert_eq!((shifted.unsigned(), shifted.trailing_zeros()), (0..=1020, 2));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ranges {
    everywhere: EntityMap<Value, Option<IntRange>>,
    /// For each value, what is known of it from each step of the walk on.
    changes: Groups<(u32, IntRange)>,
    order: Order,
    is_dead: EntityMap<Region, bool>,
    loops: FxHashMap<Node, (Counters, TripCount)>,
}

impl Ranges {
    /// Analyses a function, for the launches that `bounds` allows.
    pub fn of(cx: &Context, body: &FuncBody, bounds: &LaunchBounds) -> Self {
        Self::of_outline(&Outline::of(cx, body), bounds)
    }

    pub(super) fn of_outline(outline: &Outline<'_>, bounds: &LaunchBounds) -> Self {
        solve::solve(state::State::new(outline, bounds))
    }

    /// What holds wherever `value` is read. `None` for a float, a vector, a carry, and a value made since.
    pub fn of_value(&self, value: Value) -> Option<IntRange> {
        self.everywhere[value]
    }

    /// What holds just before `node`, by the tests of the `Select`s around it and of the early exits before it.
    pub fn at(&self, value: Value, node: Node) -> Option<IntRange> {
        let everywhere = self.of_value(value)?;
        let changes = &self.changes[value.index()];
        let count = changes.partition_point(|&(step, _)| step < self.order.point(node));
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
