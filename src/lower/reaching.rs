//! Finds the write that reaches each read of a register which is written in several places.
//!
//! Blocks are numbered so that only back edges go backwards and each loop is one run. A block then starts with the value
//! that its *anchor* starts with: its topmost dominator that comes after the write before it, and inside any loop that
//! it shares with the write after it. Anchors are found from the reads backwards, in O(log n) each, and then given values.
//! The time depends on the joins near the writes, and not on how far the register lives.
//!
//! Invariant: a block gets an input only where different writes meet and one is read. So one value of a register is live
//! at a time, which lets lifting give it back its register, and lets there be one carry.

use rustc_hash::FxHashMap;

use crate::context::EntityMap;
use crate::flow::{Ancestors, Dominators, Graph, Loops};
use crate::groups::Groups;
use crate::ir::hints::Reg;
use crate::ir::{FuncBody, Node, Region, Value};

/// The last write of a register in a block.
#[derive(Copy, Clone)]
pub(super) struct Write {
    pub reg: Reg,
    pub block: u32,
    pub value: Value,
}

/// A read with no write before it in its block.
#[derive(Copy, Clone)]
pub(super) struct Read {
    pub reg: Reg,
    pub block: u32,
    /// Its place in the function's pool of operands.
    pub place: u32,
}

/// What is known of one register in one block. It is current if `undef` is that register's.
#[derive(Copy, Clone, Default)]
struct BlockState {
    undef: Option<Value>,
    written: Option<Value>,
    anchor: Option<u32>,
    is_anchor: bool,
    /// Only of an anchor.
    at_entry: Option<Value>,
}

pub(super) struct Reaching<'g> {
    graph: &'g Graph,
    dominator_tree: Ancestors,
    loop_tree: Ancestors,
    loops: Loops,
    /// For each block, the jumps to it with the blocks that they end.
    entries: Groups<(u32, Node)>,
    states: Vec<BlockState>,
    anchors: Vec<u32>,
    write_positions: Vec<u32>,
}

impl<'g> Reaching<'g> {
    pub fn new(
        body: &FuncBody,
        graph: &'g Graph,
        dominators: &Dominators,
        numbers: &EntityMap<Region, u32>,
    ) -> Self {
        let mut entries = Vec::with_capacity(2 * graph.len());
        for &block in &graph.preorder {
            body.at(body.blocks[block as usize])
                .for_each_goto(|goto, target| entries.push((numbers[target] as usize, (block, goto))));
        }
        let loops = Loops::new(graph);
        Self {
            graph,
            dominator_tree: Ancestors::new(graph, |_, block| dominators.immediate(block)),
            loop_tree: loops.nest(graph, |_| true),
            loops,
            entries: Groups::new(graph.len(), entries.iter().copied()),
            states: vec![BlockState::default(); graph.len()],
            anchors: Vec::new(),
            write_positions: Vec::new(),
        }
    }

    /// Connects the reads of the register whose undefined value is `undef`.
    pub fn connect(&mut self, body: &mut FuncBody, undef: Value, writes: &[Write], reads: &[Read]) {
        let graph = self.graph;
        writes.iter().for_each(|write| self.state(write.block, undef).written = Some(write.value));
        self.write_positions.clear();
        self.write_positions.extend(writes.iter().map(|write| self.loops.position[write.block as usize]));
        self.write_positions.sort_unstable();

        self.anchors.clear();
        reads.iter().for_each(|read| self.demand(read.block, undef));
        let mut next = 0;
        while let Some(&anchor) = self.anchors.get(next) {
            next += 1;
            for &before in graph.predecessors(anchor) {
                if self.state(before, undef).written.is_none() {
                    self.demand(before, undef);
                }
            }
        }

        let mut anchors = std::mem::take(&mut self.anchors);
        let register = body.values[undef];
        let add_input =
            |block: u32| body.push_region_input(body.blocks[block as usize], register.ty, register.reg);
        match anchors.iter().any(|&anchor| self.loops.is_irreducible[anchor as usize]) {
            true => self.evaluate_by_dominance(&mut anchors, undef, add_input),
            false => self.evaluate_in_order(&mut anchors, undef, add_input),
        }
        reads.iter().for_each(|read| body.pool[read.place as usize] = self.at_entry(read.block));
        // Adding to a list may move it, but no read is in the list of a jump.
        for &block in &anchors {
            self.entries[block as usize]
                .iter()
                .for_each(|&(before, goto)| body.push_node_input(goto, self.at_exit(before)));
        }
        self.anchors = anchors;
    }

    /// Gives each anchor its value, and keeps those that got an input. A header needs one if its loop has a write.
    fn evaluate_in_order(
        &mut self,
        anchors: &mut Vec<u32>,
        undef: Value,
        mut add_input: impl FnMut(u32) -> Value,
    ) {
        anchors.sort_unstable_by_key(|&block| self.loops.position[block as usize]);
        anchors.retain(|&block| {
            let forward = self
                .graph
                .predecessors(block)
                .iter()
                .filter(|&&before| !self.loops.is_back_edge(before, block));
            let mut arriving = forward.map(|&before| self.at_exit(before));
            let first = arriving.next().unwrap_or(undef);
            let needs_input = arriving.any(|other| other != first) || self.heads_loop_with_write(block);
            self.states[block as usize].at_entry = Some(if needs_input { add_input(block) } else { first });
            needs_input
        });
    }

    /// The same where a side entry can bring a value to a back edge. In the graph along which values flow from writes
    /// to anchors, an anchor has the value of whatever dominates it, and needs an input if nothing does.
    fn evaluate_by_dominance(
        &mut self,
        anchors: &mut Vec<u32>,
        undef: Value,
        mut add_input: impl FnMut(u32) -> Value,
    ) {
        // Vertex 0 is the root, each anchor comes next, and then each value that is written.
        let mut vertices: FxHashMap<_, _> = anchors.iter().map(|&block| (block, false)).zip(1..).collect();
        let mut values = vec![None; 1 + anchors.len()];
        let mut edges = Vec::new();
        for (&block, vertex) in anchors.iter().zip(1..) {
            if block == 0 {
                values[vertex as usize] = Some(undef);
                edges.push((0, vertex));
            }
            for &before in self.graph.predecessors(block) {
                let BlockState { written, anchor, .. } = self.states[before as usize];
                let key = (written.and(Some(before)).or(anchor).expect("it was demanded"), written.is_some());
                let source = *vertices.entry(key).or_insert_with(|| {
                    edges.push((0, values.len() as u32));
                    values.push(written);
                    values.len() as u32 - 1
                });
                edges.push((source, vertex));
            }
        }
        let flow = Graph::new(values.len(), &edges);
        let (dominators, mut with_inputs) = (Dominators::new(&flow), Vec::new());
        for &vertex in &flow.preorder[1..] {
            let Some(&block) = anchors.get(vertex as usize - 1) else { continue };
            let value = values[vertex as usize]
                .or(values[dominators.immediate(vertex) as usize])
                .unwrap_or_else(|| {
                    with_inputs.push(block);
                    add_input(block)
                });
            (values[vertex as usize], self.states[block as usize].at_entry) = (Some(value), Some(value));
        }
        *anchors = with_inputs;
    }

    fn state(&mut self, block: u32, undef: Value) -> &mut BlockState {
        let state = &mut self.states[block as usize];
        if state.undef != Some(undef) {
            *state = BlockState { undef: Some(undef), ..BlockState::default() };
        }
        state
    }

    /// Notes that the value at the start of `block` is needed.
    fn demand(&mut self, block: u32, undef: Value) {
        if self.state(block, undef).anchor.is_none() {
            let anchor = self.find_anchor(block);
            self.states[block as usize].anchor = Some(anchor);
            if !std::mem::replace(&mut self.state(anchor, undef).is_anchor, true) {
                self.anchors.push(anchor);
            }
        }
    }

    fn find_anchor(&self, block: u32) -> u32 {
        let position = |block: u32| self.loops.position[block as usize];
        let later = self.write_positions.partition_point(|&write| write < position(block));
        let mut floor = later.checked_sub(1).map_or(0, |earlier| self.write_positions[earlier] + 1);
        if let Some(next_write) = self.write_positions.get(later) {
            let has_write = |header: u32| self.loops.extent(header).contains(next_write);
            let without = self.loop_tree.highest(block, |header| header != 0 && !has_write(header));
            floor =
                floor.max(position(if has_write(block) { block } else { self.loop_tree.parent(without) }));
        }
        self.dominator_tree.highest(block, |dominator| position(dominator) >= floor)
    }

    fn at_entry(&self, block: u32) -> Value {
        let anchor = self.states[block as usize].anchor.expect("the value was demanded");
        self.states[anchor as usize].at_entry.expect("anchors get their values in order")
    }

    fn at_exit(&self, block: u32) -> Value {
        self.states[block as usize].written.unwrap_or_else(|| self.at_entry(block))
    }

    fn heads_loop_with_write(&self, block: u32) -> bool {
        let extent = self.loops.extent(block);
        let before = |end: u32| self.write_positions.partition_point(|&position| position < end);
        !extent.is_empty() && before(extent.start) < before(extent.end)
    }
}
