//! The command as a shell sees it. Its inputs and expected outputs are the files of `tests/cli_data`.
//!
//! `PTXT_BLESS=1 cargo test --test cli` rewrites the expected files.
#![cfg(feature = "cli")]

mod analyze;
mod binaries;
mod check;
mod files;
mod formats;
mod help;
mod instrument;
mod machine_code;
mod opt;
mod optimize;
mod print;
mod profile;
mod run;
mod sanitize;
mod stats;
mod text;
mod tools;
mod view;
mod wrap;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const NOTATION: &str = include_str!("../cli_data/notation.ptx");
const MISTAKES: &str = include_str!("../cli_data/mistakes.ptx");
const HEADER: &str = ".version 8.3\n.target sm_90\n.address_size 64\n";
const FROM_NEXT_YEAR: &str = ".version 8.3\n.target sm_90\n.entry k() { .reg .b32 a; frob.b32 a, 1; ret; }\n";

/// A folder to run the command in.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    /// Holds the files of a folder of the checkout.
    fn copy_of(original: &str) -> Self {
        let folder = Self::with(&[]);
        for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(original)).unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), folder.0.path().join(file.file_name())).unwrap();
        }
        folder
    }

    fn write_script(&self, name: &str, script: &str) {
        fs::write(self.0.path().join("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
        // Written by another process, so that no child of a parallel test inherits it open for writing.
        assert!(
            Command::new("install").args(["script", name]).current_dir(&self.0).status().unwrap().success()
        );
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn start(&self, arguments: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ptxt"));
        command.current_dir(&self.0).args(arguments.split(' ')).env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// The exit status, standard output and standard error.
    fn run(&self, arguments: &str) -> (i32, String, String) {
        finish(self.start(arguments))
    }

    fn run_on(&self, arguments: &str, stdin: &str) -> (i32, String, String) {
        let mut child = self.start(arguments);
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        finish(child)
    }
}

fn finish(child: Child) -> (i32, String, String) {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn success(stdout: &str) -> (i32, String, String) {
    (0, stdout.into(), String::new())
}

/// The modules as `cuobjdump -ptx` lists them. Each banner has three lines.
fn dump(modules: &[&str]) -> String {
    modules
        .iter()
        .map(|module| format!("Fatbin ptx code:\n================\narch = sm_90\n{module}"))
        .collect()
}

#[track_caller]
fn assert_matches_file(actual: &str, name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli_data").join(name);
    if std::env::var_os("PTXT_BLESS").is_some() {
        fs::write(&path, actual).unwrap();
    }
    assert!(actual == fs::read_to_string(path).unwrap(), "{name} differs from:\n{actual}");
}
