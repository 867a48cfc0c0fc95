//! Sectors and bank conflicts. Each expected count is worked out from the addresses on its line.

use ptxt::analysis::{AccessPatterns, FuncReport, LaunchBounds, WarpPattern};

use super::{assert_says, kernel};

#[track_caller]
fn assert_costs(directives: &str, code: &str) {
    let analyse = |module: &ptxt::Module| {
        let (_, def) = module.funcs().last().unwrap();
        AccessPatterns::of(module.cx(), def, &LaunchBounds::of(def))
    };
    assert_says(&kernel(directives, code), analyse, |patterns, _, node| {
        let pattern = patterns.of_node(node.handle()).first()?.pattern();
        let cost = pattern.map(WarpPattern::cost);
        Some(
            cost.map_or("unknown".into(), |cost| format!("{}..={} of {}", cost.least, cost.most, cost.ideal)),
        )
    });
}

#[test]
fn sectors_follow_stride_and_alignment() {
    assert_costs(
        "",
        "mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mad.lo.s32 %r3, %r1, %r2, %t;
        mad.wide.s32 %d1, %r3, 4, %in;
        ld.global.u32 %r4, [%d1];                   //= 4..=4 of 4
        ld.u32 %r4, [%d1+4];                        //= 5..=5 of 4
        ld.global.u32 %r4, [%in];                   //= 1..=1 of 1
        mad.wide.s32 %d2, %n, 4, %d1;
        ld.global.u32 %r4, [%d2];                   //= 4..=5 of 4
        mad.wide.s32 %d3, %r3, 16, %in;
        ld.global.u32 %r4, [%d3];                   //= 16..=16 of 4
        ld.global.v4.u32 {%r4, %r5, %r6, %r7}, [%d3]; //= 16..=16 of 16
        mul.lo.s32 %r8, %r3, %n; mad.wide.s32 %d4, %r8, 4, %out;
        st.global.u32 [%d4], 0;                     //= 1..=32 of 4
        mad.wide.u32 %d5, %r4, 4, %out;
        st.global.u32 [%d5], 0;                     //= unknown
        and.b32 %r9, %t, 31; setp.lt.u32 %p1, %r9, 4;
        @%p1 st.global.u32 [%d3], 0;                //= 2..=2 of 1
        mov.u32 %r10, 0;
        A: ld.global.u32 %r4, [%d1];                //= 4..=4 of 4
        add.s64 %d1, %d1, 1024; add.s32 %r10, %r10, 1; setp.lt.u32 %p2, %r10, %t; @%p2 bra A;
        ld.global.u32 %r4, [%d1];                   //= unknown",
    );
}

#[test]
fn atomics_of_every_type_have_a_size() {
    assert_costs(
        "",
        "mad.wide.u32 %d1, %t, 2, %in; mad.wide.u32 %d2, %t, 8, %in;
        red.global.add.noftz.bf16 [%d1], %h1;                   //= 2..=2 of 2
        atom.global.add.noftz.bf16x2 %r1, [%d2], %r1;           //= 8..=8 of 4
        red.global.add.noftz.v2.bf16x2 [%d2], {%r1, %r1};       //= 8..=8 of 8",
    );
}

#[test]
fn a_copy_reads_whatever_follows_its_size() {
    let code = "mad.wide.u32 %d1, %t, 128, %in; mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 16, %r1;
        cp.async.cg.shared.global [%r1], [%d1], 16, 16;                     //= 32
        cp.async.cg.shared.global [%r1], [%d1], 16, %n;                     //= 32
        cp.async.ca.shared.global [%r1], [%d1], 4, %p1;                     //= 32
        cp.async.cg.shared.global.L2::cache_hint [%r1], [%d1], 16, %out;    //= 32
        cp.async.cg.shared.global [%r1], [%d1], 16, 0;                      //= nothing";
    let analyse = |module: &ptxt::Module| {
        AccessPatterns::of(module.cx(), module.funcs().last().unwrap().1, &LaunchBounds::default())
    };
    assert_says(&kernel("", code), analyse, |patterns, _, node| {
        Some(patterns.of_node(node.handle()).get(1)?.pattern().unwrap().cost().most.to_string())
    });
}

#[test]
fn an_unknown_factor_trips_the_lint_only_as_the_length_of_a_row() {
    let code = "mul.lo.s32 %r1, %t, %n; mad.wide.s32 %d1, %r1, 4, %in;
        ld.global.u32 %r2, [%d1];                   //= none
        ld.global.u32 %r2, [%d1+4];                 //= uncoalesced
        mov.u32 %r3, %ctaid.y; mad.lo.s32 %r4, %t, %n, %r3; mad.wide.s32 %d2, %r4, 4, %out;
        st.global.u32 [%d2], 0;                     //= uncoalesced
        mov.u64 %d3, %d1; mul.wide.s32 %d4, %n, 1024;
        A: ld.global.u32 %r2, [%d1];                //= none
        red.global.add.u32 [%d3], 1;                //= uncoalesced
        add.s64 %d1, %d1, %d4; add.s64 %d3, %d3, 4; setp.ne.u32 %p1, %r2, 0; @%p1 bra A;";
    let analyse = |module: &ptxt::Module| FuncReport::of_module(module, &[], None).unwrap();
    assert_says(&kernel("", code), analyse, |reports, _, node| {
        let finding = reports[0].findings().iter().find(|finding| finding.node == node.handle());
        Some(finding.map_or("none", |finding| finding.lint.name()).to_owned())
    });
}

#[test]
fn banks_follow_padding_swizzles_and_width() {
    assert_costs(
        ".reqntid 32, 8",
        "mov.u32 %r1, tile; mov.u32 %r2, %tid.y;
        mad.lo.s32 %r3, %t, 128, %r1;
        ld.shared.u32 %r4, [%r3];                   //= 32..=32 of 1
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r4}, [%r3]; //= 8..=8 of 1
        xor.b32 %r5, %t, %r2; mad.lo.s32 %r6, %r5, 4, %r3;
        ld.shared.u32 %r4, [%r6];                   //= 1..=1 of 1
        mad.lo.s32 %r7, %t, 132, %r1;
        ld.shared.u32 %r4, [%r7];                   //= 1..=1 of 1
        mad.lo.s32 %r8, %t, 8, %r1;
        ld.shared.u32 %r4, [%r8];                   //= 2..=2 of 1
        ld.shared.u64 %d1, [%r8];                   //= 1..=1 of 1
        div.u32 %r9, %t, 11; mad.lo.s32 %r10, %r9, 128, %r1;
        ld.shared.u8 %r4, [%r10];                   //= 3..=3 of 1
        setp.lt.u32 %p1, %t, 4; setp.eq.and.u32 %p2, %n, 0, %p1;
        @%p2 st.shared.u32 [%r3], 0;                //= 4..=4 of 1",
    );
}

#[test]
fn a_swizzle_is_followed_through_a_rolled_loop() {
    assert_costs(
        ".reqntid 128",
        "mov.u32 %r1, tile; and.b32 %r2, %t, 7; and.b32 %r3, %t, 31; mad.lo.s32 %r3, %r3, 128, %r1;
        shl.b32 %r4, %r2, 4; add.s32 %r5, %r3, %r4; mov.u32 %r6, %r5; mov.u32 %r10, 0;
        A: xor.b32 %r7, %r2, %r10; mad.lo.s32 %r7, %r7, 16, %r3;
        ld.shared.v2.u64 {%d1, %d2}, [%r7];         //= 1..=1 of 1
        ld.shared.u32 %r9, [%r7];                   //= 4..=4 of 1
        ld.shared.v2.u64 {%d1, %d2}, [%r5];         //= 1..=1 of 1
        and.b32 %r8, %r10, 1; setp.eq.u32 %p1, %r8, 0; selp.b32 %r8, 32, 96, %p1;
        xor.b32 %r5, %r5, %r8; add.s32 %r5, %r5, 4096;
        add.s32 %r11, %t, %r10; and.b32 %r11, %r11, 31; mad.lo.s32 %r11, %r11, 4, %r3;
        ld.shared.u32 %r9, [%r11];                  //= 1..=1 of 1
        and.b32 %r12, %r2, %r10; mad.lo.s32 %r12, %r12, 16, %r3;
        ld.shared.v2.u64 {%d1, %d2}, [%r12];        //= 1..=8 of 1
        ld.shared.u32 %r9, [%r6];                   //= unknown
        add.s32 %r6, %r6, %r4;
        add.s32 %r10, %r10, 1; setp.lt.u32 %p2, %r10, %n; @%p2 bra A;",
    );
}

#[test]
fn a_choice_that_the_lanes_share_costs_one_of_its_cases() {
    assert_costs(
        ".reqntid 64",
        "mov.u32 %r1, tile; mad.lo.s32 %r2, %t, 4, %r1; mad.lo.s32 %r3, %t, 16, %r1;
        setp.eq.u32 %p1, %n, 0; setp.lt.u32 %p2, %t, %n;
        selp.b32 %r4, %r2, %r3, %p1;
        ld.shared.u32 %r9, [%r4];                   //= 1..=4 of 1
        selp.b32 %r4, %r2, %r3, %p2;
        ld.shared.u32 %r9, [%r4];                   //= unknown
        mov.u32 %r5, %r3; @%p1 mad.lo.s32 %r5, %t, 8, %r1;
        ld.shared.u32 %r9, [%r5];                   //= 2..=4 of 1
        @%p2 mov.u32 %r5, %r2;
        ld.shared.u32 %r9, [%r5];                   //= unknown",
    );
}

#[test]
fn a_warp_of_a_narrow_block_spans_rows() {
    assert_costs(
        ".reqntid 8, 8",
        "mov.u32 %r1, %tid.y; mad.lo.s32 %r2, %r1, 100, %t; mad.wide.s32 %d1, %r2, 4, %in;
        ld.global.u32 %r4, [%d1];                   //= 6..=6 of 4",
    );
}
