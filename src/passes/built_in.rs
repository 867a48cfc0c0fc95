//! The passes that can be asked for by name.

use super::Pass;

impl Pass {
    /// The passes that ptxt comes with.
    pub fn built_in() -> impl Iterator<Item = Self> {
        [
            Self::on_bodies("structurize", super::structurize)
                .with_help("Turn the graph of blocks into nested selects and loops"),
            Self::on_module("strip-debug", |module| Ok(super::strip_debug(module)))
                .with_help("Remove source locations and debug sections"),
            Self::on_module("forget-hints", |module| Ok(super::forget_hints(module)))
                .with_help("Forget the names and the layout of the input"),
            Self::on_module("remove-dead-globals", |module| Ok(super::remove_dead_globals(module)))
                .with_help("Remove the functions and variables that no export needs"),
            Self::on_bodies("remove-dead-code", super::remove_dead_code)
                .with_help("Remove the code, values and variables that no effect depends on"),
            Self::on_bodies("propagate-copies", super::propagate_copies)
                .with_help("Read values where they are made, not from copies"),
            Self::on_bodies("fold-constants", super::fold_constants)
                .with_help("Compute what is constant, through branches and loops"),
            Self::on_bodies("simplify", super::simplify)
                .with_help("Apply identities of integer and predicate arithmetic"),
            Self::on_bodies("number-values", super::number_values).with_help("Compute nothing twice"),
            Self::on_bodies("simplify-control", super::simplify_control)
                .with_help("Remove branches whose way is known, and loops that run once"),
            Self::on_bodies("convert-ifs", super::convert_ifs)
                .with_help("Turn small branches into `selp` and logic"),
            Self::on_bodies("rotate-loops", super::rotate_loops)
                .with_help("Move the test of a `while` loop to its end"),
            Self::on_module("hoist-invariants", |module| Ok(super::hoist_invariants(module)))
                .with_help("Compute before a loop what its rounds do not change"),
            Self::on_module("inline-calls", |module| Ok(super::inline_calls(module)))
                .with_help("Replace calls with their callees, where that pays"),
            Self::on_funcs("promote-slots", |cx, def| Ok(super::promote_slots(cx, def)))
                .with_help("Keep stack slots in registers"),
            Self::on_funcs("infer-spaces", |cx, def| Ok(super::infer_spaces(cx, def)))
                .with_help("Give generic accesses their state spaces"),
            Self::on_funcs("forward-loads", |cx, def| Ok(super::forward_loads(cx, def)))
                .with_help("Remove loads of what is already in a register"),
            Self::on_funcs("remove-dead-stores", |cx, def| Ok(super::remove_dead_stores(cx, def)))
                .with_help("Remove stores that nothing can read"),
            Self::on_funcs("merge-accesses", |cx, def| Ok(super::merge_accesses(cx, def)))
                .with_help("Merge neighbouring loads or stores into vectors"),
            Self::on_module("unroll-loops", |module| Ok(super::unroll_loops(module)))
                .with_help("Write out short loops whose trip count is known"),
            Self::on_funcs("remove-checks", |cx, def| Ok(super::remove_checks(cx, def)))
                .with_help("Remove the comparisons, clamps and masks that ranges decide"),
            Self::on_funcs("narrow-indices", |cx, def| Ok(super::narrow_indices(cx, def)))
                .with_help("Do 64-bit arithmetic in 32 bits where it fits"),
            Self::on_funcs("cheapen-division", |cx, def| Ok(super::cheapen_division(cx, def)))
                .with_help("Divide unsigned, in 32 bits or by multiplying, where ranges allow"),
            Self::on_funcs("share-offsets", |cx, def| Ok(super::share_offsets(cx, def)))
                .with_help("Reach neighbouring addresses from one, by offsets"),
            Self::on_funcs("reduce-strength", |cx, def| Ok(super::reduce_strength(cx, def)))
                .with_help("Turn 64-bit products of a loop's counter into sums"),
            Self::on_bodies("sink-increments", super::sink_increments)
                .with_help("Advance a loop's counter after its last read, which saves a move"),
            Self::on_bodies("clean-up", super::clean_up)
                .with_help("Repeat the cheap passes until they find nothing"),
            Self::on_funcs("lower-pointers", |cx, def| Ok(super::lower_pointers(cx, def)))
                .with_help("Make the base, offset and space of each address explicit"),
            Self::on_module("analyze-uses", |module| Ok(super::analyze_uses(module)))
                .with_help("Note how each parameter, variable and slot is accessed"),
            Self::on_bodies("lift-pointers", super::lift_pointers)
                .with_help("Turn explicit pointers back into plain addresses"),
        ]
        .into_iter()
    }
}
