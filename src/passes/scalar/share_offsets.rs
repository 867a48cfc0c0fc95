//! Straight-line strength reduction (SLSR): finds the integers that differ from an earlier one by a constant, and computes
//! them from that one. Constants that are added to an address then go into its brackets. So unrolled code computes one address, and reaches the rest by offsets.
//!
//! Each value is seen as a sum of scaled leaves plus a constant. Invariant: a sum is true of the rewritten instruction
//! wherever that runs, since it may be hoisted. Ranges only say where `extend(x + k)` can be replaced by `extend(x) + k`.
//! Sums have a bounded length, so the time is that of [`Ranges`].

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::Context;
use crate::analysis::{IntRange, Ranges, cost};
use crate::context::Sealed;
use crate::ir::{Editor, EntityMap, Expr, FuncBody, Node, Operand, Position, Region, Step, Value};
use crate::isa::{BasicOp, ScalarType, mask, sign_extend};
use crate::passes::{PassContext, PassOption};

const TERMS: PassOption = PassOption::new("terms", 8, "The most terms of a sum that is followed");
const HOISTED: PassOption = PassOption::new(
    "hoisted",
    8,
    "The most instructions that move, and regions that they leave, to make one value visible",
);
pub(crate) const OPTIONS: &[PassOption] = &[TERMS, HOISTED];

/// The machine has 24 bits for the offset in brackets.
const OFFSETS: std::ops::Range<i64> = -(1 << 23)..1 << 23;

/// Values are named by their numbers, which within a function depend on nothing but its code.
#[derive(Copy, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Leaf {
    Value(usize),
    Extended { value: usize, is_signed: bool },
    Product(usize, usize),
}

type Terms = SmallVec<[(Leaf, u64); 3]>;

/// Scaled leaves in their order, plus a constant, wrapped to `bits`.
#[derive(Clone)]
struct Sum {
    bits: u32,
    terms: Terms,
    constant: u64,
}

impl Sum {
    fn of(bits: u32, leaf: Leaf) -> Self {
        Self { bits, terms: smallvec![(leaf, 1)], constant: 0 }
    }

    fn number(bits: u32, constant: u64) -> Self {
        Self { bits, terms: Terms::new(), constant: constant & mask(bits) }
    }

    /// `self + other * scale`
    fn plus(mut self, other: &Self, scale: u64) -> Self {
        let scaled = |sum: u64, added: u64| sum.wrapping_add(added.wrapping_mul(scale)) & mask(other.bits);
        for &(leaf, factor) in &other.terms {
            match self.terms.binary_search_by_key(&leaf, |&(leaf, _)| leaf) {
                Ok(index) => self.terms[index].1 = scaled(self.terms[index].1, factor),
                Err(index) => self.terms.insert(index, (leaf, scaled(0, factor))),
            }
        }
        self.terms.retain(|(_, factor)| *factor != 0);
        self.constant = scaled(self.constant, other.constant);
        self
    }
}

/// `addend + extend(narrow) * scale`
struct Extension {
    narrow: Value,
    ty: ScalarType,
    scale: u64,
    addend: Sum,
}

/// Computes neighbouring indices and addresses from one of them.
pub(crate) fn share_offsets(func: &mut PassContext<'_>) {
    let (cx, ranges) = (func.cx(), func.analysis::<Ranges>());
    let mut sharer = Sharer {
        cx,
        most_terms: func.option(TERMS),
        most_hoisted: func.option(HOISTED),
        intervals: narrow_intervals(cx, func.body(), &ranges),
        sums: EntityMap::new(),
        firsts: FxHashMap::default(),
        anchors: FxHashMap::default(),
        is_open: EntityMap::new(),
    };
    func.edit(|e| {
        e.sweep(|e, step| match step {
            Step::EnterRegion(region) => sharer.is_open[region] = true,
            Step::LeaveRegion(region) => sharer.is_open[region] = false,
            Step::EnterNode(node) if let Some(expr) = e.at(node).expr(cx) => {
                if let Some(value) = sharer.visit(e, expr) {
                    e.replace_node(node, &[value]);
                }
            }
            // What is kept over a call has to be saved on the stack.
            Step::EnterNode(node) if e.at(node).call(cx).is_some() => sharer.firsts = FxHashMap::default(),
            Step::EnterNode(node) => _ = fold_into_brackets(e, node),
            Step::LeaveNode(_) => {}
        })
    });
}

/// For each instruction that widens a value, the least and the greatest that this is there.
fn narrow_intervals(cx: &Context, body: &FuncBody, ranges: &Ranges) -> FxHashMap<Node, (i128, i128)> {
    let interval = |expr: Expr| {
        let (narrow, _) = scaled_extension(cx, body, expr)?;
        Some((expr.node(), ranges.at(narrow, expr.node())?.interval(expr.ty().is_signed())))
    };
    body.nodes().filter_map(|node| interval(node.expr(cx)?)).collect()
}

/// The value that an expression extends, and the number that it is then multiplied by.
fn scaled_extension(cx: &Context, body: &FuncBody, expr: Expr) -> Option<(Value, u64)> {
    match expr.op() {
        BasicOp::Convert(to) if to.bits() > expr.ty().bits() => Some((expr.args()[0], 1)),
        BasicOp::MulWide | BasicOp::MadWide => {
            let (narrow, scale) = expr.with_constant(cx, body)?;
            Some((
                narrow,
                if expr.ty().is_signed() {
                    sign_extend(scale, expr.ty().bits()).cast_unsigned()
                } else {
                    scale
                },
            ))
        }
        _ => None,
    }
}

struct Sharer<'a> {
    cx: &'a Context,
    most_terms: usize,
    most_hoisted: usize,
    intervals: FxHashMap<Node, (i128, i128)>,
    sums: EntityMap<Value, Option<Sum>>,
    /// The first value with each width and terms, and its constant.
    firsts: FxHashMap<(u32, Terms), (Value, u64)>,
    /// The first narrow value with its terms that was extended, scaled and added to in each way, and its constant.
    anchors: FxHashMap<(Terms, ScalarType, u64, Terms), (Value, u64)>,
    is_open: EntityMap<Region, bool>,
}

impl Sharer<'_> {
    /// Notes the sum of an expression, and gives a value to take its place if there is a better one.
    fn visit(&mut self, body: &mut FuncBody, expr: Expr) -> Option<Value> {
        let bits = expr.op().result_bits(expr.ty());
        let sum = match self.extension(body, expr) {
            _ if bits < 16 => return None,
            Some(extension) => match self.through_anchor(body, expr, &extension) {
                Some(value) => return Some(value),
                None => extension.sum(extension.narrow, 0),
            },
            None => self.arithmetic(body, expr, bits)?,
        };
        if sum.terms.len() > self.most_terms {
            return None;
        }
        let shared = self.share(body, expr, &sum);
        if shared.is_none() {
            self.firsts.insert((bits, sum.terms.clone()), (expr.result(), sum.constant));
            self.sums[expr.result()] = Some(sum);
        }
        shared.filter(|&value| value != expr.result())
    }

    fn sum(&self, body: &FuncBody, value: Value, bits: u32) -> Sum {
        let number = body.at(value).as_bits(self.cx).map(|number| Sum::number(bits, number));
        number
            .or_else(|| self.sums[value].clone())
            .unwrap_or_else(|| Sum::of(bits, Leaf::Value(value.index())))
    }

    fn arithmetic(&self, body: &FuncBody, expr: Expr, bits: u32) -> Option<Sum> {
        let (sum, zero) = (|value| self.sum(body, value, bits), Sum::number(bits, 0));
        let plus_product = |addend: Sum, x: Value, y: Value| match expr.with_constant(self.cx, body) {
            Some((x, scale)) => addend.plus(&sum(x), scale),
            None => addend
                .plus(&Sum::of(bits, Leaf::Product(x.index().min(y.index()), x.index().max(y.index()))), 1),
        };
        Some(match (expr.op(), expr.args()) {
            (BasicOp::Add, &[x, y]) => sum(x).plus(&sum(y), 1),
            (BasicOp::Sub, &[x, y]) => sum(x).plus(&sum(y), u64::MAX),
            (BasicOp::Neg, &[x]) => zero.plus(&sum(x), u64::MAX),
            (BasicOp::Mul, &[x, y]) => plus_product(zero, x, y),
            (BasicOp::Mad, &[x, y, z]) => plus_product(sum(z), x, y),
            (BasicOp::Shl, &[x, amount]) => zero
                .plus(&sum(x), 1 << body.at(amount).as_bits(self.cx).filter(|&amount| amount < bits.into())?),
            _ => return None,
        })
    }

    fn extension(&self, body: &FuncBody, expr: Expr) -> Option<Extension> {
        let (narrow, scale) = scaled_extension(self.cx, body, expr)?;
        let bits = expr.op().result_bits(expr.ty());
        let addend = expr.args().get(2).map_or(Sum::number(bits, 0), |&addend| self.sum(body, addend, bits));
        Some(Extension { narrow, ty: expr.ty(), scale, addend })
    }

    /// The extension as an earlier one plus a constant, if the step from that one's narrow value cannot wrap.
    fn through_anchor(&mut self, body: &mut FuncBody, expr: Expr, extension: &Extension) -> Option<Value> {
        let Extension { narrow, ty, scale, ref addend } = *extension;
        let own = self.sum(body, narrow, ty.bits());
        let key = (own.terms, ty, scale, addend.terms.clone());
        let limits = IntRange::full(ty.bits()).interval(ty.is_signed());
        let shared = self.anchors.get(&key).copied().and_then(|(anchor, constant)| {
            let step = sign_extend(own.constant.wrapping_sub(constant), ty.bits());
            let &(least, greatest) = self.intervals.get(&expr.node())?;
            let is_exact = limits.0 <= least - i128::from(step) && greatest - i128::from(step) <= limits.1;
            is_exact.then(|| self.share(body, expr, &extension.sum(anchor, step)))?
        });
        if shared.is_none() {
            self.anchors.insert(key, (narrow, own.constant));
        }
        shared
    }

    /// A value that is `sum`, made from the first one with the same terms. It is `expr` itself, if that is made so.
    fn share(&mut self, body: &mut FuncBody, expr: Expr, sum: &Sum) -> Option<Value> {
        let ty = ScalarType::with_bits(sum.bits)?;
        let (first, constant) = match sum.terms[..] {
            [] => return Some(body.bits(self.cx, ty.into(), sum.constant)),
            [(Leaf::Value(index), 1)] => (body.values.handle(index), 0),
            _ => *self.firsts.get(&(sum.bits, sum.terms.clone()))?,
        };
        self.make_visible(body, first)?;
        let step = sum.constant.wrapping_sub(constant) & mask(sum.bits);
        let value = match expr.with_constant(self.cx, body) {
            _ if step == 0 => return Some(first),
            Some((base, _)) if base == first && matches!(expr.op(), BasicOp::Add | BasicOp::Sub) => {
                expr.result()
            }
            _ => {
                let step = Operand::from(sign_extend(step, sum.bits));
                body.builder(self.cx, Position::Before(expr.node())).expr(
                    BasicOp::Add,
                    ty,
                    [first.into(), step],
                )
            }
        };
        self.sums[value] = Some(sum.clone());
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
        // A node is listed again after each reader of it, so from the end of the list, each is first met in time.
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

impl Extension {
    /// Its sum, given that its narrow value is `step` more than `anchor`.
    fn sum(&self, anchor: Value, step: i64) -> Sum {
        let leaf = Leaf::Extended { value: anchor.index(), is_signed: self.ty.is_signed() };
        let extended = Sum { constant: step.cast_unsigned(), ..Sum::of(self.addend.bits, leaf) };
        self.addend.clone().plus(&extended, self.scale)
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
