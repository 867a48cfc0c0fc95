//! Ranges, trip counts, uniformity and access patterns against runs. `--nocapture` shows how much of what was seen
//! they foresaw.

mod indices;
mod inputs;
mod watch;

use std::collections::BTreeMap;

use ptxt::analysis::LaunchBounds;
use ptxt::interpret::Interpreter;
use ptxt::launch::{Arg, Buffer, DataType, Launch};
use ptxt::passes::{Pipeline, Specialization, structurize};

use self::watch::{Share, Verdict, Watcher};
use crate::generate::Kernel;
use crate::{lower, seeds, shared_cases};

/// The form of a kernel, and what the analyses are told.
#[derive(Copy, Clone, Debug)]
enum Setting {
    Unstructured,
    AnyLaunch,
    KnownSizes,
    /// Specialised for the launch's arguments too, and optimised.
    KnownArguments,
}

fn watch(kernel: &Kernel, setting: Setting, block: [u32; 3]) -> Verdict {
    let (mut module, launch) = (lower(&kernel.text), &kernel.launch);
    if !matches!(setting, Setting::Unstructured) {
        module.for_each_body(structurize);
    }
    if matches!(setting, Setting::KnownArguments) {
        Specialization::for_launch(launch).around(Pipeline::optimizing()).run(&mut module).unwrap();
    }
    let told = |bounds: LaunchBounds| match setting {
        Setting::AnyLaunch => bounds,
        _ => bounds.with_block(block).with_grid(launch.grid()),
    };
    let mut watcher = Watcher::new(&module, launch, &told);
    if let Err(failure) = Interpreter::new(&module).with_observer(&mut watcher).run(launch) {
        panic!("{} in {setting:?}: {failure}", kernel.name);
    }
    watcher.finish()
}

/// Gives the shares, as percentages.
fn assert_sound(kernels: &[Kernel], setting: Setting) -> BTreeMap<&'static str, u64> {
    let (mut totals, mut faults) = (BTreeMap::<_, Share>::new(), String::new());
    for kernel in kernels {
        let verdict = watch(kernel, setting, kernel.launch.block());
        faults
            .extend(verdict.faults.iter().map(|(kind, fault)| format!("{}: {kind}: {fault}\n", kernel.name)));
        for (name, share) in verdict.shares {
            let total = totals.entry(name).or_default();
            (total.found, total.seen) = (total.found + share.found, total.seen + share.seen);
        }
    }
    totals
        .iter()
        .for_each(|(name, share)| println!("{setting:?}: {name}: {} of {}", share.found, share.seen));
    assert!(faults.is_empty(), "in {setting:?}:\n{faults}");
    totals.into_iter().map(|(name, share)| (name, 100 * share.found / share.seen)).collect()
}

#[test]
fn claims_hold_of_generated_kernels() {
    let kernels: Vec<_> = seeds(8).map(Kernel::new).collect();
    for setting in [Setting::AnyLaunch, Setting::KnownSizes, Setting::KnownArguments, Setting::Unstructured] {
        assert_sound(&kernels, setting);
    }
}

#[test]
fn claims_hold_of_index_arithmetic() {
    let kernels: Vec<_> = seeds(5).map(indices::kernel).collect();
    assert_sound(&kernels, Setting::AnyLaunch);
    assert!(assert_sound(&kernels, Setting::KnownSizes)["accesses with a pattern"] >= 60);
}

#[test]
#[ignore = "needs ../shared"]
fn the_unproved_branches_of_shared_cases_depend_on_inputs() {
    let counts = shared_cases().into_iter().map(|case| inputs::unproved_and_refuted(&case));
    let (unproved, refuted) = counts.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    println!(
        "other inputs split {refuted} of the {unproved} branches that held together and are not proved to"
    );
    assert!(unproved - refuted <= 11);
}

#[test]
#[ignore = "needs ../shared"]
fn claims_hold_of_shared_cases() {
    let cases = shared_cases();
    assert_sound(&cases, Setting::AnyLaunch);
    assert_sound(&cases, Setting::KnownArguments);
    let shares = assert_sound(&cases, Setting::KnownSizes);
    assert!(shares["uniform branches proved"] >= 68 && shares["accesses with a pattern"] >= 82, "{shares:?}");
}

#[test]
fn claims_about_another_block_are_caught() {
    let text = ".version 8.0 .target sm_90 .address_size 64
        .entry k(.param .u64 out) {
        .reg .pred p; .reg .b32 y, z, rows, i; .reg .b64 a;
        mov.u32 y, %tid.y; mov.u32 z, %tid.z; mov.u32 rows, %ntid.y; mov.u32 i, 0; ld.param.u64 a, [out];
        A: add.u32 i, i, 1; setp.lt.u32 p, i, rows; @p bra A;
        setp.eq.u32 p, z, 1; @p exit;
        mad.wide.u32 a, y, 128, a; st.global.u32 [a], 0;
        setp.eq.u32 p, y, 0; @p exit;
        }";
    let launch = Launch::new("k", [1, 1, 1], [16, 4, 2])
        .with_buffer(Buffer::zeroed("out", DataType::U32, 128))
        .with_args([Arg::pointer("out")]);
    let kernel = Kernel { name: "k".into(), text: text.into(), launch, pointers_alias: false, spins: false };
    let faults = |block| watch(&kernel, Setting::KnownSizes, block).faults.into_keys().collect::<Vec<_>>();
    assert_eq!(faults([16, 4, 2]), [""; 0]);
    assert_eq!(
        faults([64, 2, 1]),
        ["arrival", "block", "branch", "pattern", "range", "reachability", "trip count", "warp"]
    );
}
