//! Cursors: a handle together with its function, for reading.

use itertools::Itertools;
use smallvec::SmallVec;

use super::hints::{BranchHint, Mark};
use super::node::NodeDef;
use super::{
    BranchDef, ConstKind, Exit, Func, FuncBody, InstDef, Loc, Node, NodeKind, Op, Origin, Region, Slot, Type,
    Value,
};
use crate::context::Sealed;
use crate::isa::{Effects, OpcodeDef, Semantics, Shape};
use crate::{Context, Diagnostic, DiagnosticKind, Span};

/// A [`Node`], a [`Region`] or a [`Value`], with the function that it belongs to.
#[derive(Copy, Clone)]
pub struct At<'a, T> {
    pub(super) body: &'a FuncBody,
    pub(super) handle: T,
}

impl<T: std::fmt::Debug> std::fmt::Debug for At<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.handle.fmt(f)
    }
}

impl<T> At<'_, T> {
    /// What the cursor is on.
    pub fn handle(self) -> T {
        self.handle
    }
}

impl<'a> At<'a, Value> {
    /// Its type.
    #[inline]
    pub fn ty(self) -> Type {
        self.body.values[self.handle].ty
    }

    /// Where it comes from.
    #[inline]
    pub fn origin(self) -> Origin {
        self.body.values[self.handle].origin
    }

    /// The node that it is an output of, if it is one.
    #[inline]
    pub fn maker(self) -> Option<At<'a, Node>> {
        match self.origin() {
            Origin::Output(node) => Some(self.body.at(node)),
            _ => None,
        }
    }

    /// What constant it is, if it is one.
    #[inline]
    pub fn as_const(self, cx: &Context) -> Option<&ConstKind> {
        match self.origin() {
            Origin::Const(constant) => Some(cx[constant].kind()),
            _ => None,
        }
    }

    /// Its value as written, if it is an integer constant.
    pub(crate) fn as_literal(self, cx: &Context) -> Option<i64> {
        match self.as_const(cx)? {
            ConstKind::Int(value) => Some(*value),
            _ => None,
        }
    }

    /// The variable that it names, if it is the name of one.
    pub fn as_var(self, cx: &Context) -> Option<super::Var> {
        match self.as_const(cx)? {
            ConstKind::Var(var) => Some(*var),
            _ => None,
        }
    }

    /// The region whose value it is; `None` for one that is visible everywhere.
    #[inline]
    pub(crate) fn home(self) -> Option<Region> {
        match self.origin() {
            Origin::Input(region) => Some(region),
            Origin::Output(node) => self.body.nodes[node].parent,
            Origin::Const(_) | Origin::Undef => None,
        }
    }
}

impl<'a> At<'a, Region> {
    /// The values that it starts with.
    #[inline]
    pub fn inputs(self) -> &'a [Value] {
        self.body.pool.get(self.body.regions[self.handle].inputs)
    }

    /// The values that it gives when it gets to its end.
    #[inline]
    pub fn outputs(self) -> &'a [Value] {
        self.body.pool.get(self.body.regions[self.handle].outputs)
    }

    /// The `Select` or `Loop` that it belongs to; `None` for a block.
    #[inline]
    pub fn parent(self) -> Option<At<'a, Node>> {
        self.body.regions[self.handle].parent.map(|node| self.body.at(node))
    }

    /// Its own nodes, without those nested in them.
    pub fn nodes(self) -> impl Iterator<Item = At<'a, Node>> {
        self.nodes_and_marks().filter(|node| node.mark().is_none())
    }

    /// Its own nodes as a list, which an edit does not disturb.
    pub fn node_handles(self) -> Vec<Node> {
        self.nodes().map(At::handle).collect()
    }

    pub(crate) fn nodes_and_marks(self) -> impl Iterator<Item = At<'a, Node>> {
        let body = self.body;
        std::iter::successors(body.regions[self.handle].first, |&node| body.nodes[node].next)
            .map(|node| body.at(node))
    }

    pub(crate) fn last(self) -> Option<At<'a, Node>> {
        self.body.regions[self.handle].last.map(|node| self.body.at(node))
    }

    /// Gives each `Goto` that ends a block, in the order of their arms, with its target.
    #[inline]
    pub(crate) fn for_each_goto(self, mut visit: impl FnMut(Node, Region)) {
        let mut visit_last = |region: At<'_, Region>| {
            if let Some(last) = region.last()
                && let Op::Goto(target) = last.op()
            {
                visit(last.handle, target);
            }
        };
        match self.last() {
            Some(last) if matches!(last.op(), Op::Select(_)) => last.regions().for_each(visit_last),
            _ => visit_last(self),
        }
    }

    pub(crate) fn gotos(self) -> SmallVec<[(Node, Region); 2]> {
        let mut gotos = SmallVec::new();
        self.for_each_goto(|goto, target| gotos.push((goto, target)));
        gotos
    }
}

impl<'a> At<'a, Node> {
    /// What it does.
    pub fn kind(self) -> NodeKind<'a> {
        match self.op() {
            Op::Inst(inst) => NodeKind::Inst(inst),
            Op::Call { inst, .. } => NodeKind::Call(inst),
            Op::Select(branch) => NodeKind::Select(&self.body.branches[branch].test),
            Op::Loop(branch) => NodeKind::Loop(&self.body.branches[branch].test),
            Op::Goto(target) => NodeKind::Goto(target),
            Op::Exit(exit, _) => NodeKind::Exit(exit),
            Op::Pragma(text) => NodeKind::Pragma(text),
            Op::Mark(_) => unreachable!("no public method gives out a mark"),
        }
    }

    /// The values that it reads, apart from those read inside its regions.
    #[inline]
    pub fn inputs(self) -> &'a [Value] {
        self.body.pool.get(self.body.nodes[self.handle].inputs)
    }

    /// The values that it makes.
    #[inline]
    pub fn outputs(self) -> &'a [Value] {
        self.body.pool.get(self.body.nodes[self.handle].outputs)
    }

    /// The arms of a `Select` or the body of a `Loop`.
    pub fn regions(self) -> impl DoubleEndedIterator<Item = At<'a, Region>> + ExactSizeIterator {
        self.region_handles().map(|region| self.body.at(region))
    }

    /// The node itself, and then all that are nested in it.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        [self].into_iter().chain(self.regions().flat_map(At::all_nodes))
    }

    /// The region that holds it; `None` once it has been removed.
    #[inline]
    pub fn parent(self) -> Option<At<'a, Region>> {
        self.body.nodes[self.handle].parent.map(|region| self.body.at(region))
    }

    /// The `Select`s and `Loop`s around it, the innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        let owner = |node: &Self| node.parent()?.parent();
        std::iter::successors(owner(&self), owner)
    }

    /// The nodes after it in its region.
    pub fn following(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.next(), |node| node.next())
    }

    /// Where it comes from in the source that the PTX was compiled from.
    pub fn loc(self) -> Option<Loc> {
        self.body.nodes[self.handle].loc
    }

    /// The first byte of its statement in the PTX text; `None` for a node that a pass made.
    pub fn span(self) -> Option<Span> {
        let offset = self.body.nodes[self.handle].text_offset;
        (offset != 0).then(|| Span::new(offset, offset + 1))
    }

    /// The opcode, if it is an instruction.
    #[inline]
    pub fn opcode(self, cx: &Context) -> Option<&OpcodeDef> {
        match self.op() {
            Op::Inst(inst) => Some(&cx[cx[inst].opcode()]),
            _ => None,
        }
    }

    /// What it does, if it is an instruction.
    pub fn semantics(self, cx: &Context) -> Option<Semantics> {
        self.opcode(cx).map(OpcodeDef::semantics)
    }

    /// What it does to memory, if it is a load, a store or an atomic.
    pub fn access(self, cx: &Context) -> Option<crate::isa::AccessOp> {
        if let Semantics::Access(access) = self.opcode(cx)?.semantics() { Some(access) } else { None }
    }

    /// Its parts, if it is a call.
    #[inline]
    pub fn call(self, cx: &'a Context) -> Option<Call<'a>> {
        match self.op() {
            Op::Call { inst, .. } => Some(Call { cx, node: self, operands: cx[inst].operands() }),
            _ => None,
        }
    }

    /// The value that a `Select` or a `Loop` tests.
    #[inline]
    pub fn tested(self) -> Option<Value> {
        self.branch().map(|_| self.condition())
    }

    /// The node after it in its region.
    pub fn next(self) -> Option<Self> {
        self.neighbour(|def| def.next)
    }

    /// The node before it in its region.
    pub fn previous(self) -> Option<Self> {
        self.neighbour(|def| def.previous)
    }

    fn neighbour(self, step: impl Fn(&NodeDef) -> Option<Node>) -> Option<Self> {
        let nodes = std::iter::successors(Some(self.handle), |&node| step(&self.body.nodes[node]));
        nodes.skip(1).map(|node| self.body.at(node)).find(|node| node.mark().is_none())
    }

    /// Whether `.uni` promises that all threads that get to this branch or call go the same way.
    ///
    /// An edit suspends every promise of its function. A pipeline restores those that still hold, and so does lifting.
    pub fn is_promised_uniform(self) -> bool {
        // The lanes of a call cannot disagree on a callee that is a constant.
        let is_direct_call = || {
            let is_constant = |&input: &Value| self.body.at(input).home().is_none();
            matches!(self.op(), Op::Call { .. }) && self.inputs().iter().all(is_constant)
        };
        self.is_marked_uniform() && (!self.body.has_stale_promises || is_direct_call())
    }

    /// Whether it has a `.uni`, which may be stale.
    pub(crate) fn is_marked_uniform(self) -> bool {
        matches!(self.op(), Op::Call { is_uniform: true, .. })
            || self.branch().is_some_and(|branch| branch.is_uniform)
    }

    /// What it does besides computing its outputs, with all that is nested in it, which this walks.
    ///
    /// A loop has [`Effects::CONTROL`], because it may never end.
    pub fn effects(self, cx: &Context) -> Effects {
        let own = |node: At<'_, Node>| match node.op() {
            Op::Inst(inst) | Op::Call { inst, .. } => cx[inst].effects(),
            Op::Loop(_) | Op::Goto(_) | Op::Exit(..) => Effects::CONTROL,
            Op::Pragma(_) => Effects::VOLATILE,
            Op::Select(_) | Op::Mark(_) => Effects::empty(),
        };
        self.subtree().fold(Effects::empty(), |effects, node| effects | own(node))
    }

    #[inline]
    pub(crate) fn op(self) -> Op {
        self.body.nodes[self.handle].op
    }

    #[inline]
    pub(crate) fn mark(self) -> Option<Mark> {
        match self.op() {
            Op::Mark(mark) => Some(mark),
            _ => None,
        }
    }

    pub(crate) fn exit(self) -> Option<Exit> {
        match self.op() {
            Op::Exit(exit, _) => Some(exit),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn inst(self, cx: &Context) -> Option<&InstDef> {
        match self.op() {
            Op::Inst(inst) | Op::Call { inst, .. } => Some(&cx[inst]),
            _ => None,
        }
    }

    /// For a `Select` that stands for a guard (`@p`) and not for a branch, the node under the guard.
    pub(crate) fn guarded(self) -> Option<Self> {
        self.branch().filter(|branch| branch.hint == BranchHint::None && self.as_select().is_some())?;
        self.regions().flat_map(At::nodes).exactly_one().ok()
    }

    #[inline]
    pub(crate) fn branch(self) -> Option<&'a BranchDef> {
        match self.op() {
            Op::Select(branch) | Op::Loop(branch) => Some(&self.body.branches[branch]),
            _ => None,
        }
    }

    /// [`At::tested`], of a node that is known to be a `Select` or a `Loop`.
    #[inline]
    pub(crate) fn condition(self) -> Value {
        match self.op() {
            Op::Loop(_) => self.body.at(self.region(0)).outputs()[0],
            _ => self.inputs()[0],
        }
    }

    #[inline]
    pub(crate) fn region(self, index: usize) -> Region {
        let branch = self.branch().filter(|it| index < it.region_count as usize);
        self.body.regions.handle(branch.expect("the node has that many regions").first_region.index() + index)
    }

    #[inline]
    pub(crate) fn region_handles(
        self,
    ) -> impl DoubleEndedIterator<Item = Region> + ExactSizeIterator + use<> {
        let span = |branch: &BranchDef| {
            branch.first_region.index()..branch.first_region.index() + branch.region_count as usize
        };
        let owner = self.body.regions.owner();
        self.branch().map_or(0..0, span).map(move |index| Region::new(owner, index))
    }

    /// Whether a wait leaves nothing in flight. Its operand, if it has one, counts the groups that may stay pending.
    pub(crate) fn waits_for_all(self, cx: &Context) -> bool {
        let operands = &self.inputs()[..self.inst(cx).map_or(0, |def| def.input_count)];
        operands.iter().all(|&count| self.body.at(count).as_literal(cx) == Some(0))
    }

    /// Pairs of an input and an output that have to share a register, by their indices.
    pub(crate) fn ties(self, cx: &Context) -> impl Iterator<Item = (usize, usize)> {
        let output_count = self.outputs().len();
        self.inst(cx).into_iter().flat_map(move |def| {
            def.ties.iter().copied().chain((def.input_count..).zip(def.output_count..output_count))
        })
    }
}

/// The parts of a call.
#[derive(Copy, Clone, Debug)]
pub struct Call<'a> {
    cx: &'a Context,
    node: At<'a, Node>,
    /// Results, callee and arguments, and then the possible targets of an indirect call.
    operands: &'a [Shape<Slot>],
}

impl<'a> Call<'a> {
    /// The function, or the value that holds its address.
    pub fn callee(self) -> Value {
        self.value(&self.operands[1]).expect("a call has a callee")
    }

    /// The function, if the call is direct.
    pub fn direct_callee(self) -> Option<Func> {
        match self.node.body.at(self.callee()).as_const(self.cx)? {
            ConstKind::Func(func) => Some(*func),
            _ => None,
        }
    }

    /// The arguments: values, or constants that name `.param` slots.
    pub fn args(self) -> impl Iterator<Item = Value> {
        self.operands[2].parts().iter().filter_map(move |arg| self.value(arg))
    }

    /// The results: outputs of the node, or constants that name `.param` slots; `None` for `_`.
    pub fn results(self) -> impl Iterator<Item = Option<Value>> {
        self.operands[0].parts().iter().map(move |result| self.value(result))
    }

    /// The prototype, list of targets or table that says what an indirect call can reach.
    pub fn targets(self) -> Option<Value> {
        self.value(self.operands.get(3)?)
    }

    fn value(self, operand: &Shape<Slot>) -> Option<Value> {
        let Shape::Term(term) = operand else { return None };
        match term.leaf {
            Slot::Input(input) | Slot::Variable { input, .. } => Some(self.node.inputs()[input]),
            Slot::Output(output) | Slot::Update { output, .. } => Some(self.node.outputs()[output]),
            Slot::Special(_) | Slot::Sink => None,
        }
    }
}

impl At<'_, Node> {
    /// An error that points at the node; if that has no statement, as a loop may not, at the first one in it.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(DiagnosticKind::Ir, message)
            .at_node(self.subtree().find(|it| it.span().is_some()).unwrap_or(self))
    }
}

impl Diagnostic {
    /// Points at the statement that a node was lowered from, if there is one.
    #[must_use]
    pub fn at_node(self, node: At<'_, Node>) -> Self {
        let placed = self.at_node_index(node.handle.index());
        match node.span() {
            Some(span) => placed.at(span, ""),
            None => placed,
        }
    }
}
