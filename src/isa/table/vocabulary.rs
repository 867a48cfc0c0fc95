//! The short names that rows are written in.

pub(super) use crate::isa::form::Rule::{self, *};
pub(super) use crate::isa::form::Slots;
use crate::isa::operand::TypeSource;
pub(super) use crate::isa::operand::{Allows, Count, Layout, Space, Values};
pub(super) use crate::isa::requirement::{Requirement, ptx};
pub(super) use crate::isa::spelling::Spelling;
pub(super) use crate::isa::{Arch, AsyncGroup, Effects, Form, OperandForm, StateSpace};
use crate::isa::{OperandType, ScalarType};

pub const PURE: Effects = Effects::empty();
pub const LOADS: Effects = Effects::READS_MEMORY;
pub const STORES: Effects = Effects::WRITES_MEMORY;
/// Atomics, fences and asynchronous operations: each run counts, and no access moves across one.
pub const ORDERED: Effects = LOADS.union(STORES).union(Effects::VOLATILE);
/// Prefetches and cache priorities.
pub const HINT: Effects = LOADS.union(Effects::VOLATILE);
/// Threads exchange or combine registers.
pub const COLLECTIVE: Effects = Effects::CONVERGENT;
/// Threads meet, and memory is ordered.
pub const BARRIER: Effects = ORDERED.union(COLLECTIVE);

/// The instruction's first, second and third type.
pub const T: OperandType = OperandType::suffix(0);
pub const T1: OperandType = OperandType::suffix(1);
pub const T2: OperandType = OperandType::suffix(2);
/// Twice as wide as the first type.
pub const WIDE: OperandType = OperandType(TypeSource::Doubled(0));
pub const PRED: OperandType = OperandType::fixed(ScalarType::Pred);
pub const B8: OperandType = OperandType::fixed(ScalarType::B8);
pub const B16: OperandType = OperandType::fixed(ScalarType::B16);
pub const B32: OperandType = OperandType::fixed(ScalarType::B32);
pub const UNTYPED: OperandType = OperandType(TypeSource::Untyped);
pub const U16: OperandType = OperandType::fixed(ScalarType::U16);
pub const U32: OperandType = OperandType::fixed(ScalarType::U32);
pub const U64: OperandType = OperandType::fixed(ScalarType::U64);
pub const S32: OperandType = OperandType::fixed(ScalarType::S32);
pub const F16X2: OperandType = OperandType::fixed(ScalarType::F16x2);
pub const F32: OperandType = OperandType::fixed(ScalarType::F32);

/// A register of a matrix fragment whose elements have the type at `index`.
pub const fn packed(index: u8) -> OperandType {
    OperandType(TypeSource::Packed(index))
}

pub const fn row(opcodes: &'static str, effects: Effects) -> Form {
    Form::new(opcodes, effects)
}

/// An instruction without effects.
pub const fn pure(opcodes: &'static str, modifiers: Slots, operands: &'static [OperandForm]) -> Form {
    row(opcodes, PURE).modifiers(modifiers).operands(operands)
}

pub const fn read(name: &'static str, ty: OperandType) -> OperandForm {
    OperandForm::read(name, ty)
}

pub const fn write(name: &'static str, ty: OperandType) -> OperandForm {
    OperandForm::write(name, ty)
}

pub const fn constant(name: &'static str) -> OperandForm {
    OperandForm::constant(name)
}

/// An address in the instruction's first state space.
pub const fn address(name: &'static str) -> OperandForm {
    OperandForm::address(name)
}

/// An address in the instruction's second state space.
pub const fn source_address(name: &'static str) -> OperandForm {
    address(name).in_space(Space::OfModifier(1))
}

pub const fn shared_address(name: &'static str) -> OperandForm {
    address(name).in_space(Space::Fixed(StateSpace::Shared))
}

/// `[a, b, c]`
pub const fn bracketed(name: &'static str, parts: &'static [OperandForm]) -> OperandForm {
    address(name).layout(Layout::Bracketed(parts))
}

/// The count in `.x4`.
pub fn repeats(spelling: &Spelling) -> usize {
    spelling.number(".x", "").unwrap_or(1)
}

pub const UNARY: &[OperandForm] = &[write("d", T), read("a", T)];
pub const BINARY: &[OperandForm] = &[write("d", T), read("a", T), read("b", T)];
pub const TERNARY: &[OperandForm] = &[write("d", T), read("a", T), read("b", T), read("c", T)];
pub const MEMBER_MASK: OperandForm = read("membermask", U32);
pub const CACHE_POLICY: OperandForm = read("cache-policy", U64).with(CACHE_HINT);

/// All threads of a warp run the instruction together.
pub const WHOLE_WARP: Slots = &[".sync", ".aligned"];
pub const ROUND: &str = ".rn|.rz|.rm|.rp";
pub const MAYBE_ROUND: &str = "{.rn|.rz|.rm|.rp}";
pub const FTZ: &str = "{.ftz}";
pub const SAT: &str = "{.sat}";
pub const SCOPE: &str = ".cta|.cluster|.gpu|.sys";
pub const MAYBE_SCOPE: &str = "{.cta|.cluster|.gpu|.sys}";
pub const CACHE_HINT: &str = "{.L2::cache_hint}";
pub const PREFETCH_SIZE: &str = "{.L2::64B|.L2::128B|.L2::256B}";
/// Written after the address; the parser moves it among the modifiers.
pub const UNIFIED: &str = "{.unified}";
pub const COMPLETE_TX: &str = ".mbarrier::complete_tx::bytes";
pub const INTEGERS: &str = ".u16|.u32|.u64|.s16|.s32|.s64";
pub const UP_TO_64_BITS: &str = ".b8|.b16|.b32|.b64|.u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64|.f32|.f64";
pub const BITS: &str = ".b16|.b32|.b64";
pub const WORD: &str = ".u32|.s32";
pub const HALVES: &str = ".f16|.f16x2";
pub const BRAIN_HALVES: &str = ".bf16|.bf16x2";
pub const ALL_HALVES: &str = ".f16|.f16x2|.bf16|.bf16x2";
pub const OPERATION: &str = ".and|.or|.xor|.add|.inc|.dec|.min|.max";

pub const XOR_SIGN: Rule = All(&[Together(".xorsign", ".abs"), Since(".xorsign", ptx(7, 2).sm(86))]);
/// Which types each operation of an atomic or a reduction takes.
pub const OPERATION_TYPES: Rule = All(&[
    Needs(".and|.or|.xor", ".b32|.b64"),
    Needs(".inc|.dec", ".u32"),
    Excludes(".add|.min|.max", ".b32|.b64"),
    Excludes(".min|.max", ".f32|.f64"),
    Excludes(".add", ".s64"),
]);

/// The first version and target of each generation that many rows start with.
pub const FERMI: Requirement = ptx(2, 0).sm(20);
pub const AMPERE: Requirement = ptx(7, 0).sm(80);
pub const SM_90A: &[Arch] = &[Arch::specific(90)];
pub const SM_100F: &[Arch] = &[Arch::family(100)];
pub const SM_107A: &[Arch] = &[Arch::specific(107)];
pub const SM_120F: &[Arch] = &[Arch::family(120)];
/// The families that have tensor memory.
pub const SM_100F_110F: &[Arch] = &[Arch::family(100), Arch::family(110)];
/// Every family from Blackwell on.
pub const FAMILIES: &[Arch] = &[Arch::family(100), Arch::family(110), Arch::family(120)];
pub const SM_90A_AND_FAMILIES: &[Arch] =
    &[Arch::specific(90), Arch::family(100), Arch::family(110), Arch::family(120)];
/// What PTX 9.4 added for `sm_107f`.
pub const SM_107F: Requirement = ptx(9, 4).on(&[Arch::family(107)]);
