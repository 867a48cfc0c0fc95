//! Text to tree, by recursive descent straight over the bytes.
//!
//! Invariant: between calls the parser stands on the first byte of a token, so one byte decides most choices.
//! Whatever can nest without bound keeps its own stack. After an error, parsing goes on at the next statement
//! or item. Linear in the length of the text.

mod body;
mod constant;
mod declaration;
mod instruction;
mod ir_text;
mod item;
mod mistakes;
mod recovery;
mod section;

pub(crate) use body::BodySink;
pub(crate) use ir_text::{parse_ir_body, parse_ir_outline};

use super::ast::{Ident, Module, Operand};
use super::dump;
use super::ir_text::{FORMAT, Leaf, is_ir_text};
use super::token::{self, Token, span};
use crate::limits::{MAX_DIAGNOSTICS, MAX_INPUT_BYTES};
use crate::{Diagnostic, DiagnosticKind, Error, Span};

pub(super) use constant::evaluate;
pub(super) use mistakes::quote;

type Parsed<T> = Result<T, Diagnostic>;

/// Parses one module. Names are not resolved, and instructions are not looked up.
///
/// # Errors
/// Every syntax error in the text, up to [`MAX_DIAGNOSTICS`].
///
/// ```
/// let module = ptxt::syntax::parse_ptx(".version 8.0 .target sm_80 .entry empty() { ret; }")?;
/// assert_eq!(module.items.len(), 3);
/// # Ok::<(), ptxt::Error>(())
/// ```
pub fn parse_ptx(text: &str) -> Result<Module<'_>, Error> {
    match parse_ptx_recovering(text) {
        (module, None) => Ok(module),
        (_, Some(error)) => Err(error),
    }
}

/// As [`parse_ptx`], but also gives the tree of faulty text, less the statements and items that are wrong.
pub fn parse_ptx_recovering(text: &str) -> (Module<'_>, Option<Error>) {
    let mut errors = Vec::new();
    let module = parse_module(text, Bodies::Parse, &mut errors);
    (module, (!errors.is_empty()).then(|| Error::in_text(errors, text)))
}

/// Parses all but the function bodies, which get their span and no statements.
///
/// Errors inside a body are left for [`parse_body`] to report, even those that hide where it ends.
pub(crate) fn parse_outline<'a>(text: &'a str, errors: &mut Vec<Diagnostic>) -> Module<'a> {
    parse_module(text, Bodies::Skip, errors)
}

/// Parses a body that [`parse_outline`] found in the same text, and gives its errors.
pub(crate) fn parse_body<'a>(text: &'a str, span: Span, sink: &mut impl BodySink<'a>) -> Vec<Diagnostic> {
    let mut parser = Parser::new(text, span.start() as usize);
    parser.body(sink);
    parser.errors
}

fn parse_module<'a>(text: &'a str, bodies: Bodies, errors: &mut Vec<Diagnostic>) -> Module<'a> {
    match only_module(text) {
        Ok(range) => {
            let mut parser = Parser { bodies, ..Parser::new(&text[..range.end], range.start) };
            let module = parser.module();
            errors.append(&mut parser.errors);
            module
        }
        Err(error) => {
            errors.push(error);
            Module::default()
        }
    }
}

/// What rules out any text, PTX or IR, before it is parsed.
fn check_size_and_line_ends(text: &str) -> Parsed<()> {
    if text.len() > MAX_INPUT_BYTES {
        return Err(crate::source::too_large());
    }
    // Without a line feed, the first `//` would silently turn the rest of the file into a comment.
    if !text.contains('\n') && text.split_once("//").is_some_and(|(_, rest)| rest.trim_end().contains('\r')) {
        return Err(syntax_error("the lines end with a carriage return alone, which ends no comment in PTX")
            .with_help("save the file with LF or CRLF line ends"));
    }
    Ok(())
}

/// Where the one module of `text` stands: all of it, unless it has the banners of `cuobjdump`.
pub(super) fn only_module(text: &str) -> Parsed<std::ops::Range<usize>> {
    check_size_and_line_ends(text)?;
    if is_ir_text(text) {
        let start = token::trivia_end(text.as_bytes(), 0);
        return Err(syntax_error("this is IR text, and only PTX will do here")
            .at(span(start, start + FORMAT.len()), "")
            .with_help("`ptxt opt` lifts it to PTX"));
    }
    match dump::module_ranges(text).as_deref() {
        None => Ok(0..text.len()),
        Some([only]) => Ok(only.clone()),
        Some([]) => Err(syntax_error("this `cuobjdump` dump holds no PTX")),
        Some(all) => Err(syntax_error(format!("this is a `cuobjdump` dump of {} modules", all.len()))
            .with_help("pick one with `--module N`, or with `Source::module` in a program")),
    }
}

fn syntax_error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Syntax, message)
}

/// What to do with function bodies.
#[derive(Copy, Clone, PartialEq, Eq)]
enum Bodies {
    Parse,
    /// Find the end by matching braces.
    Skip,
    /// Find the end by parsing, since braces have turned out not to match.
    Measure,
}

struct Parser<'a> {
    text: &'a str,
    /// The start of the next token.
    position: usize,
    /// The end of the last token taken.
    taken_end: usize,
    /// The last string taken: a missing quote shows only at the token after it.
    last_string: Span,
    bodies: Bodies,
    /// The operands of the lists being parsed, so that each list is allocated once, at its size.
    operands: Vec<Operand<'a>>,
    /// The emptied list of an operand in brackets, for the next one.
    spare_parts: Vec<Operand<'a>>,
    errors: Vec<Diagnostic>,
    /// Whether this is IR text, which has names, leaves and ends of statements of its own.
    is_ir: bool,
    /// The leaves of the statement of IR text that is being parsed.
    leaves: Vec<Leaf<'a>>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, start: usize) -> Self {
        Self {
            text,
            position: token::trivia_end(text.as_bytes(), start),
            taken_end: start,
            last_string: Span::default(),
            bodies: Bodies::Parse,
            operands: Vec::new(),
            spare_parts: Vec::new(),
            errors: Vec::new(),
            is_ir: false,
            leaves: Vec::new(),
        }
    }

    #[inline]
    fn bytes(&self) -> &'a [u8] {
        self.text.as_bytes()
    }

    /// The first byte of the next token; 0 at the end.
    #[inline]
    fn peek(&self) -> u8 {
        token::byte(self.bytes(), self.position)
    }

    #[inline]
    fn is_at_end(&self) -> bool {
        self.position >= self.text.len()
    }

    /// The first byte of the first token from `at` on.
    #[inline]
    fn peek_from(&self, at: usize) -> u8 {
        token::byte(self.bytes(), token::trivia_end(self.bytes(), at))
    }

    /// The span of the next `length` bytes.
    #[inline]
    fn next_span(&self, length: usize) -> Span {
        span(self.position, self.position + length)
    }

    fn peek_token(&self) -> Option<Token<'a>> {
        token::tokens_from(self.text, self.position).next()
    }

    /// The next token if it is a name; else empty.
    #[inline]
    fn peek_name(&self) -> &'a str {
        &self.text[self.position..token::name_end(self.bytes(), self.position)]
    }

    /// The next token if it is a dotted word; else empty.
    #[inline]
    fn peek_directive(&self) -> &'a str {
        &self.text[self.position..token::directive_end(self.bytes(), self.position)]
    }

    /// Takes the text up to `end`, and the trivia after it.
    #[inline]
    fn take_to(&mut self, end: usize) {
        self.taken_end = end;
        self.position = token::trivia_end(self.bytes(), end);
    }

    /// Takes `word`, which is known to come next.
    #[inline]
    fn take(&mut self, word: &'a str) -> Ident<'a> {
        let (start, end) = (self.position, self.position + word.len());
        self.take_to(end);
        Ident { text: word, span: span(start, end) }
    }

    #[inline]
    fn eat(&mut self, punctuation: u8) -> bool {
        let is_next = self.peek() == punctuation;
        if is_next {
            self.take_to(self.position + 1);
        }
        is_next
    }

    fn eat_directive(&mut self, directive: &'static str) -> bool {
        let is_next = self.peek_directive() == directive;
        if is_next {
            self.take(directive);
        }
        is_next
    }

    #[inline]
    fn expect(&mut self, punctuation: u8) -> Parsed<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.missing(punctuation)) }
    }

    fn expect_keyword(&mut self, keyword: &'static str) -> Parsed<()> {
        if self.peek_name() != keyword {
            return Err(self.unexpected(&format!("`{keyword}`")));
        }
        self.take(keyword);
        Ok(())
    }

    /// Takes the `;` of a statement. One that is missing at the end of a line costs no other statement.
    #[inline]
    fn end_statement(&mut self) -> Parsed<()> {
        if self.is_ir {
            return self.end_ir_statement();
        }
        if self.eat(b';') { Ok(()) } else { self.missing_semicolon("`;`") }
    }

    /// The span from `start` through the last token taken.
    #[inline]
    fn span_from(&self, start: usize) -> Span {
        span(start, self.taken_end)
    }

    /// Takes a name that is not reserved. `what` says what it would name.
    #[inline]
    fn name(&mut self, what: &str) -> Parsed<Ident<'a>> {
        if self.is_ir && self.peek() == b'@' {
            return self.ir_symbol();
        }
        let name = self.peek_name();
        if name.is_empty() || is_reserved(name) { Err(self.unexpected(what)) } else { Ok(self.take(name)) }
    }

    /// Takes a string, and gives what is between its quotes.
    fn string(&mut self, what: &str) -> Parsed<&'a str> {
        let start = self.position;
        let end = (self.peek() == b'"').then(|| token::string_end(self.bytes(), start)).flatten();
        let end = end.ok_or_else(|| self.unexpected(what))?;
        self.take_to(end);
        self.last_string = span(start, end);
        Ok(&self.text[start + 1..end - 1])
    }

    /// One or more of something, with commas between.
    fn comma_list<T>(&mut self, mut element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = vec![element(self)?];
        while self.eat(b',') {
            list.push(element(self)?);
        }
        Ok(list)
    }

    /// Records an error. One past the limit, which lets [`Error`] say that there are more, ends the parse.
    #[cold]
    fn report(&mut self, error: Diagnostic) {
        if self.errors.len() <= MAX_DIAGNOSTICS {
            self.errors.push(error);
        }
    }

    fn has_given_up(&self) -> bool {
        self.errors.len() > MAX_DIAGNOSTICS
    }
}

#[inline]
fn is_reserved(name: &str) -> bool {
    matches!(name, "_" | constant::WARP_SIZE | "function_name" | "inlined_at")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::ast::ItemKind;

    const SAMPLE: &str = include_str!("../../../tests/syntax_data/everything.ptx");

    fn parse_in_two_steps(text: &str) -> (Module<'_>, Option<Error>) {
        let mut errors = Vec::new();
        let mut module = parse_outline(text, &mut errors);
        for item in &mut module.items {
            if let ItemKind::Function(function) = &mut item.kind
                && let Some(body) = &mut function.body
            {
                assert!(body.statements.is_empty());
                let mut tree = body::TreeSink::default();
                errors.extend(parse_body(text, body.span, &mut tree));
                body.statements = tree.statements;
            }
        }
        (module, (!errors.is_empty()).then(|| Error::in_text(errors, text)))
    }

    #[test]
    fn skipping_bodies_changes_neither_the_tree_nor_the_first_error() {
        assert_eq!(parse_in_two_steps(SAMPLE), (parse_ptx(SAMPLE).unwrap(), None));
        let first_line =
            |error: Option<Error>| error.map(|error| error.line_column_of(0).map(|place| place.0));
        for (at, mark) in SAMPLE.match_indices(['{', '}', '"', '/', ';']) {
            let (before, after) = (&SAMPLE[..at], &SAMPLE[at + 1..]);
            for middle in ["", &mark.repeat(2), "/*"] {
                for text in [format!("{before}{middle}{after}"), format!("{before}{middle}")] {
                    let (whole, in_steps) = (parse_ptx_recovering(&text), parse_in_two_steps(&text));
                    assert!(whole.1.is_some() || whole.0 == in_steps.0, "{text}");
                    assert_eq!(first_line(whole.1), first_line(in_steps.1), "{text}");
                }
            }
        }
    }
}
