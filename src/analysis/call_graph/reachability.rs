//! Follows references from some roots, breadth first, so that each symbol has a shortest path as its reason.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{CallGraph, Reference, ReferenceKind};
use crate::ir::Symbol;

impl CallGraph {
    /// The roots, and all that they need through references of any kind.
    pub fn reachable_from(&self, roots: impl IntoIterator<Item = Symbol>) -> Reachability {
        let mut causes: IndexMap<_, _, _> = roots.into_iter().map(|root| (root, None)).collect();
        let mut next = 0;
        while let Some((&symbol, _)) = causes.get_index(next) {
            // A list of targets is declared ahead of the call that uses it, which is the better reason.
            let all = self.references(symbol);
            for &found in all.iter().filter(|it| it.kind != ReferenceKind::DeadCode).chain(all) {
                causes.entry(found.to).or_insert(Some(found));
            }
            next += 1;
        }
        Reachability(causes)
    }
}

/// The symbols that some roots need, each with the last step of a shortest path to it.
#[derive(Clone, Debug)]
pub struct Reachability(IndexMap<Symbol, Option<Reference>, FxBuildHasher>);

impl Reachability {
    /// Whether the symbol is needed.
    pub fn contains(&self, symbol: Symbol) -> bool {
        self.0.contains_key(&symbol)
    }

    /// The roots, and then the others by their distance from those.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.0.keys().copied()
    }

    /// A shortest chain of references from a root to the symbol: empty for a root, and `None` if it is not needed.
    pub fn path_to(&self, symbol: Symbol) -> Option<Vec<Reference>> {
        let mut path: Vec<_> =
            std::iter::successors(*self.0.get(&symbol)?, |step| self.0[&step.from]).collect();
        path.reverse();
        Some(path)
    }
}
