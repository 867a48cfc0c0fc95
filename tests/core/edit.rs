//! Reading and changing lowered modules, as a pass outside the crate does.

use ptxt::ir::{
    At, Builder, Changed, FuncBody, Node, NodeKind, Operand, Position, Snippet, Step, Test, Type, Use, Uses,
    Value, VarType,
};
use ptxt::isa::{BasicOp, Effects, ScalarType, StateSpace};
use ptxt::{Context, Diagnostic, DiagnosticKind, Module};

use crate::{HEADER, assert_assembles, assert_matches, body, body_mut, find, lift, lower, module};

const SCALE: &str = r#"
.visible .entry scale(.param .u64 data, .param .u32 count) {
    .reg .pred %p<3>;
    .reg .b32 %r<4>;
    .reg .b64 %rd<2>;
    ld.param.u64 %rd1, [data];
    ld.param.u32 %r1, [count];
    setp.eq.u32 %p1, %r1, 0;
    @%p1 bra.uni DONE;
AGAIN:
    .pragma "nounroll";
    ld.global.u32 %r2, [%rd1];
    mul.lo.u32 %r3, %r2, 8;
    st.global.u32 [%rd1], %r3;
    add.u64 %rd1, %rd1, 4;
    sub.u32 %r1, %r1, 1;
    setp.ne.u32 %p2, %r1, 0;
    @%p2 bra AGAIN;
DONE:
    ret;
}"#;

fn branch(body: &FuncBody, is_wanted: fn(NodeKind<'_>) -> bool) -> Node {
    body.nodes().find(|node| is_wanted(node.kind())).unwrap().handle()
}

fn is_select(kind: NodeKind<'_>) -> bool {
    matches!(kind, NodeKind::Select(_))
}

fn is_loop(kind: NodeKind<'_>) -> bool {
    matches!(kind, NodeKind::Loop(_))
}

/// Makes the last function count as edited, and changes nothing else.
fn touch(module: &mut Module) {
    let (cx, body) = body_mut(module);
    let pragma = body.builder(&cx, Position::Start(body.root())).pragma("nounroll");
    body.remove(pragma);
}

#[test]
fn uses_are_listed_in_the_order_of_the_code() {
    let module = module(SCALE);
    let (cx, body) = (module.cx(), body(&module));
    let (uses, node) = (Uses::of(body), |prefix| find(cx, body, prefix));
    let pointer = body.at(node("ld.global")).inputs()[0];
    assert_eq!(uses.get(pointer), ["ld.global", "st.global", "add"].map(|one| Use::NodeInput(node(one), 0)));
    let round = body.at(node("setp.ne")).parent().unwrap().handle();
    assert_eq!(uses.get(body.at(node("setp.ne")).outputs()[0]), [Use::RegionOutput(round, 0)]);
}

#[test]
fn a_walk_sees_the_nesting() {
    let module = module(SCALE);
    let cx = module.cx();
    let word = |step| match step {
        Step::EnterRegion(_) => Some("{"),
        Step::LeaveRegion(_) => Some("}"),
        Step::EnterNode(node) => Some(match body(&module).at(node).kind() {
            NodeKind::Inst(inst) => cx[cx[inst].opcode()].name(),
            NodeKind::Select(_) => "select",
            NodeKind::Loop(_) => "loop",
            NodeKind::Pragma(text) => &cx[text],
            _ => "leave",
        }),
        _ => None,
    };
    let expected = "{ ld ld setp select { loop { nounroll ld mul st add sub setp } } { } leave }";
    assert_eq!(body(&module).walk().filter_map(word).collect::<Vec<_>>().join(" "), expected);

    let select = body(&module).at(branch(body(&module), is_select));
    assert!(select.effects(module.cx()).contains(Effects::WRITES_MEMORY | Effects::CONTROL));
    assert!(format!("{HEADER}{SCALE}")[select.span().unwrap().range().start..].starts_with("@%p1 bra.uni"));
}

/// Turns multiplications by powers of two into shifts.
fn as_shift(b: &mut Builder<'_>, node: Node) -> Option<Value> {
    let product = b.at(node).expr(b.cx()).filter(|it| it.op() == BasicOp::Mul)?;
    let (x, factor) =
        product.with_constant(b.cx(), b.body()).filter(|(_, factor)| factor.is_power_of_two())?;
    Some(b.expr(BasicOp::Shl, product.ty(), [x.into(), Operand::from(factor.ilog2())]))
}

#[test]
fn the_text_of_an_edited_function_differs_only_by_the_edit() {
    let mut module = module(SCALE);
    let before = lift(&module);
    let pass = |cx: &Context, body: &mut FuncBody| body.rewrite(cx, as_shift);
    assert_eq!([module.for_each_body(pass), module.for_each_body(pass)], [Changed::Yes, Changed::No]);
    assert_eq!(lift(&module), before.replace("mul.lo.u32 %r3, %r2, 8", "shl.b32 %r3, %r2, 3"));
}

#[test]
fn a_clone_has_the_same_handles_and_its_own_code() {
    let original = module(SCALE);
    let (text, mut copy) = (lift(&original), original.clone());
    assert!(original.symbols().eq(copy.symbols()) && body(&original).walk().eq(body(&copy).walk()));
    body_mut(&mut copy).1.remove(find(original.cx(), body(&original), "st.global"));
    assert_eq!(lift(&copy), text.replace("st.global.u32 [%rd1], %r3;\n", ""));
    assert_eq!(lift(&original), text);
}

#[test]
fn a_loop_can_carry_one_more_value_out() {
    let mut module = module(SCALE);
    let (cx, body) = body_mut(&mut module);
    let (node, select, load) = (branch(body, is_loop), branch(body, is_select), find(&cx, body, "ld.global"));
    let (zero, loaded) = (body.int(&cx, Type::B32, 0), body.at(load).outputs()[0]);
    body.edit(&cx, |e| {
        let so_far = e.add_carried(node, Type::B32, zero);
        let sum =
            e.builder(Position::After(load)).value("xor.b32", Type::B32, [so_far.inside, loaded]).unwrap();
        e.set_use(so_far.next_use, sum);
        let sum = e.add_output(node, Type::B32, &[sum]);
        let sum = e.add_output(select, Type::B32, &[sum, zero]);
        e.builder(Position::End(e.root())).inst("nanosleep.u32", [sum]).unwrap();
    });
    let directives =
        "check: mov.b32 %r4, 0;\ncheck: AGAIN:\ncheck: xor.b32 %r4, %r4, %r2;\ncheck: nanosleep.u32 %r4;";
    assert_matches(&lift(&module), directives);

    let (_, body) = body_mut(&mut module);
    body.remove(find(&cx, body, "nanosleep"));
    let first = body.at(select).outputs()[0];
    assert_eq!(body.edit(&cx, |e| e.retain_phis(select, |_, output| output != first)), Changed::Yes);
    assert_eq!(lift(&module).matches("mov.b32").count(), 1);
}

#[test]
fn a_replacement_reaches_the_uses_that_a_sweep_has_passed() {
    let mut module = module(SCALE);
    let (cx, body) = body_mut(&mut module);
    let (loaded, last) = (body.at(find(&cx, body, "ld.global")).outputs()[0], find(&cx, body, "setp.ne"));
    let changed = body.edit(&cx, |e| {
        let five = e.constant_like(loaded, 5);
        e.sweep(|e, step| {
            if step == Step::EnterNode(last) {
                e.replace(loaded, five);
            }
        });
    });
    assert_eq!((changed, body.edit(&cx, |e| e.sweep(|_, _| {}))), (Changed::Yes, Changed::No));
    assert_matches(&lift(&module), "check: mul.lo.u32 %r3, 5, 8;");
}

#[test]
fn code_is_cloned_into_another_function_and_wrapped() {
    let mut module = module(
        ".func (.reg .b32 y) from(.reg .b32 x) { brev.b32 y, x; }
        .func (.reg .b32 b) into(.reg .b32 a, .reg .pred p) { not.b32 b, a; }",
    );
    let from = module.funcs().next().unwrap().1.body().unwrap();
    let reverse = from.at(find(module.cx(), from, "brev"));
    let snippet = Snippet::new(from, reverse.inputs(), &[reverse.handle()], reverse.outputs());
    let (cx, body) = body_mut(&mut module);
    let (not, &[a, p]) = (find(&cx, body, "not"), body.at(body.root()).inputs()) else { unreachable!() };
    body.edit(&cx, |e| {
        let reversed = e.paste(&snippet, Position::Before(not), &[a], &mut Default::default());
        e.guard(not, Test::If, p, &reversed);
    });
    assert_matches(&lift(&module), "check: brev.b32 b, a;\nnextln: @p not.b32 b, a;");
}

#[test]
fn parameters_and_results_can_be_added_to_a_body() {
    let mut module = module(".visible .func f(.reg .pred p) { @p ret; membar.gl; }");
    let (cx, func) = (module.cx().clone(), module.funcs().next().unwrap().0);
    let def = module.func_mut(func);
    def.add_param(&cx, "given", VarType::new(StateSpace::Reg, ScalarType::B32));
    def.add_result(&cx, "taken", VarType::new(StateSpace::Reg, ScalarType::B32));
    let body = def.body_mut().unwrap();
    let (early, given) =
        (branch(body, |kind| matches!(kind, NodeKind::Exit(_))), body.at(body.root()).inputs()[1]);
    body.set_use(Use::NodeInput(early, 0), given);
    assert_matches(&lift(&module), "check: mov.b32 taken, given;\nnextln: ret;\ncheck: membar.gl;\nnot: mov");
}

#[test]
fn uni_goes_when_its_condition_or_its_place_changes() {
    let edited = |edit: &dyn Fn(&Context, &mut FuncBody, Node)| {
        let mut module = module(SCALE);
        let (cx, body) = body_mut(&mut module);
        edit(&cx, body, branch(body, is_select));
        lift(&module)
    };
    assert!(edited(&|cx, body, _| body.remove(find(cx, body, "st.global"))).contains("@%p1 bra.uni DONE"));
    let other_condition = edited(&|cx, body, select| {
        let old = body.at(select).inputs()[0];
        let new = body.builder(cx, Position::Before(select)).value("not.pred", Type::PRED, [old]).unwrap();
        body.set_use(Use::NodeInput(select, 0), new);
    });
    assert!(
        other_condition.contains("@%p0 bra DONE") || other_condition.contains("@%p3 bra DONE"),
        "{other_condition}"
    );
    let moved = edited(&|_, body, select| body.move_to(select, Position::End(body.root())));
    assert_matches(&moved, "check: setp.eq\nnot: @%p1 bra.uni\nnot: @!%p1 bra.uni");
}

#[test]
fn a_promise_about_the_uses_of_a_load_goes_with_any_edit() {
    let mut module = module(&SCALE.replace("ld.global", ".pragma \"used_bytes_mask 0x3\";\nld.global"));
    let before = lift(&module);
    touch(&mut module);
    assert!(before.contains("used_bytes_mask"));
    assert_eq!(lift(&module), before.replace(".pragma \"used_bytes_mask 0x3\";\n", ""));
}

#[test]
fn what_changes_nothing_keeps_a_function_exact() {
    let mut module = module(&SCALE.replace("ret;", "ret;\nmembar.gl;"));
    let before = lift(&module);
    let (cx, body) = body_mut(&mut module);
    let store = find(&cx, body, "st.global");
    body.int(&cx, Type::B32, 99);
    body.move_to(store, Position::After(store));
    assert_eq!(body.map_uses(|value| value), Changed::No);
    assert!(body.builder(&cx, Position::After(store)).inst("add.u32", [1]).is_err());
    assert_eq!(lift(&module), before);
    touch(&mut module);
    assert_eq!(lift(&module), before.replace("membar.gl;\n", ""));
}

const DEBUG: &str = include_str!("../files/exact/debug.ptx");

#[test]
fn an_edit_drops_debug_sections_and_keeps_lines() {
    let mut module = lower(DEBUG);
    assert_matches(&lift(&module), "check: sm_80, debug\ncheck: .debug_loc");
    let (cx, body) = body_mut(&mut module);
    let store = find(&cx, body, "st.global");
    body.builder(&cx, Position::After(store)).inst("membar.gl", [0; 0]).unwrap();
    let directives = "check: .target sm_80
        not: debug
        check: .loc 1 4 0
        check: .loc 1 6 3
        nextln: inlined_at 1 6 3
        nextln: st.global
        nextln: membar.gl;
        check: .file 1
        nextln: .section .debug_str
        not: .section";
    assert_matches(&lift(&module), directives);
}

#[test]
fn renaming_a_symbol_drops_debug_sections() {
    let mut module = lower(DEBUG);
    module.rename(module.find("traced").unwrap(), "followed");
    assert_matches(&lift(&module), "not: debug\ncheck: .entry followed\nnot: .debug_loc");
}

const SYMBOLS: &str = "
.global .u32 counter;
.global .u32 spare;
.global .u64 pointer = counter;
.visible .entry count() {
    .reg .b32 %r<2>;
    .reg .b32 total;
    ld.global.u32 %r1, [counter];
    add.u32 total, %r1, 1;
NEXT:
    st.global.u32 [counter], total;
}";

#[test]
fn a_new_name_is_used_everywhere_and_hidden_nowhere() {
    for name in ["tally", "total", "%r1", "NEXT"] {
        let mut module = module(SYMBOLS);
        let symbol = module.find("counter").unwrap();
        module.rename(symbol, name);
        assert_eq!((module.find(name), module.find("counter")), (Some(symbol), None));
        let text = lift(&module);
        assert!(text.contains(&format!("pointer = {name};")), "{text}");
        // If a register or a label hid the variable, no access would be left that names one.
        let again = lower(&text);
        let is_variable = |node: &At<'_, Node>| {
            node.inputs().first().is_some_and(|&first| body(&again).at(first).as_const(again.cx()).is_some())
        };
        assert_eq!(body(&again).nodes().filter(is_variable).count(), 2, "{text}");
    }
}

#[test]
fn a_removed_symbol_is_gone_unless_it_is_used() {
    let mut module = module(SYMBOLS);
    let before = lift(&module);
    module.remove(module.find("spare").unwrap());
    module.remove(module.find("pointer").unwrap());
    assert_eq!(lift(&module), before.replace(".global .u32 spare;\n.global .u64 pointer = counter;\n", ""));
    module.remove(module.find("counter").unwrap());
    assert!(module.lift_to_ptx().unwrap_err().to_string().contains("a variable is used that"));
}

#[test]
fn files_are_read_and_written_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut module) = (folder.path().join("out.ptx"), module(SYMBOLS));
    module.lift_to_ptx_file(&path).unwrap();
    let text = module.lift_to_ptx().unwrap();
    module.remove(module.find("counter").unwrap());
    assert!(module.lift_to_ptx_file(&path).is_err());
    assert_eq!(Module::lower_from_ptx_file(module.cx().clone(), &path).unwrap().lift_to_ptx().unwrap(), text);

    std::fs::write(&path, format!("{HEADER}.entry f() {{\n  bra NOWHERE;\n}}")).unwrap();
    let error = Module::lower_from_ptx_file(module.cx().clone(), &path).unwrap_err().to_string();
    assert!(error.starts_with(&format!("{}:5:7: error", path.display())), "{error}");
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_debug_information_after_an_edit() {
    let mut module = lower(DEBUG);
    touch(&mut module);
    assert_assembles(&lift(&module));
}

#[test]
fn code_at_the_start_of_a_loop_goes_after_its_pragma() {
    let mut module = module(".entry spin() { again: .pragma \"nounroll\"; nanosleep.u32 1; bra again; }");
    let (cx, body) = body_mut(&mut module);
    let region = body.at(find(&cx, body, "nanosleep")).parent().unwrap().handle();
    body.builder(&cx, Position::Start(region)).inst("membar.gl", Operand::NONE).unwrap();
    assert!(lift(&module).contains("again:\n.pragma \"nounroll\";\nmembar.gl;\nnanosleep.u32 1;\n"));
}

#[test]
fn a_wait_ends_only_the_flights_that_were_committed() {
    let module = module(
        ".entry product(.param .u64 out) {
            .reg .f32 %f<4>;
            .reg .b64 tiles;
            ld.param.u64 tiles, [out];
            wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1, %f2, %f3}, tiles, tiles, 0, 1, 1, 0, 0;
            wgmma.wait_group.sync.aligned 0;
            wgmma.commit_group.sync.aligned;
            wgmma.wait_group.sync.aligned 0;
            wgmma.wait_group.sync.aligned 0;
        }",
    );
    let (cx, body) = (module.cx(), body(&module));
    let early = body.at(find(cx, body, "wgmma.wait_group"));
    let rest = std::iter::successors(Some(early), |node| node.next());
    assert_eq!(rest.map(|node| node.outputs().len()).collect::<Vec<_>>(), [4, 0, 4, 0, 0]);
    assert_eq!(early.previous().unwrap().handle(), find(cx, body, "wgmma.mma_async"));
}

#[test]
fn an_instruction_takes_another_opcode_that_uses_its_operands_alike() {
    let mut module = module(
        ".func (.reg .f32 q) quotient(.reg .f32 a) { div.rn.f32 q, a, 0f40400000; ret; }
         .func (.reg .u32 s) sum(.reg .u32 a) { add.u32 s, a, 1; ret; }",
    );
    let changed = module.for_each_func(|cx, def| {
        let is_wanted = &cx[def.name()] == "quotient";
        let body = def.body_mut().unwrap();
        if is_wanted { body.set_opcode(cx, find(cx, body, "div"), "div.full.f32") } else { Ok(Changed::No) }
    });
    assert_eq!(changed, Ok(Changed::Yes));
    assert!(lift(&module).contains("div.full.f32 q, a, 0f40400000;"));

    let (cx, body) = body_mut(&mut module);
    let add = find(&cx, body, "add");
    assert_eq!(body.set_opcode(&cx, add, "add.u32"), Ok(Changed::No));
    for (spelling, cause) in [
        ("add.cc.u32", "does not read and write"),
        ("add.u64", "`.u32`"),
        ("bra", "control flow"),
        ("frob", "unknown"),
    ] {
        let error = body.set_opcode(&cx, add, spelling).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    assert!(lift(&module).contains("add.u32 s, a, 1;"));
    let failure = module.for_each_func(|cx, def| Err(Diagnostic::error(DiagnosticKind::Ir, &cx[def.name()])));
    assert_eq!(failure.unwrap_err().message(), "quotient");
}
