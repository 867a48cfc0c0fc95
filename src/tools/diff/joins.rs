//! The values of a structured function that stand for phis: the outputs of a `Select` or a `Loop`, and what a `Loop` carries.
//!
//! Their order among their neighbours follows the numbering of registers, and means nothing.

use itertools::Itertools;

use crate::ir::{At, EntityMap, FuncBody, Node, Origin, Region, Value};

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
        match node.as_loop().filter(|_| is_carried).map(|view| view.carried_at(position)) {
            Some(carried) => vec![carried.initial, carried.next],
            None => node.regions().map(|region| region.yield_for(position).value).collect(),
        }
    }

    /// Sorts each list of joins by `rank`, and removes those that have none.
    pub fn reorder<R: Ord>(body: &mut FuncBody, rank: impl Fn(Value) -> Option<R>) {
        let order = |values: &[Value]| {
            let kept = values.iter().positions(|&value| rank(value).is_some());
            kept.sorted_by_cached_key(|&position| rank(values[position])).collect_vec()
        };
        let owners: Vec<_> = body.nodes().filter(|node| node.branch().is_some()).map(At::handle).collect();
        for node in owners {
            let at = body.at(node);
            let results = order(at.outputs());
            let outputs: Vec<_> = results.iter().map(|&position| at.outputs()[position]).collect();
            let yielded = |arm: At<'_, Region>| results.iter().map(|&it| arm.yield_for(it).value).collect();
            let mut given: Vec<(_, Vec<_>)> = at.regions().map(|arm| (arm.handle(), yielded(arm))).collect();
            if let Some(view) = at.as_loop() {
                let carried =
                    order(view.body().inputs()).into_iter().map(|position| view.carried_at(position));
                let (initial, inside, next): (Vec<_>, Vec<_>, Vec<_>) =
                    carried.map(|it| (it.initial, it.inside, it.next)).collect();
                let (region, values) = &mut given[0];
                values.splice(..0, [at.condition()].into_iter().chain(next));
                body.nodes[node].inputs = body.pool.add(&initial);
                body.regions[*region].inputs = body.pool.add(&inside);
            }
            body.nodes[node].outputs = body.pool.add(&outputs);
            for (region, values) in given {
                body.regions[region].outputs = body.pool.add(&values);
            }
        }
    }
}
