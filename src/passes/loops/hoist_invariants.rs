//! Computes before a loop what is the same in all its rounds.
//!
//! Invariant: only instructions without effects move, and a costly one only if every round ran it. A hoisted value holds a
//! register for the whole loop, so cheap ones move only while the function has registers to spare, and never over a call.
//! Each goes straight to the outermost loop that it can leave, so the time is linear.

use crate::analysis::{Peak, RegisterPressure};
use crate::ir::{At, Changed, EntityMap, FuncBody, Node, Op, Position, Step, Value};
use crate::passes::cost;
use crate::passes::support::on_structured;
use crate::{Context, Module};

/// With more live registers than this, and those that ptxas adds, fewer warps fit a multiprocessor.
const FREE_REGISTERS: u32 = 26;

/// Moves instructions out of the loops that do not change their inputs.
pub(crate) fn hoist_invariants(module: &mut Module) -> Changed {
    let arch = module.arch();
    module.for_each_body(|cx, body| {
        on_structured(cx, body, |body| {
            if !body.nodes().any(|node| matches!(node.op(), Op::Loop(_))) {
                return Changed::No;
            }
            let live = RegisterPressure::of_body(cx, arch, body).peak().map_or(0, Peak::registers);
            hoist(cx, body, FREE_REGISTERS.saturating_sub(live))
        })
    })
}

fn hoist(cx: &Context, body: &mut FuncBody, mut spare_registers: u32) -> Changed {
    let has_call = loops_with_calls(cx, body);
    // For each value, how many loops are around it, and whether it was hoisted and has not been read by another that was.
    let mut depths = EntityMap::<Value, usize>::new();
    let mut holds_register = EntityMap::<Value, bool>::new();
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
                let is_cheap = cost::is_cheap(cx, at);
                let barrier =
                    loops.partition_point(
                        |&(outer, selects)| if is_cheap { has_call[outer] } else { selects < select_count },
                    );
                let least = at.inputs().iter().map(|&input| depths[input]).fold(barrier, usize::max);
                // In a chain of hoisted values, mostly only the last stays live.
                let inherited = at.inputs().iter().copied().find(|&input| holds_register[input]);
                if let Some(&(outermost, _)) = loops.get(least)
                    && body.at(outermost).takes_code_before()
                    && (!is_cheap || inherited.is_some() || spare_registers > 0)
                {
                    match inherited {
                        Some(input) => holds_register[input] = false,
                        None => spare_registers = spare_registers.saturating_sub(1),
                    }
                    at.outputs().iter().for_each(|&output| holds_register[output] = true);
                    body.move_to(node, Position::Before(outermost));
                    (depth, changed) = (least, Changed::Yes);
                }
            }
            _ => {}
        }
        body.at(node).outputs().iter().for_each(|&output| depths[output] = depth);
    }
    changed
}

fn loops_with_calls(cx: &Context, body: &FuncBody) -> EntityMap<Node, bool> {
    let mut has_call = EntityMap::new();
    for call in body.nodes().filter(|node| node.call(cx).is_some()) {
        let owners = std::iter::successors(Some(call), |node| node.parent()?.parent()).map(At::handle);
        owners.take_while(|&owner| !std::mem::replace(&mut has_call[owner], true)).for_each(drop);
    }
    has_call
}
