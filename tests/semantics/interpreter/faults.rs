//! Every fault, with the thread and the words that name it.

use ptxt::interpret::FaultKind::{self, *};
use ptxt::interpret::{Fault, Interpreter, RunError};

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
    (Misaligned, 1, "at offset 4 of the buffer `out`, where the address is no multiple of 8", "ld.v2.u32 {r, a}, [out];"),
    (Undefined, 5, "`st.u32` stores undefined bits to global memory", "setp.ne.u32 p, t, 5; @p mov.u32 r, 1;"),
    (Undefined, 0, "a branch tests an undefined value", "setp.eq.u32 p, d, 5; @p exit;"),
    (Undefined, 0, "has an undefined address", "ld.u32 r, [x];"),
    (Undefined, 0, "stores undefined", "xor.b32 r, c, d;"),
    (Undefined, 0, "stores undefined", ".shared .b32 s; ld.shared.b32 a, [s]; add.u32 r, a, 1;"),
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
    (OutOfMemory, 0, "stack past 1024 KiB", "alloca.u64 x, 0x100000;"),
    (Trap, 33, "`trap` ends the kernel", "setp.eq.u32 p, t, 33; @p trap; mov.u32 r, 0;"),
    (Trap, 0, "reports that `ok` is false at ok:7",
        ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
         .global .u8 text[] = {111, 107, 0}; --- mov.u64 x, text; call __assertfail, (x, x, 7, x, 1);"),
    (Unsupported, 0, "`tex.1d.v4.u32.s32` is not modelled", "tex.1d.v4.u32.s32 {r, a, b, c}, [out, {t}];"),
    (Unsupported, 0, "`frob.b32` is no instruction that ptxt knows", "frob.b32 r, 1;"),
    (Unsupported, 0, "reads `%pm0`", "mov.u32 r, %pm0;"),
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
    assert_eq!(words(&ptxt::interpret::run(&module, &launch(1, 2)).unwrap(), "out"), [3, 3]);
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
        matches!(ptxt::interpret::run(&module, &launch), Err(RunError::Fault(fault)) if fault.kind() == StepLimit)
    );
}
