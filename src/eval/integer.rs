//! Integer arithmetic, with and without the carry (PTX ISA, "Integer Arithmetic Instructions").

use super::number::{Int, Packed, pack};
use super::{Inputs, Kind, Results, Signature, pick};
use crate::context::Type;
use crate::isa::{ScalarType, Spelling};

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Integer {
    op: Op,
    ty: Int,
    count: u32,
    saturates: bool,
    rectifies: bool,
    reads_carry: bool,
}

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum Op {
    Add,
    Sub,
    Mul(Part),
    Mad(Part),
    Sad,
    Div,
    Rem,
    Abs,
    Neg,
    Min,
    Max,
    /// `dp4a` and `dp2a`: the elements of `a` times the bytes of `b` from `first_byte` on.
    Dot {
        a: Int,
        b: Int,
        first_byte: u32,
    },
}

/// Which bits of a product are kept.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum Part {
    Low,
    High,
    Wide,
    Low24,
    High24,
}

impl Integer {
    pub const fn new(op: Op, ty: Int) -> Self {
        Self { op, ty, count: 1, saturates: false, rectifies: false, reads_carry: false }
    }

    pub fn decode(spelling: &Spelling) -> Option<(Kind, Signature)> {
        let packed = Packed::of(spelling, 0)?;
        let ty = packed.int()?;
        let part = || pick(spelling, &[(".lo", Part::Low), (".hi", Part::High), (".wide", Part::Wide)]);
        let part24 = || pick(spelling, &[(".lo", Part::Low24), (".hi", Part::High24)]);
        let dot = |bits| {
            let b = Packed::of(spelling, 1)?.int()?.with_bits(8);
            Some(Op::Dot { a: ty.with_bits(bits), b, first_byte: if spelling.has(".hi") { 2 } else { 0 } })
        };
        let name = spelling.words[0];
        let (op, input_count) = match name {
            "add" | "addc" | "ptr" => (Op::Add, 2),
            "sub" | "subc" => (Op::Sub, 2),
            "mul" => (Op::Mul(part()?), 2),
            "mad" | "madc" => (Op::Mad(part()?), 3),
            "mul24" => (Op::Mul(part24()?), 2),
            "mad24" => (Op::Mad(part24()?), 3),
            "sad" => (Op::Sad, 3),
            "div" => (Op::Div, 2),
            "rem" => (Op::Rem, 2),
            "abs" => (Op::Abs, 1),
            "neg" => (Op::Neg, 1),
            "min" => (Op::Min, 2),
            "max" => (Op::Max, 2),
            "dp4a" => (dot(8)?, 3),
            "dp2a" => (dot(16)?, 3),
            _ => return None,
        };
        let integer = Self {
            op,
            ty,
            count: packed.count,
            saturates: spelling.has(".sat"),
            rectifies: spelling.has(".relu"),
            reads_carry: matches!(name, "addc" | "subc" | "madc"),
        };
        let holder = packed.holder;
        let result: ScalarType =
            if spelling.has(".wide") { spelling.format(0)?.doubled().holder } else { holder };
        let mut signature = Signature::new(&[result], &[holder, holder, result][..input_count]);
        signature.inputs.extend(integer.reads_carry.then_some(Type::Carry));
        signature.results.extend(spelling.has(".cc").then_some(Type::Carry));
        Some((Kind::Integer(integer), signature))
    }

    /// Division by zero, and the one signed division that overflows.
    pub fn is_unspecified(self, [a, b, ..]: Inputs) -> bool {
        let (a, b) = (self.ty.read(a), self.ty.read(b));
        matches!(self.op, Op::Div | Op::Rem) && (b == 0 || a == self.ty.least() && b == -1)
    }

    #[inline(always)]
    pub fn apply(self, inputs: Inputs) -> Results {
        if self.count == 1 { self.apply_to_element(inputs) } else { [self.apply_to_each(inputs), 0] }
    }

    fn apply_to_each(self, inputs: Inputs) -> u64 {
        let bits = self.ty.bits;
        pack(self.count, bits, |index| self.apply_to_element(inputs.map(|input| input >> (index * bits)))[0])
    }

    #[inline(always)]
    fn apply_to_element(self, [a, b, c, d, _]: Inputs) -> Results {
        let ty = self.ty;
        let (x, y) = (ty.read(a), ty.read(b));
        let value = match self.op {
            Op::Add => return self.sum(ty, a, b, self.reads_carry && c & 1 != 0),
            Op::Sub if self.saturates => ty.clamp(x - y),
            Op::Sub => return self.sum(ty, a, !b, !self.reads_carry || c & 1 != 0),
            Op::Mul(part) => return [part.of_product(ty, a, b), 0],
            Op::Mad(part) => {
                let carry = self.reads_carry && d & 1 != 0;
                return self.sum(part.result(ty), part.of_product(ty, a, b), c, carry);
            }
            Op::Sad => (x - y).abs() + ty.read(c),
            Op::Div => x.checked_div(y).unwrap_or(-1),
            Op::Rem => x.checked_rem(y).unwrap_or(-1),
            Op::Abs => x.abs(),
            Op::Neg => -x,
            Op::Min => x.min(y),
            Op::Max => x.max(y),
            Op::Dot { a: left, b: right, first_byte } => {
                let term = |index| left.element(a, index) * right.element(b, first_byte + index);
                (0..32 / left.bits).map(term).sum::<i128>() + ty.read(c)
            }
        };
        [ty.wrap(if self.rectifies { value.max(0) } else { value }), 0]
    }

    /// The sum, and the carry out of it.
    #[inline(always)]
    fn sum(self, ty: Int, a: u64, b: u64, carry: bool) -> Results {
        if self.saturates {
            return [ty.wrap(ty.clamp(ty.read(a) + ty.read(b) + i128::from(carry))), 0];
        }
        let total = u128::from(a & ty.mask()) + u128::from(b & ty.mask()) + u128::from(carry);
        [a.wrapping_add(b).wrapping_add(carry.into()) & ty.mask(), (total >> ty.bits) as u64]
    }
}

impl Part {
    #[inline(always)]
    fn result(self, ty: Int) -> Int {
        if self == Self::Wide { ty.with_bits(2 * ty.bits) } else { ty }
    }

    #[inline(always)]
    fn of_product(self, ty: Int, a: u64, b: u64) -> u64 {
        let (factor, shift) = match self {
            Self::Low => return a.wrapping_mul(b) & ty.mask(),
            Self::Wide => (ty, 0),
            Self::High => (ty, ty.bits),
            Self::Low24 => (ty.with_bits(24), 0),
            Self::High24 => (ty.with_bits(24), 16),
        };
        self.result(ty).wrap(factor.read(a).wrapping_mul(factor.read(b)) >> shift)
    }
}
