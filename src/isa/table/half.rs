//! PTX ISA, "Half Precision Floating-Point Instructions", and the "Mixed Precision" and "Alternate" ones.

use super::vocabulary::*;

const IEEE_ONLY: Rule = Needs(".ftz|.sat", HALVES);
const BRAIN_ON_AMPERE: Rule = Since(BRAIN_HALVES, AMPERE);
const BRAIN_ON_HOPPER: Rule = Since(BRAIN_HALVES, ptx(7, 8).sm(90));

const FP8_QUADS: &str = ".e5m2x4|.e4m3x4";
const QUADS: &str = ".e5m2x4|.e4m3x4|.e3m2x4|.e2m3x4|.e2m1x4|.e2m1p4x4|.ue8m0x4";
const ALTERNATE: Requirement = ptx(9, 4).on(&[Arch::specific(100), Arch::specific(103)]);
const MIXED: &[OperandForm] = &[write("d", T), read("a", T1), read("c", T2)];
const MIXED_FUSED: &[OperandForm] = &[write("d", T), read("a", T1), read("b", T2), read("c", T)];

pub static FORMS: &[Form] = &[
    pure("add|sub|mul", &["{.rn}", FTZ, SAT, ALL_HALVES], BINARY)
        .rules(&[IEEE_ONLY, BRAIN_ON_HOPPER])
        .requires(ptx(4, 2).sm(53)),
    pure("fma", &[ROUND, FTZ, "{.sat|.relu}", "{.oob}", ALL_HALVES], TERNARY)
        .rules(&[
            IEEE_ONLY,
            BRAIN_ON_AMPERE,
            Needs(HALVES, ".rn"),
            Excludes(".oob", ".ftz"),
            Since(".relu", AMPERE),
            Since(".oob", ptx(8, 1).sm(90)),
        ])
        .requires(ptx(4, 2).sm(53)),
    pure("neg", &[FTZ, ALL_HALVES], UNARY).rules(&[IEEE_ONLY, BRAIN_ON_AMPERE]).requires(ptx(6, 0).sm(53)),
    pure("abs", &[FTZ, ALL_HALVES], UNARY).rules(&[IEEE_ONLY, BRAIN_ON_AMPERE]).requires(ptx(6, 5).sm(53)),
    pure("min|max", &[FTZ, "{.NaN}", "{.xorsign}", "{.abs}", ALL_HALVES], BINARY)
        .rules(&[IEEE_ONLY, XOR_SIGN])
        .requires(AMPERE),
    pure("tanh", &[".approx", ALL_HALVES], UNARY).rules(&[BRAIN_ON_HOPPER]).requires(ptx(7, 0).sm(75)),
    pure("ex2", &[".approx", HALVES], UNARY).requires(ptx(7, 0).sm(75)),
    pure("ex2", &[".approx", ".ftz", BRAIN_HALVES], UNARY).requires(ptx(7, 8).sm(90)),
    // Mixed precision.
    pure("add|sub", &[MAYBE_ROUND, SAT, ".f32", ".f16|.bf16"], &[write("d", T), read("a", T1), read("c", T)])
        .requires(ptx(8, 6).sm(100)),
    row("fma", PURE)
        .modifiers(&[ROUND, SAT, ".f32", ".f16|.bf16"])
        .operands(&[write("d", T), read("a", T1), read("b", T1), read("c", T)])
        .requires(ptx(8, 6).sm(100)),
    pure("add|sub", &[MAYBE_ROUND, ".f32x2", ".f16x2|.bf16x2", ".f32x2"], MIXED).requires(SM_107F),
    pure("add|sub|mul", &["{.rz}", ".ftz", ".f16x2", ".f32x2", ".f32x2"], MIXED)
        .rules(&[Needs("mul", ".rz")])
        .requires(SM_107F),
    pure("add|sub|mul", &["{.rz}", ".bf16x2", ".f32x2", ".f32x2"], MIXED)
        .rules(&[Needs("mul", ".rz")])
        .requires(SM_107F),
    pure("fma", &[ROUND, ".f32x2", ".f16x2|.bf16x2", ".f32x2", ".f32x2"], MIXED_FUSED).requires(SM_107F),
    pure("mul", &[".bf16x2", ".bf16x2", ".f16x2"], MIXED).requires(SM_107F),
    pure("mul", &[".f16x2", ".f16x2", ".bf16x2"], MIXED).requires(SM_107F),
    // Alternate formats, four to a register.
    row("add|sub", PURE)
        .modifiers(&["{.rn}", "{.satfinite}", FP8_QUADS, QUADS])
        .operands(&[write("d", T), read("a", T1), read("c", T)])
        .requires(ALTERNATE),
    pure("mul", &["{.rn}", "{.satfinite}", FP8_QUADS, QUADS, QUADS], MIXED).requires(ALTERNATE),
    pure("fma", &["{.rn}", "{.satfinite}", FP8_QUADS, QUADS, QUADS], MIXED_FUSED).requires(ALTERNATE),
];
