//! Applies an operation to all the lanes of a warp at once.
//!
//! Each common operation gets a loop of its own, in which the operation is a constant. The compiler reduces the
//! general meaning to a few host instructions there, so no meaning is written twice.

use super::arithmetic::{self, Arithmetic};
use super::bits::{self, Bits, Logic};
use super::compare::{Choice, Comparison, Condition, Relation};
use super::convert::Conversion;
use super::integer::{self, Integer, Part};
use super::number::{Int, Number};
use super::{FloatFormat, Inputs, Kind, Operation};

/// One value for each lane of a warp.
pub(crate) type Lanes = [u64; 32];

/// Computes the first result of an operation of up to three inputs.
pub(super) type Loop = fn(&Lanes, &Lanes, &Lanes, &mut Lanes);

impl Operation {
    /// Computes the first `outputs.len()` results for the lanes in `active`. What the others get means nothing.
    #[inline]
    pub(crate) fn apply_to_lanes(&self, inputs: &[&Lanes], active: u32, outputs: &mut [Lanes]) {
        match (self.whole_warp, &mut *outputs) {
            (Some(whole_warp), [output]) => {
                let input = |index| inputs.get(index).copied().unwrap_or(&[0; 32]);
                whole_warp(input(0), input(1), input(2), output);
            }
            _ => self.apply_lane_by_lane(inputs, active, outputs),
        }
    }

    fn apply_lane_by_lane(&self, inputs: &[&Lanes], mut active: u32, outputs: &mut [Lanes]) {
        while active != 0 {
            let lane = active.trailing_zeros() as usize;
            active &= active - 1;
            let values: Inputs =
                std::array::from_fn(|index| inputs.get(index).map_or(0, |input| input[lane]));
            for (output, result) in outputs.iter_mut().zip(self.kind.apply(values, inputs.len())) {
                output[lane] = result;
            }
        }
    }
}

/// Returns the loop for `$kind` if it is `$family::new` of one of the first list and one of the second.
macro_rules! try_loops {
    ($kind:ident, $family:ident, [$($first:expr),*], $seconds:tt) => {
        $(try_loops!(@each $kind, $family, $first, $seconds);)*
    };
    (@each $kind:ident, $family:ident, $first:expr, [$($second:expr),*]) => {$({
        const FIXED: $family = $family::new($first, $second);
        if $kind == FIXED {
            return Some(|a, b, c, output| {
                for lane in 0..output.len() {
                    output[lane] = FIXED.apply([a[lane], b[lane], c[lane], 0, 0])[0];
                }
            });
        }
    })*};
}

pub(super) fn loop_for(kind: Kind) -> Option<Loop> {
    const U32: Number = Number::Int(Int::U32);
    const S32: Number = Number::Int(Int::S32);
    const U64: Number = Number::Int(Int::U64);
    const S64: Number = Number::Int(Int::S64);
    const F32: Number = Number::Float(FloatFormat::F32);
    match kind {
        Kind::Integer(it) => {
            use integer::Op::*;
            try_loops!(
                it,
                Integer,
                [Add, Sub, Mul(Part::Low), Mad(Part::Low)],
                [Int::S32, Int::U32, Int::S64, Int::U64]
            );
            try_loops!(
                it,
                Integer,
                [Mul(Part::Wide), Mad(Part::Wide), Mul(Part::High), Min, Max],
                [Int::S32, Int::U32]
            );
        }
        Kind::Bits(it) => {
            use bits::Op;
            const AND: Op = Op::Logic(Logic::And);
            const OR: Op = Op::Logic(Logic::Or);
            const XOR: Op = Op::Logic(Logic::Xor);
            try_loops!(
                it,
                Bits,
                [Op::Copy, Op::Not, AND, OR, XOR],
                [Int::PRED, Int::U16, Int::U32, Int::U64]
            );
            try_loops!(it, Bits, [Op::ShiftLeft, Op::ShiftRight], [Int::U32, Int::U64]);
            try_loops!(it, Bits, [Op::ShiftRight], [Int::S32, Int::S64]);
        }
        Kind::Arithmetic(it) => {
            use arithmetic::Op::*;
            try_loops!(
                it,
                Arithmetic,
                [Add, Sub, Mul, Fma, Div, Neg, Abs],
                [FloatFormat::F32, FloatFormat::F64]
            );
        }
        Kind::Comparison(it) => {
            use Relation as R;
            try_loops!(it, Comparison, [R::EQ, R::NE, R::LT, R::LE, R::GT, R::GE], [S32, U32, S64, U64, F32]);
        }
        Kind::Choice(it) => {
            try_loops!(it, Choice, [Condition::True], [Int::U16, Int::U32, Int::U64]);
        }
        Kind::Conversion(it) => {
            try_loops!(it, Conversion, [U64, S64, F32], [U32, S32]);
            try_loops!(it, Conversion, [U32], [U64]);
        }
        Kind::Pack(_) | Kind::Video(_) => {}
    }
    None
}
