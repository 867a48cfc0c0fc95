//! Edits that take code out of a structured function, whatever it then computes, and leave every value defined.

use rustc_hash::FxHashSet;

use crate::ir::{At, Editor, FuncBody, Initializer, Node, Step, Symbol, Test, Type, Value, Var};
use crate::isa::StateSpace;
use crate::{Context, passes};

/// How many values back a filler is looked for.
const REACH: usize = 256;

/// What is read in place of a removed node's output. If there is no such value of its width, it is zero.
#[derive(Copy, Clone)]
pub(super) enum Filler {
    /// The last value that was made before it. What the test seeks then still feeds a store, so ptxas keeps it.
    Nearest,
    /// The node's own first operand.
    Operand,
    Zero,
}

/// Which way a branch is made to go. A loop runs once either way.
#[derive(Copy, Clone)]
pub(super) enum Arm {
    First,
    Last,
}

fn vars_in(cx: &Context, body: &FuncBody, values: &[Value]) -> impl Iterator<Item = Var> {
    values.iter().filter_map(|&value| body.at(value).as_var(cx))
}

/// The variables that the code, or an initialiser in it, names.
pub(super) fn named_vars(cx: &Context, body: &FuncBody) -> FxHashSet<Var> {
    let held = body.vars().filter_map(|(_, def)| def.initializer()).flat_map(Initializer::symbols);
    let read = body.walk().flat_map(|step| vars_in(cx, body, body.reads_at(step)));
    read.chain(held.filter_map(Symbol::as_var)).collect()
}

fn remove_unused_vars(e: &mut Editor<'_>) {
    let named = named_vars(e.cx(), e);
    e.retain_vars(|var| named.contains(&var));
}

/// The `.param` slots of the calls for which `counts` holds.
fn slots_of_calls(cx: &Context, body: &FuncBody, counts: impl Fn(Node) -> bool) -> FxHashSet<Var> {
    let calls = body.nodes().filter(|node| node.call(cx).is_some() && counts(node.handle()));
    let named = calls.flat_map(|call| vars_in(cx, body, call.inputs()));
    named.filter(|var| body.vars.get(var).is_some_and(|def| def.ty.space == StateSpace::Param)).collect()
}

/// The nodes, each after those nested in it.
pub(super) fn inside_out(body: &FuncBody) -> impl Iterator<Item = At<'_, Node>> {
    body.walk().filter_map(|step| finished_by(body, step)).map(|node| body.at(node))
}

fn finished_by(body: &FuncBody, step: Step) -> Option<Node> {
    match step {
        Step::EnterNode(node) => Some(node).filter(|&node| body.at(node).branch().is_none()),
        Step::LeaveNode(node) => Some(node),
        Step::EnterRegion(_) | Step::LeaveRegion(_) => None,
    }
}

/// Removes the chosen nodes; a `Select` or a `Loop` only if that leaves it empty.
///
/// A call takes with it what fills or reads its slots, and an instruction what reads its carry.
pub(super) fn remove_nodes(
    cx: &Context,
    body: &mut FuncBody,
    is_chosen: impl Fn(Node) -> bool,
    filler: Filler,
) {
    let lost_slots =
        &slots_of_calls(cx, body, &is_chosen) - &slots_of_calls(cx, body, |call| !is_chosen(call));
    // The values in scope, and how many there were outside each open region.
    let (mut visible, mut scopes) = (Vec::new(), Vec::new());
    let mut lost_carries = FxHashSet::default();
    let visit = |body: &mut Editor<'_>, step| {
        match step {
            Step::EnterRegion(region) => {
                scopes.push(visible.len());
                visible.extend(body.at(region).inputs());
            }
            Step::LeaveRegion(_) => visible.truncate(scopes.pop().expect("the region was entered")),
            _ => {}
        }
        let Some(node) = finished_by(body, step) else { return };
        let at = body.at(node);
        let must_go = vars_in(cx, body, at.inputs()).any(|var| lost_slots.contains(&var))
            || at.inputs().iter().any(|value| lost_carries.contains(value));
        if !((must_go || is_chosen(node)) && at.regions().all(|region| region.nodes().next().is_none())) {
            return visible.extend(at.outputs());
        }
        let offered: Vec<Value> = match filler {
            Filler::Nearest => visible.iter().rev().take(REACH).copied().collect(),
            Filler::Operand => {
                at.inputs().iter().copied().filter(|&value| body.at(value).as_const(cx).is_none()).collect()
            }
            Filler::Zero => Vec::new(),
        };
        let outputs = at.outputs().to_vec();
        let fill = |output: Value| {
            let ty = body.at(output).ty();
            match (ty, offered.iter().find(|&&value| ty.accepts(body.at(value).ty()))) {
                (Type::Reg(_), Some(&value)) => value,
                (Type::Reg(reg), None) if reg.lanes() > 1 || reg.bits() > 64 => body.undef(ty),
                (Type::Carry, _) => {
                    lost_carries.insert(output);
                    output
                }
                _ => body.bits(cx, ty, 0),
            }
        };
        let values: Vec<_> = outputs.into_iter().map(fill).collect();
        body.replace_node(node, &values);
    };
    body.edit(cx, |e| {
        e.sweep(visit);
        remove_unused_vars(e);
    });
}

/// Makes each chosen `Select` or `Loop` go one way, and removes the code that then never runs.
pub(super) fn take_arms(cx: &Context, body: &mut FuncBody, is_chosen: impl Fn(Node) -> bool, arm: Arm) {
    let chosen = body.nodes().filter(|node| is_chosen(node.handle()));
    let chosen: Vec<_> = chosen.filter_map(|node| Some((node.handle(), node.test()?.clone()))).collect();
    body.edit(cx, |e| {
        for (node, test) in chosen {
            let (old, takes_first) =
                (e.at(node).condition(), matches!(arm, Arm::First) && e.at(node).as_loop().is_none());
            let condition = match (&test, takes_first) {
                (Test::Switch(_), true) => e.constant_like(old, 0),
                (Test::Switch(table), false) => e.constant_like(old, table.len() as u64 - 1),
                (_, false) => e.failing(&test),
                (Test::InRange(range), true) => e.constant_like(old, (*range.start()).into()),
                (Test::If | Test::IfNot, true) => e.constant_like(old, (test == Test::If).into()),
            };
            e.set_test(node, test, condition);
        }
        passes::simplify_control(e);
        remove_unused_vars(e);
    });
}
