//! The typed syntax tree. It borrows its names from the text, and does not resolve them.

use std::borrow::Cow;

use crate::Span;
use crate::isa::{
    ElementType, FuncDirective, FuncKind, Linkage, Number, PointerInfo, ScalarType, Selector, Sign,
    SourcePosition, StateSpace, SymbolAttribute, Version,
};

/// A whole PTX module.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Module<'a> {
    /// Everything in it in the order of the text, from `.version` on.
    pub items: Vec<Item<'a>>,
}

/// A name, and where it stands.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ident<'a> {
    /// The name, with any `%` or `$`.
    pub text: &'a str,
    /// Where it stands.
    pub span: Span,
}

impl<'a> From<&'a str> for Ident<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, span: Span::default() }
    }
}

impl<'a> Ident<'a> {
    /// The prefix and the count, if this is `prefix<count>` in a list of branch or call targets.
    pub fn as_range(&self) -> Option<(&'a str, u32)> {
        let mut tokens = super::tokenize(self.text.strip_suffix('>')?).filter(|token| !token.is_trivia());
        let (prefix, count) = (tokens.next()?.text, super::parser::evaluate(tokens.nth(1)?.text).ok()?);
        Some((prefix, count.as_integer()?.try_into().ok()?))
    }
}

/// A directive at module level.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Item<'a> {
    /// Which directive.
    pub kind: ItemKind<'a>,
    /// All of it.
    pub span: Span,
}

/// The directives of module level.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ItemKind<'a> {
    /// `.version 8.8`
    Version(Version),
    /// `.target sm_90, debug`
    Target(Vec<Ident<'a>>),
    /// `.address_size 64`
    AddressSize(u32),
    /// `.file 1 "a.cu"`
    File(File<'a>),
    /// `.pragma "a", "b";`, without the quotes.
    Pragma(Vec<&'a str>),
    /// `.global .u32 a, b;`
    Variables(Box<Declaration<'a>>),
    /// A `.func` or an `.entry`, with or without a body.
    Function(Box<Function<'a>>),
    /// `.alias alias, aliasee;`
    Alias(Ident<'a>, Ident<'a>),
    /// `.section .debug_info { .. }`
    Section(Section<'a>),
    /// An `@@DWARF` line, without that mark and the white space around the rest.
    Dwarf(&'a str),
    /// `.metadata_section { .. }`
    Metadata(Metadata<'a>),
    /// `.nv_intermediate_source_section { .. }`: the text between the outer braces.
    IntermediateSource(&'a str),
}

/// `.file index "path", timestamp, size`
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct File<'a> {
    /// The number that `.loc` uses.
    pub index: u32,
    /// The path, without quotes. PTX strings have no escapes.
    pub path: &'a str,
    /// When the file was last changed.
    pub timestamp: Option<u64>,
    /// Its size.
    pub size_bytes: Option<u64>,
}

/// A section of debug data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Section<'a> {
    /// Its name, dot included.
    pub name: Ident<'a>,
    /// Its labels and values, one entry each, however they were spread over lines.
    pub entries: Vec<SectionEntry<'a>>,
}

/// A label or one value in a [`Section`]. There can be millions, so the common one is small.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SectionEntry<'a> {
    /// `name:`
    Label(Box<Ident<'a>>),
    /// `.b8 17`
    Number(ScalarType, i64),
    /// `.b64 label+4`, `.b32 end-start`
    Address(ScalarType, Box<SectionAddress<'a>>),
}

/// The address of a label, a symbol or a section, in a [`Section`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SectionAddress<'a> {
    /// What it is the address of.
    pub name: Ident<'a>,
    /// A label whose address is subtracted.
    pub minus: Option<Ident<'a>>,
    /// A number that is added.
    pub offset: Option<i64>,
}

/// A `.metadata_section`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Metadata<'a> {
    /// The text between the outer braces.
    pub text: &'a str,
    /// The names that its `.metadata_label`s define, without quotes.
    pub labels: Vec<Ident<'a>>,
}

/// Registers, variables or one parameter: what they share, then their names.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declaration<'a> {
    /// `.visible`, `.extern` and so on.
    pub linkage: Linkage,
    /// Where they live.
    pub space: StateSpace,
    /// The `n` of `.const[n]`, before PTX 2.2.
    pub bank: Option<u32>,
    /// `.attribute(..)`
    pub attributes: Vec<SymbolAttribute>,
    /// `.align n`
    pub align_bytes: Option<u32>,
    /// Their type.
    pub element: ElementType,
    /// `.ptr`, on a parameter.
    pub pointer: Option<PointerInfo>,
    /// At least one; exactly one for a parameter.
    pub names: Vec<Declarator<'a>>,
    /// All of it.
    pub span: Span,
}

/// One name in a [`Declaration`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declarator<'a> {
    /// The name; `_` in a prototype.
    pub name: Ident<'a>,
    /// The `n` of `%r<n>`.
    pub range: Option<u32>,
    /// Array extents, outermost first; `None` for `[]`.
    pub dimensions: Vec<Option<u64>>,
    /// What follows `=`.
    pub initializer: Option<Initializer<'a>>,
}

/// The first contents of a variable.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Initializer<'a> {
    /// A constant expression, or a byte mask applied to one.
    Number(Number),
    /// The address of a variable or a function.
    Address(Box<InitialAddress<'a>>),
    /// `{a, b}`
    List(Vec<Initializer<'a>>),
    /// `{ filter_mode = linear, width = 4 }`, for a texture, sampler or surface. Values are kept as written.
    Fields(Vec<(Ident<'a>, Ident<'a>)>),
}

/// `name+4`, `generic(name)+4` or `0xff00(name+4)`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InitialAddress<'a> {
    /// The variable or function.
    pub name: Ident<'a>,
    /// Whether `generic()` is around the name.
    pub is_generic: bool,
    /// Bytes added to the address.
    pub offset: Option<i64>,
    /// The mask that picks one byte of the address.
    pub mask: Option<u64>,
}

/// A function's declaration or definition.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Function<'a> {
    /// `.visible`, `.extern` and so on.
    pub linkage: Linkage,
    /// `.entry` or `.func`.
    pub kind: FuncKind,
    /// `.attribute(..)`
    pub attributes: Vec<SymbolAttribute>,
    /// Its name.
    pub name: Ident<'a>,
    /// Its results, parameters and directives.
    pub signature: Signature<'a>,
    /// `None` for a declaration.
    pub body: Option<Block<'a>>,
}

/// What a function or a `.callprototype` takes and gives.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Signature<'a> {
    /// The list before the name.
    pub results: Vec<Declaration<'a>>,
    /// The list after the name.
    pub params: Vec<Declaration<'a>>,
    /// `.maxntid`, `.noreturn` and the like.
    pub directives: Vec<(FuncDirective, Span)>,
}

/// `{ .. }`
#[derive(Default, PartialEq)]
#[non_exhaustive]
pub struct Block<'a> {
    /// What stands between the braces.
    pub statements: Vec<Statement<'a>>,
    /// From brace to brace, both included.
    pub span: Span,
}

/// One statement in a function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statement<'a> {
    /// Which statement.
    pub kind: StatementKind<'a>,
    /// All of it.
    pub span: Span,
}

/// The statements of a function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StatementKind<'a> {
    /// `@p add.s32 d, a, b;`
    Instruction(Instruction<'a>),
    /// `name:`
    Label(Ident<'a>),
    /// `.reg .b32 %r<4>;`, or variables of another space.
    Variables(Box<Declaration<'a>>),
    /// A nested scope.
    Block(Block<'a>),
    /// `.loc 1 2 3`
    Loc(Loc<'a>),
    /// `.loc_intermediate 1 2 3`
    LocIntermediate(SourcePosition),
    /// `.pragma "a", "b";`, without the quotes.
    Pragma(Vec<&'a str>),
    /// `name: .branchtargets a, b;`. A range such as `L<4>` is one entry: see [`Ident::as_range`].
    BranchTargets(Ident<'a>, Vec<Ident<'a>>),
    /// `name: .calltargets f, g;`
    CallTargets(Ident<'a>, Vec<Ident<'a>>),
    /// `name: .callprototype (..) _ (..);`
    CallPrototype(Ident<'a>, Box<Signature<'a>>),
    /// A directive of module level that may also stand in a body, such as `.file` or an `@@DWARF` line.
    Item(Box<Item<'a>>),
}

/// `.loc file line column, function_name label+offset, inlined_at file line column`
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loc<'a> {
    /// Where the instructions after it come from.
    pub position: SourcePosition,
    /// Where that code was inlined.
    pub inlined: Option<Inlined<'a>>,
}

/// The second half of a [`Loc`].
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inlined<'a> {
    /// A label in `.debug_str`, or that section's name.
    pub function_name: Ident<'a>,
    /// Bytes from there to the inlined function's name.
    pub offset: Option<i64>,
    /// The position of the call.
    pub at: SourcePosition,
}

/// `@p opcode.modifiers operands;`
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Instruction<'a> {
    /// `@p` or `@!p`.
    pub guard: Option<Guard<'a>>,
    /// The opcode with its modifiers, less any white space between them: `ld.global.u32`.
    /// The `.unified` that may follow an address is kept here, as the last modifier.
    pub opcode: Cow<'a, str>,
    /// Where the opcode and modifiers stand.
    pub opcode_span: Span,
    /// The operands.
    pub operands: Vec<Operand<'a>>,
}

pub(super) const UNIFIED: &str = ".unified";

/// `@p` or `@!p`.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Guard<'a> {
    /// Whether there is a `!`.
    pub is_negated: bool,
    /// The predicate register.
    pub predicate: Ident<'a>,
}

/// An operand, or a part of one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Operand<'a> {
    /// Its shape and contents.
    pub kind: OperandKind<'a>,
    /// All of it.
    pub span: Span,
}

/// The shapes of operands. They nest at most four deep.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum OperandKind<'a> {
    /// A register, a variable, a function or a label.
    Name(NameUse<'a>),
    /// A constant expression: its value, and its text if it was parsed.
    Number(Number, Option<&'a str>),
    /// `_`
    Sink,
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `d|p`: always two parts.
    Pair(Vec<Operand<'a>>),
    /// `[a+4]`, `[texture, {x, y}]`
    Address(Vec<Operand<'a>>),
    /// `array[index]`: always two parts.
    Element(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
}

/// A name in an operand, with what may be written around it: `!p`, `%tid.x`, `a+4`.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NameUse<'a> {
    /// `!` or `-`.
    pub sign: Option<Sign>,
    /// The name.
    pub name: &'a str,
    /// `.x`, `.b0` and the like.
    pub selector: Option<Selector>,
    /// The value of the constant expression after `+`.
    pub offset: Option<i64>,
}

impl<'a> From<&'a str> for NameUse<'a> {
    #[inline]
    fn from(name: &'a str) -> Self {
        Self { sign: None, name, selector: None, offset: None }
    }
}
