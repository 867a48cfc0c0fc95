//! Replaces each read of a register by the write that reaches it, adding inputs to blocks where several do.
//!
//! Most reads follow their write in the same block, or read a register whose only write dominates them; those cost
//! O(1). For each other register, the blocks where it is live are found from its reads, and visited once in an order in
//! which only back edges go backwards. A loop's header needs an input just if the loop writes the register, so there is
//! no iteration, and the form is pruned. The time is the sum of the blocks that those registers are live in.

use crate::context::{EntityMap, Sealed};
use crate::flow::{Dominators, Graph, Loops, NONE};
use crate::groups::Groups;
use crate::ir::hints::Reg;
use crate::ir::{FuncBody, List, Node, Op, Origin, Region, Value};

/// The last write of a register in a block.
#[derive(Copy, Clone)]
struct Write {
    reg: Reg,
    block: u32,
    value: Value,
}

/// A read with no write before it in its block.
#[derive(Copy, Clone)]
struct Read {
    reg: Reg,
    block: u32,
    /// Its place in the function's pool of operands.
    place: u32,
}

#[derive(Copy, Clone)]
struct RegState {
    /// The index of its last write so far.
    last_write: u32,
    is_written_once: bool,
}

struct Scanner<'b> {
    body: &'b mut FuncBody,
    states: Vec<RegState>,
    writes: Vec<Write>,
    reads: Vec<Read>,
}

pub(super) fn construct(
    body: &mut FuncBody,
    graph: &Graph,
    numbers: &EntityMap<Region, u32>,
    undefs: &[Value],
) {
    let states = vec![RegState { last_write: NONE, is_written_once: true }; undefs.len()];
    let mut scanner = Scanner { writes: Vec::with_capacity(states.len()), states, body, reads: Vec::new() };
    // Unreachable code keeps reading undefined values, whose registers are all that lifting needs.
    (0..graph.len() as u32).filter(|&block| graph.is_reachable(block)).for_each(|block| scanner.scan(block));
    let Scanner { states, writes, mut reads, .. } = scanner;
    if graph.preorder.len() == 1 {
        return;
    }

    let dominators = Dominators::new(graph);
    let mut needs_walk = vec![false; states.len()];
    reads.retain(|read| {
        let state = states[read.reg.index()];
        let Some(write) = writes.get(state.last_write as usize) else { return false };
        body.pool[read.place as usize] = write.value;
        needs_walk[read.reg.index()] |= !state.is_written_once
            || write.block == read.block
            || !dominators.dominates(write.block, read.block);
        true
    });
    // The walk does all reads of a register or none, so that no two of its values are ever live at once.
    reads.retain(|read| needs_walk[read.reg.index()]);
    if reads.is_empty() {
        return;
    }

    let writes = Groups::new(
        states.len(),
        writes.iter().filter(|write| needs_walk[write.reg.index()]).map(|&write| (write.reg.index(), write)),
    );
    let reads = Groups::new(states.len(), reads.iter().map(|&read| (read.reg.index(), read)));
    let mut walker = Walker::new(body, graph, numbers);
    for reg in (0..states.len()).filter(|&reg| needs_walk[reg]) {
        walker.connect(body, undefs[reg], &writes[reg], &reads[reg]);
    }
}

impl Scanner<'_> {
    fn scan(&mut self, block: u32) {
        let region = self.body.blocks[block as usize];
        self.write(self.body.regions[region].inputs, block);
        let mut next = self.body.regions[region].first;
        while let Some(node) = next {
            let def = &self.body.nodes[node];
            let (op, inputs, outputs) = (def.op, def.inputs, def.outputs);
            next = def.next;
            self.read(inputs, block);
            if let Op::Select(_) = op {
                // An arm holds a guarded instruction or a jump, and writes only through the outputs of its `Select`.
                for arm in self.body.at(node).region_handles() {
                    if let Some(inner) = self.body.regions[arm].first {
                        self.read(self.body.nodes[inner].inputs, block);
                    }
                    self.read(self.body.regions[arm].outputs, block);
                }
            }
            self.write(outputs, block);
        }
    }

    #[inline]
    fn read(&mut self, list: List, block: u32) {
        for place in list.range() {
            let def = &self.body.values[self.body.pool[place]];
            let (Origin::Undef, Some(reg)) = (def.origin, def.reg) else { continue };
            match self.writes.get(self.states[reg.index()].last_write as usize) {
                Some(write) if write.block == block => self.body.pool[place] = write.value,
                _ => self.reads.push(Read { reg, block, place: place as u32 }),
            }
        }
    }

    #[inline]
    fn write(&mut self, list: List, block: u32) {
        for &value in self.body.pool.get(list) {
            let reg = self.body.values[value].reg.expect("each lowered value has a register");
            let state = &mut self.states[reg.index()];
            match self.writes.get_mut(state.last_write as usize) {
                Some(write) if write.block == block => write.value = value,
                earlier => {
                    let is_written_once = earlier.is_none();
                    *state = RegState { is_written_once, last_write: self.writes.len() as u32 };
                    self.writes.push(Write { reg, block, value });
                }
            }
        }
    }
}

/// What is known of one register in one block. It is current if `undef` is that register's.
#[derive(Copy, Clone, Default)]
struct BlockState {
    undef: Option<Value>,
    is_live_in: bool,
    at_entry: Option<Value>,
    written: Option<Value>,
}

struct Walker<'g> {
    graph: &'g Graph,
    loops: Loops,
    /// For each header, whether its loop or one inside it is irreducible, and so gives every live register an input.
    holds_irreducible: Vec<bool>,
    /// For each block, the position at which the outermost loop around it starts, or else its own.
    earliest_reachable: Vec<u32>,
    /// For each block, the jumps to it with the blocks that they end.
    entries: Groups<(u32, Node)>,
    states: Vec<BlockState>,
    stack: Vec<u32>,
    live: Vec<u32>,
    write_positions: Vec<u32>,
}

impl<'g> Walker<'g> {
    fn new(body: &FuncBody, graph: &'g Graph, numbers: &EntityMap<Region, u32>) -> Self {
        let loops = Loops::new(graph);
        let mut earliest_reachable = loops.position.clone();
        let mut entries = Vec::new();
        for &block in &graph.reverse_postorder {
            if let Some(&outer) = earliest_reachable.get(loops.outer[block as usize] as usize) {
                earliest_reachable[block as usize] = outer;
            }
            entries.extend(
                body.at(body.blocks[block as usize])
                    .gotos()
                    .map(|(goto, target)| (numbers[target] as usize, (block, goto))),
            );
        }
        let mut holds_irreducible = loops.is_irreducible.clone();
        for &block in graph.reverse_postorder.iter().rev() {
            if holds_irreducible[block as usize] && loops.outer[block as usize] != NONE {
                holds_irreducible[loops.outer[block as usize] as usize] = true;
            }
        }
        let (entries, states) =
            (Groups::new(graph.len(), entries.into_iter()), vec![BlockState::default(); graph.len()]);
        Self {
            graph,
            loops,
            holds_irreducible,
            earliest_reachable,
            entries,
            states,
            stack: Vec::new(),
            live: Vec::new(),
            write_positions: Vec::new(),
        }
    }

    fn state(&mut self, block: u32, undef: Value) -> &mut BlockState {
        let state = &mut self.states[block as usize];
        if state.undef != Some(undef) {
            *state = BlockState { undef: Some(undef), ..BlockState::default() };
        }
        state
    }

    fn at_exit(&self, block: u32, undef: Value) -> Value {
        let state = &self.states[block as usize];
        state.written.or(state.at_entry).unwrap_or(undef)
    }

    fn connect(&mut self, body: &mut FuncBody, undef: Value, writes: &[Write], reads: &[Read]) {
        let graph = self.graph;
        writes.iter().for_each(|write| self.state(write.block, undef).written = Some(write.value));
        self.write_positions.clear();
        self.write_positions.extend(writes.iter().map(|write| self.loops.position[write.block as usize]));
        self.write_positions.sort_unstable();
        // No write reaches a block before this, so the walk need not go on to the entry.
        let floor =
            writes.iter().map(|write| self.earliest_reachable[write.block as usize]).min().unwrap_or(NONE);

        self.live.clear();
        self.stack.extend(reads.iter().map(|read| read.block));
        while let Some(block) = self.stack.pop() {
            if std::mem::replace(&mut self.state(block, undef).is_live_in, true)
                || self.loops.position[block as usize] < floor
            {
                continue;
            }
            self.live.push(block);
            for &before in graph.predecessors(block) {
                if self.state(before, undef).written.is_none() {
                    self.stack.push(before);
                }
            }
        }
        self.live.sort_unstable_by_key(|&block| self.loops.position[block as usize]);

        let register = body.values[undef];
        for index in 0..self.live.len() {
            let block = self.live[index];
            let mut arriving = graph
                .predecessors(block)
                .iter()
                .filter(|&&before| !self.loops.is_back_edge(before, block))
                .map(|&before| self.at_exit(before, undef));
            let first = arriving.next().unwrap_or(undef);
            let value = if arriving.all(|other| other == first) && !self.may_change_in_loop(block) {
                first
            } else {
                self.stack.push(block);
                body.push_region_input(body.blocks[block as usize], register.ty, register.reg)
            };
            self.states[block as usize].at_entry = Some(value);
        }
        for read in reads {
            body.pool[read.place as usize] = self.states[read.block as usize].at_entry.unwrap_or(undef);
        }
        // Adding to a list may move it, but no read is in the list of a jump.
        while let Some(block) = self.stack.pop() {
            self.entries[block as usize]
                .iter()
                .for_each(|&(before, goto)| body.push_node_input(goto, self.at_exit(before, undef)));
        }
    }

    /// Whether `block` heads a loop whose back edges may bring another value than its entry does.
    fn may_change_in_loop(&self, block: u32) -> bool {
        if !self.loops.is_header(block) {
            return false;
        }
        let extent = self.loops.extent(block);
        let first_inside = self.write_positions.partition_point(|&position| position < extent.start);
        self.holds_irreducible[block as usize]
            || self.write_positions.get(first_inside).is_some_and(|position| extent.contains(position))
    }
}
