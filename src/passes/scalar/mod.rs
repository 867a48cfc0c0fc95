//! Passes on the arithmetic of integers and predicates.

mod cheapen_division;
mod fold_constants;
mod narrow_indices;
mod number_values;
mod propagate_copies;
mod remove_checks;
mod share_offsets;
mod simplify;

pub(super) use cheapen_division::cheapen_division;
pub(super) use fold_constants::fold_constants;
pub(super) use narrow_indices::narrow_indices;
pub(super) use number_values::number_values;
pub(super) use propagate_copies::propagate_copies;
pub(super) use remove_checks::remove_checks;
pub(super) use share_offsets::{OPTIONS as SHARE_OPTIONS, share_offsets};
pub(super) use simplify::{OPTIONS as SIMPLIFY_OPTIONS, simplify};

use crate::ir::{Builder, Editor, EntityMap, Expr, Node, Value};

/// Decides for every expression before it rewrites any, since an analysis knows nothing of new values.
fn rewrite_as_planned<P: Copy>(
    e: &mut Editor<'_>,
    plan: impl Fn(Expr) -> Option<P>,
    mut rule: impl FnMut(&mut Builder<'_>, Expr, P) -> Option<Value>,
) {
    let (cx, mut plans) = (e.cx(), EntityMap::<Node, Option<P>>::new());
    e.nodes().for_each(|node| plans[node.handle()] = node.expr(cx).and_then(&plan));
    e.rewrite(|b, node| rule(b, b.at(node).expr(cx)?, plans[node]?));
}
