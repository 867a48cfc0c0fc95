//! Finds the values that are the same number whenever they are made, and puts the numbers in their place.
//!
//! This is sparse conditional constant propagation (Wegman and Zadeck, 1991): an arm counts only once a test can pick
//! it, and a loop's second round only once its test can hold. Each value changes at most three times, so it is linear.
//! Approximate results, NaNs, what depends on the target and what PTX leaves unspecified are left to the hardware.

use smallvec::SmallVec;

use super::evaluate::Evaluator;
use crate::Context;
use crate::ir::{At, EntityMap, FuncBody, Node, Op, Origin, Region, Step, Type, Use, Uses, Value};
use crate::passes::PassContext;

/// Replaces the values that are constant. The tests that this decides are left for `simplify-control`.
pub(crate) fn fold_constants(func: &mut PassContext<'_>) {
    let cx = func.cx();
    let facts = Solver::solve(cx, func.body());
    func.edit(|e| {
        e.sweep(|e, step| {
            let values = match step {
                Step::EnterRegion(region) => e.at(region).inputs(),
                Step::EnterNode(node) => e.at(node).outputs(),
                _ => return,
            };
            let number = |&value: &Value| {
                if let Fact::Number(bits) = facts[value] { Some((value, bits)) } else { None }
            };
            let (count, numbers) = (values.len(), values.iter().filter_map(number).collect::<Vec<_>>());
            for &(value, bits) in &numbers {
                let number = e.constant_like(value, bits);
                e.replace(value, number);
            }
            if let Step::EnterNode(node) = step
                && numbers.len() == count.max(1)
                && e.at(node).is_movable(cx)
            {
                e.remove(node);
            }
        })
    });
}

/// What is known of a value so far. It only ever moves down this list.
#[derive(Copy, Clone, Default, PartialEq, Eq)]
enum Fact {
    #[default]
    Unreached,
    Undefined,
    Number(u64),
    Varying,
}

impl Fact {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unreached, fact) | (fact, Self::Unreached) => fact,
            (Self::Undefined, fact) | (fact, Self::Undefined) => fact,
            _ if self == other => self,
            _ => Self::Varying,
        }
    }
}

struct Solver<'a> {
    cx: &'a Context,
    body: &'a FuncBody,
    evaluator: Evaluator,
    facts: EntityMap<Value, Fact>,
    is_reached: EntityMap<Region, bool>,
    new_regions: Vec<Region>,
    changed_values: Vec<Value>,
}

impl<'a> Solver<'a> {
    fn solve(cx: &'a Context, body: &'a FuncBody) -> EntityMap<Value, Fact> {
        let uses = Uses::of(body);
        let mut solver = Self {
            cx,
            body,
            evaluator: Evaluator::default(),
            facts: EntityMap::new(),
            is_reached: EntityMap::new(),
            new_regions: Vec::new(),
            changed_values: Vec::new(),
        };
        solver.reach(body.root());
        body.at(body.root()).inputs().iter().for_each(|&param| solver.learn(param, Fact::Varying));
        loop {
            if let Some(region) = solver.new_regions.pop() {
                body.at(region).nodes().for_each(|node| solver.visit(node, None));
                solver.pass_on(body.at(region), None);
            } else if let Some(value) = solver.changed_values.pop() {
                uses.get(value).iter().for_each(|&place| solver.revisit(place));
            } else {
                return solver.facts;
            }
        }
    }

    fn fact(&self, value: Value) -> Fact {
        match self.body.at(value).origin() {
            Origin::Const(_) => self.body.at(value).as_bits(self.cx).map_or(Fact::Varying, Fact::Number),
            Origin::Undef if self.body.at(value).ty() != Type::Carry => Fact::Undefined,
            Origin::Undef => Fact::Varying,
            _ => self.facts[value],
        }
    }

    fn learn(&mut self, value: Value, fact: Fact) {
        let met = self.facts[value].meet(fact);
        if std::mem::replace(&mut self.facts[value], met) != met {
            self.changed_values.push(value);
        }
    }

    fn reach(&mut self, region: Region) {
        if !std::mem::replace(&mut self.is_reached[region], true) {
            self.new_regions.push(region);
        }
    }

    fn revisit(&mut self, place: Use) {
        match place {
            Use::NodeInput(node, index) => {
                if self.body.at(node).parent().is_some_and(|region| self.is_reached[region.handle()]) {
                    self.visit(self.body.at(node), Some(index));
                }
            }
            Use::RegionOutput(region, index) if self.is_reached[region] => {
                self.pass_on(self.body.at(region), Some(index));
            }
            Use::RegionOutput(..) => {}
        }
    }

    /// Looks at a node because of one input, or for the first time.
    fn visit(&mut self, node: At<'a, Node>, input: Option<usize>) {
        match node.op() {
            Op::Select(_) => {
                for arm in
                    (0..node.regions().len()).filter(|&arm| self.may_pick(node, arm)).collect::<Vec<_>>()
                {
                    self.reach(node.region(arm));
                }
            }
            Op::Loop(_) => {
                self.reach(node.region(0));
                for index in input.map_or(0..node.inputs().len(), |index| index..index + 1) {
                    self.learn(self.body.at(node.region(0)).inputs()[index], self.fact(node.inputs()[index]));
                }
            }
            _ if node.outputs().first().is_none_or(|&output| self.facts[output] == Fact::Varying)
                && input.is_some() =>
            {
                node.outputs().iter().for_each(|&output| self.learn(output, Fact::Varying));
            }
            _ if node.inputs().iter().any(|&input| self.fact(input) == Fact::Unreached) => {}
            _ => {
                let bits = |&input: &Value| {
                    if let Fact::Number(bits) = self.fact(input) { Some(bits) } else { None }
                };
                let inputs: Option<SmallVec<[_; 4]>> = node.inputs().iter().map(bits).collect();
                let results = inputs.and_then(|inputs| self.evaluator.run(self.cx, self.body, node, &inputs));
                for (index, &output) in node.outputs().iter().enumerate() {
                    self.learn(
                        output,
                        results.as_ref().map_or(Fact::Varying, |bits| Fact::Number(bits[index])),
                    );
                }
            }
        }
    }

    fn may_pick(&self, node: At<'_, Node>, arm: usize) -> bool {
        let test = &node.branch().expect("the node has a test").test;
        match self.fact(node.condition()) {
            Fact::Unreached => false,
            Fact::Number(bits) => test.arm_for(bits).is_none_or(|picked| picked == arm),
            Fact::Undefined | Fact::Varying => true,
        }
    }

    /// Hands one output of a region, or all of them, to where it goes.
    fn pass_on(&mut self, region: At<'a, Region>, output: Option<usize>) {
        let Some(owner) = region.parent().filter(|_| region.final_exit().is_none()) else { return };
        let is_loop = matches!(owner.op(), Op::Loop(_));
        let first_result = region.outputs().len() - owner.outputs().len();
        let output = output.filter(|&index| !is_loop || index != 0);
        for index in output.map_or(usize::from(is_loop)..region.outputs().len(), |index| index..index + 1) {
            let target = match index.checked_sub(first_result) {
                Some(result) if !is_loop || self.may_pick(owner, 1) => owner.outputs()[result],
                None if self.may_pick(owner, 0) => region.inputs()[index - 1],
                _ => continue,
            };
            self.learn(target, self.fact(region.outputs()[index]));
        }
    }
}
