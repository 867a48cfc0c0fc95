//! Infers what kind of number a parameter that is declared as bits holds, from what the kernel does with it.
//!
//! Its value is followed through copies, control flow, stack slots and calls. Arithmetic on it decides. Failing that,
//! the types of the loads, stores and moves that carry it do.

use rustc_hash::{FxHashMap, FxHashSet};

use super::DataType;
use crate::ir::{At, Func, FuncBody, Node, Use, Uses, Value, Var};
use crate::isa::{AccessKind, BasicOp, Encoding, InstType, ScalarType, Semantics};
use crate::{Context, Module};

/// A parameter, with the code that uses it.
#[derive(Copy, Clone)]
pub(crate) struct KernelParam<'a> {
    pub module: &'a Module,
    pub kernel: Func,
    pub param: Var,
}

/// How a kernel reads the bits of a parameter.
#[derive(Copy, Clone, PartialEq)]
pub(super) enum Reading {
    Unused,
    Integer,
    /// Only loaded, moved and stored, with an integer type. Compilers copy floats that way too.
    CopiedAsInteger,
    Float(DataType),
    /// In several ways, or in none that tells.
    Unknown,
}

impl Reading {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unused, one) | (one, Self::Unused) => one,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }

    /// What an operand of this type says; `Unused` if it says nothing.
    fn of_type(ty: ScalarType) -> Self {
        match ty {
            ScalarType::F16 => Self::Float(DataType::F16),
            ScalarType::F32 => Self::Float(DataType::F32),
            ScalarType::F64 => Self::Float(DataType::F64),
            ScalarType::F16x2 => Self::Unknown,
            _ if ty.is_bits() => Self::Unused,
            _ => Self::Integer,
        }
    }
}

/// What a load or a store has between its brackets: a variable or else a value, and an offset.
type Cell = (Result<Var, Value>, i64);

#[derive(Copy, Clone, PartialEq, Eq, Hash)]
enum Holder {
    Value(Value),
    Memory(Cell),
}

struct Tracer<'a> {
    module: &'a Module,
    bits: u32,
    waiting: Vec<(Func, Holder)>,
    by_arithmetic: Reading,
    by_transfers: Reading,
    is_used: bool,
}

impl KernelParam<'_> {
    pub(super) fn reading(self, bits: u32) -> Reading {
        let Self { module, kernel, param } = self;
        let waiting = vec![(kernel, Holder::Memory((Ok(param), 0)))];
        let (by_arithmetic, by_transfers) = (Reading::Unused, Reading::Unused);
        let mut tracer = Tracer { module, bits, waiting, by_arithmetic, by_transfers, is_used: false };
        let (mut seen, mut indices) = (FxHashSet::default(), FxHashMap::default());
        while let Some((func, holder)) = tracer.waiting.pop() {
            let Some(body) = module.func(func).body().filter(|_| seen.insert((func, holder))) else {
                continue;
            };
            let index = indices.entry(func).or_insert_with(|| Readers::of(module.cx(), body));
            tracer.follow(func, body, index, holder);
        }
        match (tracer.by_arithmetic, tracer.by_transfers) {
            _ if !tracer.is_used => Reading::Unused,
            (Reading::Unused, Reading::Unused) => Reading::Unknown,
            (Reading::Unused, Reading::Integer) => Reading::CopiedAsInteger,
            (Reading::Unused, reading) | (reading, _) => reading,
        }
    }
}

/// Who reads each value and each cell of one function.
struct Readers {
    uses: Uses,
    loads: FxHashMap<Cell, Vec<Node>>,
    /// The nodes other than loads and stores that name each variable.
    mentions: FxHashMap<Var, Vec<Node>>,
}

impl Readers {
    fn of(cx: &Context, body: &FuncBody) -> Self {
        let mut readers =
            Self { uses: Uses::of(body), loads: FxHashMap::default(), mentions: FxHashMap::default() };
        for node in body.nodes() {
            match cell(cx, body, node) {
                Some(_) if node.outputs().is_empty() => {}
                Some(cell) => readers.loads.entry(cell).or_default().push(node.handle()),
                None => (node.inputs().iter().filter_map(|&input| body.at(input).as_var(cx)))
                    .for_each(|var| readers.mentions.entry(var).or_default().push(node.handle())),
            }
        }
        readers
    }
}

fn cell(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> Option<Cell> {
    let (base, offset) = node.address(cx)?;
    Some((body.at(base).as_var(cx).ok_or(base), offset))
}

impl Tracer<'_> {
    fn follow(&mut self, func: Func, body: &FuncBody, readers: &Readers, holder: Holder) {
        match holder {
            Holder::Value(value) => {
                for &place in readers.uses.get(value) {
                    match (body.destination(place), place) {
                        (Some(copy), _) => self.waiting.push((func, Holder::Value(copy))),
                        (None, Use::NodeInput(node, index)) => self.operand(func, body, body.at(node), index),
                        (None, _) => self.is_used = true,
                    }
                }
            }
            Holder::Memory(cell @ (base, _)) => {
                for &load in readers.loads.get(&cell).into_iter().flatten() {
                    self.transfer(func, body, body.at(load));
                }
                for &node in base.ok().and_then(|var| readers.mentions.get(&var)).into_iter().flatten() {
                    self.pass_slot(body, body.at(node), cell);
                }
            }
        }
    }

    /// Goes on with the parameter of the callee that a slot is passed for.
    fn pass_slot(&mut self, body: &FuncBody, node: At<'_, Node>, (slot, offset): Cell) {
        let cx = self.module.cx();
        self.is_used = true;
        self.waiting.extend(node.call(cx).and_then(|call| {
            let position = call.args().position(|arg| body.at(arg).as_var(cx) == slot.ok())?;
            let callee = call.direct_callee()?;
            let (param, _) = self.module.func(callee).params().nth(position)?;
            Some((callee, Holder::Memory((Ok(param), offset))))
        }));
    }

    /// Notes the type of a node that only carries the value, and goes on with its result.
    fn transfer(&mut self, func: Func, body: &FuncBody, node: At<'_, Node>) {
        let ty = node.opcode(self.module.cx()).and_then(|opcode| opcode.types().last()?.scalar());
        let ty = ty.filter(|ty| ty.bits() == self.bits);
        self.by_transfers = self.by_transfers.join(ty.map_or(Reading::Unused, Reading::of_type));
        match *node.outputs() {
            [result] if body.at(result).ty().scalar_bits() >= Some(self.bits) => {
                self.waiting.push((func, Holder::Value(result)));
            }
            _ => self.is_used = true,
        }
    }

    fn operand(&mut self, func: Func, body: &FuncBody, node: At<'_, Node>, index: usize) {
        let (cx, value) = (self.module.cx(), node.inputs()[index]);
        let Some((def, opcode)) = node.inst(cx).zip(node.opcode(cx)).filter(|(def, _)| !def.is_opaque())
        else {
            return self.is_used = true;
        };
        let sign = 1 << (self.bits - 1);
        let minds_only_sign =
            |&input: &Value| body.at(input).as_bits(cx).is_some_and(|k| k == sign || k == sign - 1);
        let reading = match (opcode.basic_op().map(|(op, _)| op), cell(cx, body, node)) {
            (_, Some((Err(address), _))) if address == value => Reading::Integer,
            (_, Some(cell)) if matches!(opcode.semantics(), Semantics::Access(op) if op.kind == AccessKind::Store) =>
            {
                self.waiting.push((func, Holder::Memory(cell)));
                return self.transfer(func, body, node);
            }
            (Some(BasicOp::Copy | BasicOp::Choose), _) if def.is_plain => {
                return self.transfer(func, body, node);
            }
            // This is how compilers negate a float, or take its magnitude.
            (Some(BasicOp::And | BasicOp::Or | BasicOp::Xor), _)
                if node.inputs().iter().any(minds_only_sign) =>
            {
                return self.transfer(func, body, node);
            }
            (
                Some(BasicOp::And | BasicOp::Or | BasicOp::Xor | BasicOp::Not | BasicOp::Shl | BasicOp::Shr),
                _,
            ) => Reading::Integer,
            _ => match def.input_types.get(index) {
                // No register has the type `.bf16`.
                Some(ScalarType::B16) if opcode.types().any(|ty| ty == InstType::new(Encoding::Bf16, 1)) => {
                    Reading::Float(DataType::Bf16)
                }
                Some(ty) if ty.is_float() && ty.bits() != self.bits => Reading::Unknown,
                ty => ty.map_or(Reading::Unused, |&ty| Reading::of_type(ty)),
            },
        };
        (self.by_arithmetic, self.is_used) = (self.by_arithmetic.join(reading), true);
    }
}
