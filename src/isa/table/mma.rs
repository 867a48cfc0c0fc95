//! PTX ISA, "Warp Level Matrix Multiply-Accumulate Instructions": `mma`, `mma.sp` and moves of matrices.

use super::vocabulary::*;
use super::wmma::{DOUBLES, sums};

const SPARSE: &str = ".sp|.sp::ordered_metadata";
const SUM: &str = ".f16|.f32";
const FP8: &str = ".e4m3|.e5m2";
const NARROW: &str = ".e4m3|.e5m2|.e3m2|.e2m3|.e2m1";
const FINITE: &str = "{.satfinite}";
const SHARED: &str = "{.shared|.shared::cta}";
const MATRICES: &str = ".x1|.x2|.x4";
const NARROW_KINDS: Requirement = ptx(8, 7).on(SM_120F);
const BYTE_MATRICES: Requirement = ptx(8, 6).on(FAMILIES);

/// The registers for `elements` inputs. Except in the 4-bit kinds, floats narrower than a byte are padded to one.
fn inputs(spelling: &Spelling, elements: usize) -> usize {
    let is_padded = spelling.satisfies(".kind::f8f6f4|.kind::mxf8f6f4");
    let bits =
        if is_padded { 8 } else { spelling.format(1).map_or(32, |format| format.bits.min(32) as usize) };
    elements * bits / (32 * 32)
}

fn matrix_a(spelling: &Spelling) -> usize {
    let shape = spelling.matrix_shape();
    inputs(spelling, shape.m * shape.k / if spelling.satisfies(SPARSE) { 2 } else { 1 })
}

fn matrix_b(spelling: &Spelling) -> usize {
    let shape = spelling.matrix_shape();
    inputs(spelling, shape.n * shape.k)
}

/// Of each four threads, as many hold metadata as it takes; the selector says which.
fn sparsity_selectors(spelling: &Spelling) -> usize {
    let is_narrow = spelling.format(1).is_some_and(|format| format.bits <= 8);
    if is_narrow { 4 / matrix_a(spelling).max(1) } else { 8 / matrix_a(spelling).max(1) }
}

fn matrices(spelling: &Spelling) -> usize {
    repeats(spelling) * if spelling.has(".m16n16") { 2 } else { 1 }
}

const MULTIPLY: &[OperandForm] = &[
    write("d", packed(0)).vector_of(sums::<0>),
    read("a", packed(1)).vector_of(matrix_a).register_only().with("!.f64"),
    read("a", packed(1)).vector_of(matrix_a).with(".f64"),
    read("b", packed(2)).vector_of(matrix_b).register_only().with("!.f64"),
    read("b", packed(2)).vector_of(matrix_b).with(".f64"),
    read("c", packed(3)).vector_of(sums::<3>),
    read("e", B32).register_only().with(SPARSE),
    constant("f").values(Values::Below(sparsity_selectors)).with(SPARSE),
    read("scale-a-data", B32).register_only().with(".block_scale"),
    read("selector-a", U16).vector(2).with(".block_scale"),
    read("scale-b-data", B32).register_only().with(".block_scale"),
    read("selector-b", U16).vector(2).with(".block_scale"),
];
/// Each quarter of the warp multiplies its own matrices.
const BY_QUARTERS: &[OperandForm] = &[
    write("d", packed(0)).vector_of(|spelling| 4 * sums::<0>(spelling)),
    read("a", F16X2).vector(2),
    read("b", F16X2).vector(2),
    read("c", packed(3)).vector_of(|spelling| 4 * sums::<3>(spelling)),
];

const SAME_SUMS: Rule =
    Holds(|spelling| spelling.format(0) == spelling.format(3), "`d` and `c` must have the same type");
const BELOW_A_BYTE: Rule = Since(".e3m2|.e2m3|.e2m1", NARROW_KINDS);
const ORDERED_METADATA: Rule = Since(".sp::ordered_metadata", ptx(8, 5));
const FOUR_BIT_SCALES: Rule = All(&[
    Needs(".kind::mxf4nvf4", ".scale_vec::2X|.scale_vec::4X"),
    Needs(".scale_vec::4X", ".kind::mxf4nvf4"),
    Needs(".ue4m3", ".scale_vec::4X"),
    Since(".scale_vec::4X .ue8m0", ptx(9, 1)),
]);

// The layouts and types of a product. Dense and sparse forms share most.
const F16: Slots = &[".row", ".col", SUM, ".f16", ".f16", SUM];
const TF32: Slots = &[".row", ".col", ".f32", ".tf32", ".tf32", ".f32"];
const BF16: Slots = &[".row", ".col", ".f32", ".bf16", ".bf16", ".f32"];
const I8: Slots = &[".row", ".col", FINITE, ".s32", ".u8|.s8", ".u8|.s8", ".s32"];
const I4: Slots = &[".row", ".col", FINITE, ".s32", ".u4|.s4", ".u4|.s4", ".s32"];
const B1: Slots = &[".row", ".col", ".s32", ".b1", ".b1", ".s32", ".xor|.and", ".popc"];
const F8F6F4: Slots = &[".row", ".col", ".kind::f8f6f4", SUM, NARROW, NARROW, SUM];
const MXF4: Slots = &[
    ".row",
    ".col",
    ".kind::mxf4|.kind::mxf4nvf4",
    ".block_scale",
    "{.scale_vec::2X|.scale_vec::4X}",
    ".f32",
    ".e2m1",
    ".e2m1",
    ".f32",
    ".ue8m0|.ue4m3",
];
const MXF8F6F4: Slots = &[
    ".row",
    ".col",
    ".kind::mxf8f6f4",
    ".block_scale",
    "{.scale_vec::1X}",
    ".f32",
    NARROW,
    NARROW,
    ".f32",
    ".ue8m0",
];

const fn dense(shapes: Slots, types: Slots) -> Form {
    row("mma", COLLECTIVE).starting(WHOLE_WARP).modifiers(shapes).ending(types).operands(MULTIPLY)
}

const fn sparse(shapes: Slots, types: Slots) -> Form {
    let form = dense(shapes, types).named("mma.sp").starting(&[SPARSE, ".sync", ".aligned"]);
    form.rules(&[ORDERED_METADATA]).requires(ptx(7, 1).sm(80))
}

const fn ordered_sparse(shapes: Slots, types: Slots) -> Form {
    sparse(shapes, types).starting(&[".sp::ordered_metadata", ".sync", ".aligned"]).requires(NARROW_KINDS)
}

const LOAD: Form = row("ldmatrix", LOADS.union(COLLECTIVE))
    .starting(WHOLE_WARP)
    .operands(&[write("r", B32).vector_of(matrices), address("p")]);
const STORE: Form = row("stmatrix", STORES.union(COLLECTIVE))
    .starting(WHOLE_WARP)
    .operands(&[address("p"), read("r", B32).vector_of(matrices).register_only()]);

pub static FORMS: &[Form] = &[
    dense(&[".m8n8k4"], &[".row|.col", ".row|.col", SUM, ".f16", ".f16", SUM])
        .operands(BY_QUARTERS)
        .rules(&[Holds(
            |spelling| sums::<0>(spelling) >= sums::<3>(spelling),
            "`d` must be `.f32` if `c` is",
        )])
        .requires(ptx(6, 4).sm(70)),
    dense(&[".m16n8k8|.m16n8k16"], F16)
        .rules(&[SAME_SUMS, Since(".m16n8k16", AMPERE)])
        .requires(ptx(6, 5).sm(75)),
    dense(&[".m16n8k4|.m16n8k8"], TF32).requires(AMPERE),
    dense(&[".m16n8k8|.m16n8k16"], BF16).requires(AMPERE),
    dense(&[".m16n8k16|.m16n8k32"], &[".row", ".col", SUM, FP8, FP8, SUM])
        .rules(&[SAME_SUMS, Since(".m16n8k16|.f16", ptx(8, 7))])
        .requires(ptx(8, 4).sm(89)),
    dense(&[".m16n8k32"], F8F6F4)
        .rules(&[SAME_SUMS, BELOW_A_BYTE, Since(".f16", ptx(8, 7))])
        .requires(ptx(8, 6).on(FAMILIES)),
    dense(&[".m16n8k64"], MXF4).rules(&[FOUR_BIT_SCALES]).requires(NARROW_KINDS),
    dense(&[".m16n8k32"], MXF8F6F4).requires(NARROW_KINDS),
    dense(&[".m8n8k4|.m16n8k4|.m16n8k8|.m16n8k16", ".row", ".col"], DOUBLES)
        .rules(&[Since("!.m8n8k4", ptx(7, 8).sm(90))])
        .requires(AMPERE),
    dense(&[".m8n8k16|.m16n8k16|.m16n8k32"], I8)
        .rules(&[Since("!.m8n8k16", AMPERE)])
        .requires(ptx(6, 5).sm(75)),
    dense(&[".m8n8k32|.m16n8k32|.m16n8k64"], I4)
        .rules(&[Since("!.m8n8k32", AMPERE)])
        .requires(ptx(6, 5).sm(75)),
    dense(&[".m8n8k128|.m16n8k128|.m16n8k256"], B1)
        .rules(&[Since("!.m8n8k128", AMPERE), Since(".and", ptx(7, 1).sm(80))])
        .requires(ptx(7, 0).sm(75)),
    LOAD.modifiers(&[".m8n8", MATRICES, "{.trans}", SHARED, ".b16"]).requires(ptx(6, 5).sm(75)),
    LOAD.modifiers(&[".m16n16", ".x1|.x2", ".trans", SHARED, ".b8"]).requires(BYTE_MATRICES),
    LOAD.modifiers(&[".m8n16|.m16n16", MATRICES, "{.trans}", SHARED, ".b8x16", ".b6x16_p32|.b4x16_p64"])
        .rules(&[Together(".m16n16", ".trans"), Excludes(".m16n16", ".x4")])
        .requires(BYTE_MATRICES),
    LOAD.modifiers(&[".m8n16", MATRICES, SHARED, ".s8", ".s4"]).requires(ptx(9, 4).on(SM_90A_AND_FAMILIES)),
    STORE.modifiers(&[".m8n8", MATRICES, "{.trans}", SHARED, ".b16"]).requires(ptx(7, 8).sm(90)),
    STORE.modifiers(&[".m16n8", MATRICES, ".trans", SHARED, ".b8"]).requires(BYTE_MATRICES),
    row("movmatrix", COLLECTIVE)
        .modifiers(&[".sync", ".aligned", ".m8n8", ".trans", ".b16"])
        .operands(&[write("d", B32), read("a", B32).register_only()])
        .requires(ptx(7, 8).sm(75)),
    sparse(&[".m16n8k16|.m16n8k32"], F16).rules(&[ORDERED_METADATA, SAME_SUMS]),
    sparse(&[".m16n8k16|.m16n8k32"], BF16),
    sparse(&[".m16n8k8|.m16n8k16"], TF32),
    sparse(&[".m16n8k64"], &[".row", ".col", ".f32", FP8, FP8, ".f32"]).requires(ptx(8, 4).sm(89)),
    ordered_sparse(&[".m16n8k64"], &[".row", ".col", ".f16", FP8, FP8, ".f16"]),
    ordered_sparse(&[".m16n8k64"], F8F6F4)
        .rules(&[SAME_SUMS, BELOW_A_BYTE, Since(".f16", NARROW_KINDS)])
        .requires(ptx(8, 6).on(FAMILIES)),
    ordered_sparse(&[".m16n8k128"], MXF4)
        .rules(&[FOUR_BIT_SCALES])
        .requires(ptx(8, 7).on(&[Arch::specific(120), Arch::specific(121)])),
    ordered_sparse(&[".m16n8k64"], MXF8F6F4),
    sparse(&[".m16n8k32|.m16n8k64"], I8),
    sparse(&[".m16n8k64|.m16n8k128"], I4),
];
