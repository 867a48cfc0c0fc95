//! `cp.async`, and the groups in which a thread commits it and bulk copies.

use super::Executor;
use super::operation::{Operation, Queue, Ticket};
use crate::interpret::fault::{Attempt, require};
use crate::interpret::program::{Address, CopyGroups, Reg};
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::{Chunk, lanes_of};
use crate::isa::Access;

/// So many bulk copies of a thread may have read their source and not yet written.
const MOST_UNWRITTEN: usize = 64;

#[derive(Default)]
pub(super) struct LaneCopies {
    small: Queue,
    bulk: Queue,
    /// The bulk copies that have left that queue by a wait for their reads alone.
    unwritten: Queue,
}

impl Executor<'_, '_> {
    fn copies_of(&mut self, lane: usize) -> &mut LaneCopies {
        self.warp.copies.resize_with(32, LaneCopies::default);
        &mut self.warp.copies[lane]
    }

    pub(super) fn start_copies(
        &mut self,
        to: &Address,
        from: &Address,
        size_bytes: usize,
        source_bytes: Reg,
    ) -> Attempt {
        let spots = self.locate_all(to, size_bytes, Access::Write)?;
        let lengths = *self.defined(source_bytes, "has an undefined size")?;
        for lane in lanes_of(self.group.lanes) {
            let (length, mut chunk, mut operation) =
                (lengths[lane] as usize, Chunk::default(), Operation::default());
            require(length <= size_bytes, lane, || format!("reads {length} bytes to write {size_bytes}"))?;
            if length > 0 {
                let base = self.known(self.reg(from.base).get(lane), lane, "has an undefined address")?;
                let source = self.spot(
                    from.space,
                    base.wrapping_add(from.offset),
                    lane,
                    [length, size_bytes],
                    Access::Read,
                )?;
                chunk = self.device.memory.areas[source.area].read_chunk(source.offset, length);
                self.watch(Touch::read(Stream::COPIES), lane, source, length)?;
            }
            let changed = self.deliver(&mut operation, spots[lane], size_bytes, chunk);
            self.watch_bytes(
                Touch::write(Stream::COPIES),
                lane,
                spots[lane],
                Touch::bytes(size_bytes),
                changed,
            )?;
            let (ticket, time) = (self.issue(operation, lane)?, self.now());
            self.copies_of(lane).small.push(ticket, time);
        }
        Ok(())
    }

    pub(super) fn add_to_bulk_group(&mut self, ticket: Ticket, lane: usize) {
        let time = self.now();
        self.copies_of(lane).bulk.push(ticket, time);
    }

    /// The `cp.async` of a lane that have not completed.
    pub(super) fn pending_copies(&mut self, lane: usize) -> Vec<Ticket> {
        let mut entries = std::mem::take(&mut self.copies_of(lane).small.entries);
        // The latest stays, to tell a later wait how far it reaches.
        while entries.len() > 1
            && entries.pop_front_if(|it| !self.cluster.operations.is_pending(it.ticket)).is_some()
        {}
        self.spend(entries.len() / 32);
        let tickets = entries.iter().map(|entry| entry.ticket).collect();
        self.copies_of(lane).small.entries = entries;
        tickets
    }

    pub(super) fn commit_copies(&mut self, groups: CopyGroups) {
        for lane in lanes_of(self.group.lanes) {
            let copies = self.copies_of(lane);
            if groups == CopyGroups::Small { &mut copies.small } else { &mut copies.bulk }.commits += 1;
        }
        self.tick();
    }

    /// Completes all but the latest `pending` groups; with `None`, every copy.
    pub(super) fn await_copies(&mut self, groups: CopyGroups, pending: Option<u64>) -> Attempt {
        self.tick();
        for lane in lanes_of(if self.warp.copies.is_empty() { 0 } else { self.group.lanes }) {
            let due =
                |queue: &Queue| pending.map_or(u64::MAX, |pending| queue.commits.saturating_sub(pending));
            let (small, bulk) = (due(&self.warp.copies[lane].small), due(&self.warp.copies[lane].bulk));
            while groups == CopyGroups::Small
                && let Some(entry) = self.warp.copies[lane].small.pop_before(small)
            {
                self.complete_operation(entry.ticket, lane)?;
                self.note_awaited(Stream::COPIES, lane, entry.time);
            }
            while groups != CopyGroups::Small
                && let Some(entry) = self.warp.copies[lane].bulk.pop_before(bulk)
            {
                self.release_sources(entry.ticket, lane)?;
                self.note_awaited(Stream::BULK_READS, lane, entry.time);
                self.warp.copies[lane].unwritten.entries.push_back(entry);
            }
            loop {
                let unwritten = &mut self.warp.copies[lane].unwritten;
                let is_due = groups == CopyGroups::Bulk;
                let Some(entry) = unwritten.pop_before(if unwritten.entries.len() > MOST_UNWRITTEN {
                    u64::MAX
                } else if is_due {
                    bulk
                } else {
                    0
                }) else {
                    break;
                };
                self.complete_operation(entry.ticket, lane)?;
                if is_due {
                    self.note_awaited(Stream::BULK_WRITES, lane, entry.time);
                }
            }
        }
        self.watch_wait();
        Ok(())
    }

    /// The copies of threads that end complete, though nothing is ordered after that.
    pub(super) fn drain_copies(&mut self) -> Attempt {
        for lane in lanes_of(if self.warp.copies.is_empty() { 0 } else { self.group.lanes }) {
            let LaneCopies { small, bulk, unwritten } = std::mem::take(&mut self.warp.copies[lane]);
            let mut entries = [small, unwritten, bulk].into_iter().flat_map(|queue| queue.entries);
            entries.try_for_each(|entry| self.complete_operation(entry.ticket, lane))?;
        }
        Ok(())
    }
}
