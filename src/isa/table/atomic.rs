//! PTX ISA, "Parallel Synchronization and Communication Instructions": `atom`, `red` and `red.async`.

use super::vocabulary::*;

const ORDER: &str = "{.relaxed|.acquire|.release|.acq_rel}";
const SPACE: &str = "{.global|.shared|.shared::cta|.shared::cluster}";
const ALL_HALVES: &str = ".f16|.f16x2|.bf16|.bf16x2";

const RESULT: OperandForm = write("d", T).vector_by_modifier().or_sink();
const UPDATE: &[OperandForm] =
    &[RESULT.with("atom"), address("a"), read("b", T).vector_by_modifier(), CACHE_POLICY];

const COMMON: Rule = All(&[
    Excludes("red", ".acquire|.acq_rel|.unified"),
    Excludes(".L2::cache_hint|.unified", ".shared|.shared::cta|.shared::cluster"),
    Since("red", ptx(1, 2)),
    Since(".shared|.b64|.u64|.s64", ptx(1, 2).sm(12)),
    Since(".shared .b64|.u64|.s64", ptx(2, 0).sm(20)),
    Since("!.global|.shared", ptx(2, 0).sm(20)),
    Since(SCOPE, ptx(5, 0).sm(60)),
    Since(ORDER, ptx(6, 0).sm(70)),
    Since(".b128", ptx(8, 3).sm(90)),
    Since(".b128 .sys", ptx(8, 4)),
]);
const FIRST: Requirement = ptx(1, 0).sm(11);

pub static FORMS: &[Form] = &[
    row("atom|red", ORDERED)
        .modifiers(&[
            ORDER,
            MAYBE_SCOPE,
            SPACE,
            ".and|.or|.xor|.add|.inc|.dec|.min|.max",
            CACHE_HINT,
            ".b32|.b64|.u32|.u64|.s32|.s64|.f32|.f64",
            UNIFIED,
        ])
        .operands(UPDATE)
        .rules(&[
            COMMON,
            OPERATION_TYPES,
            Since(".f32", ptx(2, 0).sm(20)),
            Since(".and|.or|.xor|.min|.max .b64|.u64|.s64", ptx(3, 1).sm(32)),
            Since(".f64", ptx(5, 0).sm(60)),
        ])
        .requires(FIRST),
    row("atom", ORDERED)
        .modifiers(&[ORDER, MAYBE_SCOPE, SPACE, ".exch", CACHE_HINT, ".b32|.b64|.b128", UNIFIED])
        .operands(UPDATE)
        .rules(&[COMMON])
        .requires(FIRST),
    row("atom", ORDERED)
        .modifiers(&[ORDER, MAYBE_SCOPE, SPACE, ".cas", ".b16|.b32|.b64|.b128", UNIFIED])
        .operands(&[RESULT, address("a"), read("b", T), read("c", T)])
        .rules(&[COMMON, Since(".b16", ptx(6, 3).sm(70))])
        .requires(FIRST),
    row("atom|red", ORDERED)
        .modifiers(&[
            ORDER,
            MAYBE_SCOPE,
            SPACE,
            ".add",
            ".noftz",
            CACHE_HINT,
            ".f16|.f16x2|.bf16|.bf16x2|.f32",
            UNIFIED,
        ])
        .operands(UPDATE)
        .rules(&[
            COMMON,
            Since(".f16", ptx(6, 3).sm(70)),
            Since(BRAIN_HALVES, ptx(7, 8).sm(90)),
            Since(".f32", ptx(9, 4).sm(90)),
        ])
        .requires(ptx(6, 2).sm(60)),
    row("atom|red", ORDERED)
        .modifiers(&[
            ORDER,
            MAYBE_SCOPE,
            "{.global}",
            ".add",
            "{.noftz}",
            CACHE_HINT,
            ".v2|.v4",
            ".f32",
            UNIFIED,
        ])
        .operands(UPDATE)
        .rules(&[COMMON, Since(".noftz", ptx(9, 4))])
        .requires(ptx(8, 1).sm(90)),
    row("atom|red", ORDERED)
        .modifiers(&[
            ORDER,
            MAYBE_SCOPE,
            "{.global}",
            ".add|.min|.max",
            ".noftz",
            CACHE_HINT,
            ".v2|.v4|.v8",
            ALL_HALVES,
            UNIFIED,
        ])
        .operands(UPDATE)
        .rules(&[COMMON, Needs(".v8", ".f16|.bf16")])
        .requires(ptx(8, 1).sm(90)),
    row("red.async", ORDERED)
        .modifiers(&[
            ".relaxed",
            ".cluster",
            "{.shared::cluster}",
            COMPLETE_TX,
            ".and|.or|.xor|.add|.inc|.dec|.min|.max",
            ".b32|.u32|.s32|.u64|.s64",
        ])
        .operands(&[address("a"), read("b", T), address("mbar")])
        .rules(&[
            Needs(".and|.or|.xor", ".b32"),
            Needs(".b32", ".and|.or|.xor"),
            Needs(".inc|.dec", ".u32"),
            Needs(".u64|.s64", ".add"),
        ])
        .requires(ptx(8, 1).sm(90)),
    row("red.async", ORDERED)
        .modifiers(&["{.mmio}", ".release", ".gpu|.sys", "{.global}", ".add", ".u32|.s32|.u64|.s64"])
        .operands(&[address("a"), read("b", T)])
        .rules(&[Needs(".mmio", ".sys")])
        .requires(ptx(8, 7).sm(100)),
];
