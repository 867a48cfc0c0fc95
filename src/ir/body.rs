//! The storage of a function's code, and the primitive steps that keep its links whole.
//!
//! Nothing here marks the function as changed: lowering and `structurize` use these steps and keep it exact.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::hints::{BranchHint, Hints, Reg};
use super::list::Pool;
use super::node::{NodeDef, RegionDef, ValueDef};
use super::{
    At, Branch, BranchDef, Const, ConstDef, ConstKind, List, Node, Op, Origin, Region, Test, Type, Value,
    Var, VarDef,
};
use crate::Context;
use crate::context::{Arena, AttrSet, AttrSets, Owner};

/// The code of a function.
///
/// Its nodes, regions and values are numbered densely and never renumbered, so a clone has the same handles and
/// an [`EntityMap`](super::EntityMap) is an array. Its root region takes the function's `.reg` parameters as
/// inputs, and returns its outputs as the `.reg` results.
///
/// A handle knows its function: a method that is given one of another function panics.
#[derive(Clone, Debug)]
pub struct FuncBody {
    pub(crate) nodes: Arena<Node, NodeDef>,
    pub(crate) regions: Arena<Region, RegionDef>,
    pub(crate) values: Arena<Value, ValueDef>,
    pub(crate) branches: Arena<Branch, BranchDef>,
    pub(crate) pool: Pool,
    /// The root first; the only one once the function is structured.
    pub(crate) blocks: Vec<Region>,
    pub(crate) constants: FxHashMap<Const, Value>,
    pub(crate) vars: IndexMap<Var, VarDef, FxBuildHasher>,
    pub(crate) hints: Hints,
    /// Its place in the PTX text, from its name to its closing brace.
    pub(crate) span: Option<crate::Span>,
    /// The subjects that have had attributes, in the order in which they got their first.
    pub(crate) attrs: IndexMap<super::Subject, Option<AttrSet>, FxBuildHasher>,
    pub(crate) attr_sets: AttrSets,
    /// It has been changed since its promises, such as `.uni`, were last known to hold.
    pub(crate) has_stale_promises: bool,
    /// Counts the edits, so that no pass has to say whether it made any.
    pub(crate) revision: u64,
}

impl FuncBody {
    pub(crate) fn new(attr_sets: AttrSets) -> Self {
        let owner = Owner::fresh();
        let mut regions = Arena::owned_by(owner);
        let root = regions.push(RegionDef::default());
        Self {
            nodes: Arena::owned_by(owner),
            regions,
            values: Arena::owned_by(owner),
            branches: Arena::default(),
            pool: Pool::default(),
            blocks: vec![root],
            constants: FxHashMap::default(),
            vars: IndexMap::default(),
            hints: Hints::default(),
            span: None,
            attrs: IndexMap::default(),
            attr_sets,
            has_stale_promises: false,
            revision: 0,
        }
    }

    /// The region in which the function starts.
    pub fn root(&self) -> Region {
        self.blocks[0]
    }

    /// The blocks of the control-flow graph, the root first.
    pub fn blocks(&self) -> &[Region] {
        &self.blocks
    }

    /// Whether the root is the only block, so that all control flow is `Select`s and `Loop`s.
    pub fn is_structured(&self) -> bool {
        self.blocks.len() == 1
    }

    /// A cursor on a node, a region or a value of this function.
    #[inline]
    pub fn at<T>(&self, handle: T) -> At<'_, T> {
        At { body: self, handle }
    }

    /// The variables that the body declares, in any of its scopes.
    pub fn vars(&self) -> impl Iterator<Item = (Var, &VarDef)> {
        self.vars.iter().map(|(&var, def)| (var, def))
    }

    /// The value that is this constant. Asking for it changes nothing.
    pub fn constant(&mut self, cx: &Context, def: ConstDef) -> Value {
        let ty = def.ty();
        self.constant_value(cx.intern(def), ty)
    }

    /// The value that is this integer. Asking for it changes nothing.
    ///
    /// # Panics
    /// If `ty` is a float, whose constants [`FuncBody::bits`] makes.
    pub fn int(&mut self, cx: &Context, ty: Type, value: i64) -> Value {
        assert!(
            !ty.reg_type().is_some_and(|ty| ty.scalar().is_float()),
            "`int` makes no `{ty}`: give its `bits`"
        );
        self.constant(cx, ConstDef::new(ty, ConstKind::Int(value)))
    }

    /// A value with any bits. Asking for it changes nothing.
    pub fn undef(&mut self, ty: Type) -> Value {
        self.new_value(ty, Origin::Undef, None)
    }

    #[inline]
    pub(crate) fn constant_value(&mut self, constant: Const, ty: Type) -> Value {
        let def = ValueDef { ty, origin: Origin::Const(constant), reg: None };
        *self.constants.entry(constant).or_insert_with(|| self.values.push(def))
    }

    #[inline]
    pub(crate) fn new_value(&mut self, ty: Type, origin: Origin, reg: Option<Reg>) -> Value {
        self.values.push(ValueDef { ty, origin, reg })
    }

    pub(crate) fn new_region(&mut self) -> Region {
        self.regions.push(RegionDef::default())
    }

    /// A node without outputs that is in no region yet.
    #[inline(always)]
    pub(crate) fn new_node(&mut self, op: Op, inputs: &[Value]) -> Node {
        let (inputs, outputs) = (self.pool.add(inputs), List::default());
        self.nodes.push(NodeDef {
            op,
            inputs,
            outputs,
            parent: None,
            previous: None,
            next: None,
            loc: None,
            text_offset: 0,
        })
    }

    /// A `Select` with empty arms.
    pub(crate) fn new_select(&mut self, test: Test, condition: Value) -> Node {
        self.new_branch(Op::Select, test.arm_count(), test, &[condition])
    }

    /// A `Loop` with an empty region, which has neither inputs nor outputs yet.
    pub(crate) fn new_loop(&mut self, test: Test, initial: &[Value]) -> Node {
        self.new_branch(Op::Loop, 1, test, initial)
    }

    fn new_branch(
        &mut self,
        op: fn(Branch) -> Op,
        region_count: usize,
        test: Test,
        inputs: &[Value],
    ) -> Node {
        let first_region = self.regions.handle(self.regions.len());
        let def = BranchDef {
            test,
            first_region,
            region_count: region_count as u32,
            is_uniform: false,
            hint: BranchHint::None,
        };
        let branch = self.branches.push(def);
        let node = self.new_node(op(branch), inputs);
        for _ in 0..region_count {
            self.regions.push(RegionDef { parent: Some(node), ..RegionDef::default() });
        }
        node
    }

    pub(crate) fn branch_mut(&mut self, node: Node) -> Option<&mut BranchDef> {
        match self.nodes[node].op {
            Op::Select(branch) | Op::Loop(branch) => Some(&mut self.branches[branch]),
            _ => None,
        }
    }

    pub(crate) fn push_node_input(&mut self, node: Node, value: Value) {
        self.pool.push(&mut self.nodes[node].inputs, value);
    }

    pub(crate) fn push_node_output(&mut self, node: Node, ty: Type, reg: Option<Reg>) -> Value {
        let value = self.new_value(ty, Origin::Output(node), reg);
        self.pool.push(&mut self.nodes[node].outputs, value);
        value
    }

    pub(crate) fn push_region_input(&mut self, region: Region, ty: Type, reg: Option<Reg>) -> Value {
        let value = self.new_value(ty, Origin::Input(region), reg);
        self.pool.push(&mut self.regions[region].inputs, value);
        value
    }

    pub(crate) fn push_region_output(&mut self, region: Region, value: Value) {
        self.pool.push(&mut self.regions[region].outputs, value);
    }

    /// Removes an output of a `Select` or a `Loop`, with what its regions give for it.
    pub(crate) fn erase_output(&mut self, node: Node, index: usize) {
        let at = self.at(node);
        let skipped = if matches!(at.op(), Op::Loop(_)) { 1 + at.inputs().len() } else { 0 };
        for region in at.region_handles() {
            self.pool.remove(&mut self.regions[region].outputs, skipped + index);
        }
        self.pool.remove(&mut self.nodes[node].outputs, index);
    }

    /// Puts a node that is in no region into `region`, before `next` or else at the end.
    #[inline(always)]
    pub(crate) fn link(&mut self, node: Node, region: Region, next: Option<Node>) {
        let previous = match next {
            Some(next) => self.nodes[next].previous.replace(node),
            None => self.regions[region].last.replace(node),
        };
        match previous {
            Some(previous) => self.nodes[previous].next = Some(node),
            None => self.regions[region].first = Some(node),
        }
        let def = &mut self.nodes[node];
        (def.parent, def.previous, def.next) = (Some(region), previous, next);
    }

    /// Takes a node out of its region, if it is in one.
    pub(crate) fn unlink(&mut self, node: Node) {
        let def = &mut self.nodes[node];
        let Some(region) = def.parent.take() else { return };
        let (previous, next) = (def.previous.take(), def.next.take());
        match previous {
            Some(previous) => self.nodes[previous].next = next,
            None => self.regions[region].first = next,
        }
        match next {
            Some(next) => self.nodes[next].previous = previous,
            None => self.regions[region].last = previous,
        }
    }

    /// Moves all nodes of `from` to the end of `to`.
    pub(crate) fn splice(&mut self, from: Region, to: Region) {
        let (Some(first), last) = (self.regions[from].first.take(), self.regions[from].last.take()) else {
            return;
        };
        let mut next = Some(first);
        while let Some(node) = next {
            let def = &mut self.nodes[node];
            (def.parent, next) = (Some(to), def.next);
        }
        self.nodes[first].previous = std::mem::replace(&mut self.regions[to].last, last);
        match self.nodes[first].previous {
            Some(previous) => self.nodes[previous].next = Some(first),
            None => self.regions[to].first = Some(first),
        }
    }
}
