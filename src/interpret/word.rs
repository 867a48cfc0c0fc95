//! Bits that may be undefined: in one lane, or in a register of a whole warp.
//!
//! Compilers read registers and padding that nothing has written, and drop the result. So being undefined is
//! tracked for each bit, and is a fault only where it would decide something.

use std::cell::Cell;

use super::program::Site;
use crate::eval::Lanes;
use crate::isa::mask;

/// Why bits are undefined.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    /// Nothing has written the register.
    #[default]
    Register,
    /// Nothing has written the memory.
    Fresh,
    /// A load found it so. `read` indexes the device's list of such loads.
    Unwritten { read: u32, offset_bytes: u32 },
    /// A `shfl` read a lane that took no part.
    AbsentLane(Site),
    /// An asynchronous operation writes them. The bits are already its result, and are defined once it completes.
    Pending { site: Site, ticket: u32 },
    /// Likewise, but the next operation in the pipeline of `tcgen05` may read them.
    Pipelined { site: Site, ticket: u32 },
    /// Likewise for the accumulators of a `wgmma` in this group, which the next `wgmma` may read.
    Accumulating { site: Site, group: u32 },
    /// They were computed from accumulators before the wait.
    TooEarly(Site),
    /// The source of an asynchronous operation changed before its wait.
    Overwritten(Site),
}

impl Origin {
    /// That of what is computed from such bits, which no wait makes defined.
    pub fn derived(self) -> Self {
        if let Self::Accumulating { site, .. } = self { Self::TooEarly(site) } else { self }
    }
}

/// What one lane holds. Both masks are zero above the width of the value.
#[derive(Copy, Clone, Debug, Default)]
pub(super) struct Word {
    pub bits: u64,
    /// Which of the bits are undefined.
    pub unknown: u64,
    /// Why, if any are.
    pub origin: Origin,
}

impl PartialEq for Word {
    fn eq(&self, other: &Self) -> bool {
        (self.bits, self.unknown) == (other.bits, other.unknown)
    }
}

impl Word {
    pub fn undefined(width: u32, origin: Origin) -> Self {
        Self { bits: 0, unknown: mask(width), origin }
    }

    /// `bits`, or else `width` undefined ones.
    pub fn or_undefined(bits: Result<u64, Origin>, width: u32) -> Self {
        bits.map_or_else(|origin| Self::undefined(width, origin.derived()), Self::from)
    }

    pub fn known(self) -> Result<u64, Origin> {
        if self.unknown == 0 { Ok(self.bits) } else { Err(self.origin) }
    }

    /// With the result of the operation that is writing it, if `is_visible` says that this reader may have that.
    pub fn early_if(self, is_visible: impl FnOnce(Origin) -> bool) -> Self {
        if self.unknown != 0 && is_visible(self.origin) { self.bits.into() } else { self }
    }

    pub fn field(self, start: u32, width: u32) -> Self {
        Self { bits: self.bits >> start & mask(width), unknown: self.unknown >> start & mask(width), ..self }
    }

    /// Adds `field` at a place that holds zeros.
    pub fn with_field(self, start: u32, field: Self) -> Self {
        let origin = if self.unknown == 0 { field.origin } else { self.origin };
        Self { bits: self.bits | field.bits << start, unknown: self.unknown | field.unknown << start, origin }
    }
}

impl From<u64> for Word {
    fn from(bits: u64) -> Self {
        Self { bits, ..Self::default() }
    }
}

/// Sixteen bytes, the unit in which tensors and matrices move.
#[derive(Copy, Clone, Debug, Default)]
pub(super) struct Chunk {
    pub bits: u128,
    pub unknown: u128,
    pub origin: Origin,
}

impl Chunk {
    pub const BYTES: usize = 16;

    #[inline]
    pub fn field(self, start: u32, width: u32) -> Word {
        let [bits, unknown] = [self.bits, self.unknown].map(|all| (all >> start) as u64 & mask(width));
        Word { bits, unknown, origin: self.origin }
    }

    /// Joins fields that start `stride_bits` apart.
    pub fn of(fields: impl IntoIterator<Item = Word>, stride_bits: u32) -> Self {
        (0..).zip(fields).fold(Self::default(), |chunk, (index, field): (u32, _)| Self {
            bits: chunk.bits | u128::from(field.bits) << (index * stride_bits),
            unknown: chunk.unknown | u128::from(field.unknown) << (index * stride_bits),
            origin: if chunk.unknown == 0 { field.origin } else { chunk.origin },
        })
    }

    /// Moves sixteen fields of `width` bits from `from_bits` apart to `to_bits` apart.
    pub fn repacked(self, width: u32, from_bits: u32, to_bits: u32) -> Self {
        Self::of((0..16).map(|index| self.field(index * from_bits, width)), to_bits)
    }
}

/// One [`Word`] for each lane. It is aligned so that no vector of the host straddles two cache lines.
#[derive(Clone, Debug, Default)]
#[repr(C, align(64))]
pub(super) struct Register {
    pub bits: Lanes,
    /// The lanes that have an undefined bit.
    pub tainted: u32,
    /// Those bits, and why. Most registers never have any.
    unknown: Option<Box<[(u64, Origin); 32]>>,
    /// Known from the last access through it, unless it has changed since.
    pub span: Cell<Span>,
}

/// What some lanes of a register hold, in sum.
#[derive(Copy, Clone, Debug, Default)]
pub(super) struct Span {
    pub lanes: u32,
    pub least: u64,
    pub most: u64,
    /// The bits in which any differs from the first.
    pub varying: u64,
    /// What each lane holds more than the one before it in its [run](RUN_LANES), if that is the same throughout a whole warp.
    pub stride: Option<u64>,
}

/// Neighbouring lanes mostly read one element or neighbouring ones, in runs of at least this many.
pub(super) const RUN_LANES: usize = 8;

impl Register {
    pub fn splat(word: Word) -> Self {
        let unknown = (word.unknown != 0).then(|| Box::new([(word.unknown, word.origin); 32]));
        Self {
            bits: [word.bits; 32],
            tainted: if unknown.is_some() { u32::MAX } else { 0 },
            unknown,
            span: Cell::default(),
        }
    }

    #[inline]
    pub fn get(&self, lane: usize) -> Word {
        let unknown = self.unknown.as_ref().filter(|_| self.tainted >> lane & 1 != 0);
        let (unknown, origin) = unknown.map_or((0, Origin::Register), |unknown| unknown[lane]);
        Word { bits: self.bits[lane], unknown, origin }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, word: Word) {
        (self.bits[lane], self.span.get_mut().lanes) = (word.bits, 0);
        self.tainted &= !(1 << lane);
        if word.unknown != 0 {
            self.tainted |= 1 << lane;
            self.unknown.get_or_insert_default()[lane] = (word.unknown, word.origin);
        }
    }

    /// For at least one lane.
    #[inline(always)]
    pub fn span(&self, lanes: u32) -> Span {
        if self.span.get().lanes != lanes {
            self.measure(lanes);
        }
        self.span.get()
    }

    #[inline(never)]
    fn measure(&self, lanes: u32) {
        let first = self.bits[lanes.trailing_zeros() as usize];
        let (mut least, mut most, mut varying) = (first, first, 0);
        for_each_lane(lanes, |lane| {
            let bits = self.bits[lane];
            (least, most, varying) = (least.min(bits), most.max(bits), varying | bits ^ first);
        });
        let stride = self.bits[1].wrapping_sub(self.bits[0]);
        let strays = |run: &[u64; RUN_LANES]| {
            run.array_windows().fold(0, |any, [a, b]| any | b.wrapping_sub(*a) ^ stride)
        };
        let is_regular = lanes == u32::MAX && self.bits.as_chunks().0.iter().all(|run| strays(run) == 0);
        self.span.set(Span { lanes, least, most, varying, stride: is_regular.then_some(stride) });
    }

    /// The bits of all 32 lanes, if they are the same.
    #[inline]
    pub fn uniform(&self) -> Option<u64> {
        (self.span(u32::MAX).varying == 0).then_some(self.bits[0])
    }

    /// Gives `lanes` defined bits.
    #[inline]
    pub fn assign(&mut self, lanes: u32, bits: &Lanes) {
        (self.tainted, self.span.get_mut().lanes) = (self.tainted & !lanes, 0);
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
    if lanes == u32::MAX {
        for lane in 0..32 {
            visit(lane);
        }
    } else {
        for lane in lanes_of(lanes) {
            visit(lane);
        }
    }
}

/// The mask of those of `lanes` that pass `test`.
#[inline]
pub(super) fn lanes_where(lanes: u32, mut test: impl FnMut(usize) -> bool) -> u32 {
    lanes_of(lanes).fold(0, |passed, lane| passed | u32::from(test(lane)) << lane)
}
