//! A walk during which a pass may edit, and which carries its replacements on to all later uses.
//!
//! In structured code every use comes after its definition, so replacing a value takes no use lists.

use super::{Changed, EntityMap, FuncBody, Node, Op, Origin, Region, Step, Type, Use, Value};
use crate::Context;
use crate::isa::ScalarType;

pub(crate) struct Sweep {
    /// The index of the block that is being walked.
    block: usize,
    upcoming: Option<Step>,
    replacements: EntityMap<Value, Option<Value>>,
    changed: Changed,
}

impl Sweep {
    pub fn over(body: &FuncBody) -> Self {
        let upcoming = Some(Step::EnterRegion(body.root()));
        Self { block: 0, upcoming, replacements: EntityMap::new(), changed: Changed::No }
    }

    /// The next step. The inputs of a node that it enters, and the outputs of a region that it leaves, are up to date.
    ///
    /// The pass may then remove a node that it has left, or entered and that has no regions. It may insert nodes
    /// before that one, which are not visited. After any other change of place it has to [`Sweep::continue_after`].
    pub fn next(&mut self, cx: &Context, body: &mut FuncBody) -> Option<Step> {
        loop {
            if self.upcoming.is_none() {
                self.block += 1;
                self.upcoming = Some(Step::EnterRegion(*body.blocks.get(self.block)?));
            }
            let step = self.upcoming?;
            self.upcoming = body.step_after(step, body.blocks[self.block]);
            match step {
                Step::EnterNode(node) if body.at(node).mark().is_some() => continue,
                Step::EnterNode(node) => self.update_inputs(cx, body, node),
                Step::LeaveRegion(region) => self.update_outputs(body, region),
                _ => {}
            }
            return Some(step);
        }
    }

    /// Goes on after a node that was just entered, and not in its regions.
    pub fn skip_regions(&mut self, body: &FuncBody, node: Node) {
        self.continue_after(body, body.nodes[node].parent.expect("the node is in a region"), Some(node));
    }

    /// Goes on with the node after `previous` in `region`, or with its first.
    pub fn continue_after(&mut self, body: &FuncBody, region: Region, previous: Option<Node>) {
        let next = previous.map_or(body.regions[region].first, |previous| body.nodes[previous].next);
        self.upcoming = Some(next.map_or(Step::LeaveRegion(region), Step::EnterNode));
    }

    /// What stands for `value` now.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.replacements[value] {
            value = next;
        }
        value
    }

    /// Makes all later uses of `old` read `new`, which has the same width.
    pub fn replace(&mut self, body: &mut FuncBody, old: Value, new: Value) {
        let new = self.resolve(new);
        if new == old {
            return;
        }
        self.replacements[old] = Some(new);
        // A new value takes over the old one's register, so that the text changes no more than it has to.
        let (old, new) = (body.values[old], &mut body.values[new]);
        if new.reg.is_none() && new.ty == old.ty && matches!(new.origin, Origin::Output(_)) {
            new.reg = old.reg;
        }
    }

    /// Removes a node, and replaces its outputs.
    pub fn replace_node(&mut self, body: &mut FuncBody, node: Node, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            self.replace(body, body.at(node).outputs()[index], value);
        }
        body.remove(node);
        self.changed = Changed::Yes;
    }

    /// Notes a change that the pass made by itself.
    pub fn note_change(&mut self) {
        self.changed = Changed::Yes;
    }

    pub fn finish(mut self, cx: &Context, body: &mut FuncBody) -> Changed {
        // In a graph of blocks, a use may come before its definition in the walk.
        if !body.is_structured() && self.changed == Changed::Yes {
            (self.block, self.upcoming) = (0, Some(Step::EnterRegion(body.root())));
            while self.next(cx, body).is_some() {}
        }
        self.changed
    }

    /// For a pass that has made all its replacements beforehand: carries them to every use.
    pub fn apply(mut self, cx: &Context, body: &mut FuncBody) -> Changed {
        while self.next(cx, body).is_some() {}
        self.finish(cx, body)
    }

    fn update_inputs(&mut self, cx: &Context, body: &mut FuncBody, node: Node) {
        if self.replacements.is_empty() {
            return;
        }
        for index in 0..body.at(node).inputs().len() {
            let old = body.at(node).inputs()[index];
            if self.replacements[old].is_some() {
                let new = as_literal_for(cx, body, body.at(node).op(), index, self.resolve(old));
                self.changed |= body.set_use(Use::NodeInput(node, index), new);
            }
        }
    }

    fn update_outputs(&mut self, body: &mut FuncBody, region: Region) {
        if !self.replacements.is_empty() {
            self.changed |= body.map_region_outputs(region, |value| self.resolve(value));
        }
    }
}

/// A number in the spelling that this operand takes: ptxas reads `1` and `0f3F800000` by the instruction's type.
pub(super) fn as_literal_for(cx: &Context, body: &mut FuncBody, op: Op, index: usize, value: Value) -> Value {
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
