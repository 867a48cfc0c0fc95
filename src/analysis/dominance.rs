//! Dominators and post-dominators among the blocks of a function that has not been structurized.

use crate::context::EntityMap;
use crate::flow::{self, Graph};
use crate::ir::{FuncBody, Region, Step};

/// The jumps between the blocks, as edges between vertices. Block `i` is vertex `i + 1`, and 0 is a root of its own.
fn jumps(body: &FuncBody) -> Vec<(u32, u32)> {
    let (graph, _) = Graph::of_blocks(body);
    let from_block = |from: u32| graph.successors(from).iter().map(move |&to| (from + 1, to + 1));
    (0..graph.len() as u32).flat_map(from_block).collect()
}

/// Which blocks a thread has to pass before it gets to another.
///
/// This is for the graph before `structurize`. Afterwards there is one block, and nesting says the same. The methods
/// panic on a region that is not among [`FuncBody::blocks`], as do those of [`PostDominators`].
///
/// ```
/// let text = ".version 8.0 .target sm_80 .address_size 64
///     .func f(.reg .b32 x) { .reg .pred p;
///         setp.eq.u32 p, x, 0; @p bra join;
///         membar.gl;
///         join: ret; }";
/// let module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// let body = module.funcs().find_map(|(_, def)| def.body()).unwrap();
/// let &[first, skipped, join] = body.blocks() else { unreachable!() };
///
/// let dominators = ptxt::analysis::Dominators::of(body);
/// assert_eq!(dominators.immediate(join), Some(first));
/// assert!(!dominators.dominates(skipped, join));
/// assert_eq!(ptxt::analysis::PostDominators::of(body).immediate(first), Some(join));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dominators {
    blocks: Vec<Region>,
    /// `None` for a region that is no block, and 0 for a block that the root does not lead to.
    vertices: EntityMap<Region, Option<u32>>,
    tree: flow::Dominators,
}

impl Dominators {
    /// Finds them in O(n log n) time, in any graph.
    pub fn of(body: &FuncBody) -> Self {
        Self::with_edges(body, &[vec![(0, 1)], jumps(body)].concat())
    }

    fn with_edges(body: &FuncBody, edges: &[(u32, u32)]) -> Self {
        let graph = Graph::new(body.blocks().len() + 1, edges);
        let mut vertices = EntityMap::new();
        for (vertex, &block) in (1..).zip(body.blocks()) {
            vertices[block] = Some(if graph.is_reachable(vertex) { vertex } else { 0 });
        }
        Self { blocks: body.blocks().to_vec(), vertices, tree: flow::Dominators::new(&graph) }
    }

    fn vertex(&self, block: Region) -> u32 {
        self.vertices[block].expect("dominance is among blocks, and a region of a `Select` or `Loop` is none")
    }

    /// The last other block that every path to `block` passes; `None` for the root, and for an unreachable block.
    pub fn immediate(&self, block: Region) -> Option<Region> {
        self.blocks.get(self.tree.immediate(self.vertex(block)).checked_sub(1)? as usize).copied()
    }

    /// Whether `later` is reachable, and only through `earlier`. Each reachable block dominates itself.
    pub fn dominates(&self, earlier: Region, later: Region) -> bool {
        let (earlier, later) = (self.vertex(earlier), self.vertex(later));
        earlier != 0 && later != 0 && self.tree.dominates(earlier, later)
    }
}

/// Which blocks a thread has to pass after another, if it leaves the function. A guarded `ret` or `exit` is a way out.
#[derive(Clone, Debug)]
pub struct PostDominators(Dominators);

impl PostDominators {
    /// Finds them in O(n log n) time, in any graph.
    pub fn of(body: &FuncBody) -> Self {
        let mut edges: Vec<_> = jumps(body).into_iter().map(|(from, to)| (to, from)).collect();
        let is_exit = |step| matches!(step, Step::EnterNode(node) if body.at(node).exit().is_some());
        for (vertex, &block) in (1..).zip(body.blocks()) {
            if body.at(block).gotos().is_empty() || body.at(block).walk().any(is_exit) {
                edges.push((0, vertex));
            }
        }
        Self(Dominators::with_edges(body, &edges))
    }

    /// The first other block on every way out from `block`; `None` if they share none, or there is no way out.
    pub fn immediate(&self, block: Region) -> Option<Region> {
        self.0.immediate(block)
    }

    /// Whether there is a way out from `earlier`, and each passes `later`.
    pub fn post_dominates(&self, later: Region, earlier: Region) -> bool {
        self.0.dominates(later, earlier)
    }
}
