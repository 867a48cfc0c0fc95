//! Passes of one's own, beside the built-in ones.

use std::time::Duration;

use ptxt::ir::{At, Changed, FuncBody, NamePattern, Node, Operand, Position, Test, Type, VarDef, VarType};
use ptxt::isa::{BasicOp, Comparison, Effects, FuncDirective, ScalarType, StateSpace};
use ptxt::launch::{Arg, Buffer, Launch};
use ptxt::passes::{Observer, Pass, Pipeline, Specialization, link};
use ptxt::{Context, Error, Module, Source, interpret};

use crate::kernel;

fn saxpy_launch(entry: &str) -> Launch {
    Launch::new(entry, [2, 1, 1], [32, 1, 1])
        .with_buffer(Buffer::of("x", (0..64u8).map(f32::from)))
        .with_buffer(Buffer::of("y", [0.5f32; 64]))
        .with_args([64.into(), 2f32.into(), Arg::pointer("x"), Arg::pointer("y")])
}

#[track_caller]
fn assert_same_results(after: &Module) {
    let lifted = Module::lower_from_ptx(Default::default(), &after.lift_to_ptx().unwrap()).unwrap();
    assert_eq!(interpret::compare(&kernel("saxpy"), &lifted, &saxpy_launch("saxpy")).unwrap(), None);
}

fn nodes_named(cx: &Context, body: &FuncBody, name: &str) -> Vec<Node> {
    body.nodes().filter(|node| node.opcode(cx).is_some_and(|it| it.name() == name)).map(At::handle).collect()
}

#[test]
fn split_a_float_instruction() -> Result<(), Error> {
    let split = Pass::on_bodies("split-fma", |cx, body| {
        body.rewrite(cx, |b, node| {
            b.at(node).opcode(cx).filter(|opcode| opcode.spelling() == "fma.rn.f32")?;
            let &[x, y, z] = b.at(node).inputs() else { return None };
            let product = b.value("mul.rn.f32", Type::F32, [x, y]).ok()?;
            b.value("add.rn.f32", Type::F32, [product, z]).ok()
        })
    });
    let mut module = kernel("saxpy");
    assert_eq!(Pipeline::new().then(split).verify_each().run(&mut module)?, Changed::Yes);
    assert!(!module.lift_to_ptx()?.contains("fma"));
    assert_same_results(&module);
    Ok(())
}

#[test]
fn compute_twice_and_trap_on_a_difference() -> Result<(), Error> {
    let mut module = kernel("saxpy");
    module.for_each_func(|cx, def| {
        let Some(body) = def.body_mut() else { return Ok(Changed::No) };
        for node in nodes_named(cx, body, "mad") {
            let mut b = body.builder(cx, Position::After(node));
            let twin = b.copy(node);
            let results = [node, twin].map(|node| b.at(node).outputs()[0]);
            let differ = b.expr(BasicOp::Compare(Comparison::Ne), ScalarType::U32, results);
            b.select(Test::If, differ, |b, arm| {
                if arm == 0 {
                    b.exit(ptxt::ir::Exit::Trap, &[]);
                }
                Ok(Vec::new())
            })?;
        }
        Ok(Changed::Yes)
    })?;
    let text = module.lift_to_ptx()?;
    assert_eq!((text.matches("mad.lo").count(), text.matches("trap").count()), (2, 1));
    assert_same_results(&module);
    Ok(())
}

#[test]
fn count_stores_in_a_new_variable() -> Result<(), Error> {
    let mut module = kernel("saxpy");
    let cx = module.cx().clone();
    let counter =
        module.add_var(VarDef::new(&cx, "stores", VarType::new(StateSpace::Global, ScalarType::U32)));
    for body in module.funcs_mut().filter_map(|(_, def)| def.body_mut()) {
        for store in nodes_named(&cx, body, "st") {
            assert!(body.at(store).effects(&cx).contains(Effects::WRITES_MEMORY));
            let mut b = body.builder(&cx, Position::Before(store));
            b.inst("red.global.add.u32", [Operand::address(counter, 0), 1.into()])?;
        }
    }
    let outcome = interpret::run(&module, &saxpy_launch("saxpy")).unwrap();
    assert_eq!(outcome.variable("stores").unwrap(), 64u32.to_le_bytes());
    Ok(())
}

#[test]
fn specialise_a_copy_of_a_kernel() -> Result<(), Error> {
    let mut module = kernel("saxpy");
    let original = module.kernel_matching(&[NamePattern::new("sax*")])?;
    let mut def = module.func(original).clone();
    def.set_directives(vec![FuncDirective::MaxNReg(32)]);
    let copy = module.add_func(def);
    module.rename(copy, "saxpy_64");

    let known = Specialization::for_kernels(NamePattern::new("saxpy_64"))
        .with_param(0, 64)
        .with_block([32, 1, 1])
        .with_grid([2, 1, 1])
        .no_alias()
        .unchecked();
    known.around(Pipeline::optimizing()).verify_each().run(&mut module)?;
    assert_eq!(module.lift_to_ptx()?.matches("setp").count(), 1);
    let [general, special] =
        ["saxpy", "saxpy_64"].map(|name| interpret::run(&module, &saxpy_launch(name)).unwrap());
    assert_eq!(special.differences_from(&general), []);
    Ok(())
}

#[test]
fn forward_values_and_observe() -> Result<(), Error> {
    struct Log(Vec<(String, Changed)>);
    impl Observer for Log {
        fn after_pass(&mut self, pass: &Pass, _: &Module, changed: Changed, _: Duration) {
            self.0.push((pass.name().to_owned(), changed));
        }
    }

    let skip_conversions = Pass::on_bodies("skip-cvta", |cx, body| {
        let conversions = nodes_named(cx, body, "cvta").into_iter().map(|node| body.at(node));
        let sources: Vec<_> = conversions.map(|node| (node.outputs()[0], node.inputs()[0])).collect();
        body.map_uses(|value| sources.iter().find(|(to, _)| *to == value).map_or(value, |&(_, from)| from))
    });
    let (mut module, mut log) = (kernel("saxpy"), Log(Vec::new()));
    Pipeline::from_iter([skip_conversions, "remove-dead-code".parse()?])
        .run_observed(&mut module, &mut log)?;
    assert_eq!(log.0, [("skip-cvta".into(), Changed::Yes), ("remove-dead-code".into(), Changed::Yes)]);
    assert!(!module.lift_to_ptx()?.contains("cvta"));
    Ok(())
}

#[test]
fn link_two_files() -> Result<(), Error> {
    let cx = std::sync::Arc::new(Context::new());
    let main = Source::read("examples/kernels/link_main.ptx")?;
    let library = Source::read("examples/kernels/link_lib.ptx")?;
    let lower = |source| Module::lower_from_source(cx.clone(), source);
    assert_ne!(lower(&main)?.imports().count(), 0);
    let linked = link::link([(lower(&main)?, &main), (lower(&library)?, &library)], &[])?;
    assert_eq!(linked.imports().count(), 0);
    Ok(())
}
