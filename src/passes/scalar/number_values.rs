//! Global value numbering (GVN) over the dominator tree: an instruction that repeats one whose results are still visible
//! is replaced by it.
//!
//! Invariant: only instructions without effects are merged, so never a load, a clock or a shuffle.
//! A cheap one is not kept over a call, where it would have to be saved on the stack, nor for long where
//! registers are scarce. Linear.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Context;
use crate::analysis::cost;
use crate::context::Sealed;
use crate::flow::InFlight;
use crate::ir::{At, Editor, EntityMap, FuncBody, Node, Op, Region, Slot, Step, Value};
use crate::isa::{BasicOp, ScalarType, Shape};
use crate::passes::{PassContext, PassOption};

const DISTANCE: PassOption = PassOption::new(
    "distance",
    30,
    "In a kernel with launch bounds, the most nodes over which a cheap value is kept",
);
pub(crate) const OPTIONS: &[PassOption] = &[DISTANCE];

#[derive(PartialEq, Eq, Hash)]
enum Operation<'a> {
    Basic(BasicOp, ScalarType),
    Other(&'a str, &'a [Shape<Slot>]),
}

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Input {
    Value(usize),
    Number(u64),
}

/// Removes the instructions that repeat earlier ones.
pub(crate) fn number_values(func: &mut PassContext<'_>) {
    let number = numberer(func);
    func.edit(|e| e.sweep(number));
}

/// What a sweep does at each step.
pub(crate) fn numberer<'a>(func: &mut PassContext<'a>) -> impl FnMut(&mut Editor<'_>, Step) + use<'a> {
    let (cx, in_flight, mut call_count) = (func.cx(), func.analysis::<InFlight>(), 0);
    let mut known =
        FxHashMap::<_, (Node, usize)>::with_capacity_and_hasher(func.body().nodes.len(), Default::default());
    let (distance, mut position) = (func.reuse_distance(DISTANCE), 0);
    let mut is_open = EntityMap::<Region, bool>::new();
    move |e, step| match step {
        Step::EnterRegion(region) => is_open[region] = true,
        Step::LeaveRegion(region) => is_open[region] = false,
        Step::EnterNode(node) if e.at(node).call(cx).is_some() => call_count += 1,
        Step::EnterNode(node) if in_flight.involves(e.at(node)) => {}
        Step::EnterNode(node) if let Some(key) = key_of(cx, e, e.at(node)) => {
            let is_cheap = cost::is_cheap(cx, e.at(node));
            position += 1;
            let (first, last_use) =
                known.entry((key, if is_cheap { call_count } else { 0 })).or_insert((node, position));
            let is_near = position - std::mem::replace(last_use, position) <= distance || !is_cheap;
            let (earlier, at) = (e.at(*first), e.at(node));
            let is_visible = earlier.parent().is_some_and(|region| is_open[region.handle()]);
            let fits = |(&a, &b): (&Value, &Value)| e.at(a).ty().accepts(e.at(b).ty());
            if *first != node && is_visible && is_near && earlier.outputs().iter().zip(at.outputs()).all(fits)
            {
                e.replace_node(node, &SmallVec::<[_; 2]>::from_slice(earlier.outputs()));
            } else {
                *first = node;
            }
        }
        _ => {}
    }
}

/// Equal for instructions that compute the same, however they are spelt.
fn key_of<'a>(
    cx: &'a Context,
    body: &FuncBody,
    node: At<'_, Node>,
) -> Option<(Operation<'a>, SmallVec<[Input; 3]>)> {
    let (Op::Inst(inst), true) = (node.op(), node.is_movable(cx)) else { return None };
    let input =
        |&value: &Value| body.at(value).as_bits(cx).map_or(Input::Value(value.index()), Input::Number);
    let Some(expr) = node.expr(cx) else {
        return Some((
            Operation::Other(cx[cx[inst].opcode()].meaning_key(), cx[inst].operands()),
            node.inputs().iter().map(input).collect(),
        ));
    };
    let mut inputs = SmallVec::new();
    expr.args().iter().for_each(|arg| inputs.push(input(arg)));
    let mut op = expr.op();
    if matches!(&inputs[..], [a, b, ..] if a > b) && (op.commutes() || matches!(op, BasicOp::Compare(_))) {
        inputs.swap(0, 1);
        if let BasicOp::Compare(comparison) = op {
            op = BasicOp::Compare(comparison.swapped());
        }
    }
    let is_signed = op.minds_sign(expr.ty()) && expr.ty().is_signed();
    Some((Operation::Basic(op, expr.ty().with_sign(is_signed)), inputs))
}
