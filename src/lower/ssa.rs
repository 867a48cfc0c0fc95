//! Replaces each read of a register by the write that reaches it, adding inputs to blocks where several do.
//!
//! Most reads follow their write in the same block, or read a register whose only write dominates them; those cost
//! O(1). [`Reaching`] connects the others.

use super::reaching::{Reaching, Read, Write};
use crate::context::{EntityMap, Sealed};
use crate::flow::{Dominators, Graph, NONE};
use crate::groups::Groups;
use crate::ir::{At, FuncBody, List, Node, Op, Origin, Region, Type, Value};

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
        let is_dominated = state.is_written_once
            && write.block != read.block
            && dominators.dominates(write.block, read.block);
        if is_dominated {
            body.pool[read.place as usize] = write.value;
        }
        needs_walk[read.reg.index()] |= !is_dominated;
        !is_dominated
    });
    if reads.is_empty() {
        return;
    }

    let writes = Groups::new(
        states.len(),
        writes.iter().filter(|write| needs_walk[write.reg.index()]).map(|&write| (write.reg.index(), write)),
    );
    let reads = Groups::new(states.len(), reads.iter().map(|&read| (read.reg.index(), read)));
    let mut reaching = Reaching::new(body, graph, &dominators, numbers);
    for reg in (0..states.len()).filter(|&reg| needs_walk[reg]) {
        reaching.connect(body, undefs[reg], &writes[reg], &reads[reg]);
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
            self.write(if self.writes_one_predicate_twice(node) { outputs.first() } else { outputs }, block);
        }
    }

    /// ptxas gives the register of `setp p|p` the first result. In a list of results, the last wins.
    #[inline]
    fn writes_one_predicate_twice(&self, node: Node) -> bool {
        let at = self.body.at(node);
        let &[first, second] = at.outputs() else { return false };
        let (first, second) = (self.body.values[first], self.body.values[second]);
        let written_by = at.regions().next().and_then(At::last).unwrap_or(at);
        first.reg == second.reg && first.ty == Type::PRED && matches!(written_by.op(), Op::Inst(_))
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
