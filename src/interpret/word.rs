//! Bits that may be undefined: in one lane, or in a register of a whole warp.
//!
//! Compilers read registers and padding that nothing has written, and drop the result. So being undefined is
//! tracked for each bit, and is a fault only where it would decide something.

use crate::eval::Lanes;
use crate::isa::mask;

/// What one lane holds. Both fields are zero above the width of the value.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Word {
    pub bits: u64,
    /// Which of the bits are undefined.
    pub unknown: u64,
}

impl Word {
    pub fn undefined(width: u32) -> Self {
        Self { bits: 0, unknown: mask(width) }
    }

    /// `bits`, or `width` undefined ones.
    pub fn or_undefined(bits: Option<u64>, width: u32) -> Self {
        bits.map_or(Self::undefined(width), Self::from)
    }

    pub fn known(self) -> Option<u64> {
        (self.unknown == 0).then_some(self.bits)
    }

    pub fn field(self, start: u32, width: u32) -> Self {
        Self { bits: self.bits >> start & mask(width), unknown: self.unknown >> start & mask(width) }
    }

    /// Adds `field` at a place that holds zeros.
    pub fn with_field(self, start: u32, field: Self) -> Self {
        Self { bits: self.bits | field.bits << start, unknown: self.unknown | field.unknown << start }
    }
}

impl From<u64> for Word {
    fn from(bits: u64) -> Self {
        Self { bits, unknown: 0 }
    }
}

/// One [`Word`] for each lane.
#[derive(Clone, Debug, Default)]
pub(super) struct Register {
    pub bits: Lanes,
    /// The lanes that have an undefined bit.
    pub tainted: u32,
    /// Those bits. Most registers never have any.
    unknown: Option<Box<Lanes>>,
}

impl Register {
    pub fn splat(word: Word) -> Self {
        let unknown = (word.unknown != 0).then(|| Box::new([word.unknown; 32]));
        Self { bits: [word.bits; 32], tainted: if unknown.is_some() { u32::MAX } else { 0 }, unknown }
    }

    #[inline]
    pub fn get(&self, lane: usize) -> Word {
        let unknown = self.unknown.as_ref().filter(|_| self.tainted >> lane & 1 != 0);
        Word { bits: self.bits[lane], unknown: unknown.map_or(0, |unknown| unknown[lane]) }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, word: Word) {
        self.bits[lane] = word.bits;
        self.tainted &= !(1 << lane);
        if word.unknown != 0 {
            self.tainted |= 1 << lane;
            self.unknown.get_or_insert_default()[lane] = word.unknown;
        }
    }

    /// Gives `lanes` defined bits.
    #[inline]
    pub fn assign(&mut self, lanes: u32, bits: &Lanes) {
        self.tainted &= !lanes;
        if lanes == u32::MAX {
            self.bits = *bits;
        } else {
            lanes_of(lanes).for_each(|lane| self.bits[lane] = bits[lane]);
        }
    }
}

/// The numbers of the bits that are set, in order.
#[inline]
pub(super) fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 32)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Like [`lanes_of`], but in a loop that the compiler can unroll if the warp is whole.
#[inline(always)]
pub(super) fn for_each_lane(lanes: u32, mut visit: impl FnMut(usize)) {
    if lanes == u32::MAX { (0..32).for_each(&mut visit) } else { lanes_of(lanes).for_each(&mut visit) }
}

/// The mask of those of `lanes` that pass `test`.
#[inline]
pub(super) fn lanes_where(lanes: u32, mut test: impl FnMut(usize) -> bool) -> u32 {
    lanes_of(lanes).fold(0, |passed, lane| passed | u32::from(test(lane)) << lane)
}
