//! `ptxt opt`, and what it shares with `print` and `stats`.

use crate::{FROM_NEXT_YEAR, Folder, HEADER, MISTAKES, NOTATION, assert_matches_file, dump, success};

#[test]
fn the_trip_is_a_fixed_point_from_files_and_from_standard_input() {
    let folder = Folder::with(&[("a", NOTATION)]);
    assert_eq!(folder.run("opt a -o b --verify-each"), success(""));
    let lifted = folder.read("b");
    assert_matches_file(&lifted, "notation.lifted");
    assert_eq!(folder.run_on("opt -", &lifted), success(&lifted));
    assert_eq!(folder.run("opt a --no-structurize"), success(&lifted));
}

#[test]
fn passes_run_in_order_and_are_timed() {
    let folder = Folder::with(&[("a", NOTATION)]);
    let (status, stdout, stderr) = folder.run("opt a -p strip-debug,forget-hints --time");
    assert!(status == 0 && !stdout.contains(".loc\t"), "{stdout}");
    assert!(!stdout.contains(".file") && !stdout.contains("high"), "{stdout}");
    let stages: Vec<_> = stderr.lines().map(|line| line.split_once(" ms  ").unwrap().1).collect();
    assert_eq!(
        stages,
        ["read", "lower", "structurize", "strip-debug", "forget-hints", "lift", "write", "total"]
    );
}

#[test]
fn the_output_does_not_depend_on_threads() {
    let body = "add.u32 a, a, 1; @p bra done;\n".repeat(600);
    let kernel = |index| {
        format!(".entry k{index}() {{ .reg .b32 a; .reg .pred p; .local .b8 x{index};\n{body}done: ret; }}\n")
    };
    // Large enough to be spread over threads.
    let folder = Folder::with(&[("a", &format!("{HEADER}{}", (0..80).map(kernel).collect::<String>()))]);
    for subcommand in ["opt", "print"] {
        let alone = folder.run(&format!("{subcommand} a --jobs 1"));
        assert!(alone.0 == 0 && alone.1.contains("k79"), "{}", alone.2);
        assert!(alone == folder.run(&format!("{subcommand} a --jobs 2")));
    }
}

#[test]
fn bad_input_leaves_the_output_as_it_was() {
    let with_macro = format!("{HEADER}.MACRO twice x;\n{{ }}\n.ENDMACRO\n");
    let folder = Folder::with(&[("a", MISTAKES), ("macro", &with_macro), ("out", "old")]);
    for subcommand in ["opt", "print", "stats"] {
        for (input, wanted) in
            [("a", "a:12:21"), ("macro", "`ptxt expand`"), ("missing", "cannot read `missing`")]
        {
            let (status, stdout, stderr) = folder.run(&format!("{subcommand} {input} -o out"));
            assert!(status == 1 && stdout.is_empty() && stderr.contains(wanted), "{subcommand}: {stderr}");
        }
    }
    assert_eq!(folder.read("out"), "old");
    assert!(folder.run("check macro").2.contains("`ptxt expand`"));
}

#[test]
fn a_bad_command_line_is_status_2() {
    let folder = Folder::with(&[("a", NOTATION)]);
    for arguments in ["opt", "opt a a", "opt a --jobs 0", "print a -p nothing", "check", "stats a --module 0"]
    {
        assert_eq!(folder.run(arguments).0, 2, "{arguments}");
    }
    assert!(folder.run("opt a -p strip-debg").2.contains("strip-debug"));
}

#[test]
fn an_unknown_instruction_is_a_warning_but_an_error_for_check() {
    let folder = Folder::with(&[("a", FROM_NEXT_YEAR)]);
    for (subcommand, wanted) in
        [("opt", "frob.b32 \ta, 1;"), ("print", "a: b32 = opaque frob.b32 &undef, 1"), ("stats", "1 frob")]
    {
        let (status, stdout, stderr) = folder.run(&format!("{subcommand} a"));
        assert!(status == 0 && stdout.contains(wanted), "{stdout}");
        assert!(
            stderr.starts_with("warning: unknown instruction `frob`") && stderr.contains("a:3:27"),
            "{stderr}"
        );
    }
    assert_eq!(folder.run("check a").0, 1);
}

#[test]
fn a_dump_needs_a_module() {
    let folder = Folder::with(&[("a", NOTATION), ("dump", &dump(&[MISTAKES, NOTATION]))]);
    for subcommand in ["opt", "print"] {
        let (status, _, stderr) = folder.run(&format!("{subcommand} dump"));
        assert!(status == 1 && stderr.contains("`--module N`"), "{stderr}");
        assert!(folder.run(&format!("{subcommand} dump --module 1")).2.contains("dump:15:21"));
        assert_eq!(
            folder.run(&format!("{subcommand} dump --module 2")),
            folder.run(&format!("{subcommand} a"))
        );
    }
}
