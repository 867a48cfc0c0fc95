//! What the parser says about text that it cannot take.
//!
//! The grammar only knows what it expected. Here the text around the place is searched for the likely cause:
//! a habit from C, from inline assembly, or from an editor. All of it is off the hot path.

use super::{Parsed, Parser, is_reserved, syntax_error};
use crate::isa::{InstType, ScalarType};
use crate::syntax::token::{self, Token, TokenKind, span};
use crate::{Diagnostic, Span};

/// Directives that can only start something at module level, or a function's declaration.
pub(super) const ITEM_DIRECTIVES: &[&str] = &[
    ".version",
    ".target",
    ".address_size",
    ".file",
    ".section",
    ".metadata_section",
    ".nv_intermediate_source_section",
    ".alias",
    ".entry",
    ".func",
    ".visible",
    ".extern",
    ".weak",
    ".common",
];
pub(super) const SHARED_DIRECTIVES: &[&str] =
    &[".global", ".const", ".shared", ".local", ".pragma", ".align", ".tex"];
const BODY_DIRECTIVES: &[&str] = &[".reg", ".param", ".loc", ".loc_intermediate"];
pub(super) const MACRO_DIRECTIVES: &[&str] = &[".MACRO", ".ENDMACRO", ".IF", ".ELIF", ".ELSE", ".ENDIF"];

/// The first characters of `text` in backquotes.
pub(in crate::syntax) fn quote(text: &str) -> String {
    const MOST_BYTES: usize = 48;
    let shown = text[..text.floor_char_boundary(MOST_BYTES)].lines().next().unwrap_or_default();
    format!("`{shown}{}`", if shown.len() < text.len() { "..." } else { "" })
}

impl<'a> Parser<'a> {
    pub(super) fn is_at_line_start(&self) -> bool {
        self.text[self.taken_end..self.position].contains('\n')
    }

    /// The empty span just after the last token taken.
    fn gap(&self) -> Span {
        span(self.taken_end, self.taken_end)
    }

    pub(super) fn is_at_item(&self) -> bool {
        let directive = self.peek_directive();
        ITEM_DIRECTIVES.contains(&directive)
            || directive == ".pragma"
            || self.is_at_declaration()
            || self.text[self.position..].starts_with(token::DWARF_MARK)
    }

    /// Whether `next` opens a line and can be no modifier or selector, so that a `;` must be missing.
    pub(super) fn starts_next_statement(&self, next: Token) -> bool {
        matches!(next.text, ".loc" | ".reg" | ".pragma") && self.is_at_line_start()
    }

    /// After an error in the operands: were they the next statement, as in `ret` with no `;` before a label?
    #[cold]
    pub(super) fn blame_missing_semicolon(
        &mut self,
        before_operands: (usize, usize),
        error: Diagnostic,
    ) -> Parsed<()> {
        let at_error = (self.position, self.taken_end);
        (self.position, self.taken_end) = before_operands;
        let name = self.peek_name();
        let is_statement = match self.peek() {
            b'}' => true,
            b'@' | b'.' => self.is_at_line_start() && !self.may_start_constant(),
            b'%' => false,
            _ => {
                self.is_at_line_start()
                    && !name.is_empty()
                    && self.text[self.position + name.len()..].starts_with(['.', ':'])
            }
        };
        if is_statement {
            return self.missing_semicolon("`;`");
        }
        (self.position, self.taken_end) = at_error;
        Err(error)
    }

    /// The error for a next token that is not `expected`.
    #[cold]
    pub(super) fn unexpected(&self, expected: &str) -> Diagnostic {
        if let Some(error) = self.known_mistake() {
            return error;
        }
        let Some(found) = self.peek_token() else {
            return syntax_error(format!("the file ends where {expected} was expected"))
                .at(self.gap(), "")
                .with_help("the file may have been cut short");
        };
        let error = syntax_error(format!("expected {expected}, found {}", quote(found.text)));
        match found.kind {
            TokenKind::Name if is_reserved(found.text) => error.at(found.span, "this name is reserved"),
            _ => error.at(found.span, ""),
        }
    }

    /// The error for a missing piece of punctuation. At the end of a line, it points there.
    #[cold]
    pub(super) fn missing(&self, punctuation: u8) -> Diagnostic {
        self.missing_after(&format!("`{}`", char::from(punctuation)))
    }

    fn missing_after(&self, expected: &str) -> Diagnostic {
        let error = self.unexpected(expected);
        match self.peek_token() {
            Some(found) if self.is_at_line_start() && self.known_mistake().is_none() => {
                error.at(self.gap(), format!("expected {expected} here")).also(found.span, "")
            }
            _ => error,
        }
    }

    /// Reports a `;` that is missing where a statement plainly ends; anything else is an error to recover from.
    #[cold]
    pub(super) fn missing_semicolon(&mut self, expected: &str) -> Parsed<()> {
        if let Some(error) = self.known_mistake() {
            return Err(error);
        }
        let Some(found) = self.peek_token() else { return Err(self.unexpected(expected)) };
        let after = self.peek_from(found.span.end() as usize);
        let starts_statement = match found.kind {
            TokenKind::Name => !found.text.starts_with('%') && after != b',',
            TokenKind::Directive => true,
            _ => matches!(found.text, "@" | "{" | "}"),
        };
        let ends_scope = found.text == "}" && !matches!(after, b',' | b';' | b'|' | b']');
        if ends_scope || (starts_statement && self.is_at_line_start()) {
            self.report(
                syntax_error("this statement lacks its semicolon").at(self.gap(), "expected `;` here"),
            );
            return Ok(());
        }
        let is_operand = matches!(found.kind, TokenKind::Name | TokenKind::Integer | TokenKind::Float)
            || matches!(found.text, "[" | "{");
        let error = self.unexpected(expected);
        Err(if is_operand { error.with_help("a comma may be missing before it") } else { error })
    }

    /// The error for a bracket at `open` that the next token should have closed.
    #[cold]
    pub(super) fn unclosed(&self, open: Span, closing: &str) -> Diagnostic {
        if let Some(error) = self.known_mistake() {
            return error;
        }
        let opening = &self.text[open.range()];
        self.missing_after(closing).also(open, format!("this `{opening}` is not closed"))
    }

    #[cold]
    pub(super) fn unclosed_body(&self, open: Span) -> Diagnostic {
        let next = if self.is_at_end() { "the file ends" } else { "the next function starts" };
        syntax_error(format!("{next} inside a function's body"))
            .at(self.gap(), "expected `}` after this")
            .also(open, "this `{` is not closed")
    }

    /// As [`Self::unexpected`], suggesting one of `known` if the next word is close to it.
    #[cold]
    pub(super) fn unknown_directive(&self, expected: &str, known: &[&str]) -> Diagnostic {
        let error = self.unexpected(expected);
        let (directive, name) = (self.peek_directive(), self.peek_name());
        let dotted = format!(".{}{name}", directive.trim_start_matches('.')).to_ascii_lowercase();
        match known.iter().find(|known| **known == dotted && **known != directive) {
            _ if error.help().is_some() => error,
            Some(known) => error.with_help(format!("did you mean `{known}`?")),
            None => error.suggest(directive, known),
        }
    }

    #[cold]
    pub(super) fn not_a_type(&self) -> Diagnostic {
        let name = self.peek_directive();
        let Some(holder) = InstType::from_name(name).map(InstType::holder) else {
            let types: Vec<_> = ScalarType::ALL.iter().map(|ty| ty.name()).collect();
            return self.unknown_directive("a type such as `.b32`", &types);
        };
        syntax_error(format!("only instructions can have the type `{name}`"))
            .at(self.next_span(name.len()), "")
            .with_help(format!("declare it as `{holder}`"))
    }

    #[cold]
    pub(super) fn not_a_constant(&self) -> Diagnostic {
        let name = self.peek_name();
        if name.is_empty() || self.known_mistake().is_some() {
            return self.unexpected("a constant");
        }
        let at = self.next_span(name.len());
        if self.text[..self.taken_end].ends_with('+') {
            syntax_error(format!("an offset must be a constant, and {} is not one", quote(name)))
                .at(at, "")
                .with_help("the form is `name+constant`; to add two registers, use an `add` instruction")
        } else {
            self.unexpected("a constant").with_help("an operand cannot compute with a register or a variable")
        }
    }

    #[cold]
    pub(super) fn not_a_statement(&self) -> Diagnostic {
        let Some(found) = self.peek_token() else { return self.unexpected("a statement") };
        match found.text {
            ";" => self.extra_semicolon(),
            ".branchtargets" | ".calltargets" | ".callprototype" => {
                syntax_error(format!("`{}` needs a label before it", found.text)).at(found.span, "")
            }
            text if ITEM_DIRECTIVES.contains(&text) || text.starts_with(token::DWARF_MARK) => {
                syntax_error(format!("{} cannot stand inside a function", quote(text)))
                    .at(found.span, "")
                    .with_help("move it to module level, or look for a missing `}` above")
            }
            _ => self.unknown_directive("a statement", &[SHARED_DIRECTIVES, BODY_DIRECTIVES].concat()),
        }
    }

    #[cold]
    pub(super) fn not_an_item(&self) -> Diagnostic {
        let error = self.unknown_directive("a directive", &[SHARED_DIRECTIVES, ITEM_DIRECTIVES].concat());
        let Some(found) = self.peek_token().filter(|_| self.known_mistake().is_none()) else { return error };
        match found.text {
            ";" => self.extra_semicolon(),
            "}" => syntax_error("this `}` closes nothing").at(found.span, ""),
            ".loc" => syntax_error("`.loc` can only stand inside a function").at(found.span, ""),
            _ if found.kind == TokenKind::Name && error.help().is_none() && self.taken_end > 0 => {
                error.with_help("instructions and labels can only stand inside a function")
            }
            _ => error,
        }
    }

    fn extra_semicolon(&self) -> Diagnostic {
        let help = match self.text[..self.taken_end].ends_with(';') {
            true => "remove it: PTX has no empty statement",
            false => "remove it: what comes before ends without one",
        };
        syntax_error("extra semicolon").at(self.next_span(1), "").with_help(help)
    }

    /// A cause that the text at the parser's position shows, whatever was expected there.
    fn known_mistake(&self) -> Option<Diagnostic> {
        if self.last_string.end() as usize == self.taken_end
            && self.text[self.last_string.range()].contains('\n')
        {
            let quote = self.last_string.start();
            return Some(
                syntax_error("this string is not closed on its line").at(Span::new(quote, quote + 1), ""),
            );
        }
        let found = self.peek_token()?;
        let rest = &self.text[self.position..];
        let before = self.text[..self.taken_end].trim_end_matches(token::is_word_char);
        let previous_word = &self.text[before.len()..self.taken_end];
        let touches_word = self.taken_end == self.position && !previous_word.is_empty();
        let follows_name =
            previous_word.starts_with(|first: char| !first.is_ascii_digit()) && !before.ends_with('.');
        Some(match found.kind {
            TokenKind::Invalid if found.text != "." || !touches_word => self.invalid_token(found),
            _ if MACRO_DIRECTIVES.contains(&found.text) => {
                syntax_error(format!("`{}` is macro syntax, not plain PTX", found.text))
                    .at(found.span, "ptxas refuses this")
                    .with_help("turn the file into plain PTX with `ptxt expand`")
            }
            _ if rest.starts_with("%%") => syntax_error("doubled `%`")
                .at(self.next_span(2), "")
                .with_help("`%%` is how inline assembly escapes a percent sign; plain PTX has a single `%`"),
            _ if let Some(error) = self.malformed_number(self.position) => error,
            TokenKind::Integer | TokenKind::Float
                if let Some(error) = self.malformed_number(found.span.end() as usize) =>
            {
                error
            }
            _ if touches_word && follows_name && rest.starts_with('.') => {
                syntax_error("a name cannot contain a dot")
                    .at(found.span, "")
                    .with_help("use `_` or `$` in its place")
            }
            _ if found.text == "-" && follows_name => syntax_error("an offset cannot be subtracted")
                .at(found.span, "")
                .with_help("add a negative one: `a+-4`, not `a-4`"),
            _ => return None,
        })
    }

    fn invalid_token(&self, found: Token) -> Diagnostic {
        let character = found.text.chars().next().expect("a token is not empty");
        match character {
            '/' => syntax_error("this comment is never closed").at(self.next_span(2), "no `*/` follows"),
            '"' => syntax_error("this string is never closed").at(self.next_span(1), "no `\"` follows"),
            '.' if found.text.len() > 1 => syntax_error("this `.source_begin` has no `.source_end`")
                .at(self.next_span(".source_begin".len()), "")
                .with_help("`.source_begin` must end its line, and `.source_end` have one of its own"),
            '#' => {
                let word = &self.text[self.position..token::name_end(self.bytes(), self.position + 1)];
                let help = match word {
                    "#line" => "a line marker needs a file name and a line of its own: `#line 4 \"a.cu\"`",
                    "#pragma" => "PTX spells it `.pragma \"text\";`",
                    "#" => "comments start with `//`",
                    _ => "run the C preprocessor first, or use `.MACRO` and `.IF` with `ptxt expand`",
                };
                syntax_error(format!("{} is not PTX: ptxas runs no preprocessor", quote(word)))
                    .at(self.next_span(word.len()), "")
                    .with_help(help)
            }
            _ => {
                let shown = match character.is_ascii_graphic() {
                    true => format!("`{character}`"),
                    false => format!("U+{:04X}", u32::from(character)),
                };
                let error = syntax_error(format!("stray character {shown}"))
                    .at(self.next_span(character.len_utf8()), "");
                let help = match character {
                    '\0' | '\x7f' | '\u{fffd}' => {
                        "this is not plain text; of a binary that is not ELF, read what `cuobjdump -ptx` prints"
                    }
                    '\x1b' => "this looks like a terminal's colour code; save the text without them",
                    '\\' => "escapes such as `\\n` belong to C strings, not to PTX",
                    '\'' | '\u{201c}' | '\u{201d}' => "strings stand between plain `\"` quotes",
                    '\u{2013}' | '\u{2212}' => "it looks like `-`, but is not",
                    _ => return error,
                };
                error.with_help(help)
            }
        }
    }

    /// ptxas reads `0.5f` as a number and a name. This joins the two tokens that meet at `seam`.
    fn malformed_number(&self, seam: usize) -> Option<Diagnostic> {
        let is_part = |character| character == '.' || token::is_word_char(character);
        let before = self.text[..seam].trim_end_matches(is_part);
        let (start, end) =
            (before.len(), self.text.len() - self.text[seam..].trim_start_matches(is_part).len());
        let word = &self.text[start..end];
        let is_number = word.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit());
        if !is_number || before.ends_with('%') || start == seam || end == seam {
            return None;
        }
        let suffix = &self.text[seam..end];
        let wrong_length = |prefix, wanted, digits: &[u8]| {
            let found = digits.iter().take_while(|digit| digit.is_ascii_hexdigit()).count();
            format!("`{prefix}` takes exactly {wanted} hex digits, not {found}")
        };
        let help = match word.as_bytes() {
            [b'0', b'f' | b'F', digits @ ..] => &wrong_length("0f", 8, digits),
            [b'0', b'd' | b'D', digits @ ..] => &wrong_length("0d", 16, digits),
            [b'0', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => {
                "a leading 0 means octal, which has no 8 or 9"
            }
            _ if matches!(suffix, "f" | "F") => "drop the C suffix `f`: the instruction gives the type",
            _ if suffix.chars().all(|letter| "uUlL".contains(letter)) => {
                "the only suffix is an upper-case `U`"
            }
            _ => "numbers look like `42`, `0x2aU`, `1.5e3` or `0f3FC00000`; a name cannot start with a digit",
        };
        let error = syntax_error(format!("malformed number {}", quote(word)));
        Some(error.at(span(start, end), "").with_help(help))
    }
}
