//! PTX ISA, "Data Movement and Conversion Instructions": asynchronous copies and tensor maps.

use super::vocabulary::*;

pub const DIMENSIONS: &str = ".1d|.2d|.3d|.4d|.5d";
pub const OVERRIDE_EXTENTS: &str = "{.override::global_dim|.override::global_dim_stride}";
const OVERRIDE_ADDRESS: &str = "{.override::global_address}";
pub const MULTICAST: &str = "{.multicast::cluster|.multicast::cluster::16b|.multicast::cluster::32b}";
const REPORT: &str = "{.mbarrier::report::disabled|.mbarrier::report::validity::per_16bytes::80000000|\
    .mbarrier::report::validity::per_16bytes::8000|.mbarrier::report::validity::per_16bytes::80|\
    .mbarrier::report::validity::per_16bytes::8|.mbarrier::report::validity::per_element::ff}";
const LOAD_MODE: &str = "{.tile|.tile::gather4|.im2col|.im2col::w|.im2col::w::128}";
const STORE_MODE: &str = "{.tile|.tile::scatter4|.im2col_no_offs|.im2col_no_offs::w}";
const REDUCE_MODE: &str = "{.tile|.im2col_no_offs|.im2col_no_offs::w}";
const GLOBAL_TYPES: &str = ".f16|.bf16|.b32|.u32|.s32|.b64|.u64|.s64|.f32|.f64";
const HINT_OR_PRIORITY: &str = "{.L2::cache_hint|.L2::evict_last}";
const ORDER: &str = "{.weak|.relaxed}";
const COPY_TO_GLOBAL: Slots = &[ORDER, MAYBE_SCOPE, ".global", ".shared::cta", ".bulk_group"];
const REDUCE_TO_GLOBAL: Slots = &["{.relaxed}", MAYBE_SCOPE, ".global", ".shared::cta", ".bulk_group"];
const HOPPER: Requirement = ptx(8, 0).sm(90);
const TENSOR_FAMILIES: Requirement = ptx(8, 6).on(SM_100F_110F);

const DESTINATION: OperandForm = address("dstMem");
const SOURCE: OperandForm = source_address("srcMem");
const SIZE: OperandForm = read("size", U32).values(Values::Steps(0, i32::MAX, 16));
const MBARRIER: OperandForm = shared_address("mbar");
const BYTE_MASK: OperandForm = read("byteMask", U16).with(".cp_mask");
pub const SHORT_MASK: OperandForm =
    read("ctaMask", U16).between(0, 0xffff).with(".multicast::cluster|.multicast::cluster::16b");
pub const LONG_MASK: OperandForm = read("ctaMask", U32).with(".multicast::cluster::32b");
const IM2COL: OperandForm = read("im2colInfo", U16)
    .vector_of(|spelling| if spelling.has(".im2col") { dimensions(spelling).saturating_sub(2) } else { 2 })
    .with(".im2col|.im2col::w|.im2col::w::128");

fn dimensions(spelling: &Spelling) -> usize {
    spelling.number(".", "d").unwrap_or(1)
}

pub const TENSOR_MAP: OperandForm = address("tensorMap").layout(Layout::Handle(&[]));
pub const EXTENTS: OperandForm = read("tensorSize", B16).vector_of(dimensions).with(OVERRIDE_EXTENTS);
pub const LOWER_STRIDES: OperandForm = read("lowerStride", B32)
    .register_only()
    .vector_of(|spelling| dimensions(spelling) - 1)
    .with(".override::global_dim_stride");
pub const UPPER_STRIDES: OperandForm =
    read("upperStride", B16).register_only().with(".override::global_dim_stride");
pub const COORDINATES: OperandForm =
    read("tensorCoords", S32)
        .vector_of(|spelling| {
            if spelling.satisfies(".tile::gather4|.tile::scatter4") { 5 } else { dimensions(spelling) }
        })
        .with("!.override::global_dim|.override::global_dim_stride");
/// The coordinates where the extents are overridden.
const ORIGIN: OperandForm = COORDINATES.one_of(&[0]).with(OVERRIDE_EXTENTS);
const TENSOR: OperandForm = bracketed(
    "tensor",
    &[
        TENSOR_MAP,
        read("globalAddress", U64).register_only().with(OVERRIDE_ADDRESS),
        EXTENTS,
        LOWER_STRIDES,
        UPPER_STRIDES,
        COORDINATES,
        ORIGIN,
    ],
);

pub const TENSOR_SHAPE: Rule = All(&[
    Needs(".tile::gather4|.tile::scatter4", ".2d"),
    Needs(".im2col|.im2col::w|.im2col::w::128|.im2col_no_offs|.im2col_no_offs::w", ".3d|.4d|.5d"),
    Needs(OVERRIDE_EXTENTS, OVERRIDE_ADDRESS),
    Needs(".override::global_dim", ".1d"),
    Excludes(".override::global_dim_stride", ".1d"),
    Excludes(
        OVERRIDE_EXTENTS,
        ".tile::gather4|.tile::scatter4|.im2col|.im2col::w|.im2col::w::128|.im2col_no_offs|.im2col_no_offs::w",
    ),
    Since(".override::global_address|.im2col_no_offs::w|.L2::evict_last", SM_107F),
]);
const DELIVERY: Rule = All(&[
    Needs(MULTICAST, ".shared::cluster"),
    Since(".multicast::cluster::16b", ptx(9, 4)),
    Since(".multicast::cluster::32b", SM_107F),
    Since(REPORT, SM_107F),
    Since(".shared::cta", ptx(8, 6)),
]);
const ORDERING: Rule = All(&[Together(".relaxed", SCOPE), Since(ORDER, ptx(9, 3))]);
/// A copy is strong in units of 16 bytes, which its type says.
const STRONG_COPY: Rule = All(&[ORDERING, Needs(".relaxed", ".b128"), Excludes(".weak", ".b128")]);
const MASKED: Rule = Since(".cp_mask", ptx(8, 6).sm(100));
const GLOBAL_REDUCTION: &[Rule] = &[
    ORDERING,
    OPERATION_TYPES,
    Needs(".f16|.bf16 .add", ".noftz"),
    Needs(".noftz", ".add"),
    Needs(".noftz", ".f16|.bf16|.f32"),
    Since(".noftz .f32", ptx(9, 4)),
];
const IGNORE_SOURCE: OperandForm = read("ignore-src", PRED).requires(&ptx(7, 5));
const SOURCE_SIZE: OperandForm = read("src-size", U32).optional();
const CA_SIZE: OperandForm = constant("cp-size").one_of(&[4, 8, 16]);
const CG_SIZE: OperandForm = constant("cp-size").one_of(&[16]);
const MAP_SPACE: &str = "{.global|.shared::cta}";
const ALLOCATION: &str = "{.alloc_large|.alloc_same|.alloc_small}";

const SMALL: Form = row("cp.async", ORDERED)
    .ending(&[".shared|.shared::cta", ".global", CACHE_HINT, PREFETCH_SIZE])
    .rules(&[Since(PREFETCH_SIZE, ptx(7, 4))])
    .requires(AMPERE);
const BULK: Form = row("cp.async.bulk", ORDERED).requires(HOPPER);
const BULK_REDUCTION: Form = row("cp.reduce.async.bulk", ORDERED).requires(HOPPER);
const MAP_EDIT: Form = row("tensormap.replace", STORES.union(LOADS))
    .starting(&[".tile"])
    .ending(&[MAP_SPACE, ".b1024", ".b32|.b64"])
    .requires(ptx(8, 3).on(SM_90A_AND_FAMILIES));

const fn tensor(opcode: &'static str, effects: Effects) -> Form {
    let form = row(opcode, effects).starting(&[DIMENSIONS]).ending(&[OVERRIDE_ADDRESS, OVERRIDE_EXTENTS]);
    form.rules(&[TENSOR_SHAPE]).requires(HOPPER)
}

pub static FORMS: &[Form] = &[
    SMALL.modifiers(&[".ca"]).operands(&[DESTINATION, SOURCE, CA_SIZE, SOURCE_SIZE, CACHE_POLICY]),
    SMALL.modifiers(&[".cg"]).operands(&[DESTINATION, SOURCE, CG_SIZE, SOURCE_SIZE, CACHE_POLICY]),
    SMALL.modifiers(&[".ca"]).operands(&[DESTINATION, SOURCE, CA_SIZE, IGNORE_SOURCE, CACHE_POLICY]),
    SMALL.modifiers(&[".cg"]).operands(&[DESTINATION, SOURCE, CG_SIZE, IGNORE_SOURCE, CACHE_POLICY]),
    row("cp.async.commit_group|cp.async.wait_all", ORDERED).requires(AMPERE),
    row("cp.async.wait_group", ORDERED).operands(&[constant("N")]).requires(AMPERE),
    BULK.starting(&[ORDER, MAYBE_SCOPE, ".shared::cta|.shared::cluster", ".global"])
        .modifiers(&[COMPLETE_TX, REPORT, MULTICAST, CACHE_HINT, "{.ignore_oob}", "{.b128}"])
        .operands(&[
            DESTINATION,
            SOURCE,
            SIZE,
            read("ignoreBytesLeft", U32).between(0, 15).with(".ignore_oob"),
            read("ignoreBytesRight", U32).between(0, 15).with(".ignore_oob"),
            MBARRIER,
            SHORT_MASK,
            LONG_MASK,
            CACHE_POLICY,
        ])
        .rules(&[
            STRONG_COPY,
            Since(".relaxed .shared::cluster", ptx(9, 3).on(SM_90A_AND_FAMILIES)),
            DELIVERY,
            Needs(".ignore_oob", ".shared::cta"),
            Excludes(".ignore_oob", REPORT),
            Since(".ignore_oob", ptx(9, 2)),
        ]),
    BULK.modifiers(&[ORDER, "{.cta|.cluster}", ".shared::cluster", ".shared::cta", COMPLETE_TX, "{.b128}"])
        .operands(&[DESTINATION, SOURCE, SIZE, MBARRIER])
        .rules(&[STRONG_COPY]),
    BULK.starting(COPY_TO_GLOBAL)
        .modifiers(&[CACHE_HINT, "{.cp_mask}", "{.b128}"])
        .operands(&[DESTINATION, SOURCE, SIZE, CACHE_POLICY, BYTE_MASK])
        .rules(&[STRONG_COPY, MASKED]),
    BULK_REDUCTION
        .starting(&["{.relaxed}", "{.cta|.cluster}", ".shared::cluster", ".shared::cta"])
        .modifiers(&[COMPLETE_TX, OPERATION, ".b32|.u32|.s32|.u64"])
        .operands(&[DESTINATION, SOURCE, SIZE, MBARRIER])
        .rules(&[ORDERING, OPERATION_TYPES, Needs(".u64", ".add")]),
    BULK_REDUCTION
        .starting(REDUCE_TO_GLOBAL)
        .modifiers(&[CACHE_HINT, OPERATION, "{.noftz}", GLOBAL_TYPES])
        .operands(&[DESTINATION, SOURCE, SIZE, CACHE_POLICY])
        .rules(GLOBAL_REDUCTION),
    row("cp.async.bulk.prefetch", HINT)
        .modifiers(&[".L2", ".global", HINT_OR_PRIORITY])
        .operands(&[address("srcMem"), SIZE, read("cache-policy", U64).with(".L2::cache_hint")])
        .rules(&[Since(".L2::evict_last", SM_107F)])
        .requires(HOPPER),
    row("applypriority.async.bulk", ORDERED)
        .modifiers(&["{.global}", ".bulk_group", ".L2::evict_normal"])
        .operands(&[address("a"), SIZE])
        .requires(SM_107F),
    row("multimem.cp.async.bulk", ORDERED)
        .starting(COPY_TO_GLOBAL)
        .modifiers(&["{.cp_mask}", "{.b128}"])
        .operands(&[DESTINATION, SOURCE, SIZE, BYTE_MASK])
        .rules(&[STRONG_COPY, MASKED])
        .requires(ptx(9, 1).sm(90)),
    row("multimem.cp.reduce.async.bulk", ORDERED)
        .starting(REDUCE_TO_GLOBAL)
        .modifiers(&[OPERATION, "{.noftz}", GLOBAL_TYPES])
        .operands(&[DESTINATION, SOURCE, SIZE])
        .rules(GLOBAL_REDUCTION)
        .requires(ptx(9, 1).sm(90)),
    tensor("cp.async.bulk.tensor", ORDERED)
        .starting(&[DIMENSIONS, ".shared::cta|.shared::cluster", ".global"])
        .modifiers(&[LOAD_MODE, COMPLETE_TX, MULTICAST, "{.cta_group::1|.cta_group::2}", CACHE_HINT, REPORT])
        .operands(&[DESTINATION, TENSOR, MBARRIER, IM2COL, SHORT_MASK, LONG_MASK, CACHE_POLICY])
        .rules(&[
            TENSOR_SHAPE,
            DELIVERY,
            Excludes(OVERRIDE_EXTENTS, ".multicast::cluster|.multicast::cluster::16b"),
            Since(".tile::gather4|.im2col::w", ptx(8, 6).sm(100)),
            Since(".tile::gather4|.im2col::w .shared::cluster", TENSOR_FAMILIES),
            Since(".im2col::w::128|.cta_group::1|.cta_group::2", TENSOR_FAMILIES),
        ]),
    tensor("cp.async.bulk.tensor", ORDERED)
        .modifiers(&[".global", ".shared::cta", STORE_MODE, ".bulk_group", CACHE_HINT])
        .operands(&[TENSOR, SOURCE, CACHE_POLICY])
        .rules(&[TENSOR_SHAPE, Since(".tile::scatter4", TENSOR_FAMILIES)]),
    tensor("cp.reduce.async.bulk.tensor", ORDERED)
        .modifiers(&[".global", ".shared::cta", OPERATION, REDUCE_MODE, ".bulk_group", CACHE_HINT])
        .operands(&[TENSOR, SOURCE, CACHE_POLICY]),
    tensor("cp.async.bulk.prefetch.tensor", HINT)
        .modifiers(&[".L2", ".global", LOAD_MODE, HINT_OR_PRIORITY])
        .operands(&[TENSOR, IM2COL, read("cache-policy", U64).with(".L2::cache_hint")])
        .rules(&[TENSOR_SHAPE, Since(".tile::gather4|.im2col::w|.im2col::w::128", TENSOR_FAMILIES)]),
    tensor("applypriority.async.bulk.tensor", ORDERED)
        .modifiers(&["{.global}", ".bulk_group", LOAD_MODE, ".L2::evict_normal"])
        .operands(&[TENSOR, IM2COL])
        .requires(SM_107F),
    row("cp.async.bulk.commit_group", ORDERED).requires(HOPPER),
    row("cp.async.bulk.wait_group", ORDERED)
        .modifiers(&["{.read|.sync_restrict::proxy::async}"])
        .operands(&[constant("N")])
        .rules(&[Since(".sync_restrict::proxy::async", ptx(9, 5))])
        .requires(HOPPER),
    MAP_EDIT
        .modifiers(&[".global_address|.rank", ALLOCATION])
        .operands(&[address("addr"), read("new_val", T)])
        .rules(&[
            Needs(".global_address", ".b64"),
            Needs(".rank", ".b32"),
            Needs(ALLOCATION, ".global_address"),
            Since(ALLOCATION, ptx(9, 5)),
        ]),
    MAP_EDIT
        .modifiers(&[".box_dim|.global_dim|.global_stride|.element_stride"])
        .operands(&[address("addr"), constant("ord").between(0, 4), read("new_val", T)])
        .rules(&[Together(".global_stride", ".b64")]),
    MAP_EDIT
        .modifiers(&[".elemtype|.interleave_layout|.swizzle_mode|.swizzle_atomicity|.fill_mode"])
        .ending(&[MAP_SPACE, ".b1024", ".b32"])
        .operands(&[address("addr"), constant("new_val")])
        .rules(&[Since(".swizzle_atomicity", ptx(8, 6).on(FAMILIES))]),
    row("tensormap.query.alloc_class_large", LOADS)
        .named("tensormap.query")
        .modifiers(&["{.global|.shared::cta|.const|.param}", ".b1024"])
        .operands(&[write("p", PRED), address("addr")])
        .requires(ptx(9, 5).on(SM_90A_AND_FAMILIES)),
];
