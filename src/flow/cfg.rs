//! The control-flow graph of a function in either form, as its threads really take it.
//!
//! Regions are cut into straight blocks. What a region hands on, as outputs or as arguments of a `Goto`, becomes a
//! parallel copy at the end of a block. Then [`thread`](super::thread) removes the tests of selectors.

use std::ops::Range;

use super::{Graph, NONE};
use crate::context::EntityMap;
use crate::ir::hints::Mark;
use crate::ir::{FuncBody, Node, Op, Region, Step, Value};

pub(crate) struct Cfg<'a> {
    /// The entry first. Threading leaves some unreachable.
    pub blocks: Vec<Block<'a>>,
    nodes: Vec<Node>,
    pub(super) targets: Vec<u32>,
    /// The block in which each block of the source starts, where its mark is still there.
    pub source_starts: Vec<u32>,
    /// The blocks that start the function's unreachable code.
    pub detached: Vec<u32>,
}

#[derive(Clone, Default)]
pub(crate) struct Block<'a> {
    /// Instructions, calls, pragmas and marks, and last perhaps an exit.
    pub(super) nodes: Range<u32>,
    /// After the nodes, each destination gets the source at its index. Only in a block that ends in a jump.
    pub destinations: &'a [Value],
    pub sources: &'a [Value],
    pub end: BlockEnd,
    /// The source block that it belongs to or follows, and then its place in the code: where to lay it out.
    pub order: (u32, u32),
}

#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum BlockEnd {
    Jump(u32),
    /// The test of a `Select` or `Loop`, with one target for each arm from `first_target` on.
    Branch {
        node: Node,
        first_target: u32,
        target_count: u32,
    },
    /// Its last node is an exit.
    #[default]
    Exit,
    /// The end of the root region, whose outputs the function returns.
    Return,
}

impl BlockEnd {
    /// The node whose test it is.
    #[inline]
    pub fn branch(self) -> Option<Node> {
        if let Self::Branch { node, .. } = self { Some(node) } else { None }
    }
}

/// Whether the copies on threaded edges matter. In an exact function, each one is from a register to itself.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(crate) enum Copies {
    Kept,
    Ignored,
}

impl<'a> Cfg<'a> {
    pub fn of(cx: &crate::Context, body: &'a FuncBody, copies: Copies) -> Self {
        let cfg = Self {
            blocks: Vec::with_capacity(2 * body.regions.len()),
            nodes: Vec::with_capacity(body.nodes.len()),
            targets: Vec::new(),
            source_starts: vec![NONE; body.hints.blocks.len()],
            detached: Vec::new(),
        };
        let mut cutter = Cutter {
            body,
            cfg,
            current: 0,
            source_block: 0,
            starts: EntityMap::with_len(body.regions.len()),
            joins: Vec::new(),
            source_jumps: Vec::new(),
            placed: 0,
        };
        for &block in body.blocks.iter().chain(&body.hints.unreachable) {
            cutter.starts[block] = cutter.new_block();
        }
        for &block in body.blocks.iter().chain(&body.hints.unreachable) {
            body.at(block).walk_with_marks().for_each(|step| cutter.step(step));
        }
        let Cutter { mut cfg, starts, source_jumps, .. } = cutter;
        for (block, source_block) in source_jumps {
            cfg.blocks[block as usize].end = BlockEnd::Jump(cfg.source_starts[source_block as usize]);
        }
        cfg.detached.extend(body.hints.unreachable.iter().map(|&block| starts[block]));
        super::thread::thread_selectors(cx, body, &mut cfg, copies);
        cfg
    }

    #[inline]
    pub fn nodes(&self, block: u32) -> &[Node] {
        let Range { start, end } = self.blocks[block as usize].nodes;
        &self.nodes[start as usize..end as usize]
    }

    #[inline]
    pub fn successors(&self, block: u32) -> &[u32] {
        match &self.blocks[block as usize].end {
            BlockEnd::Jump(target) => std::slice::from_ref(target),
            &BlockEnd::Branch { first_target, target_count, .. } => {
                &self.targets[first_target as usize..][..target_count as usize]
            }
            BlockEnd::Exit | BlockEnd::Return => &[],
        }
    }

    #[inline]
    pub fn successors_mut(&mut self, block: u32) -> &mut [u32] {
        match &mut self.blocks[block as usize].end {
            BlockEnd::Jump(target) => std::slice::from_mut(target),
            &mut BlockEnd::Branch { first_target, target_count, .. } => {
                &mut self.targets[first_target as usize..][..target_count as usize]
            }
            BlockEnd::Exit | BlockEnd::Return => &mut [],
        }
    }

    /// The node whose test ends a block, if that has two arms, and where they lead.
    #[inline]
    pub fn two_way_branch(&self, block: u32) -> Option<(Node, [u32; 2])> {
        self.blocks[block as usize].end.branch().zip(self.successors(block).try_into().ok())
    }

    /// How many edges from `blocks` lead to each block.
    pub fn entry_counts(&self, blocks: &[u32]) -> Vec<u32> {
        let mut counts = vec![0; self.blocks.len()];
        blocks.iter().flat_map(|&block| self.successors(block)).for_each(|&next| counts[next as usize] += 1);
        counts
    }

    /// The graph of the edges that start at `blocks`, in that order.
    pub fn graph(&self, blocks: impl Iterator<Item = u32>) -> Graph {
        let edges = blocks.flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)));
        Graph::new(self.blocks.len(), &edges.collect::<Vec<_>>())
    }

    /// The blocks that the entry or one of `roots` leads to, in the order of their layout.
    pub fn reachable(&self, roots: &[u32]) -> Vec<u32> {
        let mut is_seen = vec![false; self.blocks.len()];
        let mut stack: Vec<u32> = roots.iter().copied().chain([0]).collect();
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut is_seen[block as usize], true) {
                stack.extend(self.successors(block));
            }
        }
        let mut blocks: Vec<u32> =
            (0..self.blocks.len() as u32).filter(|&block| is_seen[block as usize]).collect();
        // The entry stays first, even where a pass has moved a later block's mark to the top.
        blocks[1..].sort_by_key(|&block| self.blocks[block as usize].order);
        blocks
    }
}

/// Cuts regions into blocks, in one walk.
struct Cutter<'a> {
    body: &'a FuncBody,
    cfg: Cfg<'a>,
    /// The block that is being filled; [`NONE`] after one has ended, until the next node or region.
    current: u32,
    source_block: u32,
    placed: u32,
    starts: EntityMap<Region, u32>,
    /// For each `Select` and `Loop` that the walk is in, the block after it.
    joins: Vec<u32>,
    source_jumps: Vec<(u32, u32)>,
}

impl<'a> Cutter<'a> {
    #[inline]
    fn step(&mut self, step: Step) {
        let body = self.body;
        match step {
            Step::EnterRegion(region) => self.start(self.starts[region]),
            Step::EnterNode(node) => self.node(node),
            Step::LeaveRegion(_) if self.current == NONE => {}
            Step::LeaveRegion(region) => {
                let outputs = body.at(region).outputs();
                let Some(owner) = body.at(region).parent() else { return self.end(BlockEnd::Return) };
                let join = *self.joins.last().expect("the walk is inside the region's node");
                if matches!(owner.op(), Op::Select(_)) {
                    return self.jump(join, owner.outputs(), outputs);
                }
                let (again, done) = (self.new_block(), self.new_block());
                self.branch(owner.handle(), [again, done].into_iter());
                let (next, results) = outputs[1..].split_at(owner.inputs().len());
                self.start(again);
                self.jump(self.starts[region], body.at(region).inputs(), next);
                self.start(done);
                self.jump(join, owner.outputs(), results);
            }
            Step::LeaveNode(_) => {
                let join = self.joins.pop().expect("the walk entered this node");
                self.start(join);
            }
        }
    }

    #[inline]
    fn node(&mut self, node: Node) {
        let at = self.body.at(node);
        if self.current == NONE {
            let unreachable = self.new_block();
            self.start(unreachable);
        }
        match at.op() {
            Op::Select(_) => {
                let first = self.cfg.blocks.len() as u32;
                at.region_handles().for_each(|arm| self.starts[arm] = self.new_block());
                self.branch(node, first..self.cfg.blocks.len() as u32);
                let join = self.new_block();
                self.joins.push(join);
            }
            Op::Loop(_) => {
                let (region, header, join) = (at.region(0), self.new_block(), self.new_block());
                self.starts[region] = header;
                self.jump(header, self.body.at(region).inputs(), at.inputs());
                self.joins.push(join);
            }
            Op::Goto(target) => self.jump(self.starts[target], self.body.at(target).inputs(), at.inputs()),
            Op::Mark(Mark::Goto(source_block)) => {
                self.source_jumps.push((self.current, source_block));
                self.end(BlockEnd::Exit);
            }
            Op::Mark(Mark::Block(source_block)) => {
                self.source_block = source_block;
                self.start_afresh();
                self.cfg.blocks[self.current as usize].order.0 = source_block;
                self.cfg.source_starts[source_block as usize] = self.current;
                self.cfg.nodes.push(node);
            }
            Op::Exit(..) => {
                self.cfg.nodes.push(node);
                self.end(BlockEnd::Exit);
            }
            _ => self.cfg.nodes.push(node),
        }
    }

    fn new_block(&mut self) -> u32 {
        self.cfg.blocks.push(Block::default());
        self.cfg.blocks.len() as u32 - 1
    }

    fn start(&mut self, block: u32) {
        self.current = block;
        self.placed += 1;
        let block = &mut self.cfg.blocks[block as usize];
        block.nodes.start = self.cfg.nodes.len() as u32;
        block.order = (self.source_block, self.placed);
    }

    /// Goes on in a block that has no nodes yet.
    fn start_afresh(&mut self) {
        if self.cfg.blocks[self.current as usize].nodes.start as usize != self.cfg.nodes.len() {
            let next = self.new_block();
            self.end(BlockEnd::Jump(next));
            self.start(next);
        }
    }

    fn end(&mut self, end: BlockEnd) {
        let block = &mut self.cfg.blocks[std::mem::replace(&mut self.current, NONE) as usize];
        (block.nodes.end, block.end) = (self.cfg.nodes.len() as u32, end);
    }

    fn jump(&mut self, target: u32, destinations: &'a [Value], sources: &'a [Value]) {
        let block = &mut self.cfg.blocks[self.current as usize];
        (block.destinations, block.sources) = (destinations, sources);
        self.end(BlockEnd::Jump(target));
    }

    fn branch(&mut self, node: Node, targets: impl ExactSizeIterator<Item = u32>) {
        // Threading copies the test of a selector, and must not copy code with it.
        if self.body.at(self.body.at(node).condition()).ty() == crate::ir::Type::Selector {
            self.start_afresh();
        }
        self.end(BlockEnd::Branch {
            node,
            first_target: self.cfg.targets.len() as u32,
            target_count: targets.len() as u32,
        });
        self.cfg.targets.extend(targets);
    }
}
