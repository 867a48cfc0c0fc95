//! Removes the functions and variables that nothing can get at.
//!
//! Invariant: whatever another module can import, or the host can look up by name, stays. No body changes.

use crate::Module;
use crate::analysis::CallGraph;
use crate::ir::{Changed, Symbol};
use crate::isa::{FuncKind, Linkage, StateSpace};

/// Removes the private symbols and the imports that no export, kernel or variable of the host's needs.
///
/// The host can look up even a private `.global` or `.const` variable, so those stay, as they do in ptxas.
/// [`minimize_exports`](crate::passes::link::minimize_exports) removes them too.
pub(crate) fn remove_dead_globals(module: &mut Module) -> Changed {
    let is_root = |&symbol: &Symbol| match module.linkage(symbol) {
        Linkage::Extern => false,
        Linkage::Internal => is_known_to_host(module, symbol),
        _ => true,
    };
    let roots: Vec<_> = module.symbols().filter(is_root).collect();
    keep_only_needed(module, roots)
}

/// Whether the host can look it up by name, even if it is private.
pub(crate) fn is_known_to_host(module: &Module, symbol: Symbol) -> bool {
    match symbol {
        Symbol::Func(func) => module.func(func).kind() == FuncKind::Kernel,
        Symbol::Var(var) => {
            matches!(module.var(var).ty().space, StateSpace::Global | StateSpace::Const | StateSpace::Tex)
        }
    }
}

/// Removes every symbol that `roots` do not need.
pub(crate) fn keep_only_needed(module: &mut Module, roots: impl IntoIterator<Item = Symbol>) -> Changed {
    let needed = CallGraph::of(module).reachable_from(roots);
    let dead: Vec<_> = module.symbols().filter(|&symbol| !needed.contains(symbol)).collect();
    dead.iter().for_each(|&symbol| module.remove(symbol));
    (!dead.is_empty()).into()
}
