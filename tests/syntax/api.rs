//! Tokens, spans, and trees that programs build or edit.

use ptxt::isa::{FuncKind, Number, ScalarType, StateSpace};
use ptxt::syntax::ast::{
    Block, Declaration, Declarator, Function, Guard, Instruction, ItemKind, Module, Statement, StatementKind,
};
use ptxt::syntax::{TokenKind, parse_ptx, tokenize};

use crate::EVERYTHING;

#[test]
fn tokens_have_kinds_and_spans() {
    use TokenKind::{
        Comment, Directive, Float, Integer, Invalid, LineMarker, Name, Punctuation, Raw, String,
    };
    let expected = [
        (Name, "mma"),
        (Directive, ".sp::2:4"),
        (Directive, ".2d"),
        (Float, ".5e3"),
        (Integer, "0x1fU"),
        (Name, "%3"),
        (Punctuation, "%"),
        (Punctuation, ">="),
        (String, "\"a\\\""),
        (Comment, "/*/ */"),
        (LineMarker, "#line 1 \"a\""),
        (Raw, "@@DWARF .byte 1"),
        (Invalid, "é"),
        (Invalid, "/* open"),
    ];
    let text = expected.map(|(_, text)| text).join("\r\n");
    assert_eq!(tokenize(&text).map(|token| (token.kind, token.text)).collect::<Vec<_>>(), expected);
    assert!(tokenize(&text).all(|token| &text[token.span.range()] == token.text));
}

#[test]
fn spans_cover_their_nodes() {
    let text = ".entry k() { /* */ @p ld .u32 a , [b + 4] ; }";
    let module = parse_ptx(text).unwrap();
    let statement = &module.functions().next().unwrap().body.as_ref().unwrap().statements[0];
    let StatementKind::Instruction(load) = &statement.kind else { panic!("{statement:?}") };
    let spans = [module.items[0].span, statement.span, load.opcode_span, load.operands[1].span];
    assert_eq!(
        spans.map(|span| &text[span.range()]),
        [text, "@p ld .u32 a , [b + 4] ;", "ld .u32", "[b + 4]"]
    );
    assert_eq!(load.to_string(), "@p ld.u32 a, [b+4];");
}

#[test]
fn a_range_of_targets_gives_its_count() {
    let module = parse_ptx(".entry k() { t: .branchtargets L < 0x10 >, M; }").unwrap();
    let body = module.functions().next().unwrap().body.as_ref().unwrap();
    let StatementKind::BranchTargets(_, targets) = &body.statements[0].kind else { panic!("{body:?}") };
    assert_eq!([targets[0].as_range(), targets[1].as_range()], [Some(("L", 16)), None]);
}

#[test]
fn metadata_lists_its_labels() {
    let text = r#".metadata_section { .metadata 0 { "event", .metadata_label /**/ "begun" } }"#;
    let module = parse_ptx(text).unwrap();
    let ItemKind::Metadata(metadata) = &module.items[0].kind else { panic!("{module:?}") };
    let labels: Vec<_> =
        metadata.labels.iter().map(|label| (label.text, &text[label.span.range()])).collect();
    assert_eq!(labels, [("begun", "begun")]);
}

#[test]
fn a_walk_visits_a_block_before_what_it_holds() {
    let module = parse_ptx(".entry k() { a; { b: } c; }").unwrap();
    let body = module.functions().next().unwrap().body.as_ref().unwrap();
    let walked: Vec<_> = body.walk().map(Statement::to_string).collect();
    assert_eq!(walked, ["a;\n", "{\nb:\n}\n", "b:\n", "c;\n"]);
}

#[test]
fn a_module_can_be_built_from_nothing() {
    let mut one = Instruction::new("mov.f32", ["%f0".into(), Number::F32(1f32.to_bits()).into()]);
    one.guard = Some(Guard::new("p"));
    let registers = Declaration::new(StateSpace::Reg, ScalarType::F32, Declarator::range("%f", 2));
    let body = Block::new([Statement::from(registers), one.into()]);
    let module = Module::new([ItemKind::from(Function::new(FuncKind::Kernel, "k", Some(body)))]);
    assert_eq!(module.to_string(), ".entry k()\n{\n\t.reg .f32 %f<2>;\n\t@p mov.f32 \t%f0, 0f3F800000;\n}\n");
}

#[test]
fn an_edit_reaches_nested_scopes_and_the_tokens() {
    let mut module = parse_ptx(".entry k() { a.x; { { a.y; } } b; }").unwrap();
    for instruction in
        module.functions_mut().flat_map(|function| &mut function.body).flat_map(Block::instructions_mut)
    {
        instruction.opcode = instruction.opcode.replace('a', "c").into();
    }
    let mut buffer = String::new();
    let tokens: Vec<_> = module.to_tokens(&mut buffer).map(|token| token.text).collect();
    assert_eq!(tokens.join(" "), ".entry k ( ) { c .x ; { { c .y ; } } b ; }");
}

#[test]
fn trees_that_differ_anywhere_are_unequal() {
    let module = parse_ptx(EVERYTHING).unwrap();
    assert_eq!(module.clone(), module);
    for (old, new) in [("[a], %r2", "[a], %r3"), ("03}, {}}", "04}, {}}"), ("03}, {}}", "03,  0}}")] {
        assert_ne!(parse_ptx(&EVERYTHING.replace(old, new)).unwrap(), module);
    }
}
