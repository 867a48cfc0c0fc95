//! PTX ISA, "Half Precision Floating-Point Instructions", and the "Mixed Precision" and "Alternate" ones.

use super::vocabulary::*;

const ALL_HALVES: &str = ".f16|.f16x2|.bf16|.bf16x2";
const IEEE_ONLY: Rule = Needs(".ftz|.sat", HALVES);
const BRAIN_ON_AMPERE: Rule = Since(BRAIN_HALVES, ptx(7, 0).sm(80));
const BRAIN_ON_HOPPER: Rule = Since(BRAIN_HALVES, ptx(7, 8).sm(90));

const FP8_QUADS: &str = ".e5m2x4|.e4m3x4";
const QUADS: &str = ".e5m2x4|.e4m3x4|.e3m2x4|.e2m3x4|.e2m1x4|.e2m1p4x4|.ue8m0x4";
const ALTERNATE: Requirement = ptx(9, 4).on(&[Arch::specific(100), Arch::specific(103)]);
const MIXED: &[OperandForm] = &[write("d", T), read("a", T1), read("c", T2)];
const MIXED_FUSED: &[OperandForm] = &[write("d", T), read("a", T1), read("b", T2), read("c", T)];

pub static FORMS: &[Form] = &[
    row("add|sub|mul", PURE)
        .modifiers(&["{.rn}", FTZ, SAT, ALL_HALVES])
        .operands(BINARY)
        .rules(&[IEEE_ONLY, BRAIN_ON_HOPPER])
        .requires(ptx(4, 2).sm(53)),
    row("fma", PURE)
        .modifiers(&[ROUND, FTZ, "{.sat|.relu}", "{.oob}", ALL_HALVES])
        .operands(TERNARY)
        .rules(&[
            IEEE_ONLY,
            BRAIN_ON_AMPERE,
            Needs(HALVES, ".rn"),
            Excludes(".oob", ".ftz"),
            Since(".relu", ptx(7, 0).sm(80)),
            Since(".oob", ptx(8, 1).sm(90)),
        ])
        .requires(ptx(4, 2).sm(53)),
    row("neg", PURE)
        .modifiers(&[FTZ, ALL_HALVES])
        .operands(UNARY)
        .rules(&[IEEE_ONLY, BRAIN_ON_AMPERE])
        .requires(ptx(6, 0).sm(53)),
    row("abs", PURE)
        .modifiers(&[FTZ, ALL_HALVES])
        .operands(UNARY)
        .rules(&[IEEE_ONLY, BRAIN_ON_AMPERE])
        .requires(ptx(6, 5).sm(53)),
    row("min|max", PURE)
        .modifiers(&[FTZ, "{.NaN}", "{.xorsign}", "{.abs}", ALL_HALVES])
        .operands(BINARY)
        .rules(&[
            IEEE_ONLY,
            Needs(".xorsign", ".abs"),
            Needs(".abs", ".xorsign"),
            Since(".xorsign", ptx(7, 2).sm(86)),
        ])
        .requires(ptx(7, 0).sm(80)),
    row("tanh", PURE)
        .modifiers(&[".approx", ALL_HALVES])
        .operands(UNARY)
        .rules(&[BRAIN_ON_HOPPER])
        .requires(ptx(7, 0).sm(75)),
    row("ex2", PURE).modifiers(&[".approx", HALVES]).operands(UNARY).requires(ptx(7, 0).sm(75)),
    row("ex2", PURE).modifiers(&[".approx", ".ftz", BRAIN_HALVES]).operands(UNARY).requires(ptx(7, 8).sm(90)),
    // Mixed precision.
    row("add|sub", PURE)
        .modifiers(&[MAYBE_ROUND, SAT, ".f32", ".f16|.bf16"])
        .operands(&[write("d", T), read("a", T1), read("c", T)])
        .requires(ptx(8, 6).sm(100)),
    row("fma", PURE)
        .modifiers(&[ROUND, SAT, ".f32", ".f16|.bf16"])
        .operands(&[write("d", T), read("a", T1), read("b", T1), read("c", T)])
        .requires(ptx(8, 6).sm(100)),
    row("add|sub", PURE)
        .modifiers(&[MAYBE_ROUND, ".f32x2", ".f16x2|.bf16x2", ".f32x2"])
        .operands(MIXED)
        .requires(SM_107F),
    row("add|sub|mul", PURE)
        .modifiers(&["{.rz}", ".ftz", ".f16x2", ".f32x2", ".f32x2"])
        .operands(MIXED)
        .rules(&[Needs("mul", ".rz")])
        .requires(SM_107F),
    row("add|sub|mul", PURE)
        .modifiers(&["{.rz}", ".bf16x2", ".f32x2", ".f32x2"])
        .operands(MIXED)
        .rules(&[Needs("mul", ".rz")])
        .requires(SM_107F),
    row("fma", PURE)
        .modifiers(&[ROUND, ".f32x2", ".f16x2|.bf16x2", ".f32x2", ".f32x2"])
        .operands(MIXED_FUSED)
        .requires(SM_107F),
    row("mul", PURE).modifiers(&[".bf16x2", ".bf16x2", ".f16x2"]).operands(MIXED).requires(SM_107F),
    row("mul", PURE).modifiers(&[".f16x2", ".f16x2", ".bf16x2"]).operands(MIXED).requires(SM_107F),
    // Alternate formats, four to a register.
    row("add|sub", PURE)
        .modifiers(&["{.rn}", "{.satfinite}", FP8_QUADS, QUADS])
        .operands(&[write("d", T), read("a", T1), read("c", T)])
        .requires(ALTERNATE),
    row("mul", PURE)
        .modifiers(&["{.rn}", "{.satfinite}", FP8_QUADS, QUADS, QUADS])
        .operands(MIXED)
        .requires(ALTERNATE),
    row("fma", PURE)
        .modifiers(&["{.rn}", "{.satfinite}", FP8_QUADS, QUADS, QUADS])
        .operands(MIXED_FUSED)
        .requires(ALTERNATE),
];
