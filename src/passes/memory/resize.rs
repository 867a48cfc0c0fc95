//! Does in registers what loads and stores do to a register that is wider than their type.

use crate::ir::{Builder, Type, Value};
use crate::isa::{ScalarType, mask};

/// The register that stands for so many bytes of memory. A single byte has any bits above it.
pub(super) fn held_type(bytes: u32) -> Type {
    match bytes {
        1 | 2 => Type::B16,
        4 => Type::B32,
        8 => Type::B64,
        _ => ScalarType::B128.into(),
    }
}

/// Whether [`narrow`] and [`widen`] take a register of type `reg` in an access of type `ty`.
pub(super) fn is_resizable(ty: ScalarType, reg: Type) -> bool {
    let Type::Reg(reg) = reg else { return false };
    let is_integer = !ty.is_float() && !reg.scalar().is_float() && reg.bits() <= 64;
    reg.lanes() == 1 && (reg.bits() == ty.bits() || (is_integer && reg.bits() > ty.bits()))
}

/// The bytes that a store of `ty` takes from `value`, as a [`held_type`].
pub(super) fn narrow(b: &mut Builder<'_>, value: Value, ty: ScalarType) -> Value {
    let (cx, at, held) = (b.cx(), b.at(value), held_type(ty.bits() / 8));
    let (from, to) = (bits(at.ty()), bits(held));
    match at.as_bits(cx) {
        Some(constant) if to <= 64 => b.int(held, (constant & mask(ty.bits())).cast_signed()),
        // A name between brackets is more than its address.
        None if from == to && at.as_const(cx).is_some() => emit(b, &format!("mov.b{to}"), held, value),
        _ if from == to => value,
        _ => emit(b, &format!("cvt.u{to}.u{from}"), held, value),
    }
}

/// What a load of `ty` makes of the bytes `held` in a register of type `reg`.
pub(super) fn widen(b: &mut Builder<'_>, held: Value, ty: ScalarType, reg: Type) -> Value {
    let (from, to, sign) = (ty.bits(), bits(reg), if ty.is_signed() { 's' } else { 'u' });
    match (from, to) {
        (8, 8) => emit(b, "cvt.u8.u16", reg, held),
        _ if from == to => held,
        _ => emit(b, &format!("cvt.{sign}{to}.{sign}{from}"), reg, held),
    }
}

fn bits(ty: Type) -> u32 {
    ty.reg_type().map_or(0, |ty| ty.bits())
}

/// The result is untyped, so that it fits whatever `value` is.
fn emit(b: &mut Builder<'_>, opcode: &str, ty: Type, value: Value) -> Value {
    b.value(opcode, ty, [value]).expect("integers of all widths convert to each other")
}
