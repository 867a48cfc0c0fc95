//! Why an instruction does not fit the table.

use std::fmt::Display;

use crate::{Diagnostic, DiagnosticKind};

/// Why an instruction does not fit the table. The caller knows the spans, and adds them.
#[derive(Clone, Debug)]
pub(crate) struct Mismatch {
    pub diagnostic: Diagnostic,
    /// The words under the caret, such as "expected `.s64`".
    pub label: String,
    pub place: Place,
}

/// The part of an instruction that a [`Mismatch`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// These bytes of the spelling.
    Spelling(std::ops::Range<usize>),
    /// The operand at this index.
    Operand(usize),
    /// The leaf at this index, counted as [`Usage::roles`](super::Usage::roles) are.
    Leaf(usize),
    Instruction,
}

impl Mismatch {
    #[cold]
    pub(super) fn new(kind: DiagnosticKind, place: Place, message: String, label: impl Into<String>) -> Self {
        Self { diagnostic: Diagnostic::error(kind, message), label: label.into(), place }
    }

    /// Gives an error its place.
    pub(super) fn at(place: Place) -> impl FnOnce(Diagnostic) -> Self {
        |diagnostic| Self { diagnostic, label: String::new(), place }
    }

    pub(super) fn with_help(self, help: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.with_help(help), ..self }
    }
}

/// "`a`, `b` or `c`", without repeats, and shortened if there are many.
pub(super) fn either<T: Display + PartialEq>(choices: impl IntoIterator<Item = T>) -> String {
    const MOST_SHOWN: usize = 20;
    let mut distinct = Vec::new();
    for choice in choices {
        if !distinct.contains(&choice) {
            distinct.push(choice);
        }
    }
    let mut shown: Vec<_> = distinct.iter().take(MOST_SHOWN).map(|choice| format!("`{choice}`")).collect();
    if distinct.len() > MOST_SHOWN {
        shown.push(format!("{} more", distinct.len() - MOST_SHOWN));
    }
    match shown.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => shown.concat(),
    }
}
