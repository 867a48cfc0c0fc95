//! Replaces calls with the code of their callees, where that pays: the callee is small, this is its only call, or it is
//! handed the address of a stack slot that could then live in registers.
//!
//! The `.param` slots of an inlined call become `.local` ones, for `promote-slots` to remove. Invariant: a convergent
//! instruction is never copied to a second place, and no function is inlined that linking could replace.
//! Callees go first, and the module grows by a bounded factor, so the time is linear.

mod callee;
mod returns;
mod slots;

use rustc_hash::{FxHashMap, FxHashSet};

use self::callee::Callee;
use crate::analysis::CallGraph;
use crate::ir::{At, Changed, EntityMap, Func, FuncBody, Node, Position, Step, Sweep, Type, Var};
use crate::isa::{Linkage, StateSpace};
use crate::passes::structurize;
use crate::passes::support::has_values_in_flight;
use crate::{Context, Module};

/// A callee of at most this cost is hardly larger than a call of it.
const SMALL: usize = 32;
/// The largest callee that is copied for the sake of the caller's stack slots.
const WORTH_A_SLOT: usize = 400;
/// The most that is added to one function.
const MOST_GROWTH: usize = 20_000;
/// The most nodes that are pasted for each that the module has. A chain of calls pastes its end once for each link.
const MOST_COPIES: usize = 32;

/// Inlines the calls that pay. The callees stay in the module, for `remove-dead-globals`.
pub(crate) fn inline_calls(module: &mut Module) -> Changed {
    let cx = &*module.cx().clone();
    let mut changed = module.for_each_body(structurize);
    let graph = CallGraph::of(module);
    let has_imports = module.funcs().any(|(_, def)| def.linkage() == Linkage::Extern);
    let mut callees = FxHashMap::default();
    let size: usize = module.funcs().filter_map(|(_, def)| def.body()).map(callee::size).sum();
    let mut room = MOST_GROWTH + MOST_COPIES * size;
    for &func in graph.callees_first() {
        if !graph.calls(func).is_empty()
            && let Some(body) = module.func_mut(func).body_mut()
        {
            changed |= inline_into(cx, body, &callees, &mut room);
        }
        let def = module.func(func);
        if !graph.callers(func).is_empty() && !graph.is_recursive(func) {
            // An import might call back what the module exports.
            let has_one_call = graph.callers(func).len() == 1
                && !graph.is_address_taken(func)
                && (def.linkage() == Linkage::Internal || !has_imports);
            callees.extend(Callee::of(cx, def, has_one_call).map(|callee| (func, callee)));
        }
    }
    changed
}

fn inline_into(
    cx: &Context,
    body: &mut FuncBody,
    callees: &FxHashMap<Func, Callee>,
    room: &mut usize,
) -> Changed {
    if has_values_in_flight(cx, body) {
        return Changed::No;
    }
    let mentions = slots::Mentions::of(cx, body);
    let passes_stack = calls_with_stack_addresses(cx, body, &mentions);
    let has_carry = body.values.iter().any(|(_, value)| value.ty == Type::Carry);
    let mut growth = 0;
    let mut chosen = FxHashMap::default();
    for node in body.nodes() {
        let Some(callee) = node.call(cx).and_then(|call| callees.get(&call.direct_callee()?)) else {
            continue;
        };
        let pays = callee.cost <= SMALL
            || callee.goes_with_its_call
            || (passes_stack.contains(&node.handle()) && callee.cost <= WORTH_A_SLOT);
        // The caller's carry may be live across the call.
        if pays
            && growth + callee.cost <= MOST_GROWTH
            && callee.size <= *room
            && !(has_carry && callee.has_carry)
            && let Some(slots) = callee.pair_slots(cx, body, node, &mentions)
        {
            growth += callee.cost;
            *room -= callee.size;
            chosen.insert(node.handle(), (callee, slots));
        }
    }

    let mut sweep = Sweep::over(body);
    let mut locals = FxHashMap::default();
    for (_, slots) in body.nodes().filter_map(|node| chosen.get(&node.handle())).collect::<Vec<_>>() {
        for &(_, actual, align_bytes) in slots {
            locals.insert(actual, slots::add_local(cx, body, actual, align_bytes));
        }
    }
    slots::move_to_locals(cx, body, &mentions, &locals);
    while let Some(step) = sweep.next(cx, body) {
        if let Step::EnterNode(node) = step
            && let Some((callee, slots)) = chosen.get(&node)
        {
            let vars = slots.iter().map(|&(formal, actual, _)| (formal, locals[&actual])).collect();
            paste(cx, body, &mut sweep, node, callee, vars);
        }
    }
    sweep.finish(cx, body) | body.retain_vars(|var, _| !locals.contains_key(&var))
}

fn paste(
    cx: &Context,
    body: &mut FuncBody,
    sweep: &mut Sweep,
    node: Node,
    callee: &Callee,
    mut vars: FxHashMap<Var, Var>,
) {
    vars.extend(callee.vars.iter().map(|(var, def)| (*var, body.add_var(cx, def.clone()))));
    let call = body.at(node).call(cx).expect("the node is a call");
    let is_register = |&value: &_| slots::slot_named(cx, body.at(value)).is_none();
    let args: Vec<_> = call.args().filter(is_register).collect();
    let results: Vec<_> = call.results().filter(|result| result.as_ref().is_none_or(is_register)).collect();
    let returned = callee.code.paste(cx, body, Position::Before(node), &args, &vars);
    for (result, value) in results.into_iter().zip(returned) {
        result.into_iter().for_each(|result| sweep.replace(body, result, value));
    }
    sweep.replace_node(body, node, &[]);
}

/// The calls that take an address which is computed from that of one of the function's `.local` variables.
fn calls_with_stack_addresses(cx: &Context, body: &FuncBody, mentions: &slots::Mentions) -> FxHashSet<Node> {
    let mut is_address = EntityMap::<_, bool>::new();
    let mut calls = FxHashSet::default();
    for node in body.nodes() {
        let is_local = |input: At<'_, _>| {
            input.as_var(cx).is_some_and(|var| cx.var_facts(var).space == StateSpace::Local)
        };
        if !node.inputs().iter().any(|&input| is_address[input] || is_local(body.at(input))) {
            continue;
        }
        if node.is_movable(cx) {
            node.outputs().iter().for_each(|&output| is_address[output] = true);
        }
        let slots = node.inputs().iter().filter_map(|&input| slots::slot_named(cx, body.at(input)));
        calls.extend(slots.filter_map(|slot| mentions.only_call(cx, body, slot)));
        calls.extend(node.call(cx).map(|_| node.handle()));
    }
    calls
}
