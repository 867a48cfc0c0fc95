//! Peepholes: one instruction at a time gives way to a value.

use super::{Builder, Changed, Expr, FuncBody, Node, Op, Position, Step, Sweep, Value};
use crate::Context;

impl FuncBody {
    /// Shows `rule` each instruction that makes one value, in order, with a builder just before it.
    ///
    /// Where the rule gives a value, the instruction is removed, whatever its effects, and that value takes the place of
    /// its own everywhere. What the rule builds is not shown to it. Each read of a special register is shown as a `mov`,
    /// also one in a `cvt`, a vector or an address.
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
        let mut changed = Changed::No;
        let mut apply = |body: &mut Self, sweep: &mut Sweep, node: Node| {
            let (Op::Inst(_), &[old]) = (body.at(node).op(), body.at(node).outputs()) else {
                return Changed::No;
            };
            let node_count = body.nodes.len();
            match rule(&mut body.builder(cx, Position::Before(node)), node).filter(|&new| new != old) {
                Some(new) => {
                    let (old_ty, new_ty) = (body.at(old).ty(), body.at(new).ty());
                    assert!(old_ty.accepts(new_ty), "a rule gave a `{new_ty}` in place of a `{old_ty}`");
                    sweep.replace_node(body, node, &[new]);
                    Changed::Yes
                }
                // A rule may build nodes, and then give no value.
                None => (body.nodes.len() > node_count).into(),
            }
        };
        while let Some(step) = sweep.next(cx, self) {
            let Step::EnterNode(mut node) = step else { continue };
            if let Some(twin) = self.try_special_reads(cx, node, |body, read| apply(body, &mut sweep, read)) {
                self.map_inputs(twin, |value| sweep.resolve(value));
                let outputs = self.at(twin).outputs().to_vec();
                sweep.replace_node(self, node, &outputs);
                node = twin;
            }
            changed |= apply(self, &mut sweep, node);
        }
        sweep.finish(cx, self) | changed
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
