//! Runs `propagate-copies`, `fold-constants`, `simplify-control`, `simplify`, `number-values` and `remove-dead-code`.
//!
//! The first five share one sweep, so each finds the operands of a node already cleaned up. Their analyses stay true during it:
//! no edit changes what a value is, and new values have no facts. A round is repeated only if it made a new constant, or learnt
//! something at the end of a loop that matters at its start.

use super::branches::simplify_control::{only_region_run, simplify_branch, simplify_control};
use super::prune::remove_dead_code;
use super::scalar::propagate_copies::{is_invariant, propagate};
use super::scalar::{fold_constants::fold, number_values::numberer, simplify::simplifier};
use super::{PassContext, PassOption};
use crate::analysis::Constants;
use crate::flow::InFlight;
use crate::ir::{Editor, Node, Step, Value};

const ROUNDS: PassOption = PassOption::new("rounds", 4, "The most times that each of its passes runs");
pub(super) const OPTIONS: &[PassOption] = &[ROUNDS];

pub(super) fn clean_up(func: &mut PassContext<'_>) {
    for _ in 0..func.option(ROUNDS) {
        if func.cache.clean_revision == Some(func.body().revision) {
            return;
        }
        // A branch on `not p` should test `p`, before `simplify` makes a second comparison for it.
        func.edit(simplify_control);
        let may_find_more = sweep(func);
        remove_dead_code(func);
        func.cache.clean_revision = (!may_find_more).then_some(func.body().revision);
    }
}

/// Says whether another may find more.
fn sweep(func: &mut PassContext<'_>) -> bool {
    let (constants, in_flight) = (func.analysis::<Constants>(), func.analysis::<InFlight>());
    let (mut simplify, mut number, mut may_find_more) = (simplifier(func), numberer(func), false);
    let is_there = |e: &Editor<'_>, node: Node| e.at(node).parent().is_some();
    let made_constant = |e: &Editor<'_>, node: Node| {
        let is_new = |&it: &Value| e.at(e.resolve(it)).home().is_none() && constants.of_value(it).is_none();
        e.at(node).outputs().iter().any(is_new)
    };
    func.edit(|e| {
        e.sweep(|e, step| {
            let is_gone = |e: &Editor<'_>| matches!(step, Step::EnterNode(node) if !is_there(e, node));
            // Copies come first, so that a literal keeps its spelling.
            propagate(e, step, &in_flight);
            if !is_gone(e) {
                fold(e, step, &constants, &in_flight);
            }
            match step {
                _ if is_gone(e) => {}
                Step::EnterNode(node) | Step::LeaveNode(node) if e.at(node).test().is_some() => {
                    simplify_branch(e, step);
                    may_find_more |= match step {
                        Step::EnterNode(_) => !is_there(e, node) && !e.at(node).outputs().is_empty(),
                        _ => can_simplify_loop(e, node),
                    };
                }
                Step::EnterNode(node) => match simplify(e, node) {
                    Some(left) => number(e, Step::EnterNode(left)),
                    None => may_find_more |= made_constant(e, node),
                },
                _ => number(e, step),
            }
        })
    });
    may_find_more
}

fn can_simplify_loop(e: &Editor<'_>, node: Node) -> bool {
    let Some(view) = e.at(node).as_loop() else { return false };
    only_region_run(e, node).is_some() || view.carried().any(|carried| is_invariant(e, carried))
}
