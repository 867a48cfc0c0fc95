//! `cp.async`, from its start to the wait that completes it.

use smallvec::SmallVec;

use super::Executor;
use super::locate::Request;
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::memory::Spot;
use crate::interpret::program::{Address, Reg};
use crate::interpret::word::{Word, lanes_of};
use crate::isa;
use crate::limits::MAX_PENDING_COPIES;

/// A `cp.async` that has read its source, and writes when it is waited for.
pub(super) struct PendingCopy {
    lane: usize,
    /// How many groups the lane had committed before.
    group: u64,
    to: Spot,
    bytes: SmallVec<[u8; 16]>,
}

impl Executor<'_, '_> {
    /// The destination is undefined until the wait, so that reading it too early shows.
    pub(super) fn start_copies(
        &mut self,
        to: &Address,
        from: &Address,
        size_bytes: usize,
        source_bytes: Reg,
    ) -> Attempt {
        let spots = self.locate_all(to, size_bytes, isa::Access::Write)?;
        let lengths = *self.defined(source_bytes, "has an undefined size")?;
        for lane in lanes_of(self.group.lanes) {
            let (length, mut bytes) = (lengths[lane] as usize, SmallVec::from_elem(0, size_bytes));
            if length > size_bytes {
                return Err(FaultKind::BadOperand
                    .in_lane(lane, format!("reads {length} bytes to write {size_bytes}")));
            }
            if length > 0 {
                self.require_defined(self.reg(from.base).tainted & 1 << lane, "has an undefined address")?;
                let address = self.reg(from.base).bits[lane].wrapping_add(from.offset);
                let whole = Request::new(from.space, address, lane, size_bytes, isa::Access::Read);
                let (_, source) = self.locate(Request { size_bytes: length as u64, ..whole })?;
                bytes[..length]
                    .copy_from_slice(&self.device.memory.areas[source.area].bytes[source.offset..][..length]);
            }
            (0..size_bytes / 4)
                .for_each(|word| self.device.memory.write(spots[lane], word, 4, Word::undefined(32)));
            if self.warp.copies.len() == MAX_PENDING_COPIES {
                let complaint = format!(
                    "leaves its warp with more than {MAX_PENDING_COPIES} copies that no wait has completed"
                );
                return Err(FaultKind::OutOfMemory.in_lane(lane, complaint));
            }
            self.device.memory.budget.reserve(&mut self.warp.copies, 1).map_err(|why| why.in_lane(lane))?;
            let (group, to) = (self.warp.commits[lane], spots[lane]);
            self.warp.copies.push(PendingCopy { lane, group, to, bytes });
        }
        Ok(())
    }

    pub(super) fn commit_copies(&mut self) {
        lanes_of(self.group.lanes).for_each(|lane| self.warp.commits[lane] += 1);
    }

    /// Completes all but the latest `pending` groups; with `None`, every copy.
    pub(super) fn await_copies(&mut self, pending: Option<u64>) {
        self.spend(self.warp.copies.len() / 32);
        let (lanes, commits, areas) = (self.group.lanes, &self.warp.commits, &mut self.device.memory.areas);
        self.warp.copies.retain(|copy| {
            let is_due = pending.is_none_or(|pending| commits[copy.lane] - copy.group > pending);
            let completes = is_due && lanes >> copy.lane & 1 != 0;
            for (index, &byte) in copy.bytes.iter().enumerate().filter(|_| completes) {
                areas[copy.to.area].write(copy.to.offset + index, 1, u64::from(byte).into());
            }
            !completes
        });
    }
}
