//! The bytes of a run.

use std::collections::VecDeque;
use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::Allocation;
use super::layout::{AddressWidth, Extent, global_address, global_at, narrow_address_after};
use super::sanitize::Shadow;
use super::word::{Chunk, Origin, RUN_LANES, Word, for_each_lane, lanes_of};
use crate::eval::Lanes;
use crate::isa::{Access, StateSpace};
use crate::launch::{Budget, Exhausted};

/// What the host's allocator takes besides the bytes that it gives.
const ALLOCATOR_BYTES: u64 = 32;
/// So many freed allocations stay empty, to catch a use of one, before `malloc` takes their addresses again.
const QUARANTINED: usize = 1 << 16;

/// Variables start at multiples of this.
const BLOCK_BYTES: usize = 16;

/// Who can reach an [`Area`].
#[derive(Copy, Clone, Debug, Default, PartialEq)]
pub(super) enum Role {
    /// One thread, or all of them but only to read.
    #[default]
    Private,
    Global,
    Shared,
    Tensor,
}

/// One global allocation, one window, one thread's stack, or one block's tensor memory.
#[derive(Default)]
pub(super) struct Area {
    pub bytes: Vec<u8>,
    /// The undefined bits of each byte; empty where all are always defined.
    unknown: Vec<u8>,
    /// Why those of each four bytes are undefined. Past its end, nothing has written them.
    origins: Vec<Origin>,
    /// A bit for each [`BLOCK_BYTES`], set if all of them are known to be defined.
    defined_blocks: FixedBitSet,
    /// Whether an instruction has written to it.
    pub is_written: bool,
    pub role: Role,
    pub shadow: Shadow,
    /// A bit for each byte that has been accessed; empty unless the run is speculative.
    pub footprint: FixedBitSet,
}

impl Area {
    /// Reads 1, 2, 4 or 8 bytes.
    #[inline(always)]
    pub fn read(&self, offset: usize, size_bytes: usize) -> Word {
        match size_bytes {
            1 => self.read_sized::<1>(offset),
            2 => self.read_sized::<2>(offset),
            4 => self.read_sized::<4>(offset),
            _ => self.read_sized::<8>(offset),
        }
    }

    #[inline(always)]
    fn read_sized<const N: usize>(&self, offset: usize) -> Word {
        let unknown = if self.is_always_defined() { 0 } else { read_le::<N>(&self.unknown, offset) };
        let origin = if unknown == 0 {
            Origin::Register
        } else {
            self.origin_at(offset + unknown.trailing_zeros() as usize / 8)
        };
        Word { bits: read_le::<N>(&self.bytes, offset), unknown, origin }
    }

    fn origin_at(&self, offset: usize) -> Origin {
        self.origins.get(offset / 4).copied().unwrap_or(Origin::Fresh)
    }

    /// Reads up to 16 bytes.
    pub fn read_chunk(&self, offset: usize, size_bytes: usize) -> Chunk {
        let read = |bytes: &[u8]| {
            let mut wide = [0; Chunk::BYTES];
            wide[..size_bytes].copy_from_slice(&bytes[offset..][..size_bytes]);
            u128::from_le_bytes(wide)
        };
        let unknown = if self.is_always_defined() { 0 } else { read(&self.unknown) };
        Chunk {
            bits: read(&self.bytes),
            unknown,
            origin: self.origin_at(offset + unknown.trailing_zeros() as usize / 8),
        }
    }

    /// Writes up to 16 bytes, and gives the mask of those that changed.
    pub fn write_chunk(&mut self, offset: usize, size_bytes: usize, chunk: Chunk) -> u32 {
        let (bytes, new) = (&mut self.bytes[offset..][..size_bytes], chunk.bits.to_le_bytes());
        let changed =
            bytes.iter().zip(new).rfold(0, |changed, (&old, new)| changed << 1 | u32::from(old != new));
        bytes.copy_from_slice(&new[..size_bytes]);
        if !self.is_always_defined() {
            self.unknown[offset..][..size_bytes].copy_from_slice(&chunk.unknown.to_le_bytes()[..size_bytes]);
            if chunk.unknown != 0 {
                self.blame(offset..offset + size_bytes, chunk.origin);
            }
        }
        changed
    }

    #[cold]
    fn blame(&mut self, bytes: Range<usize>, origin: Origin) {
        self.begin_undefining(bytes).fill(origin.derived());
    }

    /// Comes before any of `bytes` are made undefined.
    fn forget_defined(&mut self, bytes: Range<usize>) {
        let blocks = blocks_of(&bytes);
        self.defined_blocks.grow(blocks.end);
        self.defined_blocks.remove_range(blocks);
    }

    /// Forgets that `bytes` are defined, and gives their origins to be set.
    fn begin_undefining(&mut self, bytes: Range<usize>) -> &mut [Origin] {
        self.forget_defined(bytes.clone());
        let words = bytes.start / 4..bytes.end.div_ceil(4);
        if self.origins.len() < words.end {
            self.origins.resize(words.end, Origin::Fresh);
        }
        &mut self.origins[words]
    }

    /// Makes the defined words among `bytes` undefined until [`Area::reveal`], and leaves them their bits.
    pub fn conceal(&mut self, bytes: Range<usize>, origin: Origin) {
        self.begin_undefining(bytes.clone());
        for (unknown, own) in self.unknown[bytes.clone()]
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .zip(&mut self.origins[bytes.start / 4..])
        {
            if *unknown == [0; 4] {
                (*unknown, *own) = ([u8::MAX; 4], origin);
            }
        }
    }

    pub fn reveal(&mut self, bytes: Range<usize>, origin: Origin) {
        for (unknown, own) in self.unknown[bytes.clone()]
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .zip(&mut self.origins[bytes.start / 4..])
        {
            if *own == origin {
                (*unknown, *own) = ([0; 4], Origin::Fresh);
            }
        }
    }

    #[inline]
    pub fn note_access(&mut self, offset: usize, size_bytes: usize, kind: Access) {
        self.is_written |= kind != Access::Read;
        if !self.footprint.is_empty() {
            self.footprint.insert_range(offset..offset + size_bytes);
        }
    }

    #[inline(always)]
    pub fn note_accesses(&mut self, spots: &WarpSpots, bases: &Lanes, size_bytes: usize, kind: Access) {
        self.is_written |= kind != Access::Read;
        if !self.footprint.is_empty() {
            // An aligned access lies within one block of the set.
            let (blocks, bits) = (self.footprint.as_mut_slice(), usize::BITS as usize);
            for offset in lanes_of(spots.lanes).map(|lane| spots.offset_of(bases[lane])) {
                blocks[offset / bits] |= usize::MAX >> (bits - size_bytes) << (offset % bits);
            }
        }
    }

    /// Whether it is quick to see that all the bytes around the spots are defined.
    #[inline(always)]
    pub fn is_defined(&mut self, WarpSpots { hull, .. }: &WarpSpots) -> bool {
        let (blocks, bits) = (blocks_of(hull), usize::BITS as usize);
        let defined_from = |word: &usize| (word >> (blocks.start % bits)).trailing_ones() as usize;
        self.is_always_defined()
            || self
                .defined_blocks
                .as_slice()
                .get(blocks.start / bits)
                .is_some_and(|it| defined_from(it) >= blocks.len())
            || self.find_defined(blocks)
    }

    #[inline(never)]
    fn find_defined(&mut self, mut blocks: Range<usize>) -> bool {
        const MOST_BLOCKS: usize = 64;
        blocks.len() <= MOST_BLOCKS
            && blocks.all(|block| {
                let is_clear = |bytes: &[u8]| bytes.iter().fold(0, |any, it| any | it) == 0;
                let is_defined = self.defined_blocks.contains(block)
                    || self.unknown.chunks(BLOCK_BYTES).nth(block).is_some_and(is_clear);
                self.defined_blocks.set(block, is_defined);
                is_defined
            })
    }

    /// Whether the bytes at the spots themselves are.
    #[inline(never)]
    pub fn is_defined_at(&self, spots: &WarpSpots, bases: &Lanes, size_bytes: usize) -> bool {
        (0..size_bytes).step_by(8).all(|skipped| {
            let mut unknown = [0; 32];
            gather(
                &self.unknown[spots.hull.start + skipped..],
                size_bytes.min(8),
                spots,
                bases,
                &mut unknown,
            );
            unknown == [0; 32]
        })
    }

    /// Reads one element of 1, 2, 4 or 8 defined bytes for each lane.
    #[inline(always)]
    pub fn gather(
        &self,
        spots: &WarpSpots,
        bases: &Lanes,
        element: usize,
        size_bytes: usize,
        to: &mut Lanes,
    ) {
        gather(&self.bytes[spots.hull.start + element * size_bytes..], size_bytes, spots, bases, to);
    }

    /// Writes 1, 2, 4 or 8 defined bytes for each lane, in order. Says whether any bit changed.
    pub fn scatter(&mut self, spots: &WarpSpots, bases: &Lanes, size_bytes: usize, from: &Lanes) -> bool {
        if !self.is_defined(spots) {
            scatter(&mut self.unknown[spots.hull.start..], size_bytes, spots, bases, &[0; 32]);
        }
        scatter(&mut self.bytes[spots.hull.start..], size_bytes, spots, bases, from)
    }

    /// Writes 1, 2, 4 or 8 bytes.
    #[inline(always)]
    pub fn write(&mut self, offset: usize, size_bytes: usize, word: Word) {
        let write = |bytes: &mut [u8], bits: u64| match size_bytes {
            1 => bytes[offset] = bits as u8,
            2 => bytes[offset..][..2].copy_from_slice(&bits.to_le_bytes()[..2]),
            4 => bytes[offset..][..4].copy_from_slice(&bits.to_le_bytes()[..4]),
            _ => bytes[offset..][..8].copy_from_slice(&bits.to_le_bytes()),
        };
        write(&mut self.bytes, word.bits);
        if !self.is_always_defined() {
            write(&mut self.unknown, word.unknown);
            if word.unknown != 0 {
                self.blame(offset..offset + size_bytes, word.origin);
            }
        }
    }

    #[inline]
    pub fn is_always_defined(&self) -> bool {
        self.unknown.is_empty()
    }
}

#[inline(always)]
fn blocks_of(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / BLOCK_BYTES..bytes.end.div_ceil(BLOCK_BYTES)
}

#[inline(always)]
fn read_le<const N: usize>(bytes: &[u8], offset: usize) -> u64 {
    let mut wide = [0; 8];
    wide[..N].copy_from_slice(&bytes[offset..offset + N]);
    u64::from_le_bytes(wide)
}

/// `bytes` start where the least of `bases` points.
#[inline(always)]
fn gather(bytes: &[u8], size_bytes: usize, spots: &WarpSpots, bases: &Lanes, to: &mut Lanes) {
    fn sized<const N: usize>(
        bytes: &[u8],
        &WarpSpots { lanes, least, stride, .. }: &WarpSpots,
        bases: &Lanes,
        to: &mut Lanes,
    ) {
        let offset = |lane: usize| (bases[lane] - least) as usize;
        let runs = to.as_chunks_mut::<RUN_LANES>().0.iter_mut().enumerate();
        let runs = runs.map(|(index, run)| (offset(index * RUN_LANES), run));
        match stride {
            Some(0) => runs.for_each(|(offset, run)| run.fill(read_le::<N>(bytes, offset))),
            Some(stride) if stride == N as u64 => {
                for (offset, run) in runs {
                    let elements = &bytes[offset..][..RUN_LANES * N];
                    *run = std::array::from_fn(|index| read_le::<N>(elements, index * N));
                }
            }
            _ => {
                let elements = bytes.as_chunks::<N>().0;
                for_each_lane(lanes, |lane| to[lane] = read_le::<N>(&elements[offset(lane) / N], 0));
            }
        }
    }
    match size_bytes {
        1 => sized::<1>(bytes, spots, bases, to),
        2 => sized::<2>(bytes, spots, bases, to),
        4 => sized::<4>(bytes, spots, bases, to),
        _ => sized::<8>(bytes, spots, bases, to),
    }
}

/// Likewise. Says whether any bit changed.
fn scatter(bytes: &mut [u8], size_bytes: usize, spots: &WarpSpots, bases: &Lanes, from: &Lanes) -> bool {
    fn sized<const N: usize>(
        bytes: &mut [u8],
        &WarpSpots { lanes, least, .. }: &WarpSpots,
        bases: &Lanes,
        from: &Lanes,
    ) -> bool {
        let (elements, mut has_changed) = (bytes.as_chunks_mut::<N>().0, false);
        for_each_lane(lanes, |lane| {
            let new = std::array::from_fn(|index| from[lane].to_le_bytes()[index]);
            has_changed |= std::mem::replace(&mut elements[(bases[lane] - least) as usize / N], new) != new;
        });
        has_changed
    }
    [sized::<1>, sized::<2>, sized::<4>, sized::<8>][size_bytes.ilog2() as usize](bytes, spots, bases, from)
}

fn grow(budget: &mut Budget, bytes: &mut Vec<u8>, size_bytes: usize) -> Result<(), Exhausted> {
    if size_bytes > bytes.len() {
        budget.reserve(bytes, size_bytes - bytes.len())?;
        bytes.resize(size_bytes, 0);
    }
    Ok(())
}

/// A byte of an [`Area`].
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Spot {
    pub area: usize,
    pub offset: usize,
}

impl Spot {
    pub fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

/// Where some lanes of a warp make aligned accesses to one allocation, through the *bases* in a register.
pub(super) struct WarpSpots {
    pub area: usize,
    pub lanes: u32,
    /// The least base, whose access starts the hull.
    pub least: u64,
    /// That of the [`Span`](super::word::Span) of the bases.
    pub stride: Option<u64>,
    /// From the first byte that is accessed to the last.
    pub hull: Range<usize>,
}

impl WarpSpots {
    #[inline(always)]
    pub fn offset_of(&self, base: u64) -> usize {
        self.hull.start.wrapping_add(base.wrapping_sub(self.least) as usize)
    }
}

pub(super) struct Memory {
    pub areas: Vec<Area>,
    /// Each global allocation with its area, the launch's buffers first. One that was freed is empty.
    pub globals: Vec<(Extent, usize)>,
    /// The indices of those, the oldest first.
    freed: VecDeque<usize>,
    pub budget: Budget,
    width: AddressWidth,
}

impl Memory {
    pub const CONSTANTS: usize = 0;
    pub const PARAMS: usize = 1;

    pub fn is_writable(area: usize) -> bool {
        ![Self::CONSTANTS, Self::PARAMS].contains(&area)
    }

    pub fn new(width: AddressWidth) -> Self {
        let (globals, freed, budget) = Default::default();
        Self { areas: vec![Area::default(), Area::default()], globals, freed, budget, width }
    }

    pub fn new_area(&mut self, role: Role) -> Result<usize, Exhausted> {
        self.budget.reserve(&mut self.areas, 1)?;
        self.areas.push(Area { role, ..Area::default() });
        Ok(self.areas.len() - 1)
    }

    /// Adds a global allocation whose bytes have been charged, and gives its address and its area.
    pub fn add_global(
        &mut self,
        allocation: Allocation,
        bytes: Vec<u8>,
        align_bytes: u64,
    ) -> Result<(u64, usize), Exhausted> {
        let (size_bytes, is_wide) = (bytes.len() as u64, self.width == AddressWidth::Wide);
        let reused = if is_wide && self.freed.len() > QUARANTINED { self.freed.pop_front() } else { None };
        let start = match is_wide {
            true => global_address(reused.unwrap_or(self.globals.len()), align_bytes),
            false => narrow_address_after(self.globals.last().map(|last| &last.0), size_bytes, align_bytes)
                .ok_or(Exhausted::Addresses)?,
        };
        let extent = Extent { start, size_bytes, first_byte: 0, allocation, space: StateSpace::Global };
        let area = if let Some(index) = reused {
            self.globals[index].0 = extent;
            self.globals[index].1
        } else {
            self.budget.reserve(&mut self.globals, 1)?;
            let area = self.new_area(Role::Global)?;
            self.globals.push((extent, area));
            area
        };
        self.areas[area].bytes = bytes;
        Ok((start, area))
    }

    /// As [`Memory::add_global`], for zeros that have not been charged.
    pub fn add_zeroed(
        &mut self,
        allocation: Allocation,
        size_bytes: u64,
        align_bytes: u64,
    ) -> Result<(u64, usize), Exhausted> {
        let cost_bytes = size_bytes.saturating_add(ALLOCATOR_BYTES);
        self.budget.charge(cost_bytes)?;
        let added = self.add_global(allocation, vec![0; size_bytes as usize], align_bytes);
        added.inspect_err(|_| self.budget.refund(cost_bytes))
    }

    /// The index of the global allocation that is nearest to `address`, if there are that many.
    #[inline]
    pub fn global_at(&self, address: u64) -> usize {
        match self.width {
            AddressWidth::Wide => global_at(address),
            AddressWidth::Narrow => {
                self.globals.partition_point(|(extent, _)| extent.start <= address + 4096).wrapping_sub(1)
            }
        }
    }

    /// Says whether `address` was one that `malloc` gave.
    pub fn free(&mut self, address: u64) -> bool {
        let is_it = |(extent, _): &&mut (Extent, _)| {
            extent.allocation == Allocation::Heap && extent.start == address && address.is_multiple_of(2)
        };
        let index = self.global_at(address);
        let Some((extent, area)) = self.globals.get_mut(index).filter(is_it) else {
            return false;
        };
        self.budget.refund(std::mem::take(&mut extent.size_bytes) + ALLOCATOR_BYTES);
        self.areas[*area].bytes = Vec::new();
        self.areas[*area].shadow.clear(&mut self.budget);
        // No longer the address that `malloc` gave, so that freeing it again faults.
        extent.start += 1;
        if self.freed.try_reserve(1).is_ok() {
            self.freed.push_back(index);
        }
        true
    }

    /// Grows an area that is always defined with zeros.
    pub fn grow(&mut self, area: usize, size_bytes: usize) -> Result<(), Exhausted> {
        grow(&mut self.budget, &mut self.areas[area].bytes, size_bytes)
    }

    /// Makes bytes of an area undefined, and grows the area to hold them.
    pub fn undefine(&mut self, area: usize, range: Range<usize>) -> Result<(), Exhausted> {
        let Area { bytes, unknown, origins, role, .. } = &mut self.areas[area];
        if *role != Role::Private {
            self.budget.reserve(origins, range.end.div_ceil(4).saturating_sub(origins.len()))?;
        }
        origins
            .iter_mut()
            .take(range.end.div_ceil(4))
            .skip(range.start / 4)
            .for_each(|it| *it = Origin::Fresh);
        grow(&mut self.budget, bytes, range.end)?;
        grow(&mut self.budget, unknown, range.end)?;
        bytes[range.clone()].fill(0);
        unknown[range.clone()].fill(u8::MAX);
        self.areas[area].forget_defined(range);
        Ok(())
    }

    #[inline(always)]
    pub fn read(&self, spot: Spot, element: usize, size_bytes: usize) -> Word {
        self.areas[spot.area].read(spot.offset + element * size_bytes, size_bytes)
    }

    #[inline(always)]
    pub fn write(&mut self, spot: Spot, element: usize, size_bytes: usize, word: Word) {
        self.areas[spot.area].write(spot.offset + element * size_bytes, size_bytes, word);
    }
}
