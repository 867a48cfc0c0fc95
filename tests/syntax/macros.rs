//! Macros and conditionals.

use std::path::Path;

use ptxt::syntax::{Define, expand};
use ptxt::{Error, Source};

use crate::{EVERYTHING, assemble, assert_errors_as_marked, assert_matches_file, cases};

fn expanded(case: &Source) -> Result<String, Error> {
    expand(case.text(), &["COUNT=1+2".parse().unwrap(), "TYPE=.f32".parse().unwrap()])
}

#[test]
fn macros_expand_to_the_expected_text() {
    for case in cases("macros") {
        assert_matches_file(&expanded(&case).unwrap(), &Path::new(case.name()).with_extension("expanded"));
    }
}

#[test]
fn plain_ptx_is_only_formatted() {
    assert_eq!(expand(EVERYTHING, &[]).unwrap(), ptxt::syntax::format(EVERYTHING).unwrap());
}

#[test]
fn errors_point_at_both_use_and_definition() {
    for case in cases("macro_errors") {
        let error = expanded(&case).unwrap_err();
        let related = error.diagnostics()[0].related();
        let lines: Vec<_> = related.iter().map(|label| case.line_column(label.span().start()).0).collect();
        for (number, _) in (1..).zip(case.text().lines()).filter(|(_, line)| line.ends_with("// related")) {
            assert!(lines.contains(&number), "{}: nothing points at line {number}", case.name());
        }
        assert_errors_as_marked(&case, error);
    }
}

#[test]
fn local_names_avoid_those_of_the_text() {
    let text = ".MACRO m x; { .reg .b32 t; mov.b32 t, x; } .ENDMACRO .entry k() { m t$m1; }";
    assert!(expand(text, &[]).unwrap().contains("t$mm1, t$m1;"));
}

#[test]
fn a_define_is_a_name_and_tokens() {
    assert_eq!("N".parse::<Define>(), "N=1".parse());
    for wrong in ["", "=1", "1N=1", "A B=1", "N=\"open", "N=1 // more"] {
        assert!(wrong.parse::<Define>().is_err(), "{wrong}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_the_expansions() {
    for case in cases("macros") {
        assemble(&expanded(&case).unwrap(), "sm_90a").unwrap();
    }
}
