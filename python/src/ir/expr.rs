//! `ptxt.ir.Expr` and `BasicOp`, whose comparisons are members of their own.

use ptxt::isa::{BasicOp, Comparison, ScalarType};
use ptxt::{Context, ir};
use pyo3::prelude::*;

use super::{Owner, Value, invalid};
use crate::boundary::{Fallible, class};

#[rustfmt::skip]
const OPS: &[(&str, BasicOp)] = {
    use {BasicOp::*, Comparison::*};
    &[
        ("COPY", Copy), ("CHOOSE", Choose), ("ADD", Add), ("SUB", Sub), ("NEG", Neg), ("ABS", Abs), ("MIN", Min),
        ("MAX", Max), ("MUL", Mul), ("MUL_HI", MulHi), ("MUL_WIDE", MulWide), ("MAD", Mad), ("MAD_WIDE", MadWide),
        ("DIV", Div), ("REM", Rem), ("AND", And), ("OR", Or), ("XOR", Xor), ("NOT", Not), ("SHL", Shl), ("SHR", Shr),
        ("EQ", Compare(Eq)), ("NE", Compare(Ne)), ("LT", Compare(Lt)), ("LE", Compare(Le)), ("GT", Compare(Gt)),
        ("GE", Compare(Ge)),
    ]
};

/// The fields of `ptxt.ir.Expr`, in its order.
pub struct Expr(&'static str, ScalarType, Vec<Value>, Value, Option<(Value, u64)>);

impl Expr {
    pub fn of(owner: &Owner, cx: &Context, body: &ir::FuncBody, node: ir::Node) -> Option<Self> {
        let expr = body.at(node).expr(cx)?;
        let op = match expr.op() {
            BasicOp::Convert(_) => "CONVERT",
            op => OPS.iter().find(|row| row.1 == op)?.0,
        };
        let with_constant = expr.with_constant(cx, body).map(|(value, bits)| (owner.value(value), bits));
        Some(Self(op, expr.ty(), owner.values(expr.args()), owner.value(expr.result()), with_constant))
    }
}

impl<'py> IntoPyObject<'py> for Expr {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let Self(op, ty, args, result, with_constant) = self;
        let (op, args) =
            (class!(py, "ptxt.ir", "BasicOp")?.getattr(op)?, pyo3::types::PyTuple::new(py, args)?);
        class!(py, "ptxt.ir", "Expr")?.call1((op, &ty.name()[1..], args, result, with_constant))
    }
}

pub fn basic_op(op: &Bound<'_, PyAny>) -> Fallible<BasicOp> {
    let name = crate::isa::member_name(op, class!(op.py(), "ptxt.ir", "BasicOp")?)?;
    let found = OPS.iter().find(|row| row.0 == name);
    Ok(found.ok_or_else(|| invalid("a conversion has two types: build it with `Builder.resize`"))?.1)
}
