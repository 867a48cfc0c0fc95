//! The values of a structured function that stand for phis: the outputs of a `Select` or a `Loop`, and what a `Loop` carries.
//!
//! Their order among their neighbours follows the numbering of registers, and means nothing.

use crate::ir::{At, EntityMap, FuncBody, List, Node, Op, Origin, Value};

/// Where each such value stands in its list.
pub(super) struct Joins(EntityMap<Value, usize>);

impl Joins {
    pub fn of(body: &FuncBody) -> Self {
        let mut positions = EntityMap::with_len(body.values.len());
        for node in body.nodes().filter(|node| node.branch().is_some()) {
            for list in node.regions().map(|region| region.inputs()).chain([node.outputs()]) {
                list.iter().enumerate().for_each(|(position, &value)| positions[value] = position);
            }
        }
        Self(positions)
    }

    /// What a node reads for its own work, and not to pass it on to a join.
    pub fn own_reads(node: At<'_, Node>) -> impl Iterator<Item = Value> {
        let inputs = if node.branch().is_some() { &[] } else { node.inputs() };
        inputs.iter().copied().chain(node.tested())
    }

    /// The `Select` or `Loop` of a join, and whether it is carried round the loop; `None` for any other value.
    pub fn owner(body: &FuncBody, value: Value) -> Option<(Node, bool)> {
        match body.at(value).origin() {
            Origin::Output(node) if body.at(node).branch().is_some() => Some((node, false)),
            Origin::Input(region) => Some((body.at(region).parent()?.handle(), true)),
            _ => None,
        }
    }

    /// The values that a join can be, in the order of the code.
    pub fn sources(&self, body: &FuncBody, join: Value) -> Vec<Value> {
        let Some((node, is_carried)) = Self::owner(body, join) else { return Vec::new() };
        let (node, position) = (body.at(node), self.0[join]);
        let given = |skipped: usize| node.regions().map(move |region| region.outputs()[skipped + position]);
        match node.op() {
            Op::Loop(_) if is_carried => [node.inputs()[position]].into_iter().chain(given(1)).collect(),
            Op::Loop(_) => given(1 + node.inputs().len()).collect(),
            _ => given(0).collect(),
        }
    }

    /// Sorts each list of joins by `rank`, and removes those that have none.
    pub fn reorder<R: Ord>(body: &mut FuncBody, rank: impl Fn(Value) -> Option<R>) {
        let order = |values: &[Value]| {
            let mut kept: Vec<_> =
                (0..values.len()).filter(|&position| rank(values[position]).is_some()).collect();
            kept.sort_by_cached_key(|&position| rank(values[position]));
            kept
        };
        let owners: Vec<_> = body.nodes().filter(|node| node.branch().is_some()).map(At::handle).collect();
        for node in owners {
            let at = body.at(node);
            let outputs = order(at.outputs());
            let mut given = outputs.clone();
            if let Op::Loop(_) = at.op() {
                let (region, count) = (at.region(0), at.inputs().len());
                let carried = order(body.at(region).inputs());
                let next = carried.iter().map(|position| 1 + position);
                given = [0]
                    .into_iter()
                    .chain(next)
                    .chain(outputs.iter().map(|position| 1 + count + position))
                    .collect();
                body.nodes[node].inputs = pick(body, body.nodes[node].inputs, &carried);
                body.regions[region].inputs = pick(body, body.regions[region].inputs, &carried);
            }
            body.nodes[node].outputs = pick(body, body.nodes[node].outputs, &outputs);
            for region in body.at(node).region_handles() {
                body.regions[region].outputs = pick(body, body.regions[region].outputs, &given);
            }
        }
    }
}

fn pick(body: &mut FuncBody, list: List, positions: &[usize]) -> List {
    let values: Vec<_> = positions.iter().map(|&position| body.pool.get(list)[position]).collect();
    body.pool.add(&values)
}
