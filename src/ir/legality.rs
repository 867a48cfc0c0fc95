//! Operand legality beyond the table: the inputs that it lets pass, but that ptxas may refuse or misread.
//!
//! The table has to take all that ptxas does, and ptxas is lax in one instruction where it is strict in the next.
//! Passes put any value in the place of another, so what they leave is held to the strict reading.

use smallvec::SmallVec;

use super::legalize::inputs_in;
use super::{InstDef, Slot};
use crate::isa::{
    AccessKind, Arg, InstType, MatrixKind::*, OpcodeDef, OtherKind, ScalarType, Semantics, Shape, Sign, Term,
    Usage,
};

type Inputs = SmallVec<[usize; 2]>;

/// The indices of the inputs that are safe only in a bit-size register. `usage` is the table's reading of `args`.
pub(super) fn risky_inputs(def: &InstDef, opcode: &OpcodeDef, args: &[Option<Arg>], usage: &Usage) -> Inputs {
    let mut found = Inputs::new();
    let semantics = opcode.semantics();
    let is_lax = match semantics {
        Semantics::Access(op) => op.kind == AccessKind::Store,
        _ => opcode.basic_op().is_some() || matches!(semantics, Semantics::Move(_)),
    };
    let matrix = if let Semantics::Matrix(op) = semantics { Some(op.kind) } else { None };
    for (slot, role) in def.slots().into_iter().zip(&usage.roles) {
        let Slot::Input(input) = slot else { continue };
        // A register that is untyped already stays as it is.
        let is_risky = match args[input] {
            Some(Arg::Reg(_))
                if matches!(semantics, Semantics::TensorMma(_) | Semantics::Other(OtherKind::TensorMma)) =>
            {
                true
            }
            Some(Arg::Reg(ty))
                if matches!(matrix, Some(Wmma | WmmaLoadA | WmmaLoadB | WmmaLoadC | WmmaStore)) =>
            {
                ty.scalar() != role.ty
            }
            Some(Arg::Reg(ty)) => {
                ty.scalar().is_float() != role.ty.is_float() && !(is_lax && role.ty.is_bits())
            }
            Some(Arg::Int(_)) if matrix == Some(Wmma) => true,
            // Where only its type tells a flag from a size, a literal is read as the size.
            Some(Arg::Int(_)) => def.input_types[input] == ScalarType::Pred && role.ty != ScalarType::Pred,
            _ => false,
        };
        found.extend(is_risky.then_some(input));
    }
    // ptxas would make its own copy of a literal, at a time when the last one may still be in use.
    let held = def.in_flight.iter().filter_map(|&(slot, _)| slot.as_input());
    found.extend(held.filter(|&input| is_number(args[input])));
    for operand in def.operands() {
        in_shape(operand, args, &mut found);
        if let Shape::Vector(lanes) = operand
            && let Some(element) = element_in_memory(opcode)
        {
            found.extend(inputs_in(lanes).into_iter().filter(|&input| match args[input] {
                // Where a float is involved, ptxas converts a wider lane instead of cutting it short.
                Some(Arg::Reg(ty)) => {
                    ty.bits() > element.bits() && (element.is_float() || ty.scalar().is_float())
                }
                // It crashes on an integer among floats, or refuses it.
                Some(Arg::Int(_)) => element.is_float(),
                _ => false,
            }));
        }
        // The coordinates of a texture mix integers and floats, and ptxas infers which from its literals.
        if matches!(semantics, Semantics::Texture(op) if op.samples()) {
            let coordinates = operand.parts().iter().flat_map(|part| inputs_in(part.parts()));
            found.extend(coordinates.filter(|&input| is_number(args[input])));
        }
    }
    // ptxas refuses a source size above that of the copy, and might take a cache policy for one.
    if let Semantics::Copy(_) = semantics
        && let [size, source_size, ..] = inputs_in(&def.operands()[2..])[..]
        && let (Some(Arg::Int(most)), Some(Arg::Int(bytes))) = (args[size], args[source_size])
        && (!(0..=most).contains(&bytes) || def.input_types[source_size].bits() == 64)
    {
        found.push(source_size);
    }
    found
}

/// The type of each lane that a store or a reduction takes to memory.
fn element_in_memory(opcode: &OpcodeDef) -> Option<InstType> {
    match opcode.semantics() {
        Semantics::Access(op) if !op.is_load() => Some(op.ty),
        Semantics::Remote(op) if op.is_multimem() => opcode.types().next(),
        _ => None,
    }
}

/// Adds the numbers that have a selector or a minus, and the lanes that are of another kind than their vector.
fn in_shape(shape: &Shape<Slot>, args: &[Option<Arg>], found: &mut Inputs) {
    match *shape {
        Shape::Term(Term { leaf: Slot::Input(input), selector, sign, .. }) => {
            let is_adorned = selector.is_some() || sign == Some(Sign::Minus);
            found.extend((is_adorned && is_number(args[input])).then_some(input));
        }
        Shape::Vector(_) => {
            let mut lanes = inputs_in(shape.parts());
            // A typed register decides before a literal does.
            lanes.sort_by_key(|&input| is_number(args[input]));
            let mut kinds = lanes.into_iter().filter_map(|input| Some((input, kind(args[input]?)?)));
            if let Some((_, first)) = kinds.next() {
                found.extend(kinds.filter(|&(_, kind)| kind != first).map(|(input, _)| input));
            }
        }
        _ => {}
    }
    shape.parts().iter().for_each(|part| in_shape(part, args, found));
}

/// Equal for the lanes that may stand in one vector; `None` for those that go with any.
fn kind(arg: Arg) -> Option<ScalarType> {
    match arg {
        Arg::Reg(ty) if ty.scalar().is_bits() => None,
        Arg::Reg(ty) if ty.scalar().is_float() => Some(ty.scalar()),
        Arg::Reg(_) | Arg::Int(_) => Some(ScalarType::S64),
        Arg::F32(_) => Some(ScalarType::F32),
        Arg::F64(_) => Some(ScalarType::F64),
        _ => None,
    }
}

fn is_number(arg: Option<Arg>) -> bool {
    matches!(arg, Some(Arg::Int(_) | Arg::F32(_) | Arg::F64(_)))
}
