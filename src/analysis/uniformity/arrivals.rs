//! Control divergence: for each node, the least uniform branch that decides whether a thread gets to it.

use super::{Divergence, Uniform};
use crate::analysis::info::BodyInfo;
use crate::ir::{EntityMap, Exit, Node, Op, Step};

pub(super) fn find(
    info: &BodyInfo<'_>,
    branches: &EntityMap<Node, Uniform>,
) -> EntityMap<Node, Option<Divergence>> {
    let weaker =
        |a: Option<Divergence>, b: Option<Divergence>| a.into_iter().chain(b).min_by_key(|it| it.uniform);
    let at_branch = |branch: Node| {
        Some(Divergence { uniform: branches[branch], branch }).filter(|it| it.uniform < Uniform::InBlock)
    };
    let (body, mut arrivals) = (info.body, EntityMap::new());
    if !body.is_structured() {
        let divergence =
            body.nodes().find(|node| node.tested().is_some()).and_then(|it| at_branch(it.handle()));
        body.nodes().for_each(|node| arrivals[node.handle()] = divergence);
        return arrivals;
    }
    // For each open branch: the divergence before it, and that of the exits in it so far.
    let mut open: Vec<(Option<Divergence>, Option<Divergence>)> = Vec::new();
    let (mut current, mut nest) = (None, None);
    for step in body.walk() {
        match step {
            Step::EnterNode(node) => {
                arrivals[node] = current;
                nest = nest.or(body.at(node).as_loop().map(|_| node));
                match (body.at(node).op(), open.last_mut()) {
                    (Op::Select(_) | Op::Loop(_), _) => open.push((current, None)),
                    (Op::Exit(Exit::Return | Exit::Thread, _), Some((_, exits))) => {
                        *exits = weaker(*exits, current)
                    }
                    _ => {}
                }
            }
            Step::EnterRegion(region) => {
                if let (Some(owner), Some(&(before, _))) = (body.at(region).parent(), open.last()) {
                    current = weaker(before, at_branch(owner.handle()));
                }
            }
            Step::LeaveNode(node) => {
                let (before, exits) = open.pop().expect("the walk entered this node");
                current = weaker(before, exits);
                open.last_mut().into_iter().for_each(|(_, outer)| *outer = weaker(*outer, exits));
                // Threads that leave in one iteration are missing from the next.
                for inner in
                    nest.take_if(|nest| *nest == node).into_iter().flat_map(|it| body.at(it).subtree())
                {
                    arrivals[inner.handle()] = weaker(arrivals[inner.handle()], current);
                }
            }
            Step::LeaveRegion(_) => {}
        }
    }
    arrivals
}
