//! Hammocks: runs of blocks without loops that all lie on the way from one block to a later one, as the arms of an `if` do.
//!
//! What is live at the end of one, and is not written in it, is live in all of it. Linear.

use super::{Ancestors, Graph, Loops, NONE};

/// The blocks after `entry` up to `last`, by their positions. Only `entry` and they themselves lead to them.
struct Run {
    entry: u32,
    last: u32,
    /// Each of them has a successor up to here.
    exit: u32,
}

/// The tree in which a block's parent starts the shortest hammock that ends at that block, or else is the graph's entry.
/// `order` has the blocks by their [positions](Loops::position).
pub(super) fn hammocks(graph: &Graph, loops: &Loops, order: &[u32]) -> Ancestors {
    let position = |&block: &u32| loops.position[block as usize];
    let (mut parents, mut runs) = (vec![0; graph.len()], Vec::<Run>::new());
    for (last, &block) in (0..).zip(order).skip(1) {
        let sources = graph.predecessors(block).iter().map(position);
        let mut entry = sources.clone().min().unwrap_or(0);
        let mut exit = if sources.max() >= Some(last) { NONE } else { 0 };
        while let Some(run) = runs.pop_if(|run| run.last > entry) {
            (entry, exit) = (entry.min(run.entry), exit.max(run.exit));
        }
        if exit <= last {
            parents[block as usize] = order[entry as usize];
        }
        let next = graph.successors(block).iter().map(position).filter(|&next| next > last).min();
        runs.push(Run { entry, last, exit: exit.max(next.unwrap_or(NONE)) });
    }
    Ancestors::new(graph, |_, block| parents[block as usize])
}
