//! Checks the operands of an instruction against a row, and finds what each leaf is for.
//!
//! This file goes through the punctuation; `leaf` judges what fills it.

mod address;
mod leaf;

use smallvec::SmallVec;

use super::format::Format;
use super::operand::{Allows, Count, Layout};
use super::requirement::Requirement;
use super::spelling::Spelling;
use super::{
    Access, AsyncGroup, Effects, ElementType, Form, Mismatch, OperandForm, Place, RegType, ScalarType, Shape,
    SpecialReg, StateSpace, Term,
};
use crate::DiagnosticKind;
use leaf::Position;

/// What stands at one leaf of an operand, as far as the table cares.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arg {
    /// A register of this declared type, before any selector is applied.
    Reg(RegType),
    Special(SpecialReg),
    Int(i64),
    /// A `0f` literal.
    F32(u32),
    /// A `0d` or decimal literal.
    F64(u64),
    Variable(SymbolArg),
    /// A `.func`.
    Function,
    /// An `.entry`.
    Kernel,
    /// A label of a `.metadata_section`.
    MetadataLabel,
    /// `_`
    Sink,
}

/// A variable in memory, named by an operand.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SymbolArg {
    pub space: StateSpace,
    pub element: ElementType,
    pub is_array: bool,
    /// The logarithm of its alignment.
    pub align_bits: u8,
    /// Whether it was declared `.extern`.
    pub is_import: bool,
    /// A parameter that the enclosing function receives, rather than a result or a slot for a call.
    pub is_input_param: bool,
    /// A parameter of the enclosing kernel.
    pub is_kernel_param: bool,
}

/// What an instruction makes of one leaf.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Role {
    /// The base of an address is read, also by a store.
    pub access: Access,
    /// The register type that would hold a constant written here.
    pub ty: ScalarType,
    /// Whether the verdict depends on the value of a number here, and not only on its kind.
    pub checks_value: bool,
    /// The register stays in use until a wait for this group.
    pub in_use_until: Option<AsyncGroup>,
}

/// What an instruction does with the operands that it was given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Usage {
    /// One for each leaf, in the order of [`Shape::for_each_leaf`] over all operands.
    pub roles: Vec<Role>,
    /// Those of the row, of its modifiers (`.volatile`) and of its operands (`%clock`).
    pub effects: Effects,
    pub reads_carry: bool,
    pub writes_carry: bool,
    pub waits_for: Option<AsyncGroup>,
    pub narrow_address: Option<NarrowAddress>,
}

impl Usage {
    /// For a call, or an instruction that the table lacks.
    pub fn with_all_effects(roles: Vec<Role>) -> Self {
        let effects = Effects::all();
        Self {
            roles,
            effects,
            reads_carry: false,
            writes_carry: false,
            waits_for: None,
            narrow_address: None,
        }
    }
}

/// A global or generic address of under 64 bits, in a place that ptxas infers the width of all addresses from.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NarrowAddress {
    pub leaf: usize,
    pub bits: u32,
}

/// What needs a version or a target, apart from the spelling.
pub(super) struct OperandNeed {
    pub requirement: Requirement,
    /// An operand's name in the manual, or a special register's.
    pub name: &'static str,
    pub place: Place,
}

/// One attempt to fit operands to a row.
pub(super) struct Checker<'a, 't> {
    form: &'a Form,
    spelling: &'a Spelling<'t>,
    roles: Vec<Role>,
    effects: Effects,
    narrow_address: Option<NarrowAddress>,
    pub needs: SmallVec<[OperandNeed; 1]>,
    /// The index of the operand being checked.
    index: usize,
    /// How much has been found right. Of several failed attempts, the one that got furthest is reported.
    pub progress: usize,
}

type Checked = Result<(), Mismatch>;

impl<'a, 't> Checker<'a, 't> {
    pub fn new(form: &'a Form, spelling: &'a Spelling<'t>) -> Self {
        let (roles, needs, effects) = (Vec::new(), SmallVec::new(), form.effects);
        Self { form, spelling, roles, effects, narrow_address: None, needs, index: 0, progress: 0 }
    }

    pub fn check(&mut self, operands: &[Shape<Arg>]) -> Checked {
        self.list(self.form.operands, operands, None)
    }

    pub fn into_usage(self) -> Usage {
        let added = self.spelling.words.iter().map(|word| super::table::effects_of_modifier(word));
        Usage {
            roles: self.roles,
            effects: added.fold(self.effects, Effects::union),
            reads_carry: self.form.reads_carry,
            writes_carry: self.spelling.has(".cc"),
            waits_for: self.form.waits_for,
            narrow_address: self.narrow_address,
        }
    }

    /// Checks all operands, or the parts in the brackets of `outer`, trying each way to leave some out.
    fn list(
        &mut self,
        expected: &[OperandForm],
        found: &[Shape<Arg>],
        outer: Option<&OperandForm>,
    ) -> Checked {
        let spelling = self.spelling;
        let required = expected.iter().filter(|operand| operand.is_required(spelling)).count();
        let optional = expected.iter().filter(|operand| operand.is_optional(spelling)).count();
        if !(required..=required + optional).contains(&found.len()) {
            return Err(self.wrong_count(expected, required..=required + optional, found.len(), outer));
        }
        // The optional operands that are given form one run; try each place where it can start.
        let given = found.len() - required;
        let before = (self.roles.len(), self.needs.len(), self.progress + 1);
        let mut furthest: Option<(usize, Mismatch)> = None;
        for skipped in 0..=if given == 0 { 0 } else { optional - given } {
            self.roles.truncate(before.0);
            self.needs.truncate(before.1);
            self.progress = before.2;
            let mut is_given = (0..).map(|nth| (skipped..skipped + given).contains(&nth));
            let present = expected.iter().filter(|operand| {
                operand.is_required(spelling)
                    || operand.is_optional(spelling) && is_given.next() == Some(true)
            });
            let result = present.zip(found).enumerate().try_for_each(|(index, (operand, shape))| {
                if outer.is_none() {
                    self.index = index;
                }
                self.operand(operand, shape)
            });
            match result {
                Ok(()) => return Ok(()),
                Err(_) if furthest.as_ref().is_some_and(|(progress, _)| *progress >= self.progress) => {}
                Err(mismatch) => furthest = Some((self.progress, mismatch)),
            }
        }
        let (progress, mismatch) = furthest.expect("there is at least one attempt");
        self.progress = progress;
        Err(mismatch)
    }

    fn operand(&mut self, operand: &OperandForm, shape: &Shape<Arg>) -> Checked {
        if let Some(&requirement) = operand.requirement {
            let (name, place) = (operand.name, Place::Operand(self.index));
            self.needs.push(OperandNeed { requirement, name, place });
        }
        match (shape, operand.second) {
            (Shape::Pair(parts), Some(second)) if parts.len() == 2 => {
                if parts.iter().all(is_sink) {
                    return Err(self.wrong_shape(operand, "a register on one side of `|`"));
                }
                self.single(operand, &parts[0])?;
                self.operand(second, &parts[1])
            }
            (_, Some(second)) if second.is_required(self.spelling) => {
                Err(self.wrong_shape(operand, &format!("two results, `{}|{}`", operand.name, second.name)))
            }
            _ => self.single(operand, shape),
        }
    }

    fn single(&mut self, operand: &OperandForm, shape: &Shape<Arg>) -> Checked {
        let format = operand.ty.format(self.spelling);
        match (operand.layout, shape) {
            (_, Shape::Element(parts)) if operand.allows.contains(Allows::SYMBOL) && format.is_integer() => {
                if let Some(Shape::Term(Term { leaf: Arg::Variable(array), .. })) = parts.first() {
                    self.address_of(*array, format)?;
                }
                self.element(operand, self.spelling.space(0), parts)
            }
            (Layout::Scalar, Shape::Term(term)) => self.term(operand, format, term, Position::Alone),
            (Layout::Scalar, _) => Err(self.wrong_shape(operand, leaf::expected_leaf(operand))),
            (Layout::Vector(count), _) => self.vector(operand, format, count, shape),
            (Layout::Split, _) => self.split(operand, format, shape),
            (Layout::Address(space), _) => self.address(operand, space, shape),
            (Layout::Bracketed(parts), Shape::Address(found)) => self.list(parts, found, Some(operand)),
            (Layout::Bracketed(parts), _) => {
                Err(self.wrong_shape(operand, &format!("`[{}]`", self.synopsis(parts))))
            }
            (Layout::Handle(kinds), _) => self.handle(operand, kinds, shape),
            (Layout::MetadataLabel, Shape::Term(Term { leaf: Arg::MetadataLabel, offset: None, .. })) => {
                self.accept(operand, ScalarType::U32);
                Ok(())
            }
            (Layout::MetadataLabel, _) => Err(self.wrong_shape(operand, "a `.metadata_label`")),
        }
    }

    fn vector(&mut self, operand: &OperandForm, format: Format, count: Count, shape: &Shape<Arg>) -> Checked {
        let least = count.of(self.spelling);
        let most = if matches!(count, Count::Padded(_)) { least.max(4) } else { least };
        let found = match shape {
            Shape::Vector(lanes) => lanes.len(),
            Shape::Term(term) => match leaf::whole_vector(term) {
                Some(ty) => ty.lanes().into(),
                None if least == 1 && matches!(count, Count::OfModifier | Count::Padded(_)) => {
                    return self.term(operand, format, term, Position::Alone);
                }
                None => 0,
            },
            _ => 0,
        };
        if found == 0 && least == 1 && matches!(count, Count::OfModifier) {
            return Err(self.wrong_shape(operand, leaf::expected_leaf(operand)));
        }
        if !(least..=most).contains(&found) {
            let wanted = format!("a vector of {}", plural(least, "element"));
            let mut mismatch = self.wrong_shape(operand, &wanted);
            if found > 0 {
                self.progress += 1;
                mismatch.label = format!("expected {}, found {found}", plural(least, "element"));
            }
            return Err(mismatch);
        }
        self.lanes(operand, format, shape)
    }

    fn split(&mut self, operand: &OperandForm, format: Format, shape: &Shape<Arg>) -> Checked {
        let count = match shape {
            Shape::Term(term) => leaf::whole_vector(term).map_or(0, |ty| ty.lanes().into()),
            Shape::Vector(lanes) => lanes.len(),
            _ => 0,
        };
        match matches!(count, 1 | 2 | 4).then(|| ScalarType::with_bits(format.bits / count as u32)).flatten()
        {
            Some(lane) => self.lanes(operand, Format::plain(lane), shape),
            None => {
                Err(self.wrong_shape(operand, &format!("2 or 4 elements that fill {} bits", format.bits)))
            }
        }
    }

    /// Checks the lanes of a vector whose length is right.
    fn lanes(&mut self, operand: &OperandForm, format: Format, shape: &Shape<Arg>) -> Checked {
        self.progress += 1;
        if let Shape::Term(term) = shape {
            return self.term(operand, format, term, Position::WholeVector);
        }
        if shape.parts().iter().all(is_sink) {
            return Err(self.wrong_shape(operand, "a vector with at least one register"));
        }
        let position = Position::among(shape.parts());
        shape.parts().iter().try_for_each(|lane| match lane {
            Shape::Term(term) => self.term(operand, format, term, position),
            _ => Err(self.wrong_shape(operand, "a vector of registers")),
        })
    }

    /// Records the role of the next leaf.
    fn accept(&mut self, operand: &OperandForm, ty: ScalarType) -> &mut Role {
        let (access, in_use_until) = (operand.access, operand.in_use_until);
        self.progress += 2;
        self.roles.push_mut(Role { access, ty, checks_value: false, in_use_until })
    }

    /// Records what the next leaf asks of the module.
    fn leaf_needs(&mut self, requirement: Requirement, name: &'static str) {
        self.needs.push(OperandNeed { requirement, name, place: Place::Leaf(self.roles.len()) });
    }

    /// "d, a, {b}": the operands as the manual would list them for this spelling.
    fn synopsis(&self, operands: &[OperandForm]) -> String {
        let names = operands.iter().filter_map(|operand| {
            let name = match operand.layout {
                Layout::Address(_) => format!("[{}]", operand.name),
                Layout::Bracketed(parts) => format!("[{}]", self.synopsis(parts)),
                _ => operand.name.to_owned(),
            };
            let optional = operand.is_optional(self.spelling).then(|| format!("optionally {name}"));
            optional.or(operand.is_required(self.spelling).then_some(name))
        });
        names.collect::<Vec<_>>().join(", ")
    }

    #[cold]
    fn wrong_count(
        &self,
        expected: &[OperandForm],
        allowed: std::ops::RangeInclusive<usize>,
        found: usize,
        outer: Option<&OperandForm>,
    ) -> Mismatch {
        let (text, synopsis) = (self.spelling.text, self.synopsis(expected));
        if let Some(outer) = outer {
            return self.wrong_shape(outer, &format!("`[{synopsis}]`"));
        }
        let wanted = match allowed.into_inner() {
            (least, most) if least == most => plural(least, "operand"),
            (least, most) => format!("{least} to {most} operands"),
        };
        let message = format!("`{text}` takes {wanted}, but has {found}");
        let mismatch =
            Mismatch::new(DiagnosticKind::Type, Place::Instruction, message, format!("expected {wanted}"));
        if synopsis.is_empty() {
            mismatch
        } else {
            mismatch.with_help(format!("its operands are {synopsis}"))
        }
    }

    #[cold]
    fn wrong_shape(&self, operand: &OperandForm, wanted: &str) -> Mismatch {
        let message = format!("operand `{}` of `{}` must be {wanted}", operand.name, self.spelling.text);
        Mismatch::new(DiagnosticKind::Type, Place::Operand(self.index), message, format!("expected {wanted}"))
    }

    /// An error at the next leaf: "`add.s32` " and then `complaint`.
    #[cold]
    fn wrong_leaf(&mut self, complaint: &str, wanted: &str) -> Mismatch {
        self.progress += 1;
        let (place, message) =
            (Place::Leaf(self.roles.len()), format!("`{}` {complaint}", self.spelling.text));
        Mismatch::new(DiagnosticKind::Type, place, message, format!("expected {wanted}"))
    }
}

fn is_sink(shape: &Shape<Arg>) -> bool {
    matches!(shape, Shape::Term(Term { leaf: Arg::Sink, .. }))
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
