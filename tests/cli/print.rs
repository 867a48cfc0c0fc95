//! `ptxt print`, and the `Display` behind it.

use std::sync::Arc;

use ptxt::ir::{Position, Symbol, Test, Type};
use ptxt::{Module, passes};

use crate::{Folder, HEADER, NOTATION, assert_matches_file, success};

fn lower(text: &str) -> Module {
    Module::lower_from_ptx(Arc::default(), text).unwrap()
}

#[test]
fn both_forms_print_as_documented() {
    let folder = Folder::with(&[("a", NOTATION)]);
    assert_eq!(folder.run("print a --canonical -o b"), success(""));
    assert_matches_file(&folder.read("b"), "notation.ir");
    assert_matches_file(
        &folder.run_on("print - --canonical --no-structurize", NOTATION).1,
        "notation.blocks.ir",
    );
}

#[test]
fn hints_do_not_show() {
    let folder = Folder::with(&[("a", NOTATION)]);
    assert_eq!(folder.run("print a --canonical -p forget-hints"), folder.run("print a --canonical"));
}

#[test]
fn a_function_prints_as_it_does_in_its_module() {
    let module = lower(NOTATION);
    let whole = module.to_string();
    for (func, def) in module.funcs() {
        let alone = module.display_func(func).to_string();
        assert!(alone.contains(&module.cx()[def.name()]) && whole.contains(&alone), "{alone}");
    }
}

#[test]
fn a_local_that_hides_a_global_gets_its_own_name() {
    let text = format!(
        "{HEADER}.shared .b8 x; .entry k() {{ st.shared.u8 [x], 1; {{ .local .b8 x; st.local.u8 [x], 2; }} }}"
    );
    let printed = lower(&text).to_string();
    assert!(
        printed.contains(".local .b8 @x.2\n  st.shared.u8 [@x], 1\n  st.local.u8 [@x.2], 2\n"),
        "{printed}"
    );
}

#[test]
fn strings_stay_text() {
    let text = format!("{HEADER}.file 1 \"a\x1b[2J\u{9b}\" .entry k() {{ .loc 1 2 3 ret; }}");
    let printed = lower(&text).to_string();
    assert!(printed.contains(r#".file 1 "a\u{1b}[2J\u{9b}""#) && printed.is_ascii(), "{printed}");
    assert!(!printed.contains('\x1b'));
}

#[test]
fn a_long_initialiser_wraps_and_loses_nothing() {
    let numbers = (0..10_000).map(|number| number.to_string()).collect::<Vec<_>>().join(", ");
    let printed = lower(&format!("{HEADER}.global .u32 x[] = {{{numbers}}};")).to_string();
    assert!(printed.lines().all(|line| line.len() <= 110));
    assert!(printed.replace("\n    ", " ").ends_with(&format!(".global .u32 @x[] = {{{numbers}}}\n")));
}

#[test]
fn invalid_ir_prints_with_placeholders() {
    let mut module = lower(NOTATION);
    module.for_each_body(passes::structurize);
    for name in ["weights", "report", "dynamic"] {
        module.remove(module.find(name).unwrap());
    }
    let Some(Symbol::Func(func)) = module.find("operands") else { panic!("the kernel is there") };
    let body = module.func_mut(func).body_mut().unwrap();
    body.remove(body.nodes().map(|node| node.handle()).collect::<Vec<_>>()[0]);
    let printed = module.to_string();
    for wanted in ["generic(@<missing>)", "call.uni @<missing>(", "[@<missing>]", "= mov.b64 <missing>"] {
        assert!(printed.contains(wanted), "{wanted}: {printed}");
    }
    module.remove(Symbol::Func(func));
    assert_eq!(module.display_func(func).to_string(), "func @<missing>\n");

    // Any one node may be gone, in either form.
    for is_structured in [false, true] {
        let mut whole = lower(NOTATION);
        if is_structured {
            whole.for_each_body(passes::structurize);
        }
        for (func, def) in whole.funcs() {
            for node in def.body().into_iter().flat_map(|body| body.nodes()) {
                let mut broken = whole.clone();
                broken.func_mut(func).body_mut().unwrap().remove(node.handle());
                assert_ne!(broken.to_string(), whole.to_string());
            }
        }
    }
}

#[test]
fn deep_nesting_gives_linear_text() {
    const DEPTH: usize = 100_000;
    let mut module = lower(&format!("{HEADER}.entry k() {{ }}"));
    let (cx, (func, _)) = (module.cx().clone(), module.funcs().next().unwrap());
    let body = module.func_mut(func).define();
    let (condition, mut region) = (body.undef(Type::PRED), body.root());
    for _ in 0..DEPTH {
        let select = body
            .builder(&cx, Position::End(region))
            .select(Test::If, condition, |_, _| Ok(Vec::new()))
            .unwrap();
        region = body.at(select).regions().next().unwrap().handle();
    }
    let printed = module.to_string();
    assert_eq!(printed.matches("if undef {").count(), DEPTH);
    assert!(printed.len() < 120 * DEPTH);
}

#[test]
fn a_parameter_drops_the_name_of_its_function() {
    let text = format!("{HEADER}.entry k(.param .u8 k_a, .param .u8 a, .param .u8 k_, .param .u8 ka) {{ }}");
    let printed = lower(&text).to_string();
    assert!(
        printed.contains("@k(.param .u8 @a, .param .u8 @a.2, .param .u8 @k_, .param .u8 @ka)"),
        "{printed}"
    );
}
