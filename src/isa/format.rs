//! The types that instructions name, and the registers that hold them (PTX ISA, "Operand Type Information").

use super::ScalarType;

/// A type modifier. There are more of these than types of registers: `.bf16` lives in a `.b16`.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub name: &'static str,
    /// The register type that holds one value.
    pub holder: ScalarType,
    /// The width of one value, which may be less than its holder's.
    pub bits: u32,
    /// A packed or alternate format: it has no literals, and only a bit-size register holds it.
    pub is_encoded: bool,
}

macro_rules! encoded_formats {
    ($($holder:ident $bits:literal: $($name:literal)*;)*) => {
        fn encoded_named(name: &str) -> Option<Format> {
            match name {
                $($($name => Some(Format::encoded($name, ScalarType::$holder, $bits)),)*)*
                _ => None,
            }
        }
    };
}

encoded_formats! {
    B8 1: ".b1";
    B8 2: ".b2" ".u2" ".s2";
    B8 4: ".b4" ".u4" ".s4" ".e2m1";
    B8 6: ".e2m3" ".e3m2";
    B8 8: ".e4m3" ".e5m2" ".ue8m0" ".ue4m3" ".e2m1x2";
    B16 16: ".bf16" ".e4m3x2" ".e5m2x2" ".e2m3x2" ".e3m2x2" ".ue8m0x2" ".ue5m3x2" ".s2f6x2" ".e2m1x4";
    B32 32: ".bf16x2" ".tf32" ".u16x2" ".s16x2" ".u8x4" ".s8x4";
    B32 32: ".e4m3x4" ".e5m2x4" ".e2m3x4" ".e3m2x4" ".e2m1p4x4" ".ue8m0x4";
    B64 64: ".f32x2";
}

impl Format {
    pub const UNTYPED: Self = Self::encoded(".b32", ScalarType::B32, 32);

    pub const fn plain(ty: ScalarType) -> Self {
        Self { name: ty.name(), holder: ty, bits: ty.bits(), is_encoded: false }
    }

    const fn encoded(name: &'static str, holder: ScalarType, bits: u32) -> Self {
        Self { name, holder, bits, is_encoded: true }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        ScalarType::from_name(name).map(Self::plain).or_else(|| encoded_named(name))
    }

    /// The result of a `.wide` multiplication.
    pub fn doubled(self) -> Self {
        let wide = ScalarType::with_bits(2 * self.bits);
        wide.map_or(self, |wide| Self::plain(wide.with_sign(self.holder.is_signed())))
    }

    /// What one register of a matrix fragment holds: narrow elements are packed into 32 bits.
    pub fn packed(self) -> Self {
        match self.holder {
            ScalarType::F16 => Self::plain(ScalarType::F16x2),
            _ if self.bits >= 32 => self,
            _ if self.name == ".bf16" => Self::UNTYPED,
            _ => Self::plain(ScalarType::B32),
        }
    }

    pub fn is_integer(self) -> bool {
        !self.is_encoded && !self.holder.is_float() && self.holder != ScalarType::Pred
    }

    /// Whether a register of type `found` is of the right kind, whatever its width.
    pub fn suits(self, found: ScalarType) -> bool {
        if self.holder == ScalarType::Pred || found == ScalarType::Pred {
            return self.holder == found;
        }
        // ptxas takes an `.f16x2` register for an integer one.
        let is_integer = !found.is_float() || found == ScalarType::F16x2;
        match self.holder {
            _ if found.is_bits() => true,
            _ if self.is_encoded => {
                self.name == ".s2f6x2"
                    || found == ScalarType::F16x2
                        && matches!(self.name, ".u16x2" | ".s16x2" | ".u8x4" | ".s8x4")
            }
            holder if holder.is_bits() => true,
            holder if holder.is_float() => holder == found,
            _ => is_integer,
        }
    }
}
