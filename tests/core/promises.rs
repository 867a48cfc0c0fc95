//! `.uni` and `ldu` survive a change only where they are still known to hold.

use ptxt::ir::{Changed, FuncBody, Operand, Type};
use ptxt::isa::SpecialReg;
use ptxt::passes::{Pass, Pipeline};
use ptxt::{Context, Module};

use crate::{HEADER, lift, module, run_passes};

fn block_to_thread(cx: &Context, body: &mut FuncBody) -> Changed {
    body.rewrite(cx, |b, node| {
        let is_block = b.at(node).special_read(cx) == Some((SpecialReg::CtaId, Some(0)));
        is_block
            .then(|| b.value("mov.u32", Type::B32, [Operand::from(SpecialReg::Tid).select(".x")]).unwrap())
    })
}

/// The text after that pass, which is the same in a pipeline, outside one, and on the direct way from text to text.
fn changed(items: &str) -> String {
    let pipeline = Pipeline::new().then(Pass::on_bodies("block-to-thread", block_to_thread));
    let [mut inside, mut outside] = [(); 2].map(|()| module(items));
    pipeline.run(&mut inside).unwrap();
    outside.for_each_body(block_to_thread);
    let direct = ptxt::transform_ptx(Default::default(), &format!("{HEADER}{items}"), &pipeline).unwrap();
    let texts = [&inside, &outside].map(|it: &Module| it.lift_to_ptx().unwrap());
    assert_eq!(texts, [direct.to_string(), direct.to_string()]);
    lift(&inside)
}

fn kernel(code: &str) -> String {
    format!(
        ".entry k(.param .u64 out, .param .u32 n) {{
            .reg .b32 x, y; .reg .b64 a, b; .reg .pred p, q;
            ld.param.u64 a, [out]; ld.param.u32 y, [n]; mov.u32 x, %ctaid.x; add.u32 x, x, 1;
            setp.eq.u32 p, x, 2; setp.eq.u32 q, y, 2; cvt.u64.u32 b, x; add.u64 b, b, a;
            {code}
        }}"
    )
}

#[test]
fn a_promise_about_a_value_that_changed_goes_and_the_others_stay() {
    for (code, promise) in [
        ("@{p} bra.uni L; st.global.u32 [a], x; st.global.u32 [a+4], x; L: ret;", "bra.uni"),
        ("L: st.volatile.global.u32 [a], x; @{p} bra.uni L;", "bra.uni"),
        ("T: .branchtargets L, M; brx.idx.uni {x}, T; L: st.global.u32 [a], x; M: ret;", "brx.idx.uni"),
        ("@{p} call.uni f;", "call.uni f"),
        ("P: .callprototype _ (); call.uni {b}, (), P;", "call.uni"),
        ("ldu.global.u32 y, [{b}]; st.global.u32 [a], y;", "ldu"),
    ] {
        let with = |p, x, b| {
            let code = code.replace("{p}", p).replace("{x}", x).replace("{b}", b);
            changed(&format!(".func f() {{ ret; }} {}", kernel(&code)))
        };
        let is_promised = |text: &str| {
            let is_guarded = |line: &&str| line.starts_with('@') || !code.contains('@');
            text.lines().filter(is_guarded).any(|line| line.contains(promise))
        };
        let (broken, whole) = (with("p", "x", "b"), with("q", "y", "a"));
        assert!(!is_promised(&broken), "{broken}");
        assert!(is_promised(&whole), "{whole}");
    }
}

const CALLEE: &str = "(.reg .b32 x) { .reg .pred p; setp.eq.u32 p, x, 2; @p ret.uni; trap; }";

#[test]
fn a_change_reaches_callees_and_callers_but_no_other_function() {
    let text = changed(&format!(
        ".func called{CALLEE} .visible .func apart{CALLEE} {}",
        kernel("call called, (x);")
    ));
    let (called, apart) = text.split_once("apart").unwrap();
    assert!(!called.contains("ret.uni") && apart.contains("@p ret.uni"), "{text}");

    let text = changed(
        ".func (.reg .b32 x) index() { mov.u32 x, %ctaid.x; }
        .entry k() { .reg .b32 x; .reg .pred p; call (x), index; setp.eq.u32 p, x, 2; @p bra.uni L; trap; L: ret; }",
    );
    assert!(!text.contains("@p bra.uni"), "{text}");
}

#[test]
fn built_in_passes_keep_a_promise_that_cannot_be_proved() {
    let code = "mov.u32 x, %tid.x; setp.lt.u32 p, x, 32; @p bra.uni L; st.global.u32 [a], x; st.global.u32 [a+4], y; L: ret;";
    let mut optimized = module(&kernel(code));
    Pipeline::optimizing().run(&mut optimized).unwrap();
    run_passes(&mut optimized, "strip-debug");
    assert!(lift(&optimized).contains("@p bra.uni"), "{}", lift(&optimized));
}
