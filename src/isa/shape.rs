//! The punctuation of an operand, apart from the registers, numbers and names that fill it.

use std::fmt;

/// One operand, with leaves of type `L` where PTX has a register, a number or a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape<L> {
    /// `a`, `!p`, `v.x`, `a+4`
    Term(Term<L>),
    /// `{a, b}`
    Vector(Vec<Shape<L>>),
    /// `d|p`: always two parts.
    Pair(Vec<Shape<L>>),
    /// `[a+4]`, `[texture, {x, y}]`
    Address(Vec<Shape<L>>),
    /// `array[index]`: always two parts.
    Element(Vec<Shape<L>>),
    /// `(a, b)`
    List(Vec<Shape<L>>),
}

/// A leaf with what may be written around it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Term<L> {
    /// `!` or `-` before a register.
    pub sign: Option<Sign>,
    /// The register, number or name.
    pub leaf: L,
    /// A lane such as `.x`, or the `.b0` of a video instruction.
    pub selector: Option<Selector>,
    /// The number after `+`.
    pub offset: Option<L>,
}

/// An operator before a register.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sign {
    /// `!p`
    Not,
    /// `-a`
    Minus,
}

/// A suffix that picks part of a register: `.x`, `.h1`, `.b7654`.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
pub struct Selector([u8; 8]);

impl Selector {
    /// The selector spelt `text`, dot included; `None` if it is too long to be one.
    pub fn from_name(text: &str) -> Option<Self> {
        let mut bytes = [0; 8];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(Self(bytes))
    }

    /// The spelling, dot included.
    pub fn name(&self) -> &str {
        str::from_utf8(&self.0).expect("a selector is made from a string").trim_end_matches('\0')
    }

    /// The lane of a vector that this picks, if it is one of `.xyzw` or `.rgba`.
    pub fn lane(self) -> Option<u8> {
        match self.name() {
            ".x" | ".r" => Some(0),
            ".y" | ".g" => Some(1),
            ".z" | ".b" => Some(2),
            ".w" | ".a" => Some(3),
            _ => None,
        }
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl<L> Term<L> {
    /// A leaf with nothing around it.
    pub fn new(leaf: L) -> Self {
        Self { sign: None, leaf, selector: None, offset: None }
    }
}

impl<L> Shape<L> {
    /// The operands inside the brackets; none for a term.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Term(_) => &[],
            Self::Vector(parts)
            | Self::Pair(parts)
            | Self::Address(parts)
            | Self::Element(parts)
            | Self::List(parts) => parts,
        }
    }

    /// The parts of a vector or a pair, and else itself.
    pub(crate) fn lanes(&self) -> &[Self] {
        if let Self::Vector(parts) | Self::Pair(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// The leaf of a term that has nothing written around it.
    pub(crate) fn as_plain(&self) -> Option<&L> {
        let Self::Term(Term { sign: None, leaf, selector: None, offset: None }) = self else { return None };
        Some(leaf)
    }

    /// What stands before, between and after its parts.
    pub(crate) fn punctuation(&self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Term(_) => ("", "", ""),
            Self::Vector(_) => ("{", ", ", "}"),
            Self::Pair(_) => ("", "|", ""),
            Self::Address(_) => ("[", ", ", "]"),
            Self::Element(_) => ("", "[", "]"),
            Self::List(_) => ("(", ", ", ")"),
        }
    }

    /// Calls `visit` on each leaf in the order of the text, with the selector that follows it.
    pub fn for_each_leaf<'s>(&'s self, visit: &mut impl FnMut(&'s L, Option<Selector>)) {
        if let Self::Term(term) = self {
            visit(&term.leaf, term.selector);
            if let Some(offset) = &term.offset {
                visit(offset, None);
            }
        }
        self.parts().iter().for_each(|part| part.for_each_leaf(visit));
    }

    /// The same shape with other leaves, made in the order of [`Shape::for_each_leaf`].
    pub fn map<M>(&self, convert: &mut impl FnMut(&L, Option<Selector>) -> M) -> Shape<M> {
        let parts = self.parts().iter().map(|part| part.map(convert)).collect();
        match self {
            Self::Term(term) => Shape::Term(Term {
                sign: term.sign,
                leaf: convert(&term.leaf, term.selector),
                selector: term.selector,
                offset: term.offset.as_ref().map(|offset| convert(offset, None)),
            }),
            Self::Vector(_) => Shape::Vector(parts),
            Self::Pair(_) => Shape::Pair(parts),
            Self::Address(_) => Shape::Address(parts),
            Self::Element(_) => Shape::Element(parts),
            Self::List(_) => Shape::List(parts),
        }
    }
}
