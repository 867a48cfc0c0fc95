//! Shadow values: gives values counterparts that flow through the same phis, such as the offsets of addresses.

use rustc_hash::FxHashMap;

use crate::analysis::dataflow::Phis;
use crate::ir::{At, Builder, Carried, Editor, EntityMap, Node, Position, Step, Use, Value};

/// What the shadows are. Each has the width of its value.
pub(super) trait ShadowRule {
    /// Whether the shadow of `value` has to be computed beside it.
    fn is_computed(&self, value: Value) -> bool;

    /// The shadow of any other value.
    fn fixed(&self, _e: &mut Editor<'_>, value: Value) -> Value {
        value
    }

    /// Computes the shadow of an output of `node`. If that is pure, `inputs` are the shadows of its inputs.
    fn compute(&self, b: &mut Builder<'_>, node: Node, output: Value, inputs: &[Value]) -> Value;
}

pub(super) struct Shadows<'a, R> {
    rule: &'a R,
    is_wanted: EntityMap<Value, bool>,
    made: FxHashMap<Value, Value>,
}

impl<'a, R: ShadowRule> Shadows<'a, R> {
    /// Makes the shadows of `wanted`, and of the values that those are made from.
    pub fn new(e: &mut Editor<'_>, rule: &'a R, mut wanted: Vec<Value>) -> Self {
        let phis = Phis::of(e);
        let mut shadows = Self { rule, is_wanted: EntityMap::new(), made: FxHashMap::default() };
        while let Some(value) = wanted.pop() {
            if rule.is_computed(value) && !std::mem::replace(&mut shadows.is_wanted[value], true) {
                wanted.extend(phis.operands(value));
                let is_pure =
                    |node: &At<'_, Node>| node.inst(e.cx()).is_some_and(|def| def.effects().is_empty());
                wanted.extend(e.at(value).maker().filter(is_pure).map_or(&[][..], |node| node.inputs()));
            }
        }

        // For each open `Select` or `Loop`, the next values whose shadows are still to come, and where those go.
        let mut open = Vec::new();
        e.sweep(|e, step| match step {
            Step::EnterNode(node) if e.at(node).tested().is_some() => open.push(shadows.carried(e, node)),
            Step::EnterNode(node) => shadows.instruction(e, node),
            Step::LeaveNode(node) => {
                for (next, place) in open.pop().expect("the walk entered this node") {
                    let next = shadows.get(e, next);
                    e.set_use(place, next);
                }
                shadows.outputs(e, node);
            }
            _ => {}
        });
        shadows
    }

    /// The shadow of a value that was wanted.
    pub fn get(&self, e: &mut Editor<'_>, value: Value) -> Value {
        self.made.get(&value).copied().unwrap_or_else(|| self.rule.fixed(e, value))
    }

    fn wanted(&self, values: &[Value]) -> Vec<(usize, Value)> {
        values.iter().copied().enumerate().filter(|&(_, value)| self.is_wanted[value]).collect()
    }

    fn instruction(&mut self, e: &mut Editor<'_>, node: Node) {
        for (_, output) in self.wanted(e.at(node).outputs()) {
            let mut inputs = e.at(node).inputs().to_vec();
            inputs.iter_mut().for_each(|input| *input = self.get(e, *input));
            let shadow = self.rule.compute(&mut e.builder(Position::After(node)), node, output, &inputs);
            self.made.insert(output, shadow);
        }
    }

    fn carried(&mut self, e: &mut Editor<'_>, node: Node) -> Vec<(Value, Use)> {
        let carried = e.at(node).as_loop().into_iter().flat_map(|view| view.carried());
        let wanted: Vec<_> = carried.filter(|carried| self.is_wanted[carried.inside]).collect();
        let add = |carried: Carried| {
            let initial = self.get(e, carried.initial);
            let shadow = e.add_carried(node, e.at(carried.inside).ty(), initial);
            self.made.insert(carried.inside, shadow.inside);
            (carried.next, shadow.next_use)
        };
        wanted.into_iter().map(add).collect()
    }

    fn outputs(&mut self, e: &mut Editor<'_>, node: Node) {
        for (index, output) in self.wanted(e.at(node).outputs()) {
            let mut given: Vec<_> =
                e.at(node).regions().map(|region| region.yield_for(index).value).collect();
            given.iter_mut().for_each(|value| *value = self.get(e, *value));
            self.made.insert(output, e.add_output(node, e.at(output).ty(), &given));
        }
    }
}
