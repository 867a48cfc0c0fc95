//! Full loop unrolling: writes out short loops whose trip count is known, so that their counters become constants.
//!
//! Invariant: `nounroll` is honoured, and no call or convergent instruction is copied. A loop that runs once only loses
//! its test. Each loop grows to a bounded size, and a function by a bounded factor.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::analysis::{Loop, Loops, TripCount, cost};
use crate::ir::{At, Changed, Editor, FuncBody, Mapping, Node, Op, Position, Snippet, Step, Value};
use crate::isa::{BasicOp, Effects, StateSpace};
use crate::passes::clean_up::clean_up;
use crate::passes::scalar::remove_checks::remove_checks;
use crate::passes::{PassContext, PassOption};

const LIMIT: PassOption =
    PassOption::new("limit", 256, "The most machine instructions that a loop leaves, once simplified");
const NODES: PassOption =
    PassOption::new("nodes", 2_048, "The most nodes that are written for one loop, before that");
const LEVELS: PassOption = PassOption::new("levels", 3, "The most loops of one nest that are unrolled");
pub(crate) const OPTIONS: &[PassOption] = &[LIMIT, NODES, LEVELS];

#[derive(Copy, Clone)]
struct Limits {
    cost: usize,
    nodes: usize,
}

/// Unrolls the loops that it pays to unroll wholly, and simplifies the function if it had some.
pub(crate) fn unroll_loops(func: &mut PassContext<'_>) {
    let limits = Limits { cost: func.option(LIMIT), nodes: func.option(NODES) };
    // Once the innermost loops are unrolled and simplified, the next of a nest may be small enough.
    for _ in 0..func.option(LEVELS) {
        let Some(first) = func.body().nodes().find(|node| node.as_loop().is_some()) else { return };
        if func.forbids_unrolling() {
            return func.skip(first.error("a `nounroll` covers all its loops"));
        }
        let loops = func.analysis::<Loops>();
        if func.edit(|e| unroll(e, &loops, limits)) == Changed::No {
            return;
        }
        clean_up(func);
        remove_checks(func);
        clean_up(func);
    }
}

fn unroll(e: &mut Editor<'_>, loops: &Loops, limits: Limits) {
    let mut room = 4 * limits.nodes + e.nodes().count();
    e.sweep(|e, step| {
        let Step::LeaveNode(node) = step else { return };
        let Some(found) = loops.of_node(node) else { return };
        if found.trip_count.most() == Some(1) {
            let test = e.at(node).test().expect("a loop has a test").clone();
            let never = e.failing(&test);
            e.set_test(node, test, never);
        } else if let TripCount::Exactly(count) = found.trip_count
            && let Some(size) = unrolled_size(e.cx(), e, found, count, limits).filter(|&size| size <= room)
        {
            room -= size;
            write_out(e, node, count);
        }
    });
}

/// The nodes that unrolling writes, if it is allowed and pays.
fn unrolled_size(cx: &Context, body: &FuncBody, found: &Loop, count: u64, limits: Limits) -> Option<usize> {
    let count = usize::try_from(count).ok().filter(|&count| count > 0)?;
    let region = body.at(found.node).as_loop()?.body();
    let is_copyable = |node: At<'_, Node>| match node.op() {
        Op::Inst(inst) => {
            !cx[inst].effects().contains(Effects::CONVERGENT) && !is_call_slot_access(cx, body, node)
        }
        // The loop that is left inside does the work, and copies of it gain nothing.
        Op::Call { .. } | Op::Loop(_) => false,
        _ => !node.is_no_unroll(cx),
    };
    let nodes: Vec<_> = region.all_nodes().take(limits.nodes / count + 1).collect();
    let size = nodes.len().checked_mul(count).filter(|&size| size <= limits.nodes)?;
    (body.at(found.node).has_room_for_code()
        && region.final_exit().is_none()
        && nodes.iter().all(|&node| is_copyable(node))
        && count * lasting_cost(cx, body, found, &nodes) <= limits.cost)
        .then_some(size)
}

fn is_call_slot_access(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> bool {
    let mut own_vars = node.inputs().iter().filter_map(|&input| body.vars.get(&body.at(input).as_var(cx)?));
    own_vars.any(|def| def.ty.space == StateSpace::Param)
}

/// How a value differs from one iteration to the next.
#[derive(Copy, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Variation {
    /// It is a number in each iteration.
    Number,
    /// It is something that no iteration changes, plus a number.
    Offset,
    Any,
}

/// The cost of one iteration, without what will be folded or become an offset.
fn lasting_cost(cx: &Context, body: &FuncBody, found: &Loop, nodes: &[At<'_, Node>]) -> usize {
    let is_number = |value: Value| body.at(value).as_bits(cx).is_some();
    let mut variations = FxHashMap::default();
    variations.extend(body.at(body.at(found.node).region(0)).inputs().iter().map(|&it| (it, Variation::Any)));
    for it in &found.inductions {
        variations
            .insert(it.variable, if is_number(it.start) { Variation::Number } else { Variation::Offset });
    }
    let mut total = 0;
    for &node in nodes {
        let variation = |&input: &Value| match variations.get(&input) {
            Some(&known) => known,
            None if is_number(input) => Variation::Number,
            None => Variation::Offset,
        };
        let widest = node.inputs().iter().map(variation).max().unwrap_or(Variation::Number);
        let is_linear = node.expr(cx).is_some_and(|expr| {
            use BasicOp::*;
            matches!(expr.op(), Add | Sub | Convert(_))
                || matches!(expr.op(), Mul | Mad | MulWide | MadWide | Shl)
                    && expr.with_constant(cx, body).is_some()
        });
        let result = match widest {
            Variation::Number if node.is_movable(cx) => widest,
            Variation::Offset if is_linear => widest,
            _ => Variation::Any,
        };
        total += if result == Variation::Any { cost::of_node(cx, node) } else { 0 };
        variations.extend(node.outputs().iter().map(|&output| (output, result)));
    }
    total
}

/// Puts the iterations in the place of the loop.
fn write_out(e: &mut Editor<'_>, node: Node, count: u64) {
    let view = e.at(node).as_loop().expect("the node is a loop");
    let (inside, mut carried): (Vec<_>, Vec<_>) = view.carried().map(|it| (it.inside, it.initial)).unzip();
    let outputs: Vec<_> =
        view.carried().map(|it| it.next).chain(view.body().yields().map(|it| it.value)).collect();
    let iteration = Snippet::new(e, &inside, &view.body().node_handles(), &outputs);
    let mut results = Vec::new();
    for _ in 0..count {
        carried = e.paste(&iteration, Position::Before(node), &carried, &mut Mapping::default());
        results = carried.split_off(inside.len());
    }
    e.replace_node(node, &results);
}
