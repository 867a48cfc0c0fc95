//! Which parts of one version stand for which of the version before.

use rustc_hash::FxHashMap;

use super::layout::Key;
use crate::ir::{Func, FuncBody, Node, Region, Value};

/// Which functions and nodes of two modules belong side by side, for [`Plan::for_comparison`](super::Plan::for_comparison).
///
/// Symbols that it leaves out are paired by name, and nodes by their text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pairing {
    /// From the new to the old.
    pub(super) funcs: FxHashMap<Func, (Func, FxHashMap<Node, Node>)>,
}

impl Pairing {
    /// Pairs a function of the old module with one of the new, and in the same order some of their nodes.
    pub fn pair(&mut self, old: Func, new: Func, nodes: impl IntoIterator<Item = (Node, Node)>) {
        self.funcs.insert(new, (old, nodes.into_iter().map(|(old, new)| (new, old)).collect()));
    }
}

/// How a function's handles relate to those in the version before.
#[derive(Copy, Clone)]
pub(super) enum Relation<'a> {
    SameHandles,
    /// From the new nodes to the old.
    Paired(&'a FxHashMap<Node, Node>),
    Unrelated,
}

impl Relation<'_> {
    pub fn old_key(self, key: Key) -> Option<Key> {
        match (self, key) {
            (Self::SameHandles, _) | (_, Key::Symbol(_) | Key::Signature | Key::End) => Some(key),
            (Self::Paired(nodes), _) => key.with_node(|node| nodes.get(&node).copied()),
            (Self::Unrelated, _) => None,
        }
    }

    /// Gives the old value that each new one stands for.
    pub fn old_values(self, old: &FuncBody, new: &FuncBody) -> impl Fn(Value) -> Option<Value> + use<> {
        let mut values = FxHashMap::default();
        let mut pair =
            |new: &[Value], old: &[Value]| values.extend(new.iter().copied().zip(old.iter().copied()));
        if let Self::Paired(nodes) = self {
            let mut regions: Vec<(Region, Region)> = vec![(new.root(), old.root())];
            for node in new.nodes() {
                let Some(&other) = nodes.get(&node.handle()).filter(|&&other| old.nodes.contains(other))
                else {
                    continue;
                };
                pair(node.outputs(), old.at(other).outputs());
                regions.extend(node.region_handles().zip(old.at(other).region_handles()));
            }
            regions
                .into_iter()
                .for_each(|(region, other)| pair(new.at(region).inputs(), old.at(other).inputs()));
        }
        let keeps_handles = matches!(self, Self::SameHandles);
        move |value| if keeps_handles { Some(value) } else { values.get(&value).copied() }
    }
}
