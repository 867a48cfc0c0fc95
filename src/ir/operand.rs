//! Operands as a [`Builder`](super::Builder) takes them, and as [`At::operands`] gives them back.

use super::{At, ConstKind, Func, Node, Slot, Type, Value, Var};
use crate::Context;
use crate::isa::{Selector, Shape, Sign, SpecialReg, StateSpace, Term};

/// One operand of an instruction, as PTX writes it.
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

    /// `array[index]`, where the index may be a value [plus](Operand::plus) a number.
    pub fn element(array: Var, index: impl Into<Self>) -> Self {
        Self(Shape::Element(Self::shapes([array.into(), index.into()])))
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

    /// The value that it reads, without any sign, selector or offset. Constants and names are values too.
    pub fn value(&self) -> Option<Value> {
        if let Shape::Term(Term { leaf: Given::Value(value), .. }) = self.0 { Some(value) } else { None }
    }

    /// The special register that it reads, with the lane if it picks one.
    pub fn special(&self) -> Option<(SpecialReg, Option<u8>)> {
        let Shape::Term(Term { leaf: Given::Special(reg), selector, .. }) = self.0 else { return None };
        Some((reg, selector.and_then(Selector::lane)))
    }

    /// The `k` of `x+k`, or else 0.
    pub fn offset(&self) -> i64 {
        match self.0 {
            Shape::Term(Term { offset: Some(Given::Literal(ConstKind::Int(offset))), .. }) => offset,
            _ => 0,
        }
    }

    /// What stands in its brackets or on both sides of its `|`. Of `array[index]`, the array and the index.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Self> {
        self.0.parts().iter().cloned().map(Self)
    }

    /// Whether it names memory: `[..]` or `array[index]`.
    pub fn is_address(&self) -> bool {
        matches!(self.0, Shape::Address(_) | Shape::Element(_))
    }

    /// Puts `replacement(term)` in the place of each part that has no parts of its own.
    pub(super) fn replace_terms(&mut self, replacement: &mut impl FnMut(Term<Given>) -> Self) {
        let parts = match &mut self.0 {
            Shape::Term(term) => return *self = replacement(term.clone()),
            Shape::Vector(parts) | Shape::Pair(parts) | Shape::Address(parts) => parts,
            Shape::Element(parts) | Shape::List(parts) => parts,
        };
        for part in parts {
            let mut inner = Self(part.clone());
            inner.replace_terms(replacement);
            *part = inner.0;
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Term<Given>)) -> Self {
        let Shape::Term(term) = &mut self.0 else {
            panic!("only an operand without brackets takes a prefix or a suffix")
        };
        change(term);
        self
    }
}

impl At<'_, Node> {
    /// The operands of an instruction, as [`Builder::inst`](super::Builder::inst) takes them to build it again. Those of
    /// a call are the list of its results, the callee, the list of its arguments, and any targets.
    pub fn operands(self, cx: &Context) -> Vec<Operand> {
        let Some(def) = self.inst(cx) else { return Vec::new() };
        let literal =
            |input: usize| self.body.at(self.inputs()[input]).as_const(cx).cloned().map(Given::Literal);
        let mut given = |slot: &Slot, _| match *slot {
            Slot::Variable { input, .. } if let Some(name) = literal(input) => name,
            Slot::Input(input) | Slot::Update { input, .. } | Slot::Variable { input, .. } => {
                Given::Value(self.inputs()[input])
            }
            Slot::Output(output) => Given::Result(self.body.at(self.outputs()[output]).ty()),
            Slot::Special(reg) => Given::Special(reg),
            Slot::Sink => Given::Sink,
        };
        let mut operands: Vec<_> = def.operands().iter().map(|it| Operand(it.map(&mut given))).collect();
        for operand in &mut operands {
            operand.replace_terms(&mut |mut term| {
                if let Some(Given::Value(offset)) = term.offset {
                    term.offset = self.body.at(offset).as_const(cx).cloned().map(Given::Literal);
                }
                Operand(Shape::Term(term))
            });
        }
        operands.extend(self.inputs()[def.input_types.len()..].iter().map(|&hidden| hidden.into()));
        operands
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

    f32: value => Given::Literal(ConstKind::F32(value.to_bits()));
    f64: value => Given::Literal(ConstKind::F64(value.to_bits()));
    Var: var => Given::Literal(ConstKind::Var(var));
    Func: func => Given::Literal(ConstKind::Func(func));
}

impl ConstKind {
    /// Whether it is the name of a function or of a variable in memory, which `mov` takes for its address.
    pub(super) fn is_address(&self, cx: &Context) -> bool {
        match *self {
            Self::Var(var) => cx.var_facts(var).space != StateSpace::Reg,
            _ => matches!(self, Self::Func(_)),
        }
    }
}
