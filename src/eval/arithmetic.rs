//! Floating-point arithmetic at every precision (PTX ISA, "Floating-Point Instructions" and the half and mixed
//! precision chapters).
//!
//! Results narrower than `.f64` are computed in `f64` and then rounded. That rounds only once in effect: a
//! product is exact, a sum is rounded to odd (Boldo and Melquiond, "Emulation of FMA and correctly rounded sums",
//! 2008), and a quotient or root has more than twice the bits that are kept.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::number::{Packed, pack};
use super::{FloatFormat, Inputs, Kind, Results, Rounding, Signature};
use crate::isa::{Spelling, mask};

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Arithmetic {
    op: Op,
    format: FloatFormat,
    /// That of the inputs before the last, which is narrower in mixed precision.
    leading_format: FloatFormat,
    count: u32,
    rounding: Rounding,
    flushes: bool,
    saturates: bool,
    rectifies: bool,
    pub is_approximate: bool,
}

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum Op {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
    /// `div.approx`, which multiplies by a reciprocal that may have been flushed to zero.
    FastDiv,
    Rcp,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
    Abs,
    Neg,
    CopySign,
    Pick(Pick),
}

/// `min` or `max`.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Pick {
    takes_greater: bool,
    spreads_nan: bool,
    ignores_signs: bool,
    xors_signs: bool,
}

/// What an invalid `.f64` operation gives.
const DOUBLE_NAN: u64 = 0xfff8 << 48;

impl Op {
    #[inline(always)]
    fn input_count(self) -> usize {
        match self {
            Self::Fma => 3,
            Self::Add
            | Self::Sub
            | Self::Mul
            | Self::Div
            | Self::FastDiv
            | Self::CopySign
            | Self::Pick(_) => 2,
            _ => 1,
        }
    }
}

impl Arithmetic {
    pub const fn new(op: Op, format: FloatFormat) -> Self {
        Self {
            op,
            format,
            leading_format: format,
            count: 1,
            rounding: Rounding::Nearest,
            flushes: false,
            saturates: false,
            rectifies: false,
            is_approximate: false,
        }
    }

    pub fn decode(spelling: &Spelling) -> Option<(Kind, Signature)> {
        let name = spelling.words[0];
        let op = match name {
            "add" => Op::Add,
            "sub" => Op::Sub,
            "mul" => Op::Mul,
            "fma" | "mad" => Op::Fma,
            "div" if spelling.has(".approx") => Op::FastDiv,
            "div" => Op::Div,
            "rcp" => Op::Rcp,
            "sqrt" => Op::Sqrt,
            "rsqrt" => Op::Rsqrt,
            "sin" => Op::Sin,
            "cos" => Op::Cos,
            "lg2" => Op::Lg2,
            "ex2" => Op::Ex2,
            "tanh" => Op::Tanh,
            "abs" => Op::Abs,
            "neg" => Op::Neg,
            "copysign" => Op::CopySign,
            "min" | "max" => Op::Pick(Pick {
                takes_greater: name == "max",
                spreads_nan: spelling.has(".NaN"),
                ignores_signs: spelling.has(".abs"),
                xors_signs: spelling.has(".xorsign"),
            }),
            _ => return None,
        };
        let packed = Packed::of(spelling, 0)?;
        let leading = if spelling.format(1).is_some() { Packed::of(spelling, 1)? } else { packed };
        let is_packed_and_mixed = packed.count > 1 && spelling.format(1).is_some();
        if is_packed_and_mixed || spelling.satisfies(".oob|.2pi") {
            return None;
        }
        let rounding = Rounding::of(spelling);
        let needs_no_rounding =
            matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Abs | Op::Neg | Op::CopySign | Op::Pick(_));
        let arithmetic = Self {
            op,
            format: packed.float()?,
            leading_format: leading.float()?,
            count: packed.count,
            rounding: rounding.unwrap_or(Rounding::Nearest),
            flushes: spelling.has(".ftz"),
            saturates: spelling.has(".sat"),
            rectifies: spelling.has(".relu"),
            // Also the forms of PTX 1, which name no precision.
            is_approximate: rounding.is_none() && !needs_no_rounding,
        };
        let mut inputs = [packed.holder; 3];
        inputs[..op.input_count() - 1].fill(leading.holder);
        let input_count = if arithmetic.picks_an_input() { 3 } else { op.input_count() };
        Some((Kind::Arithmetic(arithmetic), Signature::new(&[packed.holder], &inputs[..input_count])))
    }

    pub fn picks_an_input(self) -> bool {
        matches!(self.op, Op::Pick(_))
    }

    pub fn gave_nan(self, result: u64) -> bool {
        (0..self.count).any(|index| self.format.is_nan(result >> (index * self.format.bits())))
    }

    #[inline(always)]
    pub fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        [if self.count == 1 { self.apply_to_element([a, b, c]) } else { self.apply_to_each([a, b, c]) }, 0]
    }

    fn apply_to_each(self, inputs: [u64; 3]) -> u64 {
        let bits = self.format.bits();
        pack(self.count, bits, |index| self.apply_to_element(inputs.map(|input| input >> (index * bits))))
    }

    /// The bits of the input at `index`, flushed if need be, and its value.
    #[inline(always)]
    fn read(self, index: usize, bits: u64) -> (u64, f64) {
        let format = if index + 1 < self.op.input_count() { self.leading_format } else { self.format };
        let bits = bits & mask(format.bits());
        let bits = if self.flushes { format.flush(bits) } else { bits };
        (bits, format.decode(bits))
    }

    #[inline(always)]
    fn apply_to_element(self, [a, b, c]: [u64; 3]) -> u64 {
        let format = self.format;
        let ((a, x), (b, y), (c, z)) = (self.read(0, a), self.read(1, b), self.read(2, c));
        let value = match self.op {
            Op::CopySign => return a & format.sign() | format.magnitude(b),
            Op::Rcp | Op::Rsqrt if format == FloatFormat::F64 && self.flushes && self.is_approximate => {
                return self.apply_to_upper_word(a);
            }
            _ => self.value([x, y, z]),
        };
        if format == FloatFormat::F64 && value.is_nan() {
            return self.double_nan([a, b, c]);
        }
        let encode = if self.flushes { FloatFormat::encode_flushing } else { FloatFormat::encode };
        let mut bits = encode(format, value, self.rounding);
        if self.rectifies {
            bits = format.rectify(bits);
        }
        if self.saturates { format.saturate(bits) } else { bits }
    }

    /// The result for `.f64`, and for a narrower format a value that rounds to it.
    #[inline(always)]
    fn value(self, [x, y, z]: [f64; 3]) -> f64 {
        let (is_double, is_nearest) = (self.format == FloatFormat::F64, self.rounding == Rounding::Nearest);
        if is_double && !is_nearest {
            return self.directed_double([x, y, z]);
        }
        match self.op {
            Op::Add if is_nearest => x + y,
            Op::Sub if is_nearest => x - y,
            Op::Add => self.sum_rounded_to_odd(x, y),
            Op::Sub => self.sum_rounded_to_odd(x, -y),
            Op::Mul => x * y,
            Op::Fma if is_double => x.mul_add(y, z),
            Op::Fma => self.sum_rounded_to_odd(x * y, z),
            Op::FastDiv if y.abs() > 1.0 / f64::from(f32::MIN_POSITIVE) => x * 0f64.copysign(y),
            Op::Div | Op::FastDiv => x / y,
            Op::Rcp => 1.0 / x,
            Op::Sqrt => x.sqrt(),
            Op::Rsqrt => 1.0 / x.sqrt(),
            // From `libm`, so that every host gives the same bits.
            Op::Sin => libm::sin(x),
            Op::Cos => libm::cos(x),
            Op::Lg2 => libm::log2(x),
            Op::Ex2 => libm::exp2(x),
            Op::Tanh => libm::tanh(x),
            Op::Abs => x.abs(),
            Op::Neg => -x,
            Op::CopySign => y.copysign(x),
            Op::Pick(pick) => pick.apply(x, y),
        }
    }

    /// The sum if it is exact, and otherwise its neighbour whose last bit is set.
    #[inline(always)]
    fn sum_rounded_to_odd(self, x: f64, y: f64) -> f64 {
        // Only when rounding down do opposites cancel to -0.
        let sum = if self.rounding == Rounding::Down { -(-x - y) } else { x + y };
        let from_y = sum - x;
        let error = (x - (sum - from_y)) + (y - from_y);
        let is_inexact = u64::from(error.abs() > 0.0);
        let is_too_far = (sum.to_bits() ^ error.to_bits()) >> 63 & is_inexact;
        f64::from_bits((sum.to_bits() - is_too_far) | is_inexact)
    }

    fn directed_double(self, inputs: [f64; 3]) -> f64 {
        let [x, y, z] = inputs.map(|input| Double::from_bits(input.to_bits().into()));
        let round = match self.rounding {
            Rounding::Down => Round::TowardNegative,
            Rounding::Up => Round::TowardPositive,
            _ => Round::TowardZero,
        };
        let result = match self.op {
            Op::Add => x.add_r(y, round),
            Op::Sub => x.sub_r(y, round),
            Op::Mul => x.mul_r(y, round),
            Op::Fma => x.mul_add_r(y, z, round),
            Op::Div => x.div_r(y, round),
            Op::Rcp => Double::from_u128(1).value.div_r(x, round),
            _ => return directed_root(inputs[0], self.rounding),
        };
        f64::from_bits(result.value.to_bits() as u64)
    }

    /// `.f64` arithmetic passes on a NaN input, made quiet.
    #[cold]
    fn double_nan(self, [a, b, c]: [u64; 3]) -> u64 {
        let by_priority: &[u64] = match self.op.input_count() {
            1 => &[a],
            2 if self.op == Op::Div => &[a, b],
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
        self.format.flush(self.format.encode(value, self.rounding)) & upper
    }
}

impl Pick {
    fn apply(self, x: f64, y: f64) -> f64 {
        let (left, right) = if self.ignores_signs { (x.abs(), y.abs()) } else { (x, y) };
        let picked = match (x.is_nan(), y.is_nan()) {
            (true, _) | (_, true) if self.spreads_nan => f64::NAN,
            (true, _) => right,
            (_, true) => left,
            // In the total order -0 is less than +0.
            _ if left.total_cmp(&right).is_gt() == self.takes_greater => left,
            _ => right,
        };
        if self.xors_signs && x.is_sign_negative() != y.is_sign_negative() { -picked } else { picked }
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
