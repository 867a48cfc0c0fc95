//! The default pipeline, `-O`.

use super::branches::simplify_control;
use super::prune::remove_dead_code;
use super::scalar::{fold_constants, number_values, propagate_copies, simplify};
use super::{Pass, Pipeline};
use crate::Context;
use crate::ir::{Changed, FuncBody};

/// Each round opens the way for the next only as deep as code is nested, and later rounds find little.
const MOST_ROUNDS: usize = 4;

/// Runs the cheap passes that only ever remove work, until they find no more.
pub(crate) fn clean_up(cx: &Context, body: &mut FuncBody) -> Changed {
    const PASSES: [fn(&Context, &mut FuncBody) -> Changed; 6] =
        [propagate_copies, fold_constants, simplify_control, simplify, number_values, remove_dead_code];
    let mut changed = Changed::No;
    // How many passes in a row have found nothing.
    let mut idle = 0;
    for pass in PASSES.iter().cycle().take(MOST_ROUNDS * PASSES.len()) {
        if body.hints.is_clean {
            break;
        }
        match pass(cx, body) {
            Changed::Yes => (changed, idle) = (Changed::Yes, 0),
            Changed::No => idle += 1,
        }
        body.hints.is_clean = idle == PASSES.len();
    }
    changed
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
        let names = STAGES.iter().flat_map(|stage| stage.split(", "));
        names.map(|name| name.parse::<Pass>().expect("the pass is built in")).collect()
    }
}
