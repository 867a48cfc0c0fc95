//! Straight-line strength reduction (SLSR): computes an integer that differs from an earlier one by a constant from that
//! one. Constants that are added to an address then go into its brackets. So unrolled code computes one address, and
//! reaches the rest by offsets.
//!
//! Invariant: the [`Affine`] form of a rewritten instruction is true wherever that runs, since it may be hoisted. Ranges
//! only say where `extend(x + k)` can be replaced by `extend(x) + k`. The time is that of [`Ranges`].

use rustc_hash::FxHashMap;

use super::spans_iteration;
use crate::Context;
use crate::analysis::{Affine, AffineForms, AffineTerm, IntRange, Ranges, cost};
use crate::ir::{Editor, EntityMap, Expr, FuncBody, Node, Operand, Position, Region, Step, Value};
use crate::isa::{BasicOp, ScalarType, sign_extend};
use crate::passes::{PassContext, PassOption};

const TERMS: PassOption = PassOption::new("terms", 8, "The most terms of a sum that is followed");
const HOISTED: PassOption = PassOption::new(
    "hoisted",
    8,
    "The most instructions that move, and regions that they leave, to make one value visible",
);
const DISTANCE: PassOption = PassOption::new(
    "distance",
    60,
    "In a kernel with launch bounds, the most nodes over which a value is kept",
);
pub(crate) const OPTIONS: &[PassOption] = &[TERMS, HOISTED, DISTANCE];

/// The machine has 24 bits for the offset in brackets.
const OFFSETS: std::ops::Range<i64> = -(1 << 23)..1 << 23;

/// Computes neighbouring indices and addresses from one of them.
pub(crate) fn share_offsets(func: &mut PassContext<'_>) {
    let (cx, ranges) = (func.cx(), func.analysis::<Ranges>());
    let mut sharer = Sharer {
        cx,
        most_terms: func.option(TERMS),
        most_hoisted: func.option(HOISTED),
        distance: func.reuse_distance(DISTANCE),
        position: 0,
        intervals: narrow_intervals(cx, func.body(), &ranges),
        forms: AffineForms::default(),
        firsts: FxHashMap::default(),
        anchors: FxHashMap::default(),
        is_open: EntityMap::new(),
    };
    func.edit(|e| {
        e.sweep(|e, step| {
            sharer.position += 1;
            match step {
                Step::EnterRegion(region) => sharer.is_open[region] = true,
                Step::LeaveRegion(region) => sharer.is_open[region] = false,
                Step::EnterNode(node) if let Some(expr) = e.at(node).expr(cx) => {
                    if let Some(value) = sharer.visit(e, expr) {
                        e.replace_node(node, &[value]);
                    }
                }
                // What is kept over a call has to be saved on the stack.
                Step::EnterNode(node) if e.at(node).call(cx).is_some() => {
                    sharer.firsts = FxHashMap::default()
                }
                Step::EnterNode(node) => _ = fold_into_brackets(e, node),
                Step::LeaveNode(_) => {}
            }
        })
    });
}

/// For each instruction that extends a value and is worth replacing, the interval of that value at the instruction.
fn narrow_intervals(cx: &Context, body: &FuncBody, ranges: &Ranges) -> FxHashMap<Node, (i128, i128)> {
    // Extending with zeros is free, and a wide sum is not, unless its constant can go on into brackets.
    let mut takes_offset = EntityMap::<Value, bool>::new();
    for node in body.nodes() {
        use BasicOp::{Add, Mad, Mul, Shl, Sub};
        let is_linear = |expr: Expr| matches!(expr.op(), Add | Sub | Shl | Mul | Mad);
        if node.expr(cx).map_or_else(|| node.address(cx).is_some(), is_linear) {
            node.inputs().iter().for_each(|&input| takes_offset[input] = true);
        }
    }
    let interval = |expr: Expr| {
        let is_free = matches!(expr.op(), BasicOp::Convert(_)) && !expr.ty().is_signed();
        let (narrow, _) =
            Affine::scaled_extension(cx, body, expr).filter(|_| !is_free || takes_offset[expr.result()])?;
        Some((expr.node(), ranges.at(narrow, expr.node())?.interval(expr.ty().is_signed())))
    };
    body.nodes().filter_map(|node| interval(node.expr(cx)?)).collect()
}

struct Sharer<'a> {
    cx: &'a Context,
    most_terms: usize,
    most_hoisted: usize,
    distance: usize,
    /// How many nodes the sweep has passed.
    position: usize,
    intervals: FxHashMap<Node, (i128, i128)>,
    forms: AffineForms,
    /// The first value with each set of terms, its constant, and the position of its last use.
    firsts: FxHashMap<Affine, (Value, i64, usize)>,
    /// For `addend + scale × extend(x)`: the first `x` and its constant, by the terms of `x`, its type, the
    /// scale and the addend's terms.
    anchors: FxHashMap<(Affine, ScalarType, i64, Affine), (Value, i64)>,
    is_open: EntityMap<Region, bool>,
}

impl Sharer<'_> {
    /// Notes the form of an expression, and gives a value to take its place if there is a better one.
    fn visit(&mut self, body: &mut FuncBody, expr: Expr) -> Option<Value> {
        let form =
            Affine::of_expr(self.cx, body, expr, |arg| Some(self.forms.or_leaf(self.cx, body.at(arg))));
        let form = form.filter(|form| form.bits() >= 16 && expr.op() != BasicOp::Copy)?;
        if let Some(value) = self.through_anchor(body, expr, &form) {
            return Some(value);
        }
        if form.terms().len() > self.most_terms {
            return None;
        }
        let shared = self.share(body, expr, &form);
        if shared.is_none() {
            self.firsts.insert(form.without_constant(), (expr.result(), form.constant(), self.position));
            self.forms.insert(expr.result(), form);
        }
        shared.filter(|&value| value != expr.result())
    }

    /// An extension as an earlier one plus a constant, if the step from that one's narrow value cannot wrap.
    fn through_anchor(&mut self, body: &mut FuncBody, expr: Expr, form: &Affine) -> Option<Value> {
        let ((narrow, scale), ty) = (Affine::scaled_extension(self.cx, body, expr)?, expr.ty());
        let extended = |value| Affine::term(form.bits(), AffineTerm::Extended(value, ty.is_signed()));
        let own = self.forms.or_leaf(self.cx, body.at(narrow));
        let addend = form.clone().plus(&extended(narrow), scale.wrapping_neg());
        let key = (own.without_constant(), ty, scale, addend.without_constant());
        let limits = IntRange::full(ty.bits()).interval(ty.is_signed());
        let shared = self.anchors.get(&key).copied().and_then(|(anchor, constant)| {
            let step = Affine::number(ty.bits(), own.constant().wrapping_sub(constant));
            let (&(least, greatest), by) = (self.intervals.get(&expr.node())?, i128::from(step.constant()));
            let is_exact = limits.0 <= least - by && greatest - by <= limits.1;
            is_exact.then(|| self.share(body, expr, &addend.plus(&extended(anchor).plus(&step, 1), scale)))?
        });
        if shared.is_none() {
            self.anchors.insert(key, (narrow, own.constant()));
        }
        shared
    }

    /// A value that is `form`, made from the first one with the same terms. It is `expr` itself if that already has this shape.
    fn share(&mut self, body: &mut FuncBody, expr: Expr, form: &Affine) -> Option<Value> {
        let ty = ScalarType::with_bits(form.bits())?;
        let (first, constant) = match *form.terms() {
            [] => return Some(body.bits(self.cx, ty.into(), form.constant().cast_unsigned())),
            [(AffineTerm::Value(value), 1)] => (value, 0),
            _ => {
                let (first, constant, last_use) = self.firsts.get_mut(&form.without_constant())?;
                (self.position - std::mem::replace(last_use, self.position) <= self.distance)
                    .then_some((*first, *constant))?
            }
        };
        self.make_visible(body, first)?;
        let step = Affine::number(form.bits(), form.constant().wrapping_sub(constant)).constant();
        let value = match expr.with_constant(self.cx, body) {
            _ if step == 0 => return Some(first),
            Some((base, _))
                if matches!(expr.op(), BasicOp::Add | BasicOp::Sub)
                    && (base == first || spans_iteration(body, first, expr.result())) =>
            {
                expr.result()
            }
            _ => {
                let mut b = body.builder(self.cx, Position::Before(expr.node()));
                b.expr(BasicOp::Add, ty, [first.into(), Operand::from(step)])
            }
        };
        self.forms.insert(value, form.clone());
        Some(value)
    }

    /// Hoists the few cheap instructions that make `value` out of the regions that have ended.
    fn make_visible(&self, body: &mut FuncBody, value: Value) -> Option<()> {
        let hidden_in =
            |body: &FuncBody, value: Value| body.at(value).home().filter(|&home| !self.is_open[home]);
        let Some(home) = hidden_in(body, value) else { return Some(()) };
        let owners = std::iter::successors(body.at(home).parent(), |owner| owner.parent()?.parent());
        let outermost = (owners.take(self.most_hoisted))
            .find(|owner| owner.parent().is_some_and(|region| self.is_open[region.handle()]))
            .filter(|owner| owner.takes_code_before())?
            .handle();
        // A node is listed again after each of its users, so in reverse every definition comes before its uses.
        let (mut nodes, mut waiting) = (Vec::new(), vec![value]);
        while let Some(value) = waiting.pop() {
            let at = body.at(value).maker()?;
            if nodes.len() == self.most_hoisted || !at.is_movable(self.cx) || !cost::is_cheap(self.cx, at) {
                return None;
            }
            nodes.push(at.handle());
            waiting.extend(at.inputs().iter().filter(|&&input| hidden_in(body, input).is_some()));
        }
        for node in nodes.into_iter().rev() {
            if hidden_in(body, body.at(node).outputs()[0]).is_some() {
                body.move_to(node, Position::Before(outermost));
            }
        }
        Some(())
    }
}

/// `[x + k]` for `[y]`, where `y` is `x + k`.
fn fold_into_brackets(e: &mut Editor<'_>, node: Node) -> Option<()> {
    let cx = e.cx();
    let (address, offset_bytes) = e.at(node).address(cx)?;
    // A sum of 16 bits can wrap where the one in brackets does not.
    let sum = e.at(address).expr(cx).filter(|expr| expr.op() == BasicOp::Add && expr.ty().bits() >= 32)?;
    let (base, added) = sum.with_constant(cx, e).filter(|&(base, _)| e.at(base).as_const(cx).is_none())?;
    let offset_bytes = offset_bytes.checked_add(sign_extend(added, sum.ty().bits()))?;
    OFFSETS.contains(&offset_bytes).then(|| e.set_address(node, base, offset_bytes))
}
