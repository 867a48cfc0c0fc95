//! Types and state spaces (PTX ISA, "State Spaces, Types, and Variables").

use std::fmt;

/// Declares enums whose variants have one spelling each.
macro_rules! spelt_enums {
    ($($(#[$doc:meta])* enum $name:ident { $($(#[$variant_doc:meta])* $variant:ident $word:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`\n")] $(#[$variant_doc])* $variant,)*
        }

        impl $name {
            /// The one spelt `name`, dot included.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The spelling, dot included.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }
    )*};
}

macro_rules! scalar_types {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        spelt_enums! {
            /// A type that a register or a variable can be declared with.
            ///
            /// Formats that only instructions name, such as `.bf16` or `.e4m3x2`, live in bit-size registers.
            enum ScalarType { $($variant $name,)* }
        }

        impl ScalarType {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The width; 1 for a predicate.
            pub const fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* }
            }
        }
    };
}

scalar_types! {
    Pred ".pred" 1,
    B8 ".b8" 8, B16 ".b16" 16, B32 ".b32" 32, B64 ".b64" 64, B128 ".b128" 128,
    U8 ".u8" 8, U16 ".u16" 16, U32 ".u32" 32, U64 ".u64" 64,
    S8 ".s8" 8, S16 ".s16" 16, S32 ".s32" 32, S64 ".s64" 64,
    F16 ".f16" 16, F16x2 ".f16x2" 32, F32 ".f32" 32, F64 ".f64" 64,
}

impl ScalarType {
    /// Whether this is one of the floating-point types.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F16x2 | Self::F32 | Self::F64)
    }

    /// Whether this is one of the untyped `.bN` types.
    pub const fn is_bits(self) -> bool {
        matches!(self, Self::B8 | Self::B16 | Self::B32 | Self::B64 | Self::B128)
    }

    /// Whether this is one of the `.sN` types.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// The `.bN` type of this width, or `.pred` for one bit.
    pub fn with_bits(bits: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|ty| ty.bits() == bits)
    }

    /// The signed or the unsigned integer type of the same width, if there is one; or else this type.
    pub fn with_sign(self, is_signed: bool) -> Self {
        let is_it = |ty: &Self| {
            ty.bits() == self.bits() && ty.is_signed() == is_signed && !ty.is_bits() && !ty.is_float()
        };
        Self::ALL.iter().copied().find(is_it).unwrap_or(self)
    }
}

/// The low `bits` bits; all of them from 64 on.
#[inline(always)]
pub(crate) const fn mask(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}

/// The low `bits` bits of `value` as a signed number.
#[inline(always)]
pub(crate) const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)).cast_signed() >> (64 - bits)
}

/// A scalar, or a short vector of scalars.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub struct RegType {
    scalar: ScalarType,
    lanes: u8,
}

impl RegType {
    /// A `.vN` vector; one lane is the scalar itself.
    pub const fn vector(scalar: ScalarType, lanes: u8) -> Self {
        Self { scalar, lanes }
    }

    /// The type of each lane.
    pub const fn scalar(self) -> ScalarType {
        self.scalar
    }

    /// The number of lanes: 1 for a scalar.
    pub const fn lanes(self) -> u8 {
        self.lanes
    }

    /// The same with `.bN` lanes, which every instruction takes.
    pub(crate) fn untyped(self) -> Self {
        Self { scalar: ScalarType::with_bits(self.scalar.bits()).unwrap_or(self.scalar), ..self }
    }

    /// The width of all lanes together.
    pub const fn bits(self) -> u32 {
        self.scalar.bits() * self.lanes as u32
    }
}

impl From<ScalarType> for RegType {
    fn from(scalar: ScalarType) -> Self {
        Self::vector(scalar, 1)
    }
}

spelt_enums! {
    /// Where a variable lives.
    enum StateSpace {
        Reg ".reg", Const ".const", Global ".global", Local ".local", Param ".param", Shared ".shared",
        /// Before PTX 1.5.
        Tex ".tex",
    }
}

/// What a variable, or each element of an array, holds.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// Numbers or predicates.
    Data(RegType),
    /// `.texref`
    TexRef,
    /// `.samplerref`
    SamplerRef,
    /// `.surfref`
    SurfRef,
}

impl From<ScalarType> for ElementType {
    fn from(scalar: ScalarType) -> Self {
        Self::Data(scalar.into())
    }
}

/// Who else can see a function or a variable.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Linkage {
    /// No linking directive: private to the module.
    #[default]
    Internal,
    /// `.extern`: defined in another module.
    Extern,
    /// `.visible`
    Visible,
    /// `.weak`: visible, and gives way to another definition.
    Weak,
    /// `.common`: visible, and merged with its namesakes.
    Common,
}

impl Linkage {
    /// The directive, dot included; empty for [`Linkage::Internal`].
    pub const fn name(self) -> &'static str {
        match self {
            Self::Internal => "",
            Self::Extern => ".extern",
            Self::Visible => ".visible",
            Self::Weak => ".weak",
            Self::Common => ".common",
        }
    }
}

impl fmt::Display for RegType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lanes > 1 {
            write!(f, ".v{} ", self.lanes)?;
        }
        self.scalar.fmt(f)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(ty) => ty.fmt(f),
            Self::TexRef => f.write_str(".texref"),
            Self::SamplerRef => f.write_str(".samplerref"),
            Self::SurfRef => f.write_str(".surfref"),
        }
    }
}
