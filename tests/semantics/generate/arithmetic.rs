//! Statements that only compute: single instructions, algebraic identities, and what only looks like one.

use super::writer::{Ty, Value, Writer};

/// One instruction each, of 16, 32 or 64 bits, with one result.
const ANY_WIDTH: &[&str] = &[
    "<add|sub>.<s|u>~ =x, $x1, ?x2",
    "<add|sub>.s~ =x, ?x1, ?x2",
    "mul.<lo|lo|hi>.<s|u>~ =x, $x1, ?x2",
    "mad.<lo|lo|hi>.<s|u>~ =x, $x1, ?x2, ?x3",
    "<and|or|xor>.b~ =x, ?x1, ?x2",
    "<min|max>.<s|u>~ =x, $x1, ?x2",
    "<neg.s|abs.s|not.b|cnot.b|mov.b>~ =x, ?x1",
    "<shl.b|shr.u|shr.s>~ =x, ?x1, <#s|#s|$i|$r9>",
    "<div|rem>.<s|u>~ =x, $x1, #v",
    "<div|rem>.u~ =x, $x1, #w",
    "mul.lo.s~ =x, $x1, #w",
    "and.b~ =x, $x1, #m",
    "selp.b~ =x, ?x1, ?x2, $p1",
    "sad.<s|u>~ =x, $x1, $x2, ?x3",
    "cvt.<s|u>~.<s|u><8|16|32> =x, $r9",
    "cvt.<s|u><8|16|32>.<s|u>~ =r, $x1",
    "cvt.<s|u>64.<s|u>~ =l, $x1",
    "setp.<eq|ne|lt|le|gt|ge>.<s|u>~ =p, ?x1, ?x2",
    "setp.<lo|ls|hi|hs>.<and|or|xor>.u~ =p, $x1, ?x2, <|!>$p1",
    "set.<eq|lt|ge>.u32.<s|u>~ =r, $x1, ?x2",
];

/// The same, of 32 bits or of their own widths.
const FIXED_WIDTH: &[&str] = &[
    "<and|or|xor>.pred =p, $p1, $p2",
    "<not|mov>.pred =p, $p1",
    "mov.pred =p, #p1",
    "mul.wide.<s|u>32 =l, $r1, ?r2",
    "mad.wide.<s|u>32 =l, $r1, ?r2, ?l3",
    "mul.wide.<s|u>16 =r, $h1, ?h2",
    "<add|sub>.sat.s32 =r, $r1, ?r2",
    "mul24.<lo|hi>.<s|u>32 =r, $r1, ?r2",
    "<div|rem>.<s|u>32 =r, <$r1|$i>, $n",
    "<popc.b|clz.b|bfind.u|bfind.s|brev.b>32 =r, ?r1",
    "<popc.b|clz.b|bfind.u>64 =r, $l1",
    "bfe.<s|u>32 =r, $r1, #s1, #s2",
    "bfe.<s|u>64 =l, $l1, #s1, #s2",
    "bfi.b32 =r, $r1, ?r2, #s1, #s2",
    "shf.<l|r>.<wrap|clamp>.b32 =r, $r1, ?r2, <#s|$i>",
    "prmt.b32 =r, $r1, ?r2, <0x3210|0x7654|0x5140|0x8880|$r3>",
    "lop3.b32 =r, $r1, ?r2, ?r3, <0x96|0xe8|0xf0|0x1a>",
    "slct.b32.s32 =r, ?r1, ?r2, $r3",
    "dp4a.<s|u>32.<s|u>32 =r, $r1, ?r2, ?r3",
    "cvt.sat.<s8|u8|s16|u16|u32>.s32 =r, $r1",
    "mov.b64 =l, {$r1, ?r2}",
    "mov.b32 =r, {$h1, $h2}",
    "mov.u32 =r, <%laneid|%tid.x|%tid.y|%ntid.x|%ntid.z|%ctaid.x|%nctaid.y|%lanemask_lt|WARP_SZ>",
];

/// Of 16, 32 or 64 bits. Most choices make something that must not be simplified as its neighbour may.
const IDENTITIES: &[&str] = &[
    "<add.s|sub.s|mul.lo.s|mul.hi.s|mul.hi.u|and.b|or.b|xor.b|min.s|min.u|max.s|max.u>~ =x, $x1, <0|1|-1|$x1>",
    "<sub.s|mul.lo.s|and.b|xor.b|min.u|max.s>~ =x, <0|1|-1>, $x1",
    "mad.lo.s~ =x, $x1, <0|1|-1|#w>, <0|?x2>",
    "<add|sub>.s~ =x1, $x2, ?x3; <add|sub>.s~ =x4, $x1, <?x3|?x3|$x2|#x5>",
    "<add|sub>.s~ =x1, ?x3, $x2; sub.s~ =x4, <$x2|?x3|#x5>, $x1",
    "<and|or|xor>.b~ =x1, $x2, ?x3; <and|or|xor>.b~ =x4, $x1, <?x3|$x2|#x5>",
    "<neg.s|not.b|abs.s>~ =x1, $x2; <neg.s|not.b|abs.s>~ =x3, $x1",
    "<neg.s|not.b>~ =x1, $x2; <add.s|sub.s|and.b|mul.lo.s>~ =x3, <$x2|$x4|1>, $x1",
    "<shl.b|shr.u|shr.s>~ =x1, $x2, #s1; <shl.b|shr.u|shr.s>~ =x3, $x1, <#s1|#s2>",
    "<shl.b|shr.u|shr.s>~ =x1, $x2, #s; and.b~ =x3, $x1, <#m|#w|#x4>",
    "and.b~ =x1, $x2, <#m|#x4>; <shl.b|shr.u|shr.s>~ =x3, $x1, #s",
    "shl.b~ =x1, $x2, #s; <or.b|add.s|xor.b>~ =x3, $x1, <1|3|#m>; <add.s|and.b>~ =x4, $x3, <1|#m>",
    "<add.s|mul.lo.s>~ =x1, $x2, #x3; <mul.lo.s|shl.b>~ =x4, $x1, <2|3|8>; <add|sub>.s~ =x5, $x4, ?x6",
    "mul.lo.s~ =x1, $x2, #v; <div|rem>.<s|u>~ =x3, $x1, #v",
    "div.<s|u>~ =x1, $x2, #v1; <div|rem>.<s|u>~ =x3, <$x1|$x2>, <#v1|#v2>",
    "div.<s|u>~ =x1, $x2, #v; mul.lo.s~ =x3, $x1, #v; sub.s~ =x4, $x2, $x3",
    "<and.b|shr.u|min.u|rem.u>~ =x1, $x2, <7|8|15>; <div|rem|min|max>.<s|u>~ =x3, $x1, <4|7|8|9|16>",
    "<and.b|shr.u|shr.s|min.u|min.s|max.s|rem.u|rem.s>~ =x1, $x2, <7|8>; setp.<lt|le|gt|ge|eq>.<s|u>~ =p, $x1, <0|-1|6|7|8>",
    "abs.s~ =x1, $x2; setp.<ge|lt>.s~ =p, $x1, 0",
    "<min|max>.<s|u>~ =x1, $x2, ?x3; <min|max>.<s|u>~ =x4, $x1, <?x3|#x5>",
    "<add|sub>.s~ =x1, $x2, <1|#x3>; setp.<eq|ne|lt|ge|gt>.<s|u>~ =p, $x1, <$x2|0|#x4>",
    "setp.<eq|ne|lt|le|gt|ge>.<s|u>~ =p, $x1, <$x1|0|-1|1|#w|#m>",
    "setp.<eq|ne|lt|ge>.<s|u>~ =p, $x1, ?x2; selp.b~ =x3, <$x1|?x2>, <$x1|?x2>, $p",
    "selp.b~ =x1, <1|-1|0|#x2>, <0|1>, $p1; setp.<eq|ne|gt>.s~ =p2, $x1, <0|1>",
    "selp.b~ =x1, ?x2, ?x3, $p1; <not|mov>.pred =p2, $p1; selp.b~ =x4, <$x1|?x5>, <$x1|?x2>, $p2",
    "setp.<lt|le|eq>.<s|u>~ =p1, $x1, ?x2; setp.<gt|ge|ne>.<s|u>~ =p2, $x1, <?x2|#x3>; <and|or|xor>.pred =p3, $p1, $p2",
    "cvt.<s|u>64.<s|u>~ =l9, $x1; <add.s|mul.lo.s|shr.u|shr.s|shl.b>64 =l8, $l9, <1|3|16>; cvt.u~.u64 =x2, $l8",
    "cvt.<s|u>16.<s|u>~ =h9, $x1; cvt.<s|u>~.<s|u><8|16> =x2, $h9",
    "or.b~ =x1, $x2, 1; and.b~ =x3, $x1, <255|32767>; <div|rem>.<s|u>~ =x4, ?x5, $x3",
];

/// Of their own widths.
const FIXED_IDENTITIES: &[&str] = &[
    "setp.<lt|eq|ge>.<s|u>32 =p1|=p2, $r1, ?r2; <and|or|xor>.pred =p3, $p2, <$p1|$p4>",
    "mov.pred =p1, #p2; <and|or|xor>.pred =p3, $p4, <$p1|$p4>",
    "mov.b64 =l, {$r1, $r2}; mov.b64 {=r3, =r4}, $l; sub.s32 =r5, $r3, $r4",
    "mov.b64 {=r1, =r2}, $l1; mov.b64 =l2, {<$r1|$r2>, <$r2|0>}",
    "mov.b32 {=h1, =h2}, ?r; sub.s16 =h3, $h1, $h2",
    "<add|sub>.s32 =r1, <$r2|$i>, <1|4|#r3>; cvt.<s64.s|u64.u>32 =l1, $r1; <shl.b|mul.lo.s>64 =l2, $l1, 2; add.s64 =l3, $l2, ?l4",
    "<add|sub>.s32 =r1, <$r2|$i>, <1|4|#r3>; mul.wide.<s|u>32 =l1, $r1, <4|-4|#r4>",
    "cvt.<s64.s|u64.u>32 =l1, <$r1|$i1>; cvt.<s64.s|u64.u>32 =l2, <$r2|$i2>; <add.s|sub.s|mul.lo.s|min.u|max.s>64 =l3, $l1, $l2",
    "cvt.<s64.s|u64.u>32 =l1, <$r1|$i1>; setp.<lt|ge|eq>.<s|u>64 =p, $l1, <0|31|#l2|0x80000000|0x100000000>",
    "cvt.<s64.s|u64.u>32 =l1, <$r1|$i1>; cvt.u64.u32 =l2, $n; <div|rem>.<s|u>64 =l3, <$l1|$l4>, $l2",
    "mul.wide.<s|u>32 =l1, <$r1|$i1>, <?r2|$i2>; shr.<s|u>64 =l2, $l1, <31|32|33>; cvt.u32.u64 =r3, $l2",
    "add.cc.u32 =r1, ?r2, ?r3; addc.u32 =r4, ?r5, ?r6; xor.b32 =r7, $r1, $r4",
    "sub.cc.u32 =r1, ?r2, ?r3; subc.cc.u32 =r4, ?r5, <0|?r6>; subc.u32 =r7, $r1, $r4",
    "add.cc.u64 =l1, $l2, <0|?l3>; xor.b64 =l4, $l1, ?l5; addc.cc.u64 =l6, $l4, 0; addc.u64 =l7, $l6, $l1",
    "mad.lo.cc.u32 =r1, $r2, ?r3, ?r4; madc.hi.cc.u32 =r5, $r2, ?r3, $r1; addc.u32 =r6, $r5, 0",
    "add.cc.u32 =r1, $r2, ?r3; addc.u32 =r4, 0, 0; add.cc.u32 =r5, $r2, <?r3|$r4>; addc.u32 =r6, $r5, $r4",
    "add.cc.u32 =r1, $r2, ?r3; @<|!>$p add.cc.u32 =r1, $r1, ?r4; addc.u32 =r5, $r1, 0",
    "{ .reg .v2 .b32 v; mov.b32 v.x, ?r1; mov.b32 v.y, $r2; @$p mov.b32 v.<x|y>, $r3; sub.s32 =r4, v.x, v.y; } mov.b32 =r5, $r4",
];

/// Of 32 or 64 bits. No `mul` lacks its rounding, which would let ptxas fuse it.
const FLOATS: &[&str] = &[
    "<add|sub|add.rn|sub.rn|mul.rn>.f~ =y, $y1, <?y2|?y2|$y1>",
    "<add|sub|mul|div>.<rn|rz|rm|rp>.f~ =y, ?y1, ?y2",
    "fma.<rn|rn|rz>.f~ =y, ?y1, ?y2, ?y3",
    "<neg|abs|sqrt.rn|rcp.rn|mov>.f~ =y, ?y1",
    "<min|max>.f~ =y, $y1, ?y2",
    "<add|mul>.rn.<ftz|sat>.f32 =f9, $f8, ?f7",
    "mul.rn.f~ =y1, $y2, ?y3; <add|sub|add.rn>.f~ =y4, $y1, ?y5",
    "<add|mul>.rn.f~ =y1, $y2, ?y3; <add|sub|mul|div>.rn.f~ =y4, $y1, <?y3|#y5>",
    "neg.f~ =y1, $y2; <add|sub|mul>.rn.f~ =y3, ?y4, $y1",
    "setp.<eq|ne|lt|le|gt|ge|equ|neu|ltu|geu|num|nan>.f~ =p1, $y1, <?y2|$y1>; not.pred =p2, $p1",
    "setp.<eq|lt|gt|neu>.f~ =p, $y1, ?y2; selp.f~ =y3, <$y1|?y2>, <$y1|?y2>, $p",
    "cvt.<rn|rz>.f~.<s|u>32 =y, <$r|$i>",
    "cvt.rn.f~.<s|u>32 =y, $r1; cvt.rzi.<s|u>32.f~ =r2, $y",
    "cvt.<rni|rzi|rmi|rpi>.<s|u>~.f~ =x, $y",
    "cvt.<rni|rzi>.f~.f~ =y, $y1",
    "cvt.rn.f32.f64 =f1, $d1; cvt.f64.f32 =d2, $f1",
    "cvt.f64.f32 =d1, $f1; mul.rn.f64 =d2, $d1, ?d3; cvt.rn.f32.f64 =f2, $d2",
    "mov.b~ =y, $x",
];

/// No register has the type `.bf16`, so these work on plain bits.
const BRAIN_FLOATS: &[&str] = &[
    "<add|sub|mul>.rn.bf16 =h, $h1, <$h2|$h1>",
    "fma.rn<|.relu>.bf16 =h, $h1, $h2, $h3",
    "<add.rn|mul.rn|min|max>.bf16x2 =r, $r1, $r2",
    "<neg|abs>.bf16 =h1, $h2; <min|max>.bf16 =h3, $h1, $h2",
    "cvt.<rn|rz>.bf16.f32 =h, $f1; cvt.f32.bf16 =f2, $h",
    "mov.b16 =h1, <0x3f80|0|0x8000|1>; <add|mul>.rn.bf16 =h2, <$h1|$h3>, $h1",
    "setp.<lt|eq|geu>.bf16 =p, $h1, $h2",
];

fn any_width(w: &mut Writer) -> u32 {
    w.one_of(&[16, 32, 32, 32, 64, 64])
}

/// Writes one of the templates, and lets later statements read its results and repeat it.
fn write_one(w: &mut Writer, templates: &[&str], bits: u32) {
    let template = w.one_of(templates);
    let mut instance = w.instance(template, bits);
    let made = w.expand(&mut instance);
    w.values.extend(made);
    w.history.push(instance);
}

pub fn instruction(w: &mut Writer) {
    let (templates, bits) = if w.one_in(3) { (FIXED_WIDTH, 32) } else { (ANY_WIDTH, any_width(w)) };
    write_one(w, templates, bits);
}

pub fn identity(w: &mut Writer) {
    let (templates, bits) = if w.one_in(3) { (FIXED_IDENTITIES, 32) } else { (IDENTITIES, any_width(w)) };
    write_one(w, templates, bits);
}

pub fn float(w: &mut Writer) {
    let bits = w.one_of(&[32, 32, 64]);
    write_one(w, FLOATS, bits);
}

pub fn brain_float(w: &mut Writer) {
    write_one(w, BRAIN_FLOATS, 32);
}

/// Writes an earlier template again: the same, with other opcodes, or with two inputs swapped.
pub fn repetition(w: &mut Writer) {
    if w.history.is_empty() {
        instruction(w);
    }
    let mut instance = w.recent(&w.history.clone());
    match (w.rng.u32(..4), instance.bindings.get("x1").cloned(), instance.bindings.get("x2").cloned()) {
        (0, ..) => instance.seed += 1,
        (1, Some(first), Some(second)) if second.name.starts_with('%') => {
            instance.bindings.extend([("x1".into(), second), ("x2".into(), first)]);
        }
        _ => {}
    }
    let made = w.expand(&mut instance);
    w.values.extend(made);
}

/// Changes a variable, which is what makes values meet where paths do.
pub fn assignment(w: &mut Writer) {
    let ty = w.one_of(&[Ty::R, Ty::R, Ty::R, Ty::R, Ty::L, Ty::H, Ty::P, Ty::F, Ty::D]);
    let (variable, other) = (w.variable(ty), w.variable(ty));
    let (name, t) = (ty.name(), ty.letter());
    let guard = w.one_of(&["", "", "", "@<|!>$p9 "]);
    let kind = w.rng.u32(..6);
    w.code(&match (kind, ty) {
        (0 | 1, _) => format!("{guard}mov{name} {variable}, ?{t}"),
        (2, _) => {
            format!("mov{name} ={t}, {variable}; mov{name} {variable}, {other}; mov{name} {other}, ${t}")
        }
        (_, Ty::P) => format!("{guard}<xor|and|or>.pred {variable}, {variable}, $p"),
        (_, Ty::F | Ty::D) => format!("{guard}<add|sub|mul.rn>{name} {variable}, {variable}, ?{t}"),
        _ => format!(
            "{guard}<add.s|add.s|sub.s|xor.b|mul.lo.s|max.s>{} {variable}, {variable}, ?{t}",
            &name[2..]
        ),
    });
}

/// Makes a small number out of small ones, as code that finds its element does.
pub fn index_arithmetic(w: &mut Writer) {
    let [a, b] = [(); 2].map(|()| index_below(w, 1000));
    let (most_a, most_b, k) = (a.max.unwrap(), b.max.unwrap(), w.one_of(&[1, 2, 3, 4, 5, 8, 16, 32, 33]));
    let (template, max) = match w.rng.u32(..8) {
        0 => (format!("add.s32 =r, {a}, {b}"), most_a + most_b),
        1 => (format!("mad.lo.s32 =r, {a}, {k}, {b}"), most_a * k + most_b),
        2 => (format!("mul.lo.s32 =r1, {a}, {b}; add.s32 =r2, $r1, {k}"), most_a * most_b + k),
        3 => (format!("shl.b32 =r1, {a}, 2; or.b32 =r2, $r1, {}", k % 4), most_a * 4 + k % 4),
        4 => (format!("div.<s|u>32 =r, {a}, {k}"), most_a / k),
        5 => (format!("sub.s32 =r, {most_a}, {a}"), most_a),
        6 => (format!("<div|rem>.<s|u>32 =r, {a}, $n"), most_a),
        _ => (format!("shr.<s|u>32 =r, {a}, {}", k % 6), most_a >> (k % 6)),
    };
    w.compute_index(&template, max);
    w.values.last_mut().unwrap().is_uniform = a.is_uniform && b.is_uniform;
}

/// A register that holds less than `limit`.
pub fn index_below(w: &mut Writer, limit: u32) -> Value {
    if let Some(index) = w.find(|value| value.max.is_some_and(|max| max < limit)).filter(|_| !w.one_in(3)) {
        return index;
    }
    let (mask, last) = ((1 << limit.ilog2()) - 1, limit - 1);
    match w.rng.u32(..4) {
        0 => w.compute_index(&format!("rem.u32 =r, <$r1|$i>, {limit}"), last),
        1 => w.compute_index(&format!("min.u32 =r, <$r1|$i>, {last}"), last),
        _ => w.compute_index(&format!("and.b32 =r, <$r1|$i>, {mask}"), mask),
    }
}
