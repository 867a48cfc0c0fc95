//! The cost model: about how many machine instructions ptxas makes of a node.

use crate::Context;
use crate::ir::{At, Node, Op, Region};
use crate::isa::{FloatKind, IntKind, Semantics, StateSpace};

/// The length of an [expansion](expansion_bits).
const EXPANSION: usize = 16;
/// `div.full` scales its operands around one approximate reciprocal.
const FULL_RANGE_DIVISION: usize = 8;

/// The width of an exact division, reciprocal or root, which ptxas expands to an iteration from a first guess.
pub(super) fn expansion_bits(semantics: Semantics) -> Option<u32> {
    match semantics {
        Semantics::Int(op) if matches!(op.kind, IntKind::Div | IntKind::Rem) => Some(op.ty.bits()),
        Semantics::Float(op) if matches!(op.kind, FloatKind::Div | FloatKind::Rcp | FloatKind::Sqrt) => {
            (!op.is_approximate()).then_some(op.ty.bits())
        }
        _ => None,
    }
}

/// The machine instructions that a node takes, without those of its regions.
pub fn of_node(cx: &Context, node: At<'_, Node>) -> usize {
    let Some(opcode) = node.opcode(cx) else {
        return match node.op() {
            Op::Call { .. } => 4,
            Op::Pragma(_) => 0,
            _ => 1,
        };
    };
    match opcode.semantics() {
        Semantics::Move(_) if opcode.basic_op().is_some() => 0,
        _ if opcode.state_space() == Some(StateSpace::Param) => 0,
        Semantics::Float(op) if op.full => FULL_RANGE_DIVISION,
        semantics => expansion_bits(semantics).map_or(1, |_| EXPANSION),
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
