//! A kernel and all that it can reach, as flat lists of steps on registers of at most 64 bits.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::calculation::Calculation;
use super::execute::{PostDominators, Reader};
use super::layout::{Layout, Window};
use super::word::Register;
use crate::Module;
use crate::ir::{EntityMap, Func, Node, Test, Value};
use crate::isa::{Access, BarrierKind, InstType, MatrixOp, MbarrierOp, StateSpace, Update, WarpOp};
use crate::launch::Launch;

pub(super) struct Program<'a> {
    pub module: &'a Module,
    pub launch: &'a Launch,
    /// The kernel first.
    pub functions: Vec<Function>,
    pub constants: Vec<Register>,
    /// The width of each register that the module's `.reg` variables take.
    pub variable_widths: Vec<u32>,
    pub layout: Layout,
}

pub(super) struct Function {
    pub func: Func,
    /// Every loop is one run, which ends in its only jump back. Empty if the module does not define the function.
    pub steps: Vec<Step>,
    pub slot_count: usize,
    /// Its variables on the stack, from address 0.
    pub frame: Window,
    pub params: Vec<Passed>,
    /// Where each value lives, if there is an observer.
    pub values: EntityMap<Value, Parts>,
    /// Made only once lanes have parted around an aligned instruction.
    pub post_dominators: OnceCell<PostDominators>,
}

/// A register of the whole warp.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reg {
    /// One that belongs to the current call.
    Slot(u32),
    Constant(u32),
    /// One of a module-level `.reg` variable.
    Variable(u32),
}

/// Holds the address of the current call's variables.
pub(super) const FRAME_BASE: Reg = Reg::Slot(0);

/// A scalar, one lane of a vector, or half of 128 bits.
#[derive(Copy, Clone, Debug)]
pub(super) struct Part {
    pub reg: Reg,
    pub width: u32,
}

pub(super) type Parts = SmallVec<[Part; 1]>;
pub(super) type Regs = SmallVec<[Reg; 4]>;

pub(super) struct Step {
    pub action: Action,
    /// The node that it is all or part of; for a jump, the one before.
    pub node: Option<Node>,
    /// Whether it is the one step of its node that counts as an instruction.
    pub counts: bool,
}

pub(super) enum Action {
    /// From the first registers into the second.
    Compute(Box<Calculation>, Regs, Regs),
    Move {
        to: Reg,
        from: Reg,
    },
    Special {
        to: Reg,
        read: Reader,
        axis: usize,
    },
    ActiveMask(Reg),
    /// Faults unless the generic address is in one of these spaces, in each lane of the mask.
    RequireSpace(Address, &'static [StateSpace], u32),
    /// Faults unless all running lanes hold the same in the register, which the text names.
    RequireUniform(Reg, &'static str),
    Load {
        from: Address,
        element_bytes: usize,
        to: Regs,
    },
    /// An element that is `None` is left as it was.
    Store {
        to: Address,
        element_bytes: usize,
        from: SmallVec<[Option<Reg>; 4]>,
    },
    Atomic(Box<Atomic>),
    AsyncCopy {
        to: Address,
        from: Address,
        size_bytes: usize,
        source_bytes: Reg,
    },
    CommitCopies,
    Mbarrier(Box<Mbarrier>),
    /// Completes all but so many groups of copies; with `None`, also those not committed.
    AwaitCopies(Option<Reg>),
    Alloca {
        to: Reg,
        size: Reg,
        align_bytes: u64,
    },
    StackSave(Reg),
    StackRestore(Reg),
    Collective(Box<Collective>),
    /// Gives other threads a turn sooner, since the lanes may be waiting for one.
    Poll,
    Nothing,
    Jump(u32),
    /// The jump back to the start of a loop.
    Repeat(u32),
    Branch {
        condition: Reg,
        test: Test,
        targets: SmallVec<[u32; 2]>,
    },
    Call(Box<Call>),
    Return(Vec<Passed>),
    Exit,
    Trap(&'static str),
    /// Why the node cannot be run, as the rest of a sentence about it.
    Unsupported(String),
    /// Tells the observer of these values, and then of the node if `ends_node`.
    Report {
        values: Box<[Value]>,
        ends_node: bool,
    },
}

#[derive(Copy, Clone, Debug)]
pub(super) struct Address {
    /// `None` for a generic address.
    pub space: Option<StateSpace>,
    pub base: Reg,
    pub offset: u64,
}

pub(super) struct Atomic {
    pub address: Address,
    pub element_bytes: usize,
    pub update: Update,
    /// The arithmetic of `update`, if it has any: in shared memory, and in global memory.
    pub combine: Option<[Calculation; 2]>,
    pub operands: Regs,
    /// Where the old elements go; nowhere for `red`.
    pub results: Regs,
}

pub(super) struct Mbarrier {
    pub op: MbarrierOp,
    pub address: Address,
    pub operand: Reg,
    /// Gets the old state, or the answer of a test.
    pub result: Option<Reg>,
}

/// An instruction that waits for other lanes of its warp, and may read what they hold.
pub(super) struct Collective {
    pub kind: CollectiveKind,
    /// The mask of the lanes that take part.
    pub members: Reg,
    /// Whether they all have to run this very instruction.
    pub is_aligned: bool,
    pub inputs: Regs,
    pub outputs: Regs,
    /// How `redux` combines.
    pub combine: Option<Calculation>,
}

/// Lanes meet at instructions of equal kind. Unless those are aligned, they may stand anywhere.
#[derive(Debug, PartialEq)]
pub(super) enum CollectiveKind {
    Sync,
    Warp(WarpOp),
    /// Its inputs are the barrier's number, its count of threads or 0, and perhaps a predicate.
    Barrier(BarrierKind),
    /// `ldmatrix` or `stmatrix`.
    Tiles(MatrixOp),
    Transpose,
    Multiply(Box<Product>),
    Fragment(FragmentAccess),
}

impl CollectiveKind {
    /// Whether it loads, stores or multiplies matrices, which takes every lane that the warp started with.
    pub fn is_on_matrices(&self) -> bool {
        matches!(self, Self::Tiles(_) | Self::Multiply(_) | Self::Fragment(_))
    }
}

/// `d = a × b + c`
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Product {
    pub d: Fragment,
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub op: MatrixOp,
}

/// How a matrix is spread over a warp: in tiles of 8 lines, down first and then along, with four lanes to a line.
///
/// That is what PTX says of `mma`. Of `wmma` it says nothing, so the same serves.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Fragment {
    pub element: InstType,
    /// The number of columns of a `b`, and of rows of any other.
    pub lines: usize,
    pub length: usize,
    /// How many neighbours in a line each lane holds of each tile.
    pub run: usize,
    pub register_count: usize,
}

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct FragmentAccess {
    pub fragment: Fragment,
    pub space: Option<StateSpace>,
    /// Whether the elements of a line are neighbours in memory.
    pub has_whole_lines: bool,
    pub kind: Access,
}

/// How many elements of a matrix a register holds.
pub(super) fn per_register(element: InstType) -> usize {
    (32 / element.bits()).max(1) as usize
}

pub(super) struct Call {
    /// Holds the address of the function.
    pub callee: Reg,
    pub args: Vec<Passed>,
    pub results: Vec<Passed>,
}

/// Where an argument or a result is, on either side of a call.
#[derive(Clone)]
pub(super) enum Passed {
    Registers(Parts),
    Memory { address: Address, size_bytes: usize },
}
