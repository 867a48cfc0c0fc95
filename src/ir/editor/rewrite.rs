//! Peepholes: one instruction at a time gives way to a value.

use super::Editor;
use crate::Context;
use crate::ir::{Builder, Changed, FuncBody, Node, Op, Step, Value};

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
        rule: impl FnMut(&mut Builder<'_>, Node) -> Option<Value>,
    ) -> Changed {
        self.edit(cx, |e| e.rewrite(rule))
    }
}

impl Editor<'_> {
    /// Does what [`FuncBody::rewrite`] says, in one [sweep](Editor::sweep).
    pub fn rewrite(&mut self, mut rule: impl FnMut(&mut Builder<'_>, Node) -> Option<Value>) {
        let mut apply = |e: &mut Self, node: Node| {
            if let (Op::Inst(_), &[old]) = (e.at(node).op(), e.at(node).outputs())
                && let Some(new) = rule(&mut e.before(node), node).filter(|&new| new != old)
            {
                let (old_ty, new_ty) = (e.at(old).ty(), e.at(new).ty());
                assert!(old_ty.accepts(new_ty), "a rule gave a `{new_ty}` in place of a `{old_ty}`");
                e.replace_node(node, &[new]);
            }
        };
        self.sweep(|e, step| {
            let Step::EnterNode(node) = step else { return };
            let node = e.offer_special_reads(node, &mut apply);
            apply(e, node);
        });
    }

    /// Offers `edit` a `mov` for each special register that `node` reads in passing, and gives what then stands for the
    /// node. If it edits none, the function is as it was, and stays exact.
    fn offer_special_reads(&mut self, node: Node, edit: &mut impl FnMut(&mut Self, Node)) -> Node {
        if !self.at(node).has_embedded_special_read(self.cx) {
            return node;
        }
        let before = (self.hints.is_exact, self.has_stale_promises, self.revision);
        let unreachable = std::mem::take(&mut self.hints.unreachable);
        let (reads, twin) = self.body.split_special_reads(self.cx, node);
        let revision = self.revision;
        twin.iter().flat_map(|_| &reads).for_each(|&read| edit(self, read));
        if let Some(twin) = twin.filter(|_| self.revision != revision) {
            self.update_uses(Step::EnterNode(twin));
            let outputs = self.at(twin).outputs().to_vec();
            self.replace_node(node, &outputs);
            return twin;
        }
        reads.into_iter().chain(twin).for_each(|made| self.unlink(made));
        (self.body.hints.is_exact, self.body.has_stale_promises, self.body.revision) = before;
        self.hints.unreachable = unreachable;
        node
    }
}
