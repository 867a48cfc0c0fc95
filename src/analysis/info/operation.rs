//! The integer instructions that analyses reason about.
//!
//! Beyond what an [`Expr`](crate::ir::Expr) is, they may read special registers, addresses and wider registers, and
//! have two results: an analysis has to see through what a rewrite can leave alone.

use crate::Context;
use crate::ir::{InstDef, Slot, Value};
use crate::isa::{
    AddressKind, BasicOp, CompareKind, Comparison, IntKind, Logic, OpcodeDef, Part, ScalarType, Semantics,
    Shape, Sign, SpecialReg,
};

#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Copy,
    Add,
    Sub,
    /// With a third operand, which is added, it is `mad`.
    Mul(Part),
    Div,
    Rem,
    Neg,
    Abs,
    Min,
    Max,
    Logic(Logic),
    Not,
    Shl,
    Shr,
    ExtractBits,
    /// `popc` or `clz`
    CountBits,
    /// From the operation's type to this one.
    Convert(ScalarType),
    /// `selp`
    Choose,
    /// `setp`, with how it combines its third operand. A second result has the comparison negated.
    Compare(Comparison, Option<Logic>),
    /// `mov d, {low, high}`
    Pack,
    /// `mov {low, high}, a`
    Unpack,
    /// `cvta`
    ConvertAddress,
    /// A load, of which only the type is of interest: it is extended to fit its registers.
    Load,
}

/// An operand that is read. `V` is the index of an input until the operation is bound to a node.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source<V = Value> {
    Value(V),
    /// `!p`
    Not(V),
    /// A special register, and its lane or 0.
    Special(SpecialReg, u8),
}

impl Source {
    pub fn value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    /// The predicate that is read, and what it is when the operand is `holds`.
    pub fn predicate(self, holds: bool) -> Option<(Value, bool)> {
        match self {
            Self::Value(value) => Some((value, holds)),
            Self::Not(value) => Some((value, !holds)),
            Self::Special(..) => None,
        }
    }
}

#[derive(Copy, Clone, Debug)]
pub(crate) struct Operation<V = Value> {
    pub operator: Operator,
    /// The width of the type of its first operands.
    pub bits: u32,
    pub is_signed: bool,
    pub sources: [Option<Source<V>>; 3],
    pub results: [Option<V>; 2],
}

impl Operation {
    /// The operand at `index`, if it is a plain value.
    pub fn value(&self, index: usize) -> Option<Value> {
        self.sources[index]?.value()
    }
}

impl Operation<u8> {
    /// `None` for all that is not plain integer arithmetic: saturating, packed, carrying or floating-point forms.
    pub fn decode(cx: &Context, inst: &InstDef) -> Option<Self> {
        let (mut operator, ty) = operator_of(&cx[inst.opcode()]).filter(|_| !inst.is_opaque())?;
        let (bits, is_signed) = (ty.bits(), ty.is_signed());
        let mut operation = Self { operator, bits, is_signed, sources: [None; 3], results: [None; 2] };
        if operator == Operator::Load {
            return Some(operation);
        }

        let (written, mut read) = inst.operands().split_first()?;
        match (operator, written, read) {
            (Operator::Copy, Shape::Term(_), [Shape::Vector(halves)]) if halves.len() == 2 => {
                (operator, read) = (Operator::Pack, halves);
            }
            (Operator::Copy, Shape::Vector(halves), _) if halves.len() == 2 => operator = Operator::Unpack,
            (_, Shape::Term(_), _) | (Operator::Compare(..), Shape::Pair(_), _) => {}
            _ => return None,
        }
        let written =
            if written.parts().is_empty() { std::slice::from_ref(written) } else { written.parts() };
        for (result, shape) in operation.results.iter_mut().zip(written) {
            let Shape::Term(term) = shape else { return None };
            *result = match term.leaf {
                Slot::Output(index) => Some(index as u8),
                Slot::Sink => None,
                _ => return None,
            };
        }
        for (index, shape) in read.iter().enumerate() {
            let Shape::Term(term) = shape else { return None };
            *operation.sources.get_mut(index)? = Some(match (term.leaf, term.sign, term.selector) {
                (Slot::Input(input), None, None) => Source::Value(input as u8),
                (Slot::Input(input), Some(Sign::Not), None) => Source::Not(input as u8),
                (Slot::Special(reg), None, Some(lane)) => Source::Special(reg, lane.lane()?),
                (Slot::Special(reg), None, None) if reg.ty().lanes() == 1 => Source::Special(reg, 0),
                _ => return None,
            });
            match (term.offset, operator) {
                (None, _) => {}
                (Some(Slot::Input(input)), Operator::Copy) => {
                    (operator, operation.sources[1]) = (Operator::Add, Some(Source::Value(input as u8)));
                }
                _ => return None,
            }
        }
        Some(Self { operator, ..operation })
    }

    /// The same operation on the values of a node.
    pub fn bind(&self, inputs: &[Value], outputs: &[Value]) -> Operation {
        let bind = |source| match source {
            Source::Value(index) => Source::Value(inputs[usize::from(index)]),
            Source::Not(index) => Source::Not(inputs[usize::from(index)]),
            Source::Special(reg, lane) => Source::Special(reg, lane),
        };
        Operation {
            operator: self.operator,
            bits: self.bits,
            is_signed: self.is_signed,
            sources: self.sources.map(|source| source.map(bind)),
            results: self.results.map(|result| result.map(|index| outputs[usize::from(index)])),
        }
    }
}

fn operator_of(opcode: &OpcodeDef) -> Option<(Operator, ScalarType)> {
    if let Some((op, ty)) = opcode.basic_op() {
        return Some((op.into(), ty));
    }
    let (operator, ty) = match opcode.semantics() {
        Semantics::Int(op) => match (op.kind, op.part) {
            (IntKind::Bfe, _) => (Operator::ExtractBits, op.ty),
            (IntKind::Popc | IntKind::Clz, _) => (Operator::CountBits, op.ty),
            (IntKind::Mad, Some(Part::Hi)) if !op.saturates && !op.writes_carry => {
                (Operator::Mul(Part::Hi), op.ty)
            }
            _ => return None,
        },
        Semantics::Address(op) if op.kind != AddressKind::Pointer => (Operator::ConvertAddress, op.ty?),
        Semantics::Access(op) if op.is_load() => (Operator::Load, op.ty),
        Semantics::Compare(op) if op.kind == CompareKind::Setp => {
            (Operator::Compare(op.condition.comparison()?, op.combine), op.ty)
        }
        _ => return None,
    };
    Some((operator, ty.scalar().filter(|ty| !ty.is_float() && ty.bits() <= 64)?))
}

impl From<BasicOp> for Operator {
    fn from(op: BasicOp) -> Self {
        match op {
            BasicOp::Copy => Self::Copy,
            BasicOp::Choose => Self::Choose,
            BasicOp::Add => Self::Add,
            BasicOp::Sub => Self::Sub,
            BasicOp::Neg => Self::Neg,
            BasicOp::Abs => Self::Abs,
            BasicOp::Min => Self::Min,
            BasicOp::Max => Self::Max,
            BasicOp::Mul | BasicOp::Mad => Self::Mul(Part::Lo),
            BasicOp::MulHi => Self::Mul(Part::Hi),
            BasicOp::MulWide | BasicOp::MadWide => Self::Mul(Part::Wide),
            BasicOp::Div => Self::Div,
            BasicOp::Rem => Self::Rem,
            BasicOp::And => Self::Logic(Logic::And),
            BasicOp::Or => Self::Logic(Logic::Or),
            BasicOp::Xor => Self::Logic(Logic::Xor),
            BasicOp::Not => Self::Not,
            BasicOp::Shl => Self::Shl,
            BasicOp::Shr => Self::Shr,
            BasicOp::Convert(to) => Self::Convert(to),
            BasicOp::Compare(comparison) => Self::Compare(comparison, None),
        }
    }
}
