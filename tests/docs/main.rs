//! Holds the README and the manual to what they show: the commands of their `console` blocks, and their links.
//!
//! Each page runs from top to bottom in a folder of its own, which holds a copy of `examples/kernels`.
//! `TRYCMD=overwrite cargo test --test docs` rewrites the outputs in the pages. `PTXT_INSTALLED=COMMAND` runs the README
//! alone, with that command.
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

fn run_page(page: &Path, command: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let kernels = folder.path().join(KERNELS);
    fs::create_dir_all(&kernels).unwrap();
    for file in files_in(KERNELS) {
        fs::copy(&file, kernels.join(file.file_name().unwrap())).unwrap();
    }
    // trycmd runs a page's commands in the current folder, on which no other test here depends.
    env::set_current_dir(&folder).unwrap();
    trycmd::TestCases::new().register_bin("ptxt", command).env("NO_COLOR", "1").case(page);
    env::set_current_dir(ROOT).unwrap();
}

#[test]
fn commands_print_what_the_pages_show() {
    if let Some(installed) = env::var_os("PTXT_INSTALLED") {
        return run_page(&Path::new(ROOT).join("README.md"), installed.as_ref());
    }
    let built = Path::new(env!("CARGO_BIN_EXE_ptxt"));
    let failed: Vec<_> =
        pages().filter(|page| std::panic::catch_unwind(|| run_page(page, built)).is_err()).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

/// What stands between the fenced blocks of a page.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").step_by(2)
}

/// trycmd passes over other programs, and other kinds of block, without failing.
#[test]
fn no_command_escapes_the_check() {
    let mut escaped = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for block in text.split("```").skip(1).step_by(2) {
            let escapes = |line: &&str| match block.starts_with("console") {
                true => line.starts_with("$ ") && !line.starts_with("$ ptxt "),
                false => line.starts_with("$ ") || line.starts_with("ptxt "),
            };
            escaped.extend(block.lines().filter(escapes).map(|line| format!("{}: {line}", page.display())));
        }
    }
    assert!(escaped.is_empty(), "{escaped:#?}");
}

/// The names that GitHub gives to the headings of a page.
fn anchors(text: &str) -> Vec<String> {
    let headings =
        prose(text).flat_map(str::lines).filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let anchor = |(_, words): (_, &str)| {
        words
            .to_lowercase()
            .replace(' ', "-")
            .replace(|it: char| !it.is_alphanumeric() && it != '-' && it != '_', "")
    };
    headings.map(anchor).collect()
}

#[test]
fn links_lead_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links =
            prose(&text).flat_map(|part| part.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|it| it == anchor);
            if !target.exists() || !anchor.is_empty() && !has_anchor() {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
