//! Reads of special registers, which PTX allows in `cvt`, vectors and addresses as well as in a plain `mov`.

use smallvec::SmallVec;

use super::operand::Given;
use super::{At, Builder, FuncBody, Node, Op, Operand, Position, Slot, Type, Value};
use crate::Context;
use crate::isa::{BasicOp, Selector, Shape, SpecialReg, Term};

const LANES: [&str; 4] = [".x", ".y", ".z", ".w"];

impl At<'_, Node> {
    /// The first of its [`special_reads`](Self::special_reads).
    pub fn special_read(self, cx: &Context) -> Option<(SpecialReg, Option<u8>)> {
        self.special_reads(cx).next()
    }

    /// The special registers that it reads, each with the lane if it has some: 0 for `.x`.
    ///
    /// Its result need not be the register's value. To replace one, use [`FuncBody::rewrite`], which shows each read as
    /// a `mov` of its own.
    pub fn special_reads(self, cx: &Context) -> impl Iterator<Item = (SpecialReg, Option<u8>)> + use<> {
        let mut reads = SmallVec::<[_; 2]>::new();
        for operand in self.inst(cx).into_iter().flat_map(|def| def.operands()) {
            operand.for_each_leaf(&mut |slot, selector| match (*slot, selector) {
                (Slot::Special(reg), None) if reg.ty().lanes() > 1 => {
                    reads.extend((0..LANES.len() as u8).map(|lane| (reg, Some(lane))));
                }
                (Slot::Special(reg), _) => reads.push((reg, selector.and_then(Selector::lane))),
                _ => {}
            });
        }
        reads.into_iter()
    }

    /// Whether it reads a special register otherwise than by copying one lane to one value.
    pub(crate) fn has_embedded_special_read(self, cx: &Context) -> bool {
        let Op::Inst(inst) = self.op() else { return false };
        let def = &cx[inst];
        if def.is_plain || def.is_opaque() {
            return false;
        }
        let is_copy = matches!(cx[def.opcode()].basic_op(), Some((BasicOp::Copy, _)))
            && matches!(
                def.operands(),
                [Shape::Term(Term { leaf: Slot::Output(_), .. }), Shape::Term(Term { offset: None, .. })]
            );
        self.special_reads(cx).count() > usize::from(is_copy)
    }
}

impl FuncBody {
    /// Puts before `node` a `mov` for each special register that it reads, and a twin of it that reads those. Gives the
    /// `mov`s, and the twin unless the instruction has no form that reads whole registers there.
    pub(super) fn split_special_reads(&mut self, cx: &Context, node: Node) -> (Vec<Node>, Option<Node>) {
        let at = self.at(node);
        let (def, inputs) = (at.inst(cx).expect("the node is an instruction"), at.inputs().to_vec());
        let mut given = |slot: &Slot, _| match *slot {
            Slot::Input(input) | Slot::Update { input, .. } | Slot::Variable { input, .. } => {
                Given::Value(inputs[input])
            }
            Slot::Output(output) => Given::Result(self.at(at.outputs()[output]).ty()),
            Slot::Special(reg) => Given::Special(reg),
            Slot::Sink => Given::Sink,
        };
        let mut operands: Vec<_> =
            def.operands().iter().map(|operand| Operand(operand.map(&mut given))).collect();
        let (mut b, mut reads) = (self.builder(cx, Position::Before(node)), Vec::new());
        operands.iter_mut().for_each(|operand| read_separately(&mut b, &mut operand.0, &mut reads));
        let hidden = inputs[def.input_types.len()..].iter().map(|&value| value.into());
        let twin = b.inst(&cx[def.opcode()], operands.into_iter().chain(hidden));
        (reads, twin.ok())
    }
}

fn read_separately(b: &mut Builder<'_>, shape: &mut Shape<Given>, reads: &mut Vec<Node>) {
    let mut read = |b: &mut Builder<'_>, source: Operand, reg: SpecialReg| -> Value {
        let ty = reg.ty().untyped().scalar();
        let value = b
            .value(&format!("mov{ty}"), Type::scalar(ty), [source])
            .expect("`mov` reads every special register");
        reads.extend(b.at(value).maker().map(At::handle));
        value
    };
    match shape {
        &mut Shape::Term(Term { leaf: Given::Special(reg), selector: None, .. }) if reg.ty().lanes() > 1 => {
            *shape = Operand::vector(LANES.map(|lane| read(b, Operand::from(reg).select(lane), reg))).0;
        }
        Shape::Term(term) => {
            if let Given::Special(reg) = term.leaf {
                let source = Term { selector: term.selector.take(), ..Term::new(Given::Special(reg)) };
                term.leaf = Given::Value(read(b, Operand(Shape::Term(source)), reg));
            }
        }
        Shape::Vector(parts)
        | Shape::Pair(parts)
        | Shape::Address(parts)
        | Shape::Element(parts)
        | Shape::List(parts) => {
            parts.iter_mut().for_each(|part| read_separately(b, part, reads));
        }
    }
}
