//! The bits of inexact matrix products.

use std::collections::BTreeMap;
use std::process::Command;

use ptxt::interpret::Interpreter;
use ptxt::isa::Arch;
use ptxt::launch::{Arg, Buffer, Contents, DataType, Launch};

use super::matrices::list;
use super::words;
use crate::{lower, shared};

/// The first row of `a`, the first column of `b` and the first element of `c`.
type Row = ([Vec<u32>; 2], u32);

/// A kernel in which each block runs `instruction` on 128 bytes: 32 each of `a` and `b`, and then `c`, which becomes `d`.
fn kernel(instruction: &str) -> String {
    let has = |word: &str| instruction.split('.').any(|part| part == word);
    let is_half = instruction.ends_with(".f16");
    let product = if has("wmma") {
        let (ty, count) = [("tf32", 4), ("bf16", 4)].into_iter().find(|it| has(it.0)).unwrap_or(("f16", 8));
        let (shape, sum) =
            (if has("tf32") { "m16n16k8" } else { "m16n16k16" }, if is_half { "f16" } else { "f32" });
        let [a, b, c] = [("a", count), ("b", count), ("c", if is_half { 4 } else { 8 })]
            .map(|(name, count)| list(name, count));
        format!(
            "ld.v4.b32 {{a0, a1, a2, a3}}, [row];
             @is_first st.shared.v4.b32 [tile], {{a0, a1, a2, a3}}; ld.v4.b32 {{a0, a1, a2, a3}}, [row+16]; @is_first st.shared.v4.b32 [tile+16], {{a0, a1, a2, a3}};
             bar.sync 0; wmma.load.a.sync.aligned.row.{shape}.shared.{ty} {a}, [tile]; bar.sync 0;
             ld.v4.b32 {{b0, b1, b2, b3}}, [row+32]; @is_first st.shared.v4.b32 [tile], {{b0, b1, b2, b3}};
             ld.v4.b32 {{b0, b1, b2, b3}}, [row+48]; @is_first st.shared.v4.b32 [tile+16], {{b0, b1, b2, b3}};
             bar.sync 0; wmma.load.b.sync.aligned.col.{shape}.shared.{ty} {b}, [tile]; bar.sync 0;
             @is_first st.shared.b32 [tile], c0; bar.sync 0; wmma.load.c.sync.aligned.row.{shape}.shared.{sum} {c}, [tile];
             {instruction} {c}, {a}, {b}, {c};
             wmma.store.d.sync.aligned.row.{shape}.shared.{sum} [tile], {c}; bar.sync 0; ld.shared.b32 c0, [tile];"
        )
    } else if has("wgmma") {
        format!(
            "mov.u32 offset, tile; mad.lo.u32 offset, t, 4, offset; setp.lt.u32 is_first, t, 4;
             @is_first st.shared.b32 [offset], b0; @is_first st.shared.b32 [offset+128], b1;
             mov.u64 own, tile; shr.u64 own, own, 4; and.b64 own, own, 0x3fff; or.b64 own, own, 0x80000;
             fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
             {instruction} {{c0, c1, c2, c3}}, {{a0, a1, a2, a3}}, own, 1, 1, 1;
             wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        )
    } else {
        let (c, inputs) =
            (list("c", if is_half { 2 } else { 4 }), if has("m16n8k4") { [2, 1] } else { [4, 2] });
        format!("{instruction} {c}, {}, {}, {c};", list("a", inputs[0]), list("b", inputs[1]))
    };
    format!(
        ".version 8.7\n.target sm_90a\n.address_size 64\n.entry k(.param .u64 rows) {{
         .reg .b32 t, offset, a<8>, b<8>, c<8>; .reg .b64 row, own; .reg .pred is_first; .shared .align 128 .b8 tile[1024];
         mov.u32 t, %ctaid.x; ld.param.u64 row, [rows]; mad.wide.u32 row, t, 128, row;
         mov.u32 t, %tid.x; setp.eq.u32 is_first, t, 0; and.b32 offset, t, 3; mad.wide.u32 own, offset, 4, row;
         ld.b32 a0, [own]; ld.b32 a2, [own+16]; ld.b32 b0, [own+32]; ld.b32 b1, [own+48]; ld.b32 c0, [row+64];
         {product}
         setp.eq.u32 is_first, t, 0; bar.sync 0; @is_first st.b32 [row+64], c0; }}"
    )
}

/// The first element of each product. The others, which it does not depend on, are undefined.
fn products(gpu: &str, instruction: &str, digits: usize, rows: &[Row]) -> Vec<u32> {
    let mut bytes = Vec::new();
    for (lines, c) in rows {
        for line in lines {
            let elements = line.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(digits / 2));
            bytes.extend(elements.chain([0; 32]).take(32));
        }
        bytes.extend(c.to_le_bytes().into_iter().chain([0; 60]));
    }
    let threads = if instruction.starts_with("wgmma") { 128 } else { 32 };
    let launch = Launch::new("k", [rows.len() as u32, 1, 1], [threads, 1, 1])
        .with_buffer(Buffer::new("rows", DataType::U32, bytes.len() as u64 / 4, Contents::Bytes(bytes)))
        .with_args([Arg::pointer("rows")]);
    let module = lower(&kernel(instruction));
    let outcome = Interpreter::new(&module)
        .with_gpu(Arch::from_name(gpu).unwrap())
        .allow_undefined()
        .run(&launch)
        .unwrap();
    let mask = if instruction.ends_with(".f16") { 0xffff } else { u32::MAX };
    words(&outcome, "rows").chunks(32).map(|row| row[16] & mask).collect()
}

#[test]
fn small_products_are_cut_as_each_gpu_does() {
    const MMA: &str = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
    // 1 + 4 × 2^-25: sm_80 keeps 24 bits below the largest term, and later GPUs keep 25.
    let row = ([vec![0x0c00; 4], vec![0x0800; 4]], 0x3f80_0000);
    assert_eq!(products("sm_80", MMA, 4, std::slice::from_ref(&row)), [0x3f80_0000]);
    assert_eq!(products("sm_90", MMA, 4, &[row]), [0x3f80_0001]);
    // 1 + 3 × 2^-24 is rounded towards zero, where a tie would go up.
    assert_eq!(
        products("sm_90", MMA, 4, &[([vec![0x0c00; 3], vec![0x0c00; 3]], 0x3f80_0000)]),
        [0x3f80_0001]
    );
    // 256 + 2^-5 + 2^-6 keeps 13 bits of fraction in a `wgmma` of 8 bits.
    let row = ([vec![0x58, 0x10, 0x08], vec![0x58, 0x38, 0x38]], 0);
    let wgmma = "wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3";
    assert_eq!(products("sm_90", wgmma, 2, &[row]), [256.03125f32.to_bits()]);
}

#[test]
#[ignore = "needs ../shared"]
fn shared_results_of_tensor_cores_are_equal() {
    let table = Command::new("xz")
        .arg("-dc")
        .arg(shared().join("tensor-cores/results.tsv.xz"))
        .output()
        .unwrap()
        .stdout;
    let (table, mut groups) = (String::from_utf8(table).unwrap(), BTreeMap::<_, (Vec<Row>, Vec<u32>)>::new());
    let hex = |digits: &str| u32::from_str_radix(digits, 16).unwrap();
    for line in table.lines().skip(1) {
        let [gpu, instruction, a, b, c, d] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (rows, results) =
            groups.entry((gpu, instruction, a.split(' ').next().unwrap().len())).or_default();
        rows.push(([a, b].map(|line| line.split(' ').map(hex).collect()), hex(c)));
        results.push(hex(d));
    }
    let mut count = 0;
    for ((gpu, instruction, digits), (rows, results)) in groups {
        let got = products(gpu, instruction, digits, &rows);
        let wrong = got.iter().zip(&results).filter(|(got, want)| got != want).count();
        assert_eq!(wrong, 0, "of {} on {gpu} with {instruction}", rows.len());
        count += rows.len();
    }
    assert_eq!(count, 9500);
}
