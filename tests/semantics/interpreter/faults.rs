//! Every fault, with the thread and the words that name it.

use ptxt::interpret::FaultKind::{self, *};
use ptxt::interpret::{self, Fault, Interpreter, RunError};

use super::{four_forms, kernel, launch, words};
use crate::lower;

/// The kind, the thread of a block of 64, part of the message, and the source.
#[rustfmt::skip]
const FAULTS: &[(FaultKind, u32, &str, &str)] = &[
    (OutOfBounds, 63, "`ld.u32` reads 4 bytes at offset 256 of the buffer `out`, which has 256 bytes", "ld.u32 r, [out+4];"),
    (OutOfBounds, 0, "writes 1 byte at offset -1 of the buffer `scratch`", "st.u8 [scratch+-1], 1;"),
    (OutOfBounds, 8, "at offset 32 of `s`, which has 32 bytes", ".shared .b32 s[8], u[8]; st.shared.b32 u[0], 1; st.shared.b32 s[t], 1;"),
    (OutOfBounds, 16, "of dynamic shared memory, which has 64", ".extern .shared .b32 s[]; --- st.shared.b32 s[t], 1;"),
    (OutOfBounds, 2, "at offset 8 of `l`", ".local .b32 l[2]; st.local.b32 l[t], 1;"),
    (OutOfBounds, 0, "where there is no `.global` memory", ".shared .b32 s; cvta.shared.u64 x, s; ld.global.b32 r, [x];"),
    (OutOfBounds, 0, "at 0x0, where there is no memory", "mov.u64 x, 0; atom.add.u32 r, [x], 1;"),
    (OutOfBounds, 0, "of `n`, which is read-only", ".const .b32 n; --- cvta.const.u64 x, n; st.b32 [x], 1;"),
    (OutOfBounds, 0, "where there is no memory",
        ".func (.reg .b64 z) f() { .local .b32 l; cvta.local.u64 z, l; } --- call (x), f; ld.b32 r, [x];"),
    (OutOfBounds, 0, "of a result of `malloc`, which has 0 bytes",
        ".extern .func (.param .b64 z) malloc(.param .b64 n); .extern .func free(.param .b64 n); ---
         call (x), malloc, (8); call free, (x); ld.u32 r, [x];"),
    // A long stride finds no neighbour.
    (OutOfBounds, 1, "at offset 288 of `s`", ".shared .b32 s[8], u[999]; st.shared.b32 u[0], 1; mov.u32 a, s; st.shared.b32 s[0], 1; mad.lo.u32 a, t, 288, a; st.shared.b32 [a], 1;"),
    (OutOfBounds, 0, "at offset 100000 of `s`", ".shared .b32 s[8], u[40000]; st.shared.b32 s[0], 1; st.shared.b32 u[0], 1; st.shared.b32 [s+100000], 1;"),
    (OutOfBounds, 0, "at offset 4096 of `n`", ".const .b32 n, m[9999]; --- ld.const.b32 a, [n]; ld.const.b32 a, [m]; ld.const.b32 r, [n+4096];"),
    (OutOfBounds, 0, "at offset 8192 of `l`", ".local .b32 l, m[9999]; st.local.b32 [l], 1; st.local.b32 [m], 1; st.local.b32 [l+8192], 1;"),
    (OutOfBounds, 0, "at offset 1024 of `l`",
        ".func f() { .local .b32 l, m[999]; st.local.b32 [l], 1; st.local.b32 [m], 1; st.local.b32 [l+1024], 1; } --- call f;"),
    (OutOfBounds, 0, "where there is no `.shared` memory", "cvta.to.shared.u64 x, out; st.shared.b32 [x+768], 1;"),
    (Divergence, 5, "a branch has to be uniform, but lane 0 has another condition", "setp.ge.u32 p, t, 5; @p bra.uni E; st.u32 [out], 1; E: mov.u32 r, 0;"),
    (Divergence, 1, "another condition", "mov.u32 r, 0; L: add.u32 r, r, 1; setp.le.u32 p, r, t; @p bra.uni L;"),
    (Divergence, 1, "another condition", "T: .branchtargets A, A; and.b32 r, t, 1; brx.idx.uni r, T; A:"),
    (Divergence, 3, "another condition", "setp.eq.u32 p, t, 3; @p ret.uni; mov.u32 r, 0;"),
    (Divergence, 3, "another condition", ".func f() {} --- setp.eq.u32 p, t, 3; @p call.uni f; mov.u32 r, 0;"),
    (Divergence, 3, "a call has to be uniform, but lane 0 has another callee",
        ".func f() {} .func g() {} --- setp.eq.u32 p, t, 3; mov.u64 x, f; @p mov.u64 x, g; P: .callprototype _ (); call.uni x, P;"),
    (Divergence, 1, "`ldu.global.u32` has to be uniform, but lane 0 has another address", "ldu.global.u32 r, [out];"),
    (Divergence, 1, "another address", "and.b32 a, t, 1; mad.wide.u32 x, a, 32, scratch; wmma.load.c.sync.aligned.row.m8n8k32.s32 {a, b}, [x];"),
    (Divergence, 0, "`bar.sync` is aligned, but the lanes 0xfffffffe run one elsewhere", "setp.eq.u32 p, t, 0; @p bar.sync 0; @!p bar.sync 0;"),
    (Divergence, 1, "the lanes 0x00000001 run one elsewhere", "setp.eq.u32 p, t, 0; @p barrier.sync 0; @!p barrier.sync.aligned 0;"),
    (Divergence, 0, "run one elsewhere", ".func f() { bar.sync 0; } --- setp.eq.u32 p, t, 0; @p call f; @!p call f;"),
    (Divergence, 0, "run one elsewhere",
        "setp.eq.u32 p, t, 0; @p movmatrix.sync.aligned.m8n8.trans.b16 r, t; @!p movmatrix.sync.aligned.m8n8.trans.b16 r, t;"),
    (Divergence, 0, "`bar.sync` is aligned, but the lanes 0xffff0000 go past it", "setp.lt.u32 p, t, 16; @p bar.sync 0; mov.u32 r, 0;"),
    (Divergence, 0, "go past it", ".func f() { bar.sync 0; } --- setp.lt.u32 p, t, 16; @p call f; mov.u32 r, 0;"),
    (Divergence, 1, "the lanes 0x00000001 go past it", "mov.u32 r, 0; L: bar.sync 0; add.u32 r, r, 1; setp.le.u32 p, r, t; @p bra L;"),
    (Divergence, 0, "needs the lanes 0xffff0000, which have ended",
        ".shared .align 16 .b8 s[16]; setp.ge.u32 p, t, 16; @p exit; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [s];"),
    (BadOperand, 32, "counts 64 threads at barrier 1, where another warp counts 96", "setp.lt.u32 p, t, 32; selp.b32 a, 96, 64, p; bar.sync 1, a;"),
    (BadOperand, 32, "counts 32 threads at barrier 1, where another warp counts 64", "setp.lt.u32 p, t, 32; @p bar.sync 1; @!p bar.arrive 1, 32;"),
    (BadOperand, 0, "lane 7 of its warp another number", "setp.lt.u32 p, t, 7; selp.b32 a, 64, 32, p; bar.sync 1, a;"),
    (BadOperand, 32, "mixes `.red` with", "setp.lt.u32 p, t, 32; @p bar.sync 1; @!p bar.red.popc.u32 r, 1, p;"),
    (BadOperand, 32, "mixes `.red` with", "setp.lt.u32 p, t, 32; @p bar.red.or.pred q, 1, 64, p; @!p bar.arrive 1, 64;"),
    (BadOperand, 0, "counts no threads", "mov.u32 a, 0; bar.arrive 1, a;"),
    (BadOperand, 0, "completes the phase", ".shared .b64 m; mbarrier.init.shared.b64 [m], 2; mbarrier.arrive.noComplete.shared.b64 x, [m], 2;"),
    (BadOperand, 0, "which is not allocated",
        ".extern .func (.param .b64 z) malloc(.param .b64 n); .extern .func free(.param .b64 n); ---
         call (x), malloc, (8); call free, (x); add.u64 x, x, 1; call free, (x);"),
    (Deadlock, 0, "waits for the lanes", "setp.lt.u32 p, t, 16; @p redux.sync.add.u32 r, t, -1; @!p redux.sync.min.u32 r, t, -1;"),
    (OutOfMemory, 0, "more than 65536 copies", ".shared .b32 s; L: cp.async.ca.shared.global [s], [scratch], 4; bra L;"),
    (Misaligned, 1, "at offset 4 of the buffer `out`, where the address is no multiple of 8", "ld.v2.u32 {r, a}, [out];"),
    (Undefined, 5, "`st.u32` stores undefined bits to global memory", "setp.ne.u32 p, t, 5; @p mov.u32 r, 1;"),
    (Undefined, 0, "a branch tests an undefined value", "setp.eq.u32 p, d, 5; @p exit;"),
    (Undefined, 0, "has an undefined address", "ld.u32 r, [x];"),
    (Undefined, 0, "stores undefined", "xor.b32 r, c, d;"),
    (Undefined, 0, "stores undefined", ".shared .b32 s; ld.shared.b32 a, [s]; add.u32 r, a, 1;"),
    (Undefined, 3, "stores undefined",
        ".shared .b32 s[64]; st.shared.b32 s[t], t; mov.u32 b, s; mad.lo.u32 b, t, 4, b; ld.shared.b32 a, [b];
         setp.eq.u32 p, t, 3; selp.b32 a, d, a, p; st.shared.b32 [b], a; ld.shared.b32 r, [b];"),
    (Undefined, 15, "stores undefined", "setp.ge.u32 p, t, 16; @p exit; shfl.sync.down.b32 r, t, 1, 31, 0xffff;"),
    (Undefined, 0, "stores undefined",
        ".shared .b32 s; cp.async.ca.shared.global [s], [scratch], 4; cp.async.commit_group; cp.async.wait_group 1; ld.shared.b32 r, [s];"),
    (Undefined, 0, "not initialised", ".shared .b64 m; mbarrier.arrive.shared.b64 x, [m];"),
    (BadOperand, 2, "has no target 2", "T: .branchtargets A, B; brx.idx t, T; A: mov.u32 r, 1; B:"),
    (BadOperand, 0, "where there is no function", "P: .callprototype _ (); call out, P;"),
    (BadOperand, 0, "does not fit the signature of `f`", ".func f(.reg .b32 n) {} --- mov.u64 x, f; P: .callprototype _ (); call x, P;"),
    (BadOperand, 4, "has the mask 0x0000000f, which leaves out this lane", "bar.warp.sync 15;"),
    (BadOperand, 0, "names barrier 16", "mov.u32 a, 16; bar.sync a;"),
    (Deadlock, 0, "waits at barrier 0, which only 1 of 2 warps can reach", "shr.u32 a, t, 5; bar.sync a;"),
    (Deadlock, 32, "`bar.warp.sync` waits for the lanes 0xfffffffe", "setp.eq.u32 p, t, 32; @p bar.warp.sync -1; barrier.sync 0;"),
    (StepLimit, 0, "a loop is still running after 50000 steps", "setp.ne.u32 p, t, 0; @p exit; L: bra L;"),
    (OutOfMemory, 0, "nests calls more than 10000 deep", ".func f() { call f; } --- setp.eq.u32 p, t, 0; @p call f;"),
    (OutOfMemory, 0, "stack past 1024 KiB", "alloca.u64 x, 0x100001;"),
    (Trap, 33, "`trap` ends the kernel", "setp.eq.u32 p, t, 33; @p trap; mov.u32 r, 0;"),
    (Trap, 0, "reports that `ok` is false at ok:7",
        ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
         .global .u8 text[] = {111, 107, 0}; --- mov.u64 x, text; call __assertfail, (x, x, 7, x, 1);"),
    (BadOperand, 0, "texture", "tex.1d.v4.u32.s32 {r, a, b, c}, [out, {t}];"),
    (Unsupported, 0, "`sust.p.1d.b32.trap` is not modelled", "sust.p.1d.b32.trap [out, {t}], {t};"),
    (Unsupported, 0, "`frob.b32` is no instruction that ptxt knows", "frob.b32 r, 1;"),
    
    (Unsupported, 0, "goes to `f`, which another module has to define", ".extern .func f(); --- call f;"),
    (Unsupported, 0, "uses `g`, which another module", ".extern .global .b32 g; --- ld.global.b32 r, [g];"),
];

#[track_caller]
fn fault_of(module: &ptxt::Module) -> Fault {
    match Interpreter::new(module).with_step_limit(50_000).run(&launch(1, 64)) {
        Err(RunError::Fault(fault)) => fault,
        other => panic!("{other:?} from\n{module}"),
    }
}

#[test]
fn each_fault_is_named_in_both_forms() {
    for &(kind, thread, message, source) in FAULTS {
        for (form, module) in &four_forms(&kernel(source))[..2] {
            let fault = fault_of(module);
            assert_eq!((fault.kind(), fault.thread()), (kind, [thread, 0, 0]), "{source} {form}: {fault}");
            assert!(fault.to_string().contains(message), "{source} {form}: {fault}");
        }
    }
}

#[test]
fn a_generic_address_has_to_be_in_a_space_that_the_instruction_allows() {
    let table = [
        ("ld.u32 a, [x]", "global shared local const"),
        ("ld.volatile.u32 a, [x]", "global shared local"),
        ("ld.acquire.gpu.u32 a, [x]", "global shared"),
        ("st.relaxed.cta.u32 [x], 1", "global shared"),
        ("st.mmio.relaxed.sys.u32 [x], 1", "global"),
        ("ld.L2::cache_hint.u32 a, [x], y", "global"),
        ("ld.v4.u64 {y, y1, y2, y3}, [x]", "global"),
        ("ldu.u32 a, [x]", "global"),
        ("atom.exch.b32 a, [x], 1", "global shared"),
        ("red.add.u32 [x], 1", "global shared"),
        ("red.add.L2::cache_hint.u32 [x], 1, y", "global"),
        ("red.add.v2.f32 [x], {t, t}", "global"),
        ("discard.L2 [x], 128", "global"),
        ("mbarrier.init.b64 [x], 1", "shared"),
        ("mbarrier.inval.b64 [x]", "shared"),
        ("mbarrier.init.shared.b64 [in_shared], 99; cp.async.mbarrier.arrive.b64 [x]", "shared"),
        ("stmatrix.sync.aligned.m8n8.x1.b16 [x], {t}", "shared"),
        // Only the first eight lanes give a row.
        ("setp.ge.u32 p, t, 8; @p mov.u64 x, 0; ldmatrix.sync.aligned.m8n8.x1.b16 {a}, [x]", "shared"),
        ("wmma.store.d.sync.aligned.row.m8n8k32.s32 [x], {t, t}", "global shared"),
    ];
    for (instruction, allowed) in table {
        for space in ["global", "shared", "local", "const"] {
            let text = kernel(&format!(
                ".global .align 256 .b8 in_global[256]; .const .align 256 .b8 in_const[256]; ---
                 .shared .align 256 .b8 in_shared[256]; .local .align 256 .b8 in_local[256]; .reg .b64 y1, y2, y3;
                 mov.u32 r, 0; createpolicy.fractional.L2::evict_last.b64 y; cvta.{space}.u64 x, in_{space}; {instruction};"
            ));
            let text = text.replace("8.3", "8.8").replace("sm_90", "sm_100");
            match interpret::run(&lower(&text), &launch(1, 32)) {
                Err(RunError::Fault(fault)) if !allowed.contains(space) => {
                    let complaint = format!("has an address of `.{space}` memory");
                    assert!(fault.kind() == OutOfBounds && fault.to_string().contains(&complaint), "{fault}");
                }
                other => {
                    assert!(other.is_ok() && allowed.contains(space), "{instruction}, {space}: {other:?}")
                }
            }
        }
    }
}

#[test]
fn before_sm_70_every_collective_is_aligned() {
    for instruction in ["barrier.sync 0", "bar.warp.sync -1", "shfl.sync.idx.b32 a, t, 0, 31, -1"] {
        let text =
            kernel(&format!("mov.u32 r, 0; setp.lt.u32 p, t, 9; @p {instruction}; @!p {instruction};"));
        assert!(interpret::run(&lower(&text), &launch(1, 64)).is_ok(), "{instruction}");
        assert_eq!(fault_of(&lower(&text.replace("sm_90", "sm_62"))).kind(), Divergence, "{instruction}");
    }
}

#[test]
fn setmaxnreg_is_aligned() {
    let run = |body| interpret::run(&lower(&kernel(body).replace("sm_90", "sm_90a")), &launch(1, 128));
    assert!(run("setmaxnreg.dec.sync.aligned.u32 64; mov.u32 r, 0;").is_ok());
    let parted = run("setp.lt.u32 p, t, 9; @p setmaxnreg.dec.sync.aligned.u32 64; mov.u32 r, 0;");
    assert!(matches!(parted, Err(RunError::Fault(fault)) if fault.kind() == Divergence));
}

#[test]
fn clearing_memory_counts_towards_the_step_limit() {
    for source in [
        ".shared .b8 s[SIZE]; st.shared.b8 [s], 0;",
        ".func f() { .local .b8 l[SIZE]; st.local.b8 [l], 0; } --- call f;",
    ] {
        let run = |size| {
            let module = lower(&kernel(&(source.replace("SIZE", size) + "mov.u32 r, 0;")));
            Interpreter::new(&module).with_step_limit(5000).run(&launch(100, 1))
        };
        assert!(run("4").is_ok());
        assert!(matches!(run("200000"), Err(RunError::Fault(fault)) if fault.kind() == StepLimit));
    }
}

#[test]
fn a_fault_points_at_the_instruction_its_callers_and_its_source_line() {
    let text = kernel(".file 1 \"a.cu\"\n.func f() {\n.loc 1 12 3\ntrap; } --- call f;");
    let fault = fault_of(&lower(&text));
    let at = |label: &ptxt::Label| &text[label.span().start() as usize..][..4];
    assert_eq!(at(fault.diagnostic().primary().unwrap()), "trap");
    assert_eq!(fault.diagnostic().related().iter().map(at).collect::<Vec<_>>(), ["call"]);
    assert_eq!(
        fault.diagnostic().help(),
        Some("in thread (0, 0, 0) of block (0, 0, 0), in `f`, at a.cu:12:3")
    );
}

#[test]
fn what_is_not_modelled_does_no_harm_where_no_thread_gets() {
    let module = lower(&kernel("mov.u32 r, 3; setp.eq.u32 p, t, 9; @p mov.u32 r, %pm0;"));
    assert_eq!(words(&interpret::run(&module, &launch(1, 2)).unwrap(), "out"), [3, 3]);
}

#[test]
fn undefined_values_can_be_allowed() {
    let module = lower(&kernel("add.u32 r, d, t;"));
    assert_eq!(fault_of(&module).kind(), Undefined);
    assert!(Interpreter::new(&module).allow_undefined().run(&launch(1, 2)).is_ok());
}

#[test]
fn a_grid_that_cannot_end_within_the_step_limit_faults_at_once() {
    let module = lower(".version 8.3\n.target sm_90\n.entry k() { trap; }");
    let launch = ptxt::launch::Launch::new("k", [i32::MAX as u32, 65_535, 65_535], [1024, 1, 1]);
    assert!(
        matches!(interpret::run(&module, &launch), Err(RunError::Fault(fault)) if fault.kind() == StepLimit)
    );
}
