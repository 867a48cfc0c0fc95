//! A module from nothing, and an instruction that the table lacks.

use std::sync::Arc;

use ptxt::ir::{FuncDef, Operand, Position, Test, Type, VarType};
use ptxt::isa::{
    Arch, BasicOp, Comparison, Effects, Form, FuncKind, OperandForm, OperandType, ScalarType, SpecialReg,
    StateSpace, Version,
};
use ptxt::launch::{Arg, Buffer, DataType, Launch};
use ptxt::{Context, Error, Module, interpret};

/// Each odd thread stores the sum of the numbers up to its index.
#[test]
fn generate_a_kernel() -> Result<(), Error> {
    const U32: ScalarType = ScalarType::U32;
    let cx = Arc::new(Context::new());
    let mut def = FuncDef::new(&cx, FuncKind::Kernel, "sums");
    let out = def.add_param(&cx, "out", VarType::new(StateSpace::Param, ScalarType::U64));
    let body = def.define();
    let mut b = body.builder(&cx, Position::End(body.root()));

    let tid = b.value("mov.u32", Type::B32, [Operand::from(SpecialReg::Tid).select(".x")])?;
    let (zero, one) = (b.int(Type::B32, 0), b.bits(Type::B32, 1));
    let low_bit = b.expr(BasicOp::And, U32, [tid, one]);
    let is_odd = b.expr(BasicOp::Compare(Comparison::Ne), U32, [low_bit, zero]);
    b.select(Test::If, is_odd, |b, arm| {
        if arm == 0 {
            let rounds = b.repeat(&[tid, zero], |b, now| {
                let left = b.expr(BasicOp::Sub, U32, [now[0], one]);
                let sum = b.expr(BasicOp::Add, U32, [now[1], now[0]]);
                Ok((b.expr(BasicOp::Compare(Comparison::Ne), U32, [left, zero]), vec![left, sum]))
            })?;
            let sum = b.at(rounds).outputs()[1];
            let base = b.value("ld.param.u64", Type::B64, [Operand::address(out, 0)])?;
            let address = b.value("mad.wide.u32", Type::B64, [tid.into(), Operand::from(4), base.into()])?;
            b.inst("st.u32", [Operand::address(address, 0), sum.into()])?;
        }
        Ok(Vec::new())
    })?;

    let mut module = Module::new(cx.clone(), Version::new(8, 0), Arch::from_name("sm_80").unwrap());
    module.add_func(def);
    module.verify()?;
    let module = Module::lower_from_ptx(cx, &module.lift_to_ptx()?)?;
    let launch = Launch::new("sums", [1, 1, 1], [6, 1, 1])
        .with_buffer(Buffer::zeroed("out", DataType::U32, 6))
        .with_args([Arg::pointer("out")]);
    let outcome = interpret::run(&module, &launch).unwrap();
    assert_eq!(outcome.buffer("out").unwrap(), [0u32, 1, 0, 6, 0, 15].map(u32::to_le_bytes).concat());
    Ok(())
}

#[test]
fn describe_an_instruction() -> Result<(), Error> {
    const TYPE: OperandType = OperandType::suffix(0);
    const MIRROR: Form = Form::new("mirror", Effects::empty())
        .modifiers(&[".b32|.b64"])
        .operands(&[OperandForm::write("d", TYPE), OperandForm::read("a", TYPE)])
        .since(Version::new(8, 0), 80);
    #[expect(unused_mut, reason = "programs that were written for `register(&mut self)` still build")]
    let mut cx = Context::new();
    cx.register(MIRROR);

    let text = ".version 8.0 .target sm_80 .entry k() { .reg .b32 x; mirror.b32 x, 1; }";
    let output = ptxt::transform_ptx(Arc::new(cx), text, &"remove-dead-code".parse()?)?;
    assert!(output.warnings().is_empty() && !output.to_string().contains("mirror"));
    Ok(())
}
