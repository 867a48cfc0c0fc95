//! Random kernels of nothing but arithmetic on the thread's index, and of accesses to shared memory at what it gives.
//!
//! They are dense in what uniformity and access patterns reason about: numbers next to the size of a warp, blocks whose
//! rows are parts of one, choices that the lanes share, and swizzles in a loop.

use fastrand::Rng;
use ptxt::launch::{Arg, Launch};

use crate::generate::Kernel;

#[rustfmt::skip]
const BLOCKS: &[[u32; 3]] = &[
    [32, 1, 1], [96, 1, 1], [128, 1, 1], [72, 1, 1], [32, 3, 1], [16, 6, 1], [16, 5, 1], [8, 8, 2], [16, 3, 2], [8, 6, 2],
    [4, 16, 1], [12, 8, 1],
];

/// `A` is the latest number and `B` any. `U` is one that the lanes share, `K` a constant, `S` a count and `D` a divisor.
const TEMPLATES: &[&str] = &[
    "add.s32 R, A, B",
    "add.s32 R, A, K",
    "add.s32 R, A, U",
    "sub.s32 R, A, K",
    "sub.s32 R, K, A",
    "sub.s32 R, A, B",
    "and.b32 R, A, K",
    "and.b32 R, A, B",
    "and.b32 R, U, K",
    "or.b32 R, A, K",
    "or.b32 R, A, B",
    "not.b32 R, A",
    "xor.b32 R, A, K",
    "xor.b32 R, A, U",
    "xor.b32 R, A, B",
    "and.b32 t, U, K; xor.b32 R, A, t",
    "shl.b32 R, A, S",
    "shr.u32 R, A, S",
    "shr.s32 R, A, S",
    "bfe.u32 R, A, S, S",
    "bfe.s32 R, A, S, S",
    "and.b32 t, U, 3; shl.b32 R, A, t",
    "and.b32 t, U, 3; or.b32 t, t, 4; shr.u32 R, A, t",
    "mul.lo.s32 R, A, D",
    "mad.lo.s32 R, A, D, B",
    "mad.lo.s32 R, U, D, A",
    "mad.lo.s32 R, y, width, x",
    "div.u32 R, A, D",
    "div.s32 R, A, D",
    "rem.u32 R, A, D",
    "rem.s32 R, A, D",
    "mul.wide.s32 l, A, D; shr.s64 l, l, S; cvt.u32.u64 R, l",
    "cvt.u64.u32 l, B; mad.wide.u32 l, A, D, l; shr.u64 l, l, S; cvt.u32.u64 R, l",
    "setp.C.s32 p, U, S; selp.b32 R, A, B, p",
    "setp.C.s32 p, A, K; selp.b32 R, A, B, p",
    "setp.C.s32 p, U, S; mov.b32 R, A; @p xor.b32 R, B, K",
    "setp.C.s32 p, U, S; @p xor.b32 carried, carried, K; mov.b32 R, carried",
    "add.s32 carried, carried, K; mov.b32 R, carried",
];

pub fn kernel(seed: u64) -> Kernel {
    const COUNT: usize = 24;
    let rng = &mut Rng::with_seed(seed);
    let block = *rng.choice(BLOCKS).unwrap();
    let mut numbers = Vec::from(["x", "x", "y", "z", "lane", "linear", "carried"].map(String::from));
    let mut code = String::new();
    for index in 0..COUNT {
        // Short chains keep more of what is known.
        let latest = if index % 3 == 0 { rng.usize(..7) } else { numbers.len() - 1 };
        let checks = "shr.u32 t, R, 5; setp.C.s32 p, R, K; setp.C.u32 p, K, R; setp.C.and.s32 p, R, K, p;
            shl.b32 t, R, 4; and.b32 t, t, 4080; add.s32 t, t, tile; st.shared.v4.u32 [t], {0, 0, 0, 0};
            and.b32 t, R, 255; shl.b32 t, t, 2; add.s32 t, t, tile; st.shared.u32 [t], 0;\n";
        for letter in format!("{}; {checks}", rng.choice(TEMPLATES).unwrap()).chars() {
            code += &match letter {
                'R' => format!("r{index}"),
                'A' => numbers[latest].clone(),
                'B' => rng.choice(&numbers).unwrap().clone(),
                'U' => rng.choice(["k", "k", "n", "group"]).unwrap().to_owned(),
                'K' => rng
                    .choice([1, 3, 4, 7, 15, 16, 31, 32, 33, 63, 64, 96, 127, -8, -32])
                    .unwrap()
                    .to_string(),
                'S' => rng.u32(1..=6).to_string(),
                'D' => rng.choice([2, 3, 4, 8, 16, 32, 48, 64, 96, -32]).unwrap().to_string(),
                'C' => rng.choice(["lt", "le", "gt", "ge", "eq"]).unwrap().to_owned(),
                _ => letter.to_string(),
            };
        }
        numbers.push(format!("r{index}"));
    }
    let text = format!(
        ".version 8.0 .target sm_90 .address_size 64
        .entry indices(.param .u32 count) {{
        .shared .align 128 .b8 memory[4096];
        .reg .b32 r<{COUNT}>, t, x, y, z, lane, width, linear, group, carried, k, n, tile; .reg .b64 l; .reg .pred p;
        mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 z, %tid.z; mov.u32 lane, %laneid; mov.u32 width, %ntid.x;
        mov.u32 group, %ctaid.x; mov.u32 tile, memory; ld.param.u32 n, [count];
        mad.lo.s32 linear, y, width, x; mov.u32 carried, linear; mov.u32 k, 0;
        again: {code}
        add.s32 k, k, 1; setp.lt.u32 p, k, n; @p bra again;
        }}"
    );
    let launch = Launch::new("indices", [rng.u32(1..=2), 1, 1], block).with_args([Arg::from(rng.u32(2..=5))]);
    Kernel { name: format!("indices-{seed}"), text, launch, pointers_alias: false, spins: false }
}
