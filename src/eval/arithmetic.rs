//! Floating-point arithmetic at every precision (PTX ISA, "Floating-Point Instructions" and the half and mixed
//! precision chapters).
//!
//! Results narrower than `.f64` are computed in `f64` and then rounded. That rounds only once in effect: a
//! product is exact, a sum is rounded to odd (Boldo and Melquiond, "Emulation of FMA and correctly rounded sums",
//! 2008), and a quotient or root has more than twice the bits that are kept.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::number::pack;
use super::{FloatFormat, Inputs, Results, Signature};
use crate::isa::FloatKind::*;
use crate::isa::{FloatOp, InstType, Rounding, mask};

/// What an invalid `.f64` operation gives.
const DOUBLE_NAN: u64 = 0xfff8 << 48;

#[inline(always)]
fn format_of(ty: InstType) -> FloatFormat {
    FloatFormat::of(ty).expect("arithmetic is on binary floats")
}

impl FloatOp {
    pub(super) fn signature(self) -> Option<Signature> {
        let mut inputs = [self.ty.holder(); 3];
        inputs[..self.input_count() - 1].fill(self.narrow_ty.unwrap_or(self.ty).holder());
        let input_count = if matches!(self.kind, Min | Max) { 3 } else { self.input_count() };
        let is_packed_and_mixed = self.ty.count > 1 && self.narrow_ty.is_some();
        (!is_packed_and_mixed).then(|| Signature::new(&[self.ty.holder()], &inputs[..input_count]))
    }

    #[inline(always)]
    fn input_count(self) -> usize {
        match self.kind {
            Fma | Mad => 3,
            Add | Sub | Mul | Div | CopySign | Min | Max => 2,
            _ => 1,
        }
    }

    #[inline(always)]
    fn rounds(self) -> Rounding {
        self.rounding.unwrap_or(Rounding::Nearest)
    }

    pub(super) fn gave_nan(self, result: u64) -> bool {
        let format = format_of(self.ty);
        (0..self.ty.count.into()).any(|index: u32| format.is_nan(result >> (index * format.bits())))
    }

    #[inline(always)]
    pub(super) fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        [if self.ty.count == 1 { self.apply_to_element([a, b, c]) } else { self.apply_to_each([a, b, c]) }, 0]
    }

    fn apply_to_each(self, inputs: [u64; 3]) -> u64 {
        let (count, bits) = (self.ty.count.into(), self.ty.encoding.bits());
        pack(count, bits, |index| self.apply_to_element(inputs.map(|input| input >> (index * bits))))
    }

    /// The bits of the input at `index`, flushed if need be, and its value.
    #[inline(always)]
    fn read(self, index: usize, bits: u64) -> (u64, f64) {
        let format = format_of(self.narrow_ty.filter(|_| index + 1 < self.input_count()).unwrap_or(self.ty));
        let bits = bits & mask(format.bits());
        let bits = if self.ftz { format.flush(bits) } else { bits };
        (bits, format.decode(bits))
    }

    #[inline(always)]
    fn apply_to_element(self, [a, b, c]: [u64; 3]) -> u64 {
        let format = format_of(self.ty);
        let ((a, x), (b, y), (c, z)) = (self.read(0, a), self.read(1, b), self.read(2, c));
        let value = match self.kind {
            CopySign => return a & format.sign() | format.magnitude(b),
            Rcp | Rsqrt if format == FloatFormat::F64 && self.ftz && self.approx => {
                return self.apply_to_upper_word(a);
            }
            _ => self.value([x, y, z]),
        };
        if format == FloatFormat::F64 && value.is_nan() {
            return self.double_nan([a, b, c]);
        }
        let encode = if self.ftz { FloatFormat::encode_flushing } else { FloatFormat::encode };
        let mut bits = encode(format, value, self.rounds());
        if self.relu {
            bits = format.rectify(bits);
        }
        if self.saturates { format.saturate(bits) } else { bits }
    }

    /// The result for `.f64`, and for a narrower format a value that rounds to it.
    #[inline(always)]
    fn value(self, [x, y, z]: [f64; 3]) -> f64 {
        let (is_double, is_nearest) =
            (format_of(self.ty) == FloatFormat::F64, self.rounds() == Rounding::Nearest);
        if is_double && !is_nearest {
            return self.directed_double([x, y, z]);
        }
        match self.kind {
            Add if is_nearest => x + y,
            Sub if is_nearest => x - y,
            Add => self.sum_rounded_to_odd(x, y),
            Sub => self.sum_rounded_to_odd(x, -y),
            Mul => x * y,
            Fma | Mad if is_double => x.mul_add(y, z),
            Fma | Mad => self.sum_rounded_to_odd(x * y, z),
            // It multiplies by a reciprocal, which is flushed to zero here.
            Div if self.approx && y.abs() > 1.0 / f64::from(f32::MIN_POSITIVE) => x * 0f64.copysign(y),
            Div => x / y,
            Rcp => 1.0 / x,
            Sqrt => x.sqrt(),
            Rsqrt => 1.0 / x.sqrt(),
            // From `libm`, so that every host gives the same bits.
            Sin => libm::sin(x),
            Cos => libm::cos(x),
            Lg2 => libm::log2(x),
            Ex2 => libm::exp2(x),
            Tanh => libm::tanh(x),
            Abs => x.abs(),
            Neg => -x,
            CopySign => y.copysign(x),
            Min | Max => self.pick(x, y),
        }
    }

    /// The sum if it is exact, and otherwise its neighbour whose last bit is set.
    #[inline(always)]
    fn sum_rounded_to_odd(self, x: f64, y: f64) -> f64 {
        // Only when rounding down do opposites cancel to -0.
        let sum = if self.rounds() == Rounding::Down { -(-x - y) } else { x + y };
        let from_y = sum - x;
        let error = (x - (sum - from_y)) + (y - from_y);
        let is_inexact = u64::from(error.abs() > 0.0);
        let is_too_far = (sum.to_bits() ^ error.to_bits()) >> 63 & is_inexact;
        f64::from_bits((sum.to_bits() - is_too_far) | is_inexact)
    }

    fn directed_double(self, inputs: [f64; 3]) -> f64 {
        let [x, y, z] = inputs.map(|input| Double::from_bits(input.to_bits().into()));
        let round = match self.rounds() {
            Rounding::Down => Round::TowardNegative,
            Rounding::Up => Round::TowardPositive,
            _ => Round::TowardZero,
        };
        let result = match self.kind {
            Add => x.add_r(y, round),
            Sub => x.sub_r(y, round),
            Mul => x.mul_r(y, round),
            Fma | Mad => x.mul_add_r(y, z, round),
            Div => x.div_r(y, round),
            Rcp => Double::from_u128(1).value.div_r(x, round),
            _ => return directed_root(inputs[0], self.rounds()),
        };
        f64::from_bits(result.value.to_bits() as u64)
    }

    /// `.f64` arithmetic passes on a NaN input, made quiet.
    #[cold]
    fn double_nan(self, [a, b, c]: [u64; 3]) -> u64 {
        let by_priority: &[u64] = match self.input_count() {
            1 => &[a],
            2 if self.kind == Div => &[a, b],
            2 => &[b, a],
            _ => &[b, c, a],
        };
        let format = FloatFormat::F64;
        let nan = by_priority.iter().find(|&&bits| format.is_nan(bits));
        nan.map_or(DOUBLE_NAN, |&bits| format.carry_nan(format, bits))
    }

    /// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` read and write only the upper 32 bits.
    fn apply_to_upper_word(self, a: u64) -> u64 {
        let upper = !mask(32);
        let value = self.value([f64::from_bits(a & upper), 0.0, 0.0]);
        FloatFormat::F64.flush(FloatFormat::F64.encode(value, self.rounds())) & upper
    }

    /// `min` or `max`.
    fn pick(self, x: f64, y: f64) -> f64 {
        let (left, right) = if self.abs { (x.abs(), y.abs()) } else { (x, y) };
        let picked = match (x.is_nan(), y.is_nan()) {
            (true, _) | (_, true) if self.propagates_nan => f64::NAN,
            (true, _) => right,
            (_, true) => left,
            // In the total order -0 is less than +0.
            _ if left.total_cmp(&right).is_gt() == (self.kind == Max) => left,
            _ => right,
        };
        if self.xorsign && x.is_sign_negative() != y.is_sign_negative() { -picked } else { picked }
    }
}

/// Corrects the nearest root by the sign of what its square misses.
fn directed_root(x: f64, rounding: Rounding) -> f64 {
    // Scaled, so that the miss cannot underflow.
    let scale = if x < 1.0 { (1u128 << 100) as f64 } else { 1.0 };
    let root = x.sqrt();
    let miss = (root * scale).mul_add(root * scale, -x * scale * scale);
    match rounding {
        Rounding::Up if miss < 0.0 => root.next_up(),
        Rounding::Down | Rounding::Zero if miss > 0.0 => root.next_down(),
        _ => root,
    }
}
