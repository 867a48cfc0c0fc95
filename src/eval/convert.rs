//! `cvt` and `cvt.pack` (PTX ISA, "Data Movement and Conversion Instructions").

use super::number::{Int, Number, pack};
use super::{FloatFormat, Inputs, Results, Signature};
use crate::isa::ScalarType::{B16, B32, S32, U32};
use crate::isa::{ConvertOp, Rounding, mask};

const SCALE_NAN: u64 = 0xff;
const SCALE_BIAS: i32 = 127;
const FIXED: Int = Int { bits: 8, is_signed: true };
const FIXED_ONE: f64 = 64.0;

impl ConvertOp {
    pub(super) fn signature(self) -> Option<Signature> {
        if self.packs {
            return Some(Signature::new(&[U32], &[S32, S32, B32][..2 + usize::from(self.c_ty.is_some())]));
        }
        let inputs = [self.from.holder(); 2];
        let mut signature = Signature::new(&[self.to.holder()], inputs.get(..self.source_count())?);
        signature.inputs.extend(self.is_scaled.then_some(B16.into()));
        Some(signature)
    }

    fn source_count(self) -> usize {
        (self.to.count / self.from.count).into()
    }

    #[inline(always)]
    fn rounds(self) -> Rounding {
        self.rounding.or(self.integer_rounding).unwrap_or(Rounding::Nearest)
    }

    /// One of the elements that are converted. Of two inputs, the first is the upper one.
    fn element(self, inputs: Inputs, index: u32) -> u64 {
        match self.source_count() {
            2 => inputs[1 - index as usize],
            _ => inputs[0] >> (index * self.from.encoding.bits()),
        }
    }

    pub(super) fn involves_nan(self, inputs: Inputs, result: u64) -> bool {
        let is_nan = |ty, bits| Number::of(ty).decode(bits).is_nan();
        (0..self.to.count.into()).any(|index| {
            is_nan(self.from, self.element(inputs, index))
                || self.to.count > 1 && is_nan(self.to, result >> (index * self.to.encoding.bits()))
        })
    }

    #[inline(always)]
    pub(super) fn apply(self, inputs @ [a, b, c, ..]: Inputs) -> Results {
        let bits = match (Number::of(self.to), Number::of(self.from)) {
            _ if self.to.count == 2 => self.convert_pair(inputs),
            (Number::Int(to), _) if self.packs => {
                let narrow = |bits| to.wrap(to.clamp(Int::S32.read(bits)));
                ((c << to.bits | narrow(a)) << to.bits | narrow(b)) & mask(32)
            }
            (Number::Int(to), Number::Int(from)) if self.saturates => to.wrap(to.clamp(from.read(a))),
            (Number::Int(to), Number::Int(from)) => to.wrap(from.read(a)),
            (Number::Float(to), Number::Int(from)) if from.bits <= 32 => {
                self.limit(to, to.encode(from.read(a) as i64 as f64, self.rounds()))
            }
            (Number::Float(to), Number::Int(from)) => {
                let value = from.read(a);
                self.limit(to, to.round(value < 0, value.unsigned_abs() as u64, 0, self.rounds()))
            }
            _ => self.convert_float(a, 1.0),
        };
        [bits, 0]
    }

    fn convert_pair(self, inputs: Inputs) -> u64 {
        pack(2, self.to.encoding.bits(), |index| {
            let scales = inputs[self.source_count()];
            let scale = if self.is_scaled { Number::Scale.decode(scales >> (8 * index)) } else { 1.0 };
            let factor = if Number::of(self.to) == Number::Fixed { 1.0 / scale } else { scale };
            self.convert_float(self.element(inputs, index), factor)
        })
    }

    fn convert_float(self, mut bits: u64, factor: f64) -> u64 {
        let (to, from) = (Number::of(self.to), Number::of(self.from));
        if let Number::Float(from) = from {
            bits &= mask(from.bits());
            // `.ftz` is for `.f32` alone, but a `.bf16` becomes one first. On the way to `.f16` it is ignored.
            let is_single = matches!(from, FloatFormat::F32 | FloatFormat::BF16);
            if self.ftz && is_single && to != Number::Float(FloatFormat::F16) {
                bits = if from.is_nan(bits) { from.canonical_nan() } else { from.flush(bits) };
            }
        }
        let value = from.decode(bits) * factor;
        let value = self.integer_rounding.map_or(value, |rounding| rounding.to_integer(value));
        match to {
            Number::Int(to) if value.is_nan() => {
                u64::from(to.bits == 64 || from == Number::Float(FloatFormat::F64)) << (to.bits - 1)
            }
            Number::Int(to) => to.wrap(to.clamp(value as i128)),
            Number::Float(_) if value.is_nan() && self.saturates => 0,
            Number::Float(to) if value.is_nan() => self.convert_nan(to, bits),
            Number::Float(to @ FloatFormat::F32) if self.ftz => {
                self.limit(to, to.encode_flushing(value, self.rounds()))
            }
            Number::Float(to) => self.limit(to, to.encode(value, self.rounds())),
            Number::Scale => self.encode_scale(value.abs()),
            Number::Fixed if value.is_nan() => FIXED.mask() >> 1,
            Number::Fixed if self.relu && value < 0.0 => 0,
            Number::Fixed => FIXED.wrap(FIXED.clamp(self.rounds().to_integer(value * FIXED_ONE) as i128)),
        }
    }

    /// Applies the modifiers that limit a result.
    #[inline(always)]
    fn limit(self, to: FloatFormat, mut bits: u64) -> u64 {
        if self.satfinite {
            bits = bits & to.sign() | to.magnitude(bits).min(to.largest());
        }
        if self.relu {
            bits = to.rectify(bits);
        }
        if self.saturates { to.saturate(bits) } else { bits }
    }

    /// A NaN keeps its payload to or from `.f64`, and where ptxas converts by moving bits.
    fn convert_nan(self, to: FloatFormat, bits: u64) -> u64 {
        let Some(from) = FloatFormat::of(self.from) else { return to.canonical_nan() };
        let only_moves = !self.ftz && self.integer_rounding.is_none();
        match (to, from) {
            (FloatFormat::F32, FloatFormat::F32) | (FloatFormat::F64, FloatFormat::F64) if only_moves => bits,
            (FloatFormat::F32, FloatFormat::BF16) if only_moves => bits << 16,
            (FloatFormat::F64, _) | (_, FloatFormat::F64) => to.carry_nan(from, bits),
            (FloatFormat::TF32, _) if self.rounds() == Rounding::NearestAway => {
                (bits & !(to.last_place() - 1)) - if self.satfinite { to.last_place() } else { 0 }
            }
            _ => to.canonical_nan(),
        }
    }

    fn encode_scale(self, magnitude: f64) -> u64 {
        if magnitude.is_nan() {
            return SCALE_NAN;
        }
        let (fraction, exponent) = libm::frexp(magnitude.clamp(f64::MIN_POSITIVE, f64::MAX));
        let goes_up = self.rounds() == Rounding::Up && fraction > 0.5;
        let biased = (exponent - 1 + i32::from(goes_up) + SCALE_BIAS).max(0) as u64;
        biased.min(SCALE_NAN - u64::from(self.satfinite))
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
