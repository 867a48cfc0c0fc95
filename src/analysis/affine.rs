//! Integers as affine forms: a constant plus scaled terms, of which a base address is one with the scale 1.
//!
//! This is the straight-line part of scalar evolution (SCEV). A form is exact under wrapping, and holds wherever its
//! instruction runs, so an extension is a term of its own: `extend(x + 1)` need not be `extend(x) + 1`.

use smallvec::{SmallVec, smallvec};

use crate::Context;
use crate::context::Sealed;
use crate::ir::{At, EntityMap, Expr, FuncBody, Value};
use crate::isa::{BasicOp, sign_extend};

/// A value whose form would have more terms than this is a term itself.
const MOST_TERMS: usize = 8;

/// What an [`Affine`] form does not take apart.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AffineTerm {
    /// A value of the form's width.
    Value(Value),
    /// A narrower value, and whether it is extended with its sign.
    Extended(Value, bool),
    /// The product of two values.
    Product(Value, Value),
}

impl AffineTerm {
    /// Sorting by index is deterministic, since values are numbered within their function.
    fn sort_key(self) -> (u8, usize, usize) {
        match self {
            Self::Value(value) => (0, value.index(), 0),
            Self::Extended(value, is_signed) => (1, value.index(), is_signed.into()),
            Self::Product(a, b) => (2, a.index(), b.index()),
        }
    }
}

/// `constant + scale × term + ..`, wrapped to a width. Forms that differ only in the order of their additions are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Affine {
    bits: u32,
    terms: SmallVec<[(AffineTerm, i64); 2]>,
    constant: i64,
}

impl Affine {
    /// A constant of 1 to 64 bits.
    pub fn number(bits: u32, constant: i64) -> Self {
        Self { bits, terms: SmallVec::new(), constant: sign_extend(constant.cast_unsigned(), bits) }
    }

    /// One term of 1 to 64 bits.
    pub fn term(bits: u32, term: AffineTerm) -> Self {
        Self { bits, terms: smallvec![(term, 1)], constant: 0 }
    }

    /// A value that is not taken apart: its number if it is one, and else a term.
    pub fn leaf(cx: &Context, value: At<'_, Value>) -> Self {
        let bits = value.ty().scalar_bits().map_or(64, |bits| bits.min(64));
        let number = value.as_bits(cx).map(|number| Self::number(bits, number.cast_signed()));
        number.unwrap_or_else(|| Self::term(bits, AffineTerm::Value(value.handle())))
    }

    /// The result of `expr`, from the forms of its operands; `None` unless it is a copy, sum, negation, product, shift or extension.
    pub fn of_expr(
        cx: &Context,
        body: &FuncBody,
        expr: Expr,
        form_of: impl Fn(Value) -> Option<Self>,
    ) -> Option<Self> {
        let bits = Some(expr.op().result_bits(expr.ty())).filter(|&bits| bits > 1)?;
        let zero = Self::number(bits, 0);
        let addend = || expr.args().get(2).map_or(Some(zero.clone()), |&addend| form_of(addend));
        if let Some((narrow, scale)) = Self::scaled_extension(cx, body, expr) {
            let extended = Self::term(bits, AffineTerm::Extended(narrow, expr.ty().is_signed()));
            return Some(addend()?.plus(&extended, scale));
        }
        Some(match (expr.op(), expr.args()) {
            (BasicOp::Copy, &[x]) => form_of(x)?,
            (BasicOp::Add, &[x, y]) => form_of(x)?.plus(&form_of(y)?, 1),
            (BasicOp::Sub, &[x, y]) => form_of(x)?.plus(&form_of(y)?, -1),
            (BasicOp::Neg, &[x]) => zero.plus(&form_of(x)?, -1),
            (BasicOp::Mul | BasicOp::Mad, &[x, y, ..]) => match expr.with_constant(cx, body) {
                Some((x, scale)) => addend()?.plus(&form_of(x)?, scale.cast_signed()),
                None => {
                    let (x, y) = if x.index() < y.index() { (x, y) } else { (y, x) };
                    addend()?.plus(&Self::term(bits, AffineTerm::Product(x, y)), 1)
                }
            },
            (BasicOp::Shl, &[x, amount]) => zero
                .plus(&form_of(x)?, 1 << body.at(amount).as_bits(cx).filter(|&amount| amount < bits.into())?),
            _ => return None,
        })
    }

    /// The value that an expression extends, and the number that it is then multiplied by.
    pub fn scaled_extension(cx: &Context, body: &FuncBody, expr: Expr) -> Option<(Value, i64)> {
        match (expr.op(), expr.ty()) {
            (BasicOp::Convert(to), from) if to.bits() > from.bits() => Some((expr.args()[0], 1)),
            (BasicOp::MulWide | BasicOp::MadWide, from) => {
                let (narrow, scale) = expr.with_constant(cx, body)?;
                Some((narrow, sign_extend(scale, if from.is_signed() { from.bits() } else { 64 })))
            }
            _ => None,
        }
    }

    /// Its width.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// Each term with its scale, which is sign-extended and never 0.
    pub fn terms(&self) -> &[(AffineTerm, i64)] {
        &self.terms
    }

    /// Its constant, sign-extended.
    pub fn constant(&self) -> i64 {
        self.constant
    }

    /// Its terms alone. These are equal for two forms that are a constant apart.
    #[must_use]
    pub fn without_constant(&self) -> Self {
        Self { constant: 0, ..self.clone() }
    }

    /// `self + scale × other`, in the width of `self`.
    #[must_use]
    pub fn plus(mut self, other: &Self, scale: i64) -> Self {
        let bits = self.bits;
        let scaled = |sum: i64, added: i64| {
            sign_extend(sum.wrapping_add(added.wrapping_mul(scale)).cast_unsigned(), bits)
        };
        for &(term, factor) in &other.terms {
            match self.terms.binary_search_by_key(&term.sort_key(), |(term, _)| term.sort_key()) {
                Ok(index) => self.terms[index].1 = scaled(self.terms[index].1, factor),
                Err(index) => self.terms.insert(index, (term, scaled(0, factor))),
            }
        }
        self.terms.retain(|(_, factor)| *factor != 0);
        Self { constant: scaled(self.constant, other.constant), ..self }
    }
}

/// The [`Affine`] form of each value that arithmetic makes. Phis and loads are terms. The time is linear.
#[derive(Clone, Debug, Default)]
pub(crate) struct AffineForms {
    forms: Vec<Affine>,
    indices: EntityMap<Value, Option<u32>>,
}

impl AffineForms {
    /// The forms of these values, and of what they are computed from.
    pub fn of_values(cx: &Context, body: &FuncBody, values: impl IntoIterator<Item = Value>) -> Self {
        use BasicOp::{Add, Copy, Mad, MadWide, Mul, Neg, Shl, Sub};
        let (mut all, mut is_seen) = (Self::default(), EntityMap::<Value, bool>::new());
        // Depth first: a value waits with its expression until its operands are done.
        let mut stack: Vec<_> = values.into_iter().map(|value| (value, None)).collect();
        while let Some((value, waiting)) = stack.pop() {
            if let Some(expr) = waiting {
                let form = Affine::of_expr(cx, body, expr, |arg| Some(all.or_leaf(cx, body.at(arg))));
                if let Some(form) = form.filter(|it| it.terms.len() <= MOST_TERMS) {
                    all.insert(value, form);
                }
            } else if !std::mem::replace(&mut is_seen[value], true)
                && let Some(expr) = body.at(value).expr(cx)
            {
                stack.push((value, Some(expr)));
                if matches!(expr.op(), Copy | Add | Sub | Neg | Mul | Mad | MadWide | Shl) {
                    stack.extend(expr.args().iter().map(|&arg| (arg, None)));
                }
            }
        }
        all
    }

    /// The form of any value.
    pub fn or_leaf(&self, cx: &Context, value: At<'_, Value>) -> Affine {
        let known = self.indices[value.handle()].map(|index| self.forms[index as usize].clone());
        known.unwrap_or_else(|| Affine::leaf(cx, value))
    }

    /// Gives `value` a form, for a pass that keeps the table true as it rewrites.
    pub fn insert(&mut self, value: Value, form: Affine) {
        self.indices[value] = Some(self.forms.len() as u32);
        self.forms.push(form);
    }
}

#[test]
fn forms_wrap_and_stop_at_extensions() {
    let text =
        ".version 8.0 .target sm_80 .func f(.reg .b32 t, .reg .b32 n, .reg .b64 a) { .reg .b32 x, y, z;
        add.s32 x, t, 1; mad.lo.s32 y, x, 6, n; sub.s32 y, y, n; shl.b32 y, y, 31; mad.wide.s32 a, x, -4, a;
        mul.lo.s32 y, t, n; mul.lo.s32 z, n, t; sub.s32 y, y, z; shr.u32 y, x, 1; }";
    let module = crate::Module::lower_from_ptx(Default::default(), text).unwrap();
    let (cx, body) = (module.cx(), module.funcs().find_map(|(_, def)| def.body()).unwrap());
    let values = || body.nodes().flat_map(|node| node.outputs()).copied();
    let all = AffineForms::of_values(cx, body, values());
    let forms = values().map(|value| all.or_leaf(cx, body.at(value)));
    let shown =
        forms.map(|it| format!("{:?}+{}", Vec::from_iter(it.terms.iter().map(|it| it.1)), it.constant));
    assert_eq!(Vec::from_iter(shown).join(" "), "[1]+1 [6, 1]+6 [6]+6 []+0 [1, -4]+0 [1]+0 [1]+0 []+0 [1]+0");
}
