//! Loop-invariant code motion (LICM): computes before a loop what is the same in all its iterations.
//!
//! Invariant: only instructions without effects move, and a costly one only if every iteration ran it. A hoisted value holds a
//! register for the whole loop, so cheap ones move only while the function has registers to spare, and never over a call.
//! Each goes straight to the outermost loop that it can leave, so the time is linear.

use crate::Context;
use crate::analysis::{Peak, RegisterPressure, cost};
use crate::flow::InFlight;
use crate::ir::{At, Editor, EntityMap, FuncBody, Node, Op, Position, Step, Value};
use crate::passes::{PassContext, PassOption};

// With more live registers, and those that ptxas adds, fewer warps fit a multiprocessor.
const REGISTERS: PassOption =
    PassOption::new("registers", 26, "Cheap instructions move while fewer than this are live");
pub(crate) const OPTIONS: &[PassOption] = &[REGISTERS];

/// Moves instructions out of the loops that do not change their inputs.
pub(crate) fn hoist_invariants(func: &mut PassContext<'_>) {
    if func.body().nodes().any(|node| node.as_loop().is_some()) {
        let live = func.analysis::<RegisterPressure>().peak().map_or(0, Peak::registers);
        let spare_registers = func.option(REGISTERS).saturating_sub(live as usize);
        let in_flight = func.analysis::<InFlight>();
        func.edit(|e| hoist(e, &in_flight, spare_registers));
    }
}

fn hoist(e: &mut Editor<'_>, in_flight: &InFlight, mut spare_registers: usize) {
    let cx = e.cx();
    let has_call = loops_with_calls(cx, e);
    // For each value, how many loops are around it, and whether it was hoisted and has not been read by another that was.
    let mut depths = EntityMap::<Value, usize>::new();
    let mut holds_register = EntityMap::<Value, bool>::new();
    // The loops around the walk, each with how many selects are around it.
    let mut loops = Vec::<(Node, usize)>::new();
    let mut select_count = 0;
    for step in e.walk().collect::<Vec<_>>() {
        let (Step::EnterNode(node) | Step::LeaveNode(node)) = step else { continue };
        let at = e.at(node);
        let mut depth = loops.len();
        match (at.op(), step) {
            (Op::Select(_), Step::EnterNode(_)) => select_count += 1,
            (Op::Select(_), _) => select_count -= 1,
            (Op::Loop(_), Step::EnterNode(_)) => {
                loops.push((node, select_count));
                e.at(at.region(0)).inputs().iter().for_each(|&input| depths[input] = loops.len());
            }
            (Op::Loop(_), _) => {
                loops.pop();
                depth = loops.len();
            }
            _ if at.is_movable(cx) && !in_flight.involves(at) => {
                let is_cheap = cost::is_cheap(cx, at);
                let barrier =
                    loops.partition_point(
                        |&(outer, selects)| if is_cheap { has_call[outer] } else { selects < select_count },
                    );
                let least = at.inputs().iter().map(|&input| depths[input]).fold(barrier, usize::max);
                // In a chain of hoisted values, mostly only the last stays live.
                let inherited = at.inputs().iter().copied().find(|&input| holds_register[input]);
                if let Some(&(outermost, _)) = loops.get(least)
                    && e.at(outermost).takes_code_before()
                    && (!is_cheap || inherited.is_some() || spare_registers > 0)
                {
                    match inherited {
                        Some(input) => holds_register[input] = false,
                        None => spare_registers = spare_registers.saturating_sub(1),
                    }
                    at.outputs().iter().for_each(|&output| holds_register[output] = true);
                    e.move_to(node, Position::Before(outermost));
                    depth = least;
                }
            }
            _ => {}
        }
        e.at(node).outputs().iter().for_each(|&output| depths[output] = depth);
    }
}

fn loops_with_calls(cx: &Context, body: &FuncBody) -> EntityMap<Node, bool> {
    let mut has_call = EntityMap::new();
    for call in body.nodes().filter(|node| node.call(cx).is_some()) {
        let owners = call.ancestors().map(At::handle);
        owners.take_while(|&owner| !std::mem::replace(&mut has_call[owner], true)).for_each(drop);
    }
    has_call
}
