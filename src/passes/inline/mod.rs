//! Bottom-up inlining: replaces a call with its callee if that is small, this is its only call, or it is
//! handed the address of a stack slot that could then live in registers.
//!
//! The `.param` slots of an inlined call become `.local` ones, for `promote-slots` to remove. Invariant: a convergent
//! instruction is never copied to a second place, and no function is inlined that linking could replace.
//! Callees go first, and the module grows by a bounded factor, so the time is linear.

mod callee;

mod slots;

use rustc_hash::{FxHashMap, FxHashSet};

use self::callee::Callee;
use crate::analysis::CallGraph;
use crate::ir::{At, Changed, Editor, EntityMap, Func, FuncBody, Mapping, Node, Position, Step, Type, Var};
use crate::isa::{Linkage, StateSpace};
use crate::passes::{Options, PassOption};
use crate::{Context, Diagnostic, Module};

const SMALL: PassOption = PassOption::new(
    "small",
    32,
    "A callee of at most this many instructions is worth inlining at every call",
);
const WITH_SLOT: PassOption =
    PassOption::new("with-slot", 400, "Likewise, if it is handed the address of a stack slot");
const GROWTH: PassOption =
    PassOption::new("growth", 20_000, "The most instructions that are added to one function");
// In a chain of n calls, the innermost callee is cloned n times.
const COPIES: PassOption =
    PassOption::new("copies", 32, "The most nodes that are pasted for each that the module has");
pub(super) const OPTIONS: &[PassOption] = &[SMALL, WITH_SLOT, GROWTH, COPIES];

/// Inlines the calls that pay. The callees stay in the module, for `remove-dead-globals`.
pub(crate) fn inline_calls(module: &mut Module, options: &Options) -> Changed {
    let cx = &*module.cx().clone();
    let mut changed = Changed::No;
    let graph = CallGraph::of(module);
    let has_imports = module.funcs().any(|(_, def)| def.linkage() == Linkage::Extern);
    let mut callees = FxHashMap::default();
    let size: usize = module.funcs().filter_map(|(_, def)| def.body()).map(callee::size).sum();
    let mut room = options.get(GROWTH) + options.get(COPIES) * size;
    for &func in graph.callees_first() {
        if !graph.calls(func).is_empty()
            && let Some(body) = module.func_mut(func).body_mut()
        {
            changed |= body.edit(cx, |e| inline_into(e, &callees, options, &mut room));
        }
        let def = module.func(func);
        if !graph.callers(func).is_empty() && !graph.is_recursive(func) {
            // An import might call back what the module exports.
            let has_one_call = graph.callers(func).len() == 1
                && !graph.is_address_taken(func)
                && (def.linkage() == Linkage::Internal || !has_imports);
            let limit = |is_dead| {
                if is_dead { options.get(GROWTH) } else { options.get(WITH_SLOT).max(options.get(SMALL)) }
            };
            callees.extend(Callee::of(cx, def, has_one_call, limit).map(|callee| (func, callee)));
        }
    }
    changed
}

impl Module {
    /// Replaces one direct call in the structured function `caller` with its callee, whatever the size of that.
    ///
    /// # Errors
    /// If the node is no such call, or the callee cannot be copied there: it is unknown or weak, it depends on its frame,
    /// it has shared or global variables of its own, or it has a convergent instruction and this is not its only call.
    pub fn inline_call(&mut self, caller: Func, node: Node) -> Result<(), Diagnostic> {
        let (cx, graph) = (&*self.cx.clone(), CallGraph::of(self));
        let body = self.func(caller).body().expect("the function has nodes");
        let (at, mentions) = (body.at(node), slots::Mentions::of(cx, body));
        let func = at
            .call(cx)
            .and_then(|call| call.direct_callee())
            .ok_or_else(|| at.error("this is no direct call"))?;
        let has_one_call =
            graph.callers(func).len() == 1 && !graph.is_address_taken(func) && !graph.is_recursive(func);
        let mut def = self.func(func).clone();
        def.body_mut().map(|body| super::structurize(cx, body));
        let callee = Callee::of(cx, &def, has_one_call, |_| usize::MAX)
            .filter(|callee| !(body.has_values_in_flight(cx) || callee.has_carry && has_carry(body)));
        let slots = callee.as_ref().and_then(|callee| callee.pair_slots(cx, body, at, &mentions));
        let chosen = callee.as_ref().zip(slots).ok_or_else(|| at.error("this call cannot be inlined"))?;
        let body = self.func_mut(caller).body_mut().expect("the function has nodes");
        body.edit(cx, |e| inline_chosen(e, &mentions, &Chosen::from_iter([(node, chosen)])));
        Ok(())
    }
}

fn has_carry(body: &FuncBody) -> bool {
    body.values.iter().any(|(_, value)| value.ty == Type::Carry)
}

fn inline_into(e: &mut Editor<'_>, callees: &FxHashMap<Func, Callee>, options: &Options, room: &mut usize) {
    let cx = e.cx();
    if e.has_values_in_flight(cx) {
        return;
    }
    let mentions = slots::Mentions::of(cx, e);
    let passes_stack = calls_with_stack_addresses(cx, e, &mentions);
    let has_carry = has_carry(e);
    let mut growth = 0;
    let mut chosen = FxHashMap::default();
    for node in e.nodes() {
        let Some(callee) = node.call(cx).and_then(|call| callees.get(&call.direct_callee()?)) else {
            continue;
        };
        let pays = callee.cost <= options.get(SMALL)
            || callee.is_dead_once_inlined
            || (passes_stack.contains(&node.handle()) && callee.cost <= options.get(WITH_SLOT));
        // The caller's carry may be live across the call.
        if pays
            && growth + callee.cost <= options.get(GROWTH)
            && callee.size <= *room
            && !(has_carry && callee.has_carry)
            && let Some(slots) = callee.pair_slots(cx, e, node, &mentions)
        {
            growth += callee.cost;
            *room -= callee.size;
            chosen.insert(node.handle(), (callee, slots));
        }
    }

    inline_chosen(e, &mentions, &chosen);
}

/// Each call to inline, with its callee and what [`Callee::pair_slots`] gave.
type Chosen<'a> = FxHashMap<Node, (&'a Callee, Vec<(Var, Var, u32)>)>;

fn inline_chosen(e: &mut Editor<'_>, mentions: &slots::Mentions, chosen: &Chosen<'_>) {
    let (cx, mut locals) = (e.cx(), FxHashMap::default());
    for (_, slots) in e.nodes().filter_map(|node| chosen.get(&node.handle())).collect::<Vec<_>>() {
        for &(_, actual, align_bytes) in slots {
            locals.insert(actual, slots::add_local(cx, e, actual, align_bytes));
        }
    }
    slots::move_to_locals(cx, e, mentions, &locals);
    e.sweep(|e, step| {
        if let Step::EnterNode(node) = step
            && let Some((callee, slots)) = chosen.get(&node)
        {
            let mut map = Mapping::default();
            slots.iter().for_each(|&(formal, actual, _)| map.insert_symbol(formal, locals[&actual]));
            inline(e, node, callee, map);
        }
    });
    e.retain_vars(|var| !locals.contains_key(&var));
}

/// `map` has the caller's variables for the callee's parameters and results.
fn inline(e: &mut Editor<'_>, node: Node, callee: &Callee, mut map: Mapping) {
    let cx = e.cx();
    callee.vars.iter().for_each(|(var, def)| map.insert_symbol(*var, e.add_var(cx, def.clone())));
    let call = e.at(node).call(cx).expect("the node is a call");
    let is_register = |&value: &_| slots::slot_named(cx, e.at(value)).is_none();
    let args: Vec<_> = call.args().filter(is_register).collect();
    let results: Vec<_> = call.results().filter(|result| result.as_ref().is_none_or(is_register)).collect();
    let returned = e.paste(&callee.code, Position::Before(node), &args, &mut map);
    for (result, value) in results.into_iter().zip(returned) {
        result.into_iter().for_each(|result| e.replace(result, value));
    }
    e.remove(node);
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
