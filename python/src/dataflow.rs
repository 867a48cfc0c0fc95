//! Runs `ptxt.analysis.Forward` and `Backward` on the library's solvers.
//!
//! A solver works on a clone of the body, which has the same handles, so the function stays free for the hooks to read.
//! It has no way to fail, so an exception unwinds it.

use ptxt::analysis::dataflow::{self, Facts, Forward, Lattice};
use ptxt::ir::{self, At, FuncBody, Step};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::boundary::{self, or_unwind};
use crate::ir::{Func, Owner};

type Object<'py> = Bound<'py, PyAny>;

/// The user's analysis of one function.
struct Hooks<'py> {
    analysis: Object<'py>,
    bottom: Object<'py>,
    owner: Owner,
}

/// `None` is bottom, which a lattice has to make out of nothing.
#[derive(Clone, Default)]
struct Fact<'a, 'py>(Option<(Object<'py>, &'a Hooks<'py>)>);

impl PartialEq for Fact<'_, '_> {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some((one, _)), Some((other, _))) => are_equal(one, other),
            (one, other) => one.is_none() && other.is_none(),
        }
    }
}

fn are_equal(one: &Object<'_>, other: &Object<'_>) -> bool {
    one.is(other) || or_unwind(one.eq(other))
}

impl Lattice for Fact<'_, '_> {
    fn join(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some((one, hooks)), Some((other, _))) => hooks.fact(hooks.call("join", (one, other))),
            (Some(_), None) => self.clone(),
            (None, _) => other.clone(),
        }
    }

    fn widen(&self, next: &Self, count: u32) -> Self {
        match (&self.0, &next.0) {
            (Some((old, hooks)), Some((next, _))) => hooks.fact(hooks.call("widen", (old, next, count))),
            _ => self.join(next),
        }
    }
}

impl<'py> Hooks<'py> {
    fn start(analysis: Object<'py>, func: &Func) -> PyResult<(Self, FuncBody)> {
        let body = func.0.read(|state| {
            state.func.verify()?;
            Ok(state.body().clone())
        })?;
        Ok((Self { bottom: analysis.getattr("bottom")?, analysis, owner: func.0.clone() }, body))
    }

    fn call(&self, name: &str, args: impl PyCallArgs<'py>) -> Object<'py> {
        or_unwind(self.analysis.call_method1(name, args))
    }

    fn fact(&self, object: Object<'py>) -> Fact<'_, 'py> {
        Fact((!are_equal(&object, &self.bottom)).then_some((object, self)))
    }

    fn object(&self, fact: &Fact<'_, 'py>) -> Object<'py> {
        fact.0.as_ref().map_or(&self.bottom, |(object, _)| object).clone()
    }

    /// Calls `transfer` with the facts on one side of a node, for those on the other. `None` leaves them as they are.
    fn transfer<'a>(&'a self, node: At<'_, ir::Node>, given: Vec<Object<'py>>, wanted: &mut [Fact<'a, 'py>]) {
        let found = self.call("transfer", (self.owner.node(node.handle()), given));
        let Some(found): Option<Vec<Object<'py>>> = or_unwind(found.extract()) else { return };
        if found.len() != wanted.len() {
            let message =
                format!("`transfer` gave {} facts where {} are expected", found.len(), wanted.len());
            return or_unwind(Err(PyValueError::new_err(message)));
        }
        wanted.iter_mut().zip(found).for_each(|(fact, object)| *fact = self.fact(object));
    }

    /// The fact of each value that the function makes or reads.
    fn solution(
        &self,
        body: &FuncBody,
        fact: impl Fn(ir::Value) -> Object<'py>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let solution = PyDict::new(self.bottom.py());
        let values = body.walk().flat_map(|step| match step {
            Step::EnterNode(node) => [body.at(node).inputs(), body.at(node).outputs()],
            Step::EnterRegion(region) => [body.at(region).inputs(), body.at(region).outputs()],
            _ => [&[][..]; 2],
        });
        for &value in values.flatten() {
            solution.set_item(self.owner.value(value), fact(value))?;
        }
        Ok(solution)
    }
}

impl<'a, 'py> Forward for &'a Hooks<'py> {
    type Fact = Fact<'a, 'py>;

    fn initial(&mut self, value: At<'_, ir::Value>) -> Self::Fact {
        Hooks::fact(self, self.call("initial", (self.owner.value(value.handle()),)))
    }

    fn transfer(&mut self, node: At<'_, ir::Node>, facts: &Facts<Self::Fact>, outputs: &mut [Self::Fact]) {
        let inputs = node.inputs().iter().map(|&input| self.object(&facts[input])).collect();
        Hooks::transfer(self, node, inputs, outputs);
    }

    fn can_take(&mut self, node: At<'_, ir::Node>, arm: usize, facts: &Facts<Self::Fact>) -> bool {
        let condition = node.tested().map(|value| self.object(&facts[value]));
        or_unwind(self.call("can_take", (self.owner.node(node.handle()), arm, condition)).is_truthy())
    }

    fn control_dependence(
        &mut self,
        node: At<'_, ir::Node>,
        facts: &Facts<Self::Fact>,
        outputs: &mut [Self::Fact],
    ) {
        let condition = node.tested().map(|value| self.object(&facts[value]));
        outputs.fill(Hooks::fact(
            self,
            self.call("control_dependence", (self.owner.node(node.handle()), condition)),
        ));
    }
}

#[pyfunction]
pub fn solve_forward<'py>(analysis: Object<'py>, func: &Func) -> PyResult<Bound<'py, PyDict>> {
    let (hooks, body) = Hooks::start(analysis, func)?;
    let facts = boundary::caught(|| dataflow::forward(&body, &mut &hooks))?;
    hooks.solution(&body, |value| hooks.object(&facts[value]))
}

#[pyfunction]
pub fn solve_backward<'py>(analysis: Object<'py>, func: &Func) -> PyResult<Bound<'py, PyDict>> {
    let (hooks, body) = Hooks::start(analysis, func)?;
    let is_root = |&node: &ir::Node| or_unwind(hooks.call("is_root", (hooks.owner.node(node),)).is_truthy());
    let seed = |&value: &ir::Value| (value, hooks.fact(hooks.call("of_result", (hooks.owner.value(value),))));
    let (facts, _) = boundary::caught(|| {
        let roots = body.nodes().map(At::handle).filter(is_root);
        dataflow::backward(
            &body,
            roots,
            body.at(body.root()).outputs().iter().map(seed),
            |node, facts, inputs| {
                hooks.transfer(
                    node,
                    node.outputs().iter().map(|&output| hooks.object(&facts[output])).collect(),
                    inputs,
                )
            },
        )
    })?;
    hooks.solution(&body, |value| hooks.object(&facts[value]))
}
