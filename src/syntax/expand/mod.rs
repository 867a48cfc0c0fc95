//! Turns `.MACRO` and `.IF` into plain PTX. `docs/syntax.md` defines the language.
//!
//! Expansion works on tokens, each of which remembers where it was written and which use of a macro brought
//! it. The result is then parsed, so that a mistake is shown in the author's text, with the uses that led to it.

mod condition;
mod definition;
mod locals;
mod registers;

use std::borrow::Cow;
use std::rc::Rc;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::parser::{evaluate, only_module, quote};
use super::token::{DWARF_MARK, TokenKind, is_word_char, tokenize, tokens_from};
use crate::isa::{Arch, Version};
use crate::limits::{MAX_EXPANSION_BYTES, MAX_MACRO_DEPTH};
use crate::{Diagnostic, DiagnosticKind, Error, Span};
use condition::Conditionals;
use definition::Macro;
use registers::Registers;

type Expanded<T = ()> = Result<T, Diagnostic>;

/// What a token costs against [`MAX_EXPANSION_BYTES`], besides its text.
const TOKEN_COST_BYTES: usize = 8;

/// A symbol for [`expand`], parsed from `NAME=VALUE`, or from `NAME` for the value 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Define {
    name: String,
    value: String,
}

impl FromStr for Define {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        if !tokenize(name).next().is_some_and(|token| token.kind == TokenKind::Name && token.text == name) {
            return Err(macro_error(format!("{} is not a name", quote(name))));
        }
        if tokenize(value).any(|token| token.is_trivia() || token.kind == TokenKind::Invalid) {
            return Err(macro_error(format!("{} is not made of PTX tokens", quote(value))));
        }
        // An expression is one value, whatever stands around its uses.
        let folded = evaluate(value).ok().filter(|_| tokenize(value).count() > 1);
        Ok(Self { name: name.into(), value: folded.map_or_else(|| value.into(), |value| value.to_string()) })
    }
}

/// Expands the macros, conditionals and symbols of `text`, and formats the result.
///
/// # Errors
/// The first mistake in a macro or a conditional, or else the syntax errors of the result.
///
/// ```
/// let text = ".MACRO bump x; { add.u32 x, x, STEP; } .ENDMACRO  .entry k() { bump %r1; }";
/// let plain = ptxt::syntax::expand(text, &["STEP=4".parse()?])?;
/// assert!(plain.contains("add.u32 \t%r1, %r1, 4;"));
/// # Ok::<(), ptxt::Error>(())
/// ```
pub fn expand(text: &str, defines: &[Define]) -> Result<String, Error> {
    let range = only_module(text)?;
    let longest_marker =
        text.split("$m").skip(1).map(|rest| rest.bytes().take_while(|&byte| byte == b'm').count() + 1);
    let mut expander = Expander {
        local_marker: format!("${}", "m".repeat(longest_marker.max().unwrap_or(0) + 1)),
        ..Expander::default()
    };
    for Define { name, value } in defines {
        expander.symbols.insert(name, pieces(value, 0).into());
    }
    expander
        .run(&pieces(&text[..range.end], range.start), 0)
        .map_err(|error| Error::in_text(vec![error], text))?;
    super::format(&expander.out).map_err(|error| {
        Error::in_text(error.diagnostics().iter().map(|found| expander.trace_back(found)).collect(), text)
    })
}

fn macro_error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Macro, message)
}

/// A token on its way to the output.
#[derive(Clone)]
struct Piece<'a> {
    kind: TokenKind,
    text: Cow<'a, str>,
    /// The white space before it.
    space: &'a str,
    origin: Origin,
}

#[derive(Copy, Clone, Default)]
struct Origin {
    span: Span,
    /// The index of the [`Use`] whose body this token is from.
    within: Option<u32>,
}

/// One use of a macro.
struct Use {
    name: Origin,
    definition: Span,
}

impl Piece<'_> {
    fn is_trivia(&self) -> bool {
        matches!(self.kind, TokenKind::Comment | TokenKind::LineMarker)
    }

    fn starts_line(&self) -> bool {
        self.space.contains('\n')
    }
}

fn pieces(text: &str, start: usize) -> Vec<Piece<'_>> {
    let mut end = start;
    let piece = |token: super::Token<'_>| {
        let space = &text[end..token.span.start() as usize];
        end = token.span.end() as usize;
        let origin = Origin { span: token.span, within: None };
        Piece { kind: token.kind, text: Cow::Borrowed(&text[token.span.range()]), space, origin }
    };
    tokens_from(text, start).map(piece).collect()
}

/// The pieces without comments and line markers.
fn significant<'p, 'a>(pieces: &'p [Piece<'a>]) -> impl DoubleEndedIterator<Item = &'p Piece<'a>> + Clone {
    pieces.iter().filter(|piece| !piece.is_trivia())
}

/// Appends `value` in the place of `name`.
fn substitute<'a>(name: &Piece<'a>, value: &[Piece<'a>], out: &mut Vec<Piece<'a>>) {
    if let Some((first, rest)) = value.split_first() {
        out.push(Piece { space: name.space, ..first.clone() });
        out.extend_from_slice(rest);
    }
}

fn joined(pieces: &[Piece]) -> String {
    significant(pieces).flat_map(|piece| [piece.space, &piece.text]).collect()
}

#[derive(Default)]
struct Expander<'a> {
    macros: FxHashMap<String, Rc<Macro<'a>>>,
    symbols: FxHashMap<&'a str, Rc<[Piece<'a>]>>,
    uses: Vec<Use>,
    registers: Registers,
    /// What local names get before their number. No name in the text holds it.
    local_marker: String,
    spent_bytes: usize,
    out: String,
    /// Whether the last token written runs to the end of its line.
    is_at_line_end: bool,
    /// Where each token of the output starts, and where it came from.
    origins: Vec<(usize, Origin)>,
    /// The last three tokens written, newest first, without trivia.
    recent: [Option<Piece<'a>>; 3],
}

impl<'a> Expander<'a> {
    /// Expands the text, or the body of a macro that is `depth` uses deep.
    fn run(&mut self, pieces: &[Piece<'a>], depth: usize) -> Expanded {
        let mut conditionals = Conditionals::default();
        let mut rest = pieces;
        while let Some((piece, after)) = rest.split_first() {
            rest = match &*piece.text {
                ".IF" | ".ELIF" | ".ELSE" | ".ENDIF" => self.conditional(&mut conditionals, piece, after)?,
                _ if !conditionals.is_taken() => after,
                ".MACRO" => self.define(piece, after)?,
                ".ENDMACRO" => return Err(self.error(piece.origin, "this `.ENDMACRO` has no `.MACRO`")),
                _ => match self.used_macro(piece, after)? {
                    Some(used) => self.use_macro(&used, piece, after, depth)?,
                    None if piece.kind == TokenKind::Name && self.symbols.contains_key(&*piece.text) => {
                        let value = self.with_symbols(std::slice::from_ref(piece))?;
                        value.iter().for_each(|piece| self.write(piece));
                        after
                    }
                    None => {
                        self.write(piece);
                        after
                    }
                },
            };
        }
        conditionals.innermost().map_or(Ok(()), |open| Err(self.error(open, "this `.IF` has no `.ENDIF`")))
    }

    /// The macro that `name` uses, if it is one and stands where a statement starts.
    fn used_macro(&self, name: &Piece, after: &[Piece]) -> Expanded<Option<Rc<Macro<'a>>>> {
        let Some(used) = self.macros.get(&*name.text) else { return Ok(None) };
        let is_other_name = significant(after).next().is_some_and(|next| {
            matches!(&*next.text, ":" | "," | "}")
                || (next.kind == TokenKind::Directive && next.space.is_empty())
        });
        let [last, second, third] =
            self.recent.each_ref().map(|piece| piece.as_ref().map_or("", |piece| &piece.text));
        if !is_other_name && (second == "@" || (second == "!" && third == "@")) {
            return Err(self.error(name.origin, "a macro cannot be guarded").with_help("branch around it"));
        }
        let starts_statement = match self.recent[0].as_ref().map(|last| last.kind) {
            Some(TokenKind::Punctuation) => matches!(last, ";" | "{" | "}" | ":"),
            Some(TokenKind::Directive) => false,
            Some(TokenKind::Name) => matches!(second, ".target" | ","),
            _ => true,
        };
        Ok((starts_statement && !is_other_name).then(|| Rc::clone(used)))
    }

    fn use_macro<'p>(
        &mut self,
        used: &Macro<'a>,
        name: &Piece<'a>,
        after: &'p [Piece<'a>],
        depth: usize,
    ) -> Expanded<&'p [Piece<'a>]> {
        if depth == MAX_MACRO_DEPTH {
            let message = format!("macros nest more than {MAX_MACRO_DEPTH} deep");
            return Err(self.locate(Diagnostic::error(DiagnosticKind::Limit, message), name.origin, ""));
        }
        let length = after.iter().position(|piece| piece.text == ";");
        let length =
            length.ok_or_else(|| self.error(name.origin, "this use of a macro lacks its semicolon"))?;
        let body = {
            let arguments = self.with_symbols(&after[..length])?;
            self.instantiate(used, name, &arguments)?
        };
        // In a function, a scope keeps the body one statement. Module level has no scopes.
        let is_scoped = self.registers.is_in_function();
        let brace = |text| Piece { kind: TokenKind::Punctuation, text: Cow::Borrowed(text), ..name.clone() };
        if is_scoped {
            self.write(&brace("{"));
        }
        self.run(&body, depth + 1)?;
        if is_scoped {
            self.write(&Piece { space: "\n", ..brace("}") });
        }
        Ok(&after[length + 1..])
    }

    /// `pieces` without trivia or inner line breaks, and with each symbol replaced by its value.
    fn with_symbols<'p>(&mut self, pieces: &'p [Piece<'a>]) -> Expanded<Cow<'p, [Piece<'a>]>> {
        // A macro that doubles its argument at each use has millions of pieces here.
        let is_plain = |piece: &Piece| !piece.is_trivia() && !self.symbols.contains_key(&*piece.text);
        if pieces.iter().all(is_plain) && !pieces.iter().skip(1).any(Piece::starts_line) {
            return Ok(Cow::Borrowed(pieces));
        }
        let mut replaced = Vec::new();
        for piece in significant(pieces) {
            match self.symbols.get(&*piece.text).cloned() {
                Some(value) => {
                    let first = replaced.len();
                    self.charge(piece, &value)?;
                    substitute(piece, &value, &mut replaced);
                    replaced[first..].iter_mut().for_each(|value| value.origin = piece.origin);
                }
                None => replaced.push(piece.clone()),
            }
        }
        replaced.iter_mut().skip(1).filter(|piece| piece.starts_line()).for_each(|piece| piece.space = " ");
        Ok(Cow::Owned(replaced))
    }

    /// Counts `value`, in the place of `name`, against the limit.
    fn charge(&mut self, name: &Piece<'a>, value: &[Piece<'a>]) -> Expanded {
        self.spent_bytes += name.space.len() + TOKEN_COST_BYTES * value.len().max(1);
        self.spent_bytes += value.iter().map(|piece| piece.space.len() + piece.text.len()).sum::<usize>();
        if self.spent_bytes > MAX_EXPANSION_BYTES {
            let message = format!("macros expand to more than {} MiB", MAX_EXPANSION_BYTES >> 20);
            return Err(self.locate(Diagnostic::error(DiagnosticKind::Limit, message), name.origin, ""));
        }

        Ok(())
    }

    fn write(&mut self, piece: &Piece<'a>) {
        // Tokens that were not neighbours must not run together.
        let would_merge = self.out.ends_with(is_word_char) && piece.text.starts_with(is_word_char);
        self.out.push_str(match piece.space {
            _ if self.is_at_line_end && !piece.starts_line() => "\n",
            "" if would_merge
                && self.origins.last().is_some_and(|last| last.1.span.end() != piece.origin.span.start()) =>
            {
                " "
            }
            space => space,
        });
        self.is_at_line_end = piece.kind == TokenKind::LineMarker
            || piece.text.starts_with("//")
            || piece.text.starts_with(DWARF_MARK);
        self.origins.push((self.out.len(), piece.origin));
        self.out.push_str(&piece.text);
        if piece.is_trivia() {
            return;
        }
        self.registers.observe(piece);
        match self.recent[0].as_ref().map(|last| &*last.text) {
            Some(".version") if let Some(version) = Version::from_name(&piece.text) => {
                let number = u32::from(version.major()) * 100 + u32::from(version.minor());
                self.predefine("__PTX_VERSION__", TokenKind::Integer, number);
            }
            Some(".target" | ",") if !self.symbols.contains_key("__PTX_TARGET__") => {
                if let Some(arch) = Arch::from_name(&piece.text) {
                    self.predefine("__PTX_ARCH__", TokenKind::Integer, arch.number());
                    self.predefine("__PTX_TARGET__", TokenKind::Name, arch);
                }
            }
            _ => {}
        }
        self.recent.rotate_right(1);
        self.recent[0] = Some(piece.clone());
    }

    fn predefine(&mut self, name: &'static str, kind: TokenKind, value: impl ToString) {
        let value = Piece { kind, text: value.to_string().into(), space: "", origin: Origin::default() };
        self.symbols.entry(name).or_insert_with(|| [value].into());
    }

    fn error(&self, origin: Origin, message: impl Into<String>) -> Diagnostic {
        self.locate(macro_error(message), origin, "")
    }

    /// Points `error` at a token, and at the innermost and the outermost use that brought it.
    fn locate(&self, mut error: Diagnostic, origin: Origin, label: &str) -> Diagnostic {
        error = error.at(origin.span, label);
        let use_around = |origin: Origin| origin.within.map(|index| &self.uses[index as usize]);
        let mut uses = std::iter::successors(use_around(origin), |inner| use_around(inner.name));
        if let Some(innermost) = uses.next() {
            error = error.also(innermost.definition, "in this macro").also(innermost.name.span, "used here");
        }
        match uses.last() {
            Some(outermost) => error.also(outermost.name.span, "starting from here"),
            None => error,
        }
    }

    /// Moves an error about the output to the text that it came from.
    fn trace_back(&self, found: &Diagnostic) -> Diagnostic {
        let origin_of = |span: Span| {
            // An empty span marks the gap after the token before it.
            let (at, is_gap) = (span.start() as usize, span.range().is_empty());
            let count = self.origins.partition_point(|&(start, _)| start < at || start == at && !is_gap);
            let origin =
                self.origins.get(count.saturating_sub(1)).map_or_else(Origin::default, |found| found.1);
            let end = origin.span.end();
            if is_gap { Origin { span: Span::new(end, end), ..origin } } else { origin }
        };
        let mut error = Diagnostic::error(found.kind(), found.message());
        if let Some(primary) = found.primary() {
            error = self.locate(error, origin_of(primary.span()), primary.text());
        }
        for label in found.related().iter().filter(|label| !label.text().is_empty()) {
            error = error.also(origin_of(label.span()).span, label.text());
        }
        found.help().into_iter().fold(error, Diagnostic::with_help)
    }
}
