//! The cost model: about how many machine instructions ptxas makes of a node.

use crate::Context;
use crate::ir::{At, Node, Op, Region};
use crate::isa::{BasicOp, OpcodeDef, StateSpace};

/// The length of an [expansion](is_expanded).
const EXPANSION: usize = 16;
/// `div.full` scales its operands around one approximate reciprocal.
const FULL_RANGE_DIVISION: usize = 8;

/// Whether ptxas expands it to an iteration from a first guess: an exact division, reciprocal or root.
pub(super) fn is_expanded(opcode: &OpcodeDef) -> bool {
    matches!(opcode.name(), "div" | "rem" | "sqrt" | "rcp")
        && !opcode.has_modifier(".approx")
        && !opcode.has_modifier(".full")
}

/// The machine instructions that a node takes, without those of its regions.
pub fn of_node(cx: &Context, node: At<'_, Node>) -> usize {
    match (node.op(), node.opcode(cx)) {
        (Op::Call { .. }, _) => 4,
        (Op::Pragma(_), _) => 0,
        (_, Some(opcode)) if matches!(opcode.basic_op(), Some((BasicOp::Copy, _))) => 0,
        (_, Some(opcode)) if opcode.state_space() == Some(StateSpace::Param) => 0,
        (_, Some(opcode)) if is_expanded(opcode) => EXPANSION,
        (_, Some(opcode)) if opcode.has_modifier(".full") => FULL_RANGE_DIVISION,
        _ => 1,
    }
}

/// The machine instructions of a region with all that is in it; `None` as soon as they are over `limit`.
pub fn of_region(cx: &Context, region: At<'_, Region>, limit: usize) -> Option<usize> {
    region.all_nodes().try_fold(0, |sum, node| Some(sum + of_node(cx, node)).filter(|&sum| sum <= limit))
}

/// Whether running it in vain costs next to nothing.
pub fn is_cheap(cx: &Context, node: At<'_, Node>) -> bool {
    of_node(cx, node) <= 1
}
