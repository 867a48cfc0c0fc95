//! Copy propagation: reads values where they are made, and not from copies of them.
//!
//! A copy is a `mov` or a trivial phi: an output that every arm gives alike, or a value that a loop carries unchanged.
//! The address of a symbol is not forwarded: between brackets its name can mean another address. The moves to and from the
//! registers of an asynchronous instruction stay. Linear.

use crate::Context;
use crate::flow::InFlight;
use crate::ir::{At, Carried, Editor, FuncBody, LoopView, Node, Origin, Step, Value};
use crate::isa::BasicOp;
use crate::passes::PassContext;

/// Removes the copies of a function.
pub(crate) fn propagate_copies(func: &mut PassContext<'_>) {
    let in_flight = func.analysis::<InFlight>();
    func.edit(|e| e.sweep(|e, step| propagate(e, step, &in_flight)));
}

/// One step of a sweep.
#[inline]
pub(crate) fn propagate(e: &mut Editor<'_>, step: Step, in_flight: &InFlight) {
    match step {
        Step::EnterNode(node)
            if let Some(copy) = e.at(node).expr_where(e.cx(), |op, _| op == BasicOp::Copy)
                && !in_flight.involves(e.at(node)) =>
        {
            e.replace_node(node, copy.args())
        }
        Step::EnterNode(node) if e.at(node).as_loop().is_some() => forward_invariants(e, node),
        Step::LeaveNode(node) => forward_outputs(e, node),
        _ => {}
    }
}

pub(crate) fn is_invariant(e: &Editor<'_>, carried: Carried) -> bool {
    [carried.inside, carried.initial].contains(&e.resolve(carried.next))
}

fn forward_invariants(e: &mut Editor<'_>, node: Node) {
    for carried in e.at(node).as_loop().into_iter().flat_map(LoopView::carried).collect::<Vec<_>>() {
        if is_invariant(e, carried) {
            e.replace(carried.inside, carried.initial);
        }
    }
    remove_replaced_phis(e, node);
}

fn forward_outputs(e: &mut Editor<'_>, node: Node) {
    for index in 0..e.at(node).outputs().len() {
        let output = e.at(node).outputs()[index];
        if let Some(source) =
            only_source(e.cx(), e, e.at(node), index).filter(|_| e.resolve(output) == output)
        {
            e.replace(output, source);
        }
    }
    remove_replaced_phis(e, node);
}

fn remove_replaced_phis(e: &mut Editor<'_>, node: Node) {
    e.retain_phis(node, |e, phi| e.resolve(phi) == phi);
}

/// The value from outside the node that an output always is, where it is defined.
fn only_source(cx: &Context, body: &FuncBody, node: At<'_, Node>, index: usize) -> Option<Value> {
    let mut sources = (node.regions().filter(|region| region.final_exit().is_none()))
        .map(|region| body.at(region.yield_for(index).value))
        .filter(|source| source.origin() != Origin::Undef);
    let first = sources.next()?;
    let owner = first.home().and_then(|home| body.at(home).parent());
    let is_inside = owner.is_some_and(|owner| owner.handle() == node.handle());
    // There is one carry flag, so a carry cannot be kept over an arm that writes another.
    let is_forwarded =
        first.ty().reg_type().is_some() && (first.as_const(cx).is_none() || first.as_bits(cx).is_some());
    (!is_inside && is_forwarded && sources.all(|other| other.handle() == first.handle()))
        .then_some(first.handle())
}
