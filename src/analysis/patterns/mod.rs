//! How the addresses of global and shared accesses depend on the thread, and what that costs.
//!
//! [`solve`] and [`transfer`] give each address a [`form`], or one of a few [`cases`]: a part that a warp's lanes share,
//! and one of the [`tables`] of what each thread adds. So masks, shifts and swizzles of an index are as exact as sums.
//! [`collect`] adds which lanes run, and [`cost`] counts.

mod cases;
mod collect;
mod cost;
mod form;
mod rows;
mod solve;
mod tables;
mod transfer;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use cost::Cost;
use cost::Lane;
pub(crate) use cost::Measure;

use super::all::FuncFacts;
use super::{LaunchBounds, MemoryAccess, Offset};
use crate::Context;
use crate::ir::{FuncDef, Node, Value};

/// What a pointer among a kernel's parameters is assumed to be a multiple of. `cudaMalloc` gives 256.
const BASE_ALIGN_BYTES: u32 = 32;

/// The threads that the tables are about: the block, or else any one warp of a block whose rows are whole warps.
#[derive(Copy, Clone, Debug)]
struct Threads {
    shape: [u32; 3],
    is_whole_block: bool,
}

impl Threads {
    fn count(self) -> usize {
        self.shape.iter().product::<u32>() as usize
    }

    fn index(self, thread: usize) -> [u32; 3] {
        let ([x, y, _], thread) = (self.shape, thread as u32);
        [thread % x, thread / x % y, thread / (x * y)]
    }

    /// The steps along x, y and z, if the entries of each warp are an affine function of the index.
    fn strides(self, table: &[i64]) -> Option<[i64; 3]> {
        let [x, y, z] = self.shape;
        let strides = [(x, 1), (y, x), (z, x * y)].map(|(extent, next)| match extent > 1 && next < 32 {
            true => table[next as usize],
            false => 0,
        });
        let rest = |thread: usize| {
            let parts = self.index(thread).into_iter().zip(strides);
            parts.fold(table[thread], |rest, (index, stride)| {
                rest.wrapping_sub(stride.wrapping_mul(index.into()))
            })
        };
        (0..table.len()).all(|thread| rest(thread) == rest(thread & !31)).then_some(strides)
    }
}

/// One case of a [`WarpPattern`].
#[derive(Debug)]
struct Addresses {
    shared: Offset,
    /// The offsets and the multiples.
    tables: [Arc<[i64]>; 2],
}

/// The addresses of a warp: a base that its lanes share, plus an offset for each, plus perhaps a multiple for each of
/// a factor that only the run will tell. The run may also pick among a few such sets, as a swizzle by a counter does.
#[derive(Debug)]
pub struct WarpPattern {
    measure: Measure,
    size_bytes: u32,
    threads: Threads,
    cases: Vec<Addresses>,
    strides: [Option<[i64; 3]>; 2],
    factor: Option<Value>,
    /// The lanes of each warp that can run.
    lanes: Arc<[u32]>,
    worst: Cost,
}

impl WarpPattern {
    /// The bytes that a step of `%tid.x`, `%tid.y` and `%tid.z` adds within a warp, if the offsets are affine.
    pub fn strides(&self) -> Option<[i64; 3]> {
        self.strides[0]
    }

    /// A value that the lanes share and that multiplies their indices, such as the width of a matrix.
    pub fn factor(&self) -> Option<Value> {
        self.factor
    }

    /// As [`WarpPattern::strides`], in multiples of [`WarpPattern::factor`].
    pub fn factor_strides(&self) -> Option<[i64; 3]> {
        self.strides[1]
    }

    /// The cost of the warp that wastes most.
    pub fn cost(&self) -> Cost {
        self.worst
    }

    /// The mask of the lanes of a warp that are taken to run: all but those that a test of the thread's index keeps away.
    pub fn lanes(&self, warp: u32) -> u32 {
        self.lanes.get(self.table_warp(warp)).copied().unwrap_or(0)
    }

    /// The cost of a warp of the block in which the lanes of this mask run.
    pub fn cost_of(&self, warp: u32, lanes: u32) -> Cost {
        self.measure_lanes(self.table_warp(warp), lanes)
    }

    fn table_warp(&self, warp: u32) -> usize {
        if self.threads.is_whole_block { warp as usize } else { 0 }
    }

    fn measure_lanes(&self, warp: usize, mask: u32) -> Cost {
        let costs = self.cases.iter().map(|Addresses { shared, tables }| {
            let lane = |number: u32| {
                let thread = warp * 32 + number as usize;
                Some(Lane { number, offset: *tables[0].get(thread)?, multiple: tables[1][thread] })
            };
            let mut lanes: SmallVec<[_; 32]> =
                (0..32).filter(|lane| mask >> lane & 1 != 0).filter_map(lane).collect();
            self.measure.cost(&mut lanes, *shared, self.size_bytes)
        });
        costs.reduce(Cost::join).unwrap_or_default()
    }
}

/// One access to global or shared memory.
#[derive(Clone, Debug)]
pub struct AccessPattern {
    access: MemoryAccess,
    pub(super) measure: Measure,
    size_bytes: u32,
    pattern: Result<Arc<WarpPattern>, Value>,
    /// Whether the pattern's factor looks like the length of a row, and so is unlikely to be 1.
    pub(super) reaches_into_row: bool,
}

impl AccessPattern {
    /// The instruction, its space, its base and whether it reads or writes.
    pub fn access(&self) -> &MemoryAccess {
        &self.access
    }

    /// How many bytes each lane touches.
    pub fn size_bytes(&self) -> u32 {
        self.size_bytes
    }

    /// Its pattern.
    ///
    /// # Errors
    /// The value at which the address stops being a known function of the thread, such as a loaded index.
    pub fn pattern(&self) -> Result<&WarpPattern, Value> {
        self.pattern.as_deref().map_err(|&value| value)
    }
}

/// The [`WarpPattern`] of each load, store, atomic, `cp.async`, `ldmatrix` and `stmatrix` in global or shared memory.
///
/// Its costs hold, given three things:
/// - A pointer among a kernel's parameters is a multiple of 32 bytes.
/// - An index does not overflow in some lanes of a warp and not in others.
/// - If the size of the block is unknown, its x extent is a multiple of 32.
///
/// Before `structurize`, only accesses that depend on no input of a block have a pattern.
///
/// ```
/// use ptxt::analysis::{AccessPatterns, LaunchBounds};
///
/// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// module.for_each_body(ptxt::passes::structurize);
/// let (cx, (_, def)) = (module.cx(), module.funcs().next().unwrap());
/// let patterns = AccessPatterns::of(cx, def, &LaunchBounds::of(def));
///
/// let first = patterns.iter().next().unwrap().pattern().unwrap();
/// assert_eq!((first.strides(), first.cost().most), (Some([4, 0, 0]), 4));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct AccessPatterns {
    accesses: Vec<AccessPattern>,
    by_node: FxHashMap<Node, std::ops::Range<usize>>,
}

impl AccessPatterns {
    /// Analyses a function, for the launches that `bounds` allows. One without a body has no accesses.
    pub fn of(cx: &Context, def: &FuncDef, bounds: &LaunchBounds) -> Self {
        FuncFacts::of(cx, def, bounds).map(|facts| facts.patterns).unwrap_or_default()
    }

    /// Every access, in the order of the code.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &AccessPattern> {
        self.accesses.iter()
    }

    /// The accesses of one instruction. A copy has two.
    pub fn of_node(&self, node: Node) -> &[AccessPattern] {
        self.by_node.get(&node).map_or(&[], |range| &self.accesses[range.clone()])
    }
}
