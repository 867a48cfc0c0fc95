//! Runs the steps of one warp.
//!
//! The lanes that stand at one step of one call form a [`Group`]. The running group belongs to the [`Executor`], and
//! the others to the [`WarpState`].

mod access;
mod async_copy;
mod barrier;
mod builtin;
mod bulk;
mod call;
mod cluster;
mod collective;
mod command;
mod convergence;
mod deadlock;
mod descriptor;
mod locate;
mod matrix;
mod mbarrier;
mod operation;
mod product;
mod report;
mod schedule;
mod special;
mod spin;
mod straight;
mod synchronize;
mod tensor_copy;
mod tensor_memory;
mod tensor_mma;
mod texture;
mod tiles;
mod wgmma;

use smallvec::SmallVec;

pub(super) use barrier::Barriers;
pub(super) use builtin::BUILTINS;
pub(super) use cluster::ClusterBarrier;
pub(super) use convergence::PostDominators;
pub(super) use mbarrier::{PENDING_COUNT_MASK, Tracker};
pub(super) use operation::Operations;
pub(super) use report::{describe, place_in, source_lines};
pub(super) use schedule::WarpState;
pub(super) use special::{Reader, reader};
pub(super) use spin::{LoopSlices, WarpProgress, is_polling_read};

pub(super) use wgmma::Warpgroup;

use super::calculation::Calculation;
use super::cluster::{BlockState, ClusterState};
use super::fault::{Attempt, FaultKind, Problem};
use super::grid::Device;
use super::program::{Action, Function, Reg, Site, Step};
use super::word::{Register, Word, lanes_of};
use super::{Observer, Warp};
use crate::eval::Lanes;
use crate::ir::Test;
use schedule::Group;

pub(super) struct Executor<'a, 'p> {
    device: &'a mut Device<'p>,
    cluster: &'a mut ClusterState,
    block: &'a mut BlockState,
    warp: &'a mut WarpState,
    group: Group,
}

/// All the registers that a group can name.
#[derive(Copy, Clone)]
pub(super) struct Registers<'a> {
    slots: &'a [Register],
    constants: &'a [Register],
    variables: &'a [Register],
}

impl<'a> Registers<'a> {
    #[inline(always)]
    pub fn get(self, reg: Reg) -> &'a Register {
        match reg {
            Reg::Slot(index) => &self.slots[index as usize],
            Reg::Constant(index) => &self.constants[index as usize],
            Reg::Variable(index) => &self.variables[index as usize],
        }
    }
}

impl<'a, 'p> Executor<'a, 'p> {
    pub fn new(
        device: &'a mut Device<'p>,
        cluster: &'a mut ClusterState,
        block: &'a mut BlockState,
        warp: &'a mut WarpState,
    ) -> Self {
        Self { device, cluster, block, warp, group: Group::default() }
    }

    fn function_of(&self, group: Group) -> &'p Function {
        &self.device.program.functions[self.warp.frames[group.frame].function]
    }

    fn step_of(&self, group: Group) -> &'p Step {
        &self.function_of(group).steps[group.pc as usize]
    }

    fn site(&self) -> Site {
        self.function_of(self.group).first_site + self.group.pc
    }

    #[inline(always)]
    fn registers(&self) -> Registers<'_> {
        self.warp.registers(self.group.frame, &self.device.program.constants)
    }

    #[inline(always)]
    fn reg(&self, reg: Reg) -> &Register {
        self.registers().get(reg)
    }

    #[inline(always)]
    fn reg_mut(&mut self, reg: Reg) -> &mut Register {
        self.warp.register_mut(self.group.frame, reg)
    }

    /// Gives the running lanes defined bits.
    #[inline(always)]
    fn assign(&mut self, to: Reg, bits: &Lanes) {
        // With no other group, nobody needs what the other lanes hold.
        let lanes = if self.warp.groups.is_empty() { u32::MAX } else { self.group.lanes };
        self.reg_mut(to).assign(lanes, bits);
    }

    /// A fault of the first running lane.
    fn problem(&self, kind: FaultKind, predicate: impl Into<String>) -> Box<Problem> {
        kind.in_lane(self.group.first_lane(), predicate)
    }

    /// The bits of a word. It is a fault if any is undefined, since `what` would depend on it.
    #[inline]
    fn known(&self, word: Word, lane: usize, what: &str) -> Attempt<u64> {
        if word.unknown != 0 && !self.device.allows_undefined {
            let problem = Problem { origin: Some(word.origin), ..*FaultKind::Undefined.in_lane(lane, what) };
            match self.device.sanitizer {
                Some(_) => _ = self.device.first_undefined.get_or_init(|| self.fault(problem)),
                None => return Err(Box::new(problem)),
            }
        }
        Ok(word.bits)
    }

    /// The same for what `lanes` hold in a register.
    #[inline]
    fn require_defined(&self, register: &Register, lanes: u32, what: &str) -> Attempt {
        lanes_of(register.tainted & lanes)
            .next()
            .map_or(Ok(()), |lane| self.known(register.get(lane), lane, what).map(drop))
    }

    /// What the running lanes hold in a register that has to be defined.
    #[inline]
    fn defined(&self, reg: Reg, what: &str) -> Attempt<&Lanes> {
        let register = self.reg(reg);
        self.require_defined(register, self.group.lanes, what).map(|()| &register.bits)
    }

    #[inline]
    fn observe(&mut self, tell: impl FnOnce(&mut dyn Observer, &Warp<'_>)) {
        let program = self.device.program;
        if let Some(observer) = &mut self.device.observer {
            let warp = Warp {
                function: &program.functions[self.warp.frames[self.group.frame].function],
                registers: self.warp.registers(self.group.frame, &program.constants),
                block: self.block.coordinates,
                block_extents: program.launch.block(),
                index: self.warp.index,
                active: self.group.lanes,
            };
            tell(&mut **observer, &warp);
        }
    }

    /// Runs the group until it has been handed back to the warp, or has ended.
    fn run_group(&mut self) -> Attempt {
        let steps = &self.function_of(self.group).steps;
        loop {
            let rest = &steps[self.group.pc as usize..];
            if matches!(rest[0].action, Action::Compute(..) | Action::Load { .. })
                && self.warp.groups.is_empty()
            {
                self.run_straight(rest);
            }
            let step = &steps[self.group.pc as usize];
            self.count_instructions(step.counts.into());
            let mut jump = None;
            match &step.action {
                Action::Compute(calculation, inputs, outputs) => self.compute(calculation, inputs, outputs),
                &Action::Move { to, from } => self.copy(to, from),
                &Action::Special { to, read, axis, .. } => {
                    self.assign(to, &std::array::from_fn(|lane| read(self, lane, axis)))
                }
                &Action::ActiveMask(to) => self.assign(to, &[self.group.lanes.into(); 32]),
                &Action::RequireSpace(address, spaces, lanes) => {
                    self.require_space(address, spaces, lanes)?
                }
                &Action::RequireUniform(reg, what) => self.require_uniform(reg, what)?,
                Action::Load { op, from, element_bytes, to } => {
                    if self.load_together(op, from, *element_bytes, to).transpose()?.is_none() {
                        self.load(op, from, *element_bytes, to)?;
                    }
                }
                Action::Store { op, to, element_bytes, from } => self.store(op, to, *element_bytes, from)?,
                Action::Atomic(atomic) => self.atomic(atomic)?,
                Action::AsyncCopy { to, from, size_bytes, source_bytes } => {
                    self.start_copies(to, from, *size_bytes, *source_bytes)?;
                }
                Action::Mbarrier(mbarrier) => self.mbarrier(mbarrier)?,
                &Action::Commit(groups) => self.commit_copies(groups),
                &Action::Await(groups, pending) => self.await_copies(groups, pending)?,
                &Action::Fence(op) => self.fence(op),
                Action::Command(command) => self.command(command)?,
                Action::Preempt => {
                    if self.preempt() {
                        return Ok(());
                    }
                }
                &Action::Alloca { to, size, align_bytes } => self.alloca(to, size, align_bytes)?,
                &Action::StackSave(to) => self.save_stack(to),
                &Action::StackRestore(from) => self.restore_stack(from)?,
                Action::Collective(_) => return self.join_collective(),
                Action::Poll => self.note_poll(),
                Action::Nothing => {}
                &Action::Jump(target) => jump = Some(target),
                &Action::Repeat(target) => {
                    self.device.step_count += 1;
                    self.check_step_limit()?;
                    self.note_repeat(target);
                    if self.must_yield() {
                        self.warp.park(Group { pc: target, ..self.group });
                        return Ok(());
                    }
                    jump = Some(target);
                }
                Action::Branch { condition, test, targets } => {
                    jump = self.branch(*condition, test, targets)?;
                    if jump.is_none() {
                        return Ok(());
                    }
                }
                Action::Call(call) => return self.call(call),
                Action::Return(results) => return self.leave(results),
                Action::Exit => return self.exit(),
                Action::Trap(what) => return Err(self.problem(FaultKind::Trap, *what)),
                Action::Unsupported(why) => return Err(self.problem(FaultKind::Unsupported, why)),
                Action::Report { values, ends_node } => self.observe(|observer, warp| {
                    values.iter().for_each(|&value| observer.value(warp, value));
                    step.node.filter(|_| *ends_node).into_iter().for_each(|node| observer.node(warp, node));
                }),
            }
            self.group.pc = jump.unwrap_or(self.group.pc + 1);
            if jump.is_some() && !self.warp.groups.is_empty() {
                self.warp.park(self.group);
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn count_instructions(&mut self, count: u64) {
        let lanes = self.group.lanes;
        self.device.step_count += count;
        // Not every host counts bits in one instruction.
        self.device.instruction_count +=
            count * if lanes == u32::MAX { 32 } else { lanes.count_ones().into() };
    }

    #[inline(never)]
    fn compute(&mut self, calculation: &Calculation, inputs: &[Reg], outputs: &[Reg]) {
        let (registers, active) = (self.registers(), self.group.lanes);
        let (mut operands, mut tainted) = ([&[0; 32]; 5], 0);
        for (operand, &input) in operands.iter_mut().zip(inputs) {
            let register = registers.get(input);
            (*operand, tainted) = (&register.bits, tainted | register.tainted);
        }
        if tainted & active != 0 {
            return self.compute_with_undefined(calculation, inputs, outputs);
        }
        let operands = &operands[..inputs.len()];
        if let &[output] = outputs {
            let mut results = [[0; 32]];
            calculation.operation.apply_to_lanes(operands, active, &mut results);
            self.assign(output, &results[0]);
        } else {
            let mut results = [[0; 32]; 2];
            calculation.operation.apply_to_lanes(operands, active, &mut results);
            outputs.iter().zip(&results).for_each(|(&output, result)| self.assign(output, result));
        }
    }

    #[cold]
    fn compute_with_undefined(&mut self, calculation: &Calculation, inputs: &[Reg], outputs: &[Reg]) {
        for lane in lanes_of(self.group.lanes) {
            let operands: SmallVec<[Word; 5]> =
                inputs.iter().map(|&input| self.reg(input).get(lane)).collect();
            for (&output, result) in outputs.iter().zip(calculation.apply(&operands)) {
                self.reg_mut(output).set(lane, result);
            }
        }
    }

    #[inline]
    fn copy(&mut self, to: Reg, from: Reg) {
        let Register { bits, tainted, .. } = *self.reg(from);
        self.assign(to, &bits);
        for lane in lanes_of(tainted & self.group.lanes) {
            let word = self.reg(from).get(lane);
            self.reg_mut(to).set(lane, word);
        }
    }

    /// Gives the target if all lanes take the same one. Otherwise it hands a group for each back to the warp.
    fn branch(&mut self, condition: Reg, test: &Test, targets: &[u32]) -> Attempt<Option<u32>> {
        let (bits, active) = (self.defined(condition, "tests an undefined value")?, self.group.lanes);
        let mut arms: SmallVec<[u32; 2]> = SmallVec::from_elem(0, targets.len());
        if let Test::If | Test::IfNot = test {
            let is_set = bits.iter().rfold(0, |set, &bits| set << 1 | u32::from(bits != 0));
            let holds = active & if *test == Test::If { is_set } else { !is_set };
            arms.copy_from_slice(&[holds, active & !holds]);
        } else {
            for lane in lanes_of(active) {
                let past_end =
                    || FaultKind::BadOperand.in_lane(lane, format!("has no target {}", bits[lane]));
                arms[test.arm_for(bits[lane]).ok_or_else(past_end)?] |= 1 << lane;
            }
        }
        if self.device.observer.is_some() {
            let node = self.step_of(self.group).node.expect("a branch is a node");
            self.observe(|observer, warp| observer.branch(warp, node, &arms));
        }
        for (&lanes, &pc) in arms.iter().zip(targets).filter(|&(&lanes, _)| lanes != 0) {
            if lanes == active {
                return Ok(Some(pc));
            }
            self.warp.park(Group { lanes, pc, ..self.group });
        }
        Ok(None)
    }
}
