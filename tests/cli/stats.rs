//! `ptxt stats`

use serde_json::{Value, json};

use crate::{FROM_NEXT_YEAR, Folder, HEADER, NOTATION, assert_matches_file, dump};

fn figures(text: &str) -> Value {
    serde_json::from_str(&Folder::with(&[]).run_on("stats - --json", text).1).unwrap()
}

#[test]
fn text_and_json_are_as_documented() {
    let folder = Folder::with(&[("a.ptx", NOTATION)]);
    assert_matches_file(&folder.run("stats a.ptx").1, "notation.stats");
    assert_matches_file(&folder.run("stats a.ptx --json").1, "notation.stats.json");
}

#[test]
fn names_are_demangled_as_rust_or_else_as_cpp() {
    let names =
        ["_ZN4core3mem4swap17h0123456789abcdefE", "_RNvC5crate4main", "_Z3addIfEvPT_", "f", "_Zbroken"];
    let imports: String = names.iter().map(|name| format!(".extern .func {name}();\n")).collect();
    let figures = figures(&format!("{HEADER}{imports}"));
    let functions = figures["modules"][0]["functions"].as_array().unwrap();
    let demangled: Value = functions.iter().map(|function| function["demangled_name"].clone()).collect();
    assert_eq!(demangled, json!(["core::mem::swap", "crate::main", "void add<float>(float*)", null, null]));
}

#[test]
fn huge_declarations_are_counted_without_overflow() {
    let text = format!("{HEADER}.entry k() {{ .reg .b32 a<2000000000>, b<2000000000>, c<2000000000>; }}");
    assert_eq!(
        figures(&text)["modules"][0]["functions"][0]["registers"],
        json!({ "b32": 6_000_000_000_u64 })
    );
}

#[test]
fn a_dump_is_listed() {
    let dump = dump(&[FROM_NEXT_YEAR, NOTATION]);
    let folder = Folder::with(&[("a", NOTATION), ("dump", &dump)]);
    let listing = "\
module      line  version  target   kernels  functions  instructions
     1         4  8.3      sm_90          1          0             2
     2        10  8.3      sm_90a         2          1            40

`--module N` shows one of them.
";
    assert_eq!(folder.run("stats dump").1, listing);
    assert_eq!(folder.run("stats dump --module 2"), folder.run("stats a"));
    assert_eq!(folder.run("stats dump --module 3").0, 1);
    let second = &figures(&dump)["modules"][1];
    assert_eq!([&second["module"], &second["line"], &second["instruction_count"]], [2, 10, 40]);
}

#[test]
fn strings_stay_text() {
    let text = format!("{HEADER}.entry k() .pragma \"\x1b[2J\x7f\"; {{ }}");
    for arguments in ["stats -", "stats - --json"] {
        let stdout = Folder::with(&[]).run_on(arguments, &text).1;
        assert!(stdout.contains("[2J") && !stdout.contains(['\x1b', '\x7f']), "{stdout}");
    }
}
