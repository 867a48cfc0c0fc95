//! Dominators and post-dominators.

use ptxt::analysis::{Dominators, PostDominators};

use super::kernel;
use crate::{HEADER, body, find, lower};

#[test]
fn a_diamond_with_an_endless_loop_beside_it() {
    let code = "setp.eq.u32 %p1, %n, 0; @%p1 bra RIGHT;
        not.b32 %r1, %n; bra JOIN;
        RIGHT: neg.s32 %r1, %n; @%p1 bra JOIN;
        SPIN: abs.s32 %r2, %n; bra SPIN;
        JOIN: st.u32 [%out], %r1;";
    let module = lower(&format!("{HEADER}{}", kernel("", code)));
    let body = body(&module);
    let block = |opcode| body.at(find(module.cx(), body, opcode)).parent().unwrap().handle();
    let blocks @ [top, left, right, spin, join] = ["setp", "not", "neg", "abs", "st"].map(block);

    let (before, after) = (Dominators::of(body), PostDominators::of(body));
    assert_eq!(blocks.map(|it| before.immediate(it)), [None, Some(top), Some(top), Some(right), Some(top)]);
    assert_eq!(blocks.map(|it| after.immediate(it)), [Some(join), Some(join), Some(join), None, None]);
    assert!(before.dominates(top, spin) && before.dominates(left, left) && !before.dominates(left, join));
    assert!(
        after.post_dominates(join, top)
            && !after.post_dominates(left, top)
            && !after.post_dominates(join, spin)
    );
}

#[test]
#[should_panic = "dominance is among blocks"]
fn a_nested_region_gets_no_wrong_answer() {
    let module = crate::module(".func f(.reg .pred p) { @p membar.gl; }");
    let body = crate::body(&module);
    let arm = body.nodes().find_map(|node| node.regions().next()).unwrap();
    ptxt::analysis::Dominators::of(body).dominates(body.root(), arm.handle());
}
