//! Removes what no effect depends on: instructions, selects, outputs, loop-carried values and variables.
//!
//! Invariant: a node with an effect stays, read or not. Opaque instructions have every effect. A loop stays even when
//! empty, because it may never end. Everything is dead until it is shown to be needed, so dead cycles go too. Linear.

use rustc_hash::FxHashSet;

use crate::Context;
use crate::ir::{
    Changed, ConstKind, EntityMap, FuncBody, Initializer, Node, Op, Origin, Step, Sweep, Symbol, Value,
};
use crate::passes::structurize;

/// Removes the code and the variables of a function that nothing needs.
pub(crate) fn remove_dead_code(cx: &Context, body: &mut FuncBody) -> Changed {
    let structured = structurize(cx, body);
    let Needs { nodes, values, .. } = Needs::of(cx, body);
    let mut sweep = Sweep::over(body);
    while let Some(step) = sweep.next(cx, body) {
        let Step::EnterNode(node) = step else { continue };
        if !nodes[node] {
            sweep.skip_regions(body, node);
            sweep.replace_node(body, node, &[]);
        } else if body.at(node).branch().is_some() {
            let is_loop = matches!(body.at(node).op(), Op::Loop(_));
            let is_needed = |value| values[value];
            let carried = if is_loop { body.retain_loop_inputs(node, is_needed) } else { Changed::No };
            if carried | body.retain_outputs(node, is_needed) == Changed::Yes {
                sweep.note_change();
            }
        }
    }
    structured | sweep.finish(cx, body) | remove_unused_vars(cx, body, &values)
}

fn remove_unused_vars(cx: &Context, body: &mut FuncBody, is_needed: &EntityMap<Value, bool>) -> Changed {
    let initial = body.vars().filter_map(|(_, def)| def.initializer()).flat_map(Initializer::symbols);
    let named = body.constants.iter().filter_map(|(&constant, &value)| match *cx[constant].kind() {
        ConstKind::Var(var) if is_needed[value] => Some(Symbol::Var(var)),
        _ => None,
    });
    let used: FxHashSet<_> = named.chain(initial).collect();
    body.retain_vars(|var, _| used.contains(&Symbol::Var(var)))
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
