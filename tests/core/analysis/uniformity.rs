//! Uniformity, and its causes.

use ptxt::Module;
use ptxt::analysis::{Cause, LaunchBounds, Uniform, Uniformity};
use ptxt::ir::{Changed, NodeKind, Position, Type};
use ptxt::isa::SpecialReg;

use super::{assert_says, kernel};
use crate::{body, find, module};

fn analyse(module: &Module) -> Uniformity {
    let def = module.funcs().last().unwrap().1;
    Uniformity::of(module.cx(), def, &LaunchBounds::of(def))
}

/// Expects how uniform an instruction's result is, or else the threads that get to it together.
#[track_caller]
fn assert_uniform(directives: &str, code: &str) {
    assert_says(&kernel(directives, code), analyse, |uniformity, module, node| {
        node.opcode(module.cx())?;
        let arrival = uniformity.divergence_before(node.handle()).map_or(Uniform::InBlock, |it| it.uniform);
        Some(format!("{:?}", node.outputs().first().map_or(arrival, |&result| uniformity.of_value(result))))
    });
}

#[test]
fn the_shape_of_the_block_decides_what_a_warp_shares() {
    let code = "mov.u32 %r1, %tid.y;        //= ROW
        shr.u32 %r2, %t, 5;                 //= ROW
        shr.u32 %r2, %t, 4;                 //= HALF
        mov.u32 %r3, %ctaid.x;              //= InBlock
        mov.u32 %r4, %ntid.x; mad.lo.s32 %r5, %r3, %r4, %t;
        and.b32 %r6, %r5, -32;              //= WARP
        add.s32 %r7, %t, %n;
        shr.u32 %r8, %r7, 5;                //= Nowhere";
    let with = |row, half, warp| code.replace("ROW", row).replace("HALF", half).replace("WARP", warp);
    assert_uniform(".reqntid 64, 2", &with("InWarp", "Nowhere", "InWarp"));
    assert_uniform(".reqntid 48, 2", &with("Nowhere", "Nowhere", "Nowhere"));
    assert_uniform("", &with("Nowhere", "Nowhere", "Nowhere"));
}

#[test]
fn arithmetic_that_keeps_the_lanes_together_is_followed() {
    assert_uniform(
        ".reqntid 384",
        "div.u32 %r1, %t, 96;               //= InWarp
        div.u32 %r1, %t, 48;                //= Nowhere
        rem.u32 %r2, %t, 96;
        setp.gt.s32 %p1, 64, %r2;           //= InWarp
        setp.ge.s32 %p1, 64, %r2;           //= Nowhere
        sub.s32 %r3, 383, %t;
        bfe.u32 %r4, %r3, 5, 2;             //= InWarp
        sub.s32 %r3, 384, %t;
        bfe.u32 %r4, %r3, 5, 2;             //= Nowhere
        mad.wide.u32 %d1, %t, 4, 128;
        shr.u64 %d2, %d1, 7;                //= InWarp
        shr.u64 %d2, %d1, 6;                //= Nowhere",
    );
    let code = "mov.u32 %r1, %tid.y; mov.u32 %r2, %ntid.x; mad.lo.s32 %r3, %r1, %r2, %t;
        shr.u32 %r4, %r3, 5;                //= WARP";
    assert_uniform(".reqntid 16, 16", &code.replace("WARP", "InWarp"));
    assert_uniform(".reqntid 16, 3, 2", &code.replace("WARP", "Nowhere"));
}

#[test]
fn a_negated_predicate_is_as_divergent_as_itself() {
    assert_uniform(
        "",
        "setp.lt.u32 %p1, %t, 3; setp.eq.u32 %p2, %n, 0;
        and.pred %p3, !%p1, %p2;    //= Nowhere
        or.pred %p3, %p2, !%p1;     //= Nowhere
        not.pred %p3, !%p1;         //= Nowhere
        and.pred %p3, !%p2, %p2;    //= InBlock",
    );
}

#[test]
fn loads_and_collectives_are_as_uniform_as_their_meaning() {
    assert_uniform(
        "",
        ".local .u32 own;
        ld.global.nc.u32 %r1, [%in];                //= InBlock
        ld.global.u32 %r1, [%in];                   //= InBlockUnlessRacing
        ld.u32 %r1, [%in];                          //= Nowhere
        ld.volatile.shared.u32 %r1, [tile];         //= InWarp
        ld.local.u32 %r1, [own];                    //= Nowhere
        atom.global.add.u32 %r1, [%out], 1;         //= Nowhere
        shfl.sync.idx.b32 %r2, %r1, 0, 31, -1;      //= InWarp
        shfl.sync.idx.b32 %r2, %r1, 0, 0x101f, -1;  //= Nowhere
        setp.eq.u32 %p1, %t, %n;
        vote.sync.ballot.b32 %r3, %p1, -1;          //= InWarp
        vote.sync.ballot.b32 %r3, %p1, %r1;         //= Nowhere
        bar.red.popc.u32 %r4, 0, %p1;               //= InBlock",
    );
}

#[test]
fn control_makes_values_divergent_where_threads_meet() {
    assert_uniform(
        "",
        "setp.lt.u32 %p1, %t, 5; setp.lt.u32 %p2, %n, 5;
        mov.u32 %r1, 1; mov.u32 %r2, 1; @%p1 mov.u32 %r1, 2; @%p2 mov.u32 %r2, 2;
        mov.u32 %r3, %r1;                   //= Nowhere
        mov.u32 %r3, %r2;                   //= InBlock
        bar.sync 0;                         //= InBlock
        mov.u32 %r4, 0;
        A: setp.ge.u32 %p3, %r4, %t; @%p3 bra B;
        add.s32 %r4, %r4, 1;                //= InBlock
        bar.sync 0;                         //= Nowhere
        bra A;
        B: mov.u32 %r5, %r4;                //= Nowhere
        bar.sync 0;                         //= InBlock
        @%p1 trap;
        bar.sync 0;                         //= InBlock
        mov.u32 %r6, 0;
        C: bar.sync 0;                      //= Nowhere
        @%p1 exit;
        add.s32 %r6, %r6, 1; setp.lt.u32 %p4, %r6, %n; @%p4 bra C;
        mov.u32 %r7, %r6;                   //= InBlock",
    );
}

#[test]
fn threads_that_enter_a_loop_at_different_places_are_out_of_step() {
    let code = "mov.u32 %r1, 0; setp.lt.u32 %p1, ENTRY, 5; @%p1 bra B;
        A: add.s32 %r1, %r1, 1;
        B: add.s32 %r1, %r1, 2;             //= RESULT
        setp.lt.u32 %p2, %r1, %n; @%p2 bra A;";
    assert_uniform("", &code.replace("ENTRY", "%t").replace("RESULT", "Nowhere"));
    assert_uniform("", &code.replace("ENTRY", "%n").replace("RESULT", "InBlock"));
}

#[test]
fn code_on_the_way_out_of_a_loop_sees_all_rounds() {
    let code = "mov.u32 %r1, 0; A: setp.eq.u32 %p1, %r1, %t; @%p1 exit; add.s32 %r1, %r1, 1; bra A;";
    let mut module = module(&kernel("", code));
    module.for_each_body(|cx, body| {
        let counter = body.at(find(cx, body, "add")).inputs()[0];
        let exit = body.nodes().find(|node| matches!(node.kind(), NodeKind::Exit(_))).unwrap().handle();
        body.builder(cx, Position::Before(exit))
            .value("not.b32", Type::B32, [counter])
            .map(|_| Changed::Yes)
            .unwrap()
    });
    let (uniformity, body) = (analyse(&module), body(&module));
    let (inside, leaving) = (find(module.cx(), body, "add"), find(module.cx(), body, "not"));
    let counter = body.at(leaving).inputs()[0];
    assert_eq!(
        [inside, leaving].map(|node| uniformity.at(counter, node)),
        [Uniform::InBlock, Uniform::Nowhere]
    );
}

#[test]
fn a_divergent_value_is_explained_back_to_its_source() {
    let code =
        "mov.u32 %r1, 0; A: add.s32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, %t; @%p1 bra A; not.b32 %r2, %r1;";
    let module = module(&kernel("", code));
    let result = body(&module).at(find(module.cx(), body(&module), "not")).outputs()[0];
    let causes: Vec<_> = analyse(&module).explain(body(&module), result).map(|it| it.1).collect();
    assert!(
        matches!(
            causes[..],
            [Cause::Operand(_), Cause::LoopExit(_), Cause::Operand(_), Cause::Register(SpecialReg::Tid)]
        ),
        "{causes:?}"
    );
}

#[test]
fn a_sign_that_differs_between_lanes_fills_the_register() {
    assert_uniform(
        "",
        "ld.local.u8 %r1, [%out];
        cvt.u8.u32 %r2, %r1;
        shr.u32 %r3, %r2, 8;        //= InBlock
        cvt.s8.u32 %r2, %r1;
        shr.u32 %r3, %r2, 8;        //= Nowhere",
    );
}
