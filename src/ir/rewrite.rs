//! Peepholes: one instruction at a time gives way to a value.

use super::{Builder, Changed, Expr, FuncBody, Node, Op, Position, Step, Sweep, Value};
use crate::Context;

impl FuncBody {
    /// Shows `rule` each instruction that makes one value, in order, with a builder just before it.
    ///
    /// Where the rule gives a value, the instruction is removed, whatever its effects, and that value takes the place of
    /// its own everywhere. What the rule builds is not shown to it.
    ///
    /// ```
    /// use ptxt::isa::BasicOp;
    ///
    /// let text = ".version 8.0 .target sm_80 .func (.reg .b32 y) twice(.reg .b32 x) { mul.lo.s32 y, x, 2; }";
    /// let mut module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
    /// module.for_each_body(|cx, body| {
    ///     body.rewrite(cx, |b, node| {
    ///         let mul = b.at(node).expr(cx).filter(|it| it.op() == BasicOp::Mul)?;
    ///         let (x, factor) = mul.with_constant(cx, b.body())?;
    ///         (factor == 2).then(|| b.expr(BasicOp::Add, mul.ty(), [x, x]))
    ///     })
    /// });
    /// assert!(module.lift_to_ptx()?.contains("add.s32 \ty, x, x;"));
    /// # Ok::<(), ptxt::Error>(())
    /// ```
    ///
    /// # Panics
    /// If the rule gives a value of another width.
    pub fn rewrite(
        &mut self,
        cx: &Context,
        mut rule: impl FnMut(&mut Builder<'_>, Node) -> Option<Value>,
    ) -> Changed {
        let mut sweep = Sweep::over(self);
        let node_count = self.nodes.len();
        while let Some(step) = sweep.next(cx, self) {
            if let Step::EnterNode(node) = step
                && let (Op::Inst(_), &[old]) = (self.at(node).op(), self.at(node).outputs())
                && let Some(new) = rule(&mut self.builder(cx, Position::Before(node)), node)
                && new != old
            {
                let (old_ty, new_ty) = (self.at(old).ty(), self.at(new).ty());
                assert!(old_ty.accepts(new_ty), "a rule gave a `{new_ty}` in place of a `{old_ty}`");
                sweep.replace_node(self, node, &[new]);
            }
        }
        // A rule may build nodes, and then give no value.
        sweep.finish(cx, self) | (self.nodes.len() > node_count).into()
    }

    /// As [`FuncBody::rewrite`], for the instructions that are expressions.
    pub(crate) fn rewrite_exprs(
        &mut self,
        cx: &Context,
        mut rule: impl FnMut(&mut Builder<'_>, Expr) -> Option<Value>,
    ) -> Changed {
        self.rewrite(cx, |b, node| rule(b, b.at(node).expr(cx)?))
    }
}
