//! If-conversion: turns small branches into straight code. Both arms run, and `selp` or logic picks each result.
//!
//! Invariant: only cheap instructions without effects run where they did not. A guarded instruction is already as cheap
//! as it gets, so it stays unless it makes a predicate. Linear.

use crate::Context;
use crate::analysis::cost;
use crate::flow::InFlight;
use crate::ir::{At, Builder, FuncBody, Node, Origin, SelectView, Step, Type, Value};
use crate::isa::{BasicOp, ScalarType};
use crate::passes::{PassContext, PassOption};

const LIMIT: PassOption =
    PassOption::new("limit", 6, "The most instructions, `selp`s included, that replace a branch");
// ptxas unrolls a loop that has lost its last branch, which can double a kernel.
const IN_LOOPS: PassOption =
    PassOption::new("in-loops", 3, "The same inside a loop, if there is a `selp` among them");
pub(crate) const OPTIONS: &[PassOption] = &[LIMIT, IN_LOOPS];

/// Replaces the selects that only compute a few values.
pub(crate) fn convert_ifs(func: &mut PassContext<'_>) {
    let (cx, limit, in_flight) = (func.cx(), func.option(LIMIT), func.analysis::<InFlight>());
    let limit_in_loops = func.option(IN_LOOPS).min(limit);
    let mut loop_bodies = Vec::new();
    func.edit(|e| {
        e.sweep(|e, step| {
            match step {
                Step::EnterNode(node) => {
                    loop_bodies.extend(e.at(node).as_loop().map(|it| it.body().handle()))
                }
                Step::LeaveNode(node) if e.at(node).as_loop().is_some() => _ = loop_bodies.pop(),
                _ => {}
            }
            let Step::LeaveNode(node) = step else { return };
            let Some(select) = e.at(node).as_select() else { return };
            let Some((condition, if_true, if_false)) = select.as_if() else { return };
            let limit_with_selps = match loop_bodies.last() {
                None => limit,
                Some(&body) if e.at(node).parent().map(At::handle) == Some(body) => limit_in_loops,
                // ptxas predicates a branch with no other inside, so the one around this would go too.
                Some(_) => 0,
            };
            if in_flight.involves(e.at(node)) || !is_convertible(cx, e, select, [limit, limit_with_selps]) {
                return;
            }
            let pairs: Vec<_> = if_true.yields().zip(if_false.yields()).collect();
            [if_true.handle(), if_false.handle()].into_iter().for_each(|arm| e.inline_region(arm));
            let mut b = e.before(node);
            let results: Vec<_> =
                pairs.iter().map(|(yes, no)| choose(cx, &mut b, condition, yes.value, no.value)).collect();
            e.replace_node(node, &results);
        })
    });
}

fn is_convertible(
    cx: &Context,
    body: &FuncBody,
    select: SelectView<'_>,
    [limit, limit_with_selps]: [usize; 2],
) -> bool {
    let node = select.node();
    let types = || node.outputs().iter().map(|&output| body.at(output).ty());
    let can_choose = |ty: Type| ty != Type::Selector && matches!(ty.scalar_bits(), Some(1 | 16 | 32 | 64));
    let is_cheap = |inner: At<'_, Node>| inner.is_movable(cx) && cost::is_cheap(cx, inner);
    let selps = types().filter(|&ty| ty != Type::PRED).count();
    let limit = if selps > 0 { limit_with_selps } else { limit };
    let nodes = || node.regions().flat_map(|arm| arm.nodes()).take(limit + 1);
    let was_guard = node.guarded().is_some();
    let is_plain =
        |&value: &Value| body.at(value).as_const(cx).is_none() || body.at(value).as_bits(cx).is_some();
    !(was_guard && selps > 0)
        && nodes().count() + selps <= limit
        && types().all(can_choose)
        && nodes().all(is_cheap)
        && node.regions().flat_map(|arm| arm.outputs()).all(is_plain)
}

fn choose(cx: &Context, b: &mut Builder<'_>, condition: Value, yes: Value, no: Value) -> Value {
    use BasicOp::{And, Choose, Not, Or};
    const PRED: ScalarType = ScalarType::Pred;
    let is_undefined = |value: Value| b.at(value).origin() == Origin::Undef;
    if yes == no || is_undefined(no) {
        return yes;
    }
    if is_undefined(yes) {
        return no;
    }
    if let Some(ty) = b.at(yes).ty().reg_type().filter(|ty| ty.bits() > 1) {
        return b.expr(Choose, ty.untyped().scalar(), [yes, no, condition]);
    }
    let known = |value: Value, if_condition: u64| {
        if value == condition { Some(if_condition) } else { b.at(value).as_bits(cx) }
    };
    match (known(yes, 1), known(no, 0)) {
        (Some(1), Some(0)) => condition,
        (Some(1), _) => b.expr(Or, PRED, [condition, no]),
        (_, Some(0)) => b.expr(And, PRED, [condition, yes]),
        (known_yes, known_no) => {
            let otherwise = b.expr(Not, PRED, [condition]);
            match (known_yes, known_no) {
                (Some(_), Some(_)) => otherwise,
                (Some(_), None) => b.expr(And, PRED, [otherwise, no]),
                (None, Some(_)) => b.expr(Or, PRED, [otherwise, yes]),
                (None, None) => {
                    let sides = [b.expr(And, PRED, [condition, yes]), b.expr(And, PRED, [otherwise, no])];
                    b.expr(Or, PRED, sides)
                }
            }
        }
    }
}
