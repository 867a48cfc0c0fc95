//! Round trips: from text to text, on any number of threads, and through the shapes that are hard on a stack.

#[path = "../../benches/support/shapes.rs"]
mod shapes;

use std::sync::Arc;

use ptxt::ir::{Changed, Operand, Position, Step};
use ptxt::passes::{Pass, Pipeline, structurize};
use ptxt::{Context, transform_ptx};

use crate::{HEADER, body, lower, tokens};

fn fence_at_start() -> Pass {
    Pass::on_bodies("fence", |cx, body| {
        body.builder(cx, Position::Start(body.root())).inst("membar.gl", Operand::NONE).unwrap();
        Changed::Yes
    })
}

/// Enough functions to be worth threads, each declared ahead and calling the next.
fn chain_of_calls() -> String {
    let mut text = format!("{HEADER}.func f0();\n");
    for index in 0..300 {
        let adds = "add.u32 %r1, %r1, 12345678;\n".repeat(20);
        let next = index + 1;
        text += &format!(
            ".func f{next}();\n.func f{index}() {{\n.reg .b32 %r<2>;\n.reg .pred p;\nagain:\n{adds}"
        );
        text += &format!("novel.u32 %r1;\nsetp.ne.u32 p, %r1, 0;\n@p bra again;\ncall f{next};\nret;\n}}\n");
    }
    text + ".func f300() { ret; }\n"
}

#[test]
fn a_trip_function_by_function_is_the_trip_stage_by_stage() {
    let text = chain_of_calls();
    let structured = || "structurize".parse::<Pipeline>().unwrap();
    let mut outputs = Vec::new();
    for pipeline in [structured(), structured().then(fence_at_start()), "forget-hints".parse().unwrap()] {
        let mut module = lower(&text);
        pipeline.run(&mut module).unwrap();
        let expected = module.lift_to_ptx().unwrap();
        for threads in [1, 3] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let output = pool.install(|| transform_ptx(Arc::new(Context::new()), &text, &pipeline)).unwrap();
            assert_eq!(output.to_string(), expected);
            assert_eq!(output.warnings(), module.warnings());
            assert_eq!(output.warnings().len(), 1);
        }
        assert!(!outputs.contains(&expected));
        outputs.push(expected);
    }
}

#[test]
fn a_trip_reports_a_mistake_in_a_later_function() {
    let text = chain_of_calls() + ".func last() { add.u32 a, a, 1; }\n";
    let error = transform_ptx(Arc::new(Context::new()), &text, &Pipeline::new()).unwrap_err();
    assert!(
        error.to_string().contains(&format!("{}:24: error: `a` is not declared", text.lines().count())),
        "{error}"
    );
}

#[test]
fn hard_shapes_come_back_whole_on_a_small_stack() {
    let nested: shapes::Shape = |out, blocks| shapes::nested_loops(out, blocks / 10);
    let check = |name: &str, shape| {
        let text = shapes::kernel(shape, 3_000);
        let mut module = lower(&text);
        module.for_each_body(structurize);
        module.verify().unwrap();
        assert!(tokens(&module.lift_to_ptx().unwrap()) == tokens(&text), "{name}");
        crate::run_passes(&mut module, "forget-hints");
        let forgetful = module.lift_to_ptx().unwrap();
        assert_eq!(forgetful.matches("mov.").count(), text.matches("mov.").count(), "{name}");
        assert_eq!(forgetful.matches("setp.").count(), text.matches("setp.").count(), "{name}");
    };
    let all = move || {
        shapes::SHAPES
            .into_iter()
            .chain([("nested loops", nested)])
            .for_each(|(name, shape)| check(name, shape))
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(all).unwrap().join().unwrap();
}

#[test]
fn early_exits_become_siblings() {
    let (_, early_exits) =
        shapes::SHAPES.into_iter().find(|(name, _)| name.starts_with("early exits with")).unwrap();
    let mut module = lower(&shapes::kernel(early_exits, 200));
    module.for_each_body(structurize);
    let depths = body(&module).walk().scan(0, |depth, step| {
        *depth +=
            i32::from(matches!(step, Step::EnterRegion(_))) - i32::from(matches!(step, Step::LeaveRegion(_)));
        Some(*depth)
    });
    assert_eq!(depths.max(), Some(4));
}
