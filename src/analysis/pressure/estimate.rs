//! From the pressure of a function to the number of registers that ptxas reports for it.
//!
//! To the peak it adds what ptxas reserves, what its expansions of instructions need, what calls need, and what its
//! scheduler spends on starting loads early. Launch bounds then cap the sum.

use rustc_hash::FxHashMap;

use super::RegisterPressure;
use super::cap::{MOST_PER_THREAD, register_cap};
use crate::analysis::{CallGraph, cost};
use crate::ir::{At, Func, FuncBody, FuncDef, Node, Op, Step};
use crate::isa::{Effects, OtherKind, Semantics, StateSpace};
use crate::{Context, Module};

/// What an empty kernel uses, the stack pointer among it.
const RESERVED: u32 = 4;
/// The least that a kernel uses if it calls by the ABI.
const LEAST_WITH_ABI: u32 = 24;
/// Up to here registers cost no occupancy, so the scheduler spends them freely.
const FREE_OF_COST: u32 = 32;

/// What the functions so far need. Those are all callees of the next, apart from imports and those that call it back.
#[derive(Default)]
pub(super) struct Needs {
    pub by_func: FxHashMap<Func, u32>,
    /// The most of each list of targets, which many indirect calls may share.
    by_target_list: FxHashMap<usize, u32>,
}

/// The registers that a function and its callees need beyond [`RESERVED`].
pub(super) fn need(
    module: &Module,
    graph: &CallGraph,
    (func, body): (Func, &FuncBody),
    pressure: &RegisterPressure,
    Needs { by_func: needs, by_target_list }: &mut Needs,
) -> u32 {
    let cx = &**module.cx();
    let live = |node: Node| pressure.of_node(node).unwrap_or(0);
    let own = body.nodes().map(|node| live(node.handle()) + temporaries(cx, node)).max().unwrap_or(0);
    let at_calls = graph.calls(func).iter().map(|&call| {
        let callees = graph.targets(call).iter().filter_map(|target| needs.get(target).copied());
        let need = live(call.node)
            + *by_target_list.entry(call.target_list).or_insert_with(|| callees.max().unwrap_or(0));
        let is_inlined =
            call.callee.is_some_and(|callee| needs.contains_key(&callee) && !graph.is_recursive(callee));
        if is_inlined { need } else { need.max(LEAST_WITH_ABI - RESERVED) }
    });
    // It starts about half of the loads of a stretch before their results are due.
    let scheduled = (own + early_loads(cx, body) / 2).min(FREE_OF_COST - RESERVED);
    at_calls.fold(own.max(scheduled), u32::max)
}

/// What the machine code of one instruction needs besides its operands.
fn temporaries(cx: &Context, node: At<'_, Node>) -> u32 {
    let Some(opcode) = node.opcode(cx).filter(|opcode| opcode.state_space() != Some(StateSpace::Param))
    else {
        return 0;
    };
    match cost::expansion_bits(opcode.semantics()) {
        Some(64) => 12,
        Some(_) => 6,
        // A pair for an address or a constant that it cannot read in place.
        None => 2,
    }
}

/// The most registers that the loads of one stretch of code write: no load moves across a loop, a barrier or a volatile access.
fn early_loads(cx: &Context, body: &FuncBody) -> u32 {
    let (mut most, mut current) = (0, 0);
    for step in body.walk() {
        let (Step::EnterNode(node) | Step::LeaveNode(node)) = step else { continue };
        let node = body.at(node);
        let effects = node.inst(cx).map_or(Effects::empty(), |def| def.effects());
        if matches!(node.op(), Op::Loop(_)) || effects.contains(Effects::VOLATILE) {
            current = 0;
        } else if effects.contains(Effects::READS_MEMORY)
            && node.opcode(cx).is_some_and(|opcode| opcode.state_space() != Some(StateSpace::Param))
        {
            let types = node.outputs().iter().filter_map(|&output| body.at(output).ty().reg_type());
            current += types.map(|ty| ty.bits().div_ceil(32)).sum::<u32>();
            most = most.max(current);
        }
    }
    most
}

pub(super) fn registers(module: &Module, def: &FuncDef, body: &FuncBody, need: u32) -> u32 {
    let mut semantics = body.nodes().filter_map(|node| node.semantics(module.cx()));
    let hands_out_registers = semantics.any(|it| it == Semantics::Other(OtherKind::SetMaxRegisters));
    match register_cap(module, def) {
        // Its warps trade registers among themselves, and start with all that the bounds allow.
        Some(limit) if hands_out_registers => limit,
        limit => need.saturating_add(RESERVED).min(limit.unwrap_or(MOST_PER_THREAD)),
    }
}
