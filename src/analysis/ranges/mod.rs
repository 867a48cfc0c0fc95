//! Value range analysis: the known bits and the intervals of integers and predicates.
//!
//! [`range`] is the lattice and [`arithmetic`] its operations. [`transfer`] applies those to an instruction, [`assume`]
//! refines the facts by a test, and [`solve`] hands all that to the solver.

mod arithmetic;
mod assume;
mod range;
mod solve;
mod transfer;

use rustc_hash::FxHashMap;

pub use range::IntRange;

use super::dataflow::{self, Facts};
use super::induction::Counters;
use super::info::BodyInfo;
use super::{LaunchBounds, TripCount};
use crate::Context;
use crate::ir::{FuncBody, Node, Region, Value};

/// `None` for what is no integer.
type RangeFacts = Facts<Option<IntRange>>;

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
    facts: RangeFacts,
    pub(super) loops: FxHashMap<Node, (Counters, TripCount)>,
}

impl Ranges {
    /// Analyses a function, for the launches that `bounds` allows.
    pub fn of(cx: &Context, body: &FuncBody, bounds: &LaunchBounds) -> Self {
        Self::with_info(&BodyInfo::of(cx, body), bounds)
    }

    pub(super) fn with_info(info: &BodyInfo<'_>, bounds: &LaunchBounds) -> Self {
        let mut analysis = solve::RangeAnalysis { info, bounds, loops: FxHashMap::default() };
        Self { facts: dataflow::forward(info.body, &mut analysis), loops: analysis.loops }
    }

    /// What holds wherever `value` is read. `None` for a float, a vector, a carry, and a value made since.
    pub fn of_value(&self, value: Value) -> Option<IntRange> {
        self.facts[value]
    }

    /// What holds just before `node`, by the tests of the `Select`s around it and of the early exits before it.
    pub fn at(&self, value: Value, node: Node) -> Option<IntRange> {
        *self.facts.at(value, node)
    }

    /// Whether the tests that lead to `region` can all go its way.
    pub fn is_reachable(&self, region: Region) -> bool {
        self.facts.is_reachable(region)
    }
}
