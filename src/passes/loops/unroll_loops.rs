//! Writes out the rounds of short loops whose trip count is known, so that their counters become constants.
//!
//! Invariant: `nounroll` is honoured, and no call or convergent instruction is copied. A loop that runs once only loses
//! its test. Each loop grows to a bounded size, and a function by a bounded factor.

use rustc_hash::FxHashMap;

use crate::analysis::{Loop, Loops, Ranges, TripCount};
use crate::ir::{At, Changed, FuncBody, FuncDef, Item, Node, Op, Position, Snippet, Step, Sweep, Use, Value};
use crate::isa::{BasicOp, Effects, FuncDirective, Pragma, StateSpace};
use crate::passes::optimize::clean_up;
use crate::passes::scalar::remove_checks;
use crate::passes::support::with_ranges;
use crate::passes::{cost, structurize};
use crate::{Context, Module};

/// The most machine instructions that a loop may leave once it is unrolled and simplified.
const MOST_COST: usize = 256;
/// The most nodes that are written for one loop, before they are simplified.
const MOST_NODES: usize = 2_048;

/// How often a function is unrolled and simplified, after which the next loop of a nest may be small enough.
const MOST_LEVELS: usize = 3;

/// Unrolls the loops that it pays to unroll wholly, and simplifies the functions that had some.
pub(crate) fn unroll_loops(module: &mut Module) -> Changed {
    if module.items.iter().any(|item| is_no_unroll(&module.cx, item)) {
        return Changed::No;
    }
    module.for_each_func(|cx, def| Ok(unroll_nests(cx, def))).expect("unrolling gives no error")
}

/// Whether an item is the pragma that covers every loop of its module.
pub(in crate::passes) fn is_no_unroll(cx: &Context, item: &Item) -> bool {
    matches!(*item, Item::Pragma(text) if Pragma::from_text(&cx[text]) == Pragma::NoUnroll)
}

fn unroll_nests(cx: &Context, def: &mut FuncDef) -> Changed {
    let mut changed = def.body_mut().map_or(Changed::No, |body| structurize(cx, body));
    let forbids = |directive: &FuncDirective| matches!(directive, FuncDirective::Pragma(texts) if texts.iter().any(|text| Pragma::from_text(text) == Pragma::NoUnroll));
    if def.directives().iter().any(forbids) {
        return changed;
    }
    let is_loop = |node: At<'_, Node>| matches!(node.op(), Op::Loop(_));
    let simplify = |def: &mut FuncDef| def.body_mut().map(|body| clean_up(cx, body));
    for _ in 0..MOST_LEVELS {
        if with_ranges(cx, def, is_loop, |body, ranges| unroll(cx, body, ranges)) == Changed::No {
            break;
        }
        changed = Changed::Yes;
        simplify(def);
        remove_checks(cx, def);
        simplify(def);
    }
    changed
}

fn unroll(cx: &Context, body: &mut FuncBody, ranges: &Ranges) -> Changed {
    let loops = Loops::of(body, ranges);
    let mut room = 4 * MOST_NODES + body.nodes().count();
    let mut sweep = Sweep::over(body);
    while let Some(step) = sweep.next(cx, body) {
        let Step::LeaveNode(node) = step else { continue };
        let Some(found) = loops.of_node(node) else { continue };
        if found.trip_count.most() == Some(1) {
            let test = body.at(node).branch().expect("a loop has a test").test.clone();
            let never = body.failing(cx, &test);
            if body.set_use(Use::RegionOutput(body.at(node).region(0), 0), never) == Changed::Yes {
                sweep.note_change();
            }
        } else if let TripCount::Exactly(rounds) = found.trip_count
            && let Some(size) = unrolled_size(cx, body, found, rounds).filter(|&size| size <= room)
        {
            room -= size;
            let results = write_out(cx, body, node, rounds);
            sweep.replace_node(body, node, &results);
        }
    }
    sweep.finish(cx, body)
}

/// The nodes that unrolling writes, if it is allowed and pays.
fn unrolled_size(cx: &Context, body: &FuncBody, found: &Loop, rounds: u64) -> Option<usize> {
    let rounds = usize::try_from(rounds).ok().filter(|&rounds| rounds > 0)?;
    let region = body.at(body.at(found.node).region(0));
    let is_copyable = |node: At<'_, Node>| match node.op() {
        Op::Inst(inst) => {
            !cx[inst].effects().contains(Effects::CONVERGENT) && !is_call_slot_access(cx, body, node)
        }
        // The loop that is left inside does the work, and copies of it gain nothing.
        Op::Call { .. } | Op::Loop(_) => false,
        _ => !node.is_no_unroll(cx),
    };
    let nodes: Vec<_> = region.all_nodes().take(MOST_NODES / rounds + 1).collect();

    let size = nodes.len().checked_mul(rounds).filter(|&size| size <= MOST_NODES)?;
    (body.at(found.node).has_room_for_code()
        && region.final_exit().is_none()
        && nodes.iter().all(|&node| is_copyable(node))
        && rounds * lasting_cost(cx, body, found, &nodes) <= MOST_COST)
        .then_some(size)
}

fn is_call_slot_access(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> bool {
    let is_slot = |&input: &Value| {
        body.at(input)
            .as_var(cx)
            .and_then(|var| body.vars.get(&var))
            .is_some_and(|def| def.ty.space == StateSpace::Param)
    };
    node.inputs().iter().any(is_slot)
}

/// How a value differs from round to round.
#[derive(Copy, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Variation {
    /// It is a number in each round.
    Number,
    /// It is something that no round changes, plus a number.
    Offset,
    Any,
}

/// The cost of one round, without what will be folded or become an offset.
fn lasting_cost(cx: &Context, body: &FuncBody, found: &Loop, nodes: &[At<'_, Node>]) -> usize {
    let at = body.at(found.node);
    let is_number = |value: Value| body.at(value).as_bits(cx).is_some();
    let mut variations = FxHashMap::default();
    for (&input, &initial) in body.at(at.region(0)).inputs().iter().zip(at.inputs()) {
        variations.insert(
            input,
            match found.inductions.iter().any(|induction| induction.variable == input) {
                true if is_number(initial) => Variation::Number,
                true => Variation::Offset,
                false => Variation::Any,
            },
        );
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

/// Puts the rounds before the loop, and gives its results.
fn write_out(cx: &Context, body: &mut FuncBody, node: Node, rounds: u64) -> Vec<Value> {
    let round = Snippet::of(body.at(body.at(node).region(0)));
    let (mut carried, mut results) = (body.at(node).inputs().to_vec(), Vec::new());
    for _ in 0..rounds {
        let outputs = round.paste(cx, body, Position::Before(node), &carried, &FxHashMap::default());
        let (next, given) = outputs[1..].split_at(carried.len());
        (carried, results) = (next.to_vec(), given.to_vec());
    }
    results
}
