//! The values *in flight*: those that an asynchronous instruction may still be writing, since no wait has ended it.
//!
//! A value stays in flight through phis, and through a wait that lets some groups go on. Before that, the values that
//! lead up to such an instruction are *staged*: they are in its registers already. Linear.

use crate::Context;
use crate::context::Sealed;
use crate::groups::Groups;
use crate::ir::{At, EntityMap, FuncBody, Node, Slot, Step, Value};
use crate::isa::{AsyncGroup, Semantics};

/// A phi has the greatest state of its operands.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    #[default]
    Complete,
    /// Lifting has put it in the register that an asynchronous instruction is going to use.
    Pinned,
    /// It may be read: it has passed a wait that may have covered it, or ptxas makes readers wait, as for `tcgen05.ld`.
    Readable,
    /// On some path, a `wgmma` has had no wait at all.
    Pending,
}

#[derive(Debug, Default)]
pub(crate) struct InFlight {
    has_any: bool,
    states: EntityMap<Value, State>,
    /// Those in flight count too.
    is_staged: EntityMap<Value, bool>,
}

impl InFlight {
    pub fn of(cx: &Context, body: &FuncBody) -> Self {
        if !body.has_values_in_flight(cx) {
            return Self::default();
        }
        // Each value that is passed on, to what, and the most that is left of its state.
        let (mut waiting, mut passed_on, mut staged) = (Vec::new(), Vec::new(), Vec::new());
        for step in body.walk() {
            passed_on.extend(body.copies_at(step).map(|(to, from)| (from.index(), (to, State::Pending))));
            let Step::EnterNode(node) = step else { continue };
            let at = body.at(node);
            let Some(def) = at.inst(cx) else { continue };
            for &(slot, group) in &def.in_flight {
                if let Slot::Input(input) | Slot::Update { input, .. } = slot {
                    staged.push(at.inputs()[input]);
                }
                if let Slot::Output(output) | Slot::Update { output, .. } = slot {
                    let state = if group == AsyncGroup::Wgmma { State::Pending } else { State::Readable };
                    waiting.push((at.outputs()[output], state));
                }
            }
            if !def.in_flight.is_empty() || cx[def.opcode()].fences().is_some() {
                waiting.extend(at.outputs()[def.output_count..].iter().map(|&pin| (pin, State::Pinned)));
            } else if def.waits_for.is_some() && !at.waits_for_all(cx) {
                let pairs = at.ties(cx).map(|(input, output)| (at.inputs()[input], at.outputs()[output]));
                passed_on.extend(pairs.map(|(from, to)| (from.index(), (to, State::Readable))));
            }
        }
        let passed_on = Groups::new(body.values.len(), passed_on.into_iter());
        let mut states = EntityMap::with_len(body.values.len());
        while let Some((value, state)) = waiting.pop() {
            if states[value] < state {
                states[value] = state;
                staged.push(value);
                waiting.extend(passed_on[value.index()].iter().map(|&(to, most)| (to, state.min(most))));
            }
        }
        let operands = body.walk().flat_map(|step| body.copies_at(step)).map(|(to, from)| (to.index(), from));
        let operands = Groups::new(body.values.len(), operands.collect::<Vec<_>>().into_iter());
        let mut is_staged = EntityMap::with_len(body.values.len());
        while let Some(value) = staged.pop() {
            if body.at(value).home().is_some() && !std::mem::replace(&mut is_staged[value], true) {
                staged.extend(&operands[value.index()]);
            }
        }
        Self { has_any: true, states, is_staged }
    }

    /// Whether no instruction of the function goes on using its registers.
    pub fn is_empty(&self) -> bool {
        !self.has_any
    }

    /// Whether `value` may be in flight, so that it has to stay in its register until its wait.
    pub fn contains(&self, value: Value) -> bool {
        self.states[value] >= State::Readable
    }

    /// Whether any of `values` may be in flight.
    pub fn contains_any(&self, values: &[Value]) -> bool {
        !self.is_empty() && values.iter().any(|&value| self.contains(value))
    }

    /// Whether `value` is staged or in flight, so that no other should take its place.
    pub fn is_staged(&self, value: Value) -> bool {
        self.is_staged[value]
    }

    /// Whether `node` reads or writes a value that is staged or in flight, so that the optimiser leaves it where it is.
    ///
    /// Lifting could put back a `mov` that was removed, but where ptxas allows one is known only of the place that it had.
    pub fn involves(&self, node: At<'_, Node>) -> bool {
        self.has_any && node.inputs().iter().chain(node.outputs()).any(|&value| self.is_staged[value])
    }

    /// Whether lifting has already made the last copy of `value` that comes in time.
    pub fn is_pinned(&self, value: Value) -> bool {
        self.states[value] == State::Pinned
    }

    /// Each instruction, call or `ret` that may read a result of a `wgmma` before any wait, with that result.
    pub fn early_reads<'a>(
        &self,
        cx: &Context,
        body: &'a FuncBody,
    ) -> impl Iterator<Item = (At<'a, Node>, Value)> {
        let nodes = self.has_any.then(|| body.nodes()).into_iter().flatten();
        nodes.filter(|node| node.inst(cx).is_some() || node.exit().is_some()).filter_map(|node| {
            let (inputs, def) = (node.inputs(), node.inst(cx));
            let is_pending = |&input: &usize| self.states[inputs[input]] == State::Pending;
            // Accumulating is no read, and neither is waiting.
            let accumulates = |input| def.is_some_and(|it| !it.in_flight.is_empty() && it.is_tied(input));
            let operands = 0..def.map_or(inputs.len(), |def| def.input_count);
            Some((node, inputs[operands.filter(is_pending).find(|&input| !accumulates(input))?]))
        })
    }

    /// The first [early read](Self::early_reads) that is no move. Compilers leave moves, for ptxas to coalesce.
    ///
    /// What such a read waits for is out of sight, as in a callee, so nothing would keep a pass from moving it ahead.
    pub fn early_use<'a>(&self, cx: &Context, body: &'a FuncBody) -> Option<At<'a, Node>> {
        let mut readers = self.early_reads(cx, body).map(|(node, _)| node);
        readers.find(|node| !matches!(node.semantics(cx), Some(Semantics::Move(_))))
    }
}
