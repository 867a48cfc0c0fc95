//! The loops of a structured function: their nest, their induction variables and how often they run.

use std::fmt;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Induction, LoopBound, Ranges};
use crate::ir::{FuncBody, Node, Op, Step};

/// How often the body of a loop starts, each time that a thread gets to the loop.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TripCount {
    /// This often, unless the thread leaves the function from inside.
    Exactly(u64),
    /// At least and at most this often, with the same exception.
    Between(u64, u64),
    /// It may never end.
    #[default]
    Unknown,
}

impl TripCount {
    /// The fewest iterations that there can be.
    pub fn least(self) -> u64 {
        match self {
            Self::Exactly(count) | Self::Between(count, _) => count,
            Self::Unknown => 1,
        }
    }

    /// The most iterations that there can be.
    pub fn most(self) -> Option<u64> {
        match self {
            Self::Exactly(count) | Self::Between(_, count) => Some(count),
            Self::Unknown => None,
        }
    }
}

impl fmt::Display for TripCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(1) => f.write_str("1 iteration"),
            Self::Exactly(count) => write!(f, "{count} iterations"),
            Self::Between(least, most) => write!(f, "{least} to {most} iterations"),
            Self::Unknown => f.write_str("an unknown number of iterations"),
        }
    }
}

/// What is known of one loop.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loop {
    /// The `Loop` node.
    pub node: Node,
    /// The innermost loop around it.
    pub parent: Option<Node>,
    /// 1 for a loop that is in no other.
    pub depth: u32,
    /// The inputs of its body that advance by a fixed step.
    pub inductions: Vec<Induction>,
    /// The tests that end it by one of those, which are the reasons for its trip count.
    pub(crate) bounds: Vec<LoopBound>,
    /// How often its body starts.
    pub trip_count: TripCount,
}

/// The `Loop` nodes of a function. One that has not been structurized has none.
///
/// ```
/// use ptxt::analysis::{LaunchBounds, Loops, Ranges, TripCount};
///
/// let text = ".version 8.0 .target sm_80 .address_size 64
///     .entry k() { .reg .b32 i; .reg .pred p;
///         mov.u32 i, 0;
///         again: add.u32 i, i, 4; setp.lt.u32 p, i, 40; @p bra again; }";
/// let mut module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// module.for_each_body(ptxt::passes::structurize);
/// let (cx, (_, def)) = (module.cx(), module.funcs().next().unwrap());
/// let body = def.body().unwrap();
/// let loops = Loops::of(body, &Ranges::of(cx, body, &LaunchBounds::of(def)));
///
/// let only = loops.iter().next().unwrap();
/// assert_eq!((only.trip_count, only.inductions[0].step.constant), (TripCount::Exactly(10), 4));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Loops(IndexMap<Node, Loop, FxBuildHasher>);

impl Loops {
    /// The loops of `body`, whose `ranges` give the values of starts, steps and bounds.
    pub fn of(body: &FuncBody, ranges: &Ranges) -> Self {
        let (mut loops, mut open) = (IndexMap::default(), Vec::new());
        for step in body.walk() {
            match step {
                Step::EnterNode(node) if matches!(body.at(node).op(), Op::Loop(_)) => {
                    let (counters, trip_count) = ranges.loops.get(&node).cloned().unwrap_or_default();
                    let (parent, depth) = (open.last().copied(), open.len() as u32 + 1);
                    let inductions = counters.inductions.into_iter().flatten().collect();
                    let found = Loop { node, parent, depth, inductions, bounds: counters.bounds, trip_count };
                    loops.insert(node, found);
                    open.push(node);
                }
                Step::LeaveNode(node) => _ = open.pop_if(|innermost| *innermost == node),
                _ => {}
            }
        }
        Self(loops)
    }

    /// Every loop, each before those nested in it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Loop> + ExactSizeIterator {
        self.0.values()
    }

    /// What is known of `node`, if it is a loop.
    pub fn of_node(&self, node: Node) -> Option<&Loop> {
        self.0.get(&node)
    }
}
