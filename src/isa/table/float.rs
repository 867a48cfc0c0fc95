//! PTX ISA, "Floating-Point Instructions".
//!
//! `.f64` has no least target here, because `map_f64_to_f32` allows it on every one.

use super::vocabulary::*;

const FLOATS: &str = ".f32|.f64";
const ADD_ROUNDING: &str = "add a rounding modifier such as `.rn`";
const SINGLE_ONLY: Rule =
    All(&[Needs(".ftz|.sat", ".f32"), Since(".rm|.rp", ptx(1, 0).sm(13)), Since(".ftz", ptx(1, 4))]);
const IEEE_ROUNDING: &[Rule] =
    &[SINGLE_ONLY, Since(".f32", ptx(1, 4).sm(20)), Since(".rz|.rm|.rp", ptx(1, 4).sm(20))];
const PAIRS: Requirement = ptx(8, 6).sm(100);
const NAN: Rule = Since(".NaN", AMPERE);

pub static FORMS: &[Form] = &[
    row("testp", PURE)
        .modifiers(&[".finite|.infinite|.number|.notanumber|.normal|.subnormal", FLOATS])
        .operands(&[write("p", PRED), read("a", T)])
        .requires(FERMI),
    pure("copysign", &[FLOATS], BINARY).requires(FERMI),
    pure("add|sub|mul", &[MAYBE_ROUND, FTZ, SAT, FLOATS], BINARY)
        .rules(&[SINGLE_ONLY, Since(".rm|.rp .f32", ptx(1, 0).sm(20))]),
    pure("add|sub|mul", &[MAYBE_ROUND, FTZ, ".f32x2"], BINARY).requires(PAIRS),
    pure("fma", &[ROUND, FTZ, SAT, FLOATS], TERNARY)
        .rules(&[SINGLE_ONLY, Since(".f32", FERMI)])
        .requires(ptx(1, 4)),
    pure("fma", &[ROUND, FTZ, ".f32x2"], TERNARY).requires(PAIRS),
    pure("mad", &[ROUND, FTZ, SAT, FLOATS], TERNARY).rules(&[SINGLE_ONLY, Since(".f32", FERMI)]),
    pure("mad", &[FTZ, SAT, ".f32"], TERNARY).rules(&[SINGLE_ONLY, Until(ptx(3, 2).sm(20), ADD_ROUNDING)]),
    pure("mad", &[".f64"], TERNARY).rules(&[Until(ptx(1, 4), ADD_ROUNDING)]),
    pure("div", &[".approx|.full", FTZ, ".f32"], BINARY).rules(&[Leads(".full")]).requires(ptx(1, 4)),
    pure("div", &[ROUND, FTZ, FLOATS], BINARY).rules(IEEE_ROUNDING),
    pure("div", &[FLOATS], BINARY)
        .rules(&[Until(ptx(1, 4), "add a rounding modifier such as `.rn`, or `.approx` or `.full`")]),
    pure("abs|neg", &[FTZ, FLOATS], UNARY).rules(&[SINGLE_ONLY]),
    pure("min|max", &[FTZ, "{.NaN}", "{.xorsign}", "{.abs}", ".f32"], BINARY).rules(&[
        SINGLE_ONLY,
        NAN,
        XOR_SIGN,
    ]),
    row("min|max", PURE).modifiers(&[FTZ, "{.NaN}", "{.abs}", ".f32"]).operands(&[
        write("d", T),
        read("a", T),
        read("b", T),
        read("c", T).requires(&ptx(8, 8).sm(100)),
    ]),
    pure("min|max", &[".f64"], BINARY),
    pure("rcp|sqrt", &[ROUND, FTZ, FLOATS], UNARY).rules(&[
        All(IEEE_ROUNDING),
        Since(".f32|.rz|.rm|.rp", ptx(2, 0)),
        Since("rcp", ptx(1, 4)),
    ]),
    pure("rcp|sqrt|rsqrt|lg2|ex2", &[".approx", FTZ, ".f32"], UNARY).requires(ptx(1, 4)),
    pure("rcp", &[".approx|.rn|.rz|.rm|.rp", ".ftz", ".f64"], UNARY)
        .rules(&[Since(".approx", ptx(2, 1).sm(20)), Since("!.rn", FERMI)])
        .requires(ptx(1, 4)),
    pure("rsqrt", &[".approx", FTZ, ".f64"], UNARY)
        .rules(&[Since(".ftz", ptx(4, 0).sm(20))])
        .requires(ptx(1, 4)),
    pure("rcp|sqrt", &[FLOATS], UNARY).rules(&[
        Excludes("rcp", ".f64"),
        Until(ptx(1, 4), "add a rounding modifier such as `.rn`, or `.approx`"),
    ]),
    pure("sin|cos", &[".approx", FTZ, "{.2pi}", ".f32"], UNARY)
        .rules(&[Needs(".2pi", ".ftz"), Since(".2pi", ptx(9, 5))])
        .requires(ptx(1, 4)),
    pure("rsqrt|sin|cos|lg2|ex2", &[FLOATS], UNARY)
        .rules(&[Needs(".f64", "rsqrt"), Until(ptx(1, 4), "add `.approx`")]),
    pure("tanh", &[".approx", ".f32"], UNARY).requires(ptx(7, 0).sm(75)),
];
