//! Removes all that is there only for debuggers and profilers.
//!
//! Invariant: instructions, registers and branches stay as they are, so an exact function stays exact.

use crate::Module;
use crate::ir::hints::Mark;
use crate::ir::{Changed, FuncBody, Op};

/// Removes source locations, files, debug sections, labels that no branch names, and `debug` in `.target`.
pub(crate) fn strip_debug(module: &mut Module) -> Changed {
    module.remove_debug_items() | module.for_each_body(|_, body| strip_body(body))
}

fn strip_body(body: &mut FuncBody) -> Changed {
    let mut is_changed = false;
    for node in body.nodes.handles() {
        let def = &mut body.nodes[node];
        is_changed |= def.loc.take().is_some();
        if def.parent.is_some() && matches!(def.op, Op::Mark(Mark::Loc(_) | Mark::IntermediateLoc(_))) {
            body.unlink(node);
            is_changed = true;
        }
    }
    for block in body.hints.blocks.iter_mut().filter(|block| !block.is_target) {
        is_changed |= block.label.take().is_some();
    }
    is_changed.into()
}
