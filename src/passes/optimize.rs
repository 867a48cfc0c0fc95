//! The default pipeline, `-O`.

use super::branches::simplify_control::simplify_control;
use super::prune::remove_dead_code;
use super::scalar::{fold_constants::fold_constants, number_values::number_values};
use super::scalar::{propagate_copies::propagate_copies, simplify::simplify};
use super::{PassContext, PassOption, Pipeline};

const ROUNDS: PassOption = PassOption::new("rounds", 4, "The most times that each of its passes runs");
pub(super) const OPTIONS: &[PassOption] = &[ROUNDS];

/// Runs the cheap passes that only ever remove work, until they find no more.
pub(super) fn clean_up(func: &mut PassContext<'_>) {
    const PASSES: [fn(&mut PassContext<'_>); 6] = [
        propagate_copies,
        fold_constants,
        |func| _ = func.edit(simplify_control),
        simplify,
        number_values,
        remove_dead_code,
    ];
    if func.cache.clean_revision == Some(func.body().revision) {
        return;
    }

    // How many passes in a row have found nothing.
    let mut idle = 0;
    for pass in PASSES.iter().cycle().take(func.option(ROUNDS) * PASSES.len()) {
        let revision = func.body().revision;
        pass(func);
        idle = if func.body().revision == revision { idle + 1 } else { 0 };
        if idle == PASSES.len() {
            func.cache.clean_revision = Some(revision);
            return;
        }
    }
}

const STAGES: &[&str] = &[
    // Undo what a compiler leaves when it does not optimise.
    "clean-up, inline-calls, remove-dead-globals, promote-slots, clean-up, promote-slots, convert-ifs",
    "infer-spaces, rotate-loops, clean-up",
    // Decide what ranges decide. Unrolling makes the indices of arrays on the stack constant.
    "remove-checks, clean-up, unroll-loops, promote-slots",
    "narrow-indices, convert-ifs, clean-up, share-offsets, forward-loads, remove-dead-stores",
    // Ranges are hard to see through what division becomes, so that comes last.
    "cheapen-division, hoist-invariants, reduce-strength, merge-accesses, clean-up, sink-increments",
];

impl Pipeline {
    /// The default optimisations, `-O`. The module computes what it did, bit for bit.
    pub fn optimizing() -> Self {
        STAGES.join(",").parse().expect("the passes are built in")
    }
}
