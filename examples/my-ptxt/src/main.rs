use ptxt::ir::{Builder, Node, Operand, Type, Value};
use ptxt::isa::{BasicOp, ScalarType};
use ptxt::passes::Pass;
use ptxt::print::{Fact, Overlay};
use ptxt::{Context, Module};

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

fn bit_fields() -> Pass {
    Pass::on_bodies("bit-fields", |cx, body| body.rewrite(cx, |b, node| as_bit_field(cx, b, node)))
        .with_help("Turn a shift and a mask into one `bfe`")
}

fn widths(module: &Module) -> Overlay {
    let mut overlay = Overlay::new("Widths", "How many bytes each access moves");
    for (func, def) in module.funcs() {
        for node in def.body().into_iter().flat_map(|body| body.nodes()) {
            if let Some(bytes) = node.access(module.cx()).map(|access| access.size_bytes()) {
                overlay.add(func, node.handle(), Fact::new(format!("{bytes} bytes"), 1.0 / bytes as f32));
            }
        }
    }
    overlay
}

fn main() -> std::process::ExitCode {
    ptxt::cli::Tool::new().with_pass(bit_fields()).with_overlay(widths).main()
}

#[test]
fn it_fires_and_keeps_the_results() -> Result<(), ptxt::Error> {
    use ptxt::tools::{AutoTest, TestResult};

    let text = "ptxt-ir 1
        export kernel @k(.param .u64 @data) {
          place: b64 = ld.param.u64 [@data]
          x: b32 = ld.global.u32 [place]
          shifted: b32 = shr.u32 x, 5
          field: b32 = and.b32 shifted, 63
          st.global.u32 [place], field
        }";
    let before = Module::lower_from_ptx(Default::default(), text)?;
    let mut after = before.clone();
    ptxt::passes::Pipeline::new().then(bit_fields()).run(&mut after)?;

    // Text shows that a pass fired. Only running before and after shows that it was right.
    assert!(after.to_string().contains("bfe.u32"));
    assert!(matches!(AutoTest::new(&before).compare(&after)?[0].result, TestResult::Same));
    Ok(())
}
