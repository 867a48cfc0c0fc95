//! The leaves of IR text: values with their types, symbols and constants. The parser of PTX's operands calls in here.

use crate::isa::{Access, Number, RegType, ScalarType, Sign};
use crate::syntax::ast::{Ident, NameUse, OperandKind};
use crate::syntax::ir_text::{Leaf, LeafKind, RESERVED, Type, name_end};
use crate::syntax::parser::instruction::Place;
use crate::syntax::parser::{Parsed, Parser};
use crate::syntax::token::{self, TokenKind};

impl<'a> Parser<'a> {
    pub(super) fn peek_ir_name(&self) -> &'a str {
        &self.text[self.position..name_end(self.bytes(), self.position)]
    }

    /// The first byte of the token after `word`, which comes next.
    pub(super) fn peek_after(&self, word: &str) -> u8 {
        token::byte(self.bytes(), token::trivia_end(self.bytes(), self.position + word.len()))
    }

    /// Takes `@name` or `@"name"`.
    pub(in crate::syntax::parser) fn ir_symbol(&mut self) -> Parsed<Ident<'a>> {
        let start = self.position;
        self.expect(b'@')?;
        let text = match self.peek_ir_name() {
            "" => self.string("a name")?,
            name => self.take(name).text,
        };
        Ok(Ident { text, span: self.span_from(start) })
    }

    /// Takes a decimal float, if one is next. It has 32 bits if it ends in `f`, and unlike in PTX may be subnormal.
    pub(in crate::syntax::parser) fn ir_float(&mut self) -> Option<Number> {
        let digits = self.position + usize::from(self.peek() == b'-');
        let is_number = token::byte(self.bytes(), digits).is_ascii_digit();
        let (TokenKind::Float, end) = is_number.then(|| token::scan_number(self.bytes(), digits))? else {
            return None;
        };
        let (text, is_single) = (&self.text[self.position..end], token::byte(self.bytes(), end) == b'f');
        let number = match is_single {
            true => Number::F32(text.parse::<f32>().ok()?.to_bits()),
            false => Number::F64(text.parse::<f64>().ok()?.to_bits()),
        };
        self.take_to(end + usize::from(is_single));
        Some(number)
    }

    /// Takes `#4`.
    pub(super) fn selector_number(&mut self) -> Parsed<u32> {
        self.expect(b'#')?;
        // As a token, the `3.` of `#3..=#6` is a float.
        let digits =
            self.text[self.position..].split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default();
        let number = digits.parse().map_err(|_| self.unexpected("the number of a selector"))?;
        self.take(digits);
        Ok(number)
    }

    pub(super) fn value_type(&mut self) -> Parsed<Type> {
        if self.eat_word("carry") {
            return Ok(Type::Carry);
        } else if self.eat_word("selector") {
            return Ok(Type::Selector);
        }
        let lanes = [("<2 x", 2), ("<4 x", 4)]
            .into_iter()
            .find(|(start, _)| self.eat_text(start))
            .map_or(1, |it| it.1);
        let name = self.peek_name();
        let scalar =
            ScalarType::from_name(&format!(".{name}")).filter(|&it| lanes == 1 || it != ScalarType::Pred);
        let scalar = scalar.ok_or_else(|| self.unexpected("a type such as `b32`"))?;
        self.take(name);
        (lanes > 1).then(|| self.expect(b'>')).transpose()?;
        Ok(Type::Reg(RegType::vector(scalar, lanes)))
    }

    /// Takes a leaf, with any type: `v: b32`, or for a constant `(5: b32)`.
    pub(super) fn leaf(&mut self) -> Parsed<Leaf<'a>> {
        let (start, open) = (self.position, self.next_span(1));
        let is_enclosed = self.eat(b'(');
        let kind = match (self.peek(), self.peek_ir_name()) {
            (b'@', _) => LeafKind::Symbol(self.ir_symbol()?.text),
            (b'"', _) => LeafKind::Quoted(self.string("a name")?),
            (b'#', _) => LeafKind::Selector(self.selector_number()?),
            (b'0'..=b'9' | b'-', _) => LeafKind::Number(self.constant()?),
            _ if self.eat_word("undef") => LeafKind::Undef,
            _ if self.eat_sink() => LeafKind::Sink,
            (_, name) if name.is_empty() || RESERVED.contains(&name) => {
                return Err(self.unexpected("a value"));
            }
            (_, name) => LeafKind::Name(self.take(name).text),
        };
        let is_typed = (is_enclosed || matches!(kind, LeafKind::Name(_))) && self.eat(b':');
        let ty = is_typed.then(|| self.value_type()).transpose()?;
        is_enclosed.then(|| self.close(open, b')')).transpose()?;
        Ok(Leaf { kind, access: Access::Read, ty, span: self.span_from(start) })
    }

    /// Takes a leaf that `&` or `out` may stand before.
    pub(super) fn marked_leaf(&mut self) -> Parsed<Leaf<'a>> {
        let (is_update, before) = (self.eat(b'&'), (self.position, self.taken_end));
        // `out` is also a likely name for a value.
        let is_out = self.eat_word("out") && !self.is_at_ir_end() && !matches!(self.peek_name(), "" | "with");
        if !is_out {
            (self.position, self.taken_end) = before;
        }
        let access = [(is_update, Access::ReadWrite), (is_out, Access::Write)].into_iter().find(|it| it.0);
        Ok(Leaf { access: access.map_or(Access::Read, |it| it.1), ..self.leaf()? })
    }

    /// A leaf of an operand, with what PTX allows around it. The leaf and any offset are added to `leaves`.
    pub(in crate::syntax::parser) fn ir_term(&mut self, place: Place) -> Parsed<OperandKind<'a>> {
        let sign = match self.peek() {
            _ if place != Place::Operand => None,
            b'!' => Some(Sign::Not),
            b'-' if !self.peek_after("-").is_ascii_digit() => Some(Sign::Minus),
            _ => None,
        };
        sign.inspect(|_| self.take_to(self.position + 1));
        let leaf = self.marked_leaf()?;
        let (name, start) = (&self.text[leaf.span.range()], self.position);
        let (mut selector, mut offset) = (None, None);
        match (self.peek(), place) {
            _ if matches!(leaf.kind, LeafKind::Sink) => {}
            (b'.', Place::Operand | Place::Vector) if start == self.taken_end => {
                selector = self.selector()?
            }
            (b'+', Place::Operand | Place::Address) if sign.is_none() => offset = self.offset()?,
            _ => {}
        }
        self.leaves.push(leaf);
        if let Some(offset) = offset {
            let kind = LeafKind::Number(Number::Signed(offset));
            self.leaves.push(Leaf { kind, access: Access::Read, ty: None, span: self.span_from(start) });
        }
        Ok(OperandKind::Name(NameUse { sign, name, selector, offset }))
    }
}
