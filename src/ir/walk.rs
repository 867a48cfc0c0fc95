//! Walks over nested regions. They follow links and keep no stack, so no depth can overflow them.

use std::ops::{BitOr, BitOrAssign};

use super::{At, FuncBody, Node, Op, Region, Value};
use crate::Context;
use crate::context::Sealed;

/// One event of a walk, in the order of the code.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Before the nodes of a region.
    EnterRegion(Region),
    /// After the nodes of a region.
    LeaveRegion(Region),
    /// A node, before any regions of its own.
    EnterNode(Node),
    /// A `Select` or a `Loop`, after its regions.
    LeaveNode(Node),
}

impl FuncBody {
    /// The step after `step` in a walk of `top`, marks included.
    #[inline]
    pub(crate) fn step_after(&self, step: Step, top: Region) -> Option<Step> {
        let after_node = |node: Node| {
            let def = &self.nodes[node];
            def.next.map(Step::EnterNode).or(def.parent.map(Step::LeaveRegion))
        };
        match step {
            Step::EnterRegion(region) => {
                Some(self.regions[region].first.map_or(Step::LeaveRegion(region), Step::EnterNode))
            }
            Step::EnterNode(node) => match self.at(node).region_handles().next() {
                Some(first) => Some(Step::EnterRegion(first)),
                None => after_node(node),
            },
            Step::LeaveRegion(region) if region == top => None,
            Step::LeaveRegion(region) => {
                let node = self.regions[region].parent?;
                let is_last = self.at(node).region_handles().next_back() == Some(region);
                Some(if is_last {
                    Step::LeaveNode(node)
                } else {
                    Step::EnterRegion(self.regions.handle(region.index() + 1))
                })
            }
            Step::LeaveNode(node) => after_node(node),
        }
    }

    /// Every region and node of the function.
    pub fn walk(&self) -> impl Iterator<Item = Step> {
        self.blocks.iter().flat_map(|&block| self.at(block).walk())
    }

    /// The values that are read at one step of a walk.
    pub(crate) fn reads_at(&self, step: Step) -> &[Value] {
        match step {
            Step::EnterNode(node) => self.at(node).inputs(),
            Step::LeaveRegion(region) => self.at(region).outputs(),
            Step::EnterRegion(_) | Step::LeaveNode(_) => &[],
        }
    }

    /// Every node at any depth, each before those nested in it.
    pub fn nodes(&self) -> impl Iterator<Item = At<'_, Node>> {
        self.walk().filter_map(|step| match step {
            Step::EnterNode(node) => Some(self.at(node)),
            _ => None,
        })
    }

    /// Shows every region and node to `visitor`.
    pub fn visit(&self, visitor: &mut impl Visitor) {
        for step in self.walk() {
            match step {
                Step::EnterRegion(region) => visitor.enter_region(self.at(region)),
                Step::LeaveRegion(region) => visitor.leave_region(self.at(region)),
                Step::EnterNode(node) => visitor.visit_node(self.at(node)),
                Step::LeaveNode(_) => {}
            }
        }
    }

    /// Lets `transformer` rewrite every use and every node, in the order of the code.
    pub fn transform(&mut self, cx: &Context, transformer: &mut impl Transformer) -> Changed {
        let mut changed = Changed::No;
        for step in self.walk().collect::<Vec<_>>() {
            let is_linked = |body: &Self, node: Node| body.nodes[node].parent.is_some();
            let finished = match step {
                Step::EnterNode(node) if is_linked(self, node) => {
                    changed |= self.map_inputs(node, |value| transformer.transform_use(value));
                    Some(node).filter(|&node| self.at(node).branch().is_none())
                }
                Step::LeaveRegion(region) => {
                    changed |= self.map_region_outputs(region, |value| transformer.transform_use(value));
                    None
                }
                Step::LeaveNode(node) if is_linked(self, node) => Some(node),
                _ => None,
            };
            if let Some(node) = finished {
                changed |= transformer.transform_node(cx, self, node);
            }
        }
        changed
    }
}

impl<'a> At<'a, Region> {
    /// The region itself, and every node and region in it.
    pub fn walk(self) -> impl Iterator<Item = Step> {
        let is_mark = move |step: &Step| matches!(*step, Step::EnterNode(node) if matches!(self.body.nodes[node].op, Op::Mark(_)));
        self.walk_with_marks().filter(move |step| !is_mark(step))
    }

    pub(crate) fn walk_with_marks(self) -> impl Iterator<Item = Step> {
        std::iter::successors(Some(Step::EnterRegion(self.handle)), move |&step| {
            self.body.step_after(step, self.handle)
        })
    }
}

/// Reads a function through [`FuncBody::visit`].
///
/// ```
/// use ptxt::ir::{At, Region, Visitor};
///
/// #[derive(Default)]
/// struct Depth { now: usize, most: usize }
///
/// impl Visitor for Depth {
///     fn enter_region(&mut self, _: At<'_, Region>) {
///         self.now += 1;
///         self.most = self.most.max(self.now);
///     }
///
///     fn leave_region(&mut self, _: At<'_, Region>) {
///         self.now -= 1;
///     }
/// }
///
/// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// module.for_each_body(ptxt::passes::structurize);
/// let mut depth = Depth::default();
/// module.funcs().filter_map(|(_, def)| def.body()).for_each(|body| body.visit(&mut depth));
/// assert_eq!(depth.most, 2);
/// # Ok::<(), ptxt::Error>(())
/// ```
pub trait Visitor {
    /// Called before the nodes of a region.
    fn enter_region(&mut self, _region: At<'_, Region>) {}

    /// Called for each node, before any regions of its own.
    fn visit_node(&mut self, _node: At<'_, Node>) {}

    /// Called after the nodes of a region.
    fn leave_region(&mut self, _region: At<'_, Region>) {}
}

/// Rewrites a function through [`FuncBody::transform`].
///
/// ```
/// use ptxt::Context;
/// use ptxt::ir::{Changed, FuncBody, Node, Transformer};
///
/// struct FastDivision;
///
/// impl Transformer for FastDivision {
///     fn transform_node(&mut self, cx: &Context, body: &mut FuncBody, node: Node) -> Changed {
///         match body.at(node).opcode(cx).map(|opcode| opcode.spelling()) {
///             Some("div.rn.f32") => body.set_opcode(cx, node, "div.full.f32").expect("both take three operands"),
///             _ => Changed::No,
///         }
///     }
/// }
///
/// let text = ".version 8.0 .target sm_80 .func (.reg .f32 y) third(.reg .f32 x) { div.rn.f32 y, x, 3.0; }";
/// let mut module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// module.for_each_body(|cx, body| body.transform(cx, &mut FastDivision));
/// assert!(module.lift_to_ptx()?.contains("div.full.f32"));
/// # Ok::<(), ptxt::Error>(())
/// ```
pub trait Transformer {
    /// The value to read in place of `value`. Called for a node's inputs before the node is transformed.
    fn transform_use(&mut self, value: Value) -> Value {
        value
    }

    /// Called for each node, after any regions of its own. It may edit freely; new nodes are not visited.
    fn transform_node(&mut self, _cx: &Context, _body: &mut FuncBody, _node: Node) -> Changed {
        Changed::No
    }
}

/// Whether a pass did anything.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "there is no third answer")]
pub enum Changed {
    /// The IR is as it was.
    #[default]
    No,
    /// The IR is different.
    Yes,
}

impl From<bool> for Changed {
    fn from(is_changed: bool) -> Self {
        if is_changed { Self::Yes } else { Self::No }
    }
}

impl BitOr for Changed {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        (self == Self::Yes || other == Self::Yes).into()
    }
}

impl BitOrAssign for Changed {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
