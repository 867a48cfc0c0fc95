//! The error of a whole job: its diagnostics, with the file, lines and columns that they point at.

use std::fmt;
use std::sync::Arc;

use crate::limits::MAX_DIAGNOSTICS;
use crate::source::LineIndex;
use crate::{Diagnostic, DiagnosticKind, Source};

/// Why a job failed: one or more [`Diagnostic`]s, which may include warnings.
///
/// It prints as one `FILE:LINE:COL: error: message` line for each.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
    /// The line and column of each diagnostic, as far as they are known.
    places: Vec<Option<(usize, usize)>>,
    file_name: Option<Box<str>>,
}

impl Error {
    /// Puts diagnostics about `text` in its order, and keeps the first [`MAX_DIAGNOSTICS`] of each severity.
    pub(crate) fn in_text(mut diagnostics: Vec<Diagnostic>, text: &str) -> Self {
        assert!(!diagnostics.is_empty(), "an error has a diagnostic");
        diagnostics = first_of_each_severity(diagnostics);
        let lines = LineIndex::of(text);
        Self { diagnostics, places: Vec::new(), file_name: None }.located(|offset| lines.locate(text, offset))
    }

    fn located(mut self, locate: impl Fn(u32) -> (usize, usize)) -> Self {
        let place = |diagnostic: &Diagnostic| diagnostic.primary().map(|at| locate(at.span().start()));
        self.places = self.diagnostics.iter().map(place).collect();
        self
    }

    /// Names the file in what this prints.
    #[must_use]
    pub(crate) fn with_file_name(mut self, name: impl Into<String>) -> Self {
        self.file_name = Some(name.into().into());
        self
    }

    /// Takes the name and the line numbers of the source whose text failed.
    ///
    /// For a module of a dump, those are the lines of the dump.
    #[must_use]
    pub fn with_source(self, source: &Source) -> Self {
        self.located(|offset| source.line_column(offset)).with_file_name(source.name())
    }

    /// What went wrong, in the order of the text. Never empty.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The name of the file, if it is known.
    pub fn file_name(&self) -> Option<&str> {
        self.file_name.as_deref()
    }

    /// The line and column of `diagnostics()[index]`, both from 1, if it has a place.
    pub fn line_column_of(&self, index: usize) -> Option<(usize, usize)> {
        self.places.get(index).copied().flatten()
    }
}

/// Where the lines of a text start, by which errors are placed once the text is gone.
#[derive(Clone, Debug, Default)]
pub(crate) struct LineTable {
    file_name: Option<Box<str>>,
    /// How many lines of the file come before the text, as they do in a dump.
    lines_before: usize,
    starts: Arc<[u32]>,
}

impl LineTable {
    pub fn of(text: &str) -> Self {
        let later = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end as u32 + 1);
        Self { starts: [0].into_iter().chain(later).collect(), ..Self::default() }
    }

    pub fn name_after(&mut self, source: &Source) {
        (self.file_name, self.lines_before) = (Some(source.name().into()), source.first_line() - 1);
    }

    /// The line of the file that holds this byte of the text.
    pub fn line_of(&self, offset: u32) -> Option<usize> {
        let line = self.starts.partition_point(|&start| start <= offset);
        (line > 0).then_some(self.lines_before + line)
    }

    pub fn file_name(&self) -> Option<&str> {
        self.file_name.as_deref()
    }

    /// Columns count bytes.
    pub fn locate(&self, diagnostic: Diagnostic) -> Error {
        self.locate_all(vec![diagnostic])
    }

    /// As [`Error::in_text`].
    pub fn locate_all(&self, diagnostics: Vec<Diagnostic>) -> Error {
        assert!(!diagnostics.is_empty(), "an error has a diagnostic");
        let place = |diagnostic: &Diagnostic| {
            let offset = diagnostic.primary()?.span().start();
            let line = self.starts.partition_point(|&start| start <= offset);
            let column = offset - self.starts[line.checked_sub(1)?] + 1;
            Some((self.lines_before + line, column as usize))
        };
        let diagnostics = first_of_each_severity(diagnostics);
        let places = diagnostics.iter().map(place).collect();
        Error { diagnostics, places, file_name: self.file_name.clone() }
    }
}

/// Sorts by place and keeps [`MAX_DIAGNOSTICS`] of each severity. A last one says where the rest begin.
pub(crate) fn first_of_each_severity(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics.sort_by_key(|diagnostic| diagnostic.primary().map_or(u32::MAX, |at| at.span().start()));
    diagnostics.dedup();
    let (mut errors, mut warnings) = (0, 0);
    diagnostics.retain_mut(|diagnostic| {
        let (severity, count) =
            (diagnostic.severity(), if diagnostic.is_error() { &mut errors } else { &mut warnings });
        *count += 1;
        if *count == MAX_DIAGNOSTICS + 1 {
            let message = format!("only the first {MAX_DIAGNOSTICS} {severity}s are reported");
            let note = Diagnostic::error(DiagnosticKind::Limit, message).with_severity(severity);
            *diagnostic = match diagnostic.primary() {
                Some(next) => note.at(next.span(), "the next one is here"),
                None => note,
            };
        }
        *count <= MAX_DIAGNOSTICS + 1
    });
    diagnostics
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic], places: Vec::new(), file_name: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, diagnostic) in self.diagnostics.iter().enumerate() {
            f.write_str(if index > 0 { "\n" } else { "" })?;
            match (self.file_name(), self.line_column_of(index)) {
                (Some(name), Some((line, column))) => write!(f, "{name}:{line}:{column}: ")?,
                (None, Some((line, column))) => write!(f, "{line}:{column}: ")?,
                (Some(name), None) => write!(f, "{name}: ")?,
                (None, None) => {}
            }
            write!(f, "{diagnostic}")?;
            diagnostic.help().map_or(Ok(()), |help| write!(f, " ({help})"))?;
        }
        Ok(())
    }
}

/// The same as `Display`, so that `main` and `unwrap` print something readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
