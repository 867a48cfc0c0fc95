//! The syntax tree of IR text, the notation that `print` writes. Its declarations and operands are those of PTX.
//!
//! A body is a flat list of statements, in which braces open and close regions, so nothing here nests.

use std::ops::RangeInclusive;

use super::ast::{Declaration, Ident, Item, Operand, Signature};
use super::token::{self, byte, is_word};
use crate::Span;
use crate::isa::{Access, Number, RegType};

/// The word that IR text starts with. Its version follows.
pub(crate) const FORMAT: &str = "ptxt-ir";
pub(crate) const VERSION: u32 = 1;
/// Stands in place of the version in a print of several versions of a module.
pub(crate) const SEVERAL_VERSIONS: &str = "versions";
/// The words that cannot name a value.
pub(crate) const RESERVED: [&str; 3] = ["at", "undef", "with"];

/// Whether `text` is IR text, and not PTX.
pub(crate) fn is_ir_text(text: &str) -> bool {
    text[token::trivia_end(text.as_bytes(), 0)..].starts_with(FORMAT)
}

/// The end of the name at `at`, which unlike one of PTX may have `::` inside and a suffix such as `.2`.
pub(crate) fn name_end(bytes: &[u8], at: usize) -> usize {
    let mut end = token::name_end(bytes, at);
    while end > at {
        end += match [0, 1, 2].map(|ahead| byte(bytes, end + ahead)) {
            [b':', b':', next] if is_word(next) => 3,
            [b'.', b'0'..=b'9', _] => 2,
            [next, ..] if is_word(next) => 1,
            _ => break,
        };
    }
    end
}

/// What a location calls the file with this path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// Whether a location can have this byte in the name of its file.
pub(crate) fn is_in_file_name(byte: u8) -> bool {
    is_word(byte) || b".+-".contains(&byte)
}

/// All of a module but its bodies, which have only their spans.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    pub items: Vec<Item<'a>>,
    pub preambles: Vec<(Ident<'a>, Preamble<'a>)>,
}

/// What the lines before a function or a variable say of it.
#[derive(Default, PartialEq)]
pub(crate) struct Preamble<'a> {
    /// Its name in PTX.
    pub symbol: Option<Ident<'a>>,
    pub assumptions: Vec<String>,
    pub assumed_grid: Option<[u32; 3]>,
    pub has_stale_promises: bool,
}

pub(crate) struct Statement<'a> {
    pub kind: StatementKind<'a>,
    /// Those left of its `=`, or the inputs of its block.
    pub outputs: Vec<Leaf<'a>>,
    /// All other leaves, in the order of the text.
    pub inputs: Vec<Leaf<'a>>,
    /// Its place in the source, and that of the call which it was inlined at.
    pub locations: Vec<Location<'a>>,
    pub span: Span,
}

pub(crate) enum StatementKind<'a> {
    Inst(Instruction<'a>),
    Call(Call),
    /// Opens the first arm.
    Select {
        test: Test,
        is_uniform: bool,
    },
    /// Closes an arm, and opens the next.
    Arm,
    /// Opens its region, which has these inputs.
    Loop(Vec<Leaf<'a>>),
    /// The inputs are the condition, and the values of the next iteration.
    Repeat {
        test: Test,
        is_uniform: bool,
    },
    Yield,
    Close,
    Block(Ident<'a>),
    Goto(Ident<'a>),
    /// With its keyword.
    Exit(&'a str),
    Pragma(&'a str),
    Variables(Box<Declaration<'a>>),
}

pub(crate) struct Instruction<'a> {
    pub is_opaque: bool,
    pub opcode: Ident<'a>,
    /// The shapes of the outputs.
    pub written: Vec<Operand<'a>>,
    /// The shapes of the inputs before any `with`.
    pub read: Vec<Operand<'a>>,
    pub with_count: usize,
}

/// Its inputs are the callee, the arguments, the results after any `->`, and any targets.
#[derive(Copy, Clone)]
pub(crate) struct Call {
    pub is_uniform: bool,
    pub arg_count: usize,
    pub result_count: usize,
}

pub(crate) enum Test {
    If,
    IfNot,
    InRange(RangeInclusive<u32>),
    /// The indices that lead to each arm.
    Switch(Vec<Vec<u32>>),
}

pub(crate) struct Location<'a> {
    /// The last part of its path, or its index.
    pub file: Ident<'a>,
    pub line: u32,
    pub column: u32,
}

/// A value, a constant or a name.
pub(crate) struct Leaf<'a> {
    pub kind: LeafKind<'a>,
    /// What `&`, `out` or its place left of `=` says.
    pub access: Access,
    pub ty: Option<Type>,
    pub span: Span,
}

impl<'a> Leaf<'a> {
    pub fn name(&self) -> Option<&'a str> {
        if let LeafKind::Name(name) = self.kind { Some(name) } else { None }
    }
}

pub(crate) enum LeafKind<'a> {
    /// A value or a special register.
    Name(&'a str),
    /// `@name`
    Symbol(&'a str),
    /// `"name"`, which only ptxas interprets.
    Quoted(&'a str),
    Number(Number),
    /// `#4`
    Selector(u32),
    Undef,
    Sink,
    Targets(Vec<Ident<'a>>),
    Prototype(Box<Signature<'a>>),
}

#[derive(Copy, Clone, PartialEq, Eq)]
pub(crate) enum Type {
    Reg(RegType),
    Carry,
    Selector,
}
