//! The backward solver: a worklist that takes what is demanded of each value to what the value is made from.

use super::{Lattice, Phis};
use crate::ir::{At, EntityMap, FuncBody, Node, Op, Value};

/// Solves a backward analysis of a function in either form, such as which values or which of their bits matter.
///
/// It starts from the nodes in `roots` and the facts in `seeds`. It gives the join of what its readers demand of each
/// value, and the *needed* nodes: the roots, those with an output that is not bottom, and the `Select`s and `Loop`s
/// around any of these.
///
/// A phi hands its fact to its operands. For each needed node, `transfer` is given the facts so far, and sets those of
/// the node's inputs, which start as bottom. The only input of a `Select` or a `Loop` is here the value that it tests.
/// The lattice must be of finite height.
pub fn backward<F: Lattice>(
    body: &FuncBody,
    roots: impl IntoIterator<Item = Node>,
    seeds: impl IntoIterator<Item = (Value, F)>,
    mut transfer: impl FnMut(At<'_, Node>, &EntityMap<Value, F>, &mut [F]),
) -> (EntityMap<Value, F>, EntityMap<Node, bool>) {
    let (phis, mut facts) = (Phis::of(body), Vec::new());
    let (mut values, mut nodes) =
        (EntityMap::<Value, F>::with_len(body.values.len()), EntityMap::with_len(body.nodes.len()));
    let mut is_waiting = EntityMap::<Node, bool>::with_len(body.nodes.len());
    let (mut arriving, mut waiting) = (Vec::from_iter(seeds), Vec::from_iter(roots));
    waiting.iter().for_each(|&root| is_waiting[root] = true);
    loop {
        while let Some((value, fact)) = arriving.pop() {
            let joined = values[value].join(&fact);
            if joined == values[value] {
                continue;
            }
            let maker = body.at(value).maker();
            if maker.map_or(body.at(value).home().is_some(), |node| node.test().is_some()) {
                arriving.extend(phis.operands(value).into_iter().map(|operand| (operand, joined.clone())));
            }
            values[value] = joined;
            if let Some(node) = maker.filter(|node| !std::mem::replace(&mut is_waiting[node.handle()], true))
            {
                waiting.push(node.handle());
            }
        }
        let Some(node) = waiting.pop().map(|node| body.at(node)) else { return (values, nodes) };
        (is_waiting[node.handle()], nodes[node.handle()]) = (false, true);
        if let Some(owner) = node.parent().and_then(|region| region.parent()).map(At::handle)
            && !std::mem::replace(&mut nodes[owner], true)
        {
            waiting.push(owner);
        }
        let tested = node.tested();
        let inputs = match node.op() {
            Op::Select(_) | Op::Loop(_) => tested.as_slice(),
            Op::Goto(_) => continue,
            _ => node.inputs(),
        };
        facts.resize(inputs.len(), F::default());
        transfer(node, &values, &mut facts);
        for (&input, fact) in
            inputs.iter().zip(facts.drain(..)).filter(|(input, fact)| *fact != values[**input])
        {
            arriving.push((input, fact));
        }
    }
}
