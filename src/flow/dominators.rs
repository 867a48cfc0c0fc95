//! Dominators, by the simple form of Lengauer and Tarjan's algorithm (1979): O(E log V) on any graph.
//!
//! The usual iterative algorithm is quadratic on a chain of early exits, which real kernels have.

use super::{Graph, NONE};

#[derive(Clone, Debug)]
pub(crate) struct Dominators {
    /// [`NONE`] for the entry and for what is unreachable.
    immediate: Vec<u32>,
    /// Where each vertex's subtree starts in a preorder of the dominator tree, and its size.
    subtrees: Vec<(u32, u32)>,
}

/// A vertex of the forest that the algorithm grows. All fields are preorder numbers.
#[derive(Copy, Clone)]
struct Link {
    semi: u32,
    ancestor: u32,
    /// The vertex with the least `semi` on the way up to `ancestor`.
    best: u32,
}

impl Dominators {
    pub fn new(graph: &Graph) -> Self {
        let count = graph.preorder.len();
        let mut links: Vec<_> =
            (0..count as u32).map(|number| Link { semi: number, ancestor: NONE, best: number }).collect();
        let mut dominator = vec![0; count];
        let (mut bucket_head, mut bucket_next) = (vec![NONE; count], vec![NONE; count]);
        let mut path = Vec::new();
        for number in (1..count).rev() {
            let vertex = graph.preorder[number];
            for &predecessor in graph.predecessors(vertex) {
                let best = least_semi(&mut links, graph.number[predecessor as usize], &mut path);
                links[number].semi = links[number].semi.min(links[best as usize].semi);
            }
            bucket_next[number] =
                std::mem::replace(&mut bucket_head[links[number].semi as usize], number as u32);
            let parent = graph.number[graph.tree_parent[vertex as usize] as usize];
            links[number].ancestor = parent;
            let mut waiting = std::mem::replace(&mut bucket_head[parent as usize], NONE);
            while waiting != NONE {
                let best = least_semi(&mut links, waiting, &mut path);
                let is_relative = links[best as usize].semi < links[waiting as usize].semi;
                dominator[waiting as usize] = if is_relative { best } else { parent };
                waiting = bucket_next[waiting as usize];
            }
        }
        let mut immediate = vec![NONE; graph.len()];
        for number in 1..count {
            if dominator[number] != links[number].semi {
                dominator[number] = dominator[dominator[number] as usize];
            }
            immediate[graph.preorder[number] as usize] = graph.preorder[dominator[number] as usize];
        }
        Self { subtrees: number_subtrees(graph, &immediate), immediate }
    }

    #[inline]
    pub fn immediate(&self, vertex: u32) -> u32 {
        self.immediate[vertex as usize]
    }

    /// How many vertices this one dominates, itself included.
    pub fn subtree_size(&self, vertex: u32) -> u32 {
        self.subtrees[vertex as usize].1
    }

    /// Whether every path to `below` goes through `above`. Both are reachable.
    #[inline]
    pub fn dominates(&self, above: u32, below: u32) -> bool {
        let (start, size) = self.subtrees[above as usize];
        (start..start + size).contains(&self.subtrees[below as usize].0)
    }
}

/// The paper's EVAL, which compresses the path as it goes.
fn least_semi(links: &mut [Link], vertex: u32, path: &mut Vec<u32>) -> u32 {
    let mut top = vertex;
    while links[top as usize].ancestor != NONE
        && links[links[top as usize].ancestor as usize].ancestor != NONE
    {
        path.push(top);
        top = links[top as usize].ancestor;
    }
    while let Some(below) = path.pop() {
        let above = links[links[below as usize].ancestor as usize];
        if links[above.best as usize].semi < links[links[below as usize].best as usize].semi {
            links[below as usize].best = above.best;
        }
        links[below as usize].ancestor = above.ancestor;
    }
    links[vertex as usize].best
}

fn number_subtrees(graph: &Graph, immediate: &[u32]) -> Vec<(u32, u32)> {
    let mut subtrees = vec![(0, 1); graph.len()];
    for &vertex in graph.preorder[1..].iter().rev() {
        subtrees[immediate[vertex as usize] as usize].1 += subtrees[vertex as usize].1;
    }
    let mut next_child = vec![1; graph.len()];
    for &vertex in &graph.preorder[1..] {
        let (vertex, parent) = (vertex as usize, immediate[vertex as usize] as usize);
        subtrees[vertex].0 = next_child[parent];
        next_child[parent] += subtrees[vertex].1;
        next_child[vertex] = subtrees[vertex].0 + 1;
    }
    subtrees
}
