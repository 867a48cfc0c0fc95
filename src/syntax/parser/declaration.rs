//! Declarations of registers, variables and parameters (PTX ISA, "Variables").

use super::constant::WARP_SIZE;
use super::{Parsed, Parser, syntax_error};
use crate::Span;
use crate::isa::{
    ElementType, Linkage, Number, PointerInfo, RegType, ScalarType, StateSpace, SymbolAttribute,
};
use crate::limits::MAX_BRACE_DEPTH;
use crate::syntax::ast::{Declaration, Declarator, Ident, InitialAddress, Initializer};
use crate::syntax::token;

impl<'a> Parser<'a> {
    pub(super) fn is_at_declaration(&self) -> bool {
        let directive = self.peek_directive();
        StateSpace::from_name(directive).is_some() || matches!(directive, ".align" | ".attribute")
    }

    /// A declaration through its `;`. It began at `start`, with any linkage.
    pub(super) fn variables(&mut self, start: usize, linkage: Linkage) -> Parsed<Declaration<'a>> {
        let mut declaration = self.qualifiers_and_type(linkage)?;
        declaration.names = self.comma_list(Self::declarator)?;
        self.end_statement()?;
        declaration.span = self.span_from(start);
        Ok(declaration)
    }

    /// A list of parameters in parentheses, if one is next.
    pub(super) fn parameters(&mut self) -> Parsed<Vec<Declaration<'a>>> {
        let open = self.next_span(1);
        if !self.eat(b'(') || self.eat(b')') {
            return Ok(Vec::new());
        }
        let parameters = self.comma_list(Self::parameter)?;
        if self.is_at_declaration() {
            return Err(self.missing(b','));
        }
        self.close(open, b')')?;
        Ok(parameters)
    }

    pub(super) fn parameter(&mut self) -> Parsed<Declaration<'a>> {
        let start = self.position;
        if !self.is_at_declaration() {
            return Err(self.unknown_directive("a parameter such as `.param .u32 n`", &[".param", ".reg"]));
        }
        let mut declaration = self.qualifiers_and_type(Linkage::Internal)?;
        if self.eat_directive(".ptr") {
            let next = self.peek_directive();
            let (space, opaque) = (StateSpace::from_name(next), opaque_type(next));
            if space.is_some() || opaque.is_some() {
                self.take(next);
            }
            let align_bytes = self.alignment()?;
            declaration.pointer = Some(PointerInfo { space, opaque, align_bytes, omits_ptr: false });
        } else if let align_bytes @ Some(_) = self.alignment()? {
            declaration.pointer =
                Some(PointerInfo { align_bytes, omits_ptr: true, ..PointerInfo::default() });
        }
        let name = if self.peek_name() == "_" { self.take("_") } else { self.name("a parameter name")? };
        let dimensions = if self.peek() == b'[' { vec![self.dimension()?] } else { Vec::new() };
        declaration.names = vec![Declarator { name, range: None, dimensions, initializer: None }];
        declaration.span = self.span_from(start);
        Ok(declaration)
    }

    /// All that comes before the names.
    fn qualifiers_and_type(&mut self, linkage: Linkage) -> Parsed<Declaration<'a>> {
        let (mut space, mut bank, mut align_bytes, mut attributes) = (None, None, None, Vec::new());
        loop {
            match self.peek_directive() {
                ".align" => align_bytes = align_bytes.max(self.alignment()?),
                ".attribute" => attributes.append(&mut self.attributes()?),
                name if space.is_none() => {
                    const SPACES: &[&str] = &[".reg", ".const", ".global", ".local", ".param", ".shared"];
                    let named = StateSpace::from_name(name);
                    space = Some(named.ok_or_else(|| self.unknown_directive("a state space", SPACES))?);
                    self.take(name);
                    if space == Some(StateSpace::Const) && self.peek() == b'[' {
                        bank = Some(self.bank()?);
                    }
                }
                _ => break,
            }
        }
        let (space, element) = (space.expect("the loop ends only after a space"), self.element_type()?);
        let (names, span) = (Vec::new(), Span::default());
        Ok(Declaration { linkage, space, bank, attributes, align_bytes, element, pointer: None, names, span })
    }

    /// The `[n]` of `.const[n]`.
    pub(super) fn bank(&mut self) -> Parsed<u32> {
        self.expect(b'[')?;
        let bank = self.literal_u32("the number of a constant bank")?;
        self.expect(b']')?;
        Ok(bank)
    }

    fn alignment(&mut self) -> Parsed<Option<u32>> {
        self.eat_directive(".align").then(|| self.literal_u32("an alignment in bytes")).transpose()
    }

    /// `.attribute(..)`, if that is next.
    pub(super) fn attributes(&mut self) -> Parsed<Vec<SymbolAttribute>> {
        if !self.eat_directive(".attribute") {
            return Ok(Vec::new());
        }
        self.expect(b'(')?;
        let attributes = self.comma_list(|parser| {
            if parser.eat_directive(".managed") {
                return Ok(SymbolAttribute::Managed);
            }
            if !parser.eat_directive(".unified") {
                return Err(parser.unknown_directive("`.managed` or `.unified`", &[".managed", ".unified"]));
            }
            parser.expect(b'(')?;
            let upper = parser.literal_u64("the upper half of a UUID")?;
            parser.expect(b',')?;
            let lower = parser.literal_u64("the lower half of a UUID")?;
            parser.expect(b')')?;
            Ok(SymbolAttribute::Unified(upper, lower))
        })?;
        self.expect(b')')?;
        Ok(attributes)
    }

    fn element_type(&mut self) -> Parsed<ElementType> {
        let first = self.peek_directive();
        if let Some(opaque) = opaque_type(first) {
            self.take(first);
            return Ok(opaque);
        }
        let lanes = match first {
            ".v2" => 2,
            ".v4" => 4,
            _ => 1,
        };
        if lanes > 1 {
            self.take(first);
        }
        let name = self.peek_directive();
        let scalar = ScalarType::from_name(name).ok_or_else(|| self.not_a_type())?;
        self.take(name);
        Ok(ElementType::Data(RegType::vector(scalar, lanes)))
    }

    fn declarator(&mut self) -> Parsed<Declarator<'a>> {
        let name = self.name("a name")?;
        let mut declarator =
            Declarator { name, range: self.range()?, dimensions: Vec::new(), initializer: None };
        if declarator.range.is_some() {
            return Ok(declarator);
        }
        while self.peek() == b'[' {
            let start = self.position;
            let extent = self.dimension()?;
            if extent.is_none() && !declarator.dimensions.is_empty() {
                return Err(syntax_error("only the first extent of an array may be left out")
                    .at(self.span_from(start), ""));
            }
            declarator.dimensions.push(extent);
        }
        if self.eat(b'=') {
            declarator.initializer = Some(self.initializer()?);
        }
        Ok(declarator)
    }

    /// `<count>`, if that is next.
    pub(super) fn range(&mut self) -> Parsed<Option<u32>> {
        let open = self.next_span(1);
        if !self.eat(b'<') {
            return Ok(None);
        }
        let count = self.literal_u32("a count")?;
        self.close(open, b'>')?;
        Ok(Some(count))
    }

    fn dimension(&mut self) -> Parsed<Option<u64>> {
        let open = self.next_span(1);
        self.expect(b'[')?;
        let extent = (self.peek() != b']').then(|| self.literal_u64("a number of elements")).transpose()?;
        if matches!(self.peek(), b'*' | b'+' | b'-' | b'/' | b'<') {
            return Err(self.unexpected("`]`").with_help("an extent is one integer, not an expression"));
        }
        self.close(open, b']')?;
        Ok(extent)
    }

    fn initializer(&mut self) -> Parsed<Initializer<'a>> {
        let mut lists: Vec<(Span, Vec<Initializer<'a>>)> = Vec::new();
        loop {
            let open = self.next_span(1);
            if self.peek() == b'{' && lists.len() >= MAX_BRACE_DEPTH {
                return Err(self.too_deep());
            }
            let mut value = if !self.eat(b'{') {
                self.initial_value()?
            } else if self.eat(b'}') {
                Initializer::List(Vec::new())
            } else if self.is_at_field() {
                let fields = self.comma_list(Self::field)?;
                self.close(open, b'}')?;
                Initializer::Fields(fields)
            } else {
                lists.push((open, Vec::new()));
                continue;
            };
            loop {
                let Some((_, list)) = lists.last_mut() else { return Ok(value) };
                list.push(value);
                if self.eat(b',') {
                    break;
                }
                let (open, list) = lists.pop().expect("a list was just added to");
                self.close(open, b'}')?;
                value = Initializer::List(list);
            }
        }
    }

    fn is_at_field(&self) -> bool {
        self.is_at_symbol() && self.peek_from(self.position + self.peek_name().len()) == b'='
    }

    fn is_at_symbol(&self) -> bool {
        !matches!(self.peek_name(), "" | WARP_SIZE) || (self.is_ir && self.peek() == b'@')
    }

    fn field(&mut self) -> Parsed<(Ident<'a>, Ident<'a>)> {
        let name = self.name("the name of a field")?;
        self.expect(b'=')?;
        let start = self.position;
        if self.is_at_symbol() {
            self.name("a value")?;
        } else {
            self.constant()?;
        }
        Ok((name, Ident { text: &self.text[start..self.taken_end], span: self.span_from(start) }))
    }

    #[inline]
    fn initial_value(&mut self) -> Parsed<Initializer<'a>> {
        if self.is_at_symbol() {
            return self.initial_address(None);
        }
        let start = self.position;
        let value = self.constant()?;
        if self.peek() != b'(' {
            return Ok(Initializer::Number(value));
        }
        let is_literal = token::scan(self.text, start).1 == self.taken_end;
        let picks_a_byte = |mask: &u64| is_literal && (0..8).any(|byte| *mask == 0xff << (8 * byte));
        let mask = value.as_integer().filter(picks_a_byte).ok_or_else(|| {
            syntax_error("a mask must pick one whole byte")
                .at(self.span_from(start), "expected `0xff`, `0xff00` and so on")
        })?;
        let open = self.next_span(1);
        self.eat(b'(');
        let masked = if self.is_at_symbol() {
            self.initial_address(Some(mask))?
        } else {
            let byte = (self.integer_constant()? as u64 & mask) >> mask.trailing_zeros();
            Initializer::Number(Number::Signed(byte as i64))
        };
        self.close(open, b')')?;
        Ok(masked)
    }

    fn initial_address(&mut self, mask: Option<u64>) -> Parsed<Initializer<'a>> {
        let mut name = self.name("a variable or a function")?;
        let is_generic = name.text == "generic" && self.eat(b'(');
        if is_generic {
            name = self.name("a variable")?;
            self.expect(b')')?;
        }
        Ok(Initializer::Address(Box::new(InitialAddress { name, is_generic, offset: self.offset()?, mask })))
    }
}

fn opaque_type(name: &str) -> Option<ElementType> {
    match name {
        ".texref" => Some(ElementType::TexRef),
        ".samplerref" => Some(ElementType::SamplerRef),
        ".surfref" => Some(ElementType::SurfRef),
        _ => None,
    }
}
