//! Keeps the optimiser off the functions in which ptxas is short of registers.
//!
//! There its allocation is chaotic: even removing an instruction can add spills, which cost more than code that a
//! compiler has optimised can gain. A frozen function keeps its machine code. The time is that of [`RegisterPressure`].

use rustc_hash::FxHashSet;

use super::{Options, PassOption};
use crate::analysis::{Base, CallGraph, Pointers, RegisterPressure, spill_threshold};
use crate::ir::{Changed, Func, FuncDef};
use crate::{Context, Module, Severity};

// ptxas takes up to a third more registers than the estimate.
const PERCENT: PassOption = PassOption::new(
    "percent",
    75,
    "A kernel is crowded above this share of the registers at which ptxas may spill",
);
const SLOTS: PassOption = PassOption::new(
    "slots",
    32,
    "A function is unoptimised if one in so many instructions reaches its stack by a generic address",
);
pub(super) const OPTIONS: &[PassOption] = &[PERCENT, SLOTS];

/// Registers are allocated in units of so many.
const UNIT: usize = 8;

/// Freezes the crowded functions and what they call, but none that is specialised or runs unoptimised code: those gain more.
pub(super) fn freeze_crowded(module: &mut Module, options: &Options) -> Changed {
    if module.has_target_option("debug") {
        return Changed::No;
    }
    let (cx, graph) = (&*module.cx().clone(), CallGraph::of(module));
    let kernels = module.funcs().filter(|(_, def)| def.is_kernel() && def.assumptions.is_empty());
    let kernels: Vec<_> = kernels.map(|(func, _)| func).collect();
    let mut crowded = Vec::new();
    for (&func, pressure) in kernels.iter().zip(RegisterPressure::with_graph(module, &graph, &kernels)) {
        let (need, most) = (pressure.estimated_registers(), spill_threshold(module, module.func(func)));
        if need as usize > (most as usize * options.get(PERCENT) / 100).next_multiple_of(UNIT) {
            crowded
                .push((func, format!("it needs about {need} registers, and ptxas may spill from {most} on")));
        }
    }
    for (func, def) in module.funcs().filter(|&(func, _)| !graph.calls(func).is_empty()) {
        if !def.is_kernel() && (graph.is_address_taken(func) || graph.is_recursive(func)) {
            crowded.push((func, "it has to save each register that it keeps over a call".to_owned()));
        }
    }
    let reached = |crowded: &[(Func, String)]| graph.reachable_from(crowded.iter().map(|it| it.0.into()));
    let (in_question, mut gain_more) = (reached(&crowded), FxHashSet::default());
    let is_in_question = |func: &Func| in_question.contains((*func).into());
    let mut waiting: Vec<_> = module.funcs().map(|(func, _)| func).filter(is_in_question).collect();
    waiting.retain(|&func| is_unoptimized(cx, module.func(func), options.get(SLOTS)));
    while let Some(func) = waiting.pop() {
        if gain_more.insert(func) {
            waiting.extend(graph.callers(func).iter().map(|call| call.caller).filter(is_in_question));
        }
    }
    crowded.retain(|(func, _)| !gain_more.contains(func));
    let reached = reached(&crowded);
    for (func, def) in module.defs_in_order() {
        def.is_frozen =
            reached.contains(func.into()) && def.assumptions.is_empty() && !gain_more.contains(&func);
    }
    for (func, reason) in crowded {
        let def = module.func(func);
        let remark = def.error(reason).prefixed(&format!("the optimiser skips `{}`", &cx[def.name]));
        module.report(remark.with_severity(Severity::Remark));
    }
    Changed::No
}

/// Lets the passes that follow change every function again.
pub(super) fn thaw(module: &mut Module) -> Changed {
    module.defs_in_order().for_each(|(_, def)| def.is_frozen = false);
    Changed::No
}

/// A compiler that optimises keeps few values on the stack, and names the space of those.
fn is_unoptimized(cx: &Context, def: &FuncDef, one_in: usize) -> bool {
    let Some(body) = def.body().filter(|body| body.vars().next().is_some()) else { return false };
    let pointers = Pointers::of(cx, def);
    let all = pointers.accesses().iter().map(|access| access.pointer());
    let on_stack = all.filter(|it| it.is_generic() && matches!(it.base(), Some(Base::Slot(_))));
    on_stack.count() * one_in >= body.nodes().count()
}
