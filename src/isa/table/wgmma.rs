//! PTX ISA, "Asynchronous Warpgroup Level Matrix Multiply-Accumulate Instructions".

use super::vocabulary::*;
use super::wmma::{ALIGNED, sums};

/// The shapes `.m64nNkK` for one K. Integers have fewer N than floats.
macro_rules! shapes {
    (float $k:literal) => { shapes!($k: 16 24 32 40 48 56 64 72 80 88 96 104 112 120 128 136 144 152 160 168 176 184 192 200 208 216 224 232 240 248 256) };
    (integer $k:literal) => { shapes!($k: 16 24 32 48 64 80 96 112 128 144 160 176 192 208 224 240 256) };
    ($k:literal: $($n:literal)*) => { concat!(".m64n8k", $k, $("|.m64n", $n, "k", $k),*) };
}

const SUM: &str = ".f16|.f32";
const FP8: &str = ".e4m3|.e5m2";
const BYTES: &str = ".s8|.u8";
const HOPPER: Requirement = ptx(8, 0).on(SM_90A);

// Four warps share the accumulators. They are read too, unless `scale-d` is false at run time.
const D: OperandForm = OperandForm::read_write("d", packed(0))
    .vector_of(|spelling| sums::<0>(spelling) / 4)
    .in_use_until(AsyncGroup::Wgmma);
const B: OperandForm = read("b-desc", U64);
const METADATA: OperandForm =
    read("sp-meta", B32).register_only().with(".sp").in_use_until(AsyncGroup::Wgmma);
const SELECTOR: OperandForm = constant("sp-sel")
    .values(Values::Below(|spelling| if spelling.matrix_shape().k == 64 { 1 } else { 2 }))
    .with(".sp");
const SCALE_D: OperandForm = read("scale-d", PRED).between(0, 1);
const SCALE_A: OperandForm = constant("imm-scale-a").one_of(&[1, -1]).with("!.s32");
const SCALE_B: OperandForm = constant("imm-scale-b").one_of(&[1, -1]).with("!.s32");
const TRANSPOSE_A: OperandForm = constant("imm-trans-a").between(0, 1).with(".f16|.bf16 !.e4m3|.e5m2");
const TRANSPOSE_B: OperandForm = constant("imm-trans-b").between(0, 1).with(".f16|.bf16 !.e4m3|.e5m2");
const A_IN_MEMORY: &[OperandForm] =
    &[D, read("a-desc", U64), B, METADATA, SELECTOR, SCALE_D, SCALE_A, SCALE_B, TRANSPOSE_A, TRANSPOSE_B];
const A_IN_REGISTERS: &[OperandForm] = &[
    D,
    read("a", packed(1)).vector(4).register_only().in_use_until(AsyncGroup::Wgmma),
    B,
    METADATA,
    SELECTOR,
    SCALE_D,
    SCALE_A,
    SCALE_B,
    TRANSPOSE_B,
];
const VERSIONS: &[Rule] = &[Since(".sp", ptx(8, 2)), Since(".s8 .u8", ptx(8, 4))];

const SYNC: Slots = &[".sync", ALIGNED];

const fn dense(modifiers: Slots) -> Form {
    row("wgmma.mma_async", BARRIER)
        .starting(SYNC)
        .modifiers(modifiers)
        .operands(A_IN_MEMORY)
        .rules(VERSIONS)
        .requires(HOPPER)
}

const fn sparse(modifiers: Slots) -> Form {
    dense(modifiers).starting(&[".sp", ".sync", ALIGNED])
}

const F16: Form = dense(&[shapes!(float 16), SUM, ".f16", ".f16"]);
const BF16: Form = dense(&[shapes!(float 16), ".f32", ".bf16", ".bf16"]);
const TF32: Form = dense(&[shapes!(float 8), ".f32", ".tf32", ".tf32"]);
const F8: Form = dense(&[shapes!(float 32), SUM, FP8, FP8]);
const I8: Form = dense(&[shapes!(integer 32), "{.satfinite}", ".s32", BYTES, BYTES]);
const B1: Form = dense(&[shapes!(integer 256), ".s32", ".b1", ".b1", ".and", ".popc"]);
const SPARSE_F16: Form = sparse(&[shapes!(float 32), SUM, ".f16", ".f16"]);
const SPARSE_BF16: Form = sparse(&[shapes!(float 32), ".f32", ".bf16", ".bf16"]);
const SPARSE_TF32: Form = sparse(&[shapes!(float 16), ".f32", ".tf32", ".tf32"]);
const SPARSE_F8: Form = sparse(&[shapes!(float 64), SUM, FP8, FP8]);
const SPARSE_I8: Form = sparse(&[shapes!(integer 64), "{.satfinite}", ".s32", BYTES, BYTES]);

pub static FORMS: &[Form] = &[
    F16,
    F16.operands(A_IN_REGISTERS),
    BF16,
    BF16.operands(A_IN_REGISTERS),
    TF32,
    TF32.operands(A_IN_REGISTERS),
    F8,
    F8.operands(A_IN_REGISTERS),
    I8,
    I8.operands(A_IN_REGISTERS),
    B1,
    B1.operands(A_IN_REGISTERS),
    SPARSE_F16,
    SPARSE_F16.operands(A_IN_REGISTERS),
    SPARSE_BF16,
    SPARSE_BF16.operands(A_IN_REGISTERS),
    SPARSE_TF32,
    SPARSE_TF32.operands(A_IN_REGISTERS),
    SPARSE_F8,
    SPARSE_F8.operands(A_IN_REGISTERS),
    SPARSE_I8,
    SPARSE_I8.operands(A_IN_REGISTERS),
    row("wgmma.fence", BARRIER).modifiers(SYNC).fences(AsyncGroup::Wgmma).requires(HOPPER),
    row("wgmma.commit_group", BARRIER).modifiers(SYNC).commits(AsyncGroup::Wgmma).requires(HOPPER),
    row("wgmma.wait_group", BARRIER)
        .modifiers(SYNC)
        .operands(&[constant("N")])
        .waits_for(AsyncGroup::Wgmma)
        .requires(HOPPER),
];
