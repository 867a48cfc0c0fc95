//! An integer as a function of the thread's index, and arithmetic on such functions.

use super::tables::{Table, Tables};
use crate::analysis::{IntRange, Offset};
use crate::ir::Value;
use crate::isa::mask;

/// `shared + offsets[thread] + factor × multiples[thread]`, wrapped to `bits`, in the lanes that run.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub bits: u32,
    /// What the lanes of a warp share.
    pub shared: Offset,
    pub offsets: Table,
    /// A factor that the lanes share, such as the width of a matrix, and its multiples.
    pub scaled: Option<(Value, Table)>,
}

impl Form {
    pub fn uniform(bits: u32, shared: Offset) -> Self {
        Self { bits, shared: shared.within(bits), offsets: Table::ZERO, scaled: None }
    }

    pub fn constant(bits: u32, value: u64) -> Self {
        Self::uniform(bits, Offset::new(value, bits))
    }

    /// One of which `number_of` gives each thread's lowest `known` bits, above which the lanes of a warp agree.
    pub fn tabulated(
        tables: &mut Tables,
        bits: u32,
        known: u32,
        number_of: impl Fn(&Tables, usize) -> u64,
    ) -> Self {
        let (first, offsets) = tables.add(bits, number_of);
        Self { offsets, ..Self::uniform(bits, Offset::new(first, known)) }
    }

    /// Whether it depends on nothing but the thread's index.
    pub fn is_exact(self) -> bool {
        self.shared.known_bits == self.bits && self.scaled.is_none()
    }

    pub fn as_constant(self) -> Option<u64> {
        (self.is_exact() && self.offsets == Table::ZERO).then_some(self.shared.low)
    }

    /// The known bits of the shared part, plus one thread's offset.
    pub fn number(self, tables: &Tables, thread: usize) -> u64 {
        self.shared.low.wrapping_add_signed(tables.get(self.offsets)[thread])
    }

    /// What holds of both, if they differ only in their shared parts.
    pub fn join(self, other: Self) -> Option<Self> {
        let is_alike = Self { shared: self.shared, ..other } == self;
        is_alike.then(|| Self { shared: self.shared.join(other.shared), ..self })
    }

    /// The same in two forms, by the lowest unknown bit of the shared part. Without those that `range` rules out.
    pub fn halves(self, range: Option<IntRange>) -> impl Iterator<Item = Self> {
        // A range is of the whole number, and so says nothing of a shared part that has offsets added.
        let range = range.filter(|_| self.offsets == Table::ZERO);
        let (zeros, ones) = range.map_or((0, 0), |range| (range.known_zeros(), range.known_ones()));
        let bit = 1 << self.shared.known_bits;
        let known = (zeros | ones | bit | (bit - 1)).trailing_ones().min(self.bits);
        let lows = [(0, ones), (bit, zeros)].into_iter().filter(move |(_, ruled_out)| ruled_out & bit == 0);
        lows.map(move |(low, _)| Self {
            shared: Offset::new(self.shared.low | low | (ones & !(bit - 1)), known),
            ..self
        })
        .filter(move |half| {
            half.as_constant().zip(range).is_none_or(|(number, range)| range.contains(number))
        })
    }

    /// Extending assumes that the lanes of a warp are not on both sides of where the narrower type wraps.
    pub fn resize(self, tables: &mut Tables, bits: u32) -> Self {
        let offsets =
            if bits < self.bits { tables.combine(Table::ZERO, self.offsets, 1, bits) } else { self.offsets };
        Self { bits, shared: self.shared.within(bits), offsets, ..self }
    }

    /// `self + factor × other`
    pub fn add(self, tables: &mut Tables, other: Self, factor: i64) -> Option<Self> {
        let scaled = match (self.scaled, other.scaled) {
            (scaled, None) => scaled,
            (Some((a, _)), Some((b, _))) if a != b => return None,
            (own, Some((value, multiples))) => Some((
                value,
                tables.combine(own.map_or(Table::ZERO, |own| own.1), multiples, factor, self.bits),
            )),
        };
        Some(Self {
            bits: self.bits,
            shared: self.shared.plus(other.shared.times(Offset::exactly(factor))).within(self.bits),
            offsets: tables.combine(self.offsets, other.offsets, factor, self.bits),
            scaled: scaled.filter(|&(_, multiples)| multiples != Table::ZERO),
        })
    }

    pub fn times(self, tables: &mut Tables, factor: u64) -> Option<Self> {
        Self::constant(self.bits, 0).add(tables, self, factor as i64)
    }

    /// The number that the lanes of each warp have, if they agree.
    fn as_shared(self, tables: &Tables) -> Option<Offset> {
        let is_shared = self.scaled.is_none() && tables.is_flat(self.offsets, |entry| entry);
        is_shared.then(|| self.shared.within(tables.trailing_zeros(self.offsets)))
    }

    /// The product with `factor`, which is the form of `value`.
    pub fn mul(self, tables: &mut Tables, factor: Self, value: Value) -> Option<Self> {
        if let Some(factor) = factor.as_constant() {
            return self.times(tables, factor);
        }
        let factor = factor.as_shared(tables).filter(|_| self.scaled.is_none())?;
        Some(match self.as_shared(tables) {
            Some(shared) => Self::uniform(self.bits, shared.times(factor)),
            None => Self {
                scaled: Some((value, self.offsets)),
                ..Self::uniform(self.bits, self.shared.times(factor))
            },
        })
    }

    /// Whether the lanes of each warp agree in all but the lowest `count` bits, which are known.
    fn differs_only_below(self, tables: &Tables, count: u32) -> bool {
        let high = |entry: i64| entry.wrapping_add_unsigned(self.shared.low).unbounded_shr(count);
        self.scaled.is_none() && (count >= self.bits || tables.is_flat(self.offsets, high))
    }

    pub fn shr(self, tables: &mut Tables, amount: u32) -> Option<Self> {
        let known = self.shared.known_bits;
        if known < amount || self.scaled.is_some() || amount >= self.bits {
            return self.differs_only_below(tables, known).then(|| Self::uniform(self.bits, Offset::ANY));
        }
        Some(Self::tabulated(tables, self.bits, known - amount, |tables, thread| {
            (self.number(tables, thread).cast_signed() >> amount).cast_unsigned()
        }))
    }

    /// `and` with a constant.
    pub fn masked(self, tables: &mut Tables, kept: u64) -> Option<Self> {
        if kept & !mask(self.shared.known_bits) != 0 || self.scaled.is_some() {
            return self.bitwise(tables, Self::constant(self.bits, kept), |a, b| a & b);
        }
        Some(Self::tabulated(tables, self.bits, self.bits, |tables, thread| {
            self.number(tables, thread) & kept
        }))
    }

    /// A commutative operation that treats each bit by itself.
    pub fn bitwise(self, tables: &mut Tables, other: Self, combine: fn(u64, u64) -> u64) -> Option<Self> {
        let (vaguer, sharper) =
            if other.shared.known_bits < self.shared.known_bits { (other, self) } else { (self, other) };
        let known = vaguer.shared.known_bits;
        // The lanes may differ in unknown bits that the other operand leaves alone, as it does in `address ^ 64`.
        let leaves_unknown_bits = |thread: usize| {
            let number = sharper.number(tables, thread);
            (combine(0, number) | !combine(u64::MAX, number)) & mask(self.bits) & !mask(known) == 0
        };
        let kept = if vaguer.differs_only_below(tables, known) && sharper.differs_only_below(tables, known) {
            mask(known)
        } else if vaguer.scaled.is_none()
            && sharper.is_exact()
            && (0..tables.thread_count()).all(leaves_unknown_bits)
        {
            u64::MAX
        } else {
            return None;
        };
        Some(Self::tabulated(tables, self.bits, known, |tables, thread| {
            combine(self.number(tables, thread), other.number(tables, thread)) & kept
        }))
    }
}
