//! What the parser takes and refuses, and that ptxas agrees.

use ptxt::isa::Number;
use ptxt::syntax::ast::{Initializer, ItemKind};
use ptxt::syntax::{format, parse_ptx, parse_ptx_recovering};

use crate::{assemble, assert_errors_as_marked, cases};

const HEADER: &str = ".version 9.5\n.target sm_90\n.address_size 64\n.global .u32 g[8];\n";
const BODY_START: &str = ".func f() { ret; }\n.entry k() {\n\
    .reg .b32 a, b, c; .reg .b64 d; .reg .pred p, q; .reg .f32 x; .reg .f64 y; .reg .v2 .b32 v;\n";

fn rows(table: &str) -> impl Iterator<Item = [&str; 3]> {
    table.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>().try_into().unwrap())
}

/// Each case as a module, with whether it is PTX.
fn verdicts() -> impl Iterator<Item = (String, bool)> {
    rows(include_str!("../syntax_data/verdicts.tsv")).map(|[verdict, place, text]| {
        let text = text.replace("\\n", "\n");
        let module = match place {
            "body" => format!("{HEADER}{BODY_START}{text}\nret; }}\n.file 1 \"a\"\n"),
            _ => format!("{HEADER}{text}\n"),
        };
        (module, verdict == "accepted")
    })
}

/// Stands after the constant, so that it can be found in an object file.
const MARK: u64 = 0x1122_3344_5566_7788;

/// Each case as a module, with the bits of its constant.
fn constants() -> impl Iterator<Item = (String, Option<u64>)> {
    rows(include_str!("../syntax_data/constants.tsv")).map(|[ty, bits, expression]| {
        let prefix = if ty == ".f64" { "0d" } else { "0x" };
        let module = format!("{HEADER}.visible .global {ty} z[2] = {{{expression}, {prefix}{MARK:x}}};");
        (module, bits.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16).unwrap()))
    })
}

#[test]
fn the_parser_gives_each_verdict() {
    for (module, is_ptx) in verdicts() {
        assert_eq!(parse_ptx(&module).is_ok(), is_ptx, "{module}");
    }
}

#[test]
fn constants_have_their_values() {
    for (module, expected) in constants() {
        let bits = parse_ptx(&module).ok().map(|tree| {
            let ItemKind::Variables(last) = &tree.items.last().unwrap().kind else { panic!("{module}") };
            let Some(Initializer::List(list)) = &last.names[0].initializer else { panic!("{module}") };
            match list[0] {
                Initializer::Number(Number::F32(bits)) => bits.into(),
                Initializer::Number(Number::F64(bits)) => bits,
                Initializer::Number(integer) => integer.as_integer().unwrap(),
                _ => panic!("{module}"),
            }
        });
        assert_eq!(bits, expected, "{module}");
    }
}

#[test]
fn each_mistake_is_named_at_its_line() {
    for case in cases("errors") {
        assert_errors_as_marked(&case, parse_ptx(case.text()).unwrap_err());
    }
}

#[test]
fn recovery_keeps_what_is_right() {
    let (module, error) = parse_ptx_recovering(".global .u32 1;\n.entry k() { one; two [; three 3\n four; }");
    assert_eq!(module.to_string(), ".entry k()\n{\n\tone;\n\tthree \t3;\n\tfour;\n}\n");
    assert_eq!(error.unwrap().diagnostics().len(), 3);
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_gives_each_verdict_and_the_same_code_for_rewritten_text() {
    for (module, is_ptx) in verdicts() {
        let object = assemble(&module, "sm_90");
        assert_eq!(object.is_ok(), is_ptx, "{module}{object:?}");
        if is_ptx {
            for rewritten in [parse_ptx(&module).unwrap().to_string(), format(&module).unwrap()] {
                assert!(assemble(&rewritten, "sm_90") == object, "{module}\nbecame\n{rewritten}");
            }
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_gives_constants_the_same_values() {
    for (module, expected) in constants() {
        let bits = assemble(&module, "sm_90").ok().map(|object| {
            let at = object.windows(8).position(|bytes| bytes == MARK.to_le_bytes()).unwrap();
            u64::from_le_bytes(object[at - 8..at].try_into().unwrap())
        });
        assert_eq!(bits, expected, "{module}");
    }
}
