//! IR text at module level: its first line, and its items, which become those of PTX.
//!
//! A statement ends with its line, or with a `;`. A line that ends in `,` or `=` goes on. Parsing stops at the first error.

mod body;
mod leaf;

use super::body::matching_brace_end;
use super::item::check_fit_declaration;
use super::{Parsed, Parser, syntax_error};
use crate::isa::{ElementType, FuncKind, Linkage, StateSpace, Version};

use crate::syntax::ast::{
    Block, Declaration, Declarator, Function, Ident, Item, ItemKind, Section, Signature,
};
use crate::syntax::ir_text::{FORMAT, Outline, Preamble, SEVERAL_VERSIONS, Statement, Type, VERSION};
use crate::{Diagnostic, DiagnosticKind, Span};

/// Parses all of IR text but its bodies.
pub(crate) fn parse_ir_outline(text: &str) -> Parsed<Outline<'_>> {
    super::check_size_and_line_ends(text)?;
    let mut parser = Parser { is_ir: true, ..Parser::new(text, 0) };
    parser.format_line()?;
    let (mut outline, mut aliases) = (Outline::default(), Vec::new());
    while !parser.is_at_end() {
        let (preamble, start) = (parser.preamble()?, parser.position);
        let (kind, name) = parser.ir_item(&mut aliases)?;
        match name {
            Some(name) => outline.preambles.push((name, preamble)),
            None if preamble == Preamble::default() => {}
            None => {
                return Err(syntax_error("expected a function or a variable").at(parser.span_from(start), ""));
            }
        }
        outline.items.push(Item { kind, span: parser.span_from(start) });
    }
    outline.items.append(&mut aliases);
    complete_header(&mut outline.items);
    Ok(outline)
}

/// Parses a body that [`parse_ir_outline`] found in the same text.
pub(crate) fn parse_ir_body(text: &str, span: Span) -> Parsed<Vec<Statement<'_>>> {
    Parser { is_ir: true, ..Parser::new(text, span.start() as usize) }.ir_body()
}

/// Text without `.version` gets whatever it lacks of a header. These defaults are part of the format.
fn complete_header(items: &mut Vec<Item<'_>>) {
    let target = ItemKind::Target(vec!["sm_90".into()]);
    let defaults = [ItemKind::Version(Version::new(8, 8)), target, ItemKind::AddressSize(64)];
    for (index, kind) in defaults.into_iter().enumerate() {
        if items
            .get(index)
            .is_none_or(|item| std::mem::discriminant(&item.kind) != std::mem::discriminant(&kind))
        {
            items.insert(index, Item { kind, span: Span::default() });
        } else if index == 0 {
            return;
        }
    }
}

impl<'a> Parser<'a> {
    fn format_line(&mut self) -> Parsed<()> {
        let start = self.take(FORMAT).span.start() as usize;
        let (message, help) = if self.eat_word(SEVERAL_VERSIONS) {
            ("this print shows several versions of a module, and cannot be read".into(), "print one version")
        } else {
            match self.literal_u32("the version of the format")? {
                VERSION => return Ok(()),
                other => (
                    format!("this IR text has version {other}, and this ptxt reads version {VERSION}"),
                    "lift it to PTX with the ptxt that wrote it",
                ),
            }
        };
        Err(Diagnostic::error(DiagnosticKind::Version, message).at(self.span_from(start), "").with_help(help))
    }

    fn eat_word(&mut self, word: &'static str) -> bool {
        self.peek_name() == word && self.eat_text(word)
    }

    fn eat_text(&mut self, text: &'static str) -> bool {
        self.text[self.position..].starts_with(text).then(|| self.take(text)).is_some()
    }

    /// Whether the line has nothing more for the statement that is being parsed.
    fn is_at_ir_end(&self) -> bool {
        self.is_at_end()
            || self.is_at_line_start()
            || matches!(self.peek(), b';' | b'}')
            || self.peek_name() == "at"
    }

    pub(super) fn end_ir_statement(&mut self) -> Parsed<()> {
        // A kernel's `.pragma` stands before its brace.
        let has_ended = self.eat(b';') || self.is_at_ir_end() || self.peek() == b'{';
        if has_ended { Ok(()) } else { Err(self.unexpected("the end of the line")) }
    }

    /// Elements in parentheses.
    fn enclosed<T>(&mut self, mut element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let (open, mut list) = (self.next_span(1), Vec::new());
        self.expect(b'(')?;
        while self.peek() != b')' {
            list.push(element(self)?);
            if !self.eat(b',') {
                break;
            }
        }
        self.close(open, b')').map(|()| list)
    }

    fn preamble(&mut self) -> Parsed<Preamble<'a>> {
        let mut preamble = Preamble::default();
        loop {
            if self.eat_word("symbol") {
                preamble.symbol = Some(self.name("a name")?);
            } else if self.eat_word("edited") {
                preamble.has_stale_promises = true;
            } else if !self.eat_word("assume") {
                return Ok(preamble);
            } else if self.eat_word("grid") {
                let extents = self.extents()?;
                preamble.assumed_grid =
                    Some([0, 1, 2].map(|axis| extents.get(axis).map_or(1, |&extent| extent.max(1))));
            } else {
                preamble.assumptions.extend(self.string("`grid` or a string")?.lines().map(String::from));
            }
        }
    }

    /// Also gives the name of the symbol that it declares.
    fn ir_item(&mut self, aliases: &mut Vec<Item<'a>>) -> Parsed<(ItemKind<'a>, Option<Ident<'a>>)> {
        const LINKAGES: [(&str, Linkage); 4] = [
            ("import", Linkage::Extern),
            ("export", Linkage::Visible),
            ("weak", Linkage::Weak),
            ("common", Linkage::Common),
        ];
        let start = self.position;
        if let ".version" | ".target" | ".address_size" | ".file" | ".metadata_section" =
            self.peek_directive()
        {
            return Ok((self.item()?.kind, None));
        } else if self.eat_text(FORMAT) {
            return Err(syntax_error("a second module starts here, but a file holds one module")
                .at(self.span_from(start), ""));
        } else if self.eat_word("pragma") {
            return Ok((ItemKind::Pragma(vec![self.string("a string")?]), None));
        } else if self.eat_word("section") {
            let name = self.string("the name of a section")?.into();
            return Ok((ItemKind::Section(Section { name, entries: Vec::new() }), None));
        }
        let linkage =
            LINKAGES.into_iter().find(|(word, _)| self.eat_word(word)).map_or(Linkage::Internal, |it| it.1);
        if self.is_at_declaration() {
            let declared = self.ir_variable(start, linkage)?;
            let name = declared.names[0].name;
            return Ok((ItemKind::Variables(declared), Some(name)));
        }
        let kind = match self.eat_word("kernel") {
            true => FuncKind::Kernel,
            false if self.eat_word("func") => FuncKind::Device,
            false => return Err(self.unexpected("`kernel`, `func` or a state space")),
        };
        let (attributes, name) = (self.attributes()?, self.name("the function's name")?);
        let (signature, mut body) = (self.ir_signature(kind == FuncKind::Kernel)?, None);
        if self.peek() == b'{' {
            let open = self.position;
            // The parser of the body says where a brace is missing.
            self.take_to(matching_brace_end(self.bytes(), open).unwrap_or(self.text.len()));
            body = Some(Block { statements: Vec::new(), span: self.span_from(open) });
        } else if self.eat(b'=') {
            aliases.push(Item { kind: ItemKind::Alias(name, self.name("a function")?), span: name.span });
        }
        body.is_none().then(|| check_fit_declaration(&signature.directives)).transpose()?;
        Ok((
            ItemKind::Function(Box::new(Function { linkage, kind, attributes, name, signature, body })),
            Some(name),
        ))
    }

    fn ir_variable(&mut self, start: usize, linkage: Linkage) -> Parsed<Box<Declaration<'a>>> {
        let declared = self.variables(start, linkage)?;
        match declared.names[..] {
            [Declarator { range: None, .. }] => Ok(Box::new(declared)),
            _ => Err(syntax_error("IR text declares one variable at a time").at(declared.span, "")),
        }
    }

    fn ir_signature(&mut self, is_kernel: bool) -> Parsed<Signature<'a>> {
        let params = self.enclosed(Self::formal)?;
        let results =
            if !is_kernel && self.eat_text("->") { self.enclosed(Self::formal)? } else { Vec::new() };
        Ok(Signature { results, params, directives: self.function_directives(is_kernel)? })
    }

    /// A parameter of PTX, or one in `.reg` that is written as a value or as a type alone.
    fn formal(&mut self) -> Parsed<Declaration<'a>> {
        if self.is_at_declaration() {
            return self.parameter();
        }
        let (start, named) = (self.position, self.peek_ir_name());
        let is_named = self.peek_after(named) == b':';
        let name = if is_named { self.take(named) } else { Ident { text: "_", span: self.next_span(1) } };
        self.eat(b':');
        let Type::Reg(ty) = self.value_type()? else {
            return Err(syntax_error("no parameter can have this type").at(self.span_from(start), ""));
        };
        let (linkage, bank, attributes, align_bytes, pointer) = Default::default();
        let names = vec![Declarator { name, range: None, dimensions: Vec::new(), initializer: None }];
        let (space, element, span) = (StateSpace::Reg, ElementType::Data(ty), self.span_from(start));
        Ok(Declaration { linkage, space, bank, attributes, align_bytes, element, pointer, names, span })
    }
}
