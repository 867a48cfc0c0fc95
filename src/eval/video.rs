//! Arithmetic on bytes and half-words that selectors pick (PTX ISA, "Video Instructions").

use super::bits::Excess;
use super::compare::Relation;
use super::number::{Int, Packed};
use super::{Inputs, Kind, Results, Signature, pick};
use crate::isa::{ScalarType, Selector, Shape, Spelling};

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Video {
    op: Op,
    /// How many elements a register holds: 1, 2 or 4.
    count: u32,
    /// The types, selectors and minus signs of `d`, `a`, `b` and `c`.
    types: [Int; 3],
    selectors: [Option<Selector>; 4],
    is_negated: [bool; 4],
    saturates: bool,
    /// What combines the result with `c`.
    secondary: Option<Op>,
}

#[derive(Copy, Clone, Debug, PartialEq)]
enum Op {
    Add,
    Sub,
    Average,
    Distance,
    Min,
    Max,
    ShiftLeft(Excess),
    ShiftRight(Excess),
    Compare(Relation),
    Mad { plus_one: bool, shift: u32 },
}

impl Op {
    fn apply(self, a: i128, b: i128) -> i128 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Average => (a + b + i128::from(a + b >= 0)) >> 1,
            Self::Distance => (a - b).abs(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            // The intermediate result is a signed number of 34 bits.
            Self::ShiftLeft(excess) => Int::S64.with_bits(34).read((a << excess.limit(b as u64)) as u64),
            Self::ShiftRight(excess) => a >> excess.limit(b as u64),
            Self::Compare(relation) => relation.holds(a, b).into(),
            Self::Mad { plus_one, .. } => a * b + i128::from(plus_one),
        }
    }
}

impl Video {
    pub fn decode(spelling: &Spelling) -> Option<(Kind, Signature)> {
        let name = spelling.words[0];
        let stem = name.trim_end_matches(['2', '4']);
        let op = match stem {
            "vadd" => Op::Add,
            "vsub" => Op::Sub,
            "vavrg" => Op::Average,
            "vabsdiff" => Op::Distance,
            "vmin" => Op::Min,
            "vmax" => Op::Max,
            "vshl" => Op::ShiftLeft(Excess::of(spelling)?),
            "vshr" => Op::ShiftRight(Excess::of(spelling)?),
            "vset" => Op::Compare(Relation::of(spelling)?),
            "vmad" => Op::Mad {
                plus_one: spelling.has(".po"),
                shift: pick(spelling, &[(".shr7", 7), (".shr15", 15)]).unwrap_or(0),
            },
            _ => return None,
        };
        let ty = |index| Packed::of(spelling, index)?.int();
        let video = Self {
            op,
            count: name[stem.len()..].parse().unwrap_or(1),
            types: if stem == "vset" { [Int::U32, ty(0)?, ty(1)?] } else { [ty(0)?, ty(1)?, ty(2)?] },
            selectors: [None; 4],
            is_negated: [false; 4],
            saturates: spelling.has(".sat"),
            secondary: pick(spelling, &[(".add", Op::Add), (".min", Op::Min), (".max", Op::Max)]),
        };
        Some((Kind::Video(video), Signature::new(&[ScalarType::U32], &[ScalarType::U32; 3])))
    }

    pub fn read_operands<L>(&mut self, operands: &[Shape<L>]) {
        for (index, operand) in operands.iter().enumerate().take(4) {
            if let Shape::Term(term) = operand {
                self.selectors[index] = term.selector.filter(|selector| selector.lane().is_none());
                self.is_negated[index] = term.sign.is_some();
            }
        }
    }

    pub fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        let value = match self.op {
            _ if self.count > 1 => self.apply_to_each(b << 32 | a & Int::U32.mask(), c),
            Op::Mad { shift, .. } => {
                self.multiply_add(self.op.apply(self.read(1, a), self.read(2, b)), c, shift)
            }
            op => self.finish(op.apply(self.read(1, a), self.read(2, b)), c),
        };
        [Int::U32.wrap(value), 0]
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
        let value = if self.saturates { ty.clamp(value) } else { value };
        self.secondary.map_or_else(|| merge(c.into(), ty, index, value), |op| op.apply(value, ty.read(c)))
    }

    fn multiply_add(self, product: i128, c: u64, shift: u32) -> i128 {
        let [_, minus_a, minus_b, minus_c] = self.is_negated;
        let is_signed = self.types[1].is_signed || self.types[2].is_signed || minus_a != minus_b || minus_c;
        let ty = Int { bits: 32, is_signed };
        let sum = if minus_a != minus_b { -product } else { product }
            + if minus_c { -ty.read(c) } else { ty.read(c) };
        if self.saturates { ty.clamp(sum >> shift) } else { sum >> shift }
    }

    /// Both sources pick their elements from `pool`, which is `b` above `a`.
    fn apply_to_each(self, pool: u64, c: u64) -> i128 {
        let [d, a, b] = self.types.map(|ty| ty.with_bits(32 / self.count));
        let is_written = |index: &u32| {
            self.selectors[0].is_none() || (0..self.count).any(|place| self.digit(0, place) == Some(*index))
        };
        (0..self.count).filter(is_written).fold(c.into(), |result, index| {
            let source = |operand, default| self.digit(operand, index).unwrap_or(default) % (2 * self.count);
            let value = self
                .op
                .apply(a.element(pool, source(1, index)), b.element(pool, source(2, self.count + index)));
            let value = if self.saturates { d.clamp(value) } else { value };
            if self.secondary.is_some() { result + value } else { merge(result, d, index, value) }
        })
    }
}

/// `whole` with its element at `index` replaced.
fn merge(whole: i128, ty: Int, index: u32, element: i128) -> i128 {
    let shift = index * ty.bits;
    whole & !i128::from(ty.mask() << shift) | i128::from(ty.wrap(element) << shift)
}
