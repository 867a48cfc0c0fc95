//! Pipelines and their observers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ptxt::ir::{Changed, Position, Type};
use ptxt::passes::{Analysis, Observer, Pass, PassContext, Pipeline};
use ptxt::{Diagnostic, DiagnosticKind, Module};

use crate::{HEADER, find, lift, lower};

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

#[test]
fn a_pass_is_handed_loops_unless_it_asks_for_blocks() {
    for wants_blocks in [false, true] {
        let pass = Pass::on_bodies("look", move |_, body| {
            assert_eq!(body.is_structured(), !wants_blocks);
            Changed::No
        });
        let pass = if wants_blocks { pass.on_blocks() } else { pass };
        Pipeline::new().then(pass).run(&mut lower(BRANCHES)).unwrap();
    }
}

#[test]
fn a_broken_module_is_reported_with_the_pass_the_node_and_its_lines() {
    let text = format!(
        "{HEADER}.file 1 \"k.cu\"\n.entry k() {{\n.reg .b32 x;\n.loc 1 7 1\nmov.u32 x, %tid.x;\n.loc 1 8 1\nnot.b32 x, x;\n}}"
    );
    let remove = Pass::on_bodies("remove", |cx, body| {
        body.remove(find(cx, body, "mov"));
        Changed::Yes
    });
    let build = Pass::on_bodies("build", |cx, body| {
        let (first, late) = (find(cx, body, "mov"), body.at(find(cx, body, "not")).outputs()[0]);
        body.builder(cx, Position::Before(first)).value("brev.b32", Type::B32, [late]).unwrap();
        Changed::Yes
    });
    for (pass, expected) in [
        (
            remove,
            "10:1: error: after `remove`: invalid IR in `k`, at `not.b32` from k.cu:8: an output of a removed",
        ),
        (
            build,
            "8:1: error: after `build`: invalid IR in `k`, at `brev.b32` from k.cu:7: a value is read before",
        ),
    ] {
        let error = Pipeline::new().then(pass).run(&mut lower(&text)).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn an_analysis_is_kept_from_pass_to_pass_until_the_function_changes() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    struct Size(usize);
    impl Analysis for Size {
        fn compute(func: &mut PassContext<'_>) -> Self {
            RUNS.fetch_add(1, Ordering::Relaxed);
            Self(func.body().nodes().count())
        }
    }
    let look = Pass::new("look", |func| {
        assert_eq!(func.analysis::<Size>().0, func.body().nodes().count());
        Ok(())
    });
    let grow = Pass::new("grow", |func| {
        func.edit(|e| _ = e.builder(Position::Start(e.root())).pragma("nounroll"));
        Ok(())
    });
    let pipeline = Pipeline::from_iter([look.clone(), look.clone(), grow, look.clone(), look]);
    assert_eq!(pipeline.run(&mut lower(BRANCHES)).unwrap(), Changed::Yes);
    assert_eq!(RUNS.load(Ordering::Relaxed), 2);
}

#[test]
fn a_pipeline_takes_aliases_and_options() {
    let text = format!(
        "{HEADER}.entry k() {{ .reg .b32 i; .reg .pred p;
            mov.u32 i, 0; L: nanosleep.u32 i; add.u32 i, i, 1; setp.lt.u32 p, i, 300; @p bra L; }}"
    );
    for (passes, copies) in [("sccp,loop-unroll", 1), ("sccp, unroll-loops{limit=700, levels=1},dce", 300)] {
        let mut module = lower(&text);
        passes.parse::<Pipeline>().unwrap().run(&mut module).unwrap();
        assert_eq!(lift(&module).matches("nanosleep").count(), copies, "{passes}");
    }
    for (passes, cause) in [
        ("unroll-loops{limt=1}", "has no option `limt`"),
        ("dce{limit=1}", "has no option `limit`"),
        ("unroll-loops{limit=-1}", "cannot be `-1`"),
        ("unroll-loops{limit=1", "is not like"),
    ] {
        assert!(passes.parse::<Pipeline>().unwrap_err().message().contains(cause), "{passes}");
    }
}
