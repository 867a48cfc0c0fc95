//! A spelling such as `ld.global.nc.v4.f32`, resolved against the table.

use super::{Arch, Effects, ElementType, RegType, ScalarType, Shape, SpecialReg, StateSpace, Version};
use crate::{Diagnostic, DiagnosticKind};

/// One row of the instruction table.
#[derive(Clone, Debug)]
pub struct Form;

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
#[non_exhaustive]
pub enum AsyncGroup {
    /// `wgmma.mma_async`, until `wgmma.wait_group`.
    Wgmma,
    /// `tcgen05.ld`, until `tcgen05.wait::ld`.
    TensorLoad,
    /// `tcgen05.st`, until `tcgen05.wait::st`.
    TensorStore,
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
}

/// Why an instruction does not fit the table. The caller knows the spans, and adds them.
#[derive(Clone, Debug)]
pub(crate) struct Mismatch {
    pub diagnostic: Diagnostic,
    /// The words under the caret, such as "expected `.s64`".
    pub label: String,
    pub place: Place,
}

/// The part of an instruction that a [`Mismatch`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// These bytes of the spelling.
    Spelling(std::ops::Range<usize>),
    /// The operand at this index.
    Operand(usize),
    /// The leaf at this index, counted as [`Usage::roles`] are.
    Leaf(usize),
    Instruction,
}

/// An opcode with its modifiers, and the rows of the table that it can mean.
#[derive(Clone, Debug)]
pub struct OpcodeDef {
    spelling: Box<str>,
}

impl OpcodeDef {
    /// Looks `spelling` up in `custom` and in the table. One that neither has is opaque.
    pub(crate) fn resolve(spelling: &str, _custom: &[Form]) -> Self {
        Self { spelling: spelling.into() }
    }

    /// The opcode and modifiers as they were written, without white space.
    pub fn spelling(&self) -> &str {
        &self.spelling
    }

    /// The name of the instruction in the manual: `ld`, `shfl.sync`, `cp.async.bulk`.
    pub fn name(&self) -> &str {
        self.spelling.split('.').next().unwrap_or_default()
    }

    /// Whether the spelling has this modifier, dot included.
    pub fn has_modifier(&self, modifier: &str) -> bool {
        self.spelling.split('.').skip(1).any(|part| Some(part) == modifier.strip_prefix('.'))
    }

    /// The first state space among the modifiers.
    pub fn state_space(&self) -> Option<StateSpace> {
        None
    }

    /// Whether the table lacks this spelling, so that it may do anything.
    pub fn is_opaque(&self) -> bool {
        self.why_opaque().is_some()
    }

    /// The unknown opcode, or the unknown, missing or conflicting modifier.
    pub(crate) fn why_opaque(&self) -> Option<Mismatch> {
        let diagnostic = Diagnostic::error(DiagnosticKind::Name, "unknown instruction");
        Some(Mismatch { diagnostic, label: String::new(), place: Place::Instruction })
    }

    /// Decided by the opcode alone, so that a branch with an unknown modifier is still known to be one.
    pub(crate) fn control(&self) -> Option<Control> {
        None
    }

    /// Checks the operands' number, shapes and types. Not for opaque or control instructions.
    pub(crate) fn usage(&self, _operands: &[Shape<Arg>]) -> Result<Usage, Mismatch> {
        Err(self.why_opaque().expect("no rows"))
    }

    /// Checks that `version` and `arch` have this instruction with these operands, which `usage` accepted.
    /// For a control instruction `operands` is empty.
    pub(crate) fn availability(
        &self,
        _operands: &[Shape<Arg>],
        _version: Version,
        _arch: Arch,
    ) -> Result<(), Mismatch> {
        Ok(())
    }
}
