//! Runs the `console` blocks of the README and the manual, and compares what they print.
//!
//! Each page runs from top to bottom in a folder of its own, which holds a copy of `examples/kernels`.
//! `TRYCMD=overwrite cargo test --test docs` rewrites the outputs in the pages.
#![cfg(feature = "cli")]

use std::path::{Path, PathBuf};
use std::{env, fs};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const KERNELS: &str = "examples/kernels";

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let manual = files_in("docs").filter(|file| file.extension().is_some_and(|extension| extension == "md"));
    manual.chain([Path::new(ROOT).join("README.md")])
}

fn run_page(page: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let kernels = folder.path().join(KERNELS);
    fs::create_dir_all(&kernels).unwrap();
    for file in files_in(KERNELS) {
        fs::copy(&file, kernels.join(file.file_name().unwrap())).unwrap();
    }
    // trycmd runs a page's commands in the current folder, on which no other test here depends.
    env::set_current_dir(&folder).unwrap();
    trycmd::TestCases::new()
        .register_bin("ptxt", Path::new(env!("CARGO_BIN_EXE_ptxt")))
        .env("NO_COLOR", "1")
        .case(page);
    env::set_current_dir(ROOT).unwrap();
}

#[test]
fn commands_print_what_the_pages_show() {
    let failed: Vec<_> =
        pages().filter(|page| std::panic::catch_unwind(|| run_page(page)).is_err()).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

/// trycmd passes over other programs without failing.
#[test]
fn console_blocks_run_only_ptxt() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for block in text.split("```").skip(1).step_by(2).filter(|block| block.starts_with("console")) {
            for command in block.lines().filter_map(|line| line.strip_prefix("$ ")) {
                assert!(command.starts_with("ptxt "), "{}: `{command}` is not run", page.display());
            }
        }
    }
}
