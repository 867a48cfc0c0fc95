//! A spelling such as `ld.global.nc.v4.f32`, resolved against the table.

use std::sync::OnceLock;

use super::form::Rule;
use super::semantics::Field;
use super::spelling::{Spelling, WordFilter, space_named};
use super::usage::Checker;
use super::{
    AddressKind, AddressSpace, Arch, Arg, BasicOp, Form, InstType, MemoryOrder, Mismatch, OtherKind, Place,
    ScalarType, Semantics, Shape, StateSpace, Usage, Version, modifiers, table,
};
use crate::DiagnosticKind;

/// What an instruction does to an operand.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Access {
    /// It only reads it.
    Read,
    /// It replaces all of it.
    Write,
    /// It reads it and then replaces it, or may leave it as it was.
    ReadWrite,
}

/// Instructions that go on using their registers until a later wait.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AsyncGroup {
    /// `wgmma.mma_async`, until `wgmma.wait_group`.
    Wgmma,
    /// `tcgen05.ld`, until `tcgen05.wait::ld`.
    TensorLoad,
    /// `tcgen05.st`, until `tcgen05.wait::st`.
    TensorStore,
}

impl AsyncGroup {
    /// Whether a wait covers only the instructions that a commit has followed.
    pub fn needs_commit(self) -> bool {
        self == Self::Wgmma
    }
}

/// An instruction that becomes control flow in the IR. Lowering checks the operands of these itself.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(crate) enum Control {
    Branch,
    IndexedBranch,
    Call,
    Return,
    Exit,
    Trap,
}

/// An opcode with its modifiers, and the rows of the table that it can mean.
#[derive(Clone, Debug)]
pub struct OpcodeDef {
    spelling: Box<str>,
    /// `None` if not even the opcode is known.
    name: Option<&'static str>,
    control: Option<Control>,
    state_space: Option<StateSpace>,
    basic_op: Option<(BasicOp, ScalarType)>,
    semantics: Semantics,
    /// Made when first asked for, which a plain round trip never does.
    meaning_key: OnceLock<Box<str>>,
    /// The rows that have these modifiers, which differ in their operands or targets; or why there are none.
    forms: Result<Box<[Form]>, Box<Mismatch>>,
}

impl OpcodeDef {
    /// Looks `spelling` up in `custom` and in the table. One that neither has is opaque.
    pub(crate) fn resolve(spelling: &str, custom: &[Form]) -> Self {
        let (words, filter) = (Spelling::new(spelling), WordFilter::EMPTY.with(spelling));
        let all = custom.iter().chain(table::forms());
        let fits = |form: &&Form| modifiers::fits(form, &words);
        let mut forms: Vec<_> = custom.iter().filter(fits).cloned().collect();
        let is_custom = !forms.is_empty();
        table::candidates(filter).filter(fits).for_each(|form| forms.push(form.clone()));
        if forms.is_empty() {
            forms.extend(Some(&table::POINTER).filter(fits).cloned());
        }
        let semantics = match forms[..] {
            [] => Semantics::Opaque,
            _ if is_custom => Semantics::Other(OtherKind::Unlisted),
            _ => Semantics::decode(&words),
        };

        let opcode_of = |form: &Form| modifiers::opcode_of(form, spelling);
        let (name, control) = match forms.first() {
            Some(form) => (form.name.or_else(|| opcode_of(form)), form.control),
            None => (all.clone().filter_map(|form| Some((opcode_of(form)?, form.control))))
                .max_by_key(|(opcode, _)| opcode.len())
                .map_or((None, None), |(opcode, control)| (Some(opcode), control)),
        };
        let forms =
            if forms.is_empty() { Err(Box::new(modifiers::explain(&words, all))) } else { Ok(forms.into()) };
        let basic_op = BasicOp::of_semantics(semantics);
        let state_space = words.words.iter().copied().find_map(space_named);
        Self {
            spelling: spelling.into(),
            name,
            control,
            state_space,
            basic_op,
            semantics,
            meaning_key: OnceLock::new(),
            forms,
        }
    }

    /// What it does.
    #[inline]
    pub fn semantics(&self) -> Semantics {
        self.semantics
    }

    /// Equal for two opcodes that mean the same, however their modifiers are ordered or abbreviated.
    pub fn meaning_key(&self) -> &str {
        self.meaning_key.get_or_init(|| {
            let in_one_order = || self.words_in_one_order().concat();
            self.semantics.encode().unwrap_or_else(in_one_order).into()
        })
    }

    /// The types among the modifiers, in their order. Like the next two, it also serves for [`Semantics::Other`].
    pub fn types(&self) -> impl Iterator<Item = InstType> {
        self.modifiers()
    }

    /// The state spaces among the modifiers, in their order: for a copy, the destination's and then the source's.
    pub fn address_spaces(&self) -> impl Iterator<Item = AddressSpace> {
        self.modifiers()
    }

    /// The memory order among the modifiers.
    pub fn memory_order(&self) -> Option<MemoryOrder> {
        self.modifiers().next()
    }

    fn modifiers<T: Field>(&self) -> impl Iterator<Item = T> {
        let mut rest = Spelling::new(&self.spelling);
        std::iter::from_fn(move || T::take(&mut rest, ""))
    }

    /// The opcode and modifiers as they were written, without white space.
    pub fn spelling(&self) -> &str {
        &self.spelling
    }

    /// The name of the instruction in the manual: `ld`, `shfl.sync`, `cp.async.bulk`.
    pub fn name(&self) -> &str {
        self.name.unwrap_or_else(|| self.spelling.split('.').next().unwrap_or_default())
    }

    /// Whether the spelling has this one modifier, such as `.ftz`. Its dot may be left out.
    pub fn has_modifier(&self, modifier: &str) -> bool {
        let word = modifier.strip_prefix('.').unwrap_or(modifier);
        self.spelling.split('.').skip(1).any(|part| part == word)
    }

    /// The first state space among the modifiers.
    pub fn state_space(&self) -> Option<StateSpace> {
        self.state_space
    }

    /// What it does and the type of its sources, if it is a plain integer, logic or move instruction.
    pub fn basic_op(&self) -> Option<(BasicOp, ScalarType)> {
        self.basic_op
    }

    /// Whether the table lacks this spelling, so that it may do anything.
    pub fn is_opaque(&self) -> bool {
        self.forms.is_err()
    }

    /// Whether it is `ptr`, which only the IR has: see the pass `lower-pointers`.
    pub(crate) fn is_pointer(&self) -> bool {
        matches!(self.semantics, Semantics::Address(op) if op.kind == AddressKind::Pointer)
    }

    /// The words of the spelling, in an order that is the same for all spellings of one instruction.
    pub(super) fn words_in_one_order(&self) -> Vec<&str> {
        let mut words = Spelling::new(&self.spelling).words.to_vec();
        if let (false, [_, modifiers @ ..]) = (self.is_opaque(), &mut words[..]) {
            modifiers::sort_modifiers(modifiers);
        }
        words
    }

    /// The unknown opcode, or the unknown, missing or conflicting modifier.
    pub(crate) fn why_opaque(&self) -> Option<Mismatch> {
        self.forms().err()
    }

    /// Decided by the opcode alone, so that a branch with an unknown modifier is still known to be one.
    pub(crate) fn control(&self) -> Option<Control> {
        self.control
    }

    /// Whether a control instruction promises that all threads of a warp go the same way.
    pub(crate) fn promises_uniform(&self) -> bool {
        self.has_modifier(".uni")
    }

    /// Whether its address is of a variable that has to be declared `.unified`.
    pub(crate) fn has_unified_address(&self) -> bool {
        self.has_modifier(".unified")
    }

    /// The instructions that this one hands over to their next wait.
    pub(crate) fn commits(&self) -> Option<AsyncGroup> {
        self.forms.as_deref().ok()?.first()?.commits
    }

    /// The instructions whose registers have to be written before this one, and not after it.
    pub(crate) fn fences(&self) -> Option<AsyncGroup> {
        self.forms.as_deref().ok()?.first()?.fences
    }

    fn forms(&self) -> Result<&[Form], Mismatch> {
        self.forms.as_deref().map_err(|mismatch| Mismatch::clone(mismatch))
    }

    /// Checks the operands' number, shapes and types. Not for opaque or control instructions.
    pub(crate) fn usage(&self, operands: &[Shape<Arg>]) -> Result<Usage, Mismatch> {
        let spelling = Spelling::new(&self.spelling);
        let mut furthest: Option<(usize, Mismatch)> = None;
        for form in self.forms()? {
            let mut checker = Checker::new(form, &spelling);
            match checker.check(operands) {
                Ok(()) => return Ok(checker.into_usage()),
                Err(_) if furthest.as_ref().is_some_and(|(progress, _)| *progress >= checker.progress) => {}
                Err(mismatch) => furthest = Some((checker.progress, mismatch)),
            }
        }
        Err(furthest.expect("an instruction that is not opaque has a row").1)
    }

    /// Checks that `version` and `arch` have this instruction with these operands, which `usage` accepted.
    /// For a control instruction `operands` is empty.
    pub(crate) fn availability(
        &self,
        operands: &[Shape<Arg>],
        version: Version,
        arch: Arch,
    ) -> Result<(), Mismatch> {
        let spelling = Spelling::new(&self.spelling);
        let mut verdict = Ok(());
        for form in self.forms.as_deref().unwrap_or_default() {
            let mut checker = Checker::new(form, &spelling);
            if checker.check(operands).is_err() {
                continue;
            }
            let result = self.spelling_availability(form, &spelling, version, arch).and_then(|()| {
                checker.needs.into_iter().try_for_each(|need| {
                    let subject = || match need.name {
                        name if name.starts_with('%') => format!("`{name}`"),
                        name => format!("`{}` with a `{name}` operand", self.name()),
                    };
                    need.requirement.check(subject, version, arch).map_err(Mismatch::at(need.place))
                })
            });
            if result.is_ok() {
                return result;
            }
            verdict = verdict.and(result);
        }
        verdict
    }

    fn spelling_availability(
        &self,
        form: &Form,
        spelling: &Spelling,
        version: Version,
        arch: Arch,
    ) -> Result<(), Mismatch> {
        let whole = || Place::Spelling(0..self.spelling.len());
        let mut verdict = form
            .requirement
            .check(|| format!("`{}`", self.spelling), version, arch)
            .map_err(Mismatch::at(whole()));
        let mut visit = |rule| match rule {
            _ if verdict.is_err() => {}
            Rule::Since(condition, requirement)
                if !requirement.is_met(version, arch) && spelling.satisfies(condition) =>
            {
                let cause = spelling.find(condition);
                let subject = || match cause {
                    Some(word) => format!("`{}` with `{}`", self.name(), spelling.words[word]),
                    None => format!("`{}`", self.spelling),
                };
                let place = cause.map_or_else(whole, |word| Place::Spelling(spelling.range(word)));
                verdict = requirement.check(subject, version, arch).map_err(Mismatch::at(place));
            }
            Rule::Until(requirement, instead) if requirement.is_met(version, arch) => {
                let message = format!(
                    "`{}` is not allowed for `{arch}` from PTX {} on",
                    self.spelling, requirement.version
                );
                verdict =
                    Err(Mismatch::new(DiagnosticKind::Version, whole(), message, "withdrawn")
                        .with_help(instead));
            }
            Rule::NeededFrom(word, requirement)
                if requirement.is_met(version, arch) && !spelling.has(word) =>
            {
                let message = format!("`{}` needs `{word}` from PTX {} on", self.name(), requirement.version);
                verdict =
                    Err(Mismatch::new(DiagnosticKind::Modifier, whole(), message, format!("lacks `{word}`")));
            }
            _ => {}
        };
        form.for_each_rule(&mut visit);
        table::COMMON_RULES.iter().copied().for_each(visit);
        verdict
    }
}
