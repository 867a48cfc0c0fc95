//! Turns values and operands into registers, with steps for what PTX writes around them.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::function::FuncCompiler;
use super::slots::Lifetime;
use super::variables::narrowed;
use super::{Compiled, Unsupported, part_widths};
use crate::interpret::calculation::width_of;
use crate::interpret::execute::reader;
use crate::interpret::layout::{RESERVED_SHARED_BYTES, window_start};
use crate::interpret::program::{Action, Address, FRAME_BASE, Part, Parts, Reg, SHARED_BASE};
use crate::interpret::word::{Origin as Undefined, Word};
use crate::ir::{At, ConstKind, Node, Origin, Slot, Type, Value, Var, VarDef};
use crate::isa::{AddressSpace, FuncKind, Selector, Shape, Sign, SpecialReg, StateSpace, Term, mask};

impl<'a> FuncCompiler<'_, 'a> {
    fn current(&self) -> At<'a, Node> {
        self.body.at(self.node.expect("operands belong to a node"))
    }

    pub fn number(&mut self, bits: u64) -> Reg {
        self.builder.constant(bits)
    }

    /// Adds a step that computes an instruction into `to`.
    pub fn compute_into(&mut self, to: Reg, spelling: &str, inputs: &[Reg]) {
        let calculation = self.builder.calculation(spelling).ok().expect("basic instructions are modelled");
        self.push(Action::Compute(Box::new(calculation), inputs.into(), [to][..].into()));
    }

    pub fn compute(&mut self, spelling: &str, inputs: &[Reg]) -> Reg {
        let to = self.temporary();
        self.compute_into(to, spelling, inputs);
        to
    }

    /// The registers of a value.
    pub fn value(&mut self, value: Value) -> Compiled<Parts> {
        if !self.function.values[value].is_empty() {
            return Ok(self.function.values[value].clone());
        }
        let at = self.body.at(value);
        let mut parts = Parts::new();
        for width in part_widths(at.ty()) {
            let reg = match at.origin() {
                Origin::Undef => self.builder.constant(Word::undefined(width, Undefined::Register)),
                Origin::Const(_) if !parts.is_empty() => self.number(0),
                Origin::Const(_) => self.constant(at, width)?,
                _ if self.slots.lifetimes[value] == Lifetime::WholeCall => self.new_slot(),
                _ => self.shared_slot(),
            };
            parts.push(Part { reg, width });
        }
        // An address on the stack, or in a cluster, is computed anew for each node.
        if !matches!((at.origin(), parts[0].reg), (Origin::Const(_), Reg::Slot(_))) {
            self.function.values[value] = parts.clone();
        }
        Ok(parts)
    }

    fn constant(&mut self, value: At<'_, Value>, width: u32) -> Compiled<Reg> {
        let bits = match (value.as_bits(self.cx), value.as_const(self.cx)) {
            (Some(bits), _) => bits,
            (_, Some(&ConstKind::Int(number))) => number.cast_unsigned(),
            (_, Some(&ConstKind::F64(bits))) if width == 32 => narrowed(bits),
            (_, Some(&ConstKind::Func(func))) => self.builder.func_address(func),
            (_, Some(&ConstKind::Var(var))) => match self.var_address(var)? {
                Address { base: Reg::Constant(_), offset, .. } => {
                    self.builder.has_short_addresses |= width < 32;
                    offset
                }
                address => {
                    self.builder.has_short_addresses |= width < 32 && address.base == SHARED_BASE;
                    let (whole, kept) = (self.sum(address), self.number(mask(width)));
                    return Ok(if width < 32 { self.compute("and.b64", &[whole, kept]) } else { whole });
                }
            },
            _ => return Err(Unsupported("has a constant that the interpreter does not model".into())),
        };
        Ok(self.number(bits & mask(width)))
    }

    /// A register that holds the whole address.
    pub fn sum(&mut self, address: Address) -> Reg {
        let offset = self.number(address.offset);
        self.compute("add.u64", &[address.base, offset])
    }

    pub fn var_def(&self, var: Var) -> &'a VarDef {
        let in_function = self.body.vars.get(&var).or_else(|| self.def.header_var(var));
        in_function.unwrap_or_else(|| self.builder.program.module.var(var))
    }

    /// The address of a variable in its own space. The base is a constant only if it is 0.
    pub fn var_address(&mut self, var: Var) -> Compiled<Address> {
        let def = self.var_def(var);
        let space = def.ty().space;
        let is_argument = self.def.kind() == FuncKind::Kernel && self.builder.addresses.contains_key(&var);
        let (base, offset) = match space {
            StateSpace::Local if self.builder.program.module.vars.contains_key(&var) => {
                return Err(Unsupported("uses `.local` memory that is declared outside a function".into()));
            }
            StateSpace::Local | StateSpace::Param if !is_argument => (FRAME_BASE, self.frame_offset(var)?),
            StateSpace::Shared => (self.shared_base(), self.builder.var_address(var, def)?),
            _ => (self.number(0), self.builder.var_address(var, def)?),
        };
        Ok(Address { space: AddressSpace::of(space), base, offset })
    }

    fn shared_base(&mut self) -> Reg {
        if self.builder.program.blocks_per_cluster() > 1 { SHARED_BASE } else { self.number(0) }
    }

    /// The variable in memory that an operand names.
    pub fn named_var(&self, operand: &Shape<Slot>) -> Option<Var> {
        let Shape::Term(Term { leaf: Slot::Input(input), .. }) = operand else { return None };
        match self.body.at(self.current().inputs()[*input]).as_const(self.cx)? {
            &ConstKind::Var(var) => Some(var),
            _ => None,
        }
    }

    /// The number that an operand is, if it is a literal.
    pub fn literal(&self, slot: Slot) -> Option<u64> {
        let Slot::Input(input) = slot else { return None };
        self.body.at(self.current().inputs()[input]).as_literal(self.cx).map(i64::cast_unsigned)
    }

    fn offset_of(&self, term: &Term<Slot>) -> Compiled<u64> {
        term.offset.map_or(Ok(0), |offset| self.literal(offset).ok_or_else(Unsupported::instruction))
    }

    /// `[base+offset]` or `array[index]`, for an instruction on `space`.
    pub fn address(&mut self, operand: &Shape<Slot>, space: Option<AddressSpace>) -> Compiled<Address> {
        let Some(first @ Shape::Term(term)) = operand.parts().first() else {
            return Err(Unsupported::instruction());
        };
        let var = self.named_var(first);
        let mut address = match var {
            Some(var) => self.var_address(var)?,
            None => {
                let Part { reg: base, width } = self.leaf(term.leaf, term.selector)?[0];
                self.builder.has_short_addresses |= width < 32;
                Address { space, base, offset: 0 }
            }
        };
        if space.is_none() && address.space.and_then(|it| window_start(it.state_space())).is_some() {
            address.offset += self.builder.program.layout.width.generic_base();
        }
        address.offset = address.offset.wrapping_add(self.offset_of(term)?);
        if let (Shape::Element(parts), Some(var)) = (operand, var) {
            let element_bytes = self.var_def(var).ty().element.data().map_or(1, |ty| ty.bits().div_ceil(8));
            let (index, scale) = (self.read(&parts[1])?[0], self.number(element_bytes.into()));
            let spelling = if index.width == 64 { "mad.lo.s64" } else { "mad.wide.s32" };
            address.base = self.compute(spelling, &[index.reg, scale, address.base]);
        }
        Ok(Address { space, ..address })
    }

    /// The registers that hold an operand that is read.
    pub fn read(&mut self, operand: &Shape<Slot>) -> Compiled<Parts> {
        match operand {
            Shape::Term(term) => {
                let mut parts = self.leaf(term.leaf, term.selector)?;
                let Part { reg, width } = &mut parts[0];
                if term.offset.is_some() {
                    let offset = self.offset_of(term).map(|offset| self.number(offset))?;
                    *reg = self.compute(&format!("add.u{}", (*width).max(16)), &[*reg, offset]);
                }
                if term.sign == Some(Sign::Not) {
                    *reg = self.compute("not.pred", &[*reg]);
                }
                Ok(parts)
            }
            Shape::Element(_) => {
                let address = self.address(operand, Some(AddressSpace::Global))?;
                Ok([Part { reg: self.sum(address), width: 64 }].into())
            }
            Shape::Vector(parts) => self.read_all(parts),
            _ => Err(Unsupported::instruction()),
        }
    }

    pub fn read_all(&mut self, operands: &[Shape<Slot>]) -> Compiled<Parts> {
        operands.iter().map(|operand| self.read(operand)).flatten_ok().collect()
    }

    pub fn scalar(&mut self, operand: &Shape<Slot>) -> Compiled<Reg> {
        Ok(self.read(operand)?[0].reg)
    }

    /// The registers that an operand is written to. That of a `_` has no width.
    pub fn written(&mut self, operand: &Shape<Slot>) -> Compiled<Parts> {
        let mut leaves = Vec::new();
        operand.for_each_leaf(&mut |&slot, selector| leaves.push((slot, selector)));
        let mut parts = Parts::new();
        for (slot, selector) in leaves {
            match slot {
                Slot::Sink => parts.push(Part { reg: self.temporary(), width: 0 }),
                Slot::Output(output) | Slot::Update { output, .. } => {
                    let value = self.current().outputs()[output];
                    parts.extend(selected(self.value(value)?, self.body.at(value).ty(), selector));
                }
                Slot::Variable { .. } => parts.extend(self.leaf(slot, selector)?),
                Slot::Input(_) | Slot::Special(_) => return Err(Unsupported::instruction()),
            }
        }
        Ok(parts)
    }

    fn leaf(&mut self, slot: Slot, selector: Option<Selector>) -> Compiled<Parts> {
        let input = |index: usize| self.body.at(self.current().inputs()[index]);
        match slot {
            Slot::Input(index) | Slot::Update { input: index, .. } => {
                let value = input(index);
                Ok(selected(self.value(value.handle())?, value.ty(), selector))
            }
            Slot::Variable { input: index, .. } => {
                let Some(&ConstKind::Var(var)) = input(index).as_const(self.cx) else {
                    return Err(Unsupported::instruction());
                };
                let ty = self.var_def(var).ty().as_register().ok_or_else(Unsupported::instruction)?;
                Ok(selected(self.builder.variable(var, ty), ty, selector))
            }
            Slot::Special(reg) => self.special(reg, selector),
            Slot::Output(_) | Slot::Sink => Err(Unsupported::instruction()),
        }
    }

    fn special(&mut self, reg: SpecialReg, selector: Option<Selector>) -> Compiled<Parts> {
        let reserved_offset = match reg {
            SpecialReg::ReservedSmemOffsetBegin | SpecialReg::ReservedSmemOffset0 => Some(0),
            SpecialReg::ReservedSmemOffset1 => Some(64),
            SpecialReg::ReservedSmemOffsetEnd => Some(RESERVED_SHARED_BYTES),
            _ => None,
        };
        if let Some(offset) = reserved_offset {
            let (base, offset) = (self.shared_base(), self.builder.reserved_shared()? + offset);
            return Ok([Part { reg: self.sum(Address { space: None, base, offset }), width: 32 }].into());
        }
        let unknown = || Unsupported(format!("reads `{}`, which the interpreter does not model", reg.name()));
        let read = reader(reg).ok_or_else(unknown)?;
        use SpecialReg::{Clock, Clock64, ClockHi, GlobalTimer, GlobalTimerHi, GlobalTimerLo};
        let is_clock = matches!(reg, Clock | ClockHi | Clock64 | GlobalTimer | GlobalTimerLo | GlobalTimerHi);
        let axes = selector.and_then(Selector::lane).map_or(0..reg.ty().lanes(), |axis| axis..axis + 1);
        let part = |axis: u8| {
            let to = self.temporary();
            self.push(Action::Special { to, read, axis: axis.into(), is_clock });
            Part { reg: to, width: width_of(Type::Reg(reg.ty())) }
        };
        Ok(axes.map(part).collect())
    }

    /// Copies as if all of `from` were read before any of `to` is written.
    pub fn copy_in_parallel(&mut self, to: &[Part], from: &[Part]) {
        let mut moves: Vec<_> = to.iter().zip(from).map(|(to, from)| (to.reg, from.reg)).collect();
        moves.retain(|(to, from)| to != from);
        let mut overwritten = FxHashSet::default();
        for (to, from) in &mut moves {
            if overwritten.contains(from) {
                let saved = self.temporary();
                self.push(Action::Move { to: saved, from: std::mem::replace(from, saved) });
            }
            overwritten.insert(*to);
        }
        moves.into_iter().for_each(|(to, from)| self.push(Action::Move { to, from }));
    }
}

/// One lane of a vector, if that is what the selector picks.
fn selected(parts: Parts, ty: Type, selector: Option<Selector>) -> Parts {
    let is_vector = ty.reg_type().is_some_and(|ty| ty.lanes() > 1);
    let lane = selector.and_then(Selector::lane).filter(|_| is_vector);
    lane.and_then(|lane| parts.get(usize::from(lane)).copied()).map_or(parts, |part| [part].into())
}
