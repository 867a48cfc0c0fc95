//! Analysing, running and showing a module.

use ptxt::analysis::{
    AccessPatterns, CallGraph, FuncReport, LaunchBounds, Lint, Liveness, Loops, Pointers, Ranges,
    RegisterPressure, Uniformity,
};
use ptxt::interpret::{FaultKind, Interpreter, LaneAccess, Observer, RunError, Warp};
use ptxt::ir::{NamePattern, Node, NodeKind};
use ptxt::isa::{Access, SpecialReg};
use ptxt::launch::{Buffer, DataType, Launch};
use ptxt::print::{Fact, Overlay, Plan, Versions};
use ptxt::{Error, Module, passes};

use crate::kernel;

fn structured(name: &str) -> Module {
    let mut module = kernel(name);
    module.for_each_body(passes::structurize);
    module
}

#[test]
fn ask_the_analyses() -> Result<(), Error> {
    let module = structured("saxpy");
    let func = module.kernel_matching(&[])?;
    let (cx, def) = (module.cx(), module.func(func));
    let (body, bounds) = (def.body().unwrap(), LaunchBounds::of(def).with_block([128, 1, 1]));

    let reads_tid = body.nodes().find(|node| matches!(node.special_read(cx), Some((SpecialReg::Tid, _))));
    let (reads_tid, tid) = reads_tid.map(|node| (node.handle(), node.outputs()[0])).unwrap();
    let ranges = Ranges::of(cx, body, &bounds);
    assert_eq!(ranges.of_value(tid).unwrap().unsigned(), 0..=127);
    assert_eq!(Loops::of(body, &ranges).iter().len(), 0);
    assert!(Liveness::of(cx, body).is_live_after(tid, reads_tid));

    let select = body.nodes().find(|node| matches!(node.kind(), NodeKind::Select(_))).unwrap();
    assert!(!Uniformity::of(cx, def, &bounds).of_branch(select.handle()).in_warp());

    assert_eq!(Pointers::of(cx, def).usages().filter(|usage| usage.is_written()).count(), 1);
    let patterns = AccessPatterns::of(cx, def, &bounds);
    let costs: Vec<_> = patterns.iter().map(|access| access.pattern().unwrap().cost().ideal).collect();
    assert_eq!(costs, [4; 3]);

    assert!(RegisterPressure::of(&module, func).peak().unwrap().registers() > 2);
    assert!(CallGraph::of(&module).calls(func).is_empty());
    Ok(())
}

#[test]
fn find_a_lint() -> Result<(), Error> {
    let reports =
        FuncReport::of_module(&structured("transpose"), &[NamePattern::new("*")], Some([32, 8, 1]))?;
    let mut findings = reports.iter().flat_map(FuncReport::findings);
    assert!(findings.any(|finding| matches!(finding.lint, Lint::Uncoalesced | Lint::BankConflict)));
    Ok(())
}

#[test]
fn watch_a_run_and_name_a_fault() -> Result<(), Error> {
    struct Written(u64);
    impl Observer for Written {
        fn access(&mut self, _: &Warp<'_>, _: Node, access: &LaneAccess) {
            self.0 += if access.kind == Access::Write { access.size_bytes } else { 0 };
        }
    }
    let (module, mut written) = (kernel("saxpy"), Written(0));
    let launch = |n| {
        let args = [n, "2.0", "x=f32[8]", "y=f32[8]"];
        Launch::new("saxpy", [1, 1, 1], [32, 1, 1]).with_parsed_args(&module, args, 0)
    };
    let outcome = Interpreter::new(&module).with_observer(&mut written).run(&launch("8")?)?;
    assert_eq!(written.0, 32);
    let shapes: Vec<_> = outcome.buffers().map(|(buffer, _)| buffer.clone()).collect();
    assert_eq!(shapes, ["x", "y"].map(|name| Buffer::zeroed(name, DataType::F32, 8)));

    let Err(RunError::Fault(fault)) = ptxt::interpret::run(&module, &launch("9")?) else { panic!() };
    assert_eq!((fault.kind(), fault.thread()), (FaultKind::OutOfBounds, [8, 0, 0]));
    Ok(())
}

#[test]
fn show_versions_and_an_overlay() -> Result<(), Error> {
    let mut module = kernel("collatz");
    let mut versions = Versions::new("as read", &module);
    "structurize".parse::<passes::Pipeline>()?.run_observed(&mut module, &mut versions)?;
    assert!(versions.plan().pretty_print().render_to_html().page().contains("as read"));

    let func = module.kernel_matching(&[])?;
    let first = module.func(func).body().unwrap().nodes().next().unwrap().handle();
    let mut overlay = Overlay::new("Mine", "Where it starts");
    overlay.add(func, first, Fact::new("the first node", 1.0));
    let document = Plan::for_module(&module).with_overlay(overlay).pretty_print();
    assert!(document.to_string().contains("collatz"));
    assert!(document.render_to_html().fragment().contains("the first node"));
    Ok(())
}
