//! The way from a file to its text, and from an offset to its line.

use std::borrow::Cow;
use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use crate::container::{Container, is_binary};
use crate::limits::MAX_INPUT_BYTES;
use crate::syntax::module_ranges;
use crate::{Diagnostic, DiagnosticKind, Error};

/// A text with the name that messages give it: one module, or a `cuobjdump -ptx` dump of several.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    /// How many lines of a dump came before this text.
    lines_before: usize,
    /// Which module of a dump or a binary it is, from 1.
    number: Option<usize>,
    /// The name of the binary that it was unpacked from.
    binary: Option<String>,
    lines: OnceLock<LineIndex>,
}

impl Source {
    /// A source that is text already.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let (name, text) = (name.into(), text.into());
        Self { name, text, lines_before: 0, number: None, binary: None, lines: OnceLock::new() }
    }

    /// Decodes UTF-8, or UTF-16 that has a byte order mark. Stray bytes become U+FFFD.
    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let text = match encoding_rs::UTF_8.decode(&bytes).0 {
            Cow::Borrowed(clean) if clean.len() == bytes.len() => {
                String::from_utf8(bytes).expect("bytes that decode to themselves are UTF-8")
            }
            decoded => decoded.into_owned(),
        };
        Self::new(name, text)
    }

    /// Reads a file, and names the source after it. Of a binary with one PTX module, it reads that; see [`Container`].
    ///
    /// # Errors
    /// If the file cannot be read, is longer than [`MAX_INPUT_BYTES`], or is a binary with no module or several.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_contents(path.as_ref().display().to_string(), read_file(path.as_ref())?)
    }

    /// Reads a stream, such as standard input, to its end.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn from_reader(name: impl Into<String>, reader: impl Read) -> Result<Self, Error> {
        let name = name.into();
        let bytes = read_to_limit(&name, reader, 0)?;
        Self::from_contents(name, bytes)
    }

    fn from_contents(name: String, bytes: Vec<u8>) -> Result<Self, Error> {
        match is_binary(&bytes) {
            true => Container::from_bytes(name, bytes)?.into_module(&[]),
            false => Ok(Self::from_bytes(name, bytes)),
        }
    }

    /// Makes it a module of the binary that it is named after. Its lines are its own, so its name says which it is.
    pub(crate) fn in_binary(self, number: usize) -> Self {
        let name = format!("{}(module {number})", self.name);
        Self { name, number: Some(number), binary: Some(self.name), ..self }
    }

    /// The name of the file that it is, or is part of.
    pub(crate) fn file_name(&self) -> &str {
        self.binary.as_deref().unwrap_or(&self.name)
    }

    /// The name in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, which spans index.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line and the column of a byte offset, both from 1. Columns count characters.
    ///
    /// The first call indexes the text; later ones take constant time.
    pub fn line_column(&self, offset: u32) -> (usize, usize) {
        let (line, column) = self.lines.get_or_init(|| LineIndex::of(&self.text)).locate(&self.text, offset);
        (self.lines_before + line, column)
    }

    /// Whether this is the output of `cuobjdump -ptx`, which may hold any number of modules.
    pub fn is_dump(&self) -> bool {
        module_ranges(&self.text).is_some()
    }

    /// Each module of a dump, or else the whole text. They keep this source's name and line numbers.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = Source> {
        self.module_ranges().into_iter().map(|(number, range)| self.part(number, range))
    }

    /// The module with this number, from 1.
    ///
    /// # Errors
    /// If there is no such module.
    pub fn module(&self, number: usize) -> Result<Source, Error> {
        let ranges = self.module_ranges();
        let missing = || no_such_module(&self.name, number, ranges.len());
        let (number, range) = ranges.get(number.wrapping_sub(1)).ok_or_else(missing)?;
        Ok(self.part(*number, range.clone()))
    }

    /// Which module of a dump or a binary it is, from 1.
    pub(crate) fn number_in_dump(&self) -> Option<usize> {
        self.number
    }

    /// The number of its first line, which is 1 unless it is a module of a dump.
    pub(crate) fn first_line(&self) -> usize {
        self.lines_before + 1
    }

    fn module_ranges(&self) -> Vec<(Option<usize>, Range<usize>)> {
        match module_ranges(&self.text) {
            Some(ranges) => (1..).map(Some).zip(ranges).collect(),
            None => vec![(self.number, 0..self.text.len())],
        }
    }

    fn part(&self, number: Option<usize>, range: Range<usize>) -> Source {
        let first_line =
            if range.start == 0 { self.first_line() } else { self.line_column(range.start as u32).0 };
        let binary = self.binary.clone();
        Self { lines_before: first_line - 1, number, binary, ..Self::new(&self.name, &self.text[range]) }
    }
}

/// The line and column at every few thousandth byte, so that neither many lines nor long ones cost much.
#[derive(Clone, Debug)]
pub(crate) struct LineIndex(Vec<(usize, usize)>);

impl LineIndex {
    const STRIDE_BYTES: usize = 4096;

    pub(crate) fn of(text: &str) -> Self {
        let mut places = vec![(1, 1)];
        for chunk in text.as_bytes().chunks(Self::STRIDE_BYTES) {
            places.push(advance(places[places.len() - 1], chunk));
        }
        Self(places)
    }

    pub(crate) fn locate(&self, text: &str, offset: u32) -> (usize, usize) {
        let offset = text.len().min(offset as usize);
        let chunk = offset / Self::STRIDE_BYTES;
        advance(self.0[chunk], &text.as_bytes()[chunk * Self::STRIDE_BYTES..offset])
    }
}

fn advance((line, column): (usize, usize), bytes: &[u8]) -> (usize, usize) {
    let characters = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    match memchr::memrchr(b'\n', bytes) {
        Some(last) => (line + memchr::memchr_iter(b'\n', bytes).count(), 1 + characters(&bytes[last + 1..])),
        None => (line, column + characters(bytes)),
    }
}

/// Reads a file that is no longer than [`MAX_INPUT_BYTES`].
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let name = path.display().to_string();
    let opened = fs::File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
    let (length, file) = opened.map_err(|error| io_error("read", &name, &error))?;
    read_to_limit(&name, file, length)
}

/// Reads a stream to its end, unless that is, or is expected to be, past [`MAX_INPUT_BYTES`].
pub(crate) fn read_to_limit(name: &str, reader: impl Read, expected_bytes: u64) -> Result<Vec<u8>, Error> {
    let limit = MAX_INPUT_BYTES as u64;
    if expected_bytes <= limit {
        let mut bytes = Vec::with_capacity(expected_bytes as usize);
        reader.take(limit + 1).read_to_end(&mut bytes).map_err(|error| io_error("read", name, &error))?;
        if bytes.len() <= MAX_INPUT_BYTES {
            return Ok(bytes);
        }
    }
    Err(Error::from(too_large()).with_file_name(name))
}

pub(crate) fn no_such_module(file_name: &str, number: usize, count: usize) -> Error {
    let held = match count {
        0 => "no PTX".into(),
        1 => "only module 1".into(),
        _ => format!("modules 1 to {count}"),
    };
    let message = format!("there is no module {number}: the file holds {held}");
    Error::from(Diagnostic::error(DiagnosticKind::Io, message)).with_file_name(file_name)
}

pub(crate) fn too_large() -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Limit, format!("the input is longer than {MAX_INPUT_BYTES} bytes"))
}

/// Where a file lies inside the folder `root`, if it is a plain one and not hidden there. Both paths are canonical.
pub(crate) fn place_under<'a>(root: &Path, file: &'a Path) -> Option<&'a Path> {
    let inside = file.strip_prefix(root).ok()?;
    let is_hidden = inside.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    (!is_hidden && file.is_file()).then_some(inside)
}

pub(crate) fn io_error(verb: &str, name: &str, error: &io::Error) -> Error {
    Diagnostic::error(DiagnosticKind::Io, format!("cannot {verb} `{name}`: {error}")).into()
}
