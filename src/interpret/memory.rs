//! The bytes of a run, and the account of how many there are.

use super::Allocation;
use super::layout::{Extent, global_address};
use super::word::{Register, Word, for_each_lane, lanes_of};
use crate::eval::Lanes;
use crate::isa::StateSpace;
use crate::limits::MAX_LAUNCH_BYTES;

/// One global allocation, one window, or one thread's stack.
#[derive(Default)]
pub(super) struct Area {
    pub bytes: Vec<u8>,
    /// The undefined bits of each byte; empty where all are always defined.
    unknown: Vec<u8>,
    /// Whether an instruction has written to it.
    pub is_written: bool,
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
        Word { bits: read_le::<N>(&self.bytes, offset), unknown }
    }

    /// Reads one element of 1, 2, 4 or 8 bytes for each of `lanes`.
    pub fn gather(&self, offsets: &Lanes, element: usize, size_bytes: usize, lanes: u32, to: &mut Register) {
        match size_bytes {
            1 => self.gather_sized::<1>(offsets, element, lanes, to),
            2 => self.gather_sized::<2>(offsets, element, lanes, to),
            4 => self.gather_sized::<4>(offsets, element, lanes, to),
            _ => self.gather_sized::<8>(offsets, element, lanes, to),
        }
    }

    fn gather_sized<const N: usize>(&self, offsets: &Lanes, element: usize, lanes: u32, to: &mut Register) {
        let (offset_of, mut unknown) = (|lane: usize| offsets[lane] as usize + N * element, 0);
        for_each_lane(lanes, |lane| to.bits[lane] = read_le::<N>(&self.bytes, offset_of(lane)));
        to.tainted &= !lanes;
        if !self.is_always_defined() {
            for_each_lane(lanes, |lane| unknown |= read_le::<N>(&self.unknown, offset_of(lane)));
        }
        if unknown != 0 {
            lanes_of(lanes).for_each(|lane| to.set(lane, self.read_sized::<N>(offset_of(lane))));
        }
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
        }
    }

    #[inline]
    pub fn is_always_defined(&self) -> bool {
        self.unknown.is_empty()
    }
}

#[inline(always)]
fn read_le<const N: usize>(bytes: &[u8], offset: usize) -> u64 {
    let mut wide = [0; 8];
    wide[..N].copy_from_slice(&bytes[offset..offset + N]);
    u64::from_le_bytes(wide)
}

/// A byte of an [`Area`].
#[derive(Copy, Clone, Debug, Default)]
pub(super) struct Spot {
    pub area: usize,
    pub offset: usize,
}

/// The limit on memory has been reached.
pub(super) struct Exhausted;

pub(super) struct Memory {
    pub areas: Vec<Area>,
    /// Each global allocation with its area, the launch's buffers first. One that was freed is empty.
    pub globals: Vec<(Extent, usize)>,
    pub used_bytes: u64,
}

impl Memory {
    pub const CONSTANTS: usize = 0;
    pub const PARAMS: usize = 1;

    pub fn new() -> Self {
        Self { areas: vec![Area::default(), Area::default()], globals: Vec::new(), used_bytes: 0 }
    }

    /// Accounts for memory that is about to be allocated.
    pub fn charge(&mut self, bytes: u64) -> Result<(), Exhausted> {
        let total = self.used_bytes.checked_add(bytes).filter(|&total| total <= MAX_LAUNCH_BYTES);
        self.used_bytes = total.ok_or(Exhausted)?;
        Ok(())
    }

    pub fn new_area(&mut self) -> usize {
        self.areas.push(Area::default());
        self.areas.len() - 1
    }

    /// Adds a global allocation whose bytes have been charged, and gives its address and its area.
    pub fn add_global(&mut self, allocation: Allocation, bytes: Vec<u8>, align_bytes: u64) -> (u64, usize) {
        let (start, area) = (global_address(self.globals.len(), align_bytes), self.new_area());
        self.globals.push((
            Extent { start, size_bytes: bytes.len() as u64, allocation, space: StateSpace::Global },
            area,
        ));
        self.areas[area].bytes = bytes;
        (start, area)
    }

    /// Makes bytes of an area undefined, and grows the area to hold them.
    pub fn undefine(&mut self, area: usize, range: std::ops::Range<usize>) -> Result<(), Exhausted> {
        let missing = range.end.saturating_sub(self.areas[area].bytes.len());
        self.charge(2 * missing as u64)?;
        let Area { bytes, unknown, .. } = &mut self.areas[area];
        if missing > 0 {
            bytes.resize(range.end, 0);
            unknown.resize(range.end, 0);
        }
        bytes[range.clone()].fill(0);
        unknown[range].fill(u8::MAX);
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
