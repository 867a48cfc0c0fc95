//! In how many low bits the lanes of a warp can differ, for arithmetic on the index of a thread.
//!
//! That is what makes `%tid.x / 32` uniform in a warp. The lanes then lie in one aligned group of 2^k numbers, and each rule
//! says why an operation keeps them in one.

use crate::analysis::IntRange;
use crate::analysis::info::{Operation, Operator, Operator::Basic};
use crate::isa::{BasicOp::*, Comparison, Comparison::*, sign_extend};

/// What is known of one operand.
#[derive(Copy, Clone)]
pub(super) struct Operand {
    /// The lanes agree in all but so many of the lowest bits.
    pub lane_bits: u32,
    pub range: Option<IntRange>,
}

/// A term of a sum.
#[derive(Copy, Clone)]
struct Term {
    lane_bits: u32,
    /// The bits that may be 1, whether it is extended with zeros or with its sign.
    possible_bits: u64,
}

impl Term {
    fn plus(self, other: Self) -> Option<u32> {
        // Beside a uniform multiple of 2^k, the low k bits carry nothing into the others.
        let is_beside =
            |a: Self, b: Self| b.lane_bits == 0 && a.lane_bits <= b.possible_bits.trailing_zeros();
        let never_carries = self.possible_bits & other.possible_bits == 0;
        (never_carries || is_beside(self, other) || is_beside(other, self))
            .then(|| self.lane_bits.max(other.lane_bits))
    }
}

impl Operand {
    fn term(self) -> Term {
        let possible_bits = self.range.map_or(-1, |range| sign_extend(!range.known_zeros(), range.bits()));
        Term { lane_bits: self.lane_bits, possible_bits: possible_bits.cast_unsigned() }
    }

    /// Its range, if the lanes agree.
    fn shared(self) -> Option<IntRange> {
        self.range.filter(|_| self.lane_bits == 0)
    }

    /// Its logarithm, if it is a positive power of two.
    fn log2(self) -> Option<u32> {
        self.range
            .filter(IntRange::is_non_negative)?
            .as_constant()
            .filter(|it| it.is_power_of_two())
            .map(u64::ilog2)
    }

    fn times(self, other: Self) -> Option<Term> {
        if let Some((a, b)) = self.shared().zip(other.shared()) {
            let possible_bits = u64::MAX.unbounded_shl(a.trailing_zeros() + b.trailing_zeros());
            return Some(Term { lane_bits: 0, possible_bits });
        }
        let (term, shift) =
            [(self, other), (other, self)].iter().find_map(|(a, b)| Some((a.term(), b.log2()?)))?;
        Some(Term { lane_bits: term.lane_bits + shift, possible_bits: term.possible_bits << shift })
    }

    /// Whether the lanes are all on one side of `bound`, which is so if it lies at an end of their group.
    fn is_on_one_side(self, comparison: Comparison, bound: Self) -> bool {
        bound.shared().is_some_and(|bound| match comparison {
            Lt | Ge => self.lane_bits <= bound.trailing_zeros(),
            Le | Gt => self.lane_bits <= bound.known_ones().trailing_ones(),
            Eq | Ne => false,
        })
    }
}

/// Those of the result. `operand` gives `None` for one in whose highest bit the lanes may differ.
pub(super) fn lane_bits(operation: &Operation, operand: impl Fn(usize) -> Option<Operand>) -> Option<u32> {
    let a = operand(0)?;
    let amount = || Some(operand(1)?.shared()?.unsigned()).filter(|it| *it.end() < operation.bits.into());
    match operation.operator {
        // A sign that differs between lanes fills the rest of a wider register.
        Basic(Convert(to)) if to.is_signed() => Some(a.lane_bits).filter(|&bits| bits < to.bits()),
        Basic(Copy | Convert(_) | Not) => Some(a.lane_bits),
        Basic(And | Or | Xor) => Some(a.lane_bits.max(operand(1)?.lane_bits)),
        Basic(Choose) => operand(2).and(Some(a.lane_bits.max(operand(1)?.lane_bits))),
        Basic(Add) => a.term().plus(operand(1)?.term()),
        // Nothing is borrowed if the bits that differ have zeros taken from them, or are taken from ones.
        Basic(Sub) => {
            let b = operand(1)?;
            (a.is_on_one_side(Lt, b) || b.is_on_one_side(Le, a)).then(|| a.lane_bits.max(b.lane_bits))
        }
        Basic(Mul | MulWide) => Some(a.times(operand(1)?)?.lane_bits),
        Basic(Mad | MadWide) => a.times(operand(1)?)?.plus(operand(2)?.term()),
        Basic(Shl) => Some(a.lane_bits + *amount()?.end() as u32),
        Basic(Shr) => Some(a.lane_bits.saturating_sub(*amount()?.start() as u32)),
        Operator::ExtractBits if !operation.is_signed && operand(2)?.lane_bits == 0 => {
            Some(a.lane_bits.saturating_sub(*amount()?.start() as u32))
        }
        Basic(op @ (Div | Rem)) => {
            let (b, divisor) = (operand(1)?, operand(1)?.shared().filter(|it| !it.contains(0))?);
            if operation.is_signed && !(a.range?.is_non_negative() && divisor.is_non_negative()) {
                return None;
            }
            let has_one_quotient = a.lane_bits <= divisor.trailing_zeros();
            match (op, has_one_quotient) {
                (Div, true) => Some(0),
                (Div, false) => Some(a.lane_bits - b.log2()?),
                (_, true) => Some(a.lane_bits),
                (_, false) => b.log2(),
            }
        }
        Basic(Compare(comparison)) => {
            if operation.combine.is_some() {
                operand(2)?;
            }
            let b = operand(1)?;
            (a.is_on_one_side(comparison, b) || b.is_on_one_side(comparison.swapped(), a)).then_some(0)
        }
        _ => None,
    }
}
