//! `guard opcode.modifiers operands;`, whatever the opcode. This is the parser's hot path.

use std::borrow::Cow;

use super::constant::WARP_SIZE;
use super::{Parsed, Parser, is_reserved, syntax_error};
use crate::Span;
use crate::isa::{Number, Selector, Sign};
use crate::syntax::ast::{Guard, Instruction, NameUse, Operand, OperandKind, UNIFIED};
use crate::syntax::token::{self, TokenKind, span};

/// What may stand around a name, which depends on where it is.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(super) enum Place {
    Operand,
    Vector,
    Address,
    List,
}

impl<'a> Parser<'a> {
    pub(super) fn guard(&mut self) -> Parsed<Guard<'a>> {
        self.expect(b'@')?;
        Ok(Guard { is_negated: self.eat(b'!'), predicate: self.name("a predicate register")? })
    }

    /// Takes an instruction whose first word ends at `name_end`.
    #[inline]
    pub(super) fn instruction(
        &mut self,
        guard: Option<Guard<'a>>,
        name_end: usize,
    ) -> Parsed<Instruction<'a>> {
        let (bytes, start) = (self.bytes(), self.position);
        let mut end = name_end;
        while let next = token::directive_end(bytes, end)
            && next > end
        {
            end = next;
        }
        let mut opcode = Cow::Borrowed(&self.text[start..end]);
        self.take_to(end);
        if self.peek() == b'.' || (self.peek() == b'[' && opcode.ends_with(".const")) {
            self.detached_modifiers(&mut opcode)?;
        }
        let opcode_span = self.span_from(start);
        if opcode.ends_with(UNIFIED) {
            return Err(syntax_error("`.unified` goes after the address").at(opcode_span, ""));
        }

        self.recycle_operands();
        let before_operands = (self.position, self.taken_end);
        // Only the opcode tells a list of one number from an expression in parentheses.
        let takes_lists = &bytes[start..name_end] == b"call";
        if !self.eat(b';')
            && let Err(error) = self.operands_and_semicolon(takes_lists, &mut opcode)
        {
            self.operands.clear();
            self.blame_missing_semicolon(before_operands, error)?;
        }
        Ok(Instruction { guard, opcode, opcode_span, operands: std::mem::take(&mut self.operands) })
    }

    /// Modifiers after white space, and the bank of `ld.const[2].u32`.
    #[cold]
    fn detached_modifiers(&mut self, opcode: &mut Cow<'a, str>) -> Parsed<()> {
        loop {
            let mut ahead = token::tokens_from(self.text, self.position).filter(|next| !next.is_trivia());
            match ahead.next() {
                Some(next) if next.kind == TokenKind::Directive && !self.starts_next_statement(next) => {
                    opcode.to_mut().push_str(self.take(next.text).text);
                }
                Some(next)
                    if next.text == "["
                        && opcode.ends_with(".const")
                        && ahead.next().is_some_and(|bank| bank.kind == TokenKind::Integer) =>
                {
                    let bank = self.bank()?;
                    opcode.to_mut().push_str(&format!("[{bank}]"));
                }
                _ => return Ok(()),
            }
        }
    }

    #[inline]
    fn operands_and_semicolon(&mut self, takes_lists: bool, opcode: &mut Cow<'a, str>) -> Parsed<()> {
        loop {
            if !self.plain_name() && !self.plain_number() {
                self.operand(takes_lists)?;
                let last = self.operands.last().map(|last| &last.kind);
                if self.peek() == b'.'
                    && matches!(last, Some(OperandKind::Address(_) | OperandKind::Element(_)))
                    && self.eat_directive(UNIFIED)
                {
                    opcode.to_mut().push_str(UNIFIED);
                }
            }
            if !self.eat(b',') {
                return if self.eat(b';') { Ok(()) } else { self.missing_semicolon("`,` or `;`") };
            }
        }
    }

    /// Empties the list of operands that a reader has handed back.
    #[inline(always)]
    fn recycle_operands(&mut self) {
        while let Some(operand) = self.operands.pop() {
            match operand.kind {
                OperandKind::Name(_) | OperandKind::Number(..) => {}
                OperandKind::Address(mut parts) | OperandKind::Vector(mut parts) => {
                    parts.clear();
                    self.spare_parts = parts;
                }
                other => drop(other),
            }
        }
    }

    /// Takes a decimal number that is a whole operand.
    #[inline(always)]
    fn plain_number(&mut self) -> bool {
        let before @ (start, _) = (self.position, self.taken_end);
        let Some(value) = self.short_decimal().filter(|_| matches!(self.peek(), b',' | b';')) else {
            (self.position, self.taken_end) = before;
            return false;
        };
        let text = &self.text[start..self.taken_end];
        self.push_operand(start, OperandKind::Number(Number::Signed(value as i64), Some(text)));
        true
    }

    /// Takes a name with a separator right after it, which is what most operands are.
    #[inline(always)]
    fn plain_name(&mut self) -> bool {
        let (bytes, start) = (self.bytes(), self.position);
        let end = token::name_end(bytes, start);
        if end == start || !matches!(token::byte(bytes, end), b',' | b';' | b'}' | b']') {
            return false;
        }
        let name = &self.text[start..end];
        if bytes[start] != b'%' && is_reserved(name) {
            return false;
        }
        self.operands.push(Operand { kind: OperandKind::Name(name.into()), span: span(start, end) });
        (self.position, self.taken_end) = (end, end);
        true
    }

    #[inline]
    fn push_operand(&mut self, start: usize, kind: OperandKind<'a>) {
        self.operands.push(Operand { kind, span: self.span_from(start) });
    }

    /// Replaces the operands from `first` on by one that holds them.
    #[inline]
    fn wrap_operands(&mut self, first: usize, start: usize, kind: fn(Vec<Operand<'a>>) -> OperandKind<'a>) {
        let mut parts = std::mem::take(&mut self.spare_parts);
        parts.reserve_exact(self.operands.len() - first);
        parts.extend(self.operands.drain(first..));
        self.push_operand(start, kind(parts));
    }

    pub(super) fn operand(&mut self, takes_lists: bool) -> Parsed<()> {
        let (start, first) = (self.position, self.operands.len());
        match self.peek() {
            b'[' => return self.address(),
            b'(' if takes_lists => return self.argument_list(),
            b'{' => self.vector()?,
            _ => self.term(Place::Operand)?,
        }
        if !matches!(self.peek(), b'[' | b'|') {
            return Ok(());
        }
        let (is_name, may_pair) = match self.operands[first].kind {
            OperandKind::Name(name) => (name == name.name.into(), name == name.name.into()),
            OperandKind::Vector(_) | OperandKind::Sink => (false, true),
            _ => (false, false),
        };
        let open = self.next_span(1);
        if is_name && self.eat(b'[') {
            self.term(Place::Address)?;
            self.close(open, b']')?;
            self.wrap_operands(first, start, OperandKind::Element);
        } else if may_pair && self.eat(b'|') {
            let second = self.position;
            let kind = match !self.is_ir && self.eat_sink() {
                _ if self.is_ir => self.ir_term(Place::List)?,
                true => OperandKind::Sink,
                false => OperandKind::Name(self.name("a predicate register or `_`")?.text.into()),
            };
            self.push_operand(second, kind);
            self.wrap_operands(first, start, OperandKind::Pair);
        }
        Ok(())
    }

    /// Takes the bracket that closes the one at `open`.
    #[inline]
    pub(super) fn close(&mut self, open: Span, bracket: u8) -> Parsed<()> {
        if self.eat(bracket) { Ok(()) } else { Err(self.unclosed(open, &format!("`{}`", bracket as char))) }
    }

    pub(super) fn eat_sink(&mut self) -> bool {
        self.peek_name() == "_" && self.eat(b'_')
    }

    /// The parts between the bracket that is next and `closing`.
    #[inline]
    fn bracketed(
        &mut self,
        closing: u8,
        kind: fn(Vec<Operand<'a>>) -> OperandKind<'a>,
        part: impl Fn(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        let (start, first, open) = (self.position, self.operands.len(), self.next_span(1));
        self.take_to(start + 1);
        if closing != b')' || self.peek() != closing {
            loop {
                if self.is_ir || !self.plain_name() {
                    part(self)?;
                }
                if !self.eat(b',') {
                    break;
                }
            }
        }
        self.close(open, closing)?;
        self.wrap_operands(first, start, kind);
        Ok(())
    }

    fn vector(&mut self) -> Parsed<()> {
        let open = self.next_span(1);
        self.bracketed(b'}', OperandKind::Vector, |parser| match parser.peek() {
            b'[' | b'{' => Err(parser.unclosed(open, "`}`")),
            _ => parser.term(Place::Vector),
        })
    }

    fn address(&mut self) -> Parsed<()> {
        let first = self.operands.len();
        self.bracketed(b']', OperandKind::Address, |parser| match parser.peek() {
            b'{' if parser.operands.len() > first => parser.vector(),
            _ => parser.term(Place::Address),
        })
    }

    fn argument_list(&mut self) -> Parsed<()> {
        self.bracketed(b')', OperandKind::List, |parser| parser.term(Place::List))
    }

    /// A name with what may stand around it, a constant, or `_`.
    fn term(&mut self, place: Place) -> Parsed<()> {
        let (bytes, start) = (self.bytes(), self.position);
        let sign = match self.peek() {
            b'!' if place == Place::Operand => Some(Sign::Not),
            b'-' if place == Place::Operand => Some(Sign::Minus),
            _ => None,
        };
        let name_start = if sign.is_some() { token::trivia_end(bytes, start + 1) } else { start };
        let name = &self.text[name_start..token::name_end(bytes, name_start)];
        let kind = if self.is_ir {
            self.ir_term(place)?
        } else if name.is_empty() || name == WARP_SIZE {
            if name.is_empty() && !self.may_start_constant() {
                return Err(self.unexpected("an operand"));
            }
            let value = self.constant()?;
            OperandKind::Number(value, Some(&self.text[start..self.taken_end]))
        } else if place != Place::Address && self.eat_sink() {
            OperandKind::Sink
        } else {
            self.position = name_start;
            if is_reserved(name) {
                return Err(self.unexpected("an operand"));
            }
            self.take(name);
            let mut name = NameUse { sign, ..name.into() };
            match (self.peek(), place) {
                (b'.', Place::Operand | Place::Vector) => name.selector = self.selector()?,
                (b'+', Place::Operand | Place::Address) if sign.is_none() => name.offset = self.offset()?,
                _ => {}
            }
            OperandKind::Name(name)
        };
        self.push_operand(start, kind);
        Ok(())
    }

    #[inline]
    pub(super) fn may_start_constant(&self) -> bool {
        match self.peek() {
            b'0'..=b'9' | b'+' | b'-' | b'!' | b'~' | b'(' => true,
            b'.' => token::byte(self.bytes(), self.position + 1).is_ascii_digit(),
            _ => false,
        }
    }

    /// Takes `+ constant`, if that is next.
    #[inline]
    pub(super) fn offset(&mut self) -> Parsed<Option<i64>> {
        if self.eat(b'+') { self.integer_constant().map(Some) } else { Ok(None) }
    }

    pub(super) fn selector(&mut self) -> Parsed<Option<Selector>> {
        let next = self.peek_token().filter(|next| next.kind == TokenKind::Directive);
        let Some(next) = next.filter(|next| !self.is_at_declaration() && !self.starts_next_statement(*next))
        else {
            return Ok(None);
        };
        let selector = Selector::from_name(next.text).filter(|_| next.text != UNIFIED);
        let selector = selector.ok_or_else(|| self.unexpected("a selector such as `.x`"))?;
        self.take(next.text);
        Ok(Some(selector))
    }
}
