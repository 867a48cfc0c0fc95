//! Places the *lost copies* of out-of-SSA as plain moves, where lifting would split a back edge for them. Linear.
//!
//! A loop that yields what its last iteration started with gets its copy at the top. One that hands that to another variable
//! just after deciding whether to go on gets it before the decision.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::InFlight;
use crate::ir::{At, FuncBody, LoopView, Node, Position, Type};
use crate::isa::{BasicOp, ScalarType};
use crate::passes::PassContext;

pub(super) fn copy_last_values(func: &mut PassContext<'_>) {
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
