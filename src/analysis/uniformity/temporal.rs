//! Temporal divergence inside a `Loop`: the nodes at which threads of different iterations can meet.
//!
//! Threads keep in step in the loops of the lifted code, which are those of the threaded graph. Code in a `Loop`
//! from which no thread repeats is outside those. Where the two kinds of loop do not pair up, as when one is
//! irreducible or two share a header, every node of the nest counts.

use rustc_hash::FxHashMap;

use super::{Divergence, Uniform};
use crate::analysis::info::BodyInfo;
use crate::flow::{BlockEnd, Cfg, Copies, Loops, NONE};
use crate::ir::{EntityMap, Node, Step, Value};

/// The loop nests that have such nodes. There, a value of the nest is no more uniform than the nest's branches.
#[derive(Clone, Debug, Default)]
pub(super) struct Temporal {
    mixes_iterations: EntityMap<Node, bool>,
    /// The outermost loop around each node of those nests.
    nests: EntityMap<Node, Option<Node>>,
    is_made_in_nest: EntityMap<Value, bool>,
    /// The least uniform branch of each nest.
    weakest: FxHashMap<Node, Divergence>,
}

impl Temporal {
    /// The least uniform branch that can bring threads with different instances of `value` to `node`.
    pub fn at(&self, value: Value, node: Node) -> Option<Divergence> {
        let nest = self.nests[node].filter(|_| self.mixes_iterations[node] && self.is_made_in_nest[value])?;
        self.weakest.get(&nest).copied()
    }

    /// Notes how uniform a branch is, and gives its nest if that has no weaker one.
    pub fn note(&mut self, branch: Node, uniform: Uniform) -> Option<Node> {
        let nest = self.nests[branch]?;
        (uniform < self.weakest.get(&nest).map_or(Uniform::InBlock, |it| it.uniform)).then(|| {
            self.weakest.insert(nest, Divergence { uniform, branch });
            nest
        })
    }

    fn add_nest(&mut self, info: &BodyInfo<'_>, nest: Node, mixes_everywhere: bool) {
        if !mixes_everywhere && !info.body.at(nest).subtree().any(|node| self.mixes_iterations[node.handle()])
        {
            return;
        }
        for node in info.body.at(nest).subtree() {
            self.nests[node.handle()] = Some(nest);
            self.mixes_iterations[node.handle()] |= mixes_everywhere;
            let outputs = node.outputs().iter().filter(|_| node.handle() != nest);
            let made = outputs.chain(node.regions().flat_map(|region| region.inputs()));
            made.for_each(|&value| self.is_made_in_nest[value] = true);
        }
    }
}

pub(super) fn find(info: &BodyInfo<'_>) -> Temporal {
    let (mut found, is_loop) = (Temporal::default(), |node: Node| info.body.at(node).as_loop().is_some());
    if !info.body.nodes().any(|node| is_loop(node.handle())) {
        return found;
    }
    let cfg = Cfg::of(info.cx, info.body, Copies::Kept);
    let graph = cfg.graph(0..cfg.blocks.len() as u32);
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
    for step in info.body.walk() {
        match step {
            Step::EnterNode(node) => {
                (depth, unpaired) = (depth + u32::from(is_loop(node)), unpaired + i64::from(is_loop(node)));
                let Some(block) = blocks[node].filter(|_| depth > 0) else { continue };
                if depths[block as usize] != depth {
                    found.mixes_iterations[node] = true;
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
                if depth == 0 {
                    found.add_nest(info, node, unpaired != 0 || is_irreducible);
                    (unpaired, is_irreducible) = (0, false);
                }
            }
            _ => {}
        }
    }
    found
}
