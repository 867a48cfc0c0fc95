//! `ptxt check`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Folder, HEADER, MISTAKES, NOTATION, assert_matches_file, dump, success};

/// The exit status and the report.
fn report(folder: &Folder, arguments: &str) -> (i32, Value) {
    let (status, stdout, stderr) = folder.run(&format!("check --json {arguments}"));
    assert_eq!(stderr, "");
    (status, serde_json::from_str(&stdout).unwrap())
}

/// These fields of each finding.
fn fields(report: &Value, names: &[&str]) -> Value {
    let of_one = |found: &Value| names.iter().map(|&name| found[name].clone()).collect::<Value>();
    report["diagnostics"].as_array().unwrap().iter().map(of_one).collect()
}

#[test]
fn messages_and_json_are_as_documented() {
    let folder = Folder::with(&[("good.ptx", NOTATION), ("bad.ptx", MISTAKES)]);
    assert_eq!(folder.run("check good.ptx"), success(""));
    let (status, stdout, stderr) = folder.run("check bad.ptx good.ptx");
    assert_eq!((status, stdout.as_str()), (1, ""));
    assert_matches_file(&stderr, "mistakes.stderr");
    assert_matches_file(&folder.run("check --json bad.ptx good.ptx").1, "mistakes.json");
    assert!(folder.run_on("check -", MISTAKES).2.contains("<stdin>:12:21"));
}

#[test]
fn every_file_and_every_module_is_checked() {
    let broken = format!("{HEADER}.global .b32 x = y;\n");
    let (dump, no_ptx) = (dump(&[&broken, HEADER, &broken]), "Fatbin elf code:\n");
    let folder = Folder::with(&[("a", &broken), ("dump", &dump), ("elf", no_ptx)]);
    let (status, all) = report(&folder, "missing a elf dump");
    let wanted = json!([
        ["missing", null, null, "io"],
        ["a", null, 4, "name"],
        ["elf", null, null, "io"],
        ["dump", 1, 7, "name"],
        ["dump", 3, 20, "name"],
    ]);
    assert_eq!((status, fields(&all, &["file", "module", "line", "kind"])), (1, wanted));
    assert_eq!(fields(&report(&folder, "dump --module 3").1, &["module", "line"]), json!([[3, 20]]));
    assert_eq!(folder.run("check dump --module 2"), success(""));
}

#[test]
fn warnings_fail_only_when_denied() {
    let folder = Folder::with(&[("a", &format!("{HEADER}.entry k() {{ .pragma \"unroll\"; }}"))]);
    let (status, _, stderr) = folder.run("check a");
    assert!(status == 0 && stderr.starts_with("warning: "), "{stderr}");
    let (status, _, stderr) = folder.run("check a --deny-warnings");
    assert!(status == 1 && stderr.contains("`--deny-warnings`"), "{stderr}");
    let (status, denied) = report(&folder, "a --deny-warnings");
    assert_eq!(
        json!([status, denied["ok"], denied["error_count"], denied["warning_count"]]),
        json!([1, false, 0, 1])
    );
}

#[test]
fn past_the_limit_a_note_says_where_the_rest_begin() {
    let with_errors = |count| format!("{HEADER}.entry k() {{\n{}}}", "mov.b32 x, 1;\n".repeat(count));
    let folder = Folder::with(&[("full", &with_errors(100)), ("more", &with_errors(500))]);
    assert!(!folder.run("check full").2.contains("only the first"));
    let found = fields(&report(&folder, "more").1, &["line", "kind", "message"]);
    assert_eq!(
        found.as_array().unwrap()[100..],
        [json!([105, "limit", "only the first 100 errors are reported"])]
    );
}

/// Modules with the verdict of ptxas. It rejects those that are `missed`, which `check` accepts.
fn declarations() -> impl Iterator<Item = (&'static str, String)> {
    include_str!("../cli_data/declarations.tsv").lines().skip(1).map(|row| {
        let (verdict, text) = row.split_once('\t').unwrap();
        (verdict, format!("{}{text}\n", if text.starts_with(".version") { "" } else { HEADER }))
    })
}

#[test]
fn declarations_get_the_verdicts_of_ptxas() {
    for (verdict, text) in declarations() {
        let found = ptxt::check(Arc::default(), &text);
        assert_eq!(found.iter().any(|it| it.is_error()), verdict == "rejected", "{text}{found:?}");
        assert!(found.iter().all(|it| it.primary().is_some()), "{text}{found:?}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn the_verdicts_are_those_of_ptxas() {
    for (verdict, text) in declarations() {
        let folder = Folder::with(&[("a.ptx", &text)]);
        let run = Command::new("ptxas").current_dir(&folder.0).args(["-c", "-arch=sm_90", "a.ptx"]).output();
        assert_eq!(run.unwrap().status.success(), verdict == "accepted", "{text}");
    }
}

fn shared(folder: &str) -> PathBuf {
    Path::new(&std::env::var_os("PTXT_SHARED").expect("PTXT_SHARED names the shared folder")).join(folder)
}

fn check_file(path: &Path) -> Value {
    let run = Command::new(env!("CARGO_BIN_EXE_ptxt")).args(["check", "--json"]).arg(path).output().unwrap();
    serde_json::from_slice(&run.stdout).unwrap()
}

#[test]
#[ignore = "needs the shared folder, named by PTXT_SHARED"]
fn shared_modules_are_accepted() {
    let unpacked = tempfile::tempdir().unwrap();
    for folder in ["corpus", "corpus-large", "quirks/valid", "quirks/as-saved"] {
        let (mut paths, mut count) = (vec![shared(folder)], 0);
        while let Some(mut path) = paths.pop() {
            match path.extension().and_then(|extension| extension.to_str()) {
                _ if path.is_dir() => {
                    paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
                    continue;
                }
                Some("xz") => {
                    let text = Command::new("xz").arg("-dc").arg(&path).output().unwrap().stdout;
                    path = unpacked.path().join(path.file_stem().unwrap());
                    fs::write(&path, text).unwrap();
                }
                Some("ptx" | "txt") => {}
                _ => continue,
            }
            let report = check_file(&path);
            assert!(report["ok"] == true, "{report:#}");
            count += 1;
        }
        println!("{folder}: {count} accepted");
        assert!(count > 0, "{folder} has no modules");
    }
}

#[test]
#[ignore = "needs the shared folder, named by PTXT_SHARED"]
fn each_shared_mistake_is_the_only_finding_and_has_its_line_and_kind() {
    let manifest = fs::read_to_string(shared("quirks/invalid/MANIFEST.tsv")).unwrap();
    let rows: Vec<Vec<_>> = manifest.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    for row in &rows {
        let [file, _, line, kind, _] = row[..] else { panic!("a row has five columns") };
        let report = check_file(&shared("quirks/invalid").join(file));
        let wanted = json!([["error", line.parse::<u32>().unwrap(), kind]]);
        assert_eq!(fields(&report, &["severity", "line", "kind"]), wanted, "{file}");
    }
    println!("{} rejected", rows.len());
}
