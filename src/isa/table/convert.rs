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
const SMALL_PAIRS: &str = ".e4m3x2|.e5m2x2|.e2m1x2|.e2m3x2|.e3m2x2";
const PAIR_SOURCE: &str = ".f32|.f16x2|.bf16x2";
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
const TWO_RELAXED: &[OperandForm] = &[D.or_wider(), A.or_wider(), B.or_wider()];
const ONE: &[OperandForm] = &[D, A];
/// A pair is made from two `.f32`s, or from another pair.
const TO_PAIR: &[OperandForm] = &[D, A, B.with(".f32")];
const TO_SCALED_PAIR: &[OperandForm] = &[D, A, B.with(".f32"), ONE_SCALE];
const SCALED_PAIR: &[OperandForm] = &[D, A, SCALE];

const FLUSH: Rule = All(&[Needs(".ftz", ".f32"), Since(".ftz", ptx(1, 4))]);
const FINITE_SINCE: Rule = All(&[Since(".satfinite", ptx(8, 1)), Since(POSITIVE_ZERO, SM_107F)]);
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

const fn cvt(modifiers: Slots, operands: &'static [OperandForm]) -> Form {
    pure("cvt", modifiers, operands)
}

pub static FORMS: &[Form] = &[
    cvt(&[SAT, INTS, INTS], &[D.or_wider(), A.or_wider().allow(Allows::SPECIAL)])
        .rules(&[Holds(can_saturate, "`.sat` is not allowed where every value fits")]),
    cvt(&[TO_INTEGER, FTZ, SAT, INTS, FLOATS], RELAXED).rules(&[FLUSH, Since(".ftz .u64|.s64", ptx(1, 5))]),
    cvt(&[ROUND, FTZ, SAT, FLOATS, INTS], RELAXED).rules(&[FLUSH, Since(".ftz .u8|.s8", ptx(1, 5))]),
    // Between floats: narrowing must round, widening cannot, and the same type may round to an integer.
    cvt(&[ROUND, FTZ, SAT, ".f16", ".f32|.f64"], RELAXED).rules(&[FLUSH]),
    cvt(&[ROUND, FTZ, SAT, ".f32", ".f64"], RELAXED).rules(&[FLUSH]),
    cvt(&[FTZ, SAT, ".f32|.f64", ".f16"], RELAXED).rules(&[FLUSH]),
    cvt(&[FTZ, SAT, ".f64", ".f32"], RELAXED).rules(&[Since(".ftz", ptx(1, 5))]),
    cvt(&[MAYBE_TO_INTEGER, SAT, ".f16", ".f16"], RELAXED),
    cvt(&[MAYBE_TO_INTEGER, FTZ, SAT, ".f32", ".f32"], RELAXED).rules(&[FLUSH]),
    cvt(&[MAYBE_TO_INTEGER, SAT, ".f64", ".f64"], RELAXED),
    // `.bf16`.
    cvt(&[MAYBE_ROUND, FTZ, ".f32", ".bf16"], ONE).rules(&[Since(".ftz", HOPPER)]).requires(ptx(7, 1).sm(80)),
    cvt(&[MAYBE_ROUND, ".f64", ".bf16"], ONE).requires(HOPPER),
    cvt(&[MAYBE_ROUND, ".f16", ".bf16"], ONE).requires(HOPPER),
    cvt(&[MAYBE_ROUND, ".bf16", ".f16"], ONE).requires(HOPPER),
    cvt(&[MAYBE_TO_INTEGER, ".bf16", ".bf16"], ONE).requires(HOPPER),
    cvt(&[TO_INTEGER, INTS, ".bf16"], ONE).requires(HOPPER),
    cvt(&[ROUND, FTZ, ".bf16", ".u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64|.f32|.f64"], ONE)
        .rules(&[FLUSH, Since("!.f32", HOPPER)])
        .requires(AMPERE),
    // From `.f32` to halves and `.tf32`.
    cvt(&[".rn|.rz", RELU, FINITE, POSITIVE_ZERO, ".f16", ".f32"], RELAXED)
        .rules(&[FINITE_SINCE, Since(".relu", AMPERE)])
        .requires(ptx(7, 0).sm(70)),
    cvt(&[".rn|.rz", RELU, FINITE, POSITIVE_ZERO, ".bf16", ".f32"], ONE)
        .rules(&[FINITE_SINCE])
        .requires(AMPERE),
    cvt(&[".rn|.rz", RELU, FINITE, POSITIVE_ZERO, ".f16x2", ".f32"], TWO_RELAXED)
        .rules(&[FINITE_SINCE])
        .requires(AMPERE),
    cvt(&[".rn|.rz", RELU, FINITE, POSITIVE_ZERO, ".bf16x2", ".f32"], &[D, A, B])
        .rules(&[FINITE_SINCE])
        .requires(AMPERE),
    cvt(&[".rs", RELU, FINITE, ".f16x2", ".f32"], &[D.or_wider(), A.or_wider(), B.or_wider(), RANDOM_BITS])
        .requires(STOCHASTIC),
    cvt(&[".rs", RELU, FINITE, ".bf16x2", ".f32"], &[D, A, B, RANDOM_BITS]).requires(STOCHASTIC),
    cvt(&[".rna", FINITE, ".tf32", ".f32"], ONE).rules(&[FINITE_SINCE]).requires(AMPERE),
    cvt(&[".rn|.rz", FINITE, RELU, POSITIVE_ZERO, ".tf32", ".f32"], ONE)
        .rules(&[FINITE_SINCE, Since(".satfinite", ptx(8, 6).sm(100))])
        .requires(HOPPER),
    // 8-bit floats came to `sm_90` first, and to `sm_89` later.
    cvt(&[".rn", ".satfinite", RELU, FP8_PAIRS, ".f32|.f16x2"], TO_PAIR).requires(ADA),
    cvt(&[".rn", ".satfinite", RELU, FP8_PAIRS, ".f32|.f16x2"], TO_PAIR).requires(HOPPER),
    cvt(&[".rn", RELU, ".f16x2", FP8_PAIRS], ONE).requires(ADA),
    cvt(&[".rn", RELU, ".f16x2", FP8_PAIRS], ONE).requires(HOPPER),
    cvt(&[".rn", ".satfinite", RELU, FP8_PAIRS, ".bf16x2"], ONE).requires(ptx(9, 1).on(FAMILIES)),
    // Narrower still.
    cvt(&[".rn", ".satfinite", RELU, NARROW_PAIRS, PAIR_SOURCE], TO_PAIR)
        .rules(&[Since(PAIRS, ptx(9, 1))])
        .requires(BLACKWELL),
    cvt(&[".rn", RELU, ".f16x2", NARROW_PAIRS], ONE).requires(BLACKWELL),
    cvt(&[".rn", RELU, FINITE, SCALED, ".bf16x2", SMALL_PAIRS], SCALED_PAIR).requires(ptx(9, 2).on(FAMILIES)),
    cvt(
        &[".rs", RELU, ".satfinite", ".e4m3x4|.e5m2x4|.e2m1x4|.e2m3x4|.e3m2x4", ".f32"],
        &[D, A.vector(4), RANDOM_BITS],
    )
    .requires(STOCHASTIC),
    cvt(&[".rz|.rp", FINITE, ".ue8m0x2", ".f32|.bf16x2"], TO_PAIR).requires(BLACKWELL),
    cvt(&[".rn", ".bf16x2", ".ue8m0x2"], ONE).requires(BLACKWELL),
    cvt(&[".rn|.rz", ".satfinite", RELU, SCALED, ".s2f6x2", ".f32|.bf16x2"], &[D, A, B.with(".f32"), SCALE])
        .rules(&[Since(".rz", SM_107F)])
        .requires(FIXED_POINT),
    cvt(&[".rn", FINITE, RELU, SCALED, ".bf16x2", ".s2f6x2"], SCALED_PAIR).requires(FIXED_POINT),
    cvt(
        &[".rn|.rz", ".satfinite", RELU, POSITIVE_ZERO, SCALED_ONCE, SMALL_PAIRS, PAIR_SOURCE],
        TO_SCALED_PAIR,
    )
    .requires(SM_107F),
    cvt(&[".rn|.rz|.rp", FINITE, SCALED_ONCE, ".ue5m3x2", PAIR_SOURCE], TO_SCALED_PAIR)
        .rules(&[Excludes(SCALED_ONCE, ".rp")])
        .requires(SM_107F),
    cvt(&[".rn", ".f16x2", ".ue5m3x2"], ONE).requires(SM_107F),
    cvt(&[".rn", FINITE, SCALED, ".bf16x2", ".ue5m3x2"], SCALED_PAIR).requires(SM_107F),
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
