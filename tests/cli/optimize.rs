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
fn a_specialised_kernel_traps_in_any_other_launch() {
    let (right, count, grid) = (launch(2, 64), launch(2, 63), launch(3, 64));
    let folder = Folder::with(&[
        ("in.ptx", SAXPY),
        ("right.json", &right),
        ("count.json", &count),
        ("grid.json", &grid),
    ]);
    assert_eq!(folder.run("opt in.ptx -O --launch right.json -o out.ptx").0, 0);
    assert_eq!(folder.run("run in.ptx --launch right.json --against out.ptx").0, 0);
    for wrong in ["count.json", "grid.json"] {
        let (status, _, report) = folder.run(&format!("run out.ptx --launch {wrong}"));
        assert!(status == 1 && report.contains("trap"), "{wrong}: {report}");
    }
}

const SUM: &str = ".version 8.0 .target sm_80 .address_size 64
    .visible .entry sum(.param .u64 out, .param .u32 a, .param .b32 b) {
        .reg .b64 p; .reg .b32 x, y;
        ld.param.u64 p, [out]; ld.param.u32 x, [a]; ld.param.b32 y, [b];
        cvt.rn.f32.u32 x, x; add.f32 x, x, y; st.global.f32 [p], x;
    }";

/// What the kernel in `file` stores for these arguments; `None` if it traps.
fn sum(folder: &Folder, file: &str, a: u32, b: u32) -> Option<String> {
    let (status, output, report) = folder.run(&format!("run {file} --arg f32[1] --arg {a} --arg {b}"));
    assert!(status == 0 || report.contains("trap"), "{report}");
    output.split_whitespace().nth(2).map(str::to_owned)
}

#[test]
fn only_unchecked_lets_another_launch_through() {
    let folder = Folder::with(&[("in.ptx", SUM)]);
    for (flags, other) in [("-O", None), ("-O --unchecked", Some("7.0")), ("--unchecked --checked", None)] {
        assert_eq!(folder.run(&format!("opt in.ptx {flags} --param 1=3 -o out.ptx")).0, 0);
        assert_eq!(sum(&folder, "out.ptx", 3, 4).as_deref(), Some("7.0"));
        assert_eq!(sum(&folder, "out.ptx", 100, 4).as_deref(), other, "{flags}");
    }
}

#[test]
fn assumptions_survive_further_trips_and_add_up() {
    let folder = Folder::with(&[("in.ptx", SUM)]);
    for command in [
        "opt in.ptx -O --param 1=3 --grid 1 --unchecked -o 1.ptx",
        "opt 1.ptx -O -p forget-hints,strip-debug -o 2.ptx",
        "fmt 2.ptx -o 3.ptx",
        "link 3.ptx -o 4.ptx",
        "extract 4.ptx -k sum -o 5.ptx",
        "opt 5.ptx -O --param 2=4 -o 6.ptx",
        "opt 6.ptx -O --param 1=3 --param 2=4 -o 7.ptx",
        "opt 7.ptx -O -o 8.ptx",
    ] {
        assert_eq!(folder.run(command).0, 0, "{command}");
    }
    let text = folder.read("8.ptx");
    for once in ["the grid is 1 x 1 x 1", "holds the u32 3", "holds the f32 4.0", "it traps", "trap;"] {
        assert_eq!(text.matches(once).count(), 1, "{once}: {text}");
    }
    assert_eq!(sum(&folder, "8.ptx", 3, 4).as_deref(), Some("7.0"));
    assert_eq!([sum(&folder, "8.ptx", 2, 4), sum(&folder, "8.ptx", 3, 5)], [None, None]);

    let windows = Folder::with(&[("in.ptx", &folder.read("5.ptx").replace('\n', "\r\n"))]);
    for (flags, cause) in [("--param 1=4", "holds the u32 3"), ("--grid 2", "the grid is 1 x 1 x 1")] {
        let (status, _, report) = windows.run(&format!("opt in.ptx {flags}"));
        assert!(status == 1 && report.contains("already specialised") && report.contains(cause), "{report}");
    }
}

#[test]
fn no_alias_is_refused_for_a_launch_that_writes_what_it_passes_twice() {
    let text = format!(
        "{HEADER}.entry add(.param .u64 a, .param .u64 b, .param .u64 c) {{
            .reg .b64 p<3>; .reg .b32 x, y;
            ld.param.u64 p0, [a]; ld.param.u64 p1, [b]; ld.param.u64 p2, [c];
            ld.global.u32 x, [p0]; ld.global.u32 y, [p1]; add.u32 x, x, y; st.global.u32 [p2], x;
        }}"
    );
    let launch = |names: [&str; 3]| {
        let args = names.map(|name| format!(r#"{{"type": "ptr", "buffer": "{name}"}}"#)).join(",");
        let buffers = r#"{"name": "x", "type": "u32", "count": 1}, {"name": "y", "type": "u32", "count": 1}"#;
        format!(
            r#"{{"entry": "add", "grid": [1, 1, 1], "block": [1, 1, 1], "buffers": [{buffers}], "args": [{args}]}}"#
        )
    };
    let (reads, writes) = (launch(["x", "x", "y"]), launch(["x", "y", "x"]));
    let folder = Folder::with(&[("in.ptx", &text), ("reads.json", &reads), ("writes.json", &writes)]);
    assert_eq!(folder.run("opt in.ptx -O --launch reads.json --no-alias -o promised.ptx").0, 0);
    for flags in ["in.ptx --no-alias", "promised.ptx"] {
        let (status, _, report) = folder.run(&format!("opt {flags} -O --launch writes.json"));
        assert!(status == 1 && report.contains("`x` in arguments 0 and 2"), "{flags}: {report}");
    }
}

#[test]
fn the_use_of_a_parameter_decides_the_type_of_a_number() {
    let callee = ".func twice(.param .b32 x) { .reg .b32 y; ld.param.b32 y, [x]; add.f32 y, y, y; }";
    for (bits, code, given, expected) in [
        (32, "mul.f32 w, v, v;", "2", Ok("f32 2.0")),
        (64, "mov.b64 w, v; neg.f64 w, w;", "-2", Ok("f64 -2.0")),
        (16, "fma.rn.bf16 w, v, v, v;", "2", Ok("bf16 2.0")),
        (16, "add.f16 w, v, v;", "2.5", Ok("f16 2.5")),
        (32, "xor.b32 w, v, 0x80000000; add.f32 w, w, w;", "2", Ok("f32 2.0")),
        (
            32,
            "mov.b32 w, 0; L: add.f32 w, w, w; setp.eq.b32 q, w, 0; @q mov.b32 w, v; @q bra L;",
            "2",
            Ok("f32 2.0"),
        ),
        (32, "st.local.b32 [slot+4], v; ld.local.b32 w, [slot+4]; abs.f32 w, w;", "2", Ok("f32 2.0")),
        (32, "{ .param .b32 x; st.param.b32 [x], v; call twice, (x); }", "2", Ok("f32 2.0")),
        (32, "st.global.f32 [sink], v;", "2", Ok("f32 2.0")),
        (32, "mul.f32 w, v, v;", "0x2", Ok("u32 2")),
        (32, "add.s32 w, v, 1;", "2", Ok("u32 2")),
        (32, "and.b32 w, v, 0xffffe000; add.f32 w, w, w;", "2", Err("do not show the type")),
        (32, "shl.b32 w, v, 2; add.s32 w, w, 1;", "2", Ok("u32 2")),
        (32, "setp.eq.b32 q, v, 0;", "2", Ok("u32 2")),
        (32, "shfl.sync.idx.b32 w, v, 0, 31, -1; add.f32 w, w, w;", "2", Ok("f32 2.0")),
        (
            32,
            "mov.f32 w, v; shfl.sync.idx.b32 w, w, 0, 31, -1; add.s32 w, w, 1;",
            "2",
            Err("do not show the type"),
        ),
        (
            32,
            "st.local.v2.b32 [slot], {1, v}; ld.local.v2.b32 {v, w}, [slot]; not.b32 v, v; abs.f32 w, w;",
            "2",
            Ok("f32 2.0"),
        ),
        (32, "cvt.rn.f32.s32 w, v;", "-2", Ok("s32 -2")),
        (64, "st.global.u8 [v], 1;", "2", Ok("u64 2")),
        (32, "st.global.u32 [sink], v;", "2", Err("do not show the type")),
        (32, "st.global.u32 [sink], v;", "2.0", Ok("f32 2.0")),
        (32, "", "2", Err("do not show the type")),
        (32, "st.global.b32 [sink], v;", "0", Ok("u32 0")),
        (32, "st.global.b32 [sink], v;", "2.0", Ok("f32 2.0")),
        (32, "st.global.b32 [sink], v;", "2", Err("write `u32:2` or `f32:2`")),
        (32, "add.s32 w, v, 1; add.f32 w, v, w;", "2", Err("do not show the type")),
        (32, "add.f16x2 w, v, v;", "2", Err("do not show the type")),
        (32, "add.s32 w, v, 1;", "2.0", Err("uses it as an integer")),
    ] {
        let text = format!(
            "{HEADER}.global .b64 sink; {callee} .entry k(.param .b{bits} n) {{
                .reg .b{bits} v, w; .reg .pred q; .local .align 8 .b32 slot[2]; ld.param.b{bits} v, [n]; {code}
            }}"
        );
        let (status, output, report) =
            Folder::with(&[("in.ptx", &text)]).run(&format!("opt in.ptx --param 0={given}"));
        let holds = match expected {
            Ok(value) => output.contains(&format!("parameter 0 holds the {value}\n")),
            Err(cause) => status == 1 && report.contains(cause),
        };
        assert!(holds, "{given} for `{code}`: {output}{report}");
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
    let passes: Vec<_> = list.lines().filter(|line| !line.starts_with(' ')).collect();
    assert_eq!((status, passes.len()), (0, ptxt::passes::Pass::built_in().count()));
    assert!(list.contains("[loop-unroll]\n  limit=256 "), "{list}");
    let docs = [
        include_str!("../../docs/optimizing.md"),
        include_str!("../../docs/rescheduling.md"),
        include_str!("../../docs/tools.md"),
        include_str!("../../docs/round-trip.md"),
        include_str!("../../docs/architecture.md"),
    ];
    for line in passes {
        let (name, help) = line.split_once(' ').unwrap();
        assert!(
            !help.trim().is_empty()
                && docs
                    .iter()
                    .any(|page| ['`', '{'].iter().any(|end| page.contains(&format!("`{name}{end}")))),
            "{name}"
        );
    }
}
