//! `mbarrier` objects. PTX keeps their 64 bits opaque, so the layout is the interpreter's own.

use std::collections::VecDeque;

use super::Executor;
use super::operation::{Operation, Signal, Ticket};
use crate::interpret::fault::{Attempt, FaultKind, require};
use crate::interpret::memory::Spot;
use crate::interpret::program::Mbarrier;
use crate::interpret::sanitize::{Clock, Phases, Stream, Touch};
use crate::interpret::word::{Origin, Word, lanes_of, lanes_where};
use crate::isa::MbarrierKind::{self, *};
use crate::isa::{Access, AddressSpace, MbarrierLayout, MbarrierOp, mask, sign_extend};

/// The width of each count. Transactions have a sign besides, and the phase is the top bit.
const COUNT_BITS: u32 = 20;
/// Where a state has the count of the arrivals that were pending.
pub(in crate::interpret) const PENDING_COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;

/// What belongs to an object besides its bits.
#[derive(Default)]
pub(in crate::interpret) struct Tracker {
    /// The operations that will signal it, the oldest first.
    pub(super) tickets: VecDeque<Ticket>,
    pub(super) phases: Phases,
    /// That of the bulk copies that signal it.
    pub(super) stream: Option<Stream>,
}

pub(super) struct State {
    pub pending: u64,
    pub expected: u64,
    pub transactions: i64,
    /// Whether it has `.layout::v1`.
    reports: bool,
    pub phase: u64,
}

impl State {
    pub fn of(bits: u64) -> Self {
        let (pending, expected) = (bits & PENDING_COUNT_MASK, bits >> COUNT_BITS & mask(COUNT_BITS));
        Self {
            pending,
            expected,
            transactions: sign_extend(bits >> (2 * COUNT_BITS), COUNT_BITS + 1),
            reports: bits >> 62 & 1 != 0,
            phase: bits >> 63,
        }
    }

    /// The bits, in the next phase if nothing is left to wait for; `None` if a count is out of range.
    fn settled(mut self) -> Option<u64> {
        if (self.pending, self.transactions) == (0, 0) {
            (self.pending, self.phase) = (self.expected, self.phase ^ 1);
        }
        let largest = self.pending.max(self.expected).max(self.transactions.unsigned_abs());
        let transactions = self.transactions.cast_unsigned() & mask(COUNT_BITS + 1);
        let bits = self.pending
            | self.expected << COUNT_BITS
            | transactions << (2 * COUNT_BITS)
            | u64::from(self.reports) << 62
            | self.phase << 63;
        (largest <= mask(COUNT_BITS)).then_some(bits)
    }

    fn after(mut self, kind: MbarrierKind, operand: u64) -> Option<u64> {
        match kind {
            Init if operand == 0 => return None,
            Init => self = Self { pending: operand, expected: operand, transactions: 0, phase: 0, ..self },
            Expect => self.transactions += operand.cast_signed(),
            Complete => self.transactions -= operand.cast_signed(),
            // It adds the arrival that the copies will make.
            ArriveAfterCopies => self.pending += operand,
            Arrive | ArriveAndDrop => {
                self.pending = self.pending.checked_sub(operand)?;
                self.expected = self.expected.checked_sub(if kind == ArriveAndDrop { operand } else { 0 })?;
            }
            Invalidate | TestWait | TryWait | PendingCount | CheckLayout => {}
        }
        self.settled()
    }
}

impl Executor<'_, '_> {
    pub(super) fn mbarrier(
        &mut self,
        &Mbarrier { op, address, operand, blocks, result }: &Mbarrier,
    ) -> Attempt {
        let is_test = matches!(op.kind, TestWait | TryWait);
        let spots = self.locate_all(
            &address,
            8,
            if is_test || op.kind == CheckLayout { Access::Read } else { Access::ReadWrite },
        )?;
        let (operands, mut results, mut left) =
            (*self.defined(operand, "has an undefined operand")?, [0; 32], self.group.lanes);
        while let Some(lane) = lanes_of(left).next() {
            // Lanes that test alike get one answer.
            let is_alike = |other| {
                other == lane || is_test && (spots[other], operands[other]) == (spots[lane], operands[lane])
            };
            let lanes = lanes_where(left, is_alike);
            left &= !lanes;
            let answer = match blocks {
                _ if is_test => self.test_mbarrier(op, spots[lane], operands[lane], lanes)?,
                None => self.update_mbarrier(op, spots[lane], operands[lane], lane)?,
                Some(blocks) => {
                    let blocks = self.known(self.reg(blocks).get(lane), lane, "has an undefined mask")?;
                    let base = self.reg(address.base).bits[lane].wrapping_add(address.offset);
                    for rank in self.ranks_of(blocks, lane)? {
                        let spot = self.spot(
                            Some(AddressSpace::ClusterShared),
                            Self::in_block(base, rank),
                            lane,
                            [8, 8],
                            Access::ReadWrite,
                        )?;
                        self.update_mbarrier(op, spot, operands[lane], lane)?;
                    }
                    0
                }
            };
            lanes_of(lanes).for_each(|lane| results[lane] = answer);
            if is_test && answer == 0 {
                self.give_way();
                self.note_polled(&address);
            }
        }
        result.into_iter().for_each(|result| self.assign(result, &results));
        Ok(())
    }

    fn state_at(&self, spot: Spot, lane: usize) -> Attempt<u64> {
        self.known(self.device.memory.read(spot, 0, 8), lane, "uses an object that is not initialised")
    }

    /// Completes the oldest operation that will signal the object. Says whether there was one.
    fn complete_next(&mut self, spot: Spot, lane: usize) -> Attempt<bool> {
        let ticket = self.cluster.trackers.get_mut(&spot).and_then(|tracker| tracker.tickets.pop_front());
        ticket.map_or(Ok(false), |ticket| self.complete_operation(ticket, lane).map(|()| true))
    }

    fn test_mbarrier(&mut self, op: MbarrierOp, spot: Spot, operand: u64, lanes: u32) -> Attempt<u64> {
        // A state has its phase in the top bit.
        let (lane, parity) =
            (lanes.trailing_zeros() as usize, operand >> if op.by_parity { 0 } else { 63 } & 1);
        let is_over = loop {
            let is_over = State::of(self.state_at(spot, lane)?).phase != parity;
            if is_over || !self.complete_next(spot, lane)? {
                break is_over;
            }
        };
        self.watch_mbarrier_test(op, spot, lanes, is_over)?;
        Ok(is_over.into())
    }

    /// Gives the state before, or the answer of `check_layout`.
    fn update_mbarrier(&mut self, op: MbarrierOp, spot: Spot, operand: u64, lane: usize) -> Attempt<u64> {
        let reports = op.layout == Some(MbarrierLayout::Reporting);
        if let Init | Invalidate = op.kind {
            while self.complete_next(spot, lane)? {}
            let old = self.device.memory.read(spot, 0, 8);
            self.cluster.trackers.entry(spot).or_default().phases = Phases::default();
            if op.kind == Init {
                self.device.memory.write(spot, 0, 8, (u64::from(reports) << 62).into());
                self.change_mbarrier(spot, Init, operand, lane)?;
            } else {
                self.device.memory.write(spot, 0, 8, Word::undefined(64, Origin::Fresh));
            }
            let changed = if self.device.memory.read(spot, 0, 8) == old { 0 } else { u32::MAX };
            return self
                .watch_bytes(Touch::write(Stream::GENERIC), lane, spot, Touch::bytes(8), changed)
                .map(|()| 0);
        }
        self.watch(Touch::mbarrier(), lane, spot, 8)?;
        if op.kind == CheckLayout {
            return Ok((State::of(self.state_at(spot, lane)?).reports == reports).into());
        }
        let operand = if op.kind == ArriveAfterCopies { (!op.no_increment).into() } else { operand };
        // An arrival that is one too many is for the next phase, if nobody has waited for this one.
        while State::of(self.state_at(spot, lane)?).after(op.kind, operand).is_none()
            && self.complete_next(spot, lane)?
        {}
        if let Arrive | ArriveAndDrop = op.kind {
            self.watch_mbarrier_arrival(op, spot, lane);
        }
        let old = self.change_mbarrier(spot, op.kind, operand, lane)?;
        let has_completed = State::of(self.state_at(spot, lane)?).phase != State::of(old).phase;
        require(!(op.no_complete && has_completed), lane, || "completes the phase".into())?;
        if op.kind == ArriveAfterCopies {
            let signals = [Signal { mbarrier: spot, kind: Arrive, amount: 1 }].into();
            let (earlier, clock) = (self.pending_copies(lane), self.stamp(Stream::COPIES, 1 << lane));
            self.issue(Operation { signals, earlier, clock, ..Operation::default() }, lane)?;
        }
        Ok(old)
    }

    fn change_mbarrier(&mut self, spot: Spot, kind: MbarrierKind, operand: u64, lane: usize) -> Attempt<u64> {
        let old = self.state_at(spot, lane)?;
        let new = State::of(old).after(kind, operand);
        let new = new.ok_or_else(|| FaultKind::BadOperand.in_lane(lane, "takes a count out of its range"))?;
        self.device.memory.write(spot, 0, 8, new.into());
        self.device.change_count += 1;
        if State::of(new).phase != State::of(old).phase
            && let Some(tracker) = self.cluster.trackers.get_mut(&spot)
        {
            tracker.phases.complete();
        }
        Ok(old)
    }

    /// An operation has completed.
    pub(super) fn signal(
        &mut self,
        Signal { mbarrier, kind, amount }: Signal,
        clock: &Clock,
        lane: usize,
    ) -> Attempt {
        self.watch_signal(mbarrier, clock);
        self.change_mbarrier(mbarrier, kind, amount, lane).map(drop)
    }

    /// The object at a `.shared::cluster` or generic address, which an operation is to signal.
    pub(super) fn mbarrier_at(
        &mut self,
        space: Option<AddressSpace>,
        address: u64,
        lane: usize,
    ) -> Attempt<Spot> {
        let spot = self.spot(space, address, lane, [8, 8], Access::ReadWrite)?;
        self.watch(Touch::mbarrier(), lane, spot, 8)?;
        self.state_at(spot, lane).map(|_| spot)
    }
}
