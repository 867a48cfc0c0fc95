//! PTX ISA, "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic Instructions".

use super::vocabulary::*;

const SIGNED: &str = ".s16|.s32|.s64";
const LONG: &str = ".u32|.s32|.u64|.s64";
const HALF: &str = ".hi|.lo";
const PACKED_BYTES: Requirement = ptx(9, 2).on(&[Arch::family(107), Arch::family(120)]);
const LONG_CARRY: Rule = Since(".u64|.s64 .cc", ptx(4, 3).sm(20));
const SATURATES_HIGH: &[Rule] = &[Leads(HALF), Needs(".sat", ".hi"), Needs(".sat", ".s32")];
const COUNT: &[OperandForm] = &[write("d", U32), read("a", T)];
const DOT: &[OperandForm] = &[write("d", U32), read("a", T), read("b", T1), read("c", U32)];

pub static FORMS: &[Form] = &[
    row("add|sub", PURE).modifiers(&[SAT, INTEGERS]).operands(BINARY).rules(&[Needs(".sat", ".s32")]),
    row("add", PURE).modifiers(&[".u16x2|.s16x2"]).operands(BINARY).requires(ptx(8, 0).sm(90)),
    row("add", PURE).modifiers(&[".sat", ".u16x2|.s16x2|.u32"]).operands(BINARY).requires(PACKED_BYTES),
    row("add|sub", PURE).modifiers(&[SAT, ".u8x4|.s8x4"]).operands(BINARY).requires(PACKED_BYTES),
    row("mul", PURE).modifiers(&[HALF, INTEGERS]).operands(BINARY).rules(&[Leads(HALF)]),
    row("mul", PURE)
        .modifiers(&[".wide", ".u16|.u32|.s16|.s32"])
        .operands(&[write("d", WIDE), read("a", T), read("b", T)])
        .rules(&[Leads(".wide")]),
    row("mad", PURE).modifiers(&[HALF, SAT, INTEGERS]).operands(TERNARY).rules(SATURATES_HIGH),
    row("mad", PURE)
        .modifiers(&[".wide", ".u16|.u32|.s16|.s32"])
        .operands(&[write("d", WIDE), read("a", T), read("b", T), read("c", WIDE)])
        .rules(&[Leads(".wide")]),
    row("clmad", PURE)
        .modifiers(&[HALF, ".u64|.s64"])
        .operands(TERNARY)
        .rules(&[Leads(HALF)])
        .requires(ptx(9, 3).sm(80)),
    row("mul24", PURE).modifiers(&[HALF, WORD]).operands(BINARY).rules(&[Leads(HALF)]),
    row("mad24", PURE).modifiers(&[HALF, SAT, WORD]).operands(TERNARY).rules(SATURATES_HIGH),
    row("sad", PURE).modifiers(&[INTEGERS]).operands(TERNARY),
    row("div|rem", PURE).modifiers(&[INTEGERS]).operands(BINARY),
    row("abs|neg", PURE).modifiers(&[SIGNED]).operands(UNARY),
    row("neg", PURE).modifiers(&[".s8x4"]).operands(UNARY).requires(PACKED_BYTES),
    row("min|max", PURE)
        .modifiers(&["{.relu}", ".u16|.u32|.u64|.s16|.s32|.s64|.u16x2|.s16x2|.u8x4|.s8x4"])
        .operands(BINARY)
        .rules(&[
            Needs(".relu", ".s32|.s16x2|.s8x4"),
            Since(".relu|.u16x2|.s16x2", ptx(8, 0).sm(90)),
            Since(".u8x4|.s8x4", PACKED_BYTES),
        ]),
    row("popc|clz", PURE).modifiers(&[".b32|.b64"]).operands(COUNT).requires(ptx(2, 0).sm(20)),
    row("bfind", PURE).modifiers(&["{.shiftamt}", LONG]).operands(COUNT).requires(ptx(2, 0).sm(20)),
    row("fns", PURE)
        .modifiers(&[".b32"])
        .operands(&[write("d", T), read("mask", T), read("base", T), read("offset", T)])
        .requires(ptx(6, 0).sm(30)),
    row("brev", PURE).modifiers(&[".b32|.b64"]).operands(UNARY).requires(ptx(2, 0).sm(20)),
    row("bfe", PURE)
        .modifiers(&[LONG])
        .operands(&[
            write("d", T),
            read("a", T),
            read("b", U32).between(0, 255),
            read("c", U32).between(0, 255),
        ])
        .requires(ptx(2, 0).sm(20)),
    row("bfi", PURE)
        .modifiers(&[".b32|.b64"])
        .operands(&[
            write("f", T),
            read("a", T),
            read("b", T),
            read("c", U32).between(0, 255),
            read("d", U32).between(0, 255),
        ])
        .requires(ptx(2, 0).sm(20)),
    row("szext", PURE)
        .modifiers(&[".clamp|.wrap", WORD])
        .operands(&[write("d", T), read("a", T), read("b", U32)])
        .requires(ptx(7, 6).sm(70)),
    row("bmsk", PURE).modifiers(&[".clamp|.wrap", ".b32"]).operands(BINARY).requires(ptx(7, 6).sm(70)),
    row("dp4a", PURE).modifiers(&[WORD, WORD]).operands(DOT).requires(ptx(5, 0).sm(61)),
    row("dp2a", PURE)
        .modifiers(&[HALF, WORD, WORD])
        .operands(DOT)
        .rules(&[Leads(HALF)])
        .requires(ptx(5, 0).sm(61)),
    // Extended precision.
    row("add", PURE)
        .named("add.cc")
        .modifiers(&[".cc", LONG])
        .operands(BINARY)
        .rules(&[LONG_CARRY])
        .requires(ptx(1, 2)),
    row("sub", PURE)
        .named("sub.cc")
        .modifiers(&[".cc", LONG])
        .operands(BINARY)
        .rules(&[LONG_CARRY])
        .requires(ptx(1, 3)),
    row("addc|subc", PURE)
        .reads_carry()
        .modifiers(&["{.cc}", INTEGERS])
        .operands(BINARY)
        .rules(&[Excludes(".cc", ".u16|.s16"), LONG_CARRY, Since("subc", ptx(1, 3))])
        .requires(ptx(1, 2)),
    row("mad", PURE)
        .named("mad.cc")
        .modifiers(&[HALF, ".cc", LONG])
        .operands(TERNARY)
        .rules(&[Leads(HALF), LONG_CARRY])
        .requires(ptx(3, 0).sm(20)),
    row("madc", PURE)
        .reads_carry()
        .modifiers(&[HALF, "{.cc|.sat}", LONG])
        .operands(TERNARY)
        .rules(&[All(SATURATES_HIGH), LONG_CARRY])
        .requires(ptx(3, 0).sm(20)),
];
