//! Lists of values that share one allocation per function.

use super::Value;

/// A run of values in a [`Pool`].
#[derive(Copy, Clone, Debug, Default)]
pub(crate) struct List {
    start: u32,
    /// The length, and [`HAS_ROOM`].
    len: u32,
}

/// Set on a list whose allocation reaches up to the next power of two, so that pushing is amortised.
const HAS_ROOM: u32 = 1 << 31;

impl List {
    #[inline]
    pub fn len(self) -> usize {
        (self.len & !HAS_ROOM) as usize
    }

    /// The list of only its first value.
    pub fn first(self) -> Self {
        Self { start: self.start, len: self.len().min(1) as u32 }
    }

    /// Its places in the pool, which hold until the list grows.
    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pool(Vec<Value>);

impl std::ops::Index<usize> for Pool {
    type Output = Value;

    #[inline]
    fn index(&self, place: usize) -> &Value {
        &self.0[place]
    }
}

impl std::ops::IndexMut<usize> for Pool {
    #[inline]
    fn index_mut(&mut self, place: usize) -> &mut Value {
        &mut self.0[place]
    }
}

impl Pool {
    pub fn reserve(&mut self, additional: usize) {
        self.0.reserve(additional);
    }

    #[inline(always)]
    pub fn add(&mut self, values: &[Value]) -> List {
        let start = self.end();
        values.iter().for_each(|&value| self.0.push(value));
        List { start, len: values.len() as u32 }
    }

    #[inline]
    pub fn get(&self, list: List) -> &[Value] {
        &self.0[list.range()]
    }

    #[inline]
    pub fn get_mut(&mut self, list: List) -> &mut [Value] {
        &mut self.0[list.range()]
    }

    pub fn push(&mut self, list: &mut List, value: Value) {
        let len = list.len();
        if list.len & HAS_ROOM == 0 || len == 0 || len.is_power_of_two() {
            let start = self.end();
            self.0.extend_from_within(list.range());
            self.0.resize(start as usize + (len + 1).next_power_of_two(), value);
            *list = List { start, len: list.len | HAS_ROOM };
        }
        self.0[list.range().end] = value;
        list.len += 1;
    }

    pub fn remove(&mut self, list: &mut List, index: usize) {
        self.get_mut(*list)[index..].rotate_left(1);
        list.len -= 1;
    }

    /// Keeps the values at the indices for which `is_kept` holds.
    pub fn retain(&mut self, list: &mut List, is_kept: impl Fn(usize) -> bool) {
        let values = self.get_mut(*list);
        let mut len = 0;
        for index in (0..values.len()).filter(|&index| is_kept(index)) {
            values[len] = values[index];
            len += 1;
        }
        list.len = len as u32;
    }

    /// Adds to a list that is being made at the end of the pool.
    #[inline]
    pub fn append(&mut self, value: Value) {
        self.0.push(value);
    }

    /// The values that were appended since [`Pool::end`] gave `start`.
    #[inline]
    pub fn since(&self, start: u32) -> List {
        List { start, len: self.end() - start }
    }

    #[inline]
    pub fn end(&self) -> u32 {
        u32::try_from(self.0.len()).expect("fewer than 2^32 operands in a function")
    }
}
