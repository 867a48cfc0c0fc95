//! Rough costs in machine instructions, for the passes that have to decide whether a change pays.

use crate::Context;
use crate::ir::{At, Node, Op, Region};
use crate::isa::{BasicOp, StateSpace};

/// What ptxas makes of a division, a reciprocal or a root that has to be exact.
const SUBROUTINE: usize = 16;

/// The machine instructions that a node takes, without those of its regions.
pub(super) fn of_node(cx: &Context, node: At<'_, Node>) -> usize {
    let Some(opcode) = node.opcode(cx) else {
        return match node.op() {
            Op::Call { .. } => 4,
            Op::Pragma(_) => 0,
            _ => 1,
        };
    };
    match opcode.basic_op() {
        Some((BasicOp::Copy, _)) => 0,
        Some((BasicOp::Div | BasicOp::Rem, _)) => SUBROUTINE,
        _ if opcode.state_space() == Some(StateSpace::Param) => 0,
        None if matches!(opcode.name(), "div" | "rcp" | "sqrt") && !opcode.has_modifier(".approx") => {
            SUBROUTINE
        }
        _ => 1,
    }
}

/// The machine instructions of a region with all that is in it; `None` as soon as they are over `limit`.
pub(super) fn of_region(cx: &Context, region: At<'_, Region>, limit: usize) -> Option<usize> {
    region.all_nodes().try_fold(0, |sum, node| Some(sum + of_node(cx, node)).filter(|&sum| sum <= limit))
}

/// Whether running it in vain costs next to nothing.
pub(super) fn is_cheap(cx: &Context, node: At<'_, Node>) -> bool {
    of_node(cx, node) <= 1
}
