//! The command's shared flags, and `tree`, `fmt` and `expand`.

use std::fs;
use std::io::Write;

use crate::{Folder, finish, success};

const MESSY: &str = ".entry k(){ret;}";
const TIDY: &str = ".entry k()\n{\n\tret;\n}\n";
const BROKEN: &str = ".entry k()\n{\n\tadd.u32 a, b 1;\n}\n";

#[test]
fn text_goes_from_files_or_standard_input_to_files_or_standard_output() {
    let folder = Folder::with(&[("a", MESSY)]);
    let tree = "Module\n└─ Kernel k\n   └─ Body\n      └─ Instruction ret\n";
    assert_eq!(folder.run("tree a"), success(tree));
    assert_eq!(folder.run("tree --input a -o -"), success(tree));
    assert_eq!(folder.run("tree -i a --output b"), success(""));
    assert_eq!(folder.read("b"), tree);

    assert_eq!(folder.run_on("fmt -", MESSY), success(TIDY));
    if cfg!(unix) {
        assert_eq!(folder.run("fmt a -o /dev/stdout"), success(TIDY));
        assert_eq!(folder.run("fmt a -o /dev/null"), success(""));
    }
}

#[test]
fn an_error_shows_its_line_and_leaves_the_output_alone() {
    let folder = Folder::with(&[("a", BROKEN), ("out", "old")]);
    let expected = "\
error: expected `,` or `;`, found `1`
 --> a:3:15
  |
3 |     add.u32 a, b 1;
  |                  ^
  |
  = help: a comma may be missing before it

";
    for subcommand in ["tree", "fmt", "expand"] {
        assert_eq!(folder.run(&format!("{subcommand} a -o out")), (1, String::new(), expected.into()));
    }
    assert_eq!(folder.read("out"), "old");
    assert!(folder.run("tree a --color always").2.contains("\x1b["));
}

#[test]
fn a_huge_line_gives_a_short_message_with_the_true_column() {
    let (status, _, stderr) =
        Folder::with(&[("a", &format!("{0}?{0}", " ".repeat(1_000_000)))]).run("tree a");
    assert!(status == 1 && stderr.contains("a:1:1000001") && stderr.len() < 1000, "{stderr}");
}

#[test]
fn control_characters_stay_text() {
    let (_, _, stderr) =
        Folder::with(&[("a", ".version \"\x1b[2J\u{9b}\x07\"")]).run("tree a --color always");
    assert!(
        stderr.contains("␛[2J") && !stderr.contains("\x1b[2J") && !stderr.contains(['\u{9b}', '\x07']),
        "{stderr}"
    );
}

#[test]
fn bad_input_is_status_1_and_a_bad_command_line_status_2() {
    let folder = Folder::with(&[("a", TIDY)]);
    for arguments in ["tree missing", "tree .", "tree a -o missing/out", "tree a --module 2"] {
        let (status, _, stderr) = folder.run(arguments);
        assert!(status == 1 && stderr.starts_with("error: "), "{arguments}: {stderr}");
    }
    for arguments in [
        "tree",
        "tree a -i a",
        "tree a --module 0",
        "fmt a a",
        "fmt -w -",
        "fmt a --check -o b",
        "expand a -D 1=2",
    ] {
        assert_eq!(folder.run(arguments).0, 2, "{arguments}");
    }
    assert_eq!(folder.run("--version"), success(concat!("ptxt ", env!("CARGO_PKG_VERSION"), "\n")));
}

#[test]
fn a_reader_that_leaves_early_is_no_failure() {
    let folder = Folder::with(&[]);
    let mut child = folder.start("fmt -");
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(MESSY.as_bytes()).unwrap();
    assert_eq!(finish(child), success(""));
}

#[test]
fn a_dump_needs_a_module_and_keeps_its_lines() {
    let banner = "Fatbin ptx code:\n================\narch = sm_90\n";
    let dump = format!("{banner}{TIDY}{banner}{BROKEN}");
    let folder = Folder::with(&[("dump", &dump)]);
    for subcommand in ["tree", "fmt", "expand"] {
        assert!(folder.run(&format!("{subcommand} dump")).2.contains("`--module N`"));
        assert!(folder.run(&format!("{subcommand} dump --module 2")).2.contains("dump:13:15"));
    }
    assert_eq!(folder.run("fmt dump --module 1"), success(TIDY));
    assert_eq!((folder.run("fmt -w dump").0, folder.read("dump")), (1, dump));
}

#[test]
fn fmt_checks_and_rewrites_every_file_that_it_can() {
    let folder = Folder::with(&[("tidy", TIDY), ("broken", BROKEN), ("messy", MESSY)]);
    let (status, stdout, stderr) = folder.run("fmt --check tidy broken messy");
    assert!(status == 1 && stdout.is_empty() && !stderr.contains("tidy"), "{stderr}");
    assert!(stderr.contains("broken:3:15") && stderr.contains("messy:1:11"), "{stderr}");
    assert_eq!(folder.read("messy"), MESSY);

    assert_eq!(folder.run("fmt --write broken messy").0, 1);
    assert_eq!([folder.read("broken"), folder.read("messy")], [BROKEN, TIDY]);
    assert_eq!(folder.run("fmt --check tidy messy"), success(""));
}

#[test]
fn fmt_does_not_overwrite_bytes_that_it_cannot_read() {
    let folder = Folder::with(&[]);
    let (path, latin1) = (folder.0.path().join("a"), b".entry k(){} // \xe9");
    fs::write(&path, latin1).unwrap();
    assert_eq!(folder.run("fmt -w a").0, 1);
    assert_eq!(fs::read(path).unwrap(), latin1);
}

#[test]
fn expand_takes_defines() {
    let folder = Folder::with(&[("a", ".IF defined(ON)\n.global .u32 x = N;\n.ENDIF\n")]);
    assert_eq!(folder.run("expand a -DON -D N=2*3"), success(".global .u32 x = 6;\n"));
    assert_eq!(folder.run("expand a"), success(""));
    assert!(folder.run("tree a").2.contains("`ptxt expand`"));
}
