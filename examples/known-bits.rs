//! A known-bits analysis on the dataflow solver: `cargo run --example known-bits examples/kernels/collatz.ptx`.

use ptxt::analysis::dataflow::{Facts, Forward, Lattice, forward};
use ptxt::{Context, Module, ir::At, ir::Node, ir::Value, isa::BasicOp};

/// The bits that may be 1, and those that may be 0.
#[derive(Copy, Clone, Debug, Default, PartialEq)]
pub(crate) struct Bits(pub u64, pub u64);

impl Lattice for Bits {
    fn join(&self, other: &Self) -> Self {
        Bits(self.0 | other.0, self.1 | other.1)
    }
}

pub(crate) struct KnownBits<'a>(pub &'a Context);

impl Forward for KnownBits<'_> {
    type Fact = Bits;
    fn initial(&mut self, value: At<Value>) -> Bits {
        value.as_bits(self.0).map_or(Bits(!0, !0), |bits| Bits(bits, !bits))
    }
    fn transfer(&mut self, node: At<Node>, facts: &Facts<Bits>, outputs: &mut [Bits]) {
        let arg = |index: usize| facts[node.inputs()[index]];
        match node.expr(self.0).map(|expr| expr.op()) {
            Some(BasicOp::Copy) => outputs[0] = arg(0),
            Some(BasicOp::And) => outputs[0] = Bits(arg(0).0 & arg(1).0, arg(0).1 | arg(1).1),
            // A sum keeps the low zeros that both operands have.
            Some(BasicOp::Add) => outputs[0].0 = (arg(0).0 | arg(1).0) | (arg(0).0 | arg(1).0).wrapping_neg(),
            _ => {}
        }
    }
}

fn main() -> Result<(), ptxt::Error> {
    let module = Module::lower_from_ptx_file(Default::default(), std::env::args().nth(1).expect("a file"))?;
    let bodies = module.funcs().filter_map(|(_, def)| def.body());
    bodies.for_each(|body| println!("{:x?}", forward(body, &mut KnownBits(module.cx())).into_values()));
    Ok(())
}
