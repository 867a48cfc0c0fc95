//! Removes the branches whose way is known, and the loops that run once. Tests `p` in place of `not p`.
//!
//! Invariant: no code is copied, and each node runs for the threads that it ran for. Linear.

use crate::Context;
use crate::ir::{Changed, FuncBody, Node, Op, Origin, Region, Step, Sweep, Test, Use};
use crate::isa::BasicOp;
use crate::passes::support::on_structured;

/// Simplifies the selects and the loops of a function.
pub(crate) fn simplify_control(cx: &Context, body: &mut FuncBody) -> Changed {
    on_structured(cx, body, |body| {
        let mut sweep = Sweep::over(body);
        while let Some(step) = sweep.next(cx, body) {
            match step {
                Step::EnterNode(node) if let Some(region) = only_way(cx, body, &sweep, node) => {
                    dissolve(cx, body, &mut sweep, region);
                }
                Step::LeaveNode(node) if look_through_not(cx, body, node) | remove_if_empty(body, node) => {
                    sweep.note_change();
                }
                _ => {}
            }
        }
        sweep.finish(cx, body)
    })
}

/// The region that a node runs, if that is always the same, once.
fn only_way(cx: &Context, body: &FuncBody, sweep: &Sweep, node: Node) -> Option<Region> {
    let at = body.at(node);
    let test = &at.branch()?.test;
    let condition = body.at(sweep.resolve(at.condition()));
    let arm = condition.as_bits(cx).and_then(|bits| test.arm_for(bits));
    match at.op() {
        Op::Select(_) => Some(at.region(arm?)),
        _ => Some(at.region(0)).filter(|&region| arm == Some(1) || body.at(region).final_exit().is_some()),
    }
}

/// Puts the nodes of a region in the place of its owner, and goes on with them.
fn dissolve(cx: &Context, body: &mut FuncBody, sweep: &mut Sweep, region: Region) {
    let at = body.at(region);
    let owner = at.parent().expect("the region belongs to a node");
    let parent = owner.parent().expect("the node is in a region").handle();
    let inputs: Vec<_> = at.inputs().iter().copied().zip(owner.inputs().iter().copied()).collect();
    let results = at.outputs()[at.outputs().len() - owner.outputs().len()..].to_vec();
    let (exit, owner) = (at.final_exit().map(|exit| exit.handle()), owner.handle());
    let previous = body.nodes[owner].previous;

    inputs.into_iter().for_each(|(input, initial)| sweep.replace(body, input, initial));
    body.spill(cx, region);
    sweep.replace_node(body, owner, &results);
    exit.into_iter().for_each(|exit| body.end_region_at(exit));
    sweep.continue_after(body, parent, previous);
}

fn look_through_not(cx: &Context, body: &mut FuncBody, node: Node) -> bool {
    let at = body.at(node);
    let Some(not) = body.at(at.condition()).expr(cx).filter(|expr| expr.op() == BasicOp::Not) else {
        return false;
    };
    let (place, source) = match at.op() {
        Op::Loop(_) => (Use::RegionOutput(at.region(0), 0), not.args()[0]),
        _ => (Use::NodeInput(node, 0), not.args()[0]),
    };
    let flipped = match at.branch().map(|branch| &branch.test) {
        _ if matches!(body.at(source).origin(), Origin::Const(_)) => return false,
        Some(Test::If) => Test::IfNot,
        Some(Test::IfNot) => Test::If,
        _ => return false,
    };
    body.set_use(place, source);
    body.branch_mut(node).expect("the node has a test").test = flipped;
    true
}

fn remove_if_empty(body: &mut FuncBody, node: Node) -> bool {
    let at = body.at(node);
    let is_empty = matches!(at.op(), Op::Select(_))
        && at.outputs().is_empty()
        && at.regions().all(|arm| arm.nodes().next().is_none());
    if is_empty {
        body.remove(node);
    }
    is_empty
}
