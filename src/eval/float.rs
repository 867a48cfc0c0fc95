//! Binary floating-point formats, and rounding into them.
//!
//! Every value of every format is exactly an `f64`, so that is how values travel between formats.

use crate::isa::{Encoding, InstType, Rounding, mask};

impl Rounding {
    #[inline(always)]
    pub(super) fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Whether it never adds to the magnitude of a value of this sign.
    fn truncates(self, is_negative: bool) -> bool {
        self == Self::Zero || self == if is_negative { Self::Up } else { Self::Down }
    }
}

/// What the highest exponent means.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
enum Specials {
    /// Infinity or NaN.
    Ieee,
    /// Numbers, but NaN with a fraction of all ones.
    NanOnly,
    /// Numbers.
    None,
}

/// A sign, an exponent and a fraction. Its methods ignore bits above the sign.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(crate) struct FloatFormat {
    exponent_bits: u8,
    fraction_bits: u8,
    /// Unused bits below the fraction.
    padding_bits: u8,
    specials: Specials,
}

impl FloatFormat {
    pub const F16: Self = Self::new(5, 10, Specials::Ieee);
    pub const BF16: Self = Self::new(8, 7, Specials::Ieee);
    pub const TF32: Self = Self { padding_bits: 13, ..Self::new(8, 10, Specials::Ieee) };
    pub const E4M3: Self = Self::new(4, 3, Specials::NanOnly);
    pub const E5M2: Self = Self::new(5, 2, Specials::Ieee);
    pub const F32: Self = Self::new(8, 23, Specials::Ieee);
    pub const F64: Self = Self::new(11, 52, Specials::Ieee);

    /// That of the elements of `ty`, if they have a sign, an exponent and a fraction.
    #[inline(always)]
    pub const fn of(ty: InstType) -> Option<Self> {
        Some(match ty.encoding {
            Encoding::F16 => Self::F16,
            Encoding::Bf16 => Self::BF16,
            Encoding::Tf32 => Self::TF32,
            Encoding::F32 => Self::F32,
            Encoding::F64 => Self::F64,
            Encoding::E4M3 => Self::E4M3,
            Encoding::E5M2 => Self::E5M2,
            Encoding::E2M3 => Self::new(2, 3, Specials::None),
            Encoding::E3M2 => Self::new(3, 2, Specials::None),
            Encoding::E2M1 => Self::new(2, 1, Specials::None),
            _ => return None,
        })
    }

    const fn new(exponent_bits: u8, fraction_bits: u8, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, padding_bits: 0, specials }
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits as u32 + self.exponent_shift()
    }

    #[inline(always)]
    const fn exponent_shift(self) -> u32 {
        (self.fraction_bits + self.padding_bits) as u32
    }

    #[inline(always)]
    pub(super) const fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The step from one value to the next.
    #[inline(always)]
    pub(super) const fn last_place(self) -> u64 {
        1 << self.padding_bits
    }

    #[inline(always)]
    pub(super) const fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - self.last_place())
    }

    /// The NaN that arithmetic narrower than `.f64` gives; the largest number where there is no NaN.
    #[inline(always)]
    pub(super) const fn canonical_nan(self) -> u64 {
        self.magnitude(u64::MAX)
    }

    #[inline(always)]
    pub(super) const fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.canonical_nan() - (1 << self.exponent_shift()),
            Specials::NanOnly => self.canonical_nan() - 1,
            Specials::None => self.canonical_nan(),
        }
    }

    /// The largest number where there is no infinity.
    #[inline(always)]
    const fn infinity(self) -> u64 {
        self.largest() + if matches!(self.specials, Specials::Ieee) { self.last_place() } else { 0 }
    }

    #[inline(always)]
    pub(super) const fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    /// Whether it is zero or subnormal.
    #[inline(always)]
    pub(super) const fn is_tiny(self, bits: u64) -> bool {
        self.magnitude(bits) >> self.exponent_shift() == 0
    }

    /// Makes a subnormal number a zero of its sign.
    #[inline(always)]
    pub(super) const fn flush(self, bits: u64) -> u64 {
        if self.is_tiny(bits) { bits & self.sign() } else { bits }
    }

    /// Limits to the range from +0 to 1, as `.sat` does; a NaN becomes 0.
    pub(super) fn saturate(self, bits: u64) -> u64 {
        if self.is_nan(bits) { 0 } else { self.rectify(bits).min(self.encode(1.0, Rounding::Nearest)) }
    }

    /// Makes what is negative +0, as `.relu` does.
    pub(super) fn rectify(self, bits: u64) -> u64 {
        if bits & self.sign() == 0 { bits } else { 0 }
    }

    /// The NaN `bits` of format `from` as a quiet one of this format, with its sign and the top of its payload.
    pub fn carry_nan(self, from: Self, bits: u64) -> u64 {
        let payload = bits << (64 - from.exponent_shift()) >> (64 - self.exponent_shift());
        let sign = if bits & from.sign() == 0 { 0 } else { self.sign() };
        sign | self.infinity() | 1 << (self.exponent_shift() - 1) | payload
    }

    /// The exponent of the last place of a subnormal number.
    const fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    pub(super) const fn least_normal_exponent(self) -> i32 {
        self.least_exponent() + self.fraction_bits as i32
    }

    /// The significand and the exponent of its last place, for a finite number.
    fn split(self, bits: u64) -> (u64, i32) {
        let magnitude = self.magnitude(bits) >> self.padding_bits;
        let above_least = (magnitude >> self.fraction_bits).saturating_sub(1);
        (magnitude - (above_least << self.fraction_bits), self.least_exponent() + above_least as i32)
    }

    /// The value of `bits`. The payload of a NaN is lost.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => self.decode_by_fields(bits),
        }
    }

    fn decode_by_fields(self, bits: u64) -> f64 {
        let (significand, exponent) = self.split(bits);
        let magnitude = match self.magnitude(bits) {
            _ if self.is_nan(bits) => f64::NAN,
            magnitude if magnitude > self.largest() => f64::INFINITY,
            _ => significand as f64 * f64::from_bits(((exponent + 1023) as u64) << 52),
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// The bits of `value`, rounded. Any NaN becomes the canonical one.
    #[inline(always)]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        let bits = match (self, rounding) {
            (Self::F64, _) => value.to_bits(),
            (Self::F32, Rounding::Nearest) => (value as f32).to_bits().into(),
            _ if value.is_infinite() => self.infinity() | if value < 0.0 { self.sign() } else { 0 },
            _ => {
                let (significand, exponent) = Self::F64.split(value.to_bits());
                self.round(value.is_sign_negative(), significand, exponent, rounding)
            }
        };
        if value.is_nan() { self.canonical_nan() } else { bits }
    }

    /// As `encode`, but gives zero for what would lie below the normal numbers if exponents had no limit.
    #[inline(always)]
    pub(super) fn encode_flushing(self, value: f64, rounding: Rounding) -> u64 {
        let least_normal = 1 << self.exponent_shift();
        let is_tiny = self.magnitude(self.encode(2.0 * value, rounding)) < 2 * least_normal;
        self.encode(if is_tiny { 0f64.copysign(value) } else { value }, rounding)
    }

    /// The bits of ±`significand` × 2^`exponent`, rounded once.
    pub(super) fn round(self, is_negative: bool, significand: u64, exponent: i32, rounding: Rounding) -> u64 {
        let sign = if is_negative { self.sign() } else { 0 };
        let Some(top) = significand.checked_ilog2() else { return sign };
        let last_place = (exponent + top as i32 - i32::from(self.fraction_bits)).max(self.least_exponent());
        // The kept bits, and below them 64 of the dropped ones. Of what lies lower, only its presence counts.
        let wide = u128::from(significand) << 64;
        let wide = match last_place - exponent {
            shift @ ..=0 => wide << -shift,
            shift @ 1..=64 => wide >> shift,
            _ => 1,
        };
        let (kept, dropped) = ((wide >> 64) as u64, wide as u64);
        const HALF: u64 = 1 << 63;
        let goes_up = match rounding {
            Rounding::Nearest => dropped > HALF - (kept & 1),
            Rounding::NearestAway => dropped >= HALF,
            _ => dropped != 0 && !rounding.truncates(is_negative),
        };
        // The leading bit of the significand, and any carry out of it, add to the exponent field.
        let above_least = ((last_place - self.least_exponent()) as u64).min(mask(self.exponent_bits.into()));
        let magnitude =
            ((above_least << self.fraction_bits) + kept + u64::from(goes_up)) << self.padding_bits;
        sign | magnitude.min(if rounding.truncates(is_negative) { self.largest() } else { self.infinity() })
    }
}
