//! Each rule of `Module::verify`, broken on purpose. Lifting must refuse the same modules.

use ptxt::ir::{
    ConstDef, ConstKind, Exit, FuncBody, Initializer, Node, NodeKind, Operand, Position, Symbol, Test, Type,
    Use, Value, VarType,
};
use ptxt::isa::{Arch, Linkage, Number, ScalarType, StateSpace};
use ptxt::{Context, Module};

use crate::{HEADER, body_mut, find, lower, module};

const ITEMS: &str = "
.global .u32 word = 1;
.global .u64 pointer = word;
.shared .u32 tile;
.func (.reg .b32 out) helper(.reg .b32 in) { mov.b32 out, in; }
.func (.reg .b32 out) second_name(.reg .b32 in);
.alias second_name, helper;
.visible .entry kernel() { ret; }
.visible .func (.reg .b32 out) subject(.reg .b32 n, .reg .b64 at) {
    .reg .pred p;
    .reg .b32 %r<4>;
    setp.eq.u32 p, n, 0;
    @p bra JOIN;
    ld.shared.u32 %r0, [tile+4];
    mul.lo.u32 n, %r0, %r0;
JOIN:
    add.cc.u32 %r1, n, n;
    addc.u32 %r2, %r1, 0;
    sub.cc.u32 %r3, %r2, n;
    subc.u32 out, %r3, 0;
    ret;
}";

#[track_caller]
fn assert_refused(module: &Module, reason: &str) {
    for error in [module.verify().unwrap_err(), module.lift_to_ptx().unwrap_err()] {
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[track_caller]
fn break_module(reason: &str, damage: impl FnOnce(&mut Module)) {
    let mut module = module(ITEMS);
    module.verify().unwrap();
    damage(&mut module);
    assert_refused(&module, reason);
}

#[track_caller]
fn break_body(reason: &str, damage: impl FnOnce(&Context, &mut FuncBody)) {
    break_module(reason, |module| {
        let (cx, body) = body_mut(module);
        damage(&cx, body);
    });
}

fn output(cx: &Context, body: &FuncBody, opcode: &str, index: usize) -> Value {
    body.at(find(cx, body, opcode)).outputs()[index]
}

fn set_input(cx: &Context, body: &mut FuncBody, opcode: &str, index: usize, value: Value) {
    body.set_use(Use::NodeInput(find(cx, body, opcode), index), value);
}

fn param(body: &FuncBody, index: usize) -> Value {
    body.at(body.root()).inputs()[index]
}

fn select(body: &FuncBody) -> Node {
    body.nodes().find(|node| matches!(node.kind(), NodeKind::Select(_))).unwrap().handle()
}

macro_rules! symbol {
    ($kind:ident, $module:expr, $name:literal) => {
        match $module.find($name) {
            Some(Symbol::$kind(handle)) => handle,
            other => panic!("{other:?}"),
        }
    };
}

#[test]
fn symbols_have_distinct_names_and_exist() {
    break_module("two symbols", |module| module.rename(module.find("tile").unwrap(), "kernel"));
    break_module("not a name", |module| module.rename(module.find("tile").unwrap(), "a.b"));
    break_module("special register", |module| module.rename(module.find("tile").unwrap(), "%laneid"));
    break_module("holds the address", |module| module.remove(module.find("word").unwrap()));
    break_module("is an alias of", |module| module.remove(module.find("helper").unwrap()));
    break_module("a variable is used", |module| module.remove(module.find("tile").unwrap()));
}

#[test]
fn imports_and_kernels_keep_their_rules() {
    break_module("has an initialiser", |module| {
        module.var_mut(symbol!(Var, module, "word")).set_linkage(Linkage::Extern)
    });
    break_module("has a body", |module| {
        module.func_mut(symbol!(Func, module, "helper")).set_linkage(Linkage::Extern)
    });
    break_module("neither `.global` nor `.const`", |module| {
        module
            .var_mut(symbol!(Var, module, "tile"))
            .set_initializer(Some(Initializer::Number(Number::Signed(1))));
    });
    break_module("is a kernel", |module| {
        let cx = module.cx().clone();
        module.func_mut(symbol!(Func, module, "kernel")).add_param(
            &cx,
            "n",
            VarType::new(StateSpace::Reg, ScalarType::B32),
        );
    });
    break_module("is a kernel", |module| {
        let cx = module.cx().clone();
        module.func_mut(symbol!(Func, module, "kernel")).add_result(
            &cx,
            "n",
            VarType::new(StateSpace::Param, ScalarType::B32),
        );
    });
}

#[test]
fn values_are_read_only_where_they_are_visible() {
    break_body("before it is made", |cx, body| set_input(cx, body, "setp", 0, output(cx, body, "addc", 0)));
    break_body("before it is made", |cx, body| set_input(cx, body, "mul", 0, output(cx, body, "mul", 0)));
    break_body("outside its region", |cx, body| set_input(cx, body, "add.cc", 0, output(cx, body, "mul", 0)));
    break_body("removed node", |cx, body| body.remove(find(cx, body, "ld.shared")));

    let mut blocks = lower(&format!("{HEADER}{ITEMS}"));
    let (cx, body) = body_mut(&mut blocks);
    set_input(&cx, body, "add.cc", 0, output(&cx, body, "mul", 0));
    assert_refused(&blocks, "before it is made");
}

#[test]
fn regions_and_exits_give_what_is_expected() {
    break_body("the outputs of an arm", |cx, body| {
        body.edit(cx, |e| _ = e.add_output(select(e), Type::B32, &[param(e, 0), param(e, 1)]));
    });
    break_body("the outputs of a loop", |cx, body| {
        let (n, never) = (param(body, 0), body.int(cx, Type::PRED, 0));
        body.builder(cx, Position::Start(body.root())).repeat(&[n], |_, _| Ok((never, Vec::new()))).unwrap();
    });
    break_body("the results", |cx, body| {
        body.builder(cx, Position::After(find(cx, body, "mul"))).exit(Exit::Return, &[]);
    });
}

#[test]
fn exits_and_jumps_end_their_regions() {
    break_body("not the last node", |cx, body| {
        _ = body.builder(cx, Position::Start(body.root())).exit(Exit::Trap, &[])
    });

    let break_blocks = |reason: &str, damage: fn(&Context, &mut FuncBody, Node)| {
        let mut blocks = lower(&format!("{HEADER}{ITEMS}"));
        let (cx, body) = body_mut(&mut blocks);
        let jump = body.at(find(&cx, body, "mul")).parent().unwrap().nodes().last().unwrap().handle();
        damage(&cx, body, jump);
        assert_refused(&blocks, reason);
    };
    break_blocks("a block ends in neither", |_, body, jump| body.remove(jump));
    break_blocks("a block ends in neither", |cx, body, jump| {
        _ = body.builder(cx, Position::After(jump)).pragma("nounroll")
    });
    break_blocks("the arguments of a jump", |_, body, jump| {
        _ = body.set_use(Use::NodeInput(jump, 0), param(body, 1))
    });
}

#[test]
fn tests_read_what_they_can_test() {
    break_body("a predicate is expected", |_, body| {
        _ = body.set_use(Use::NodeInput(select(body), 0), param(body, 0))
    });
    let tests = [
        (Test::InRange(0..=1), "a selector is expected"),
        (Test::Switch([0].into()), "a 32-bit integer is expected"),
        (Test::Switch([].into()), "no arms"),
    ];
    for (test, reason) in tests {
        break_body(reason, |cx, body| {
            let wide = param(body, 1);
            body.builder(cx, Position::Start(body.root())).select(test, wide, |_, _| Ok(Vec::new())).unwrap();
        });
    }
    break_body("a selector is an operand", |cx, body| {
        let selector = body.int(cx, Type::Selector, 1);
        set_input(cx, body, "mul", 0, selector);
    });
}

#[test]
fn instructions_fit_the_table_and_the_target() {
    break_body("`.b64`", |cx, body| set_input(cx, body, "mul", 0, param(body, 1)));
    break_body("an offset is not an integer", |cx, body| set_input(cx, body, "ld.shared", 1, param(body, 0)));
    break_body("the carry", |cx, body| set_input(cx, body, "addc", 2, param(body, 0)));
    break_module("sm_80", |module| {
        module.set_arch(Arch::from_name("sm_75").unwrap());
        let (cx, body) = body_mut(module);
        let operands = [Operand::from(param(body, 0)), (-1).into()];
        body.builder(&cx, Position::Start(body.root()))
            .value("redux.sync.add.u32", Type::B32, operands)
            .unwrap();
    });
}

#[test]
fn calls_fit_their_callees() {
    let call = |reason: &str, callee: &str, args: &[usize]| {
        break_module(reason, |module| {
            let Some(Symbol::Func(func)) = module.find(callee) else { panic!("no `{callee}`") };
            let (cx, body) = body_mut(module);
            let args: Vec<_> = args.iter().map(|&index| Operand::from(param(body, index))).collect();
            body.builder(&cx, Position::Start(body.root()))
                .call(&[Operand::result(Type::B32)], func, &args, None)
                .unwrap();
        });
    };
    call("has 2 arguments", "helper", &[0, 0]);
    call("argument 1 is a `.b64`", "helper", &[1]);
    call("a kernel is called", "kernel", &[]);
    break_body("no prototype", |cx, body| {
        let pointer = param(body, 1);
        body.builder(cx, Position::Start(body.root())).call(&[], pointer, &[], None).unwrap();
    });
}

#[test]
fn a_call_is_checked_when_only_its_callee_has_changed() {
    let mut module = module(".func callee() { ret; }\n.visible .entry caller() { call callee; }");
    let cx = module.cx().clone();
    module.func_mut(symbol!(Func, module, "callee")).add_param(
        &cx,
        "n",
        VarType::new(StateSpace::Reg, ScalarType::B32),
    );
    assert_refused(&module, "has 0 arguments");
}

#[test]
fn there_is_one_carry() {
    break_body("two carries", |cx, body| set_input(cx, body, "subc", 2, output(cx, body, "add.cc", 1)));
    break_body("cannot hold the constant", |cx, body| {
        let one = body.constant(cx, ConstDef::new(Type::Carry, ConstKind::Int(1)));
        set_input(cx, body, "addc", 2, one);
    });
}

#[test]
fn a_value_in_flight_cannot_be_copied() {
    let mut module = lower(include_str!("../files/exact/accumulators_in_flight.ptx"));
    module.for_each_body(ptxt::passes::structurize);
    module.verify().unwrap();
    // Two accumulators change places on the back edge, while the product is still being written to them.
    let (cx, body) = body_mut(&mut module);
    let wait = find(&cx, body, "wgmma.wait_group");
    let (round, sums) = (body.at(wait).parent().unwrap(), body.at(wait).outputs());
    let place = |sum: Value| {
        Use::RegionOutput(round.handle(), round.outputs().iter().position(|&one| one == sum).unwrap())
    };
    for (place, value) in [(place(sums[0]), sums[1]), (place(sums[1]), sums[0])] {
        body.set_use(place, value);
    }
    assert_refused(&module, "in flight would have to be copied");
}

#[test]
fn a_pass_cannot_read_a_product_before_its_wait() {
    let mut module = lower(include_str!("../files/exact/accumulators_in_flight.ptx"));
    let (cx, body) = body_mut(&mut module);
    let product = find(&cx, body, "wgmma.mma_async");
    let sum = body.at(product).outputs()[0];
    body.builder(&cx, Position::After(product)).value("abs.f32", Type::F32, [sum]).unwrap();
    assert_refused(&module, "reads a result of a `wgmma` before its wait");
}
