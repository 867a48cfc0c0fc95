//! Products of matrices that go in and come out through memory, against a plain loop.

use ptxt::interpret;
use ptxt::launch::{Arg, Buffer, Contents, DataType, Launch, Scalar};

use crate::lower;

/// `d = a × b + d`, with `a` and `d` by rows and `b` by columns.
struct Product {
    shape: [usize; 3],
    input: DataType,
    sum: DataType,
    body: String,
}

pub fn list(name: &str, count: usize) -> String {
    format!("{{{}}}", (0..count).map(|index| format!("{name}{index}")).collect::<Vec<_>>().join(","))
}

fn wmma(
    shape @ [m, n, k]: [usize; 3],
    input: DataType,
    sum: DataType,
    types: [&str; 2],
    counts: [usize; 3],
) -> Product {
    let ([ty, all], [a, b, c]) = (types, [0, 1, 2].map(|index| list(["a", "b", "c"][index], counts[index])));
    let body = format!(
        "wmma.load.a.sync.aligned.row.m{m}n{n}k{k}.{ty} {a}, [pa];
         wmma.load.b.sync.aligned.col.m{m}n{n}k{k}.{ty} {b}, [pb], {k};
         wmma.load.c.sync.aligned.row.m{m}n{n}k{k}.{sum} {c}, [pd];
         wmma.mma.sync.aligned.row.col.m{m}n{n}k{k}.{all} {c}, {a}, {b}, {c};
         wmma.store.d.sync.aligned.row.m{m}n{n}k{k}.{sum} [pd], {c}, {n};"
    );
    Product { shape, input, sum, body }
}

/// Loads the fragments of an `m16n8` product with lines of 32 bytes as the manual draws them.
fn mma(k: usize, input: DataType, sum: DataType, types: &str) -> Product {
    let body = format!(
        "shr.u32 g, t, 2; and.b32 q, t, 3; shl.b32 g, g, 5; mad.lo.u32 t, q, 4, g; mad.lo.u32 q, q, 8, g;
         mad.wide.u32 pa, t, 1, pa; mad.wide.u32 pb, t, 1, pb; mad.wide.u32 pd, q, 1, pd;
         ld.b32 a0, [pa]; ld.b32 a1, [pa+256]; ld.b32 a2, [pa+16]; ld.b32 a3, [pa+272]; ld.b32 b0, [pb]; ld.b32 b1, [pb+16];
         ld.v2.b32 {{c0, c1}}, [pd]; ld.v2.b32 {{c2, c3}}, [pd+256];
         mma.sync.aligned.m16n8k{k}.row.col.{types} {{c0,c1,c2,c3}}, {{a0,a1,a2,a3}}, {{b0,b1}}, {{c0,c1,c2,c3}};
         st.v2.b32 [pd], {{c0, c1}}; st.v2.b32 [pd+256], {{c2, c3}};"
    );
    Product { shape: [16, 8, k], input, sum, body }
}

fn products() -> [Product; 8] {
    use DataType::*;
    let mut mirrored = mma(16, F16, F32, "f32.f16.f16.f32");
    // Two mirrorings and a trip through shared memory leave a tile as it was.
    mirrored.body = mirrored.body.replace(
        "mma.sync",
        ".shared .align 16 .b8 s[512]; mov.u32 g, s; mov.u32 t, %tid.x; mad.lo.u32 g, t, 16, g;
         stmatrix.sync.aligned.m8n8.x2.shared.b16 [g], {a0, a1}; ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {a4, a5}, [g];
         movmatrix.sync.aligned.m8n8.trans.b16 a0, a4; movmatrix.sync.aligned.m8n8.trans.b16 a1, a5; mma.sync",
    );
    [
        mirrored,
        mma(16, Bf16, F32, "f32.bf16.bf16.f32"),
        mma(8, F32, F32, "f32.tf32.tf32.f32"),
        mma(32, S8, S32, "s32.s8.s8.s32"),
        wmma([16, 16, 16], F16, F32, ["f16", "f32.f32"], [8, 8, 8]),
        wmma([8, 32, 16], F16, F16, ["f16", "f16.f16"], [8, 8, 4]),
        wmma([32, 8, 16], S8, S32, ["s8", "s32.s8.s8.s32"], [4, 1, 8]),
        wmma([16, 16, 8], F32, F32, ["tf32", "f32.tf32.tf32.f32"], [4, 4, 8]),
    ]
}

pub fn texts() -> impl Iterator<Item = String> {
    products().into_iter().map(|Product { body, .. }| {
        format!(
            ".version 8.3\n.target sm_90\n.address_size 64\n.entry k(.param .u64 ia, .param .u64 ib, .param .u64 id) {{
             .reg .b32 t, g, q, a<8>, b<8>, c<8>; .reg .b64 pa, pb, pd; mov.u32 t, %tid.x;
             ld.param.u64 pa, [ia]; ld.param.u64 pb, [ib]; ld.param.u64 pd, [id]; {body} }}"
        )
    })
}

#[test]
fn products_match_a_plain_loop() {
    let mut random = fastrand::Rng::with_seed(1);
    for (Product { shape: [m, n, k], input, sum, body }, text) in products().into_iter().zip(texts()) {
        let [a, b, c] =
            [m * k, n * k, m * n].map(|count| (0..count).map(|_| random.i32(-5..=5)).collect::<Vec<_>>());
        let d: Vec<_> = (0..m * n)
            .map(|at| c[at] + (0..k).map(|i| a[at / n * k + i] * b[at % n * k + i]).sum::<i32>())
            .collect();
        let contents = |ty: DataType, numbers: &[i32]| {
            let bits = numbers.iter().map(|number| Scalar::parse(ty, &number.to_string()).unwrap().bits());
            Contents::Bytes(
                bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.size_bytes())).collect(),
            )
        };
        let buffer =
            |name, ty, numbers: &[i32]| Buffer::new(name, ty, numbers.len() as u64, contents(ty, numbers));
        let launch = Launch::new("k", [1; 3], [32, 1, 1])
            .with_buffer(buffer("a", input, &a))
            .with_buffer(buffer("b", input, &b))
            .with_buffer(buffer("d", sum, &c).with_expected(contents(sum, &d)))
            .with_args(["a", "b", "d"].map(Arg::pointer));
        assert_eq!(
            interpret::run(&lower(&text), &launch).unwrap().differences_from_expected(&launch).unwrap(),
            [],
            "{body}"
        );
    }
}
