//! The steps of the instructions that each thread runs by itself.

use super::control::Compiler;
use super::{Compiled, Unsupported};
use crate::interpret::layout::{GENERIC_BASE, WINDOW_BITS, window_start};
use crate::interpret::program::{Action, Atomic, Mbarrier, MbarrierOp, Part, Reg, Regs, Update};
use crate::interpret::word::width_of;
use crate::ir::{At, InstDef, Node, Slot, Type};
use crate::isa::{Effects, OpcodeDef, ScalarType, Shape, StateSpace, Term, mask};

/// An instruction that is being compiled.
#[derive(Copy, Clone)]
pub(super) struct Inst<'a> {
    pub node: At<'a, Node>,
    def: &'a InstDef,
    pub opcode: &'a OpcodeDef,
    pub operands: &'a [Shape<Slot>],
}

impl<'a> Inst<'a> {
    /// The words after the first, without their dots.
    pub fn words(self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.opcode.spelling().split_once('.').unwrap_or_default().1.split('.')
    }

    pub fn has(self, word: &str) -> bool {
        self.words().any(|known| known == word)
    }

    /// What goes with the first of the choices that the spelling has.
    pub fn pick<T: Copy>(self, choices: &[(&str, T)]) -> Compiled<T> {
        let found = choices.iter().find(|(word, _)| self.has(word));
        found.map(|&(_, choice)| choice).ok_or_else(Unsupported::instruction)
    }

    /// The spelling of its type, and the width of that.
    pub fn ty(self) -> Compiled<(&'a str, u32)> {
        let typed = |word: &'a str| {
            let stored_as = format!(".{}", word.replace("bf", "f"));
            ScalarType::from_name(&stored_as).map(|ty| (word, ty.bits()))
        };
        self.words().find_map(typed).ok_or_else(Unsupported::instruction)
    }

    /// The size of the pieces in which it accesses memory, and their number.
    fn elements(self) -> Compiled<(usize, usize)> {
        let (width, lanes) =
            (self.ty()?.1 as usize, self.pick(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1));
        Ok((width.min(64).div_ceil(8), lanes * width.div_ceil(64)))
    }
}

pub(super) fn regs(parts: &[Part]) -> Regs {
    parts.iter().map(|part| part.reg).collect()
}

impl<'a> Compiler<'_, 'a> {
    pub fn instruction(&mut self, node: At<'a, Node>) -> Compiled<()> {
        let def = node.inst(self.cx).expect("the node is an instruction");
        let inst = Inst { node, def, opcode: &self.cx[def.opcode()], operands: def.operands() };
        if def.is_opaque() {
            return Err(Unsupported("is no instruction that ptxt knows".into()));
        }
        for (input, output) in node.ties(self.cx) {
            let (to, from) = (self.value(node.outputs()[output])?, self.value(node.inputs()[input])?);
            self.copy_in_parallel(&to, &from);
        }
        let operands = inst.operands;
        let action = match inst.opcode.name() {
            "mov" => return self.mov(inst),
            "ld" | "ldu" => return self.load(inst),
            "cvta" | "isspacep" => return self.convert_address(inst),
            "st" => self.store(inst)?,
            "atom" | "red" => self.atomic(inst)?,
            "cp.async" => self.async_copy(inst)?,
            "cp.async.commit_group" => Action::CommitCopies,
            "cp.async.wait_group" | "cp.async.wait_all" => {
                Action::AwaitCopies(operands.first().map(|pending| self.scalar(pending)).transpose()?)
            }
            "alloca" => {
                let align = operands.get(2).and_then(|align| self.literal_operand(align));
                let (to, size) = (self.result(inst)?, self.scalar(&operands[1])?);
                Action::Alloca { to, size, align_bytes: align.unwrap_or(0).clamp(8, 1 << WINDOW_BITS) }
            }
            "stacksave" => Action::StackSave(self.result(inst)?),
            "stackrestore" => Action::StackRestore(self.scalar(&operands[0])?),
            "activemask" => Action::ActiveMask(self.result(inst)?),
            "nanosleep" => Action::Sleep,
            // A policy only steers caches.
            "createpolicy" => Action::Move { to: self.result(inst)?, from: self.number(0) },
            // Every access is seen by all threads at once, and no other grid runs.
            "fence" | "membar" | "prefetch" | "prefetchu" | "applypriority" | "discard"
            | "griddepcontrol" | "pmevent" | "setmaxnreg" => Action::Nothing,
            name if name.contains("mbarrier.") => return self.mbarrier(inst),
            "brkpt" => Action::Trap("stops for a debugger"),
            _ if def.effects().contains(Effects::CONVERGENT) => return self.collective(inst),
            _ => return self.calculate(inst),
        };
        self.push(action);
        Ok(())
    }

    fn result(&mut self, inst: Inst<'_>) -> Compiled<Reg> {
        Ok(self.written(&inst.operands[0])?[0].reg)
    }

    fn literal_operand(&self, operand: &Shape<Slot>) -> Option<u64> {
        if let Shape::Term(term) = operand { self.literal(term.leaf) } else { None }
    }

    fn calculate(&mut self, inst: Inst<'_>) -> Compiled<()> {
        let mut calculation = self.linker.calculation(inst.opcode.spelling())?;
        calculation.operation = calculation.operation.with_operands(inst.operands);
        let (mut inputs, mut outputs) =
            (self.read_all(&inst.operands[1..])?, self.written(&inst.operands[0])?);
        if inst.def.reads_carry {
            inputs.extend(self.value(inst.node.inputs()[inst.def.input_count - 1])?);
        }
        if inst.def.writes_carry {
            outputs.extend(self.value(inst.node.outputs()[inst.def.output_count - 1])?);
        }
        let ty = calculation.operation.result_types()[0];
        self.push(Action::Compute {
            calculation: Box::new(calculation),
            inputs: regs(&inputs),
            outputs: regs(&outputs),
        });
        if matches!(ty, Type::Reg(ty) if ty.scalar().is_signed()) {
            self.extend_sign(outputs[0], width_of(ty));
        }
        Ok(())
    }

    /// Fills a register that is wider than the signed number in it.
    fn extend_sign(&mut self, Part { reg, width }: Part, from_width: u32) {
        if width > from_width {
            self.compute_into(reg, &format!("cvt.s{width}.s{from_width}"), &[reg]);
        }
    }

    /// A `mov` may also pack several registers into one, or unpack one.
    fn mov(&mut self, inst: Inst<'_>) -> Compiled<()> {
        let (from, to) = (self.read(&inst.operands[1])?, self.written(&inst.operands[0])?);
        let lanes = inst.pick(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
        let piece_width = inst.ty()?.1 * lanes / from.len().max(to.len()) as u32;
        let width = self.number(piece_width.into());
        if from.len() > to.len() {
            for (to, pieces) in to.iter().zip(from.chunks(from.len() / to.len())) {
                let mut whole = self.number(0);
                for (index, piece) in (0..).zip(pieces) {
                    let start = self.number(index * u64::from(piece_width));
                    whole = self.compute("bfi.b64", &[piece.reg, whole, start, width]);
                }
                self.push(Action::Move { to: to.reg, from: whole });
            }
        } else if from.len() < to.len() || from.iter().any(|part| part.width > piece_width) {
            let kept = self.number(mask(piece_width));
            for (pieces, from) in to.chunks(to.len() / from.len()).zip(&from) {
                for (index, piece) in (0..).zip(pieces) {
                    let start = self.number(index * u64::from(piece_width));
                    let shifted = self.compute("shr.u64", &[from.reg, start]);
                    self.compute_into(piece.reg, "and.b64", &[shifted, kept]);
                }
            }
        } else {
            self.copy_in_parallel(&to, &from);
        }
        Ok(())
    }

    fn convert_address(&mut self, inst: Inst<'_>) -> Compiled<()> {
        let (to, from) = (self.result(inst)?, self.scalar(&inst.operands[1])?);
        let space = inst.opcode.state_space().ok_or_else(Unsupported::instruction)?;
        if inst.opcode.name() == "cvta" {
            let base = window_start(space).map_or(0, |_| GENERIC_BASE);
            let base = self.number(base);
            self.compute_into(to, if inst.has("to") { "sub.u64" } else { "add.u64" }, &[from, base]);
            return Ok(());
        }
        let shift = self.number(WINDOW_BITS.into());
        let window = self.compute("shr.u64", &[from, shift]);
        // What is in no other window is global, and so are the kernel's parameters.
        let (spelling, spaces) = match space {
            StateSpace::Global => {
                ("setp.ne.and.u64", &[StateSpace::Shared, StateSpace::Local, StateSpace::Const][..])
            }
            _ => ("setp.eq.and.u64", &[space][..]),
        };
        let mut holds = self.number(1);
        for start in spaces.iter().copied().filter_map(window_start) {
            let known = self.number((GENERIC_BASE + start) >> WINDOW_BITS);
            holds = self.compute(spelling, &[window, known, holds]);
        }
        self.push(Action::Move { to, from: holds });
        Ok(())
    }

    fn load(&mut self, inst: Inst<'_>) -> Compiled<()> {
        let (from, to) =
            (self.address(&inst.operands[1], inst.opcode.state_space())?, self.written(&inst.operands[0])?);
        let ((element_bytes, count), (ty, width)) = (inst.elements()?, inst.ty()?);
        if to.len() != count {
            return Err(Unsupported::instruction());
        }
        let polls = inst.def.effects().contains(Effects::VOLATILE);
        self.push(Action::Load { from, element_bytes, to: regs(&to), polls });
        to.into_iter().filter(|_| ty.starts_with('s')).for_each(|part| self.extend_sign(part, width));
        Ok(())
    }

    fn store(&mut self, inst: Inst<'_>) -> Compiled<Action> {
        let (to, stored) = (self.address(&inst.operands[0], inst.opcode.state_space())?, &inst.operands[1]);
        let mut from = smallvec::SmallVec::new();
        for element in
            if let Shape::Vector(elements) = stored { &elements[..] } else { std::slice::from_ref(stored) }
        {
            match element {
                Shape::Term(Term { leaf: Slot::Sink, .. }) => from.push(None),
                _ => from.extend(self.read(element)?.iter().map(|part| Some(part.reg))),
            }
        }
        let (element_bytes, count) = inst.elements()?;
        if from.len() < count {
            return Err(Unsupported::instruction());
        }
        from.truncate(count);
        Ok(Action::Store { to, element_bytes, from })
    }

    fn atomic(&mut self, inst: Inst<'_>) -> Compiled<Action> {
        let (results, operands) = match inst.opcode.name() {
            "atom" => (regs(&self.written(&inst.operands[0])?), &inst.operands[1..]),
            _ => (Regs::new(), inst.operands),
        };
        let address = self.address(&operands[0], inst.opcode.state_space())?;
        let (ty, _) = inst.ty()?;
        let update = match inst.words().find(|word| ["add", "min", "max", "and", "or", "xor"].contains(word))
        {
            Some(operation) => {
                let in_shared = self.linker.calculation(&format!("{operation}.{ty}"))?;
                // Only the unit that serves global memory flushes subnormal numbers.
                let flushes = ty == "f32" && !inst.has("noftz");
                let in_global =
                    if flushes { self.linker.calculation("add.ftz.f32")? } else { in_shared.clone() };
                Update::Combine { in_global: Box::new(in_global), in_shared: Box::new(in_shared) }
            }
            None if inst.has("cas") => Update::CompareAndSwap,
            None if inst.has("inc") => Update::Increment,
            None if inst.has("dec") => Update::Decrement,
            None => Update::Exchange,
        };
        let operand_count = if inst.has("cas") { 2 } else { 1 };
        let (operands, (element_bytes, count)) =
            (regs(&self.read_all(&operands[1..=operand_count])?), inst.elements()?);
        if operands.len() != count * operand_count {
            return Err(Unsupported::instruction());
        }
        Ok(Action::Atomic(Box::new(Atomic { address, element_bytes, update, operands, results })))
    }

    fn mbarrier(&mut self, inst: Inst<'_>) -> Compiled<()> {
        let is_exotic = |word: &str| {
            ["layout::", "multicast::", "phase_type::"].iter().any(|kind| word.starts_with(kind))
        };
        let at =
            inst.operands.iter().position(|operand| matches!(operand, Shape::Address(_) | Shape::Element(_)));
        let at = at.filter(|_| !inst.words().any(is_exotic)).ok_or_else(Unsupported::instruction)?;
        let address = self.address(&inst.operands[at], inst.opcode.state_space())?;
        let (result, one) = ((at > 0).then(|| self.result(inst)).transpose()?, self.number(1));
        let mut operand = inst.operands.get(at + 1).map_or(Ok(one), |operand| self.scalar(operand))?;
        let test = MbarrierOp::Test { parity_bit: if inst.has("parity") { 0 } else { 63 } };
        let op = inst.pick(&[
            ("init", MbarrierOp::Init),
            ("inval", MbarrierOp::Invalidate),
            ("arrive", MbarrierOp::Arrive { drops: false }),
            ("arrive_drop", MbarrierOp::Arrive { drops: true }),
            ("expect_tx", MbarrierOp::Expect),
            ("complete_tx", MbarrierOp::Complete),
            ("test_wait", test),
            ("try_wait", test),
        ])?;
        if inst.has("async") {
            // The copies end at once, so an arrival that first raises the count changes nothing.
            self.push(Action::AwaitCopies(None));
            operand = self.number(inst.has("noinc").into());
        } else if matches!(op, MbarrierOp::Arrive { .. }) && inst.has("expect_tx") {
            self.push(Action::Mbarrier(Box::new(Mbarrier {
                op: MbarrierOp::Expect,
                address,
                operand,
                result: None,
            })));
            operand = one;
        }
        self.push(Action::Mbarrier(Box::new(Mbarrier { op, address, operand, result })));
        Ok(())
    }

    fn async_copy(&mut self, inst: Inst<'_>) -> Compiled<Action> {
        let to = self.address(&inst.operands[0], Some(StateSpace::Shared))?;
        let from = self.address(&inst.operands[1], Some(StateSpace::Global))?;
        let size_bytes = self.literal_operand(&inst.operands[2]).ok_or_else(Unsupported::instruction)?;
        let (none, all) = (self.number(0), self.number(size_bytes));
        // The fourth operand may also be the cache policy, which has 64 bits.
        let source_bytes =
            match inst.operands.get(3).map(|operand| self.read(operand)).transpose()?.map(|parts| parts[0]) {
                Some(Part { reg: ignores_source, width: 1 }) => {
                    self.compute("selp.b32", &[none, all, ignores_source])
                }
                Some(Part { reg, width: 32 }) => reg,
                _ => all,
            };
        Ok(Action::AsyncCopy { to, from, size_bytes: size_bytes as usize, source_bytes })
    }
}
