//! Calls and returns, and each thread's stack.

use super::Executor;
use super::locate::Request;
use super::schedule::Group;
use crate::interpret::Allocation;
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::layout::{
    Extent, STACK_GAP_BYTES, WINDOW_BITS, function_at, stored_bytes, window_start,
};
use crate::interpret::memory::Spot;
use crate::interpret::program::{Action, Address, Call, FRAME_BASE, Passed, Program, Reg};
use crate::interpret::word::{Origin, Register, Word, lanes_of, lanes_where};
use crate::isa::{Access, FuncKind, StateSpace};
use crate::limits::{MAX_CALL_DEPTH, MAX_STACK_BYTES};

/// One call by some lanes of a warp.
#[derive(Default)]
pub(super) struct Frame {
    pub function: usize,
    pub slots: Vec<Register>,
    /// The lanes that have not returned, at the step of the call.
    pub caller: Option<Group>,
    pub depth: usize,
}

/// One thread's local memory. Offsets count from the start of its window.
pub(super) struct Stack {
    pub area: usize,
    pub segments: Vec<Segment>,
}

#[derive(Copy, Clone)]
pub(super) struct Segment {
    start: u64,
    span_bytes: u64,
    /// Where its bytes start and end in the stack's area.
    bytes: [u64; 2],
    /// Whose variables it holds; `None` for a result of `alloca`.
    function: Option<usize>,
}

impl Stack {
    fn top(&self) -> u64 {
        self.segments.last().map_or(0, |last| last.start + last.span_bytes)
    }

    /// The allocation that holds `offset`, or else the one that it most likely missed.
    pub fn nearest(&self, program: &Program<'_>, offset: u64) -> Option<Extent> {
        let after = self.segments.partition_point(|segment| segment.start <= offset);
        let Segment { start, span_bytes, bytes: [first_byte, _], function } =
            self.segments[after.checked_sub(1)?];
        let Some(function) = function else {
            let (allocation, space) = (Allocation::Stack, StateSpace::Local);
            return Some(Extent { start, size_bytes: span_bytes, first_byte, allocation, space });
        };
        let extent = program.functions[function].frame.nearest(offset - start)?;
        Some(Extent { start: start + extent.start, first_byte: first_byte + extent.first_byte, ..*extent })
    }
}

fn stack_start() -> u64 {
    window_start(StateSpace::Local).expect("local memory has a window")
}

impl Executor<'_, '_> {
    /// Gives the address of new, undefined bytes on a lane's stack: a frame of `function`, or a result of `alloca`.
    fn push_segment(
        &mut self,
        lane: usize,
        span_bytes: u64,
        align_bytes: u64,
        function: Option<usize>,
    ) -> Attempt<u64> {
        let (stack, memory) = (&mut self.warp.stacks[lane], &mut self.device.memory);
        // A frame starts with a gap of its own.
        let (gap_bytes, size_bytes) = match function {
            Some(index) => (0, self.device.program.functions[index].frame.size_bytes),
            None => (STACK_GAP_BYTES, stored_bytes(span_bytes)),
        };
        let start = (stack.top() + gap_bytes).next_multiple_of(align_bytes);
        let first_byte = stack.segments.last().map_or(0, |last| last.bytes[1]);
        let end = first_byte.saturating_add(size_bytes);
        if end > MAX_STACK_BYTES || start + span_bytes >= 1 << WINDOW_BITS {
            let complaint = format!("takes the thread's stack past {} KiB", MAX_STACK_BYTES >> 10);
            return Err(FaultKind::OutOfMemory.in_lane(lane, complaint));
        }
        if span_bytes > 0 {
            (memory.budget.reserve(&mut stack.segments, 1))
                .and_then(|()| memory.undefine(stack.area, first_byte as usize..end as usize))
                .map_err(|why| why.in_lane(lane))?;
            stack.segments.push(Segment { start, span_bytes, bytes: [first_byte, end], function });
            self.device.worked_bytes += size_bytes;
        }
        Ok(stack_start() + start)
    }

    /// Starts a call of a function with a body by the running lanes, and gives their group in it.
    pub(super) fn enter(&mut self, index: usize, caller: Option<Group>) -> Attempt<Group> {
        let (function, lane) = (&self.device.program.functions[index], self.group.first_lane());
        let depth = caller.map_or(0, |caller| self.warp.frames[caller.frame].depth + 1);
        if depth > MAX_CALL_DEPTH {
            return Err(
                self.problem(FaultKind::OutOfMemory, format!("nests calls more than {MAX_CALL_DEPTH} deep"))
            );
        }
        let budget = &mut self.device.memory.budget;
        budget.reserve(&mut self.warp.frames, 1).map_err(|why| why.in_lane(lane))?;
        let frame = self.warp.free_frames.pop().unwrap_or_else(|| {
            self.warp.frames.push(Frame::default());
            self.warp.frames.len() - 1
        });
        let new = &mut self.warp.frames[frame];
        (new.function, new.caller, new.depth) = (index, caller, depth);
        let missing = function.slot_count.saturating_sub(new.slots.len());
        // A register gets room for undefined bits only once it has some.
        budget
            .charge_with_shadow((missing * size_of::<Register>()) as u64)
            .map_err(|why| why.in_lane(lane))?;
        new.slots.reserve_exact(missing);
        new.slots.extend(std::iter::repeat_n(Register::default(), missing));
        for lane in lanes_of(self.group.lanes) {
            let base =
                self.push_segment(lane, function.frame.span_bytes, function.frame.align_bytes, Some(index))?;
            self.warp.register_mut(frame, FRAME_BASE).set(lane, base.into());
        }
        Ok(Group { frame, pc: 0, ..self.group })
    }

    pub(super) fn call(&mut self, call: &Call) -> Attempt {
        self.check_step_limit()?;
        self.require_no_skip()?;
        self.device.change_count += 1;
        let (program, addresses) =
            (self.device.program, *self.defined(call.callee, "has an undefined callee")?);
        let mut left = self.group.lanes;
        while let Some(lane) = lanes_of(left).next() {
            self.group.lanes = lanes_where(left, |other| addresses[other] == addresses[lane]);
            left &= !self.group.lanes;
            let is_callable = |&index: &usize| {
                let function = program.functions.get(index);
                function.is_some_and(|function| program.module.func(function.func).kind() != FuncKind::Kernel)
            };
            let index = function_at(addresses[lane]).filter(is_callable).ok_or_else(|| {
                FaultKind::BadOperand
                    .in_lane(lane, format!("goes to {:#x}, where there is no function", addresses[lane]))
            })?;
            let function = &program.functions[index];
            let def = program.module.func(function.func);
            let name = &program.module.cx()[def.name()];
            if (call.args.len(), call.results.len()) != (def.params().len(), def.results().len()) {
                return Err(
                    self.problem(FaultKind::BadOperand, format!("does not fit the signature of `{name}`"))
                );
            }
            if function.steps.is_empty() {
                self.call_builtin(name, call)?;
                self.warp.park(Group { pc: self.group.pc + 1, ..self.group });
                continue;
            }
            let callee = self.enter(index, Some(self.group))?;
            self.pass(self.group.frame, &call.args, callee.frame, &function.params)?;
            self.warp.park(callee);
        }
        Ok(())
    }

    pub(super) fn leave(&mut self, results: &[Passed]) -> Attempt {
        let Group { frame, lanes, .. } = self.group;
        let Some(caller) = self.warp.frames[frame].caller else { return self.exit() };
        let Action::Call(call) = &self.step_of(caller).action else {
            unreachable!("a caller stands at a call")
        };
        self.pass(frame, results, caller.frame, &call.results)?;
        self.warp.spins.forget_loops(Group { pc: u32::MAX, ..self.group });
        for lane in lanes_of(lanes) {
            let base = self.reg(FRAME_BASE).bits[lane] - stack_start();
            let segments = &mut self.warp.stacks[lane].segments;
            segments.truncate(segments.partition_point(|segment| segment.start < base));
        }
        self.warp.frames[frame].caller = Some(Group { lanes: caller.lanes & !lanes, ..caller });
        if caller.lanes & !lanes & self.warp.live == 0 {
            self.warp.free_frames.push(frame);
        }
        self.warp.park(Group { lanes, pc: caller.pc + 1, ..caller });
        Ok(())
    }

    fn pass(&mut self, from_frame: usize, from: &[Passed], to_frame: usize, to: &[Passed]) -> Attempt {
        let mut bytes = Vec::new();
        for (from, to) in from.iter().zip(to) {
            for lane in lanes_of(self.group.lanes) {
                self.read_passed(from_frame, from, lane, &mut bytes)?;
                self.write_passed(to_frame, to, lane, &bytes)?;
                self.device.worked_bytes += size_of_val(&bytes[..]) as u64;
            }
        }
        Ok(())
    }

    fn slot_at(&self, frame: usize, address: Address, lane: usize, size_bytes: usize) -> Attempt<Spot> {
        let base = self.warp.registers(frame, &self.device.program.constants).get(address.base).bits[lane];
        let request =
            self.request(address.space, base.wrapping_add(address.offset), lane, size_bytes, Access::Read);
        Ok(self.locate_unseen(Request { align_bytes: 1, ..request })?.1)
    }

    /// Replaces `bytes` with one word for each byte of an argument or a result.
    pub(super) fn read_passed(
        &self,
        frame: usize,
        from: &Passed,
        lane: usize,
        bytes: &mut Vec<Word>,
    ) -> Attempt {
        bytes.clear();
        match *from {
            Passed::Registers(ref parts) => {
                let registers = self.warp.registers(frame, &self.device.program.constants);
                for part in parts {
                    let word = registers.get(part.reg).get(lane);
                    bytes.extend((0..part.width).step_by(8).map(|start| word.field(start, 8)));
                }
            }
            Passed::Memory { size_bytes: 0, .. } => {}
            Passed::Memory { address, size_bytes } => {
                let spot = self.slot_at(frame, address, lane, size_bytes)?;
                bytes.extend((0..size_bytes).map(|index| self.device.memory.read(spot, index, 1)));
            }
        }
        Ok(())
    }

    pub(super) fn write_passed(&mut self, frame: usize, to: &Passed, lane: usize, bytes: &[Word]) -> Attempt {
        let mut bytes = bytes.iter().copied().chain(std::iter::repeat(Word::undefined(8, Origin::Fresh)));
        match *to {
            Passed::Registers(ref parts) => {
                for part in parts.iter().filter(|part| part.width > 0) {
                    let fields = (0..part.width).step_by(8).zip(&mut bytes);
                    let word =
                        fields.fold(Word::default(), |word, (start, byte)| word.with_field(start, byte));
                    self.warp.register_mut(frame, part.reg).set(lane, word.field(0, part.width));
                }
            }
            Passed::Memory { size_bytes: 0, .. } => {}
            Passed::Memory { address, size_bytes } => {
                let spot = self.slot_at(frame, address, lane, size_bytes)?;
                (0..size_bytes)
                    .zip(bytes)
                    .for_each(|(index, byte)| self.device.memory.write(spot, index, 1, byte));
            }
        }
        Ok(())
    }

    pub(super) fn alloca(&mut self, to: Reg, size: Reg, align_bytes: u64) -> Attempt {
        let mut lanes = *self.defined(size, "has an undefined size")?;
        for lane in lanes_of(self.group.lanes) {
            lanes[lane] = self.push_segment(lane, lanes[lane], align_bytes, None)?;
        }
        self.assign(to, &lanes);
        Ok(())
    }

    pub(super) fn save_stack(&mut self, to: Reg) {
        self.assign(to, &std::array::from_fn(|lane| stack_start() + self.warp.stacks[lane].top()));
    }

    pub(super) fn restore_stack(&mut self, from: Reg) -> Attempt {
        let tops = *self.defined(from, "has an undefined address")?;
        for lane in lanes_of(self.group.lanes) {
            let is_freed =
                |last: &mut Segment| last.function.is_none() && stack_start() + last.start >= tops[lane];
            while self.warp.stacks[lane].segments.pop_if(is_freed).is_some() {}
        }
        Ok(())
    }
}
