//! Finds the stretches of blocks that a variable is live in as a whole, such as the two sides of an `if`.
//!
//! A *stretch* before a block is a run of the layout that ends just before it, is entered only at its first block, and
//! from all of whose blocks a path leads to it. So what is live into the block, and not written in the stretch, is live
//! throughout. Stretches chain, and a search along the chain passes any number of them in O(log n).

use super::{Ancestors, Graph, Loops};

/// The search for a stretch gives up after this many blocks and inner stretches.
const MOST_STEPS: usize = 32;

/// The tree in which a block's parent starts the shortest stretch before it, or else is the entry.
/// `order` has the blocks by their position in `loops`.
pub(super) fn stretches(graph: &Graph, loops: &Loops, order: &[u32]) -> Ancestors {
    let position = |&block: &u32| loops.position[block as usize] as usize;
    let mut starts: Vec<Option<usize>> = Vec::with_capacity(order.len());
    let shortest = |end: usize, starts: &[Option<usize>]| {
        // The run so far starts at `start`, and has predecessors as far back as `earliest`.
        let (mut start, mut earliest) = (end, end);
        for _ in 0..MOST_STEPS {
            if let Some(&Some(inner)) = starts.get(start) {
                start = inner;
            } else {
                for from in graph.predecessors(order[start]).iter().map(position) {
                    earliest = earliest.min(Some(from).filter(|&from| from < end)?);
                }
                start = start.checked_sub(1)?;
                graph
                    .successors(order[start])
                    .iter()
                    .map(position)
                    .find(|to| (start + 1..=end).contains(to))?;
            }
            if start <= earliest {
                return Some(start);
            }
        }
        None
    };
    for end in 0..order.len() {
        starts.push(shortest(end, &starts));
    }
    Ancestors::new(graph, |_, block| starts[position(&block)].map_or(0, |start| order[start]))
}
