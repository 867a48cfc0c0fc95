//! Instruction combining, as LLVM's InstCombine: rewrites integer and predicate arithmetic by identities that hold for
//! all bits.
//!
//! Invariant: no rule adds an instruction, and none touches floating-point arithmetic, where even `x * 1` changes a
//! NaN. What a rule builds is simplified in turn, to a fixed depth, so the time is linear.

use super::spans_iteration;
use crate::Context;
use crate::analysis::Evaluator;
use crate::flow::InFlight;
use crate::ir::{Builder, Editor, Expr, Node, Operand, Step, Value};
use crate::isa::BasicOp::{self, *};
use crate::isa::{ScalarType, mask};
use crate::passes::{PassContext, PassOption};

const DEPTH: PassOption = PassOption::new("depth", 8, "How often the result of a rule is simplified again");
pub(crate) const OPTIONS: &[PassOption] = &[DEPTH];

/// Simplifies the arithmetic of a function.
pub(crate) fn simplify(func: &mut PassContext<'_>) {
    let mut simplify = simplifier(func);
    func.edit(|e| {
        e.sweep(|e, step| {
            if let Step::EnterNode(node) = step {
                simplify(e, node);
            }
        })
    });
}

/// What a sweep does at each node. It gives the node that then stands there, if any does.
pub(crate) fn simplifier(
    func: &mut PassContext<'_>,
) -> impl FnMut(&mut Editor<'_>, Node) -> Option<Node> + use<> {
    let (depth, mut evaluator) = (func.option(DEPTH), Evaluator::default());
    let in_flight = func.analysis::<InFlight>();
    move |e, mut node| {
        for _ in 0..depth {
            let expr = e.at(node).expr(e.cx());
            let Some(expr) = expr.filter(|_| !in_flight.involves(e.at(node))) else { break };
            let before = e.nodes[node].previous;
            let Some(value) = simpler(e, &mut evaluator, expr) else { break };
            let built = e.nodes[node].previous.filter(|&built| Some(built) != before);
            e.replace_node(node, &[value]);
            node = built?;
        }
        Some(node)
    }
}

fn simpler(e: &mut Editor<'_>, evaluator: &mut Evaluator, expr: Expr) -> Option<Value> {
    let cx = e.cx();
    if let Some(results) = evaluator.run_on(cx, e, e.at(expr.node()), |arg| e.at(arg).as_bits(cx)) {
        return Some(e.constant_like(expr.result(), results[0]));
    }
    let mut rules = Rules { cx, b: e.before(expr.node()), expr, ty: expr.ty() };
    rules.by_structure().or_else(|| rules.by_constant()).or_else(|| rules.fold_into_select(evaluator))
}

/// The rules, applied to one expression. Each builds at most one node.
struct Rules<'a> {
    cx: &'a Context,
    b: Builder<'a>,
    expr: Expr,
    ty: ScalarType,
}

impl Rules<'_> {
    fn bits(&self, value: Value) -> Option<u64> {
        self.b.at(value).as_bits(self.cx)
    }

    /// The sources of `value`, if `op` makes it.
    fn made_by<const N: usize>(&self, value: Value, op: BasicOp) -> Option<[Value; N]> {
        let inner = self.b.at(value).expr_of(self.cx, op)?;
        let sign_matches = !op.minds_sign(inner.ty()) || inner.ty().is_signed() == self.ty.is_signed();
        inner.args().try_into().ok().filter(|_| sign_matches)
    }

    /// The `x` and `k` of `value = op x, k`.
    fn made_with_constant(&self, value: Value, op: BasicOp) -> Option<(Value, u64)> {
        self.made_by::<2>(value, op)?;
        self.b.at(value).expr(self.cx)?.with_constant(self.cx, self.b.body())
    }

    /// The `x` and `k` of a `value` that is `x * k`.
    fn scaled(&self, value: Value) -> Option<(Value, u64)> {
        let shifted =
            self.made_with_constant(value, Shl).filter(|&(_, amount)| amount < self.ty.bits().into());
        shifted.map(|(x, amount)| (x, 1 << amount)).or_else(|| self.made_with_constant(value, Mul))
    }

    /// The narrower value that `value` extends, and its type.
    fn extended(&self, value: Value) -> Option<(Value, ScalarType)> {
        let extends = |op, from: ScalarType| matches!(op, Convert(to) if to.bits() > from.bits());
        let inner = self.b.at(value).maker()?.expr_where(self.cx, extends)?;
        Some((inner.args()[0], inner.ty()))
    }

    /// A number of the result's type.
    fn number(&mut self, bits: u64) -> Value {
        self.b.bits(self.b.at(self.expr.result()).ty(), bits)
    }

    fn with(&mut self, op: BasicOp, x: Value, k: u64) -> Value {
        let k = self.b.bits(if matches!(op, Shl | Shr) { ScalarType::B32 } else { self.ty }.into(), k);
        self.b.expr(op, self.ty, [x, k])
    }

    fn by_structure(&mut self) -> Option<Value> {
        let (ty, expr) = (self.ty, self.expr);
        Some(match (expr.op(), expr.args()) {
            (Copy, &[x]) => x,
            (And | Or | Min | Max, &[x, y]) | (Choose, &[x, y, _]) if x == y => x,
            (Sub | Xor, &[x, y]) if x == y => self.number(0),
            (Compare(comparison), &[x, y]) if x == y => self.number(comparison.holds(0, 0).into()),
            (op @ (Not | Neg), &[x]) if let Some([inner]) = self.made_by(x, op) => inner,
            (Not, &[x])
                if let Some(inner) = self.b.at(x).expr(self.cx)
                    && let Compare(comparison) = inner.op() =>
            {
                self.b.expr(Compare(comparison.negated()), inner.ty(), inner.args().iter().copied())
            }
            (Choose, &[x, y, p]) if let Some(holds) = self.bits(p) => [y, x][holds as usize],
            (Choose, &[x, y, p]) if let Some([p]) = self.made_by(p, Not) => {
                self.b.expr(Choose, ty, [y, x, p])
            }
            (Add, &[x, y]) => {
                let undone =
                    |x, y| self.made_by(x, Sub).filter(|&[_, taken]| taken == y).map(|[whole, _]| whole);
                undone(x, y).or(undone(y, x))?
            }
            (Sub, &[x, y]) if let Some([p, q]) = self.made_by(x, Add).filter(|terms| terms.contains(&y)) => {
                if p == y {
                    q
                } else {
                    p
                }
            }
            (Sub, &[x, y]) if self.bits(x) == Some(0) => self.b.expr(Neg, ty, [y]),
            (Sub, &[x, y]) => {
                let (quotient, divisor) = self.scaled(y)?;
                self.remainder(x, quotient, divisor)?
            }
            (Mad, &[x, y, z]) if self.bits(z) == Some(0) => self.b.expr(Mul, ty, [x, y]),
            (MadWide, &[x, y, z]) if self.bits(z) == Some(0) => self.b.expr(MulWide, ty, [x, y]),
            (Mul, &[x, y]) => {
                let ((x, narrow), (y, other)) = (self.extended(x)?, self.extended(y)?);
                (narrow == other && is_half_of(narrow, ty)).then(|| self.b.expr(MulWide, narrow, [x, y]))?
            }
            (Convert(to), &[x]) => self.conversion(x, to)?,
            _ => return None,
        })
    }

    /// `x - x / k * k` is `x % k`, of which more is known.
    fn remainder(&mut self, x: Value, quotient: Value, divisor: u64) -> Option<Value> {
        let division = self.b.at(quotient).expr(self.cx).filter(|inner| inner.op() == Div)?;
        let &[dividend, k] = division.args() else { return None };
        (dividend == x && self.bits(k) == Some(divisor) && divisor != 0)
            .then(|| self.b.expr(Rem, division.ty(), [x, k]))
    }

    fn conversion(&mut self, x: Value, to: ScalarType) -> Option<Value> {
        let from = self.ty;
        if to.bits() == from.bits() {
            return Some(x);
        }
        let (source, narrow) = self.extended(x)?;
        if to.bits() == narrow.bits() {
            return Some(source);
        }
        // zext(sext(x)) is not one extension.
        let is_mixed = to.bits() > from.bits() && narrow.is_signed() && !from.is_signed();
        (!is_mixed).then(|| self.b.expr(Convert(to), narrow, [source]))
    }

    /// The rules for `op x, k`.
    fn by_constant(&mut self) -> Option<Value> {
        let (ty, op, expr) = (self.ty, self.expr.op(), self.expr);
        let (x, k) = expr.with_constant(self.cx, self.b.body()).filter(|_| op != Choose)?;
        let (ones, width) = (mask(ty.bits()), u64::from(ty.bits()));
        Some(match (op, k) {
            (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => x,
            (Mul | MulHi | MulWide | And, 0) | (Rem, 1) => self.number(0),
            (Mad | MadWide, 0) => expr.args()[2],
            (And, _) if k == ones => x,
            (Or, _) if k == ones => self.number(ones),
            (Xor, _) if k == ones => self.b.expr(Not, ty, [x]),
            (Sub, _) => self.with(Add, x, k.wrapping_neg()),
            (Add, _) if let Some((x, j)) = self.made_with_constant(x, Add) => {
                let (sum, is_step) = (j.wrapping_add(k), spans_iteration(self.b.body(), x, expr.result()));
                (!is_step || sum & ones == 0).then(|| self.with(Add, x, sum))?
            }
            (And, _) if let Some((x, j)) = self.made_with_constant(x, And) => self.with(And, x, j & k),
            (Or, _) if let Some((x, j)) = self.made_with_constant(x, Or) => self.with(Or, x, j | k),
            (Xor, _) if let Some((x, j)) = self.made_with_constant(x, Xor) => self.with(Xor, x, j ^ k),
            (Shr, _) if let Some((x, j)) = self.made_with_constant(x, Shr) => {
                self.with(Shr, x, (j + k).min(width))
            }
            (Shl, _) if k >= width => self.number(0),
            (Shl, _) => self.product(x, 1 << k)?,
            (Mul, _) if k.is_power_of_two() => self.with(Shl, x, k.ilog2().into()),
            (Mul, _) => self.product(x, k)?,
            (Mad, 1) => self.b.expr(Add, ty, [x, expr.args()[2]]),
            (Mad, _) if let Some(j) = self.bits(x) => self.with(Add, expr.args()[2], j.wrapping_mul(k)),
            (Mad, _) => self.remainder(expr.args()[2], x, k.wrapping_neg() & ones)?,
            (Div, _) if !ty.is_signed() && k.is_power_of_two() => self.with(Shr, x, k.ilog2().into()),
            (Rem, _) if !ty.is_signed() && k.is_power_of_two() => self.with(And, x, k - 1),
            _ => return None,
        })
    }

    /// `x * k` as one multiplication, where `x` is itself a product or an extension.
    fn product(&mut self, x: Value, k: u64) -> Option<Value> {
        if let Some((x, j)) = self.scaled(x) {
            return Some(self.with(Mul, x, j.wrapping_mul(k)));
        }
        // An extension from further out is live here anyway, and its source would have to be too.
        let is_near = self.b.at(x).home() == self.b.at(self.expr.result()).home();
        let (x, narrow) = self.extended(x).filter(|&(_, narrow)| is_near && is_half_of(narrow, self.ty))?;
        (k <= mask(narrow.bits() - 1)).then(|| self.b.expr(MulWide, narrow, [x.into(), Operand::from(k)]))
    }

    /// A function of a choice between two numbers is a choice between two other numbers. Unoptimised code is full of
    /// these, from keeping booleans in integers.
    fn fold_into_select(&mut self, evaluator: &mut Evaluator) -> Option<Value> {
        let expr = self.expr;
        let &varying = expr.args().iter().find(|&&arg| self.bits(arg).is_none())?;
        let [yes, no, condition] = self.made_by(varying, Choose)?;
        let mut result_for = |choice: Value| {
            let bits = |arg: Value| self.bits(if arg == varying { choice } else { arg });
            Some(evaluator.run_on(self.cx, self.b.body(), self.b.at(expr.node()), bits)?[0])
        };
        let results = [result_for(yes)?, result_for(no)?];
        Some(match (expr.op().result_bits(self.ty), results) {
            (_, [yes, no]) if yes == no => self.number(yes),
            (1, [1, _]) => condition,
            (1, _) => self.b.expr(Not, ScalarType::Pred, [condition]),
            (8, _) => return None,
            (bits, _) => {
                let ty = ScalarType::with_bits(bits)?;
                let [yes, no] = results.map(|bits| self.b.bits(ty.into(), bits));
                self.b.expr(Choose, ty, [yes, no, condition])
            }
        })
    }
}

/// Whether `mul.wide` takes `narrow` to `wide`.
fn is_half_of(narrow: ScalarType, wide: ScalarType) -> bool {
    narrow.bits() >= 16 && 2 * narrow.bits() == wide.bits()
}
