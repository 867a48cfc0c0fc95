//! Many short lists in two allocations.

use std::ops::Index;

/// Items grouped by a dense key, each group in the order in which its items were given.
#[derive(Clone, Debug)]
pub(crate) struct Groups<T> {
    /// Where each group starts in `items`, and where the last one ends.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Sorts `pairs` by counting. Every key is less than `key_count`.
    pub fn new(key_count: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0u32; key_count + 2];
        pairs.clone().for_each(|(key, _)| starts[key + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let len = starts[key_count + 1] as usize;
        let mut items = pairs.clone().next().map_or(Vec::new(), |(_, filler)| vec![filler; len]);
        pairs.for_each(|(key, item)| {
            items[starts[key + 1] as usize] = item;
            starts[key + 1] += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }
}

impl<T> Index<usize> for Groups<T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}
