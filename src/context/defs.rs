//! Types, constants and source locations: what is the same wherever it is equal.

use std::fmt;

use super::{Context, Func, Loc, Str, Var};
use crate::isa::{
    Arg, ElementType, FuncDirective, FuncKind, PointerInfo, RegType, ScalarType, SourcePosition, StateSpace,
};

/// The type of a value. It is smaller than a handle, so it is not interned.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// What a register holds. As in PTX, the instruction decides how the bits are read.
    Reg(RegType),
    /// The carry flag. There is only one, so no two values of this type are live at once.
    Carry,
    /// Which way a thread is going through structured control flow. Lifting turns these back into jumps.
    Selector,
}

impl Type {
    /// `.pred`
    pub const PRED: Self = Self::scalar(ScalarType::Pred);
    /// `.b16`
    pub const B16: Self = Self::scalar(ScalarType::B16);
    /// `.b32`
    pub const B32: Self = Self::scalar(ScalarType::B32);
    /// `.b64`
    pub const B64: Self = Self::scalar(ScalarType::B64);
    /// `.f32`
    pub const F32: Self = Self::scalar(ScalarType::F32);
    /// `.f64`
    pub const F64: Self = Self::scalar(ScalarType::F64);

    /// A scalar register type.
    pub const fn scalar(scalar: ScalarType) -> Self {
        Self::Reg(RegType::vector(scalar, 1))
    }

    /// The type of a register that can hold such a value; `None` for the carry.
    #[inline]
    pub fn reg_type(self) -> Option<RegType> {
        match self {
            Self::Reg(ty) => Some(ty),
            Self::Selector => Some(ScalarType::B32.into()),
            Self::Carry => None,
        }
    }

    /// The width of a scalar or a selector; `None` for a vector or the carry.
    #[inline]
    pub fn scalar_bits(self) -> Option<u32> {
        self.reg_type().filter(|ty| ty.lanes() == 1).map(RegType::bits)
    }

    /// Whether a value of type `other` can be passed where this type is expected, bit for bit.
    #[inline]
    pub fn accepts(self, other: Self) -> bool {
        match (self, other) {
            (Self::Reg(a), Self::Reg(b)) => a.lanes() == b.lanes() && a.bits() == b.bits(),
            _ => self == other,
        }
    }
}

impl From<ScalarType> for Type {
    fn from(scalar: ScalarType) -> Self {
        Self::scalar(scalar)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reg(ty) => ty.fmt(f),
            Self::Carry => f.write_str("carry"),
            Self::Selector => f.write_str("selector"),
        }
    }
}

/// A typed constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConstDef {
    ty: Type,
    kind: ConstKind,
}

/// What a constant is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConstKind {
    /// An integer literal. As in PTX, bits beyond the type's width are ignored.
    Int(i64),
    /// The bits of a `0f` literal. ptxas zero-extends them in a 64-bit operand; it does not convert them.
    F32(u32),
    /// The bits of a `0d` or decimal literal, which is rounded in a narrower operand.
    F64(u64),
    /// The name of a variable. As a value it is the address in the variable's own state space.
    Var(Var),
    /// The address of a function.
    Func(Func),
    /// A name that only ptxas interprets, such as a metadata label.
    Name(Str),
    /// The `.callprototype` of an indirect call.
    Prototype(Box<Prototype>),
    /// The `.calltargets` of an indirect call.
    CallTargets(Box<[Func]>),
}

impl ConstDef {
    /// A constant of type `ty`.
    pub fn new(ty: Type, kind: ConstKind) -> Self {
        Self { ty, kind }
    }

    /// The type of a register that would hold it.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// What it is.
    pub fn kind(&self) -> &ConstKind {
        &self.kind
    }
}

impl ConstKind {
    /// How the instruction table sees this constant; `None` for those that only calls take.
    pub(crate) fn as_arg(&self, cx: &Context) -> Option<Arg> {
        Some(match *self {
            Self::Int(value) => Arg::Int(value),
            Self::F32(bits) => Arg::F32(bits),
            Self::F64(bits) => Arg::F64(bits),
            Self::Var(var) => match cx.var_facts(var) {
                facts if facts.space != StateSpace::Reg => Arg::Variable(facts),
                facts => Arg::Reg(facts.element.data()?),
            },
            Self::Func(func) if cx.func_kind(func) == FuncKind::Kernel => Arg::Kernel,
            Self::Func(_) => Arg::Function,
            Self::Name(_) => Arg::MetadataLabel,
            Self::Prototype(_) | Self::CallTargets(_) => return None,
        })
    }
}

impl ElementType {
    /// The type of the numbers; `None` for a texture, sampler or surface.
    pub fn data(self) -> Option<RegType> {
        match self {
            Self::Data(ty) => Some(ty),
            _ => None,
        }
    }
}

/// All that a declaration says about the storage of a variable or a parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct VarType {
    /// Where it lives.
    pub space: StateSpace,
    /// The `n` of `.const[n]`, before PTX 2.2.
    pub bank: Option<u32>,
    /// What it, or each of its elements, holds.
    pub element: ElementType,
    /// Array extents, outermost first; `None` for `[]`.
    pub dimensions: Vec<Option<u64>>,
    /// `.align`; `None` for the natural alignment of the element.
    pub align_bytes: Option<u32>,
    /// `.ptr`, on a kernel parameter.
    pub pointer: Option<PointerInfo>,
}

impl VarType {
    /// A single, naturally aligned `element` in `space`.
    pub fn new(space: StateSpace, element: impl Into<ElementType>) -> Self {
        let element = element.into();
        Self { space, bank: None, element, dimensions: Vec::new(), align_bytes: None, pointer: None }
    }

    /// An array of `len` of these.
    #[must_use]
    pub fn array(mut self, len: u64) -> Self {
        self.dimensions.insert(0, Some(len));
        self
    }

    /// The same with `.align`.
    #[must_use]
    pub fn aligned(mut self, align_bytes: u32) -> Self {
        self.align_bytes = Some(align_bytes);
        self
    }

    /// The size; `None` if an extent is missing, the element is opaque, or the size overflows.
    pub fn size_bytes(&self) -> Option<u64> {
        let element = u64::from(self.element.data()?.bits().div_ceil(8));
        self.dimensions.iter().try_fold(element, |size, extent| size.checked_mul((*extent)?))
    }

    /// `.align`, or the natural alignment of the element if that is larger.
    pub(crate) fn alignment_bytes(&self) -> u32 {
        let natural = self.element.data().map_or(1, |element| element.bits().div_ceil(8));
        natural.max(self.align_bytes.unwrap_or(1))
    }

    /// The type of the value that a `.reg` parameter or result is.
    pub(crate) fn as_register(&self) -> Option<Type> {
        self.element.data().filter(|_| self.space == StateSpace::Reg).map(Type::Reg)
    }
}

/// What a function takes and gives, without names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prototype {
    pub(crate) results: Vec<VarType>,
    pub(crate) params: Vec<VarType>,
    /// `.noreturn` and the like.
    pub(crate) directives: Vec<FuncDirective>,
}

/// A place in the source that the PTX was compiled from.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LocDef {
    /// File, line and column.
    pub position: SourcePosition,
    /// Where the code at that position was inlined.
    pub(crate) inlined: Option<InlinedAt>,
}

impl LocDef {
    /// A place that was not inlined. `file` is the index of one of the module's files.
    pub fn new(file: u32, line: u32, column: u32) -> Self {
        Self { position: SourcePosition { file, line, column }, inlined: None }
    }

    /// The place of the call that brought inlined code here, itself perhaps inlined.
    pub fn inlined_at(&self) -> Option<Loc> {
        self.inlined.map(|it| it.call)
    }
}

/// The call that brought inlined code here.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct InlinedAt {
    /// The place of the call, itself perhaps inlined.
    pub call: Loc,
    /// A label in `.debug_str`, and the offset from it to the callee's name.
    pub function_name: (Str, Option<i64>),
}
