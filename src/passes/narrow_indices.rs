//! Does in 32 bits the 64-bit arithmetic whose ranges fit, where each 64-bit instruction is two or more of the machine's.
//!
//! A narrowed result is extended again for its readers, and those that are narrowed in turn look through that. So a chain
//! of index arithmetic is left with one extension, at its end. The time is that of [`Ranges`].

use crate::Context;
use crate::analysis::{Loops, Range, Ranges};
use crate::ir::{Builder, Changed, Expr, FuncBody, FuncDef, Position, Step, Sweep, Type, Value};
use crate::isa::BasicOp::{self, *};
use crate::isa::ScalarType::{self, S32, U32, U64};

#[derive(Copy, Clone)]
enum Plan {
    /// The result fits this type, and only the low halves of the sources matter to it.
    Result(ScalarType),
    /// The sources fit this type.
    Sources(ScalarType),
}

/// Narrows the 64-bit counters, sums, products and comparisons that fit 32 bits.
pub fn narrow_indices(cx: &Context, def: &mut FuncDef) -> Changed {
    let counters = super::with_ranges(cx, def, |body, ranges| narrow_counters(cx, body, ranges));
    counters
        | super::with_ranges(cx, def, |body, ranges| {
            super::rewrite_as_planned(
                cx,
                body,
                |expr| plan(ranges, expr),
                |b, expr, plan| narrow(cx, b, expr, plan),
            )
        })
}

/// The 32-bit type that holds all these ranges.
fn holder(ranges: &[Range]) -> Option<ScalarType> {
    let within = |least: i64, greatest: i64| {
        ranges.iter().all(|range| least <= *range.signed().start() && *range.signed().end() <= greatest)
    };
    // Signed where both would do: indices mostly are, and equal extensions can be shared.
    (within(i32::MIN.into(), i32::MAX.into()).then_some(S32)).or(within(0, u32::MAX.into()).then_some(U32))
}

fn plan(ranges: &Ranges, expr: Expr) -> Option<Plan> {
    if expr.ty().bits() != 64 {
        return None;
    }
    let sources = || {
        let known: Vec<_> =
            expr.args().iter().map(|&arg| ranges.at(arg, expr.node())).collect::<Option<_>>()?;
        // An unsigned 64-bit instruction reads a negative source as a huge one.
        let is_read_alike = expr.ty().is_signed()
            || !expr.op().minds_sign(expr.ty())
            || known.iter().all(Range::is_non_negative);
        holder(&known[..2]).filter(|_| is_read_alike).map(Plan::Sources)
    };
    match expr.op() {
        Add | Sub | And | Or | Xor => holder(&[ranges.of_value(expr.result())?]).map(Plan::Result),
        Mad => holder(&[ranges.of_value(expr.result())?]).map(Plan::Result).or_else(sources),
        Mul | Min | Max | Compare(_) => sources(),
        _ => None,
    }
}

fn narrow(cx: &Context, b: &mut Builder<'_>, expr: Expr, plan: Plan) -> Option<Value> {
    // Otherwise the wide source has to be computed anyway, and little is saved.
    let is_narrow = |&arg: &Value| b.at(arg).as_bits(cx).is_some() || widened(cx, b, arg).is_some();
    if !matches!(expr.op(), Mul | Mad) && !expr.args().iter().all(is_narrow) {
        return None;
    }
    let count = if let Plan::Result(_) = plan { expr.args().len() } else { 2 };
    let mut args = expr.args().to_vec();
    args[..count].iter_mut().for_each(|arg| *arg = low_half(cx, b, *arg));
    let (Plan::Result(ty) | Plan::Sources(ty)) = plan;
    let op = match (expr.op(), plan) {
        (Mul, Plan::Sources(_)) => MulWide,
        (Mad, Plan::Sources(_)) => MadWide,
        (op, _) => op,
    };
    let result = b.expr(op, ty, args);
    Some(if op.result_bits(ty) == 32 { extend(b, result, ty) } else { result })
}

/// The 32-bit instruction that makes a 64-bit value.
fn widened(cx: &Context, b: &Builder<'_>, value: Value) -> Option<Expr> {
    b.at(value).expr(cx).filter(|expr| expr.ty().bits() == 32 && matches!(expr.op(), Convert(_) | MulWide))
}

/// The low 32 bits of a 64-bit value.
pub(super) fn low_half(cx: &Context, b: &mut Builder<'_>, value: Value) -> Value {
    if let Some(bits) = b.at(value).as_bits(cx) {
        return b.number(Type::B32, bits);
    }
    match widened(cx, b, value) {
        Some(product) if product.op() == MulWide => b.expr(Mul, S32, product.args().iter().copied()),
        Some(extension) => extension.args()[0],
        None => b.expr(Convert(U32), U64, [value]),
    }
}

fn extend(b: &mut Builder<'_>, value: Value, ty: ScalarType) -> Value {
    b.expr(BasicOp::Convert(U64.with_sign(ty.is_signed())), ty, [value])
}

/// Gives each loop a 32-bit twin of its 64-bit induction variables that fit. The wide ones are then dead.
fn narrow_counters(cx: &Context, body: &mut FuncBody, ranges: &Ranges) -> Changed {
    let loops = Loops::of(body, ranges);
    let mut sweep = Sweep::over(body);
    while let Some(step) = sweep.next(cx, body) {
        let Step::EnterNode(node) = step else { continue };
        let Some(found) = loops.get(node).filter(|_| body.at(node).has_room_for_code()) else { continue };
        let region = body.at(node).region(0);
        for induction in &found.inductions {
            let range = ranges.of_value(induction.variable).filter(|range| range.bits() == 64);
            let Some(ty) = range.and_then(|range| holder(&[range])) else { continue };
            let Some(index) = body.at(region).inputs().iter().position(|&input| input == induction.variable)
            else {
                continue;
            };
            let (initial, next) = (body.at(node).inputs()[index], body.at(region).outputs()[1 + index]);
            let initial = low_half(cx, &mut body.builder(cx, Position::Before(node)), initial);
            let (twin, place) = body.add_loop_input(node, Type::B32, initial);
            let next = body.builder(cx, Position::End(region)).expr(Convert(U32), U64, [next]);
            body.set_use(place, next);
            let wide = extend(&mut body.builder(cx, Position::Start(region)), twin, ty);
            sweep.replace(body, induction.variable, wide);
            sweep.note_change();
        }
    }
    sweep.finish(cx, body)
}
