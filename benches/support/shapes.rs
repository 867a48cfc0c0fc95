//! One function of a given number of blocks, in each shape that is hard on some stage.

use std::fmt::Write;

/// Writes about this many blocks.
pub type Shape = fn(&mut String, usize);

pub const SHAPES: [(&str, Shape); 10] = [
    ("diamonds in a row", diamonds),
    ("early exits with live values", early_exits),
    ("exits out of loops", loop_exits),
    ("loops in a row", loops),
    ("irreducible loops in a row", irreducible_loops),
    ("one jump table", jump_table),
    ("sibling scopes", sibling_scopes),
    ("a jump table that falls through", falling_table),
    ("early exits to a ladder", ladder),
    ("nested conditions", nested_conditions),
];

macro_rules! emit {
    ($out:expr, $($format:tt)*) => { writeln!($out, $($format)*).expect("a string takes any text") };
}

pub fn kernel(shape: Shape, blocks: usize) -> String {
    let mut out = String::new();
    emit!(out, ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry shape(.param .u64 data)\n{{");
    emit!(out, ".reg .pred %p<2>;\n.reg .b32 %r<5>;\n.reg .b32 %t<{}>;\n.reg .b64 %rd<2>;", blocks + 1);
    emit!(out, "ld.param.u64 %rd1, [data];\nld.v4.u32 {{%r1, %r2, %r3, %r4}}, [%rd1];");
    shape(&mut out, blocks);
    emit!(out, "done:\nst.v4.u32 [%rd1], {{%r1, %r2, %r3, %r4}};\nret;\n}}");
    out
}

fn diamonds(out: &mut String, blocks: usize) {
    for i in 0..blocks / 3 {
        emit!(out, "setp.lt.u32 %p1, %r1, {i};\n@%p1 bra else{i};\nadd.u32 %t{i}, %r1, 1;\nbra.uni join{i};");
        emit!(out, "else{i}:\nsub.u32 %t{i}, %r1, %r2;\njoin{i}:\nxor.b32 %r1, %t{i}, %r3;");
    }
}

fn early_exits(out: &mut String, blocks: usize) {
    for i in 0..blocks {
        emit!(out, "add.u32 %r1, %r1, %r2;\nxor.b32 %r2, %r2, %r3;\nadd.u32 %r3, %r3, %r4;");
        emit!(out, "setp.eq.u32 %p1, %r1, {i};\n@%p1 bra done;");
    }
}

fn loop_exits(out: &mut String, blocks: usize) {
    for i in 0..blocks / 2 {
        emit!(out, "again{i}:\nadd.u32 %r1, %r1, %r2;\nsetp.eq.u32 %p1, %r1, {i};\n@%p1 bra done;");
        emit!(out, "add.u32 %r2, %r2, 1;\nsetp.lt.u32 %p1, %r2, %r3;\n@%p1 bra again{i};");
    }
}

fn loops(out: &mut String, blocks: usize) {
    for i in 0..blocks / 2 {
        emit!(out, "mov.u32 %t{i}, 0;\nagain{i}:\nadd.u32 %r1, %r1, %t{i};\nadd.u32 %t{i}, %t{i}, 1;");
        emit!(out, "setp.lt.u32 %p1, %t{i}, %r2;\n@%p1 bra again{i};");
    }
}

fn irreducible_loops(out: &mut String, blocks: usize) {
    for i in 0..blocks / 3 {
        emit!(out, "setp.lt.u32 %p1, %r1, {i};\n@%p1 bra odd{i};\neven{i}:\nadd.u32 %r1, %r1, 3;");
        emit!(out, "odd{i}:\nshr.u32 %r1, %r1, 1;\nsetp.gt.u32 %p1, %r1, %r2;\n@%p1 bra even{i};");
    }
}

fn table(out: &mut String, cases: usize, ending: &str) {
    let labels: Vec<_> = (0..cases).map(|i| format!("case{i}")).collect();
    emit!(out, "cases: .branchtargets {};\nbrx.idx %r4, cases;", labels.join(", "));
    (0..cases).for_each(|i| emit!(out, "case{i}:\nadd.u32 %r1, %r1, {i};{ending}"));
}

fn jump_table(out: &mut String, blocks: usize) {
    table(out, blocks, "\nbra.uni done;");
}

fn falling_table(out: &mut String, blocks: usize) {
    table(out, blocks, "");
}

fn sibling_scopes(out: &mut String, blocks: usize) {
    for _ in 0..blocks / 2 {
        emit!(out, "{{\n.reg .pred busy;\n.reg .b32 seen;\nspin:\nld.volatile.u32 seen, [%rd1];");
        emit!(out, "setp.eq.u32 busy, seen, %r2;\n@busy bra spin;\nadd.u32 %r1, %r1, seen;\n}}");
    }
}

/// As C code cleans up after a failure: each exit enters the ladder one rung higher.
fn ladder(out: &mut String, blocks: usize) {
    (0..blocks / 2).for_each(|i| {
        emit!(
            out,
            "add.u32 %r1, %r1, %r2;\nsetp.eq.u32 %p1, %r1, {i};\n@%p1 bra undo{i};\nadd.u32 %r2, %r2, 1;"
        )
    });
    emit!(out, "bra.uni done;");
    (0..blocks / 2).rev().for_each(|i| emit!(out, "undo{}:\nsub.u32 %r1, %r1, {i};", (i + 1) % (blocks / 2)));
}

fn nested_conditions(out: &mut String, blocks: usize) {
    (0..blocks / 2)
        .for_each(|i| emit!(out, "add.u32 %r1, %r1, %r2;\nsetp.eq.u32 %p1, %r1, {i};\n@%p1 bra end{i};"));
    (0..blocks / 2).rev().for_each(|i| emit!(out, "end{i}:\nxor.b32 %r1, %r1, {i};"));
}

/// Loops nested `depth` deep, each with a counter of its own.
pub fn nested_loops(out: &mut String, depth: usize) {
    (0..depth).for_each(|i| emit!(out, "mov.u32 %t{i}, 0;\nagain{i}:\nadd.u32 %r1, %r1, %t{i};"));
    (0..depth).rev().for_each(|i| {
        emit!(out, "add.u32 %t{i}, %t{i}, 1;\nsetp.lt.u32 %p1, %t{i}, %r2;\n@%p1 bra again{i};")
    });
}
