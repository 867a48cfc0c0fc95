//! The structural edits keep what a kernel computes, or change it just as they say.

use ptxt::interpret::{compare, run};
use ptxt::ir::{At, Editor, Exit, Func, Node, Operand, Position, Type, Use, Value};
use ptxt::isa::{BasicOp, Comparison, ScalarType, SpecialReg, StateSpace};
use ptxt::launch::{Arg, Buffer, DataType, Launch};
use ptxt::passes::{Pass, Pipeline, structurize};
use ptxt::{Context, Module};

use crate::generate::Kernel;
use crate::judge::Judge;

const HEADER: &str = ".version 8.0 .target sm_80 .address_size 64";

/// Thread `t` stores `3t + 10` if `t` is odd, and else `3t`; the last of eight leaves early.
const CALLER: &str = "
    .global .u32 step = 10;
    .global .u64 where = generic(step);
    .func (.param .b32 y) triple(.param .b32 unused, .reg .b32 spare, .param .b32 x) {
        .reg .b32 v; ld.param.b32 v, [x]; mul.lo.u32 v, v, 3; st.param.b32 [y], v; ret; }
    .visible .entry k(.param .u64 out) {
        .reg .b32 t, v, s; .reg .b64 p, q; .reg .pred odd, last; .shared .u32 cell[8];
        mov.u32 t, %tid.x; setp.eq.u32 last, t, 7; @last exit;
        { .param .b32 a; .param .b32 b; .param .b32 r;
          st.param.b32 [a], 0; st.param.b32 [b], t; call (r), triple, (a, t, b); ld.param.b32 v, [r]; }
        and.b32 s, t, 1; setp.ne.u32 odd, s, 0;
        ld.global.u64 q, [where]; ld.u32 s, [q]; @odd add.u32 v, v, s;
        st.shared.u32 cell[t], v; ld.shared.u32 v, cell[t];
        ld.param.u64 p, [out]; mad.wide.u32 p, t, 4, p; st.global.u32 [p], v; ret; }";
const RESULT: [u32; 8] = [0, 13, 6, 19, 12, 25, 18, 0];

fn lower(items: &str) -> Module {
    let mut module = crate::lower(&format!("{HEADER} {items}"));
    module.for_each_body(structurize);
    module
}

fn func(module: &Module, name: &str) -> Func {
    module.find(name).unwrap().as_func().unwrap()
}

fn launch(entry: &str) -> Launch {
    Launch::new(entry, [1; 3], [8, 1, 1])
        .with_buffer(Buffer::zeroed("out", DataType::U32, 8))
        .with_args([Arg::pointer("out")])
}

/// What the kernel stores, once the module has been through its text.
#[track_caller]
fn stored(module: &Module, entry: &str) -> Vec<u32> {
    module.verify().unwrap();
    let outcome = run(&crate::lower(&module.lift_to_ptx().unwrap()), &launch(entry)).unwrap();
    outcome.buffer("out").unwrap().chunks(4).map(|it| u32::from_le_bytes(it.try_into().unwrap())).collect()
}

fn edit<T>(module: &mut Module, name: &str, edit: impl FnOnce(&mut Editor<'_>) -> T) -> T {
    let (cx, func) = (module.cx().clone(), func(module, name));
    module.func_mut(func).body_mut().unwrap().edit_with(&cx, edit)
}

fn find(e: &Editor<'_>, spelling: &str) -> Node {
    e.nodes().find(|it| it.opcode(e.cx()).is_some_and(|it| it.spelling() == spelling)).unwrap().handle()
}

fn set_input(e: &mut Editor<'_>, spelling: &str, index: usize, value: Value) {
    let node = find(e, spelling);
    e.set_use(Use::NodeInput(node, index), value);
}

fn output(e: &Editor<'_>, spelling: &str) -> Value {
    e.at(find(e, spelling)).outputs()[0]
}

#[test]
fn a_clone_has_variables_of_its_own() {
    let mut module = lower(CALLER);
    let copy = module.clone_func(func(&module, "k"), "k");
    let vars = |func| module.func(func).body().unwrap().vars().map(|it| it.0).collect::<Vec<_>>();
    assert!(vars(copy).iter().all(|var| !vars(func(&module, "k")).contains(var)));
    assert_eq!(stored(&module, "k$2"), RESULT);
}

#[test]
fn an_import_brings_what_it_needs_under_free_names() {
    let from = lower(CALLER);
    let text = format!("{HEADER} .global .u32 step = 77; .func triple() {{ ret; }}");
    let mut module = Module::lower_from_ptx(from.cx().clone(), &text).unwrap();
    let map = module.import(&from, func(&from, "k")).unwrap();
    assert_eq!(map.symbol(func(&from, "triple").into()), module.find("triple$2").unwrap());
    assert_eq!(stored(&module, "k"), RESULT);
    assert!(lower("").import(&from, func(&from, "k")).unwrap_err().message().contains("contexts"));

    let lower_beside =
        |items| Module::lower_from_ptx(from.cx().clone(), &format!("{HEADER} {items}")).unwrap();
    let dynamic = lower_beside(".extern .shared .b8 pool[]; .entry k() { st.shared.u8 [pool], 0; }");
    assert!(lower_beside(".shared .b8 pool[4];").import(&dynamic, func(&dynamic, "k")).is_err());
}

#[test]
fn parameters_come_and_go_with_their_arguments() {
    let mut module = lower(CALLER);
    let triple = func(&module, "triple");
    assert!(module.remove_param(triple, 2).unwrap_err().message().contains("is used"));
    (0..2).for_each(|_| module.remove_param(triple, 0).unwrap());
    assert_eq!((module.func(triple).params().len(), &stored(&module, "k")[..]), (1, &RESULT[..]));

    let factor = module.add_param(triple, "factor", ScalarType::U32, |b, _| b.special(SpecialReg::Tid, 0));
    edit(&mut module, "triple", |e| set_input(e, "mul.lo.u32", 1, factor.unwrap()));
    assert_eq!(stored(&module, "k"), [0, 11, 4, 19, 16, 35, 36, 0]);

    for items in [".func f() { ret; } .global .u64 p = f;", ".func f(.param .align 8 .b8 rest[]) { ret; }"] {
        let mut fixed = lower(items);
        assert!(fixed.add_param(func(&fixed, "f"), "x", ScalarType::U32, |_, _| unreachable!()).is_err());
    }
}

#[test]
fn outlining_and_inlining_undo_each_other() {
    let mut module = lower(CALLER);
    let kernel = func(&module, "k");
    let run_from = |module: &mut Module, spelling: &str, count| {
        edit(module, "k", |e| {
            let first = e.at(find(e, spelling));
            [first].into_iter().chain(first.following()).take(count).map(At::handle).collect::<Vec<_>>()
        })
    };
    let with_param = run_from(&mut module, "ld.param.u64", 1);
    assert!(module.outline(kernel, &with_param, "part").unwrap_err().message().contains("parameter"));
    let mut framed = lower(".func k() { .reg .b64 p; alloca.u64 p, 8; st.local.u32 [p], 0; }");
    let alloca = run_from(&mut framed, "alloca.u64", 1);
    assert!(framed.outline(func(&framed, "k"), &alloca, "part").unwrap_err().message().contains("frame"));
    // A predicate and a word leave the first, and the predicate enters the second.
    for (spelling, count) in [("setp.ne.u32", 3), ("st.global.u32", 1)] {
        let nodes = run_from(&mut module, spelling, count);
        module.outline(kernel, &nodes, "part").unwrap();
    }
    let guarded = edit(&mut module, "k", |e| e.at(find(e, "add.u32")).ancestors().next().unwrap().handle());
    module.outline(kernel, &[guarded], "part").unwrap();
    assert_eq!((module.funcs().count(), &stored(&module, "k")[..]), (5, &RESULT[..]));

    let first_call = |e: &mut Editor<'_>| e.nodes().find(|it| it.call(e.cx()).is_some()).map(At::handle);
    while let Some(call) = edit(&mut module, "k", first_call) {
        module.inline_call(kernel, call).unwrap();
    }
    assert_eq!(stored(&module, "k"), RESULT);
}

#[test]
fn wrapped_code_runs_as_often_as_it_is_told() {
    let mut module = lower(
        ".entry k(.param .u64 out) { .reg .b32 t, v; .reg .b64 p; .reg .pred big;
            mov.u32 t, %tid.x; ld.param.u64 p, [out]; mad.wide.u32 p, t, 4, p;
            setp.gt.u32 big, t, 5; @big ret; red.global.add.u32 [p], 1; ret; }",
    );
    edit(&mut module, "k", |e| {
        e.merge_exits(&[Exit::Return]);
        let code = e.at(e.root()).node_handles();
        let mut b = e.before(code[0]);
        let (tid, [one, two]) = (b.special(SpecialReg::Tid, 0), [1, 2].map(|it| b.int(Type::B32, it)));
        e.wrap_in_loop(&code, one, tid, two);
    });
    assert_eq!(stored(&module, "k"), [0, 0, 1, 1, 2, 2, 0, 0]);
}

#[test]
fn only_the_chosen_uses_and_lanes_are_replaced() {
    let mut module = lower(
        ".entry k(.param .u64 out) { .reg .b32 x, y, z, w, v; .reg .b16 h; .reg .b64 p, i;
            mov.v4.u32 {x, y, z, w}, %ntid; mov.u16 h, %ntid.x; cvt.u32.u16 v, h; cvt.u64.u32 i, %tid.x;
            mad.lo.u32 v, x, y, v; ld.param.u64 p, [out]; mad.lo.u64 p, i, 4, p; st.global.u32 [p], v; }",
    );
    edit(&mut module, "k", |e| {
        let (code, hundred) =
            (e.at(e.root()).node_handles(), e.before(find(e, "mov.u16")).int(Type::B32, 100));
        e.replace_special(&code, SpecialReg::NTid, &[hundred]).unwrap();
    });
    assert_eq!(stored(&module, "k"), [200; 8]);

    let mut module = lower(CALLER);
    edit(&mut module, "k", |e| {
        let (tid, parity, one) =
            (output(e, "mov.u32"), find(e, "and.b32"), e.before(find(e, "and.b32")).int(Type::B32, 1));
        e.replace_if(tid, one, |place| place == Use::NodeInput(parity, 0));
    });
    assert_eq!(stored(&module, "k"), [10, 13, 16, 19, 22, 25, 28, 0]);
}

#[test]
fn operands_are_read_and_built() {
    let mut module = lower(CALLER);
    edit(&mut module, "k", |e| {
        let (cx, load) = (e.cx(), find(e, "ld.shared.u32"));
        let mut operands = e.at(load).operands(cx);
        let [array, index] = &operands[1].parts().collect::<Vec<_>>()[..] else { panic!("it has an index") };
        let (array, tid) = (e.at(array.value().unwrap()).as_var(cx).unwrap(), index.value().unwrap());
        assert_eq!(e.at(tid).maker().unwrap().operands(cx)[1].special(), Some((SpecialReg::Tid, Some(0))));

        let mut b = e.before(load);
        let next = b.expr(BasicOp::Add, ScalarType::U32, [tid.into(), Operand::from(2)]);
        let element = Operand::element(array, Operand::from(next).plus(-2));
        assert!(element.is_address() && element.parts().nth(1).unwrap().offset() == -2);
        let same = b.inst("ld.shared.u32", [Operand::result(Type::B32), element]).unwrap();
        let address = b.address(&b.at(same).operands(cx)[1], Some(StateSpace::Shared)).unwrap();
        operands[1] = Operand::address(address, 0);
        e.set_operands(load, operands).unwrap();
        assert!(
            e.set_operands(load, vec![Operand::result(Type::B64), Operand::address(address, 0)]).is_err()
        );

        let mut b = e.before(load);
        let halves = [("add.f32", Type::F32), ("add.f64", Type::F64)]
            .map(|(add, ty)| b.value(add, ty, [0.5f32; 2]).unwrap());
        let bits = halves.map(|it| b.at(b.at(it).maker().unwrap().inputs()[0]).as_bits(cx).unwrap());
        assert_eq!(bits, [0.5f32.to_bits().into(), 0.5f64.to_bits()]);
    });
    assert_eq!(stored(&module, "k"), RESULT);
}

/// Thread `t` counts the iterations of a loop from `start` by `step` while `counter TEST bound + t`.
fn counting(test: &str, start: i32, step: &str, bound: i32) -> Module {
    lower(&format!(
        ".entry k(.param .u64 out) {{ .reg .b32 t, i, n, by, count; .reg .b64 p; .reg .pred more;
            mov.u32 t, %tid.x; add.s32 n, t, {bound}; add.s32 by, t, 1; mov.u32 i, {start}; mov.u32 count, 0;
            again: add.u32 count, count, 1; add.s32 i, i, {step}; setp.{test} more, i, n; @more bra again;
            ld.param.u64 p, [out]; mad.wide.u32 p, t, 4, p; st.global.u32 [p], count; }}"
    ))
}

#[test]
fn a_trip_count_is_what_a_run_counts() {
    let store_count = Pass::new("store-count", |func| {
        let loops = func.analysis::<ptxt::analysis::Loops>();
        func.edit(|e| {
            let found = loops.iter().next().unwrap();
            let count = e.before(found.node).trip_count(found).unwrap();
            set_input(e, "st.global.u32", 1, count);
        });
        Ok(())
    });
    for (test, start, step, bound) in [
        ("lt.s32", -9, "3", -4),
        ("lt.u32", 5, "1", 2),
        ("le.s32", 0, "by", 20),
        ("le.u32", 0, "4", 0),
        ("gt.s32", 9, "-2", -3),
        ("ge.u32", 40, "-7", 9),
        ("ne.s32", -3, "1", 0),
        ("ne.u32", 30, "-1", 4),
    ] {
        let before = counting(test, start, step, bound);
        for pass in [store_count.clone(), "unroll-partially{factor=3}".parse().unwrap()] {
            let mut after = before.clone();
            Pipeline::new().then(pass).run(&mut after).unwrap();
            assert!(after.warnings().is_empty());
            assert_eq!(compare(&before, &after, &launch("k")).unwrap(), None, "{test}");
        }
    }
}

/// Outlines, copies and wraps random runs of nodes.
fn shuffle(cx: &Context, module: &mut Module, kernel: Func, rng: &mut fastrand::Rng) {
    let body = module.func(kernel).body().unwrap();
    let first = rng.choice(body.nodes().collect::<Vec<_>>()).unwrap();
    let nodes: Vec<_> = [first].into_iter().chain(first.following()).take(rng.usize(1..6)).collect();
    let is_bound = nodes.iter().any(|it| {
        let mut values = it.subtree().flat_map(|it| it.inputs().iter().chain(it.outputs()));
        values.any(|&it| body.at(it).ty() == Type::Carry || body.at(it).as_var(cx).is_some())
    });
    let nodes: Vec<_> = nodes.into_iter().map(At::handle).collect();
    if rng.bool() {
        _ = module.outline(kernel, &nodes, "part");
    } else if !is_bound {
        module.func_mut(kernel).body_mut().unwrap().edit(cx, |e| {
            let mut b = e.builder(Position::Before(nodes[0]));
            let (size, zero) = (b.special(SpecialReg::NTid, 0), b.int(Type::B32, 0));
            if rng.bool() {
                let always = b.expr(BasicOp::Compare(Comparison::Ne), ScalarType::U32, [size, zero]);
                e.wrap_in_if(&nodes, always);
            } else {
                e.wrap_in_loop(&nodes, zero, size, size);
            }
        });
    }
}

#[test]
fn generated_kernels_survive_being_cut_up_and_imported() {
    for seed in crate::seeds(6) {
        let (kernel, rng) = (Kernel::new(seed), &mut fastrand::Rng::with_seed(seed));
        let judge = Judge::new(&kernel);
        let (mut cut, cx) = (judge.module.clone(), judge.module.cx());
        cut.for_each_body(structurize);
        let entry = func(&cut, kernel.launch.entry());
        (0..10).for_each(|_| shuffle(cx, &mut cut, entry, rng));
        let mut module = Module::new(cx.clone(), cut.version(), cut.arch());
        module.import(&cut, entry).unwrap();
        judge
            .compare(&crate::lower(&module.lift_to_ptx().unwrap()))
            .unwrap_or_else(|it| panic!("{seed}: {it}"));
    }
}
