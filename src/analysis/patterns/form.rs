//! An integer as a function of the thread's index, and arithmetic on such functions.

use super::tables::{Table, Tables};
use crate::analysis::IntRange;
use crate::ir::Value;
use crate::isa::mask;

/// A number that the lanes of a warp share, of which the lowest `known` bits are those of `low`.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shared {
    pub low: u64,
    pub known: u32,
}

impl Shared {
    pub fn new(low: u64, known: u32) -> Self {
        Self { low: low & mask(known), known: known.min(64) }
    }

    pub fn of_range(range: IntRange) -> Self {
        Self::new(range.known_ones(), range.low_bits())
    }

    /// The same with at most `known` bits known.
    pub fn cut(self, known: u32) -> Self {
        Self::new(self.low, self.known.min(known))
    }

    pub fn join(self, other: Self) -> Self {
        self.cut(other.known.min((self.low ^ other.low).trailing_zeros()))
    }

    fn trailing_zeros(self) -> u32 {
        self.low.trailing_zeros().min(self.known)
    }

    pub fn add(self, other: Self) -> Self {
        Self::new(self.low.wrapping_add(other.low), self.known.min(other.known))
    }

    fn mul(self, other: Self) -> Self {
        let known = (self.known + other.trailing_zeros()).min(other.known + self.trailing_zeros());
        Self::new(self.low.wrapping_mul(other.low), known)
    }
}

/// `shared + offsets[thread] + factor × multiples[thread]`, wrapped to `bits`, in the lanes that run.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) struct Form {
    pub bits: u32,
    pub shared: Shared,
    pub offsets: Table,
    /// A factor that the lanes share, such as the width of a matrix, and its multiples.
    pub scaled: Option<(Value, Table)>,
}

impl Form {
    pub fn uniform(bits: u32, shared: Shared) -> Self {
        Self { bits, shared: shared.cut(bits), offsets: Table::ZERO, scaled: None }
    }

    pub fn constant(bits: u32, value: u64) -> Self {
        Self::uniform(bits, Shared::new(value, bits))
    }

    /// One of which `number_of` gives each thread's lowest `known` bits, above which the lanes of a warp agree.
    pub fn tabulated(
        tables: &mut Tables,
        bits: u32,
        known: u32,
        number_of: impl Fn(&Tables, usize) -> u64,
    ) -> Self {
        let (first, offsets) = tables.add(bits, number_of);
        Self { offsets, ..Self::uniform(bits, Shared::new(first, known)) }
    }

    /// Whether it depends on nothing but the thread's index.
    pub fn is_exact(self) -> bool {
        self.shared.known == self.bits && self.scaled.is_none()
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

    /// Extending assumes that the lanes of a warp are not on both sides of where the narrower type wraps.
    pub fn resize(self, tables: &mut Tables, bits: u32) -> Self {
        let offsets =
            if bits < self.bits { tables.combine(Table::ZERO, self.offsets, 1, bits) } else { self.offsets };
        Self { bits, shared: self.shared.cut(bits), offsets, ..self }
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
            shared: self.shared.add(other.shared.mul(Shared::new(factor as u64, 64))).cut(self.bits),
            offsets: tables.combine(self.offsets, other.offsets, factor, self.bits),
            scaled: scaled.filter(|&(_, multiples)| multiples != Table::ZERO),
        })
    }

    pub fn times(self, tables: &mut Tables, factor: u64) -> Option<Self> {
        Self::constant(self.bits, 0).add(tables, self, factor as i64)
    }

    /// The number that the lanes of each warp have, if they agree.
    fn as_shared(self, tables: &Tables) -> Option<Shared> {
        let is_shared = self.scaled.is_none() && tables.is_flat(self.offsets, |entry| entry);
        is_shared.then(|| self.shared.cut(tables.trailing_zeros(self.offsets)))
    }

    /// The product with `factor`, which is the form of `value`.
    pub fn mul(self, tables: &mut Tables, factor: Self, value: Value) -> Option<Self> {
        if let Some(factor) = factor.as_constant() {
            return self.times(tables, factor);
        }
        let factor = factor.as_shared(tables).filter(|_| self.scaled.is_none())?;
        Some(match self.as_shared(tables) {
            Some(shared) => Self::uniform(self.bits, shared.mul(factor)),
            None => Self {
                scaled: Some((value, self.offsets)),
                ..Self::uniform(self.bits, self.shared.mul(factor))
            },
        })
    }

    /// Whether the lanes of each warp agree in all but the lowest `count` bits, which are known.
    fn differs_only_below(self, tables: &Tables, count: u32) -> bool {
        let high = |entry: i64| entry.wrapping_add_unsigned(self.shared.low).unbounded_shr(count);
        self.scaled.is_none() && (count >= self.bits || tables.is_flat(self.offsets, high))
    }

    pub fn shr(self, tables: &mut Tables, amount: u32) -> Option<Self> {
        match self.shared.known.checked_sub(amount).filter(|_| self.scaled.is_none() && amount < self.bits) {
            Some(known) => Some(Self::tabulated(tables, self.bits, known, |tables, thread| {
                (self.number(tables, thread).cast_signed() >> amount).cast_unsigned()
            })),
            None => {
                let is_uniform = self.differs_only_below(tables, self.shared.known);
                is_uniform.then(|| Self::uniform(self.bits, Shared::new(0, 0)))
            }
        }
    }

    /// `and` with a constant.
    pub fn masked(self, tables: &mut Tables, kept: u64) -> Option<Self> {
        if kept & !mask(self.shared.known) != 0 || self.scaled.is_some() {
            return self.bitwise(tables, Self::constant(self.bits, kept), |a, b| a & b);
        }
        Some(Self::tabulated(tables, self.bits, self.bits, |tables, thread| {
            self.number(tables, thread) & kept
        }))
    }

    /// An operation that treats each bit by itself.
    pub fn bitwise(self, tables: &mut Tables, other: Self, combine: fn(u64, u64) -> u64) -> Option<Self> {
        let known = self.shared.known.min(other.shared.known);
        (self.differs_only_below(tables, known) && other.differs_only_below(tables, known)).then(|| {
            Self::tabulated(tables, self.bits, known, |tables, thread| {
                combine(self.number(tables, thread), other.number(tables, thread)) & mask(known)
            })
        })
    }
}
