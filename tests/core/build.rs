//! Modules made from nothing, with the context and the builder.

use std::sync::Arc;

use ptxt::ir::{
    Builder, ConstDef, ConstKind, Exit, FuncDef, InitialAddress, Initializer, LocDef, Operand, Position,
    Symbol, Test, Type, Value, VarDef, VarType,
};
use ptxt::isa::{
    self, Arch, Effects, Form, FuncKind, Linkage, Number, OperandType, RegType, ScalarType, SpecialReg,
    StateSpace, Version,
};
use ptxt::{Context, Diagnostic, Module};

use crate::{HEADER, assert_assembles, assert_matches, body, body_mut, find, lift};

/// A list of operands of mixed types.
macro_rules! operands {
    ($($operand:expr),*) => { [$(Operand::from($operand)),*] };
}

const NO_OPERANDS: [Operand; 0] = [];

fn empty_module() -> (Arc<Context>, Module) {
    let cx = Arc::new(Context::new());
    (cx.clone(), Module::new(cx, Version::new(8, 3), Arch::from_name("sm_90a").unwrap()))
}

/// Adds a kernel whose code `build` makes from a pointer and the thread's number.
fn with_kernel(
    mut module: Module,
    build: impl FnOnce(&mut Builder<'_>, Value, Value) -> Result<(), Diagnostic>,
) -> Module {
    let cx = module.cx().clone();
    let mut def = FuncDef::new(&cx, FuncKind::Kernel, "kernel");
    let param = def.add_param(&cx, "out", VarType::new(StateSpace::Param, ScalarType::U64));
    let body = def.define();
    let mut b = body.builder(&cx, Position::End(body.root()));
    let out = b.value("ld.param.u64", Type::B64, [Operand::address(param, 0)]).unwrap();
    let tid = b.value("mov.u32", Type::B32, [Operand::from(SpecialReg::Tid).select(".x")]).unwrap();
    build(&mut b, out, tid).unwrap();
    module.add_func(def);
    module
}

fn kernel(build: impl FnOnce(&mut Builder<'_>, Value, Value) -> Result<(), Diagnostic>) -> Module {
    with_kernel(empty_module().1, build)
}

fn store(b: &mut Builder<'_>, out: Value, value: Value) -> Result<(), Diagnostic> {
    b.inst("st.b32", operands![Operand::address(out, 0), value]).map(drop)
}

/// Declares tests that each build a module. It must lift to PTX that passes `check` and matches the directives.
macro_rules! built {
    ($($name:ident: $module:expr, $directives:literal;)*) => {
        $(#[test]
        fn $name() {
            let module = $module;
            let text = lift(&module);
            assert_eq!(ptxt::check(module.cx().clone(), &text), [], "{text}");
            assert_matches(&text, $directives);
        })*

        #[test]
        #[ignore = "needs ptxas"]
        fn ptxas_accepts_what_is_built() {
            $(assert_assembles(&lift(&$module));)*
        }
    };
}

built! {
    a_loop_carries_its_values_without_moves: sum_loop(), r"
        check: $(again=\$L\w+):
        nextln: add.u32 $(sum=%r\d+),
        sameln: $sum, $(count=%r\d+);
        nextln: sub.u32 $count, $count, 1;
        nextln: setp.ne.u32 $(more=%p\d+), $count, 0;
        nextln: @$more bra $again;
        nextln: st.b32 [%rd1], $sum;";
    a_select_of_one_instruction_is_a_guard: guards(), r"
        check: setp.eq.u32 $(first=%p\d+), $(tid=%r\d+), 0;
        nextln: @!$first add.u32 $tid, $tid, 1;
        nextln: @$first exit;
        nextln: st.b32 [%rd1], $tid;";
    a_switch_is_a_jump_table: switch(), r"
        check: mov.b32 $(out=%r\d+), 10;
        nextln: $(table=\$L\w+): .branchtargets
        check: $(second=\$L\w+),
        check: $(first=\$L\w+),
        check: $second
        check: brx.idx %r1, $table;
        nextln: $second:
        nextln: mov.b32 $out, 11;
        nextln: $first:
        nextln: st.b32 [%rd1], $out;";
    a_carry_chain_names_no_carry: carry_chain(), r"
        check: add.cc.u32 $(low=%r\d+), %r1, -1;
        nextln: addc.cc.u32 $(middle=%r\d+), $low, 2;
        nextln: addc.u32 $(=%r\d+), $middle, 0;";
    accumulators_that_start_equal_get_a_register_each: matrix_product(), r"
        check: mov.b32 %f1, 0f00000000;
        check: mov.b32 %f4, 0f00000000;
        check: {%f1, %f2, %f3, %f4}
        not: mov
        check: wgmma.wait_group.sync.aligned 0;
        nextln: st.v4.f32 [%rd1], {%f1, %f2, %f3, %f4};";
    a_vector_is_copied_before_a_lane_is_written_if_it_is_still_read: lanes(), r"
        check: ld.v2.b32 $(old=%v\d), [%rd1];
        nextln: mov.b32 $(new=%v\d).x, $old.x;
        check: mov.b32 $new.y, %r1;
        nextln: st.v2.b32 [%rd1], $new;
        nextln: st.v2.b32 [%rd1+8], $old;";
    constants_go_to_registers_where_ptx_wants_one: misplaced_constants(), r"
        check: mov.b64 $(at=%rd\d), 4096;
        nextln: st.global.b32 [$at], %r1;
        check: mov.pred $(always=%p\d), 1;
        nextln: @$always st.b32";
    calls_and_symbols_are_declared_before_their_use: calls(), r"
        check: .func (.reg .b32 out) double(
        check: .const .u64 table[1] = {double};
        check: .visible .global .align 8 .u32 primes[4] = {2, 3, 5};
        check: add.u32 out, in, in;
        check: .entry kernel
        check: call ($(direct=%r\d)), double, (%r1);
        check: $(shape=\w+): .callprototype (.reg .b32 _) _ (.reg .b32 _);
        nextln: call ($(indirect=%r\d)), %rd2, ($direct), $shape;
        check: .param .b32 slot;
        nextln: st.param.b32 [slot], $indirect;
        nextln: call report, (slot);
        nextln: }";
    new_code_has_its_locations: located(), r#"
        check: .file 1 "made.cu"
        check: .loc 1 12 3
        nextln: st.b32
        nextln: st.b32"#;
}

fn sum_loop() -> Module {
    kernel(|b, out, tid| {
        let zero = b.int(Type::B32, 0);
        let node = b.repeat(&[zero, tid], |b, round| {
            let sum = b.value("add.u32", Type::B32, [round[0], round[1]])?;
            let count = b.value("sub.u32", Type::B32, operands![round[1], 1])?;
            Ok((b.value("setp.ne.u32", Type::PRED, operands![count, 0])?, vec![sum, count]))
        })?;
        store(b, out, b.body().at(node).outputs()[0])
    })
}

fn guards() -> Module {
    kernel(|b, out, tid| {
        let is_first = b.value("setp.eq.u32", Type::PRED, operands![tid, 0])?;
        let node = b.select(Test::If, is_first, |b, arm| {
            Ok(vec![if arm == 0 { tid } else { b.value("add.u32", Type::B32, operands![tid, 1])? }])
        })?;
        let next = b.body().at(node).outputs()[0];
        let node = b.select(Test::If, is_first, |b, arm| {
            if arm == 0 {
                b.exit(Exit::Thread, &[]);
            }
            Ok(if arm == 0 { Vec::new() } else { vec![next] })
        })?;
        store(b, out, b.body().at(node).outputs()[0])
    })
}

fn switch() -> Module {
    kernel(|b, out, tid| {
        let node = b.select(Test::Switch([1, 0, 1].into()), tid, |b, arm| {
            Ok(vec![b.int(Type::B32, 10 + arm as i64)])
        })?;
        store(b, out, b.body().at(node).outputs()[0])
    })
}

fn carry_chain() -> Module {
    kernel(|b, out, tid| {
        let low = b.inst("add.cc.u32", operands![Operand::result(Type::B32), tid, -1])?;
        let &[low, carry] = b.body().at(low).outputs() else { panic!("a sum and a carry") };
        let middle = b.inst("addc.cc.u32", operands![Operand::result(Type::B32), low, 2, carry])?;
        let &[middle, carry] = b.body().at(middle).outputs() else { panic!("a sum and a carry") };
        let high = b.value("addc.u32", Type::B32, operands![middle, 0, carry])?;
        store(b, out, high)
    })
}

fn matrix_product() -> Module {
    kernel(|b, out, _| {
        let zero = b.constant(ConstDef::new(Type::F32, ConstKind::F32(0)));
        let opcode = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16";
        b.inst("wgmma.fence.sync.aligned", NO_OPERANDS)?;
        let product = b.inst(opcode, operands![Operand::vector([zero; 4]), out, out, 1, 1, 1, 0, 0])?;
        b.inst("wgmma.commit_group.sync.aligned", NO_OPERANDS)?;
        let in_flight: Vec<_> =
            b.body().at(product).outputs().iter().map(|&sum| Operand::from(sum)).collect();
        let wait = b.inst("wgmma.wait_group.sync.aligned", operands![0].into_iter().chain(in_flight))?;
        let sums = Operand::vector(b.body().at(wait).outputs().to_vec());
        b.inst("st.v4.f32", [Operand::address(out, 0), sums]).map(drop)
    })
}

fn lanes() -> Module {
    kernel(|b, out, tid| {
        let old =
            b.value("ld.v2.b32", Type::Reg(RegType::vector(ScalarType::B32, 2)), [Operand::address(out, 0)])?;
        let node = b.inst("mov.b32", operands![Operand::from(old).select(".y"), tid])?;
        let new = b.body().at(node).outputs()[0];
        b.inst("st.v2.b32", operands![Operand::address(out, 0), new])?;
        b.inst("st.v2.b32", operands![Operand::address(out, 8), old]).map(drop)
    })
}

/// As a pass that forwards constants would leave it.
fn misplaced_constants() -> Module {
    let mut module = kernel(|b, out, tid| {
        b.inst("st.global.b32", operands![Operand::address(out, 0), tid])?;
        let always = b.int(Type::PRED, 1);
        b.select(Test::If, always, |b, arm| {
            (arm..1).try_for_each(|_| store(b, out, tid)).map(|()| Vec::new())
        })
        .map(drop)
    });
    let (cx, body) = body_mut(&mut module);
    let (node, address) = (find(&cx, body, "st.global"), body.int(&cx, Type::B64, 4096));
    body.set_use(ptxt::ir::Use::NodeInput(node, 0), address);
    module
}

fn calls() -> Module {
    let (cx, mut module) = empty_module();
    let word = |space| VarType::new(space, ScalarType::B32);
    let table =
        module.add_var(VarDef::new(&cx, "table", VarType::new(StateSpace::Const, ScalarType::U64).array(1)));
    let mut primes =
        VarDef::new(&cx, "primes", VarType::new(StateSpace::Global, ScalarType::U32).array(4).aligned(8));
    primes.set_linkage(Linkage::Visible);
    primes.set_initializer(Some(Initializer::List(
        [2, 3, 5].map(Number::Signed).map(Initializer::Number).into(),
    )));
    let primes = module.add_var(primes);

    let mut def = FuncDef::new(&cx, FuncKind::Device, "double");
    def.add_param(&cx, "in", word(StateSpace::Reg));
    def.add_result(&cx, "out", word(StateSpace::Reg));
    let prototype = ConstDef::new(Type::B64, ConstKind::Prototype(Box::new(def.prototype())));
    let body = def.define();
    let input = body.at(body.root()).inputs()[0];
    let mut b = body.builder(&cx, Position::End(body.root()));
    let sum = b.value("add.u32", Type::B32, [input, input]).unwrap();
    b.exit(Exit::Return, &[sum]);
    let double = module.add_func(def);
    let entry = Initializer::Address(Box::new(InitialAddress::from(Symbol::Func(double))));
    module.var_mut(table).set_initializer(Some(Initializer::List([entry].into())));

    let mut def = FuncDef::new(&cx, FuncKind::Device, "report");
    def.add_param(&cx, "code", word(StateSpace::Param));
    def.set_linkage(Linkage::Extern);
    let report = module.add_func(def);

    let mut answer = None;
    let mut module = with_kernel(module, |b, _, tid| {
        let direct = b.call(&[Operand::result(Type::B32)], double, &[tid.into()], None)?;
        let (direct, prototype) = (b.body().at(direct).outputs()[0], b.constant(prototype));
        let pointer = b.value("ld.const.u64", Type::B64, [Operand::address(table, 0)])?;
        let indirect = b.call(&[Operand::result(Type::B32)], pointer, &[direct.into()], Some(prototype))?;
        answer = Some(b.body().at(indirect).outputs()[0]);
        Ok(())
    });
    let (_, body) = body_mut(&mut module);
    let slot = body.add_var(&cx, VarDef::new(&cx, "slot", word(StateSpace::Param)));
    let mut b = body.builder(&cx, Position::End(body.root()));
    b.inst("st.param.b32", operands![Operand::address(slot, 0), answer.unwrap()]).unwrap();
    b.call(&[], report, &[slot.into()], None).unwrap();

    assert_eq!(module.imports().collect::<Vec<_>>(), [Symbol::Func(report)]);
    assert_eq!(module.exports().collect::<Vec<_>>(), [Symbol::Var(primes), module.find("kernel").unwrap()]);
    module
}

fn located() -> Module {
    let (cx, mut module) = empty_module();
    let loc = cx.intern(LocDef::new(module.add_file("made.cu"), 12, 3));
    with_kernel(module, |b, out, tid| {
        b.set_loc(Some(loc));
        store(b, out, tid)?;
        store(b, out, tid)
    })
}

#[test]
fn the_builder_refuses_what_the_table_does_and_leaves_nothing_behind() {
    let module = kernel(|b, out, tid| {
        let result = || Operand::result(Type::B32);
        let mut refuses = |opcode: &str, operands: &[Operand], reason: &str| {
            let error = b.inst(opcode, operands.to_vec()).unwrap_err();
            assert!(error.message().contains(reason), "{error}");
        };
        refuses("teleport.b32", &[], "teleport");
        refuses("ret", &[], "control flow");
        refuses("add.u32", &operands![result(), tid, out], ".b64");
        refuses("add.u32", &operands![tid, tid, tid], "Operand::result");
        refuses("add.u32", &operands![result(), result(), tid], "Operand::result");
        refuses("addc.u32", &operands![result(), tid, tid], "carry");
        let failed = b.select(Test::Switch([0].into()), tid, |b, _| {
            store(b, out, tid)?;
            store(b, tid, out).and(b.inst("ret", NO_OPERANDS)).map(|_| Vec::new())
        });
        assert!(failed.is_err());
        Ok(())
    });
    assert_eq!(lift(&module), lift(&kernel(|_, _, _| Ok(()))));
}

#[test]
fn threads_that_share_a_context_get_the_same_handles() {
    let cx = Context::new();
    let intern_all =
        || (0..500).map(|number| cx.intern(format!("name{number}").as_str())).collect::<Vec<_>>();
    let (here, there) = std::thread::scope(|scope| {
        let other = scope.spawn(intern_all);
        (intern_all(), other.join().unwrap())
    });
    assert_eq!(here, there);
    assert!((0..).zip(here).all(|(number, name)| cx[name] == format!("name{number}")));

    let seven = |ty| cx.intern(ConstDef::new(ty, ConstKind::Int(7)));
    assert!(seven(Type::B32) == seven(Type::B32) && seven(Type::B32) != seven(Type::B64));
    assert_eq!(cx[seven(Type::B64)].kind(), &ConstKind::Int(7));
    assert_eq!(cx[cx.opcode("ld.global.nc.u32")].state_space(), Some(StateSpace::Global));
}

#[test]
fn a_registered_instruction_is_like_any_other() {
    const WORD: OperandType = OperandType::suffix(0);
    const MIRROR: Form = Form::new("mirror", Effects::empty())
        .modifiers(&[".b32|.b64"])
        .operands(&[isa::OperandForm::write("d", WORD), isa::OperandForm::read("a", WORD).register_only()]);
    let text =
        |opcode: &str| format!("{HEADER}.func (.reg .b32 out) f(.reg .b32 in) {{ {opcode} out, in; ret; }}");
    let cx = Arc::new(Context::new());
    let before = cx.opcode("mirror.b32");
    cx.register(MIRROR);
    assert!(cx[before].is_opaque() && !cx[cx.opcode("mirror.b32")].is_opaque());
    assert_eq!(ptxt::check(cx.clone(), &text("mirror.b32")), []);
    assert!(ptxt::check(cx.clone(), &text("mirror.b64"))[0].is_error());

    let mut module = Module::lower_from_ptx(cx, &text("mirror.b32")).unwrap();
    let node = body(&module).at(find(module.cx(), body(&module), "mirror"));
    assert_eq!(
        (node.inputs().len(), node.outputs().len(), node.effects(module.cx())),
        (1, 1, Effects::empty())
    );
    let (input, (cx, body)) = (node.inputs()[0], body_mut(&mut module));
    let five = body.int(&cx, Type::B32, 5);
    body.map_uses(|value| if value == input { five } else { value });
    assert_matches(&lift(&module), "check: mov.b32 %r1, 5;\nnextln: mirror.b32 out, %r1;");
}

/// Each of these would otherwise pass the verifier, and compute something else than it seems to.
#[test]
fn floats_are_not_taken_for_integers_nor_one_width_for_another() {
    use ptxt::ir::{Builder, Value};
    use ptxt::isa::BasicOp;

    let complaint = |rule: fn(&mut Builder<'_>, Value) -> Value| {
        let mut module = crate::module(".func (.reg .f32 y) f(.reg .f32 x) { neg.f32 y, x; }");
        let (cx, body) = crate::body_mut(&mut module);
        let rewrite = || body.rewrite(&cx, |b, node| Some(rule(b, b.at(node).inputs()[0])));
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(rewrite)).err();
        panic.map(|message| *message.downcast::<String>().unwrap()).unwrap_or_default()
    };
    assert!(complaint(|b, x| b.expr(BasicOp::Add, ScalarType::F32, [x, x])).contains("on integers"));
    assert!(complaint(|b, _| b.int(Type::F32, 2)).contains("makes no `.f32`"));
    assert!(complaint(|b, _| b.int(Type::B64, 2)).contains("`.b64` in place of a `.f32`"));
    assert_eq!(complaint(|b, x| b.expr(BasicOp::Copy, ScalarType::F32, [x])), "");
}
