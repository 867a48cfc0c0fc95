//! What the author of a pass gets wrong easily either works, or fails at once.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ptxt::ir::{Changed, FuncBody, Operand, Position, Use};
use ptxt::isa::{BasicOp, ScalarType, SpecialReg};

use crate::{assert_assembles, assert_matches, body, body_mut, find, lift, module};

#[test]
fn a_handle_of_another_function_is_refused() {
    let code = "(.reg .b32 x) { not.b32 x, x; brev.b32 x, x; }";
    let module = module(&format!(".func first{code} .func second{code}"));
    let (cx, first) = (module.cx(), module.funcs().next().unwrap().1.body().unwrap());
    let (foreign, own) = (find(cx, first, "not"), find(cx, body(&module), "brev"));
    let value = first.at(foreign).outputs()[0];
    let misuses: [&dyn Fn(&mut FuncBody); 6] = [
        &|body| _ = body.builder(cx, Position::Before(own)).copy(foreign),
        &|body| _ = body.builder(cx, Position::Before(own)).expr(BasicOp::Not, ScalarType::B32, [value]),
        &|body| _ = body.builder(cx, Position::End(first.root())),
        &|body| _ = body.set_use(Use::NodeInput(own, 0), value),
        &|body| body.remove(foreign),
        &|body| _ = body.at(value).ty(),
    ];
    for misuse in misuses {
        let panic = catch_unwind(AssertUnwindSafe(|| misuse(&mut body(&module).clone()))).unwrap_err();
        assert!(panic.downcast_ref::<&str>().unwrap().contains("another function"));
    }
    // A clone has the same handles.
    first.clone().remove(foreign);
}

fn sums_of_names() -> String {
    let mut module =
        module(".shared .b32 tile[4]; .func f(.reg .b64 x, .reg .b32 y) { ld.shared.b32 y, [tile]; }");
    let tile = module.vars().next().unwrap().0;
    let (cx, body) = body_mut(&mut module);
    let (load, &[x, y]) = (find(&cx, body, "ld"), body.at(body.root()).inputs()) else { unreachable!() };
    let name = body.at(load).inputs()[0];
    let mut b = body.builder(&cx, Position::Before(load));
    b.expr(BasicOp::Add, ScalarType::U64, [name, x]);
    b.expr(BasicOp::Add, ScalarType::U32, [y, name]);
    b.expr(BasicOp::Sub, ScalarType::U64, [Operand::from(tile), 4.into()]);
    lift(&module)
}

#[test]
fn the_name_of_a_variable_stands_for_its_address() {
    let expected = "check: $(a=%\\w+), tile;\nnextln: add.s64 $(=%\\w+), $a, x;
        nextln: mov.b32 $(b=%\\w+), tile;\nnextln: add.s32 $(=%\\w+), y, $b;\nnextln: tile;\nnextln: sub.s64";
    assert_matches(&sums_of_names(), expected);
}

const READS: &str = ".entry k(.param .u64 out) {
    .reg .b32 r<4>; .reg .b64 a, w; .reg .v4 .b32 v;
    ld.param.u64 a, [out];
    cvt.u64.u32 w, %ctaid.y;
    cvt.u32.u16 r0, %ctaid.y;
    mov.v4.u32 {r0, r1, r2, r3}, %ctaid;
    mov.v4.u32 v, %ctaid;
    mov.b64 w, {%tid.x, %ctaid.y};
    st.global.v2.u32 [a], {%laneid, %ctaid.y};
    mov.u32 r0, %ctaid.y;
}";

fn with_second_block_index_of_seven(reg: SpecialReg) -> (Changed, String) {
    let mut module = module(READS);
    let changed = module.for_each_body(|cx, body| {
        body.rewrite(cx, |b, node| {
            let is_copy = b.at(node).opcode(cx)?.spelling().ends_with("32")
                && b.at(node).special_reads(cx).count() == 1;
            (is_copy && b.at(node).special_read(cx)? == (reg, Some(1)))
                .then(|| b.int(ScalarType::B32.into(), 7))
        })
    });
    (changed, lift(&module))
}

#[test]
fn no_read_of_a_special_register_is_missed() {
    let original = module(READS);
    let reads_it = |node: &ptxt::ir::At<'_, _>| {
        ptxt::ir::At::special_reads(*node, original.cx()).any(|read| read == (SpecialReg::CtaId, Some(1)))
    };
    assert_eq!(body(&original).nodes().filter(reads_it).count(), 7);

    let (changed, text) = with_second_block_index_of_seven(SpecialReg::CtaId);
    assert!(changed == Changed::Yes && !text.contains("%ctaid.y") && !text.contains("%ctaid;"), "{text}");
    assert_eq!((text.matches("%ctaid.z").count(), text.matches(" 7").count()), (2, 6), "{text}");
    assert_eq!(with_second_block_index_of_seven(SpecialReg::NTid), (Changed::No, lift(&original)));
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_what_is_built_from_names_and_special_registers() {
    assert_assembles(&sums_of_names());
    assert_assembles(&with_second_block_index_of_seven(SpecialReg::CtaId).1);
}
