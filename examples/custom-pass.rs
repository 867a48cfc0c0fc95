//! A peephole written outside the crate: `(x >> k) & mask` becomes one `bfe`.
//!
//! `cargo run --example custom-pass IN` writes the result to standard output.

use ptxt::ir::{Builder, Node, Operand, Type, Value};
use ptxt::isa::{BasicOp, ScalarType};
use ptxt::passes::{Pass, Pipeline};
use ptxt::{Context, Error, Module};

fn as_bit_field(cx: &Context, b: &mut Builder<'_>, node: Node) -> Option<Value> {
    let and = b.at(node).expr(cx).filter(|it| it.op() == BasicOp::And)?;
    let (shifted, mask) = and.with_constant(cx, b.body())?;
    let shift = b.at(shifted).expr(cx).filter(|it| (it.op(), it.ty()) == (BasicOp::Shr, ScalarType::U32))?;
    let (x, start) = shift.with_constant(cx, b.body())?;
    if start >= 32 || !(mask + 1).is_power_of_two() {
        return None;
    }
    let sources = [x.into(), Operand::from(start), mask.count_ones().into()];
    Some(b.value("bfe.u32", Type::B32, sources).expect("`bfe` takes three words"))
}

fn pipeline() -> Result<Pipeline, Error> {
    let pass =
        Pass::on_bodies("bit-fields", |cx, body| body.rewrite(cx, |b, node| as_bit_field(cx, b, node)));
    Ok(Pipeline::new().then(pass).then("remove-dead-code".parse()?).verify_each())
}

fn main() -> Result<(), Error> {
    let input = std::env::args_os().nth(1).unwrap_or("examples/kernels/unpack.ptx".into());
    let mut module = Module::lower_from_ptx_file(Default::default(), input)?;
    pipeline()?.run(&mut module)?;
    print!("{}", module.lift_to_ptx()?);
    Ok(())
}

#[test]
fn it_fires_and_keeps_the_results() {
    use ptxt::launch::{Arg, Buffer, DataType, Launch};

    let before = Module::lower_from_ptx_file(Default::default(), "examples/kernels/unpack.ptx").unwrap();
    let mut after = before.clone();
    pipeline().unwrap().run(&mut after).unwrap();
    assert_eq!(after.lift_to_ptx().unwrap().matches("bfe.u32").count(), 2);

    let launch = Launch::new("unpack", [1, 1, 1], [64, 1, 1])
        .with_buffer(Buffer::of("pixels", (0..64u32).map(|index| index.wrapping_mul(0x9e37_79b9))))
        .with_buffer(Buffer::zeroed("green", DataType::U32, 64))
        .with_args([Arg::pointer("pixels"), Arg::pointer("green")]);
    assert!(ptxt::interpret::compare(&before, &after, &launch).unwrap().is_none());
}
