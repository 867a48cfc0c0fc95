//! Operands as a [`Builder`](super::Builder) takes them.

use super::{ConstKind, Func, Type, Value, Var};
use crate::isa::{Selector, Shape, Sign, SpecialReg, StateSpace, Term};

/// One operand of an instruction to be built, in the order in which PTX writes them.
///
/// Values, integers, floats, variables, functions and special registers convert with `into()`.
#[derive(Clone, Debug)]
pub struct Operand(pub(super) Shape<Given>);

#[derive(Clone, Debug)]
pub(super) enum Given {
    Value(Value),
    Result(Type),
    /// It gets the type that the instruction expects.
    Literal(ConstKind),
    Special(SpecialReg),
    Sink,
}

impl Operand {
    /// The operands of an instruction that has none.
    pub const NONE: [Self; 0] = [];

    fn term(given: Given) -> Self {
        Self(Shape::Term(Term::new(given)))
    }

    fn shapes(parts: impl IntoIterator<Item = impl Into<Self>>) -> Vec<Shape<Given>> {
        parts.into_iter().map(|part| part.into().0).collect()
    }

    /// A new value of type `ty`, which the instruction writes.
    ///
    /// For an operand that is both read and written, pass its old value; the new one is an output of the node.
    pub fn result(ty: impl Into<Type>) -> Self {
        Self::term(Given::Result(ty.into()))
    }

    /// `_`
    pub fn sink() -> Self {
        Self::term(Given::Sink)
    }

    /// `[base+offset]`, or `[base]` for an offset of 0.
    pub fn address(base: impl Into<Self>, offset_bytes: i64) -> Self {
        let base = base.into();
        Self::bracketed([if offset_bytes == 0 { base } else { base.plus(offset_bytes) }])
    }

    /// `[a, b, ..]`, as textures and tensors take.
    pub fn bracketed(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self(Shape::Address(Self::shapes(parts)))
    }

    /// `{a, b, ..}`
    pub fn vector(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self(Shape::Vector(Self::shapes(parts)))
    }

    /// `first|second`
    pub fn pair(first: Self, second: Self) -> Self {
        Self(Shape::Pair(vec![first.0, second.0]))
    }

    /// `self+offset`
    ///
    /// # Panics
    /// On an operand with brackets, as do [`Operand::signed`] and [`Operand::select`].
    #[must_use]
    pub fn plus(self, offset: i64) -> Self {
        self.with(|term| term.offset = Some(Given::Literal(ConstKind::Int(offset))))
    }

    /// `!self` or `-self`
    #[must_use]
    pub fn signed(self, sign: Sign) -> Self {
        self.with(|term| term.sign = Some(sign))
    }

    /// `self.x`, `self.b0` and the like; `selector` has its dot.
    ///
    /// # Panics
    /// Also if `selector` is longer than any that PTX has.
    #[must_use]
    pub fn select(self, selector: &str) -> Self {
        self.with(|term| {
            term.selector = Some(Selector::from_name(selector).expect("a selector such as `.x`"))
        })
    }

    fn with(mut self, change: impl FnOnce(&mut Term<Given>)) -> Self {
        let Shape::Term(term) = &mut self.0 else {
            panic!("only an operand without brackets takes a prefix or a suffix")
        };
        change(term);
        self
    }
}

macro_rules! conversions {
    ($($ty:ty: $name:ident => $given:expr;)*) => {$(
        impl From<$ty> for Operand {
            fn from($name: $ty) -> Self {
                Self::term($given)
            }
        }
    )*};
}

conversions! {
    Value: value => Given::Value(value);
    SpecialReg: reg => Given::Special(reg);
    i32: value => Given::Literal(ConstKind::Int(value.into()));
    u32: value => Given::Literal(ConstKind::Int(value.into()));
    i64: value => Given::Literal(ConstKind::Int(value));
    u64: value => Given::Literal(ConstKind::Int(value.cast_signed()));
// As a `0d` literal, which is right in an operand of either width.
    f64: value => Given::Literal(ConstKind::F64(value.to_bits()));
    Var: var => Given::Literal(ConstKind::Var(var));
    Func: func => Given::Literal(ConstKind::Func(func));
}

impl ConstKind {
    /// Whether it is the name of a function or of a variable in memory, which `mov` takes for its address.
    pub(super) fn is_address(&self, cx: &crate::Context) -> bool {
        match *self {
            Self::Var(var) => cx.var_facts(var).space != StateSpace::Reg,
            _ => matches!(self, Self::Func(_)),
        }
    }
}
