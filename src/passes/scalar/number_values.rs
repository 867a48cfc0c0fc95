//! Computes nothing twice: an instruction that repeats one whose results are still visible gives way to it.
//!
//! Invariant: only instructions without effects are merged, so never a load, a clock or a shuffle.
//! A cheap one is not kept over a call, where it would have to be saved on the stack. Linear.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Context;
use crate::context::Sealed;
use crate::ir::{At, Changed, EntityMap, FuncBody, Inst, Node, Op, Region, Step, Sweep, Value};
use crate::isa::{BasicOp, ScalarType};
use crate::passes::cost;
use crate::passes::support::on_structured;

#[derive(PartialEq, Eq, Hash)]
enum Operation {
    Basic(BasicOp, ScalarType),
    Other(Inst),
}

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Input {
    Value(usize),
    Number(u64),
}

/// Removes the instructions that repeat earlier ones.
pub(crate) fn number_values(cx: &Context, body: &mut FuncBody) -> Changed {
    on_structured(cx, body, |body| {
        let mut known = FxHashMap::<_, Node>::with_capacity_and_hasher(body.nodes.len(), Default::default());
        let mut call_count = 0;
        let mut is_open = EntityMap::<Region, bool>::new();
        let mut sweep = Sweep::over(body);
        while let Some(step) = sweep.next(cx, body) {
            match step {
                Step::EnterRegion(region) => is_open[region] = true,
                Step::LeaveRegion(region) => is_open[region] = false,
                Step::EnterNode(node) if body.at(node).call(cx).is_some() => call_count += 1,
                Step::EnterNode(node) if let Some(key) = key_of(cx, body, body.at(node)) => {
                    let calls_before = if cost::is_cheap(cx, body.at(node)) { call_count } else { 0 };
                    let first = known.entry((key, calls_before)).or_insert(node);
                    let (earlier, at) = (body.at(*first), body.at(node));
                    let is_visible = earlier.parent().is_some_and(|region| is_open[region.handle()]);
                    let fits = |(&a, &b): (&Value, &Value)| body.at(a).ty().accepts(body.at(b).ty());
                    if *first != node && is_visible && earlier.outputs().iter().zip(at.outputs()).all(fits) {
                        let results = earlier.outputs().to_vec();
                        sweep.replace_node(body, node, &results);
                    } else {
                        *first = node;
                    }
                }
                _ => {}
            }
        }
        sweep.finish(cx, body)
    })
}

/// Equal for instructions that compute the same, however they are spelt.
fn key_of(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> Option<(Operation, SmallVec<[Input; 3]>)> {
    let (Op::Inst(inst), true) = (node.op(), node.is_movable(cx)) else { return None };
    let input =
        |&value: &Value| body.at(value).as_bits(cx).map_or(Input::Value(value.index()), Input::Number);
    let Some(expr) = node.expr(cx) else {
        return Some((Operation::Other(inst), node.inputs().iter().map(input).collect()));
    };
    let mut inputs: SmallVec<[_; 3]> = expr.args().iter().map(input).collect();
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
