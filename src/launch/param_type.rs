//! Infers what kind of number a parameter that is declared as bits holds, from what the kernel does with it.
//!
//! Its value is followed through copies, shuffles, logic, control flow, stack slots and calls, and the arithmetic that it
//! reaches decides. The integer type of a load or a move tells nothing, since compilers copy floats that way too.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Assumption, DataType};
use crate::ir::{At, Func, FuncBody, Node, Slot, Use, Uses, Value, Var, VarDef};
use crate::isa::{AccessKind, BasicOp, Encoding, InstType, ScalarType, Semantics, WarpKind};
use crate::{Context, Module};

/// A parameter, with the code that uses it.
#[derive(Copy, Clone)]
pub(crate) struct KernelParam<'a> {
    pub module: &'a Module,
    pub kernel: Func,
    pub index: usize,
    /// Whether later launches will be held to its bits, so that they matter even if the kernel does not use them.
    pub is_compared: bool,
}

/// How a kernel reads the bits of a parameter.
#[derive(Copy, Clone, Default, PartialEq)]
pub(super) enum Reading {
    #[default]
    Unused,
    Integer,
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

/// A place that the parameter gets to.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
struct Trace {
    func: Func,
    holder: Holder,
    /// Whether logic, a shift or an extension has changed it on the way.
    is_altered: bool,
}

#[derive(Default)]
struct Evidence {
    by_arithmetic: Reading,
    /// By the float types of the loads, stores and moves that carry it.
    by_transfers: Reading,
    is_used: bool,
    /// Whether it gets to a use that cannot be followed.
    is_lost: bool,
}

struct Tracer<'a> {
    module: &'a Module,
    bits: u32,
    waiting: Vec<Trace>,
    found: Evidence,
}

impl<'a> KernelParam<'a> {
    pub(super) fn declaration(self) -> Option<(Var, &'a VarDef)> {
        self.module.func(self.kernel).params().nth(self.index)
    }

    pub(super) fn reading(self, param: Var, bits: u32) -> Reading {
        let Self { module, kernel, .. } = self;
        // A specialised kernel has lost its uses of the parameter, but has the type on record.
        for line in &module.func(kernel).assumptions {
            if let Some(Assumption::Scalar(known)) = Assumption::parse(line)
                && known.index == self.index
            {
                let ty = known.value.ty();
                return if ty.is_float() { Reading::Float(ty) } else { Reading::Integer };
            }
        }
        let waiting = vec![Trace { func: kernel, holder: Holder::Memory((Ok(param), 0)), is_altered: false }];
        let mut tracer = Tracer { module, bits, waiting, found: Evidence::default() };
        let (mut seen, mut readers) = (FxHashSet::default(), FxHashMap::default());
        while let Some(trace) = tracer.waiting.pop() {
            match module.func(trace.func).body() {
                Some(body) if seen.insert(trace) => {
                    let readers = readers.entry(trace.func).or_insert_with(|| Readers::of(module.cx(), body));
                    tracer.follow(body, readers, trace);
                }
                body => tracer.found.is_lost |= body.is_none(),
            }
        }
        let Evidence { by_arithmetic, by_transfers, is_used, is_lost } = tracer.found;
        match (by_arithmetic, by_transfers) {
            (Reading::Unused, _) if !is_used && !is_lost && !self.is_compared => Reading::Unused,
            (Reading::Unused, Reading::Float(ty)) if !is_lost => Reading::Float(ty),
            (Reading::Unused, _) => Reading::Unknown,
            _ => by_arithmetic.join(by_transfers),
        }
    }
}

/// Who reads each value and each cell of one function.
struct Readers {
    uses: Uses,
    loads: FxHashMap<Cell, Vec<(Node, Value)>>,
    /// The nodes other than loads and stores that name each variable.
    mentions: FxHashMap<Var, Vec<Node>>,
}

impl Readers {
    fn of(cx: &Context, body: &FuncBody) -> Self {
        let mut readers =
            Self { uses: Uses::of(body), loads: FxHashMap::default(), mentions: FxHashMap::default() };
        for node in body.nodes() {
            for (slot, cell) in lanes(cx, body, node) {
                if let Slot::Output(output) = slot {
                    readers.loads.entry(cell).or_default().push((node.handle(), node.outputs()[output]));
                }
            }
            let named = node.inputs().iter().filter_map(|&input| body.at(input).as_var(cx));
            for var in named.filter(|_| node.address(cx).is_none()) {
                readers.mentions.entry(var).or_default().push(node.handle());
            }
        }
        readers
    }
}

/// The registers that a load or a store moves, each with its cell.
fn lanes(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> Vec<(Slot, Cell)> {
    let (Some(access), Some(def), Some((base, offset))) = (node.access(cx), node.inst(cx), node.address(cx))
    else {
        return Vec::new();
    };
    let (base, lane_bytes) = (body.at(base).as_var(cx).ok_or(base), i64::from(access.ty.bits() / 8));
    let mut lanes = Vec::new();
    if access.is_load() || access.kind == AccessKind::Store {
        def.operands()[usize::from(!access.is_load())].for_each_leaf(&mut |&slot, _| {
            lanes.push((slot, (base, offset.wrapping_add(lanes.len() as i64 * lane_bytes))));
        });
    }
    lanes
}

impl Tracer<'_> {
    fn follow(&mut self, body: &FuncBody, readers: &Readers, trace: Trace) {
        match trace.holder {
            Holder::Value(value) => {
                for &place in readers.uses.get(value) {
                    match (body.destination(place), place) {
                        (Some(copy), _) => self.waiting.push(Trace { holder: Holder::Value(copy), ..trace }),
                        (None, Use::NodeInput(node, index)) => {
                            self.operand(body, body.at(node), index, trace)
                        }
                        (None, _) => self.found.is_lost = true,
                    }
                }
            }
            Holder::Memory(cell @ (base, _)) => {
                for &(load, value) in readers.loads.get(&cell).into_iter().flatten() {
                    self.transfer(body.at(load), Trace { holder: Holder::Value(value), ..trace });
                }
                for &node in base.ok().and_then(|var| readers.mentions.get(&var)).into_iter().flatten() {
                    let passed = self.callee_param(body, body.at(node), cell);
                    self.found.is_lost |= passed.is_none();
                    self.waiting.extend(passed.map(|(func, holder)| Trace { func, holder, ..trace }));
                }
            }
        }
    }

    /// The callee that a slot is passed to, and the cell there.
    fn callee_param(&self, body: &FuncBody, node: At<'_, Node>, cell: Cell) -> Option<(Func, Holder)> {
        let (cx, call) = (self.module.cx(), node.call(self.module.cx())?);
        let position = call.args().position(|arg| body.at(arg).as_var(cx) == cell.0.ok())?;
        let callee = call.direct_callee()?;
        Some((callee, Holder::Memory((Ok(self.module.func(callee).params().nth(position)?.0), cell.1))))
    }

    /// Notes the type of a node that only carries the value on to `next`.
    fn transfer(&mut self, node: At<'_, Node>, next: Trace) {
        let ty = node.opcode(self.module.cx()).and_then(|opcode| opcode.types().last()?.scalar());
        if let Some(ty) = ty.filter(|ty| ty.is_float() && ty.bits() == self.bits && !next.is_altered) {
            self.found.by_transfers = self.found.by_transfers.join(Reading::of_type(ty));
        }
        self.waiting.push(next);
    }

    fn operand(&mut self, body: &FuncBody, node: At<'_, Node>, index: usize, trace: Trace) {
        let cx = self.module.cx();
        let Some((def, opcode)) = node.inst(cx).zip(node.opcode(cx)).filter(|(def, _)| !def.is_opaque())
        else {
            return self.found.is_lost = true;
        };
        if let Some((_, cell)) =
            lanes(cx, body, node).into_iter().find(|&(slot, _)| slot == Slot::Input(index))
        {
            self.found.is_used = true;
            return self.transfer(node, Trace { holder: Holder::Memory(cell), ..trace });
        }
        // Compilers negate a float, or take its magnitude, with logic on its sign.
        let sign = 1 << (self.bits - 1);
        let is_sign = |&input: &Value| body.at(input).as_bits(cx).is_some_and(|k| k == sign || k == sign - 1);
        let alters = match (node.expr(cx).map(|expr| expr.op()), opcode.semantics()) {
            (Some(BasicOp::Copy | BasicOp::Choose), _) => Some(false),
            (_, Semantics::Warp(warp)) if warp.kind == WarpKind::Shuffle && index == 0 => Some(false),
            (Some(BasicOp::And | BasicOp::Or | BasicOp::Xor), _) => Some(!node.inputs().iter().any(is_sign)),
            (Some(BasicOp::Not | BasicOp::Shl | BasicOp::Shr), _) if index == 0 => Some(true),
            (Some(BasicOp::Convert(_)), _) if !def.input_types[0].is_signed() => Some(true),
            _ => None,
        };
        if let (Some(alters), Some(&result)) = (alters, node.outputs().first()) {
            let is_altered = trace.is_altered || alters;
            return self.transfer(node, Trace { holder: Holder::Value(result), is_altered, ..trace });
        }
        let is_address = node.address(cx).is_some_and(|(address, _)| address == node.inputs()[index]);
        let reading = match def.input_types.get(index) {
            _ if is_address || matches!(opcode.basic_op(), Some((BasicOp::Compare(_), _))) => {
                Reading::Integer
            }
            // No register has the type `.bf16`.
            Some(ScalarType::B16) if opcode.types().any(|ty| ty == InstType::new(Encoding::Bf16, 1)) => {
                Reading::Float(DataType::Bf16)
            }
            Some(ty) if ty.is_float() && ty.bits() != self.bits => Reading::Unknown,
            ty => ty.map_or(Reading::Unused, |&ty| Reading::of_type(ty)),
        };
        // Logic makes floats of integers as well as of floats.
        let is_unclear = trace.is_altered && matches!(reading, Reading::Float(_));
        self.found.by_arithmetic =
            self.found.by_arithmetic.join(if is_unclear { Reading::Unknown } else { reading });
        self.found.is_lost |= reading == Reading::Unused;
    }
}
