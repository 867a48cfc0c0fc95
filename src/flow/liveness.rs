//! Where each variable is live, on the threaded graph.
//!
//! That graph is no longer in SSA form: clones of glue copy to the same variable. A copy counts as a use only if
//! its destination is live, or values that went different ways would seem to be live together.
//!
//! Each variable is followed back from its uses. One that is live in a loop which does not write it is live in all of that
//! loop, whose points are one range. The same goes for a chain of [hammocks](super::hammocks). So the time is the sum of
//! the blocks that each is live in, with such a loop or chain as one.

use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::hammocks::hammocks;
use super::{BlockEnd, Cfg, Graph, Loops, NONE};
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
    /// The first point of each block, and the one after its last. The blocks of a loop follow each other.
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
    /// The place of that point's block in the layout.
    place: u32,
    /// The first destination of the parallel copies that write it, and its own index among them, if copies do.
    copied: Option<(Value, u32)>,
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
    /// The place in the layout of the block that is being scanned.
    place: u32,
    reads: Vec<Read>,
    /// Latest first, so that most variables are followed once, after all copies from them are known.
    waiting: BinaryHeap<(u32, u32, Variable)>,
    /// Those that wait from the start, sorted. They are most, and nearly in order already.
    unfollowed: Vec<(u32, u32, Variable)>,
    seen_copies: FxHashSet<(u32, Value)>,
    result: Liveness,
}

impl Liveness {
    /// `blocks` are the reachable ones, in the order of their layout.
    pub fn new(cx: &Context, body: &FuncBody, cfg: &Cfg<'_>, blocks: &[u32]) -> Self {
        let count = body.values.len() + body.at(body.root()).outputs().len();
        let graph = cfg.graph(blocks.iter().copied());
        let loops = Loops::new(&graph);
        let mut order = vec![0; blocks.len()];
        blocks.iter().for_each(|&block| order[loops.position[block as usize] as usize] = block);
        let (mut extents, mut point) = (vec![(0, 0); cfg.blocks.len()], 0);
        for &block in &order {
            // The entry starts by writing the parameters.
            let end = point + POINTS * (u32::from(block == 0) + cfg.nodes(block).len() as u32 + 1);
            extents[block as usize] = (std::mem::replace(&mut point, end), end);
        }
        let mut solver = Solver {
            body,
            cfg,
            variables: vec![VariableInfo { written_at: 0, place: 0, copied: None, last_read: NONE }; count],
            place: 0,
            reads: Vec::new(),
            waiting: BinaryHeap::new(),
            unfollowed: Vec::new(),
            seen_copies: FxHashSet::default(),
            result: Self { ranges: vec![Ranges::new(); count], copies: Vec::new(), extents },
        };
        solver.scan(cx, blocks);
        solver.solve(&graph, &loops, &order);
        solver.result
    }

    /// The nodes of a block, and last the one whose test ends it, each with the point at which it reads.
    /// It writes at the next one.
    pub fn reads<'a>(&self, cfg: &'a Cfg<'_>, block: u32) -> impl Iterator<Item = (Node, u32)> + 'a {
        let last = self.extents[block as usize].1 - POINTS + READ;
        let first = last - POINTS * cfg.nodes(block).len() as u32;
        let test = cfg.blocks[block as usize].end.branch();
        cfg.nodes(block).iter().copied().chain(test).zip((first..).step_by(POINTS as usize))
    }
}

impl Solver<'_> {
    /// Notes each write and each read by a node.
    fn scan(&mut self, cx: &Context, blocks: &[u32]) {
        let (body, cfg) = (self.body, self.cfg);
        let mut tied = FxHashSet::default();
        // Clones share their lists of destinations, which can be long.
        let mut seen_lists = FxHashSet::default();
        for (place, &block) in (0..).zip(blocks) {
            let mut point = self.result.extents[block as usize].0;
            self.place = place;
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
                if !tied.is_empty() {
                    tied.clear();
                }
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
            if let Some(&first) = def.destinations.first().filter(|&&first| seen_lists.insert(first)) {
                for (index, to) in (0..).zip(def.destinations) {
                    let info = &mut self.variables[to.index()];
                    (info.written_at, info.place, info.copied) = (point + WRITE, place, Some((first, index)));
                }
            }
        }
        self.result.ranges[body.values.len()..].iter_mut().for_each(|of_result| of_result.sort_unstable());
        let is_read = (0..).zip(&self.variables).filter(|(_, info)| info.last_read != NONE);
        self.unfollowed =
            is_read.map(|(index, info)| (info.place, info.written_at, Variable(index))).collect();
        self.unfollowed.sort();
    }

    fn write(&mut self, variable: Variable, point: u32, live_until: u32) {
        let info = &mut self.variables[variable.0 as usize];
        (info.written_at, info.place) = (point, self.place);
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

    /// `order` has the blocks by their points.
    fn solve(&mut self, graph: &Graph, loops: &Loops, order: &[u32]) {
        // A loop with side entries has more predecessors than those of its header.
        let nest = loops.nest(graph, |header| !loops.is_irreducible[header as usize]);
        let hammocks = hammocks(graph, loops, order);
        let copy_points = order.iter().filter_map(|&block| {
            let first = self.cfg.blocks[block as usize].destinations.first()?;
            Some((first.index(), self.result.extents[block as usize].1 - 1))
        });
        let copy_points = Groups::new(self.variables.len(), copy_points);
        let loop_extent = |extents: &[(u32, u32)], header: u32| {
            let last = order[loops.extent(header).end as usize - 1];
            (extents[header as usize].0, extents[last as usize].1)
        };
        let mut live_in_during = vec![0u32; self.cfg.blocks.len()];
        let mut live_out_during = live_in_during.clone();
        let (mut needs, mut ranges) = (Vec::new(), Vec::<(u32, u32)>::new());
        let mut round = 0;
        while let Some((.., variable)) = self.next_waiting() {
            round += 1;
            let value = self.body.values.handle(variable.0 as usize);
            let VariableInfo { written_at, copied, mut last_read, .. } = self.variables[value.index()];
            let writes =
                copied.map_or(std::slice::from_ref(&written_at), |(first, _)| &copy_points[first.index()]);
            let copy_index = copied.map_or(NONE, |(_, index)| index);
            self.variables[value.index()].last_read = NONE;
            while let Some(read) = self.reads.get(last_read as usize) {
                needs.push((read.block, read.point + 1));
                last_read = read.previous;
            }
            // Most values are read only in the block that writes them.
            if let ([(start, end)], None) = (&mut self.result.ranges[value.index()][..], copied)
                && needs
                    .iter()
                    .all(|&(block, until)| (self.result.extents[block as usize].0..until).contains(start))
            {
                *end = needs.drain(..).fold(*end, |end, (_, until)| end.max(until));
                continue;
            }
            ranges.extend(self.result.ranges[value.index()].drain(..));
            while let Some((inner, until)) = needs.pop() {
                let extents = &self.result.extents;
                let has_no_write = |(start, end)| {
                    writes.get(writes.partition_point(|&at| at < start)).is_none_or(|&at| at >= end)
                };
                let block =
                    nest.highest(inner, |header| header != 0 && has_no_write(loop_extent(extents, header)));
                let (start, until) = if block == inner {
                    (extents[block as usize].0, until)
                } else {
                    loop_extent(extents, block)
                };
                if copy_index == NONE && (start..until).contains(&written_at) {
                    ranges.push((written_at, until));
                    continue;
                }
                let block = hammocks
                    .highest(block, |entry| entry != 0 && has_no_write((extents[entry as usize].0, start)));
                let start = extents[block as usize].0;
                // The walk goes backwards, so most blocks extend the last range, and leave little to sort.
                match ranges.last_mut() {
                    Some(last) if last.0 == until => last.0 = start,
                    _ => ranges.push((start, until)),
                }
                if std::mem::replace(&mut live_in_during[block as usize], round) == round {
                    continue;
                }
                for &before in graph.predecessors(block) {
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

    fn next_waiting(&mut self) -> Option<(u32, u32, Variable)> {
        if self.waiting.peek() > self.unfollowed.last() { self.waiting.pop() } else { self.unfollowed.pop() }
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
            let VariableInfo { place, written_at, .. } = self.variables[from.index()];
            self.waiting.push((place, written_at, from.into()));
        }
    }
}
