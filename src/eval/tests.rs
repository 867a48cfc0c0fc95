//! Values worked out by hand, and the table that a GPU recorded.

use std::collections::BTreeMap;
use std::process::Command;

use super::*;

fn hex_list(text: &str) -> Vec<u64> {
    text.split(',').map(|number| u64::from_str_radix(number, 16).expect("hexadecimal")).collect()
}

/// An instruction, its inputs and its results.
const WORKED_OUT: &str = "
    add.s32 abcd00000005,fffffffd 2
    add.sat.s32 7ffffff0,20 7fffffff
    add.s16x2 1ffff,10001 20000
    sub.sat.u8x4 1020304,2020202 102
    add.cc.u32 fffffff0,11 1,1
    sub.cc.u32 5,3 2,1
    sub.cc.u64 3,5 fffffffffffffffe,0
    subc.u32 9,2,0 6
    madc.hi.cc.u32 80000000,6,fffffffc,1 0,1
    mul.hi.s64 fffffffffffffffd,5 ffffffffffffffff
    mad.wide.s16 fffe,3,10 a
    mul24.hi.s32 800000,200 ffff0000
    rem.s32 fffffff9,2 ffffffff
    dp4a.s32.u32 ff020000,a030000,64 60
    dp2a.hi.u32.s32 20003,ff040000,0 a
    shr.s16 8000,28 ffff
    shl.b64 1,40 0
    shf.l.wrap.b32 f0000000,1,24 1f
    bfe.s32 a50,4,8 ffffffa5
    bfi.b32 3,ffffffff,8,4 fffff3ff
    bfind.shiftamt.s32 ffffff00 18
    fns.b32 aa,7,fffffffe 5
    prmt.b32 44332211,88776655,f405 ff551166
    lop3.and.b32 c,a,0,3c,1 6,1
    setp.lt.or.s32 ffffffff,0,0 1,0
    setp.ltu.f32 7fc00000,0 1,0
    set.gt.f16x2.f16x2 40000000,3c003c00 3c000000
    slct.ftz.u32.f32 7,9,80000005 7
    add.rn.f32 3f800000,33800000 3f800000
    add.rp.f32 3f800000,1 3f800001
    add.rz.f32 3f800000,80000001 3f7fffff
    sub.rm.f32 40400000,40400000 80000000
    mul.rz.f32 7f000000,40800000 7f7fffff
    fma.rn.f32 3f800800,3f800800,1 3f801001
    fma.rn.f32.f16 4000,4200,3f800000 40e00000
    add.rn.f32x2 3f80000040000000,3f80000040000000 4000000040800000
    add.sat.f32 3f800000,3f800000 3f800000
    fma.rn.relu.bf16x2 4000c000,40404040,0 40c00000
    div.rp.f64 3ff0000000000000,4008000000000000 3fd5555555555556
    sqrt.rz.f64 4000000000000000 3ff6a09e667f3bcc
    min.f32 0,80000000 80000000
    max.abs.f32 3f800000,40000000,c0400000 40400000
    cvt.sat.u8.s32 ffffff00 0
    cvt.rni.s32.f32 40200000 2
    cvt.rp.f32.u64 1000000000000001 5d800001
    cvt.rn.f16.f32 477ff000 7c00
    cvt.rn.satfinite.e4m3x2.f32 447a0000,bf800000 7eb8
    cvt.rn.satfinite.e2m1x2.f32 40200000,c1000000 4f
    cvt.rn.satfinite.e3m2x2.f32 7fc00000,3d800000 1f01
    cvt.rn.f16x2.e2m3x2 1f21 4780b000
    cvt.rp.ue8m0x2.f32 40400000,3f800000 817f
    cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.f32 40000000,c1000000,807f 4080
    cvt.pack.sat.s8.s32.b32 200,fffffffe,1234 12347ffe
    vadd4.u32.u32.u32.sat 1f00304,2f00101,0 3ff0405
    vabsdiff2.u32.s32.s32.add 5fffe,90003,64 6d
    vmad.u32.u32.u32.po.shr7 10,10,7f 3
";

#[test]
fn results_are_those_worked_out_by_hand() {
    for line in WORKED_OUT.trim().lines() {
        let [text, inputs, results] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let outputs = Operation::spelled(text).expect(text).apply(&hex_list(inputs));
        assert_eq!(*outputs, hex_list(results), "{line}: got {:x?}", &*outputs);
    }
}

#[test]
fn video_instructions_read_their_selectors_and_signs() {
    let apply = |text, operands: [&str; 4], inputs: [u64; 3]| {
        let operands = operands.map(|operand| {
            let mut term = crate::isa::Term::new(());
            term.sign = (operand == "-").then_some(crate::isa::Sign::Minus);
            term.selector = crate::isa::Selector::from_name(operand).filter(|_| operand.len() > 1);
            Shape::Term(term)
        });
        Operation::spelled(text).unwrap().with_operands(&operands).apply(&inputs)[0]
    };
    assert_eq!(
        apply("vsub.s32.u32.s32.sat", [".b1", ".h1", ".b0", ""], [0x70_0000, 0xe0, 0xaabbccdd]),
        0xaabb7fdd
    );
    assert_eq!(apply("vmad.s32.u32.u32", ["", "-", ".b1", ""], [3, 0x500, 20]), 5);
    assert_eq!(
        apply("vmax2.u32.u32.u32", [".h1", ".h00", ".h21", ""], [0x9_0007, 0x1_0008, 0xaaaa_bbbb]),
        0x8_bbbb
    );
}

#[test]
fn what_ptx_leaves_open_is_not_exact() {
    let certainty = |text, inputs: &[u64]| Operation::spelled(text).unwrap().certainty(inputs);
    assert_eq!(certainty("rem.s16", &[0x8000, 0xffff]), Certainty::Unspecified);
    assert_eq!(certainty("rem.u16", &[0x8000, 0xffff]), Certainty::Exact);
    assert_eq!(certainty("ex2.approx.f32", &[0]), Certainty::Approximate);
    assert_eq!(certainty("mul.f16x2", &[0x7c00_0000, 0]), Certainty::Nan);
    assert_eq!(certainty("cvt.rzi.s32.f32", &[0x7fc0_0000]), Certainty::Nan);
    for text in ["ld.u32", "cvta.global.u64", "mov.b128", "add.odd.s32", "fma.rn.oob.f16", "", "."] {
        assert!(Operation::spelled(text).is_none(), "{text}");
    }
}

#[test]
fn a_warp_gets_what_each_lane_would() {
    let names = "add sub mul.lo mad.lo mul.wide mad.wide mul.hi min and xor not mov shl shr selp setp.lt setp.ne \
                 fma.rn div.rn abs cvt.s64 cvt.u32 cvt.rn.f32 addc.cc";
    let mut rng = fastrand::Rng::with_seed(6);
    let mut own_loops = 0;
    for (name, ty) in names.split(' ').flat_map(|name| ScalarType::ALL.iter().map(move |ty| (name, ty))) {
        let Some(operation) = Operation::spelled(&format!("{name}{ty}")) else { continue };
        own_loops += usize::from(operation.whole_warp.is_some());
        let inputs: [Lanes; 3] =
            std::array::from_fn(|_| std::array::from_fn(|_| rng.u64(..) >> rng.u32(..64)));
        let (inputs, active) = (&inputs.each_ref()[..operation.signature.inputs.len()], rng.u32(..));
        let mut outputs = [[0; 32]];
        operation.apply_to_lanes(inputs, active, &mut outputs);
        for lane in (0..32).filter(|lane| active >> lane & 1 != 0) {
            let inputs: Vec<_> = inputs.iter().map(|input| input[lane]).collect();
            assert_eq!(outputs[0][lane], operation.apply(&inputs)[0], "{name}{ty} of {inputs:x?}");
        }
    }
    assert!(own_loops > 70, "{own_loops}");
}

/// Whether `ours` and the hardware's result of an approximate instruction differ by no more than the manual's
/// bound, plus the half place by which ours is rounded.
fn is_within_bound(text: &str, inputs: &[u64], ours: u64, recorded: u64) -> bool {
    use FloatKind::*;
    let Semantics::Float(op) = OpcodeDef::resolve(text, &[]).semantics() else { panic!("{text}") };
    let format = FloatFormat::of(op.ty).unwrap();
    (0..op.ty.count.into()).all(|index: u32| {
        let [x, ours, recorded] = [inputs[0], ours, recorded].map(|bits| bits >> (index * format.bits()));
        let last_place = (format.decode(ours ^ 1) - format.decode(ours)).abs();
        let [x, ours, recorded] = [x, ours, recorded].map(|bits| format.decode(bits));
        let absolute = f64::exp2;
        let relative = |power| absolute(power) * ours.abs();
        let bound = match (op.kind, format) {
            (Sin | Cos, _) if x.abs() <= std::f64::consts::TAU => absolute(-20.5),
            (Sin | Cos, _) if x.abs() <= 100.0 * std::f64::consts::PI => absolute(-14.7),
            (Sin | Cos, _) => f64::INFINITY,
            (Lg2, _) if 0.5 < x && x < 2.0 => absolute(-22.0),
            (Lg2, _) => relative(-22.0),
            (Tanh, FloatFormat::F16) => absolute(-10.987),
            (Tanh, FloatFormat::BF16) => absolute(-8.0),
            (Tanh, _) => relative(-11.0),
            // No relative bound can hold among the subnormal numbers.
            (Ex2, FloatFormat::F16) => relative(-9.9).max(absolute(-24.0)),
            (Ex2, FloatFormat::BF16) => relative(-7.0),
            // The manual gives no bound here; the upper word has 20 bits of fraction.
            (_, FloatFormat::F64) if op.ftz => relative(-19.0),
            (Sqrt, _) => relative(-23.0),
            (Rsqrt, _) => relative(-22.9),
            (Rcp, _) => last_place,
            _ => 2.0 * last_place,
        };
        ours == recorded
            || ours.is_nan() && recorded.is_nan()
            || ours.is_finite() && (ours - recorded).abs() <= bound + last_place / 2.0
    })
}

#[test]
#[ignore = "needs PTXT_SHARED and xz"]
fn shared_results_of_the_hardware_match() {
    let path = std::env::var("PTXT_SHARED").expect("PTXT_SHARED is set") + "/gpu/semantics.tsv.xz";
    let table = String::from_utf8(Command::new("xz").args(["-dc", &path]).output().unwrap().stdout).unwrap();
    let mut operations = BTreeMap::new();
    let mut counts = BTreeMap::<_, usize>::new();
    let mut wrong = BTreeMap::<_, Vec<_>>::new();
    for line in table.lines().skip(1) {
        let [text, inputs, results, class] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let operation = operations.entry(text).or_insert_with(|| Operation::spelled(text).expect(text));
        let (mut inputs, mut results) = (hex_list(inputs), hex_list(results));
        // The table has borrows, where the hardware's flag is their opposite.
        if text.starts_with("subc") {
            inputs[2] ^= 1;
        }
        if text.starts_with("sub") && text.contains(".cc") {
            results[1] ^= 1;
        }
        let ours = operation.apply(&inputs);
        let certainty = operation.certainty(&inputs);
        let is_right = match class {
            "approx" => {
                certainty == Certainty::Approximate && is_within_bound(text, &inputs, ours[0], results[0])
            }
            "unspecified" => certainty == Certainty::Unspecified && ours.starts_with(&results),
            "unstable" => certainty != Certainty::Exact && ours.starts_with(&results),
            _ => certainty != Certainty::Approximate && ours.starts_with(&results),
        };
        *counts.entry(class).or_default() += 1;
        if !is_right {
            wrong.entry(text).or_default().push(format!("{line}: got {:x?}, {certainty:?}", &*ours));
        }
    }
    println!("{counts:?} rows of {} instructions", operations.len());
    for rows in wrong.values() {
        println!("{} wrong, such as\n  {}", rows.len(), rows[..rows.len().min(3)].join("\n  "));
    }
    assert!(wrong.is_empty() && counts["exact"] > 100_000);
}

#[test]
fn the_shortcut_for_fma_rounds_once() {
    let (fma, mut random) = (Operation::spelled("fma.rn.f32").unwrap(), fastrand::Rng::with_seed(1));
    // Just above a tie, which rounding twice takes for one; the same among subnormal numbers; a NaN.
    let hard = [
        [0x3f80_0800, 0x3f80_0800, 0x0d80_0000],
        [0x1a00_0001, 0x19ff_fffe, 0x0040_0001],
        [0x7fc0_0001, 0, 0],
    ];
    let any = std::iter::repeat_with(|| [0; 3].map(|_| u64::from(random.u32(..))));
    for inputs in hard.into_iter().chain(any.take(5_000)) {
        let (lanes, mut output) = (inputs.map(|bits| [bits; 32]), [[0; 32]]);
        fma.apply_to_lanes(&lanes.each_ref(), u32::MAX, &mut output);
        assert_eq!(output[0][31], fma.apply(&inputs)[0], "{inputs:x?}");
    }
}
