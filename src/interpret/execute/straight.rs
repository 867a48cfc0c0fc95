//! The fast path: runs of common arithmetic and plain loads on defined bits, in a warp that has not diverged.
//!
//! Nothing here can fault, be observed or change memory. So the registers and the memory are found once for a whole run,
//! and the first step that needs anything else is left to the general path.

use super::Executor;
use super::access::may_poll;
use super::locate::RecentPlaces;
use super::schedule::{Group, RegisterFile};
use crate::interpret::calculation::Calculation;
use crate::interpret::layout::AddressWidth;
use crate::interpret::memory::Area;
use crate::interpret::program::{Action, Address, Reg, Step};
use crate::isa::Access;

struct StraightRun<'a> {
    lanes: u32,
    registers: RegisterFile<'a>,
    places: &'a RecentPlaces,
    areas: &'a mut [Area],
    width: AddressWidth,
}

impl Executor<'_, '_> {
    /// Takes as many of `steps`, which start at the group's, as it can. There is no other group.
    #[inline(never)]
    pub(super) fn run_straight(&mut self, steps: &[Step]) {
        let (Group { lanes, frame, .. }, device) = (self.group, &mut *self.device);
        let is_watched = device.observer.is_some() || device.sanitizer.is_some();
        let (registers, places) = self.warp.register_file(frame, &device.program.constants);
        let (areas, width) = (&mut device.memory.areas, device.program.layout.width);
        let mut run = StraightRun { lanes, registers, places, areas, width };
        let (mut taken, mut counted) = (0, 0);
        for step in steps {
            let done = match &step.action {
                Action::Compute(calculation, inputs, outputs) => run.compute(calculation, inputs, outputs),
                Action::Load { op, from, element_bytes, to } if !is_watched && !may_poll(op) => {
                    run.load(from, *element_bytes, to)
                }
                _ => None,
            };
            if done.is_none() {
                break;
            }
            (taken, counted) = (taken + 1, counted + u64::from(step.counts));
        }
        self.group.pc += taken;
        self.count_instructions(counted);
    }
}

impl StraightRun<'_> {
    #[inline(always)]
    fn compute(&mut self, calculation: &Calculation, inputs: &[Reg], outputs: &[Reg]) -> Option<()> {
        let (&[output], Some(whole_warp)) = (outputs, calculation.operation.whole_warp()) else {
            return None;
        };
        let (result, others) = self.registers.split(output)?;
        let a = others(*inputs.first()?)?;
        let input = |index: usize| inputs.get(index).map_or(Some(a), |&reg| others(reg));
        let (b, c) = (input(1)?, input(2)?);
        ((a.tainted | b.tainted | c.tainted) & self.lanes == 0).then(|| {
            whole_warp(&a.bits, &b.bits, &c.bits, &mut result.bits);
            result.tainted = 0;
        })
    }

    #[inline(always)]
    fn load(&mut self, from: &Address, element_bytes: usize, to: &[Reg]) -> Option<()> {
        let &[to] = to else { return None };
        let (result, others) = self.registers.split(to)?;
        let base = others(from.base).filter(|base| base.tainted & self.lanes == 0)?;
        let span = base.span(self.lanes);
        let lowest = span.least.wrapping_add(from.offset) & self.width.mask_in(from.space);
        let spots = self.places.find(from.space, lowest)?.spots(span, lowest, element_bytes)?;
        let area = &mut self.areas[spots.area];
        area.is_defined(&spots).then(|| {
            area.note_accesses(&spots, &base.bits, element_bytes, Access::Read);
            area.gather(&spots, &base.bits, 0, element_bytes, &mut result.bits);
            result.tainted = 0;
        })
    }
}
