//! What is known of a distance in bytes: its low bits, which are all of them for a constant.

use std::fmt;

use crate::isa::sign_extend;

/// The distance of an address from its base: `remainder` plus any multiple of a power of two, or a constant.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Offset {
    /// Zero above the known bits.
    pub(super) low: u64,
    pub(super) known_bits: u32,
}

impl Offset {
    pub(super) const ANY: Self = Self { low: 0, known_bits: 0 };

    pub(super) fn exactly(bytes: i64) -> Self {
        Self { low: bytes.cast_unsigned(), known_bits: 64 }
    }

    pub(super) fn new(low: u64, known_bits: u32) -> Self {
        let known_bits = known_bits.min(64);
        Self { low: low & !u64::MAX.unbounded_shl(known_bits), known_bits }
    }

    /// The number of bytes, if it is always the same.
    pub fn as_constant(self) -> Option<i64> {
        (self.known_bits == 64).then_some(self.low.cast_signed())
    }

    /// A power of two that divides the difference of any two of its values; `None` for a constant.
    pub fn stride_bytes(self) -> Option<u64> {
        1u64.checked_shl(self.known_bits)
    }

    /// What is left of it after the multiples of [`Offset::stride_bytes`].
    pub fn remainder_bytes(self) -> u64 {
        self.low
    }

    pub(super) fn zero_bits(self) -> u32 {
        self.low.trailing_zeros().min(self.known_bits)
    }

    /// With no more than so many bits known.
    pub(super) fn within(self, bits: u32) -> Self {
        Self::new(self.low, self.known_bits.min(bits))
    }

    /// As it is in a register of so many bits. A constant is kept sign-extended.
    pub(super) fn wrapped(self, bits: u32) -> Self {
        if self.known_bits < bits { self } else { Self::exactly(sign_extend(self.low, bits)) }
    }

    /// The number that so many of its bits are, read as unsigned.
    pub(super) fn zero_extended(self, bits: u32) -> Self {
        if self.known_bits < bits { self } else { Self::new(self.within(bits).low, 64) }
    }

    pub(super) fn join(self, other: Self) -> Self {
        self.within(other.known_bits.min((self.low ^ other.low).trailing_zeros()))
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self::new(self.low.wrapping_add(other.low), self.known_bits.min(other.known_bits))
    }

    pub(super) fn negated(self) -> Self {
        Self::new(self.low.wrapping_neg(), self.known_bits)
    }

    pub(super) fn times(self, other: Self) -> Self {
        let known_bits = (self.known_bits + other.zero_bits()).min(other.known_bits + self.zero_bits());
        Self::new(self.low.wrapping_mul(other.low), known_bits)
    }

    pub(super) fn and(self, other: Self) -> Self {
        let known_bits = self.known_bits.min(other.known_bits).max(self.zero_bits()).max(other.zero_bits());
        Self::new(self.low & other.low, known_bits)
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self::new(self.low | other.low, self.known_bits.min(other.known_bits))
    }

    /// Whether `size` bytes here can meet `other_size` bytes at `other`.
    pub(super) fn may_meet(self, size: u32, other: Self, other_size: u32) -> bool {
        let ahead = other.plus(self.negated());
        ahead.low < size.into() || ahead.negated().low < other_size.into()
    }
}

/// `12`, `4n` or `16n+4`.
impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.stride_bytes(), self.low) {
            (None, bytes) => write!(f, "{}", bytes.cast_signed()),
            (Some(1), _) => f.write_str("n"),
            (Some(stride), 0) => write!(f, "{stride}n"),
            (Some(stride), remainder) => write!(f, "{stride}n+{remainder}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Offset;

    fn holds(offset: Offset, value: u64) -> bool {
        Offset::new(value, offset.known_bits) == offset
    }

    #[test]
    fn arithmetic_holds_every_result() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut pick = || {
            let value = (random.i64(-40..40) << random.u32(0..6)).cast_unsigned();
            (value, Offset::new(value, *random.choice(&[0, 1, 2, 3, 5, 31, 64]).unwrap()))
        };
        for _ in 0..20_000 {
            let ((x, a), (y, b)) = (pick(), pick());
            assert!(holds(a.plus(b.negated()), x.wrapping_sub(y)));
            assert!(holds(a.times(b), x.wrapping_mul(y)));
            assert!(holds(a.and(b), x & y) && holds(a.or(b), x | y));
            assert!(holds(a.join(b), x) && holds(a.join(b), y));
            assert!(holds(a.zero_extended(8), x & 255));
            assert!(holds(a.wrapped(8), i64::from(x as i8).cast_unsigned()));
            let meet = y.wrapping_sub(x) < 4 || x.wrapping_sub(y) < 8;
            assert!(!meet || a.may_meet(4, b, 8));
        }
    }

    #[test]
    fn fields_of_an_array_do_not_meet() {
        let (first, second) = (Offset::new(0, 3), Offset::new(4, 3));
        assert!(!first.may_meet(4, second, 4));
        assert!(first.may_meet(4, second, 8));
        assert_eq!(second.to_string(), "8n+4");
    }
}
