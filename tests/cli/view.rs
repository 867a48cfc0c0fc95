//! `ptxt view`, and the flags of `opt` that show passes at work.

use std::fs;

use crate::{Folder, HEADER, NOTATION, success};

/// A module with a line of code from each of these files.
fn naming(paths: &[&str]) -> String {
    let files: String =
        paths.iter().zip(1..).map(|(path, index)| format!(".file {index} \"{path}\"\n")).collect();
    let code: String = (1..=paths.len()).map(|index| format!(".loc {index} 1 0\nmembar.gl;\n")).collect();
    format!("{HEADER}{files}.entry k() {{\n{code}ret; }}")
}

#[test]
fn a_page_is_the_same_for_any_threads_and_line_ends() {
    let windows = format!("\u{feff}{}", NOTATION.replace('\n', "\r\n"));
    let folder = Folder::with(&[]);
    let (status, page, messages) = folder.run_on("view - -j 1", NOTATION);
    assert!(status == 0 && messages.is_empty() && page.starts_with("<!doctype html>"), "{messages}");
    assert_eq!(folder.run_on("view - -j 3 -o page", &windows), success(""));
    assert!(folder.read("page") == page);
}

#[test]
fn a_warning_is_printed_once_and_shown_on_the_page() {
    let text = format!("{HEADER}.entry k() {{ .pragma \"odd\"; ret; }}");
    let (_, page, messages) = Folder::with(&[]).run_on("view - -p dce", &text);
    assert!(page.contains("unknown pragma") && messages.matches("unknown pragma").count() == 1, "{messages}");
}

#[test]
fn sources_are_found_by_the_end_of_their_path() {
    let folder = Folder::with(&[
        ("a", &naming(&["/build/7/src/k.cu", "C:\\\\work\\\\top.h"])),
        ("k.cu", "WRONG"),
        ("top.h", "TOP\r\n"),
    ]);
    fs::create_dir(folder.0.path().join("src")).unwrap();
    fs::write(folder.0.path().join("src/k.cu"), "RIGHT").unwrap();
    let page = folder.run("view a --source-dir .").1;
    assert!(page.contains("</i>RIGHT</a>") && page.contains("</i>TOP</a>") && !page.contains("WRONG"));
    assert!(!folder.run("view a").1.contains("RIGHT"));
}

#[cfg(unix)]
#[test]
fn no_file_outside_the_named_folder_or_hidden_in_it_is_read() {
    let folder = Folder::with(&[("secret", "SECRET")]);
    let (root, secret) = (folder.0.path().join("src"), folder.0.path().join("secret"));
    fs::create_dir(&root).unwrap();
    fs::write(root.join(".env"), "SECRET").unwrap();
    std::os::unix::fs::symlink(&secret, root.join("link")).unwrap();
    std::os::unix::fs::symlink(folder.0.path(), root.join("up")).unwrap();
    let module = naming(&[
        secret.to_str().unwrap(),
        "secret",
        "../secret",
        "src/../../secret",
        "link",
        "up/secret",
        ".env",
        "",
    ]);
    let (status, page, messages) = folder.run_on("view - --source-dir src", &module);
    assert!(status == 0 && !page.contains("SECRET"));
    assert!(messages.contains("no source file was found under `src`"), "{messages}");
    assert!(folder.run_on("view - --source-dir .", &module).1.contains("SECRET"));
}

#[test]
fn a_mistake_in_the_flags_leaves_the_output_alone() {
    let folder = Folder::with(&[("a", NOTATION), ("page", "old")]);
    for (arguments, status, wanted) in [
        ("view a -o page -k contrl", 1, "did you mean `control`?"),
        ("view a -o page --source-dir a", 1, "cannot read the folder `a`"),
        ("opt a --html page --print-after strip-debug", 2, "can take all, structurize"),
    ] {
        let (found, _, messages) = folder.run(arguments);
        assert!(found == status && messages.contains(wanted), "{arguments}: {messages}");
        assert_eq!(folder.read("page"), "old");
    }
}

#[test]
fn opt_shows_its_passes_and_writes_the_same_ptx() {
    let folder = Folder::with(&[("a", NOTATION)]);
    let (status, ptx, printed) = folder.run("opt a -p strip-debug,structurize --print-after all --html page");
    assert_eq!((status, ptx), (0, folder.run("opt a -p strip-debug").1));
    let headings: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("// ==== after ")).collect();
    assert_eq!(headings, ["structurize", "strip-debug", "structurize: no change"]);
    assert!(printed.contains(&folder.run("print a -p strip-debug").1));
    assert!(folder.read("page").contains("<h3><bdi><b>strip-debug</b>"));
    let printed = folder.run("opt a -p strip-debug --print-after strip-debug").2;
    assert_eq!(printed.matches("// ==== after").count(), 1);
}

#[test]
fn print_is_coloured_only_on_request_and_never_in_a_file() {
    let folder = Folder::with(&[("a", NOTATION)]);
    assert!(folder.run("print a --color always").1.contains('\x1b'));
    assert_eq!(folder.run("print a --color always -o b"), success(""));
    assert_eq!(folder.run("print a").1, folder.read("b"));
    crate::assert_matches_file(&folder.read("b"), "notation.readable.ir");
    crate::assert_matches_file(&folder.run("print a --dot -k control").1, "notation.dot");
}

#[test]
fn overlays_refuse_a_block_that_cannot_be_launched() {
    let kernel = format!("{}.entry k() .reqntid 64 {{ ret; }}", crate::HEADER);
    let (status, stdout, stderr) = Folder::with(&[]).run_on("view - --block 32", &kernel);
    assert!(status == 1 && stdout.is_empty() && stderr.contains("needs a block of [64]"), "{stderr}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_page_is_not_poured_into_a_terminal() {
    let terminal = std::fs::File::options().write(true).open("/dev/ptmx").unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_ptxt"));
    let output = command.args(["view", "-"]).stdout(terminal).output().unwrap();
    assert!(
        output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("-o FILE.html")
    );
}

#[test]
fn no_page_or_report_replaces_an_input() {
    let folder = Folder::with(&[("in.ptx", crate::NOTATION), ("other.ptx", crate::NOTATION)]);
    for command in ["view", "print", "stats", "tree -i", "check --json", "analyze", "diff other.ptx"] {
        let (status, _, message) = folder.run(&format!("{command} in.ptx -o ./in.ptx"));
        assert!(status == 2 && message.contains("would replace the input"), "{command}: {message}");
    }
    assert_eq!(folder.run("opt in.ptx --html in.ptx").0, 2);
    assert_eq!(folder.read("in.ptx"), crate::NOTATION);
    assert_eq!(folder.run("opt in.ptx -o in.ptx").0, 0);
}
