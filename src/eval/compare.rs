//! Comparing, testing and choosing (PTX ISA, "Comparison and Selection Instructions").

use super::number::{Int, pack};
use super::{FloatFormat, Inputs, Results, Signature};
use crate::isa::Condition::*;
use crate::isa::ScalarType::Pred;
use crate::isa::{ChooseOp, CompareKind, CompareOp, Rounding, mask};

impl CompareOp {
    pub(super) fn signature(self) -> Option<Signature> {
        let (results, source): (&[_], _) = match self.kind {
            CompareKind::Testp => return Some(Signature::new(&[Pred], &[self.ty.holder()])),
            CompareKind::Setp => (&[Pred, Pred], self.ty.holder()),
            CompareKind::Set => (&[self.ty.holder()], self.source_ty?.holder()),
        };
        Some(Signature::new(results, &[source, source, Pred][..2 + usize::from(self.combine.is_some())]))
    }

    #[inline(always)]
    pub(super) fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        let (first, count) = (self.holds(a, b), self.source_ty.unwrap_or(self.ty).count.into());
        let second = if count == 2 { self.holds(a >> 16, b >> 16) } else { !first };
        let both = match self.combine {
            Some(logic) => [logic.apply(first.into(), c & 1), logic.apply(second.into(), c & 1)],
            None => [first.into(), second.into()],
        };
        if self.kind != CompareKind::Set {
            return both;
        }
        let ones = mask(self.ty.bits() / count);
        let truth = FloatFormat::of(self.ty).map_or(ones, |format| format.encode(1.0, Rounding::Nearest));
        [pack(count, 16, |index| both[index as usize] * truth), 0]
    }

    #[inline(always)]
    fn holds(self, a: u64, b: u64) -> bool {
        let source = self.source_ty.unwrap_or(self.ty);
        let Some(format) = FloatFormat::of(source) else {
            return self.condition.holds(Int::of(source).read(a), Int::of(source).read(b));
        };
        let (a, b) = if self.ftz { (format.flush(a), format.flush(b)) } else { (a, b) };
        let x = format.decode(a);
        match self.condition {
            Finite => x.is_finite(),
            Infinite => x.is_infinite(),
            Number => !x.is_nan(),
            NotANumber => x.is_nan(),
            Normal => x == 0.0 || x.is_finite() && !format.is_tiny(a),
            Subnormal => x != 0.0 && format.is_tiny(a),
            comparison => comparison.holds(x, format.decode(b)),
        }
    }
}

impl ChooseOp {
    #[inline(always)]
    pub(super) fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        let takes_first = match self.c_ty.map(FloatFormat::of) {
            None => c & 1 != 0,
            Some(None) => c as i32 >= 0,
            Some(Some(format)) => format.decode(c) >= 0.0 || self.ftz && format.is_tiny(c),
        };
        [if takes_first { a } else { b } & mask(self.ty.bits()), 0]
    }
}
