//! Divergence analysis: which values, branches and places are the same for all threads of a warp or a block.
//!
//! [`sources`] says what an instruction adds by itself and [`lanes`] what it takes away, [`solve`] follows data and control
//! dependence, [`temporal`] finds where threads of different iterations meet, and [`arrivals`] which threads get to each node.

mod arrivals;
mod lanes;
mod solve;
mod sources;
mod temporal;

use std::fmt;

use super::info::BodyInfo;
use super::{LaunchBounds, Pointers, Ranges};
use crate::Context;
use crate::context::EntityMap;
use crate::ir::{FuncBody, FuncDef, Node, Value};
use crate::isa::SpecialReg;

/// Among which threads something is proved to be the same. The order is from the weakest claim to the strongest.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Uniform {
    /// It may differ between any two threads: it is divergent.
    #[default]
    Nowhere,
    /// It is the same in the lanes of a warp that run together.
    InWarp,
    /// It is also the same in the whole block, unless memory changes between one warp's load and another's.
    InBlockUnlessRacing,
    /// It is the same in the whole block, in the same iteration of every loop.
    InBlock,
}

/// Why a value is not more uniform than it is.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// It is read from this special register.
    Register(SpecialReg),
    /// It is what its instruction or call gives to each thread, or to each warp: an atomic, a shuffle, a load.
    Instruction,
    /// It is an address in memory that each thread has for itself.
    PrivateAddress,
    /// It is a parameter of a device function, which each thread passes for itself.
    Parameter,
    /// It is computed from this value, or is a copy of it.
    Operand(Value),
    /// It depends on which arm of this `Select` a thread took.
    Branch(Node),
    /// It is made in this `Loop`, which threads leave in different iterations.
    LoopExit(Node),
    /// It is undefined, or the function is not structured, or the analysis gave up.
    Unknown,
}

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
struct Fact {
    uniform: Uniform,
    /// The lanes of a warp differ in at most this many of the lowest bits.
    lane_bits: u8,
    cause: Cause,
}

/// A node that some threads may get to without the others.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divergence {
    /// The threads that still go the same way.
    pub uniform: Uniform,
    /// The `Select` or `Loop` at which they part: one around the node, or an early exit before it.
    pub branch: Node,
}

/// How [`Uniform`] each value and each branch of a function is, and the [`Cause`] where it is not.
///
/// Threads are taken to meet again as early as the lifted code allows, and to run each loop in step. So the end of
/// a `Select` on a selector is no meeting point in itself, and a value that leaves a divergent loop is divergent.
/// Calls are not followed. Before `structurize`, only constants are uniform. The time is linear.
///
/// ```
/// use ptxt::analysis::{Cause, LaunchBounds, Uniform, Uniformity};
/// use ptxt::isa::SpecialReg;
///
/// let text = ".version 8.0 .target sm_80 .address_size 64
///     .entry k() .reqntid 128 { .reg .b32 x; mov.u32 x, %tid.x; shr.u32 x, x, 5; }";
/// let mut module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// module.for_each_body(ptxt::passes::structurize);
/// let (cx, (_, def)) = (module.cx(), module.funcs().next().unwrap());
/// let body = def.body().unwrap();
/// let uniformity = Uniformity::of(cx, def, &LaunchBounds::of(def));
///
/// let warp = body.nodes().nth(1).unwrap().outputs()[0];
/// assert_eq!(uniformity.of_value(warp), Uniform::InWarp);
/// let (_, first_cause) = uniformity.explain(body, warp).last().unwrap();
/// assert_eq!(first_cause, Cause::Register(SpecialReg::Tid));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Uniformity {
    /// `None` for what nothing is known of.
    facts: EntityMap<Value, Option<Fact>>,
    temporal: temporal::Temporal,
    branches: EntityMap<Node, Uniform>,
    arrivals: EntityMap<Node, Option<Divergence>>,
}

impl Uniformity {
    /// Analyses a function. The size of the block decides whether `%tid.y` or `%tid.x / 32` is uniform in a warp.
    pub fn of(cx: &Context, def: &FuncDef, bounds: &LaunchBounds) -> Self {
        let Some(body) = def.body() else { return Self::default() };
        let info = BodyInfo::of(cx, body);
        Self::with_info(&info, &Ranges::with_info(&info, bounds), &Pointers::of(cx, def), bounds)
    }

    /// How uniform a value is where it is made.
    pub fn of_value(&self, value: Value) -> Uniform {
        self.facts[value].map_or(Uniform::Nowhere, |fact| fact.uniform)
    }

    /// How uniform a value is where `node` reads it. That is less only where threads of different iterations of a loop
    /// around the node meet, as in an irreducible loop.
    pub fn at(&self, value: Value, node: Node) -> Uniform {
        let made = self.of_value(value);
        self.temporal.at(value, node).map_or(made, |it| it.uniform.min(made))
    }

    /// Which threads go the same way at a `Select` or a `Loop`, of those that get there.
    pub fn of_branch(&self, node: Node) -> Uniform {
        self.branches[node]
    }

    /// Where threads part on their way to `node`; `None` if all threads of a block get there or none does.
    ///
    /// Threads that trap, or that never end, are not counted as missing.
    pub fn divergence_before(&self, node: Node) -> Option<Divergence> {
        self.arrivals[node]
    }

    /// The chain of causes from `value` back to where its divergence starts, each with the value that it explains.
    /// It is empty for a value that is uniform in the whole block.
    pub fn explain(&self, body: &FuncBody, value: Value) -> impl Iterator<Item = (Value, Cause)> {
        let link = |value: Value| {
            let cause = self.facts[value].map_or(Cause::Unknown, |fact| fact.cause);
            (self.of_value(value) < Uniform::InBlock).then_some((value, cause))
        };
        let chain = std::iter::successors(link(value), move |&(_, cause)| match cause {
            Cause::Operand(operand) => link(operand),
            Cause::Branch(node) | Cause::LoopExit(node) => link(body.at(node).tested()?),
            _ => None,
        });
        chain.take(body.values.len())
    }

    /// Whether lanes that are in different iterations can meet at `node`, each with its own instance of `value`.
    pub(super) fn mixes_iterations(&self, value: Value, node: Node) -> bool {
        self.temporal.at(value, node).is_some_and(|it| !it.uniform.in_warp())
    }
}

impl Uniform {
    /// Whether the lanes of a warp agree.
    pub fn in_warp(self) -> bool {
        self >= Self::InWarp
    }
}

impl fmt::Display for Uniform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nowhere => "divergent",
            Self::InWarp => "uniform in a warp",
            Self::InBlockUnlessRacing => "uniform in a block unless memory races",
            Self::InBlock => "uniform in a block",
        })
    }
}
