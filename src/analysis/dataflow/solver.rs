//! The forward solver: one walk in the order of the code, in which every operand but a back edge's comes before its use.
//!
//! What back edges change is settled at the end of each loop nest: by a worklist over uses, or for a flow-sensitive
//! analysis by walking the nest again ([`widening`](super::widening)). Code in an arm that cannot be taken is evaluated
//! like any other; only the phis after it ignore it.

use std::collections::VecDeque;

use super::history::Checkpoint;
use super::widening::Iteration;
use super::{Facts, Forward, Lattice};
use crate::context::Sealed;
use crate::ir::{At, EntityMap, FuncBody, Node, Op, Origin, Region, Step, Use, Uses, Value};

/// Solves a forward analysis of a function in either form.
pub fn forward<A: Forward>(body: &FuncBody, analysis: &mut A) -> Facts<A::Fact> {
    let is_graph = !body.is_structured();
    let mut solver = Solver {
        body,
        analysis,
        facts: Facts::new(body),
        open: Vec::new(),
        nest: None,
        is_dead: false,
        edges: EntityMap::with_len(body.regions.len()),
        outputs: Vec::new(),
        worklist: Worklist { is_recording: is_graph, leaves_nests: is_graph, ..Worklist::default() },
        iteration: Iteration::default(),
    };
    if A::IS_FLOW_SENSITIVE {
        let is_set_by_walk = |value: &Value| !is_graph && body.at(*value).maker().is_some();
        body.values.handles().filter(|it| !is_set_by_walk(it)).for_each(|value| solver.reset(value));
    }
    for &block in body.blocks() {
        let mut next = Some(Step::EnterRegion(block));
        while let Some(step) = next {
            next = body.step_after(step, block);
            match step {
                Step::EnterRegion(region) => solver.enter_region(body.at(region)),
                Step::EnterNode(node) => solver.enter_node(body.at(node)),
                Step::LeaveRegion(region) => solver.leave_region(body.at(region)),
                Step::LeaveNode(node) if solver.leave_node(body.at(node)) => {
                    next = Some(Step::EnterNode(node))
                }
                Step::LeaveNode(_) => {}
            }
        }
    }
    solver.drain_worklist();
    solver.facts.history.finish(body);
    solver.facts
}

pub(super) struct Solver<'a, A: Forward> {
    pub body: &'a FuncBody,
    pub analysis: &'a mut A,
    pub facts: Facts<A::Fact>,
    open: Vec<OpenNode>,
    /// The outermost loop that the walk is in, and the facts' history before it.
    nest: Option<(Node, Checkpoint)>,
    /// Whether no thread gets to the current place.
    is_dead: bool,
    edges: EntityMap<Region, Edges>,
    outputs: Vec<A::Fact>,
    worklist: Worklist,
    pub iteration: Iteration<A::Fact>,
}

/// A `Select` or a `Loop` that the walk is in.
struct OpenNode {
    was_dead: bool,
    refinement_count: usize,
    /// How many arms have got to their end, and the last of them.
    finished: (usize, usize),
}

/// Which edges out of a region are known to be executable.
#[derive(Copy, Clone, Default)]
struct Edges {
    reaches_end: bool,
    repeats: bool,
    yields: bool,
}

#[derive(Default)]
struct Worklist {
    /// Whether a changed value must be queued. On the first walk its uses are still ahead, unless it is loop-carried.
    is_recording: bool,
    values: Vec<Value>,
    nodes: VecDeque<Node>,
    /// The nodes that have been visited and are not waiting.
    is_settled: EntityMap<Node, bool>,
    widen_counts: EntityMap<Value, u32>,
    /// Whether a change can reach code that has been visited and is outside the current loop nest.
    leaves_nests: bool,
    uses: Option<Uses>,
}

impl Worklist {
    fn push_node(&mut self, node: Node) {
        if std::mem::take(&mut self.is_settled[node]) {
            self.nodes.push_back(node);
        }
    }
}

/// The arm that leads to the outputs of `owner` through `region`.
fn yielding_arm(owner: At<'_, Node>, region: At<'_, Region>) -> usize {
    if owner.as_loop().is_some() { 1 } else { region.handle().index() - owner.region(0).index() }
}

impl<A: Forward> Solver<'_, A> {
    fn enter_region(&mut self, region: At<'_, Region>) {
        let (Some(owner), Some(open)) = (region.parent(), self.open.last()) else {
            self.is_dead = false;
            if region.handle() == self.body.root() {
                region.inputs().iter().for_each(|&param| self.reset(param));
            }
            return;
        };
        self.is_dead = A::IS_FLOW_SENSITIVE && open.was_dead;
        if A::IS_FLOW_SENSITIVE {
            self.is_dead |= owner.as_select().is_some() && !self.take(owner, yielding_arm(owner, region));
            self.facts.is_unreachable[region.handle()] = self.is_dead;
        }
    }

    fn enter_node(&mut self, node: At<'_, Node>) {
        if A::IS_FLOW_SENSITIVE {
            self.facts.history.enter(node.handle(), &self.facts.values);
        } else {
            self.seed_constants(node.inputs());
            self.worklist.is_settled[node.handle()] = true;
        }
        match node.op() {
            Op::Inst(_) | Op::Call { .. } => self.transfer(node),
            Op::Exit(..) | Op::Goto(_) => self.is_dead = true,
            Op::Select(_) | Op::Loop(_) => {
                let refinement_count = self.facts.undo_log.len();
                self.open.push(OpenNode { was_dead: self.is_dead, refinement_count, finished: (0, 0) });
                if A::IS_FLOW_SENSITIVE {
                    node.outputs().iter().for_each(|&output| self.facts.values[output] = A::Fact::default());
                }
            }
            Op::Pragma(_) | Op::Mark(_) => return,
        }
        if let Some(looped) = node.as_loop() {
            self.nest.get_or_insert((node.handle(), self.facts.history.checkpoint()));
            match A::IS_FLOW_SENSITIVE {
                true => self.guess_carried(looped),
                false => looped.carried().for_each(|it| self.join_into(it.inside, it.initial)),
            }
        } else if let (Op::Goto(block), false) = (node.op(), A::IS_FLOW_SENSITIVE) {
            let copies = self.body.at(block).inputs().iter().zip(node.inputs());
            copies.for_each(|(&to, &from)| self.widen_into(to, from));
        }
    }

    fn leave_region(&mut self, region: At<'_, Region>) {
        if !A::IS_FLOW_SENSITIVE {
            self.seed_constants(region.outputs());
        }
        let Some(owner) = region.parent() else { return self.facts.undo_to(0) };
        let reaches_end = !self.is_dead || A::JOINS_UNREACHABLE;
        self.edges[region.handle()] = Edges { reaches_end, ..Edges::default() };
        self.follow_edges(owner, region);
        let open = self.open.last_mut().expect("the walk is inside the region's node");
        // On a worklist, an edge that is not executable yet may still become so.
        if self.edges[region.handle()].yields || (reaches_end && !A::IS_FLOW_SENSITIVE) {
            open.finished = (open.finished.0 + 1, yielding_arm(owner, region));
        }
        self.facts.undo_to(open.refinement_count);
    }

    /// Says whether to walk the node again.
    fn leave_node(&mut self, node: At<'_, Node>) -> bool {
        let open = self.open.pop().expect("the walk entered this node");
        self.is_dead = open.was_dead || open.finished.0 == 0;
        self.add_control_dependence(node);
        if A::IS_FLOW_SENSITIVE {
            node.outputs().iter().for_each(|&output| self.reset_if_bottom(output));
            // After an early exit, the test that it did not take still holds.
            if let ((1, arm), Some(_)) = (open.finished, node.as_select()) {
                self.take(node, arm);
            }
        }
        let Some((_, checkpoint)) = self.nest.take_if(|nest| nest.0 == node.handle()) else { return false };
        if A::IS_FLOW_SENSITIVE && self.iteration.advance() {
            self.facts.history.truncate(checkpoint);
            self.is_dead = open.was_dead;
            return true;
        }
        if self.body.is_structured() {
            self.drain_worklist();
        }
        false
    }

    /// Whether `arm` can be taken; if so, the facts are refined for it.
    fn take(&mut self, node: At<'_, Node>, arm: usize) -> bool {
        self.analysis.can_take(node, arm, &self.facts)
            && (!A::IS_FLOW_SENSITIVE || self.analysis.assume(node, arm, &mut self.facts))
    }

    /// Sends facts along the edges out of `region` that have become executable.
    fn follow_edges(&mut self, owner: At<'_, Node>, region: At<'_, Region>) {
        let Edges { reaches_end, repeats, yields } = self.edges[region.handle()];
        if let Some(looped) = owner.as_loop().filter(|_| !repeats) {
            let refinement_count = self.facts.undo_log.len();
            let repeats = reaches_end && self.take(owner, 0);
            self.edges[region.handle()].repeats = repeats;
            if A::IS_FLOW_SENSITIVE {
                self.check_carried(looped, repeats, refinement_count);
            } else if repeats {
                looped.carried().for_each(|it| self.widen_into(it.inside, it.next));
            }
        }
        let is_taken_on_entry = A::IS_FLOW_SENSITIVE && owner.as_select().is_some();
        if reaches_end && !yields && (is_taken_on_entry || self.take(owner, yielding_arm(owner, region))) {
            self.edges[region.handle()].yields = true;
            region.yields().for_each(|it| self.join_into(it.after, it.value));
        }
    }

    fn transfer(&mut self, node: At<'_, Node>) {
        let mut outputs = std::mem::take(&mut self.outputs);
        node.outputs().iter().for_each(|&output| outputs.push(self.analysis.initial(self.body.at(output))));
        self.analysis.transfer(node, &self.facts, &mut outputs);
        for (&output, fact) in node.outputs().iter().zip(outputs.drain(..)) {
            if A::IS_FLOW_SENSITIVE { self.facts.values[output] = fact } else { self.raise(output, &fact) }
        }
        self.outputs = outputs;
    }

    fn add_control_dependence(&mut self, node: At<'_, Node>) {
        let mut outputs = std::mem::take(&mut self.outputs);
        outputs.resize(node.outputs().len(), A::Fact::default());
        self.analysis.control_dependence(node, &self.facts, &mut outputs);
        for (index, fact) in outputs.drain(..).enumerate() {
            if fact != A::Fact::default() && self.depends_on_test(node, index) {
                self.raise(node.outputs()[index], &fact);
            }
        }
        self.outputs = outputs;
    }

    /// Whether arms give different values for an output, or a loop gives one that its body makes.
    fn depends_on_test(&self, node: At<'_, Node>, index: usize) -> bool {
        let arms = node.regions().filter(|arm| self.edges[arm.handle()].yields);
        let yields = arms.map(|arm| arm.yield_for(index));
        let mut values = yields.filter(|it| !self.is_placeholder(it.value, it.after)).map(|it| it.value);
        values.next().is_some_and(|first| match node.as_loop() {
            Some(looped) => self.body.at(first).home() == Some(looped.body().handle()),
            None => values.any(|other| other != first),
        })
    }

    fn is_placeholder(&self, from: Value, to: Value) -> bool {
        self.analysis.placeholders().is_some_and(|it| it.contains(self.body.at(from), to))
    }

    /// What the operand `from` brings to the phi `to`.
    pub fn incoming(&mut self, from: Value, to: Value) -> A::Fact {
        if self.is_placeholder(from, to) {
            A::Fact::default()
        } else {
            self.analysis.copy(from, to, &self.facts)
        }
    }

    fn join_into(&mut self, to: Value, from: Value) {
        let fact = self.incoming(from, to);
        self.raise(to, &fact);
    }

    fn widen_into(&mut self, to: Value, from: Value) {
        let next = self.incoming(from, to);
        let wider = self.facts[to].widen(&next, self.worklist.widen_counts[to]);
        if wider != self.facts[to] {
            self.facts.values[to] = wider;
            self.worklist.widen_counts[to] += 1;
            self.worklist.values.push(to);
        }
    }

    #[inline]
    fn raise(&mut self, value: Value, fact: &A::Fact) {
        let joined = self.facts[value].join(fact);
        if !A::IS_FLOW_SENSITIVE && self.worklist.is_recording && joined != self.facts[value] {
            self.worklist.values.push(value);
        }
        self.facts.values[value] = joined;
    }

    fn reset(&mut self, value: Value) {
        self.facts.values[value] = self.analysis.initial(self.body.at(value));
    }

    pub fn reset_if_bottom(&mut self, value: Value) {
        if self.facts[value] == A::Fact::default() {
            self.reset(value);
        }
    }

    /// Constants and undefined values have no place in the code, so they get their facts when first read.
    #[inline]
    fn seed_constants(&mut self, read: &[Value]) {
        for &value in read {
            if matches!(self.body.at(value).origin(), Origin::Const(_) | Origin::Undef) {
                self.reset_if_bottom(value);
            }
        }
    }

    fn drain_worklist(&mut self) {
        if A::IS_FLOW_SENSITIVE {
            return;
        }
        let was_recording = std::mem::replace(&mut self.worklist.is_recording, true);
        loop {
            if let Some(value) = self.worklist.values.pop() {
                let uses = self.worklist.uses.take().unwrap_or_else(|| self.uses());
                uses.get(value).iter().for_each(|&place| self.revisit_use(value, place));
                self.worklist.uses = Some(uses);
            } else if let Some(node) = self.analysis.next_invalidated() {
                if !std::mem::replace(&mut self.worklist.leaves_nests, true) {
                    self.worklist.uses = None;
                }
                self.worklist.push_node(node);
            } else if let Some(node) = self.worklist.nodes.pop_front() {
                self.worklist.is_settled[node] = true;
                self.revisit_node(self.body.at(node));
            } else {
                break;
            }
        }
        self.worklist.is_recording = was_recording;
    }

    /// The uses that a change can make the solver revisit.
    fn uses(&self) -> Uses {
        let mut depth = usize::from(self.worklist.leaves_nests);
        let is_in_loop = |step: &Step| {
            match *step {
                Step::EnterNode(node) if self.body.at(node).as_loop().is_some() => depth += 1,
                Step::LeaveNode(node) if self.body.at(node).as_loop().is_some() => depth -= 1,
                _ => {}
            }
            depth > 0
        };
        Uses::among(self.body, self.body.walk().filter(is_in_loop))
    }

    fn revisit_use(&mut self, value: Value, place: Use) {
        match (place, self.body.destination(place)) {
            (Use::NodeInput(node, _), None) => self.worklist.push_node(node),
            (Use::NodeInput(node, _), Some(to)) if self.body.at(node).as_loop().is_some() => {
                self.join_into(to, value);
            }
            (Use::NodeInput(..), Some(to)) => self.widen_into(to, value),
            (Use::RegionOutput(region, _), None) => {
                self.body.at(region).parent().into_iter().for_each(|it| self.worklist.push_node(it.handle()));
            }
            (Use::RegionOutput(region, _), Some(to)) => match self.body.at(to).origin() {
                Origin::Input(_) if self.edges[region].repeats => self.widen_into(to, value),
                Origin::Output(_) if self.edges[region].yields => self.join_into(to, value),
                _ => {}
            },
        }
    }

    fn revisit_node(&mut self, node: At<'_, Node>) {
        if node.test().is_some() {
            node.regions().for_each(|region| self.follow_edges(node, region));
            self.add_control_dependence(node);
        } else if matches!(node.op(), Op::Inst(_) | Op::Call { .. }) {
            self.transfer(node);
        }
    }
}
