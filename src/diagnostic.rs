//! Errors and warnings as data. Only the command draws them with their source lines.

use std::fmt;
use std::ops::Range;

/// A range of bytes in the text that was parsed.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// The bytes from `start` up to `end`.
    pub const fn new(start: u32, end: u32) -> Self {
        Self { start, end }
    }

    /// The offset of the first byte.
    pub const fn start(self) -> u32 {
        self.start
    }

    /// The offset just past the last byte.
    pub const fn end(self) -> u32 {
        self.end
    }

    /// The span as an index into the text.
    pub const fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this span to the end of `last`.
    #[must_use]
    pub(crate) const fn to(self, last: Self) -> Self {
        Self::new(self.start, last.end)
    }
}

/// Whether a diagnostic stops the job.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// The job goes on.
    Warning,
    /// The job gives no result.
    Error,
    /// Nothing is wrong: a pass says why it has left code alone.
    Remark,
}

/// The kind of rule that was broken.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DiagnosticKind {
    /// The text is not shaped like PTX.
    Syntax,
    /// A name is unknown, out of scope or declared twice.
    Name,
    /// An operand or a declaration has the wrong type or shape.
    Type,
    /// An instruction has an unknown, missing or conflicting modifier.
    Modifier,
    /// The module's `.version` or `.target` does not allow something.
    Version,
    /// A macro or a conditional cannot be expanded.
    Macro,
    /// The input is past one of the documented limits.
    Limit,
    /// The IR breaks one of its invariants.
    Ir,
    /// A file cannot be read or written.
    Io,
    /// A launch is malformed, or does not fit its kernel.
    Launch,
    /// A thread of an interpreted kernel cannot go on.
    Fault,
    /// The sanitizer found accesses that nothing orders.
    Race,
    /// The code is valid, but likely to be slow or wrong.
    Lint,
}

impl DiagnosticKind {
    /// The lower-case name that JSON reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::Name => "name",
            Self::Type => "type",
            Self::Modifier => "modifier",
            Self::Version => "version",
            Self::Macro => "macro",
            Self::Limit => "limit",
            Self::Ir => "ir",
            Self::Io => "io",
            Self::Launch => "launch",
            Self::Fault => "fault",
            Self::Race => "race",
            Self::Lint => "lint",
        }
    }
}

/// A place in the text, and what to say about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    span: Span,
    text: String,
}

impl Label {
    /// Where the label points.
    pub fn span(&self) -> Span {
        self.span
    }

    /// What it says; may be empty.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// One error or warning: what is wrong, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Parts>); // Boxed, so that a `Result` stays as small as its value.

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    severity: Severity,
    kind: DiagnosticKind,
    message: String,
    primary: Option<Label>,
    related: Vec<Label>,
    help: Option<String>,
    /// Where it is in the IR, which a print can show even for a node that has no place in the text.
    func_name: Option<Box<str>>,
    node_index: Option<usize>,
    /// It says only that the module lacks what a name or a pattern asked for.
    is_no_match: bool,
}

impl Diagnostic {
    /// An error with no place yet.
    #[cold]
    pub fn error(kind: DiagnosticKind, message: impl Into<String>) -> Self {
        let (severity, message) = (Severity::Error, message.into());
        Self(Box::new(Parts {
            severity,
            kind,
            message,
            primary: None,
            related: Vec::new(),
            help: None,
            func_name: None,
            node_index: None,
            is_no_match: false,
        }))
    }

    /// A warning with no place yet.
    pub(crate) fn warning(kind: DiagnosticKind, message: impl Into<String>) -> Self {
        Self::error(kind, message).with_severity(Severity::Warning)
    }

    /// Changes the severity.
    #[must_use]
    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    /// Points at the mistake.
    #[must_use]
    pub fn at(mut self, span: Span, text: impl Into<String>) -> Self {
        self.0.primary = Some(Label { span, text: text.into() });
        self
    }

    /// Points at another place that explains the mistake.
    #[must_use]
    pub fn also(mut self, span: Span, text: impl Into<String>) -> Self {
        self.0.related.push(Label { span, text: text.into() });
        self
    }

    /// Says what to do.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    #[must_use]
    pub(crate) fn in_func_named(mut self, name: &str) -> Self {
        self.0.func_name = Some(name.into());
        self
    }

    #[must_use]
    pub(crate) fn at_node_index(mut self, index: usize) -> Self {
        self.0.node_index = Some(index);
        self
    }

    #[must_use]
    pub(crate) fn for_no_match(mut self) -> Self {
        self.0.is_no_match = true;
        self
    }

    pub(crate) fn is_no_match(&self) -> bool {
        self.0.is_no_match
    }

    /// The name of the function that it is about, and the index of the node, as far as they are known.
    pub(crate) fn place_in_ir(&self) -> Option<(&str, Option<usize>)> {
        Some((self.0.func_name.as_deref()?, self.0.node_index))
    }

    /// Puts the circumstances before the message.
    #[must_use]
    pub(crate) fn prefixed(mut self, context: &str) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Adds "did you mean" if one of `candidates` is a likely spelling of `found`.
    #[must_use]
    pub(crate) fn suggest<S: AsRef<str>>(self, found: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        const LONGEST_COMPARED: usize = 256; // Edit distance is quadratic.
        let allowed = (found.len() / 3).clamp(1, 3);
        let nearest = (candidates.into_iter())
            .filter(|name| {
                found.len() <= LONGEST_COMPARED && name.as_ref().len().abs_diff(found.len()) <= allowed
            })
            .map(|name| (strsim::osa_distance(found, name.as_ref()), name))
            .filter(|(distance, _)| (1..=allowed).contains(distance))
            .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())));
        match nearest {
            Some((_, name)) => self.with_help(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }

    /// Error, warning or remark.
    pub fn severity(&self) -> Severity {
        self.0.severity
    }

    /// Whether this is an error.
    pub fn is_error(&self) -> bool {
        self.0.severity == Severity::Error
    }

    /// The kind of rule that was broken.
    pub fn kind(&self) -> DiagnosticKind {
        self.0.kind
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place of the mistake, if it has one.
    pub fn primary(&self) -> Option<&Label> {
        self.0.primary.as_ref()
    }

    /// Other places that explain the mistake.
    pub fn related(&self) -> &[Label] {
        &self.0.related
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl Severity {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
            Self::Remark => "remark",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.severity(), self.message())
    }
}

impl std::error::Error for Diagnostic {}

/// `1 byte`, `2 bytes`
pub(crate) fn counted<N: fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1.into() { "" } else { "s" })
}
