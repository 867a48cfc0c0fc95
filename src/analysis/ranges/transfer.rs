//! The ranges of an instruction's results, from those of its operands.

use super::{IntRange, RangeFacts};
use crate::analysis::LaunchBounds;
use crate::analysis::info::{BodyInfo, Operation, Operator, Operator::Basic, Source};
use crate::ir::Value;
use crate::isa::{BasicOp::*, Logic, SpecialReg};

/// A variable's `.align` holds for its generic address too, so converting an address keeps at least this many low bits.
const WINDOW_ALIGN_BITS: u32 = 8;

/// The lowest `bits` bits of a value.
#[inline]
pub(super) fn read(facts: &RangeFacts, value: Value, bits: u32) -> IntRange {
    match facts[value] {
        Some(range) if range.bits >= bits => range.resize(bits, false),
        _ => IntRange::full(bits),
    }
}

/// All that the range of an operand is found from.
pub(super) struct Operands<'a> {
    pub info: &'a BodyInfo<'a>,
    pub bounds: &'a LaunchBounds,
    pub facts: &'a RangeFacts,
}

impl Operands<'_> {
    #[inline]
    pub fn source(&self, source: Option<Source>, bits: u32) -> IntRange {
        match source {
            Some(Source::Value(value)) => read(self.facts, value, bits),
            Some(Source::Not(value)) if bits == 1 => read(self.facts, value, 1).not(),
            Some(Source::Special(reg, lane)) => self.special_range(reg, lane, bits),
            _ => IntRange::full(bits),
        }
    }

    fn special_range(&self, reg: SpecialReg, lane: u8, bits: u32) -> IntRange {
        match self.special(reg, lane.into()) {
            Some((least, greatest))
                if (reg, lane) == (SpecialReg::NTid, 0) && self.bounds.has_whole_warps() =>
            {
                IntRange::with_bits(bits, 31, 0).within((least.into(), greatest.into())).settled()
            }
            Some((least, greatest)) if bits <= 32 => IntRange::between(bits, least.into(), greatest.into()),
            _ => IntRange::full(bits),
        }
    }

    fn special(&self, reg: SpecialReg, axis: usize) -> Option<(u32, u32)> {
        Some(match reg {
            _ if axis > 2 => return None,
            SpecialReg::Tid => (0, self.bounds.block_extent(axis).end() - 1),
            SpecialReg::NTid => self.bounds.block_extent(axis).into_inner(),
            SpecialReg::CtaId => (0, self.bounds.grid_extent(axis).end() - 1),
            SpecialReg::NCtaId => self.bounds.grid_extent(axis).into_inner(),
            SpecialReg::LaneId => (0, self.bounds.most_threads().min(32) - 1),
            _ => return None,
        })
    }

    /// The range of the result at `index`, whose register has `register_bits`.
    pub fn result(&self, operation: &Operation, index: usize, register_bits: u32) -> Option<IntRange> {
        let Operation { bits, is_signed, combine, sources, .. } = *operation;
        let operand = |index: usize| self.source(sources[index], bits);
        let word = |index: usize| self.source(sources[index], 32);
        let a = operand(0);
        Some(match operation.operator {
            Basic(Copy) => a,
            Basic(Add) => a.add(operand(1)),
            Basic(Sub) => a.sub(operand(1)),
            Basic(op @ (Mul | Mad | MulHi | MulWide | MadWide)) => {
                let product = match op {
                    Mul | Mad => a.mul(operand(1)),
                    MulHi => a.mul_high(operand(1), is_signed),
                    _ => a.resize(2 * bits, is_signed).mul(operand(1).resize(2 * bits, is_signed)),
                };
                sources[2].map_or(product, |added| product.add(self.source(Some(added), product.bits)))
            }
            Basic(Div) => a.div(operand(1), is_signed),
            Basic(Rem) => a.rem(operand(1), is_signed),
            Basic(Neg) => a.neg(),
            Basic(Abs) => a.abs(),
            Basic(Min) => a.extreme(operand(1), is_signed, i128::min),
            Basic(Max) => a.extreme(operand(1), is_signed, i128::max),
            Basic(And) => a.logic(Logic::And, operand(1)),
            Basic(Or) => a.logic(Logic::Or, operand(1)),
            Basic(Xor) => a.logic(Logic::Xor, operand(1)),
            Basic(Not) => a.not(),
            Basic(Shl) => a.shl(word(1)),
            Basic(Shr) => a.shr(word(1), is_signed),
            Operator::ExtractBits => a.extract_bits(word(1), word(2), is_signed),
            Operator::CountBits => IntRange::between(32, 0, bits.into()),
            Basic(Convert(to)) => a.resize(to.bits(), is_signed).resize(register_bits, to.is_signed()),
            Basic(Choose) => {
                let ways = [(0, true), (1, false)].into_iter();
                ways.filter_map(|(index, holds)| self.chosen(operation, index, holds))
                    .reduce(IntRange::join)?
            }
            Basic(Compare(comparison)) => {
                let outcome = a.compare(comparison.negated_unless(index == 0), is_signed, &operand(1));
                let outcome = outcome.map_or(IntRange::full(1), |holds| IntRange::constant(1, holds.into()));
                combine.map_or(outcome, |logic| outcome.logic(logic, self.source(sources[2], 1)))
            }
            Operator::Pack => {
                let half = |index: usize| self.source(sources[index], bits / 2).resize(bits, false);
                half(1).shl(IntRange::constant(32, u64::from(bits / 2))).logic(Logic::Or, half(0))
            }
            Operator::Unpack => a
                .shr(IntRange::constant(32, index as u64 * u64::from(bits / 2)), false)
                .resize(bits / 2, false),
            Operator::ConvertAddress => a.with_only_low_bits(WINDOW_ALIGN_BITS),
            Operator::Load => a.resize(register_bits, is_signed),
        })
    }

    /// The operand at `index` of a `selp`, when its predicate is `holds`. `None` if that cannot be.
    fn chosen(&self, selp: &Operation, index: usize, holds: bool) -> Option<IntRange> {
        let range = self.source(selp.sources[index], selp.bits);
        if !self.source(selp.sources[2], 1).contains(holds.into()) {
            return None;
        }
        let narrowed = |value: Value| {
            let (predicate, holds) = selp.sources[2]?.predicate(holds)?;
            let test = self.info.maker(predicate).filter(|test| test.bits == selp.bits)?;
            let comparison = test.implied_comparison(predicate, holds).filter(|_| test.combine.is_none())?;
            let side = (0..2).find(|&side| test.value(side) == Some(value))?;
            let comparison = if side == 0 { comparison } else { comparison.swapped() };
            range.satisfying(comparison, test.is_signed, self.source(test.sources[1 - side], test.bits))
        };
        let is_defined = |value: &Value| self.info.body.at(*value).origin() != crate::ir::Origin::Undef;
        Some(selp.value(index).filter(is_defined).and_then(narrowed).unwrap_or(range))
    }
}
