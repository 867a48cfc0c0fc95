//! Makes integer division and remainder cheaper where the ranges of the operands allow it: unsigned for signed, 32 bits
//! for 64, and one multiplication for a constant divisor.
//!
//! The multiplication is that of Granlund and Montgomery ("Division by Invariant Integers using Multiplication", 1994).
//! A dividend that cannot fill its width needs none of their corrections, and often no shift.

use super::narrow_indices::low_half;
use super::rewrite_as_planned;
use crate::Context;
use crate::analysis::Ranges;
use crate::ir::{At, Builder, Expr, Node, Value};
use crate::isa::{BasicOp, ScalarType, mask};
use crate::passes::PassContext;

/// A division of numbers that are not negative.
#[derive(Copy, Clone)]
struct Plan {
    /// The unsigned type that holds both operands.
    ty: ScalarType,
    greatest_dividend: u64,
    divisor: Option<u64>,
}

/// Rewrites the divisions whose operands are known to be small or not negative.
pub(crate) fn cheapen_division(func: &mut PassContext<'_>) {
    let cx = func.cx();
    let divides =
        |node: At<'_, Node>| node.expr_where(cx, |op, _| matches!(op, BasicOp::Div | BasicOp::Rem)).is_some();
    if func.body().nodes().any(divides) {
        let ranges = func.analysis::<Ranges>();
        func.edit(|e| {
            rewrite_as_planned(e, |expr| plan(&ranges, expr), |b, expr, plan| cheapen(cx, b, expr, plan))
        });
    }
}

fn cheapen(cx: &Context, b: &mut Builder<'_>, expr: Expr, plan: Plan) -> Option<Value> {
    let is_narrowed = plan.ty.bits() != expr.ty().bits();
    let narrow = |&arg: &Value| if is_narrowed { low_half(cx, b, arg) } else { arg };
    let args: Vec<_> = expr.args().iter().map(narrow).collect();
    let by_constant = plan.divisor.and_then(|divisor| by_constant(b, expr.op(), plan, args[0], divisor));
    let result = by_constant.or_else(|| (plan.ty != expr.ty()).then(|| b.expr(expr.op(), plan.ty, args)))?;
    Some(if is_narrowed { b.expr(BasicOp::Convert(ScalarType::U64), plan.ty, [result]) } else { result })
}

fn plan(ranges: &Ranges, expr: Expr) -> Option<Plan> {
    let (BasicOp::Div | BasicOp::Rem, &[x, y]) = (expr.op(), expr.args()) else { return None };
    let (x, y) = (ranges.at(x, expr.node())?, ranges.at(y, expr.node())?);
    if expr.ty().is_signed() && !(x.is_non_negative() && y.is_non_negative()) {
        return None;
    }
    let greatest_dividend = *x.unsigned().end();
    // Dividing by zero gives all ones, which a narrower division would give fewer of.
    let fits_word = greatest_dividend.max(*y.unsigned().end()) <= mask(32) && !y.contains(0);
    let ty = if expr.ty().bits() == 64 && fits_word { ScalarType::U32 } else { expr.ty().with_sign(false) };
    // Of a dividend with any bits, ptxas knows as much.
    let divisor = y.as_constant().filter(|&divisor| divisor > 1 && greatest_dividend < mask(ty.bits()));
    Some(Plan { ty, greatest_dividend, divisor })
}

fn by_constant(b: &mut Builder<'_>, op: BasicOp, plan: Plan, x: Value, divisor: u64) -> Option<Value> {
    let ty = plan.ty;
    let shift_right = |b: &mut Builder<'_>, x: Value, amount: u32| {
        let amount_value = b.bits(ScalarType::B32.into(), amount.into());
        if amount == 0 { x } else { b.expr(BasicOp::Shr, ty, [x, amount_value]) }
    };
    if divisor.is_power_of_two() {
        let low_bits = b.bits(ty.into(), divisor - 1);
        return Some(match op {
            BasicOp::Div => shift_right(b, x, divisor.ilog2()),
            _ => b.expr(BasicOp::And, ty, [x, low_bits]),
        });
    }
    let (multiplier, amount) = reciprocal(ty.bits(), plan.greatest_dividend, divisor)?;
    let [multiplier, negated] = [multiplier, divisor.wrapping_neg()].map(|bits| b.bits(ty.into(), bits));
    let high = b.expr(BasicOp::MulHi, ty, [x, multiplier]);
    let quotient = shift_right(b, high, amount);
    Some(if op == BasicOp::Div { quotient } else { b.expr(BasicOp::Mad, ty, [quotient, negated, x]) })
}

/// The `m` and the least `s` for which `x * m >> (bits + s)` is `x / divisor` for all `x` up to `greatest`.
fn reciprocal(bits: u32, greatest: u64, divisor: u64) -> Option<(u64, u32)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let scale = 1u128 << (bits + shift);
        let multiplier = scale.div_ceil(divisor.into());
        let excess = multiplier * u128::from(divisor) - scale;
        (multiplier <= mask(bits).into() && excess * u128::from(greatest) < scale)
            .then_some((multiplier as u64, shift))
    })
}

#[test]
fn each_reciprocal_of_a_byte_is_exact_up_to_its_bound() {
    let mut found = 0;
    for (greatest, divisor) in
        (1..=255).flat_map(|greatest| (2..=255).map(move |divisor| (greatest, divisor)))
    {
        let Some((multiplier, shift)) = reciprocal(8, greatest, divisor) else {
            assert!(greatest > 127, "a dividend with a spare bit always has a reciprocal");
            continue;
        };
        assert!((0..=greatest).all(|x| (x * multiplier) >> (8 + shift) == x / divisor));
        found += 1;
    }
    assert!(found > 50_000);
}
