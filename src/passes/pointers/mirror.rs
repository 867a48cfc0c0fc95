//! Gives values counterparts that take the same ways through the control flow, such as the offsets of addresses.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::context::Sealed;
use crate::groups::Groups;
use crate::ir::{Builder, EntityMap, FuncBody, Node, Op, Position, Step, Use, Value};

/// What the counterparts are. Each has the width of its value.
pub(super) trait Counterpart {
    /// Whether the counterpart of `value` has to be computed beside it.
    fn is_computed(&self, value: Value) -> bool;

    /// The counterpart of any other value.
    fn fixed(&self, _body: &mut FuncBody, value: Value) -> Value {
        value
    }

    /// Computes the counterpart of an output of `node`. If that is pure, `inputs` are those of its inputs.
    fn compute(&self, b: &mut Builder<'_>, node: Node, output: Value, inputs: &[Value]) -> Value;
}

pub(super) struct Mirror<'a, C> {
    counterpart: &'a C,
    is_wanted: EntityMap<Value, bool>,
    made: FxHashMap<Value, Value>,
}

impl<'a, C: Counterpart> Mirror<'a, C> {
    /// Makes the counterparts of `wanted`, and of the values that those are made from.
    pub fn new(cx: &Context, body: &mut FuncBody, counterpart: &'a C, mut wanted: Vec<Value>) -> Self {
        let copies = body.walk().flat_map(|step| body.copies_at(step)).map(|(to, from)| (to.index(), from));
        let sources = Groups::new(body.values.len(), copies.collect::<Vec<_>>().iter().copied());
        let mut mirror = Self { counterpart, is_wanted: EntityMap::new(), made: FxHashMap::default() };
        while let Some(value) = wanted.pop() {
            if counterpart.is_computed(value) && !std::mem::replace(&mut mirror.is_wanted[value], true) {
                wanted.extend(&sources[value.index()]);
                if let Some(node) = body.at(value).maker()
                    && node.inst(cx).is_some_and(|def| def.effects().is_empty())
                {
                    wanted.extend(node.inputs());
                }
            }
        }

        // For each loop that the walk is in, which of its inputs are mirrored, and where their next counterparts go.
        let mut carried = Vec::new();
        for step in body.walk().collect::<Vec<_>>() {
            match step {
                Step::EnterNode(node) => match body.at(node).op() {
                    Op::Loop(_) => carried.push(mirror.enter_loop(body, node)),
                    Op::Inst(_) => mirror.instruction(cx, body, node),
                    _ => {}
                },
                Step::LeaveNode(node) => {
                    if let Op::Loop(_) = body.at(node).op() {
                        mirror.leave_loop(body, node, &carried.pop().expect("the walk entered this loop"));
                    }
                    mirror.outputs(body, node);
                }
                _ => {}
            }
        }
        mirror
    }

    /// The counterpart of a value that was wanted.
    pub fn get(&self, body: &mut FuncBody, value: Value) -> Value {
        self.made.get(&value).copied().unwrap_or_else(|| self.counterpart.fixed(body, value))
    }

    fn wanted(&self, values: &[Value]) -> Vec<(usize, Value)> {
        values.iter().copied().enumerate().filter(|&(_, value)| self.is_wanted[value]).collect()
    }

    fn instruction(&mut self, cx: &Context, body: &mut FuncBody, node: Node) {
        for (_, output) in self.wanted(body.at(node).outputs()) {
            let mut inputs = body.at(node).inputs().to_vec();
            inputs.iter_mut().for_each(|input| *input = self.get(body, *input));
            let mut b = body.builder(cx, Position::After(node));
            self.made.insert(output, self.counterpart.compute(&mut b, node, output, &inputs));
        }
    }

    fn enter_loop(&mut self, body: &mut FuncBody, node: Node) -> Vec<(usize, Use)> {
        let inputs = self.wanted(body.at(body.at(node).region(0)).inputs());
        let add = |(index, value): (usize, Value)| {
            let initial = self.get(body, body.at(node).inputs()[index]);
            let (input, next) = body.add_loop_input(node, body.at(value).ty(), initial);
            self.made.insert(value, input);
            (index, next)
        };
        inputs.into_iter().map(add).collect()
    }

    fn leave_loop(&self, body: &mut FuncBody, node: Node, carried: &[(usize, Use)]) {
        for &(index, place) in carried {
            let next = self.get(body, body.at(body.at(node).region(0)).outputs()[1 + index]);
            body.set_use(place, next);
        }
    }

    fn outputs(&mut self, body: &mut FuncBody, node: Node) {
        for (index, output) in self.wanted(body.at(node).outputs()) {
            let from_end = body.at(node).outputs().len() - index;
            let given =
                body.at(node).regions().map(|region| region.outputs()[region.outputs().len() - from_end]);
            let mut given: Vec<_> = given.collect();
            given.iter_mut().for_each(|value| *value = self.get(body, *value));
            self.made.insert(output, body.add_output(node, body.at(output).ty(), &given));
        }
    }
}
