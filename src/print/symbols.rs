//! Follows each symbol through the versions of a plan, and numbers those that are shown.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Plan;
use super::pairing::Relation;
use crate::analysis::CallGraph;
use crate::ir::{Func, FuncDef, Symbol};

/// What one function or variable is in each version.
pub(super) struct Lineage(pub Vec<Option<Symbol>>);

impl Lineage {
    pub fn func<'a>(&self, plan: &Plan<'a>, version: usize) -> Option<(Func, &'a FuncDef)> {
        match self.0[version]? {
            Symbol::Func(func) => Some((func, plan.versions[version].module.func(func))),
            Symbol::Var(_) => None,
        }
    }

    /// The last version that has it, and what it is there.
    pub fn latest(&self) -> (usize, Symbol) {
        let known = self.0.iter().enumerate().rev().find_map(|(version, symbol)| Some((version, (*symbol)?)));
        known.expect("a lineage starts with a symbol")
    }

    pub fn has_code(&self, plan: &Plan<'_>) -> bool {
        (0..self.0.len()).any(|version| self.func(plan, version).is_some_and(|(_, def)| def.body().is_some()))
    }

    /// How it relates to what it was in `earlier`.
    pub fn relation<'a>(&self, plan: &Plan<'a>, earlier: usize, version: usize) -> Relation<'a> {
        match (plan.pairing, self.0[version]) {
            (Some(pairing), Some(Symbol::Func(func))) if earlier != version => {
                pairing.funcs.get(&func).map_or(Relation::Unrelated, |(_, nodes)| Relation::Paired(nodes))
            }
            (_, symbol) if symbol == self.0[earlier] && share_handles(plan, earlier, version) => {
                Relation::SameHandles
            }
            _ => Relation::Unrelated,
        }
    }
}

fn share_handles(plan: &Plan<'_>, first: usize, second: usize) -> bool {
    Arc::ptr_eq(&plan.versions[first].module.cx, &plan.versions[second].module.cx)
}

/// In the order in which they first appear.
pub(super) fn lineages(plan: &Plan<'_>) -> Vec<Lineage> {
    let mut all: Vec<Lineage> = Vec::new();
    let (mut by_symbol, mut by_name) = (FxHashMap::default(), FxHashMap::default());
    for (index, version) in plan.versions.iter().enumerate() {
        let module = version.module;
        let name = |symbol: Symbol| (&module.cx[module.name(symbol)], symbol.as_func().is_some());
        let old_symbol = |symbol| match (plan.pairing, symbol) {
            (Some(pairing), Symbol::Func(func)) => pairing.funcs.get(&func).map(|&(old, _)| old.into()),
            _ => Some(symbol).filter(|_| share_handles(plan, index.saturating_sub(1), index)),
        };
        let mut continues = |number: Option<&usize>, symbol| {
            number.is_some_and(|&number| *all[number].0[index].get_or_insert(symbol) == symbol)
        };
        let mut rest: Vec<_> = module.symbols().collect();
        rest.retain(|&symbol| !continues(old_symbol(symbol).and_then(|old| by_symbol.get(&old)), symbol));
        rest.retain(|&symbol| !continues(by_name.get(&name(symbol)), symbol));
        for symbol in rest {
            all.push(Lineage(
                (0..plan.versions.len()).map(|other| (other == index).then_some(symbol)).collect(),
            ));
        }
        let present =
            || all.iter().enumerate().filter_map(|(number, lineage)| Some((lineage.0[index]?, number)));
        by_symbol = present().collect();
        by_name = present().map(|(symbol, number)| (name(symbol), number)).collect();
    }
    if let Some(roots) = &plan.roots {
        keep_reachable(plan, roots.iter().copied().collect(), &mut all);
    }
    all
}

fn keep_reachable(plan: &Plan<'_>, roots: FxHashSet<Symbol>, all: &mut Vec<Lineage>) {
    let rooted: Vec<_> = all
        .iter()
        .filter(|lineage| lineage.0.iter().flatten().any(|symbol| roots.contains(symbol)))
        .collect();
    let reached = plan.versions.iter().enumerate().map(|(index, version)| {
        CallGraph::of(version.module).reachable_from(rooted.iter().filter_map(|lineage| lineage.0[index]))
    });
    let reached: Vec<_> = reached.collect();
    let is_reached =
        |(version, symbol): (usize, &Option<Symbol>)| symbol.is_some_and(|it| reached[version].contains(it));
    all.retain(|lineage| lineage.0.iter().enumerate().any(is_reached));
}
