//! Passes on the arithmetic of integers and predicates.

pub(super) mod cheapen_division;
pub(super) mod fold_constants;
pub(super) mod narrow_indices;
pub(super) mod number_values;
pub(super) mod propagate_copies;
pub(super) mod remove_checks;
pub(super) mod share_offsets;
pub(super) mod simplify;

use itertools::Itertools;

use crate::ir::{Builder, Editor, EntityMap, Expr, FuncBody, Node, Origin, Value};

/// Decides for every expression before it rewrites any, since an analysis knows nothing of new values.
fn rewrite_as_planned<P: Copy>(
    e: &mut Editor<'_>,
    plan: impl Fn(Expr) -> Option<P>,
    mut rule: impl FnMut(&mut Builder<'_>, Expr, P) -> Option<Value>,
) {
    let (cx, mut plans) = (e.cx(), EntityMap::<Node, Option<P>>::new());
    for expr in e.nodes().filter_map(|node| node.expr(cx)) {
        if let Some(planned) = plan(expr) {
            plans[expr.node()] = Some(planned);
        }
    }
    if !plans.is_empty() {
        e.rewrite(|b, node| plans[node].and_then(|planned| rule(b, b.at(node).expr(cx)?, planned)));
    }
}

/// Whether a loop starts an iteration with `from`, and ends it with `to`.
///
/// The steps between those stay apart. Adding them up saves nothing if each is read, as in a loop that is unrolled, and
/// makes ptxas unroll it again.
fn spans_iteration(body: &FuncBody, from: Value, to: Value) -> bool {
    // A loop that carries more does not fit the registers, and searching it would be quadratic.
    const MOST_CARRIED: usize = 256;
    let Origin::Input(region) = body.at(from).origin() else { return false };
    body.at(region).parent().is_some() && body.at(region).outputs().iter().take(MOST_CARRIED).contains(&to)
}
