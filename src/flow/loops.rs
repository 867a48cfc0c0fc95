//! The loop forest, irreducible loops included (Havlak, "Nesting of reducible and irreducible loops", 1997).
//!
//! A loop is named by its header: the block of it that a depth-first search meets first. Every cycle has a back edge
//! to the header of a loop that contains it. Nearly linear; an edge into the middle of d loops costs d.

use std::ops::Range;

use super::{Ancestors, Graph, NONE};

pub(crate) struct Loops {
    /// The header of the innermost loop around each vertex, not counting a loop that the vertex heads.
    pub outer: Vec<u32>,
    /// The number of vertices in the loop that each vertex heads, or 0.
    size: Vec<u32>,
    /// Whether the loop that each vertex heads can be entered elsewhere too.
    pub is_irreducible: Vec<bool>,
    /// Each vertex's place in an order in which only back edges go backwards and every loop is one run.
    pub position: Vec<u32>,
}

impl Loops {
    pub fn new(graph: &Graph) -> Self {
        let count = graph.len();
        let (mut outer, mut size, mut is_irreducible) =
            (vec![NONE; count], vec![0u32; count], vec![false; count]);
        // Union-find: each finished loop stands for all its vertices.
        let mut collapsed: Vec<u32> = (0..count as u32).collect();
        let mut side_entries = rustc_hash::FxHashMap::<u32, Vec<u32>>::default();
        let mut members = Vec::new();
        for &header in graph.preorder.iter().rev() {
            let latches =
                graph.predecessors(header).iter().filter(|&&from| graph.is_descendant(from, header));
            members.extend(latches);
            if members.is_empty() {
                continue;
            }
            let mut total = 1;
            while let Some(member) = members.pop() {
                let member = find(&mut collapsed, member);
                if member == header {
                    continue;
                }
                if !graph.is_descendant(member, header) {
                    is_irreducible[header as usize] = true;
                    side_entries.entry(header).or_default().push(member);
                    continue;
                }
                (collapsed[member as usize], outer[member as usize]) = (header, header);
                total += size[member as usize].max(1);
                members.extend(graph.predecessors(member));
                if is_irreducible[member as usize] {
                    members.extend(side_entries.remove(&member).unwrap_or_default());
                }
            }
            size[header as usize] = total;
        }

        let mut position = vec![NONE; count];
        let mut next_inside = collapsed;
        let mut next_outside = 0;
        for &vertex in &graph.reverse_postorder {
            let vertex = vertex as usize;
            let next = next_inside.get_mut(outer[vertex] as usize).unwrap_or(&mut next_outside);
            position[vertex] = *next;
            *next += size[vertex].max(1);
            next_inside[vertex] = position[vertex] + 1;
        }
        Self { outer, size, is_irreducible, position }
    }

    #[inline]
    pub fn is_header(&self, vertex: u32) -> bool {
        self.size[vertex as usize] != 0
    }

    /// The headers of the loops that `vertex` is in, innermost first.
    pub fn around(&self, vertex: u32) -> impl Iterator<Item = u32> {
        let outer = |vertex: u32| Some(self.outer[vertex as usize]).filter(|&outer| outer != NONE);
        std::iter::successors(Some(vertex), move |&inner| outer(inner)).filter(|&it| self.is_header(it))
    }

    /// The tree in which a vertex's parent heads the innermost loop around it that `counts`, or else is the entry.
    pub fn nest(&self, graph: &Graph, counts: impl Fn(u32) -> bool) -> Ancestors {
        Ancestors::new(graph, |tree, vertex| match self.outer[vertex as usize] {
            NONE => 0,
            outer if counts(outer) => outer,
            outer => tree.parent(outer),
        })
    }

    /// The positions of the loop that `header` heads.
    #[inline]
    pub fn extent(&self, header: u32) -> Range<u32> {
        let start = self.position[header as usize];
        start..start + self.size[header as usize]
    }

    #[inline]
    pub fn is_back_edge(&self, from: u32, to: u32) -> bool {
        self.position[to as usize] <= self.position[from as usize]
    }
}

/// The root of `item`'s set, halving the path to it.
pub(crate) fn find(parents: &mut [u32], mut item: u32) -> u32 {
    while parents[item as usize] != item {
        parents[item as usize] = parents[parents[item as usize] as usize];
        item = parents[item as usize];
    }
    item
}
