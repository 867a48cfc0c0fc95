//! PTX ISA, "Data Movement and Conversion Instructions": `multimem` loads, stores and reductions.

use super::vocabulary::*;
use crate::isa::format::Format;

const INTEGER_OPERATION: &str = ".min|.max|.add|.and|.or|.xor";
const INTEGER_TYPES: &str = ".b32|.b64|.u32|.u64|.s32|.s64";
const FLOAT_TYPES: &str = ".f16|.f16x2|.bf16|.bf16x2|.f32|.f64|.e5m2|.e5m2x2|.e5m2x4|.e4m3|.e4m3x2|.e4m3x4";
const BYTE_FLOATS: &str = ".e5m2|.e5m2x2|.e5m2x4|.e4m3|.e4m3x2|.e4m3x4";
const VECTOR: &str = "{.v2|.v4|.v8}";
const LOAD_ORDER: &str = "{.weak|.relaxed|.acquire}";
const STORE_ORDER: &str = "{.weak|.relaxed|.release}";
// Here ptxas takes any 32-bit register for four 8-bit floats, and a number for a scalar of them.
const LOAD: &[OperandForm] = &[
    write("d", T).vector_by_modifier().with("!.e5m2x4|.e4m3x4"),
    write("d", B32).vector_by_modifier().with(".e5m2x4|.e4m3x4"),
    address("a"),
];
const STORE: &[OperandForm] = &[
    address("a"),
    read("b", T).vector_by_modifier().with("!.e5m2x4|.e4m3x4"),
    read("b", B32).vector_by_modifier().with(".e5m2x4|.e4m3x4 !.v2|.v4"),
    read("b", B32).vector_by_modifier().register_only().with(".e5m2x4|.e4m3x4 .v2|.v4"),
];
const HOPPER: Requirement = ptx(8, 1).sm(90);

const SCOPED: Rule =
    All(&[Needs(".relaxed|.acquire|.release", SCOPE), Needs(SCOPE, ".relaxed|.acquire|.release")]);
const FLOAT_VECTOR: Rule = All(&[
    Holds(
        |spelling| {
            let bits = |format: Format| Count::OfModifier.of(spelling) * format.bits as usize;
            spelling.format(0).map(bits).is_none_or(|bits| (32..=128).contains(&bits))
        },
        "it must access 32, 64 or 128 bits",
    ),
    Excludes(".f64", VECTOR),
    Since(BYTE_FLOATS, ptx(8, 6).on(FAMILIES)),
]);

pub static FORMS: &[Form] = &[
    row("multimem.ld_reduce", HINT)
        .modifiers(&[LOAD_ORDER, MAYBE_SCOPE, "{.global}", INTEGER_OPERATION, INTEGER_TYPES, UNIFIED])
        .operands(LOAD)
        .rules(&[SCOPED, OPERATION_TYPES])
        .requires(HOPPER),
    row("multimem.ld_reduce", HINT)
        .modifiers(&[
            LOAD_ORDER,
            MAYBE_SCOPE,
            "{.global}",
            ".min|.max|.add",
            "{.acc::f32|.acc::f16}",
            VECTOR,
            FLOAT_TYPES,
            UNIFIED,
        ])
        .operands(LOAD)
        .rules(&[
            SCOPED,
            OPERATION_TYPES,
            FLOAT_VECTOR,
            Needs(".acc::f32", ".f16|.f16x2|.bf16|.bf16x2"),
            Needs(".acc::f16", BYTE_FLOATS),
            Needs(".acc::f32|.acc::f16", ".add"),
            Since(".acc::f32", ptx(8, 2)),
        ])
        .requires(HOPPER),
    row("multimem.st", STORES)
        .modifiers(&[STORE_ORDER, MAYBE_SCOPE, "{.global}", INTEGER_TYPES])
        .operands(STORE)
        .rules(&[SCOPED])
        .requires(HOPPER),
    row("multimem.st", STORES)
        .modifiers(&[STORE_ORDER, MAYBE_SCOPE, "{.global}", VECTOR, FLOAT_TYPES])
        .operands(STORE)
        .rules(&[SCOPED, FLOAT_VECTOR])
        .requires(HOPPER),
    row("multimem.red", ORDERED)
        .modifiers(&["{.relaxed|.release}", MAYBE_SCOPE, "{.global}", INTEGER_OPERATION, INTEGER_TYPES])
        .operands(STORE)
        .rules(&[SCOPED, OPERATION_TYPES])
        .requires(HOPPER),
    row("multimem.red", ORDERED)
        .modifiers(&[
            "{.relaxed|.release}",
            MAYBE_SCOPE,
            "{.global}",
            ".add",
            VECTOR,
            ".f16|.f16x2|.bf16|.bf16x2|.f32|.f64",
        ])
        .operands(STORE)
        .rules(&[SCOPED, FLOAT_VECTOR])
        .requires(HOPPER),
    row("multimem.st.async", ORDERED)
        .modifiers(&[
            ".release",
            ".gpu|.sys",
            "{.global}",
            ".b8|.b16|.b32|.b64|.u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64|.f32|.f64",
        ])
        .operands(&[address("a"), read("b", T).or_wider()])
        .requires(ptx(9, 3).sm(100)),
    row("multimem.red.async", ORDERED)
        .modifiers(&[".release", ".gpu|.sys", "{.global}", ".add", ".u32|.s32|.u64"])
        .operands(STORE)
        .requires(ptx(9, 3).sm(100)),
];
