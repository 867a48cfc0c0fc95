//! Aggressive dead code elimination (DCE): removes the instructions, selects, phis and variables that no effect depends on.
//!
//! Invariant: a node with an effect stays, read or not. Opaque instructions have every effect. A loop stays even when
//! empty, because it may never end. Everything is dead until it is shown to be needed, so dead cycles go too. Linear.

use rustc_hash::FxHashSet;

use crate::Context;
use crate::ir::{ConstKind, EntityMap, FuncBody, Initializer, Node, Op, Origin, Step, Symbol, Value};
use crate::passes::PassContext;

/// Removes the code and the variables of a function that nothing needs.
pub(crate) fn remove_dead_code(func: &mut PassContext<'_>) {
    let cx = func.cx();
    let Needs { nodes, values, .. } = Needs::of(cx, func.body());
    func.edit(|e| {
        e.sweep(|e, step| match step {
            Step::EnterNode(node) if nodes[node] => e.retain_phis(node, |_, phi| values[phi]),
            Step::EnterNode(node) => {
                e.skip(node);
                e.remove(node);
            }
            _ => {}
        });
        let initial = e.vars().filter_map(|(_, def)| def.initializer()).flat_map(Initializer::symbols);
        let named = e.constants.iter().filter_map(|(&constant, &value)| match *cx[constant].kind() {
            ConstKind::Var(var) if values[value] => Some(Symbol::Var(var)),
            _ => None,
        });
        let used: FxHashSet<_> = named.chain(initial).collect();
        e.retain_vars(|var| used.contains(&Symbol::Var(var)));
    });
}

struct Needs<'a> {
    body: &'a FuncBody,
    nodes: EntityMap<Node, bool>,
    values: EntityMap<Value, bool>,
    /// Needed values whose sources have not been looked at.
    waiting: Vec<Value>,
}

impl<'a> Needs<'a> {
    fn of(cx: &Context, body: &'a FuncBody) -> Self {
        let waiting = body.at(body.root()).outputs().to_vec();
        let mut needs = Self { body, nodes: EntityMap::new(), values: EntityMap::new(), waiting };
        let places = places_of_merges(body);
        for node in body.nodes() {
            let must_run = match node.op() {
                Op::Inst(inst) => cx[inst].effects().must_run(),
                op => !matches!(op, Op::Select(_)),
            };
            if must_run {
                needs.need_node(node.handle());
            }
        }
        while let Some(value) = needs.waiting.pop() {
            if !std::mem::replace(&mut needs.values[value], true) {
                needs.need_sources(value, places[value] as usize);
            }
        }
        needs
    }

    /// A node needs its inputs, and the tests that lead to it.
    fn need_node(&mut self, node: Node) {
        let mut next = Some(self.body.at(node));
        while let Some(at) = next.filter(|at| !std::mem::replace(&mut self.nodes[at.handle()], true)) {
            match at.tested() {
                Some(condition) => self.waiting.push(condition),
                None => self.waiting.extend(at.inputs()),
            }
            next = at.parent().and_then(|region| region.parent());
        }
    }

    fn need_sources(&mut self, value: Value, index: usize) {
        match self.body.at(value).origin() {
            Origin::Output(node) => {
                self.need_node(node);
                let at = self.body.at(node);
                let from_end = at.outputs().len() - index;
                self.waiting
                    .extend(at.regions().map(|region| region.outputs()[region.outputs().len() - from_end]));
            }
            Origin::Input(region) if let Some(owner) = self.body.at(region).parent() => {
                self.waiting.extend([owner.inputs()[index], self.body.at(region).outputs()[1 + index]]);
            }
            _ => {}
        }
    }
}

/// The index of each output of a `Select` or `Loop`, and of each input of a loop's region.
fn places_of_merges(body: &FuncBody) -> EntityMap<Value, u32> {
    let mut places = EntityMap::new();
    for node in body.nodes().filter(|node| node.branch().is_some()) {
        for values in [node.outputs(), body.at(node.region(0)).inputs()] {
            (0..).zip(values).for_each(|(index, &value)| places[value] = index);
        }
    }
    places
}
