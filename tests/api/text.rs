//! Only the front end.

use ptxt::syntax::ast::{ItemKind, StatementKind};
use ptxt::syntax::{self, TokenKind};
use ptxt::{DiagnosticKind, Module, Severity, Source};

const TEXT: &str = ".version 8.0\n.target sm_80\n.entry k() {\n.reg .b32 x;\nmov.b32 x, 1; // one\n}\n";

#[test]
fn edit_the_tree() {
    let mut tree = syntax::parse_ptx(TEXT).unwrap();
    assert!(matches!(tree.items[0].kind, ItemKind::Version(version) if version.major() == 8));
    let body = tree.functions_mut().next().unwrap().body.as_mut().unwrap();
    assert_eq!(body.walk().filter(|it| matches!(it.kind, StatementKind::Instruction(_))).count(), 1);
    body.instructions_mut().for_each(|instruction| instruction.opcode = "not.b32".into());
    assert!(tree.to_string().contains("not.b32"));
}

#[test]
fn highlight_format_and_expand() {
    let comment = syntax::tokenize(TEXT).find(|token| token.kind == TokenKind::Comment).unwrap();
    assert_eq!(&TEXT[comment.span.range()], "// one");
    assert!(syntax::format(TEXT).unwrap().contains("// one"));
    let conditional = TEXT.replace("mov.b32 x, 1;", ".IF FAST\nmov.b32 x, 2;\n.ENDIF\n");
    assert!(syntax::expand(&conditional, &["FAST=1".parse().unwrap()]).unwrap().contains("x, 2"));
}

#[test]
fn place_a_mistake() {
    let source = Source::new("k.ptx", TEXT.replace("x, 1", "y, 1"));
    let found = ptxt::check(Default::default(), source.text());
    assert_eq!((found[0].kind(), found[0].severity()), (DiagnosticKind::Name, Severity::Error));
    assert_eq!(source.line_column(found[0].primary().unwrap().span().start()), (5, 9));

    let error = Module::lower_from_source(Default::default(), &source).unwrap_err();
    assert_eq!((error.file_name(), error.line_column_of(0)), (Some("k.ptx"), Some((5, 9))));
}
