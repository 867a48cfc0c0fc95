//! Computes a loop's next value after the last read of its present one, so that the two can share a register.
//!
//! Other passes undo that order when they forward copies, and it would cost a move in every iteration. Linear, apart from
//! climbing out of the regions around each last read.

use rustc_hash::FxHashSet;

use super::lost_copies::copy_last_values;
use crate::Context;
use crate::analysis::Order;
use crate::ir::{At, FuncBody, Node, Origin, Position, Type, Use, Uses, Value};
use crate::passes::PassContext;

/// Moves the increments of loops down past the last read of what they increment.
pub(crate) fn sink_increments(func: &mut PassContext<'_>) {
    let (cx, body) = (func.cx(), func.body());
    if body.nodes().all(|node| node.as_loop().is_none()) {
        return;
    }
    let (uses, order) = (Uses::of(body), Order::of(body));
    let carried = body.nodes().filter_map(At::as_loop).flat_map(|view| view.carried());
    let mut moves: Vec<_> =
        carried.filter_map(|it| better_place(cx, body, &uses, &order, it.inside, it.next)).collect();
    // An increment that is itself the last read of another value has to stay ahead of that one's.
    let is_target: FxHashSet<_> = moves.iter().map(|&(_, target)| target).collect();
    moves.retain(|(increment, _)| !is_target.contains(increment));
    func.edit(|e| {
        moves.iter().for_each(|&(increment, target)| e.move_to(increment, Position::After(target)))
    });
    copy_last_values(func);
}

/// The node that makes `next` from `present` and a number, and the later node after which it can stand.
fn better_place(
    cx: &Context,
    body: &FuncBody,
    uses: &Uses,
    order: &Order,
    present: Value,
    next: Value,
) -> Option<(Node, Node)> {
    let increment = body.at(next).expr(cx).filter(|expr| expr.args().len() == 2)?;
    let (Origin::Input(region), (source, _)) =
        (body.at(present).origin(), increment.with_constant(cx, body)?)
    else {
        return None;
    };
    let reader = |place: &Use| match *place {
        Use::NodeInput(node, _) => Some(node),
        Use::RegionOutput(inner, _) => body.at(inner).parent().filter(|_| inner != region).map(At::handle),
    };
    let last = body.at(uses.get(present).iter().rev().find_map(reader)?);
    let mut owners = [last].into_iter().chain(last.ancestors());
    let target = owners.find(|node| node.parent().is_some_and(|parent| parent.handle() == region))?;
    let points = &order.nodes[target.handle()];
    let has_selector =
        target.inputs().iter().chain(target.outputs()).any(|&value| body.at(value).ty() == Type::Selector);
    (source == present
        && !has_selector
        && target.exit().is_none()
        && order.point(increment.node()) < points.start
        && uses.get(next).iter().filter_map(reader).all(|node| order.point(node) >= points.end))
    .then_some((increment.node(), target.handle()))
}
