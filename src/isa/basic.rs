//! The opcodes that address arithmetic and control flow are made of, decoded once for analyses and passes.

use super::ScalarType;
use super::format::bit_type;

/// What a plain integer, logic or move instruction does. Saturating, packed and carrying forms have none.
///
/// It comes with the type of its sources, which says whether they are signed. All arithmetic wraps.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BasicOp {
    /// `mov a`, of any type.
    Copy,
    /// `selp a, b, c`, of any type: `a` if `c`, or else `b`.
    Choose,
    /// `add a, b`
    Add,
    /// `sub a, b`
    Sub,
    /// `neg a`
    Neg,
    /// `abs a`
    Abs,
    /// `min a, b`
    Min,
    /// `max a, b`
    Max,
    /// `mul.lo a, b`
    Mul,
    /// `mul.hi a, b`
    MulHi,
    /// `mul.wide a, b`, whose result has twice the width.
    MulWide,
    /// `mad.lo a, b, c`
    Mad,
    /// `mad.wide a, b, c`, whose `c` and result have twice the width.
    MadWide,
    /// `div a, b`
    Div,
    /// `rem a, b`
    Rem,
    /// `and a, b`, also of predicates.
    And,
    /// `or a, b`, also of predicates.
    Or,
    /// `xor a, b`, also of predicates.
    Xor,
    /// `not a`, also of a predicate.
    Not,
    /// `shl a, b`. The amount has 32 bits, and one above the width counts as the width.
    Shl,
    /// `shr a, b`, with an amount as for [`BasicOp::Shl`].
    Shr,
    /// `cvt a` to this integer type: cut, or extended as the source's type says.
    Convert(ScalarType),
    /// `setp a, b` of integers.
    Compare(Comparison),
}

/// How two integers are compared.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::exhaustive_enums, reason = "integers are ordered in no other way")]
pub enum Comparison {
    /// `.eq`
    Eq,
    /// `.ne`
    Ne,
    /// `.lt` or `.lo`
    Lt,
    /// `.le` or `.ls`
    Le,
    /// `.gt` or `.hi`
    Gt,
    /// `.ge` or `.hs`
    Ge,
}

impl Comparison {
    /// The one that holds when this does not.
    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    /// The one that holds when this one's outcome is `holds`.
    pub(crate) fn negated_unless(self, holds: bool) -> Self {
        if holds { self } else { self.negated() }
    }

    /// The one that says the same of the operands in the other order.
    #[must_use]
    pub fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }

    /// Whether it holds of these two.
    pub fn holds<T: Ord>(self, a: T, b: T) -> bool {
        match self {
            Self::Eq => a == b,
            Self::Ne => a != b,
            Self::Lt => a < b,
            Self::Le => a <= b,
            Self::Gt => a > b,
            Self::Ge => a >= b,
        }
    }
}

/// Each operation with its spelling up to the types. The first spelling of one is the one that is written.
const SPELLINGS: &[(&str, BasicOp)] = {
    use {BasicOp::*, Comparison::*};
    &[
        ("mov", Copy),
        ("selp", Choose),
        ("add", Add),
        ("sub", Sub),
        ("neg", Neg),
        ("abs", Abs),
        ("min", Min),
        ("max", Max),
        ("mul.lo", Mul),
        ("mul.hi", MulHi),
        ("mul.wide", MulWide),
        ("mad.lo", Mad),
        ("mad.wide", MadWide),
        ("div", Div),
        ("rem", Rem),
        ("and", And),
        ("or", Or),
        ("xor", Xor),
        ("not", Not),
        ("shl", Shl),
        ("shr", Shr),
        ("setp.eq", Compare(Eq)),
        ("setp.ne", Compare(Ne)),
        ("setp.lt", Compare(Lt)),
        ("setp.le", Compare(Le)),
        ("setp.gt", Compare(Gt)),
        ("setp.ge", Compare(Ge)),
        ("setp.lo", Compare(Lt)),
        ("setp.ls", Compare(Le)),
        ("setp.hi", Compare(Gt)),
        ("setp.hs", Compare(Ge)),
    ]
};

impl BasicOp {
    /// Whether its first two sources can change places.
    pub fn commutes(self) -> bool {
        use BasicOp::*;
        matches!(self, Add | Min | Max | Mul | MulHi | MulWide | Mad | MadWide | And | Or | Xor)
            || matches!(self, Compare(Comparison::Eq | Comparison::Ne))
    }

    /// Whether the result depends on the sources of type `ty` being signed or not.
    pub(crate) fn minds_sign(self, ty: ScalarType) -> bool {
        use BasicOp::*;
        match self {
            Convert(to) => to.bits() > ty.bits(),
            Compare(comparison) => !matches!(comparison, Comparison::Eq | Comparison::Ne),
            _ => matches!(self, Abs | Min | Max | MulHi | MulWide | MadWide | Div | Rem | Shr),
        }
    }

    /// The width of the result for sources of type `ty`.
    pub fn result_bits(self, ty: ScalarType) -> u32 {
        match self {
            Self::MulWide | Self::MadWide => 2 * ty.bits(),
            Self::Convert(to) => to.bits(),
            Self::Compare(_) => 1,
            _ => ty.bits(),
        }
    }

    /// The width of the source at `index`.
    pub(crate) fn source_bits(self, ty: ScalarType, index: usize) -> u32 {
        match (self, index) {
            (Self::Shl | Self::Shr, 1) => 32,
            (Self::MadWide, 2) => 2 * ty.bits(),
            (Self::Choose, 2) => 1,
            _ => ty.bits(),
        }
    }

    /// Decodes a spelling that the table has.
    pub(crate) fn of(spelling: &str) -> Option<(Self, ScalarType)> {
        let (stem, ty) = split_type(spelling)?;
        let op = match split_type(stem) {
            Some(("cvt", to)) if !to.is_float() => Self::Convert(to),
            _ => SPELLINGS.iter().find(|(known, _)| *known == stem)?.1,
        };
        let is_taken = !ty.is_float() || matches!(op, Self::Copy | Self::Choose);
        (is_taken && ty.bits() <= 64).then_some((op, ty))
    }

    /// The spelling for sources of type `ty`. Where signs do not matter, any type of that width will do.
    pub(crate) fn spelling(self, ty: ScalarType) -> String {
        let ty = match self {
            Self::And | Self::Or | Self::Xor | Self::Not | Self::Shl => bit_type(ty.bits()).unwrap_or(ty),
            Self::Add | Self::Sub | Self::Neg | Self::Mul | Self::Mad => ty.with_sign(true),
            Self::Copy | Self::Choose => ty,
            _ => ty.with_sign(ty.is_signed()),
        };
        match (self, SPELLINGS.iter().find(|(_, op)| *op == self)) {
            (Self::Convert(to), _) => format!("cvt{}{ty}", to.with_sign(to.is_signed())),
            (_, known) => format!("{}{ty}", known.expect("each other operation has a spelling").0),
        }
    }
}

fn split_type(spelling: &str) -> Option<(&str, ScalarType)> {
    let (stem, ty) = spelling.split_at(spelling.rfind('.')?);
    Some((stem, ScalarType::from_name(ty)?))
}
