//! A kernel and all that it can reach, as flat lists of steps on registers of at most 64 bits.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::Allocation;
use super::calculation::{Calculation, Combiner};
use super::execute::{LoopSlices, PostDominators, Reader};
use super::layout::{Layout, Window};
use super::word::Register;
use crate::Module;
use crate::eval::DotProduct;
use crate::ir::{At, EntityMap, Func, Node, Test, Value, demangle};
use crate::isa::{
    Access, AccessOp, AddressSpace, Arch, BarrierKind, FenceOp, InstType, MatrixOp, MbarrierOp, Semantics,
    StateSpace, TensorMemoryOp, WarpOp, WgmmaOp,
};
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
    /// The extents of a cluster, if the launch or the kernel names any.
    pub cluster: Option<[u32; 3]>,
    /// The GPU whose tensor cores are modelled.
    pub gpu: Arch,
}

/// The number of a step among those of all functions.
pub(super) type Site = u32;

impl<'a> Program<'a> {
    /// The function of a step, and its index there.
    pub fn place_of(&self, site: Site) -> (&Function, usize) {
        let function = &self.functions[self.functions.partition_point(|it| it.first_site <= site) - 1];
        (function, (site - function.first_site) as usize)
    }

    pub fn node_at(&self, site: Site) -> Option<At<'a, Node>> {
        let (function, pc) = self.place_of(site);
        Some(self.module.func(function.func).body()?.at(function.steps[pc].node?))
    }

    pub fn cluster_extents(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }

    pub fn blocks_per_cluster(&self) -> u32 {
        self.cluster_extents().iter().product()
    }

    /// How many clusters there are along each axis.
    pub fn cluster_grid(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.launch.grid()[axis] / self.cluster_extents()[axis])
    }

    /// As the subject or the object of a sentence.
    pub fn name_of(&self, allocation: Allocation) -> String {
        match allocation {
            Allocation::Buffer(index) => format!("the buffer `{}`", self.launch.buffers()[index].name()),
            Allocation::Var(var) => {
                let mut defs = self.functions.iter().map(|function| self.module.func(function.func));
                let in_function = defs.find_map(|def| def.header_var(var).or(def.body()?.vars.get(&var)));
                let name = &self.module.cx()[in_function.unwrap_or_else(|| self.module.var(var)).name()];
                format!("`{}`", demangle(name).as_deref().unwrap_or(name))
            }
            Allocation::DynamicShared => "dynamic shared memory".to_owned(),
            Allocation::Stack => "a result of `alloca`".to_owned(),
            Allocation::Heap => "a result of `malloc`".to_owned(),
            Allocation::ReservedShared => "reserved shared memory".to_owned(),
            Allocation::TensorMemory => "tensor memory".to_owned(),
        }
    }
}

pub(super) struct Function {
    pub func: Func,
    /// Every loop is one run, which ends in its only jump back. Empty if the module does not define the function.
    pub steps: Vec<Step>,
    pub first_site: Site,
    pub slot_count: usize,
    /// Its variables on the stack, from address 0.
    pub frame: Window,
    pub params: Vec<Passed>,
    /// Where each value lives, if there is an observer.
    pub values: EntityMap<Value, Parts>,
    /// Made only once lanes have parted around an aligned instruction.
    pub post_dominators: OnceCell<PostDominators>,
    /// Made only for loops that seem to wait.
    pub loop_slices: LoopSlices,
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

/// Holds the first shared address of the block, as the others of its cluster know it.
pub(super) const SHARED_BASE: Reg = Reg::Variable(0);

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
        is_clock: bool,
    },
    ActiveMask(Reg),
    /// Faults unless the generic address is in one of these spaces, in each lane of the mask.
    RequireSpace(Address, &'static [StateSpace], u32),
    /// Faults unless all running lanes hold the same in the register, which the text names.
    RequireUniform(Reg, &'static str),
    Load {
        op: AccessOp,
        from: Address,
        element_bytes: usize,
        to: Regs,
    },
    /// An element that is `None` is left as it was.
    Store {
        op: AccessOp,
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
    Commit(CopyGroups),
    /// Completes all but so many groups of copies; with `None`, also those not committed.
    Await(CopyGroups, Option<u64>),
    Mbarrier(Box<Mbarrier>),
    Fence(FenceOp),
    Command(Box<Command>),
    /// Where a random schedule may let other lanes or warps go first.
    Preempt,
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

/// The groups of asynchronous copies that a thread commits and waits for.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum CopyGroups {
    Small,
    Bulk,
    /// The same groups, but a wait is only for their sources to be read.
    BulkReads,
}

/// An instruction that each thread hands to another unit by itself, and that decodes its operands as it runs.
pub(super) struct Command {
    pub semantics: Semantics,
    /// Those that it reads. An address is the first register of its operand.
    pub operands: Vec<Regs>,
    /// Which of them stand in brackets.
    pub addresses: u32,
    pub outputs: Regs,
}

#[derive(Copy, Clone, Debug)]
pub(super) struct Address {
    /// `None` for a generic address.
    pub space: Option<AddressSpace>,
    pub base: Reg,
    pub offset: u64,
}

pub(super) struct Atomic {
    pub address: Address,
    pub element_bytes: usize,
    pub op: AccessOp,
    pub combiner: Combiner,
    pub operands: Regs,
    /// Where the old elements go; nowhere for `red`.
    pub results: Regs,
}

pub(super) struct Mbarrier {
    pub op: MbarrierOp,
    pub address: Address,
    pub operand: Reg,
    /// The mask of the blocks that it goes to, if it is a multicast.
    pub blocks: Option<Reg>,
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
    /// `bar.warp.sync`, which also orders memory.
    Sync,
    /// One that has no effect here but that.
    Meet,
    Warp(WarpOp),
    /// Its inputs are the barrier's number, its count of threads or 0, and perhaps a predicate.
    Barrier(BarrierKind),
    /// `ldmatrix` or `stmatrix`.
    Tiles(MatrixOp),
    Transpose,
    Multiply(Box<Product>),
    Fragment(FragmentAccess),
    ArriveInCluster {
        is_relaxed: bool,
    },
    WaitInCluster,
    /// Its first inputs are its accumulators.
    Wgmma(Box<Wgmma>),
    CommitWgmma,
    /// Until no more than so many groups are pending.
    WaitForWgmma(u64),
    TensorMemory(TensorMemoryOp),
    WaitForTensorLoads,
    WaitForTensorStores,
    CopyTensorMap,
}

impl CollectiveKind {
    /// Whether it loads, stores or multiplies matrices, which takes every lane that the warp started with.
    pub fn is_on_matrices(&self) -> bool {
        matches!(
            self,
            Self::Tiles(_) | Self::Multiply(_) | Self::Fragment(_) | Self::Wgmma(_) | Self::TensorMemory(_)
        )
    }

    /// Whether the warp accesses memory as one.
    pub fn accesses_memory(&self) -> bool {
        matches!(
            self,
            Self::Tiles(_) | Self::Fragment(_) | Self::Wgmma(_) | Self::TensorMemory(_) | Self::CopyTensorMap
        )
    }
}

/// A warp's quarter of a `wgmma`.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Wgmma {
    pub op: WgmmaOp,
    pub d: Fragment,
    /// `None` if it is in shared memory.
    pub a: Option<Fragment>,
    pub dot: DotProduct,
}

/// `d = a × b + c`
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Product {
    pub d: Fragment,
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub op: MatrixOp,
    /// The types of `a` and `b`, whose fragments may pad them.
    pub inputs: [InstType; 2],
    pub dot: DotProduct,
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
    pub space: Option<AddressSpace>,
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
