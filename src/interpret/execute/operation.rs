//! Asynchronous operations, from their start to the wait that completes them.
//!
//! An operation does its work when it starts. What it writes to shared or tensor memory stays concealed, and so
//! undefined, until it completes, and what it writes to global memory is held back until then. It completes only when
//! a thread waits for it, so a missing wait always shows. So does a source in shared memory that changed meanwhile.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Executor;
use super::schedule::BYTES_PER_STEP;
use crate::interpret::calculation::Combiner;
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::memory::Spot;
use crate::interpret::program::Site;
use crate::interpret::sanitize::{Clock, Time};
use crate::interpret::word::{Chunk, Origin, Word};
use crate::isa::MbarrierKind;
use crate::launch::Budget;
use crate::limits::MAX_PENDING_COPIES;

/// Operations are numbered in the order of their start.
pub(super) type Ticket = u64;

/// Ranges of bytes, of which neighbours are joined.
#[derive(Default)]
pub(super) struct Runs(SmallVec<[(Spot, usize); 1]>);

impl Runs {
    pub fn push(&mut self, spot: Spot, size_bytes: usize) {
        match self.0.last_mut() {
            Some((start, size)) if start.plus(*size) == spot => *size += size_bytes,
            _ => self.0.push((spot, size_bytes)),
        }
    }

    fn ranges(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        self.0.iter().map(|&(spot, size)| (spot.area, spot.offset..spot.offset + size))
    }
}

/// What an operation does to an `mbarrier` when it completes.
#[derive(Copy, Clone)]
pub(super) struct Signal {
    pub mbarrier: Spot,
    pub kind: MbarrierKind,
    pub amount: u64,
}

/// Up to 16 bytes on their way to global memory.
pub(super) struct HeldStore {
    pub to: Spot,
    pub chunk: Chunk,
    /// The mask of the bytes that it writes.
    pub bytes: u32,
}

#[derive(Default)]
pub(super) struct Operation {
    pub is_pipelined: bool,
    pub concealed: Runs,
    /// What it reads of shared memory.
    pub sources: Runs,
    pub stores: Vec<HeldStore>,
    pub combiner: Option<Box<Combiner>>,
    pub signals: SmallVec<[Signal; 1]>,
    /// What a thread comes after that has seen its signal.
    pub clock: Clock,
    /// Those that complete before it.
    pub earlier: Vec<Ticket>,
}

struct Started {
    operation: Operation,
    site: Site,
    /// What its sources held.
    snapshot: Vec<u8>,
    charged_bytes: u64,
}

impl Started {
    fn origin(&self, ticket: Ticket) -> Origin {
        let (site, ticket) = (self.site, ticket as u32);
        if self.operation.is_pipelined {
            Origin::Pipelined { site, ticket }
        } else {
            Origin::Pending { site, ticket }
        }
    }
}

/// Those of a cluster that have not completed.
#[derive(Default)]
pub(in crate::interpret) struct Operations {
    started: FxHashMap<Ticket, Started>,
    count: Ticket,
}

impl Operations {
    pub fn clear(&mut self, budget: &mut Budget) {
        self.started.drain().for_each(|(_, started)| budget.refund(started.charged_bytes));
    }

    pub(super) fn is_pending(&self, ticket: Ticket) -> bool {
        self.started.contains_key(&ticket)
    }
}

#[derive(Copy, Clone)]
pub(super) struct Entry {
    pub ticket: Ticket,
    /// How many groups had been committed before.
    group: u64,
    pub time: Time,
}

/// Operations that are committed in groups, which complete in order.
#[derive(Default)]
pub(super) struct Queue {
    pub entries: VecDeque<Entry>,
    pub commits: u64,
}

impl Queue {
    pub fn push(&mut self, ticket: Ticket, time: Time) {
        self.entries.push_back(Entry { ticket, group: self.commits, time });
    }

    /// Removes the oldest entry if it is in one of the first `group_count` groups.
    pub fn pop_before(&mut self, group_count: u64) -> Option<Entry> {
        self.entries.pop_front_if(|entry| entry.group < group_count)
    }
}

impl Executor<'_, '_> {
    /// Starts an operation that has done its work.
    pub(super) fn issue(&mut self, operation: Operation, lane: usize) -> Attempt<Ticket> {
        let (site, memory, operations) = (self.site(), &mut self.device.memory, &mut self.cluster.operations);
        if operations.started.len() >= MAX_PENDING_COPIES * self.cluster.members.len() {
            let complaint = format!(
                "leaves its block with more than {MAX_PENDING_COPIES} copies that no wait has completed"
            );
            return Err(FaultKind::OutOfMemory.in_lane(lane, complaint));
        }
        let mut snapshot = Vec::new();
        operation
            .sources
            .ranges()
            .for_each(|(area, bytes)| snapshot.extend_from_slice(&memory.areas[area].bytes[bytes]));
        let lists_bytes = size_of_val(&operation.stores[..])
            + size_of_val(&operation.sources.0[..])
            + size_of_val(&operation.concealed.0[..]);
        let charged_bytes = 2 * (size_of::<Started>() + snapshot.len() + lists_bytes) as u64;
        memory.budget.charge(charged_bytes).map_err(|why| why.in_lane(lane))?;
        let (ticket, started) = (operations.count, Started { operation, site, snapshot, charged_bytes });
        for (area, bytes) in started.operation.concealed.ranges() {
            self.device.worked_bytes += (bytes.len() / Chunk::BYTES) as u64 * BYTES_PER_STEP / 4;
            memory.areas[area].conceal(bytes, started.origin(ticket));
        }
        for signal in &started.operation.signals {
            self.cluster.trackers.entry(signal.mbarrier).or_default().tickets.push_back(ticket);
        }
        operations.count += 1;
        operations.started.insert(ticket, started);
        self.device.change_count += 1;
        Ok(ticket)
    }

    /// Writes what an operation delivers to shared memory, and gives the mask of the bytes that change.
    pub(super) fn deliver(
        &mut self,
        operation: &mut Operation,
        to: Spot,
        size_bytes: usize,
        mut chunk: Chunk,
    ) -> u32 {
        let area = &mut self.device.memory.areas[to.area];
        if let Some(combiner) = &operation.combiner {
            // Reductions that are pending together all count.
            let width = combiner.width as usize / 8;
            let old = |at| {
                area.read(to.offset + at, width).early_if(|origin| matches!(origin, Origin::Pending { .. }))
            };
            let new = |at| combiner.apply(old(at), chunk.field(8 * at as u32, combiner.width), false);
            chunk = Chunk::of((0..size_bytes).step_by(width).map(new), combiner.width);
        }
        operation.concealed.push(to, size_bytes);
        area.write_chunk(to.offset, size_bytes, chunk)
    }

    /// From here on, an operation's sources may change.
    pub(super) fn release_sources(&mut self, ticket: Ticket, lane: usize) -> Attempt {
        let Some(started) = self.cluster.operations.started.get_mut(&ticket) else { return Ok(()) };
        let (sources, snapshot) =
            (std::mem::take(&mut started.operation.sources), std::mem::take(&mut started.snapshot));
        let (mut rest, origin) = (&snapshot[..], Origin::Overwritten(started.site));
        let is_intact = sources.ranges().all(|(area, bytes)| {
            rest.split_off(..bytes.len()) == Some(&self.device.memory.areas[area].bytes[bytes])
        });
        if !is_intact {
            self.known(Word::undefined(1, origin), lane, "completes an operation whose result is undefined")?;
        }
        Ok(())
    }

    /// Completes an operation, after all that it follows. Nothing happens if it has completed already.
    pub(super) fn complete_operation(&mut self, ticket: Ticket, lane: usize) -> Attempt {
        let (mut due, mut next) = (SmallVec::<[Ticket; 4]>::from_slice(&[ticket]), 0);
        while let Some(ticket) = due.get(next) {
            let earlier = self
                .cluster
                .operations
                .started
                .get_mut(ticket)
                .map(|it| std::mem::take(&mut it.operation.earlier));
            due.extend(earlier.into_iter().flatten());
            next += 1;
        }
        due.sort_unstable();
        due.into_iter().try_for_each(|ticket| self.finish(ticket, lane))
    }

    fn finish(&mut self, ticket: Ticket, lane: usize) -> Attempt {
        self.release_sources(ticket, lane)?;
        let Some(started) = self.cluster.operations.started.remove(&ticket) else { return Ok(()) };
        let (memory, operation) = (&mut self.device.memory, &started.operation);
        memory.budget.refund(started.charged_bytes);
        operation
            .concealed
            .ranges()
            .for_each(|(area, bytes)| memory.areas[area].reveal(bytes, started.origin(ticket)));
        for &HeldStore { to, chunk, bytes } in &operation.stores {
            self.device.sanitizer.iter_mut().for_each(|it| _ = it.held_stores.remove(&to));
            let (area, width) = (
                &mut memory.areas[to.area],
                operation.combiner.as_ref().map_or(1, |it| it.width as usize / 8),
            );
            // The allocation may have been freed since.
            let fits = |at: &usize| bytes >> at & 1 != 0 && to.offset + at + width <= area.bytes.len();
            let offsets: SmallVec<[usize; 16]> = (0..Chunk::BYTES).step_by(width).filter(fits).collect();
            for at in offsets {
                let (old, given) =
                    (area.read(to.offset + at, width), chunk.field(8 * at as u32, 8 * width as u32));
                area.write(
                    to.offset + at,
                    width,
                    operation.combiner.as_ref().map_or(given, |it| it.apply(old, given, true)),
                );
            }
        }
        self.device.change_count += 1;
        operation.signals.iter().try_for_each(|&signal| self.signal(signal, &operation.clock, lane))
    }
}
