//! Reads of a block's shared memory that have not been entered in the cells of their words.
//!
//! Most reads follow a barrier that follows all the writes, so they race with nothing yet. And most are followed by
//! another barrier before the next write, so they never will. Such a read costs one entry for its whole warp.

use std::collections::VecDeque;

use super::clock::{Stream, Time};
use super::shadow::{Accessor, Record};
use crate::launch::Budget;

const MOST_READS: usize = 1024;

pub(super) struct DeferredRead {
    pub record: Record,
    pub offsets: [u32; 32],
    /// The mask of the bytes that each lane reads.
    pub bytes: u32,
}

#[derive(Default)]
pub(super) struct DeferredReads {
    /// The oldest first.
    reads: VecDeque<DeferredRead>,
    /// No barrier covers an asynchronous write, so that counts as later than any.
    last_write: Time,
}

impl DeferredReads {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.reads.is_empty()
    }

    pub fn clear(&mut self) {
        self.reads.clear();
        self.last_write = 0;
    }

    /// Hears of an access that is not deferred.
    #[inline]
    pub fn note(&mut self, Accessor { record, .. }: &Accessor<'_>) {
        if record.writes() {
            let time = if record.stream == Stream::GENERIC { record.time } else { Time::MAX };
            self.last_write = self.last_write.max(time);
        }
    }

    /// Says whether it took the read.
    pub fn add(&mut self, who: &Accessor<'_>, offsets: &[u32; 32], bytes: u32, budget: &mut Budget) -> bool {
        self.drop_past(who);
        let count = self.reads.len();
        let mut has_room = || {
            count < self.reads.capacity()
                || budget.charge((count.max(4) * size_of::<DeferredRead>()) as u64).is_ok()
        };
        let takes =
            who.record.flags.is_empty() && self.last_write < who.floor() && count < MOST_READS && has_room();
        if takes {
            self.reads.push_back(DeferredRead { record: who.record, offsets: *offsets, bytes });
        }
        takes
    }

    /// Removes the oldest, unless a barrier has put them all in the past of `who`.
    pub fn take(&mut self, who: &Accessor<'_>) -> Option<DeferredRead> {
        self.drop_past(who);
        self.reads.pop_front()
    }

    /// The whole block has passed the barrier that `who` has, so what came before it races with no later access.
    fn drop_past(&mut self, who: &Accessor<'_>) {
        if self.reads.back().is_some_and(|read| read.record.time < who.floor()) {
            self.reads.clear();
        }
    }
}
