//! Input at the limits works on a small stack, and input past them is refused.

use ptxt::limits::{MAX_BRACE_DEPTH, MAX_DIAGNOSTICS, MAX_EXPRESSION_DEPTH, MAX_INPUT_BYTES};
use ptxt::syntax::{expand, format, parse_ptx, tree_view};
use ptxt::{DiagnosticKind, Source};

fn nested(before: &str, open: &str, middle: &str, close: &str, after: &str, depth: usize) -> String {
    format!("{before}{}{middle}{}{after}", open.repeat(depth), close.repeat(depth))
}

fn deep_texts(extra: usize) -> [String; 4] {
    [
        nested(".entry k()", "{", "ret;", "}", "", MAX_BRACE_DEPTH + extra),
        nested(".global .u8 a = ", "{", "1", "}", ";", MAX_BRACE_DEPTH + extra),
        nested(".global .u8 a = ", "(", "1", ")", ";", MAX_EXPRESSION_DEPTH + extra),
        nested(".global .u8 a = ", "0 ? 0 : ", "1", "", ";", MAX_EXPRESSION_DEPTH + extra),
    ]
}

#[test]
fn the_deepest_input_fits_a_small_stack() {
    let use_fully = || {
        for text in deep_texts(0) {
            let module = parse_ptx(&text).unwrap();
            assert!(module.clone() == module);
            let shown = [module.to_string(), format!("{module:?}"), tree_view(&module)];
            let rewritten = [format(&text).unwrap(), expand(&text, &[]).unwrap()];
            assert!(shown.iter().chain(&rewritten).all(|output| output.len() < 200 * text.len()));
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(use_fully).unwrap().join().unwrap();
}

#[test]
fn one_level_more_is_one_error() {
    for text in deep_texts(1) {
        let error = parse_ptx(&text).unwrap_err();
        assert_eq!(
            error.diagnostics().iter().map(|found| found.kind()).collect::<Vec<_>>(),
            [DiagnosticKind::Limit]
        );
    }
}

#[test]
fn functions_do_not_nest() {
    for header in [".func f() {", ".extern .func f() {", ".common .func f() {"] {
        assert!(parse_ptx(&header.repeat(50_000)).is_err());
    }
}

#[test]
fn errors_stop_at_the_limit_and_say_so() {
    let error = parse_ptx(&format!(".entry k() {{ {} }}", "a ?;".repeat(10 * MAX_DIAGNOSTICS))).unwrap_err();
    assert_eq!(error.diagnostics().len(), MAX_DIAGNOSTICS + 1);
    assert_eq!(error.diagnostics()[MAX_DIAGNOSTICS].message(), "only the first 100 errors are reported");
}

#[test]
#[cfg(unix)] // Where a file of that length takes no room.
fn a_file_that_is_too_long_is_not_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_INPUT_BYTES as u64 + 1).unwrap();
    assert_eq!(Source::read(file.path()).unwrap_err().diagnostics()[0].kind(), DiagnosticKind::Limit);
}
