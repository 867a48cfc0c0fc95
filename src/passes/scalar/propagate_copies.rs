//! Reads values where they are made, and not from copies of them.
//!
//! A copy is a `mov`, an output that every arm gives alike, or a value that a loop carries round unchanged.
//! The address of a symbol is not forwarded: between brackets its name can mean another address. Linear.

use crate::Context;
use crate::ir::{At, Changed, FuncBody, Node, Op, Origin, Step, Sweep, Value};
use crate::isa::BasicOp;
use crate::passes::support::on_structured;

/// Removes the copies of a function.
pub(crate) fn propagate_copies(cx: &Context, body: &mut FuncBody) -> Changed {
    on_structured(cx, body, |body| {
        let mut sweep = Sweep::over(body);
        while let Some(step) = sweep.next(cx, body) {
            match step {
                Step::EnterNode(node) if matches!(body.at(node).op(), Op::Loop(_)) => {
                    forward_invariants(body, &mut sweep, node);
                }
                Step::EnterNode(node) => {
                    if let Some(copy) = body.at(node).expr(cx).filter(|expr| expr.op() == BasicOp::Copy) {
                        sweep.replace_node(body, node, copy.args());
                    }
                }
                Step::LeaveNode(node) => forward_outputs(cx, body, &mut sweep, node),
                _ => {}
            }
        }
        sweep.finish(cx, body)
    })
}

fn forward_invariants(body: &mut FuncBody, sweep: &mut Sweep, node: Node) {
    let region = body.at(node).region(0);
    for index in 0..body.at(node).inputs().len() {
        let (initial, input) = (body.at(node).inputs()[index], body.at(region).inputs()[index]);
        let next = sweep.resolve(body.at(region).outputs()[1 + index]);
        if next == input || next == initial {
            sweep.replace(body, input, initial);
        }
    }
    if body.retain_loop_inputs(node, |input| sweep.resolve(input) == input) == Changed::Yes {
        sweep.note_change();
    }
}

fn forward_outputs(cx: &Context, body: &mut FuncBody, sweep: &mut Sweep, node: Node) {
    for index in 0..body.at(node).outputs().len() {
        if let Some(source) = only_source(cx, body, body.at(node), index) {
            sweep.replace(body, body.at(node).outputs()[index], source);
        }
    }
    if body.retain_outputs(node, |output| sweep.resolve(output) == output) == Changed::Yes {
        sweep.note_change();
    }
}

/// The value from outside the node that an output always is, where it is defined.
fn only_source(cx: &Context, body: &FuncBody, node: At<'_, Node>, index: usize) -> Option<Value> {
    let from_end = node.outputs().len() - index;
    let mut sources = (node.regions().filter(|region| region.final_exit().is_none()))
        .map(|region| body.at(region.outputs()[region.outputs().len() - from_end]))
        .filter(|source| source.origin() != Origin::Undef);
    let first = sources.next()?;
    let is_inside = first.home().is_some_and(|home| body.regions[home].parent == Some(node.handle()));
    // There is one carry flag, so a carry cannot be kept over an arm that writes another.
    let is_forwarded =
        first.ty().reg_type().is_some() && (first.as_const(cx).is_none() || first.as_bits(cx).is_some());
    (!is_inside && is_forwarded && sources.all(|other| other.handle() == first.handle()))
        .then_some(first.handle())
}
