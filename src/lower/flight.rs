//! Registers that an instruction goes on using until a later wait, which names none of them.
//!
//! Each wait is made to take the registers that may be in flight when it is reached, and to give back those that are
//! being written. Their readers then depend on the wait, and nothing can reuse them before it.

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::budget::Budget;
use crate::context::Sealed;
use crate::flow::Graph;
use crate::ir::hints::Reg;
use crate::ir::{FuncBody, Node, Region, Slot, Step, Value};
use crate::isa::AsyncGroup;
use crate::{Context, Diagnostic};

#[derive(Copy, Clone, PartialEq, Eq, Hash)]
struct Flight {
    reg: Reg,
    group: AsyncGroup,
    is_written: bool,
    /// Whether the next wait covers it.
    is_committed: bool,
}

enum Event {
    Start(usize),
    Commit { group: AsyncGroup, is_certain: bool },
    Wait { node: Node, group: AsyncGroup, ends_all: bool },
}

pub(super) fn connect_waits(
    cx: &Context,
    budget: &Budget,
    body: &mut FuncBody,
    graph: &Graph,
    undefs: &[Value],
) -> Result<(), Diagnostic> {
    let mut flights = IndexSet::<Flight, FxBuildHasher>::default();
    let events: Vec<_> = body.blocks.iter().map(|&block| events_of(cx, body, block, &mut flights)).collect();
    // Each flight is followed by its committed twin.
    let committed = |flight: usize| flight | 1;
    let run = |block: u32, state: &mut FixedBitSet, at_wait: &mut dyn FnMut(Node, Vec<usize>)| {
        for event in &events[block as usize] {
            match *event {
                Event::Start(flight) => state.grow_and_insert(flight),
                Event::Commit { group, is_certain } => {
                    let is_open =
                        |&flight: &usize| flights[flight].group == group && !flights[flight].is_committed;
                    for flight in state.ones().filter(is_open).collect::<Vec<_>>() {
                        state.set(flight, !is_certain);
                        state.grow_and_insert(committed(flight));
                    }
                }
                Event::Wait { node, group, ends_all } => {
                    let mut awaited: Vec<_> =
                        state.ones().filter(|&flight| flights[flight].group == group).collect();
                    budget.spend(awaited.len())?;
                    for flight in &mut awaited {
                        state.set(*flight, !(ends_all && flights[*flight].is_committed));
                        *flight = committed(*flight);
                    }
                    awaited.dedup();
                    at_wait(node, awaited);
                }
            }
        }
        Ok(())
    };

    let mut at_entry = vec![FixedBitSet::new(); graph.len()];
    let mut is_stale = vec![true; graph.len()];
    while graph.preorder.iter().any(|&block| is_stale[block as usize]) {
        for &block in &graph.reverse_postorder {
            if !std::mem::take(&mut is_stale[block as usize]) {
                continue;
            }
            let mut state = at_entry[block as usize].clone();
            run(block, &mut state, &mut |_, _| {})?;
            for &next in graph.successors(block) {
                if !state.is_subset(&at_entry[next as usize]) {
                    at_entry[next as usize].union_with(&state);
                    is_stale[next as usize] = true;
                }
            }
        }
    }

    for &block in &graph.preorder {
        run(block, &mut at_entry[block as usize], &mut |node, awaited| {
            let (written, read): (Vec<_>, Vec<_>) =
                awaited.into_iter().map(|flight| flights[flight]).partition(|flight| flight.is_written);
            written.into_iter().for_each(|flight| pass_through(body, node, undefs[flight.reg.index()]));
            read.into_iter().for_each(|flight| body.push_node_input(node, undefs[flight.reg.index()]));
        })?;
    }
    Ok(())
}

fn events_of(
    cx: &Context,
    body: &FuncBody,
    block: Region,
    flights: &mut IndexSet<Flight, FxBuildHasher>,
) -> Vec<Event> {
    let mut events = Vec::new();
    for step in body.at(block).walk() {
        let Step::EnterNode(node) = step else { continue };
        let at = body.at(node);
        let Some(def) = at.inst(cx) else { continue };
        for &(slot, group) in &def.in_flight {
            let (value, is_written) = match slot {
                Slot::Output(output) | Slot::Update { output, .. } => (at.outputs()[output], true),
                Slot::Input(input) => (at.inputs()[input], false),
                _ => continue,
            };
            let Some(reg) = body.values[value].reg else { continue };
            let twins = [false, true]
                .map(|is_committed| flights.insert_full(Flight { reg, group, is_written, is_committed }).0);
            events.push(Event::Start(twins[usize::from(!group.needs_commit())]));
        }
        let is_guarded = body.nodes[node].parent != Some(block);
        events
            .extend(cx[def.opcode()].commits().map(|group| Event::Commit { group, is_certain: !is_guarded }));
        events.extend(def.waits_for.map(|group| Event::Wait {
            node,
            group,
            ends_all: !is_guarded && at.waits_for_all(cx),
        }));
    }
    events
}

/// Makes a node read and write one more register, given as its undefined value.
pub(super) fn pass_through(body: &mut FuncBody, node: Node, register: Value) {
    let def = body.values[register];
    body.push_node_input(node, register);
    let output = body.push_node_output(node, def.ty, def.reg);
    pass_out_of_guard(body, node, output, register);
}

/// If `node` is guarded, gives its guard an output: `written` if the node ran, and otherwise `old`.
pub(super) fn pass_out_of_guard(body: &mut FuncBody, node: Node, written: Value, old: Value) {
    let Some(guard) = body.at(node).parent().and_then(|arm| arm.parent()) else { return };
    let (select, arms) = (guard.handle(), [guard.region(0), guard.region(1)]);
    body.push_region_output(arms[0], written);
    body.push_region_output(arms[1], old);
    let def = body.values[old];
    body.push_node_output(select, def.ty, def.reg);
}
