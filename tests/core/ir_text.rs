//! IR text: what `print` writes reads back, and what is wrong in it is said where it stands.

use std::path::Path;

use ptxt::ir::{Operand, Position, Symbol};
use ptxt::passes::{Pipeline, Specialization, structurize};
use ptxt::print::Plan;
use ptxt::{Module, Source};

use crate::{HEADER, assert_assembles, body, body_mut, lift, lower, module, run_passes};

const EVERYTHING: &str = include_str!("../cli_data/version-1/module.ir");

pub fn text(module: &Module) -> String {
    Plan::for_module(module).pretty_print().to_string()
}

/// The text without its attributes, which are comments and so are not read.
pub fn code(module: &Module) -> String {
    let is_attr = |line: &str| ["// note", "// warning"].iter().any(|it| line.trim_start().starts_with(it));
    text(module).split_inclusive('\n').filter(|line| !is_attr(line)).collect()
}

#[track_caller]
fn reread(module: &Module) -> Module {
    let again = lower(&text(module));
    assert_eq!(code(&again), code(module));
    again
}

/// The fixtures that lower, each as a graph, structured and optimised.
pub fn fixtures() -> Vec<Module> {
    let mut texts = vec![EVERYTHING.into(), include_str!("../cli_data/notation.ptx").into()];
    crate::mutation::read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files"), &mut texts);
    let lowered = texts
        .into_iter()
        .map(|bytes| Module::lower_from_source(Default::default(), &Source::from_bytes("", bytes)));
    let forms = |graph: Module| {
        let [mut structured, mut optimized] = [graph.clone(), graph.clone()];
        structured.for_each_body(structurize);
        Pipeline::optimizing().run(&mut optimized).unwrap();
        [graph, structured, optimized]
    };
    lowered.flatten().flat_map(forms).collect()
}

#[test]
fn every_fixture_reads_back_in_each_form_and_notation() {
    let fixtures = fixtures();
    assert!(fixtures.len() > 200);
    for module in fixtures {
        let again = reread(&module);
        assert_eq!(lower(&module.to_string()).to_string(), module.to_string());
        assert_eq!(ptxt::check(Default::default(), &lift(&again)).is_empty(), module.warnings().is_empty());
    }
}

#[test]
fn all_that_has_meaning_gets_to_the_ptx() {
    let lifted = lift(&lower(EVERYTHING));
    for wanted in [
        ".target sm_90a\n",
        ".pragma \"nounroll\";\n.",
        ".file 1 \"src/a, b/main.cu\", 17, 4096",
        ".global .u64 table[2] = {_Z5twicej, other};",
        ".visible .const .align 8 .f32 _ZN2ns7weightsE[3] = {0f3FC00000, 0f80000001, 0f7FC00000};",
        ".weak .global .attribute(.managed) .u64 pointer = generic(_ZN2ns7weightsE)+4;",
        ".alias other, _Z5twicej;",
        ".noreturn",
        "// Specialised. This kernel is right only for launches in which\n// the block is 128 x 1 x 1\n",
        ".param .u64 .ptr .global .align 16 main_param_0",
        ".reqntid 128, 1, 1",
        ".loc 2 7 1, function_name .debug_str, inlined_at 1 3 5",
        "bra.uni",
        "call.uni",
        ".callprototype (.reg .b32 _) _ (.reg .b32 _);",
        ".calltargets _Z5twicej;",
        "brx.idx",
        "addc.u32",
    ] {
        assert!(lifted.contains(wanted), "{wanted}: {lifted}");
    }
    assert!(!lifted.contains(".debug_info"));
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_what_was_read() {
    assert_assembles(&lift(&lower(EVERYTHING)));
    assert_assembles(&lift(&reread(&lower(include_str!("../cli_data/notation.ptx")))));
}

#[test]
fn a_constant_keeps_its_type_where_ptx_needs_a_register() {
    let written = "ptxt-ir 1
.version 8.8 .target sm_90 .address_size 64

func @f(a: b64, x: f32) -> (f32) {
  y: f32 = add.f32 x, (0x3f800000: b32)
  p: pred = setp.lt.and.s32 x, -1, !(0: pred)
  cp.async.ca.shared.global [(16: b32)+4], [a], 4, (1: pred)
  st.global.f32 [a], (undef: f32)
  return y
}
";
    let module = lower(written);
    assert_eq!(text(&module), written);
    let lifted = lift(&module);
    assert!(
        lifted.contains(", 1065353216;\nadd.f32 f_reg_0, x, %r") && lifted.contains("[a], 4, %p"),
        "{lifted}"
    );
}

#[test]
fn registers_that_are_updated_stay_apart_or_together() {
    let mut module = lower(&format!(
        "{HEADER}.func f(.reg .b32 a) {{ .reg .b32 b; mov.b32 b, a; frob.b32 a, a, b, b; ret; }}"
    ));
    run_passes(&mut module, "structurize,propagate-copies");
    assert!(
        text(&module).contains("a.2: b32, b: b32 = opaque frob.b32 &a, &a.2, &a, &b"),
        "{}",
        text(&module)
    );
    assert!(lift(&reread(&module)).contains("frob.b32 a, a, %b, %b;"));
}

#[test]
fn a_phi_that_changes_its_type_leaves_its_register() {
    let mut module = lower(
        "ptxt-ir 1
        func @f(a: b64, p: pred) {
          if p { goto join((1: b32)) } else { n: b32 = mov.u32 %tid.x; goto join(n) }
        join(x: f32):
          red.global.add.u32 [a], x
          return
        }",
    );
    module.for_each_body(structurize);
    assert_eq!(ptxt::check(Default::default(), &lift(&module)), []);
}

#[test]
fn any_name_of_ptx_reads_back() {
    let module = module(
        ".extern .func _Z1fi(.param .b32 _, .param .b32 _); .func _Z1ff() { ret; } .global .b8 _ZN1AD1Ev;
        .func k(.reg .b32 at, .reg .b32 %at, .param .b32 k_a, .param .b32 a, .param .b32 k_k_0) {
            .reg .b32 with, undef, out, if, loop, yield, case, else, b32, %_x, $y, v0, v01, r4000000000, call;
            mov.b32 with, at; mov.b32 undef, with; mov.b32 out, undef; add.s32 if, out, out; mov.b32 loop, if;
            mov.b32 yield, loop; mov.b32 case, yield; mov.b32 else, case; mov.b32 b32, else; mov.b32 %_x, b32;
            mov.b32 $y, %_x; mov.b32 v0, $y; mov.b32 v01, v0; mov.b32 r4000000000, v01; mov.b32 call, %at;
            st.global.u8 [_ZN1AD1Ev], call; ret; }",
    );
    let again = reread(&module);
    let names = |module: &Module| {
        let mut names: Vec<_> = module.symbols().map(|it| module.cx()[module.name(it)].to_owned()).collect();
        names.sort();
        names
    };
    assert_eq!(names(&again), names(&module));
    assert!(ptxt::check(Default::default(), &lift(&again)).is_empty());
}

#[test]
fn a_specialised_kernel_keeps_its_record_and_its_grid() {
    let mut module = module(".entry k(.param .u64 out) { ret; }");
    let known = Specialization::for_kernels(ptxt::ir::NamePattern::new("k")).with_grid([4, 2, 1]).unchecked();
    known.around(Pipeline::new()).run(&mut module).unwrap();
    assert!(
        text(&module).contains("assume \"the grid is 4 x 2 x 1\"\nassume grid 4, 2, 1\n"),
        "{}",
        text(&module)
    );
    assert_eq!(lift(&reread(&module)), lift(&module));
}

#[test]
fn a_promise_that_an_edit_may_have_broken_is_not_trusted_again() {
    let mut module = module(
        ".entry k(.param .u64 p) { .reg .b64 a; .reg .b32 x; mov.u64 a, %clock64; ldu.global.u32 x, [a]; }",
    );
    assert!(lift(&reread(&module)).contains("ldu.global"));
    let (cx, body) = body_mut(&mut module);
    body.builder(&cx, Position::Start(body.root())).inst("membar.gl", Operand::NONE).unwrap();
    assert!(lift(&reread(&module)).contains("ld.global"));
}

#[test]
fn the_header_has_defaults() {
    for (given, header) in [
        ("", ".version 8.8 .target sm_90 .address_size 64"),
        (".target sm_100a", ".version 8.8 .target sm_100a .address_size 64"),
        (".version 7.0 .target sm_70", ".version 7.0 .target sm_70"),
    ] {
        let module = lower(&format!("// A comment.\nptxt-ir 1\n{given}\nkernel @k() {{}}"));
        assert_eq!(text(&module), format!("ptxt-ir 1\n{header}\n\nkernel @k() {{\n}}\n"));
        assert!(matches!(module.find("k"), Some(Symbol::Func(_))));
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let crlf = EVERYTHING.replace('\n', "\r\n");
    for saved in
        [format!("\u{feff}{EVERYTHING}"), format!("{EVERYTHING}\0"), format!("\u{feff}{crlf}\0\0"), crlf]
    {
        assert_eq!(text(&lower(&saved)), text(&lower(EVERYTHING)));
    }
    let error =
        ptxt::Module::lower_from_ptx(Default::default(), "ptxt-ir 1\r// A comment.\rkernel @k() {}\r");
    assert!(error.unwrap_err().to_string().contains("carriage return"));
}

/// Each row has `^` before the place of its error.
#[test]
fn mistakes_are_located() {
    let in_body = [
        ("x: b32 = add.s32 a, ^b", "`b` is not defined"),
        ("^x = add.s32 a, a", "expected a new value with its type"),
        ("x: ^int = add.s32 a, a", "expected a type"),
        ("^a: b32 = mov.b32 1", "`a` is defined twice"),
        ("x: b32 = ^frob.b32 a", "unknown instruction"),
        ("x: b32 = opaque ^add.s32 &a, 1, 1", "is not opaque"),
        ("^x: b64 = add.s32 a, a", "`add.s32`"),
        ("x: f32 = add.f32 a, ^1", "`add.f32`"),
        ("add.s32 ^a, a, a", "this operand is written"),
        ("x: b32 = add.s32 a, a ^a", "expected the end of the line"),
        ("^x: b32 = addc.u32 a, a", "after `with`"),
        ("opaque frob[^.b32 1", "expected"),
        ("^bra out", "no instruction of the IR"),
        ("x: b32 = ld.param.b32 [^n]", "`n` is no value"),
        ("x: b32 = ld.global.b32 [^@m]", "`m` is not declared"),
        ("x: b32 = mov.b32 ^\"m\"", "`m` is not declared"),
        (".reg .b32 ^@r", "no `.reg` variables"),
        ("membar.gl  at ^a.cu:1:1", "no `.file` is called `a.cu`"),
        ("^x: b32 = mov.b32 y\ny: b32 = mov.b32 1", "read before it is made"),
        ("if p { x: b32 = mov.b32 1 }\n^y: b32 = mov.b32 x", "outside its region"),
        ("^if a { }", "a predicate is expected"),
        ("^x: b32 = if p { yield 1 }", "0 values where 1 are expected"),
        ("if p { } else { ^} else { }", "room for this arm"),
        ("x: b32 = if p { yield a; ^trap }", "the region has ended"),
        ("if p { ^yield a }", "expected 0 values, found 1"),
        ("x: b32 = ld.param.b32 [@n^.x]", "a dot"),
        ("^switch a { case 0, 2: }", "each index from 0 up once"),
        ("switch a { ^trap }", "expected `case`"),
        ("^loop { }", "a loop has no condition"),
        ("loop (i: b32 = 0) { ^repeat if p }", "expected 2 values, found 1"),
        ("x: b32 = loop { ^yield p, a }", "`repeat` before `yield`"),
        ("^repeat if p", "only end the region of a `loop`"),
        ("^exit; trap", "not the last node"),
        ("^call @f(a)", "1 argument"),
        ("^goto next(#1)\nnext(s: selector):\nreturn", "a selector is read in a graph"),
        ("goto ^away", "no block is called"),
        ("return\n^lost:\nreturn", "no jump leads"),
        ("membar.gl\n^next:\nreturn", "has to end with"),
        (
            "x: b32, c: carry = add.cc.u32 a, a\n^y: b32, d: carry = add.cc.u32 a, a\nz: b32 = addc.u32 a, a with c",
            "two carries",
        ),
    ];
    let whole = [
        ("^ptxt-ir 2", "has version 2, and this ptxt reads version 1"),
        ("^ptxt-ir versions\n", "several versions"),
        ("ptxt-ir 1\n^ptxt-ir 1", "a file holds one module"),
        ("ptxt-ir 1\n^.entry k() { }", "expected `kernel`, `func` or a state space"),
        ("ptxt-ir 1\nkernel @k() ^-> (b32) { }", "expected"),
        ("ptxt-ir 1\nkernel @k(^a: b32) { }", "parameters are in `.param`"),
        ("ptxt-ir 1\nkernel @k() {\n  if undef {\n}^", "the file ends"),
        ("ptxt-ir 1\nfunc ^@f() -> (b32) { }", "0 values where 1 are expected"),
        ("ptxt-ir 1\nfunc ^@a::f() { }", "not a name that PTX allows"),
        ("ptxt-ir 1\nfunc @f() { }\nsymbol ^f\nfunc @g() { }", "the name of two symbols"),
    ];
    let in_body = in_body.map(|(code, cause)| {
        (format!("ptxt-ir 1\nfunc @f(a: b32, p: pred, .param .b32 @n) {{\n{code}\n}}"), cause)
    });
    let wrong = in_body.into_iter().chain(whole.map(|(text, cause)| (text.into(), cause))).filter_map(
        |(marked, cause)| {
            let source = Source::new("a.ir", marked.replace('^', ""));
            let (line, column) = source.line_column(marked.find('^').unwrap() as u32);
            let found = Module::lower_from_source(Default::default(), &source)
                .map(drop)
                .map_err(|error| error.to_string());
            let is_right = |error: &String| {
                error.starts_with(&format!("a.ir:{line}:{column}: ")) && error.contains(cause)
            };
            (!found.as_ref().is_err_and(is_right)).then(|| format!("{marked}\n{found:?}\n"))
        },
    );
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_print_of_several_versions_says_that_it_cannot_be_read() {
    let module = lower(EVERYTHING);
    let printed = Plan::for_versions([("a", &module), ("b", &module)]).pretty_print().to_string();
    assert!(
        Module::lower_from_ptx(Default::default(), &printed)
            .unwrap_err()
            .to_string()
            .contains("several versions")
    );
}

#[test]
fn deep_nesting_needs_no_stack() {
    const DEPTH: usize = 20_000;
    let (open, close) = ("if undef { loop {\n".repeat(DEPTH), "repeat if 0 } }\n".repeat(DEPTH));
    assert_eq!(
        body(&lower(&format!("ptxt-ir 1\nkernel @k() {{\n{open}{close}}}"))).nodes().count(),
        2 * DEPTH
    );
}
