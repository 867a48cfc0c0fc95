//! Constructors for the syntax tree, and ways to walk it. What they make has empty spans.
//!
//! All fields are public, so a constructor takes only what has no default.

use std::borrow::Cow;

use super::ast::{
    Block, Declaration, Declarator, File, Function, Guard, InitialAddress, Inlined, Instruction, Item,
    ItemKind, Loc, Metadata, Module, Operand, OperandKind, Section, SectionAddress, SectionEntry, Signature,
    Statement, StatementKind,
};
use super::{Token, Writer, tokenize};
use crate::Span;
use crate::isa::{ElementType, FuncKind, Linkage, Number, SourcePosition, StateSpace};

impl<'a> Module<'a> {
    /// A module of these items.
    pub fn new(items: impl IntoIterator<Item = impl Into<Item<'a>>>) -> Self {
        Self { items: items.into_iter().map(Into::into).collect() }
    }

    /// The functions at module level, with or without bodies.
    pub fn functions(&self) -> impl Iterator<Item = &Function<'a>> {
        self.items.iter().filter_map(|item| match &item.kind {
            ItemKind::Function(function) => Some(&**function),
            _ => None,
        })
    }

    /// The functions at module level, to be changed.
    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function<'a>> {
        self.items.iter_mut().filter_map(|item| match &mut item.kind {
            ItemKind::Function(function) => Some(&mut **function),
            _ => None,
        })
    }

    /// Unparses the module to tokens. Their text replaces what is in `buffer`, and their spans index it.
    pub fn to_tokens<'b>(&self, buffer: &'b mut String) -> impl Iterator<Item = Token<'b>> + Clone + use<'b> {
        buffer.clear();
        Writer::new(buffer).module(self);
        tokenize(buffer)
    }
}

impl<'a> From<ItemKind<'a>> for Item<'a> {
    fn from(kind: ItemKind<'a>) -> Self {
        Self { kind, span: Span::default() }
    }
}

impl<'a> From<Function<'a>> for ItemKind<'a> {
    fn from(function: Function<'a>) -> Self {
        Self::Function(Box::new(function))
    }
}

impl<'a> File<'a> {
    /// `.file index "path"`
    pub fn new(index: u32, path: &'a str) -> Self {
        Self { index, path, timestamp: None, size_bytes: None }
    }
}

impl<'a> Section<'a> {
    /// A section; `name` includes its dot.
    pub fn new(name: &'a str, entries: Vec<SectionEntry<'a>>) -> Self {
        Self { name: name.into(), entries }
    }
}

impl<'a> SectionAddress<'a> {
    /// The address of a label, a symbol or a section.
    pub fn new(name: &'a str) -> Self {
        Self { name: name.into(), minus: None, offset: None }
    }
}

impl<'a> Metadata<'a> {
    /// A `.metadata_section` with `text` between its braces. Only the parser lists labels.
    pub fn new(text: &'a str) -> Self {
        Self { text, labels: Vec::new() }
    }
}

impl<'a> Declaration<'a> {
    /// Declares one name, with no linkage or alignment.
    pub fn new(space: StateSpace, element: impl Into<ElementType>, name: Declarator<'a>) -> Self {
        Self {
            linkage: Linkage::Internal,
            space,
            bank: None,
            attributes: Vec::new(),
            align_bytes: None,
            element: element.into(),
            pointer: None,
            names: vec![name],
            span: Span::default(),
        }
    }
}

impl<'a> Declarator<'a> {
    /// A plain name.
    pub fn new(name: &'a str) -> Self {
        Self { name: name.into(), range: None, dimensions: Vec::new(), initializer: None }
    }

    /// `prefix<count>`
    pub fn range(prefix: &'a str, count: u32) -> Self {
        Self { range: Some(count), ..Self::new(prefix) }
    }
}

impl<'a> InitialAddress<'a> {
    /// The address of a variable or a function in its own state space.
    pub fn new(name: &'a str) -> Self {
        Self { name: name.into(), is_generic: false, offset: None, mask: None }
    }
}

impl<'a> Function<'a> {
    /// A function with no linkage or parameters; a declaration if there is no `body`.
    pub fn new(kind: FuncKind, name: &'a str, body: Option<Block<'a>>) -> Self {
        let (linkage, signature) = (Linkage::Internal, Signature::default());
        Self { linkage, kind, attributes: Vec::new(), name: name.into(), signature, body }
    }
}

impl<'a> Block<'a> {
    /// A scope of these statements.
    pub fn new(statements: impl IntoIterator<Item = impl Into<Statement<'a>>>) -> Self {
        Self { statements: statements.into_iter().map(Into::into).collect(), span: Span::default() }
    }

    /// Every statement in the order of the text: each nested block, and then those inside it.
    pub fn walk(&self) -> impl Iterator<Item = &Statement<'a>> {
        let mut open = vec![self.statements.iter()];
        std::iter::from_fn(move || {
            loop {
                let Some(statement) = open.last_mut()?.next() else {
                    open.pop();
                    continue;
                };
                if let StatementKind::Block(inner) = &statement.kind {
                    open.push(inner.statements.iter());
                }
                return Some(statement);
            }
        })
    }

    /// Every instruction in the order of the text, those of nested blocks too, to be changed.
    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction<'a>> {
        let mut open = vec![self.statements.iter_mut()];
        std::iter::from_fn(move || {
            loop {
                match open.last_mut()?.next().map(|statement| &mut statement.kind) {
                    Some(StatementKind::Instruction(instruction)) => return Some(instruction),
                    Some(StatementKind::Block(inner)) => open.push(inner.statements.iter_mut()),
                    Some(_) => {}
                    None => _ = open.pop(),
                }
            }
        })
    }
}

impl<'a> From<StatementKind<'a>> for Statement<'a> {
    fn from(kind: StatementKind<'a>) -> Self {
        Self { kind, span: Span::default() }
    }
}

impl<'a> From<Instruction<'a>> for Statement<'a> {
    fn from(instruction: Instruction<'a>) -> Self {
        StatementKind::Instruction(instruction).into()
    }
}

impl<'a> From<Declaration<'a>> for Statement<'a> {
    fn from(declaration: Declaration<'a>) -> Self {
        StatementKind::Variables(Box::new(declaration)).into()
    }
}

impl Loc<'_> {
    /// A `.loc` of code that was not inlined.
    pub fn new(position: SourcePosition) -> Self {
        Self { position, inlined: None }
    }
}

impl<'a> Inlined<'a> {
    /// `function_name label, inlined_at position`
    pub fn new(function_name: &'a str, at: SourcePosition) -> Self {
        Self { function_name: function_name.into(), offset: None, at }
    }
}

impl<'a> Instruction<'a> {
    /// An instruction with no guard; `opcode` includes its modifiers.
    pub fn new(opcode: impl Into<Cow<'a, str>>, operands: impl IntoIterator<Item = Operand<'a>>) -> Self {
        let operands = operands.into_iter().collect();
        Self { guard: None, opcode: opcode.into(), opcode_span: Span::default(), operands }
    }
}

impl<'a> Guard<'a> {
    /// `@predicate`
    pub fn new(predicate: &'a str) -> Self {
        Self { is_negated: false, predicate: predicate.into() }
    }
}

impl<'a> From<OperandKind<'a>> for Operand<'a> {
    fn from(kind: OperandKind<'a>) -> Self {
        Self { kind, span: Span::default() }
    }
}

/// A register, a variable, a function or a label.
impl<'a> From<&'a str> for Operand<'a> {
    fn from(name: &'a str) -> Self {
        OperandKind::Name(name.into()).into()
    }
}

impl From<Number> for Operand<'_> {
    fn from(number: Number) -> Self {
        OperandKind::Number(number, None).into()
    }
}
