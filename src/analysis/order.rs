//! Numbers the nodes and regions of a structured function in the order of the code.

use std::ops::Range;

use crate::ir::{At, EntityMap, FuncBody, Node, Region, Step, Value};

/// A point is the index of a step of the walk. What is nested in a node or a region has its points within that one's range.
#[derive(Clone, Debug)]
pub(crate) struct Order {
    pub nodes: EntityMap<Node, Range<u32>>,
    pub regions: EntityMap<Region, Range<u32>>,
}

impl Order {
    pub fn of(body: &FuncBody) -> Self {
        let mut order = Self {
            nodes: EntityMap::with_len(body.nodes.len()),
            regions: EntityMap::with_len(body.regions.len()),
        };
        for (point, step) in (0..).zip(body.walk()) {
            match step {
                Step::EnterNode(node) => order.nodes[node] = point..point + 1,
                Step::LeaveNode(node) => order.nodes[node].end = point,
                Step::EnterRegion(region) => order.regions[region].start = point,
                Step::LeaveRegion(region) => order.regions[region].end = point,
            }
        }
        order
    }

    pub fn point(&self, node: Node) -> u32 {
        self.nodes[node].start
    }

    /// Whether `value` is made inside a region of `node`.
    pub fn is_inside(&self, value: At<'_, Value>, node: Node) -> bool {
        value.home().is_some_and(|home| self.nodes[node].contains(&self.regions[home].start))
    }
}
