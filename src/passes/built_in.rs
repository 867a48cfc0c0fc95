//! The passes that can be asked for by name.

use super::pass::Needs;
use super::{Pass, PassContext, clean_up, edit, freeze, inline, prune, structurize};
use super::{branches::*, loops::*, memory::*, pointers::*, scalar::*, schedule::*};
use crate::Module;
use crate::ir::Changed;

impl Pass {
    /// The passes that ptxt comes with.
    pub fn built_in() -> impl Iterator<Item = Self> {
        [
            Self::on_bodies("structurize", structurize)
                .trusted(Needs::Nothing)
                .described(&[], "Turn the graph of blocks into nested selects and loops"),
            on_module("strip-debug", Module::strip_debug)
                .described(&[], "Remove source locations and debug sections"),
            on_module("forget-hints", Module::forget_hints)
                .described(&[], "Forget the names and the layout of the input"),
            on_module("remove-dead-globals", prune::remove_dead_globals)
                .described(&["globaldce"], "Remove the functions and variables that no export needs"),
            on_func("remove-dead-code", prune::remove_dead_code).trusted(Needs::Structure).described(
                &["dce", "adce"],
                "Remove the code, values and variables that no effect depends on",
            ),
            on_func("propagate-copies", propagate_copies::propagate_copies)
                .described(&["copy-prop"], "Read values where they are made, not from copies"),
            on_func("fold-constants", fold_constants::fold_constants)
                .described(&["sccp"], "Compute what is constant, through branches and loops"),
            on_func("simplify", simplify::simplify)
                .with_options(simplify::OPTIONS)
                .described(&["instcombine"], "Apply identities of integer and predicate arithmetic"),
            on_func("number-values", number_values::number_values)
                .with_options(number_values::OPTIONS)
                .described(&["gvn", "cse"], "Compute nothing twice"),
            on_func("simplify-control", |func| _ = func.edit(simplify_control::simplify_control))
                .described(&["simplifycfg"], "Remove branches whose way is known, and loops that run once"),
            on_func("convert-ifs", convert_ifs::convert_ifs)
                .with_options(convert_ifs::OPTIONS)
                .described(&["if-conversion"], "Turn small branches into `selp` and logic"),
            on_func("rotate-loops", rotate_loops::rotate_loops)
                .with_options(rotate_loops::OPTIONS)
                .described(&["loop-rotate"], "Move the test of a `while` loop to its end"),
            on_func("hoist-invariants", hoist_invariants::hoist_invariants)
                .with_options(hoist_invariants::OPTIONS)
                .described(&["licm"], "Compute before a loop what its iterations do not change"),
            Self::on_module_with_options("inline-calls", |module, options| {
                Ok(inline::inline_calls(module, options))
            })
            .trusted(Needs::Structure)
            .with_options(inline::OPTIONS)
            .described(&["inline"], "Replace calls with their callees, where that pays"),
            on_func("promote-slots", promote_slots::promote_slots)
                .with_options(promote_slots::OPTIONS)
                .described(&["mem2reg", "sroa"], "Keep stack slots in registers"),
            on_func("infer-spaces", infer_spaces::infer_spaces)
                .described(&["infer-address-spaces"], "Give generic accesses their state spaces"),
            on_func("forward-loads", forward_loads::forward_loads)
                .with_options(&[timeline::WINDOW])
                .described(&["load-elim"], "Remove loads of what is already in a register"),
            on_func("remove-dead-stores", remove_dead_stores::remove_dead_stores)
                .with_options(remove_dead_stores::OPTIONS)
                .described(&["dse"], "Remove stores that nothing can read"),
            on_func("merge-accesses", merge_accesses::merge_accesses)
                .with_options(merge_accesses::OPTIONS)
                .described(&["load-store-vectorizer"], "Merge neighbouring loads or stores into vectors"),
            on_func("unroll-loops", unroll_loops::unroll_loops)
                .with_options(unroll_loops::OPTIONS)
                .described(&["loop-unroll"], "Write out short loops whose trip count is known"),
            on_func("remove-checks", remove_checks::remove_checks)
                .described(&["vrp"], "Remove the comparisons, clamps and masks that ranges decide"),
            on_func("narrow-indices", narrow_indices::narrow_indices)
                .described(&[], "Do 64-bit arithmetic in 32 bits where it fits"),
            on_func("cheapen-division", cheapen_division::cheapen_division)
                .described(&[], "Divide unsigned, in 32 bits or by multiplying, where ranges allow"),
            on_func("share-offsets", share_offsets::share_offsets)
                .with_options(share_offsets::OPTIONS)
                .described(&["slsr"], "Reach neighbouring addresses from one, by offsets"),
            on_func("reduce-strength", reduce_strength::reduce_strength)
                .described(&["loop-reduce", "lsr"], "Turn 64-bit products of a loop's counter into sums"),
            on_func("sink-increments", sink_increments::sink_increments)
                .described(&[], "Advance a loop's counter after its last read, which saves a move"),
            on_func("clean-up", clean_up::clean_up)
                .with_options(clean_up::OPTIONS)
                .described(&["canonicalize"], "Repeat the cheap passes until they find nothing"),
            Self::on_module_with_options("freeze-crowded", |module, options| {
                Ok(freeze::freeze_crowded(module, options))
            })
            .trusted(Needs::Structure)
            .with_options(freeze::OPTIONS)
            .described(&[], "Keep the optimiser off functions in which a change could add spills"),
            on_module("thaw", freeze::thaw).described(&[], "Let the optimiser change frozen functions again"),
            Self::new("unroll-partially", unroll_partially::unroll_partially)
                .with_options(unroll_partially::OPTIONS)
                .described(&[], "Do several iterations of a counted loop at a time"),
            Self::on_kernels("coarsen-threads", coarsen_threads::coarsen_threads)
                .with_options(&[coarsen_threads::FACTOR])
                .described(&[], "Give each thread the work of several; changes the launch"),
            Self::on_kernels("coarsen-blocks", serialize_blocks::coarsen_blocks)
                .with_options(&[serialize_blocks::FACTOR])
                .described(&[], "Give each block the work of several; changes the launch"),
            Self::on_kernels("persist-blocks", serialize_blocks::persist_blocks)
                .with_options(&[serialize_blocks::BLOCKS])
                .described(&[], "Run any grid on a fixed number of blocks; changes the launch"),
            Self::adding_kernel("fuse-kernels", fuse_kernels::fuse_kernels)
                .with_options(&fuse_kernels::KERNELS)
                .described(&[], "Add a kernel that runs two side by side"),
            Self::on_kernels("fence-accesses", fence_accesses::fence_accesses)
                .described(&[], "Keep global accesses inside a partition; changes the launch"),
            on_func("lower-pointers", lower_pointers::lower_pointers)
                .described(&[], "Make the base, offset and space of each address explicit"),
            on_module("analyze-uses", analyze_uses::analyze_uses)
                .described(&[], "Note how each parameter, variable and slot is accessed"),
            on_func("lift-pointers", lift_pointers::lift_pointers)
                .trusted(Needs::Nothing)
                .described(&[], "Turn explicit pointers back into plain addresses"),
        ]
        .into_iter()
        .chain(edit::passes::all())
    }

    fn described(mut self, aliases: &'static [&'static str], help: &str) -> Self {
        self.aliases = aliases;
        self.with_help(help)
    }
}

fn on_module(name: &str, run: fn(&mut Module) -> Changed) -> Pass {
    Pass::on_module(name, move |module| Ok(run(module))).trusted(Needs::Nothing)
}

fn on_func(name: &str, run: fn(&mut PassContext<'_>)) -> Pass {
    let infallible = move |func: &mut PassContext<'_>| {
        run(func);
        Ok(())
    };
    Pass::new(name, infallible).trusted(Needs::Waits)
}
