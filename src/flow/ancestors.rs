//! Searches the path from a vertex of a tree to its root in O(log n) (Myers' skew-binary lists, 1983).

/// A tree over dense numbers, whose root is vertex 0.
pub(crate) struct Ancestors {
    parents: Vec<u32>,
    /// For each vertex an ancestor, chosen so that any other is O(log n) steps away.
    shortcuts: Vec<u32>,
}

impl Ancestors {
    /// `order` has each vertex after its parent, and not the root.
    pub fn new(vertex_count: usize, order: &[u32], parent_of: impl Fn(u32) -> u32) -> Self {
        let [mut parents, mut shortcuts, mut depths] = [(); 3].map(|()| vec![0u32; vertex_count]);
        for &vertex in order {
            let (parent, vertex) = (parent_of(vertex), vertex as usize);
            let near = shortcuts[parent as usize];
            let far = shortcuts[near as usize];
            let [depth, near_depth, far_depth] = [parent, near, far].map(|it| depths[it as usize]);
            shortcuts[vertex] = if depth - near_depth == near_depth - far_depth { far } else { parent };
            (parents[vertex], depths[vertex]) = (parent, depth + 1);
        }
        Self { parents, shortcuts }
    }

    /// The highest ancestor for which `holds` is true, or else `vertex`. It has to be true of all between the two.
    #[inline]
    pub fn highest(&self, mut vertex: u32, holds: impl Fn(u32) -> bool) -> u32 {
        while vertex != 0 && holds(self.parents[vertex as usize]) {
            let shortcut = self.shortcuts[vertex as usize];
            vertex = if holds(shortcut) { shortcut } else { self.parents[vertex as usize] };
        }
        vertex
    }
}
