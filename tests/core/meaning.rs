//! Outside `isa` and `syntax`, code reads what an instruction means from its `Semantics`, and never from its text.

use std::fs;
use std::path::Path;

use crate::layers::rust_files;

/// The files that handle the text itself, and why.
const HANDLE_TEXT: &[(&str, &str)] = &[
    ("context/mod.rs", "interns opcodes by their text"),
    ("lower/inst.rs", "caches opcodes by their text"),
    ("lift/inst.rs", "writes the text"),
    ("print/layout/inst.rs", "prints the text"),
    ("print/html/glossary.rs", "explains each word to the reader"),
    ("tools/instrument/sites.rs", "matches the user's patterns"),
];

/// The statements that get at the text of an opcode, other than to quote it in a message.
fn text_readers(code: &str) -> Vec<String> {
    let code: String = code.lines().map(str::trim).filter(|line| !line.starts_with("//")).collect();
    // The braces of a format string are no block.
    let code = code.replace("{}", "");
    let reads_text = |statement: &&str| {
        let uses = [".spelling()", ".name()"].into_iter().flat_map(|call| statement.match_indices(call));
        let mut uses = uses.filter(|&(at, call)| call != ".name()" || statement[..at].contains("opcode"));
        statement.contains("has_modifier(")
            || uses.any(|(at, call)| {
                let is_quoted =
                    statement[..at].contains("\",") && !statement[at + call.len()..].starts_with('.');
                !is_quoted
            })
    };
    code.split([';', '{', '}']).filter(reads_text).map(String::from).collect()
}

#[test]
fn only_the_table_and_the_parser_read_the_text_of_opcodes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut offences = Vec::new();
    for file in rust_files(root.clone()) {
        let name = file.strip_prefix(&root).unwrap();
        let readers = text_readers(&fs::read_to_string(&file).unwrap());
        if HANDLE_TEXT.iter().any(|(excused, _)| name == Path::new(excused)) {
            assert!(!readers.is_empty(), "{} needs no excuse", name.display());
        } else if !name.starts_with("isa") && !name.starts_with("syntax") {
            offences.extend(readers.iter().map(|statement| format!("{}: {statement}", name.display())));
        }
    }
    assert!(offences.is_empty(), "match on `Semantics` instead:\n{}", offences.join("\n"));
}

#[test]
fn reading_text_is_told_from_quoting_it() {
    for code in [
        r#"match opcode.name() { "ld" => 1, _ => 0 }"#,
        "let is_load = node.opcode(cx)\n  .is_some_and(|it| it.name() == \"ld\");",
        r#"let text = def.spelling();"#,
        r#"if def.has_modifier(".nc") {}"#,
        r#"format!("{}", def.spelling().replace("ldu", "ld"))"#,
    ] {
        assert_eq!(text_readers(code).len(), 1, "{code}");
    }
    for code in [r#"format!("`{}` is unknown", opcode.spelling())"#, "cx[func.name()]", "// opcode.name()"] {
        assert_eq!(text_readers(code), [""; 0], "{code}");
    }
}
