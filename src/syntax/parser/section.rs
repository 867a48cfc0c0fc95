//! Sections of data beside the code: debug information, metadata and embedded source.

use super::{Parsed, Parser, syntax_error};
use crate::isa::ScalarType;
use crate::syntax::ast::{Ident, Metadata, Section, SectionAddress, SectionEntry};
use crate::syntax::token::{Token, TokenKind, span};

impl<'a> Parser<'a> {
    pub(super) fn section(&mut self) -> Parsed<Section<'a>> {
        let name = match self.peek_directive() {
            name if name.is_empty() || self.is_at_item() => {
                return Err(self.unexpected("a section name such as `.debug_info`"));
            }
            name => self.take(name),
        };
        let open = self.next_span(1);
        self.expect(b'{')?;
        let mut entries = Vec::new();
        while !self.eat(b'}') {
            let directive = self.peek_directive();
            let ty = match directive {
                ".b8" => ScalarType::B8,
                ".b16" => ScalarType::B16,
                ".b32" => ScalarType::B32,
                ".b64" => ScalarType::B64,
                _ if self.is_at_end() || self.is_at_item() => return Err(self.unclosed(open, "`}`")),
                _ => {
                    let label = self.name("`.b8`, `.b16`, `.b32`, `.b64`, a label or `}`")?;
                    self.expect(b':')?;
                    entries.push(SectionEntry::Label(Box::new(label)));
                    continue;
                }
            };
            self.take(directive);
            if !matches!(self.peek(), b'0'..=b'9' | b'-') {
                entries.push(SectionEntry::Address(ty, Box::new(self.section_address(ty)?)));
                continue;
            }
            loop {
                entries.push(SectionEntry::Number(ty, self.section_number(ty)?));
                if !self.eat(b',') {
                    break;
                }
            }
        }
        Ok(Section { name, entries })
    }

    #[inline]
    fn section_number(&mut self, ty: ScalarType) -> Parsed<i64> {
        let start = self.position;
        let is_negative = self.eat(b'-');
        let magnitude = self.literal_u64("an integer")?;
        let largest = if is_negative { 1 << (ty.bits() - 1) } else { u64::MAX >> (64 - ty.bits()) };
        if magnitude > largest && ty != ScalarType::B64 {
            return Err(
                syntax_error(format!("this number does not fit in `{ty}`")).at(self.span_from(start), "")
            );
        }
        Ok(if is_negative { magnitude.wrapping_neg() } else { magnitude } as i64)
    }

    fn section_address(&mut self, ty: ScalarType) -> Parsed<SectionAddress<'a>> {
        if ty.bits() < 32 {
            return Err(self.unexpected("an integer"));
        }
        let name = self.label_or_section("an integer, a label or a section name")?;
        let minus = self.eat(b'-').then(|| self.name("a label")).transpose()?;
        let offset = if minus.is_none() { self.literal_offset()? } else { None };
        Ok(SectionAddress { name, minus, offset })
    }

    pub(super) fn label_or_section(&mut self, what: &str) -> Parsed<Ident<'a>> {
        match self.peek_directive() {
            section if !section.is_empty() && ScalarType::from_name(section).is_none() => {
                Ok(self.take(section))
            }
            _ => self.name(what),
        }
    }

    /// Takes `+ literal`, if that is next.
    pub(super) fn literal_offset(&mut self) -> Parsed<Option<i64>> {
        self.eat(b'+').then(|| self.literal_u64("an offset in bytes").map(u64::cast_signed)).transpose()
    }

    pub(super) fn metadata(&mut self) -> Parsed<Metadata<'a>> {
        let (mut labels, mut is_label) = (Vec::new(), false);
        let text = self.braced_text(&[".metadata_domain", ".metadata"], |token| {
            if is_label && token.kind == TokenKind::String {
                let inside = token.span.range();
                let text = &token.text[1..token.text.len() - 1];
                labels.push(Ident { text, span: span(inside.start + 1, inside.end - 1) });
            }
            is_label = token.text == ".metadata_label";
        })?;
        Ok(Metadata { text, labels })
    }

    pub(super) fn intermediate_source(&mut self) -> Parsed<&'a str> {
        self.braced_text(&[".code_block"], |_| {})
    }

    /// Takes balanced braces, whose contents start with one of `entries`, and gives the text between them.
    fn braced_text(&mut self, entries: &[&str], mut visit: impl FnMut(Token<'a>)) -> Parsed<&'a str> {
        let open = self.next_span(1);
        self.expect(b'{')?;
        if self.peek() != b'}' && !entries.contains(&self.peek_directive()) {
            return Err(self.unknown_directive(&format!("`{}`", entries[0]), entries));
        }
        let mut depth = 0usize;
        loop {
            let token =
                self.peek_token().filter(|token| token.kind != TokenKind::Invalid && token.text != ";");
            let token = token.ok_or_else(|| self.unclosed(open, "`}`"))?;
            self.take(token.text);
            match token.text {
                "{" => depth += 1,
                "}" if depth == 0 => return Ok(&self.text[open.end() as usize..token.span.start() as usize]),
                "}" => depth -= 1,
                _ => visit(token),
            }
        }
    }
}
