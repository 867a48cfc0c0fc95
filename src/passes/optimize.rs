//! The default pipeline, `-O`.

use super::Pipeline;

const STAGES: &[&str] = &[
    "freeze-crowded",
    // Undo what a compiler leaves when it does not optimise.
    "clean-up, inline-calls, remove-dead-globals, promote-slots, clean-up, promote-slots, convert-ifs",
    "infer-spaces, rotate-loops, clean-up",
    // Decide what ranges decide. Unrolling makes the indices of arrays on the stack constant.
    "remove-checks, clean-up, unroll-loops, promote-slots",
    "narrow-indices, convert-ifs, clean-up, share-offsets, forward-loads, remove-dead-stores",
    // Ranges are hard to see through what division becomes, so that comes last.
    "cheapen-division, hoist-invariants, reduce-strength, merge-accesses, clean-up, sink-increments",
    "thaw",
];

impl Pipeline {
    /// The default optimisations, `-O`. The module computes what it did, bit for bit.
    pub fn optimizing() -> Self {
        STAGES.join(",").parse().expect("the passes are built in")
    }
}
