//! Follows references from some roots, breadth first, so that each symbol has a shortest path as its reason.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{CallGraph, Reference, ReferenceKind};
use crate::ir::Symbol;

impl CallGraph {
    /// The roots, and all that they need through references of any kind.
    pub fn reachable_from(&self, roots: impl IntoIterator<Item = Symbol>) -> Reachability {
        let mut order = Vec::new();
        let mut causes = FxHashMap::default();
        let mut reach = |order: &mut Vec<_>, symbol, cause| {
            if let Entry::Vacant(entry) = causes.entry(symbol) {
                entry.insert(cause);
                order.push(symbol);
            }
        };
        roots.into_iter().for_each(|root| reach(&mut order, root, None));
        let mut next = 0;
        while let Some(&symbol) = order.get(next) {
            // A list of targets is declared ahead of the call that uses it, which is the better reason.
            for wants_dead in [false, true] {
                let found = self.references(symbol).iter();
                found
                    .filter(|found| (found.kind == ReferenceKind::DeadCode) == wants_dead)
                    .for_each(|&found| reach(&mut order, found.to, Some(found)));
            }
            next += 1;
        }
        Reachability { order, causes }
    }
}

/// The symbols that some roots need, each with the reason.
#[derive(Clone, Debug)]
pub struct Reachability {
    order: Vec<Symbol>,
    /// The last step of a shortest path to each; `None` for a root.
    causes: FxHashMap<Symbol, Option<Reference>>,
}

impl Reachability {
    /// Whether the symbol is needed.
    pub fn contains(&self, symbol: Symbol) -> bool {
        self.causes.contains_key(&symbol)
    }

    /// The roots, and then the others by their distance from those.
    pub fn symbols(&self) -> &[Symbol] {
        &self.order
    }

    /// A shortest chain of references from a root to the symbol: empty for a root, and `None` if it is not needed.
    pub fn path_to(&self, symbol: Symbol) -> Option<Vec<Reference>> {
        let last = *self.causes.get(&symbol)?;
        let mut path: Vec<_> = std::iter::successors(last, |step| self.causes[&step.from]).collect();
        path.reverse();
        Some(path)
    }
}
