//! Types and numbers that are spelt differently and mean the same, as those of two compilers often are.
//!
//! The verdict sees only the meaning. For showing, the new version takes the spelling of the old.

use itertools::Itertools;

use super::selectors;
use crate::Context;
use crate::ir::{At, ConstDef, FuncBody, List, Node, Type, Value, VarDef, VarType};
use crate::isa::{
    AccessKind, AccessOp, BasicOp, ChooseOp, ElementType, InstType, MoveOp, Number, ScalarType, Semantics,
    mask,
};

/// What an instruction does, with plain bits for a type that gives only a width. `None` if it has no such type.
pub(super) fn untyped_meaning(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> Option<Semantics> {
    let untyped = |ty: InstType| ScalarType::with_bits(ty.bits()).map(InstType::from);
    Some(match node.semantics(cx)? {
        Semantics::Move(op) => Semantics::Move(MoveOp { ty: untyped(op.ty)?, ..op }),
        Semantics::Choose(op) => Semantics::Choose(ChooseOp { ty: untyped(op.ty)?, ..op }),
        Semantics::Access(op) if op.is_load() || op.kind == AccessKind::Store => {
            let made = node.outputs().iter().filter_map(|&output| body.at(output).ty().reg_type());
            let fills_registers = made.map(|ty| ty.bits()).sum::<u32>() == 8 * op.size_bytes();
            let extends_sign = op.is_load() && op.ty.is_signed() && !fills_registers;
            Semantics::Access(AccessOp { ty: untyped(op.ty).filter(|_| !extends_sign)?, ..op })
        }
        _ => {
            let (op, ty) = node.expr(cx).map(|expr| (expr.op(), expr.ty()))?;
            let ty = ty.with_sign(ty.is_signed() && op.minds_sign(ty));
            if let BasicOp::Convert(to) = op { BasicOp::Convert(to.with_sign(false)) } else { op }
                .semantics(ty)
        }
    })
}

/// The storage of a variable, with only the width of its elements.
pub(super) fn untyped_storage(ty: &VarType) -> VarType {
    let element = ty.element.data().map_or(ty.element, |data| ElementType::Data(data.untyped()));
    VarType { element, ..ty.clone() }
}

/// The bits that a number of an initialiser puts into an element, if the number is of that element's kind.
pub(super) fn initial_bits(element: ElementType, number: Number) -> Option<u64> {
    let ty = element.data()?.scalar();
    let integer = |bits: u64| (!ty.is_float() && ty.bits() <= 64).then(|| bits & mask(ty.bits()));
    match (number, ty) {
        (Number::Signed(int), _) => integer(int.cast_unsigned()),
        (Number::Unsigned(int), _) => integer(int),
        (Number::F32(bits), ScalarType::F32) => Some(bits.into()),
        (Number::F64(bits), ScalarType::F64) => Some(bits),
        (Number::F64(bits), ScalarType::F32) if !f64::from_bits(bits).is_nan() => {
            Some((f64::from_bits(bits) as f32).to_bits().into())
        }
        _ => None,
    }
}

/// Gives `new` the type of `old`, if that makes no difference.
pub(super) fn adopt_type(old: &VarType, new: &mut VarDef) {
    if new.initializer.is_none() && untyped_storage(old) == untyped_storage(&new.ty) {
        new.ty = old.clone();
    }
}

/// Gives each new node the spelling of its old partner, where that makes no difference: its opcode, its numbers and
/// the targets of its selectors. Paired joins must have one position.
pub(super) fn adopt([(old_cx, old), (new_cx, new)]: [(&Context, &mut FuncBody); 2], nodes: &[(Node, Node)]) {
    let mut targets = Vec::new();
    for (old_list, new_list) in paired_reads(old, new, nodes) {
        for (old_place, new_place) in old_list.range().zip(new_list.range()) {
            let (was, is) = (old.pool[old_place], new.pool[new_place]);
            targets.extend(selectors::target_of(old_cx, old, was).zip(selectors::target_of(new_cx, new, is)));
            if number(old_cx, old, was).is_some_and(|bits| Some(bits) == number(new_cx, new, is)) {
                let kind = old.at(was).as_const(old_cx).expect("a number is a constant").clone();
                let ty = new.at(is).ty();
                new.pool[new_place] = new.constant(new_cx, ConstDef::new(ty, kind));
            }
        }
    }
    let had_stale_promises = new.has_stale_promises;
    for &(was, is) in nodes {
        let bounds = selectors::bounds_of(old, was).zip(selectors::bounds_of(new, is));
        targets.extend(bounds.into_iter().flat_map(|(old, new)| old.into_iter().zip(new)));
        let Some((opcode, own)) = old.at(was).opcode(old_cx).zip(new.at(is).opcode(new_cx)) else { continue };
        let meanings = (untyped_meaning(old_cx, old, old.at(was)), untyped_meaning(new_cx, new, new.at(is)));
        if meanings.0 == meanings.1 && (meanings.0.is_some() || opcode.meaning_key() == own.meaning_key()) {
            let text_offset = new.nodes[is].text_offset;
            // It is refused only if the operands differ, and then the line does anyway.
            _ = new.set_opcode(new_cx, is, opcode);
            new.nodes[is].text_offset = text_offset;
        }
    }
    new.has_stale_promises = had_stale_promises;
    selectors::share_numbers([(old_cx, old), (new_cx, new)], targets.into_iter());
}

/// The type and the bits of a number in a register.
fn number(cx: &Context, body: &FuncBody, value: Value) -> Option<(Type, u64)> {
    let ty = body.at(value).ty();
    Some((ty, body.at(value).as_bits(cx)?)).filter(|_| ty != Type::Selector)
}

/// The inputs of paired nodes, and the outputs of their regions and of the functions.
fn paired_reads(old: &FuncBody, new: &FuncBody, nodes: &[(Node, Node)]) -> Vec<(List, List)> {
    let regions = nodes.iter().flat_map(|&(a, b)| old.at(a).region_handles().zip(new.at(b).region_handles()));
    let outputs = regions
        .chain([(old.root(), new.root())])
        .map(|(a, b)| (old.regions[a].outputs, new.regions[b].outputs));
    nodes.iter().map(|&(a, b)| (old.nodes[a].inputs, new.nodes[b].inputs)).chain(outputs).collect_vec()
}
