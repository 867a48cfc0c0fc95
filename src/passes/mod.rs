//! Transforms of the IR, and the [`Pipeline`] that runs them.
//!
//! A pass is a plain function, which a [`Pass`] gives a name. The pipeline verifies and times, so no pass does.
//!
//! The [built-in passes](Pass::built_in) are asked for by the names that `ptxt opt --list-passes` shows. Only
//! [`structurize`], which comes before most work on a module, is also a function.

mod analyze_uses;
mod built_in;
mod cheapen_division;
mod convert_ifs;
mod cost;
mod evaluate;
mod fold_constants;
mod forget_hints;
mod forward_loads;
mod hoist_invariants;
mod infer_spaces;
mod inline;
mod lift_pointers;
pub mod link;
mod lower_pointers;
mod mark_read_only;
mod memory;
mod merge_accesses;
mod narrow_indices;
mod number_values;
mod optimize;
mod pipeline;
mod promote_slots;
mod propagate_copies;
mod reduce_strength;
mod remove_checks;
mod remove_dead_code;
mod remove_dead_globals;
mod remove_dead_stores;
mod rotate_loops;
mod share_offsets;
mod simplify;
mod simplify_control;
mod sink_increments;
mod specialize;
mod strip_debug;
mod structurize;
mod unroll_loops;

pub(crate) use analyze_uses::analyze_uses;
pub(crate) use cheapen_division::cheapen_division;
pub(crate) use convert_ifs::convert_ifs;
pub(crate) use fold_constants::fold_constants;
pub(crate) use forget_hints::forget_hints;
pub(crate) use forward_loads::forward_loads;
pub(crate) use hoist_invariants::hoist_invariants;
pub(crate) use infer_spaces::infer_spaces;
pub(crate) use inline::inline_calls;
pub(crate) use lift_pointers::lift_pointers;
pub(crate) use lower_pointers::lower_pointers;

pub(crate) use merge_accesses::merge_accesses;
pub(crate) use narrow_indices::narrow_indices;
pub(crate) use number_values::number_values;
pub(crate) use optimize::clean_up;
pub use pipeline::{Observer, Pass, Pipeline};
pub(crate) use promote_slots::promote_slots;
pub(crate) use propagate_copies::propagate_copies;
pub(crate) use reduce_strength::reduce_strength;
pub(crate) use remove_checks::remove_checks;
pub(crate) use remove_dead_code::remove_dead_code;
pub(crate) use remove_dead_globals::keep_only_needed;
pub(crate) use remove_dead_globals::remove_dead_globals;
pub(crate) use remove_dead_stores::remove_dead_stores;
pub(crate) use rotate_loops::rotate_loops;
pub(crate) use share_offsets::share_offsets;
pub(crate) use simplify::simplify;
pub(crate) use simplify_control::simplify_control;
pub(crate) use sink_increments::sink_increments;
pub use specialize::Specialization;
pub(crate) use strip_debug::strip_debug;
pub use structurize::structurize;
pub(crate) use unroll_loops::unroll_loops;

use crate::Context;
use crate::analysis::{LaunchBounds, Ranges};
use crate::ir::{At, Builder, Changed, EntityMap, Expr, FuncBody, FuncDef, Node, Value};

/// Runs a pass that needs structured control flow.
///
/// A function with registers in flight is left alone. They cannot be copied, and ptxas runs its `wgmma`s one at a time
/// as soon as anything else touches them between a fence and a wait.
fn on_structured(cx: &Context, body: &mut FuncBody, pass: impl FnOnce(&mut FuncBody) -> Changed) -> Changed {
    let structured = structurize(cx, body);
    if has_values_in_flight(cx, body) { structured } else { structured | pass(body) }
}

/// Runs a pass that cannot fail on each function.
fn on_each_func(
    module: &mut crate::Module,
    pass: impl Fn(&Context, &mut FuncDef) -> Changed + Sync,
) -> Changed {
    module.for_each_func(|cx, def| Ok(pass(cx, def))).expect("the pass gives no error")
}

/// As [`on_structured`], for a pass that needs the ranges of values, and has work only if some node `is_candidate`.
fn with_ranges(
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

/// Decides for every expression before it rewrites any, since an analysis knows nothing of new values.
fn rewrite_as_planned<P: Copy>(
    cx: &Context,
    body: &mut FuncBody,
    plan: impl Fn(Expr) -> Option<P>,
    mut rule: impl FnMut(&mut Builder<'_>, Expr, P) -> Option<Value>,
) -> Changed {
    let mut plans = EntityMap::<Node, Option<P>>::new();
    body.nodes().for_each(|node| plans[node.handle()] = node.expr(cx).and_then(&plan));
    body.rewrite_exprs(cx, |b, expr| rule(b, expr, plans[expr.node()]?))
}

fn has_values_in_flight(cx: &Context, body: &FuncBody) -> bool {
    // Every pass asks, and going through the arena is far quicker than a walk.
    let mut nodes = body.nodes.iter().filter(|(_, def)| def.parent.is_some());
    nodes.any(|(node, _)| body.at(node).inst(cx).is_some_and(|inst| !inst.in_flight.is_empty()))
}
