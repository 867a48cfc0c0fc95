//! Applies an operation to all the lanes of a warp at once.
//!
//! Each common operation gets a loop of its own, in which the operation is a constant. The compiler reduces the
//! general meaning to a few host instructions there, so no meaning is written twice, but for a shortcut for the commonest.

use super::{FloatFormat, Inputs, Operation};
use crate::isa::{
    ChooseOp, CompareKind, CompareOp, Condition, ConvertOp, Encoding, FloatKind, FloatOp, InstType, IntKind,
    IntOp, Part, Rounding, Semantics,
};

/// One value for each lane of a warp.
pub(crate) type Lanes = [u64; 32];

/// Computes the first result of an operation of up to three inputs.
pub(crate) type Loop = fn(&Lanes, &Lanes, &Lanes, &mut Lanes);

impl Operation {
    /// The loop for its first result, if it has one.
    #[inline]
    pub(crate) fn whole_warp(&self) -> Option<Loop> {
        self.whole_warp
    }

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
            for (output, result) in outputs.iter_mut().zip(self.compute(values, inputs.len())) {
                output[lane] = result;
            }
        }
    }
}

/// Returns the loop for `$op` if it is `$make` of one of the first list and one of the second.
macro_rules! try_loops {
    ($op:ident, $make:path, [$($first:expr),*], $seconds:tt) => {
        $(try_loops!(@each $op, $make, $first, $seconds);)*
    };
    (@each $op:ident, $make:path, $first:expr, [$($second:expr),*]) => {$(
        if $op == const { $make($first, $second) } {
            return Some(|a, b, c, output| {
                for lane in 0..output.len() {
                    output[lane] = const { $make($first, $second) }.apply([a[lane], b[lane], c[lane], 0, 0])[0];
                }
            });
        }
    )*};
}

const PRED: InstType = InstType::new(Encoding::Pred, 1);
const U16: InstType = InstType::new(Encoding::Unsigned(16), 1);
const U32: InstType = InstType::new(Encoding::Unsigned(32), 1);
const U64: InstType = InstType::new(Encoding::Unsigned(64), 1);
const S32: InstType = InstType::new(Encoding::Signed(32), 1);
const S64: InstType = InstType::new(Encoding::Signed(64), 1);
const F32: InstType = InstType::new(Encoding::F32, 1);
const F64: InstType = InstType::new(Encoding::F64, 1);

const fn product((kind, part): (IntKind, Part), ty: InstType) -> IntOp {
    IntOp { part: Some(part), ..IntOp::new(kind, ty) }
}

const fn nearest(kind: FloatKind, ty: InstType) -> FloatOp {
    FloatOp { rounding: Some(Rounding::Nearest), ..FloatOp::new(kind, ty) }
}

const fn setp(condition: Condition, ty: InstType) -> CompareOp {
    CompareOp::new(CompareKind::Setp, condition, ty)
}

const fn selp(_: (), ty: InstType) -> ChooseOp {
    ChooseOp::new(ty)
}

const SINGLE_FMA: FloatOp = nearest(FloatKind::Fma, F32);

/// The general meaning takes a dozen operations on `f64`, where most hosts have an instruction.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
fn single_fma(a: &Lanes, b: &Lanes, c: &Lanes, output: &mut Lanes) {
    let value = |bits: u64| f32::from_bits(bits as u32);
    for lane in 0..output.len() {
        let result = value(a[lane]).mul_add(value(b[lane]), value(c[lane]));
        output[lane] = u64::from(if result.is_nan() {
            FloatFormat::F32.canonical_nan() as u32
        } else {
            result.to_bits()
        });
    }
}

pub(super) fn loop_for(semantics: Semantics) -> Option<Loop> {
    // Instructions that compute the same share a loop.
    let as_bits = |ty: InstType| ty.holder().with_sign(false).into();
    let numeric = |ty: InstType| if let Encoding::Bits(_) = ty.encoding { as_bits(ty) } else { ty };
    match semantics {
        Semantics::Int(op) => {
            use {IntKind::*, Part::*};
            let op = IntOp { ty: numeric(op.ty), ..op };
            try_loops!(op, IntOp::new, [Add, Sub, Shr], [S32, U32, S64, U64]);
            try_loops!(op, product, [(Mul, Lo), (Mad, Lo)], [S32, U32, S64, U64]);
            try_loops!(op, product, [(Mul, Wide), (Mad, Wide), (Mul, Hi)], [S32, U32]);
            try_loops!(op, IntOp::new, [Min, Max], [S32, U32]);
            try_loops!(op, IntOp::new, [Not, And, Or, Xor], [PRED, U16, U32, U64]);
            try_loops!(op, IntOp::new, [Shl], [U32, U64]);
        }
        Semantics::Float(op) if !op.is_approximate() => {
            use FloatKind::*;
            let kind = if op.kind == Mad { Fma } else { op.kind };
            let op = FloatOp { kind, rounding: op.rounding.or(Some(Rounding::Nearest)), ..op };
            if op == SINGLE_FMA {
                return Some(single_fma);
            }
            try_loops!(op, nearest, [Add, Sub, Mul, Div, Neg, Abs], [F32, F64]);
            try_loops!(op, nearest, [Fma], [F64]);
        }
        Semantics::Compare(op) => {
            use Condition::*;
            let op = CompareOp { ty: numeric(op.ty), ..op };
            try_loops!(op, setp, [Eq, Ne, Lt, Le, Gt, Ge], [S32, U32, S64, U64, F32]);
        }
        Semantics::Choose(op) => {
            let op = ChooseOp { ty: as_bits(op.ty), ..op };
            try_loops!(op, selp, [()], [U16, U32, U64]);
        }
        Semantics::Convert(op) => {
            let op = ConvertOp { rounding: op.rounding.filter(|&it| it != Rounding::Nearest), ..op };
            try_loops!(op, ConvertOp::new, [U64, S64, F32], [U32, S32]);
            try_loops!(op, ConvertOp::new, [U32], [U64]);
        }
        _ => {}
    }
    None
}
