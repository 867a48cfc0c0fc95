//! Turns each `ptr` instruction back into the plain sum of its base and its offset.

use crate::Context;
use crate::ir::{Changed, FuncBody, Position, Step, Sweep};
use crate::isa::{BasicOp, ScalarType};

/// Undoes [`lower_pointers`](super::lower_pointers()), so that the function can be lifted to PTX.
pub(crate) fn lift_pointers(cx: &Context, body: &mut FuncBody) -> Changed {
    let mut sweep = Sweep::over(body);
    while let Some(step) = sweep.next(cx, body) {
        let Step::EnterNode(node) = step else { continue };
        let at = body.at(node);
        let (true, &[base, offset], &[address]) =
            (at.opcode(cx).is_some_and(|opcode| opcode.is_pointer()), at.inputs(), at.outputs())
        else {
            continue;
        };
        let ty =
            if body.at(address).ty().scalar_bits() == Some(32) { ScalarType::U32 } else { ScalarType::U64 };
        let mut b = body.builder(cx, Position::Before(node));
        // Only `mov` takes the name of a variable.
        let base = if b.at(base).as_const(cx).is_some() { b.expr(BasicOp::Copy, ty, [base]) } else { base };
        let sum =
            if b.at(offset).as_bits(cx) == Some(0) { base } else { b.expr(BasicOp::Add, ty, [base, offset]) };
        sweep.replace_node(body, node, &[sum]);
    }
    sweep.finish(cx, body)
}
