//! Passes on the arithmetic of integers and predicates.

pub(super) mod cheapen_division;
pub(super) mod fold_constants;
pub(super) mod narrow_indices;
pub(super) mod number_values;
pub(super) mod propagate_copies;
pub(super) mod remove_checks;
pub(super) mod share_offsets;
pub(super) mod simplify;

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
