//! Aggressive dead code elimination (DCE): removes the instructions, selects, phis and variables that no effect depends on.
//!
//! Invariant: a node with an effect stays, read or not. Opaque instructions have every effect. A loop stays even when
//! empty, because it may never end. Everything is dead until it is shown to be needed, so dead cycles go too. Linear.

use rustc_hash::FxHashSet;

use crate::analysis::LiveCode;
use crate::ir::{Initializer, Step, Symbol};
use crate::passes::PassContext;

/// Removes the code and the variables of a function that nothing needs.
pub(crate) fn remove_dead_code(func: &mut PassContext<'_>) {
    let (cx, live) = (func.cx(), func.analysis::<LiveCode>());
    func.edit(|e| {
        e.sweep(|e, step| match step {
            Step::EnterNode(node) if live.is_live_node(node) => {
                e.retain_phis(node, |_, phi| live.is_live_value(phi))
            }
            Step::EnterNode(node) => {
                e.skip(node);
                e.remove(node);
            }
            _ => {}
        });
        let initial = e.vars().filter_map(|(_, def)| def.initializer()).flat_map(Initializer::symbols);
        let named = e.constants.values().filter(|&&value| live.is_live_value(value));
        let used: FxHashSet<_> =
            named.filter_map(|&value| e.at(value).as_var(cx)).map(Symbol::Var).chain(initial).collect();
        e.retain_vars(|var| used.contains(&Symbol::Var(var)));
    });
}
