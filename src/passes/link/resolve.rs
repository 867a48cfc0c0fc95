//! Makes the imports and exports that share a name one symbol.
//!
//! Invariant: on an error the module is as it was. Linear in the size of the module, apart from the liveness of
//! `.weak` functions that compete.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::agreement::{Agreement, size_bytes};
use crate::analysis::{CallGraph, RegisterPressure};
use crate::flow::Graph;
use crate::ir::{Changed, Func, Initializer, Item, Symbol, demangle};
use crate::isa::{Linkage, StateSpace};
use crate::{Diagnostic, DiagnosticKind, Error, Module};

/// The system calls that ptxas and the driver supply.
const PROVIDED_NAMES: [&str; 6] = ["vprintf", "vfprintf", "malloc", "free", "__assertfail", "__profile"];
const PROVIDED_PREFIX: &str = "__cuda_syscall";

/// Binds each import to the export of its name, and removes the definitions that give way to another.
///
/// As in nvlink, `.visible` or an initialised `.common` wins over `.weak`, and that over the largest other `.common`. Of
/// `.weak` variables the first wins; of `.weak` functions the one with the fewest registers, then the latest target, then
/// the first. Imports that nothing defines become one import. A variable gets the greatest alignment that any of its
/// declarations has.
///
/// # Errors
/// One for each name that has two definitions of the first kind, or whose declarations do not match. After [`merge`](super::merge()),
/// it names both places.
pub fn resolve_imports(module: &mut Module) -> Result<Changed, Error> {
    let mut namesakes = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
    for symbol in module.symbols().filter(|&symbol| module.linkage(symbol) != Linkage::Internal) {
        namesakes.entry(module.name(symbol)).or_default().push(symbol);
    }
    let agreement = Agreement::new(module);
    let registers = weak_registers(module, namesakes.values());
    let (mut replacements, mut errors) = (FxHashMap::default(), Vec::new());
    for symbols in namesakes.values().filter(|symbols| symbols.len() > 1) {
        let strength = |&&symbol: &&Symbol| Strength::of(module, symbol, &registers);
        let chosen = *symbols.iter().rev().max_by_key(strength).expect("there are several");
        let others = symbols.iter().copied().filter(|&other| other != chosen);
        // An import may have been written against any of the `.common` variables that become the chosen one.
        let common_sizes: FxHashSet<_> = (symbols.iter().filter_map(|symbol| symbol.as_var()))
            .filter(|&var| module.var(var).linkage == Linkage::Common)
            .filter_map(|var| size_bytes(module.var(var)))
            .collect();
        errors.extend(
            others.clone().find_map(|other| conflict(module, &agreement, chosen, other, &common_sizes)),
        );
        replacements.extend(others.map(|other| (other, chosen)));
    }
    if !errors.is_empty() {
        return Err(Error::in_text(errors, ""));
    }
    bind(module, &replacements);
    if replacements.keys().any(|symbol| symbol.as_var().is_some()) {
        put_vars_first(module);
    }
    Ok((!replacements.is_empty()).into())
}

/// Puts each value in the place of its key. A variable gets the greater alignment of the two.
pub(super) fn bind(module: &mut Module, replacements: &FxHashMap<Symbol, Symbol>) {
    for pair in replacements {
        if let (&Symbol::Var(other), &Symbol::Var(chosen)) = pair {
            let needed = module.var(other).ty.alignment_bytes();
            if needed > module.var(chosen).ty.alignment_bytes() {
                module.var_mut(chosen).ty.align_bytes = Some(needed);
            }
        }
    }
    module.replace_symbols(replacements);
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
    let ordered = order[1..].iter().rev().map(|&vertex| vars[vertex as usize - 1]);
    module.items.splice(..0, ordered.map(Symbol::Var).map(Item::Define));
}

/// Of the symbols with one name, the greatest is kept.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Import {
        size_bytes: Option<u64>,
    },
    /// A `.common` without an initialiser, which only asks for room.
    Tentative {
        size_bytes: Option<u64>,
    },
    Weak {
        registers: Reverse<u32>,
        arch_number: u16,
    },
    Strong,
}

impl Strength {
    fn of(module: &Module, symbol: Symbol, registers: &FxHashMap<Func, u32>) -> Self {
        let size_bytes = symbol.as_var().and_then(|var| size_bytes(module.var(var)));
        match module.linkage(symbol) {
            _ if is_strong(module, symbol) => Self::Strong,
            Linkage::Weak => {
                let used = symbol.as_func().and_then(|func| registers.get(&func));
                let arch_number = used.and(module.places.get(&symbol)).map_or(0, |(_, arch)| arch.number());
                Self::Weak { registers: Reverse(used.copied().unwrap_or(0)), arch_number }
            }
            Linkage::Common => Self::Tentative { size_bytes },
            _ => Self::Import { size_bytes },
        }
    }
}

/// Whether it is a definition that gives way to no other.
fn is_strong(module: &Module, symbol: Symbol) -> bool {
    match module.linkage(symbol) {
        Linkage::Common => symbol.as_var().is_some_and(|var| module.var(var).initializer.is_some()),
        linkage => linkage == Linkage::Visible,
    }
}

/// An estimate of the registers of each `.weak` function that has a `.weak` rival.
fn weak_registers<'a>(
    module: &Module,
    namesakes: impl Iterator<Item = &'a Vec<Symbol>>,
) -> FxHashMap<Func, u32> {
    /// What fits in the registers that a call may overwrite anyway costs nothing, so small functions tie.
    const FREE_OF_COST: u32 = 20;
    let weak = |symbols: &Vec<Symbol>| {
        let funcs = symbols.iter().filter_map(|symbol| symbol.as_func());
        funcs.filter(|&func| module.func(func).linkage == Linkage::Weak).collect::<Vec<_>>()
    };
    let rivals: Vec<_> = namesakes.map(weak).filter(|funcs| funcs.len() > 1).flatten().collect();
    if rivals.is_empty() {
        return FxHashMap::default();
    }
    let pressures = RegisterPressure::of_each(module, &rivals);
    rivals.into_iter().zip(pressures.iter().map(|it| it.estimated_registers().max(FREE_OF_COST))).collect()
}

fn conflict(
    module: &Module,
    agreement: &Agreement<'_>,
    chosen: Symbol,
    other: Symbol,
    common_sizes: &FxHashSet<u64>,
) -> Option<Diagnostic> {
    let (name, [here, there]) = (quoted(module, chosen), [chosen, other].map(|symbol| at(module, symbol)));
    if is_strong(module, other) {
        let places =
            if here.is_empty() || there.is_empty() { String::new() } else { format!(":{here} and{there}") };
        let error = Diagnostic::error(DiagnosticKind::Name, format!("{name} is defined twice{places}"));
        let help = match [chosen, other].map(|symbol| module.linkage(symbol)).contains(&Linkage::Common) {
            true => {
                "a `.common` variable with an initialiser counts as `.visible`; leave out that initialiser"
            }
            false => "make one of them `.weak`, or private by leaving out `.visible`",
        };
        return Some(error.with_help(help));
    }
    let [first, second] = agreement.difference(chosen, other, common_sizes)?;
    Some(Diagnostic::error(DiagnosticKind::Type, format!("{name} {first}{here}, but {second}{there}")))
}

pub(super) fn quoted(module: &Module, symbol: Symbol) -> String {
    let name = &module.cx[module.name(symbol)];
    demangle(name).map_or_else(|| format!("`{name}`"), |demangled| format!("`{name}` (`{demangled}`)"))
}

fn at(module: &Module, symbol: Symbol) -> String {
    module.places.get(&symbol).map_or(String::new(), |(place, _)| format!(" at {place}"))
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
        Some(Diagnostic::warning(DiagnosticKind::Name, message).with_help(help))
    };
    crate::error::first_of_each_severity(missing.into_iter().filter_map(warn).collect())
}
