//! The opcodes that address arithmetic and control flow are made of, as a short view of their [`Semantics`].

use super::{
    ChooseOp, CompareKind, CompareOp, Condition, ConvertOp, InstType, IntKind, IntOp, MoveOp, Part,
    ScalarType, Semantics,
};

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
    #[inline]
    pub fn holds<T: Ord>(self, a: T, b: T) -> bool {
        Condition::from(self).holds(a, b)
    }
}

/// The operations that are an [`IntOp`].
const INTEGER_OPS: &[(BasicOp, IntKind, Option<Part>)] = &[
    (BasicOp::Add, IntKind::Add, None),
    (BasicOp::Sub, IntKind::Sub, None),
    (BasicOp::Neg, IntKind::Neg, None),
    (BasicOp::Abs, IntKind::Abs, None),
    (BasicOp::Min, IntKind::Min, None),
    (BasicOp::Max, IntKind::Max, None),
    (BasicOp::Mul, IntKind::Mul, Some(Part::Lo)),
    (BasicOp::MulHi, IntKind::Mul, Some(Part::Hi)),
    (BasicOp::MulWide, IntKind::Mul, Some(Part::Wide)),
    (BasicOp::Mad, IntKind::Mad, Some(Part::Lo)),
    (BasicOp::MadWide, IntKind::Mad, Some(Part::Wide)),
    (BasicOp::Div, IntKind::Div, None),
    (BasicOp::Rem, IntKind::Rem, None),
    (BasicOp::And, IntKind::And, None),
    (BasicOp::Or, IntKind::Or, None),
    (BasicOp::Xor, IntKind::Xor, None),
    (BasicOp::Not, IntKind::Not, None),
    (BasicOp::Shl, IntKind::Shl, None),
    (BasicOp::Shr, IntKind::Shr, None),
];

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

    pub(super) fn of_semantics(semantics: Semantics) -> Option<(Self, ScalarType)> {
        let (op, ty) = match semantics {
            Semantics::Move(MoveOp { lanes: 1, ty }) => (Self::Copy, ty),
            Semantics::Choose(ChooseOp { by_sign: false, ty, .. }) => (Self::Choose, ty),
            Semantics::Int(op) if !(op.writes_carry || op.saturates || op.relu) => {
                (INTEGER_OPS.iter().find(|row| (row.1, row.2) == (op.kind, op.part))?.0, op.ty)
            }
            Semantics::Convert(op) if op == ConvertOp::new(op.to, op.from) && !op.to.is_float() => {
                (Self::Convert(op.to.scalar()?), op.from)
            }
            Semantics::Compare(CompareOp {
                kind: CompareKind::Setp, condition, combine: None, ty, ..
            }) => (Self::Compare(condition.comparison()?), ty),
            _ => return None,
        };
        let is_taken = !ty.is_float() || matches!(op, Self::Copy | Self::Choose);
        (is_taken && ty.bits() <= 64).then_some((op, ty.scalar()?))
    }

    /// The instruction for sources of type `ty`. Where signs do not matter, any type of that width will do.
    pub(crate) fn semantics(self, ty: ScalarType) -> Semantics {
        let ty = InstType::from(match self {
            Self::And | Self::Or | Self::Xor | Self::Not | Self::Shl => {
                ScalarType::with_bits(ty.bits()).unwrap_or(ty)
            }
            Self::Add | Self::Sub | Self::Neg | Self::Mul | Self::Mad => ty.with_sign(true),
            Self::Copy | Self::Choose => ty,
            _ => ty.with_sign(ty.is_signed()),
        });
        match self {
            Self::Copy => Semantics::Move(MoveOp::new(ty)),
            Self::Choose => Semantics::Choose(ChooseOp::new(ty)),
            Self::Convert(to) => Semantics::Convert(ConvertOp::new(to.with_sign(to.is_signed()).into(), ty)),
            Self::Compare(how) => Semantics::Compare(CompareOp::new(CompareKind::Setp, how.into(), ty)),
            _ => {
                let row =
                    INTEGER_OPS.iter().find(|row| row.0 == self).expect("each other operation has a row");
                Semantics::Int(IntOp { part: row.2, ..IntOp::new(row.1, ty) })
            }
        }
    }
}
