//! What an instruction says about memory, apart from its values: the addresses that it takes, and the data that it moves.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Context;
use crate::ir::{At, Inst, InstDef, Node, Op, Slot, Value};
use crate::isa::{
    AccessKind, AccessOp, AddressSpace, Effects, OpcodeDef, OtherKind, ScalarType, Semantics, Shape,
    StateSpace,
};

/// One operand in brackets.
#[derive(Copy, Clone, Debug)]
pub(crate) struct AddressOperand {
    /// Its index among all operands.
    pub index: u8,
    /// The input that is the address; `None` for a texture, a tensor or a register that is no value.
    pub input: Option<usize>,
    /// The input that is added to it.
    pub offset: Option<usize>,
    /// `array[index]`, whose offset is not followed.
    pub is_indexed: bool,
    /// `None` if it is generic, or if the modifiers do not say.
    pub space: Option<StateSpace>,
    pub size_bytes: Option<u32>,
    pub reads: bool,
    pub writes: bool,
}

/// The registers of an `ld` or an `st` that orders nothing.
#[derive(Clone, Debug)]
pub(crate) struct Data {
    pub ty: ScalarType,
    /// Inputs, outputs or sinks, at rising addresses.
    pub lanes: SmallVec<[Slot; 4]>,
    /// Whether it says how to cache.
    pub has_hints: bool,
}

impl Data {
    pub fn lane_bytes(&self) -> u32 {
        self.ty.bits() / 8
    }

    /// The value of each lane that has one, with its distance from the address.
    pub fn values(&self, node: At<'_, Node>) -> impl Iterator<Item = (i64, Value)> {
        (0..).zip(&self.lanes).filter_map(move |(index, lane)| {
            let value = match *lane {
                Slot::Input(input) => node.inputs()[input],
                Slot::Output(output) => node.outputs()[output],
                _ => return None,
            };
            Some((index * i64::from(self.lane_bytes()), value))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryOperands {
    pub addresses: SmallVec<[AddressOperand; 1]>,
    pub data: Option<Data>,
}

/// The operands of each instruction of a function that has an address, read once for all nodes that share it.
#[derive(Clone, Debug, Default)]
pub(super) struct Decoded(FxHashMap<Inst, MemoryOperands>);

impl Decoded {
    pub fn add(&mut self, cx: &Context, node: At<'_, Node>) {
        if let Op::Inst(inst) = node.op()
            && !cx[inst].is_opaque()
            && cx[inst].effects().intersects(Effects::READS_MEMORY | Effects::WRITES_MEMORY)
        {
            self.0.entry(inst).or_insert_with(|| decode(&cx[cx[inst].opcode()], &cx[inst]));
        }
    }

    pub fn get(&self, node: At<'_, Node>) -> Option<&MemoryOperands> {
        if let Op::Inst(inst) = node.op() { self.0.get(&inst) } else { None }
    }
}

fn decode(opcode: &OpcodeDef, def: &InstDef) -> MemoryOperands {
    let semantics = opcode.semantics();
    let access = if let Semantics::Access(op) = semantics { Some(op) } else { None };
    let (kind, size_bytes) = access.map(|op| (op.kind, op.size_bytes())).unzip();
    let is_reduction = matches!(semantics, Semantics::Bulk(op) if op.update.is_some())
        || semantics == Semantics::Other(OtherKind::BulkReduce);
    let is_copy = is_reduction
        || matches!(semantics, Semantics::Copy(_) | Semantics::Bulk(_))
        || matches!(semantics, Semantics::Other(OtherKind::BulkCopy | OtherKind::BulkPrefetch));
    let in_brackets =
        |(_, shape): &(u8, &Shape<Slot>)| matches!(shape, Shape::Address(_) | Shape::Element(_));
    let bracketed = (0..).zip(def.operands()).filter(in_brackets);
    let is_alone = bracketed.clone().count() == 1;
    let describe = |(nth, (index, shape)): (usize, (u8, &Shape<Slot>))| {
        let is_indexed = matches!(shape, Shape::Element(_));
        let term = match shape.parts() {
            [Shape::Term(term)] => Some(term),
            [Shape::Term(array), _] if is_indexed => Some(array),
            _ => None,
        };
        // A copy goes from its second address to its first, and names their spaces in that order.
        let (is_destination, is_source) = (is_copy && !is_alone && nth == 0, is_copy && nth == 1);
        let space = access
            .map_or_else(|| opcode.address_spaces().nth(nth), |op| op.space)
            .map(AddressSpace::state_space);
        AddressOperand {
            index,
            input: term.and_then(|term| term.leaf.as_input()),
            offset: term.and_then(|term| term.offset?.as_input()),
            is_indexed,
            space: space.filter(|_| size_bytes.is_some() || is_destination || is_source || is_alone),
            size_bytes,
            reads: def.effects().contains(Effects::READS_MEMORY)
                && kind != Some(AccessKind::Store)
                && (!is_destination || is_reduction),
            writes: def.effects().contains(Effects::WRITES_MEMORY)
                && !is_source
                && kind != Some(AccessKind::Load),
        }
    };
    MemoryOperands {
        addresses: bracketed.enumerate().map(describe).collect(),
        data: access.and_then(|op| data(op, def)),
    }
}

fn data(op: AccessOp, def: &InstDef) -> Option<Data> {
    let operand = match (op.kind, def.effects()) {
        (AccessKind::Load, Effects::READS_MEMORY) => def.operands().first()?,
        (AccessKind::Store, Effects::WRITES_MEMORY) => def.operands().get(1)?,
        _ => return None,
    };
    let plain = AccessOp {
        lanes: op.lanes,
        non_coherent: op.non_coherent,
        ..AccessOp::new(op.kind, op.space, op.ty)
    };
    let is_value = |slot: &Slot| matches!(slot, Slot::Input(_) | Slot::Output(_) | Slot::Sink);
    let lanes = operand.lanes().iter().map(|lane| lane.as_plain().copied().filter(is_value));
    let lanes =
        lanes.collect::<Option<SmallVec<_>>>().filter(|found| found.len() == usize::from(op.lanes))?;
    Some(Data { ty: op.ty.scalar()?, lanes, has_hints: op != plain })
}
