//! Input of extreme sizes is either lifted or refused as past a limit.

use std::sync::Arc;

use ptxt::limits::{MAX_BRACE_DEPTH, MAX_DIAGNOSTICS, MAX_IMPLIED_NAMES};
use ptxt::{Context, DiagnosticKind, Error, Module};

use crate::{HEADER, lift, module};

fn repeat(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(separator)
}

fn kernel(code: &str) -> String {
    format!(".entry k() {{ .reg .pred p; .reg .b32 r; .reg .b64 a;\n{code}\n}}")
}

fn refusal(items: &str) -> Error {
    Module::lower_from_ptx(Arc::new(Context::new()), &format!("{HEADER}{items}")).map(drop).unwrap_err()
}

/// The text, with hints and without.
fn lifts(items: &str) -> [String; 2] {
    let mut module = module(items);
    let exact = lift(&module);
    crate::run_passes(&mut module, "forget-hints");
    [exact, lift(&module)]
}

#[test]
fn the_deepest_nesting_fits_the_stack_of_a_thread() {
    let depth = MAX_BRACE_DEPTH - 1;
    let scopes = kernel(&format!("{}{}", "{ .reg .b32 r; st.u32 [a], r;".repeat(depth), "}".repeat(depth)));
    let array =
        format!(".global .u32 deep{} = {}7{};", "[1]".repeat(depth), "{".repeat(depth), "}".repeat(depth));
    for text in lifts(&(array + &scopes)) {
        assert_eq!(text.matches("st.u32").count(), depth);
        assert!(text.contains(&format!("7{}", "}".repeat(depth))));
    }
}

#[test]
fn a_range_of_registers_costs_nothing() {
    let [exact, fresh] =
        lifts(&kernel(".reg .b32 %r<2000000000>; mov.b32 %r1999999999, 1; st.u32 [a], %r1999999999;"));
    assert!(exact.contains("%r<2000000000>;") && fresh.contains("%r<2>;"));
}

#[test]
fn each_of_many_parameters_is_found() {
    let params = repeat(3000, ",", |number| format!(".param .b32 p{number}"));
    let loads = repeat(3000, "\n", |number| format!("ld.param.b32 r, [p{number}];"));
    for text in lifts(&format!(".func g({params}) {{ .reg .b32 r; {loads} }}")) {
        assert!((0..3000).all(|number| text.contains(&format!("[p{number}]"))));
    }
}

#[test]
fn what_a_module_implies_is_limited() {
    let side = 2 * MAX_IMPLIED_NAMES.isqrt();
    let product = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16";
    let product_and_wait = |number| {
        let sums = repeat(4, ",", |lane| format!("%f{}", 4 * number + lane));
        format!("{product} {{{sums}}}, a, a, 1, 1, 1, 0, 0; wgmma.wait_group.sync.aligned 1;")
    };
    let list = |name: &str| repeat(side, ",", |_| name.into());
    let modules = [
        ".global .u32 v<2000000000>;".to_owned(),
        kernel(".local .u32 v<2000000000>;"),
        kernel("T: .branchtargets L<2000000000>;"),
        kernel(&format!("T: .branchtargets {}; {} L:", list("L"), "@p brx.idx r, T;".repeat(side))),
        ".func f();".to_owned()
            + &kernel(&format!("T: .calltargets {}; {}", list("f"), "call a, T;".repeat(side))),
        format!(
            ".func ({}) f() {{ {} }}",
            repeat(side, ",", |number| format!(".reg .b32 q{number}")),
            "ret;".repeat(side)
        ),
        kernel(&format!(".reg .f32 %f<{}>; {}", 4 * side, repeat(side, "\n", product_and_wait))),
    ];
    for items in modules {
        let error = refusal(&items);
        assert!(matches!(error.diagnostics(), [only] if only.kind() == DiagnosticKind::Limit), "{error}");
    }
    assert!(module(".global .u32 v<300>;").find("v299").is_some());
}

#[test]
fn only_the_first_errors_are_reported_and_those_have_suggestions() {
    let funcs =
        repeat(1000, "\n", |number| format!(".func helper{number}() {{ T: .calltargets helpre{number}; }}"));
    let error = refusal(&funcs);
    let (last, shown) = error.diagnostics().split_last().unwrap();
    assert_eq!((shown.len(), last.kind()), (MAX_DIAGNOSTICS, DiagnosticKind::Limit));
    assert!(shown.iter().all(|found| found.help().is_some()));
}
