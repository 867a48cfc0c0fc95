//! A function made ready to be pasted in the place of its calls.

use rustc_hash::{FxHashMap, FxHashSet};

use super::slots::{self, Mentions};
use crate::Context;
use crate::analysis::cost;
use crate::flow::InFlight;
use crate::ir::{
    At, ConstKind, Exit, Func, FuncBody, FuncDef, Node, Slot, Snippet, Value, Var, VarDef, VarType,
};
use crate::isa::{Effects, FuncDirective, Linkage, OtherKind, Semantics, StateSpace};

/// Copies cost nothing to run, but take time and memory to clone. This many count as one instruction.
const FREE_NODES: usize = 8;

pub(super) const TOO_LARGE: &str = "it is too large";

pub(super) struct Callee {
    pub code: Snippet,
    /// The variables that each copy of the code needs for itself.
    pub vars: Vec<(Var, VarDef)>,
    pub cost: usize,
    /// Its [`size`].
    pub size: usize,
    pub has_carry: bool,
    /// Whether nothing needs the function once its one call is inlined.
    pub is_dead_once_inlined: bool,
    /// The results and then the parameters, each with the `.local` variable that the code has in place of a slot.
    formals: Vec<(VarType, Option<Var>)>,
    /// The `.local` variables of the parameters that the code may write. A call would have written a copy.
    written_params: Vec<Var>,
}

impl Callee {
    /// Fails with the reason why a function cannot be inlined, or is too large to be. `limit` is told if it is then dead.
    pub fn of(
        cx: &Context,
        def: &FuncDef,
        has_one_call: bool,
        non_convergent: &FxHashSet<Func>,
        limit: impl Fn(bool) -> usize,
    ) -> Result<Self, &'static str> {
        let body = def.body().ok_or("its code is unknown")?;
        let is_dead_once_inlined = has_one_call && def.linkage() == Linkage::Internal;
        let limit = limit(is_dead_once_inlined);
        let size = size(body);
        let cost = cost::of_region(cx, body.at(body.root()), limit).map(|cost| cost.max(size / FREE_NODES));
        let cost = cost.filter(|&cost| cost <= limit).ok_or(TOO_LARGE)?;
        let has_carry = super::has_carry(body);
        // The tests of whether a thread has returned would each hand on a carry of their own.
        if has_carry && !returns_at_end(body) {
            return Err("it uses the carry and returns early");
        }
        let is_convergent = is_convergent(cx, body, non_convergent);
        if is_convergent && !has_one_call {
            return Err("it may reach a convergent instruction, and more than one call reaches it");
        }
        // Testing whether a thread has returned makes threads meet that did not.
        if is_convergent && !returns_at_end(body) {
            return Err("it may reach a convergent instruction, and returns early");
        }
        check_copyable(cx, def, body)?;

        let mut body = body.clone();
        let vars = body.vars().map(|(var, def)| (var, def.clone())).collect();
        let (mut locals, mut formals) = (FxHashMap::default(), Vec::new());
        for (var, formal) in def.results().chain(def.params()) {
            let local = (formal.ty.space == StateSpace::Param)
                .then(|| body.add_var(cx, slots::local_like(cx, formal, formal.ty.alignment_bytes())));
            locals.extend(local.map(|local| (var, local)));
            formals.push((formal.ty.clone(), local));
        }
        let mentions = Mentions::of(cx, &body);
        let is_written =
            |&(slot, _): &(Var, _)| mentions.nodes(&body, slot).any(|node| !slots::is_load(cx, node));
        let written_params = def.params().filter(is_written).map(|(slot, _)| locals[&slot]).collect();
        slots::move_to_locals(cx, &mut body, &mentions, &locals);
        body.edit(cx, |e| e.merge_exits(&[Exit::Return]));
        let root = body.at(body.root());
        Ok(Self {
            code: Snippet::new(&body, root.inputs(), &root.node_handles(), root.outputs()),
            vars,
            cost,
            size,
            has_carry,
            is_dead_once_inlined,
            formals,
            written_params,
        })
    }

    /// Each variable of the code that stands for a slot, with the caller's slot and the alignment that the code expects.
    /// `None` unless the call passes a slot of its own for each slot, and a value for each register.
    pub fn pair_slots(
        &self,
        cx: &Context,
        body: &FuncBody,
        node: At<'_, Node>,
        mentions: &Mentions,
    ) -> Option<Vec<(Var, Var, u32)>> {
        let call = node.call(cx)?;
        let actuals: Vec<_> = call.results().chain(call.args().map(Some)).collect();
        let is_variable = |slot: &Slot| matches!(slot, Slot::Variable { .. });
        if actuals.len() != self.formals.len() || node.inst(cx)?.slots().iter().any(is_variable) {
            return None;
        }
        let mut pairs = Vec::new();
        for (actual, (ty, local)) in actuals.into_iter().zip(&self.formals) {
            match (*local, actual.and_then(|actual| slots::slot_named(cx, body.at(actual)))) {
                (Some(local), Some(slot))
                    if body.vars.contains_key(&slot)
                        && mentions.only_call(cx, body, slot).is_some()
                        && (!self.written_params.contains(&local)
                            || mentions.is_filled_for(cx, body, slot, node)) =>
                {
                    pairs.push((local, slot, ty.alignment_bytes()));
                }
                (None, None) if actual.is_none_or(|actual| can_replace_formal(cx, body.at(actual), ty)) => {}
                _ => return None,
            }
        }
        Some(pairs)
    }
}

/// Whether it has a convergent instruction, or calls any function that is not known to be `non_convergent`.
pub(super) fn is_convergent(cx: &Context, body: &FuncBody, non_convergent: &FxHashSet<Func>) -> bool {
    body.nodes().any(|node| {
        let callee = || node.call(cx)?.direct_callee();
        node.inst(cx).is_some_and(|inst| inst.effects().contains(Effects::CONVERGENT))
            && !callee().is_some_and(|callee| non_convergent.contains(&callee))
    })
}

/// Whether the only `ret`, if there is one, is the last node of the function.
fn returns_at_end(body: &FuncBody) -> bool {
    !body.nodes().any(|node| node.exit() == Some(Exit::Return) && node.ancestors().next().is_some())
}

/// The nodes and the variables of a function.
pub(super) fn size(body: &FuncBody) -> usize {
    body.nodes().count() + body.vars().count()
}

/// Whether a value can stand wherever the register of a parameter does.
fn can_replace_formal(cx: &Context, value: At<'_, Value>, formal: &VarType) -> bool {
    let is_symbol = matches!(value.as_const(cx), Some(ConstKind::Var(_) | ConstKind::Func(_)));
    !is_symbol && formal.as_register().is_some_and(|ty| ty.accepts(value.ty()))
}

fn check_copyable(cx: &Context, def: &FuncDef, body: &FuncBody) -> Result<(), &'static str> {
    const IN_FRAME: &str = "it may depend on its frame";
    let mentions = Mentions::of(cx, body);
    let mut takes_addresses = false;
    for (slot, formal) in
        def.results().chain(def.params()).filter(|(_, def)| def.ty.space == StateSpace::Param)
    {
        for node in mentions.nodes(body, slot).filter(|&node| !slots::is_param_access(cx, node)) {
            takes_addresses = true;
            if !slots::takes_address(cx, node) {
                return Err(IN_FRAME);
            }
        }
        // An index counts elements, and the caller's slot may have others.
        if formal.ty.size_bytes().is_none()
            || mentions.nodes(body, slot).any(|node| slots::is_indexed(cx, node))
        {
            return Err("it indexes a parameter, or has one of unknown size");
        }
    }
    let names_slot = |node: At<'_, Node>| {
        node.inputs().iter().any(|&input| slots::slot_named(cx, body.at(input)).is_some())
    };
    // These are tied to the function's frame, or might be.
    let depends_on_frame = |node: At<'_, Node>| {
        matches!(node.semantics(cx), Some(Semantics::Opaque | Semantics::Other(OtherKind::Alloca)))
            || (takes_addresses && slots::is_param_access(cx, node) && !names_slot(node))
    };
    // Any other variable is shared by all calls.
    let is_per_call =
        |def: &VarDef| matches!(def.ty.space, StateSpace::Local | StateSpace::Param) && def.range.is_none();
    let (root, in_flight) = (body.at(body.root()), InFlight::of(cx, body));
    let returns_in_flight = in_flight.contains_any(root.outputs())
        || body.nodes().any(|node| node.exit().is_some() && in_flight.contains_any(node.inputs()));
    if !matches!(def.linkage(), Linkage::Internal | Linkage::Visible) {
        Err("linking may replace it")
    } else if def.directives().iter().any(|it| matches!(it, FuncDirective::Pragma(_))) {
        Err("a pragma covers it")
    } else if def.directives().contains(&FuncDirective::NoReturn)
        || root.final_exit().is_some_and(|exit| exit.exit() != Some(Exit::Return))
    {
        Err("it does not return")
    } else if !body.vars().all(|(_, def)| is_per_call(def)) {
        Err("all its calls share a variable")
    } else if body.nodes().any(depends_on_frame) {
        Err(IN_FRAME)
    } else if returns_in_flight || in_flight.early_use(cx, body).is_some() {
        Err("it may return before a result is complete")
    } else {
        Ok(())
    }
}
