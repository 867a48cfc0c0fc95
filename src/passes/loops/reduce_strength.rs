//! Loop strength reduction (LSR): replaces a product of an induction variable with a sum that the loop carries.
//!
//! It holds whether or not anything wraps. The machine multiplies 32 bits as fast as it adds them, so only 64-bit
//! products are worth the register, and a shift is not. The time is that of [`Loops`].

use rustc_hash::FxHashMap;

use crate::analysis::{Induction, Loops, Order};
use crate::ir::{Editor, Expr, Node, Operand, Position, Type, Value};
use crate::isa::BasicOp::{Add, Mad, Mul};
use crate::isa::ScalarType::{self, S64};
use crate::passes::PassContext;

/// `induction * factor`, in a loop that does not change the factor.
#[derive(Copy, Clone)]
struct Product {
    node: Node,
    induction: Induction,
    factor: Value,
}

/// Turns the 64-bit multiplications by a loop's counter into additions.
pub(crate) fn reduce_strength(func: &mut PassContext<'_>) {
    let cx = func.cx();
    let is_wide_product = |op, ty: ScalarType| matches!((op, ty.bits()), (Mul | Mad, 64));
    let wide: Vec<_> = func.body().nodes().filter_map(|node| node.expr_where(cx, is_wide_product)).collect();
    if wide.is_empty() {
        return;
    }
    let (loops, body) = (func.analysis::<Loops>(), func.body());
    let order = Order::of(body);
    let roomy = loops.iter().filter(|found| body.at(found.node).has_room_for_code());
    let inductions: FxHashMap<_, _> = roomy
        .flat_map(|found| {
            found.inductions.iter().map(|&induction| (induction.variable, (found.node, induction)))
        })
        .collect();
    let product = |expr: Expr| {
        let (x, y) = (expr.args()[0], expr.args()[1]);
        [(x, y), (y, x)].into_iter().find_map(|(variable, factor)| {
            let &(node, induction) = inductions.get(&variable)?;
            let is_inside = order.is_inside(body.at(factor), node);
            let is_shift = body.at(factor).as_bits(cx).is_some_and(u64::is_power_of_two);
            (!is_inside && !is_shift).then_some((expr.node(), Product { node, induction, factor }))
        })
    };
    let products: Vec<_> = wide.into_iter().filter_map(product).collect();
    func.edit(|e| {
        let sums: FxHashMap<_, _> =
            products.into_iter().map(|(node, product)| (node, carry(e, product))).collect();
        e.rewrite(|b, node| {
            let &sum = sums.get(&node)?;
            let addend = b.at(node).inputs().get(2).copied();
            Some(addend.map_or(sum, |addend| b.expr(Add, S64, [sum, addend])))
        });
    });
}

/// Makes the loop carry the product, and gives it.
fn carry(e: &mut Editor<'_>, Product { node, induction, factor }: Product) -> Value {
    let mut b = e.before(node);
    let mut step = b.int(Type::B64, induction.step.constant);
    if let Some((value, scale)) = induction.step.scaled {
        step = b.expr(Mad, S64, [value.into(), Operand::from(scale), step.into()]);
    }
    let [first, step] = [induction.start, step].map(|value| b.expr(Mul, S64, [value, factor]));
    let sum = e.add_carried(node, Type::B64, first);
    let next = e.builder(Position::End(e.at(node).region(0))).expr(Add, S64, [sum.inside, step]);
    e.set_use(sum.next_use, next);
    sum.inside
}
