//! PTX ISA, "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic Instructions".

use super::vocabulary::*;

const SIGNED: &str = ".s16|.s32|.s64";
const LONG: &str = ".u32|.s32|.u64|.s64";
const ALL_TYPES: &str = ".u16|.u32|.u64|.s16|.s32|.s64|.u16x2|.s16x2|.u8x4|.s8x4";
const HALF: &str = ".hi|.lo";
const PACKED_BYTES: Requirement = ptx(9, 2).on(&[Arch::family(107), Arch::family(120)]);
const LONG_CARRY: Rule = Since(".u64|.s64 .cc", ptx(4, 3).sm(20));
const SATURATES_HIGH: &[Rule] = &[Leads(HALF), Needs(".sat", ".hi"), Needs(".sat", ".s32")];
const COUNT: &[OperandForm] = &[write("d", U32), read("a", T)];
const DOT: &[OperandForm] = &[write("d", U32), read("a", T), read("b", T1), read("c", U32)];

/// The position or the length of a field.
const fn bit_count(name: &'static str) -> OperandForm {
    read(name, U32).between(0, 255)
}

pub static FORMS: &[Form] = &[
    pure("add|sub", &[SAT, INTEGERS], BINARY).rules(&[Needs(".sat", ".s32")]),
    pure("add", &[".u16x2|.s16x2"], BINARY).requires(ptx(8, 0).sm(90)),
    pure("add", &[".sat", ".u16x2|.s16x2|.u32"], BINARY).requires(PACKED_BYTES),
    pure("add|sub", &[SAT, ".u8x4|.s8x4"], BINARY).requires(PACKED_BYTES),
    pure("mul", &[HALF, INTEGERS], BINARY).rules(&[Leads(HALF)]),
    pure("mul", &[".wide", ".u16|.u32|.s16|.s32"], &[write("d", WIDE), read("a", T), read("b", T)])
        .rules(&[Leads(".wide")]),
    pure("mad", &[HALF, SAT, INTEGERS], TERNARY).rules(SATURATES_HIGH),
    row("mad", PURE)
        .modifiers(&[".wide", ".u16|.u32|.s16|.s32"])
        .operands(&[write("d", WIDE), read("a", T), read("b", T), read("c", WIDE)])
        .rules(&[Leads(".wide")]),
    pure("clmad", &[HALF, ".u64|.s64"], TERNARY).rules(&[Leads(HALF)]).requires(ptx(9, 3).sm(80)),
    pure("mul24", &[HALF, WORD], BINARY).rules(&[Leads(HALF)]),
    pure("mad24", &[HALF, SAT, WORD], TERNARY).rules(SATURATES_HIGH),
    pure("sad", &[INTEGERS], TERNARY),
    pure("div|rem", &[INTEGERS], BINARY),
    pure("abs|neg", &[SIGNED], UNARY),
    pure("neg", &[".s8x4"], UNARY).requires(PACKED_BYTES),
    pure("min|max", &["{.relu}", ALL_TYPES], BINARY).rules(&[
        Needs(".relu", ".s32|.s16x2|.s8x4"),
        Since(".relu|.u16x2|.s16x2", ptx(8, 0).sm(90)),
        Since(".u8x4|.s8x4", PACKED_BYTES),
    ]),
    pure("popc|clz", &[".b32|.b64"], COUNT).requires(FERMI),
    pure("bfind", &["{.shiftamt}", LONG], COUNT).requires(FERMI),
    pure("fns", &[".b32"], &[write("d", T), read("mask", T), read("base", T), read("offset", T)])
        .requires(ptx(6, 0).sm(30)),
    pure("brev", &[".b32|.b64"], UNARY).requires(FERMI),
    pure("bfe", &[LONG], &[write("d", T), read("a", T), bit_count("b"), bit_count("c")]).requires(FERMI),
    pure("bfi", &[".b32|.b64"], &[write("f", T), read("a", T), read("b", T), bit_count("c"), bit_count("d")])
        .requires(FERMI),
    pure("szext", &[".clamp|.wrap", WORD], &[write("d", T), read("a", T), read("b", U32)])
        .requires(ptx(7, 6).sm(70)),
    pure("bmsk", &[".clamp|.wrap", ".b32"], BINARY).requires(ptx(7, 6).sm(70)),
    pure("dp4a", &[WORD, WORD], DOT).requires(ptx(5, 0).sm(61)),
    pure("dp2a", &[HALF, WORD, WORD], DOT).rules(&[Leads(HALF)]).requires(ptx(5, 0).sm(61)),
    // Extended precision.
    pure("add", &[".cc", LONG], BINARY).named("add.cc").rules(&[LONG_CARRY]).requires(ptx(1, 2)),
    pure("sub", &[".cc", LONG], BINARY).named("sub.cc").rules(&[LONG_CARRY]).requires(ptx(1, 3)),
    pure("addc|subc", &["{.cc}", INTEGERS], BINARY)
        .reads_carry()
        .rules(&[Excludes(".cc", ".u16|.s16"), LONG_CARRY, Since("subc", ptx(1, 3))])
        .requires(ptx(1, 2)),
    pure("mad", &[HALF, ".cc", LONG], TERNARY)
        .named("mad.cc")
        .rules(&[Leads(HALF), LONG_CARRY])
        .requires(ptx(3, 0).sm(20)),
    pure("madc", &[HALF, "{.cc|.sat}", LONG], TERNARY)
        .reads_carry()
        .rules(&[All(SATURATES_HIGH), LONG_CARRY])
        .requires(ptx(3, 0).sm(20)),
];
