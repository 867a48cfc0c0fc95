//! What decides whether code can be moved, and where it may go.

use super::{At, FuncBody, Node, Op, Region, Type, Value};
use crate::Context;
use crate::isa::Pragma;

impl FuncBody {
    /// Whether an asynchronous instruction such as `wgmma` keeps using registers until a later wait.
    ///
    /// Until that wait they cannot be copied, and nothing new may read a result of a `wgmma`: the verifier refuses both.
    pub fn has_values_in_flight(&self, cx: &Context) -> bool {
        // Every pass asks, and going through the arena is far quicker than a walk.
        let mut nodes = self.nodes.iter().filter(|(_, def)| def.parent.is_some());
        nodes.any(|(node, _)| self.at(node).inst(cx).is_some_and(|inst| !inst.in_flight.is_empty()))
    }
}

impl<'a> At<'a, Region> {
    /// The exit that it ends in.
    pub fn final_exit(self) -> Option<At<'a, Node>> {
        let last = self.last()?;
        Some(last)
            .filter(|last| last.mark().is_none())
            .or_else(|| last.previous())
            .filter(|last| last.exit().is_some())
    }
}

impl At<'_, Node> {
    pub(crate) fn is_no_unroll(self, cx: &Context) -> bool {
        matches!(self.op(), Op::Pragma(text) if Pragma::from_text(&cx[text]) == Pragma::NoUnroll)
    }

    /// Whether it is an instruction that can be speculated: run anywhere that its inputs are visible, any number of times.
    #[inline]
    pub fn is_movable(self, cx: &Context) -> bool {
        let Op::Inst(inst) = self.op() else { return false };
        let def = &cx[inst];
        def.effects().is_empty() && !def.reads_carry && !def.writes_carry
    }

    /// Whether code may stand before this `Loop` and at both ends of its body, since no selector is on its way there.
    pub(crate) fn has_room_for_code(self) -> bool {
        let outputs = self.body.at(self.region(0)).outputs();
        outputs.iter().all(|&output| self.body.at(output).ty() != Type::Selector)
    }

    /// Whether code may stand just before this `Select` or `Loop`. Where threads with different selectors pass, it would
    /// make them meet.
    pub(crate) fn takes_code_before(self) -> bool {
        let is_varying_selector = |&input: &Value| {
            self.body.at(input).ty() == Type::Selector && self.body.at(input).home().is_some()
        };
        !self.inputs().iter().any(is_varying_selector)
    }
}
