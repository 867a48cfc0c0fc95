//! A directed graph over dense numbers, entered at vertex 0.

use crate::context::EntityMap;
use crate::groups::Groups;
use crate::ir::FuncBody;

/// In place of a vertex.
pub(crate) const NONE: u32 = u32::MAX;

/// Only the edges that start at a reachable vertex count as predecessors.
pub(crate) struct Graph {
    successors: Groups<u32>,
    predecessors: Groups<u32>,
    /// The reachable vertices in depth-first preorder.
    pub preorder: Vec<u32>,
    /// The reachable vertices, each before its successors except along back edges.
    pub reverse_postorder: Vec<u32>,
    /// Each vertex's index in `preorder`, or [`NONE`].
    pub number: Vec<u32>,
    /// Each vertex's parent in the depth-first tree.
    pub tree_parent: Vec<u32>,
    /// The number just past each vertex's descendants.
    tree_end: Vec<u32>,
}

impl Graph {
    /// A vertex's first successor comes first in reverse postorder, where it can.
    pub fn new(vertex_count: usize, edges: &[(u32, u32)]) -> Self {
        let successors = Groups::new(vertex_count, edges.iter().map(|&(from, to)| (from as usize, to)));
        let mut number = vec![NONE; vertex_count];
        let (mut tree_parent, mut tree_end) = (number.clone(), number.clone());
        let [mut preorder, mut postorder] = [vertex_count; 2].map(Vec::with_capacity);
        number[0] = 0;
        preorder.push(0);
        let mut stack = vec![(0, successors[0].len() as u32)];
        while let Some((vertex, left)) = stack.last_mut() {
            let vertex = *vertex;
            if *left == 0 {
                tree_end[vertex as usize] = preorder.len() as u32;
                postorder.push(vertex);
                stack.pop();
                continue;
            }
            *left -= 1;
            let next = successors[vertex as usize][*left as usize];
            if number[next as usize] == NONE {
                number[next as usize] = preorder.len() as u32;
                tree_parent[next as usize] = vertex;
                preorder.push(next);
                stack.push((next, successors[next as usize].len() as u32));
            }
        }
        postorder.reverse();
        let reverse_postorder = postorder;
        let live_edges = edges.iter().filter(|&&(from, _)| number[from as usize] != NONE);
        let predecessors = Groups::new(vertex_count, live_edges.map(|&(from, to)| (to as usize, from)));
        Self { successors, predecessors, preorder, reverse_postorder, number, tree_parent, tree_end }
    }

    /// The graph of a function's blocks, numbered as in [`FuncBody::blocks`], and each block's number.
    /// Every `Goto` has to lead to one of them.
    pub fn of_blocks(body: &FuncBody) -> (Self, EntityMap<crate::ir::Region, u32>) {
        let mut numbers = EntityMap::with_len(body.regions.len());
        (0..).zip(&body.blocks).for_each(|(number, &block)| numbers[block] = number);
        let mut edges = Vec::with_capacity(2 * body.blocks.len());
        for (from, &block) in (0..).zip(&body.blocks) {
            body.at(block).for_each_goto(|_, target| edges.push((from, numbers[target])));
        }
        (Self::new(body.blocks.len(), &edges), numbers)
    }

    pub fn len(&self) -> usize {
        self.number.len()
    }

    #[inline]
    pub fn successors(&self, vertex: u32) -> &[u32] {
        &self.successors[vertex as usize]
    }

    /// One for each edge.
    #[inline]
    pub fn predecessors(&self, vertex: u32) -> &[u32] {
        &self.predecessors[vertex as usize]
    }

    #[inline]
    pub fn is_reachable(&self, vertex: u32) -> bool {
        self.number[vertex as usize] != NONE
    }

    /// Whether `vertex` is `ancestor`, or below it in the depth-first tree.
    #[inline]
    pub fn is_descendant(&self, vertex: u32, ancestor: u32) -> bool {
        (self.number[ancestor as usize]..self.tree_end[ancestor as usize])
            .contains(&self.number[vertex as usize])
    }
}
