//! The steps of the instructions that take an address.

use smallvec::SmallVec;

use super::function::FuncCompiler;
use super::inst::{InstNode, regs};
use super::{Compiled, Unsupported};
use crate::interpret::execute::PENDING_COUNT_MASK;
use crate::interpret::layout::{GENERIC_BASE, WINDOW_BITS, window_start};
use crate::interpret::program::{Action, Atomic, Mbarrier, MbarrierOp, Part, Regs, Update};
use crate::ir::Slot;
use crate::isa::{Effects, Shape, StateSpace, Term};

/// The state spaces that a generic address of this instruction may be in, by its page of the PTX ISA; `None` for any.
fn allowed_spaces(inst: InstNode<'_>) -> Option<&'static [StateSpace]> {
    use StateSpace::{Global, Local, Shared};
    let has_any = |words: &[&str]| words.iter().any(|word| inst.has(word));
    let is_wider_than_128_bits = || inst.elements().is_ok_and(|(bytes, count)| bytes * count > 16);
    Some(match inst.opcode.name() {
        name if name.contains("mbarrier.") => &[Shared],
        "ldmatrix" | "stmatrix" => &[Shared],
        "ldu" | "discard" | "applypriority" | "createpolicy" | "fence" => &[Global],
        _ if has_any(&["L2::cache_hint", "mmio"]) => &[Global],
        "atom" | "red" if has_any(&["v2", "v4", "v8"]) => &[Global],
        "ld" | "st" if is_wider_than_128_bits() => &[Global],
        "atom" | "red" | "wmma.load" | "wmma.store" => &[Global, Shared],
        "ld" | "st" if has_any(&["relaxed", "acquire", "release"]) => &[Global, Shared],
        "ld" | "st" if inst.has("volatile") => &[Global, Shared, Local],
        _ => return None,
    })
}

impl FuncCompiler<'_, '_> {
    /// Adds the check of a generic address that only some state spaces may have. Only `lanes` give an address.
    pub fn require_space(&mut self, inst: InstNode<'_>, lanes: u32) -> Compiled<()> {
        if inst.opcode.state_space().is_none()
            && let Some(operand) = inst.address_index().map(|index| &inst.operands[index])
            && let Some(spaces) = allowed_spaces(inst)
        {
            let address = self.address(operand, None)?;
            self.push(Action::RequireSpace { address, spaces, lanes });
        }
        Ok(())
    }

    pub fn convert_address(&mut self, inst: InstNode<'_>) -> Compiled<()> {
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

    pub fn load(&mut self, inst: InstNode<'_>) -> Compiled<()> {
        let (from, to) =
            (self.address(&inst.operands[1], inst.opcode.state_space())?, self.written(&inst.operands[0])?);
        let ((element_bytes, count), (ty, width)) = (inst.elements()?, inst.ty()?);
        if to.len() != count {
            return Err(Unsupported::instruction());
        }
        if inst.opcode.name() == "ldu" {
            self.push(Action::RequireUniform { reg: from.base, what: "address" });
        }
        let polls = inst.def.effects().contains(Effects::VOLATILE);
        self.push(Action::Load { from, element_bytes, to: regs(&to), polls });
        to.into_iter().filter(|_| ty.starts_with('s')).for_each(|part| self.extend_sign(part, width));
        Ok(())
    }

    pub fn store(&mut self, inst: InstNode<'_>) -> Compiled<Action> {
        let (to, stored) = (self.address(&inst.operands[0], inst.opcode.state_space())?, &inst.operands[1]);
        let mut from = SmallVec::new();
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

    pub fn atomic(&mut self, inst: InstNode<'_>) -> Compiled<Action> {
        let (results, operands) = match inst.opcode.name() {
            "atom" => (regs(&self.written(&inst.operands[0])?), &inst.operands[1..]),
            _ => (Regs::new(), inst.operands),
        };
        let address = self.address(&operands[0], inst.opcode.state_space())?;
        let (ty, _) = inst.ty()?;
        let update = match inst.words().find(|word| ["add", "min", "max", "and", "or", "xor"].contains(word))
        {
            Some(operation) => {
                let in_shared = self.builder.calculation(&format!("{operation}.{ty}"))?;
                // Only the unit that serves global memory flushes subnormal numbers.
                let flushes = ty == "f32" && !inst.has("noftz");
                let in_global =
                    if flushes { self.builder.calculation("add.ftz.f32")? } else { in_shared.clone() };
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

    pub fn mbarrier(&mut self, inst: InstNode<'_>) -> Compiled<()> {
        let is_exotic = |word: &str| {
            ["layout::", "multicast::", "phase_type::"].iter().any(|kind| word.starts_with(kind))
        };
        if inst.words().any(is_exotic) {
            return Err(Unsupported::instruction());
        }
        if inst.has("pending_count") {
            let (to, state) = (self.result(inst)?, self.scalar(&inst.operands[1])?);
            let pending = self.number(PENDING_COUNT_MASK);
            self.compute_into(to, "and.b64", &[state, pending]);
            return Ok(());
        }
        let at = inst.address_index().ok_or_else(Unsupported::instruction)?;
        let address = self.address(&inst.operands[at], inst.opcode.state_space())?;
        let (result, one) = ((at > 0).then(|| self.result(inst)).transpose()?, self.number(1));
        let mut operand = inst.operands.get(at + 1).map_or(Ok(one), |operand| self.scalar(operand))?;
        let test = MbarrierOp::Test { parity_bit: if inst.has("parity") { 0 } else { 63 } };
        let may_complete = !inst.has("noComplete");
        let op = inst.pick(&[
            ("init", MbarrierOp::Init),
            ("inval", MbarrierOp::Invalidate),
            ("arrive", MbarrierOp::Arrive { drops: false, may_complete }),
            ("arrive_drop", MbarrierOp::Arrive { drops: true, may_complete }),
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

    pub fn async_copy(&mut self, inst: InstNode<'_>) -> Compiled<Action> {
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
