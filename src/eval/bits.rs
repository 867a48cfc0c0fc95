//! Instructions that move, combine, shift and count bits, without regard to the number that they stand for.

use super::number::{Int, pack};
use super::{Inputs, Results};
use crate::isa::IntKind::*;
use crate::isa::{BitMode, IntOp, Logic, mask};

impl Logic {
    #[inline(always)]
    pub(super) fn apply(self, a: u64, b: u64) -> u64 {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

/// A count of bits, wrapped or clamped to 32.
#[inline(always)]
pub(super) fn limit(mode: Option<BitMode>, count: u64) -> u32 {
    if mode == Some(BitMode::Clamp) { (count as u32).min(32) } else { count as u32 % 32 }
}

/// What a search gives when it finds no bit.
const NOT_FOUND: u64 = u32::MAX as u64;

impl IntOp {
    #[inline(always)]
    pub(super) fn apply_to_bits(self, [a, b, c, d, e]: Inputs) -> Results {
        let (ty, mode) = (Int::of(self.ty), self.mode);
        let unsigned = a & ty.mask();
        let joined = b << 32 | a & mask(32);
        // The hardware has 32-bit fields only, whose counts are bytes. ptxas builds 64-bit ones from shifts.
        let field_count = |count: u64| if ty.bits == 32 { (count as u8).into() } else { count as u32 };
        let value = match self.kind {
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Not => !a,
            Cnot => (unsigned == 0).into(),
            Lop3 => {
                let value = look_up([a, b, c], d) & ty.mask();
                return [value, self.combine.map_or(0, |logic| logic.apply((value != 0).into(), e & 1))];
            }
            Shl => a.unbounded_shl(b as u32),
            Shr => shift_right(ty, a, b as u32),
            FunnelLeft => joined << limit(mode, c) >> 32,
            FunnelRight => joined >> limit(mode, c),
            Popc => unsigned.count_ones().into(),
            Clz => (unsigned.leading_zeros() + ty.bits - 64).into(),
            Bfind => {
                let position = |top| if mode == Some(BitMode::ShiftAmount) { ty.bits - 1 - top } else { top };
                return [top_bit(ty, a).map(position).map_or(NOT_FOUND, u64::from), 0];
            }
            Fns => nth_one(a as u32, b as u32, c as i32).map_or(NOT_FOUND, u64::from),
            Brev => a.reverse_bits() >> (64 - ty.bits),
            Bfe => extend(ty, shift_right(ty, a, field_count(b)), field_count(c)),
            Bfi => {
                let field = mask(field_count(d)).unbounded_shl(field_count(c));
                b & !field | a.unbounded_shl(field_count(c)) & field
            }
            Szext => extend(ty, a, limit(mode, b)),
            Bmsk => mask(limit(mode, b)) << limit(mode, a),
            Prmt => permute(joined, byte_numbers(mode, c)),
            _ => unreachable!("the other operations are arithmetic"),
        };
        [value & ty.mask(), 0]
    }
}

/// The nibbles that the operand `c` of `prmt` stands for.
fn byte_numbers(mode: Option<BitMode>, c: u64) -> u16 {
    let patterns = match mode {
        Some(BitMode::F4e) => [0x3210, 0x4321, 0x5432, 0x6543],
        Some(BitMode::B4e) => [0x5670, 0x6701, 0x7012, 0x0123],
        Some(BitMode::Rc8) => [0x0000, 0x1111, 0x2222, 0x3333],
        Some(BitMode::Ecl) => [0x3210, 0x3211, 0x3222, 0x3333],
        Some(BitMode::Ecr) => [0x0000, 0x1110, 0x2210, 0x3210],
        Some(BitMode::Rc16) => [0x1010, 0x3232, 0x1010, 0x3232],
        _ => return c as u16,
    };
    patterns[c as usize % 4]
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
