//! Places every block and loop in a tree, and numbers them in the order in which they will be emitted.

use smallvec::SmallVec;

use crate::context::EntityMap;
use crate::flow::{Dominators, Graph, Loops, NONE};
use crate::groups::Groups;
use crate::ir::{At, FuncBody, Region};

/// This many early exits in a row become siblings. Fewer read better as a nest, which needs no selector.
const LONG_CHAIN: u32 = 8;

/// A block, by its index among the function's blocks, or after all blocks a loop.
pub(super) type Item = u32;

#[derive(Clone, Default)]
pub(super) struct ItemInfo {
    /// The loop that it is directly in.
    level: Item,
    loop_depth: u32,
    /// The forward edges that lead to it from items of its level.
    entry_count: u32,
    /// Whether it stands in an arm of its dominator's `Select`, rather than after it.
    pub is_in_arm: bool,
    /// Its number. What is nested in it has the numbers up to `end`; a loop's `end` stands for its back edges.
    pub number: u32,
    pub end: u32,
    /// The greatest number that a jump from it, or from what is nested in it, goes to.
    pub reach: u32,
}

#[derive(Default)]
pub(super) struct LoopInfo {
    pub header: Item,
    pub is_irreducible: bool,
    /// The items in it that a jump from outside enters.
    side_entries: Vec<Item>,
    /// The sources of its back edges.
    latches: SmallVec<[Item; 2]>,
    exit_count: u32,
    /// The source of its last exit.
    last_exiting: Item,
}

pub(super) struct Tree {
    pub blocks: Vec<Region>,
    pub block_items: EntityMap<Region, Item>,
    pub graph: Graph,
    pub items: Vec<ItemInfo>,
    loops: Vec<LoopInfo>,
    /// For each header, the loop that it heads.
    pub loop_of_header: Vec<Item>,
    pub dominators: Dominators,
    /// The items that each one immediately dominates, in an order in which all jumps go forwards.
    children: Groups<Item>,
    forest: Loops,
    /// For each number, how many different targets a thread that passes it can be heading for.
    pub pending_counts: Vec<i32>,
}

impl Tree {
    pub fn of(body: &FuncBody) -> Self {
        let (graph, block_items) = Graph::of_blocks(body);
        let forest = Loops::new(&graph);
        let mut levels = Levels::new(body, &graph, &forest);
        let edges = levels.collapse(&graph, &forest);
        let Levels { items, loops, loop_of_header, order, jumps, .. } = levels;
        let dominators = Dominators::new(&Graph::new(items.len(), &edges));
        let by_dominator = order[1..].iter().map(|&item| (dominators.immediate(item) as usize, item));
        let children = Groups::new(items.len(), by_dominator);
        let blocks = body.blocks.clone();
        let mut tree = Self {
            blocks,
            block_items,
            graph,
            items,
            loops,
            loop_of_header,
            dominators,
            children,
            forest,
            pending_counts: Vec::new(),
        };
        tree.choose_arms(&order, &jumps);
        tree.number_items(&order);
        tree
    }

    pub fn loop_info(&self, item: Item) -> Option<&LoopInfo> {
        self.loops.get((item as usize).checked_sub(self.blocks.len())?)
    }

    pub fn info(&self, item: Item) -> &ItemInfo {
        &self.items[item as usize]
    }

    /// The number that a thread has to get to before a jump is done: for a back edge, the end of the loop.
    pub fn destination(&self, from: Item, to: Item) -> u32 {
        if self.forest.is_back_edge(from, to) {
            self.info(self.loop_of_header[to as usize]).end
        } else {
            self.info(to).number
        }
    }

    /// The block whose branch is both the only back edge and the only exit of a loop.
    pub fn only_latch(&self, info: &LoopInfo) -> Option<Item> {
        let &[latch] = &info.latches[..] else { return None };
        (!info.is_irreducible && info.exit_count == 1 && info.last_exiting == latch).then_some(latch)
    }

    /// The greatest number at which a jump from outside enters a loop.
    pub fn last_entry(&self, info: &LoopInfo) -> u32 {
        info.side_entries.iter().map(|&entry| self.info(entry).number).max().unwrap_or(0)
    }

    /// The items that stand in one region, starting with `roots`.
    pub fn sequence(
        &self,
        roots: impl DoubleEndedIterator<Item = Item>,
        stack: &mut Vec<Item>,
        sequence: &mut Vec<Item>,
    ) {
        stack.extend(roots.rev());
        while let Some(item) = stack.pop() {
            sequence.push(item);
            stack.extend(self.followers(item).rev());
        }
    }

    /// The items that stand directly in a loop or in the arms of a block, and that nothing else there dominates.
    pub fn nested(&self, item: Item) -> impl DoubleEndedIterator<Item = Item> {
        self.children_of(item).filter(move |&child| self.is_nested_in(child, item))
    }

    /// The items that it immediately dominates and that stand after it in its region.
    fn followers(&self, item: Item) -> impl DoubleEndedIterator<Item = Item> {
        self.children_of(item).filter(move |&child| !self.is_nested_in(child, item))
    }

    /// The blocks that a block jumps to. A loop has none of its own.
    fn targets(&self, item: Item) -> &[Item] {
        if self.loop_info(item).is_some() { &[] } else { self.graph.successors(item) }
    }

    fn children_of(&self, item: Item) -> impl DoubleEndedIterator<Item = Item> {
        self.children[item as usize].iter().copied()
    }

    fn is_nested_in(&self, child: Item, parent: Item) -> bool {
        self.info(child).is_in_arm || self.info(child).level == parent
    }

    /// Puts each item that only one branch leads to into that branch's arm, unless it is the code that goes on.
    fn choose_arms(&mut self, order: &[Item], jumps: &[(Item, Item)]) {
        let count = self.items.len();
        let mut depths = vec![0u32; count];
        order[1..]
            .iter()
            .for_each(|&item| depths[item as usize] = depths[self.dominators.immediate(item) as usize] + 1);
        // The least depth of a dominator whose other children the subtree jumps to.
        let mut escapes_to = vec![NONE; count];
        for &(from, to) in jumps {
            escapes_to[from as usize] = escapes_to[from as usize].min(depths[to as usize] - 1);
        }
        // How many early exits follow each other from each item on, and the child with which they go on.
        let (mut chains, mut continuations) = (vec![0u32; count], vec![NONE; count]);
        let mut is_early_exit = vec![false; count];
        for &item in order.iter().rev() {
            let index = item as usize;
            let arm_count = self.targets(item).len();
            for &child in &self.children[index] {
                escapes_to[index] = escapes_to[index].min(escapes_to[child as usize]);
                self.items[child as usize].is_in_arm =
                    arm_count > 1 && self.items[child as usize].entry_count == 1;
            }
            let in_arms = || self.children_of(item).filter(|&child| self.info(child).is_in_arm);
            let escapes = |child: &Item| escapes_to[*child as usize] < depths[*child as usize];
            let follower = self.followers(item).next_back();
            let longest = in_arms().max_by_key(|&child| chains[child as usize]);
            // Arms that only leave the function need not have the others nested beside them.
            let fall_through = match in_arms().filter(escapes).count() {
                _ if in_arms().count() != arm_count => None,
                0 if arm_count == 2 => in_arms().max_by_key(|&child| self.dominators.subtree_size(child)),
                1 => in_arms().find(escapes),
                _ => None,
            };
            is_early_exit[index] = fall_through.is_none() && follower.is_none() && longest.is_some();
            continuations[index] = follower.or(fall_through).or(longest).unwrap_or(NONE);
            chains[index] =
                chains.get(continuations[index] as usize).unwrap_or(&0) + u32::from(is_early_exit[index]);
            if let Some(child) = fall_through {
                self.items[child as usize].is_in_arm = false;
            }
        }
        for &item in order {
            let continuation = continuations[item as usize];
            if chains[item as usize] >= LONG_CHAIN && continuation != NONE {
                chains[continuation as usize] = LONG_CHAIN;
                self.items[continuation as usize].is_in_arm &= !is_early_exit[item as usize];
            }
        }
    }

    fn number_items(&mut self, order: &[Item]) {
        let mut next = 0;
        let mut stack = vec![(0, false)];
        while let Some((item, is_done)) = stack.pop() {
            if is_done {
                next += u32::from(self.loop_info(item).is_some());
                self.items[item as usize].end = next - 1;
                continue;
            }
            self.items[item as usize].number = next;
            next += 1;
            stack.extend(self.followers(item).rev().map(|child| (child, false)));
            stack.push((item, true));
            if self.loop_info(item).is_some() {
                stack.extend(self.nested(item).rev().map(|child| (child, false)));
            }
            let arms = self.targets(item).iter().filter_map(|&target| self.arm_item(item, target));
            stack.extend(arms.rev().map(|child| (child, false)));
        }

        let mut first_jumps = vec![NONE; next as usize];
        let mut subtree_reach = vec![0; self.items.len()];
        for &item in order.iter().rev() {
            let mut reach = self.nested(item).map(|child| subtree_reach[child as usize]).max().unwrap_or(0);
            for destination in self.targets(item).iter().map(|&target| self.destination(item, target)) {
                reach = reach.max(destination);
                let first = &mut first_jumps[destination as usize];
                *first = self.info(item).number.min(*first);
            }
            self.items[item as usize].reach = reach;
            subtree_reach[item as usize] =
                self.children_of(item).map(|child| subtree_reach[child as usize]).fold(reach, u32::max);
        }
        self.pending_counts = vec![0; next as usize];
        for (destination, &first) in first_jumps.iter().enumerate().filter(|(_, first)| **first != NONE) {
            self.pending_counts[first as usize] += 1;
            self.pending_counts[destination] -= 1;
        }
        (1..next as usize).for_each(|number| self.pending_counts[number] += self.pending_counts[number - 1]);
    }

    /// The item that stands in the arm with which `from` jumps to `target`.
    pub fn arm_item(&self, from: Item, target: Item) -> Option<Item> {
        // A jump to a header from outside arrives at its loop.
        let item = Some(self.loop_of_header[target as usize]).filter(|&it| it != NONE).unwrap_or(target);
        (self.info(item).is_in_arm && self.dominators.immediate(item) == from).then_some(item)
    }
}

/// The blocks and loops, each in the loop around it.
struct Levels {
    block_count: usize,
    items: Vec<ItemInfo>,
    loops: Vec<LoopInfo>,
    loop_of_header: Vec<Item>,
    /// The reachable items, each after its dominators and after all that jump forwards to it.
    order: Vec<Item>,
    /// Each jump, from its block to the outermost item that it enters or to the header that it goes back to.
    jumps: Vec<(Item, Item)>,
}

impl Levels {
    fn new(body: &FuncBody, graph: &Graph, forest: &Loops) -> Self {
        let block_count = graph.len();
        let blank = ItemInfo { level: NONE, ..ItemInfo::default() };
        let (mut items, mut loops, mut loop_of_header) =
            (vec![blank; block_count], Vec::new(), vec![NONE; block_count]);
        let mut order = Vec::with_capacity(block_count);
        let inside = |items: &[ItemInfo], level: Item| ItemInfo {
            level,
            loop_depth: items.get(level as usize).map_or(0, |outer| outer.loop_depth + 1),
            ..ItemInfo::default()
        };
        for &block in &graph.reverse_postorder {
            let mut level =
                loop_of_header.get(forest.outer[block as usize] as usize).copied().unwrap_or(NONE);
            if forest.is_header(block) {
                let is_irreducible = forest.is_irreducible[block as usize];
                loops.push(LoopInfo { header: block, is_irreducible, ..LoopInfo::default() });
                items.push(inside(&items, level));
                level = items.len() as u32 - 1;
                loop_of_header[block as usize] = level;
                order.push(level);
            } else if let [from] = *graph.predecessors(block) {
                // A block that only leaves the function stays beside the branch to it, and so needs no way out of a loop.
                let is_exit = body.at(body.blocks[block as usize]).last().and_then(At::exit).is_some();
                let mut others = graph.successors(from).iter().take(2);
                if is_exit && !others.any(|&other| forest.is_back_edge(from, other)) {
                    level = items[from as usize].level;
                }
            }
            items[block as usize] = inside(&items, level);
            order.push(block);
        }
        Self { block_count, items, loops, loop_of_header, order, jumps: Vec::new() }
    }

    /// The acyclic graph of items: each jump at the level of the loop that holds both its ends, and each loop to its entries.
    fn collapse(&mut self, graph: &Graph, forest: &Loops) -> Vec<(Item, Item)> {
        let mut edges: Vec<_> =
            (self.block_count as u32..).zip(&self.loops).map(|(item, info)| (item, info.header)).collect();
        for &from in &graph.preorder {
            for &to in graph.successors(from) {
                let (mut source, mut target) = (from, to);
                while self.items[source as usize].level != self.items[target as usize].level {
                    let (left, entered) = (&self.items[source as usize], &self.items[target as usize]);
                    if left.loop_depth >= entered.loop_depth {
                        source = left.level;
                        let info = &mut self.loops[source as usize - self.block_count];
                        (info.exit_count, info.last_exiting) = (info.exit_count + 1, from);
                    } else {
                        let info = &mut self.loops[entered.level as usize - self.block_count];
                        if target != info.header {
                            info.side_entries.push(target);
                            edges.push((entered.level, target));
                        }
                        target = entered.level;
                    }
                }
                self.jumps.push((from, target));
                if forest.is_back_edge(from, to) {
                    let info = &mut self.loops[self.loop_of_header[to as usize] as usize - self.block_count];
                    info.latches.push(from);
                } else {
                    self.items[target as usize].entry_count += 1;
                    edges.push((source, target));
                }
            }
        }
        edges
    }
}
