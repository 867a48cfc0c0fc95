//! Splits text into tokens, as ptxas does.
//!
//! The functions here say where a token that starts at some offset ends. The parser calls them on the text
//! directly; [`tokenize`] strings them together for everyone else. Every byte is white space or in one token.

use memchr::{memchr, memmem};

use crate::Span;
use crate::limits::MAX_INPUT_BYTES;

/// What a [`Token`] is.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TokenKind {
    /// An opcode, a register, a label, any other identifier, or `_`.
    Name,
    /// A word that starts with a dot: a directive, a type, a modifier or a selector.
    Directive,
    /// `42`, `0xffU`, `017`, `0b11`
    Integer,
    /// `1.5`, `1e-3`, `0f3F800000`, `0d3FF0000000000000`
    Float,
    /// A string, with its quotes.
    String,
    /// An operator, a bracket or a separator.
    Punctuation,
    /// `// ..` without its line end, or `/* .. */`.
    Comment,
    /// `#line 4 "file"` or `# 4 "file" 1`, as the C preprocessor leaves them.
    LineMarker,
    /// Text that is not made of tokens: an `@@DWARF` line, or `.source_begin` through `.source_end`.
    Raw,
    /// A stray character, or a comment, string or embedded source that is never closed.
    Invalid,
}

/// One token, and where it stands.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Token<'a> {
    /// What it is.
    pub kind: TokenKind,
    /// Its text.
    pub text: &'a str,
    /// Where it stands.
    pub span: Span,
}

impl Token<'_> {
    /// Whether the parser passes over this token: a comment or a line marker.
    pub fn is_trivia(&self) -> bool {
        matches!(self.kind, TokenKind::Comment | TokenKind::LineMarker)
    }
}

/// The tokens of `text`, comments included. It never fails: what is not PTX is [`TokenKind::Invalid`].
///
/// Text longer than [`MAX_INPUT_BYTES`] gives a single invalid token.
///
/// ```
/// let words: Vec<_> = ptxt::syntax::tokenize("ld.u32 %r1, [p+4];").map(|token| token.text).collect();
/// assert_eq!(words, ["ld", ".u32", "%r1", ",", "[", "p", "+", "4", "]", ";"]);
/// ```
pub fn tokenize(text: &str) -> impl Iterator<Item = Token<'_>> + Clone {
    let too_long = Token { kind: TokenKind::Invalid, text: "", span: Span::default() };
    let (text, error) = if text.len() > MAX_INPUT_BYTES { ("", Some(too_long)) } else { (text, None) };
    tokens_from(text, 0).chain(error)
}

/// The tokens from an offset on, of a text that is known not to be too long.
#[inline]
pub(super) fn tokens_from(text: &str, mut end: usize) -> impl Iterator<Item = Token<'_>> + Clone {
    std::iter::from_fn(move || {
        let start = space_end(text.as_bytes(), end);
        let (kind, token_end) = (start < text.len()).then(|| scan(text, start))?;
        end = token_end;
        Some(Token { kind, text: &text[start..end], span: span(start, end) })
    })
}

pub(super) const DWARF_MARK: &str = "@@DWARF";
const SOURCE_BEGIN: &[u8] = b".source_begin";
const SOURCE_END: &[u8] = b".source_end";

const WORD: u8 = 1;
const NAME_START: u8 = 2;
const SPACE: u8 = 4;
const MAY_START_TRIVIA: u8 = 8;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut index = 0;
    while index < 256 {
        classes[index] = match index as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => WORD | NAME_START,
            b'0'..=b'9' => WORD,
            b'%' => NAME_START,
            b' ' | b'\t' | b'\n' | b'\r' | 0x0c => SPACE,
            b'/' | b'#' | 0 | 0x0b | 0x80.. => MAY_START_TRIVIA,
            _ => 0,
        };
        index += 1;
    }
    classes
};

/// Offsets fit because longer text is refused first.
#[inline]
pub(super) fn span(start: usize, end: usize) -> Span {
    Span::new(start as u32, end as u32)
}

/// The byte at `at`, or 0 past the end.
#[inline]
pub(super) fn byte(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

#[inline]
fn is(class: u8, byte: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

#[inline]
pub(super) fn is_word(byte: u8) -> bool {
    is(WORD, byte)
}

pub(crate) fn is_word_char(character: char) -> bool {
    u8::try_from(character).is_ok_and(is_word)
}

#[inline]
fn run_end(bytes: &[u8], mut at: usize, belongs: impl Fn(u8) -> bool) -> usize {
    while at < bytes.len() && belongs(bytes[at]) {
        at += 1;
    }
    at
}

/// The end of the name at `at`; `at` if there is none.
#[inline]
pub(super) fn name_end(bytes: &[u8], at: usize) -> usize {
    let first = byte(bytes, at);
    if !is(NAME_START, first) {
        return at;
    }
    let end = run_end(bytes, at + 1, is_word);
    if end == at + 1 && matches!(first, b'%' | b'$') { at } else { end }
}

/// The end of the dotted word at `at`, such as `.L2::128B` or `.sp::2:4`; `at` if there is none.
#[inline(always)]
pub(super) fn directive_end(bytes: &[u8], at: usize) -> usize {
    if byte(bytes, at) != b'.' || !is_word(byte(bytes, at + 1)) {
        return at;
    }
    let mut end = run_end(bytes, at + 2, is_word);
    while byte(bytes, end) == b':' && byte(bytes, end + 1) == b':' && is_word(byte(bytes, end + 2)) {
        end = run_end(bytes, end + 3, is_word);
        if byte(bytes, end) == b':' && byte(bytes, end + 1).is_ascii_digit() {
            end = run_end(bytes, end + 2, is_word);
        }
    }
    end
}

/// The longest number at `at`, which holds a digit, or a dot before one.
pub(super) fn scan_number(bytes: &[u8], at: usize) -> (TokenKind, usize) {
    let integer = |end: usize| (TokenKind::Integer, end + usize::from(byte(bytes, end) == b'U'));
    let digits_end = |from| run_end(bytes, from, |byte| byte.is_ascii_digit());
    let has_leading_zero = bytes[at] == b'0';
    if has_leading_zero {
        let has_hex_digits = |count: usize| {
            bytes.get(at + 2..at + 2 + count).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
        };
        match byte(bytes, at + 1) {
            b'f' | b'F' if has_hex_digits(8) => return (TokenKind::Float, at + 10),
            b'd' | b'D' if has_hex_digits(16) => return (TokenKind::Float, at + 18),
            b'x' | b'X' if has_hex_digits(1) => {
                return integer(run_end(bytes, at + 2, |byte| byte.is_ascii_hexdigit()));
            }
            b'b' | b'B' if matches!(byte(bytes, at + 2), b'0' | b'1') => {
                return integer(run_end(bytes, at + 2, |byte| matches!(byte, b'0' | b'1')));
            }
            _ => {}
        }
    }
    let whole_end = digits_end(at);
    let mut end = if byte(bytes, whole_end) == b'.' { digits_end(whole_end + 1) } else { whole_end };
    if matches!(byte(bytes, end), b'e' | b'E') {
        let exponent = end + 1 + usize::from(matches!(byte(bytes, end + 1), b'+' | b'-'));
        if byte(bytes, exponent).is_ascii_digit() {
            end = digits_end(exponent);
        }
    }
    if end > whole_end {
        (TokenKind::Float, end)
    } else if has_leading_zero {
        integer(run_end(bytes, at, |byte| matches!(byte, b'0'..=b'7')))
    } else {
        integer(end)
    }
}

/// The end of the line that `at` is on, before any carriage return.
pub(super) fn line_end(bytes: &[u8], at: usize) -> usize {
    let end = memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |length| at + length);
    end - usize::from(end > at && bytes[end - 1] == b'\r')
}

/// The end of the comment at `at`; `None` if there is none, or it is never closed.
pub(super) fn comment_end(bytes: &[u8], at: usize) -> Option<usize> {
    match bytes.get(at..at + 2)? {
        b"//" => Some(line_end(bytes, at)),
        b"/*" => {
            let rest = bytes.get(at + 3..)?;
            let slash = memchr::memchr_iter(b'/', rest).find(|slash| bytes[at + 2 + slash] == b'*')?;
            Some(at + 4 + slash)
        }
        _ => None,
    }
}

/// The end of the string at `at`. Strings have no escapes, and may hold line breaks.
pub(super) fn string_end(bytes: &[u8], at: usize) -> Option<usize> {
    memchr(b'"', &bytes[at + 1..]).map(|length| at + length + 2)
}

fn line_marker_end(bytes: &[u8], at: usize) -> Option<usize> {
    let blanks_end = |from| run_end(bytes, from, |byte| matches!(byte, b' ' | b'\t'));
    let mut number = blanks_end(at + 1);
    if bytes[number..].starts_with(b"line") {
        number = blanks_end(number + 4);
    }
    let quote = blanks_end(run_end(bytes, number, |byte| byte.is_ascii_digit()));
    if !byte(bytes, number).is_ascii_digit() || byte(bytes, quote) != b'"' {
        return None;
    }
    let closing = run_end(bytes, quote + 1, |byte| !matches!(byte, b'"' | b'\n'));
    let end = run_end(bytes, closing + 1, |byte| matches!(byte, b' ' | b'\t' | b'0'..=b'9'));
    (byte(bytes, closing) == b'"' && matches!(byte(bytes, end), b'\r' | b'\n' | 0)).then_some(end)
}

/// Embedded source is whole lines: from the one after `.source_begin` up to one that is only `.source_end`.
fn embedded_source_end(bytes: &[u8], after_begin: usize) -> Option<usize> {
    let is_blank = |byte| matches!(byte, b' ' | b'\t' | b'\r');
    let ends_line = |at| byte(bytes, run_end(bytes, at, is_blank)) == b'\n';
    let starts_line = |at: usize| bytes[..at].iter().rfind(|&&byte| !is_blank(byte)) == Some(&b'\n');
    let mut marks = memmem::find_iter(&bytes[after_begin..], SOURCE_END).map(|found| after_begin + found);
    let mark = marks.find(|&mark| starts_line(mark) && ends_line(mark + SOURCE_END.len()))?;
    ends_line(after_begin).then_some(mark + SOURCE_END.len())
}

fn padding_end(bytes: &[u8], at: usize) -> usize {
    run_end(bytes, at, |byte| byte == 0 || is(SPACE, byte))
}

/// The end of one space that ptxas refuses but files pick up: Unicode's, a byte order mark, final NULs.
#[cold]
fn odd_space_end(bytes: &[u8], at: usize) -> Option<usize> {
    if *bytes.get(at)? == 0 {
        return Some(padding_end(bytes, at)).filter(|&end| end == bytes.len());
    }
    let first = bytes[at..bytes.len().min(at + 4)].utf8_chunks().next()?.valid().chars().next()?;
    is_odd_space(first).then(|| at + first.len_utf8())
}

pub(super) fn is_odd_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}')
}

#[inline]
fn space_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        at = run_end(bytes, at, |byte| is(SPACE, byte));
        match is(MAY_START_TRIVIA, byte(bytes, at)).then(|| odd_space_end(bytes, at)) {
            Some(Some(end)) => at = end,
            _ => return at,
        }
    }
}

/// The start of the first token from `at` on that is no comment or line marker.
#[inline]
pub(super) fn trivia_end(bytes: &[u8], at: usize) -> usize {
    let at = run_end(bytes, at, |byte| is(SPACE, byte));
    if is(MAY_START_TRIVIA, byte(bytes, at)) { comments_end(bytes, at) } else { at }
}

#[inline(never)]
fn comments_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let end = match byte(bytes, at) {
            b'/' => comment_end(bytes, at),
            b'#' => line_marker_end(bytes, at),
            other if is(MAY_START_TRIVIA, other) => odd_space_end(bytes, at),
            _ => None,
        };
        match end {
            Some(end) => at = run_end(bytes, end, |byte| is(SPACE, byte)),
            None => return at,
        }
    }
}

/// The kind and the end of the token at `at`, which is inside the text and not white space.
#[inline]
pub(super) fn scan(text: &str, at: usize) -> (TokenKind, usize) {
    let bytes = text.as_bytes();
    let end = name_end(bytes, at);
    if end > at {
        return (TokenKind::Name, end);
    }
    let closed = |kind, end: Option<usize>| end.map_or((TokenKind::Invalid, bytes.len()), |end| (kind, end));
    match (bytes[at], byte(bytes, at + 1)) {
        (b'0'..=b'9', _) => scan_number(bytes, at),
        (b'.', next) if is_word(next) => {
            let end = directive_end(bytes, at);
            // The longer reading wins: `.5e3` is a number and `.2d` a modifier.
            match next.is_ascii_digit().then(|| scan_number(bytes, at)) {
                Some(number) if number.1 >= end => number,
                _ if &bytes[at..end] == SOURCE_BEGIN => {
                    closed(TokenKind::Raw, embedded_source_end(bytes, end))
                }
                _ => (TokenKind::Directive, end),
            }
        }
        (b'/', b'/' | b'*') => closed(TokenKind::Comment, comment_end(bytes, at)),
        (b'"', _) => closed(TokenKind::String, string_end(bytes, at)),
        (b'#', _) => line_marker_end(bytes, at)
            .map_or((TokenKind::Invalid, at + 1), |end| (TokenKind::LineMarker, end)),
        (b'@', b'@') if text[at..].starts_with(DWARF_MARK) => (TokenKind::Raw, line_end(bytes, at)),
        (b'<', b'<') | (b'>', b'>') | (b'&', b'&') | (b'|', b'|') | (b'<' | b'>' | b'=' | b'!', b'=') => {
            (TokenKind::Punctuation, at + 2)
        }
        (b',' | b';' | b':' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'@' | b'=' | b'<' | b'>', _)
        | (b'+' | b'-' | b'*' | b'/' | b'%' | b'!' | b'~' | b'&' | b'|' | b'^' | b'?', _) => {
            (TokenKind::Punctuation, at + 1)
        }
        (0, _) => (TokenKind::Invalid, padding_end(bytes, at)),
        _ => (TokenKind::Invalid, text.ceil_char_boundary(at + 1)),
    }
}
