//! PTX ISA, "Data Movement and Conversion Instructions": `multimem` loads, stores and reductions.

use super::movement::vector_bits;
use super::vocabulary::*;

const INTEGER_OPERATION: &str = ".min|.max|.add|.and|.or|.xor";
const INTEGER_TYPES: &str = ".b32|.b64|.u32|.u64|.s32|.s64";
const FLOAT_TYPES: &str = ".f16|.f16x2|.bf16|.bf16x2|.f32|.f64|.e5m2|.e5m2x2|.e5m2x4|.e4m3|.e4m3x2|.e4m3x4";
const BYTE_FLOATS: &str = ".e5m2|.e5m2x2|.e5m2x4|.e4m3|.e4m3x2|.e4m3x4";
const VECTOR: &str = "{.v2|.v4|.v8}";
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

const SCOPED: Rule = Together(".relaxed|.acquire|.release", SCOPE);
const FLOAT_VECTOR: Rule = All(&[
    Holds(|spelling| matches!(vector_bits(spelling), 0 | 32..=128), "it must access 32, 64 or 128 bits"),
    Excludes(".f64", VECTOR),
    Since(BYTE_FLOATS, ptx(8, 6).on(FAMILIES)),
]);

const LOAD_REDUCE: Form = row("multimem.ld_reduce", HINT)
    .starting(&["{.weak|.relaxed|.acquire}", MAYBE_SCOPE, "{.global}"])
    .operands(LOAD)
    .requires(HOPPER);
const WRITE: Form = row("multimem.st", STORES)
    .starting(&["{.weak|.relaxed|.release}", MAYBE_SCOPE, "{.global}"])
    .operands(STORE)
    .requires(HOPPER);
const REDUCE: Form = row("multimem.red", ORDERED)
    .starting(&["{.relaxed|.release}", MAYBE_SCOPE, "{.global}"])
    .operands(STORE)
    .requires(HOPPER);

pub static FORMS: &[Form] = &[
    LOAD_REDUCE.modifiers(&[INTEGER_OPERATION, INTEGER_TYPES, UNIFIED]).rules(&[SCOPED, OPERATION_TYPES]),
    LOAD_REDUCE.modifiers(&[".min|.max|.add", "{.acc::f32|.acc::f16}", VECTOR, FLOAT_TYPES, UNIFIED]).rules(
        &[
            SCOPED,
            OPERATION_TYPES,
            FLOAT_VECTOR,
            Needs(".acc::f32", ALL_HALVES),
            Needs(".acc::f16", BYTE_FLOATS),
            Needs(".acc::f32|.acc::f16", ".add"),
            Since(".acc::f32", ptx(8, 2)),
        ],
    ),
    WRITE.modifiers(&[INTEGER_TYPES]).rules(&[SCOPED]),
    WRITE.modifiers(&[VECTOR, FLOAT_TYPES]).rules(&[SCOPED, FLOAT_VECTOR]),
    REDUCE.modifiers(&[INTEGER_OPERATION, INTEGER_TYPES]).rules(&[SCOPED, OPERATION_TYPES]),
    REDUCE.modifiers(&[".add", VECTOR, ".f16|.f16x2|.bf16|.bf16x2|.f32|.f64"]).rules(&[SCOPED, FLOAT_VECTOR]),
    row("multimem.st.async", ORDERED)
        .modifiers(&[".release", ".gpu|.sys", "{.global}", UP_TO_64_BITS])
        .operands(&[address("a"), read("b", T).or_wider()])
        .requires(ptx(9, 3).sm(100)),
    row("multimem.red.async", ORDERED)
        .modifiers(&[".release", ".gpu|.sys", "{.global}", ".add", ".u32|.s32|.u64"])
        .operands(STORE)
        .requires(ptx(9, 3).sm(100)),
];
