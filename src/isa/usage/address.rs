//! Judges operands that name memory (PTX ISA, "Addresses as Operands").

use super::{Arg, Checked, Checker, NarrowAddress, SymbolArg};
use crate::isa::format::Format;
use crate::isa::mismatch::either;
use crate::isa::operand::Space;
use crate::isa::requirement::ptx;
use crate::isa::{Effects, ElementType, Mismatch, OperandForm, ScalarType, Shape, StateSpace, Term};

// The manual lets an address register have any width. These conditions say where ptxas 13.5 does not.

/// It infers the width of all addresses from the global and generic ones of these.
const SETS_WIDTH: [&str; 2] = [
    "ld|ldu|st|atom|red|multimem|mbarrier|prefetch|prefetchu|discard !.async|.bulk|.tensormap",
    "applypriority",
];
/// These take no register of 8 or 16 bits: in the operand that is named, or else in any.
const NEEDS_32_BITS: &[(&str, Option<&str>)] = &[
    ("wmma|tcgen05|createpolicy", None),
    ("fabric", Some("dstMem")),
    ("fabric", Some("srcMem")),
    ("fabric !.try_pullred|.try_atom", Some("mbar")),
    ("st|red .async|.bulk", Some("a")),
    ("st|red .async !.shared|.shared::cta|.shared::cluster", None),
    ("multimem .red|.async !.bulk", None),
    ("tensormap .replace|.query", None),
    ("prefetch .tensormap", None),
    ("ldmatrix|stmatrix !.shared|.shared::cta", None),
    ("cp .mbarrier !.shared|.shared::cta", None),
];

impl Checker<'_, '_> {
    pub(super) fn address(&mut self, operand: &OperandForm, space: Space, shape: &Shape<Arg>) -> Checked {
        let named = space.of(self.spelling);
        let is_tensor = matches!(space, Space::Tensor);
        let term = match (shape, shape.parts()) {
            (Shape::Element(_), parts) if !is_tensor => return self.element(operand, named, parts),
            (Shape::Address(_), [Shape::Term(term @ Term { sign: None, .. })]) => term,
            (Shape::Term(_), _) => {
                let mismatch = self.wrong_shape(operand, "an address in brackets");
                return Err(mismatch.with_help("put `[` and `]` around it"));
            }
            _ => return Err(self.wrong_shape(operand, "an address such as `[a]` or `[a+4]`")),
        };
        match term.leaf {
            Arg::Variable(symbol) if !is_tensor => self.accessed_variable(named, symbol)?,
            Arg::Int(_) if named == Some(StateSpace::Local) => {}
            Arg::Int(_) => {
                let mismatch = self.wrong_leaf("cannot take an absolute address", "a register or a variable");
                return Err(mismatch.with_help("only `.local` memory has absolute addresses"));
            }
            _ => {
                let ty = self.base_register(term)?;
                self.address_width(operand, space, ty)?;
                // ptxas infers nothing from a special register.
                self.narrow_address
                    .take_if(|found| found.leaf == self.roles.len() && matches!(term.leaf, Arg::Special(_)));
            }
        }
        let is_short = is_tensor || named == Some(StateSpace::Shared);
        self.accept(operand, if is_short { ScalarType::B32 } else { ScalarType::B64 });
        self.offset(term)
    }

    fn address_width(&mut self, operand: &OperandForm, space: Space, ty: ScalarType) -> Checked {
        let (bits, is_tensor) = (ty.bits(), matches!(space, Space::Tensor));
        let applies = |&(condition, name): &(&str, Option<&str>)| {
            name.is_none_or(|name| name == operand.name) && self.spelling.satisfies(condition)
        };
        let fits = match is_tensor {
            true => bits == 32 && !(ty == ScalarType::S32 && self.spelling.has(".mma")),
            false => bits >= 32 || !NEEDS_32_BITS.iter().any(applies),
        };
        if !fits {
            let wanted = if is_tensor { "`.b32`" } else { "32 or 64 bits" };
            return Err(self.wrong_leaf(&format!("cannot take a `{ty}` register as an address"), wanted));
        }
        let is_global = matches!(space.of(self.spelling), None | Some(StateSpace::Global));
        if bits < 64 && is_global && SETS_WIDTH.iter().any(|condition| self.spelling.satisfies(condition)) {
            self.narrow_address = Some(NarrowAddress { leaf: self.roles.len(), bits });
        }
        Ok(())
    }

    /// A variable whose address an instruction of this `format` takes as a number.
    pub(super) fn address_of(&mut self, symbol: SymbolArg, format: Format) -> Checked {
        let bits = format.bits;
        if symbol.space == StateSpace::Param && !symbol.is_input_param {
            self.leaf_needs(ptx(6, 0).sm(30), "return parameter");
        }
        if bits < 64 && symbol.space == StateSpace::Global {
            if symbol.element.data().is_none() {
                return Err(self.wrong_leaf(&format!("cannot hold a `{}`", symbol.element), "`.u64`"));
            }
            self.narrow_address = Some(NarrowAddress { leaf: self.roles.len(), bits });
        }
        Ok(())
    }

    /// `array[index]`
    pub(super) fn element(
        &mut self,
        operand: &OperandForm,
        space: Option<StateSpace>,
        parts: &[Shape<Arg>],
    ) -> Checked {
        let [Shape::Term(array @ Term { offset: None, .. }), Shape::Term(index)] = parts else {
            return Err(self.wrong_shape(operand, "an element such as `array[4]`"));
        };
        match array.leaf {
            Arg::Variable(symbol) if symbol.is_array => self.variable_in(space, symbol)?,
            _ => return Err(self.wrong_leaf("cannot index what is not an array", "an array")),
        }
        self.accept(operand, ScalarType::U64);
        if !matches!(index.leaf, Arg::Int(_)) {
            self.base_register(index)?;
        }
        self.accept(operand, ScalarType::U32);
        self.offset(index)
    }

    /// A texture, a sampler or a surface; without `kinds`, the address of a tensor map.
    pub(super) fn handle(
        &mut self,
        operand: &OperandForm,
        kinds: &[ElementType],
        shape: &Shape<Arg>,
    ) -> Checked {
        let Shape::Term(term @ Term { sign: None, .. }) = shape else {
            return Err(self.wrong_shape(operand, "a register or a variable"));
        };
        match term.leaf {
            Arg::Variable(symbol)
                if kinds.is_empty() || kinds.contains(&symbol.element) || symbol.space == StateSpace::Tex => {
            }
            Arg::Variable(symbol) => {
                let complaint = format!("cannot take a `{}` variable as `{}`", symbol.element, operand.name);
                return Err(self.wrong_leaf(&complaint, &either(kinds)));
            }
            Arg::Reg(ty) if !kinds.is_empty() && ty.scalar().bits() != 64 => {
                return Err(self.wrong_leaf(&format!("cannot take a `{ty}` register as a handle"), "`.u64`"));
            }
            Arg::Reg(_) if !kinds.is_empty() => {
                self.base_register(term)?;
                self.leaf_needs(ptx(3, 1).sm(20), "handle");
            }
            Arg::Reg(ty) if ty.lanes() == 1 && ty.scalar().is_float() => {}
            _ => _ = self.base_register(term)?,
        }
        self.accept(operand, ScalarType::B64);
        self.offset(term)
    }

    /// Gives its type.
    fn base_register(&mut self, term: &Term<Arg>) -> Result<ScalarType, Mismatch> {
        let ty = match term.leaf {
            Arg::Reg(ty) => ty,
            Arg::Special(reg) => {
                self.note_special(reg);
                reg.ty()
            }
            _ => return Err(self.wrong_leaf("cannot take this as an address", "a register or a variable")),
        };
        let scalar = ty.scalar();
        if ty.lanes() > 1
            || term.selector.is_some()
            || scalar.is_float()
            || !(8..=64).contains(&scalar.bits())
        {
            return Err(self
                .wrong_leaf(&format!("cannot take a `{ty}` register as an address"), "an integer register"));
        }
        Ok(scalar)
    }

    /// A variable whose memory the instruction touches.
    fn accessed_variable(&mut self, space: Option<StateSpace>, symbol: SymbolArg) -> Checked {
        if !matches!(symbol.element, ElementType::Data(_)) {
            return Err(
                self.wrong_leaf(&format!("cannot access a `{}`", symbol.element), "a variable with data")
            );
        }
        let is_plain_access = matches!(self.form.opcodes, "ld" | "st");
        if is_plain_access && space.is_none() && matches!(symbol.space, StateSpace::Const | StateSpace::Param)
        {
            let mismatch =
                self.wrong_leaf(&format!("cannot name a `{}` variable", symbol.space), "a generic address");
            return Err(mismatch.with_help(format!("add `{}` to the instruction", symbol.space)));
        }
        self.variable_in(space, symbol)?;
        let (wrong_word, right_word) = match symbol.is_kernel_param {
            true => (".param::func", ".param::entry"),
            false => (".param::entry", ".param::func"),
        };
        // ptxas lets either word name what a `.func` receives.
        if self.spelling.has(wrong_word) && symbol.is_input_param == symbol.is_kernel_param {
            let mismatch = self.wrong_leaf("cannot name this parameter", &format!("one in `{wrong_word}`"));
            return Err(mismatch.with_help(format!("write `{right_word}`, or just `.param`")));
        }
        if symbol.is_input_param && is_plain_access && self.form.effects.contains(Effects::WRITES_MEMORY) {
            let mismatch =
                self.wrong_leaf("cannot write an input parameter", "a result or an argument of a call");
            return Err(mismatch.with_help("the parameters that a function receives are read-only"));
        }
        Ok(())
    }

    pub(super) fn variable_in(&mut self, space: Option<StateSpace>, symbol: SymbolArg) -> Checked {
        let found = symbol.space;
        let Some(space) = space.filter(|&space| space != found) else { return Ok(()) };
        let mismatch = self
            .wrong_leaf(&format!("cannot take a `{found}` variable here"), &format!("a `{space}` address"));
        Err(mismatch.with_help(format!("the instruction says `{space}`, but the variable is in `{found}`")))
    }
}
