//! A spelling such as `ld.global.v4.f32`, split into words that rows can ask about.

use std::ops::Range;

use smallvec::SmallVec;

use super::StateSpace;
use super::format::Format;

/// The words of an instruction: `ld`, `.global`, `.v4`, `.f32`.
#[derive(Clone)]
pub(crate) struct Spelling<'a> {
    pub text: &'a str,
    pub words: SmallVec<[&'a str; 12]>,
}

/// The extents of a matrix shape such as `.m16n8k32`.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct MatrixShape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl MatrixShape {
    /// `k` is 0 for the shape of a single matrix, such as `.m8n8`.
    pub(super) fn parse(word: &str) -> Option<Self> {
        let (m, rest) = word.strip_prefix(".m")?.split_once('n')?;
        let (n, k) = rest.split_once('k').unwrap_or((rest, "0"));
        Some(Self { m: small_number(m)?, n: small_number(n)?, k: small_number(k)? })
    }
}

/// The words of a list such as `.rn|.rz` or `{.ftz}`.
pub(super) fn choices(list: &str) -> impl Iterator<Item = &str> + Clone {
    let list = list.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(list);
    split_at_byte(list, b'|')
}

/// The words are short, so testing each byte beats decoding characters or setting up a searcher.
#[inline]
fn split_at_byte(text: &str, separator: u8) -> impl Iterator<Item = &str> + Clone {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text.bytes().position(|byte| byte == separator).unwrap_or(text.len());
        rest = text.get(end + 1..);
        Some(&text[..end])
    })
}

/// The state space that a modifier such as `.shared::cta` names.
pub(super) fn space_named(word: &str) -> Option<StateSpace> {
    StateSpace::from_name(split_at_byte(word, b':').next()?)
}

impl<'a> Spelling<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut words = SmallVec::new();
        let mut start = 0;
        for (dot, _) in text.bytes().enumerate().filter(|&(_, byte)| byte == b'.') {
            words.push(&text[start..dot]);
            start = dot;
        }
        words.push(&text[start..]);
        Self { text, words }
    }

    /// Where the word at `index` stands in the text.
    pub fn range(&self, index: usize) -> Range<usize> {
        let start = self.words[..index].iter().map(|word| word.len()).sum();
        start..start + self.words[index].len()
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    /// The index of the first word that `list` has.
    pub fn find(&self, list: &str) -> Option<usize> {
        choices(list).find_map(|choice| self.words.iter().position(|word| *word == choice))
    }

    /// Whether every space-separated clause holds: `.a|.b` if either word is there, `!.a|.b` if neither is.
    pub fn satisfies(&self, condition: &str) -> bool {
        split_at_byte(condition, b' ').all(|clause| match clause.strip_prefix('!') {
            Some(list) => self.find(list).is_none(),
            None => self.find(clause).is_some(),
        })
    }

    /// The type modifier at `index` among the types.
    pub fn format(&self, index: usize) -> Option<Format> {
        self.words.iter().filter_map(|word| Format::from_name(word)).nth(index)
    }

    /// The state space at `index` among the spaces.
    pub fn space(&self, index: usize) -> Option<StateSpace> {
        self.words.iter().filter_map(|word| space_named(word)).nth(index)
    }

    /// The number in a word such as `.v4`, `.x16` or `.3d`.
    pub fn number(&self, prefix: &str, suffix: &str) -> Option<usize> {
        self.words.iter().find_map(|word| small_number(word.strip_prefix(prefix)?.strip_suffix(suffix)?))
    }

    /// The shape of a product; all zero if there is no such modifier.
    pub fn matrix_shape(&self) -> MatrixShape {
        self.words
            .iter()
            .find_map(|word| MatrixShape::parse(word).filter(|shape| shape.k != 0))
            .unwrap_or_default()
    }
}

/// At most 1024, so that rows can multiply such numbers without overflow.
fn small_number(digits: &str) -> Option<usize> {
    digits.parse().ok().filter(|&number| number <= 1024)
}

/// A Bloom filter of words. Each row has one, made at compile time, so that a look-up reads few rows.
#[derive(Copy, Clone, Debug, Default)]
pub(super) struct WordFilter(u128);

impl WordFilter {
    pub const EMPTY: Self = Self(0);

    /// Adds the words of a spelling or of a list of choices.
    pub const fn with(mut self, text: &str) -> Self {
        let mut rest = text.as_bytes();
        let mut hash = 0u32;
        loop {
            match rest {
                [] | [b'.' | b'|' | b'{' | b'}', ..] if hash != 0 => {
                    self.0 |= 1 << (hash.wrapping_mul(0x9e37_79b1) >> 25);
                    hash = 0;
                }
                [] => return self,
                [b'.' | b'|' | b'{' | b'}', tail @ ..] => rest = tail,
                [byte, tail @ ..] => (hash, rest) = (hash.rotate_left(5) ^ *byte as u32, tail),
            }
        }
    }

    pub const fn may_contain(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }
}
