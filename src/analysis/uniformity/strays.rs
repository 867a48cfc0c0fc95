//! Finds the nodes at which threads of different rounds of a `Loop` can meet.
//!
//! Threads keep in step round the loops of the lifted code, which are those of the threaded graph. Code in a `Loop`
//! from which no thread repeats is outside those. Where the two kinds of loop do not pair up, as when one is
//! irreducible or two share a header, every node of the nest counts.

use crate::analysis::outline::Outline;
use crate::context::EntityMap;
use crate::flow::{BlockEnd, Graph, Loops, NONE};
use crate::ir::{Node, Op, Step};

pub(super) fn find(outline: &Outline<'_>) -> EntityMap<Node, bool> {
    let mut is_stray = EntityMap::new();
    let is_loop = |node: Node| matches!(outline.body.at(node).op(), Op::Loop(_));
    let Some(cfg) = &outline.cfg else { return is_stray };
    let edges =
        (0..cfg.blocks.len() as u32).flat_map(|from| cfg.successors(from).iter().map(move |&to| (from, to)));
    let graph = Graph::new(cfg.blocks.len(), &edges.collect::<Vec<_>>());
    let loops = Loops::new(&graph);
    let (mut depths, mut blocks) = (vec![0u32; graph.len()], EntityMap::<Node, Option<u32>>::new());
    for &block in &graph.reverse_postorder {
        let outer = depths.get(loops.outer[block as usize] as usize).copied().unwrap_or(0);
        depths[block as usize] = outer + u32::from(loops.is_header(block));
        cfg.nodes(block).iter().for_each(|&node| blocks[node] = Some(block));
        if let BlockEnd::Branch { node, .. } = cfg.blocks[block as usize].end {
            blocks[node] = Some(block);
        }
    }

    let mut is_counted = vec![false; graph.len()];
    // For the current nest: its `Loop`s less the graph's loops, and whether one of those is irreducible.
    let (mut depth, mut unpaired, mut is_irreducible) = (0, 0i64, false);
    for &step in &outline.steps {
        match step {
            Step::EnterNode(node) => {
                (depth, unpaired) = (depth + u32::from(is_loop(node)), unpaired + i64::from(is_loop(node)));
                let Some(block) = blocks[node].filter(|_| depth > 0) else { continue };
                if depths[block as usize] != depth {
                    is_stray[node] = true;
                }
                let mut header = loops.around(block).next().unwrap_or(NONE);
                while header != NONE && !std::mem::replace(&mut is_counted[header as usize], true) {
                    (unpaired, is_irreducible) =
                        (unpaired - 1, is_irreducible | loops.is_irreducible[header as usize]);
                    header = loops.outer[header as usize];
                }
            }
            Step::LeaveNode(node) if is_loop(node) => {
                depth -= 1;
                if depth == 0 && (std::mem::take(&mut unpaired) != 0) | std::mem::take(&mut is_irreducible) {
                    outline.nodes_in(node).for_each(|inner| is_stray[inner] = true);
                }
            }
            _ => {}
        }
    }
    is_stray
}
