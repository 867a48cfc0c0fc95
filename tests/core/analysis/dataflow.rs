//! The public solver, through the known-bits example and the smallest analyses that run on it.

#[expect(dead_code, reason = "its `main` is not run")]
#[path = "../../../examples/known-bits.rs"]
mod known_bits;

use ptxt::Module;
use ptxt::analysis::{Constants, LiveCode, cost, dataflow};
use ptxt::ir::{At, Node};

use super::{assert_says, kernel};
use crate::{HEADER, body};
use known_bits::{Bits, KnownBits};

const LOOPS: &str = "and.b32 %r1, %t, 0xf0; mov.u32 %r2, 64; mov.u32 %r3, 64;
    A: mov.u32 %r4, %r1;                //= 3
    mov.u32 %r4, %r3;                   //= 1
    B: mov.u32 %r3, %r2; add.s32 %r2, %r2, 2; setp.lt.u32 %p1, %r2, %n; @%p1 bra B;
    add.s32 %r1, %r1, 8; setp.lt.u32 %p2, %r1, %n; @%p2 bra A;
    mov.u32 %r4, %r1;                   //= 3";

#[test]
fn the_example_finds_the_low_zeros_of_what_loops_carry() {
    let analyse = |module: &Module| dataflow::forward(body(module), &mut KnownBits(module.cx()));
    assert_says(&kernel("", LOOPS), analyse, |facts, _, node| {
        Some(facts[*node.outputs().first()?].0.trailing_zeros().to_string())
    });
    assert!(include_str!("../../../examples/known-bits.rs").lines().count() <= 40);
}

#[test]
fn the_solver_follows_jumps_between_blocks() {
    let module =
        Module::lower_from_ptx(Default::default(), &format!("{HEADER}{}", kernel("", LOOPS))).unwrap();
    let body = body(&module);
    let facts = dataflow::forward(body, &mut KnownBits(module.cx()));
    let last = body.nodes().filter_map(|node| node.expr(module.cx())).last().unwrap();
    assert!(!body.is_structured());
    assert_eq!(facts[last.result()], Bits(!7, !0));

    let live = LiveCode::of(module.cx(), body);
    let is_dead = |node: &At<'_, Node>| !live.is_live_node(node.handle());
    assert!(live.is_live_value(last.args()[0]) && !live.is_live_value(last.result()));
    assert!(body.nodes().filter(is_dead).all(|node| node.opcode(module.cx()).is_some()));
}

#[test]
fn constants_ignore_the_edges_that_cannot_be_taken() {
    let code = "mov.u32 %r1, 1; mov.u32 %r2, 0;
        A: setp.ne.u32 %p1, %r1, 1; @%p1 mov.u32 %r1, 2;
        add.s32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, %n; @%p2 bra A;
        mov.u32 %r3, %r1;                   //= Some(1)
        mov.u32 %r3, %r2;                   //= None
        mov.u32 %r4, 0;
        B: add.s32 %r4, %r4, 7; setp.lt.u32 %p3, %r4, 5; @%p3 bra B;
        mov.u32 %r3, %r4;                   //= Some(7)
        mov.u32 %r4, 0; mov.u32 %r5, 0;
        C: setp.eq.u32 %p4, %r4, 9; @%p4 mov.u32 %r5, 1;
        add.s32 %r4, %r4, 1; setp.lt.u32 %p5, %r4, 20; @%p5 bra C;
        mov.u32 %r3, %r5;                   //= None";
    let analyse = |module: &Module| Constants::of(module.cx(), body(module));
    assert_says(&kernel("", code), analyse, |constants, _, node| {
        Some(format!("{:?}", constants.of_value(*node.outputs().first()?)))
    });
}

#[test]
fn a_change_gets_through_any_number_of_iterations() {
    let start: String = (0..=100).map(|index| format!("mov.u32 %s{index}, 0;")).collect();
    let shift: String = (0..100).map(|index| format!("mov.u32 %s{index}, %s{};", index + 1)).collect();
    let code = format!(
        ".reg .b32 %s<101>; {start} mov.u32 %r1, 5;
        A: {shift} mov.u32 %s100, %t; mul.lo.s32 %r1, %r1, 1; setp.eq.u32 %p1, %n, 0; @%p1 bra A;
        mov.u32 %r2, %s0;                   //= None
        mov.u32 %r2, %r1;                   //= Some(5)"
    );
    let analyse = |module: &Module| Constants::of(module.cx(), body(module));
    assert_says(&kernel("", &code), analyse, |constants, _, node| {
        Some(format!("{:?}", constants.of_value(*node.outputs().first()?)))
    });
}

#[test]
fn a_cycle_that_no_effect_needs_is_dead() {
    let code = "mov.u32 %r1, 0; mov.u32 %r2, 0;
        A: add.s32 %r1, %r1, 3;             //= false
        setp.eq.u32 %p1, %r2, 4;            //= false
        @%p1 add.s32 %r1, %r1, 1;           //= false
        setp.eq.u32 %p2, %r2, 5;            //= true
        @%p2 st.global.u32 [%out], 0;       //= true
        add.s32 %r2, %r2, 1;                //= true
        setp.lt.u32 %p3, %r2, %n; @%p3 bra A;";
    let analyse = |module: &Module| LiveCode::of(module.cx(), body(module));
    assert_says(&kernel("", code), analyse, |live, _, node| {
        Some(live.is_live_node(node.handle()).to_string())
    });
}

#[test]
fn a_division_costs_by_its_precision() {
    let code = ".reg .f32 %f;
        div.approx.f32 %f, %f, %f;          //= 1
        div.full.f32 %f, %f, %f;            //= 8
        div.rn.f32 %f, %f, %f;              //= 16
        rem.u32 %r1, %t, %n;                //= 16
        mov.u32 %r2, %r1;                   //= 0";
    assert_says(
        &kernel("", code),
        |_| (),
        |(), module, node| Some(cost::of_node(module.cx(), node).to_string()),
    );
}
