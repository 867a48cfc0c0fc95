//! Watching a run from outside.

use std::fmt;

use super::execute::Registers;
use super::grid::thread_at;
use super::program::Function;
use super::word::lanes_of;
use crate::ir::{Func, Node, Value, Var};
use crate::isa::{self, StateSpace};

/// Sees what the threads of a run do. Every method does nothing unless it is overridden.
///
/// ```
/// use ptxt::interpret::{Interpreter, LaneAccess, Observer, Warp};
///
/// struct GlobalBytes(u64);
///
/// impl Observer for GlobalBytes {
///     fn access(&mut self, _: &Warp<'_>, _: ptxt::ir::Node, access: &LaneAccess) {
///         if access.space == ptxt::isa::StateSpace::Global {
///             self.0 += access.size_bytes;
///         }
///     }
/// }
///
/// let module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let launch = ptxt::launch::Launch::read("examples/kernels/saxpy.json")?;
/// let mut moved = GlobalBytes(0);
/// Interpreter::new(&module).with_observer(&mut moved).run(&launch)?;
/// assert_eq!(moved.0, 3 * 4 * 1024);
/// # Ok::<(), ptxt::Error>(())
/// ```
#[allow(unused_variables)]
pub trait Observer {
    /// The active lanes have run an instruction or come back from a call, or are about to take an exit.
    fn node(&mut self, warp: &Warp<'_>, node: Node) {}

    /// The active lanes have made `value`: an output of any node, or an input of a region.
    fn value(&mut self, warp: &Warp<'_>, value: Value) {}

    /// The active lanes have made the test of a `Select` or a `Loop`. `arms` has the mask of those that take each arm;
    /// arm 0 of a `Loop` repeats it. A thread that knows its selector passes a test of it unseen.
    fn branch(&mut self, warp: &Warp<'_>, node: Node, arms: &[u32]) {}

    /// One lane is about to access memory. A bulk copy is one access for each 16 bytes.
    fn access(&mut self, warp: &Warp<'_>, node: Node, access: &LaneAccess) {}
}

/// Makes up memory as a run comes to it. With one, a buffer grows to hold an access past its end.
pub(crate) trait Supplier {
    /// May change `bytes`, which are those of the whole allocation, before a lane's access.
    fn supply(&mut self, func: Func, node: Node, access: &LaneAccess, bytes: &mut [u8]);
}

/// The lanes of a warp that are at one place together, in one call of a function.
pub struct Warp<'a> {
    pub(super) function: &'a Function,
    pub(super) registers: Registers<'a>,
    pub(super) block: [u32; 3],
    pub(super) block_extents: [u32; 3],
    pub(super) index: usize,
    pub(super) active: u32,
}

impl Warp<'_> {
    /// The function that the lanes are in.
    pub fn func(&self) -> Func {
        self.function.func
    }

    /// Their `%ctaid`.
    pub fn block(&self) -> [u32; 3] {
        self.block
    }

    /// Which warp of the block this is.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The mask of the lanes.
    pub fn active(&self) -> u32 {
        self.active
    }

    /// The lanes, in order.
    pub fn lanes(&self) -> impl Iterator<Item = usize> + use<> {
        lanes_of(self.active)
    }

    /// A lane's `%tid`.
    pub fn thread(&self, lane: usize) -> [u32; 3] {
        thread_at(self.block_extents, self.index, lane)
    }

    /// What an active lane holds in a value that is visible here, with zeros above its width.
    ///
    /// `None` if any bit is undefined, or the value is a vector, has 128 bits, or is a constant that no instruction reads.
    pub fn bits(&self, value: Value, lane: usize) -> Option<u64> {
        let [part] = self.function.values[value][..] else { return None };
        let word = (lane < 32).then(|| self.registers.get(part.reg).get(lane))?;
        (word.unknown == 0).then_some(word.bits)
    }
}

impl fmt::Debug for Warp<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Warp")
            .field("block", &self.block)
            .field("index", &self.index)
            .field("active", &self.active)
            .finish_non_exhaustive()
    }
}

/// One lane's access to memory. It is aligned, and lies within one allocation.
#[derive(Copy, Clone, Debug)]
#[non_exhaustive]
pub struct LaneAccess {
    /// The lane.
    pub lane: usize,
    /// The state space of the allocation, also where the address is generic.
    pub space: StateSpace,
    /// The address as the instruction computes it.
    pub address: u64,
    /// How many bytes.
    pub size_bytes: u64,
    /// Whether it reads, writes or does both.
    pub kind: isa::Access,
    /// What it lies in.
    pub allocation: Allocation,
    /// How far from the start of that.
    pub offset_bytes: u64,
}

/// A piece of memory that no access may leave.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Allocation {
    /// The buffer with this index in the launch.
    Buffer(usize),
    /// A variable or a parameter. Each block has its own shared ones, and each call by each thread its local ones.
    Var(Var),
    /// The block's dynamic shared memory, which every `.extern .shared` array names.
    DynamicShared,
    /// A result of `alloca`.
    Stack,
    /// A result of `malloc`.
    Heap,
    /// The shared memory that the driver keeps for libraries, at `%reserved_smem_offset_begin`.
    ReservedShared,
    /// A block's tensor memory. An observer sees no access to it.
    TensorMemory,
}

/// How far a run has come.
#[derive(Copy, Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// How many blocks have ended.
    pub blocks_done: u64,
    /// How many the grid has.
    pub block_count: u64,
    /// As [`Outcome::instruction_count`](super::Outcome::instruction_count), so far.
    pub instruction_count: u64,
}
