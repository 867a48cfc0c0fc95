//! What kernels compute, against formulas.

use ptxt::interpret::{self, Difference};

use super::{four_forms, kernel, launch, words};
use crate::lower;

pub struct Case {
    pub name: &'static str,
    blocks: u32,
    threads: u32,
    pub source: &'static str,
    expected: fn(u32) -> u32,
}

const fn case(
    name: &'static str,
    [blocks, threads]: [u32; 2],
    expected: fn(u32) -> u32,
    source: &'static str,
) -> Case {
    Case { name, blocks, threads, source, expected }
}

fn fibonacci(n: u32) -> u32 {
    (0..n).fold((0, 1), |(this, next), _| (next, this + next)).0
}

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    // Registers and operands.
    case("packing and unpacking", [1, 4], |t| t << 16 | 0xbeef,
        "mov.b64 x, {0xdeadbeef, t}; mov.b64 {a, b}, x; mov.b32 {h, _}, a; cvt.u16.u32 i, b; mov.b32 r, {h, i};"),
    case("128 bits and vectors", [1, 4], |t| 7 * t + 5,
        ".reg .b128 w; .reg .v4 .b32 v; mov.b128 w, {t, 5, 6, 7}; mov.b128 {x, y}, w; mov.b64 {a, b}, x;
         mov.b64 {c, d}, y; mov.v4.b32 v, {a, b, c, d}; mov.b32 v.z, v.y; mad.lo.u32 r, v.x, v.w, v.z;"),
    case("a signed load fills a wider register", [1, 1], |_| 0xffff_ff80,
        "st.u8 [scratch], 128; ld.s8 r, [scratch];"),
    case("so does a signed conversion", [1, 1], |_| 0xffff_ff80, "mov.u32 a, 384; cvt.s8.u32 r, a;"),
    case("the carry crosses a branch", [1, 4], |t| u32::from(t > 1),
        "add.cc.u32 a, t, -2; setp.eq.u32 p, t, 2; @p bra L; mov.u32 b, 0; L: addc.u32 r, 0, 0;"),
    case("a module-level register", [1, 4], |t| t + 1,
        ".reg .b32 g; .func bump() { add.u32 g, g, 1; } --- mov.u32 g, t; call bump; mov.u32 r, g;"),
    case("lane masks", [1, 40], |t| !(1 << (t % 32)),
        "mov.u32 a, %lanemask_lt; mov.u32 b, %lanemask_gt; or.b32 r, a, b;"),
    case("a swap in a loop", [1, 8], |t| if t % 2 == 0 { 2 } else { 1 },
        "mov.u32 r, 1; mov.u32 b, 2; mov.u32 c, 0;
         L: mov.u32 d, r; mov.u32 r, b; mov.u32 b, d; setp.lt.u32 p, c, t; add.u32 c, c, 1; @p bra L;"),
    case("a jump table", [1, 6], |t| [10, 20, 10][t as usize % 3],
        "T: .branchtargets A, B, A; rem.u32 a, t, 3; brx.idx a, T; A: mov.u32 r, 10; bra E; B: mov.u32 r, 20; E:"),
    // Undefined bits that decide nothing.
    case("selp takes the defined side", [1, 2], |t| t, "setp.lt.u32 p, t, 9; selp.b32 r, t, d, p;"),
    case("a false operand decides `and`", [1, 2], |_| 2,
        "setp.gt.u32 p, t, 9; setp.eq.u32 q, d, 3; and.pred p, p, q; selp.b32 r, 1, 2, p;"),
    case("half of a word is defined, also through memory", [1, 2], |t| t,
        ".local .b32 l; cvt.u16.u32 h, t; mov.b32 a, {h, i}; st.local.b32 [l], a; ld.local.b32 a, [l]; and.b32 r, a, 255;"),
    // Memory.
    case("initialisers", [1, 4], |t| [1, 2, 3, 0][t as usize] + 0x4040_0000,
        ".const .u32 n[2][2] = {{1}, {2, 3}}; .global .f32 f[] = {1.0, 3.0}; .global .u64 at = generic(f) + 4; ---
         ld.const.u32 a, n[t]; ld.global.u64 x, [at]; ld.u32 b, [x]; add.u32 r, a, b;"),
    case("generic addresses", [1, 2], |t| 0b101 + 8 * t,
        ".local .b32 l; .shared .b32 s; st.local.b32 [l], t; cvta.local.u64 x, l; cvta.shared.u64 y, s; ld.u32 a, [x];
         shl.b32 r, a, 3; isspacep.local p, x; @p add.u32 r, r, 1; isspacep.global p, y; @p add.u32 r, r, 2;
         isspacep.global p, out; @p add.u32 r, r, 4;"),
    case("each block has its own dynamic shared memory", [3, 16], |t| t ^ 15,
        ".extern .shared .b32 s[]; --- mov.u32 a, %tid.x; st.shared.b32 s[a], t; bar.sync 0; xor.b32 a, a, 15; ld.shared.b32 r, s[a];"),
    case("without a shared variable, dynamic shared memory starts at 0", [2, 16], |t| t ^ 15,
        "mov.u32 a, %tid.x; shl.b32 a, a, 2; st.shared.b32 [a], t; bar.sync 0; xor.b32 a, a, 60; ld.shared.b32 r, [a];"),
    case("runs of lanes read one word, neighbouring words, or scattered ones", [1, 64], |t| (t & !7) + (t ^ 8) + (t ^ 1),
        ".shared .b32 s[64]; st.shared.b32 s[t], t; bar.sync 0; mov.u32 d, s; and.b32 a, t, 56; xor.b32 b, t, 8; xor.b32 c, t, 1;
         mad.lo.u32 a, a, 4, d; mad.lo.u32 b, b, 4, d; mad.lo.u32 c, c, 4, d;
         ld.shared.b32 a, [a]; ld.shared.b32 b, [b]; ld.shared.b32 c, [c]; add.u32 r, a, b; add.u32 r, r, c;"),
    case("atomics", [2, 40], |t| t + (t % 7) * 100,
        "atom.add.u32 a, [scratch], 1; atom.inc.u32 b, [scratch+4], 6; mad.lo.u32 r, b, 100, a;"),
    case("a 128-bit compare-and-swap compares both halves", [1, 1], |_| 1,
        ".reg .b128 v, w, z; mov.b128 v, {0, 0, 0, 0}; mov.b128 w, {0, 0, 1, 0}; atom.cas.b128 z, [scratch], v, w;
         atom.cas.b128 z, [scratch], v, v; ld.u32 r, [scratch+8];"),
    case("only global memory flushes an atomic sum", [1, 1], |_| 1,
        ".shared .b32 s; st.shared.b32 [s], 0; red.shared.add.f32 [s], 0f00000001; red.add.f32 [scratch], 0f00000001;
         ld.shared.b32 a, [s]; ld.u32 b, [scratch]; add.u32 r, a, b;"),
    case("asynchronous copies fill up with zeros", [1, 1], |_| 0x2211,
        ".shared .align 16 .b32 s[8]; st.u32 [scratch+4], 0x44332211; cp.async.cg.shared.global [s], [scratch], 16, 6;
         cp.async.commit_group; cp.async.ca.shared.global [s+16], [scratch+4096], 4, 0; cp.async.commit_group;
         cp.async.wait_group 1; ld.shared.b32 r, [s+4];"),
    // Calls.
    case("recursion", [1, 12], fibonacci,
        ".func (.param .b32 res) fib(.param .b32 arg) { .reg .b32 n, m, s; .reg .pred small; .param .b32 in, got;
           ld.param.b32 n, [arg]; setp.lt.u32 small, n, 2; mov.u32 s, n; @small bra E;
           sub.u32 m, n, 1; st.param.b32 [in], m; call (got), fib, (in); ld.param.b32 s, [got];
           sub.u32 m, n, 2; st.param.b32 [in], m; call (got), fib, (in); ld.param.b32 m, [got]; add.u32 s, s, m;
           E: st.param.b32 [res], s; } --- call (r), fib, (t);"),
    case("lanes call different functions, and meet again", [1, 4], |t| 0xf00 + if t % 2 == 0 { t + 9 } else { t * 9 },
        ".func (.reg .b32 z) f(.reg .b32 n) { add.u32 z, n, 9; } .func (.reg .b32 z) g(.reg .b32 n) { mul.lo.u32 z, n, 9; }
         .global .u64 table[] = {f, g}; --- and.b32 a, t, 1; ld.global.u64 x, table[a];
         P: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (b), x, (t), P; activemask.b32 c; mad.lo.u32 r, c, 256, b;"),
    case("alloca gives its memory back", [1, 2], |t| t,
        "mov.u32 a, 0; L: stacksave.u64 y; alloca.u64 x, 40000, 16; st.local.b32 [x+39996], t; ld.local.b32 r, [x+39996];
         stackrestore.u64 y; add.u32 a, a, 1; setp.lt.u32 p, a, 40; @p bra L;"),
    case("malloc and free", [1, 3], |t| t,
        ".extern .func (.param .b64 z) malloc(.param .b64 n); .extern .func free(.param .b64 n); ---
         call (x), malloc, (8); st.u32 [x+4], t; ld.u32 r, [x+4]; call free, (x);"),
    // Warps.
    case("shuffles in segments of 8", [1, 32], |t| (if t % 8 < 2 { t } else { t - 2 }) + 100 * (t / 8 * 8 + 3) + 10_000 * u32::from(t % 8 < 5),
        "shfl.sync.up.b32 a, t, 2, 0x1800, -1; shfl.sync.idx.b32 b, t, 11, 0x181f, -1; shfl.sync.down.b32 c|p, t, 3, 0x181f, -1;
         mad.lo.u32 r, b, 100, a; @p add.u32 r, r, 10000;"),
    case("a shuffle joins two branches", [1, 32], |t| (t ^ 1) + if t % 2 == 0 { 100 } else { 0 },
        "and.b32 a, t, 1; setp.eq.u32 p, a, 0; @p bra A; add.u32 b, t, 100; shfl.sync.bfly.b32 r, b, 1, 31, -1; bra E;
         A: shfl.sync.bfly.b32 r, t, 1, 31, -1; E:"),
    case("a vote does not wait for lanes that have ended", [1, 8], |t| if t < 6 { 0b11_1100 } else { 0 },
        "setp.ge.u32 p, t, 6; @p exit; setp.lt.u32 q, t, 2; vote.sync.ballot.b32 r, !q, -1;"),
    case("two halves reduce at once", [1, 32], |t| if t < 16 { 120 } else { 376 },
        "setp.lt.u32 p, t, 16; selp.b32 a, 0xffff, 0xffff0000, p; redux.sync.add.u32 r, t, a;"),
    case("match and elect", [1, 8], |t| (0b11 << (t / 2 * 2)) + 256 * u32::from(t == 0),
        "shr.u32 a, t, 1; match.any.sync.b32 r, a, 255; elect.sync _|p, 255; @p add.u32 r, r, 256;"),
    case("lanes meet in each round, and after the loop", [1, 4], |t| 0xf00 | 0xf << t & 0xf,
        "mov.u32 a, 0; L: add.u32 b, a, t; and.b32 b, b, 1; setp.eq.u32 q, b, 0; @q bra S; mov.u32 c, 1;
         S: activemask.b32 d; setp.lt.u32 p, a, t; add.u32 a, a, 1; @p bra L; activemask.b32 a; mad.lo.u32 r, a, 256, d;"),
    // Blocks.
    case("a barrier counts the threads that are left", [1, 100], |t| if t < 40 { 10 } else { 0 },
        "setp.ge.u32 p, t, 40; @p exit; setp.ge.u32 q, t, 30; bar.red.popc.u32 r, 0, q;"),
    case("a producer arrives and goes on", [1, 96], |t| if t < 32 { 42 } else { 0 },
        ".shared .b32 s; mov.u32 r, 0; shr.u32 a, t, 5; setp.eq.u32 p, a, 0; setp.eq.u32 q, a, 2; @p bra C; @!q bra E;
         st.shared.b32 [s], 42; bar.arrive 3, 64; bra E; C: bar.sync 3, 64; ld.shared.b32 r, [s]; E:"),
    case("an mbarrier in two phases", [1, 64], |_| 128,
        ".shared .b64 m; setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [m], 64; bar.sync 0;
         red.add.u32 [scratch], 1; mbarrier.arrive.shared.b64 x, [m]; A: mbarrier.test_wait.shared.b64 q, [m], x; @!q bra A;
         red.add.u32 [scratch], 1; mbarrier.arrive.shared.b64 _, [m]; B: mbarrier.try_wait.parity.shared.b64 q, [m], 1; @!q bra B;
         ld.u32 r, [scratch];"),
    case("the pending count is that before the arrival", [1, 1], |_| 5 + 10 * 3,
        ".shared .b64 m; mbarrier.init.shared.b64 [m], 5; mbarrier.arrive.noComplete.shared.b64 x, [m], 2;
         mbarrier.arrive_drop.noComplete.shared.b64 y, [m], 1; mbarrier.pending_count.b64 a, x; mbarrier.pending_count.b64 b, y;
         mad.lo.u32 r, b, 10, a;"),
    case("a shared address fits in 16 bits if it has to", [1, 1], |_| 7,
        ".shared .b32 s; st.shared.b32 [s], 7; mov.u16 h, s; ld.shared.b32 r, [h];"),
    // Promises that are kept.
    case("lanes may work on their own way out before a barrier", [1, 40], |t| if t % 3 == 0 { 1 } else { 2 },
        "rem.u32 a, t, 3; setp.ne.u32 p, a, 0; @p bra B; st.u32 [out], 1; ret; B: bar.sync 0; mov.u32 r, 2;"),
    case("also if that is laid out after it", [1, 40], |t| if t % 3 == 0 { 1 } else { 2 },
        "rem.u32 a, t, 3; setp.eq.u32 p, a, 0; @p bra B; bar.sync 0; st.u32 [out], 2; ret; B: mov.u32 r, 1;"),
    case("they may share the `ret`", [1, 40], |t| u32::from(t < 9),
        "setp.ge.u32 p, t, 9; @p bra E; bar.sync 0; st.u32 [out], 1; E: ret;"),
    case("a count of the whole block is the same as none", [1, 64], |t| t,
        "setp.lt.u32 p, t, 32; @p bar.sync 1; @!p bar.sync 1, 64; mov.u32 r, t;"),
    case("`.uni` speaks only of the active lanes of a warp", [1, 64], |t| u32::from(t % 2 == 1 && t < 32),
        "mov.u32 r, 0; and.b32 a, t, 1; setp.eq.u32 p, a, 0; @p bra E; mul.lo.u32 a, a, t; setp.ge.u32 q, a, 32; @q bra.uni E; mov.u32 r, 1; E:"),
    case("a spin lock in a uniform loop with a barrier", [1, 8], |_| 24,
        "mov.u32 c, 0; R: bar.sync 0; L: atom.cas.b32 a, [scratch], 0, 1; setp.ne.u32 p, a, 0; @p bra L;
         red.add.u32 [scratch+4], 1; atom.exch.b32 a, [scratch], 0; add.u32 c, c, 1; setp.lt.u32 p, c, 3; @p bra.uni R;
         bar.sync 0; ld.u32 r, [scratch+4];"),
    // Fairness.
    case("lanes take turns in reverse", [1, 6], |t| 5 - t,
        "sub.u32 a, 5, t; L: ld.volatile.u32 r, [scratch]; setp.ne.u32 p, r, a; @p bra L; add.u32 b, r, 1; st.volatile.u32 [scratch], b;"),
    case("so do blocks", [6, 1], |t| 5 - t,
        "sub.u32 a, 5, t; L: atom.cas.b32 r, [scratch], a, a; setp.ne.u32 p, r, a; @p bra L; red.add.u32 [scratch], 1;"),
];

#[test]
fn each_case_gives_its_formula_in_four_forms() {
    for case in CASES {
        let expected: Vec<_> = (0..case.blocks * case.threads).map(case.expected).collect();
        for (form, module) in four_forms(&kernel(case.source)) {
            let outcome = interpret::run(&module, &launch(case.blocks, case.threads));
            let outcome = outcome.unwrap_or_else(|failure| panic!("{}, {form}: {failure}", case.name));
            assert_eq!(words(&outcome, "out"), expected, "{}, {form}", case.name);
        }
    }
}

#[test]
fn comparing_finds_the_first_difference_of_each_kind() {
    let differs = |reference: &ptxt::Module, changed: &ptxt::Module| {
        interpret::compare(reference, changed, &launch(1, 4)).unwrap().as_ref().map(Difference::to_string)
    };
    let module = |body: &str| {
        lower(&kernel(&format!(".global .s32 g; --- mov.u32 r, t; ld.global.u32 a, [g]; {body}")))
    };
    let reference = module("");
    assert_eq!(differs(&reference, &module("xor.b32 r, t, a;")), None);
    assert_eq!(
        differs(&reference, &module("min.u32 r, t, 1;")).unwrap(),
        "`out[2]` is 1 (0x1), not 2 (0x2); 1 more element differs"
    );
    assert_eq!(
        differs(&reference, &module("st.global.u32 [g], -1;")).unwrap(),
        "`g[0]` is -1 (0xffffffff), not 0 (0x0)"
    );
    // Also where one of the kernels never names the variable, or has a longer one.
    let with = |declaration: &str, body: &str| {
        lower(&kernel(&format!(".global .u32 {declaration}; --- mov.u32 r, t; {body}")))
    };
    let (stores, idle) = (with("g[2] = {7}", "st.global.u32 [g], 5;"), with("g[2] = {7}", ""));
    assert_eq!(differs(&stores, &idle).unwrap(), "`g[0]` is 7 (0x7), not 5 (0x5)");
    assert_eq!(differs(&idle, &stores).unwrap(), "`g[0]` is 5 (0x5), not 7 (0x7)");
    assert_eq!(differs(&idle, &with("g[2] = {7}", "st.global.u32 [g], 7;")), None);
    assert_eq!(
        differs(&stores, &with("other", "")).unwrap(),
        "there is no variable `g`, which should be written to"
    );
    assert_eq!(differs(&with("other", ""), &stores), None);
    assert_eq!(
        differs(&stores, &with("g[3] = {5}", "st.global.u32 [g+8], 1;")).unwrap(),
        "`g[2]` is 1 (0x1), not 0 (0x0)"
    );
    assert!(differs(&reference, &module("trap;")).unwrap().starts_with("trap: "));
}

#[test]
fn freed_memory_is_given_out_again() {
    let module = lower(&kernel(
        ".extern .func (.param .b64 z) malloc(.param .b64 n); .extern .func free(.param .b64 n); ---
         call (y), malloc, (8); st.u32 [y], 1; call free, (y); mov.u32 r, 0;
         L: call (x), malloc, (8); st.u32 [x+4], r; call free, (x); add.u32 r, r, 1; setp.ne.u64 p, x, y; @p bra L;",
    ));
    let outcome = interpret::Interpreter::new(&module).with_step_limit(2_000_000).run(&launch(1, 1)).unwrap();
    assert!(words(&outcome, "out")[0] > 60_000, "not so soon that a use after `free` goes unseen");
}

#[test]
fn an_extent_of_zero_is_that_of_the_initialiser() {
    let module = lower(&kernel(".global .u32 g[0] = {3, 4}; --- ld.global.u32 r, [g+4];"));
    assert_eq!(words(&interpret::run(&module, &launch(1, 1)).unwrap(), "out"), [4]);
}
