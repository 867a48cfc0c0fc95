//! PTX ISA, "TensorCore 5th Generation Family Instructions".

use super::async_copy::{LONG_MASK, MULTICAST, SHORT_MASK};
use super::vocabulary::*;

const GROUP: &str = ".cta_group::1|.cta_group::2";
const SHAPE: &str = ".16x64b|.16x128b|.16x256b|.32x32b|.16x32bx2";
const REPEAT: &str = ".x1|.x2|.x4|.x8|.x16|.x32|.x64|.x128";
const KIND: &str = ".kind::f16|.kind::tf32|.kind::f8f6f4|.kind::i8|.kind::ti16";
const SCALED_KIND: &str = ".kind::mxf8f6f4|.kind::mxf4|.kind::mxf4nvf4";
const SCALE_VECTOR: &str = "{.scale_vec::1X|.scale_vec::2X|.scale_vec::4X|.block16|.block32}";
const COLLECT_A: &str =
    "{.collector::a::fill|.collector::a::use|.collector::a::lastuse|.collector::a::discard}";
const COLLECT_B: &str =
    "{.collector::b::fill|.collector::b::use|.collector::b::lastuse|.collector::b::discard}";
const COLLECT_BUFFER: &str = "{.collector::b0::fill|.collector::b0::use|.collector::b0::lastuse|.collector::b0::discard|\
    .collector::b1::fill|.collector::b1::use|.collector::b1::lastuse|.collector::b1::discard|\
    .collector::b2::fill|.collector::b2::use|.collector::b2::lastuse|.collector::b2::discard|\
    .collector::b3::fill|.collector::b3::use|.collector::b3::lastuse|.collector::b3::discard}";
const LOOK_UP: &str = "{.decompress::lut::b}";
const FIRST: Requirement = ptx(8, 6).on(SM_100F_110F);
const SPECIFIC: Requirement =
    ptx(8, 6).on(&[Arch::specific(100), Arch::specific(103), Arch::specific(107), Arch::specific(110)]);

fn registers(spelling: &Spelling) -> usize {
    let each = [(".16x128b", 2), (".16x256b", 4)].into_iter().find(|(shape, _)| spelling.has(shape));
    repeats(spelling) * each.map_or(1, |(_, count)| count)
}

const fn tensor_address(name: &'static str) -> OperandForm {
    address(name).in_space(Space::Tensor)
}

const ADDRESS: OperandForm = tensor_address("taddr");
const COLUMNS: OperandForm = read("nCols", U32).one_of(&[32, 64, 128, 256, 512]).with("!.exclusive");
const ANY_COLUMNS: OperandForm =
    read("nCols", U32).values(Values::Steps(32, i32::MAX, 32)).with(".exclusive");
const SPLIT: OperandForm = constant("immHalfSplitoff").with(".16x32bx2");
const LOADED: OperandForm = write("r", B32).vector_of(registers).in_use_until(AsyncGroup::TensorLoad);
const REDUCED: OperandForm = write("redval", B32).in_use_until(AsyncGroup::TensorLoad);
const COMPRESSED: &[OperandForm] = &[
    write("mdata", B32)
        .vector_of(|spelling| repeats(spelling).div_ceil(32))
        .in_use_until(AsyncGroup::TensorLoad),
    write("cdata", T).vector_of(|spelling| repeats(spelling) / 2).in_use_until(AsyncGroup::TensorLoad),
    REDUCED.with(".red"),
    ADDRESS,
];
const AT_MOST_128: &[Rule] =
    &[Holds(|spelling| registers(spelling) <= 128, "it would move more than 128 registers")];

const D: OperandForm = tensor_address("d-tmem");
const A_SHARED: OperandForm = read("a-desc", U64);
const A_TENSOR: OperandForm = tensor_address("a-tmem");
const B: OperandForm = read("b-desc", U64);
const METADATA: OperandForm = tensor_address("meta-tmem").with(".sp|.decompress::lut::b");
const DESCRIPTOR: OperandForm = read("idesc", U32);
const DISABLED: OperandForm = read("disable-output-lane", B32)
    .register_only()
    .vector_of(|spelling| if spelling.has(".cta_group::2") { 8 } else { 4 })
    .optional();
const ENABLE: OperandForm = read("enable-input-d", PRED);
const SCALE_D: OperandForm = constant("scale-input-d")
    .between(0, 15)
    .optional_with(".kind::f16|.kind::tf32")
    .requires(&ptx(8, 6).on(SM_100F));
const SCALE_A: OperandForm = tensor_address("scale-A-tmem");
const SCALE_B: OperandForm = tensor_address("scale-B-tmem");
const ZERO_MASK: OperandForm = read("zero-column-mask-desc", U64).optional();

const KINDS: Rule = All(&[
    Needs(LOOK_UP, ".kind::f8f6f4|.kind::mxf8f6f4"),
    Excludes(LOOK_UP, ".sp|.ashift"),
    Since(".kind::i8", ptx(8, 6).on(&[Arch::specific(100), Arch::specific(110)])),
    Since(".kind::ti16|.decompress::lut::b", SM_107F),
    Since(COLLECT_B, SM_107F),
]);
const PLAIN: Form = row("tcgen05.mma", ORDERED)
    .rules(&[KINDS, Excludes(".ashift", ".collector::a::fill|.collector::a::use")])
    .requires(FIRST);
const SCALED: Form = row("tcgen05.mma", ORDERED)
    .modifiers(&["{.sp}", GROUP, SCALED_KIND, ".block_scale", SCALE_VECTOR, LOOK_UP, COLLECT_A, COLLECT_B])
    .rules(&[
        KINDS,
        Needs(".scale_vec::1X", ".kind::mxf8f6f4"),
        Excludes(".scale_vec::2X", ".kind::mxf8f6f4"),
        Needs(".scale_vec::4X|.block16", ".kind::mxf4nvf4"),
        Needs(".kind::mxf4nvf4", ".scale_vec::2X|.scale_vec::4X|.block16|.block32"),
        Since(".kind::mxf4nvf4", ptx(8, 7)),
        Since(".block16|.block32", ptx(8, 8)),
        Since(".sp .kind::mxf4|.kind::mxf4nvf4", SPECIFIC),
        Since(".scale_vec::1X|.scale_vec::2X|.scale_vec::4X", SPECIFIC),
    ])
    .requires(FIRST);
const STATIONARY: Form = row("tcgen05.mma.ws", ORDERED)
    .modifiers(&["{.sp}", ".cta_group::1", KIND, COLLECT_BUFFER])
    .rules(&[KINDS])
    .requires(FIRST);
const EXCLUSIVE: &[Rule] = &[Since(".exclusive", ptx(9, 4))];

pub static FORMS: &[Form] = &[
    row("tcgen05.alloc", BARRIER)
        .modifiers(&["{.exclusive}", GROUP, ".sync", ".aligned", "{.shared::cta}", ".b32"])
        .operands(&[address("dst"), COLUMNS, ANY_COLUMNS])
        .rules(EXCLUSIVE)
        .requires(FIRST),
    row("tcgen05.dealloc", BARRIER)
        .modifiers(&["{.exclusive}", GROUP, ".sync", ".aligned", ".b32"])
        .operands(&[read("taddr", U32), COLUMNS, ANY_COLUMNS])
        .rules(EXCLUSIVE)
        .requires(FIRST),
    row("tcgen05.relinquish_alloc_permit", BARRIER).modifiers(&[GROUP, ".sync", ".aligned"]).requires(FIRST),
    row("tcgen05.ld", BARRIER)
        .modifiers(&[".sync", ".aligned", SHAPE, REPEAT, "{.pack::16b}", ".b32"])
        .operands(&[LOADED, ADDRESS, SPLIT])
        .rules(AT_MOST_128)
        .requires(FIRST),
    row("tcgen05.ld.red", BARRIER)
        .named("tcgen05.ld")
        .starting(&[".sync", ".aligned", ".32x32b|.16x32bx2", ".x2|.x4|.x8|.x16|.x32|.x64|.x128"])
        .modifiers(&[".min|.max", "{.abs}", "{.NaN}", ".f32|.u32|.s32"])
        .operands(&[LOADED, REDUCED, ADDRESS, SPLIT])
        .rules(&[Needs(".abs|.NaN", ".f32")])
        .requires(ptx(8, 8).on(&[Arch::family(103), Arch::family(110)])),
    row("tcgen05.ld.spcompress|tcgen05.ld.red.spcompress", BARRIER)
        .named("tcgen05.ld")
        .starting(&[".sync", ".aligned", ".32x32b", ".x4|.x8|.x16|.x32|.x64|.x128"])
        .modifiers(&[".min|.max", ".sp::2:4", "{.abs}", "{.NaN}", ".f32", ".b2"])
        .operands(COMPRESSED)
        .rules(&[Needs(".NaN", ".red")])
        .requires(ptx(9, 4).on(SM_107A)),
    row("tcgen05.st", BARRIER)
        .modifiers(&[".sync", ".aligned", SHAPE, REPEAT, "{.unpack::16b}", ".b32"])
        .operands(&[
            ADDRESS,
            SPLIT,
            read("r", T).vector_of(registers).register_only().in_use_until(AsyncGroup::TensorStore),
        ])
        .rules(AT_MOST_128)
        .requires(FIRST),
    row("tcgen05.wait::ld", BARRIER)
        .named("tcgen05.wait")
        .modifiers(WHOLE_WARP)
        .waits_for(AsyncGroup::TensorLoad)
        .requires(FIRST),
    row("tcgen05.wait::st", BARRIER)
        .named("tcgen05.wait")
        .modifiers(WHOLE_WARP)
        .waits_for(AsyncGroup::TensorStore)
        .requires(FIRST),
    row("tcgen05.cp", ORDERED)
        .modifiers(&[
            GROUP,
            ".128x256b|.4x256b|.128x128b|.64x128b|.32x128b",
            "{.warpx2::02_13|.warpx2::01_23|.warpx4}",
            "{.b8x16}",
            "{.b6x16_p32|.b4x16_p64}",
        ])
        .operands(&[ADDRESS, read("s-desc", U64)])
        .rules(&[
            Together(".64x128b", ".warpx2::02_13|.warpx2::01_23"),
            Together(".32x128b", ".warpx4"),
            Together(".b8x16", ".b6x16_p32|.b4x16_p64"),
        ])
        .requires(FIRST),
    row("tcgen05.shift", ORDERED).modifiers(&[GROUP, ".down"]).operands(&[ADDRESS]).requires(SPECIFIC),
    PLAIN
        .modifiers(&["{.sp}", GROUP, KIND, LOOK_UP, COLLECT_A, COLLECT_B])
        .operands(&[D, A_SHARED, B, METADATA, DESCRIPTOR, DISABLED, ENABLE, SCALE_D]),
    PLAIN
        .modifiers(&["{.sp}", GROUP, KIND, LOOK_UP, "{.ashift}", COLLECT_A, COLLECT_B])
        .operands(&[D, A_TENSOR, B, METADATA, DESCRIPTOR, DISABLED, ENABLE, SCALE_D]),
    SCALED.operands(&[D, A_SHARED, B, METADATA, DESCRIPTOR, SCALE_A, SCALE_B, ENABLE]),
    SCALED.operands(&[D, A_TENSOR, B, METADATA, DESCRIPTOR, SCALE_A, SCALE_B, ENABLE]),
    STATIONARY.operands(&[D, A_SHARED, B, METADATA, DESCRIPTOR, ENABLE, ZERO_MASK]),
    STATIONARY.operands(&[D, A_TENSOR, B, METADATA, DESCRIPTOR, ENABLE, ZERO_MASK]),
    row("tcgen05.fence::before_thread_sync|tcgen05.fence::after_thread_sync", ORDERED)
        .named("tcgen05.fence")
        .requires(FIRST),
    row("tcgen05.commit", ORDERED)
        .modifiers(&[
            GROUP,
            ".mbarrier::arrive::one",
            "{.sync_restrict::shared::read::mma::a}",
            "{.shared::cluster}",
            MULTICAST,
            ".b64",
        ])
        .operands(&[address("mbar"), SHORT_MASK, LONG_MASK])
        .rules(&[
            Since(".multicast::cluster::16b", ptx(9, 4)),
            Since(".sync_restrict::shared::read::mma::a|.multicast::cluster::32b", SM_107F),
        ])
        .requires(FIRST),
];
