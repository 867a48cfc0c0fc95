//! `ptxt::syntax` through its public surface. The cases are the files of `tests/syntax_data`.
//!
//! `PTXT_BLESS=1 cargo test --test syntax` rewrites the expected files.

mod api;
mod grammar;
mod layout;
mod limits;
mod macros;
mod mutation;
mod sources;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ptxt::{Error, Source};

const EVERYTHING: &str = include_str!("../syntax_data/everything.ptx");

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/syntax_data").join(name)
}

/// The `.ptx` files of a folder, each named by its path.
fn cases(folder: &str) -> Vec<Source> {
    let mut paths: Vec<_> = fs::read_dir(data(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ptx"));
    paths.sort();
    assert!(!paths.is_empty(), "{folder} has no cases");
    paths.iter().map(|path| Source::read(path).unwrap()).collect()
}

#[track_caller]
fn assert_matches_file(actual: &str, path: &Path) {
    if std::env::var_os("PTXT_BLESS").is_some() {
        fs::write(path, actual).unwrap();
    }
    assert!(actual == fs::read_to_string(path).unwrap(), "{} differs from:\n{actual}", path.display());
}

/// The lines that carry `// error: text` must be the lines with errors, and each error must hold its text.
#[track_caller]
fn assert_errors_as_marked(case: &Source, error: Error) {
    let error = error.with_source(case);
    let marks = (1..)
        .zip(case.text().lines())
        .filter_map(|(number, line)| Some((number, line.split_once("// error: ")?.1)));
    let (marks, printed): (Vec<_>, _) = (marks.collect(), error.to_string());
    assert_eq!(printed.lines().count(), marks.len(), "\n{printed}");
    for (line, (number, text)) in printed.lines().zip(marks) {
        let is_at_mark = line.starts_with(&format!("{}:{number}:", case.name()));
        assert!(is_at_mark && line.contains(text), "expected `{text}` at line {number}, found\n{line}");
    }
}

/// What ptxas makes of `text`, or its complaint. Debug sections are left out, since they quote the text.
fn assemble(text: &str, arch: &str) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.ptx"), text).unwrap();
    let mut ptxas = Command::new("ptxas");
    let run = ptxas
        .current_dir(&folder)
        .args(["-c", "-suppress-debug-info", "-arch", arch, "in.ptx", "-o", "out.o"])
        .output()
        .unwrap();
    match run.status.success() {
        true => Ok(fs::read(folder.path().join("out.o")).unwrap()),
        false => Err(String::from_utf8_lossy(&run.stderr).into()),
    }
}
