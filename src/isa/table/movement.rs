//! PTX ISA, "Data Movement and Conversion Instructions": moves, loads, stores and addresses.

use super::vocabulary::*;

const TYPES: &str = ".b8|.b16|.b32|.b64|.b128|.u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64|.f32|.f64";
const VECTOR: &str = "{.v2|.v4|.v8}";
const SIZE: &str = ".u32|.u64";
const WINDOW: &str = ".const|.global|.local|.shared|.shared::cta|.shared::cluster|.param|.param::entry";
const L1_PRIORITY: &str =
    "{.L1::evict_normal|.L1::evict_unchanged|.L1::evict_first|.L1::evict_last|.L1::no_allocate}";
const L2_PRIORITY: &str = "{.L2::evict_normal|.L2::evict_first|.L2::evict_last}";
const PRIMARY_PRIORITY: &str = ".L2::evict_last|.L2::evict_normal|.L2::evict_first|.L2::evict_unchanged";
const SECONDARY_PRIORITY: &str = "{.L2::evict_first|.L2::evict_unchanged}";
const LOAD_SPACE: &str =
    "{.const|.global|.local|.param|.param::entry|.param::func|.shared|.shared::cta|.shared::cluster}";
const STORE_SPACE: &str = "{.global|.local|.param|.param::func|.shared|.shared::cta|.shared::cluster}";
const LOAD_CACHING: &str = "{.ca|.cg|.cs|.lu|.cv}";
const STORE_CACHING: &str = "{.wb|.cg|.cs|.wt}";
const NOT_GLOBAL: &str =
    ".const|.local|.param|.param::entry|.param::func|.shared|.shared::cta|.shared::cluster";
const SHUFFLE: &str = ".up|.down|.bfly|.idx";

const LOADED: OperandForm = write("d", T).vector_by_modifier().or_wider();
/// A lane that is `_` is not stored.
const STORED: OperandForm = read("b", T).vector_by_modifier().or_wider().or_sink();
const SHUFFLED: OperandForm = write("d", T).bar(&write("p", PRED).or_sink().optional());
const POLICY: OperandForm = write("cache-policy", T);
const POINTER: OperandForm = read("a", T).allow(Allows::SYMBOL);

/// 0 if there is no type.
pub fn vector_bits(spelling: &Spelling) -> usize {
    Count::OfModifier.of(spelling) * spelling.format(0).map_or(0, |format| format.bits as usize)
}

const AT_MOST_128_BITS: Rule =
    Holds(|spelling| vector_bits(spelling) <= 128, "the vector is wider than 128 bits");
const WIDE_ACCESS: Requirement = ptx(8, 8).sm(100);
const CONSISTENCY: Requirement = ptx(6, 0).sm(70);

/// What `ld` and `st` have in common.
const ACCESS: Rule = All(&[
    Holds(|spelling| vector_bits(spelling) <= 256, "the vector is wider than 256 bits"),
    Excludes(".b128", VECTOR),
    Holds(
        |spelling| vector_bits(spelling) <= 128 || spelling.find(NOT_GLOBAL).is_none(),
        "only `.global` memory has 256-bit accesses",
    ),
    Holds(
        |spelling| vector_bits(spelling) == 256 || spelling.find(L2_PRIORITY).is_none(),
        "only a 256-bit access has an `.L2::evict` priority",
    ),
    Together(".relaxed|.acquire|.release", SCOPE),
    Excludes(".relaxed|.acquire|.release|.volatile", ".const|.param|.param::entry|.param::func"),
    Excludes(".relaxed|.acquire|.release", ".local"),
    Excludes(".relaxed|.acquire|.release|.volatile", ".ca|.cg|.cs|.lu|.cv|.wb|.wt"),
    Excludes(L1_PRIORITY, ".ca|.cg|.cs|.lu|.cv|.wb|.wt|.volatile"),
    Excludes(CACHE_HINT, ".volatile"),
    Excludes(L1_PRIORITY, NOT_GLOBAL),
    Excludes(CACHE_HINT, NOT_GLOBAL),
    Excludes(UNIFIED, NOT_GLOBAL),
    Excludes(PREFETCH_SIZE, NOT_GLOBAL),
    Since(".volatile", ptx(1, 1)),
    Since("!.global|.const|.local|.param|.shared", FERMI),
    Since(".ca|.cg|.cs|.lu|.cv|.wb|.wt", FERMI),
    Since(".weak|.relaxed|.acquire|.release", CONSISTENCY),
    Since(L1_PRIORITY, ptx(7, 4).sm(70)),
    Since(PREFETCH_SIZE, ptx(7, 4).sm(75)),
    Since(".L2::256B", ptx(7, 4).sm(80)),
    Since(".b128 .sys", ptx(8, 4)),
    Since(".v8 .b32|.u32|.s32|.f32", WIDE_ACCESS),
    Since(".v4 .b64|.u64|.s64|.f64", WIDE_ACCESS),
    Since(L2_PRIORITY, WIDE_ACCESS),
    Since(".volatile .local", ptx(9, 1)),
]);
const MMIO: &[Rule] = &[Since(".b128", ptx(8, 4)), Since(".acquire|.release", ptx(9, 3))];
const HINTED_LOAD: Slots = &[L1_PRIORITY, L2_PRIORITY, CACHE_HINT, PREFETCH_SIZE, VECTOR, TYPES, UNIFIED];

const PREFETCH: Form = row("prefetch", HINT).operands(&[address("a")]);

/// It names the window of a state space in generic addresses.
const fn windowed(opcode: &'static str) -> Form {
    const VERSIONS: &[Rule] = &[Since(".const", ptx(3, 1)), Since(".param|.param::entry", ptx(7, 7).sm(70))];
    row(opcode, PURE).starting(&[WINDOW]).rules(VERSIONS).requires(FERMI)
}

const fn create_policy(opcode: &'static str) -> Form {
    row(opcode, PURE).named("createpolicy").requires(ptx(7, 4).sm(80))
}

pub static FORMS: &[Form] = &[
    row("mov", PURE)
        .modifiers(&["{.v2|.v4}", ".pred|.b16|.b32|.b64|.b128|.u16|.u32|.u64|.s16|.s32|.s64|.f32|.f64"])
        .operands(&[
            write("d", T).vector_by_modifier(),
            read("a", T).vector_by_modifier().allow(Allows::SPECIAL).allow(Allows::SYMBOL),
        ])
        .rules(&[AT_MOST_128_BITS, Excludes(".pred", ".v2|.v4")]),
    row("mov", PURE)
        .modifiers(&[".b16|.b32|.b64|.b128"])
        .operands(&[write("d", T), read("a", T).layout(Layout::Split).allow(Allows::SPECIAL)]),
    row("mov", PURE)
        .modifiers(&[".b16|.b32|.b64|.b128"])
        .operands(&[write("d", T).layout(Layout::Split), POINTER.allow(Allows::SPECIAL)]),
    row("shfl", COLLECTIVE)
        .modifiers(&[SHUFFLE, ".b32"])
        .operands(&[SHUFFLED, read("a", T), read("b", T), read("c", T)])
        .rules(&[Until(ptx(6, 4).sm(70), "use `shfl.sync`, which names the threads that take part")])
        .requires(ptx(3, 0).sm(30)),
    row("shfl", COLLECTIVE)
        .named("shfl.sync")
        .modifiers(&[".sync", SHUFFLE, ".b32"])
        .operands(&[SHUFFLED, read("a", T), read("b", T), read("c", T), MEMBER_MASK])
        .requires(ptx(6, 0).sm(30)),
    pure("prmt", &[".b32", "{.f4e|.b4e|.rc8|.ecl|.ecr|.rc16}"], TERNARY).requires(FERMI),
    row("ld", LOADS)
        .modifiers(&["{.weak|.volatile|.relaxed|.acquire}", MAYBE_SCOPE, LOAD_SPACE, LOAD_CACHING])
        .ending(HINTED_LOAD)
        .operands(&[LOADED, address("a"), CACHE_POLICY])
        .rules(&[ACCESS]),
    row("ld", LOADS)
        .modifiers(&[".mmio", ".relaxed|.acquire", ".sys", "{.global}", TYPES, UNIFIED])
        .operands(&[LOADED, address("a")])
        .rules(MMIO)
        .requires(ptx(8, 2).sm(70)),
    row("ld", LOADS)
        .modifiers(&["{.global}", "{.nc}", ".proxy::readonly", "{.v2|.v4}", TYPES, UNIFIED])
        .operands(&[LOADED, address("a")])
        .rules(&[Needs(".nc", ".global"), AT_MOST_128_BITS, Excludes(".proxy::readonly", ".b128")])
        .requires(ptx(9, 4).sm(90)),
    row("ld", LOADS)
        .modifiers(&[".global", "{.ca|.cg|.cs}", ".nc"])
        .ending(HINTED_LOAD)
        .operands(&[LOADED, address("a"), CACHE_POLICY])
        .rules(&[ACCESS])
        .requires(ptx(3, 1).sm(32)),
    // The threads that reach it together promise one address, so those of two branches may not become one.
    row("ldu", LOADS.union(COLLECTIVE))
        .modifiers(&["{.global}", "{.v2|.v4}", TYPES, UNIFIED])
        .operands(&[LOADED, address("a")])
        .rules(&[AT_MOST_128_BITS])
        .requires(FERMI),
    row("st", STORES)
        .modifiers(&["{.weak|.volatile|.relaxed|.release}", MAYBE_SCOPE, STORE_SPACE, STORE_CACHING])
        .ending(&[L1_PRIORITY, L2_PRIORITY, CACHE_HINT, VECTOR, TYPES])
        .operands(&[address("a"), STORED, CACHE_POLICY])
        .rules(&[ACCESS]),
    row("st", STORES)
        .modifiers(&[".mmio", ".relaxed|.release", ".sys", "{.global}", TYPES])
        .operands(&[address("a"), STORED])
        .rules(MMIO)
        .requires(ptx(8, 2).sm(70)),
    row("st.async", ORDERED)
        .modifiers(&[
            "{.weak|.cluster}",
            "{.shared|.shared::cta|.shared::cluster}",
            COMPLETE_TX,
            "{.v2|.v4}",
            ".b32|.b64|.b128|.u32|.u64|.s32|.s64|.f32|.f64",
        ])
        .operands(&[address("a"), read("b", T).vector_by_modifier(), address("mbar")])
        .rules(&[AT_MOST_128_BITS, Excludes(".cluster", ".shared|.shared::cta"), Since(".b128", ptx(9, 2))])
        .requires(ptx(8, 1).sm(90)),
    row("st.async", ORDERED)
        .modifiers(&["{.mmio}", ".release", ".gpu|.sys", "{.global}", UP_TO_64_BITS])
        .operands(&[address("a"), read("b", T)])
        .rules(&[Needs(".mmio", ".sys")])
        .requires(ptx(8, 7).sm(100)),
    row("st.bulk", STORES)
        .modifiers(&["{.weak}", "{.shared::cta}"])
        .operands(&[
            address("a"),
            read("size", U64).values(Values::Steps(0, 1 << 24, 8)),
            constant("initval").one_of(&[0]),
        ])
        .requires(ptx(8, 6).sm(100)),
    row("st.bulk", STORES)
        .modifiers(&["{.weak}", "{.shared::cta}"])
        .operands(&[address("a"), read("size", U32).register_only(), constant("initval").one_of(&[0])])
        .requires(ptx(9, 0).sm(100)),
    // Hints change no value, but a pass has to keep them.
    PREFETCH.modifiers(&["{.global|.local}", ".L1|.L2"]).requires(FERMI),
    PREFETCH.modifiers(&["{.global}", ".L2::evict_last|.L2::evict_normal"]).requires(ptx(7, 4).sm(80)),
    PREFETCH.modifiers(&["{.global}", ".L1::32B", ".valid_addr"]).requires(ptx(9, 4).sm(90)),
    PREFETCH.modifiers(&["{.const|.param}", ".tensormap"]).requires(ptx(8, 0).sm(90)),
    row("prefetchu", HINT).modifiers(&[".L1"]).operands(&[address("a")]).requires(FERMI),
    row("applypriority", HINT)
        .modifiers(&["{.global}", ".L2::evict_normal"])
        .operands(&[address("a"), constant("size").one_of(&[128])])
        .requires(ptx(7, 4).sm(80)),
    row("discard", STORES)
        .modifiers(&["{.global}", ".L2"])
        .operands(&[address("a"), constant("size").one_of(&[128])])
        .requires(ptx(7, 4).sm(80)),
    create_policy("createpolicy.range")
        .modifiers(&["{.global}", PRIMARY_PRIORITY, SECONDARY_PRIORITY, ".b64"])
        .operands(&[POLICY, address("a"), read("primary-size", U32), read("total-size", U32)]),
    create_policy("createpolicy.fractional")
        .modifiers(&[PRIMARY_PRIORITY, SECONDARY_PRIORITY, ".b64"])
        .operands(&[POLICY, read("fraction", F32).values(Values::Fraction).optional()]),
    create_policy("createpolicy.cvt")
        .modifiers(&[".L2", ".b64"])
        .operands(&[POLICY, read("access-property", T)]),
    windowed("isspacep").operands(&[write("p", PRED), read("a", U64)]),
    windowed("isspacep").operands(&[write("p", PRED), read("a", U32)]),
    // ptxas no longer compiles 32-bit generic addresses.
    windowed("cvta").modifiers(&[".u64"]).operands(&[write("p", T), POINTER]),
    windowed("cvta.to").named("cvta").modifiers(&[".u64"]).operands(&[write("p", T), read("a", T)]),
    pure("mapa", &["{.shared::cluster}", SIZE], &[write("d", T), POINTER, read("b", U32)])
        .requires(ptx(7, 8).sm(90)),
    pure("getctarank", &["{.shared::cluster}", ".u32|.u64|.s32|.s64"], &[write("d", U32), POINTER])
        .requires(ptx(7, 8).sm(90)),
];
