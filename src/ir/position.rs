//! Where a node is put.

use super::hints::Mark;
use super::{At, FuncBody, Node, Op, Region};

/// A place between nodes.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// Before this node.
    Before(Node),
    /// After this node.
    After(Node),
    /// Before the nodes of this region, but after any pragmas that head it: ptxas wants those first.
    Start(Region),
    /// After the nodes of this region, but before an exit or a jump that ends it.
    End(Region),
}

impl Position {
    /// The region, and the node before which to insert. New code goes inside the marks that frame a block.
    pub(super) fn resolve(self, body: &FuncBody) -> (Region, Option<Node>) {
        let parent = |node: Node| body.nodes[node].parent.expect("a position is not at a removed node");
        match self {
            Self::Before(node) => (parent(node), Some(node)),
            Self::After(node) => (parent(node), body.nodes[node].next),
            Self::Start(region) => {
                let is_heading = |node: &At<'_, Node>| {
                    matches!(node.op(), Op::Pragma(_) | Op::Mark(_))
                        && !matches!(node.mark(), Some(Mark::Jump { .. }))
                };
                (
                    region,
                    body.at(region)
                        .nodes_and_marks()
                        .find(|node| !is_heading(node))
                        .map(|node| node.handle()),
                )
            }
            Self::End(region) => {
                let at = body.at(region);
                let is_final = |node: &At<'_, Node>| node.exit().is_some() || !at.gotos().is_empty();
                let last = at.last().filter(is_final).map(|node| node.handle());
                let before = last.map_or(body.regions[region].last, |last| body.nodes[last].previous);
                (
                    region,
                    before.filter(|&node| matches!(body.at(node).mark(), Some(Mark::Jump { .. }))).or(last),
                )
            }
        }
    }
}
