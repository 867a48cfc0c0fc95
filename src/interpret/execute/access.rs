//! Loads, stores and atomics.

use smallvec::SmallVec;

use super::Executor;
use super::schedule::Group;
use crate::interpret::fault::Attempt;
use crate::interpret::memory::Spot;
use crate::interpret::program::{Address, Atomic, Reg};
use crate::interpret::sanitize::Touch;
use crate::interpret::word::{Word, lanes_of};
use crate::isa::{Access, AccessOp, CacheOperator, Update, mask};

/// Whether a load is of the kind that a thread repeats while it waits for another.
#[inline(always)]
pub(super) fn may_poll(op: &AccessOp) -> bool {
    op.order.is_some() || op.cache == Some(CacheOperator::Refetch)
}

impl Executor<'_, '_> {
    /// [`Executor::load`] in the usual case: a weak load of defined bytes, all in one allocation.
    #[inline(never)]
    pub(super) fn load_together(
        &mut self,
        op: &AccessOp,
        from: &Address,
        element_bytes: usize,
        to: &[Reg],
    ) -> Option<Attempt> {
        if may_poll(op) || to.contains(&from.base) {
            return None;
        }
        let (size_bytes, Group { lanes, frame, .. }) = (element_bytes * to.len(), self.group);
        let spots = self.locate_together(from, size_bytes, Access::Read)?;
        let (area, constants) = (&mut self.device.memory.areas[spots.area], &self.device.program.constants);
        let bases = || &self.warp.registers(frame, constants).get(from.base).bits;
        if !area.is_defined(&spots) && !area.is_defined_at(&spots, bases(), size_bytes) {
            return None;
        }
        let (mut registers, _) = self.warp.register_file(frame, constants);
        for (element, &to) in to.iter().enumerate() {
            let (register, others) = registers.split(to)?;
            area.gather(&spots, &others(from.base)?.bits, element, element_bytes, &mut register.bits);
            register.tainted &= !lanes;
        }
        Some(if self.device.sanitizer.is_some() {
            self.watch_load_together(op, from.base, size_bytes, &spots)
        } else {
            Ok(())
        })
    }

    #[inline(never)]
    pub(super) fn load(
        &mut self,
        op: &AccessOp,
        from: &Address,
        element_bytes: usize,
        to: &[Reg],
    ) -> Attempt {
        let (size_bytes, lanes) = (element_bytes * to.len(), self.group.lanes);
        if may_poll(op) {
            self.note_poll();
            self.note_polled(from);
        }
        let mut tainted = 0;
        let spots = self.locate_all(from, size_bytes, Access::Read)?;
        for (element, &to) in to.iter().enumerate() {
            let (register, memory) = (self.warp.register_mut(self.group.frame, to), &self.device.memory);
            lanes_of(lanes)
                .for_each(|lane| register.set(lane, memory.read(spots[lane], element, element_bytes)));
            tainted |= register.tainted;
        }
        self.watch_load(op, size_bytes, |lane| spots[lane])?;
        for lane in lanes_of(tainted & lanes) {
            let address = self.reg(from.base).bits[lane].wrapping_add(from.offset);
            for (&to, offset) in to.iter().zip((0..).step_by(element_bytes)) {
                let word =
                    self.blame_read(self.reg(to).get(lane), from.space, address.wrapping_add(offset), lane);
                self.reg_mut(to).set(lane, word);
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn store(
        &mut self,
        op: &AccessOp,
        to: &Address,
        element_bytes: usize,
        from: &[Option<Reg>],
    ) -> Attempt {
        self.require_no_skip()?;
        if let &[Some(from)] = from
            && self.device.sanitizer.is_none()
            && self.device.shuffle.is_none()
            && self.reg(from).tainted & self.group.lanes == 0
            && let Some(spots) = self.locate_together(to, element_bytes, Access::Write)
        {
            let registers = self.warp.registers(self.group.frame, &self.device.program.constants);
            let ([bases, values], area) = (
                [to.base, from].map(|reg| &registers.get(reg).bits),
                &mut self.device.memory.areas[spots.area],
            );
            self.device.change_count += u64::from(area.scatter(&spots, bases, element_bytes, values));
            return Ok(());
        }
        let spots = self.locate_all(to, element_bytes * from.len(), Access::Write)?;
        let (width, element_mask) = (8 * element_bytes as u32, mask(element_bytes as u32) as u32);
        // The masks of the bytes that are stored, and of those that each lane changes.
        let (mut stored, mut changed, mut is_change_seen) = (0, [0; 32], false);
        let (order, is_watched) = (self.lane_order(false), self.device.sanitizer.is_some());
        for (element, from) in from.iter().enumerate().filter_map(|(element, &from)| Some((element, from?))) {
            let register = self.warp.registers(self.group.frame, &self.device.program.constants).get(from);
            for lane in lanes_of(register.tainted & self.group.lanes) {
                self.require_storable(spots[lane], lane, register.get(lane).field(0, width))?;
            }
            let bytes = element_mask << (element * element_bytes);
            stored |= bytes;
            for lane in order.clone() {
                let word = register.get(lane).field(0, width);
                if (is_watched || !is_change_seen)
                    && self.device.memory.read(spots[lane], element, element_bytes).bits != word.bits
                {
                    (changed[lane], is_change_seen) = (changed[lane] | bytes, true);
                }
                self.device.memory.write(spots[lane], element, element_bytes, word);
            }
        }
        self.device.change_count += u64::from(is_change_seen);
        if is_watched { self.watch_stores(op, order, &spots, stored, &changed) } else { Ok(()) }
    }

    /// The running lanes, in the order in which those that write to one place do so.
    fn lane_order(&mut self, is_atomic: bool) -> impl Iterator<Item = usize> + Clone + use<> {
        let (lanes, is_reversed) = (self.group.lanes, is_atomic && self.device.is_contrary);
        let (turn, is_reversed) = match &mut self.device.shuffle {
            Some(random) => (random.bits() as u32 % 32, random.one_in(2)),
            None => (0, is_reversed),
        };
        let (lanes, flip) = if is_reversed { (lanes.reverse_bits(), 31) } else { (lanes, 0) };
        lanes_of(lanes.rotate_right(turn)).map(move |lane| ((lane + turn as usize) % 32) ^ flip)
    }

    pub(super) fn require_storable(&self, spot: Spot, lane: usize, word: Word) -> Attempt {
        if word.unknown != 0 && self.device.memory.areas[spot.area].is_always_defined() {
            self.known(word, lane, "stores undefined bits to global memory")?;
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic) -> Attempt {
        self.require_no_skip()?;
        let (size, swaps) = (atomic.element_bytes, atomic.combiner.update == Update::CompareAndSwap);
        let count = atomic.operands.len() / if swaps { 2 } else { 1 };
        let spots = self.locate_all(&atomic.address, size * count, Access::ReadWrite)?;
        let mut has_changed = false;
        for lane in self.lane_order(true) {
            let (spot, memory) = (spots[lane], &self.device.memory);
            let mut old: SmallVec<[Word; 2]> =
                (0..count).map(|element| memory.read(spot, element, size)).collect();
            let given: SmallVec<[Word; 2]> =
                atomic.operands.iter().map(|&reg| self.reg(reg).get(lane)).collect();
            let is_global = memory.areas[spot.area].is_always_defined();
            if old[0].unknown != 0 {
                let address = self.reg(atomic.address.base).bits[lane].wrapping_add(atomic.address.offset);
                old[0] = self.blame_read(old[0], atomic.address.space, address, lane);
            }
            let undefined = old.iter().chain(&given[..count]).find(|word| word.unknown != 0);
            for element in 0..count {
                let after = match undefined {
                    _ if !swaps => atomic.combiner.apply(old[element], given[element], is_global),
                    Some(word) => Word::undefined(8 * size as u32, word.origin),
                    None if old[..] == given[..count] => given[count + element],
                    None => old[element],
                };
                self.require_storable(spot, lane, after)?;
                self.device.memory.write(spot, element, size, after);
                has_changed |= after != old[element];
            }
            if self.device.sanitizer.is_some() {
                self.watch_access(&atomic.op, lane, spot, Touch::bytes(size * count), u32::MAX)?;
            }
            atomic.results.iter().zip(old).for_each(|(&result, word)| self.reg_mut(result).set(lane, word));
        }
        self.device.change_count += u64::from(has_changed);
        if !has_changed && !atomic.results.is_empty() {
            self.note_poll();
            self.note_polled(&atomic.address);
        }
        Ok(())
    }
}
