//! Readies a function for a pass: structures it, and runs the analysis that the pass needs if it has work to do.

use super::structurize;
use crate::Context;
use crate::analysis::{LaunchBounds, Pointers, Ranges};
use crate::ir::{At, Changed, FuncBody, FuncDef, Node};

/// Runs a pass that needs structured control flow.
///
/// A function with registers in flight is left alone. They cannot be copied, and ptxas runs its `wgmma`s one at a time
/// as soon as anything else touches them between a fence and a wait.
pub(super) fn on_structured(
    cx: &Context,
    body: &mut FuncBody,
    pass: impl FnOnce(&mut FuncBody) -> Changed,
) -> Changed {
    let structured = structurize(cx, body);
    if has_values_in_flight(cx, body) { structured } else { structured | pass(body) }
}

/// As [`on_structured`], for a pass that needs the ranges of values, and has work only if some node `is_candidate`.
pub(super) fn with_ranges(
    cx: &Context,
    def: &mut FuncDef,
    is_candidate: impl Fn(At<'_, Node>) -> bool,
    pass: impl FnOnce(&mut FuncBody, &Ranges) -> Changed,
) -> Changed {
    let bounds = LaunchBounds::of(def);
    let Some(body) = def.body_mut() else { return Changed::No };
    on_structured(cx, body, |body| {
        if !body.nodes().any(is_candidate) {
            return Changed::No;
        }
        let ranges = Ranges::of(cx, body, &bounds);
        pass(body, &ranges)
    })
}

/// As [`on_structured`], for a pass that needs the pointers of a function that `has_work` for it.
pub(super) fn with_pointers(
    cx: &Context,
    def: &mut FuncDef,
    has_work: impl FnOnce(&FuncBody) -> bool,
    pass: impl FnOnce(&mut FuncBody, &Pointers) -> Changed,
) -> Changed {
    let Some(body) = def.body_mut() else { return Changed::No };
    let structured = structurize(cx, body);
    if !has_work(body) || has_values_in_flight(cx, body) {
        return structured;
    }
    let pointers = Pointers::of(cx, def);
    structured | pass(def.body_mut().expect("it had a body"), &pointers)
}

pub(super) fn has_values_in_flight(cx: &Context, body: &FuncBody) -> bool {
    // Every pass asks, and going through the arena is far quicker than a walk.
    let mut nodes = body.nodes.iter().filter(|(_, def)| def.parent.is_some());
    nodes.any(|(node, _)| body.at(node).inst(cx).is_some_and(|inst| !inst.in_flight.is_empty()))
}
