//! PTX ISA, "Comparison and Selection Instructions" and "Half Precision Comparison Instructions".

use super::vocabulary::*;

const COMPARISON: &str = ".eq|.ne|.lt|.le|.gt|.ge|.lo|.ls|.hi|.hs|.equ|.neu|.ltu|.leu|.gtu|.geu|.num|.nan";
const FLOAT_COMPARISON: &str = ".eq|.ne|.lt|.le|.gt|.ge|.equ|.neu|.ltu|.leu|.gtu|.geu|.num|.nan";
const COMBINE: &str = "{.and|.or|.xor}";
const TYPES: &str = ".b16|.b32|.b64|.u16|.u32|.u64|.s16|.s32|.s64|.f32|.f64";
const COMBINED: OperandForm = read("c", PRED).with(".and|.or|.xor !.bf16|.bf16x2");
const COMBINED_REGISTER: OperandForm = COMBINED.register_only().with(".and|.or|.xor .bf16|.bf16x2");
const SET: &[OperandForm] = &[write("d", T), read("a", T1), read("b", T1), COMBINED, COMBINED_REGISTER];
const PREDICATES: OperandForm = write("p", PRED).or_sink().bar(&write("q", PRED).or_sink().optional());
const BRAIN: Rule = All(&[Excludes(BRAIN_HALVES, ".ftz"), Since(BRAIN_HALVES, ptx(7, 8).sm(90))]);

const SUITS_SOURCE: Rule = Holds(
    comparison_suits_source,
    "bit-size types have only `.eq` and `.ne`, unsigned ones alone have `.lo`, `.ls`, `.hi` and `.hs`, and \
     floating-point ones alone have `.num`, `.nan` and the unordered comparisons",
);

fn comparison_suits_source(spelling: &Spelling) -> bool {
    let Some(source) = spelling.format(1).or(spelling.format(0)) else { return true };
    spelling.satisfies(match source.name.as_bytes()[1] {
        _ if source.is_encoded => FLOAT_COMPARISON,
        b'b' => ".eq|.ne",
        b'u' => ".eq|.ne|.lt|.le|.gt|.ge|.lo|.ls|.hi|.hs",
        b's' => ".eq|.ne|.lt|.le|.gt|.ge",
        _ => FLOAT_COMPARISON,
    }) || spelling.find(COMPARISON).is_none()
}

fn flushes_single_source(spelling: &Spelling) -> bool {
    !spelling.has(".ftz") || spelling.format(1).is_none_or(|source| source.name == ".f32")
}

fn suits_half_result(spelling: &Spelling) -> bool {
    match spelling.format(1).map(|source| source.name) {
        Some(".bf16") => !spelling.has(".f16"),
        Some(".f16" | ".f32") | None => true,
        Some(_) => !spelling.has(".ftz"),
    }
}

const FLUSHES_SINGLE: Rule = Holds(flushes_single_source, "`.ftz` needs an `.f32` source");

pub static FORMS: &[Form] = &[
    pure("set", &[COMPARISON, COMBINE, FTZ, ".u32|.s32|.f32", TYPES], SET).rules(&[
        SUITS_SOURCE,
        FLUSHES_SINGLE,
        Since(".ftz", ptx(1, 4)),
    ]),
    pure("set", &[".eq|.ne|.lt|.le|.gt|.ge|.lo|.ls|.hi|.hs", ".u8x4|.s8x4|.u16x2|.s16x2"], BINARY)
        .rules(&[Needs(".lo|.ls|.hi|.hs", ".u8x4|.u16x2")])
        .requires(SM_107F),
    pure("setp", &[COMPARISON, COMBINE, FTZ, TYPES], &[PREDICATES, read("a", T), read("b", T), COMBINED])
        .rules(&[SUITS_SOURCE, Needs(".ftz", ".f32"), Since(".ftz", ptx(1, 4))]),
    pure("selp", &[TYPES], &[write("d", T), read("a", T), read("b", T), read("c", PRED)]),
    pure("slct", &[FTZ, TYPES, ".s32|.f32"], &[write("d", T), read("a", T), read("b", T), read("c", T1)])
        .rules(&[FLUSHES_SINGLE, Since(".ftz", ptx(1, 4))]),
    // Half precision.
    row("set", PURE)
        .modifiers(&[
            FLOAT_COMPARISON,
            COMBINE,
            FTZ,
            ".f16|.bf16",
            ".b16|.b32|.b64|.u16|.u32|.u64|.s16|.s32|.s64|.f16|.bf16|.f32|.f64",
        ])
        .operands(SET)
        .rules(&[
            SUITS_SOURCE,
            BRAIN,
            Holds(
                suits_half_result,
                "`.ftz` needs an `.f16` or `.f32` source, and a `.bf16` source a `.bf16` result",
            ),
        ])
        .requires(ptx(4, 2).sm(53)),
    pure("set", &[FLOAT_COMPARISON, COMBINE, FTZ, ".u16|.s16|.u32|.s32", ".f16|.bf16"], SET)
        .rules(&[BRAIN])
        .requires(ptx(6, 5).sm(53)),
    pure("set", &[FLOAT_COMPARISON, COMBINE, FTZ, ".f16x2|.u32|.s32", ".f16x2"], SET)
        .rules(&[Since(WORD, ptx(6, 5))])
        .requires(ptx(4, 2).sm(53)),
    pure("set", &[FLOAT_COMPARISON, COMBINE, ".bf16x2|.u32|.s32", ".bf16x2"], SET).requires(ptx(7, 8).sm(90)),
    row("setp", PURE)
        .modifiers(&[FLOAT_COMPARISON, COMBINE, FTZ, ".f16|.bf16"])
        .operands(&[write("p", PRED).or_sink(), read("a", T), read("b", T), COMBINED, COMBINED_REGISTER])
        .rules(&[BRAIN])
        .requires(ptx(4, 2).sm(53)),
    row("setp", PURE)
        .modifiers(&[FLOAT_COMPARISON, COMBINE, FTZ, ".f16x2|.bf16x2"])
        .operands(&[PREDICATES, read("a", T), read("b", T), COMBINED, COMBINED_REGISTER])
        .rules(&[BRAIN])
        .requires(ptx(4, 2).sm(53)),
];
