//! The editor: the one way in which passes change a function, after MLIR's `RewriterBase`.
//!
//! In structured code every use comes after its definition. So replacing a value takes no use lists: the editor notes the
//! replacement, and applies it to each use as a walk gets there.

mod exits;
mod in_place;
mod open;
mod regions;
mod rewrite;
mod snippet;
mod strip;
mod wrap;

use std::ops::{Deref, DerefMut};

pub(crate) use open::OpenEdit;
pub use snippet::{Mapping, Snippet};

use super::{
    Builder, Changed, EntityMap, FuncBody, Node, Op, Origin, Position, Region, Step, Type, Use, Value,
};
use crate::Context;
use crate::isa::ScalarType;

/// Changes one function, and keeps its uses, hints and promises right.
///
/// It dereferences to the [`FuncBody`], for reading and for the edits that need no state, such as
/// [`remove`](FuncBody::remove), [`move_to`](FuncBody::move_to) and [`set_use`](FuncBody::set_use).
///
/// | To | Use |
/// | --- | --- |
/// | build | [`before`](Self::before), [`builder`](Self::builder) |
/// | replace all uses | [`replace`](Self::replace), [`replace_node`](Self::replace_node), [`replace_if`](Self::replace_if), [`replace_special`](Self::replace_special) |
/// | change operands | [`set_operands`](Self::set_operands), [`set_address`](Self::set_address) |
/// | edit in one walk | [`sweep`](Self::sweep); for a peephole, [`rewrite`](Self::rewrite) |
/// | clone | [`clone_nodes`](Self::clone_nodes), [`clone_body`](Self::clone_body), [`paste`](Self::paste) |
/// | wrap and unwrap | [`wrap_in_if`](Self::wrap_in_if), [`wrap_in_loop`](Self::wrap_in_loop), [`merge_exits`](Self::merge_exits), [`inline_region`](Self::inline_region) |
/// | add or remove phis | [`add_output`](Self::add_output), [`add_carried`](Self::add_carried), [`clone_phis`](Self::clone_phis), [`retain_phis`](Self::retain_phis) |
///
/// ```
/// use ptxt::ir::Step;
/// use ptxt::isa::BasicOp;
///
/// let text = ".version 8.0 .target sm_80 .func (.reg .b32 y) f(.reg .b32 x) { mov.b32 y, x; not.b32 y, y; }";
/// let mut module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// module.for_each_body(|cx, body| {
///     body.edit(cx, |e| {
///         e.sweep(|e, step| {
///             if let Step::EnterNode(node) = step
///                 && let Some(copy) = e.at(node).expr(cx).filter(|it| it.op() == BasicOp::Copy)
///             {
///                 e.replace_node(node, copy.args());
///             }
///         })
///     })
/// });
/// assert!(module.lift_to_ptx()?.contains("not.b32 \ty, x;"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Debug)]
pub struct Editor<'a> {
    cx: &'a Context,
    body: &'a mut FuncBody,
    replacements: EntityMap<Value, Option<Value>>,
    /// Whether a replaced value may have uses that no walk under way will get to.
    needs_walk: bool,
    /// The step that a sweep is at.
    current: Option<Step>,
    upcoming: Option<Step>,
}

impl FuncBody {
    /// Hands `edit` an editor, and says whether it changed the function.
    pub fn edit(&mut self, cx: &Context, edit: impl FnOnce(&mut Editor<'_>)) -> Changed {
        let revision = self.revision;
        self.edit_with(cx, edit);
        (self.revision != revision).into()
    }

    /// Hands `edit` an editor, and gives what it gives.
    pub fn edit_with<T>(&mut self, cx: &Context, edit: impl FnOnce(&mut Editor<'_>) -> T) -> T {
        let replacements = EntityMap::new();
        let mut editor =
            Editor { cx, body: self, replacements, needs_walk: false, current: None, upcoming: None };
        let result = edit(&mut editor);
        editor.finish_replacing();
        result
    }
}

impl Deref for Editor<'_> {
    type Target = FuncBody;

    fn deref(&self) -> &FuncBody {
        self.body
    }
}

impl DerefMut for Editor<'_> {
    fn deref_mut(&mut self) -> &mut FuncBody {
        self.body
    }
}

impl<'a> Editor<'a> {
    /// The context of the function.
    pub fn cx(&self) -> &'a Context {
        self.cx
    }

    /// A builder that inserts nodes at `position`.
    pub fn builder(&mut self, position: Position) -> Builder<'_> {
        self.body.builder(self.cx, position)
    }

    /// A builder that inserts nodes before `node`.
    pub fn before(&mut self, node: Node) -> Builder<'_> {
        self.builder(Position::Before(node))
    }

    /// The constant with these bits, of the type of `value`.
    pub fn constant_like(&mut self, value: Value, bits: u64) -> Value {
        self.body.bits(self.cx, self.body.at(value).ty(), bits)
    }

    /// An undefined value of the type of `value`.
    pub fn undef_like(&mut self, value: Value) -> Value {
        self.body.undef(self.body.at(value).ty())
    }

    /// Makes every use of `old` read `new`, which has the same width.
    ///
    /// A use changes when a sweep gets to it, or else when the sweep or the edit ends. Until then, ask [`Editor::resolve`].
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if new == old {
            return;
        }
        self.needs_walk |= !self.are_all_uses_ahead(old);
        self.replacements[old] = Some(new);
        // A new value takes over the old one's register, so that the text changes no more than it has to.
        let (old, new) = (self.body.values[old], &mut self.body.values[new]);
        if new.reg.is_none() && new.ty == old.ty && matches!(new.origin, Origin::Output(_) | Origin::Input(_))
        {
            new.reg = old.reg;
        }
    }

    /// Removes a node, and replaces its first outputs with `values`. Nothing may go on reading the others.
    pub fn replace_node(&mut self, node: Node, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            self.replace(self.at(node).outputs()[index], value);
        }
        self.remove(node);
    }

    /// What stands for `value` now.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.replacements[value] {
            value = next;
        }
        value
    }

    /// Walks the function, and lets `visit` edit at each step. The inputs of a node that it enters, and the outputs of a
    /// region that it leaves, are up to date.
    ///
    /// `visit` may remove or move a node that it has left, or has entered and that has no regions, and may insert nodes
    /// before that one, which are not visited. After any other change of place it calls [`Editor::continue_after`].
    ///
    /// # Panics
    /// Within another sweep.
    pub fn sweep(&mut self, visit: impl FnMut(&mut Self, Step)) {
        assert!(self.current.is_none(), "sweeps do not nest");
        self.needs_walk = false;
        self.walk_and_replace(visit);
        self.finish_replacing();
    }

    /// Makes a sweep go on with the node after `previous` in `region`, or with the region's first.
    pub fn continue_after(&mut self, region: Region, previous: Option<Node>) {
        let next = previous.map_or(self.regions[region].first, |previous| self.nodes[previous].next);
        // The code that is passed over may have uses.
        self.needs_walk |= !self.replacements.is_empty();
        self.upcoming = Some(next.map_or(Step::LeaveRegion(region), Step::EnterNode));
    }

    /// Makes a sweep go on with what now follows `node`, and not with its regions.
    pub fn skip(&mut self, node: Node) {
        self.continue_after(self.nodes[node].parent.expect("the node is in a region"), Some(node));
    }

    fn walk_and_replace(&mut self, mut visit: impl FnMut(&mut Self, Step)) {
        for block in self.blocks.clone() {
            self.upcoming = Some(Step::EnterRegion(block));
            while let Some(step) = self.upcoming {
                self.upcoming = self.step_after(step, block);
                if !matches!(step, Step::EnterNode(node) if self.at(node).mark().is_some()) {
                    self.update_uses(step);
                    self.current = Some(step);
                    visit(self, step);
                }
            }
        }
        self.current = None;
    }

    fn finish_replacing(&mut self) {
        if std::mem::take(&mut self.needs_walk) {
            self.walk_and_replace(|_, _| {});
        }
        self.replacements = EntityMap::new();
    }

    /// Whether `value` is made where the sweep is. In a graph of blocks, a use may come earlier all the same.
    fn are_all_uses_ahead(&self, value: Value) -> bool {
        let Some(step) = self.current.filter(|_| self.is_structured()) else { return false };
        match (self.at(value).origin(), step) {
            (Origin::Output(maker), Step::EnterNode(node) | Step::LeaveNode(node)) => maker == node,
            (Origin::Input(region), Step::EnterNode(node)) => self.regions[region].parent == Some(node),
            (Origin::Input(region), Step::EnterRegion(entered)) => region == entered,
            _ => false,
        }
    }

    #[inline(always)]
    fn update_uses(&mut self, step: Step) {
        let is_replaced = |&value: &Value| self.replacements[value].is_some();
        if !self.replacements.is_empty() && self.reads_at(step).iter().any(is_replaced) {
            self.replace_reads(step);
        }
    }

    fn replace_reads(&mut self, step: Step) {
        for index in 0..self.reads_at(step).len() {
            let old = self.reads_at(step)[index];
            if self.replacements[old].is_some() {
                let (place, mut new) = (Use::at(step, index), self.resolve(old));
                if let Step::EnterNode(node) = step {
                    let op = self.at(node).op();
                    new = as_literal_for(self.cx, self.body, op, index, new);
                }
                self.set_use(place, new);
            }
        }
    }
}

/// A number in the spelling that this operand takes: ptxas reads `1` and `0f3F800000` by the instruction's type.
fn as_literal_for(cx: &Context, body: &mut FuncBody, op: Op, index: usize, value: Value) -> Value {
    let at = body.at(value);
    let (Some(bits), Type::Reg(ty)) = (at.as_bits(cx), at.ty()) else { return value };
    let wanted = match op {
        Op::Inst(inst) | Op::Call { inst, .. } => cx[inst].input_types.get(index).copied(),
        Op::Select(_) => None,
        _ => return value,
    };
    let is_float = |wanted: &ScalarType| wanted.is_float() && wanted.bits() == ty.bits();
    body.bits(cx, wanted.filter(is_float).unwrap_or(ty.untyped().scalar()).into(), bits)
}
