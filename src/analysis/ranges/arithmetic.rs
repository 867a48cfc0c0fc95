//! What integer instructions make of [`IntRange`]s. Each result holds every value that the instruction can give.
//!
//! Intervals are computed without limit in 128 bits, once for each way of reading the operands, and then wrapped.

use super::IntRange;
use crate::isa::{Logic, mask, sign_extend};

type Interval = (i128, i128);

/// The least and greatest of `combine` on the four corners; `None` where one overflows.
fn corners(a: Interval, b: Interval, combine: impl Fn(i128, i128) -> Option<i128>) -> Option<Interval> {
    let all = [combine(a.0, b.0)?, combine(a.0, b.1)?, combine(a.1, b.0)?, combine(a.1, b.1)?];
    Some((all.into_iter().min()?, all.into_iter().max()?))
}

impl IntRange {
    /// Its lowest `bits` bits, or itself extended to that many.
    #[inline]
    pub(crate) fn resize(self, bits: u32, is_signed: bool) -> Self {
        if bits == self.bits {
            return self;
        }
        let known = Self::with_bits(bits, self.zeros, self.ones);
        if bits < self.bits {
            return known.within(self.interval(false)).within(self.interval(true)).settled();
        }
        known.within(self.interval(is_signed)).settled()
    }

    pub(crate) fn add(self, other: Self) -> Self {
        self.add_with_carry(other, 0)
    }

    pub(crate) fn sub(self, other: Self) -> Self {
        self.add_with_carry(other.not(), 1)
    }

    pub(super) fn neg(self) -> Self {
        Self::constant(self.bits, 0).sub(self)
    }

    fn add_with_carry(self, other: Self, carry: u64) -> Self {
        if self.is_full() || other.is_full() {
            return Self::full(self.bits);
        }
        // A bit is known where both operands are, and the least and the greatest sum carry alike.
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & !(least ^ greatest);
        let sum = |is_signed| {
            let (a, b) = (self.interval(is_signed), other.interval(is_signed));
            (a.0 + b.0 + i128::from(carry), a.1 + b.1 + i128::from(carry))
        };
        Self::with_bits(self.bits, !least & known, least & known)
            .within(sum(false))
            .within(sum(true))
            .settled()
    }

    pub(crate) fn mul(self, other: Self) -> Self {
        let count = (self.low_bits() + other.trailing_zeros()).min(other.low_bits() + self.trailing_zeros());
        let low = self.ones.wrapping_mul(other.ones);
        let mut product = Self::with_bits(self.bits, !low & mask(count), low & mask(count));
        for is_signed in [false, true] {
            let interval = corners(self.interval(is_signed), other.interval(is_signed), i128::checked_mul);
            product = interval.map_or(product, |interval| product.within(interval));
        }
        product.settled()
    }

    pub(super) fn mul_high(self, other: Self, is_signed: bool) -> Self {
        let high = |a: i128, b: i128| match is_signed {
            true => Some((a * b) >> self.bits),
            false => Some(((a.cast_unsigned() * b.cast_unsigned()) >> self.bits).cast_signed()),
        };
        self.of_interval(corners(self.interval(is_signed), other.interval(is_signed), high))
    }

    /// PTX does not say what dividing by zero gives.
    pub(super) fn div(self, divisor: Self, is_signed: bool) -> Self {
        let (least, greatest) = divisor.interval(is_signed);
        let quotient = corners(self.interval(is_signed), (least, greatest), i128::checked_div);
        self.of_interval(quotient.filter(|_| least > 0 || greatest < 0))
    }

    pub(super) fn rem(self, divisor: Self, is_signed: bool) -> Self {
        if divisor.contains(0) {
            return Self::full(self.bits);
        }
        let ((least, greatest), (low, high)) = (self.interval(is_signed), divisor.interval(is_signed));
        let limit = low.abs().max(high.abs()) - 1;
        let interval = match corners((least, greatest), (low, high), i128::checked_div) {
            Some((quotient, other)) if quotient == other && (low == high || (quotient == 0 && low > 0)) => {
                (least - quotient * low, greatest - quotient * low)
            }
            _ => (least.clamp(-limit, 0), greatest.clamp(0, limit)),
        };
        let kept = mask(divisor.trailing_zeros());
        Self::with_bits(self.bits, self.zeros & kept, self.ones & kept).within(interval).settled()
    }

    pub(super) fn abs(self) -> Self {
        let (least, greatest) = self.interval(true);
        let interval = (least.max(-greatest).max(0), greatest.max(-least));
        Self::with_bits(self.bits, mask(self.trailing_zeros()), 0).within(interval).settled()
    }

    /// `pick` is the minimum or the maximum.
    pub(super) fn extreme(self, other: Self, is_signed: bool, pick: fn(i128, i128) -> i128) -> Self {
        let (a, b) = (self.interval(is_signed), other.interval(is_signed));
        self.join(other).within((pick(a.0, b.0), pick(a.1, b.1))).settled()
    }

    pub(super) fn not(self) -> Self {
        let Self { bits, zeros, ones, unsigned, signed } = self;
        let unsigned = (!unsigned.1 & mask(bits), !unsigned.0 & mask(bits));
        Self { bits, zeros: ones, ones: zeros, unsigned, signed: (!signed.1, !signed.0) }
    }

    pub(super) fn logic(self, logic: Logic, other: Self) -> Self {
        match logic {
            Logic::And if !self.zeros & !other.ones & mask(self.bits) == 0 => self,
            Logic::And if !other.zeros & !self.ones & mask(self.bits) == 0 => other,
            Logic::And => {
                let mut result = Self::with_bits(self.bits, self.zeros | other.zeros, self.ones & other.ones);
                result.unsigned.1 = self.unsigned.1.min(other.unsigned.1);
                result.signed.1 = self.signed.1.max(other.signed.1);
                result.settled()
            }
            _ if self.shares_no_bit_with(other) => self.add(other),
            Logic::Or => self.not().logic(Logic::And, other.not()).not(),
            Logic::Xor => {
                let (known, value) =
                    ((self.zeros | self.ones) & (other.zeros | other.ones), self.ones ^ other.ones);
                Self::with_bits(self.bits, !value & known, value & known).settled()
            }
        }
    }

    /// Whether no bit can be set in both, so that `or`, `xor` and `add` agree.
    pub(crate) fn shares_no_bit_with(self, other: Self) -> bool {
        self.zeros | other.zeros == mask(self.bits)
    }

    /// The least and the greatest shift. PTX clamps them to the width.
    fn shifts(self, amount: Self) -> (u32, u32) {
        let clamp = |amount: u64| amount.min(self.bits.into()) as u32;
        (clamp(amount.unsigned.0), clamp(amount.unsigned.1))
    }

    pub(super) fn shl(self, amount: Self) -> Self {
        let (least, greatest) = self.shifts(amount);
        let mut result = match least == greatest {
            true => {
                let zeros = self.zeros.unbounded_shl(least) | mask(least);
                Self::with_bits(self.bits, zeros, self.ones.unbounded_shl(least))
            }
            false => Self::with_bits(self.bits, mask(self.trailing_zeros() + least), 0),
        };
        for is_signed in [false, true] {
            let interval = corners(self.interval(is_signed), (1 << least, 1 << greatest), i128::checked_mul);
            result = interval.map_or(result, |interval| result.within(interval));
        }
        result.settled()
    }

    pub(super) fn shr(self, amount: Self, is_signed: bool) -> Self {
        let (least, greatest) = self.shifts(amount);
        let shift = |bits: u64| (sign_extend(bits, self.bits) >> least.min(63)).cast_unsigned();
        let known = match (least == greatest, is_signed) {
            (true, true) => Self::with_bits(self.bits, shift(self.zeros), shift(self.ones)),
            (true, false) => {
                Self::with_bits(self.bits, self.zeros.unbounded_shr(least), self.ones.unbounded_shr(least))
            }
            (false, _) => Self::full(self.bits),
        };
        let interval =
            corners(self.interval(is_signed), (least.into(), greatest.into()), |a, b| Some(a >> b));
        interval.map_or(known, |interval| known.within(interval)).settled()
    }

    /// `bfe`
    pub(super) fn extract_bits(self, position: Self, length: Self, is_signed: bool) -> Self {
        match (position.as_constant(), length.as_constant()) {
            (Some(start), Some(count)) if count > 0 && start.saturating_add(count) <= self.bits.into() => {
                self.shr(position, false).resize(count as u32, false).resize(self.bits, is_signed)
            }
            _ if !is_signed && length.unsigned.1 < self.bits.into() => {
                Self::between(self.bits, 0, mask(length.unsigned.1 as u32).into())
            }
            _ => Self::full(self.bits),
        }
    }

    /// A value of which only the lowest `count` bits are known to be the same.
    pub(super) fn with_only_low_bits(self, count: u32) -> Self {
        Self::with_bits(self.bits, self.zeros & mask(count), self.ones & mask(count)).settled()
    }

    fn of_interval(self, interval: Option<Interval>) -> Self {
        interval.map_or(Self::full(self.bits), |(least, greatest)| Self::between(self.bits, least, greatest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::Comparison;

    /// A range of a few values that lie close to where arithmetic wraps, or to each other.
    fn sample(rng: &mut fastrand::Rng, bits: u32) -> (IntRange, Vec<u64>) {
        let centre = [0, 0, 40, 1 << (bits - 1), rng.u64(..), 1 << (bits / 2)][rng.usize(..6)];
        let (spread, step) = (1 << rng.u32(..bits.min(12)), 1 << rng.u32(..3));
        let near = |_| centre.wrapping_add_signed(rng.i64(-spread / 4..spread) * step) & mask(bits);
        let values: Vec<u64> = (0..1 + centre % 3 + step as u64 / 2).map(near).collect();
        let range =
            values.iter().map(|&value| IntRange::constant(bits, value)).reduce(IntRange::join).unwrap();
        (range.settled(), values)
    }

    #[test]
    fn every_result_is_in_the_range_of_results() {
        let mut rng = fastrand::Rng::with_seed(7);
        for round in 0..12_000 {
            let (bits, is_signed) = ([8, 16, 32, 64][round % 4], rng.bool());
            let ((a, xs), (b, ys)) = (sample(&mut rng, bits), sample(&mut rng, bits));
            let read = |x: u64| if is_signed { i128::from(sign_extend(x, bits)) } else { i128::from(x) };
            let (x, y) = (xs[rng.usize(..xs.len())], ys[rng.usize(..ys.len())]);
            let (p, q, shift) = (read(x), read(y), y.min(bits.into()) as u32);
            let high = if is_signed { (p * q) >> bits } else { ((p as u128 * q as u128) >> bits) as i128 };
            let cases = [
                ("add", a.add(b), p + q),
                ("sub", a.sub(b), p - q),
                ("mul", a.mul(b), p.wrapping_mul(q)),
                ("mul.hi", a.mul_high(b, is_signed), high),
                ("div", a.div(b, is_signed), p.checked_div(q).unwrap_or(-1)),
                ("rem", a.rem(b, is_signed), p.checked_rem(q).unwrap_or(-1)),
                ("abs", a.abs(), i128::from(sign_extend(x, bits)).abs()),
                ("min", a.extreme(b, is_signed, i128::min), p.min(q)),
                ("max", a.extreme(b, is_signed, i128::max), p.max(q)),
                ("and", a.logic(Logic::And, b), p & q),
                ("or", a.logic(Logic::Or, b), p | q),
                ("xor", a.logic(Logic::Xor, b), p ^ q),
                ("shl", a.shl(b), p << shift),
                ("shr", a.shr(b, is_signed), p >> shift),
                ("extend", a.resize(64, is_signed), p),
                ("truncate", a.resize(bits / 2, is_signed), p),
                ("widen", a.widen(b, is_signed), p),
                ("widen", a.widen(b, is_signed), q),
            ];
            for (name, range, result) in cases {
                assert!(range.contains(result as u64), "{name} {p} {q} = {result}\n{a:?}\n{b:?}\n{range:?}");
            }
            for (comparison, holds) in
                [(Comparison::Eq, p == q), (Comparison::Lt, p < q), (Comparison::Gt, p > q)]
            {
                let narrowed = a.satisfying(comparison.negated_unless(holds), is_signed, b);
                assert!(
                    narrowed.is_some_and(|range| range.contains(x)),
                    "{p} {comparison:?} {q}\n{a:?}\n{b:?}"
                );
                assert_ne!(a.compare(comparison, is_signed, &b), Some(!holds));
            }
        }
    }
}
