//! `ptxt.ir.Value`

use ptxt::Context;
use ptxt::ir::{self, At, Origin, Use};
use ptxt::isa::ScalarType;
use pyo3::prelude::*;

use super::expr::Expr;
use super::{Node, Owner, Region, State, Variable, invalid, types};
use crate::boundary::Fallible;

/// An SSA value. Constants, and the names of variables and functions, are values too.
#[pyclass(frozen, eq, hash, from_py_object, module = "ptxt.ir")]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Value {
    pub(super) owner: Owner,
    pub(super) handle: ir::Value,
}

impl Value {
    fn read<T>(&self, read: impl FnOnce(At<'_, ir::Value>, &Context) -> T) -> Fallible<T> {
        self.owner.read(|state| Ok(read(state.body().at(state.check_value(self)?), state.func.cx())))
    }
}

#[pymethods]
impl Value {
    /// Such as `b32`, `f64`, `pred`, `v2.f32`, `carry` or `selector`. A value fits any operand of its width.
    #[getter(r#type)]
    fn ty(&self) -> Fallible<String> {
        self.read(|value, _| types::name(value.ty()))
    }

    /// Its width in bits; None for a vector or the carry.
    #[getter]
    fn width(&self) -> Fallible<Option<u32>> {
        self.read(|value, _| value.ty().scalar_bits())
    }

    /// What a register would hold, as an unsigned number, if it is a constant number.
    #[getter]
    fn bits(&self) -> Fallible<Option<u64>> {
        self.read(|value, cx| value.as_bits(cx))
    }

    /// Its `bits` as a signed number.
    #[getter]
    fn signed(&self) -> Fallible<Option<i128>> {
        self.read(|value, cx| value.as_int(cx, ScalarType::S64))
    }

    /// The variable that it is the name of.
    #[getter]
    fn variable(&self) -> Fallible<Option<Variable>> {
        self.read(|value, cx| Some(self.owner.variable(value.as_var(cx)?)))
    }

    /// Whether it has any bits, as a register has before it is written.
    #[getter]
    fn is_undefined(&self) -> Fallible<bool> {
        self.read(|value, _| value.origin() == Origin::Undef)
    }

    /// The node that it is an output of.
    #[getter]
    fn maker(&self) -> Fallible<Option<Node>> {
        self.read(|value, _| Some(self.owner.node(value.maker()?.handle())))
    }

    /// The region that it is an input of: the body of a loop, or for a `.reg` parameter the root.
    #[getter]
    fn input_of(&self) -> Fallible<Option<Region>> {
        self.read(|value, _| match value.origin() {
            Origin::Input(region) => Some(self.owner.region(region)),
            _ => None,
        })
    }

    /// The `expr` of its maker.
    #[getter]
    fn expr(&self) -> Fallible<Option<Expr>> {
        self.maker()?.map_or(Ok(None), |node| node.expr())
    }

    /// Makes all that reads it read `new`. With nodes to leave alone in `but`, this walks the function.
    #[pyo3(signature = (new, /, *, but = Vec::new()))]
    fn replace_uses(&self, new: &Self, but: Vec<Node>) -> Fallible<()> {
        self.owner.write(|state| {
            let spared = but.iter().map(|node| state.check_node(node)).collect::<Fallible<Vec<_>>>()?;
            let (old, new) = state.check_replacement(self, new)?;
            let is_replaced = |place| !matches!(place, Use::NodeInput(node, _) if spared.contains(&node));
            state.func.edit(|e| match spared[..] {
                [] => e.replace(old, new),
                _ => e.replace_if(old, new, is_replaced),
            });
            Ok(())
        })
    }

    /// Leaves a note where it is made, for prints and pages.
    #[pyo3(signature = (text, /))]
    fn note(&self, text: &str) -> Fallible<()> {
        self.owner.write(|state| {
            let value = state.check_value(self)?;
            state.func.edit(|e| e.note(value, text));
            Ok(())
        })
    }

    fn __repr__(&self) -> String {
        let details = self.read(|value, cx| {
            let number = value.as_bits(cx).map_or(String::new(), |bits| format!(" = {bits}"));
            types::name(value.ty()) + &number
        });
        format!("<{:?}: {}>", self.handle, details.as_deref().unwrap_or("stale"))
    }
}

impl State {
    pub(super) fn check_replacement(&mut self, old: &Value, new: &Value) -> Fallible<(ir::Value, ir::Value)> {
        let old = self.check_source(old)?;
        if matches!(self.body().at(old).origin(), Origin::Const(_)) {
            return Err(invalid(
                "a constant also stands for offsets and masks: change its readers with `set_input`",
            ));
        }
        Ok((old, self.check_source_as(new, self.ty(old))?))
    }
}
