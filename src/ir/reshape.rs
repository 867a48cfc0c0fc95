//! Edits of control flow that several passes share.

use super::{At, FuncBody, Node, Op, Position, Region, Test, Type, Value};
use crate::Context;
use crate::isa::Pragma;

impl FuncBody {
    /// Replaces what a region gives.
    pub(crate) fn set_outputs(&mut self, region: Region, values: &[Value]) {
        self.touch();
        self.regions[region].outputs = self.pool.add(values);
    }

    /// Undefined values of the same types.
    pub(crate) fn undefs_like(&mut self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.undef(self.at(value).ty())).collect()
    }

    /// Moves the nodes of a region to just before the node that owns it. Its marks and its `nounroll` stay behind.
    pub(crate) fn spill(&mut self, cx: &Context, region: Region) {
        let owner = self.regions[region].parent.expect("the region belongs to a node");
        let is_loop = matches!(self.nodes[owner].op, Op::Loop(_));
        let nodes = self.at(region).nodes().filter(|node| !(is_loop && node.is_no_unroll(cx)));
        self.move_all(nodes.map(At::handle).collect(), Position::Before(owner));
    }

    /// Moves nodes that keep their order and run under the same conditions as before, so their promises hold.
    pub(crate) fn move_all(&mut self, nodes: Vec<Node>, position: Position) {
        self.touch();
        let (region, next) = position.resolve(self);
        for node in nodes {
            self.unlink(node);
            self.link(node, region, next);
        }
    }

    /// Removes all that follows `exit` in its region.
    pub(crate) fn end_region_at(&mut self, exit: Node) {
        while let Some(next) = self.nodes[exit].next {
            self.remove(next);
        }
        let region = self.nodes[exit].parent.expect("the exit is in a region");
        let outputs = self.at(region).outputs().to_vec();
        let undefs = self.undefs_like(&outputs);
        self.set_outputs(region, &undefs);
    }

    /// A condition for which `test` does not hold.
    pub(crate) fn failing(&mut self, cx: &Context, test: &Test) -> Value {
        match test {
            Test::InRange(range) => self.int(cx, Type::Selector, i64::from(range.end().wrapping_add(1))),
            _ => self.int(cx, Type::PRED, i64::from(*test == Test::IfNot)),
        }
    }
}

impl<'a> At<'a, Region> {
    /// The exit that it ends in.
    pub(crate) fn final_exit(self) -> Option<At<'a, Node>> {
        let last = self.last()?;
        Some(last)
            .filter(|last| last.mark().is_none())
            .or_else(|| last.previous())
            .filter(|last| last.exit().is_some())
    }

    /// Its nodes at any depth.
    pub(crate) fn all_nodes(self) -> impl Iterator<Item = At<'a, Node>> {
        self.walk().filter_map(move |step| match step {
            super::Step::EnterNode(node) => Some(self.body.at(node)),
            _ => None,
        })
    }
}

impl At<'_, Node> {
    pub(crate) fn is_no_unroll(self, cx: &Context) -> bool {
        matches!(self.op(), Op::Pragma(text) if Pragma::from_text(&cx[text]) == Pragma::NoUnroll)
    }

    /// Whether it is an instruction that may run anywhere that its inputs are visible, any number of times.
    pub(crate) fn is_movable(self, cx: &Context) -> bool {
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
