//! The dot products of tensor cores, bit for bit.
//!
//! The model is that of Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores". A product is a chain of steps.
//! In each, exact products and the running sum are aligned to the largest exponent among them, truncated, added exactly
//! and rounded once.

use super::FloatFormat;
use crate::isa::{Arch, Encoding, InstType, Logic, Rounding, mask, sign_extend};

/// An element of `a` or `b`.
#[derive(Copy, Clone, Debug)]
pub(crate) struct Factor {
    value: f64,
    /// That of its leading bit, but at least that of its type's smallest normal number.
    exponent: i32,
}

impl Factor {
    /// Far enough down that a product with a zero never decides the alignment.
    const ZERO_EXPONENT: i32 = -10_000;
    /// What a sparse matrix leaves out. Unlike a zero, it makes no NaN of an infinity.
    pub const ABSENT: Self = Self { value: 0.0, exponent: 2 * Self::ZERO_EXPONENT };

    #[inline]
    pub fn new(ty: InstType, bits: u64) -> Self {
        match FloatFormat::of(ty) {
            Some(format) => Self::of_float(format, format.decode(bits)),
            None if ty.is_signed() => Self { value: sign_extend(bits, ty.bits()) as f64, exponent: 0 },
            None if ty.encoding == Encoding::Ue8M0 => {
                let exponent = bits as i32 - 127;
                Self { value: if bits == 255 { f64::NAN } else { power_of_two(exponent) }, exponent }
            }
            None => Self { value: bits as f64, exponent: 0 },
        }
    }

    #[inline]
    fn of_float(format: FloatFormat, value: f64) -> Self {
        let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(format.least_normal_exponent());
        Self { value, exponent: if value == 0.0 { Self::ZERO_EXPONENT } else { exponent } }
    }

    pub fn is_zero(self) -> bool {
        self.value == 0.0
    }

    pub fn negated(self) -> Self {
        Self { value: -self.value, ..self }
    }

    /// Times a block's scale factor.
    pub fn scaled(self, scale: Self) -> Self {
        if self.is_absent() {
            self
        } else {
            Self { value: self.value * scale.value, exponent: self.exponent + scale.exponent }
        }
    }

    fn is_absent(self) -> bool {
        self.exponent == Self::ABSENT.exponent && self.value == 0.0
    }

    /// As the same number has it in `.f16`.
    fn widened(self) -> Self {
        if self.is_absent() { self } else { Self::of_float(FloatFormat::F16, self.value) }
    }
}

#[inline]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The instruction that a product is made with.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(crate) enum MatrixUnit {
    Mma,
    Wmma,
    Wgmma,
    Tcgen05,
}

/// What an instruction says about its products.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(crate) struct ProductKind {
    pub unit: MatrixUnit,
    /// The type of `a`.
    pub input: InstType,
    pub addend: InstType,
    pub result: InstType,
    pub is_sparse: bool,
    /// Whether it names a `.kind`, as the forms do that the hardware runs without widening their inputs.
    pub has_kind: bool,
    pub saturates: bool,
    pub bit_op: Option<Logic>,
}

/// How one GPU sums the products of one instruction.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(crate) struct DotProduct {
    kind: ProductKind,
    /// How many elements along k a step takes.
    step: usize,
    /// How many bits below the largest exponent survive the alignment.
    fraction_bits: i32,
    least_exponent: i32,
    /// Whether the GPU has no unit for its 8-bit floats, so that ptxas makes two `.f16` products and an addition of it.
    is_emulated: bool,
}

impl DotProduct {
    pub fn new(kind: ProductKind, gpu: Arch) -> Self {
        let (is_hopper_or_later, input) = (gpu.number() >= 90, kind.input.encoding);
        let is_narrow = kind.input.bits() <= 8;
        let is_emulated =
            is_narrow && kind.unit == MatrixUnit::Mma && !kind.has_kind && (90..120).contains(&gpu.number());
        let step = match input {
            Encoding::Tf32 if kind.unit == MatrixUnit::Wmma || !is_hopper_or_later => 4,
            Encoding::Tf32 => 8,
            _ if is_narrow => 64,
            _ if is_hopper_or_later => 16,
            _ => 8,
        };
        let extra = i32::from(is_hopper_or_later);
        let fraction_bits = if is_narrow && kind.unit == MatrixUnit::Wgmma { 13 } else { 24 + extra };
        let least_exponent = if kind.result.encoding == Encoding::F16 { -20 } else { -132 } - extra;
        Self { kind, step: step << u32::from(kind.is_sparse), fraction_bits, least_exponent, is_emulated }
    }

    pub fn result_bits(&self) -> u32 {
        self.kind.result.bits()
    }

    /// The bits of `a · b + c × 2^-c_shift`.
    pub fn apply(&self, a: &[Factor], b: &[Factor], c: u64, c_shift: u32) -> u64 {
        let pairs = || a.iter().copied().zip(b.iter().copied());
        let Some((addend, result)) = FloatFormat::of(self.kind.addend).zip(FloatFormat::of(self.kind.result))
        else {
            // An `f64` holds every sum of products of the integers.
            let term = |(a, b): (Factor, Factor)| match self.kind.bit_op {
                Some(Logic::Xor) => f64::from(a.value != b.value),
                _ => a.value * b.value,
            };
            let sum = pairs().map(term).sum::<f64>() + sign_extend(c, 32) as f64;
            return if self.kind.saturates { i64::from(sum as i32) } else { sum as i64 }.cast_unsigned()
                & mask(32);
        };
        let mut sum = Factor::of_float(addend, addend.decode(c) * power_of_two(-(c_shift as i32)));
        if result == FloatFormat::F64 {
            return pairs().fold(sum.value, |sum, (a, b)| a.value.mul_add(b.value, sum)).to_bits();
        }
        if self.is_emulated {
            let half = |sum, is_second: bool| {
                let picked = pairs().enumerate().filter(move |(k, _)| (k % 4 >= 2) == is_second);
                self.step(picked.map(|(_, (a, b))| (a.widened(), b.widened())), sum, result)
            };
            return result
                .encode(half(half(Factor::ABSENT, false), true).value + sum.value, Rounding::Nearest);
        }
        for (a, b) in a.chunks(self.step).zip(b.chunks(self.step)) {
            sum = self.step(a.iter().copied().zip(b.iter().copied()), sum, result);
        }
        result.encode(sum.value, Rounding::Nearest)
    }

    #[inline(always)]
    fn step(
        &self,
        pairs: impl Iterator<Item = (Factor, Factor)> + Clone,
        c: Factor,
        result: FloatFormat,
    ) -> Factor {
        let (mut top, mut plain) = (c.exponent.max(self.least_exponent), c.value);
        for (a, b) in pairs.clone() {
            (top, plain) = (top.max(a.exponent + b.exponent), plain + a.value * b.value);
        }
        if !plain.is_finite() {
            let present = pairs.clone().filter(|(a, _)| !a.is_absent());
            let special = present.fold(c.value, |sum, (a, b)| sum + a.value * b.value);
            if !special.is_finite() {
                return Factor::of_float(result, special);
            }
        }
        // A cast truncates, and makes 0 of the NaN that an absent factor may give.
        let (scale, unscale) =
            (power_of_two(self.fraction_bits - top), power_of_two(top - self.fraction_bits));
        let aligned =
            pairs.fold((c.value * scale) as i64, |sum, (a, b)| sum + (a.value * b.value * scale) as i64);
        let exact = aligned as f64 * unscale;
        let rounded = match result {
            FloatFormat::F32 if exact.abs() >= power_of_two(128) => f64::INFINITY.copysign(exact),
            FloatFormat::F32 if exact.abs() >= f64::from(f32::MIN_POSITIVE) => {
                f64::from_bits(exact.to_bits() & !mask(52 - self.fraction_bits.min(23) as u32))
            }
            FloatFormat::F32 => result.decode(result.encode(exact, Rounding::Zero)),
            _ => result.decode(result.encode(exact, Rounding::Nearest)),
        };
        Factor::of_float(result, rounded)
    }
}
