//! Values, nodes and regions, and the contract of each.

use std::ops::RangeInclusive;

use super::hints::{BranchHint, ExitHint, Mark, Reg};
use super::{Const, Inst, List, Loc, Str, Type};
use crate::context::handles;

handles! {
    /// An SSA value of one function. It keeps its identity when the inputs or outputs around it come and go.
    pub struct Value(owner);
    /// An instruction, a call or a piece of control flow in one function. It reads inputs and makes outputs.
    pub struct Node(owner);
    /// A list of nodes with one entry and one exit.
    ///
    /// A region reads the values around it directly. Its own values, its inputs among them, are visible only
    /// inside it, and leave as its outputs. [`NodeKind::Exit`] ends a region at any depth without reaching them.
    ///
    /// Before `structurize`, a function is a graph of regions called blocks. A block's inputs stand for phis, its
    /// values are visible in the blocks that it dominates, and it ends in an exit, a [`NodeKind::Goto`], or a
    /// [`NodeKind::Select`] whose arms each end in a `Goto`.
    pub struct Region(owner);
    /// The details of a `Select` or a `Loop`, kept apart so that instructions stay small.
    pub(crate) struct Branch;
}

/// What a node does.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind<'a> {
    /// One instruction. The [`InstDef`](super::InstDef) says which input or output each operand is.
    Inst(Inst),
    /// A call; [`At::call`](super::At::call) names its parts. Arguments in `.param` slots are stored by other nodes.
    Call(Inst),
    /// Runs one of its regions, chosen by testing its only input. Its outputs are that region's outputs.
    ///
    /// A guarded instruction is a `Select` with that instruction in one arm and nothing in the other.
    Select(&'a Test),
    /// Runs its one region, and again while the test holds for that region's first output.
    ///
    /// The node's inputs are the region's inputs in the first round. After the condition, the region's outputs are
    /// its inputs for the next round, and then the node's outputs.
    Loop(&'a Test),
    /// Jumps to a block, passing the inputs. Only before `structurize`.
    Goto(Region),
    /// Leaves the function. It is the last node of its region.
    Exit(Exit),
    /// One string of a `.pragma`, which applies to the place where it stands.
    Pragma(Str),
}

/// How a `Select` picks its arm, or a `Loop` decides to repeat. A test that holds picks arm 0; otherwise arm 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Test {
    /// The predicate is true.
    If,
    /// The predicate is false.
    IfNot,
    /// The [`Type::Selector`] is in this range.
    InRange(RangeInclusive<u32>),
    /// A 32-bit index into this table of arm numbers, as `brx.idx` takes. An index past the end is undefined.
    Switch(Box<[u32]>),
}

impl Test {
    /// How many ways it can go.
    pub fn arm_count(&self) -> usize {
        match self {
            Self::Switch(table) => table.iter().max().map_or(0, |&last| last as usize + 1),
            _ => 2,
        }
    }

    /// The arm that a condition with these bits picks; `None` past the end of a table.
    pub fn arm_for(&self, condition: u64) -> Option<usize> {
        let holds = match self {
            Self::If => condition != 0,
            Self::IfNot => condition == 0,
            Self::InRange(range) => range.contains(&(condition as u32)),
            Self::Switch(table) => return table.get(condition as u32 as usize).map(|&arm| arm as usize),
        };
        Some(usize::from(!holds))
    }
}

/// A way out of a function.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Exit {
    /// `ret`. The node's inputs are the function's `.reg` results.
    Return,
    /// `exit`: the thread ends.
    Thread,
    /// `trap`
    Trap,
    /// Never reached, as after a call that does not return.
    Unreachable,
}

/// Where a value comes from.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// It is this constant, and is visible everywhere.
    Const(Const),
    /// It has any bits, perhaps others at each use, and is visible everywhere.
    Undef,
    /// It is an input of this region.
    Input(Region),
    /// It is an output of this node.
    Output(Node),
}

/// [`NodeKind`] as it is stored.
#[derive(Copy, Clone, Debug)]
pub(crate) enum Op {
    Inst(Inst),
    Call {
        inst: Inst,
        is_uniform: bool,
    },
    Select(Branch),
    Loop(Branch),
    Goto(Region),
    Exit(Exit, ExitHint),
    Pragma(Str),
    /// Hidden from every public iterator.
    Mark(Mark),
}

#[derive(Clone, Debug)]
pub(crate) struct BranchDef {
    pub test: Test,
    /// The node's regions have consecutive handles.
    pub first_region: Region,
    pub region_count: u32,
    /// `.uni`: all threads that get here go the same way.
    pub is_uniform: bool,
    pub hint: BranchHint,
}

#[derive(Clone, Debug)]
pub(crate) struct NodeDef {
    pub op: Op,
    pub inputs: List,
    pub outputs: List,
    /// `None` once it has been removed.
    pub parent: Option<Region>,
    pub previous: Option<Node>,
    pub next: Option<Node>,
    pub loc: Option<Loc>,
    /// Where its statement starts in the PTX text; 0 for a node that a pass made.
    pub text_offset: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RegionDef {
    pub inputs: List,
    pub outputs: List,
    pub parent: Option<Node>,
    pub first: Option<Node>,
    pub last: Option<Node>,
}

#[derive(Copy, Clone, Debug)]
pub(crate) struct ValueDef {
    pub ty: Type,
    pub origin: Origin,
    pub reg: Option<Reg>,
}
