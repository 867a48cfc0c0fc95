//! Cuts a module down to some of its symbols, and all that those need.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::is_kernel;
use super::lines::keep_only_lines;
use crate::analysis::CallGraph;
use crate::ir::{Changed, Initializer, NamePattern, Symbol, Var};
use crate::isa::Linkage;
use crate::passes::prune::{is_known_to_host, keep_only_needed};
use crate::{Error, Module};

/// Makes `roots` the only exports: what they need becomes private, and all else goes, kernels and variables included.
///
/// The host can still look up what stays. In a merged module, resolve the imports first.
pub fn minimize_exports(module: &mut Module, roots: &[Symbol]) -> Changed {
    let mut changed = keep_only_needed(module, roots.iter().copied());
    if changed == Changed::Yes {
        keep_only_lines(module);
    }
    let mut kept: FxHashSet<_> = roots.iter().copied().collect();
    // Variables that hold each other's addresses have to be declared ahead, and a private one cannot be.
    let held = |var: Var| {
        let symbols = module.var(var).initializer.iter().flat_map(Initializer::symbols);
        symbols.filter_map(Symbol::as_var).filter(move |&other| other != var)
    };
    let holders: FxHashSet<_> =
        module.vars().map(|(var, _)| var).filter(|&var| held(var).next().is_some()).collect();
    kept.extend(
        holders.iter().flat_map(|&var| held(var)).filter(|var| holders.contains(var)).map(Symbol::Var),
    );
    // The driver launches a kernel that another one names, so it has to go on seeing it.
    for symbol in module.exports().filter(|&it| !kept.contains(&it) && !is_kernel(module, it)).collect_vec() {
        module.set_linkage(symbol, Linkage::Internal);
        changed = Changed::Yes;
    }
    // ptxas drops a private function that nothing needs, though it was asked for.
    let stays =
        |&symbol: &Symbol| module.linkage(symbol) != Linkage::Internal || is_known_to_host(module, symbol);
    let needed = CallGraph::of(module).reachable_from(module.symbols().filter(stays));
    for &root in roots.iter().filter(|&&root| root.as_func().is_some() && !needed.contains(root)) {
        module.set_linkage(root, Linkage::Visible);
        changed = Changed::Yes;
    }
    changed
}

/// Leaves only the kernels that `patterns` pick, and all that those need, with their linkage as it was.
///
/// A pattern that fits no kernel picks device functions, which are made `.visible` so that ptxas keeps them.
///
/// # Errors
/// If a pattern picks nothing that the module defines. The module is then as it was.
pub fn extract(module: &mut Module, patterns: &[NamePattern]) -> Result<(), Error> {
    let defined = module.funcs().filter(|(_, def)| def.linkage != Linkage::Extern);
    let defined: Vec<_> =
        defined.map(|(func, def)| (Symbol::Func(func), def.kind, &module.cx[def.name])).collect();
    let roots = NamePattern::pick_kernels_first(patterns, &defined)?;
    for &root in &roots {
        if module.linkage(root) == Linkage::Internal && !is_kernel(module, root) {
            module.set_linkage(root, Linkage::Visible);
        }
    }
    keep_only_needed(module, roots);
    keep_only_lines(module);
    Ok(())
}
