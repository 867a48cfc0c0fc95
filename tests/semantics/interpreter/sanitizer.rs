//! The sanitizer: the manual's litmus tests, each kind of finding with its cure, and the deletion of synchronisation.

use ptxt::interpret::FindingKind::{self, *};
use ptxt::interpret::{Difference, Finding, Interpreter, Outcome, RunError};
use ptxt::launch::Launch;
use ptxt::tools::{AutoTest, TestResult};

use super::modern::{Case, cases_in, own_cases};
use super::{four_forms, launch, modern_kernel, words};
use crate::{lower, shared, shared_cases};

fn findings(result: &Result<Outcome, RunError>) -> &[Finding] {
    match result {
        Ok(outcome) => outcome.findings(),
        Err(RunError::Fault(fault)) => fault.findings(),
        Err(error) => panic!("{error}"),
    }
}

/// A name, the code of two threads in different blocks, the finding, and what has to hold of their `r` and of `x` and `y`.
type Litmus = (&'static str, [&'static str; 2], Option<FindingKind>, fn([u32; 2], [u32; 2]) -> bool);

/// PTX ISA, "Axioms" and "Special Cases". Where the manual says "if", the read is guarded.
#[rustfmt::skip]
const LITMUS_TESTS: &[Litmus] = &[
    ("atomicity", ["atom.sys.inc.u32 r, [x], 9;"; 2], None, |_, [x, _]| x == 2),
    ("atomicity, with too narrow a scope", ["atom.cta.inc.u32 r, [x], 9;", "atom.gpu.inc.u32 r, [x], 9;"], Some(NarrowScope), |_, [x, _]| x > 0),
    ("load buffering", ["ld.u32 r, [x]; st.u32 [y], r;", "ld.u32 r, [y]; st.u32 [x], r;"], Some(Race), |_, memory| memory == [0, 0]),
    ("CoRR", ["st.relaxed.sys.u32 [x], 1;", "ld.relaxed.sys.u32 a, [x]; ld.relaxed.sys.u32 r, [x]; sub.u32 r, r, a;"], None, |[_, r], _| r <= 1),
    ("message passing",
        ["st.u32 [x], 1; fence.sys; st.relaxed.sys.u32 [y], 1;",
         "ld.relaxed.sys.u32 a, [y]; fence.sys; setp.eq.u32 p, a, 1; mov.u32 r, 1; @p ld.u32 r, [x];"], None, |[_, r], _| r == 1),
    ("message passing, without the second fence",
        ["st.u32 [x], 1; fence.sys; st.relaxed.sys.u32 [y], 1;",
         "L: ld.relaxed.sys.u32 a, [y]; setp.ne.u32 p, a, 1; @p bra L; ld.u32 r, [x];"], Some(Race), |_, _| true),
    ("CoWR", ["st.u32 [x], 1; fence.proxy.alias; ld.u32 r, [x];", ""], None, |[r, _], _| r == 1),
    // The fences forbid that both read 0, but one of the weak reads still races.
    ("store buffering", ["st.u32 [x], 1; fence.sc.sys; ld.u32 r, [y];", "st.u32 [y], 1; fence.sc.sys; ld.u32 r, [x];"], Some(Race), |r, _| r != [0, 0]),
    ("message passing to a red",
        ["st.u32 [x], 42; st.release.gpu.u32 [y], 1;", "red.sys.add.u32 [y], 1; fence.acquire.gpu; ld.weak.u32 r, [x];"], Some(Race), |_, _| true),
    ("message passing to an atom",
        ["st.u32 [x], 42; st.release.gpu.u32 [y], 1;",
         "atom.sys.add.u32 a, [y], 1; fence.acquire.gpu; setp.eq.u32 p, a, 1; mov.u32 r, 42; @p ld.weak.u32 r, [x];"], None, |[_, r], _| r == 42),
];

pub fn litmus_kernel([first, second]: [&str; 2]) -> String {
    modern_kernel(&format!(
        "mov.u32 r, 0; mov.u64 x, scratch; add.u64 y, x, 4; setp.eq.u32 q, t, 1; @q bra T2; {first} bra END; T2: {second} END:"
    ))
}

#[test]
fn the_manuals_litmus_tests_have_their_verdicts() {
    for &(name, threads, verdict, is_allowed) in LITMUS_TESTS {
        let module = lower(&litmus_kernel(threads));
        for seed in 0..12 {
            let outcome =
                Interpreter::new(&module).with_schedule(seed).sanitize().run(&launch(2, 1)).unwrap();
            let [results, memory] =
                ["out", "scratch"].map(|name| words(&outcome, name)).map(|it| [it[0], it[1]]);
            assert!(is_allowed(results, memory), "{name} with seed {seed}");
            assert_eq!(outcome.findings().first().map(|it| it.kind), verdict, "{name} with seed {seed}");
        }
    }
}

/// The finding, the blocks and their threads, the source, and what cures it in place of its `$`.
#[rustfmt::skip]
const BUGS: &[(FindingKind, [u32; 2], &str, &str)] = &[
    (Race, [1, 2], "st.shared.u32 [own], t; $ xor.b32 a, own, 4; ld.shared.u32 r, [a];", "bar.warp.sync 3;"),
    (Race, [1, 32], "st.shared.u32 [own], t; shfl.sync.bfly.b32 b, t, 1, 31, -1; $ xor.b32 a, own, 4; ld.shared.u32 r, [a];", "bar.warp.sync -1;"),
    (Race, [1, 64], "st.shared.u32 [own], t; bar.warp.sync -1; $ xor.b32 a, own, 128; ld.shared.u32 r, [a];", "bar.sync 0;"),
    (Race, [1, 64], "st.shared.u32 [own], t; bar.sync 0; xor.b32 a, own, 128; ld.shared.u32 r, [a]; $ st.shared.u32 [own], 99;", "bar.sync 0;"),
    (Race, [1, 64], ".func (.reg .b32 z) f(.reg .b32 at) { ld.shared.u32 z, [at]; } ---
        st.shared.u32 [own], t; $ xor.b32 a, own, 128; call (r), f, (a);", "bar.sync 0;"),
    // A read after a barrier, and a write before the next.
    (Race, [1, 64], "st.shared.u32 [own], t; bar.sync 0; ld.shared.u32 r, [tile]; ld.shared.u32 r, [own]; $ st.shared.u32 [own], 99;", "bar.sync 0;"),
    // Who only arrives learns nothing.
    (Race, [1, 64], "st.shared.u32 [own], t; bar.sync 0; setp.lt.u32 p, t, 32; @p ld.shared.u32 r, [tile]; @p bar.sync 1; @!p bar.arrive 1, 64;
        @p ld.shared.u32 r, [own]; bar.warp.sync -1; $ setp.eq.u32 q, t, 32; @q st.shared.u32 [tile], 99;", "bar.sync 0;"),
    (Race, [1, 64], "st.shared.u32 [own], t; setp.lt.u32 p, t, 32; @p bar.arrive 1, 64; @!p bar.sync 1, 64; $ xor.b32 a, own, 128; ld.shared.u32 r, [a];", "bar.sync 0;"),
    (Race, [2, 1], "st.shared.u32 [tile], t; $ xor.b32 a, t, 1; mov.u32 b, tile; mapa.shared::cluster.u32 a, b, a;
        barrier.cluster.arrive.relaxed; barrier.cluster.wait; ld.shared::cluster.u32 r, [a]; barrier.cluster.arrive; barrier.cluster.wait;", "fence.acq_rel.cluster;"),
    (Lockstep, [1, 2], "st.volatile.shared.u32 [own], t; $ xor.b32 a, own, 4; ld.volatile.shared.u32 r, [a];", "bar.warp.sync 3;"),
    (MixedAtomic, [1, 64], "red.add.u32 [scratch], 1; $ ld.u32 r, [scratch];", "bar.sync 0;"),
    (NarrowScope, [2, 1], "setp.eq.u32 p, t, 0; @p st.u32 [scratch], 7; $ @p st.release.cta.u32 [scratch+8], 1; @p st.volatile.u32 [scratch+4], 1;
        L: ld.acquire.gpu.u32 a, [scratch+4]; setp.eq.u32 q, a, 0; @q bra L; ld.u32 r, [scratch];", "fence.gpu;"),
    (NonCoherent, [1, 1], "st.u32 [scratch], 7; bar.sync 0; mov.u64 x, scratch; $ ld.global.nc.u32 r, [x];", "add.u64 x, x, 4;"),
    (MissingWait, [1, 1], "cp.async.ca.shared.global [own], [scratch], 4; $ cp.async.wait_group 0; ld.shared.u32 r, [own];", "cp.async.commit_group;"),
    (Race, [1, 2], "cp.async.ca.shared.global [own], [scratch], 4; bar.sync 0; cp.async.wait_all; vote.sync.all.pred p, q, 3;
        $ xor.b32 a, own, 4; ld.shared.u32 r, [a];", "bar.sync 0;"),
    (MissingProxyFence, [1, 1], "st.shared.v4.u32 [tile], {t, t, t, t}; $ cp.async.bulk.global.shared::cta.bulk_group [scratch], [tile], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;", "fence.proxy.async;"),
    (MissingWait, [1, 1], "st.shared.v4.u32 [tile], {t, t, t, t}; fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [scratch], [tile], 16;
        cp.async.bulk.commit_group; $ st.shared.u32 [tile], 5; cp.async.bulk.wait_group 0;", "cp.async.bulk.wait_group.read 0;"),
    // `.read` frees the source, and says nothing of the destination.
    (MissingWait, [1, 1], "st.shared.v4.u32 [tile], {t, t, t, t}; fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [scratch], [tile], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; $ ld.u32 r, [scratch];", "cp.async.bulk.wait_group 0;"),
    (MissingWait, [1, 1], "mbarrier.init.shared.b64 [m], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [m], 16;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [scratch], 16, [m]; $ ld.shared.u32 r, [tile];",
        "W: mbarrier.try_wait.parity.shared.b64 p, [m], 0; @!p bra W;"),
];

pub fn texts() -> impl Iterator<Item = String> {
    BUGS.iter()
        .map(|bug| bug_kernel(bug.2, bug.3))
        .chain(LITMUS_TESTS.iter().map(|test| litmus_kernel(test.1)))
}

/// `own` is the address of the thread's word in `tile`.
fn bug_kernel(source: &str, cure: &str) -> String {
    let (declarations, body) = source.split_once("---").unwrap_or(("", source));
    modern_kernel(&format!(
        "{declarations} --- .shared .align 256 .b8 tile[256]; .shared .b64 m; .reg .b32 own;
         mov.u32 r, 0; mov.u32 own, tile; mad.lo.u32 own, t, 4, own; {}",
        body.replace('$', cure)
    ))
}

#[test]
fn each_bug_is_found_under_any_schedule_and_its_cure_is_clean() {
    for &(kind, [blocks, threads], source, cure) in BUGS {
        let launch = launch(blocks, threads);
        let launch = if source.contains("mapa") { launch.with_cluster([blocks, 1, 1]) } else { launch };
        for (cure, verdict) in [("", Some(kind)), (cure, None)] {
            for (form, module) in &four_forms(&bug_kernel(source, cure))[..2] {
                for seed in 0..4 {
                    let result = Interpreter::new(module).with_schedule(seed).sanitize().run(&launch);
                    let found = findings(&result).first().map(|it| it.kind);
                    assert_eq!(
                        found,
                        verdict,
                        "{source} {form} with `{cure}`, seed {seed}: {:?}",
                        findings(&result)
                    );
                    assert!(verdict.is_some() || result.is_ok(), "{source} {form}: {result:?}");
                }
            }
        }
    }
}

#[test]
fn a_finding_names_both_ends_and_the_run_goes_on() {
    let source = ".file 1 \"k.cu\" .section .debug_str { name: .b8 102, 0 } ---
        .loc 1 7 3\n st.shared.u32 [own], t; xor.b32 a, own, 128;
        .loc 1 9 1\n .loc 1 2 5, function_name name, inlined_at 1 9 1\n ld.shared.u32 b, [a];
        .loc 1 11 1\n st.u32 [scratch], t;";
    let outcome = Interpreter::new(&lower(&bug_kernel(source, ""))).sanitize().run(&launch(1, 64)).unwrap();
    let [in_global, in_shared] = outcome.findings() else { panic!("{:?}", outcome.findings()) };
    assert_eq!((&*in_global.variable, in_global.offset_bytes), ("the buffer `scratch`", 0));
    assert_eq!(
        in_shared.to_string(),
        "data race: `ld.shared.u32` and `st.shared.u32` at offset 128 of `tile`: read by thread (0, 0, 0) of block (0, 0, 0), \
         at k.cu:2:5, inlined at k.cu:9:1, and written by thread (32, 0, 0) of block (0, 0, 0), at k.cu:7:3; \
         a `bar.sync` (`__syncthreads`) or an `mbarrier` is missing between them"
    );
    assert_eq!(in_shared.count, 64);
}

#[test]
fn equal_writes_are_a_finding_only_if_asked_for() {
    let module = lower(&bug_kernel("st.u32 [scratch], 7; ld.u32 r, [scratch];", ""));
    assert_eq!(Interpreter::new(&module).sanitize().run(&launch(2, 64)).unwrap().findings(), []);
    let outcome = Interpreter::new(&module).sanitize_equal_writes().run(&launch(2, 64)).unwrap();
    assert_eq!(outcome.findings().iter().map(|it| it.kind).collect::<Vec<_>>(), [EqualWrites]);
}

#[test]
fn lanes_run_in_step_before_sm_70() {
    let source =
        ".shared .b32 s[2]; st.volatile.shared.u32 s[t], t; xor.b32 a, t, 1; ld.volatile.shared.u32 r, s[a];";
    let module = lower(&super::kernel(source).replace("sm_90", "sm_60"));
    assert_eq!(Interpreter::new(&module).sanitize().run(&launch(1, 2)).unwrap().findings(), []);
}

#[test]
fn a_schedule_is_another_order_and_the_same_for_its_seed() {
    let module = lower(&super::kernel("atom.add.u32 r, [scratch], 1;"));
    let order =
        |seed| words(&Interpreter::new(&module).with_schedule(seed).run(&launch(4, 64)).unwrap(), "out");
    let is_reversed =
        |earlier: usize, later: usize| (0..8).map(order).any(|order| order[earlier] > order[later]);
    assert!(is_reversed(0, 1) && is_reversed(0, 32) && is_reversed(0, 64));
    assert_eq!(order(3), order(3));
}

#[test]
fn a_test_with_no_launch_sees_a_race_that_changes_no_result() {
    let source = "st.shared.u32 [own], t; $ xor.b32 a, own, 4; ld.shared.u32 r, [a];";
    let [right, wrong] = ["bar.warp.sync -1;", ""].map(|cure| lower(&bug_kernel(source, cure)));
    let reports = AutoTest::new(&right).compare(&wrong).unwrap();
    assert!(
        matches!(&reports[0].result, TestResult::Different { difference: Difference::Finding(_), .. }),
        "{reports:?}"
    );
}

#[test]
#[ignore = "needs ../shared"]
fn shared_races_are_found_at_their_lines() {
    let folders: Vec<_> = shared()
        .join("races")
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path())
        .filter(|it| it.is_dir())
        .collect();
    assert!(folders.len() >= 9);
    for folder in folders {
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
        let launch = Launch::read(folder.join("launch.json")).unwrap();
        let [bug, fixed] = ["bug.ptx", "fixed.ptx"]
            .map(|name| Interpreter::new(&lower(&read(name))).sanitize().run(&launch));
        assert_eq!(fixed.unwrap().findings(), [], "{folder:?}");
        let line = |mark| 1 + read("kernel.cu").lines().position(|line| line.contains(mark)).unwrap() as u32;
        let is_marked = |finding: &Finding| {
            let is_at = |end: usize, mark| {
                finding.accesses[end].source.iter().any(|it| it.line == line(mark) && it.file == "kernel.cu")
            };
            [0, 1].into_iter().any(|end| is_at(end, "// first access") && is_at(1 - end, "// second access"))
        };
        assert!(findings(&bug).iter().any(is_marked), "{folder:?}: {:?}", findings(&bug));
    }
}

/// Deletes each barrier and each wait in turn, and prints those that go unreported.
fn delete_synchronisation(cases: impl IntoIterator<Item = Case>) {
    let (mut total, mut changing, mut reported) = (0, 0, 0);
    for Case { name, text, launch } in cases {
        let original = Interpreter::new(&lower(&text)).sanitize().run(&launch).unwrap();
        let lines: Vec<_> = text.lines().collect();
        for (index, line) in lines.iter().enumerate() {
            let Some(replacement) = without_synchronisation(line) else { continue };
            let module = lower(&[&lines[..index], &[&*replacement], &lines[index + 1..]].concat().join("\n"));
            let interpreter =
                || Interpreter::new(&module).with_step_limit(20 * original.step_count() + 1_000_000);
            let result = interpreter().sanitize().run(&launch);
            let is_reported = result.is_err() || !findings(&result).is_empty();
            let changes = (0..4).any(|seed| {
                !interpreter()
                    .with_schedule(seed)
                    .run(&launch)
                    .is_ok_and(|it| it.differences_from_expected(&launch).unwrap().is_empty())
            });
            if !is_reported {
                println!(
                    "{name}:{}: {}{}",
                    index + 1,
                    line.trim(),
                    if changes { "  CHANGES A RESULT" } else { "" }
                );
            }
            // What `activemask` reads hangs on the schedule, with or without a race.
            assert!(is_reported || !changes || text.contains("activemask"), "{name}:{}", index + 1);
            (total, changing, reported) =
                (total + 1, changing + usize::from(changes), reported + usize::from(is_reported));
        }
    }
    println!(
        "of {total} deletions, {changing} change a result under one of 4 schedules, and {reported} are reported"
    );
    assert!(changing > 0);
}

/// A wait on an `mbarrier` succeeds at once, and anything else that waits goes.
fn without_synchronisation(line: &str) -> Option<String> {
    let starts = [
        "bar.sync",
        "barrier.sync",
        "bar.warp.sync",
        "barrier.cluster.wait",
        "cp.async.wait",
        "cp.async.bulk.wait",
        "wgmma.wait_group",
        "tcgen05.wait",
        "mbarrier.try_wait",
        "mbarrier.test_wait",
    ];
    let start = starts.iter().filter_map(|opcode| line.match_indices(opcode).map(|it| it.0).next()).min()?;
    let (before, rest) = line.split_at(start);
    let (instruction, after) = rest.split_once(';').filter(|_| !before.contains("//"))?;
    Some(if instruction.starts_with("mbarrier") {
        format!(
            "{before}setp.eq.u32 {}, 0, 0;{after}",
            instruction.split([' ', '\t', ',']).filter(|it| !it.is_empty()).nth(1)?
        )
    } else {
        format!("{before}pmevent 0;{after}")
    })
}

#[test]
fn each_deletion_that_changes_a_result_is_found() {
    delete_synchronisation(
        own_cases().filter(|case| ["sm90_tma_2d_nan", "sm90_bulk_copies"].contains(&&*case.name)),
    );
}

#[test]
#[ignore = "needs ../shared, and is slow"]
fn slow_shared_deletions_that_change_a_result_are_found() {
    let recorded =
        shared_cases().into_iter().map(|it| Case { name: it.name, text: it.text, launch: it.launch });
    delete_synchronisation(recorded.chain(cases_in(shared().join("modern"))));
}
