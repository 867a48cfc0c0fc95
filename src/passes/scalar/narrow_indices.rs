//! Does in 32 bits the 64-bit arithmetic whose ranges fit, where each 64-bit instruction is two or more of the machine's.
//!
//! A narrowed result is extended again for its readers, and those that are narrowed in turn look through that. So a chain
//! of index arithmetic is left with one extension, at its end. The time is that of [`Ranges`].

use rustc_hash::FxHashMap;

use super::rewrite_as_planned;
use crate::Context;
use crate::analysis::{IntRange, Loops, Ranges};
use crate::ir::{Builder, Editor, Expr, FuncBody, Position, Step, Type, Value};
use crate::isa::BasicOp::{self, *};
use crate::isa::ScalarType::{self, S32, U32, U64};
use crate::passes::PassContext;

#[derive(Copy, Clone)]
enum Plan {
    /// The result fits this type, and only the low halves of the sources matter to it.
    Result(ScalarType),
    /// The sources fit this type.
    Sources(ScalarType),
}

/// Narrows the 64-bit counters, sums, products and comparisons that fit 32 bits.
pub(crate) fn narrow_indices(func: &mut PassContext<'_>) {
    let cx = func.cx();
    if !func.body().nodes().any(|node| node.expr_where(cx, |_, ty| ty.bits() == 64).is_some()) {
        return;
    }
    let (ranges, loops) = (func.analysis::<Ranges>(), func.analysis::<Loops>());
    let counters = small_counters(func.body(), &ranges, &loops);
    func.edit(|e| {
        rewrite_as_planned(
            e,
            |expr| plan(&ranges, expr),
            |b, expr, plan| narrow(cx, b, expr, plan, &counters),
        );
        narrow_counters(e, &counters);
    });
}

type Counters = FxHashMap<Value, ScalarType>;

/// The 64-bit induction variables that fit 32 bits, each with the type that it fits.
fn small_counters(body: &FuncBody, ranges: &Ranges, loops: &Loops) -> Counters {
    let roomy = loops.iter().filter(|found| body.at(found.node).has_room_for_code());
    let with_holder = |variable| {
        Some((variable, holder(&[ranges.of_value(variable).filter(|range| range.bits() == 64)?])?))
    };
    roomy.flat_map(|found| &found.inductions).filter_map(|it| with_holder(it.variable)).collect()
}

/// The 32-bit type that holds all these ranges.
fn holder(ranges: &[IntRange]) -> Option<ScalarType> {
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
            || known.iter().all(IntRange::is_non_negative);
        holder(&known[..2]).filter(|_| is_read_alike).map(Plan::Sources)
    };
    match expr.op() {
        Add | Sub | And | Or | Xor => holder(&[ranges.of_value(expr.result())?]).map(Plan::Result),
        Mad => holder(&[ranges.of_value(expr.result())?]).map(Plan::Result).or_else(sources),
        Mul | Min | Max | Compare(_) => sources(),
        _ => None,
    }
}

fn narrow(cx: &Context, b: &mut Builder<'_>, expr: Expr, plan: Plan, counters: &Counters) -> Option<Value> {
    // Otherwise the wide source has to be computed anyway, and little is saved.
    let is_narrow = |&arg: &Value| {
        b.at(arg).as_bits(cx).is_some() || widened(cx, b, arg).is_some() || counters.contains_key(&arg)
    };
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
        return b.bits(Type::B32, bits);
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

/// Gives each counter a 32-bit twin. The wide one is then dead.
fn narrow_counters(e: &mut Editor<'_>, counters: &Counters) {
    e.sweep(|e, step| {
        let Step::EnterRegion(region) = step else { return };
        let Some(view) = e.at(region).parent().and_then(|owner| owner.as_loop()) else { return };
        let node = view.node().handle();
        for counter in view.carried().collect::<Vec<_>>() {
            let Some(&ty) = counters.get(&counter.inside) else { continue };
            let initial = low_half(e.cx(), &mut e.before(node), counter.initial);
            let twin = e.add_carried(node, Type::B32, initial);
            let next = e.builder(Position::End(region)).expr(Convert(U32), U64, [counter.next]);
            e.set_use(twin.next_use, next);
            let wide = extend(&mut e.builder(Position::Start(region)), twin.inside, ty);
            e.replace(counter.inside, wide);
        }
    });
}
