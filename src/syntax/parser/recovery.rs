//! Where the parser goes on after an error. Each skip takes at least one token.

use super::Parser;
use super::mistakes::{ITEM_DIRECTIVES, MACRO_DIRECTIVES, SHARED_DIRECTIVES};
use crate::syntax::token::{self, Token};

impl<'a> Parser<'a> {
    /// The tokens of a faulty statement or item, each with whether it opens a line past the error.
    fn tokens_to_skip(&self, start: usize) -> impl Iterator<Item = (Token<'a>, bool)> + use<'a> {
        let (text, error_position, mut previous_end) = (self.text, self.position.max(start + 1), start);
        token::tokens_from(text, start).filter(|token| !token.is_trivia()).map(move |token| {
            let at = token.span.range();
            let opens_line = at.start >= error_position && text[previous_end..at.start].contains('\n');
            previous_end = at.end;
            (token, opens_line)
        })
    }

    /// Moves past the faulty statement at `start`.
    #[cold]
    pub(super) fn skip_statement(&mut self, start: usize) {
        let first = &self.text[start..token::scan(self.text, start).1];
        let ends_with_line =
            matches!(first, "#" | ".loc" | ".file" | ".target") || MACRO_DIRECTIVES.contains(&first);
        let (mut depth, mut end) = (0usize, start);
        for (token, opens_line) in self.tokens_to_skip(start) {
            let after = self.peek_from(token.span.end() as usize);
            let ends_vector = matches!(after, b',' | b';' | b'|' | b']');
            match token.text {
                _ if opens_line && ends_with_line => break,
                "{" | "}" | "@" if opens_line && depth == 0 && !ends_vector => break,
                "}" if depth == 0 && !ends_vector && end > start => break,
                "{" => depth += 1,
                "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
            end = token.span.end() as usize;
            if token.text == ";" {
                break;
            }
        }
        self.take_to(end);
    }

    /// Moves past the faulty item at `start`: to the next directive that opens a line outside its brackets.
    #[cold]
    pub(super) fn skip_item(&mut self, start: usize) {
        let is_macro = self.text[start..].starts_with(".MACRO");
        let (mut depth, mut end, mut is_initializer) = (0usize, start, false);
        for (token, opens_line) in self.tokens_to_skip(start) {
            let starts_item = (depth == 0 && (SHARED_DIRECTIVES.contains(&token.text) || token.text == "#"))
                || ITEM_DIRECTIVES.contains(&token.text);
            if opens_line && starts_item {
                break;
            }
            end = token.span.end() as usize;
            match token.text {
                "=" if depth == 0 => is_initializer = true,
                "{" if !is_initializer => depth += 1,
                "}" => depth = depth.saturating_sub(1),
                // Before a body, it only ends a `.pragma` in a kernel's header.
                ";" if depth == 0 && !is_macro && end > self.position && self.peek_from(end) != b'{' => break,
                ".ENDMACRO" if is_macro => break,
                _ => {}
            }
        }
        self.take_to(end);
    }
}
