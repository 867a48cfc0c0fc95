//! Where everything lies. No two state spaces share a number, so an address of the wrong space is a fault.
//!
//! Shared, constant, parameter and local memory each have a window of 32-bit addresses, and a base makes
//! those generic. Global allocations lie far above and far apart. Variables are spread over their window, to
//! catch what overruns one. The gaps are only in the addresses: the bytes behind them are packed.

use super::Allocation;
use crate::ir::VarDef;
use crate::isa::{AddressSpace, StateSpace};

pub(super) const WINDOW_BITS: u32 = 29;
/// As on a GPU, a shared address has the rank of its block in the cluster from this bit up.
pub(super) const RANK_SHIFT: u32 = 24;
/// A GPU keeps so much of each block's shared memory for itself.
pub(super) const RESERVED_SHARED_BYTES: u64 = 1024;
pub(super) const DYNAMIC_SHARED_START: u64 = RESERVED_SHARED_BYTES;
const WINDOWS: [StateSpace; 4] =
    [StateSpace::Shared, StateSpace::Const, StateSpace::Param, StateSpace::Local];
const FIRST_FUNCTION: u64 = (WINDOWS.len() as u64) << WINDOW_BITS;
const FUNCTION_BYTES: u64 = 16;
const GLOBAL_STRIDE_BITS: u32 = 36;
/// What the variables of a window may hold together. Shared ones also have their addresses below this, as on a GPU.
const MOST_BYTES: u64 = 1 << RANK_SHIFT;
/// The bytes of a variable are rounded up to this, which bounds how many a stack holds.
const GRANULE_BYTES: u64 = 16;
/// As wide as lets a full stack of the smallest variables fit its window, after the kernel's own.
pub(super) const STACK_GAP_BYTES: u64 = 4096 + GRANULE_BYTES;
const LEAST_GAP_BYTES: u64 = 256;

/// The module's `.address_size`.
#[derive(Copy, Clone, PartialEq)]
pub(super) enum AddressWidth {
    Wide,
    /// With 32 bits, the windows are generic as they are, and global allocations lie close together above them.
    Narrow,
}

impl AddressWidth {
    /// The bits of an address that count: in a window, the hardware looks only at 32.
    #[inline(always)]
    pub fn mask_in(self, space: Option<AddressSpace>) -> u64 {
        if self == Self::Wide && matches!(space, None | Some(AddressSpace::Global)) {
            u64::MAX
        } else {
            u32::MAX.into()
        }
    }

    pub fn bytes(self) -> u64 {
        if self == Self::Wide { 8 } else { 4 }
    }

    /// What makes an address in a window generic.
    pub fn generic_base(self) -> u64 {
        if self == Self::Wide { 1 << 32 } else { 0 }
    }
}

/// Where the next global allocation starts if addresses have 32 bits; `None` if it does not fit.
pub(super) fn narrow_address_after(last: Option<&Extent>, size_bytes: u64, align_bytes: u64) -> Option<u64> {
    let end = last.map_or(FIRST_FUNCTION + MOST_BYTES, |last| last.start + last.size_bytes);
    Some((end + (1 << 16)).next_multiple_of(align_bytes.max(256)))
        .filter(|start| start + size_bytes <= 1 << 32)
}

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
    // Cut to 32 bits, as a wrong `cvta.to` does, it is in no window.
    let start = ((2 * index as u64 + 3) << (GLOBAL_STRIDE_BITS - 1)) + (3 << 30);
    start.next_multiple_of(2 * align_bytes.max(256)) + align_bytes.max(256)
}

/// Where the buffer of a launch with this index starts.
pub(crate) fn buffer_address(index: usize) -> u64 {
    global_address(index, 1)
}

/// The index of the buffer that is nearest to `address`, if there are that many, and the offset from its start.
pub(crate) fn buffer_at(address: u64) -> Option<(usize, i32)> {
    let index = Some(global_at(address)).filter(|&index| index != usize::MAX)?;
    Some((index, address.wrapping_sub(buffer_address(index)).cast_signed().try_into().ok()?))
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
    /// Where its bytes start among those of its window or its frame.
    pub first_byte: u64,
    pub allocation: Allocation,
    pub space: StateSpace,
}

/// Allocations in the order of their addresses, which count from the start of a window or of a frame.
#[derive(Clone, Debug, Default)]
pub(super) struct Window {
    extents: Vec<Extent>,
    gap_bytes: u64,
    /// Where its addresses end.
    pub span_bytes: u64,
    /// How many bytes are behind them.
    pub size_bytes: u64,
    /// How many its variables take on a GPU, which only aligns them.
    pub variable_bytes: u64,
    pub align_bytes: u64,
}

impl Window {
    fn with_gap(gap_bytes: u64) -> Self {
        Self { gap_bytes, align_bytes: 1, ..Self::default() }
    }

    /// That of a function, which may be called again and again.
    pub fn frame() -> Self {
        Self::with_gap(STACK_GAP_BYTES)
    }

    /// That of the kernel, which is there once, and so has a quarter of the window.
    pub fn first_frame(variable_count: usize) -> Self {
        let gap_bytes = widest_gap(1 << (WINDOW_BITS - 2), variable_count) + GRANULE_BYTES;
        Self::with_gap(gap_bytes.max(STACK_GAP_BYTES))
    }

    /// `None` if the window is full.
    pub fn add(
        &mut self,
        allocation: Allocation,
        space: StateSpace,
        size_bytes: u64,
        align_bytes: u64,
    ) -> Option<Extent> {
        let start = (self.span_bytes + self.gap_bytes).checked_next_multiple_of(align_bytes)?;
        let extent = Extent { start, size_bytes, first_byte: self.size_bytes, allocation, space };
        self.span_bytes = start.checked_add(size_bytes).filter(|&end| end < 1 << WINDOW_BITS)?;
        self.size_bytes = Some(self.size_bytes + stored_bytes(size_bytes)).filter(|&all| all < MOST_BYTES)?;
        if matches!(allocation, Allocation::Var(_)) {
            self.variable_bytes = self.variable_bytes.next_multiple_of(align_bytes) + size_bytes;
        }
        self.align_bytes = self.align_bytes.max(align_bytes);
        self.extents.push(extent);
        Some(extent)
    }

    /// The allocation that has this byte behind its addresses.
    pub fn owner_of(&self, byte: u64) -> Option<&Extent> {
        self.extents.iter().rfind(|extent| extent.first_byte <= byte)
    }

    /// The allocation that holds `offset`, or else the one that it most likely missed.
    #[inline]
    pub fn nearest(&self, offset: u64) -> Option<&Extent> {
        let after = self.extents.partition_point(|extent| extent.start <= offset + self.gap_bytes / 2);
        self.extents.get(after.saturating_sub(1))
    }
}

/// How many bytes an allocation takes behind its addresses.
pub(super) fn stored_bytes(size_bytes: u64) -> u64 {
    size_bytes.checked_next_multiple_of(GRANULE_BYTES).unwrap_or(u64::MAX).max(GRANULE_BYTES)
}

/// The gap around each of `count` allocations. It is an odd multiple of the least, so that it does not align them.
fn widest_gap(free_bytes: u64, count: usize) -> u64 {
    ((free_bytes / (count as u64 + 1) / LEAST_GAP_BYTES).saturating_sub(1) | 1) * LEAST_GAP_BYTES
}

/// How far apart shared variables lie.
#[derive(Copy, Clone, PartialEq)]
pub(super) enum Spacing {
    Wide,
    /// For code that holds their addresses in 16 bits, or in the 18 of a matrix descriptor.
    Close,
}

/// The windows that are the same for all threads.
pub(super) struct Layout {
    pub width: AddressWidth,
    pub shared: Window,
    pub constants: Window,
    pub params: Window,
}

impl Layout {
    /// Has room for any of `variables`. `None` if there is too much dynamic shared memory.
    pub fn new(
        dynamic_bytes: u64,
        variables: &[&VarDef],
        spacing: Spacing,
        width: AddressWidth,
    ) -> Option<Self> {
        let gap_bytes = |space, span_bytes: u64| {
            let sizes: Vec<_> = (variables.iter().filter(|def| def.ty().space == space))
                .map(|def| def.size_bytes().unwrap_or(0).saturating_add(def.ty().alignment_bytes().into()))
                .collect();
            widest_gap(sizes.iter().copied().fold(span_bytes, u64::saturating_sub), sizes.len())
        };
        // Code that declares no shared variable can only count from 0, which on a GPU is then free for it.
        let is_named = variables.iter().any(|def| def.ty().space == StateSpace::Shared);
        let mut shared = Window::with_gap(if is_named || dynamic_bytes == 0 { LEAST_GAP_BYTES } else { 0 });
        shared.add(Allocation::DynamicShared, StateSpace::Shared, dynamic_bytes, DYNAMIC_SHARED_START)?;
        shared.gap_bytes = LEAST_GAP_BYTES;
        if spacing == Spacing::Wide {
            shared.gap_bytes = gap_bytes(StateSpace::Shared, MOST_BYTES.saturating_sub(shared.span_bytes));
        }
        let [constants, params] = [StateSpace::Const, StateSpace::Param]
            .map(|space| Window::with_gap(gap_bytes(space, 1 << WINDOW_BITS)));
        Some(Self { width, shared, constants, params })
    }
}
