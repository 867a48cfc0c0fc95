//! The lints, and their findings as diagnostics.

use std::fmt;
use std::str::FromStr;

use super::SourceLine;
use crate::ir::Node;
use crate::{Diagnostic, DiagnosticKind, Severity, Source, Span};

/// A kind of code that is likely to be slow or wrong.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lint {
    /// A warp touches at least twice the sectors of global memory that its bytes need.
    Uncoalesced,
    /// Lanes of a warp want different words of one bank of shared memory.
    BankConflict,
    /// The index of a thread decides whether it gets to a barrier that waits for the others.
    DivergentBarrier,
}

impl Lint {
    /// Every lint.
    pub const ALL: &[Self] = &[Self::Uncoalesced, Self::BankConflict, Self::DivergentBarrier];

    /// Its name in flags and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Uncoalesced => "uncoalesced",
            Self::BankConflict => "bank-conflict",
            Self::DivergentBarrier => "divergent-barrier",
        }
    }

    fn help(self) -> &'static str {
        match self {
            Self::Uncoalesced => {
                "give neighbouring threads neighbouring addresses, or go through shared memory"
            }
            Self::BankConflict => "pad the rows of the array, or swizzle the index",
            Self::DivergentBarrier => {
                "move `__syncthreads()` to where all threads get, or give the barrier a count of threads"
            }
        }
    }
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Lint {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        Self::ALL.iter().copied().find(|lint| lint.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|lint| lint.name()).collect();
            let error = Diagnostic::error(DiagnosticKind::Name, format!("there is no lint `{name}`"));
            error.with_help(format!("the lints are {}", names.join(", "))).suggest(name, names)
        })
    }
}

/// A place that trips a [`Lint`].
#[derive(Clone, Debug)]
pub struct Finding {
    /// The lint.
    pub lint: Lint,
    /// The first node that trips it in this way.
    pub node: Node,
    /// The start of its statement in the PTX.
    pub span: Option<Span>,
    /// Its line in the source.
    pub(super) source_line: Option<SourceLine>,
    /// How many instructions do, this one included.
    pub count: usize,
    /// What is wrong.
    pub message: String,
    /// Why.
    pub detail: String,
    /// Another statement that is part of the reason, and what it does.
    pub(super) related: Option<(Span, &'static str)>,
}

impl Finding {
    /// The finding as a warning about `source`, which the module was lowered from.
    pub fn diagnostic(&self, source: &Source) -> Diagnostic {
        let statement = |start: Span| {
            let rest = source.text().get(start.start() as usize..).unwrap_or_default();
            Span::new(start.start(), start.start() + rest.find([';', '\r', '\n']).unwrap_or(0) as u32)
        };
        let mut message = format!("{} [{}]", self.message, self.lint);
        if let Some(SourceLine { file, line }) = &self.source_line {
            message = format!("{file}:{line}: {message}");
        }
        let mut diagnostic =
            Diagnostic::error(DiagnosticKind::Lint, message).with_severity(Severity::Warning);
        if let Some(span) = self.span {
            let more = (self.count > 1).then(|| format!(" (and {} more like it)", self.count - 1));
            diagnostic = diagnostic.at(statement(span), self.detail.clone() + &more.unwrap_or_default());
        }
        if let Some((span, text)) = self.related {
            diagnostic = diagnostic.also(statement(span), text);
        }
        diagnostic.with_help(self.lint.help())
    }
}
