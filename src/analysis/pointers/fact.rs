//! What is known of one value as an address, and what each instruction makes of that.

use super::{Bases, Offset, Pointer};
use crate::Context;
use crate::analysis::dataflow::Lattice;
use crate::ir::{At, Expr, Node, Slot};
use crate::isa::{AddressKind, AddressSpace, BasicOp, Semantics, Shape, StateSpace};

/// Masks with no more bits than this round an address or take its remainder, and do not lead to another object.
const MASK_BITS: u32 = 12;
/// A 64-bit number that is shifted down by this much has too few bits left to be a generic address.
const SPARE_BITS: i64 = 24;

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) struct Fact {
    pub kind: Kind,
    /// From the base if there is one, and otherwise of the value itself.
    pub offset: Offset,
    pub caveats: Caveats,
}

bitflags::bitflags! {
    /// Why an address may be elsewhere than its base and its space suggest.
    #[derive(Copy, Clone, Debug, PartialEq, Eq)]
    pub(super) struct Caveats: u8 {
        /// A number has been added since a `cvta` or a declaration put it in its space.
        const DISPLACED = 1 << 0;
        /// It comes from a kernel's parameter that names no space, which is only presumed to be a global pointer.
        const PRESUMED = 1 << 1;
        /// It has a term of 64 bits from outside the function. That may be the real address, and the base a size.
        const WIDE_TERM = 1 << 2;
    }
}

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Undefined, or not reached yet.
    Nothing,
    /// Adding it to an address gives another distance from the same base.
    Number,
    /// 64 bits from outside, which may be a number or an address.
    Foreign,
    Address(Address),
    /// Computed from addresses, so that even a multiple of it may be the way from one base to another.
    Mixed,
}

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) struct Address {
    /// An index into [`Bases`].
    pub base: Option<u32>,
    /// That of the base, or 0 without one.
    pub align_bits: u32,
    pub space: StateSpace,
    pub is_generic: bool,
}

/// A `cvta`.
#[derive(Copy, Clone, Debug)]
pub(crate) struct Conversion {
    pub space: StateSpace,
    pub makes_generic: bool,
}

impl Conversion {
    /// Its first input is the address, and any second one an offset. The window of a cluster is not followed.
    pub fn of(cx: &Context, node: At<'_, Node>) -> Option<Self> {
        let Semantics::Address(op) = node.opcode(cx)?.semantics() else { return None };
        let makes_generic = op.kind == AddressKind::ToGeneric;
        let is_followed =
            (makes_generic || op.kind == AddressKind::FromGeneric) && op.space != AddressSpace::ClusterShared;
        (is_followed && is_displaced_copy(cx, node))
            .then_some(Self { space: op.space.state_space(), makes_generic })
    }
}

/// Whether the operands are `d, a` or `d, a+offset`.
pub(super) fn is_displaced_copy(cx: &Context, node: At<'_, Node>) -> bool {
    node.inst(cx).is_some_and(|def| match def.operands() {
        [Shape::Term(to), Shape::Term(from)] => {
            (to.leaf, from.leaf, from.sign, from.selector) == (Slot::Output(0), Slot::Input(0), None, None)
        }
        _ => false,
    })
}

impl Default for Fact {
    fn default() -> Self {
        Self::any(Kind::Nothing)
    }
}

impl Lattice for Fact {
    fn join(&self, &other: &Self) -> Self {
        let caveats = self.caveats | other.caveats;
        let kind = match (self.kind, other.kind) {
            (Kind::Nothing, _) => return other,
            (_, Kind::Nothing) => return *self,
            (a, b) if a == b => return Self { kind: a, offset: self.offset.join(other.offset), caveats },
            (Kind::Address(a), Kind::Address(b)) if (a.space, a.is_generic) == (b.space, b.is_generic) => {
                Kind::Address(Address { base: None, align_bits: 0, ..a })
            }
            _ if self.is_derived() || other.is_derived() => Kind::Mixed,
            _ => Kind::Foreign,
        };
        Self { kind, offset: self.absolute().join(other.absolute()), caveats }
    }
}

impl Fact {
    pub const fn any(kind: Kind) -> Self {
        Self { kind, offset: Offset::ANY, caveats: Caveats::empty() }
    }

    pub fn number(offset: Offset) -> Self {
        Self { offset, ..Self::any(Kind::Number) }
    }

    /// A number that may have enough bits to be an address.
    pub fn wide_number() -> Self {
        Self { caveats: Caveats::WIDE_TERM, ..Self::any(Kind::Number) }
    }

    fn wide_term(self) -> Caveats {
        if self.kind == Kind::Foreign { Caveats::WIDE_TERM } else { self.caveats & Caveats::WIDE_TERM }
    }

    pub fn base(self) -> Option<u32> {
        if let Kind::Address(address) = self.kind { address.base } else { None }
    }

    pub fn is_derived(self) -> bool {
        matches!(self.kind, Kind::Address(_) | Kind::Mixed)
    }

    /// What is known of the bits of the value itself.
    fn absolute(self) -> Offset {
        self.base_align_bits().map_or(self.offset, |bits| self.offset.within(bits))
    }

    fn base_align_bits(self) -> Option<u32> {
        if let Kind::Address(address) = self.kind { address.base.and(Some(address.align_bits)) } else { None }
    }

    /// As it is in a register of so many bits.
    pub fn wrapped(self, bits: u32) -> Self {
        Self { offset: self.offset.wrapped(bits), ..self }
    }

    pub fn pointer(self, bases: &Bases) -> Pointer {
        let address = if let Kind::Address(address) = self.kind { Some(address) } else { None };
        let base = self.base().and_then(|base| bases.get_index(base as usize));
        // PTX does not say where variables lie, so only an offset that is computed from the base's address can lead out.
        let stays_in_base = base.is_some_and(|(_, def)| def.is_hidden || self.offset.as_constant().is_some());
        Pointer {
            base: base.map(|(&base, _)| base),
            space: address.map(|address| address.space),
            is_space_proved: !self.caveats.contains(Caveats::PRESUMED)
                && (stays_in_base || !self.caveats.contains(Caveats::DISPLACED)),
            stays_in_base,
            has_wide_term: self.caveats.contains(Caveats::WIDE_TERM),
            is_generic: address.is_none_or(|address| address.is_generic),
            offset: self.offset,
            align_bits: self.absolute().zero_bits(),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        let kind = match (self.kind, other.kind) {
            (Kind::Nothing | Kind::Number, Kind::Nothing | Kind::Number) => Kind::Number,
            (kind, Kind::Number | Kind::Nothing) | (Kind::Number | Kind::Nothing, kind) => kind,
            (Kind::Foreign, Kind::Foreign) => Kind::Foreign,
            _ => return Self::any(Kind::Mixed),
        };
        let caveats = match [self, other].into_iter().find(|term| matches!(term.kind, Kind::Address(_))) {
            // What is known to be a pointer is the base of the sum, however wide the other term.
            Some(address) if !address.caveats.contains(Caveats::PRESUMED) => address.caveats,
            _ => self.caveats | other.caveats,
        };
        Self { kind, offset: self.offset.plus(other.offset), caveats: caveats | Caveats::DISPLACED }
    }

    fn minus(self, other: Self) -> Self {
        let negated = Self { offset: other.offset.negated(), ..other };
        match other.base() {
            Some(_) if self.kind == other.kind => Self::number(self.offset.plus(negated.offset)),
            _ if other.is_derived() => Self::any(Kind::Mixed),
            _ => self.plus(negated),
        }
    }

    fn times(self, other: Self) -> Self {
        if self.is_derived() || other.is_derived() {
            return Self::any(Kind::Mixed);
        }
        let offset = self.offset.times(other.offset);
        // It may be the high half of an address that is put together from pieces.
        let is_high_half = offset.zero_bits() >= 32 && offset.as_constant().is_none();
        let kind = if is_high_half { Kind::Foreign } else { Kind::Number };
        Self { kind, offset, caveats: self.wide_term() | other.wide_term() }
    }

    fn extended(self, bits: u32, is_signed: bool) -> Self {
        let keeps_sign = is_signed || self.base().is_some();
        Self {
            offset: if keeps_sign { self.offset.wrapped(bits) } else { self.offset.zero_extended(bits) },
            ..self
        }
    }

    /// What no rule covers.
    pub fn computed(inputs: impl IntoIterator<Item = Self>, otherwise: Kind) -> Self {
        inputs.into_iter().fold(Self::any(otherwise), |fact, input| {
            let kind = match input.kind {
                Kind::Address(_) | Kind::Mixed => Kind::Mixed,
                Kind::Foreign if fact.kind == Kind::Number => Kind::Foreign,
                _ => fact.kind,
            };
            Self { kind, caveats: fact.caveats | input.wide_term(), ..fact }
        })
    }

    fn constant(self) -> Option<i64> {
        self.offset.as_constant().filter(|_| self.kind == Kind::Number)
    }

    fn and(self, other: Self) -> Self {
        let (Kind::Address(address), Some(mask)) = (self.kind, other.constant()) else {
            let offset = self.absolute().and(other.absolute());
            return Self { offset, ..Self::computed([self, other], Kind::Number) };
        };
        let align_bits = address.align_bits;
        // Within a small window, a few low bits can be all of an address.
        let remainder_bits = if address.space == StateSpace::Global { MASK_BITS } else { align_bits };
        let fits = |mask: i64, bits: u32| mask.cast_unsigned() >> bits == 0;
        if fits(mask, remainder_bits) {
            Self::number(self.absolute().and(other.offset))
        } else if fits(!mask, align_bits) || (fits(!mask, MASK_BITS) && address.base.is_none()) {
            Self { offset: self.offset.and(other.offset), ..self }
        } else if fits(!mask, MASK_BITS) {
            Self { offset: self.offset.and(other.offset).within(align_bits), ..self }
        } else {
            Self::any(Kind::Mixed)
        }
    }

    /// Compilers add to an aligned address with `or`.
    fn or(self, other: Self) -> Self {
        match self.base_align_bits().zip(other.constant()) {
            Some((bits, low)) if low.cast_unsigned() >> bits == 0 => {
                Self { offset: self.offset.or(other.offset), ..self }
            }
            _ => {
                let offset = self.absolute().or(other.absolute());
                Self { offset, ..Self::computed([self, other], Kind::Number) }
            }
        }
    }

    pub fn converted(self, conversion: Conversion) -> Self {
        let Conversion { space, makes_generic } = conversion;
        let to = Address { base: None, align_bits: 0, space, is_generic: makes_generic };
        match self.kind {
            // The result is undefined unless the address is in that space.
            Kind::Address(from) if from.is_in(space, !makes_generic) => Self {
                kind: Kind::Address(Address { is_generic: makes_generic, ..from }),
                caveats: self.wide_term(),
                ..self
            },
            // It may be in the shared memory of another block of the cluster.
            _ if space == StateSpace::Shared && makes_generic => Self::any(Kind::Mixed),
            _ => Self::any(Kind::Address(to)),
        }
    }

    /// The result of an instruction whose arguments are `args`, before it is cut to the width of its register.
    pub fn of_expr(expr: &Expr, args: &[Self]) -> Self {
        let bits = expr.ty().bits();
        let wide = |arg: Self| arg.extended(bits, expr.ty().is_signed());
        match (expr.op(), args) {
            (BasicOp::Copy, &[a]) => a,
            (BasicOp::Choose, &[a, b, _]) => a.join(&b),
            (BasicOp::Compare(_), _) => Self::any(Kind::Number),
            (BasicOp::Add, &[a, b]) => a.plus(b),
            (BasicOp::Sub, &[a, b]) => a.minus(b),
            (BasicOp::Mul, &[a, b]) => a.times(b),
            (BasicOp::MulWide, &[a, b]) => wide(a).times(wide(b)),
            (BasicOp::Mad, &[a, b, c]) => a.times(b).plus(c),
            (BasicOp::MadWide, &[a, b, c]) => wide(a).times(wide(b)).plus(c),
            (BasicOp::Shl, &[a, b]) if let Some(count @ 0..64) = b.constant() => {
                a.times(Self::number(Offset::exactly(1 << count)))
            }
            (BasicOp::Shr, &[a, b]) if a.kind == Kind::Foreign && b.constant() >= Some(SPARE_BITS) => {
                Self::any(Kind::Number)
            }
            // Multiplied again, it is a rounded address.
            (BasicOp::Shr | BasicOp::Div, &[a, _]) if a.kind == Kind::Foreign => Self::any(Kind::Mixed),
            (BasicOp::And, &[a, b] | &[b, a]) if b.constant().is_some() => a.and(b),
            (BasicOp::Or, &[a, b] | &[b, a]) if b.constant().is_some() => a.or(b),
            (BasicOp::And, &[a, b]) => a.and(b),
            (BasicOp::Or, &[a, b]) => a.or(b),
            (BasicOp::Convert(to), &[a]) => match a.kind {
                _ if bits == 64 && to.bits() == 64 => a,
                Kind::Address(address) if address.is_short() && bits.min(to.bits()) >= 32 => a,
                Kind::Address(_) | Kind::Mixed => Self::any(Kind::Mixed),
                _ => wide(Self::number(a.offset)),
            },
            _ => Self::computed(args.iter().copied(), Kind::Number),
        }
    }
}

impl Address {
    /// Whether it can be used as an address of this kind. Those of global memory are generic as they are.
    pub fn is_in(self, space: StateSpace, is_generic: bool) -> bool {
        self.space == space && (self.is_generic == is_generic || space == StateSpace::Global)
    }

    /// Whether it fits 32 bits.
    fn is_short(self) -> bool {
        !self.is_generic && self.space != StateSpace::Global
    }
}
