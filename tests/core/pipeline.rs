//! Pipelines and their observers.

use std::time::Duration;

use ptxt::ir::Changed;
use ptxt::passes::{Observer, Pass, Pipeline};
use ptxt::{Diagnostic, DiagnosticKind, Module};

use crate::{find, lift, lower};

const BRANCHES: &str = include_str!("../files/exact/branches.ptx");

#[derive(Default)]
struct Log(Vec<String>);

impl Observer for Log {
    fn after_pass(&mut self, pass: &Pass, _: &Module, changed: Changed, _: Duration) {
        self.0.push(format!("{} {changed:?}", pass.name()));
    }

    fn after_verify(&mut self, _: Duration) {
        self.0.push("verify".into());
    }
}

#[test]
fn passes_run_in_order_and_say_whether_they_changed_anything() {
    let pipeline: Pipeline = "structurize, strip-debug,forget-hints".parse().unwrap();
    let (mut module, mut log) = (lower(BRANCHES), Log::default());
    assert_eq!(pipeline.run_observed(&mut module, &mut log).unwrap(), Changed::Yes);
    assert_eq!(log.0, ["structurize Yes", "strip-debug Yes", "forget-hints Yes"]);

    let mut log = Log::default();
    assert_eq!(pipeline.verify_each().run_observed(&mut module, &mut log).unwrap(), Changed::No);
    assert_eq!(
        log.0.join(", "),
        "verify, structurize No, verify, strip-debug No, verify, forget-hints No, verify"
    );
}

#[test]
fn a_misspelt_pass_gets_a_suggestion() {
    let error = "structurize,strip-debgu".parse::<Pipeline>().unwrap_err();
    assert!(error.help().unwrap().contains("strip-debug"), "{error:?}");
}

#[test]
fn the_pass_that_breaks_a_module_is_named_even_if_it_claims_no_change() {
    let vandal = Pass::on_bodies("vandal", |cx, body| {
        body.remove(find(cx, body, "and"));
        Changed::No
    });
    let pipeline = Pipeline::new().then(vandal).then("structurize".parse().unwrap()).verify_each();
    let error = pipeline.run(&mut lower(BRANCHES)).unwrap_err();
    assert!(error.to_string().contains("after `vandal`: invalid IR in `collatz`"), "{error}");
    assert!(
        BRANCHES[error.diagnostics()[0].primary().unwrap().span().range().start..].starts_with("setp.eq")
    );
}

#[test]
fn a_pass_that_fails_stops_the_pipeline() {
    let refuse =
        Pass::on_module("refuse", |_| Err(Diagnostic::error(DiagnosticKind::Ir, "not today").into()));
    let pipeline = Pipeline::new().then(refuse).then("forget-hints".parse().unwrap());
    let (mut module, mut log) = (lower(BRANCHES), Log::default());
    assert!(pipeline.run_observed(&mut module, &mut log).unwrap_err().to_string().contains("not today"));
    assert!(log.0.is_empty() && lift(&module) == lift(&lower(BRANCHES)));
}

#[test]
fn the_text_does_not_depend_on_the_number_of_threads() {
    let (header, func) = BRANCHES.split_at(BRANCHES.find(".visible").unwrap());
    let funcs = (0..600).map(|number| func.replace("collatz", &format!("collatz{number}")));
    let text = header.to_owned() + &funcs.collect::<String>();
    let [alone, together] = [1, 3].map(|count| {
        rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(|| {
            let mut module = lower(&text);
            "structurize,forget-hints".parse::<Pipeline>().unwrap().run(&mut module).unwrap();
            module.lift_to_ptx().unwrap()
        })
    });
    assert!(alone == together);
}
