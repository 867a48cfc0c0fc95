//! Where ptxas keeps each value: in registers of its own, in those of another value, or in none.

use crate::Context;
use crate::analysis::Conversion;
use crate::ir::{At, EntityMap, FuncBody, Node, Origin, Slot, Type, Value};
use crate::isa::{AddressKind, Arch, BasicOp, Semantics, Shape, SpecialReg, StateSpace};

/// How the threads of a warp come by a value.
#[derive(Copy, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Supply {
    /// A literal or a word of a constant bank, which instructions read in place or load again.
    Bank,
    /// Integer arithmetic on those and the block's index, which the uniform datapath does once for a warp.
    Uniform,
    #[default]
    Thread,
}

pub(super) struct Storage {
    owners: EntityMap<Value, Option<Value>>,
    registers: EntityMap<Value, u8>,
}

impl Storage {
    pub fn of(cx: &Context, arch: Arch, body: &FuncBody) -> Self {
        let has_uniform_registers = arch.number() >= 75;
        let mut storage =
            Self { owners: EntityMap::new(), registers: EntityMap::with_len(body.values.len()) };
        let mut supplies = EntityMap::<Value, Supply>::with_len(body.values.len());
        for (value, def) in body.values.iter() {
            match (def.origin, def.ty) {
                (Origin::Const(_) | Origin::Undef, _) => supplies[value] = Supply::Bank,
                (_, Type::Reg(ty)) if def.ty != Type::PRED => {
                    storage.registers[value] = ty.bits().div_ceil(32) as u8
                }
                _ => {}
            }
        }
        for node in body.nodes().filter(|node| node.opcode(cx).is_some()) {
            let supply = supply(cx, node, body, &supplies);
            for &output in node.outputs() {
                supplies[output] = supply;
                if supply == Supply::Bank || (supply == Supply::Uniform && has_uniform_registers) {
                    storage.registers[output] = 0;
                }
            }
            if supply == Supply::Thread && is_folded_into_users(cx, body, node) {
                storage.owners[node.outputs()[0]] = Some(storage.owner(node.inputs()[0]));
            }
        }
        storage
    }

    /// The value in whose registers it is.
    pub fn owner(&self, value: Value) -> Value {
        self.owners[value].unwrap_or(value)
    }

    pub fn registers(&self, value: Value) -> u32 {
        self.registers[self.owner(value)].into()
    }
}

fn supply(cx: &Context, node: At<'_, Node>, body: &FuncBody, supplies: &EntityMap<Value, Supply>) -> Supply {
    let (Some(def), Some(opcode)) = (node.inst(cx), node.opcode(cx)) else { return Supply::Thread };
    let of_inputs = node.inputs().iter().map(|&input| supplies[input]).max().unwrap_or(Supply::Bank);
    let may_be_kernel_param = |&address: &Value| match body.at(address).as_var(cx) {
        Some(var) => cx.var_facts(var).is_kernel_param,
        None => body.at(address).as_const(cx).is_none(),
    };
    match (opcode.semantics(), def.operands()) {
        (Semantics::Move(_), [_, Shape::Term(term)]) if let Slot::Special(reg) = term.leaf => match reg {
            SpecialReg::NTid | SpecialReg::NCtaId => Supply::Bank,
            SpecialReg::CtaId => Supply::Uniform,
            _ => Supply::Thread,
        },
        (Semantics::Move(_), _) => of_inputs,
        (Semantics::Address(op), _)
            if matches!(op.kind, AddressKind::FromGeneric | AddressKind::ToGeneric) =>
        {
            of_inputs
        }
        (Semantics::Access(op), _) if op.is_load() => match opcode.state_space() {
            Some(StateSpace::Const) => of_inputs,
            Some(StateSpace::Param) if node.inputs().first().is_some_and(may_be_kernel_param) => of_inputs,
            _ => Supply::Thread,
        },
        _ => match opcode.basic_op() {
            Some((BasicOp::Div | BasicOp::Rem, _)) | None => Supply::Thread,
            Some(_) => of_inputs.max(Supply::Uniform),
        },
    }
}

/// Whether its users read its first input instead: it copies that, or widens it as `IMAD.WIDE` does on the way.
fn is_folded_into_users(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> bool {
    let Some(expr) = node.expr(cx) else {
        return Conversion::of(cx, node).is_some_and(|conversion| conversion.space == StateSpace::Global);
    };
    match expr.op() {
        BasicOp::Copy => true,
        BasicOp::Convert(to) => to.bits() > expr.ty().bits(),
        BasicOp::MulWide => body.at(expr.args()[1]).as_const(cx).is_some(),
        _ => false,
    }
}
