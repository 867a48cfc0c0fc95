//! Branch folding, as in LLVM's SimplifyCFG: removes the branches whose way is known, and the loops that run once. Tests
//! `p` in place of `not p`.
//!
//! Invariant: no code is copied, and each node runs for the threads that it ran for. Linear.

use crate::ir::{At, Editor, Node, Region, Step, Test};
use crate::isa::BasicOp;

/// Simplifies the selects and the loops of a function.
pub(crate) fn simplify_control(e: &mut Editor<'_>) {
    e.sweep(simplify_branch);
}

/// One step of a sweep.
#[inline]
pub(crate) fn simplify_branch(e: &mut Editor<'_>, step: Step) {
    match step {
        Step::EnterNode(node) if let Some(region) = only_region_run(e, node) => unwrap(e, node, region),
        Step::LeaveNode(node) if is_empty_select(e.at(node)) => e.remove(node),
        Step::LeaveNode(node) => _ = look_through_not(e, node),
        _ => {}
    }
}

/// The region that a node runs, if that is always the same, once.
#[inline]
pub(crate) fn only_region_run(e: &Editor<'_>, node: Node) -> Option<Region> {
    let at = e.at(node);
    let (test, condition) = (at.test()?, e.at(e.resolve(at.tested()?)));
    let arm = condition.as_bits(e.cx()).and_then(|bits| test.arm_for(bits));
    match at.as_loop() {
        Some(view) => Some(view.body()).filter(|body| arm == Some(1) || body.final_exit().is_some()),
        None => Some(at.as_select()?.arm(arm?)),
    }
    .map(At::handle)
}

/// Puts the nodes of a region in the place of its owner, and goes on with them.
fn unwrap(e: &mut Editor<'_>, owner: Node, region: Region) {
    let at = e.at(owner);
    // A mark will do: those of earlier branches pile up, and passing them each time would be quadratic.
    let (parent, previous) =
        (at.parent().expect("the node is in a region").handle(), e.nodes[owner].previous);
    let carried: Vec<_> = at.as_loop().into_iter().flat_map(|view| view.carried()).collect();
    let results: Vec<_> = e.at(region).yields().map(|yielded| yielded.value).collect();
    let exit = e.at(region).final_exit().map(At::handle);

    carried.into_iter().for_each(|carried| e.replace(carried.inside, carried.initial));
    e.inline_region(region);
    e.replace_node(owner, &results);
    exit.into_iter().for_each(|exit| e.end_region_at(exit));
    e.continue_after(parent, previous);
}

fn look_through_not(e: &mut Editor<'_>, node: Node) -> Option<()> {
    let at = e.at(node);
    let source = e.at(at.tested()?).expr_of(e.cx(), BasicOp::Not)?.args()[0];
    let flipped = match at.test()? {
        Test::If => Test::IfNot,
        Test::IfNot => Test::If,
        _ => return None,
    };
    e.at(source).as_const(e.cx()).is_none().then(|| e.set_test(node, flipped, source))
}

fn is_empty_select(node: At<'_, Node>) -> bool {
    node.as_select().is_some()
        && node.outputs().is_empty()
        && node.regions().all(|arm| arm.nodes().next().is_none())
}
