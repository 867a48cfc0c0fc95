//! The look of what the writer, the formatter and the tree view give.

use std::path::Path;

use ptxt::syntax::{format, parse_ptx, tree_view};

use crate::{EVERYTHING, assemble, assert_matches_file, cases, data};

#[test]
fn the_writer_and_the_tree_view_show_everything() {
    let module = parse_ptx(EVERYTHING).unwrap();
    assert_matches_file(&module.to_string(), &data("everything.written"));
    assert_matches_file(&tree_view(&module), &data("everything.tree"));
}

#[test]
fn formatting_gives_the_expected_text_and_then_changes_nothing() {
    for case in cases("format") {
        let formatted = format(case.text()).unwrap();
        assert_matches_file(&formatted, &Path::new(case.name()).with_extension("formatted"));
        assert_eq!(format(&formatted).unwrap(), formatted);
    }
}

#[test]
fn comments_inside_a_constant_do_not_reach_the_writer() {
    let written = parse_ptx(".entry k() { mov.u32 a, 7 // é\n % /**/ 4; }").unwrap().to_string();
    assert!(written.contains("\ta, 7 % 4;\n"), "{written}");
}

#[test]
#[ignore = "needs ptxas"]
fn writing_and_formatting_keep_the_machine_code() {
    let code = assemble(EVERYTHING, "sm_107f").unwrap();
    for rewritten in [parse_ptx(EVERYTHING).unwrap().to_string(), format(EVERYTHING).unwrap()] {
        assert!(assemble(&rewritten, "sm_107f").unwrap() == code);
        assert!(assemble(&rewritten.replace("-1}", "1}"), "sm_107f").unwrap() != code);
    }
}
