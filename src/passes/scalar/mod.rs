//! Passes on the arithmetic of integers and predicates.

mod cheapen_division;
mod evaluate;
mod fold_constants;
mod narrow_indices;
mod number_values;
mod propagate_copies;
mod remove_checks;
mod share_offsets;
mod simplify;

pub(crate) use cheapen_division::cheapen_division;
pub(crate) use fold_constants::fold_constants;
pub(crate) use narrow_indices::narrow_indices;
pub(crate) use number_values::number_values;
pub(crate) use propagate_copies::propagate_copies;
pub(crate) use remove_checks::remove_checks;
pub(crate) use share_offsets::share_offsets;
pub(crate) use simplify::simplify;

use crate::Context;
use crate::ir::{Builder, Changed, EntityMap, Expr, FuncBody, Node, Value};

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
