//! Replaces a product of an induction variable with a sum that the loop carries along.
//!
//! It holds whether or not anything wraps. The machine multiplies 32 bits as fast as it adds them, so only 64-bit
//! products are worth the register, and a shift is not. The time is that of [`Ranges`].

use rustc_hash::FxHashMap;

use crate::Context;
use crate::analysis::{Induction, Loops, Order, Ranges};
use crate::ir::{Changed, Expr, FuncBody, FuncDef, Node, Operand, Position, Type, Value};
use crate::isa::BasicOp::{Add, Mad, Mul};
use crate::isa::ScalarType::S64;
use crate::passes::support::with_ranges;

/// `induction * factor`, in a loop that does not change the factor.
#[derive(Copy, Clone)]
struct Product {
    node: Node,
    induction: Induction,
    factor: Value,
}

/// Turns the 64-bit multiplications by a loop's counter into additions.
pub(crate) fn reduce_strength(cx: &Context, def: &mut FuncDef) -> Changed {
    with_ranges(
        cx,
        def,
        |node| node.expr(cx).is_some_and(|expr| matches!((expr.op(), expr.ty().bits()), (Mul | Mad, 64))),
        |body, ranges| reduce(cx, body, ranges),
    )
}

fn reduce(cx: &Context, body: &mut FuncBody, ranges: &Ranges) -> Changed {
    let (loops, order) = (Loops::of(body, ranges), Order::of(body));
    let roomy = loops.iter().filter(|found| body.at(found.node).has_room_for_code());
    let inductions: FxHashMap<_, _> = roomy
        .flat_map(|found| {
            found.inductions.iter().map(|&induction| (induction.variable, (found.node, induction)))
        })
        .collect();
    let product = |expr: Expr| {
        let (Mul | Mad, 64, &[x, y, ..]) = (expr.op(), expr.ty().bits(), expr.args()) else {
            return None;
        };
        [(x, y), (y, x)].into_iter().find_map(|(variable, factor)| {
            let &(node, induction) = inductions.get(&variable)?;
            let is_inside = order.is_inside(body.at(factor), node);
            let is_shift = body.at(factor).as_bits(cx).is_some_and(u64::is_power_of_two);
            (!is_inside && !is_shift).then_some((expr.node(), Product { node, induction, factor }))
        })
    };
    let products: Vec<_> = body.nodes().filter_map(|node| product(node.expr(cx)?)).collect();
    let sums: FxHashMap<_, _> =
        products.into_iter().map(|(node, product)| (node, carry(cx, body, product))).collect();
    body.rewrite_exprs(cx, |b, expr| {
        let &sum = sums.get(&expr.node())?;
        Some(expr.args().get(2).map_or(sum, |&addend| b.expr(Add, S64, [sum, addend])))
    })
}

/// Gives the loop an input that is the product.
fn carry(cx: &Context, body: &mut FuncBody, Product { node, induction, factor }: Product) -> Value {
    let mut b = body.builder(cx, Position::Before(node));
    let mut step = b.int(Type::B64, induction.step.constant);
    if let Some((value, scale)) = induction.step.scaled {
        step = b.expr(Mad, S64, [value.into(), Operand::from(scale), step.into()]);
    }
    let [first, step] = [induction.start, step].map(|value| b.expr(Mul, S64, [value, factor]));
    let (sum, place) = body.add_loop_input(node, Type::B64, first);
    let next = body.builder(cx, Position::End(body.at(node).region(0))).expr(Add, S64, [sum, step]);
    body.set_use(place, next);
    sum
}
