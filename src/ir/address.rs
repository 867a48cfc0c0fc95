//! The one address of a load, a store or an atomic.

use super::{At, Editor, Node, Op, Slot, Use, Value};
use crate::Context;
use crate::isa::{AccessKind, Semantics, Shape, Term};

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
        let offset = self.int(cx, super::Type::B64, offset_bytes);
        if let (false, Op::Inst(inst)) = (has_offset, self.nodes[node].op) {
            self.nodes[node].op = Op::Inst(cx.intern(cx[inst].with_offset_after(index)));
            self.push_node_input(node, offset);
            let inputs = self.nodes[node].inputs;
            self.pool.get_mut(inputs)[index + 1..].rotate_right(1);
            self.touch();
        }
        self.set_use(Use::NodeInput(node, index), base);
        self.set_use(Use::NodeInput(node, index + 1), offset);
    }
}
