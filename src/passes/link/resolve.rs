//! Makes the imports and exports that share a name one symbol.
//!
//! Invariant: on an error the module is as it was. Linear in the size of the module.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::agreement::{Agreement, size_bytes};
use crate::analysis::CallGraph;
use crate::flow::Graph;
use crate::ir::{Changed, Initializer, Item, Symbol, demangle};
use crate::isa::{Linkage, StateSpace};
use crate::{Diagnostic, DiagnosticKind, Error, Module, Severity};

/// The system calls that ptxas and the driver supply.
const PROVIDED_NAMES: [&str; 6] = ["vprintf", "vfprintf", "malloc", "free", "__assertfail", "__profile"];
const PROVIDED_PREFIX: &str = "__cuda_syscall";

/// Binds each import to the export of its name, and removes the definitions that give way to another.
///
/// `.visible` wins over the largest `.common`, and that over the first `.weak`. Imports that nothing defines become one
/// import. A variable gets the greatest alignment that any of its declarations has.
///
/// # Errors
/// One for each name that is defined `.visible` twice, or whose declarations do not match. After [`merge`](super::merge()),
/// it names both places.
pub fn resolve_imports(module: &mut Module) -> Result<Changed, Error> {
    let mut namesakes = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
    for symbol in module.symbols().filter(|&symbol| module.linkage(symbol) != Linkage::Internal) {
        namesakes.entry(module.name(symbol)).or_default().push(symbol);
    }
    let agreement = Agreement::new(module);
    let (mut replacements, mut errors) = (FxHashMap::default(), Vec::new());
    for symbols in namesakes.values().filter(|symbols| symbols.len() > 1) {
        let chosen =
            *symbols.iter().rev().max_by_key(|&&symbol| strength(module, symbol)).expect("there are several");
        let others = symbols.iter().copied().filter(|&other| other != chosen);
        errors.extend(others.clone().find_map(|other| conflict(module, &agreement, chosen, other)));
        replacements.extend(others.map(|other| (other, chosen)));
    }
    if !errors.is_empty() {
        return Err(Error::in_text(errors, ""));
    }
    for pair in &replacements {
        if let (&Symbol::Var(other), &Symbol::Var(chosen)) = pair {
            let needed = module.var(other).ty.alignment_bytes();
            if needed > module.var(chosen).ty.alignment_bytes() {
                module.var_mut(chosen).ty.align_bytes = Some(needed);
            }
        }
    }
    module.replace_symbols(&replacements);
    if replacements.keys().any(|symbol| symbol.as_var().is_some()) {
        put_vars_first(module);
    }
    Ok((!replacements.is_empty()).into())
}

/// Each after those whose addresses it holds. One that came later would be declared `.extern` ahead, and ptxas warns of that.
fn put_vars_first(module: &mut Module) {
    let vars: IndexSet<_, FxBuildHasher> = module.vars().map(|(var, _)| var).collect();
    let mut edges = Vec::new();
    for (index, &var) in vars.iter().enumerate().rev() {
        let held = module.var(var).initializer.iter().flat_map(Initializer::symbols);
        let held = held.filter_map(|symbol| vars.get_index_of(&symbol.as_var()?));
        edges.push((0, 1 + index as u32));
        edges.extend(held.map(|other| (1 + index as u32, 1 + other as u32)));
    }
    let order = Graph::new(1 + vars.len(), &edges).reverse_postorder;
    module.items.retain(|item| match item {
        Item::Define(symbol) => symbol.as_var().is_none(),
        Item::Declare(again) => again.symbol.as_var().is_none(),
        _ => true,
    });
    module.items.splice(
        ..0,
        order[1..].iter().rev().map(|&vertex| Item::Define(Symbol::Var(vars[vertex as usize - 1]))),
    );
}

fn strength(module: &Module, symbol: Symbol) -> (u8, Option<u64>) {
    let size = if let Symbol::Var(var) = symbol { size_bytes(module.var(var)) } else { None };
    match module.linkage(symbol) {
        Linkage::Visible => (3, None),
        Linkage::Common => (2, size),
        Linkage::Weak => (1, None),
        Linkage::Extern | Linkage::Internal => (0, size),
    }
}

fn conflict(module: &Module, agreement: &Agreement<'_>, chosen: Symbol, other: Symbol) -> Option<Diagnostic> {
    let (name, [here, there]) = (quoted(module, chosen), [chosen, other].map(|symbol| at(module, symbol)));
    if module.linkage(other) == Linkage::Visible {
        let places =
            if here.is_empty() || there.is_empty() { String::new() } else { format!(":{here} and{there}") };
        let error = Diagnostic::error(DiagnosticKind::Name, format!("{name} is defined twice{places}"));
        return Some(error.with_help("make one of them `.weak`, or private by leaving out `.visible`"));
    }
    let [first, second] = agreement.difference(chosen, other)?;
    Some(Diagnostic::error(DiagnosticKind::Type, format!("{name} {first}{here}, but {second}{there}")))
}

fn quoted(module: &Module, symbol: Symbol) -> String {
    let name = &module.cx[module.name(symbol)];
    demangle(name).map_or_else(|| format!("`{name}`"), |demangled| format!("`{name}` (`{demangled}`)"))
}

fn at(module: &Module, symbol: Symbol) -> String {
    module.places.get(&symbol).map_or(String::new(), |place| format!(" at {place}"))
}

/// A warning for each import that is used, and that neither the driver nor the launch provides.
///
/// A module without any can be assembled on its own.
pub fn missing_imports(module: &Module) -> Vec<Diagnostic> {
    let is_provided = |symbol| match symbol {
        Symbol::Func(func) => {
            let name = &module.cx[module.func(func).name];
            PROVIDED_NAMES.contains(&name) || name.starts_with(PROVIDED_PREFIX)
        }
        Symbol::Var(var) => {
            module.var(var).ty.space == StateSpace::Shared && size_bytes(module.var(var)).is_none()
        }
    };
    let missing: Vec<_> = module.imports().filter(|&symbol| !is_provided(symbol)).collect();
    if missing.is_empty() {
        return Vec::new();
    }
    let defined = module.symbols().filter(|&symbol| module.linkage(symbol) != Linkage::Extern);
    let needed = CallGraph::of(module).reachable_from(defined);
    let warn = |symbol| {
        let user = quoted(module, needed.path_to(symbol)?.last()?.from);
        let message =
            format!("{} is imported{}, and no module defines it", quoted(module, symbol), at(module, symbol));
        let help = format!("{user} needs it; add its module, or assemble with `ptxas -c` and link later");
        Some(
            Diagnostic::error(DiagnosticKind::Name, message).with_help(help).with_severity(Severity::Warning),
        )
    };
    crate::error::first_of_each_severity(missing.into_iter().filter_map(warn).collect())
}
