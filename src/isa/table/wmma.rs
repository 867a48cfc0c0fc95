//! PTX ISA, "Warp Level Matrix Multiply-Accumulate Instructions": `wmma`.

use super::vocabulary::*;

const LAYOUT: &str = ".row|.col";
const SPACE: &str = "{.global|.shared|.shared::cta}";
const SHAPES: &str = ".m16n16k16|.m8n32k16|.m32n8k16";
const ALL_SHAPES: &str = ".m16n16k16|.m8n32k16|.m32n8k16|.m16n16k8|.m8n8k4|.m8n8k32|.m8n8k128";
const INPUT_TYPES: &str = ".f16|.s8|.u8|.bf16|.tf32|.f64|.s4|.u4|.b1";
const SUM_TYPES: &str = ".f16|.f32|.s32|.f64";
pub const ALIGNED: &str = "{.aligned}";
const VOLTA: Requirement = ptx(6, 0).sm(70);

/// How many registers each of 32 threads needs for its share of `elements` values of the type at `index`.
pub fn registers(spelling: &Spelling, elements: usize, index: usize) -> usize {
    let bits = spelling.format(index).map_or(32, |format| format.bits.min(32) as usize);
    elements * bits / (32 * 32)
}

/// An `.f16` input is held twice over, and takes eight registers whatever its shape.
fn input(spelling: &Spelling, elements: usize, index: usize) -> usize {
    let is_half = spelling.format(index).is_none_or(|format| format.name == ".f16");
    if is_half { 8 } else { registers(spelling, elements, index) }
}

fn matrix_a<const TYPE: usize>(spelling: &Spelling) -> usize {
    let shape = spelling.matrix_shape();
    input(spelling, shape.m * shape.k, TYPE)
}

fn matrix_b<const TYPE: usize>(spelling: &Spelling) -> usize {
    let shape = spelling.matrix_shape();
    input(spelling, shape.n * shape.k, TYPE)
}

pub fn sums<const TYPE: usize>(spelling: &Spelling) -> usize {
    let shape = spelling.matrix_shape();
    registers(spelling, shape.m * shape.n, TYPE)
}

const STRIDE: OperandForm = read("stride", U32).optional();
const HALF_MULTIPLY: &[OperandForm] =
    &[D, read("a", F16X2).vector(8), read("b", F16X2).vector(8), read("c", packed(1)).vector_of(sums::<1>)];
const D: OperandForm = write("d", packed(0)).vector_of(sums::<0>);
const MULTIPLY: &[OperandForm] = &[
    D,
    read("a", packed(1)).vector_of(matrix_a::<1>).register_only().with("!.f64"),
    read("a", packed(1)).vector_of(matrix_a::<1>).with(".f64"),
    read("b", packed(2)).vector_of(matrix_b::<2>).register_only().with("!.f64"),
    read("b", packed(2)).vector_of(matrix_b::<2>).with(".f64"),
    read("c", packed(3)).vector_of(sums::<3>),
];

const VERSIONS: Rule = All(&[
    Since(".m8n32k16|.m32n8k16", ptx(6, 1)),
    Since(".aligned", ptx(6, 3)),
    NeededFrom(".aligned", ptx(6, 3)),
    Since(".s8|.u8|.s32", ptx(6, 3).sm(72)),
    Since(".m8n8k32|.m8n8k128", ptx(6, 3).sm(75)),
    Since(".bf16|.m16n16k8|.m8n8k4", AMPERE),
]);
const UNIFIED_IS_GLOBAL: Rule = Excludes(UNIFIED, ".shared|.shared::cta");
const INPUT: Rule = All(&[
    VERSIONS,
    UNIFIED_IS_GLOBAL,
    Needs(".f16|.s8|.u8|.bf16", SHAPES),
    Needs(".tf32", ".m16n16k8"),
    Needs(".f64", ".m8n8k4"),
    Needs(".s4|.u4", ".m8n8k32"),
    Needs(".b1", ".m8n8k128"),
]);
const SUM: &[Rule] = &[
    VERSIONS,
    Needs(".f16", SHAPES),
    Needs(".m16n16k8", ".f32"),
    Together(".f64", ".m8n8k4"),
    Needs(".m8n8k32|.m8n8k128", ".s32"),
];
const SAME_INPUTS: &[Rule] = &[VERSIONS, Excludes(".s8|.s4", ".u8|.u4")];

pub const DOUBLES: Slots = &[MAYBE_ROUND, ".f64", ".f64", ".f64", ".f64"];

const fn transfer(opcode: &'static str, name: &'static str, effects: Effects) -> Form {
    let form = row(opcode, effects.union(COLLECTIVE)).named(name).requires(VOLTA);
    form.starting(&[".sync", ALIGNED, LAYOUT, ALL_SHAPES, SPACE])
}

const PRODUCT: Form = row("wmma.mma", COLLECTIVE)
    .starting(&[".sync", ALIGNED, LAYOUT, LAYOUT])
    .operands(MULTIPLY)
    .rules(&[VERSIONS]);
const HALF_PRODUCT: Form =
    PRODUCT.modifiers(&[SHAPES, ".f16|.f32", ".f16|.f32"]).operands(HALF_MULTIPLY).requires(VOLTA);

pub static FORMS: &[Form] = &[
    transfer("wmma.load.a", "wmma.load", LOADS)
        .modifiers(&[INPUT_TYPES, UNIFIED])
        .operands(&[write("r", packed(0)).vector_of(matrix_a::<0>), address("p"), STRIDE])
        .rules(&[INPUT, Needs(".s4|.u4|.b1", ".row")]),
    transfer("wmma.load.b", "wmma.load", LOADS)
        .modifiers(&[INPUT_TYPES, UNIFIED])
        .operands(&[write("r", packed(0)).vector_of(matrix_b::<0>), address("p"), STRIDE])
        .rules(&[INPUT, Needs(".s4|.u4|.b1", ".col")]),
    transfer("wmma.load.c", "wmma.load", LOADS)
        .modifiers(&[SUM_TYPES, UNIFIED])
        .operands(&[write("r", packed(0)).vector_of(sums::<0>), address("p"), STRIDE])
        .rules(&[All(SUM), UNIFIED_IS_GLOBAL]),
    transfer("wmma.store.d", "wmma.store", STORES)
        .modifiers(&[SUM_TYPES])
        .operands(&[address("p"), read("r", packed(0)).vector_of(sums::<0>), STRIDE])
        .rules(SUM),
    HALF_PRODUCT,
    HALF_PRODUCT.ending(&[".satfinite"]).rules(&[VERSIONS, Until(ptx(6, 5), "remove `.satfinite`")]),
    PRODUCT.modifiers(&[SHAPES, ".s32", ".s8|.u8", ".s8|.u8", ".s32", "{.satfinite}"]).rules(SAME_INPUTS),
    PRODUCT.modifiers(&[SHAPES, ".f32", ".bf16", ".bf16", ".f32"]),
    PRODUCT.modifiers(&[".m16n16k8", ".f32", ".tf32", ".tf32", ".f32"]),
    PRODUCT.modifiers(&[".m8n8k4"]).ending(DOUBLES),
    PRODUCT
        .starting(&[".sync", ALIGNED, ".row", ".col"])
        .modifiers(&[".m8n8k32", ".s32", ".s4|.u4", ".s4|.u4", ".s32", "{.satfinite}"])
        .rules(SAME_INPUTS),
    PRODUCT
        .starting(&[".xor|.and", ".popc", ".sync", ALIGNED, ".row", ".col"])
        .modifiers(&[".m8n8k128", ".s32", ".b1", ".b1", ".s32"])
        .rules(&[VERSIONS, Since(".and", ptx(7, 1).sm(80))]),
];
