//! Instructions written straight from their shapes. Lifting needs no tree for them, and so allocates nothing.

use super::{UNIFIED, Writer};
use crate::isa::{Number, Shape, Sign, Term};

/// What a leaf is written as.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(crate) enum Word<'a> {
    Name(&'a str),
    /// The stem and the number of a register in a range.
    Numbered(&'a str, u32),
    Number(Number),
}

impl Writer<'_> {
    /// Starts a line with an instruction's guard, as its predicate and whether that is negated, and its opcode.
    #[inline(always)]
    pub(crate) fn start_instruction(&mut self, guard: Option<(Word<'_>, bool)>, opcode: &str) {
        self.indent();
        if let Some((predicate, is_negated)) = guard {
            self.text(if is_negated { "@!" } else { "@" }).word(predicate);
            self.text(" ");
        }
        self.text(opcode.strip_suffix(UNIFIED).unwrap_or(opcode));
    }

    /// Ends the line that [`Writer::start_instruction`] began with the same opcode.
    #[inline]
    pub(crate) fn end_instruction<'s, 'w, L: 's>(
        &mut self,
        opcode: &str,
        operands: impl Iterator<Item = &'s Shape<L>>,
        word_of: &mut impl FnMut(&L) -> Word<'w>,
    ) {
        self.shapes(opcode, " \t", operands, word_of);
        self.text(";\n");
    }

    /// Writes operands, with `gap` before the first.
    #[inline]
    pub(crate) fn shapes<'s, 'w, L: 's>(
        &mut self,
        opcode: &str,
        gap: &str,
        operands: impl Iterator<Item = &'s Shape<L>>,
        word_of: &mut impl FnMut(&L) -> Word<'w>,
    ) {
        let mut is_unified = opcode.ends_with(UNIFIED);
        for (index, operand) in operands.enumerate() {
            if index == 0 {
                self.text(gap)
            } else {
                self.text(", ")
            };
            self.shape(operand, word_of);
            if is_unified && matches!(operand, Shape::Address(_) | Shape::Element(_)) {
                is_unified = false;
                self.text(UNIFIED);
            }
        }
    }

    #[inline(always)]
    fn shape<'w, L>(&mut self, shape: &Shape<L>, word_of: &mut impl FnMut(&L) -> Word<'w>) {
        match shape {
            Shape::Term(Term { sign: None, leaf, selector: None, offset: None }) => self.word(word_of(leaf)),
            _ => self.any_shape(shape, word_of),
        }
    }

    fn any_shape<'w, L>(&mut self, shape: &Shape<L>, word_of: &mut impl FnMut(&L) -> Word<'w>) {
        if let Shape::Term(term) = shape {
            if let Some(sign) = term.sign {
                self.out.push(if sign == Sign::Not { '!' } else { '-' });
            }
            self.word(word_of(&term.leaf));
            if let Some(selector) = &term.selector {
                self.text(selector.name());
            }
            if let Some(offset) = &term.offset {
                self.text("+").word(word_of(offset));
            }
            return;
        }
        let (open, separator, close) = shape.punctuation();
        self.text(open).separated(shape.parts(), separator, |writer, part| writer.shape(part, word_of));
        self.text(close);
    }

    /// A copy of a known length is a store, where any other is a call.
    #[inline(always)]
    fn short_text(&mut self, text: &str) -> &mut Self {
        match text.len() {
            2 => self.text(&text[..2]),
            3 => self.text(&text[..3]),
            4 => self.text(&text[..4]),
            _ => self.text(text),
        }
    }

    #[inline(always)]
    pub(crate) fn word(&mut self, word: Word<'_>) {
        match word {
            Word::Name(name) => _ = self.text(name),
            Word::Numbered(stem, number) => {
                _ = self.short_text(stem).short_text(itoa::Buffer::new().format(number))
            }
            Word::Number(number) => self.number(number),
        }
    }
}
