//! Compares two modules by what they mean.
//!
//! Each is put in a [normal form](normal), and two symbols of one name are the same if they then have the same
//! [words]. That is exact, in O(n log n). Only what differs is [lined up](align) for showing, and [reported](report).

mod align;
mod joins;
mod normal;
mod report;
mod selectors;
mod spelling;
mod words;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::analysis::{CallGraph, SourceLine, SourceLines};
use crate::ir::{Func, Item, NamePattern, Node, Symbol};
use crate::print::{Document, Pairing, Plan};
use crate::{Diagnostic, Error, Module, Source, parallel};

/// How two modules differ. Its `Display` shows each change among the code that encloses it, and then a
/// [summary](Diff::summary).
#[derive(Clone, Debug)]
pub struct Diff {
    names: [String; 2],
    /// What differs, and the bare declarations of what that names.
    modules: [Module; 2],
    pairing: Pairing,
    /// Kept apart, since the normal form has no debug information.
    source_lines: [FxHashMap<(Func, Node), SourceLine>; 2],
    has_header_changed: bool,
    changes: Vec<Change>,
    unchanged_count: usize,
}

#[derive(Clone, Debug)]
struct Change {
    name: String,
    kind: SymbolChange,
    /// In the old module and in the new.
    symbols: [Option<Symbol>; 2],
}

/// What has become of a function or a variable.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SymbolChange {
    /// Only the old module has it.
    Removed,
    /// Only the new module has it.
    Added,
    /// Both have it, with another declaration, initialiser or body.
    Modified,
}

/// Compares two modules, each with the name to show for it. They need not share a context.
///
/// It is blind to the names of registers, labels, parameters and local variables, to the order of declarations and of
/// modifiers, to plain `mov`s, to types that give only a width, to debug information, and to unreachable code. With
/// `patterns`, it compares only the functions that those pick and what they need.
///
/// ```
/// let lower = |body: &str| {
///     let text = format!(".version 8.0 .target sm_80 .func (.reg .b32 out) f(.reg .b32 in) {{ {body} }}");
///     ptxt::Module::lower_from_ptx(Default::default(), &text)
/// };
/// let old = lower(".reg .b32 a; add.s32 a, in, 1; neg.s32 out, a;")?;
/// let renamed = lower("add.s32 out, in, 1; neg.s32 out, out;")?;
/// let changed = lower("add.s32 out, in, 2; neg.s32 out, out;")?;
/// assert!(ptxt::tools::diff(("old", old.clone()), ("new", renamed), &[])?.is_empty());
/// assert!(ptxt::tools::diff(("old", old), ("new", changed), &[])?.to_string().contains("a: b32 = add.s32 in, 2"));
/// # Ok::<(), ptxt::Error>(())
/// ```
///
/// # Errors
/// If a pattern picks no function of either module.
pub fn diff(old: (&str, Module), new: (&str, Module), patterns: &[NamePattern]) -> Result<Diff, Error> {
    let (names, mut modules) = ([old.0, new.0].map(str::to_owned), [old.1, new.1]);
    if !patterns.is_empty() {
        keep_picked(&mut modules, patterns)?;
    }
    let source_lines = modules.each_ref().map(source_lines);
    modules.iter_mut().for_each(normal::normalize);
    let contexts = modules.each_ref().map(|module| module.cx.clone());
    let mut namesakes = IndexMap::<&str, [Option<Symbol>; 2], FxBuildHasher>::default();
    for (side, module) in modules.iter().enumerate() {
        module.symbols().for_each(|symbol| {
            namesakes.entry(&contexts[side][module.name(symbol)]).or_default()[side] = Some(symbol)
        });
    }
    let size = |pair: &[Option<Symbol>; 2]| {
        let func = pair[0].and_then(Symbol::as_func);
        func.and_then(|func| modules[0].func(func).body()).map_or(0, |body| body.nodes.len())
    };
    let words = |side: usize, symbol| words::words_of(&modules[side], symbol);
    let compare = |(): &mut (), pair: [Option<Symbol>; 2]| match pair {
        [Some(old), Some(new)] => (words(0, old) != words(1, new)).then_some(SymbolChange::Modified),
        [Some(_), None] => Some(SymbolChange::Removed),
        [None, _] => Some(SymbolChange::Added),
    };
    let verdicts = parallel::map(namesakes.values().copied().collect(), size, || (), compare);

    let mut pairing = Pairing::default();
    for (&pair, verdict) in namesakes.values().zip(&verdicts) {
        // Of what is the same, only the declaration is shown.
        for (module, symbol) in modules.iter_mut().zip(pair).filter(|_| verdict.is_none()) {
            match symbol.expect("both sides have it") {
                Symbol::Func(func) => module.func_mut(func).body = None,
                Symbol::Var(var) => module.var_mut(var).initializer = None,
            }
        }
        match pair {
            [Some(Symbol::Func(old)), Some(Symbol::Func(new))] => {
                pairing.pair(old, new, align::align(&mut modules, [old, new]));
            }
            [Some(Symbol::Var(old)), Some(Symbol::Var(new))] => {
                let [old_module, new_module] = &mut modules;
                spelling::adopt_type(&old_module.var(old).ty, new_module.var_mut(new));
            }
            _ => {}
        }
    }
    for (side, module) in modules.iter_mut().enumerate() {
        module.items.retain(|item| !matches!(item, Item::Define(_)));
        module.items.extend(namesakes.values().filter_map(|pair| pair[side]).map(Item::Define));
    }
    let changes = namesakes.iter().zip(verdicts);
    let changes: Vec<_> = changes
        .filter_map(|((&name, &symbols), kind)| Some(Change { name: name.to_owned(), kind: kind?, symbols }))
        .collect();
    let unchanged_count = namesakes.len() - changes.len();
    keep_on_both_sides(&mut modules, changes.iter().map(|change| change.name.as_str()));
    let has_header_changed = words::header_of(&modules[0]) != words::header_of(&modules[1]);
    Ok(Diff { names, modules, pairing, source_lines, has_header_changed, changes, unchanged_count })
}

fn source_lines(module: &Module) -> FxHashMap<(Func, Node), SourceLine> {
    let (lines, mut found) = (SourceLines::of(module), FxHashMap::default());
    for (func, def) in module.funcs() {
        let nodes = def.body().into_iter().flat_map(|body| body.nodes());
        found.extend(nodes.filter_map(|node| Some(((func, node.handle()), lines.line(node.loc())?))));
    }
    found
}

fn keep_picked(modules: &mut [Module; 2], patterns: &[NamePattern]) -> Result<(), Diagnostic> {
    let contexts = modules.each_ref().map(|module| module.cx.clone());
    let names =
        modules.iter().zip(&contexts).flat_map(|(module, cx)| module.funcs().map(|(_, def)| &cx[def.name]));
    let picked = NamePattern::pick(patterns, "function", names.map(|name| (name, name)))?;
    keep_on_both_sides(modules, picked);
    Ok(())
}

/// Leaves the symbols with these names, and what either module needs for them: a symbol is not to seem added or removed
/// because only one side uses it.
fn keep_on_both_sides<'a>(modules: &mut [Module; 2], names: impl IntoIterator<Item = &'a str>) {
    let contexts = modules.each_ref().map(|module| module.cx.clone());
    let sides = [0, 1].map(|side| {
        let module = &modules[side];
        let by_name: FxHashMap<_, _> =
            module.symbols().map(|symbol| (&contexts[side][module.name(symbol)], symbol)).collect();
        (by_name, CallGraph::of(module))
    });
    let mut kept: IndexSet<&str, FxBuildHasher> = names.into_iter().map(|name| -> &str { name }).collect();
    let mut next = 0;
    while let Some(&name) = kept.get_index(next) {
        next += 1;
        for (side, (by_name, graph)) in sides.iter().enumerate() {
            let needed = by_name.get(name).into_iter().flat_map(|&symbol| graph.references(symbol));
            kept.extend(needed.map(|found| &contexts[side][modules[side].name(found.to)]));
        }
    }
    for (module, (by_name, _)) in modules.iter_mut().zip(&sides) {
        let unneeded = by_name.iter().filter(|(name, _)| !kept.contains(**name));
        unneeded.for_each(|(_, &symbol)| module.remove(symbol));
    }
}

impl Diff {
    /// Whether the two mean the same.
    pub fn is_empty(&self) -> bool {
        !self.has_header_changed && self.changes.is_empty()
    }

    /// The name of each symbol that differs: those of the old module in its order, and then the added ones.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = (&str, SymbolChange)> {
        self.changes.iter().map(|change| (change.name.as_str(), change.kind))
    }

    /// The functions that differ, whole and side by side, for a page.
    pub fn document(&self) -> Document<'_> {
        self.plan().pretty_print()
    }

    /// As [`Diff::document`], with the texts that the two were lowered from, and the numbers of their lines.
    pub fn document_with_ptx<'a>(&'a self, old: &'a Source, new: &'a Source) -> Document<'a> {
        self.plan().with_compared_ptx(old, new).pretty_print()
    }

    fn plan(&self) -> Plan<'_> {
        let [old, new] = [0, 1].map(|side| (self.names[side].as_str(), &self.modules[side]));
        Plan::for_comparison(old, new, &self.pairing).with_title(format!("{} and {}", old.0, new.0))
    }
}
