//! PTX ISA, "Parallel Synchronization and Communication Instructions": `atom`, `red` and `red.async`.

use super::vocabulary::*;

const ORDER: &str = "{.relaxed|.acquire|.release|.acq_rel}";
const SPACE: &str = "{.global|.shared|.shared::cta|.shared::cluster}";

const RESULT: OperandForm = write("d", T).vector_by_modifier().or_sink();
const UPDATE: &[OperandForm] =
    &[RESULT.with("atom"), address("a"), read("b", T).vector_by_modifier(), CACHE_POLICY];

const COMMON: Rule = All(&[
    Excludes("red", ".acquire|.acq_rel|.unified"),
    Excludes(".L2::cache_hint|.unified", ".shared|.shared::cta|.shared::cluster"),
    Since("red", ptx(1, 2)),
    Since(".shared|.b64|.u64|.s64", ptx(1, 2).sm(12)),
    Since(".shared .b64|.u64|.s64", FERMI),
    Since("!.global|.shared", FERMI),
    Since(SCOPE, ptx(5, 0).sm(60)),
    Since(ORDER, ptx(6, 0).sm(70)),
    Since(".b128", ptx(8, 3).sm(90)),
    Since(".b128 .sys", ptx(8, 4)),
]);

const fn atomic(opcodes: &'static str, modifiers: Slots) -> Form {
    let form = row(opcodes, ORDERED).starting(&[ORDER, MAYBE_SCOPE]).modifiers(modifiers).ending(&[UNIFIED]);
    form.operands(UPDATE).rules(&[COMMON]).requires(ptx(1, 0).sm(11))
}

pub static FORMS: &[Form] = &[
    atomic("atom|red", &[SPACE, OPERATION, CACHE_HINT, ".b32|.b64|.u32|.u64|.s32|.s64|.f32|.f64"]).rules(&[
        COMMON,
        OPERATION_TYPES,
        Since(".f32", FERMI),
        Since(".and|.or|.xor|.min|.max .b64|.u64|.s64", ptx(3, 1).sm(32)),
        Since(".f64", ptx(5, 0).sm(60)),
    ]),
    atomic("atom", &[SPACE, ".exch", CACHE_HINT, ".b32|.b64|.b128"]),
    atomic("atom", &[SPACE, ".cas", ".b16|.b32|.b64|.b128"])
        .operands(&[RESULT, address("a"), read("b", T), read("c", T)])
        .rules(&[COMMON, Since(".b16", ptx(6, 3).sm(70))]),
    atomic("atom|red", &[SPACE, ".add", ".noftz", CACHE_HINT, ".f16|.f16x2|.bf16|.bf16x2|.f32"])
        .rules(&[
            COMMON,
            Since(".f16", ptx(6, 3).sm(70)),
            Since(BRAIN_HALVES, ptx(7, 8).sm(90)),
            Since(".f32", ptx(9, 4).sm(90)),
        ])
        .requires(ptx(6, 2).sm(60)),
    atomic("atom|red", &["{.global}", ".add", "{.noftz}", CACHE_HINT, ".v2|.v4", ".f32"])
        .rules(&[COMMON, Since(".noftz", ptx(9, 4))])
        .requires(ptx(8, 1).sm(90)),
    atomic("atom|red", &["{.global}", ".add|.min|.max", ".noftz", CACHE_HINT, ".v2|.v4|.v8", ALL_HALVES])
        .rules(&[COMMON, Needs(".v8", ".f16|.bf16")])
        .requires(ptx(8, 1).sm(90)),
    row("red.async", ORDERED)
        .modifiers(&[".relaxed", ".cluster", "{.shared::cluster}", COMPLETE_TX, OPERATION])
        .ending(&[".b32|.u32|.s32|.u64|.s64"])
        .operands(&[address("a"), read("b", T), address("mbar")])
        .rules(&[Together(".and|.or|.xor", ".b32"), Needs(".inc|.dec", ".u32"), Needs(".u64|.s64", ".add")])
        .requires(ptx(8, 1).sm(90)),
    row("red.async", ORDERED)
        .modifiers(&["{.mmio}", ".release", ".gpu|.sys", "{.global}", ".add", ".u32|.s32|.u64|.s64"])
        .operands(&[address("a"), read("b", T)])
        .rules(&[Needs(".mmio", ".sys")])
        .requires(ptx(8, 7).sm(100)),
];
