//! A set of integers of one width: known bits, an unsigned interval and a signed one, each sharpening the others.

use std::fmt;
use std::ops::RangeInclusive;

use crate::isa::{Comparison, mask, sign_extend};

/// What is known of an integer of at most 64 bits. A predicate has one bit. It is never empty.
#[derive(Copy, Clone, PartialEq, Eq)]
pub struct IntRange {
    pub(super) bits: u32,
    pub(super) zeros: u64,
    pub(super) ones: u64,
    pub(super) unsigned: (u64, u64),
    pub(super) signed: (i64, i64),
}

impl IntRange {
    /// Its width.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The bits that are known to be 0, within its width.
    pub fn known_zeros(&self) -> u64 {
        self.zeros
    }

    /// The bits that are known to be 1.
    pub fn known_ones(&self) -> u64 {
        self.ones
    }

    /// How many of its lowest bits are known to be 0.
    pub fn trailing_zeros(&self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Its least and greatest value, read as unsigned.
    pub fn unsigned(&self) -> RangeInclusive<u64> {
        self.unsigned.0..=self.unsigned.1
    }

    /// Its least and greatest value, read as signed.
    pub fn signed(&self) -> RangeInclusive<i64> {
        self.signed.0..=self.signed.1
    }

    /// Its only value, zero-extended, if it has but one.
    pub fn as_constant(&self) -> Option<u64> {
        (self.unsigned.0 == self.unsigned.1).then_some(self.unsigned.0)
    }

    /// Whether its sign bit is known to be 0, so that it reads the same as signed and as unsigned.
    pub fn is_non_negative(&self) -> bool {
        self.signed.0 >= 0
    }

    /// Whether nothing is known.
    #[inline]
    pub fn is_full(&self) -> bool {
        *self == Self::full(self.bits)
    }

    /// Whether it can have these bits. Those beyond its width are ignored.
    pub fn contains(&self, value: u64) -> bool {
        let value = value & mask(self.bits);
        value & self.zeros == 0
            && value & self.ones == self.ones
            && self.unsigned().contains(&value)
            && self.signed().contains(&sign_extend(value, self.bits))
    }

    #[inline]
    pub(crate) fn full(bits: u32) -> Self {
        let greatest = (mask(bits) >> 1).cast_signed();
        Self { bits, zeros: 0, ones: 0, unsigned: (0, mask(bits)), signed: (!greatest, greatest) }
    }

    #[inline]
    pub(crate) fn constant(bits: u32, value: u64) -> Self {
        let (value, signed) = (value & mask(bits), sign_extend(value, bits));
        Self {
            bits,
            zeros: !value & mask(bits),
            ones: value,
            unsigned: (value, value),
            signed: (signed, signed),
        }
    }

    /// The integers from `least` to `greatest`, wrapped to `bits`.
    pub(crate) fn between(bits: u32, least: i128, greatest: i128) -> Self {
        Self::full(bits).within((least, greatest)).settled()
    }

    pub(super) fn with_bits(bits: u32, zeros: u64, ones: u64) -> Self {
        Self { zeros: zeros & mask(bits), ones: ones & mask(bits), ..Self::full(bits) }
    }

    #[inline]
    pub(crate) fn interval(&self, is_signed: bool) -> (i128, i128) {
        match is_signed {
            true => (self.signed.0.into(), self.signed.1.into()),
            false => (self.unsigned.0.into(), self.unsigned.1.into()),
        }
    }

    /// How many of its lowest bits are known.
    pub(crate) fn low_bits(&self) -> u32 {
        (self.zeros | self.ones).trailing_ones()
    }

    /// Adds that the value is one of these integers, wrapped. The result is yet to be reduced.
    #[inline]
    pub(super) fn within(mut self, (least, greatest): (i128, i128)) -> Self {
        if greatest.checked_sub(least).is_none_or(|length| length >> self.bits != 0) {
            return self;
        }
        let (least, greatest) = (least as u64 & mask(self.bits), greatest as u64 & mask(self.bits));
        if least <= greatest {
            self.unsigned = (self.unsigned.0.max(least), self.unsigned.1.min(greatest));
        }
        let (least, greatest) = (sign_extend(least, self.bits), sign_extend(greatest, self.bits));
        if least <= greatest {
            self.signed = (self.signed.0.max(least), self.signed.1.min(greatest));
        }
        self
    }

    /// Reduced. Only code that never runs has contradictory facts, and any answer is true of that.
    #[inline]
    pub(super) fn settled(self) -> Self {
        self.reduced().unwrap_or(Self::full(self.bits))
    }

    /// With each of the three views sharpened by the others; `None` if they contradict each other.
    fn reduced(self) -> Option<Self> {
        let Self { bits, zeros, ones, unsigned, signed } = self;
        let (all, sign) = (mask(bits), 1 << (bits - 1));
        if zeros & ones != 0 {
            return None;
        }
        // Among values with one sign, both orders agree.
        let low_bits = mask((zeros | ones).trailing_ones());
        let half = |sign_bit: u64, least: i64, greatest: i64| {
            if least > greatest || (zeros & sign_bit) | (ones & sign & !sign_bit) != 0 {
                return None;
            }
            let least = (least as u64 & all).max(unsigned.0).max(ones | sign_bit);
            let greatest = (greatest as u64 & all).min(unsigned.1).min(!zeros & (all >> 1) | sign_bit);
            let least = least.checked_add(ones.wrapping_sub(least) & low_bits)?;
            let greatest = greatest.checked_sub(greatest.wrapping_sub(ones) & low_bits)?;
            (least <= greatest).then_some((least, greatest))
        };
        let (positive, negative) =
            (half(0, signed.0.max(0), signed.1), half(sign, signed.0, signed.1.min(-1)));
        let (first, last) = (positive.or(negative)?, negative.or(positive)?);
        let shared = all & !mask(64 - (first.0 ^ last.1).leading_zeros());
        let (zeros, ones) = (zeros | (!first.0 & shared), ones | (first.0 & shared));
        let signed = (sign_extend(last.0, bits), sign_extend(first.1, bits));
        (zeros & ones == 0).then_some(Self { bits, zeros, ones, unsigned: (first.0, last.1), signed })
    }

    /// The values of either.
    pub(crate) fn join(self, other: Self) -> Self {
        Self {
            bits: self.bits,
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            unsigned: (self.unsigned.0.min(other.unsigned.0), self.unsigned.1.max(other.unsigned.1)),
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
        }
    }

    /// The values of both, if there are any.
    pub(super) fn meet(self, other: Self) -> Option<Self> {
        let both = Self {
            bits: self.bits,
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
            unsigned: (self.unsigned.0.max(other.unsigned.0), self.unsigned.1.min(other.unsigned.1)),
            signed: (self.signed.0.max(other.signed.0), self.signed.1.min(other.signed.1)),
        };
        both.reduced()
    }

    /// A join in which each bound that moves jumps to the next of a few stops, so that a loop soon settles.
    /// Low bits that go on being lost one by one are all dropped once it is `is_late`.
    pub(super) fn widen(self, other: Self, is_late: bool) -> Self {
        let (mut wide, full) = (self.join(other), Self::full(self.bits));
        if wide == self {
            return self;
        }
        // One short of the greatest is what `i < n` leaves, and from there `i + 1` does not wrap.
        let stop = |bound: u64, stops: [u64; 3]| stops.into_iter().find(|&stop| stop >= bound);
        let (top, greatest) = (full.signed.1 as u64, full.unsigned.1);
        let stops = [top.saturating_sub(1), top, greatest - 1];
        if wide.unsigned.0 < self.unsigned.0 {
            wide.unsigned.0 = wide.unsigned.0.min(1);
        }
        if wide.unsigned.1 > self.unsigned.1 {
            wide.unsigned.1 = stop(wide.unsigned.1, stops).unwrap_or(greatest);
        }
        if wide.signed.0 < self.signed.0 {
            wide.signed.0 = if wide.signed.0 >= 0 { wide.signed.0.min(1) } else { full.signed.0 };
        }
        if wide.signed.1 > self.signed.1 {
            wide.signed.1 = wide.signed.1.max(full.signed.1 - 1);
        }
        let low_bits = if is_late && wide.low_bits() < self.low_bits() { 0 } else { mask(wide.low_bits()) };
        Self { zeros: wide.zeros & low_bits, ones: wide.ones & low_bits, ..wide }.settled()
    }

    /// Those of its values that compare so with some value of `other`, if there are any.
    pub(super) fn satisfying(self, comparison: Comparison, is_signed: bool, other: Self) -> Option<Self> {
        let ((least, greatest), (low, high)) = (self.interval(is_signed), other.interval(is_signed));
        let (least, greatest) = match comparison {
            Comparison::Eq => return self.meet(other),
            Comparison::Ne => return other.as_constant().map_or(Some(self), |value| self.without(value)),
            Comparison::Lt => (least, greatest.min(high - 1)),
            Comparison::Le => (least, greatest.min(high)),
            Comparison::Gt => (least.max(low + 1), greatest),
            Comparison::Ge => (least.max(low), greatest),
        };
        if least > greatest { None } else { self.within((least, greatest)).reduced() }
    }

    fn without(mut self, value: u64) -> Option<Self> {
        if self.as_constant() == Some(value) {
            return None;
        }
        let (Self { unsigned, signed, .. }, as_signed) = (self, sign_extend(value, self.bits));
        self.unsigned =
            (unsigned.0 + u64::from(unsigned.0 == value), unsigned.1 - u64::from(unsigned.1 == value));
        if signed.0 < signed.1 {
            self.signed =
                (signed.0 + i64::from(signed.0 == as_signed), signed.1 - i64::from(signed.1 == as_signed));
        }
        self.reduced()
    }

    /// What the comparison gives for all values of both, if that is always the same.
    pub(crate) fn compare(&self, comparison: Comparison, is_signed: bool, other: &Self) -> Option<bool> {
        let can_be = |holds| self.satisfying(comparison.negated_unless(holds), is_signed, *other).is_some();
        (self.bits == other.bits).then(|| [true, false].into_iter().find(|&holds| !can_be(!holds)))?
    }
}

/// The tighter of the two intervals, and the step between the values if that is more than 1: `0..=1020 by 4`.
impl fmt::Display for IntRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_signed = self.signed.1.abs_diff(self.signed.0) <= self.unsigned.1 - self.unsigned.0;
        match (self.interval(is_signed && self.bits > 1), self.low_bits()) {
            _ if self.is_full() => f.write_str("any"),
            ((least, greatest), _) if least == greatest => write!(f, "{least}"),
            ((least, greatest), 0) => write!(f, "{least}..={greatest}"),
            ((least, greatest), known) => write!(f, "{least}..={greatest} by {}", 1u128 << known),
        }
    }
}

impl fmt::Debug for IntRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bits, zeros, ones, .. } = self;
        write!(f, "b{bits} u {:?} s {:?} zeros {zeros:#x} ones {ones:#x}", self.unsigned(), self.signed())
    }
}
