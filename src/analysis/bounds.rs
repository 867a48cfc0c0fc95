//! What is known of the sizes of a launch.

use std::ops::RangeInclusive;

use crate::ir::FuncDef;
use crate::isa::FuncDirective;
use crate::launch::{self, LARGEST_BLOCK, LARGEST_GRID, Launch};
use crate::{Context, Diagnostic};

const MOST_THREADS: u32 = 1024;

/// What is known of the sizes of the block and the grid. The default is the limits of the hardware.
///
/// ```
/// use ptxt::analysis::LaunchBounds;
///
/// let text = ".version 8.0 .target sm_80 .address_size 64
///     .entry k() .maxntid 256 { ret; }";
/// let module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// let bounds = LaunchBounds::of(module.funcs().next().unwrap().1);
/// assert_eq!((bounds.most_threads(), bounds.block()), (256, None));
/// assert!(bounds.with_block([32, 4, 1]).has_whole_warps());
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    block: Option<[u32; 3]>,
    grid: Option<[u32; 3]>,
    most_threads: Option<u32>,
    has_whole_warps: bool,
}

impl LaunchBounds {
    /// What `.reqntid` and `.maxntid` promise, and the grid that the kernel was specialised for. `.maxntid` limits only
    /// the product of the extents.
    pub fn of(def: &FuncDef) -> Self {
        let mut bounds =
            Self { block: launch::required_block(def), grid: def.assumed_grid, ..Self::default() };
        for directive in def.directives() {
            if let FuncDirective::MaxNTid(extents) = directive {
                bounds.most_threads = Some(product(extents).min(MOST_THREADS));
            }
        }
        bounds
    }

    /// Checks that the hardware, and the function's `.maxntid` and `.reqntid`, allow blocks of this size.
    pub(crate) fn check_block(cx: &Context, def: &FuncDef, block: [u32; 3]) -> Result<(), Diagnostic> {
        Launch::new("", [1; 3], block).check().map_err(|error| error.diagnostics()[0].clone())?;
        launch::check_block(&cx[def.name()], def, block)
            .map_err(|error| error.with_help("give another size, or pick other kernels"))
    }

    /// The same, for blocks of exactly this size. An extent of 0 counts as 1.
    #[must_use]
    pub fn with_block(self, block: [u32; 3]) -> Self {
        Self { block: Some(block.map(|extent| extent.max(1))), ..self }
    }

    /// The same, for a grid of exactly this size. An extent of 0 counts as 1.
    #[must_use]
    pub fn with_grid(self, grid: [u32; 3]) -> Self {
        Self { grid: Some(grid.map(|extent| extent.max(1))), ..self }
    }

    /// The same, assuming that the x extent of the block is a multiple of 32. No effect where the block is known, or
    /// is smaller than a warp.
    #[must_use]
    pub(crate) fn with_whole_warps(self) -> Self {
        Self { has_whole_warps: self.most_threads() >= 32, ..self }
    }

    /// Whether the x extent of the block is a multiple of 32, so that the lanes of a warp differ only in `%tid.x`.
    pub fn has_whole_warps(&self) -> bool {
        self.block.map_or(self.has_whole_warps, |[x, ..]| x % 32 == 0)
    }

    /// The size of a block, if it is known.
    pub fn block(&self) -> Option<[u32; 3]> {
        self.block
    }

    /// Whether the size of the block, or a limit on it, is given.
    pub(super) fn is_stated(&self) -> bool {
        self.block.is_some() || self.most_threads.is_some()
    }

    /// The most threads that a block can have.
    pub fn most_threads(&self) -> u32 {
        self.block.map_or(self.most_threads.unwrap_or(MOST_THREADS), |block| product(&block))
    }

    /// The values of `%ntid` along an axis.
    pub(super) fn block_extent(&self, axis: usize) -> RangeInclusive<u32> {
        self.block.map_or(1..=LARGEST_BLOCK[axis].min(self.most_threads()), |block| block[axis]..=block[axis])
    }

    /// The values of `%nctaid` along an axis.
    pub(super) fn grid_extent(&self, axis: usize) -> RangeInclusive<u32> {
        self.grid.map_or(1..=LARGEST_GRID[axis], |grid| grid[axis]..=grid[axis])
    }
}

fn product(extents: &[u32]) -> u32 {
    extents.iter().fold(1, |product, &extent| product.saturating_mul(extent.max(1)))
}
