//! `cvt` and `cvt.pack` (PTX ISA, "Data Movement and Conversion Instructions").

use super::number::{Int, Number, Packed, pack};
use super::{FloatFormat, Inputs, Kind, Results, Rounding, Signature};
use crate::isa::ScalarType::{B16, B32, S32, U32};
use crate::isa::{Spelling, mask};

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Conversion {
    to: Number,
    from: Number,
    pair: Option<Pair>,
    rounding: Rounding,
    /// Whether a float is first rounded to a whole number.
    makes_whole: bool,
    flushes: bool,
    saturates: bool,
    rectifies: bool,
    stays_finite: bool,
}

/// How a conversion of two elements finds and places them.
#[derive(Copy, Clone, Debug, PartialEq)]
struct Pair {
    to_stride_bits: u32,
    /// `None` if they are two inputs, the upper element first.
    from_stride_bits: Option<u32>,
    /// Whether a last input holds a `.ue8m0` factor for each.
    is_scaled: bool,
}

const SCALE_NAN: u64 = 0xff;
const SCALE_BIAS: i32 = 127;
const FIXED: Int = Int { bits: 8, is_signed: true };
const FIXED_ONE: f64 = 64.0;

impl Conversion {
    pub const fn new(to: Number, from: Number) -> Self {
        Self {
            to,
            from,
            pair: None,
            rounding: Rounding::Nearest,
            makes_whole: false,
            flushes: false,
            saturates: false,
            rectifies: false,
            stays_finite: false,
        }
    }

    pub fn decode(spelling: &Spelling) -> Option<(Kind, Signature)> {
        if !spelling.satisfies("cvt !.rs|.pzo|.scaled::n1::ue8m0") {
            return None;
        }
        let (to, from) = (Packed::of(spelling, 0)?, Packed::of(spelling, 1)?);
        let is_scaled = spelling.has(".scaled::n2::ue8m0");
        let from_stride_bits = (from.count == 2).then_some(from.stride_bits);
        let to_integer = Rounding::to_integer_of(spelling);
        let conversion = Self {
            to: to.number,
            from: from.number,
            pair: (to.count == 2).then_some(Pair {
                to_stride_bits: to.stride_bits,
                from_stride_bits,
                is_scaled,
            }),
            rounding: Rounding::of(spelling).or(to_integer).unwrap_or(Rounding::Nearest),
            makes_whole: to_integer.is_some(),
            flushes: spelling.has(".ftz"),
            saturates: spelling.has(".sat"),
            rectifies: spelling.has(".relu"),
            stays_finite: spelling.has(".satfinite"),
        };
        let mut signature =
            Signature::new(&[to.holder], [from.holder; 2].get(..(to.count / from.count) as usize)?);
        signature.inputs.extend(is_scaled.then_some(B16.into()));
        Some((Kind::Conversion(conversion), signature))
    }

    pub fn involves_nan(self, inputs: Inputs, result: u64) -> bool {
        let Some(pair) = self.pair else {
            return self.from.decode(inputs[0]).is_nan();
        };
        (0..2).any(|index| {
            self.from.decode(pair.element(inputs, index)).is_nan()
                || self.to.decode(result >> (index * pair.to_stride_bits)).is_nan()
        })
    }

    #[inline(always)]
    pub fn apply(self, inputs: Inputs) -> Results {
        let a = inputs[0];
        let bits = match (self.to, self.from, self.pair) {
            (_, _, Some(pair)) => self.convert_pair(pair, inputs),
            (Number::Int(to), Number::Int(from), _) if self.saturates => to.wrap(to.clamp(from.read(a))),
            (Number::Int(to), Number::Int(from), _) => to.wrap(from.read(a)),
            (Number::Float(to), Number::Int(from), _) if from.bits <= 32 => {
                self.limit(to, to.encode(from.read(a) as i64 as f64, self.rounding))
            }
            (Number::Float(to), Number::Int(from), _) => {
                let value = from.read(a);
                self.limit(to, to.round(value < 0, value.unsigned_abs() as u64, 0, self.rounding))
            }
            _ => self.convert_float(a, 1.0),
        };
        [bits, 0]
    }

    fn convert_pair(self, pair: Pair, inputs: Inputs) -> u64 {
        pack(2, pair.to_stride_bits, |index| {
            let scales = inputs[if pair.from_stride_bits.is_some() { 1 } else { 2 }];
            let scale = if pair.is_scaled { Number::Scale.decode(scales >> (8 * index)) } else { 1.0 };
            let factor = if self.to == Number::Fixed { 1.0 / scale } else { scale };
            self.convert_float(pair.element(inputs, index), factor)
        })
    }

    fn convert_float(self, mut bits: u64, factor: f64) -> u64 {
        if let Number::Float(from) = self.from {
            bits &= mask(from.bits());
            // `.ftz` is for `.f32` alone, but a `.bf16` becomes one first. On the way to `.f16` it is ignored.
            let is_single = matches!(from, FloatFormat::F32 | FloatFormat::BF16);
            if self.flushes && is_single && self.to != Number::Float(FloatFormat::F16) {
                bits = if from.is_nan(bits) { from.canonical_nan() } else { from.flush(bits) };
            }
        }
        let value = self.from.decode(bits) * factor;
        let value = if self.makes_whole { self.rounding.to_integer(value) } else { value };
        match self.to {
            Number::Int(to) if value.is_nan() => {
                u64::from(to.bits == 64 || self.from == Number::Float(FloatFormat::F64)) << (to.bits - 1)
            }
            Number::Int(to) => to.wrap(to.clamp(value as i128)),
            Number::Float(_) if value.is_nan() && self.saturates => 0,
            Number::Float(to) if value.is_nan() => self.convert_nan(to, bits),
            Number::Float(to @ FloatFormat::F32) if self.flushes => {
                self.limit(to, to.encode_flushing(value, self.rounding))
            }
            Number::Float(to) => self.limit(to, to.encode(value, self.rounding)),
            Number::Scale => self.encode_scale(value.abs()),
            Number::Fixed if value.is_nan() => FIXED.mask() >> 1,
            Number::Fixed if self.rectifies && value < 0.0 => 0,
            Number::Fixed => FIXED.wrap(FIXED.clamp(self.rounding.to_integer(value * FIXED_ONE) as i128)),
        }
    }

    /// Applies the modifiers that limit a result.
    #[inline(always)]
    fn limit(self, to: FloatFormat, mut bits: u64) -> u64 {
        if self.stays_finite {
            bits = bits & to.sign() | to.magnitude(bits).min(to.largest());
        }
        if self.rectifies {
            bits = to.rectify(bits);
        }
        if self.saturates { to.saturate(bits) } else { bits }
    }

    /// A NaN keeps its payload to or from `.f64`, and where ptxas converts by moving bits.
    fn convert_nan(self, to: FloatFormat, bits: u64) -> u64 {
        let Number::Float(from) = self.from else { return to.canonical_nan() };
        let only_moves = !self.flushes && !self.makes_whole;
        match (to, from) {
            (FloatFormat::F32, FloatFormat::F32) | (FloatFormat::F64, FloatFormat::F64) if only_moves => bits,
            (FloatFormat::F32, FloatFormat::BF16) if only_moves => bits << 16,
            (FloatFormat::F64, _) | (_, FloatFormat::F64) => to.carry_nan(from, bits),
            (FloatFormat::TF32, _) if self.rounding == Rounding::NearestAway => {
                (bits & !(to.last_place() - 1)) - if self.stays_finite { to.last_place() } else { 0 }
            }
            _ => to.canonical_nan(),
        }
    }

    fn encode_scale(self, magnitude: f64) -> u64 {
        if magnitude.is_nan() {
            return SCALE_NAN;
        }
        let (fraction, exponent) = libm::frexp(magnitude.clamp(f64::MIN_POSITIVE, f64::MAX));
        let goes_up = self.rounding == Rounding::Up && fraction > 0.5;
        let biased = (exponent - 1 + i32::from(goes_up) + SCALE_BIAS).max(0) as u64;
        biased.min(SCALE_NAN - u64::from(self.stays_finite))
    }
}

impl Pair {
    fn element(self, inputs: Inputs, index: u32) -> u64 {
        self.from_stride_bits.map_or(inputs[1 - index as usize], |stride| inputs[0] >> (index * stride))
    }
}

impl Number {
    /// The value of `bits`; inexact only for long integers.
    fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Int(int) => int.read(bits) as f64,
            Self::Float(format) => format.decode(bits),
            Self::Scale if bits & SCALE_NAN == SCALE_NAN => f64::NAN,
            Self::Scale => libm::ldexp(1.0, i32::from(bits as u8) - SCALE_BIAS),
            Self::Fixed => FIXED.read(bits) as f64 / FIXED_ONE,
        }
    }
}

/// `cvt.pack`, and the type that it saturates to.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Pack(Int);

impl Pack {
    pub fn decode(spelling: &Spelling) -> Option<(Kind, Signature)> {
        let to = Packed::of(spelling, 0).filter(|_| spelling.satisfies("cvt .pack"))?.int()?;
        let inputs = &[S32, S32, B32][..if to.bits == 16 { 2 } else { 3 }];
        Some((Kind::Pack(Self(to)), Signature::new(&[U32], inputs)))
    }

    pub fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        let Self(to) = self;
        let narrow = |bits| to.wrap(to.clamp(Int::S32.read(bits)));
        [((c << to.bits | narrow(a)) << to.bits | narrow(b)) & mask(32), 0]
    }
}
