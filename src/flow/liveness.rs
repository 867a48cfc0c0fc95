//! Where each variable is live, on the threaded graph.
//!
//! That graph is no longer in SSA form: clones of glue copy to the same variable. A copy counts as a use only if
//! its destination is live, or values that went different ways would seem to be live together.
//! Each variable is followed back from its uses, so the time is the sum of the blocks that each is live in.

use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{BlockEnd, Cfg, NONE};
use crate::Context;
use crate::context::Sealed;
use crate::groups::Groups;
use crate::ir::{At, Exit, FuncBody, Node, Origin, Value};

/// What needs a register: a value, by its index, or after all values one of the function's `.reg` results.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Variable(pub u32);

impl From<Value> for Variable {
    fn from(value: Value) -> Self {
        Self(value.index() as u32)
    }
}

impl Variable {
    pub fn result(body: &FuncBody, index: usize) -> Self {
        Self((body.values.len() + index) as u32)
    }

    /// The copies that come just before a node: into the registers that it updates, or that it returns.
    pub fn copies_before(
        cx: &Context,
        body: &FuncBody,
        node: At<'_, Node>,
    ) -> impl Iterator<Item = (Self, Value)> {
        let returned = if node.exit() == Some(Exit::Return) { node.inputs() } else { &[] };
        let ties =
            node.ties(cx).map(move |(input, output)| (node.outputs()[output].into(), node.inputs()[input]));
        ties.chain(Self::result_copies(body, returned))
    }

    pub fn result_copies(body: &FuncBody, values: &[Value]) -> impl Iterator<Item = (Self, Value)> {
        values.iter().enumerate().map(|(index, &value)| (Self::result(body, index), value))
    }
}

/// Half-open ranges of points, sorted and apart.
pub(crate) type Ranges = SmallVec<[(u32, u32); 1]>;

pub(crate) struct Liveness {
    pub ranges: Vec<Ranges>,
    /// The copies at the ends of blocks whose destinations are read: block, destination and source.
    pub copies: Vec<(u32, Value, Value)>,
    /// The first point of each block, and the one after its last.
    pub extents: Vec<(u32, u32)>,
}

// Each node, and the end of each block, takes four points.
const COPY_READ: u32 = 0;
const COPY_WRITE: u32 = 1;
const READ: u32 = 2;
const WRITE: u32 = 3;
const POINTS: u32 = 4;

#[derive(Copy, Clone)]
struct VariableInfo {
    /// The point at which a node or the function's entry writes it, or else the last copy to it.
    written_at: u32,
    /// Its index among the destinations of the copies that write it, if copies do.
    copy_index: u32,
    /// The last of the reads that have not been followed yet.
    last_read: u32,
}

#[derive(Copy, Clone)]
struct Read {
    block: u32,
    point: u32,
    previous: u32,
}

struct Solver<'a> {
    body: &'a FuncBody,
    cfg: &'a Cfg<'a>,
    variables: Vec<VariableInfo>,
    reads: Vec<Read>,
    /// Latest first, so that most variables are followed once, after all copies from them are known.
    waiting: BinaryHeap<(u32, Variable)>,
    seen_copies: FxHashSet<(u32, Value)>,
    result: Liveness,
}

impl Liveness {
    /// `blocks` are the reachable ones, in any order; ranges are fewest if it is that of the code.
    pub fn new(cx: &Context, body: &FuncBody, cfg: &Cfg<'_>, blocks: &[u32]) -> Self {
        let count = body.values.len() + body.at(body.root()).outputs().len();
        let mut solver = Solver {
            body,
            cfg,
            variables: vec![VariableInfo { written_at: 0, copy_index: NONE, last_read: NONE }; count],
            reads: Vec::new(),
            waiting: BinaryHeap::new(),
            seen_copies: FxHashSet::default(),
            result: Self {
                ranges: vec![Ranges::new(); count],
                copies: Vec::new(),
                extents: vec![(0, 0); cfg.blocks.len()],
            },
        };
        solver.scan(cx, blocks);
        let edges = blocks
            .iter()
            .flat_map(|&block| cfg.successors(block).iter().map(move |&next| (next as usize, block)));
        solver.solve(&Groups::new(cfg.blocks.len(), edges));
        solver.result
    }

    /// The nodes of a block, and last the one whose test ends it, each with the point at which it reads.
    /// It writes at the next one.
    pub fn reads<'a>(&self, cfg: &'a Cfg<'_>, block: u32) -> impl Iterator<Item = (Node, u32)> + 'a {
        let last = self.extents[block as usize].1 - POINTS + READ;
        let first = last - POINTS * cfg.nodes(block).len() as u32;
        let test = if let BlockEnd::Branch { node, .. } = cfg.blocks[block as usize].end {
            Some(node)
        } else {
            None
        };
        cfg.nodes(block).iter().copied().chain(test).zip((first..).step_by(POINTS as usize))
    }
}

impl Solver<'_> {
    /// Numbers the points, and notes each write and each read by a node.
    fn scan(&mut self, cx: &Context, blocks: &[u32]) {
        let (body, cfg) = (self.body, self.cfg);
        let mut point = 0;
        let mut tied = FxHashSet::default();
        // Clones share their lists of destinations, which can be long.
        let mut seen_lists = FxHashSet::default();
        for &block in blocks {
            let start = point;
            if block == 0 {
                body.at(body.root())
                    .inputs()
                    .iter()
                    .for_each(|&param| self.write(param.into(), point, point + 1));
                point += POINTS;
            }
            for &node in cfg.nodes(block) {
                let at = body.at(node);
                at.outputs()
                    .iter()
                    .for_each(|&output| self.write(output.into(), point + WRITE, point + POINTS));
                tied.clear();
                for (to, from) in Variable::copies_before(cx, body, at) {
                    self.write(to, point + COPY_WRITE, point + POINTS);
                    self.read(from, block, point + COPY_READ);
                    tied.insert(from);
                }
                // The node reads any other mention of a tied value from the copy.
                at.inputs()
                    .iter()
                    .filter(|input| !tied.contains(input))
                    .for_each(|&input| self.read(input, block, point + READ));
                point += POINTS;
            }
            let def = &cfg.blocks[block as usize];
            match def.end {
                BlockEnd::Branch { node, .. } => self.read(body.at(node).condition(), block, point + READ),
                BlockEnd::Return => {
                    Variable::result_copies(body, body.at(body.root()).outputs()).for_each(|(to, from)| {
                        self.write(to, point + WRITE, point + POINTS);
                        self.read(from, block, point + READ);
                    })
                }
                BlockEnd::Jump(_) | BlockEnd::Exit => {}
            }
            if def.destinations.first().is_some_and(|&first| seen_lists.insert(first)) {
                for (index, to) in (0..).zip(def.destinations) {
                    let info = &mut self.variables[to.index()];
                    (info.written_at, info.copy_index) = (point + WRITE, index);
                }
            }
            point += POINTS;
            self.result.extents[block as usize] = (start, point);
        }
        let is_read = (0..).zip(&self.variables).filter(|(_, info)| info.last_read != NONE);
        self.waiting = is_read.map(|(index, info)| (info.written_at, Variable(index))).collect();
    }

    fn write(&mut self, variable: Variable, point: u32, live_until: u32) {
        self.variables[variable.0 as usize].written_at = point;
        let ranges = &mut self.result.ranges[variable.0 as usize];
        if ranges.last().is_some_and(|last| last.1 == live_until) {
            ranges.pop();
        }
        ranges.push((point, live_until));
    }

    fn read(&mut self, value: Value, block: u32, point: u32) {
        if matches!(self.body.at(value).origin(), Origin::Input(_) | Origin::Output(_)) {
            let previous =
                std::mem::replace(&mut self.variables[value.index()].last_read, self.reads.len() as u32);
            self.reads.push(Read { block, point, previous });
        }
    }

    fn solve(&mut self, predecessors: &Groups<u32>) {
        let mut live_in_during = vec![0u32; self.cfg.blocks.len()];
        let mut live_out_during = live_in_during.clone();
        let (mut needs, mut ranges) = (Vec::new(), Vec::<(u32, u32)>::new());
        let mut round = 0;
        while let Some((_, variable)) = self.waiting.pop() {
            round += 1;
            let value = self.body.values.handle(variable.0 as usize);
            let VariableInfo { written_at, copy_index, mut last_read } = self.variables[value.index()];
            self.variables[value.index()].last_read = NONE;
            while let Some(read) = self.reads.get(last_read as usize) {
                needs.push((read.block, read.point + 1));
                last_read = read.previous;
            }
            ranges.extend(self.result.ranges[value.index()].drain(..));
            while let Some((block, until)) = needs.pop() {
                let start = self.result.extents[block as usize].0;
                if copy_index == NONE && (start..until).contains(&written_at) {
                    ranges.push((written_at, until));
                    continue;
                }
                // The walk goes backwards, so most blocks extend the last range, and leave little to sort.
                match ranges.last_mut() {
                    Some(last) if last.0 == until => last.0 = start,
                    _ => ranges.push((start, until)),
                }
                if std::mem::replace(&mut live_in_during[block as usize], round) == round {
                    continue;
                }
                for &before in &predecessors[block as usize] {
                    if std::mem::replace(&mut live_out_during[before as usize], round) == round {
                        continue;
                    }
                    let end = self.result.extents[before as usize].1;
                    if self.cfg.blocks[before as usize].destinations.get(copy_index as usize) == Some(&value)
                    {
                        ranges.push((end - POINTS + WRITE, end));
                        self.keep_copy(before, value, copy_index);
                    } else {
                        needs.push((before, end));
                    }
                }
            }
            ranges.sort_unstable();
            ranges.dedup_by(|next, last| {
                let touches = next.0 <= last.1;
                last.1 = if touches { last.1.max(next.1) } else { last.1 };
                touches
            });
            self.result.ranges[value.index()].extend(ranges.drain(..));
        }
    }

    fn keep_copy(&mut self, block: u32, to: Value, index: u32) {
        if !self.seen_copies.insert((block, to)) {
            return;
        }
        let from = self.cfg.blocks[block as usize].sources[index as usize];
        self.result.copies.push((block, to, from));
        let was_waiting = self.variables[from.index()].last_read != NONE;
        self.read(from, block, self.result.extents[block as usize].1 - POINTS + READ);
        if !was_waiting && self.variables[from.index()].last_read != NONE {
            self.waiting.push((self.variables[from.index()].written_at, from.into()));
        }
    }
}
