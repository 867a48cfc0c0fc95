//! Integer arithmetic, with and without the carry (PTX ISA, "Integer Arithmetic Instructions").

use super::number::{Int, pack};
use super::{Inputs, Results, Signature};
use crate::context::Type;
use crate::isa::IntKind::*;
use crate::isa::ScalarType::{self, Pred, U32};
use crate::isa::{IntOp, Part};

impl IntOp {
    pub(super) fn signature(self) -> Option<Signature> {
        let t = self.ty.holder();
        let wide = ScalarType::with_bits(2 * t.bits()).map(|wide| wide.with_sign(t.is_signed()));
        let d = if self.part == Some(Part::Wide) { wide? } else { t };
        let (results, inputs): (&[_], &[_]) = match self.kind {
            Abs | Neg | Not | Cnot | Brev => (&[t], &[t]),
            Add | Addc | Sub | Subc | Mul | Mul24 | Div | Rem | Min | Max | And | Or | Xor | Bmsk => {
                (&[d], &[t, t])
            }
            Mad | Madc | Mad24 | Sad | Dp4a | Dp2a | Fns | Prmt => (&[d], &[t, t, d]),
            Lop3 if self.combine.is_some() => (&[t, Pred], &[t, t, t, U32, Pred]),
            Lop3 => (&[t], &[t, t, t, U32]),
            Shl | Shr | Szext => (&[t], &[t, U32]),
            FunnelLeft | FunnelRight => (&[t], &[t, t, U32]),
            Popc | Clz | Bfind => (&[U32], &[t]),
            Bfe => (&[t], &[t, U32, U32]),
            Bfi => (&[t], &[t, t, U32, U32]),
        };
        let mut signature = Signature::new(results, inputs);
        signature.inputs.extend(matches!(self.kind, Addc | Subc | Madc).then_some(Type::Carry));
        signature.results.extend(self.writes_carry.then_some(Type::Carry));
        Some(signature)
    }

    /// Division by zero, the one signed division that overflows, and bit positions outside the manual's ranges.
    pub(super) fn is_unspecified(self, inputs: Inputs) -> bool {
        let ty = Int::of(self.ty);
        let (x, y, [_, b, c, d, _]) =
            (ty.read(inputs[0]), ty.read(inputs[1]), inputs.map(|input| input as u32));
        match self.kind {
            Div | Rem => y == 0 || x == ty.least() && y == -1,
            Fns => b > 31 || c == 1 << 31,
            Bfe => b.max(c) > 255,
            Bfi => c.max(d) > 255,
            _ => false,
        }
    }

    #[inline(always)]
    pub(super) fn apply(self, inputs: Inputs) -> Results {
        if self.ty.count == 1 { self.apply_to_element(inputs) } else { [self.apply_to_each(inputs), 0] }
    }

    fn apply_to_each(self, inputs: Inputs) -> u64 {
        let (count, bits) = (self.ty.count.into(), self.ty.encoding.bits());
        pack(count, bits, |index| self.apply_to_element(inputs.map(|input| input >> (index * bits)))[0])
    }

    #[inline(always)]
    fn apply_to_element(self, inputs @ [a, b, c, d, _]: Inputs) -> Results {
        let ty = Int::of(self.ty);
        let (x, y) = (ty.read(a), ty.read(b));
        let value = match self.kind {
            Add | Addc => return self.sum(a, b, self.kind == Addc && c & 1 != 0),
            Sub if self.saturates => ty.clamp(x - y),
            Sub | Subc => return self.sum(a, !b, self.kind == Sub || c & 1 != 0),
            Mul | Mul24 => return [self.product(a, b), 0],
            Mad | Madc | Mad24 => return self.sum(self.product(a, b), c, self.kind == Madc && d & 1 != 0),
            Sad => (x - y).abs() + ty.read(c),
            Div => x.checked_div(y).unwrap_or(-1),
            Rem => x.checked_rem(y).unwrap_or(-1),
            Abs => x.abs(),
            Neg => -x,
            Min => x.min(y),
            Max => x.max(y),
            Dp4a | Dp2a => {
                let left = ty.with_bits(if self.kind == Dp4a { 8 } else { 16 });
                let right = Int::of(self.b_ty.unwrap_or(self.ty)).with_bits(8);
                let first_byte = if self.part == Some(Part::Hi) { 2 } else { 0 };
                let term = |index| left.element(a, index) * right.element(b, first_byte + index);
                (0..32 / left.bits).map(term).sum::<i128>() + ty.read(c)
            }
            _ => return self.apply_to_bits(inputs),
        };
        [ty.wrap(if self.relu { value.max(0) } else { value }), 0]
    }

    #[inline(always)]
    fn result(self) -> Int {
        let ty = Int::of(self.ty);
        if self.part == Some(Part::Wide) { ty.with_bits(2 * ty.bits) } else { ty }
    }

    /// The sum, and the carry out of it.
    #[inline(always)]
    fn sum(self, a: u64, b: u64, carry: bool) -> Results {
        let ty = self.result();
        if self.saturates {
            return [ty.wrap(ty.clamp(ty.read(a) + ty.read(b) + i128::from(carry))), 0];
        }
        let total = u128::from(a & ty.mask()) + u128::from(b & ty.mask()) + u128::from(carry);
        [a.wrapping_add(b).wrapping_add(carry.into()) & ty.mask(), (total >> ty.bits) as u64]
    }

    #[inline(always)]
    fn product(self, a: u64, b: u64) -> u64 {
        let (ty, is_high) = (Int::of(self.ty), self.part == Some(Part::Hi));
        let (factor, high_shift) = match self.kind {
            Mul24 | Mad24 => (ty.with_bits(24), 16),
            _ if self.part == Some(Part::Lo) => return a.wrapping_mul(b) & ty.mask(),
            _ => (ty, ty.bits),
        };
        self.result()
            .wrap(factor.read(a).wrapping_mul(factor.read(b)) >> if is_high { high_shift } else { 0 })
    }
}
