//! What depends on a module's target and version.

use ptxt::interpret;
use ptxt::launch::{Arg, Buffer, DataType, Launch};
use ptxt::passes::Pipeline;

use super::words;
use crate::lower;

/// What one thread leaves in `r`, which has to be the same after `-O`.
#[track_caller]
fn result(version: &str, target: &str, shared_bytes: u32, body: &str) -> u32 {
    let mut module = lower(&format!(
        ".version {version}\n.target {target}\n.entry k(.param .u64 to) {{
         .reg .b32 r; .reg .f32 tiny; .reg .f64 wide; .reg .b64 out; .reg .pred p;
         mov.f32 tiny, 0f00000002; {body} ld.param.u64 out, [to]; st.global.b32 [out], r; }}"
    ));
    let launch = Launch::new("k", [1; 3], [1; 3])
        .with_shared_bytes(shared_bytes)
        .with_buffer(Buffer::zeroed("out", DataType::U32, 1))
        .with_args([Arg::pointer("out")]);
    let before = words(&interpret::run(&module, &launch).unwrap(), "out")[0];
    Pipeline::optimizing().run(&mut module).unwrap();
    assert_eq!(words(&interpret::run(&module, &launch).unwrap(), "out"), [before], "{target}: {body}");
    before
}

#[test]
fn sm_1x_flushes_subnormal_numbers() {
    let table = [
        ("add.f32 r, tiny, tiny;", 0, 4),
        ("mul.rn.f32 r, 0f00800000, 0f3F000000;", 0, 0x40_0000),
        ("mad.f32 r, tiny, 0f3F800000, tiny;", 0, 4),
        ("neg.f32 r, tiny;", 1 << 31, 1 << 31 | 2),
        ("abs.f32 r, tiny;", 0, 2),
        ("max.f32 r, tiny, 0f00000000;", 0, 2),
        ("div.full.f32 r, tiny, 0f3F800000;", 0, 2),
        ("setp.gt.f32 p, tiny, 0f00000000; selp.b32 r, 1, 0, p;", 0, 1),
        ("set.eq.u32.f32 r, tiny, 0f00000000;", u32::MAX, 0),
        ("slct.b32.f32 r, 1, 2, 0f80000001;", 1, 2),
        ("cvt.rpi.s32.f32 r, tiny;", 0, 1),
        ("cvt.f64.f32 wide, tiny; mov.b64 {_, r}, wide;", 0, 0x36b0_0000),
        // What only moves bits, and double precision, do not.
        ("setp.eq.u32 p, 1, 1; selp.f32 r, tiny, tiny, p;", 2, 2),
        ("slct.f32.s32 r, tiny, tiny, 1;", 2, 2),
        ("add.f64 wide, 0d0000000000000001, 0d0000000000000001; mov.b64 {r, _}, wide;", 2, 2),
    ];
    for (body, flushed, kept) in table {
        assert_eq!(
            ["sm_13", "sm_20"].map(|target| result("2.3", target, 0, body)),
            [flushed, kept],
            "{body}"
        );
    }
}

#[test]
fn up_to_ptx_1_4_a_conversion_of_64_bits_never_flushes() {
    for opcode in ["cvt.f64.f32", "cvt.ftz.f64.f32"] {
        let body = format!("{opcode} wide, tiny; mov.b64 {{_, r}}, wide;");
        assert_eq!(["1.4", "1.5"].map(|version| result(version, "sm_13", 0, &body)), [0x36b0_0000, 0]);
    }
}

#[test]
fn the_total_of_shared_memory_is_in_whole_units() {
    let body = ".shared .b32 s[33]; st.volatile.shared.b32 [s], 0; mov.u32 r, %total_smem_size;";
    let total = |target, dynamic_bytes| result("8.8", target, dynamic_bytes, body);
    assert_eq!(
        ["sm_20", "sm_30", "sm_75", "sm_80", "sm_120"].map(|it| total(it, 128)),
        [384, 512, 512, 384, 384]
    );
    assert_eq!(result("8.8", "sm_90", 0, "mov.u32 r, %total_smem_size;"), 0);
}

#[test]
fn a_lone_float_is_reduced_as_several_are() {
    let reduced = |modifiers, bits: u32| {
        result("8.6", "sm_100a", 0, &format!("mov.b32 r, {bits}; redux.sync.{modifiers}.f32 r, r, 1;"))
    };
    assert_eq!(["min", "max.NaN", "min.abs"].map(|it| reduced(it, 0xffc0_0123)), [0x7fff_ffff; 3]);
    assert_eq!(["min", "max.abs.NaN"].map(|it| reduced(it, 0xbf80_0000)), [0xbf80_0000, 0x3f80_0000]);
}
