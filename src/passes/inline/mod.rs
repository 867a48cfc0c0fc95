//! Bottom-up inlining: replaces a call with its callee if that is small, this is its only call, or it is
//! handed the address of a stack slot that could then live in registers.
//!
//! The `.param` slots of an inlined call become `.local` ones, for `promote-slots` to remove. Invariant: a convergent
//! instruction is never copied to a second place, and no function is inlined that linking could replace.
//! Callees go first, and the module grows by a bounded factor, so the time is linear.

mod callee;

mod slots;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use self::callee::Callee;
use crate::analysis::CallGraph;
use crate::flow::InFlight;
use crate::ir::{At, Changed, Editor, EntityMap, Func, FuncBody, Mapping, Node, Position, Step, Type, Var};
use crate::isa::{Linkage, StateSpace};
use crate::passes::{Options, PassOption};
use crate::{Context, Diagnostic, Module, Severity};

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

/// Each function with a body and a caller, made ready, or why it is not inlined anywhere.
type Callees = FxHashMap<Func, Result<Callee, &'static str>>;

/// Inlines the calls that pay. A private function goes with its only call; other callees stay, for `remove-dead-globals`.
pub(crate) fn inline_calls(module: &mut Module, options: &Options) -> Changed {
    let cx = &*module.cx().clone();
    let mut changed = Changed::No;
    let graph = CallGraph::of(module);
    let has_imports = module.funcs().any(|(_, def)| def.linkage() == Linkage::Extern);
    let mentions = module.symbols().flat_map(|symbol| graph.references(symbol)).counts_by(|it| it.to);
    let recursive = module.funcs().filter(|&(func, _)| graph.is_recursive(func));
    let mut callees: Callees = recursive.map(|(func, _)| (func, Err("it is recursive"))).collect();
    let size: usize = module.funcs().filter_map(|(_, def)| def.body()).map(callee::size).sum();
    let mut room = options.get(GROWTH) + options.get(COPIES) * size;
    let mut non_convergent = FxHashSet::default();
    for &func in graph.callees_first() {
        let mut left = Vec::new();
        let calls = if module.func(func).is_frozen { &[] } else { graph.calls(func) };
        if !calls.is_empty()
            && let Some(body) = module.func_mut(func).body_mut()
        {
            changed |= body.edit(cx, |e| left = inline_into(e, &callees, options, &mut room));
        }
        // Each link of a chain of calls holds a copy of all below it, so the dead ones must not pile up.
        let still_called: FxHashSet<_> = left.iter().map(|&(callee, _)| callee).collect();
        for callee in calls.iter().filter_map(|call| call.callee) {
            let is_dead = matches!(callees.get(&callee), Some(Ok(it)) if it.is_dead_once_inlined);
            if is_dead && mentions[&callee.into()] == 1 && !still_called.contains(&callee) {
                callees.remove(&callee);
                module.remove(callee);
            }
        }
        for (callee, reason) in left {
            let [callee, caller] = [callee, func].map(|it| &cx[module.name(it)]);
            let remark = reason.prefixed(&format!("`inline-calls` skips `{callee}` in `{caller}`"));
            module.report(remark.with_severity(Severity::Remark));
        }
        let def = module.func(func);
        if let Some(body) = def.body()
            && !graph.callers(func).is_empty()
            && !graph.is_recursive(func)
        {
            if matches!(def.linkage(), Linkage::Internal | Linkage::Visible)
                && !callee::is_convergent(cx, body, &non_convergent)
            {
                non_convergent.insert(func);
            }
            // An import might call back what the module exports.
            let has_one_call = graph.callers(func).len() == 1
                && !graph.is_address_taken(func)
                && (def.linkage() == Linkage::Internal || !has_imports);
            let limit = |is_dead| {
                if is_dead { options.get(GROWTH) } else { options.get(WITH_SLOT).max(options.get(SMALL)) }
            };
            callees.insert(func, Callee::of(cx, def, has_one_call, &non_convergent, limit));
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
        let (at, site) = (body.at(node), Caller::of(cx, body));
        let func = at
            .call(cx)
            .and_then(|call| call.direct_callee())
            .ok_or_else(|| at.error("this is no direct call"))?;
        let has_one_call =
            graph.callers(func).len() == 1 && !graph.is_address_taken(func) && !graph.is_recursive(func);
        let mut def = self.func(func).clone();
        def.body_mut().map(|body| super::structurize(cx, body));
        let refuse = |reason| at.error(format!("this call cannot be inlined: {reason}"));
        let callee =
            Callee::of(cx, &def, has_one_call, &FxHashSet::default(), |_| usize::MAX).map_err(refuse)?;
        let chosen = (&callee, site.pair_slots(cx, body, at, &callee).map_err(refuse)?);
        let body = self.func_mut(caller).body_mut().expect("the function has nodes");
        body.edit(cx, |e| inline_chosen(e, &site.mentions, &Chosen::from_iter([(node, chosen)])));
        Ok(())
    }
}

fn has_carry(body: &FuncBody) -> bool {
    body.values.iter().any(|(_, value)| value.ty == Type::Carry)
}

/// What a function's own code says of which calls in it can be inlined.
struct Caller {
    mentions: slots::Mentions,
    has_carry: bool,
    in_flight: InFlight,
    /// A callee may hold the wait, which would not take the caller's values in flight.
    reads_before_wait: bool,
}

impl Caller {
    fn of(cx: &Context, body: &FuncBody) -> Self {
        let (mentions, in_flight) = (slots::Mentions::of(cx, body), InFlight::of(cx, body));
        let reads_before_wait = in_flight.early_use(cx, body).is_some();
        Self { mentions, has_carry: has_carry(body), in_flight, reads_before_wait }
    }

    /// What [`Callee::pair_slots`] gives, or why the call cannot be inlined.
    fn pair_slots(
        &self,
        cx: &Context,
        body: &FuncBody,
        call: At<'_, Node>,
        callee: &Callee,
    ) -> Result<SlotPairs, &'static str> {
        // The caller's carry may be live across the call.
        if self.has_carry && callee.has_carry {
            Err("both use the carry")
        } else if self.reads_before_wait || self.in_flight.contains_any(call.inputs()) {
            Err("the caller may use a result before its wait")
        } else {
            callee
                .pair_slots(cx, body, call, &self.mentions)
                .ok_or("its parameters cannot take the place of the arguments")
        }
    }
}

/// Gives the callee of each call that it leaves, and why.
fn inline_into(
    e: &mut Editor<'_>,
    callees: &Callees,
    options: &Options,
    room: &mut usize,
) -> Vec<(Func, Diagnostic)> {
    let (cx, mut growth) = (e.cx(), 0);
    let caller = Caller::of(cx, e);
    let passes_stack = calls_with_stack_addresses(cx, e, &caller.mentions);
    let (mut chosen, mut left) = (FxHashMap::default(), Vec::new());
    for node in e.nodes() {
        let called = node.call(cx).and_then(|call| callees.get_key_value(&call.direct_callee()?));
        let Some((&func, callee)) = called else { continue };
        let choice = callee.as_ref().map_err(|&reason| reason).and_then(|callee| {
            let pays = callee.cost <= options.get(SMALL)
                || callee.is_dead_once_inlined
                || (passes_stack.contains(&node.handle()) && callee.cost <= options.get(WITH_SLOT));
            if !pays {
                Err(callee::TOO_LARGE)
            } else if growth + callee.cost > options.get(GROWTH) || callee.size > *room {
                Err("the code has grown as much as the options allow")
            } else {
                Ok((callee, caller.pair_slots(cx, e, node, callee)?))
            }
        });
        match choice {
            Ok((callee, slots)) => {
                growth += callee.cost;
                *room -= callee.size;
                chosen.insert(node.handle(), (callee, slots));
            }
            Err(reason) => left.push((func, node.error(reason))),
        }
    }
    inline_chosen(e, &caller.mentions, &chosen);
    left
}

type SlotPairs = Vec<(Var, Var, u32)>;

/// Each call to inline, with its callee and what [`Callee::pair_slots`] gave.
type Chosen<'a> = FxHashMap<Node, (&'a Callee, SlotPairs)>;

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
