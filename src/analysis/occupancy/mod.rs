//! Theoretical occupancy: how many blocks of a kernel a streaming multiprocessor (SM) holds at once, and what limits that.
//!
//! [`resources`] finds what a block takes, and [`multiprocessor`] has what there is to take.

mod multiprocessor;
mod resources;

use std::fmt;

use itertools::Itertools;

pub(super) use multiprocessor::Multiprocessor;
pub use resources::BlockResources;

use super::LaunchBounds;
use crate::isa::Arch;

/// Something that a multiprocessor has only so much of.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limiter {
    /// Its register file.
    Registers,
    /// Its shared memory.
    SharedMemory,
    /// Its slots for warps.
    Warps,
    /// Its slots for blocks.
    Blocks,
    /// Its numbered barriers, which blocks share from `sm_90` on.
    Barriers,
}

impl Limiter {
    /// Every limiter.
    pub const ALL: &[Self] =
        &[Self::Registers, Self::SharedMemory, Self::Warps, Self::Blocks, Self::Barriers];
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Warps => "warps",
            Self::Blocks => "blocks",
            Self::Barriers => "barriers",
        })
    }
}

/// How many blocks a multiprocessor holds at once, as `cudaOccupancyMaxActiveBlocksPerMultiprocessor` counts them.
///
/// The kernel is taken to have opted in to the shared memory that it needs, with the default carve-out, and clusters
/// are not counted.
///
/// ```
/// use ptxt::analysis::{BlockResources, Limiter, Occupancy};
///
/// let module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let mut resources = BlockResources::of(&module, module.funcs().next().unwrap().0);
/// (resources.threads, resources.registers) = (256, 72); // As `ptxas -v` reports them.
/// let occupancy = Occupancy::of(module.arch(), resources).unwrap();
/// assert!(occupancy.limiters().eq([Limiter::Registers]));
/// assert_eq!(occupancy.to_string(), "38% on sm_80: 24 of 64 warps per SM in 3 blocks, limited by registers");
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub struct Occupancy {
    arch: Arch,
    multiprocessor: Multiprocessor,
    resources: BlockResources,
}

impl Occupancy {
    /// `None` for a block without threads, and for an architecture that is unknown or older than `sm_50`.
    pub fn of(arch: Arch, resources: BlockResources) -> Option<Self> {
        Some(Self { arch, multiprocessor: Multiprocessor::of(arch)?, resources })
            .filter(|_| resources.threads > 0)
    }

    /// The architecture that it holds for.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// What each block is taken to need.
    pub fn resources(&self) -> BlockResources {
        self.resources
    }

    /// How many blocks one limiter leaves room for; `None` for any number.
    pub fn limit(&self, limiter: Limiter) -> Option<u32> {
        let (BlockResources { threads, registers, barriers, .. }, sm) = (self.resources, self.multiprocessor);
        let warps = self.warps_per_block();
        match limiter {
            Limiter::Registers => sm.blocks_by_registers(warps.min(sm.warps + 1), registers),
            Limiter::SharedMemory => sm.blocks_by_shared_memory(self.resources.shared_bytes()),
            Limiter::Warps if threads > LaunchBounds::default().most_threads() => Some(0),
            Limiter::Warps => Some(sm.warps / warps),
            Limiter::Blocks => Some(sm.blocks),
            Limiter::Barriers => sm.blocks_by_barriers(barriers),
        }
    }

    /// The blocks that are active at once; 0 if the kernel cannot be launched.
    pub fn blocks(&self) -> u32 {
        Limiter::ALL.iter().filter_map(|&limiter| self.limit(limiter)).min().unwrap_or(0)
    }

    /// Their warps.
    pub fn warps(&self) -> u32 {
        self.blocks() * self.warps_per_block()
    }

    /// The warps that a multiprocessor has slots for.
    pub fn most_warps(&self) -> u32 {
        self.multiprocessor.warps
    }

    /// The part of those slots that is filled, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        f64::from(self.warps()) / f64::from(self.most_warps())
    }

    /// All that leave no room for another block.
    pub fn limiters(&self) -> impl Iterator<Item = Limiter> {
        let blocks = self.blocks();
        Limiter::ALL.iter().copied().filter(move |&limiter| self.limit(limiter) == Some(blocks))
    }

    fn warps_per_block(&self) -> u32 {
        self.resources.threads.div_ceil(32)
    }
}

/// `38% on sm_80: 24 of 64 warps per SM in 3 blocks, limited by registers`
impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (blocks, limiters) = (self.blocks(), self.limiters().join(" and "));
        write!(f, "{}% on {}: ", (100.0 * self.fraction()).round(), self.arch)?;
        if blocks == 0 {
            return write!(f, "no block fits an SM, for lack of {limiters}");
        }
        let plural = if blocks == 1 { "" } else { "s" };
        write!(f, "{} of {} warps per SM in {blocks} block{plural}", self.warps(), self.most_warps())?;
        if self.warps() < self.most_warps() { write!(f, ", limited by {limiters}") } else { Ok(()) }
    }
}
