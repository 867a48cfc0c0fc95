//! `mbarrier` objects. PTX keeps their 64 bits opaque, so the layout is the interpreter's own.

use super::Executor;
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::program::Mbarrier;
use crate::interpret::word::{Word, lanes_of};
use crate::isa::MbarrierKind::{self, *};
use crate::isa::{Access, mask, sign_extend};

/// The width of each count. Transactions have a sign besides, and the phase is the top bit.
const COUNT_BITS: u32 = 20;
/// Where a state has the count of the arrivals that were pending.
pub(in crate::interpret) const PENDING_COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;

struct State {
    pending: u64,
    expected: u64,
    transactions: i64,
    phase: u64,
}

impl State {
    fn of(bits: u64) -> Self {
        let (pending, expected) = (bits & PENDING_COUNT_MASK, bits >> COUNT_BITS & mask(COUNT_BITS));
        Self {
            pending,
            expected,
            transactions: sign_extend(bits >> (2 * COUNT_BITS), COUNT_BITS + 1),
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
        let bits =
            self.pending | self.expected << COUNT_BITS | transactions << (2 * COUNT_BITS) | self.phase << 63;
        (largest <= mask(COUNT_BITS)).then_some(bits)
    }

    fn after(mut self, kind: MbarrierKind, operand: u64) -> Option<u64> {
        match kind {
            Init if operand == 0 => return None,
            Init => self = Self { pending: operand, expected: operand, transactions: 0, phase: 0 },
            Expect => self.transactions += operand.cast_signed(),
            Complete => self.transactions -= operand.cast_signed(),
            Arrive | ArriveAndDrop | ArriveAfterCopies => {
                self.pending = self.pending.checked_sub(operand)?;
                self.expected = self.expected.checked_sub(if kind == ArriveAndDrop { operand } else { 0 })?;
            }
            Invalidate | TestWait | TryWait | PendingCount => {}
        }
        self.settled()
    }
}

impl Executor<'_, '_> {
    pub(super) fn mbarrier(&mut self, &Mbarrier { op, address, operand, result }: &Mbarrier) -> Attempt {
        let kind = if matches!(op.kind, TestWait | TryWait) { Access::Read } else { Access::ReadWrite };
        let (spots, operands) =
            (self.locate_all(&address, 8, kind)?, *self.defined(operand, "has an undefined operand")?);
        let (mut results, mut has_to_wait) = ([0; 32], false);
        for lane in lanes_of(self.group.lanes) {
            let old = self.device.memory.read(spots[lane], 0, 8);
            let is_invalid = old.unknown != 0 && !matches!(op.kind, Init | Invalidate);
            self.require_defined(u32::from(is_invalid) << lane, "uses an object that is not initialised")?;
            results[lane] = old.bits;
            let new = match op.kind {
                TestWait | TryWait => {
                    // A state has its phase in the top bit.
                    let parity_bit = if op.by_parity { 0 } else { 63 };
                    results[lane] = (State::of(old.bits).phase ^ operands[lane] >> parity_bit) & 1;
                    has_to_wait |= results[lane] == 0;
                    continue;
                }
                Invalidate => Word::undefined(64),
                _ => (State::of(old.bits).after(op.kind, operands[lane]).map(Word::from))
                    .ok_or_else(|| FaultKind::BadOperand.in_lane(lane, "takes a count out of its range"))?,
            };
            if op.no_complete && State::of(new.bits).phase != State::of(old.bits).phase {
                return Err(FaultKind::BadOperand.in_lane(lane, "completes the phase"));
            }
            self.device.memory.write(spots[lane], 0, 8, new);
        }
        result.into_iter().for_each(|result| self.assign(result, &results));
        if has_to_wait {
            self.note_poll();
        }
        Ok(())
    }
}
