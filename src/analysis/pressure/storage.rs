//! Where ptxas keeps each value: in registers of its own, in those of another value, or in none.

use crate::analysis::Conversion;
use crate::ir::{At, ConstKind, EntityMap, FuncBody, Node, Origin, Slot, Type, Value};
use crate::isa::{BasicOp, Shape, SpecialReg, StateSpace};
use crate::{Context, Module};

/// How the threads of a warp come by a value.
#[derive(Copy, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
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
    pub fn of(module: &Module, body: &FuncBody) -> Self {
        let (cx, has_uniform_registers) = (&**module.cx(), module.arch().number() >= 75);
        let mut storage =
            Self { owners: EntityMap::new(), registers: EntityMap::with_len(body.values.len()) };
        let mut sources = EntityMap::<Value, Source>::with_len(body.values.len());
        for (value, def) in body.values.iter() {
            match (def.origin, def.ty) {
                (Origin::Const(_) | Origin::Undef, _) => sources[value] = Source::Bank,
                (_, Type::Reg(ty)) if def.ty != Type::PRED => {
                    storage.registers[value] = ty.bits().div_ceil(32) as u8
                }
                _ => {}
            }
        }
        for node in body.nodes().filter(|node| node.opcode(cx).is_some()) {
            let source = source(cx, node, body, &sources);
            for &output in node.outputs() {
                sources[output] = source;
                if source == Source::Bank || (source == Source::Uniform && has_uniform_registers) {
                    storage.registers[output] = 0;
                }
            }
            if source == Source::Thread && is_folded_into_users(cx, body, node) {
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

fn source(cx: &Context, node: At<'_, Node>, body: &FuncBody, sources: &EntityMap<Value, Source>) -> Source {
    let (Some(def), Some(opcode)) = (node.inst(cx), node.opcode(cx)) else { return Source::Thread };
    let of_inputs = node.inputs().iter().map(|&input| sources[input]).max().unwrap_or(Source::Bank);
    let is_kernel_param = |value: &Value| matches!(body.at(*value).as_const(cx), Some(&ConstKind::Var(var)) if cx.var_facts(var).is_kernel_param);
    match (opcode.name(), def.operands()) {
        ("mov", [_, Shape::Term(term)]) if let Slot::Special(reg) = term.leaf => match reg {
            SpecialReg::NTid | SpecialReg::NCtaId => Source::Bank,
            SpecialReg::CtaId => Source::Uniform,
            _ => Source::Thread,
        },
        ("mov" | "cvta", _) => of_inputs,
        ("ld", _) => match opcode.state_space() {
            Some(StateSpace::Const) => of_inputs,
            Some(StateSpace::Param)
                if node.inputs().first().is_some_and(|address| {
                    is_kernel_param(address) || body.at(*address).as_const(cx).is_none()
                }) =>
            {
                of_inputs
            }
            _ => Source::Thread,
        },
        _ => match opcode.basic_op() {
            Some((BasicOp::Div | BasicOp::Rem, _)) | None => Source::Thread,
            Some(_) => of_inputs.max(Source::Uniform),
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
