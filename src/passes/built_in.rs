//! The passes that can be asked for by name.

use super::{Pass, branches, inline, loops, memory, optimize, pointers, prune, scalar, structurize};
use crate::ir::{Changed, FuncDef};
use crate::{Context, Module};

impl Pass {
    /// The passes that ptxt comes with.
    pub fn built_in() -> impl Iterator<Item = Self> {
        [
            Self::on_bodies("structurize", structurize)
                .with_help("Turn the graph of blocks into nested selects and loops"),
            on_module("strip-debug", prune::strip_debug)
                .with_help("Remove source locations and debug sections"),
            on_module("forget-hints", prune::forget_hints)
                .with_help("Forget the names and the layout of the input"),
            on_module("remove-dead-globals", prune::remove_dead_globals)
                .with_help("Remove the functions and variables that no export needs"),
            Self::on_bodies("remove-dead-code", prune::remove_dead_code)
                .with_help("Remove the code, values and variables that no effect depends on"),
            Self::on_bodies("propagate-copies", scalar::propagate_copies)
                .with_help("Read values where they are made, not from copies"),
            Self::on_bodies("fold-constants", scalar::fold_constants)
                .with_help("Compute what is constant, through branches and loops"),
            Self::on_bodies("simplify", scalar::simplify)
                .with_help("Apply identities of integer and predicate arithmetic"),
            Self::on_bodies("number-values", scalar::number_values).with_help("Compute nothing twice"),
            Self::on_bodies("simplify-control", branches::simplify_control)
                .with_help("Remove branches whose way is known, and loops that run once"),
            Self::on_bodies("convert-ifs", branches::convert_ifs)
                .with_help("Turn small branches into `selp` and logic"),
            Self::on_bodies("rotate-loops", loops::rotate_loops)
                .with_help("Move the test of a `while` loop to its end"),
            on_module("hoist-invariants", loops::hoist_invariants)
                .with_help("Compute before a loop what its rounds do not change"),
            on_module("inline-calls", inline::inline_calls)
                .with_help("Replace calls with their callees, where that pays"),
            on_funcs("promote-slots", memory::promote_slots).with_help("Keep stack slots in registers"),
            on_funcs("infer-spaces", pointers::infer_spaces)
                .with_help("Give generic accesses their state spaces"),
            on_funcs("forward-loads", memory::forward_loads)
                .with_help("Remove loads of what is already in a register"),
            on_funcs("remove-dead-stores", memory::remove_dead_stores)
                .with_help("Remove stores that nothing can read"),
            on_funcs("merge-accesses", memory::merge_accesses)
                .with_help("Merge neighbouring loads or stores into vectors"),
            on_module("unroll-loops", loops::unroll_loops)
                .with_help("Write out short loops whose trip count is known"),
            on_funcs("remove-checks", scalar::remove_checks)
                .with_help("Remove the comparisons, clamps and masks that ranges decide"),
            on_funcs("narrow-indices", scalar::narrow_indices)
                .with_help("Do 64-bit arithmetic in 32 bits where it fits"),
            on_funcs("cheapen-division", scalar::cheapen_division)
                .with_help("Divide unsigned, in 32 bits or by multiplying, where ranges allow"),
            on_funcs("share-offsets", scalar::share_offsets)
                .with_help("Reach neighbouring addresses from one, by offsets"),
            on_funcs("reduce-strength", loops::reduce_strength)
                .with_help("Turn 64-bit products of a loop's counter into sums"),
            Self::on_bodies("sink-increments", loops::sink_increments)
                .with_help("Advance a loop's counter after its last read, which saves a move"),
            Self::on_bodies("clean-up", optimize::clean_up)
                .with_help("Repeat the cheap passes until they find nothing"),
            on_funcs("lower-pointers", pointers::lower_pointers)
                .with_help("Make the base, offset and space of each address explicit"),
            on_module("analyze-uses", pointers::analyze_uses)
                .with_help("Note how each parameter, variable and slot is accessed"),
            Self::on_bodies("lift-pointers", pointers::lift_pointers)
                .with_help("Turn explicit pointers back into plain addresses"),
        ]
        .into_iter()
        .map(Self::trusted)
    }
}

fn on_module(name: &str, run: fn(&mut Module) -> Changed) -> Pass {
    Pass::on_module(name, move |module| Ok(run(module)))
}

fn on_funcs(name: &str, run: fn(&Context, &mut FuncDef) -> Changed) -> Pass {
    Pass::on_funcs(name, move |cx, def| Ok(run(cx, def)))
}
