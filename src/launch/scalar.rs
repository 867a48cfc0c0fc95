//! The numbers that arguments and buffers hold: their types, their bits and their text.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::mistake;
use crate::Diagnostic;
use crate::eval::FloatFormat;
use crate::isa::{Rounding, ScalarType, mask, sign_extend};

macro_rules! data_types {
    ($($variant:ident $name:literal $rust:ty,)*) => {
        /// The type of a scalar argument, or of a buffer's elements.
        #[derive(Copy, Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum DataType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl DataType {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling, which has no dot.
            const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The size of one.
            pub const fn size_bytes(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>(),)* }
            }
        }
    };
}

data_types! {
    U8 "u8" u8, U16 "u16" u16, U32 "u32" u32, U64 "u64" u64,
    S8 "s8" i8, S16 "s16" i16, S32 "s32" i32, S64 "s64" i64,
    E4M3 "e4m3" u8, E5M2 "e5m2" u8, F16 "f16" u16, Bf16 "bf16" u16, F32 "f32" f32, F64 "f64" f64,
}

impl DataType {
    /// The type that shows a number of PTX's type `ty` best; bytes if none does.
    pub(crate) fn holding(ty: Option<ScalarType>) -> Self {
        ty.and_then(|ty| ty.name()[1..].replace('b', "u").parse().ok()).unwrap_or(Self::U8)
    }

    /// Whether this is a floating-point type.
    pub(crate) const fn is_float(self) -> bool {
        self.float_format().is_some()
    }

    const fn float_format(self) -> Option<FloatFormat> {
        match self {
            Self::E4M3 => Some(FloatFormat::E4M3),
            Self::E5M2 => Some(FloatFormat::E5M2),
            Self::F16 => Some(FloatFormat::F16),
            Self::Bf16 => Some(FloatFormat::BF16),
            Self::F32 => Some(FloatFormat::F32),
            Self::F64 => Some(FloatFormat::F64),
            _ => None,
        }
    }

    pub(crate) const fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    const fn bits(self) -> u32 {
        8 * self.size_bytes() as u32
    }

    /// The numbers in little-endian `bytes`, such as those of a buffer after a run. A part of one at the end is left out.
    pub fn elements(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = Scalar> {
        bytes.chunks_exact(self.size_bytes()).map(move |element| Scalar {
            ty: self,
            bits: element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        })
    }
}

impl FromStr for DataType {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        Self::ALL.iter().copied().find(|ty| ty.name() == name).ok_or_else(|| {
            mistake(format!("`{name}` is not one of the types {}", Self::ALL.iter().join(", ")))
        })
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A typed number. Rust's integers and floats convert with `into()`. Two are equal if their bits are.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub struct Scalar {
    ty: DataType,
    bits: u64,
}

impl Scalar {
    /// The number with these bits; those beyond the type's width are dropped.
    pub const fn from_bits(ty: DataType, bits: u64) -> Self {
        Self { ty, bits: bits & mask(ty.bits()) }
    }

    /// Reads a decimal number, `inf` or `nan`, or else the bits after `0x` or PTX's `0f` and `0d`.
    ///
    /// # Errors
    /// If the text is none of those, or the type cannot hold it.
    pub fn parse(ty: DataType, text: &str) -> Result<Self, Diagnostic> {
        let hex_digits = match (text.split_at_checked(2), ty) {
            (Some(("0x", digits)), _) => Some(digits),
            (Some(("0f", digits)), DataType::F32) | (Some(("0d", digits)), DataType::F64) => {
                Some(digits).filter(|digits| digits.len() == 2 * ty.size_bytes())
            }
            _ => None,
        };
        let scalar = if let Some(digits) = hex_digits {
            let bits = u64::from_str_radix(digits, 16).ok();
            bits.map(|bits| Self::from_bits(ty, bits)).filter(|scalar| Some(scalar.bits) == bits)
        } else if ty.is_float() {
            let has_digits = text.contains(|c: char| c.is_ascii_digit());
            let scalar = match ty {
                // By way of an `f64` it would be rounded twice.
                DataType::F32 => text.parse::<f32>().ok().map(Self::from),
                _ => text.parse().ok().and_then(|number| Self::from_f64(ty, number)),
            };
            scalar.filter(|scalar| !has_digits || scalar.to_f64().is_finite())
        } else {
            text.parse().ok().and_then(|number| Self::from_int(ty, number))
        };
        scalar.ok_or_else(|| mistake(format!("`{text}` is not a value of type `{ty}`")))
    }

    /// `None` if the integer type cannot hold the number.
    pub(super) fn from_int(ty: DataType, number: i128) -> Option<Self> {
        Some(Self::from_bits(ty, number as u64)).filter(|scalar| scalar.int() == number)
    }

    /// Rounds to the nearest number of a floating-point type; `None` for any other type.
    pub(crate) fn from_f64(ty: DataType, number: f64) -> Option<Self> {
        let format = ty.float_format()?;
        // The quiet NaN that a host passes, and not the one that a GPU computes. `e4m3` has one NaN, which
        // also stands for what overflows it.
        let bits = match (ty, number) {
            (DataType::E4M3, _) if number.is_nan() || number.abs() > 464.0 => 0x7f,
            _ if number.is_nan() => format.carry_nan(FloatFormat::F64, number.to_bits()),
            _ => format.encode(number, Rounding::Nearest),
        };
        Some(Self { ty, bits })
    }

    /// Its type.
    pub const fn ty(self) -> DataType {
        self.ty
    }

    /// Its bits, with zeros above its width.
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// Its value; a 64-bit integer is rounded.
    pub fn to_f64(self) -> f64 {
        self.ty.float_format().map_or_else(|| self.int() as f64, |format| format.decode(self.bits))
    }

    /// Its bytes as they lie in memory.
    pub(crate) fn bytes(self) -> impl Iterator<Item = u8> {
        self.bits.to_le_bytes().into_iter().take(self.ty.size_bytes())
    }

    pub(super) fn int(self) -> i128 {
        if self.ty.is_signed() { sign_extend(self.bits, self.ty.bits()).into() } else { self.bits.into() }
    }
}

/// A float is the shortest decimal that gives its bits; a narrower one is shown as the `f32` that it equals.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            DataType::F64 => fmt::Debug::fmt(&self.to_f64(), f),
            ty if ty.is_float() => fmt::Debug::fmt(&(self.to_f64() as f32), f),
            _ => self.int().fmt(f),
        }
    }
}

macro_rules! conversions {
    ($($rust:ty => $variant:ident,)*) => {$(
        impl From<$rust> for Scalar {
            fn from(number: $rust) -> Self {
                let mut bytes = [0; 8];
                bytes[..size_of::<$rust>()].copy_from_slice(&number.to_le_bytes());
                Self { ty: DataType::$variant, bits: u64::from_le_bytes(bytes) }
            }
        }
    )*};
}

conversions! {
    u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    i8 => S8, i16 => S16, i32 => S32, i64 => S64,
    f32 => F32, f64 => F64,
}
