//! PTX ISA, "Fabric Instructions".

use super::async_copy::{
    COORDINATES, DIMENSIONS, EXTENTS, LOWER_STRIDES, OVERRIDE_EXTENTS, TENSOR_MAP, TENSOR_SHAPE,
    UPPER_STRIDES,
};
use super::vocabulary::*;

const REPORT: &str = ".mbarrier::report::fabric";
const COMPLETE_16: &str = ".mbarrier::complete_tx::16B";
const COUNTED: &str = "{.counted::bytes}";
const REDUCTION: &str = ".and|.or|.xor|.min|.max|.add";
const FABRIC: Requirement = ptx(9, 3).sm(100);

const ENDPOINT: OperandForm = read("leId", U32).register_only();
const OFFSET: OperandForm = read("dataOff", U64).register_only();
const COUNTER: OperandForm = read("counterOff", U64).register_only().with(COUNTED);
const REMOTE: OperandForm = bracketed("handle", &[ENDPOINT, OFFSET, COUNTER]);
const REMOTE_TENSOR: OperandForm = bracketed(
    "tensor",
    &[
        TENSOR_MAP,
        ENDPOINT,
        OFFSET,
        COUNTER,
        EXTENTS,
        LOWER_STRIDES,
        UPPER_STRIDES,
        COORDINATES,
        COORDINATES.with(OVERRIDE_EXTENTS),
    ],
);
const SIZE: OperandForm = read("size", U32);
const DESTINATION: OperandForm = shared_address("dstMem");
const SOURCE: OperandForm = shared_address("srcMem");
const MBARRIER: OperandForm = shared_address("mbar");
const REDUCTION_TYPES: Rule = All(&[OPERATION_TYPES, Excludes(".add", ".s32")]);

// What the forms of one direction start with.
const SEND: Slots = &["{.multimem}", ".shared::cta", COMPLETE_16, REPORT, COUNTED];
const SEND_TILE: Slots =
    &["{.multimem}", DIMENSIONS, ".shared::cta", "{.tile}", COMPLETE_16, REPORT, COUNTED];
const GET_TILE: Slots = &[DIMENSIONS, ".shared::cta", "{.tile}", COMPLETE_TX, REPORT];

const fn transfer(opcode: &'static str, name: &'static str) -> Form {
    row(opcode, ORDERED).named(name).requires(FABRIC)
}

const fn tensor(opcode: &'static str, name: &'static str, direction: Slots) -> Form {
    transfer(opcode, name)
        .starting(direction)
        .modifiers(&[CACHE_HINT, ".override::global_address", OVERRIDE_EXTENTS, "{.relaxed}", ".sys"])
        .ending(&[".b128"])
        .rules(&[TENSOR_SHAPE])
        .requires(SM_107F)
}

pub static FORMS: &[Form] = &[
    transfer("fabric.try_get.async", "fabric.try_get")
        .modifiers(&[".shared::cta", COMPLETE_TX, REPORT, CACHE_HINT, "{.relaxed}", ".sys", ".b128"])
        .operands(&[DESTINATION, REMOTE, SIZE, MBARRIER, CACHE_POLICY]),
    tensor("fabric.try_get.async.tensor", "fabric.try_get", GET_TILE).operands(&[
        DESTINATION,
        REMOTE_TENSOR,
        MBARRIER,
        CACHE_POLICY,
    ]),
    transfer("fabric.try_put.async", "fabric.try_put")
        .starting(SEND)
        .modifiers(&["{.cp_mask}", CACHE_HINT, "{.relaxed}", ".sys", ".b128"])
        .operands(&[REMOTE, SOURCE, SIZE, MBARRIER, read("byteMask", U16).with(".cp_mask"), CACHE_POLICY])
        .rules(&[Excludes(COUNTED, ".cp_mask")]),
    tensor("fabric.try_put.async.tensor", "fabric.try_put", SEND_TILE).operands(&[
        REMOTE_TENSOR,
        SOURCE,
        SIZE,
        MBARRIER,
        CACHE_POLICY,
    ]),
    transfer("fabric.try_red.async", "fabric.try_red")
        .starting(SEND)
        .modifiers(&[CACHE_HINT, "{.relaxed}", ".sys", REDUCTION])
        .ending(&[".b32|.b64|.u32|.s32|.u64|.s64|.f16|.bf16|.f32|.f64"])
        .operands(&[REMOTE, SOURCE, SIZE, MBARRIER, CACHE_POLICY])
        .rules(&[REDUCTION_TYPES]),
    tensor("fabric.try_red.async.tensor", "fabric.try_red", SEND_TILE).ending(&[REDUCTION]).operands(&[
        REMOTE_TENSOR,
        SOURCE,
        SIZE,
        MBARRIER,
        CACHE_POLICY,
    ]),
    row("fabric.try_pullred.async", BARRIER)
        .named("fabric.try_pullred")
        .starting(&[".multimem", ".shared::cta", COMPLETE_TX, REPORT])
        .modifiers(&["{.relaxed}", ".sys", REDUCTION, "{.acc::f32|.acc::f16}"])
        .ending(&[".b32|.b64|.u32|.s32|.u64|.s64|.f16|.bf16|.f32|.e4m3|.e5m2", ".sync"])
        .operands(&[DESTINATION, REMOTE, SIZE, MBARRIER, constant("membermask").one_of(&[0xffff_ffff, -1])])
        .rules(&[
            REDUCTION_TYPES,
            Needs(".acc::f32|.acc::f16", ".add"),
            Needs(".acc::f32", ".f16|.bf16"),
            Needs(".acc::f16", ".e4m3|.e5m2"),
            Needs(".e4m3|.e5m2 .add", ".acc::f16"),
            Since(".acc::f32|.e4m3|.e5m2", ptx(9, 3).on(FAMILIES)),
        ])
        .requires(FABRIC),
    transfer("fabric.try_atom.async", "fabric.try_atom")
        .starting(&[".shared::cta", COMPLETE_16, REPORT])
        .modifiers(&[CACHE_HINT, "{.relaxed}", ".sys", ".and|.or|.xor|.exch|.cas|.min|.max|.add"])
        .ending(&[".b32|.b64|.b128|.u32|.u64|.f16x2|.bf16x2|.f32|.f64"])
        .operands(&[REMOTE, DESTINATION, SOURCE, MBARRIER, CACHE_POLICY])
        .rules(&[
            OPERATION_TYPES,
            Needs(".sys", ".relaxed"),
            Needs(".exch|.cas", ".b32|.b64|.b128"),
            Needs(".b128", ".exch|.cas"),
        ])
        .requires(ptx(9, 4).sm(100)),
    row("fabric.submit", ORDERED).modifiers(&["{.op_restrict::fetching}"]).requires(FABRIC),
    row("fabric.submit.commit_group", ORDERED).named("fabric.submit").requires(ptx(9, 5).sm(100)),
    row("fabric.wait", ORDERED).modifiers(&[".sync_restrict::reads"]).requires(FABRIC),
    row("fabric.wait", ORDERED)
        .modifiers(&[".sync_restrict::read"])
        .operands(&[constant("N")])
        .requires(ptx(9, 5).sm(100)),
];
