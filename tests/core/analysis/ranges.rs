//! Ranges and loops.

use ptxt::analysis::{LaunchBounds, Loops, Ranges};
use ptxt::ir::Step;

use super::{assert_says, kernel};
use crate::{HEADER, body, find, lower, module};

/// Expects the range of an instruction's result, or the trip count of the loop that a branch closes.
#[track_caller]
fn assert_ranges(directives: &str, code: &str) {
    let analyse = |module: &ptxt::Module| {
        let (_, def) = module.funcs().last().unwrap();
        let ranges = Ranges::of(module.cx(), body(module), &LaunchBounds::of(def));
        (Loops::of(body(module), &ranges), ranges)
    };
    assert_says(&kernel(directives, code), analyse, |(loops, ranges), module, node| match node.tested() {
        Some(_) => {
            let around = std::iter::successors(Some(node), |node| node.parent()?.parent());
            around.filter_map(|node| loops.of_node(node.handle())).next().map(|it| it.trip_count.to_string())
        }
        None => {
            node.opcode(module.cx()).and(ranges.of_value(*node.outputs().first()?).map(|it| it.to_string()))
        }
    });
}

#[test]
fn no_variable_is_taken_to_be_aligned_beyond_a_kilobyte() {
    assert_ranges(
        "",
        ".shared .align 4096 .b8 page[4096];
        mov.u32 %r1, page;
        and.b32 %r2, %r1, 1023;             //= 0
        and.b32 %r2, %r1, 4095;             //= 0..=3072 by 1024",
    );
}

#[test]
fn arithmetic_starts_from_the_launch_and_from_alignment() {
    assert_ranges(
        ".reqntid 128, 2",
        "mov.u32 %r1, %tid.y;               //= 0..=1
        mov.u32 %r2, %ntid.x;               //= 128
        mad.lo.s32 %r3, %r1, %r2, %t;       //= 0..=255
        mul.wide.s32 %d1, %r3, -4;          //= -1020..=0 by 4
        div.s32 %r4, %r3, 10;               //= 0..=25
        rem.s32 %r5, %n, 10;                //= -9..=9
        div.u32 %r5, %r3, %t;               //= any
        bfe.s32 %r6, %n, 4, 3;              //= -4..=3
        mul.hi.u32 %r6, %n, 7;              //= 0..=6
        ld.global.s8 %r7, [%in];            //= -128..=127
        cvt.u8.s32 %r8, %r7;                //= 0..=255
        add.s32 %r9, %r3, 0x7fffffff;       //= 2147483647..=2147483902
        setp.gt.s32 %p1, %r9, 0;            //= any
        setp.lt.and.u32 %p2, %r4, 26, !%p1; //= any
        setp.ge.u32 %p2, %r4, 26;           //= 0
        setp.lt.u32 %p3, %n, 9;
        selp.b32 %r9, %n, 3, %p3;           //= 0..=8
        mov.u32 %r10, tile+20;
        and.b32 %r11, %r10, 127;            //= 20",
    );
    assert_ranges(".maxntid 16, 4", "mov.u32 %r1, %tid.y; //= 0..=63");
}

#[test]
fn tests_and_early_exits_narrow_what_follows() {
    assert_ranges(
        "",
        "add.s32 %r1, %n, -10; setp.ge.u32 %p1, %r1, 5; setp.gt.u32 %p2, %t, 7; or.pred %p3, %p1, %p2;
        @%p3 bra SKIP;
        add.s32 %r2, %n, %t;                //= 10..=21
        SKIP: mov.u32 %r3, %n;              //= any
        or.b32 %r4, %n, %t; setp.lt.s32 %p4, %r4, 0;
        @%p4 exit;
        mov.u32 %r5, %n;                    //= 0..=2147483647
        setp.gt.s32 %p5, %n, 99; @%p5 bra END;
        setp.eq.s32 %p6, %t, 0; @%p6 bra JOIN;
        setp.eq.s32 %p7, %t, 5; @%p7 bra END;
        JOIN: mov.u32 %r6, %n;              //= 0..=99
        END: mov.u32 %r7, %n;               //= 0..=2147483647",
    );
}

#[test]
fn a_value_has_a_narrower_range_at_a_node() {
    let module =
        module(&kernel("", "setp.lt.u32 %p1, %n, 4; @%p1 st.global.u32 [%out], %n; red.add.u32 [%in], %n;"));
    let (cx, body) = (module.cx(), body(&module));
    let ranges = Ranges::of(cx, body, &LaunchBounds::default());
    let (store, after) = (find(cx, body, "st"), find(cx, body, "red"));
    let n = body.at(store).inputs()[1];
    assert_eq!(ranges.at(n, store).unwrap().unsigned(), 0..=3);
    assert!(ranges.at(n, after).unwrap().is_full() && ranges.of_value(n).unwrap().is_full());
}

#[test]
fn a_register_that_may_be_unwritten_has_any_value() {
    assert_ranges(
        "",
        "setp.eq.u32 %p1, %n, 0; @%p1 mov.u32 %r1, 5;
        mov.u32 %r2, %r1;                   //= any",
    );
}

#[test]
fn trip_counts_bound_every_induction_variable() {
    assert_ranges(
        "",
        "mov.u32 %r1, -12; mov.u32 %r2, 100;
        A: mov.u32 %r3, %r2;                //= 100..=106
        add.s32 %r2, %r2, 3; add.s32 %r1, %r1, 4; setp.ne.s32 %p1, %r1, 0;
        @%p1 bra A;                         //= 3 iterations
        mov.u32 %r4, 0;
        B: setp.ge.s32 %p2, %r4, 10;
        @%p2 bra C;                         //= 11 iterations
        shl.b32 %r5, %r4, 2;                //= 0..=36 by 4
        add.s32 %r4, %r4, 1; bra B;
        C: mov.u32 %r6, %t;
        D: mov.u32 %r7, %r6;                //= 0..=4095
        add.s32 %r6, %r6, 256; setp.lt.s32 %p3, %r6, 4096;
        @%p3 bra D;                         //= 13 to 16 iterations
        mov.u32 %r8, 128;
        E: mov.u32 %r9, %r8;                //= 1..=128
        shr.u32 %r8, %r8, 1; setp.ne.s32 %p4, %r8, 0;
        @%p4 bra E;                         //= an unknown number of iterations
        mov.u32 %r10, 0;
        F: mov.u32 %r11, %r10;              //= 0..=2147483646
        add.s32 %r10, %r10, 1; setp.lt.s32 %p5, %r10, %n; @%p5 bra F;",
    );
}

#[test]
fn trip_counts_depend_neither_on_spelling_nor_on_the_form_of_the_step() {
    assert_ranges(
        "",
        "mov.u32 %r1, 0;
        A: add.s32 %r1, %r1, 1; setp.u32.lt %p1, %r1, 10;
        @%p1 bra A;                         //= 10 iterations
        mov.u32 %r2, 0; setp.ne.u32 %p2, %n, 0;
        B: add.s32 %r2, %r2, 1; setp.and.u32.lt %p3, %r2, 10, %p2;
        @%p3 bra B;                         //= 1 to 10 iterations
        mov.u32 %r3, 0; and.b32 %r4, %n, 1; add.s32 %r4, %r4, 1;
        C: mad.lo.s32 %r3, %r4, 4, %r3; setp.lt.u32 %p4, %r3, 80;
        @%p4 bra C;                         //= 10 to 20 iterations
        mov.u32 %r5, 1;
        D: mad.lo.s32 %r5, %r5, 3, 1; setp.ne.u32 %p5, %r5, 80;
        @%p5 bra D;                         //= an unknown number of iterations",
    );
}

#[test]
fn a_counter_that_can_wrap_or_miss_its_bound_has_no_trip_count() {
    assert_ranges(
        "",
        "mov.u32 %r1, 0;
        A: add.s32 %r1, %r1, 2; setp.ne.s32 %p1, %r1, 7;
        @%p1 bra A;                         //= an unknown number of iterations
        ",
    );
    assert_ranges(
        "",
        "mov.u32 %r2, 0;
        B: add.s32 %r2, %r2, 4; setp.lt.u32 %p2, %r2, %n;
        @%p2 bra B;                         //= an unknown number of iterations
        mov.u32 %r3, 0;
        C: setp.eq.u32 %p3, %r3, %n; @%p3 bra D;
        add.s32 %r3, %r3, 1; setp.lt.u32 %p4, %r3, 8;
        @%p4 bra C;                         //= 1 to 8 iterations
        D: ret;",
    );
}

#[test]
fn a_deep_nest_settles_with_every_counter_bounded() {
    let heads = (0..300).map(|depth| format!(".reg .b32 i{depth}; mov.u32 i{depth}, 0; L{depth}:\n"));
    let tail =
        |depth| format!("add.s32 i{depth}, i{depth}, 1; setp.lt.s32 %p1, i{depth}, 3; @%p1 bra L{depth};\n");
    let module = module(&kernel("", &heads.chain((0..300).rev().map(tail)).collect::<String>()));
    let loops = Loops::of(body(&module), &Ranges::of(module.cx(), body(&module), &LaunchBounds::default()));
    assert!(
        loops.iter().map(|it| (it.depth, it.trip_count.most())).eq((1..=300).map(|depth| (depth, Some(3))))
    );
}

#[test]
fn the_inputs_of_blocks_have_any_value() {
    let code = "mov.u32 %r1, 0; A: add.s32 %r1, %r1, 1; setp.lt.s32 %p1, %r1, %n; @%p1 bra A;";
    let module = lower(&format!("{HEADER}{}", kernel("", code)));
    let (body, bounds) = (body(&module), LaunchBounds::default());
    let ranges = Ranges::of(module.cx(), body, &bounds);
    let inputs = body
        .walk()
        .flat_map(|step| if let Step::EnterRegion(it) = step { body.at(it).inputs() } else { &[] });
    assert_eq!(inputs.map(|&input| ranges.of_value(input).unwrap().is_full()).collect::<Vec<_>>(), [true]);
}
