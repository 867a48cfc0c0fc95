//! One operand of a row of the instruction table.

use super::format::Format;
use super::requirement::Requirement;
use super::spelling::Spelling;
use super::{Access, AsyncGroup, ElementType, ScalarType, StateSpace};

/// What a [`Form`](super::Form) expects of one operand, and what it does with it.
#[derive(Copy, Clone, Debug)]
pub struct OperandForm {
    pub(super) name: &'static str,
    pub(super) access: Access,
    pub(super) ty: OperandType,
    pub(super) layout: Layout,
    pub(super) allows: Allows,
    pub(super) values: Values,
    pub(super) selectors: Selectors,
    pub(super) presence: Presence,
    /// What follows a `|`.
    pub(super) second: Option<&'static OperandForm>,
    pub(super) requirement: Option<&'static Requirement>,
    /// What a `_` here needs, where the spelling has this word.
    pub(super) sink_requirement: Option<&'static (&'static str, Requirement)>,
    pub(super) in_use_until: Option<AsyncGroup>,
}

/// The type of an [`OperandForm`].
#[derive(Copy, Clone, Debug)]
pub struct OperandType(pub(super) TypeSource);

#[derive(Copy, Clone, Debug)]
pub(super) enum TypeSource {
    Fixed(ScalarType),
    /// A `.b32` register, and no other type.
    Untyped,
    Suffix(u8),
    /// Twice as wide as a suffix.
    Doubled(u8),
    /// A register of a matrix fragment whose elements have the type of a suffix.
    Packed(u8),
}

/// The punctuation that an operand must have.
#[derive(Copy, Clone, Debug)]
pub(super) enum Layout {
    Scalar,
    /// `{a, b}`, or a vector register.
    Vector(Count),
    /// Lanes of any width that together fill the type, for `mov`.
    Split,
    /// `[a+4]` or `array[i]`.
    Address(Space),
    /// `[a, b, {x, y}]`
    Bracketed(&'static [OperandForm]),
    /// A texture, sampler or surface: a variable, or its handle in a register.
    Handle(&'static [ElementType]),
    MetadataLabel,
}

/// The length of a vector.
#[derive(Copy, Clone, Debug)]
pub(super) enum Count {
    Fixed(u16),
    /// That of `.v2`, `.v4` or `.v8`. Without one, a scalar whose braces are optional.
    OfModifier,
    Computed(fn(&Spelling) -> usize),
    /// Texture coordinates: so many, or padded up to four. A single one needs no braces.
    Padded(fn(&Spelling) -> usize),
}

/// Where an address points.
#[derive(Copy, Clone, Debug)]
pub(super) enum Space {
    /// The state space at this index among the modifiers; generic if there is none.
    OfModifier(u8),
    Fixed(StateSpace),
    /// Tensor memory, which has no variables.
    Tensor,
}

bitflags::bitflags! {
    /// What may stand at a leaf.
    #[derive(Copy, Clone, Debug)]
    pub(super) struct Allows: u8 {
        const REGISTER = 1 << 0;
        const NUMBER = 1 << 1;
        /// `_`
        const SINK = 1 << 2;
        const SPECIAL = 1 << 3;
        /// The address of a variable, in the instruction's state space if it has one.
        const SYMBOL = 1 << 4;
        /// A register wider than the type.
        const WIDER = 1 << 5;
        /// `-a`
        const MINUS = 1 << 6;
    }
}

/// The numbers that may stand at a leaf.
#[derive(Copy, Clone, Debug)]
pub(super) enum Values {
    Any,
    /// From the first to the second, in steps of the third.
    Steps(i32, i32, u16),
    OneOf(&'static [i64]),
    /// From 0, and less than this.
    Below(fn(&Spelling) -> usize),
    /// A floating-point number above 0 and up to 1.
    Fraction,
}

/// The selectors of a video instruction that a register may have.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) enum Selectors {
    None,
    /// `.b0` to `.b3`, `.h0` or `.h1`.
    Part,
    /// `.h0`, `.h1`, `.h10`
    HalfMask,
    /// `.hxy`
    Halves,
    /// `.b0` to `.b3210`
    ByteMask,
    /// `.bxyzw`
    Bytes,
}

/// Whether an operand is written.
#[derive(Copy, Clone, Debug)]
pub(super) enum Presence {
    Always,
    Optional,
    /// Exactly where the condition holds.
    With(&'static str),
    /// Only where the condition holds, and optional there.
    OptionalWith(&'static str),
}

impl OperandType {
    /// The type modifier at `index` among the instruction's types: in `cvt.f32.s16`, 0 is `.f32`.
    ///
    /// If there are not that many, the operand is a `.b32`.
    pub const fn suffix(index: u8) -> Self {
        Self(TypeSource::Suffix(index))
    }

    /// The same type, whatever the modifiers.
    pub const fn fixed(ty: ScalarType) -> Self {
        Self(TypeSource::Fixed(ty))
    }

    pub(super) fn format(self, spelling: &Spelling) -> Format {
        let suffix = |index: u8| spelling.format(index.into()).unwrap_or(Format::plain(ScalarType::B32));
        match self.0 {
            TypeSource::Fixed(ty) => Format::plain(ty),
            TypeSource::Untyped => Format::UNTYPED,
            TypeSource::Suffix(index) => suffix(index),
            TypeSource::Doubled(index) => suffix(index).doubled(),
            TypeSource::Packed(index) => suffix(index).packed(),
        }
    }
}

impl OperandForm {
    const fn new(name: &'static str, access: Access, ty: OperandType, allows: Allows) -> Self {
        Self {
            name,
            access,
            ty,
            layout: Layout::Scalar,
            allows,
            values: Values::Any,
            selectors: Selectors::None,
            presence: Presence::Always,
            second: None,
            requirement: None,
            sink_requirement: None,
            in_use_until: None,
        }
    }

    /// A register or a number that the instruction reads. Errors call it `name`.
    pub const fn read(name: &'static str, ty: OperandType) -> Self {
        Self::new(name, Access::Read, ty, Allows::REGISTER.union(Allows::NUMBER))
    }

    /// A register that the instruction always replaces.
    pub const fn write(name: &'static str, ty: OperandType) -> Self {
        Self::new(name, Access::Write, ty, Allows::REGISTER)
    }

    /// A register that the instruction reads and then replaces, or may leave as it was.
    pub const fn read_write(name: &'static str, ty: OperandType) -> Self {
        Self::new(name, Access::ReadWrite, ty, Allows::REGISTER)
    }

    /// An integer that must be written as a number.
    pub const fn constant(name: &'static str) -> Self {
        Self::new(name, Access::Read, OperandType::fixed(ScalarType::U32), Allows::NUMBER)
    }

    /// `[a+4]`, in the first state space among the modifiers; generic if there is none.
    ///
    /// What the instruction does to the memory there is said by its effects.
    pub const fn address(name: &'static str) -> Self {
        Self::read(name, OperandType::fixed(ScalarType::U64)).layout(Layout::Address(Space::OfModifier(0)))
    }

    /// Makes it a list in braces of `lanes` such operands.
    #[must_use]
    pub const fn vector(self, lanes: u16) -> Self {
        self.layout(Layout::Vector(Count::Fixed(lanes)))
    }

    /// Makes it as long as the instruction's `.v2`, `.v4` or `.v8` says, and a scalar without one.
    #[must_use]
    pub const fn vector_by_modifier(self) -> Self {
        self.layout(Layout::Vector(Count::OfModifier))
    }

    /// Lets it be left out.
    #[must_use]
    pub const fn optional(self) -> Self {
        Self { presence: Presence::Optional, ..self }
    }

    /// Makes it present exactly when the instruction has `modifier`, or one of several: `".a|.b"`.
    #[must_use]
    pub const fn with(self, modifier: &'static str) -> Self {
        Self { presence: Presence::With(modifier), ..self }
    }

    /// Refuses a number in place of the register.
    #[must_use]
    pub const fn register_only(self) -> Self {
        Self { allows: self.allows.difference(Allows::NUMBER), ..self }
    }

    pub(super) const fn optional_with(self, condition: &'static str) -> Self {
        Self { presence: Presence::OptionalWith(condition), ..self }
    }

    pub(super) const fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    pub(super) const fn vector_of(self, count: fn(&Spelling) -> usize) -> Self {
        self.layout(Layout::Vector(Count::Computed(count)))
    }

    pub(super) const fn in_space(self, space: Space) -> Self {
        self.layout(Layout::Address(space))
    }

    pub(super) const fn allow(self, more: Allows) -> Self {
        Self { allows: self.allows.union(more), ..self }
    }

    pub(super) const fn or_sink(self) -> Self {
        self.allow(Allows::SINK)
    }

    pub(super) const fn or_wider(self) -> Self {
        self.allow(Allows::WIDER)
    }

    /// Only `_` may stand here.
    pub(super) const fn sink_only(self) -> Self {
        Self { allows: Allows::SINK, ..self }
    }

    pub(super) const fn values(self, values: Values) -> Self {
        Self { values, ..self }
    }

    pub(super) const fn between(self, least: i32, most: i32) -> Self {
        self.values(Values::Steps(least, most, 1))
    }

    pub(super) const fn one_of(self, values: &'static [i64]) -> Self {
        self.values(Values::OneOf(values))
    }

    pub(super) const fn selectors(self, selectors: Selectors) -> Self {
        Self { selectors, ..self }
    }

    /// `self|second`
    pub(super) const fn bar(self, second: &'static Self) -> Self {
        Self { second: Some(second), ..self }
    }

    pub(super) const fn sink_requires(self, needed: &'static (&'static str, Requirement)) -> Self {
        Self { sink_requirement: Some(needed), ..self }
    }

    /// What the module needs if this operand is there.
    pub(super) const fn requires(self, requirement: &'static Requirement) -> Self {
        Self { requirement: Some(requirement), ..self }
    }

    pub(super) const fn in_use_until(self, group: AsyncGroup) -> Self {
        Self { in_use_until: Some(group), ..self }
    }

    pub(super) fn is_required(&self, spelling: &Spelling) -> bool {
        match self.presence {
            Presence::Always => true,
            Presence::With(condition) => spelling.satisfies(condition),
            Presence::Optional | Presence::OptionalWith(_) => false,
        }
    }

    pub(super) fn is_optional(&self, spelling: &Spelling) -> bool {
        match self.presence {
            Presence::Optional => true,
            Presence::OptionalWith(condition) => spelling.satisfies(condition),
            Presence::Always | Presence::With(_) => false,
        }
    }
}

impl Count {
    /// The least length.
    pub fn of(self, spelling: &Spelling) -> usize {
        match self {
            Self::Fixed(lanes) => lanes.into(),
            Self::OfModifier => spelling.number(".v", "").unwrap_or(1),
            Self::Computed(count) | Self::Padded(count) => count(spelling),
        }
    }
}

impl Space {
    /// `None` for a generic address or one in tensor memory.
    pub fn of(self, spelling: &Spelling) -> Option<StateSpace> {
        match self {
            Self::OfModifier(index) => spelling.space(index.into()),
            Self::Fixed(space) => Some(space),
            Self::Tensor => None,
        }
    }
}

impl Selectors {
    pub fn allow(self, selector: &str) -> bool {
        let digits = |prefix, last| {
            let digits = selector.strip_prefix(prefix).unwrap_or_default().as_bytes();
            if digits.iter().all(|digit| (b'0'..=last).contains(digit)) { digits } else { &[] }
        };
        let is_mask = |digits: &[u8]| !digits.is_empty() && digits.is_sorted_by(|a, b| a > b);
        match self {
            Self::None => false,
            Self::Part => digits(".b", b'3').len() == 1 || digits(".h", b'1').len() == 1,
            Self::HalfMask => is_mask(digits(".h", b'1')),
            Self::Halves => digits(".h", b'3').len() == 2,
            Self::ByteMask => is_mask(digits(".b", b'3')),
            Self::Bytes => digits(".b", b'7').len() == 4,
        }
    }

    pub fn expected(self) -> &'static str {
        match self {
            Self::None => "no selector",
            Self::Part => "`.b0` to `.b3`, `.h0` or `.h1`",
            Self::HalfMask => "`.h0`, `.h1` or `.h10`",
            Self::Halves => "`.h` and two digits from 0 to 3",
            Self::ByteMask => "`.b` and falling digits from 3 to 0, as in `.b310`",
            Self::Bytes => "`.b` and four digits from 0 to 7",
        }
    }
}
