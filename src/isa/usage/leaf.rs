//! Judges one register, number or name in an operand (PTX ISA, "Instruction Operands").

use super::{Arg, Checked, Checker, Role};
use crate::isa::format::Format;
use crate::isa::mismatch::either;
use crate::isa::operand::{Allows, Values};
use crate::isa::requirement::ptx;
use crate::isa::{
    Access, Effects, Mismatch, OperandForm, RegType, ScalarType, Shape, Sign, SpecialReg, Term,
};

/// Where a leaf stands, which decides how strictly ptxas looks at it.
#[derive(Copy, Clone, PartialEq)]
pub(super) enum Position {
    Alone,
    /// A vector register that stands for all lanes.
    WholeVector,
    /// Between braces. ptxas gives the list one type, and checks that rather than each lane.
    Lane {
        /// The width of the first register in the list.
        bits: Option<u32>,
        /// Whether a bit-size register is among them, which lets the others be of any kind.
        is_untyped: bool,
    },
}

impl Position {
    pub fn among(lanes: &[Shape<Arg>]) -> Self {
        let mut types = lanes.iter().filter_map(|lane| match lane {
            Shape::Term(term) => declared_type(term.leaf).map(RegType::scalar),
            _ => None,
        });
        Self::Lane {
            bits: types.clone().map(ScalarType::bits).find(|&bits| bits > 1),
            is_untyped: types.any(ScalarType::is_bits),
        }
    }
}

fn declared_type(leaf: Arg) -> Option<RegType> {
    match leaf {
        Arg::Reg(ty) => Some(ty),
        // ptxas treats special registers as untyped.
        Arg::Special(reg) => Some(reg.ty().untyped()),
        _ => None,
    }
}

/// The type of a vector register that is named without a lane.
pub(super) fn whole_vector(term: &Term<Arg>) -> Option<RegType> {
    declared_type(term.leaf).filter(|ty| ty.lanes() > 1 && term.selector.is_none())
}

pub(super) fn expected_leaf(operand: &OperandForm) -> &'static str {
    match (operand.allows.contains(Allows::REGISTER), operand.allows.contains(Allows::NUMBER)) {
        (true, true) => "a register or a number",
        (true, false) => "a register",
        (false, true) => "a constant",
        (false, false) => "`_`",
    }
}

impl Checker<'_, '_> {
    pub(super) fn term(
        &mut self,
        operand: &OperandForm,
        format: Format,
        term: &Term<Arg>,
        at: Position,
    ) -> Checked {
        let is_read = operand.access == Access::Read;
        match term.sign {
            Some(Sign::Not) if !is_read || format.holder != ScalarType::Pred => {
                return Err(self
                    .wrong_leaf("cannot take `!` here", "no `!`")
                    .with_help("only a predicate source can be negated"));
            }
            Some(Sign::Minus) if !operand.allows.contains(Allows::MINUS) => {
                return Err(self
                    .wrong_leaf("cannot negate an operand", "no `-`")
                    .with_help("negate it first with `neg`"));
            }
            _ => {}
        }
        if term.offset.is_some() && (!is_read || at != Position::Alone || format.holder == ScalarType::Pred) {
            return Err(self.wrong_leaf("cannot take an offset here", expected_leaf(operand)));
        }
        let mut access = operand.access;
        match term.leaf {
            Arg::Reg(_) if !operand.allows.contains(Allows::REGISTER) => {
                return Err(self.wrong_kind(operand, "a register"));
            }
            Arg::Reg(ty) => {
                self.register(operand, format, term, ty, at)?;
                if !is_read && ty.lanes() > 1 && term.selector.is_some() {
                    access = Access::ReadWrite; // The other lanes stay.
                }
            }
            Arg::Special(reg) => self.special(operand, format, term, reg, at)?,
            Arg::Int(_) | Arg::F32(_) | Arg::F64(_) => self.number(operand, format, term.leaf, at)?,
            Arg::Sink if self.takes_sink(operand, at) => {
                if let Some(&(_, needed)) = operand.sink_requirement.filter(|it| self.spelling.has(it.0)) {
                    self.leaf_needs(needed, "_");
                }
            }
            Arg::Sink => return Err(self.wrong_kind(operand, "`_`")),
            Arg::MetadataLabel => return Err(self.wrong_kind(operand, "a metadata label")),
            Arg::Variable(_) | Arg::Function | Arg::Kernel => self.symbol(operand, format, term)?,
        }
        let ty = match at {
            // A register that takes the place of a constant has to be as wide as its neighbours.
            Position::Lane { bits: Some(bits), .. } if bits != format.holder.bits() => {
                ScalarType::with_bits(bits)
            }
            // No instruction moves a constant into an 8-bit register.
            Position::Alone if format.bits == 8 && operand.allows.contains(Allows::WIDER) => {
                Some(ScalarType::B16)
            }
            _ => None,
        };
        let role = self.accept(operand, ty.unwrap_or(format.holder));
        role.access = access;
        role.checks_value = !matches!(operand.values, Values::Any);
        self.offset(term)
    }

    fn takes_sink(&self, operand: &OperandForm, at: Position) -> bool {
        let (is_allowed, is_lane) = (operand.allows.contains(Allows::SINK), at != Position::Alone);
        match operand.access {
            Access::Read => is_allowed && is_lane && self.spelling.satisfies(".v4|.v8"),
            Access::Write => is_allowed || is_lane,
            Access::ReadWrite => is_allowed,
        }
    }

    /// The number after a `+`.
    pub(super) fn offset(&mut self, term: &Term<Arg>) -> Checked {
        match term.offset {
            None => {}
            Some(Arg::Int(_)) => {
                let ty = ScalarType::S64;
                self.roles.push(Role { access: Access::Read, ty, checks_value: false, in_use_until: None });
            }
            Some(_) => return Err(self.wrong_leaf("can only add an integer constant here", "an integer")),
        }
        Ok(())
    }

    fn register(
        &mut self,
        operand: &OperandForm,
        format: Format,
        term: &Term<Arg>,
        ty: RegType,
        at: Position,
    ) -> Checked {
        self.selector(operand, term, ty, at)?;
        let (found, bits) = (ty.scalar(), format.holder.bits());
        let is_untyped = matches!(at, Position::Lane { is_untyped: true, .. });
        if is_untyped && found == ScalarType::Pred && bits <= 32 {
            return Ok(()); // ptxas counts a predicate among other registers as 32 bits.
        }
        let fits = found.bits() == bits
            || found.bits() > bits && operand.allows.contains(Allows::WIDER)
            || term.offset.is_some(); // ptxas takes the sum for a constant of any width.
        // A vector of integers also passes for one of floats.
        let is_integer_lane =
            at != Position::Alone && !found.is_float() && format.holder.is_float() && found.bits() == bits;
        if !fits || !(format.suits(found) || is_integer_lane || is_untyped && found != ScalarType::Pred) {
            return Err(self.wrong_type(operand, format, found));
        }
        match at {
            Position::Lane { bits: Some(bits), .. } if bits != found.bits() => Err(self.wrong_leaf(
                "cannot take a vector of registers of different widths",
                &format!("{bits} bits"),
            )),
            _ => Ok(()),
        }
    }

    fn selector(&mut self, operand: &OperandForm, term: &Term<Arg>, ty: RegType, at: Position) -> Checked {
        let Some(selector) = term.selector else {
            if ty.lanes() == 1 || at == Position::WholeVector {
                return Ok(());
            }
            let mismatch = self.wrong_leaf(&format!("cannot take a whole `{ty}` vector here"), "a scalar");
            return Err(mismatch.with_help("pick a lane with `.x`, `.y`, `.z` or `.w`"));
        };
        let name = selector.name();
        let (complaint, wanted) = match selector.lane() {
            Some(lane) if ty.lanes() > 1 && lane < ty.lanes() => return Ok(()),
            Some(_) => (format!("lane `{name}` of a `{ty}` register"), "a lane that the register has"),
            None if ty.lanes() == 1 && operand.selectors.allow(name) => return Ok(()),
            // ptxas does not look at selectors between braces.
            None if ty.lanes() == 1 && matches!(at, Position::Lane { .. }) => return Ok(()),
            None => (format!("the selector `{name}` here"), operand.selectors.expected()),
        };
        Err(self.wrong_leaf(&format!("cannot take {complaint}"), wanted))
    }

    fn special(
        &mut self,
        operand: &OperandForm,
        format: Format,
        term: &Term<Arg>,
        reg: SpecialReg,
        at: Position,
    ) -> Checked {
        let name = reg.name();
        if operand.access != Access::Read {
            let mismatch = self
                .wrong_leaf(&format!("cannot write the special register `{name}`"), "an ordinary register");
            return Err(mismatch.with_help("special registers are read-only"));
        }
        let is_allowed = matches!(at, Position::Lane { .. })
            || term.offset.is_some()
            || operand.allows.contains(Allows::SPECIAL);
        if !is_allowed || !operand.allows.contains(Allows::REGISTER) {
            let mismatch = self
                .wrong_leaf(&format!("cannot read the special register `{name}`"), expected_leaf(operand));
            return Err(
                mismatch.with_help(format!("copy it to a register first with `mov{}`", reg.ty().scalar()))
            );
        }
        let mut ty = declared_type(term.leaf).expect("a special register has a type");
        let can_narrow = reg.was_narrower() && !operand.allows.contains(Allows::WIDER);
        if can_narrow && (8..ty.scalar().bits()).contains(&format.bits) {
            ty = RegType::vector(format.holder, ty.lanes()).untyped();
        }
        self.register(operand, format, term, ty, at)?;
        self.note_special(reg);
        Ok(())
    }

    pub(super) fn note_special(&mut self, reg: SpecialReg) {
        if reg.is_volatile() {
            self.effects |= Effects::VOLATILE;
        }
        self.leaf_needs(reg.requirement(), reg.name());
    }

    fn number(&mut self, operand: &OperandForm, format: Format, number: Arg, at: Position) -> Checked {
        // Beside a register, a number is taken even where the vector may not be all numbers.
        let is_beside_register = matches!(at, Position::Lane { bits: Some(_), .. });
        if !(operand.allows.contains(Allows::NUMBER) || is_beside_register && operand.access == Access::Read)
        {
            return Err(self.wrong_kind(operand, "a number"));
        }
        let holder = format.holder;
        let is_float = matches!(holder, ScalarType::F32 | ScalarType::F64);
        let suits = match number {
            _ if matches!(at, Position::Lane { is_untyped: true, .. }) => true,
            _ if format.is_encoded => false,
            Arg::F32(_) | Arg::F64(_) if is_beside_register && (holder.is_float() || holder.is_bits()) => {
                true
            }
            Arg::F32(_) => is_float || holder == ScalarType::B32,
            Arg::F64(_) => is_float || holder == ScalarType::B64,
            _ => !holder.is_float(),
        };
        if !suits {
            let found = if matches!(number, Arg::Int(_)) { "an integer" } else { "a floating-point" };
            let mismatch =
                self.wrong_leaf(&format!("cannot read {found} literal"), &format!("`{}`", format.name));
            return Err(match number {
                Arg::Int(_) if is_float => {
                    mismatch.with_help("write it with a point, as in `1.0`, or as bits, as in `0f3F800000`")
                }
                _ if format.is_integer() || holder == ScalarType::Pred => mismatch,
                _ => mismatch.with_help(format!(
                    "`{}` has no literals: put the bits in a register with `mov`",
                    format.name
                )),
            });
        }
        let is_fraction = |value: f64| value > 0.0 && value <= 1.0;
        const FRACTION: &str = "above 0 and at most 1";
        let wanted = match (operand.values, number) {
            (Values::OneOf(values), Arg::Int(value)) if !values.contains(&value) => either(values),
            (Values::Below(end), Arg::Int(value)) if !(0..end(self.spelling) as i64).contains(&value) => {
                either(0..end(self.spelling))
            }
            (Values::Steps(least, most, step), Arg::Int(value))
                if !(least.into()..=most.into()).contains(&value) || value % i64::from(step) != 0 =>
            {
                let what = if step == 1 { "a number".to_owned() } else { format!("a multiple of {step}") };
                if most == i32::MAX {
                    format!("{what} from {least} up")
                } else {
                    format!("{what} from {least} to {most}")
                }
            }
            (Values::Fraction, Arg::F32(bits)) if !is_fraction(f32::from_bits(bits).into()) => {
                FRACTION.into()
            }
            (Values::Fraction, Arg::F64(bits)) if !is_fraction(f64::from_bits(bits)) => FRACTION.into(),
            _ => return Ok(()),
        };
        Err(self.wrong_leaf(&format!("needs `{}` to be {wanted}", operand.name), &wanted))
    }

    /// The address of a variable or a function, used as a number.
    fn symbol(&mut self, operand: &OperandForm, format: Format, term: &Term<Arg>) -> Checked {
        let is_wanted = operand.allows.contains(Allows::SYMBOL);
        // Anywhere else ptxas takes `name+4` or a function for an integer constant, but not a bare variable.
        let is_constant = term.offset.is_some() || !matches!(term.leaf, Arg::Variable(_));
        let takes_constant = operand.allows.contains(Allows::NUMBER | Allows::REGISTER);
        if !(is_wanted || is_constant && takes_constant) {
            let mismatch = self.wrong_kind(operand, "a name in memory");
            return Err(if operand.access == Access::Read {
                mismatch.with_help("load its value with `ld`, or take its address with `mov`")
            } else {
                mismatch.with_help("write a register, and store that with `st`")
            });
        }
        if !format.is_integer() || term.selector.is_some() {
            return Err(self.wrong_leaf("cannot read an address here", &format!("`{}`", format.name)));
        }
        match term.leaf {
            Arg::Variable(symbol) if is_wanted => {
                if term.offset.is_none() {
                    self.address_of(symbol, format)?;
                }
                return self.variable_in(self.spelling.space(0), symbol);
            }
            Arg::Kernel => self.leaf_needs(ptx(3, 1).sm(35), "kernel"),
            _ => {}
        }
        Ok(())
    }

    #[cold]
    pub(super) fn wrong_kind(&mut self, operand: &OperandForm, found: &str) -> Mismatch {
        self.wrong_leaf(&format!("cannot take {found} as operand `{}`", operand.name), expected_leaf(operand))
    }

    #[cold]
    fn wrong_type(&mut self, operand: &OperandForm, format: Format, found: ScalarType) -> Mismatch {
        let verb = if operand.access == Access::Read { "read" } else { "write" };
        let wanted = format.holder;
        let mismatch =
            self.wrong_leaf(&format!("cannot {verb} a `{found}` register"), &format!("`{wanted}`"));
        let as_number = |ty: ScalarType| ty.name().replace(".b", ".u");
        let help = match (wanted, found) {
            _ if format.is_encoded => format!("`{}` is held in a `{wanted}` register", format.name),
            _ if operand.access != Access::Read => format!("declare the register as `{wanted}`"),
            (ScalarType::Pred, _) => "make a predicate first with `setp`".to_owned(),
            (_, ScalarType::Pred) => "turn it into a number first with `selp`".to_owned(),
            _ if wanted.bits() == found.bits() => {
                format!("convert its value with `cvt`, or copy its bits with `mov.b{}`", found.bits())
            }
            _ if wanted.is_float() || found.is_float() || wanted.bits().max(found.bits()) > 64 => {
                "convert it first with `cvt`".to_owned()
            }
            _ => format!("convert it first with `cvt{}{}`", as_number(wanted), as_number(found)),
        };
        mismatch.with_help(help)
    }
}
