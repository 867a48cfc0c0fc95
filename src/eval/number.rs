//! How the types that an instruction names read and write bits.

use super::FloatFormat;
use crate::isa::{Encoding, InstType, mask, sign_extend};

/// An integer type. Bit-size types and predicates are unsigned.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) struct Int {
    pub bits: u32,
    pub is_signed: bool,
}

impl Int {
    pub const U32: Self = Self { bits: 32, is_signed: false };
    pub const S32: Self = Self { bits: 32, is_signed: true };

    /// One element of `ty`, read as an integer.
    #[inline(always)]
    pub const fn of(ty: InstType) -> Self {
        Self { bits: ty.encoding.bits(), is_signed: ty.is_signed() }
    }

    #[inline(always)]
    pub const fn with_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }

    #[inline(always)]
    pub const fn mask(self) -> u64 {
        mask(self.bits)
    }

    /// The number that the low bits stand for.
    #[inline(always)]
    pub fn read(self, bits: u64) -> i128 {
        if self.is_signed { sign_extend(bits, self.bits).into() } else { (bits & self.mask()).into() }
    }

    /// The element at `index` of a register that is packed with these.
    #[inline(always)]
    pub fn element(self, bits: u64, index: u32) -> i128 {
        self.read(bits >> (index * self.bits))
    }

    #[inline(always)]
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & self.mask()
    }

    #[inline(always)]
    pub fn least(self) -> i128 {
        if self.is_signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    #[inline(always)]
    pub fn clamp(self, value: i128) -> i128 {
        value.clamp(self.least(), self.least() + i128::from(self.mask()))
    }
}

/// One element of a type.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Int(Int),
    Float(FloatFormat),
    /// `.ue8m0`: a power of two.
    Scale,
    /// `.s2f6`: a signed byte that counts 64ths.
    Fixed,
}

impl Number {
    #[inline(always)]
    pub const fn of(ty: InstType) -> Self {
        match (ty.encoding, FloatFormat::of(ty)) {
            (_, Some(format)) => Self::Float(format),
            (Encoding::Ue8M0, _) => Self::Scale,
            (Encoding::S2F6, _) => Self::Fixed,
            _ => Self::Int(Int::of(ty)),
        }
    }
}

/// Joins `count` elements, the first in the lowest bits. Each must fit in `stride_bits`.
#[inline(always)]
pub(super) fn pack(count: u32, stride_bits: u32, element: impl Fn(u32) -> u64) -> u64 {
    let mut packed = 0;
    for index in 0..count {
        packed |= element(index) << (index * stride_bits);
    }
    packed
}
