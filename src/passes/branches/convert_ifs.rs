//! Turns small branches into straight code: both arms run, and `selp` or logic picks each result.
//!
//! Invariant: only cheap instructions without effects run where they did not. A guarded instruction is already as cheap
//! as it gets, so it stays unless it makes a predicate. Linear.

use crate::Context;
use crate::ir::hints::BranchHint;
use crate::ir::{
    At, Builder, Changed, FuncBody, Node, Op, Origin, Position, Region, Step, Sweep, Test, Type, Value,
};
use crate::isa::{BasicOp, ScalarType};
use crate::passes::cost;
use crate::passes::support::on_structured;

/// The most instructions, `selp`s included, that cost no more than a branch does.
const MOST_INSTRUCTIONS: usize = 6;

/// Replaces the selects that only compute a few values.
pub(crate) fn convert_ifs(cx: &Context, body: &mut FuncBody) -> Changed {
    on_structured(cx, body, |body| {
        let mut sweep = Sweep::over(body);
        while let Some(step) = sweep.next(cx, body) {
            let Step::LeaveNode(node) = step else { continue };
            let Some([if_true, if_false]) = convertible_arms(cx, body, body.at(node)) else { continue };
            let condition = body.at(node).condition();
            let pairs: Vec<_> = (body.at(if_true).outputs().iter().copied())
                .zip(body.at(if_false).outputs().iter().copied())
                .collect();
            body.spill(cx, if_true);
            body.spill(cx, if_false);
            let mut b = body.builder(cx, Position::Before(node));
            let results: Vec<_> =
                pairs.into_iter().map(|(yes, no)| choose(cx, &mut b, condition, yes, no)).collect();
            sweep.replace_node(body, node, &results);
        }
        sweep.finish(cx, body)
    })
}

/// The arms for a true and for a false condition.
fn convertible_arms(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> Option<[Region; 2]> {
    let branch = node.branch().filter(|_| matches!(node.op(), Op::Select(_)))?;
    let arms = match branch.test {
        Test::If => [node.region(0), node.region(1)],
        Test::IfNot => [node.region(1), node.region(0)],
        _ => return None,
    };
    let types = || node.outputs().iter().map(|&output| body.at(output).ty());
    let can_choose = |ty: Type| ty != Type::Selector && matches!(ty.scalar_bits(), Some(1 | 16 | 32 | 64));
    let is_cheap = |inner: At<'_, Node>| inner.is_movable(cx) && cost::is_cheap(cx, inner);
    let nodes = || node.regions().flat_map(|arm| arm.nodes()).take(MOST_INSTRUCTIONS + 1);
    let selps = types().filter(|&ty| ty != Type::PRED).count();
    let is_guard = branch.hint == BranchHint::None && nodes().count() == 1 && selps > 0;
    let is_plain =
        |&value: &Value| body.at(value).as_const(cx).is_none() || body.at(value).as_bits(cx).is_some();
    (!is_guard
        && nodes().count() + selps <= MOST_INSTRUCTIONS
        && types().all(can_choose)
        && nodes().all(is_cheap)
        && node.regions().flat_map(|arm| arm.outputs()).all(is_plain))
    .then_some(arms)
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
