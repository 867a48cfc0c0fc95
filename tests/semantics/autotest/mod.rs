//! Made-up launches find what is wrong, and say so where they cannot tell.

mod corpus;

use ptxt::interpret::{self, Difference};
use ptxt::ir::NamePattern;
use ptxt::launch::Launch;
use ptxt::passes::{Pipeline, Specialization};
use ptxt::tools::{AutoTest, KernelReport, TestResult};

use crate::generate::Kernel;
use crate::judge::Judge;
use crate::lower;
use crate::passes::wrong_passes;

/// A kernel in which `t` is the thread's number in its block, and `out` points to its word of the first argument.
fn kernel(before: &str, params: &str, code: &str) -> String {
    format!(
        ".version 8.0 .target sm_80 .address_size 64 {before}
        .visible .entry k(.param .u64 p {params}) {{
            .reg .b32 t, r, s; .reg .b64 base, out, a, b; .reg .f32 x, y; .reg .pred q;
            mov.u32 t, %tid.x; ld.param.u64 base, [p]; mad.wide.u32 out, t, 4, base;
            {code}
            done: ret;
        }}"
    )
}

fn compare(original: &str, changed: &str) -> KernelReport {
    AutoTest::new(&lower(original)).compare(&lower(changed)).unwrap().remove(0)
}

/// The kernel runs whole, and a launch file shows that replacing `from` changes its results.
#[track_caller]
fn assert_found(text: &str, from: &str, to: &str) {
    let (original, changed) = (lower(text), lower(&text.replace(from, to)));
    let mut test = AutoTest::new(&original);
    let same = test.compare(&original).unwrap().remove(0);
    assert!(
        matches!(same.result, TestResult::Same) && same.reached_count == same.instruction_count,
        "{same:?}"
    );
    let TestResult::Different { launch, difference, .. } = test.compare(&changed).unwrap().remove(0).result
    else {
        panic!("`{to}` passes for `{from}`")
    };
    let replay = Launch::from_json(&launch.to_json().unwrap(), "").unwrap();
    if let interpret::Difference::Finding(finding) = difference {
        let outcome = interpret::Interpreter::new(&changed).sanitize().run(&replay).unwrap();
        return assert!(outcome.findings().contains(&finding));
    }
    assert_eq!(interpret::compare(&original, &changed, &replay).unwrap(), Some(difference));
}

#[test]
fn scalars_get_past_checks_and_up_to_bounds() {
    let code = "ld.param.u32 r, [magic]; add.u32 r, r, 77; setp.ne.u32 q, r, 123456789; @q bra done;
        ld.param.u32 s, [n]; setp.ge.u32 q, t, s; @q bra done; st.global.u32 [out], 5;";
    let text = kernel("", ", .param .u32 magic, .param .u32 n", code);
    assert_found(&text, "[out], 5", "[out], 6");
    assert_found(&text, "setp.ge", "setp.gt");
}

#[test]
fn memory_exists_behind_pointers_in_structs_in_memory_and_in_variables() {
    // The pointer in the struct goes through the stack in halves.
    let code = ".local .align 8 .b8 slot[8]; mov.u64 b, slot;
        ld.param.v2.u32 {r, s}, [view + 8]; st.local.u32 [b], r; st.local.u32 [b + 4], s; ld.local.u64 a, [b];
        ld.global.u64 a, [a + 16]; ld.global.u32 r, [a + -4];
        ld.const.u64 b, [table]; mad.wide.u32 b, r, 4, b; ld.global.f32 x, [b];
        ld.const.f32 y, [table + 8]; mul.rn.f32 x, x, y; st.global.f32 [out], x;";
    let text = kernel(".const .align 8 .b8 table[12];", ", .param .align 8 .b8 view[16]", code);
    assert_found(&text, "mul.rn", "mul.rz");
    assert_found(&text, "r, 4, b", "r, 8, b");
}

#[test]
fn the_block_fits_the_code_and_a_lost_barrier_shows() {
    let code =
        ".shared .align 4 .b32 tile[256]; mov.u32 r, tile; mad.lo.u32 s, t, 4, r; st.shared.u32 [s], t;
        bar.sync 0; ld.shared.u32 r, [tile + 1020]; st.global.u32 [out], r;";
    assert_found(&kernel("", "", code), "bar.sync 0;", "");
}

#[test]
fn a_fault_of_the_changed_kernel_is_a_difference() {
    let text = kernel("", "", "st.global.u32 [out], t;");
    for code in ["trap;", "again: bra again;"] {
        let report = compare(&text, &text.replace("ret;", code));
        assert!(
            matches!(report.result, TestResult::Different { difference: Difference::Failure(_), .. }),
            "{report:?}"
        );
    }
}

#[test]
fn a_result_that_hangs_on_a_choice_is_never_the_same() {
    for code in [
        "ld.global.u32 r, [base]; add.u32 r, r, 1; st.global.u32 [base], r;",
        "st.global.u32 [base], t;",
        // Equal data hides these two.
        "ld.global.u32 r, [out + 4]; st.global.u32 [base], r;",
        ".shared .b32 tile[1100]; mov.u32 s, tile; mad.lo.u32 s, t, 4, s; st.shared.u32 [s], 0; bar.sync 0;
            ld.global.u32 r, [out]; st.shared.u32 [s + 4], r; ld.shared.u32 r, [s]; st.global.u32 [out], r;",
        "ld.volatile.global.u32 r, [base]; add.u32 r, r, 1; st.volatile.global.u32 [base], r;",
        "ld.global.u32 r, [out + 4]; st.global.u32 [out], r;",
        "atom.global.add.u32 r, [base], 1; st.global.u32 [out + 4], r;",
        "mov.u32 r, %clock; mov.u32 s, %clock; sub.u32 r, s, r; st.global.u32 [out], r;",
        ".shared .b32 word; mov.u32 r, word; st.global.u32 [out], r;",
    ] {
        let text = kernel("", "", code);
        assert!(matches!(compare(&text, &text).result, TestResult::Racy(_)), "{code}");
    }
}

#[test]
fn a_race_that_other_inputs_avoid_is_none() {
    for code in [
        "ld.param.u64 a, [other]; mad.wide.u32 a, t, 4, a; ld.global.u32 r, [a]; mad.wide.u32 a, r, 4, base; st.global.u32 [a], t;",
        "red.global.add.u32 [base], t;",
        "st.global.u32 [base], 1;",
    ] {
        let text = kernel("", ", .param .u64 other", code);
        assert!(matches!(compare(&text, &text).result, TestResult::Same), "{code}");
    }
}

#[test]
fn a_kernel_that_never_ends_well_is_not_run() {
    for (code, is_modelled) in [("trap;", true), ("st.global.u32 [out], r;", true), ("unheard.of;", false)] {
        let report = compare(&kernel("", "", code), &kernel("", "", ""));
        assert!(
            matches!(report.result, TestResult::NotRun(_)) && report.is_modelled == is_modelled,
            "{report:?}"
        );
    }
}

#[test]
fn launches_meet_what_a_kernel_was_specialised_for() {
    let general = lower(&kernel(
        "",
        ", .param .u32 n",
        "ld.param.u32 r, [n]; mov.u32 s, %ntid.x; add.u32 r, r, s; st.global.u32 [out], r;",
    ));
    let pipeline = Specialization::for_kernels(NamePattern::new("k"))
        .with_block([48, 1, 1])
        .with_grid([1; 3])
        .with_param(1, 777)
        .around(Pipeline::optimizing());
    let mut special = general.clone();
    pipeline.run(&mut special).unwrap();
    for reports in [AutoTest::new(&general).after_each(&pipeline), AutoTest::new(&special).compare(&general)]
    {
        assert!(
            matches!(reports.as_deref(), Ok([KernelReport { result: TestResult::Same, .. }])),
            "{reports:?}"
        );
    }
}

#[test]
fn launches_follow_a_pass_that_changes_them() {
    let module = lower(&kernel("", "", "st.global.u32 [out], t;"));
    let pipeline: Pipeline = "coarsen-threads".parse().unwrap();
    let report = AutoTest::new(&module).after_each(&pipeline).unwrap().remove(0);
    assert!(matches!(report.result, TestResult::Same), "{report:?}");
    let mut coarse = module.clone();
    pipeline.run(&mut coarse).unwrap();
    assert!(coarse.funcs().all(|(_, def)| !def.launch_changes().is_empty()));
}

#[test]
fn the_first_wrong_pass_is_named() {
    let module = lower(&kernel("", "", "ld.global.s32 r, [out]; shr.s32 r, r, 3; st.global.u32 [out], r;"));
    let pipeline: Pipeline = Pipeline::optimizing().into_iter().chain(wrong_passes()).collect();
    let report = AutoTest::new(&module).after_each(&pipeline).unwrap().remove(0);
    assert!(
        matches!(&report.result, TestResult::Different { pass: Some(pass), .. } if pass == "shr.u"),
        "{report:?}"
    );
}

/// A kernel is tried only if its own launch shows that a pass harms it.
#[test]
#[ignore = "needs an optimised build"]
fn made_up_launches_catch_the_passes_that_are_wrong_on_purpose() {
    let mut uncaught = wrong_passes();
    for kernel in (0..100).map(Kernel::new) {
        let judge = Judge::new(&kernel);
        let mut test = AutoTest::new(&judge.module);
        uncaught.retain(|pass| {
            let mut changed = judge.module.clone();
            Pipeline::new().then(pass.clone()).run(&mut changed).unwrap();
            judge.compare(&changed).is_ok() || !test.compare(&changed).unwrap().iter().any(is_different)
        });
        if uncaught.is_empty() {
            return println!("all were caught by {}", kernel.name);
        }
    }
    panic!("not caught: {uncaught:?}");
}

fn is_different(report: &KernelReport) -> bool {
    matches!(report.result, TestResult::Different { .. })
}

#[test]
fn changes_show_in_what_the_original_does_not_read() {
    let shared = ".shared .u32 cell; setp.eq.u32 q, t, 0; @q st.shared.u32 [cell], 7; bar.sync 0;
        ld.shared.u32 r, [cell]; st.global.u32 [out], r;";
    for (code, old, new) in [
        (shared, "bar.sync 0;", ""),
        (
            "setp.eq.u32 q, t, 0; @q st.global.u32 [g], 0; st.global.u32 [out], t;",
            "@q st.global.u32 [g], 0;",
            "",
        ),
        ("mov.u32 r, 0; st.global.u32 [out], r;", "mov.u32 r, 0;", "ld.param.u32 r, [unused];"),
        ("mov.u32 r, %nctaid.x; st.global.u32 [out], r;", "%nctaid.x", "1"),
    ] {
        let original = kernel(".global .u32 g;", ", .param .u32 unused", code);
        let result = compare(&original, &original.replace(old, new)).result;
        assert!(
            matches!(result, TestResult::Different { is_racy, .. } if is_racy == (code == shared)),
            "{code}: {result:?}"
        );
    }
}
