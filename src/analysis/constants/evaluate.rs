//! Computes the outputs of an instruction whose inputs are numbers, through [`eval`](crate::eval).

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::Context;
use crate::eval::{Certainty, Dialect, Operation};
use crate::ir::{At, FuncBody, Node, Opcode, Slot, Type, Value};
use crate::isa::{BasicOp, Shape, Sign, Term, mask, sign_extend};

type Bits = SmallVec<[u64; 4]>;

/// Remembers what the opcodes that it has decoded mean in each [`Dialect`].
#[derive(Default)]
pub(crate) struct Evaluator(FxHashMap<Opcode, Option<Vec<Operation>>>);

impl Evaluator {
    /// The bits of each output, if `bits_of` knows every input and PTX says exactly what they are.
    #[inline]
    pub fn run_on(
        &mut self,
        cx: &Context,
        body: &FuncBody,
        node: At<'_, Node>,
        bits_of: impl Fn(Value) -> Option<u64>,
    ) -> Option<Bits> {
        let inputs = node.inputs().iter().map(|&input| bits_of(input));
        inputs
            .clone()
            .all(|it| it.is_some())
            .then(|| self.run(cx, body, node, &Bits::from_iter(inputs.flatten())))?
    }

    fn run(&mut self, cx: &Context, body: &FuncBody, node: At<'_, Node>, inputs: &[u64]) -> Option<Bits> {
        let def = node.inst(cx).filter(|_| node.is_movable(cx))?;
        let (destination, sources) = def.operands().split_first()?;
        let width =
            |output: usize| body.at(node.outputs()[output]).ty().scalar_bits().filter(|&bits| bits <= 64);
        let opcode = &cx[def.opcode()];
        let mut args = Bits::new();
        for lane in sources.iter().flat_map(Shape::lanes) {
            let Shape::Term(term @ Term { selector: None, offset: None, .. }) = lane else { return None };
            args.push(match *term {
                Term { leaf: Slot::Input(input), sign: None, .. } => inputs[input],
                Term { leaf: Slot::Input(input), sign: Some(Sign::Not), .. } => (inputs[input] == 0).into(),
                _ => return None,
            });
        }
        let targets = destination.lanes();
        let results: Bits = match opcode.basic_op() {
            Some((BasicOp::Copy, ty)) => repack(&args, ty.bits(), targets.len() as u32),
            _ => self.apply(cx, def.opcode(), &args)?,
        };
        let mut outputs: Bits = smallvec![0; node.outputs().len()];
        for (index, target) in targets.iter().enumerate() {
            match *target.as_plain()? {
                Slot::Output(output) => outputs[output] = results.get(index)? & mask(width(output)?),
                Slot::Sink => {}
                _ => return None,
            }
        }
        Some(outputs)
    }

    /// Signed results are extended, as they are into a wider register.
    fn apply(&mut self, cx: &Context, opcode: Opcode, args: &[u64]) -> Option<Bits> {
        let decode = || Dialect::ALL.iter().map(|it| it.operation(&cx[opcode])).collect();
        let (operation, others) = self.0.entry(opcode).or_insert_with(decode).as_ref()?.split_first()?;
        let results = operation.apply(args);
        // A function does not know its target, which decides whether subnormal numbers are flushed.
        let depends_on_target = others.iter().any(|other| *other.apply(args) != *results);
        if depends_on_target || operation.reads_selectors() || operation.certainty(args) != Certainty::Exact {
            return None;
        }
        let extended = |(&bits, ty): (&u64, &Type)| match ty.reg_type() {
            Some(ty) if ty.scalar().is_signed() => sign_extend(bits, ty.bits()).cast_unsigned(),
            _ => bits,
        };
        Some(results.iter().zip(operation.result_types()).map(extended).collect())
    }
}

/// What a `mov` of `bits` bits does: joins its sources, the first lowest, and cuts them into `count` parts.
fn repack(sources: &[u64], bits: u32, count: u32) -> Bits {
    let (from, to) = (bits / sources.len() as u32, bits / count);
    let whole =
        (0..).zip(sources).fold(0, |whole, (index, part)| whole | (part & mask(from)) << (index * from));
    (0..count).map(|index| whole >> (index * to) & mask(to)).collect()
}
