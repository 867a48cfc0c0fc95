//! Where everything lies. No two state spaces share a number, so an address of the wrong space is a fault.
//!
//! Shared, constant, parameter and local memory each have a window of 32-bit addresses, and [`GENERIC_BASE`] makes
//! those generic. Global allocations lie far above and far apart. Gaps between variables catch what overruns one.

use super::Allocation;
use crate::isa::StateSpace;

pub(super) const WINDOW_BITS: u32 = 24;
pub(super) const GENERIC_BASE: u64 = 1 << 32;
/// As on a GPU, which keeps the first kibibyte for itself.
pub(super) const DYNAMIC_SHARED_START: u64 = 1024;
const WINDOWS: [StateSpace; 4] =
    [StateSpace::Shared, StateSpace::Const, StateSpace::Param, StateSpace::Local];
const FIRST_FUNCTION: u64 = (WINDOWS.len() as u64) << WINDOW_BITS;
const FUNCTION_BYTES: u64 = 16;
const GLOBAL_STRIDE_BITS: u32 = 36;
/// Small, since each call by each thread pays for it.
pub(super) const STACK_GAP_BYTES: u64 = 16;
const STATIC_GAP_BYTES: u64 = 256;

/// The first address of a space that has a window.
pub(super) fn window_start(space: StateSpace) -> Option<u64> {
    WINDOWS.iter().position(|&known| known == space).map(|index| (index as u64) << WINDOW_BITS)
}

/// The space whose window holds an address that is not generic.
#[inline]
pub(super) fn window_at(address: u64) -> Option<StateSpace> {
    WINDOWS.get((address >> WINDOW_BITS) as usize).copied()
}

pub(super) fn function_address(index: usize) -> u64 {
    FIRST_FUNCTION + FUNCTION_BYTES * index as u64
}

pub(super) fn function_at(address: u64) -> Option<usize> {
    let offset = address.checked_sub(FIRST_FUNCTION)?;
    offset.is_multiple_of(FUNCTION_BYTES).then_some((offset / FUNCTION_BYTES) as usize)
}

/// In the middle of its stretch, so that it is the nearest to what misses it, and no more aligned than is promised.
pub(super) fn global_address(index: usize, align_bytes: u64) -> u64 {
    ((2 * index as u64 + 3) << (GLOBAL_STRIDE_BITS - 1)) + align_bytes.max(256)
}

/// The index of the global allocation that is nearest to `address`, if there are that many.
#[inline]
pub(super) fn global_at(address: u64) -> usize {
    ((address >> GLOBAL_STRIDE_BITS) as usize).wrapping_sub(1)
}

#[derive(Copy, Clone, Debug)]
pub(super) struct Extent {
    pub start: u64,
    pub size_bytes: u64,
    pub allocation: Allocation,
    pub space: StateSpace,
}

/// Allocations in the order of their addresses, which count from the start of a window or of a frame.
#[derive(Clone, Debug)]
pub(super) struct Window {
    extents: Vec<Extent>,
    gap_bytes: u64,
    pub size_bytes: u64,
    pub align_bytes: u64,
}

impl Window {
    pub fn frame() -> Self {
        Self { extents: Vec::new(), gap_bytes: STACK_GAP_BYTES, size_bytes: 0, align_bytes: 1 }
    }

    fn whole() -> Self {
        Self { gap_bytes: STATIC_GAP_BYTES, ..Self::frame() }
    }

    /// Gives the start; `None` if the window is full.
    pub fn add(
        &mut self,
        allocation: Allocation,
        space: StateSpace,
        size_bytes: u64,
        align_bytes: u64,
    ) -> Option<u64> {
        let start = (self.size_bytes + self.gap_bytes).checked_next_multiple_of(align_bytes)?;
        self.size_bytes = start.checked_add(size_bytes).filter(|&end| end < 1 << WINDOW_BITS)?;
        self.align_bytes = self.align_bytes.max(align_bytes);
        self.extents.push(Extent { start, size_bytes, allocation, space });
        Some(start)
    }

    /// The allocation that holds `offset`, or else the one that it most likely missed.
    #[inline]
    pub fn nearest(&self, offset: u64) -> Option<&Extent> {
        let after = self.extents.partition_point(|extent| extent.start <= offset + self.gap_bytes / 2);
        self.extents.get(after.saturating_sub(1))
    }

    pub fn extents(&self) -> &[Extent] {
        &self.extents
    }
}

/// The windows that are the same for all threads.
pub(super) struct Layout {
    pub shared: Window,
    pub constants: Window,
    pub params: Window,
}

impl Layout {
    /// `None` if there is too much dynamic shared memory.
    pub fn new(dynamic_shared_bytes: u64) -> Option<Self> {
        let mut shared = Window::whole();
        shared.add(
            Allocation::DynamicShared,
            StateSpace::Shared,
            dynamic_shared_bytes,
            DYNAMIC_SHARED_START,
        )?;
        Some(Self { shared, constants: Window::whole(), params: Window::whole() })
    }
}
