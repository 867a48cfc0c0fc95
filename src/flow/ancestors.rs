//! Searches the path from a vertex of a tree to its root in O(log n) (Myers' skew-binary lists, 1983).

use super::Graph;

/// A tree over the reachable vertices of a graph, whose root is the entry.
pub(crate) struct Ancestors(Vec<Vertex>);

#[derive(Copy, Clone, Default)]
struct Vertex {
    parent: u32,
    /// An ancestor, chosen so that any other is O(log n) steps away.
    shortcut: u32,
    depth: u32,
}

impl Ancestors {
    /// `parent_of` sees the tree so far, and gives a vertex that comes earlier in the graph's preorder.
    pub fn new(graph: &Graph, parent_of: impl Fn(&Self, u32) -> u32) -> Self {
        let mut tree = Self(vec![Vertex::default(); graph.len()]);
        for &vertex in &graph.preorder[1..] {
            let parent = parent_of(&tree, vertex);
            let Vertex { shortcut, depth, .. } = tree.0[parent as usize];
            let near = tree.0[shortcut as usize];
            let is_even = depth - near.depth == near.depth - tree.0[near.shortcut as usize].depth;
            let shortcut = if is_even { near.shortcut } else { parent };
            tree.0[vertex as usize] = Vertex { parent, shortcut, depth: depth + 1 };
        }
        tree
    }

    /// The entry is its own parent.
    #[inline]
    pub fn parent(&self, vertex: u32) -> u32 {
        self.0[vertex as usize].parent
    }

    /// The highest ancestor for which `holds` is true, or else `vertex`. It has to be true of all between the two.
    #[inline]
    pub fn highest(&self, mut vertex: u32, holds: impl Fn(u32) -> bool) -> u32 {
        while vertex != 0 && holds(self.parent(vertex)) {
            let shortcut = self.0[vertex as usize].shortcut;
            vertex = if holds(shortcut) { shortcut } else { self.parent(vertex) };
        }
        vertex
    }
}
