//! SSA construction on structured control flow, for cells that are written and read at known points.
//!
//! A read looks back for the last write by bisection. A `Select` or `Loop` gets an output or an input only when a read
//! finds that write inside it, so no unread value is made. Each read costs the depth that it climbs.

use rustc_hash::FxHashMap;

use crate::analysis::Order;
use crate::ir::{EntityMap, FuncBody, Node, Op, Region, Type, Use, Value};

struct Cell {
    ty: Type,
    /// By rising points.
    writes: Vec<(u32, Value)>,
}

/// A place that is still to be given a cell's value at the end of a region.
#[derive(Copy, Clone)]
enum Gap {
    Output(Node, usize),
    LoopInput(Node, usize),
}

pub(super) struct Cells<'a> {
    order: &'a Order,
    /// The `Select`s and `Loop`s of each region, in order.
    branches: EntityMap<Region, Vec<Node>>,
    cells: Vec<Cell>,
    outputs: FxHashMap<(usize, Node), Value>,
    loop_inputs: FxHashMap<(usize, Node), Value>,
    gaps: Vec<(usize, Gap)>,
}

impl<'a> Cells<'a> {
    pub fn new(body: &FuncBody, order: &'a Order) -> Self {
        let mut branches = EntityMap::<Region, Vec<Node>>::new();
        for node in body.nodes().filter(|node| node.branch().is_some()) {
            branches[region_of(body, node.handle())].push(node.handle());
        }
        let (outputs, loop_inputs) = Default::default();
        Self { order, branches, cells: Vec::new(), outputs, loop_inputs, gaps: Vec::new() }
    }

    /// A cell that is undefined until it is written.
    pub fn add(&mut self, ty: Type) -> usize {
        self.cells.push(Cell { ty, writes: Vec::new() });
        self.cells.len() - 1
    }

    /// All writes come in the order of the code, and before any read.
    pub fn write(&mut self, cell: usize, node: Node, value: Value) {
        self.cells[cell].writes.push((self.order.point(node), value));
    }

    /// What the cell holds just before `node`.
    pub fn read(&mut self, body: &mut FuncBody, cell: usize, node: Node) -> Value {
        self.value_at(body, cell, region_of(body, node), self.order.point(node))
    }

    /// Leads the values through the control flow. Until then, the function has undefined values in their places.
    pub fn finish(mut self, body: &mut FuncBody) {
        while let Some((cell, gap)) = self.gaps.pop() {
            let (Gap::Output(node, _) | Gap::LoopInput(node, _)) = gap;
            if let Gap::LoopInput(_, index) = gap {
                let initial = self.read(body, cell, node);
                body.set_use(Use::NodeInput(node, index), initial);
            }
            for region in body.at(node).region_handles() {
                if body.at(region).last().is_some_and(|last| last.exit().is_some()) {
                    continue;
                }
                let value = self.value_at(body, cell, region, self.order.regions[region].end);
                let index = match gap {
                    Gap::LoopInput(_, index) => 1 + index,
                    Gap::Output(_, index) if is_loop(body, node) => 1 + body.at(node).inputs().len() + index,
                    Gap::Output(_, index) => index,
                };
                body.set_use(Use::RegionOutput(region, index), value);
            }
        }
    }

    fn value_at(&mut self, body: &mut FuncBody, cell: usize, mut region: Region, mut point: u32) -> Value {
        let Cell { ty, ref writes } = self.cells[cell];
        loop {
            let (earlier, later) = writes.split_at(writes.partition_point(|&(at, _)| at < point));
            let extent = &self.order.regions[region];
            if let Some(&(at, value)) = earlier.last().filter(|(at, _)| extent.contains(at)) {
                let branches = &self.branches[region];
                let next = branches.get(branches.partition_point(|&node| self.order.nodes[node].end < at));
                let Some(&node) = next.filter(|&&node| self.order.nodes[node].contains(&at)) else {
                    return value;
                };
                return *self.outputs.entry((cell, node)).or_insert_with(|| {
                    self.gaps.push((cell, Gap::Output(node, body.at(node).outputs().len())));
                    let undefs = vec![body.undef(ty); body.at(node).regions().len()];
                    body.add_output(node, ty, &undefs)
                });
            }
            let Some(owner) = body.at(region).parent().map(|owner| owner.handle()) else {
                return body.undef(ty);
            };
            if is_loop(body, owner) && later.first().is_some_and(|(at, _)| extent.contains(at)) {
                return *self.loop_inputs.entry((cell, owner)).or_insert_with(|| {
                    self.gaps.push((cell, Gap::LoopInput(owner, body.at(owner).inputs().len())));
                    let undef = body.undef(ty);
                    body.add_loop_input(owner, ty, undef).0
                });
            }
            (region, point) = (region_of(body, owner), self.order.point(owner));
        }
    }
}

fn is_loop(body: &FuncBody, node: Node) -> bool {
    matches!(body.at(node).op(), Op::Loop(_))
}

fn region_of(body: &FuncBody, node: Node) -> Region {
    body.at(node).parent().expect("the node is in the function").handle()
}
