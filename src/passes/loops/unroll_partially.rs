//! Runtime loop unrolling: puts before an innermost loop one that does several of its iterations at a time, with no test
//! between them. The loop itself then does the last few.

use crate::Diagnostic;
use crate::analysis::{Loop, Loops};
use crate::ir::{Editor, NodeKind, Operand, Position, Snippet, Test};
use crate::isa::BasicOp::{Compare, Div, Sub};
use crate::isa::{Comparison::Ne, Effects, Pragma, ScalarType};
use crate::passes::{PassContext, PassOption};

const FACTOR: PassOption = PassOption::new("factor", 4, "How many iterations become one");
const NODES: PassOption = PassOption::new("nodes", 4_096, "The most nodes that are written for one loop");
pub(crate) const OPTIONS: &[PassOption] = &[FACTOR, NODES];

pub(crate) fn unroll_partially(func: &mut PassContext<'_>) -> Result<(), Diagnostic> {
    let (loops, factor) = (func.analysis::<Loops>(), func.option(FACTOR));
    let following = loops.iter().skip(1).map(Some).chain([None]);
    let innermost =
        loops.iter().zip(following).filter(|(it, next)| next.is_none_or(|next| next.depth <= it.depth));
    for (found, _) in innermost.filter(|_| factor > 1) {
        if let Err(reason) = check(func, found).and_then(|()| func.try_edit(|e| unroll(e, found, factor))) {
            func.warn(func.body().at(found.node).error(format!("this loop is not unrolled: {reason}")));
        }
    }
    Ok(())
}

fn check(func: &PassContext<'_>, found: &Loop) -> Result<(), &'static str> {
    let (cx, node) = (func.cx(), func.body().at(found.node));
    let forbids =
        |it| matches!(it, NodeKind::Pragma(text) if Pragma::from_text(&cx[text]) == Pragma::NoUnroll);
    if func.forbids_unrolling() || node.subtree().any(|inner| forbids(inner.kind())) {
        Err("a pragma forbids it")
    } else if node.effects(cx).contains(Effects::CONVERGENT) {
        Err("threads that should meet in it could run different copies")
    } else if node.subtree().count().saturating_mul(func.option(FACTOR)) > func.option(NODES) {
        Err("it is too large")
    } else {
        Ok(())
    }
}

fn unroll(e: &mut Editor<'_>, found: &Loop, factor: usize) -> Result<(), &'static str> {
    let count = e.before(found.node).trip_count(found).ok_or("no counter says how often it runs")?;
    let view = e.at(found.node).as_loop().expect("it is a loop");
    let (body, carried) = (view.body().handle(), view.carried().collect::<Vec<_>>());
    let (inside, next): (Vec<_>, Vec<_>) = carried.iter().map(|it| (it.inside, it.next)).unzip();
    let iteration = Snippet::new(e, &inside, &view.body().node_handles(), &next);
    let ty = e.at(count).ty().scalar_bits().and_then(ScalarType::with_bits).expect("it is an integer");
    let (mut b, ty) = (e.before(found.node), ty.with_sign(false));
    let repeats = b.expr(Sub, ty, [count.into(), Operand::from(1)]);
    let groups = b.expr(Div, ty, [repeats.into(), Operand::from(factor as u64)]);
    let initial: Vec<_> = carried.iter().map(|it| it.initial).chain([groups]).collect();
    let has_groups = b.expr(Compare(Ne), ty, [groups.into(), Operand::from(0)]);
    let select = b.select(Test::If, has_groups, |b, arm| {
        if arm == 1 {
            return Ok(initial.clone());
        }
        let unrolled = b.repeat(&initial, |b, values| {
            b.pragma("nounroll");
            let mut next = (0..factor).fold(values.to_vec(), |values, _| b.paste(&iteration, &values));
            let left = b.expr(Sub, ty, [values[carried.len()].into(), Operand::from(1)]);
            next.push(left);
            Ok((b.expr(Compare(Ne), ty, [left.into(), Operand::from(0)]), next))
        })?;
        Ok(b.at(unrolled).outputs().to_vec())
    });
    let reached = e.at(select.expect("no arm fails")).outputs().to_vec();
    carried.iter().zip(reached).for_each(|(it, value)| _ = e.set_use(it.initial_use, value));
    e.builder(Position::Start(body)).pragma("nounroll");
    Ok(())
}
