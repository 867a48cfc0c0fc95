//! Lowering, the IR, passes and lifting, through the public surface.

mod analysis;
mod build;
mod driver;
mod edit;
mod ir_text;
mod layers;
mod limits;
mod link;
mod machine_code;
mod meaning;
mod misuse;
mod module_edits;
mod mutation;
mod pipeline;
mod print;
mod promises;
mod random;
mod tools;
mod verify;

use std::process::Command;
use std::sync::Arc;

use ptxt::ir::{FuncBody, Node};
use ptxt::passes::{Pipeline, structurize};
use ptxt::syntax::tokenize;
use ptxt::{Context, Module};

const HEADER: &str = ".version 8.3\n.target sm_90a\n.address_size 64\n";

#[track_caller]
fn lower(text: &str) -> Module {
    Module::lower_from_ptx(Arc::new(Context::new()), text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Lowers and structurizes `items` under a header.
#[track_caller]
fn module(items: &str) -> Module {
    let mut module = lower(&format!("{HEADER}{items}"));
    assert!(module.warnings().is_empty(), "{:?}", module.warnings());
    module.for_each_body(structurize);
    module
}

#[track_caller]
fn run_passes(module: &mut Module, names: &str) {
    names.parse::<Pipeline>().unwrap().run(module).unwrap();
}

/// The body of the last function.
fn body(module: &Module) -> &FuncBody {
    module.funcs().last().unwrap().1.body().unwrap()
}

fn body_mut(module: &mut Module) -> (Arc<Context>, &mut FuncBody) {
    let func = module.funcs().last().unwrap().0;
    (module.cx().clone(), module.func_mut(func).body_mut().unwrap())
}

/// The first instruction whose opcode starts with `prefix`.
#[track_caller]
fn find(cx: &Context, body: &FuncBody, prefix: &str) -> Node {
    let mut nodes = body.nodes();
    nodes.find(|node| node.opcode(cx).is_some_and(|def| def.spelling().starts_with(prefix))).unwrap().handle()
}

/// The lines of a valid module's text, with single spaces and no blank lines.
#[track_caller]
fn lift(module: &Module) -> String {
    module.verify().unwrap();
    let text = module.lift_to_ptx().unwrap();
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).map(|line| line + "\n").collect()
}

/// Holds `text` against `filecheck` directives.
#[track_caller]
fn assert_matches(text: &str, directives: &str) {
    let checker = filecheck::CheckerBuilder::new().text(directives).unwrap().finish();
    let (holds, explanation) = checker.explain(text, filecheck::NO_VARIABLES).unwrap();
    assert!(holds && !checker.is_empty(), "{explanation}");
}

/// The text without its layout and comments.
fn tokens(text: &str) -> Vec<&str> {
    tokenize(text).filter(|token| !token.is_trivia()).map(|token| token.text).collect()
}

/// The number in an environment variable, or else `default`.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

#[track_caller]
fn assert_assembles(text: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.ptx"), text).unwrap();
    let arguments = ["-c", "-arch", "sm_90a", "in.ptx", "-o", "out.o"];
    let run = Command::new("ptxas").current_dir(&folder).args(arguments).output().unwrap();
    assert!(run.status.success(), "{}\n{text}", String::from_utf8_lossy(&run.stderr));
}
