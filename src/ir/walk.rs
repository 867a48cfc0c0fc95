//! Walks over nested regions. They follow links and keep no stack, so no depth can overflow them.

use std::ops::{BitOr, BitOrAssign};

use super::{At, FuncBody, Node, Op, Region, Value};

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
    #[inline(always)]
    pub(crate) fn step_after(&self, step: Step, top: Region) -> Option<Step> {
        match step {
            Step::EnterNode(node) if let Some(next) = self.next_after_leaf(node) => {
                Some(Step::EnterNode(next))
            }
            _ => self.step_at_edge(step, top),
        }
    }

    /// Most steps go from a node without regions to its neighbour.
    #[inline(always)]
    fn next_after_leaf(&self, node: Node) -> Option<Node> {
        let def = &self.nodes[node];
        def.next.filter(|_| !matches!(def.op, Op::Select(_) | Op::Loop(_)))
    }

    /// The first node that a walk of `top` enters after `step`.
    #[inline(never)]
    fn node_after(&self, mut step: Step, top: Region) -> Option<Node> {
        loop {
            step = self.step_at_edge(step, top)?;
            if let Step::EnterNode(node) = step {
                return Some(node);
            }
        }
    }

    #[inline]
    fn step_at_edge(&self, step: Step, top: Region) -> Option<Step> {
        let after_node = |node: Node| {
            let def = &self.nodes[node];
            def.next.map(Step::EnterNode).or(def.parent.map(Step::LeaveRegion))
        };
        match step {
            Step::EnterRegion(region) => {
                Some(self.regions[region].first.map_or(Step::LeaveRegion(region), Step::EnterNode))
            }
            Step::EnterNode(node) => match self.at(node).branch().filter(|it| it.region_count > 0) {
                Some(branch) => Some(Step::EnterRegion(branch.first_region)),
                None => after_node(node),
            },
            Step::LeaveRegion(region) if region == top => None,
            Step::LeaveRegion(region) => {
                let node = self.regions[region].parent?;
                let sibling = self.regions.after(region).filter(|(_, def)| def.parent == Some(node));
                Some(sibling.map_or(Step::LeaveNode(node), |(next, _)| Step::EnterRegion(next)))
            }
            Step::LeaveNode(node) => after_node(node),
        }
    }

    /// Every region and node of the function.
    pub fn walk(&self) -> impl Iterator<Item = Step> {
        Steps::<false>::new(self, self.root(), &self.blocks[1..])
    }

    /// The values that are read at one step of a walk.
    #[inline]
    pub(crate) fn reads_at(&self, step: Step) -> &[Value] {
        match step {
            Step::EnterNode(node) => self.at(node).inputs(),
            Step::LeaveRegion(region) => self.at(region).outputs(),
            Step::EnterRegion(_) | Step::LeaveNode(_) => &[],
        }
    }

    /// Every node at any depth, each before those nested in it.
    pub fn nodes(&self) -> impl Iterator<Item = At<'_, Node>> {
        Nodes::new(self, self.root(), &self.blocks[1..])
    }
}

impl At<'_, Node> {
    /// The node itself, and every region and node in it.
    pub(crate) fn walk(self) -> impl Iterator<Item = Step> {
        [Step::EnterNode(self.handle)].into_iter().chain(self.regions().flat_map(|region| region.walk()))
    }
}

impl<'a> At<'a, Region> {
    /// The region itself, and every node and region in it.
    pub fn walk(self) -> impl Iterator<Item = Step> {
        Steps::<false>::new(self.body, self.handle, &[])
    }

    /// Its nodes at any depth.
    pub fn all_nodes(self) -> impl Iterator<Item = At<'a, Node>> {
        Nodes::new(self.body, self.handle, &[])
    }

    pub(crate) fn walk_with_marks(self) -> impl Iterator<Item = Step> {
        Steps::<true>::new(self.body, self.handle, &[])
    }
}

/// A walk of `top`, and then of each of the `later` regions.
struct Steps<'a, const HAS_MARKS: bool> {
    body: &'a FuncBody,
    top: Region,
    later: &'a [Region],
    next: Option<Step>,
}

impl<'a, const HAS_MARKS: bool> Steps<'a, HAS_MARKS> {
    fn new(body: &'a FuncBody, top: Region, later: &'a [Region]) -> Self {
        Self { body, top, later, next: Some(Step::EnterRegion(top)) }
    }
}

impl<const HAS_MARKS: bool> Iterator for Steps<'_, HAS_MARKS> {
    type Item = Step;

    #[inline(always)]
    fn next(&mut self) -> Option<Step> {
        loop {
            let Some(step) = self.next else {
                *self = Self::new(self.body, *self.later.first()?, &self.later[1..]);
                continue;
            };
            self.next = self.body.step_after(step, self.top);
            if HAS_MARKS || !matches!(step, Step::EnterNode(node) if self.body.at(node).mark().is_some()) {
                return Some(step);
            }
        }
    }
}

/// The same for the nodes alone, which is quicker than filtering.
struct Nodes<'a> {
    body: &'a FuncBody,
    top: Region,
    later: &'a [Region],
    next: Option<Node>,
}

impl<'a> Nodes<'a> {
    fn new(body: &'a FuncBody, top: Region, later: &'a [Region]) -> Self {
        Self { body, top, later, next: body.node_after(Step::EnterRegion(top), top) }
    }
}

impl<'a> Iterator for Nodes<'a> {
    type Item = At<'a, Node>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (body, Some(node)) = (self.body, self.next) else {
                *self = Self::new(self.body, *self.later.first()?, &self.later[1..]);
                continue;
            };
            self.next =
                body.next_after_leaf(node).or_else(|| body.node_after(Step::EnterNode(node), self.top));
            if body.at(node).mark().is_none() {
                return Some(body.at(node));
            }
        }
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
