//! Arithmetic on bytes and half-words that selectors pick (PTX ISA, "Video Instructions").

use super::bits::limit;
use super::number::Int;
use super::{Inputs, Results};
use crate::isa::VideoKind::*;
use crate::isa::{Selector, Shape, Update, VideoOp};

/// A video instruction with the selectors and minus signs of `d`, `a`, `b` and `c`, which are part of its meaning.
#[derive(Copy, Clone, Debug)]
pub(super) struct Video {
    op: VideoOp,
    /// Of `d`, `a` and `b`.
    types: [Int; 3],
    selectors: [Option<Selector>; 4],
    is_negated: [bool; 4],
}

impl Video {
    pub fn new<L>(op: VideoOp, operands: &[Shape<L>]) -> Self {
        let (first, second) = (Int::of(op.first_ty), Int::of(op.second_ty));
        let term = |index| if let Some(Shape::Term(term)) = operands.get(index) { Some(term) } else { None };
        Self {
            op,
            types: op.third_ty.map_or([Int::U32, first, second], |third| [first, second, Int::of(third)]),
            selectors: std::array::from_fn(|index| term(index)?.selector.filter(|it| it.lane().is_none())),
            is_negated: std::array::from_fn(|index| term(index).is_some_and(|term| term.sign.is_some())),
        }
    }

    pub fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        let value = match self.op.kind {
            _ if self.op.count > 1 => self.apply_to_each(b << 32 | a & Int::U32.mask(), c),
            Mad => self.multiply_add(self.combine(self.read(1, a), self.read(2, b)), c),
            _ => self.finish(self.combine(self.read(1, a), self.read(2, b)), c),
        };
        [Int::U32.wrap(value), 0]
    }

    fn combine(self, a: i128, b: i128) -> i128 {
        match self.op.kind {
            Add => a + b,
            Sub => a - b,
            Average => (a + b + i128::from(a + b >= 0)) >> 1,
            Distance => (a - b).abs(),
            Min => a.min(b),
            Max => a.max(b),
            // The intermediate result is a signed number of 34 bits.
            Shl => Int::S32.with_bits(34).read((a << limit(self.op.mode, b as u64)) as u64),
            Shr => a >> limit(self.op.mode, b as u64),
            Set => self.op.condition.is_some_and(|condition| condition.holds(a, b)).into(),
            Mad => a * b + i128::from(self.op.plus_one),
        }
    }

    /// The digit at `place` of an operand's selector, counting from the right.
    fn digit(self, operand: usize, place: u32) -> Option<u32> {
        self.selectors[operand]?.name().chars().nth_back(place as usize)?.to_digit(8)
    }

    /// The type and the index of the part that a scalar instruction takes of an operand.
    fn part(self, operand: usize) -> (Int, u32) {
        let bits = self.selectors[operand]
            .map_or(32, |selector| if selector.name().starts_with(".h") { 16 } else { 8 });
        (self.types[operand].with_bits(bits), self.digit(operand, 0).unwrap_or(0) % (32 / bits))
    }

    fn read(self, operand: usize, bits: u64) -> i128 {
        let (ty, index) = self.part(operand);
        ty.element(bits, index)
    }

    fn finish(self, value: i128, c: u64) -> i128 {
        let (ty, index) = self.part(0);
        let value = if self.op.saturates { ty.clamp(value) } else { value };
        match self.op.secondary {
            None => merge(c.into(), ty, index, value),
            Some(Update::Min) => value.min(ty.read(c)),
            Some(Update::Max) => value.max(ty.read(c)),
            Some(_) => value + ty.read(c),
        }
    }

    fn multiply_add(self, product: i128, c: u64) -> i128 {
        let shift = 7 * u32::from(self.op.shifts_by_7) + 15 * u32::from(self.op.shifts_by_15);
        let [_, minus_a, minus_b, minus_c] = self.is_negated;
        let is_signed = self.types[1].is_signed || self.types[2].is_signed || minus_a != minus_b || minus_c;
        let ty = Int { bits: 32, is_signed };
        let sum = if minus_a != minus_b { -product } else { product }
            + if minus_c { -ty.read(c) } else { ty.read(c) };
        if self.op.saturates { ty.clamp(sum >> shift) } else { sum >> shift }
    }

    /// Both sources pick their elements from `pool`, which is `b` above `a`.
    fn apply_to_each(self, pool: u64, c: u64) -> i128 {
        let count = u32::from(self.op.count);
        let [d, a, b] = self.types.map(|ty| ty.with_bits(32 / count));
        let is_written = |index: &u32| {
            self.selectors[0].is_none() || (0..count).any(|place| self.digit(0, place) == Some(*index))
        };
        (0..count).filter(is_written).fold(c.into(), |result, index| {
            let source = |operand, default| self.digit(operand, index).unwrap_or(default) % (2 * count);
            let value =
                self.combine(a.element(pool, source(1, index)), b.element(pool, source(2, count + index)));
            let value = if self.op.saturates { d.clamp(value) } else { value };
            if self.op.secondary.is_some() { result + value } else { merge(result, d, index, value) }
        })
    }
}

/// `whole` with its element at `index` replaced.
fn merge(whole: i128, ty: Int, index: u32, element: i128) -> i128 {
    let shift = index * ty.bits;
    whole & !i128::from(ty.mask() << shift) | i128::from(ty.wrap(element) << shift)
}
