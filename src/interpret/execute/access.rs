//! Loads, stores and atomics.

use smallvec::SmallVec;

use super::Executor;
use crate::interpret::fault::Attempt;
use crate::interpret::memory::Spot;
use crate::interpret::program::{Address, Atomic, Reg};
use crate::interpret::word::{Word, lanes_of};
use crate::isa::{self, Update};

impl Executor<'_, '_> {
    pub(super) fn load(&mut self, from: &Address, element_bytes: usize, to: &[Reg]) -> Attempt {
        let (size_bytes, lanes) = (element_bytes * to.len(), self.group.lanes);
        if let Some((area, offsets)) = self.locate_together(from, size_bytes) {
            for (element, &to) in to.iter().enumerate() {
                let register = self.warp.register_mut(self.group.frame, to);
                self.device.memory.areas[area].gather(&offsets, element, element_bytes, lanes, register);
            }
            return Ok(());
        }
        let spots = self.locate_all(from, size_bytes, isa::Access::Read)?;
        for (element, &to) in to.iter().enumerate() {
            let (register, memory) = (self.warp.register_mut(self.group.frame, to), &self.device.memory);
            lanes_of(lanes)
                .for_each(|lane| register.set(lane, memory.read(spots[lane], element, element_bytes)));
        }
        Ok(())
    }

    pub(super) fn store(&mut self, to: &Address, element_bytes: usize, from: &[Option<Reg>]) -> Attempt {
        self.require_no_skip()?;
        let spots = self.locate_all(to, element_bytes * from.len(), isa::Access::Write)?;
        for (element, from) in from.iter().enumerate().filter_map(|(element, &from)| Some((element, from?))) {
            let register = self.warp.registers(self.group.frame, &self.device.program.constants).get(from);
            for lane in lanes_of(register.tainted & self.group.lanes) {
                let stored = register.get(lane).field(0, 8 * element_bytes as u32);
                self.require_storable(spots[lane], lane, stored)?;
            }
            for lane in lanes_of(self.group.lanes) {
                self.device.memory.write(spots[lane], element, element_bytes, register.get(lane));
            }
        }
        Ok(())
    }

    pub(super) fn require_storable(&self, spot: Spot, lane: usize, word: Word) -> Attempt {
        let is_lost = word.unknown != 0 && self.device.memory.areas[spot.area].is_always_defined();
        self.require_defined(u32::from(is_lost) << lane, "stores undefined bits to global memory")
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic) -> Attempt {
        self.require_no_skip()?;
        let (size, width) = (atomic.element_bytes, 8 * atomic.element_bytes as u32);
        let count =
            atomic.operands.len() / if matches!(atomic.update, Update::CompareAndSwap) { 2 } else { 1 };
        let spots = self.locate_all(&atomic.address, size * count, isa::Access::ReadWrite)?;
        let (mut has_changed, lanes) = (false, self.group.lanes);
        let (lanes, flip) = if self.device.is_contrary { (lanes.reverse_bits(), 31) } else { (lanes, 0) };
        for lane in lanes_of(lanes).map(|lane| lane ^ flip) {
            let (spot, memory) = (spots[lane], &self.device.memory);
            let old: SmallVec<[Word; 2]> =
                (0..count).map(|element| memory.read(spot, element, size)).collect();
            let given: SmallVec<[Word; 2]> =
                atomic.operands.iter().map(|&reg| self.reg(reg).get(lane)).collect();
            let is_known = old.iter().chain(&given[..count]).all(|word| word.unknown == 0);
            let is_global = memory.areas[spot.area].is_always_defined();
            for element in 0..count {
                let (before, operand) = (old[element].bits, given[element].bits);
                let after = match atomic.update {
                    _ if let Some(combine) = &atomic.combine => {
                        combine[usize::from(is_global)].apply(&[old[element], given[element]])[0]
                    }
                    Update::Exchange => given[element],
                    _ if !is_known => Word::undefined(width),
                    Update::CompareAndSwap if old[..] == given[..count] => given[count + element],
                    Update::CompareAndSwap => old[element],
                    Update::Increment => Word::from(if before >= operand { 0 } else { before + 1 }),
                    _ => Word::from(if before == 0 || before > operand { operand } else { before - 1 }),
                };
                self.require_storable(spot, lane, after)?;
                self.device.memory.write(spot, element, size, after);
                has_changed |= after != old[element];
            }
            atomic.results.iter().zip(old).for_each(|(&result, word)| self.reg_mut(result).set(lane, word));
        }
        if !has_changed && !atomic.results.is_empty() {
            self.note_poll();
        }
        Ok(())
    }
}
