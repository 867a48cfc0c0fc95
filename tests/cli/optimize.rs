use crate::{Folder, HEADER};

const SAXPY: &str = include_str!("../../examples/kernels/saxpy.ptx");

fn launch(grid: u32, count: i32) -> String {
    format!(
        r#"{{"entry": "saxpy", "grid": [{grid}, 1, 1], "block": [32, 1, 1],
            "buffers": [{{"name": "x", "type": "f32", "count": 96, "fill": 63}}, {{"name": "y", "type": "f32", "count": 96, "fill": 0}}],
            "args": [{{"type": "s32", "value": {count}}}, {{"type": "f32", "value": 2}},
                     {{"type": "ptr", "buffer": "x"}}, {{"type": "ptr", "buffer": "y"}}]}}"#
    )
}

#[test]
fn a_checked_kernel_traps_in_any_other_launch() {
    let (right, count, grid) = (launch(2, 64), launch(2, 63), launch(3, 64));
    let folder = Folder::with(&[
        ("in.ptx", SAXPY),
        ("right.json", &right),
        ("count.json", &count),
        ("grid.json", &grid),
    ]);
    assert_eq!(folder.run("opt in.ptx -O --launch right.json --checked -o out.ptx").0, 0);
    assert_eq!(folder.run("run in.ptx --launch right.json --against out.ptx").0, 0);
    for wrong in ["count.json", "grid.json"] {
        let (status, _, report) = folder.run(&format!("run out.ptx --launch {wrong}"));
        assert!(status == 1 && report.contains("trap"), "{wrong}: {report}");
    }
}

#[test]
fn a_parameter_without_a_kernel_is_one_of_every_kernel() {
    let folder = Folder::with(&[("in.ptx", SAXPY)]);
    let named = folder.run("opt in.ptx --param saxpy:0=4096");
    assert!(named.1.contains("parameter 0 holds the u32 4096"), "{named:?}");
    assert_eq!(folder.run("opt in.ptx --param 0=4096"), named);
}

#[test]
fn what_does_not_fit_the_kernel_is_refused_and_leaves_the_output_alone() {
    let bounded = format!(
        "{HEADER}.entry k(.param .b8 fields[12]) .maxntid 64 {{ ret; }} .entry r() .reqntid 8, 8 {{ ret; }}"
    );
    let short = r#"{"entry": "saxpy", "grid": [1, 1, 1], "block": [1, 1, 1], "buffers": [], "args": []}"#;
    let folder = Folder::with(&[
        ("in.ptx", SAXPY),
        ("bounded.ptx", &bounded),
        ("old.ptx", ".version 2.0 .target sm_20 .entry k { exit; }"),
        ("short.json", short),
        ("out.ptx", "as it was"),
    ]);
    for (flags, status, cause) in [
        ("in.ptx --param saxpi:0=1", 1, "saxpy"),
        ("in.ptx --param saxpy:4=1", 1, "no parameter 4"),
        ("in.ptx --param saxpy:0=4294967296", 1, "not a value of type `u32`"),
        ("in.ptx --param 0=1 --param 0=2", 1, "given twice"),
        ("in.ptx --param saxpy=1", 2, "saxpy:0=4096"),
        ("in.ptx --block 2048", 1, "block"),
        ("in.ptx --block 0", 2, "positive"),
        ("in.ptx --checked", 2, "nothing to check"),
        ("in.ptx --launch short.json", 1, "4 parameters, and the launch 0"),
        ("in.ptx --launch short.json --bench", 1, "no `bench`"),
        ("bounded.ptx --block 128", 1, "allows 64 threads"),
        ("bounded.ptx --block 64", 1, "needs a block of [8, 8]"),
        ("old.ptx --block 64", 1, "needs `.version 2.1`"),
        ("bounded.ptx --param k:0=1", 1, "is not known"),
        ("in.ptx --param saxpy:0=2.5", 1, "not a value of type `u32`"),
        ("in.ptx --param saxpy:1=s32:2", 1, "is an integer"),
    ] {
        let (found, _, report) = folder.run(&format!("opt -O {flags} -o out.ptx"));
        assert!(found == status && report.contains(cause), "{flags}: {found}: {report}");
        assert_eq!(folder.read("out.ptx"), "as it was");
    }
}

#[test]
fn losing_debug_information_is_said() {
    let text = ".version 8.3\n.target sm_90, debug\n.entry k() { .reg .b32 a; mov.b32 a, 1; ret; }\n.section .debug_info { .b8 1 }\n";
    let folder = Folder::with(&[("in.ptx", text)]);
    for (flags, is_lost) in
        [("-O", true), ("-p remove-dead-code", true), ("-O --time", true), ("-p convert-ifs", false)]
    {
        let (status, output, report) = folder.run(&format!("opt in.ptx {flags}"));
        assert_eq!(
            (status, report.contains("debug information"), !output.contains(".debug_info")),
            (0, is_lost, is_lost),
            "{flags}"
        );
    }
}

#[test]
fn every_pass_is_listed_with_help_and_documented() {
    let (status, list, _) = Folder::with(&[]).run("opt --list-passes");
    assert_eq!((status, list.lines().count()), (0, ptxt::passes::Pass::built_in().count()));
    let docs = [
        include_str!("../../docs/optimizing.md"),
        include_str!("../../docs/round-trip.md"),
        include_str!("../../docs/architecture.md"),
    ];
    for line in list.lines() {
        let (name, help) = line.split_once(' ').unwrap();
        assert!(
            !help.trim().is_empty() && docs.iter().any(|page| page.contains(&format!("`{name}`"))),
            "{name}"
        );
    }
}
