//! Computes a loop's next value after the last read of its present one, so that the two can share a register.
//!
//! Other passes undo that order when they forward copies, and it would cost a move in every iteration. Linear, apart from
//! climbing out of the regions around each last read.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Context;
use crate::analysis::Order;
use crate::flow::InFlight;
use crate::ir::{At, FuncBody, LoopView, Node, Origin, Position, Type, Use, Uses, Value};
use crate::isa::{BasicOp, ScalarType};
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

/// A loop that yields what its last iteration started with needs a copy of that (the *lost copy* of out-of-SSA). At the
/// top it is a plain move, where lifting would split the back edge for it. So does one that hands it to another variable
/// just after deciding whether to go on; that copy comes before the decision.
fn copy_last_values(func: &mut PassContext<'_>) {
    let (in_flight, body) = (func.analysis::<InFlight>(), func.body());
    let mut lost = Vec::new();
    // Code before the test of a selector would keep lifting from threading it.
    let has_one_entry =
        |view: &LoopView<'_>| view.carried().all(|it| body.at(it.inside).ty() != Type::Selector);
    for view in
        body.nodes().filter_map(At::as_loop).filter(|it| !in_flight.involves(it.node())).filter(has_one_entry)
    {
        let changing: FxHashSet<_> =
            view.carried().filter(|it| it.next != it.inside).map(|it| it.inside).collect();
        let yields = view.body().yields().filter(|it| changing.contains(&it.value));
        lost.extend(yields.map(|given| (Position::Start(view.body().handle()), given)));
        let receivers: FxHashMap<_, _> = view.carried().map(|it| (it.next, it.inside)).collect();
        for select in view.body().nodes().filter(|node| node.as_select().is_some()) {
            for arm in select.regions() {
                let Some(decision) = arm.last().filter(|&last| only_decides(body, last)) else { continue };
                let handed_on = arm.yields().zip(select.outputs()).filter(|(given, output)| {
                    changing.contains(&given.value)
                        && receivers.get(output).is_some_and(|&to| to != given.value)
                });
                lost.extend(handed_on.map(|(given, _)| (Position::Before(decision.handle()), given)));
            }
        }
    }
    func.edit(|e| {
        for (position, given) in lost {
            let bits = e.at(given.value).ty().scalar_bits().filter(|bits| (16..=64).contains(bits));
            let Some(ty) = bits.and_then(ScalarType::with_bits) else { continue };
            let copy = e.builder(position).expr(BasicOp::Copy, ty, [given.value]);
            e.set_use(given.place, copy);
        }
    });
}

/// Whether it is a `Select` that sets a selector and nothing else, with room for code before it.
fn only_decides(body: &FuncBody, node: At<'_, Node>) -> bool {
    matches!(*node.outputs(), [output] if body.at(output).ty() == Type::Selector)
        && node.as_select().is_some()
        && node.takes_code_before()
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
