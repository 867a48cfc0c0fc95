//! The addresses of memory accesses: reading, replacing and computing them.

use super::{At, Builder, Editor, Node, Operand, Slot, Type, Use, Value};
use crate::Context;
use crate::isa::{AccessKind, BasicOp, ScalarType, Semantics, Shape, StateSpace, Term, mask};

impl At<'_, Node> {
    /// The base and the offset in the `[base+offset]` of a load, a store or an atomic.
    pub fn address(self, cx: &Context) -> Option<(Value, i64)> {
        let (base, has_offset) = self.address_input(cx)?;
        let offset_bytes =
            if has_offset { self.body.at(self.inputs()[base + 1]).as_literal(cx)? } else { 0 };
        Some((self.inputs()[base], offset_bytes))
    }

    /// The index of the base among the inputs, and whether the next is an offset.
    fn address_input(self, cx: &Context) -> Option<(usize, bool)> {
        self.semantics(cx)
            .filter(|it| matches!(it, Semantics::Access(op) if op.kind != AccessKind::LoadUniform))?;
        self.inst(cx)?.operands().iter().find_map(|operand| match (operand, operand.parts()) {
            (
                Shape::Address(_),
                &[Shape::Term(Term { leaf: Slot::Input(base), offset, selector: None, .. })],
            ) => Some((base, offset.is_some())),
            _ => None,
        })
    }
}

impl Editor<'_> {
    /// Replaces what [`At::address`] gives.
    ///
    /// # Panics
    /// If that gives nothing.
    pub fn set_address(&mut self, node: Node, base: Value, offset_bytes: i64) {
        let cx = self.cx();
        let (index, has_offset) = self.at(node).address_input(cx).expect("the node has an address");
        if !has_offset {
            let readdress =
                |it: Operand| if it.is_address() { Operand::address(base, offset_bytes) } else { it };
            let operands = self.at(node).operands(cx).into_iter().map(readdress).collect();
            return self.set_operands(node, operands).expect("any access takes an offset");
        }
        let offset = self.int(cx, Type::B64, offset_bytes);
        self.set_use(Use::NodeInput(node, index), base);
        self.set_use(Use::NodeInput(node, index + 1), offset);
    }
}

impl Builder<'_> {
    /// Computes in 64 bits the address that `[base+offset]` or `array[index]` stands for, in an instruction that names
    /// this space, or is generic. `None` for any other operand, such as that of a texture.
    pub fn address(&mut self, operand: &Operand, space: Option<StateSpace>) -> Option<Value> {
        use {BasicOp::*, ScalarType::*};
        let parts: Vec<_> = operand.parts().collect();
        let (mut base, mut offset_bytes) = (parts.first()?.value()?, parts[0].offset());
        let var = self.at(base).as_var(self.cx()).map(|var| (var, self.cx().var_facts(var)));
        let index = match (&operand.0, &parts[1..]) {
            (Shape::Address(_), []) => None,
            (Shape::Element(_), [index]) => Some((index.value()?, index.offset(), var?.1.element.data()?)),
            _ => return None,
        };
        if let Some((var, facts)) = var {
            let has_window =
                matches!(facts.space, StateSpace::Shared | StateSpace::Local | StateSpace::Const);
            base = match has_window && space.is_none() {
                true => self.value(&format!("cvta{}.u64", facts.space), Type::B64, [var]).ok()?,
                false => self.expr(Copy, U64, [var]),
            };
        }
        if let Some((index, added, element)) = index {
            let (index, element_bytes) = (self.resize(index, S64), element.bits().div_ceil(8));
            base = self.expr(Mad, S64, [index.into(), Operand::from(element_bytes), base.into()]);
            offset_bytes = added.wrapping_mul(element_bytes.into());
        }
        // The sum wraps at the width of the register.
        let (bits, wide) = (self.at(base).ty().scalar_bits()?, self.resize(base, U64));
        let sum = self.expr(Add, U64, [wide.into(), Operand::from(offset_bytes)]);
        Some(if bits == 64 { sum } else { self.expr(And, U64, [sum.into(), Operand::from(mask(bits))]) })
    }
}
