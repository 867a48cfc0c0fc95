//! Computes before a loop what is the same in all its rounds.
//!
//! Invariant: only instructions without effects move, and a costly one only if every round ran it. Each goes straight
//! to the outermost loop that it can leave, so the time is linear.

use crate::Context;
use crate::ir::{Changed, EntityMap, FuncBody, Node, Op, Position, Step, Value};

/// Moves instructions out of the loops that do not change their inputs.
pub fn hoist_invariants(cx: &Context, body: &mut FuncBody) -> Changed {
    super::on_structured(cx, body, |body| {
        // For each value, how many loops are around it.
        let mut depths = EntityMap::<Value, usize>::new();
        // The loops around the walk, each with how many selects are around it.
        let mut loops = Vec::<(Node, usize)>::new();
        let mut select_count = 0;
        let mut changed = Changed::No;
        for step in body.walk().collect::<Vec<_>>() {
            let (Step::EnterNode(node) | Step::LeaveNode(node)) = step else { continue };
            let at = body.at(node);
            let mut depth = loops.len();
            match (at.op(), step) {
                (Op::Select(_), Step::EnterNode(_)) => select_count += 1,
                (Op::Select(_), _) => select_count -= 1,
                (Op::Loop(_), Step::EnterNode(_)) => {
                    loops.push((node, select_count));
                    body.at(at.region(0)).inputs().iter().for_each(|&input| depths[input] = loops.len());
                }
                (Op::Loop(_), _) => {
                    loops.pop();
                    depth = loops.len();
                }
                _ if at.is_movable(cx) => {
                    let least = at.inputs().iter().map(|&input| depths[input]).max().unwrap_or(0);
                    let least = match super::cost::is_cheap(cx, at) {
                        true => least,
                        false => least.max(loops.partition_point(|&(_, selects)| selects < select_count)),
                    };
                    if let Some(&(outermost, _)) = loops.get(least)
                        && body.at(outermost).takes_code_before()
                    {
                        body.move_to(node, Position::Before(outermost));
                        (depth, changed) = (least, Changed::Yes);
                    }
                }
                _ => {}
            }
            body.at(node).outputs().iter().for_each(|&output| depths[output] = depth);
        }
        changed
    })
}
