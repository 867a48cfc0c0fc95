//! PTX ISA, "Floating-Point Instructions".
//!
//! `.f64` has no least target here, because `map_f64_to_f32` allows it on every one.

use super::vocabulary::*;

const FLOATS: &str = ".f32|.f64";
const SINGLE_ONLY: Rule =
    All(&[Needs(".ftz|.sat", ".f32"), Since(".rm|.rp", ptx(1, 0).sm(13)), Since(".ftz", ptx(1, 4))]);
const IEEE_ROUNDING: &[Rule] =
    &[SINGLE_ONLY, Since(".f32", ptx(1, 4).sm(20)), Since(".rz|.rm|.rp", ptx(1, 4).sm(20))];
const PAIRS: Requirement = ptx(8, 6).sm(100);
const NAN: Rule = Since(".NaN", ptx(7, 0).sm(80));

pub static FORMS: &[Form] = &[
    row("testp", PURE)
        .modifiers(&[".finite|.infinite|.number|.notanumber|.normal|.subnormal", FLOATS])
        .operands(&[write("p", PRED), read("a", T)])
        .requires(ptx(2, 0).sm(20)),
    row("copysign", PURE).modifiers(&[FLOATS]).operands(BINARY).requires(ptx(2, 0).sm(20)),
    row("add|sub|mul", PURE)
        .modifiers(&[MAYBE_ROUND, FTZ, SAT, FLOATS])
        .operands(BINARY)
        .rules(&[SINGLE_ONLY, Since(".rm|.rp .f32", ptx(1, 0).sm(20))]),
    row("add|sub|mul", PURE).modifiers(&[MAYBE_ROUND, FTZ, ".f32x2"]).operands(BINARY).requires(PAIRS),
    row("fma", PURE)
        .modifiers(&[ROUND, FTZ, SAT, FLOATS])
        .operands(TERNARY)
        .rules(&[SINGLE_ONLY, Since(".f32", ptx(2, 0).sm(20))])
        .requires(ptx(1, 4)),
    row("fma", PURE).modifiers(&[ROUND, FTZ, ".f32x2"]).operands(TERNARY).requires(PAIRS),
    row("mad", PURE)
        .modifiers(&[ROUND, FTZ, SAT, FLOATS])
        .operands(TERNARY)
        .rules(&[SINGLE_ONLY, Since(".f32", ptx(2, 0).sm(20))]),
    row("mad", PURE)
        .modifiers(&[FTZ, SAT, ".f32"])
        .operands(TERNARY)
        .rules(&[SINGLE_ONLY, Until(ptx(3, 2).sm(20), "add a rounding modifier such as `.rn`")]),
    row("mad", PURE)
        .modifiers(&[".f64"])
        .operands(TERNARY)
        .rules(&[Until(ptx(1, 4), "add a rounding modifier such as `.rn`")]),
    row("div", PURE)
        .modifiers(&[".approx|.full", FTZ, ".f32"])
        .operands(BINARY)
        .rules(&[Leads(".full")])
        .requires(ptx(1, 4)),
    row("div", PURE).modifiers(&[ROUND, FTZ, FLOATS]).operands(BINARY).rules(IEEE_ROUNDING),
    row("div", PURE)
        .modifiers(&[FLOATS])
        .operands(BINARY)
        .rules(&[Until(ptx(1, 4), "add a rounding modifier such as `.rn`, or `.approx` or `.full`")]),
    row("abs|neg", PURE).modifiers(&[FTZ, FLOATS]).operands(UNARY).rules(&[SINGLE_ONLY]),
    row("min|max", PURE).modifiers(&[FTZ, "{.NaN}", "{.xorsign}", "{.abs}", ".f32"]).operands(BINARY).rules(
        &[
            SINGLE_ONLY,
            NAN,
            Needs(".xorsign", ".abs"),
            Needs(".abs", ".xorsign"),
            Since(".xorsign", ptx(7, 2).sm(86)),
        ],
    ),
    row("min|max", PURE).modifiers(&[FTZ, "{.NaN}", "{.abs}", ".f32"]).operands(&[
        write("d", T),
        read("a", T),
        read("b", T),
        read("c", T).requires(&ptx(8, 8).sm(100)),
    ]),
    row("min|max", PURE).modifiers(&[".f64"]).operands(BINARY),
    row("rcp|sqrt", PURE).modifiers(&[ROUND, FTZ, FLOATS]).operands(UNARY).rules(&[
        All(IEEE_ROUNDING),
        Since(".f32|.rz|.rm|.rp", ptx(2, 0)),
        Since("rcp", ptx(1, 4)),
    ]),
    row("rcp|sqrt|rsqrt|lg2|ex2", PURE)
        .modifiers(&[".approx", FTZ, ".f32"])
        .operands(UNARY)
        .requires(ptx(1, 4)),
    row("rcp", PURE)
        .modifiers(&[".approx|.rn|.rz|.rm|.rp", ".ftz", ".f64"])
        .operands(UNARY)
        .rules(&[Since(".approx", ptx(2, 1).sm(20)), Since("!.rn", ptx(2, 0).sm(20))])
        .requires(ptx(1, 4)),
    row("rsqrt", PURE)
        .modifiers(&[".approx", FTZ, ".f64"])
        .operands(UNARY)
        .rules(&[Since(".ftz", ptx(4, 0).sm(20))])
        .requires(ptx(1, 4)),
    row("rcp|sqrt", PURE).modifiers(&[FLOATS]).operands(UNARY).rules(&[
        Excludes("rcp", ".f64"),
        Until(ptx(1, 4), "add a rounding modifier such as `.rn`, or `.approx`"),
    ]),
    row("sin|cos", PURE)
        .modifiers(&[".approx", FTZ, "{.2pi}", ".f32"])
        .operands(UNARY)
        .rules(&[Needs(".2pi", ".ftz"), Since(".2pi", ptx(9, 5))])
        .requires(ptx(1, 4)),
    row("rsqrt|sin|cos|lg2|ex2", PURE)
        .modifiers(&[FLOATS])
        .operands(UNARY)
        .rules(&[Needs(".f64", "rsqrt"), Until(ptx(1, 4), "add `.approx`")]),
    row("tanh", PURE).modifiers(&[".approx", ".f32"]).operands(UNARY).requires(ptx(7, 0).sm(75)),
];
