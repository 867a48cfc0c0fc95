//! Instructions that move, combine, shift and count bits, without regard to the number that they stand for.

use super::number::{Int, Packed, pack};
use super::{Inputs, Kind, Results, Signature, pick};
use crate::isa::ScalarType::{Pred, U32};
use crate::isa::{Spelling, mask};

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Bits {
    op: Op,
    ty: Int,
}

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum Op {
    Copy,
    Logic(Logic),
    Not,
    IsZero,
    /// `lop3`, and how it makes its predicate.
    Table(Option<Logic>),
    ShiftLeft,
    ShiftRight,
    FunnelLeft(Excess),
    FunnelRight(Excess),
    CountOnes,
    LeadingZeros,
    FindTop,
    FindShift,
    FindNth,
    Reverse,
    Extract,
    Insert,
    Extend(Excess),
    Mask(Excess),
    /// `prmt`, with the byte numbers that each value of `c` stands for in a named mode.
    Permute(Option<[u16; 4]>),
}

#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum Logic {
    And,
    Or,
    Xor,
}

impl Logic {
    /// That of the modifier `.and`, `.or` or `.xor`.
    pub fn of(spelling: &Spelling) -> Option<Self> {
        pick(spelling, &[(".and", Self::And), (".or", Self::Or), (".xor", Self::Xor)])
    }

    #[inline(always)]
    pub fn apply(self, a: u64, b: u64) -> u64 {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

/// What becomes of a count of bits beyond 32.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum Excess {
    Clamp,
    Wrap,
}

impl Excess {
    pub fn of(spelling: &Spelling) -> Option<Self> {
        pick(spelling, &[(".clamp", Self::Clamp), (".wrap", Self::Wrap)])
    }

    #[inline(always)]
    pub fn limit(self, count: u64) -> u32 {
        if self == Self::Clamp { (count as u32).min(32) } else { count as u32 % 32 }
    }
}

const PERMUTE_MODES: [(&str, [u16; 4]); 6] = [
    (".f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    (".b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    (".rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    (".ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    (".ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    (".rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

/// What a search gives when it finds no bit.
const NOT_FOUND: u64 = u32::MAX as u64;

impl Bits {
    pub const fn new(op: Op, ty: Int) -> Self {
        Self { op, ty }
    }

    pub fn decode(spelling: &Spelling) -> Option<(Kind, Signature)> {
        let packed = Packed::of(spelling, 0)?;
        let t = packed.holder;
        let excess = || Excess::of(spelling);
        let (op, results, inputs): (_, &[_], &[_]) = match spelling.words[0] {
            "mov" if spelling.number(".v", "").is_none() => (Op::Copy, &[t], &[t]),
            "and" => (Op::Logic(Logic::And), &[t], &[t, t]),
            "or" => (Op::Logic(Logic::Or), &[t], &[t, t]),
            "xor" => (Op::Logic(Logic::Xor), &[t], &[t, t]),
            "not" => (Op::Not, &[t], &[t]),
            "cnot" => (Op::IsZero, &[t], &[t]),
            "lop3" => match Logic::of(spelling) {
                None => (Op::Table(None), &[t], &[t, t, t, U32]),
                logic => (Op::Table(logic), &[t, Pred], &[t, t, t, U32, Pred]),
            },
            "shl" => (Op::ShiftLeft, &[t], &[t, U32]),
            "shr" => (Op::ShiftRight, &[t], &[t, U32]),
            "shf" if spelling.has(".l") => (Op::FunnelLeft(excess()?), &[t], &[t, t, U32]),
            "shf" => (Op::FunnelRight(excess()?), &[t], &[t, t, U32]),
            "popc" => (Op::CountOnes, &[U32], &[t]),
            "clz" => (Op::LeadingZeros, &[U32], &[t]),
            "bfind" if spelling.has(".shiftamt") => (Op::FindShift, &[U32], &[t]),
            "bfind" => (Op::FindTop, &[U32], &[t]),
            "fns" => (Op::FindNth, &[t], &[t, t, t]),
            "brev" => (Op::Reverse, &[t], &[t]),
            "bfe" => (Op::Extract, &[t], &[t, U32, U32]),
            "bfi" => (Op::Insert, &[t], &[t, t, U32, U32]),
            "szext" => (Op::Extend(excess()?), &[t], &[t, U32]),
            "bmsk" => (Op::Mask(excess()?), &[t], &[t, t]),
            "prmt" => (Op::Permute(pick(spelling, &PERMUTE_MODES)), &[t], &[t, t, t]),
            _ => return None,
        };
        let ty = packed.int().filter(|_| op != Op::Copy).unwrap_or(Int::unsigned(t.bits()));
        Some((Kind::Bits(Self { op, ty }), Signature::new(results, inputs)))
    }

    /// Positions and lengths outside the ranges that the manual allows.
    pub fn is_unspecified(self, inputs: Inputs) -> bool {
        let [_, b, c, d, _] = inputs.map(|input| input as u32);
        match self.op {
            Op::FindNth => b > 31 || c == 1 << 31,
            Op::Extract => b.max(c) > 255,
            Op::Insert => c.max(d) > 255,
            _ => false,
        }
    }

    #[inline(always)]
    pub fn apply(self, [a, b, c, d, e]: Inputs) -> Results {
        let ty = self.ty;
        let unsigned = a & ty.mask();
        let joined = b << 32 | a & mask(32);
        let value = match self.op {
            Op::Copy => a,
            Op::Logic(logic) => logic.apply(a, b),
            Op::Not => !a,
            Op::IsZero => (unsigned == 0).into(),
            Op::Table(logic) => {
                let value = look_up([a, b, c], d) & ty.mask();
                return [value, logic.map_or(0, |logic| logic.apply((value != 0).into(), e & 1))];
            }
            Op::ShiftLeft => a.unbounded_shl(b as u32),
            Op::ShiftRight => shift_right(ty, a, b as u32),
            Op::FunnelLeft(excess) => joined << excess.limit(c) >> 32,
            Op::FunnelRight(excess) => joined >> excess.limit(c),
            Op::CountOnes => unsigned.count_ones().into(),
            Op::LeadingZeros => (unsigned.leading_zeros() + ty.bits - 64).into(),
            Op::FindTop => return [top_bit(ty, a).map_or(NOT_FOUND, u64::from), 0],
            Op::FindShift => return [top_bit(ty, a).map_or(NOT_FOUND, |top| (ty.bits - 1 - top).into()), 0],
            Op::FindNth => nth_one(a as u32, b as u32, c as i32).map_or(NOT_FOUND, u64::from),
            Op::Reverse => a.reverse_bits() >> (64 - ty.bits),
            Op::Extract => extend(ty, shift_right(ty, a, self.field_count(b)), self.field_count(c)),
            Op::Insert => {
                let position = self.field_count(c);
                let field = mask(self.field_count(d)).unbounded_shl(position);
                b & !field | a.unbounded_shl(position) & field
            }
            Op::Extend(excess) => extend(ty, a, excess.limit(b)),
            Op::Mask(excess) => mask(excess.limit(b)) << excess.limit(a),
            Op::Permute(mode) => permute(joined, mode.map_or(c as u16, |mode| mode[c as usize % 4])),
        };
        [value & ty.mask(), 0]
    }

    /// The hardware has 32-bit fields only, whose counts are bytes. ptxas builds 64-bit ones from shifts.
    fn field_count(self, count: u64) -> u32 {
        if self.ty.bits == 32 { (count as u8).into() } else { count as u32 }
    }
}

#[inline(always)]
fn shift_right(ty: Int, a: u64, count: u32) -> u64 {
    let value = ty.read(a);
    if ty.is_signed {
        (value as i64).unbounded_shr(count) as u64
    } else {
        (value as u64).unbounded_shr(count)
    }
}

/// The low `length` bits of `a`, extended as `ty` says.
fn extend(ty: Int, a: u64, length: u32) -> u64 {
    if length == 0 { 0 } else { ty.with_bits(length.min(ty.bits)).read(a) as u64 }
}

/// The position of the highest bit that is not a copy of the sign.
fn top_bit(ty: Int, a: u64) -> Option<u32> {
    let value = ty.read(a);
    value.max(!value).checked_ilog2()
}

fn nth_one(bits: u32, base: u32, offset: i32) -> Option<u32> {
    let is_set = |position: &u32| bits >> position & 1 != 0;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    }
}

/// Bit `4a + 2b + c` of `table`, at each position.
fn look_up([a, b, c]: [u64; 3], table: u64) -> u64 {
    let equals = |input: u64, bit: u32| if bit != 0 { input } else { !input };
    let rows = (0..8).filter(|row| table >> row & 1 != 0);
    rows.fold(0, |value, row| value | equals(a, row & 4) & equals(b, row & 2) & equals(c, row & 1))
}

/// Each nibble picks one of the bytes, or with its top bit that byte's sign.
fn permute(bytes: u64, nibbles: u16) -> u64 {
    pack(4, 8, |index| {
        let nibble = nibbles >> (4 * index);
        let byte = (bytes >> (8 * (nibble & 7))) as i8;
        u64::from(if nibble & 8 == 0 { byte } else { byte >> 7 } as u8)
    })
}
