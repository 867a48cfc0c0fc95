//! The types that instructions name, taken apart into an encoding and a count (PTX ISA, "Alternate Floating-Point Data
//! Formats" and "Packed Data Types").

use super::codec::Field;
use crate::isa::ScalarType;
use crate::isa::format::Format;
use crate::isa::spelling::Spelling;

/// How the bits of one element stand for a number. Integers come with their width.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub(crate) enum Encoding {
    Pred, Bits(u8), Unsigned(u8), Signed(u8),
    F16, Bf16, Tf32, F32, F64,
    E4M3, E5M2, E2M3, E3M2, E2M1, Ue8M0, S2F6,
}

#[rustfmt::skip]
const NAMED: &[(&str, Encoding)] = {
    use Encoding::*;
    &[
        (".pred", Pred), (".f16", F16), (".bf16", Bf16), (".tf32", Tf32), (".f32", F32), (".f64", F64),
        (".e4m3", E4M3), (".e5m2", E5M2), (".e2m3", E2M3), (".e3m2", E3M2), (".e2m1", E2M1),
        (".ue8m0", Ue8M0), (".s2f6", S2F6),
    ]
};

impl Encoding {
    /// The room that an element takes, which is a byte for the 6-bit floats.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bits(bits) | Self::Unsigned(bits) | Self::Signed(bits) => bits as u32,
            Self::Pred => 1,
            Self::E2M1 => 4,
            Self::E4M3 | Self::E5M2 | Self::E2M3 | Self::E3M2 | Self::Ue8M0 | Self::S2F6 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 | Self::F32 => 32,
            Self::F64 => 64,
        }
    }
}

/// A type modifier such as `.s32` or `.bf16x2`. Unlike a [`ScalarType`], it need not be the type of a register.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub struct InstType {
    /// What each element is.
    pub(crate) encoding: Encoding,
    /// How many elements are packed into one register.
    pub count: u8,
}

impl InstType {
    pub(crate) const fn new(encoding: Encoding, count: u8) -> Self {
        Self { encoding, count }
    }

    /// The width of all its elements together.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.encoding.bits() * self.count as u32
    }

    /// Whether its elements are anything but integers, plain bits or predicates.
    #[inline(always)]
    pub const fn is_float(self) -> bool {
        !matches!(
            self.encoding,
            Encoding::Pred | Encoding::Bits(_) | Encoding::Unsigned(_) | Encoding::Signed(_)
        )
    }

    /// Whether its elements are signed integers.
    #[inline(always)]
    pub const fn is_signed(self) -> bool {
        matches!(self.encoding, Encoding::Signed(_))
    }

    /// The same type, if a register can be declared with it.
    pub fn scalar(self) -> Option<ScalarType> {
        ScalarType::ALL.iter().copied().find(|&ty| Self::from(ty) == self)
    }

    /// The type of a register that holds it: `.b16` for `.bf16`.
    pub fn holder(self) -> ScalarType {
        self.scalar().or_else(|| ScalarType::with_bits(self.bits().max(8))).unwrap_or(ScalarType::B128)
    }

    /// The type spelt `word`, dot included.
    pub fn from_name(word: &str) -> Option<Self> {
        Format::from_name(word)?;
        let (name, count) = word.split_once(['x']).unwrap_or((word, "1"));
        let encoding = match (NAMED.iter().find(|(known, _)| *known == name), name.split_at(2)) {
            (Some(&(_, encoding)), _) => encoding,
            (_, (".b", bits)) => Encoding::Bits(bits.parse().ok()?),
            (_, (".u", bits)) => Encoding::Unsigned(bits.parse().ok()?),
            (_, (".s", bits)) => Encoding::Signed(bits.parse().ok()?),
            _ => return None,
        };
        Some(Self { encoding, count: count.parse().ok()? })
    }
}

impl From<ScalarType> for InstType {
    fn from(ty: ScalarType) -> Self {
        let encoding = match ty {
            ScalarType::Pred => Encoding::Pred,
            ScalarType::F16 | ScalarType::F16x2 => Encoding::F16,
            ScalarType::F32 => Encoding::F32,
            ScalarType::F64 => Encoding::F64,
            _ if ty.is_bits() => Encoding::Bits(ty.bits() as u8),
            _ if ty.is_signed() => Encoding::Signed(ty.bits() as u8),
            _ => Encoding::Unsigned(ty.bits() as u8),
        };
        Self { encoding, count: if ty == ScalarType::F16x2 { 2 } else { 1 } }
    }
}

impl Field for InstType {
    const DEFAULT: Self = Self::new(Encoding::Bits(32), 1);

    fn take(rest: &mut Spelling<'_>, _: &str) -> Option<Self> {
        rest.take_first(Self::from_name)
    }

    fn put(self, _: &str, text: &mut String) {
        match self.encoding {
            Encoding::Bits(bits) => *text += &format!(".b{bits}"),
            Encoding::Unsigned(bits) => *text += &format!(".u{bits}"),
            Encoding::Signed(bits) => *text += &format!(".s{bits}"),
            named => text.extend(NAMED.iter().find(|(_, known)| *known == named).map(|&(name, _)| name)),
        }
        self.count.put("x", text);
    }
}
