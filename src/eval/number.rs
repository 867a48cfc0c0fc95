//! How the types that an instruction names read and write bits.

use super::FloatFormat;
use crate::isa::{ScalarType, Spelling, mask, sign_extend};

/// An integer type. Bit-size types and predicates are unsigned.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) struct Int {
    pub bits: u32,
    pub is_signed: bool,
}

impl Int {
    pub const PRED: Self = Self::unsigned(1);
    pub const U16: Self = Self::unsigned(16);
    pub const U32: Self = Self::unsigned(32);
    pub const U64: Self = Self::unsigned(64);
    pub const S32: Self = Self { bits: 32, is_signed: true };
    pub const S64: Self = Self { bits: 64, is_signed: true };

    pub const fn unsigned(bits: u32) -> Self {
        Self { bits, is_signed: false }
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

/// A type modifier such as `.s32` or `.bf16x2`.
#[derive(Copy, Clone, Debug)]
pub(super) struct Packed {
    pub number: Number,
    pub count: u32,
    /// The distance between elements, which is more than their width for 6-bit floats.
    pub stride_bits: u32,
    pub holder: ScalarType,
}

impl Packed {
    /// The type at `index` among the spelling's types; `None` also for one that is not modelled.
    pub fn of(spelling: &Spelling, index: usize) -> Option<Self> {
        let format = spelling.format(index).filter(|format| format.bits <= 64)?;
        let (name, count) = format.name.split_once('x').unwrap_or((format.name, "1"));
        let count: u32 = count.parse().ok()?;
        let bits = format.bits / count;
        let number = match name {
            _ if let Some(format) = FloatFormat::named(&name[1..]) => Number::Float(format),
            ".ue8m0" => Number::Scale,
            ".s2f6" => Number::Fixed,
            _ if name.contains('m') => return None,
            _ => Number::Int(Int { bits, is_signed: name.starts_with(".s") }),
        };
        Some(Self { number, count, stride_bits: bits, holder: format.holder })
    }

    pub fn int(self) -> Option<Int> {
        if let Number::Int(int) = self.number { Some(int) } else { None }
    }

    pub fn float(self) -> Option<FloatFormat> {
        if let Number::Float(format) = self.number { Some(format) } else { None }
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
