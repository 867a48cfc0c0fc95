//! Tables of one number for each thread of a block. Equal tables are kept once, and so is each sum or product of
//! them: unrolled code repeats the same few.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::isa::sign_extend;

pub(super) const MOST_ENTRIES: usize = 1 << 23;

/// What each thread has more than thread 0.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Table(u32);

impl Table {
    pub const ZERO: Self = Self(0);
}

pub(super) struct Tables {
    tables: IndexSet<Arc<[i64]>, FxBuildHasher>,
    combinations: FxHashMap<(Table, Table, i64, u32), Table>,
}

impl Tables {
    pub fn new(thread_count: usize) -> Self {
        Self {
            tables: [vec![0; thread_count].into()].into_iter().collect(),
            combinations: FxHashMap::default(),
        }
    }

    /// Whether no more should be made, so that memory stays bounded.
    pub fn is_full(&self) -> bool {
        self.tables.len() * self.thread_count() > MOST_ENTRIES
    }

    pub fn thread_count(&self) -> usize {
        self.get(Table::ZERO).len()
    }

    pub fn get(&self, table: Table) -> &Arc<[i64]> {
        &self.tables[table.0 as usize]
    }

    /// Thread 0's number, and the table of the differences, for numbers of `bits` bits.
    pub fn add(&mut self, bits: u32, number_of: impl Fn(&Self, usize) -> u64) -> (u64, Table) {
        let first = number_of(self, 0);
        let difference = |thread| sign_extend(number_of(self, thread).wrapping_sub(first), bits);
        let table = (0..self.thread_count()).map(difference).collect();
        (first, Table(self.tables.insert_full(table).0 as u32))
    }

    /// `a + factor × b`
    pub fn combine(&mut self, a: Table, b: Table, factor: i64, bits: u32) -> Table {
        if b == Table::ZERO {
            return a;
        }
        if let Some(&known) = self.combinations.get(&(a, b, factor, bits)) {
            return known;
        }
        let (left, right) = (self.get(a).clone(), self.get(b).clone());
        let (_, sum) =
            self.add(bits, |_, thread| left[thread].wrapping_add(right[thread].wrapping_mul(factor)) as u64);
        self.combinations.insert((a, b, factor, bits), sum);
        sum
    }

    /// Whether `key` of the entries is the same throughout each warp.
    pub fn is_flat(&self, table: Table, key: impl Fn(i64) -> i64) -> bool {
        let is_flat = |warp: &[i64]| warp.iter().all(|&entry| key(entry) == key(warp[0]));
        table == Table::ZERO || self.get(table).chunks(32).all(is_flat)
    }

    /// How many low bits are 0 in every entry.
    pub fn trailing_zeros(&self, table: Table) -> u32 {
        if table == Table::ZERO {
            64
        } else {
            self.get(table).iter().fold(0, |all, entry| all | entry).trailing_zeros()
        }
    }
}
