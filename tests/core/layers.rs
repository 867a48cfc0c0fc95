//! The parts of `src` depend one way: that of the table in the manual.

use std::fs;
use std::path::{Path, PathBuf};

pub fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path).filter(|file| file.extension().is_some_and(|it| it == "rs"))),
    }
}

/// The first word of each path from the root of the crate, outside comments.
fn parts_named(code: &str) -> Vec<String> {
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_word = |path: &str| path.trim_start().chars().take_while(char::is_ascii_lowercase).collect();
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_word).collect()
}

#[test]
fn each_part_uses_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Part of")).skip(2);
    let parts: Vec<_> = rows.map_while(|row| row.strip_prefix("| `")?.split('`').next()).collect();

    for folder in fs::read_dir(root.join("src")).unwrap().map(|entry| entry.unwrap().path()) {
        let name = folder.file_stem().unwrap().to_str().unwrap();
        let Some(level) = parts.iter().position(|&part| part == name) else {
            assert!(folder.is_file(), "the table lacks `{name}`");
            continue;
        };
        for file in rust_files(folder.clone()) {
            for used in parts_named(&fs::read_to_string(&file).unwrap()) {
                assert!(!parts[level + 1..].contains(&&*used), "{} uses `{used}`", file.display());
            }
        }
    }
}

#[test]
fn uses_are_found_in_paths_and_lists() {
    let code = "use crate::{Error,\n lift};\n// crate::print\nfn f() { crate::passes::g() }";
    assert_eq!(parts_named(code), ["", "lift", "passes"]);
}

/// The primitives with which lowering and `structurize` link nodes. An outside crate has none of them.
fn edits_past_the_editor(code: &str) -> Option<&'static str> {
    let primitives = [
        ".touch(",
        ".link(",
        ".unlink(",
        ".new_node(",
        ".new_value(",
        ".push_node_",
        ".push_region_",
        ".pool",
        "_mut(node",
    ];
    primitives.into_iter().find(|primitive| code.contains(primitive))
}

#[test]
fn the_optimiser_edits_only_as_an_outside_crate_can() {
    let passes = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/passes");
    let parts =
        "branches inline loops memory pointers scalar specialize prune/remove_dead_code.rs optimize.rs";
    for file in parts.split(' ').flat_map(|part| rust_files(passes.join(part))) {
        assert_eq!(edits_past_the_editor(&fs::read_to_string(&file).unwrap()), None, "{}", file.display());
    }
    let structurize = rust_files(passes.join("structurize"));
    assert!(
        structurize.iter().any(|file| edits_past_the_editor(&fs::read_to_string(file).unwrap()).is_some())
    );
}
