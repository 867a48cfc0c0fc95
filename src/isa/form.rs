//! One row of the instruction table.

use super::requirement::{Requirement, ptx};
use super::spelling::{Spelling, WordFilter};
use super::{AsyncGroup, Control, Effects, OperandForm, Version};

/// One form of an instruction: its modifiers, operands and effects, and the modules that may use it.
///
/// The built-in table is a list of these, and a `Context` takes more. An instruction may have several
/// forms; the first that fits its modifiers and operands is the one meant. Make a form in a `const`:
///
/// ```
/// use ptxt::isa::{Effects, Form, OperandForm, OperandType, ScalarType, Version};
///
/// // rotate.l{.sync}.b32 d, a, amount;
/// const ROTATE: Form = Form::new("rotate", Effects::empty())
///     .modifiers(&[".l|.r", "{.sync}", ".b32|.b64"])
///     .operands(&[
///         OperandForm::write("d", OperandType::suffix(0)),
///         OperandForm::read("a", OperandType::suffix(0)),
///         OperandForm::read("amount", OperandType::fixed(ScalarType::U32)),
///     ])
///     .since(Version::new(9, 6), 130);
/// ```
#[derive(Clone, Debug)]
pub struct Form {
    pub(super) filter: WordFilter,
    /// What a spelling starts with; `add|sub` where instructions differ in nothing else.
    pub(super) opcodes: &'static str,
    /// The name in the manual, where it is not the opcode.
    pub(super) name: Option<&'static str>,
    /// The row's own, between two lists that it may share with other rows.
    slots: [Slots; 3],
    pub(super) operands: &'static [OperandForm],
    pub(super) rules: &'static [Rule],
    pub(super) effects: Effects,
    pub(super) requirement: Requirement,
    pub(super) control: Option<Control>,
    pub(super) reads_carry: bool,
    pub(super) waits_for: Option<AsyncGroup>,
    pub(super) commits: Option<AsyncGroup>,
    pub(super) fences: Option<AsyncGroup>,
}

/// Places for modifiers: see [`Form::modifiers`].
pub(super) type Slots = &'static [&'static str];

/// What the slots of a row cannot say. Conditions are those of [`Spelling::satisfies`].
#[derive(Copy, Clone, Debug)]
pub(super) enum Rule {
    /// Where the condition holds, one of the words must be there.
    Needs(&'static str, &'static str),
    /// If one of either list is there, one of the other must be.
    Together(&'static str, &'static str),
    /// Where the condition holds, none of the words may be there.
    Excludes(&'static str, &'static str),
    /// Any of these words must come straight after the opcode.
    Leads(&'static str),
    /// The test must pass; the text says what it wants.
    Holds(fn(&Spelling) -> bool, &'static str),
    /// Where the condition holds, the module must meet the requirement.
    Since(&'static str, Requirement),
    /// The row is gone from modules that meet the requirement; the text says what replaces it.
    Until(Requirement, &'static str),
    /// The word is optional only in modules that do not meet the requirement.
    NeededFrom(&'static str, Requirement),
    /// Rules that several rows share.
    All(&'static [Rule]),
}

impl Form {
    /// An instruction that starts with `opcode`, such as `rotate` or `cp.async.bulk`, and has `effects`.
    ///
    /// Modifiers that order memory, such as `.volatile` and `.acquire`, add their own effects.
    pub const fn new(opcode: &'static str, effects: Effects) -> Self {
        Self {
            filter: WordFilter::EMPTY.with(opcode),
            opcodes: opcode,
            name: None,
            slots: [&[]; 3],
            operands: &[],
            rules: &[],
            effects,
            requirement: Requirement::NONE,
            control: None,
            reads_carry: false,
            waits_for: None,
            commits: None,
            fences: None,
        }
    }

    /// Sets the modifiers. Each slot is filled by one of its choices, `".rn|.rz"`; one in braces,
    /// `"{.ftz}"`, may stay empty.
    ///
    /// Modifiers may be written in any order, except that types keep their order among themselves, as do
    /// state spaces and matrix layouts.
    #[must_use]
    pub const fn modifiers(self, slots: &'static [&'static str]) -> Self {
        self.with_slots(1, slots)
    }

    /// Sets the modifiers that come before the row's own.
    pub(super) const fn starting(self, slots: Slots) -> Self {
        self.with_slots(0, slots)
    }

    /// Sets the modifiers that come after the row's own.
    pub(super) const fn ending(self, slots: Slots) -> Self {
        self.with_slots(2, slots)
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.slots.iter().copied().flatten().copied()
    }

    const fn with_slots(mut self, list: usize, slots: Slots) -> Self {
        self.slots[list] = slots;
        let mut rest = slots;
        while let [slot, tail @ ..] = rest {
            (self.filter, rest) = (self.filter.with(slot), tail);
        }
        self
    }

    /// Sets the operands, in the order of the text.
    #[must_use]
    pub const fn operands(self, operands: &'static [OperandForm]) -> Self {
        Self { operands, ..self }
    }

    /// Sets the least `.version`, and the number of the least `.target`: 90 for `sm_90`.
    #[must_use]
    pub const fn since(self, version: Version, sm: u16) -> Self {
        self.requires(ptx(version.major(), version.minor()).sm(sm))
    }

    pub(super) const fn requires(self, requirement: Requirement) -> Self {
        Self { requirement, ..self }
    }

    /// For a name such as `shfl.sync`, whose `.sync` is a modifier that may stand anywhere.
    pub(super) const fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub(super) const fn rules(self, rules: &'static [Rule]) -> Self {
        Self { rules, ..self }
    }

    pub(super) const fn control(self, control: Control) -> Self {
        Self { control: Some(control), ..self }
    }

    /// The carry is written by whatever has `.cc`, so only reading it needs a mark.
    pub(super) const fn reads_carry(self) -> Self {
        Self { reads_carry: true, ..self }
    }

    pub(super) const fn commits(self, group: AsyncGroup) -> Self {
        Self { commits: Some(group), ..self }
    }

    pub(super) const fn fences(self, group: AsyncGroup) -> Self {
        Self { fences: Some(group), ..self }
    }

    pub(super) const fn waits_for(self, group: AsyncGroup) -> Self {
        Self { waits_for: Some(group), ..self }
    }

    /// Calls `visit` on each rule, with those that stand for several opened.
    pub(super) fn for_each_rule(&self, visit: &mut impl FnMut(Rule)) {
        fn walk(rules: &[Rule], visit: &mut impl FnMut(Rule)) {
            for &rule in rules {
                match rule {
                    Rule::All(group) => walk(group, visit),
                    Rule::Together(a, b) => walk(&[Rule::Needs(a, b), Rule::Needs(b, a)], visit),
                    _ => visit(rule),
                }
            }
        }
        walk(self.rules, visit);
    }
}
