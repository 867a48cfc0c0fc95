//! PTX ISA, "Data Movement and Conversion Instructions": `cvt` and `cvt.pack`.

use super::vocabulary::*;

const INTS: &str = ".u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64";
const FLOATS: &str = ".f16|.f32|.f64";
const TO_INTEGER: &str = ".rni|.rzi|.rmi|.rpi";
const MAYBE_TO_INTEGER: &str = "{.rni|.rzi|.rmi|.rpi}";
const RELU: &str = "{.relu}";
const FINITE: &str = "{.satfinite}";
const PAIRS: &str = ".f16x2|.bf16x2";
const FP8_PAIRS: &str = ".e4m3x2|.e5m2x2";
const NARROW_PAIRS: &str = ".e2m1x2|.e2m3x2|.e3m2x2";
const POSITIVE_ZERO: &str = "{.pzo}";
const SCALED_ONCE: &str = "{.scaled::n1::ue8m0}";
const SCALED: &str = "{.scaled::n2::ue8m0}";

const D: OperandForm = write("d", T);
const A: OperandForm = read("a", T1);
const B: OperandForm = read("b", T1);
const SCALE: OperandForm = read("scale-factor", B16).register_only().with(SCALED);
const ONE_SCALE: OperandForm = read("scale-factor", B8).register_only().with(SCALED_ONCE);
const RANDOM_BITS: OperandForm = read("rbits", UNTYPED);
/// Between the types that registers are declared with, which may be wider than the type.
const RELAXED: &[OperandForm] = &[D.or_wider(), A.or_wider()];
const ONE: &[OperandForm] = &[D, A];

const FLUSH: Rule = All(&[Needs(".ftz", ".f32"), Since(".ftz", ptx(1, 4))]);
const FINITE_SINCE: Rule = All(&[Since(".satfinite", ptx(8, 1)), Since(POSITIVE_ZERO, SM_107F)]);
const AMPERE: Requirement = ptx(7, 0).sm(80);
const HOPPER: Requirement = ptx(7, 8).sm(90);
const ADA: Requirement = ptx(8, 1).sm(89);
const BLACKWELL: Requirement = ptx(8, 6).on(FAMILIES);
const STOCHASTIC: Requirement =
    ptx(8, 7).on(&[Arch::specific(100), Arch::specific(103), Arch::specific(107)]);
const FIXED_POINT: Requirement = ptx(9, 1).on(&[
    Arch::specific(100),
    Arch::specific(103),
    Arch::specific(107),
    Arch::specific(110),
    Arch::specific(120),
    Arch::specific(121),
]);

/// `.sat` is refused where every value of the source fits the destination.
fn can_saturate(spelling: &Spelling) -> bool {
    let (Some(to), Some(from), true) = (spelling.format(0), spelling.format(1), spelling.has(".sat")) else {
        return true;
    };
    match (to.name.starts_with(".s"), from.name.starts_with(".s")) {
        (false, true) => true,
        (true, false) => to.bits <= from.bits,
        _ => to.bits < from.bits,
    }
}

pub static FORMS: &[Form] = &[
    row("cvt", PURE)
        .modifiers(&[SAT, INTS, INTS])
        .operands(&[D.or_wider(), A.or_wider().allow(Allows::SPECIAL)])
        .rules(&[Holds(can_saturate, "`.sat` is not allowed where every value fits")]),
    row("cvt", PURE)
        .modifiers(&[TO_INTEGER, FTZ, SAT, INTS, FLOATS])
        .operands(RELAXED)
        .rules(&[FLUSH, Since(".ftz .u64|.s64", ptx(1, 5))]),
    row("cvt", PURE)
        .modifiers(&[ROUND, FTZ, SAT, FLOATS, INTS])
        .operands(RELAXED)
        .rules(&[FLUSH, Since(".ftz .u8|.s8", ptx(1, 5))]),
    // Between floats: narrowing must round, widening cannot, and the same type may round to an integer.
    row("cvt", PURE).modifiers(&[ROUND, FTZ, SAT, ".f16", ".f32|.f64"]).operands(RELAXED).rules(&[FLUSH]),
    row("cvt", PURE).modifiers(&[ROUND, FTZ, SAT, ".f32", ".f64"]).operands(RELAXED).rules(&[FLUSH]),
    row("cvt", PURE).modifiers(&[FTZ, SAT, ".f32|.f64", ".f16"]).operands(RELAXED).rules(&[FLUSH]),
    row("cvt", PURE)
        .modifiers(&[FTZ, SAT, ".f64", ".f32"])
        .operands(RELAXED)
        .rules(&[Since(".ftz", ptx(1, 5))]),
    row("cvt", PURE).modifiers(&[MAYBE_TO_INTEGER, SAT, ".f16", ".f16"]).operands(RELAXED),
    row("cvt", PURE)
        .modifiers(&[MAYBE_TO_INTEGER, FTZ, SAT, ".f32", ".f32"])
        .operands(RELAXED)
        .rules(&[FLUSH]),
    row("cvt", PURE).modifiers(&[MAYBE_TO_INTEGER, SAT, ".f64", ".f64"]).operands(RELAXED),
    // `.bf16`.
    row("cvt", PURE)
        .modifiers(&[MAYBE_ROUND, FTZ, ".f32", ".bf16"])
        .operands(ONE)
        .rules(&[Since(".ftz", HOPPER)])
        .requires(ptx(7, 1).sm(80)),
    row("cvt", PURE).modifiers(&[MAYBE_ROUND, ".f64", ".bf16"]).operands(ONE).requires(HOPPER),
    row("cvt", PURE).modifiers(&[MAYBE_ROUND, ".f16", ".bf16"]).operands(ONE).requires(HOPPER),
    row("cvt", PURE).modifiers(&[MAYBE_ROUND, ".bf16", ".f16"]).operands(ONE).requires(HOPPER),
    row("cvt", PURE).modifiers(&[MAYBE_TO_INTEGER, ".bf16", ".bf16"]).operands(ONE).requires(HOPPER),
    row("cvt", PURE).modifiers(&[TO_INTEGER, INTS, ".bf16"]).operands(ONE).requires(HOPPER),
    row("cvt", PURE)
        .modifiers(&[ROUND, FTZ, ".bf16", ".u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64|.f32|.f64"])
        .operands(ONE)
        .rules(&[FLUSH, Since("!.f32", HOPPER)])
        .requires(AMPERE),
    // From `.f32` to halves and `.tf32`.
    row("cvt", PURE)
        .modifiers(&[".rn|.rz", RELU, FINITE, POSITIVE_ZERO, ".f16", ".f32"])
        .operands(RELAXED)
        .rules(&[FINITE_SINCE, Since(".relu", AMPERE)])
        .requires(ptx(7, 0).sm(70)),
    row("cvt", PURE)
        .modifiers(&[".rn|.rz", RELU, FINITE, POSITIVE_ZERO, ".bf16", ".f32"])
        .operands(ONE)
        .rules(&[FINITE_SINCE])
        .requires(AMPERE),
    row("cvt", PURE)
        .modifiers(&[".rn|.rz", RELU, FINITE, POSITIVE_ZERO, ".f16x2", ".f32"])
        .operands(&[D.or_wider(), A.or_wider(), B.or_wider()])
        .rules(&[FINITE_SINCE])
        .requires(AMPERE),
    row("cvt", PURE)
        .modifiers(&[".rn|.rz", RELU, FINITE, POSITIVE_ZERO, ".bf16x2", ".f32"])
        .operands(&[D, A, B])
        .rules(&[FINITE_SINCE])
        .requires(AMPERE),
    row("cvt", PURE)
        .modifiers(&[".rs", RELU, FINITE, ".f16x2", ".f32"])
        .operands(&[D.or_wider(), A.or_wider(), B.or_wider(), RANDOM_BITS])
        .requires(STOCHASTIC),
    row("cvt", PURE)
        .modifiers(&[".rs", RELU, FINITE, ".bf16x2", ".f32"])
        .operands(&[D, A, B, RANDOM_BITS])
        .requires(STOCHASTIC),
    row("cvt", PURE)
        .modifiers(&[".rna", FINITE, ".tf32", ".f32"])
        .operands(ONE)
        .rules(&[FINITE_SINCE])
        .requires(AMPERE),
    row("cvt", PURE)
        .modifiers(&[".rn|.rz", FINITE, RELU, POSITIVE_ZERO, ".tf32", ".f32"])
        .operands(ONE)
        .rules(&[FINITE_SINCE, Since(".satfinite", ptx(8, 6).sm(100))])
        .requires(HOPPER),
    // 8-bit floats came to `sm_90` first, and to `sm_89` later.
    row("cvt", PURE)
        .modifiers(&[".rn", ".satfinite", RELU, FP8_PAIRS, ".f32|.f16x2"])
        .operands(&[D, A, B.with(".f32")])
        .requires(ADA),
    row("cvt", PURE)
        .modifiers(&[".rn", ".satfinite", RELU, FP8_PAIRS, ".f32|.f16x2"])
        .operands(&[D, A, B.with(".f32")])
        .requires(HOPPER),
    row("cvt", PURE).modifiers(&[".rn", RELU, ".f16x2", FP8_PAIRS]).operands(ONE).requires(ADA),
    row("cvt", PURE).modifiers(&[".rn", RELU, ".f16x2", FP8_PAIRS]).operands(ONE).requires(HOPPER),
    row("cvt", PURE)
        .modifiers(&[".rn", ".satfinite", RELU, FP8_PAIRS, ".bf16x2"])
        .operands(ONE)
        .requires(ptx(9, 1).on(FAMILIES)),
    // Narrower still.
    row("cvt", PURE)
        .modifiers(&[".rn", ".satfinite", RELU, NARROW_PAIRS, ".f32|.f16x2|.bf16x2"])
        .operands(&[D, A, B.with(".f32")])
        .rules(&[Since(PAIRS, ptx(9, 1))])
        .requires(BLACKWELL),
    row("cvt", PURE).modifiers(&[".rn", RELU, ".f16x2", NARROW_PAIRS]).operands(ONE).requires(BLACKWELL),
    row("cvt", PURE)
        .modifiers(&[".rn", RELU, FINITE, SCALED, ".bf16x2", ".e4m3x2|.e5m2x2|.e2m1x2|.e2m3x2|.e3m2x2"])
        .operands(&[D, A, SCALE])
        .requires(ptx(9, 2).on(FAMILIES)),
    row("cvt", PURE)
        .modifiers(&[".rs", RELU, ".satfinite", ".e4m3x4|.e5m2x4|.e2m1x4|.e2m3x4|.e3m2x4", ".f32"])
        .operands(&[D, A.vector(4), RANDOM_BITS])
        .requires(STOCHASTIC),
    row("cvt", PURE)
        .modifiers(&[".rz|.rp", FINITE, ".ue8m0x2", ".f32|.bf16x2"])
        .operands(&[D, A, B.with(".f32")])
        .requires(BLACKWELL),
    row("cvt", PURE).modifiers(&[".rn", ".bf16x2", ".ue8m0x2"]).operands(ONE).requires(BLACKWELL),
    row("cvt", PURE)
        .modifiers(&[".rn|.rz", ".satfinite", RELU, SCALED, ".s2f6x2", ".f32|.bf16x2"])
        .operands(&[D, A, B.with(".f32"), SCALE])
        .rules(&[Since(".rz", SM_107F)])
        .requires(FIXED_POINT),
    row("cvt", PURE)
        .modifiers(&[".rn", FINITE, RELU, SCALED, ".bf16x2", ".s2f6x2"])
        .operands(&[D, A, SCALE])
        .requires(FIXED_POINT),
    row("cvt", PURE)
        .modifiers(&[
            ".rn|.rz",
            ".satfinite",
            RELU,
            POSITIVE_ZERO,
            SCALED_ONCE,
            ".e4m3x2|.e5m2x2|.e2m1x2|.e2m3x2|.e3m2x2",
            ".f32|.f16x2|.bf16x2",
        ])
        .operands(&[D, A, B.with(".f32"), ONE_SCALE])
        .requires(SM_107F),
    row("cvt", PURE)
        .modifiers(&[".rn|.rz|.rp", FINITE, SCALED_ONCE, ".ue5m3x2", ".f32|.f16x2|.bf16x2"])
        .operands(&[D, A, B.with(".f32"), ONE_SCALE])
        .rules(&[Excludes(SCALED_ONCE, ".rp")])
        .requires(SM_107F),
    row("cvt", PURE).modifiers(&[".rn", ".f16x2", ".ue5m3x2"]).operands(ONE).requires(SM_107F),
    row("cvt", PURE)
        .modifiers(&[".rn", FINITE, SCALED, ".bf16x2", ".ue5m3x2"])
        .operands(&[D, A, SCALE])
        .requires(SM_107F),
    row("cvt.pack", PURE)
        .modifiers(&[".sat", ".u16|.s16", ".s32"])
        .operands(&[write("d", U32).or_wider(), A.or_wider(), B.or_wider()])
        .requires(ptx(6, 5).sm(72)),
    row("cvt.pack", PURE)
        .modifiers(&[".sat", ".u2|.s2|.u4|.s4|.u8|.s8", ".s32", ".b32"])
        .operands(&[write("d", U32).or_wider(), A.or_wider(), B.or_wider(), read("c", T2).or_wider()])
        .rules(&[Since(".u2|.s2|.u4|.s4", ptx(6, 5).sm(75))])
        .requires(ptx(6, 5).sm(72)),
];
