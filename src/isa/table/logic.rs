//! PTX ISA, "Logic and Shift Instructions".

use super::vocabulary::*;

const TYPES: &str = ".pred|.b16|.b32|.b64";
const SHIFT: &[OperandForm] = &[write("d", T), read("a", T), read("b", U32)];
const LOOK_UP_TABLE: OperandForm = constant("immLut");

pub static FORMS: &[Form] = &[
    pure("and|or|xor", &[TYPES], BINARY),
    pure("not", &[TYPES], UNARY),
    pure("cnot", &[BITS], UNARY),
    row("lop3", PURE)
        .modifiers(&[".b32"])
        .operands(&[write("d", T).or_sink(), read("a", T), read("b", T), read("c", T), LOOK_UP_TABLE])
        .requires(ptx(4, 3).sm(50)),
    row("lop3", PURE)
        .modifiers(&[".or|.and", ".b32"])
        .operands(&[
            write("d", T).or_sink().bar(&write("p", PRED)),
            read("a", T),
            read("b", T),
            read("c", T),
            LOOK_UP_TABLE,
            read("q", PRED),
        ])
        .requires(ptx(8, 2).sm(70)),
    row("shf", PURE)
        .modifiers(&[".l|.r", ".clamp|.wrap", ".b32"])
        .operands(&[write("d", T), read("a", T), read("b", T), read("c", U32)])
        .rules(&[Leads(".l|.r")])
        .requires(ptx(3, 1).sm(32)),
    pure("shl", &[BITS], SHIFT),
    pure("shr", &[".b16|.b32|.b64|.u16|.u32|.u64|.s16|.s32|.s64"], SHIFT),
];
