//! Makes a function leave only through the end of its root, so that its code can stand inside another.
//!
//! A region in which a thread may return gives a flag and the results besides its outputs, and the code after it is put
//! under a test of that flag. Linear, apart from the outputs that each new test hands on.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::ir::{At, Exit, FuncBody, Node, Op, Position, Region, Test, Type, Value};

/// Whether the only `ret`, if there is one, is the last node of the function.
pub(super) fn returns_at_end(body: &FuncBody) -> bool {
    let is_nested = |node: At<'_, Node>| node.parent().is_some_and(|region| region.handle() != body.root());
    !body.nodes().any(|node| node.exit() == Some(Exit::Return) && is_nested(node))
}

pub(super) fn remove_returns(cx: &Context, body: &mut FuncBody) {
    let results = body.at(body.root()).outputs().to_vec();
    let mut going_on = vec![body.int(cx, Type::PRED, 0)];
    going_on.extend(body.undefs_like(&results));
    let has_returned = body.int(cx, Type::PRED, 1);

    // The flag and the results at the end of each region. A thread that gets to the end of the root returns.
    let mut states = FxHashMap::<Region, Vec<Value>>::default();
    states.insert(body.root(), [&[has_returned], &results[..]].concat());
    let nodes: Vec<_> = body.nodes().map(At::handle).collect();
    // Inner nodes before their owners, and later nodes before earlier ones.
    for node in nodes.into_iter().rev() {
        let at = body.at(node);
        let region = at.parent().expect("the node is in a region").handle();
        if at.exit() == Some(Exit::Return) {
            states.insert(region, [&[has_returned], at.inputs()].concat());
            body.remove(node);
            let outputs = outputs_after_return(cx, body, region);
            body.set_outputs(region, &outputs);
        } else if at.region_handles().any(|inner| states.contains_key(&inner)) {
            let inner: Vec<_> =
                at.region_handles().map(|inner| states.get(&inner).unwrap_or(&going_on)).collect();
            let add = |index: usize| {
                let sources: Vec<_> = inner.iter().map(|state| state[index]).collect();
                body.add_output(node, body.at(going_on[index]).ty(), &sources)
            };
            let returned: Vec<_> = (0..going_on.len()).map(add).collect();
            let later = states.get(&region).unwrap_or(&going_on);
            let state = skip_rest(cx, body, node, &returned, later);
            states.insert(region, state);
        }
    }
    body.set_outputs(body.root(), &states[&body.root()][1..]);
}

/// Puts the nodes after `node` under a test of the flag in `returned`, and gives the state at the end of their region.
fn skip_rest(
    cx: &Context,
    body: &mut FuncBody,
    node: Node,
    returned: &[Value],
    later: &[Value],
) -> Vec<Value> {
    let region = body.at(node).parent().expect("the node is in a region").handle();
    let rest = std::iter::successors(body.at(node).next(), |next| next.next()).map(At::handle).collect();
    let arms = [
        [&outputs_after_return(cx, body, region), returned].concat(),
        [body.at(region).outputs(), later].concat(),
    ];
    let mut b = body.builder(cx, Position::After(node));
    let select = b.select(Test::If, returned[0], |_, arm| Ok(arms[arm].clone())).expect("no arm fails");
    body.move_all(rest, Position::End(body.at(select).region(1)));
    let mut outputs = body.at(select).outputs().to_vec();
    let state = outputs.split_off(outputs.len() - returned.len());
    body.set_outputs(region, &outputs);
    state
}

/// Nothing that a region gives matters to a thread that has returned, except that a loop has to end.
fn outputs_after_return(cx: &Context, body: &mut FuncBody, region: Region) -> Vec<Value> {
    let outputs = body.at(region).outputs().to_vec();
    let mut outputs = body.undefs_like(&outputs);
    if let Some(Op::Loop(branch)) = body.at(region).parent().map(At::op) {
        outputs[0] = body.failing(cx, &body.branches[branch].test.clone());
    }
    outputs
}
