//! Value range propagation (VRP): removes the comparisons that always go one way, and the bounds checks, clamps, masks and
//! remainders that change nothing.
//!
//! A test that is decided reads a constant afterwards, for `simplify-control`. The time is that of [`Ranges`].

use smallvec::SmallVec;

use crate::Context;
use crate::analysis::{IntRange, Ranges};
use crate::flow::InFlight;
use crate::ir::{At, Editor, Expr, FuncBody, Node, Use, Value};
use crate::isa::{BasicOp, Comparison, mask};
use crate::passes::PassContext;

/// What can stand for a value.
#[derive(Copy, Clone)]
enum Known {
    Number(u64),
    /// The node's input at this index.
    Input(usize),
}

/// Replaces the instructions and the tests whose outcome follows from ranges.
pub(crate) fn remove_checks(func: &mut PassContext<'_>) {
    let (ranges, in_flight) = (func.analysis::<Ranges>(), func.analysis::<InFlight>());
    let (cx, body) = (func.cx(), func.body());
    let nodes = body.nodes().filter(|&node| node.as_select().is_some() || !in_flight.involves(node));
    let found = nodes.filter_map(|node| Some((node.handle(), outcome(cx, body, &ranges, node)?)));
    let found: Vec<_> = found.collect();
    func.edit(|e| found.into_iter().for_each(|(node, known)| replace(e, node, known)));
}

fn replace(e: &mut Editor<'_>, node: Node, known: Known) {
    let tested = e.at(node).tested();
    let value = match known {
        Known::Number(bits) => e.constant_like(tested.unwrap_or_else(|| e.at(node).outputs()[0]), bits),
        Known::Input(index) => e.at(node).inputs()[index],
    };
    match tested {
        Some(_) => _ = e.set_use(Use::NodeInput(node, 0), value),
        None => e.replace_node(node, &[value]),
    }
}

fn outcome(cx: &Context, body: &FuncBody, ranges: &Ranges, node: At<'_, Node>) -> Option<Known> {
    use BasicOp::{Abs, And, Choose, Max, Min, Or, Rem};
    let here = |value: Value| ranges.at(value, node.handle());
    if node.as_select().is_some() {
        let is_open = body.at(node.condition()).as_const(cx).is_none();
        return here(node.condition())?.as_constant().filter(|_| is_open).map(Known::Number);
    }
    let (&[result], true) = (node.outputs(), node.is_movable(cx)) else { return None };
    if let Some(bits) = ranges.of_value(result)?.as_constant() {
        return Some(Known::Number(bits));
    }
    let expr = node.expr_where(cx, |op, _| matches!(op, Choose | Abs | Min | Max | And | Or | Rem))?;
    if expr.op() == Choose {
        return Some(Known::Input(1 - here(expr.args()[2])?.as_constant()? as usize));
    }
    let args: SmallVec<[_; 2]> = expr.args().iter().map(|&arg| here(arg)).collect::<Option<_>>()?;
    (0..args.len()).find(|&index| gives_input(expr, &args, index)).map(Known::Input)
}

/// Whether the result is always the input at `index`.
fn gives_input(expr: Expr, args: &[IntRange], index: usize) -> bool {
    let own = &args[index];
    let Some(other) = args.get(1 - index) else { return expr.op() == BasicOp::Abs && own.is_non_negative() };
    let is_signed = expr.ty().is_signed();
    let holds = |comparison| own.compare(comparison, is_signed, other) == Some(true);
    let ones = mask(own.bits());
    match expr.op() {
        BasicOp::Min => holds(Comparison::Le),
        BasicOp::Max => holds(Comparison::Ge),
        BasicOp::And => own.known_zeros() | other.known_ones() == ones,
        BasicOp::Or => own.known_ones() | other.known_zeros() == ones,
        BasicOp::Rem => index == 0 && (own.is_non_negative() || !is_signed) && holds(Comparison::Lt),
        _ => false,
    }
}
