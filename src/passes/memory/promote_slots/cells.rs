//! SSA construction on structured control flow, for cells that are written and read at known points.
//!
//! A read looks back for the last write by bisection. A `Select` or `Loop` gets an output or an input only when a read
//! finds that write inside it, so no unread value is made. Each read costs the depth that it climbs.

use rustc_hash::FxHashMap;

use crate::analysis::Order;
use crate::ir::{Editor, EntityMap, FuncBody, Node, Region, Type, Value};

struct Cell {
    ty: Type,
    /// By rising points.
    writes: Vec<(u32, Value)>,
}

/// A phi whose operands are still to be found, by its node and its index.
#[derive(Copy, Clone)]
enum Phi {
    Output(Node, usize),
    Carried(Node, usize),
}

pub(super) struct Cells<'a> {
    order: &'a Order,
    /// The `Select`s and `Loop`s of each region, in order.
    branches: EntityMap<Region, Vec<Node>>,
    cells: Vec<Cell>,
    outputs: FxHashMap<(usize, Node), Value>,
    carried_values: FxHashMap<(usize, Node), Value>,
    incomplete: Vec<(usize, Phi)>,
}

impl<'a> Cells<'a> {
    pub fn new(body: &FuncBody, order: &'a Order) -> Self {
        let mut branches = EntityMap::<Region, Vec<Node>>::new();
        for node in body.nodes().filter(|node| node.branch().is_some()) {
            branches[region_of(body, node.handle())].push(node.handle());
        }
        let (outputs, carried_values) = Default::default();
        Self { order, branches, cells: Vec::new(), outputs, carried_values, incomplete: Vec::new() }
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
    pub fn read(&mut self, e: &mut Editor<'_>, cell: usize, node: Node) -> Value {
        self.value_at(e, cell, region_of(e, node), self.order.point(node))
    }

    /// Leads the values through the control flow. Until then, the function has undefined values in their places.
    pub fn finish(mut self, e: &mut Editor<'_>) {
        while let Some((cell, phi)) = self.incomplete.pop() {
            let (Phi::Output(node, index) | Phi::Carried(node, index)) = phi;
            let carried = match phi {
                Phi::Carried(..) => e.at(node).as_loop().map(|view| view.carried_at(index)),
                Phi::Output(..) => None,
            };
            if let Some(carried) = carried {
                let initial = self.read(e, cell, node);
                e.set_use(carried.initial_use, initial);
            }
            for region in e.at(node).region_handles() {
                if e.at(region).last().is_none_or(|last| last.exit().is_none()) {
                    let value = self.value_at(e, cell, region, self.order.regions[region].end);
                    let place = carried.map_or_else(|| e.at(region).yield_for(index).place, |it| it.next_use);
                    e.set_use(place, value);
                }
            }
        }
    }

    fn value_at(&mut self, e: &mut Editor<'_>, cell: usize, mut region: Region, mut point: u32) -> Value {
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
                    self.incomplete.push((cell, Phi::Output(node, e.at(node).outputs().len())));
                    let undefs = vec![e.undef(ty); e.at(node).regions().len()];
                    e.add_output(node, ty, &undefs)
                });
            }
            let Some(owner) = e.at(region).parent().map(|owner| owner.handle()) else {
                return e.undef(ty);
            };
            if e.at(owner).as_loop().is_some() && later.first().is_some_and(|(at, _)| extent.contains(at)) {
                return *self.carried_values.entry((cell, owner)).or_insert_with(|| {
                    self.incomplete.push((cell, Phi::Carried(owner, e.at(owner).inputs().len())));
                    let undef = e.undef(ty);
                    e.add_carried(owner, ty, undef).inside
                });
            }
            (region, point) = (region_of(e, owner), self.order.point(owner));
        }
    }
}

fn region_of(body: &FuncBody, node: Node) -> Region {
    body.at(node).parent().expect("the node is in the function").handle()
}
