//! Instructions as expressions, for matching patterns and building their replacements.

use super::builder::misuse;
use super::operand::Given;
use super::{At, Builder, ConstDef, ConstKind, FuncBody, Node, Op, Operand, Type, Value};
use crate::context::BasicForm;
use crate::isa::{BasicOp, ScalarType, Shape, Term, mask, sign_extend};
use crate::{Context, Diagnostic};

/// An instruction that is a [`BasicOp`] of plain values: no `!p`, special register or address of a symbol, and no
/// register wider than the type says.
#[derive(Copy, Clone, Debug)]
pub struct Expr {
    node: Node,
    op: BasicOp,
    ty: ScalarType,
    result: Value,
    args: [Value; 3],
    arg_count: u8,
}

impl Expr {
    /// The instruction.
    pub fn node(&self) -> Node {
        self.node
    }

    /// What it does.
    pub fn op(&self) -> BasicOp {
        self.op
    }

    /// The type of its sources.
    pub fn ty(&self) -> ScalarType {
        self.ty
    }

    /// The value that it makes.
    pub fn result(&self) -> Value {
        self.result
    }

    /// Its sources, in PTX's order.
    #[inline]
    pub fn args(&self) -> &[Value] {
        &self.args[..self.arg_count.into()]
    }

    /// The `x` and the bits of `k`, if it is `op x, k` with a number `k`, or `op k, x` and that is the same.
    pub fn with_constant(&self, cx: &Context, body: &FuncBody) -> Option<(Value, u64)> {
        let &[first, second, ..] = self.args() else { return None };
        let pair = |x, k| Some((x, body.at(k).as_bits(cx)?));
        pair(first, second).or_else(|| pair(second, first).filter(|_| self.op.commutes()))
    }
}

impl At<'_, Node> {
    /// The node as an expression, if it is one.
    #[inline]
    pub fn expr(self, cx: &Context) -> Option<Expr> {
        self.expr_where(cx, |_, _| true)
    }

    /// The same if its operation and type are wanted, which is quicker to rule out.
    #[inline(always)]
    pub(crate) fn expr_where(
        self,
        cx: &Context,
        is_wanted: impl FnOnce(BasicOp, ScalarType) -> bool,
    ) -> Option<Expr> {
        let Op::Inst(inst) = self.op() else { return None };
        self.expr_of_form(cx, cx[inst].basic.as_ref().filter(|form| is_wanted(form.op, form.ty))?)
    }

    fn expr_of_form(self, cx: &Context, form: &BasicForm) -> Option<Expr> {
        let (&[result], inputs) = (self.outputs(), self.inputs()) else { return None };
        let mut args = [result; 3];
        for ((arg, &input), &bits) in args.iter_mut().zip(inputs).zip(&form.source_bits) {
            let at = self.body.at(input);
            let is_number = |kind: &ConstKind| matches!(kind, ConstKind::Int(_)) || at.as_bits(cx).is_some();
            if at.ty().scalar_bits() != Some(bits) || !at.as_const(cx).is_none_or(is_number) {
                return None;
            }
            *arg = input;
        }
        let (node, BasicForm { op, ty, result_bits, .. }) = (self.handle, *form);
        (self.body.at(result).ty().scalar_bits() == Some(result_bits)).then_some(Expr {
            node,
            op,
            ty,
            result,
            args,
            arg_count: inputs.len() as u8,
        })
    }
}

impl At<'_, Value> {
    /// The expression that makes it, if one does.
    #[inline]
    pub fn expr(self, cx: &Context) -> Option<Expr> {
        self.maker()?.expr(cx)
    }

    /// The same if its operation is `op`.
    #[inline]
    pub(crate) fn expr_of(self, cx: &Context, op: BasicOp) -> Option<Expr> {
        self.maker()?.expr_where(cx, |own, _| own == op)
    }

    /// The bits that a register of its type would hold, if it is a number. A true predicate is 1.
    #[inline]
    pub fn as_bits(self, cx: &Context) -> Option<u64> {
        self.bits_of(self.as_const(cx)?)
    }

    fn bits_of(self, constant: &ConstKind) -> Option<u64> {
        match (constant, self.ty().scalar_bits()?) {
            (&ConstKind::Int(value), 1) => Some((value != 0).into()),
            (&ConstKind::Int(value), bits @ ..=64) => Some(value.cast_unsigned() & mask(bits)),
            (&ConstKind::F32(bits), 32 | 64) => Some(bits.into()),
            (&ConstKind::F64(bits), 64) => Some(bits),
            (&ConstKind::F64(bits), 32) if !f64::from_bits(bits).is_nan() => {
                Some((f64::from_bits(bits) as f32).to_bits().into())
            }
            _ => None,
        }
    }

    /// Its number, if it is one, with its bits read as those of a signed or an unsigned `ty`.
    pub fn as_int(self, cx: &Context, ty: ScalarType) -> Option<i128> {
        let bits = self.as_bits(cx)?;
        Some(if ty.is_signed() { sign_extend(bits, self.ty().scalar_bits()?).into() } else { bits.into() })
    }
}

impl FuncBody {
    /// The constant of type `ty` with these bits, as a literal of that kind. Asking for it changes nothing.
    pub fn bits(&mut self, cx: &Context, ty: Type, bits: u64) -> Value {
        let kind = match (ty, ty.scalar_bits()) {
            (Type::F32, _) => ConstKind::F32(bits as u32),
            (Type::F64, _) => ConstKind::F64(bits),
            (_, Some(1)) => ConstKind::Int((bits & 1).cast_signed()),
            (_, width) => ConstKind::Int(sign_extend(bits, width.unwrap_or(64).min(64))),
        };
        self.constant(cx, ConstDef::new(ty, kind))
    }
}

impl Builder<'_> {
    /// A cursor on a node or a value of the function.
    pub fn at<T>(&self, handle: T) -> At<'_, T> {
        self.body().at(handle)
    }

    /// A basic operation on sources of type `ty`. Where signs do not matter, any type of that width will do.
    ///
    /// # Panics
    /// If PTX has no such instruction, or the sources do not fit it. Floats can only be copied and chosen: build their
    /// arithmetic with its rounding, as in `b.value("add.rn.f32", ..)`.
    pub fn expr(
        &mut self,
        op: BasicOp,
        ty: ScalarType,
        sources: impl IntoIterator<Item = impl Into<Operand>>,
    ) -> Value {
        self.try_expr(op, ty, sources)
            .unwrap_or_else(|error| panic!("no such expression: {}", error.message()))
    }

    /// As [`Builder::expr`], for sources that may not fit.
    ///
    /// # Errors
    /// Where that panics.
    pub fn try_expr(
        &mut self,
        op: BasicOp,
        ty: ScalarType,
        sources: impl IntoIterator<Item = impl Into<Operand>>,
    ) -> Result<Value, Diagnostic> {
        let is_float = ty.is_float() || matches!(op, BasicOp::Convert(to) if to.is_float());
        if is_float && !matches!(op, BasicOp::Copy | BasicOp::Choose) {
            return Err(misuse(format!(
                "`{op:?}` is an operation on integers: build one on floats with `Builder::value`"
            )));
        }
        let result = ScalarType::with_bits(op.result_bits(ty))
            .ok_or_else(|| misuse("no register can hold the result"))?;
        let with_width =
            |(index, source): (usize, _)| self.name_as_value(Into::into(source), op.source_bits(ty, index));
        let sources: Vec<_> = sources.into_iter().enumerate().map(with_width).collect();
        self.value(op.semantics(ty), result.into(), sources)
    }

    /// An integer cut or extended to the width of `ty`: with its sign, if `ty` has one.
    ///
    /// # Panics
    /// If `value` is no scalar of at most 64 bits.
    pub fn resize(&mut self, value: Value, ty: ScalarType) -> Value {
        let from =
            self.at(value).ty().scalar_bits().and_then(ScalarType::with_bits).expect("it is an integer");
        let [from, to] = [from, ty].map(|it| it.with_sign(ty.is_signed()));
        if from == to { value } else { self.expr(BasicOp::Convert(to), from, [value]) }
    }

    /// The 32-bit x, y and z of a linear index, in which x runs fastest, within 32-bit extents.
    pub fn delinearize(&mut self, index: Value, [x, y, _]: [Value; 3]) -> [Value; 3] {
        let ty =
            if self.at(index).ty().scalar_bits() == Some(64) { ScalarType::U64 } else { ScalarType::U32 };
        let [x, y] = [x, y].map(|extent| self.resize(extent, ty));
        let row = self.expr(BasicOp::Div, ty, [index, x]);
        let parts = [(BasicOp::Rem, index, x), (BasicOp::Rem, row, y), (BasicOp::Div, row, y)];
        parts.map(|(op, dividend, divisor)| {
            let part = self.expr(op, ty, [dividend, divisor]);
            self.resize(part, ScalarType::U32)
        })
    }

    /// The name of a variable or a function has no width of its own. This gives it that of the operand.
    fn name_as_value(&mut self, mut operand: Operand, bits: u32) -> Operand {
        let cx = self.cx();
        if let (Shape::Term(Term { leaf, .. }), 32 | 64) = (&mut operand.0, bits) {
            let constant = match &*leaf {
                Given::Literal(kind) => Some(kind),
                &Given::Value(value) => self.at(value).as_const(cx),
                _ => None,
            };
            if let Some(name) = constant.filter(|kind| kind.is_address(cx)).cloned() {
                let ty = if bits == 32 { Type::B32 } else { Type::B64 };
                *leaf = Given::Value(self.constant(ConstDef::new(ty, name)));
            }
        }
        operand
    }
}
