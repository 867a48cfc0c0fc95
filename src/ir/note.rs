//! Remarks that a pass leaves on the IR, for whoever reads its print.

use super::{FuncBody, Node, Value};
use crate::{Diagnostic, Severity};

/// A remark, a warning or an error that a print shows in place. Make one from a string or a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    severity: Option<Severity>,
    text: String,
}

impl Note {
    /// `None` for a mere remark.
    pub fn severity(&self) -> Option<Severity> {
        self.severity
    }

    /// What it says.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self { severity: None, text }
    }
}

impl From<&str> for Note {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&Diagnostic> for Note {
    fn from(diagnostic: &Diagnostic) -> Self {
        let help = diagnostic.help().map(|help| format!(" ({help})")).unwrap_or_default();
        Self { severity: Some(diagnostic.severity()), text: format!("{}{help}", diagnostic.message()) }
    }
}

/// The part of a function that a [`Note`] is about. Nodes and values convert with `into()`.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// The function as a whole.
    Whole,
    /// A node.
    Node(Node),
    /// A value, where it is made.
    Value(Value),
}

impl From<Node> for Subject {
    fn from(node: Node) -> Self {
        Self::Node(node)
    }
}

impl From<Value> for Subject {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl FuncBody {
    /// Leaves a note for prints to show. This is no change to the function, and lifting ignores it.
    ///
    /// Among several versions, a note on a node that its pass then removed shows in the version before.
    pub fn note(&mut self, subject: impl Into<Subject>, note: impl Into<Note>) {
        self.notes.push((subject.into(), note.into()));
    }

    /// The notes that passes have left, oldest first.
    pub fn notes(&self) -> impl ExactSizeIterator<Item = (Subject, &Note)> {
        self.notes.iter().map(|(subject, note)| (*subject, note))
    }
}
