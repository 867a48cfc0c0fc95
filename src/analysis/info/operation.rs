//! The integer instructions that analyses reason about.
//!
//! Beyond what an [`Expr`](crate::ir::Expr) is, they may read special registers, addresses and wider registers, and
//! have two results: an analysis has to see through what a rewrite can leave alone.

use self::Operator::Basic;
use crate::Context;
use crate::ir::{InstDef, Slot, Value};
use crate::isa::BasicOp::{Add, Compare, Copy, MulHi};
use crate::isa::{
    AddressKind, BasicOp, CompareKind, Comparison, IntKind, Logic, OpcodeDef, Part, ScalarType, Semantics,
    Shape, Sign, SpecialReg,
};

#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    /// `MulHi` with a third operand is `mad.hi`. A second result of `Compare` has the comparison negated.
    Basic(BasicOp),
    ExtractBits,
    /// `popc` or `clz`
    CountBits,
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
    /// How a `setp` combines its third operand.
    pub combine: Option<Logic>,
    pub sources: [Option<Source<V>>; 3],
    pub results: [Option<V>; 2],
}

impl Operation {
    /// The operand at `index`, if it is a plain value.
    pub fn value(&self, index: usize) -> Option<Value> {
        if let Source::Value(value) = self.sources[index]? { Some(value) } else { None }
    }

    /// The value that it is a `mov` of.
    pub fn copied(&self) -> Option<Value> {
        self.value(0).filter(|_| self.operator == Basic(Copy))
    }

    /// How the first two operands of a `setp` compare, if that follows from its `result` being `holds`.
    pub fn implied_comparison(&self, result: Value, holds: bool) -> Option<Comparison> {
        let Basic(Compare(comparison)) = self.operator else { return None };
        let is_implied = self.combine.is_none_or(|logic| logic == if holds { Logic::And } else { Logic::Or });
        is_implied.then(|| comparison.negated_unless(holds == (self.results[0] == Some(result))))
    }
}

impl Operation<u8> {
    /// `None` for all that is not plain integer arithmetic: saturating, packed, carrying or floating-point forms.
    pub fn decode(cx: &Context, inst: &InstDef) -> Option<Self> {
        let (mut operator, ty, combine) = operator_of(&cx[inst.opcode()]).filter(|_| !inst.is_opaque())?;
        let (bits, is_signed) = (ty.bits(), ty.is_signed());
        let mut operation =
            Self { operator, bits, is_signed, combine, sources: [None; 3], results: [None; 2] };
        if operator == Operator::Load {
            return Some(operation);
        }

        let (written, mut read) = inst.operands().split_first()?;
        match (operator, written, read) {
            (Basic(Copy), Shape::Term(_), [Shape::Vector(halves)]) if halves.len() == 2 => {
                (operator, read) = (Operator::Pack, halves);
            }
            (Basic(Copy), Shape::Vector(halves), _) if halves.len() == 2 => operator = Operator::Unpack,
            (_, Shape::Term(_), _) | (Basic(Compare(_)), Shape::Pair(_), _) => {}
            _ => return None,
        }
        for (result, shape) in operation.results.iter_mut().zip(written.lanes()) {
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
                (Some(Slot::Input(input)), Basic(Copy)) => {
                    (operator, operation.sources[1]) = (Basic(Add), Some(Source::Value(input as u8)));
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
        let sources = self.sources.map(|source| source.map(bind));
        let results = self.results.map(|result| result.map(|index| outputs[usize::from(index)]));
        let Self { operator, bits, is_signed, combine, .. } = *self;
        Operation { operator, bits, is_signed, combine, sources, results }
    }
}

fn operator_of(opcode: &OpcodeDef) -> Option<(Operator, ScalarType, Option<Logic>)> {
    if let Some((op, ty)) = opcode.basic_op() {
        return Some((Basic(op), ty, None));
    }
    let mut combine = None;
    let (operator, ty) = match opcode.semantics() {
        Semantics::Int(op) => match (op.kind, op.part) {
            (IntKind::Bfe, _) => (Operator::ExtractBits, op.ty),
            (IntKind::Popc | IntKind::Clz, _) => (Operator::CountBits, op.ty),
            (IntKind::Mad, Some(Part::Hi)) if !op.saturates && !op.writes_carry => (Basic(MulHi), op.ty),
            _ => return None,
        },
        Semantics::Address(op) if op.kind != AddressKind::Pointer => (Operator::ConvertAddress, op.ty?),
        Semantics::Access(op) if op.is_load() => (Operator::Load, op.ty),
        Semantics::Compare(op) if op.kind == CompareKind::Setp => {
            combine = op.combine;
            (Basic(Compare(op.condition.comparison()?)), op.ty)
        }
        _ => return None,
    };
    Some((operator, ty.scalar().filter(|ty| !ty.is_float() && ty.bits() <= 64)?, combine))
}
