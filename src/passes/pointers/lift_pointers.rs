//! Turns each `ptr` instruction back into the plain sum of its base and its offset.

use crate::isa::{BasicOp, ScalarType};
use crate::passes::PassContext;

/// Undoes [`lower_pointers`](super::lower_pointers), so that the function can be lifted to PTX.
pub(crate) fn lift_pointers(func: &mut PassContext<'_>) {
    let cx = func.cx();
    func.edit(|e| {
        e.rewrite(|b, node| {
            let at = Some(b.at(node)).filter(|at| at.opcode(cx).is_some_and(|opcode| opcode.is_pointer()))?;
            let (&[base, offset], &[address]) = (at.inputs(), at.outputs()) else { return None };
            let ty = ScalarType::with_bits(b.at(address).ty().scalar_bits()?)?.with_sign(false);
            // Between brackets, the name of a variable is more than its address.
            let base =
                if b.at(base).as_const(cx).is_some() { b.expr(BasicOp::Copy, ty, [base]) } else { base };
            Some(if b.at(offset).as_bits(cx) == Some(0) {
                base
            } else {
                b.expr(BasicOp::Add, ty, [base, offset])
            })
        })
    });
}
