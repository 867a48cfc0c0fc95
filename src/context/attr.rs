//! Attributes and their interned sets, as in SPIR-T.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Interner, Owner, Sealed, handles};
use crate::{Diagnostic, Severity};

/// Something said about a node, a value or a function, which has no part in its meaning.
///
/// A string converts to a note, and a [`Diagnostic`] to its severity and text. [`FuncBody::add_attrs`] attaches them.
///
/// [`FuncBody::add_attrs`]: crate::ir::FuncBody::add_attrs
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attr {
    /// A remark for whoever reads the print.
    Note(Arc<str>),
    /// A warning or an error. It stops nothing.
    Diagnostic(Severity, Arc<str>),
    /// A name of your own, perhaps with a value, for a later pass to find. A subject has one mark of each name.
    Mark(Arc<str>, Option<Arc<str>>),
}

impl Attr {
    /// An [`Attr::Mark`].
    pub fn mark(name: &str, value: Option<&str>) -> Self {
        Self::Mark(name.into(), value.map(Into::into))
    }

    /// The word that prints put before it.
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Note(_) => "note",
            Self::Diagnostic(severity, _) => severity.name(),
            Self::Mark(..) => "mark",
        }
    }

    /// How much prints make it stand out.
    pub(crate) fn severity(&self) -> Option<Severity> {
        if let Self::Diagnostic(severity, _) = *self { Some(severity) } else { None }
    }

    /// A set has one attribute for each key.
    fn key(&self) -> Self {
        if let Self::Mark(name, _) = self { Self::Mark(name.clone(), None) } else { self.clone() }
    }
}

/// Its text; for a mark, `name` or `name = value`.
impl fmt::Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note(text) | Self::Diagnostic(_, text) | Self::Mark(text, None) => f.write_str(text),
            Self::Mark(name, Some(value)) => write!(f, "{name} = {value}"),
        }
    }
}

impl From<String> for Attr {
    fn from(text: String) -> Self {
        Self::Note(text.into())
    }
}

impl From<&str> for Attr {
    fn from(text: &str) -> Self {
        Self::Note(text.into())
    }
}

impl From<&Diagnostic> for Attr {
    fn from(diagnostic: &Diagnostic) -> Self {
        let help = diagnostic.help().map(|help| format!(" ({help})")).unwrap_or_default();
        Self::Diagnostic(diagnostic.severity(), format!("{}{help}", diagnostic.message()).into())
    }
}

handles! {
    /// Interned attributes, in the order in which they were added. Where a set may be empty, that one is `None`.
    pub(crate) struct AttrSet;
}

/// A context's table of sets. Its functions share it, so that their attributes are read and added without the context.
#[derive(Clone, Default)]
pub(crate) struct AttrSets(Arc<Interner<Box<[Attr]>>>);

impl AttrSets {
    /// Of several attributes with one key, the last takes the place of the first.
    pub fn intern(&self, attrs: impl IntoIterator<Item = Attr>) -> Option<AttrSet> {
        let by_key: IndexMap<_, _, FxBuildHasher> =
            attrs.into_iter().map(|attr| (attr.key(), attr)).collect();
        let attrs: Box<[_]> = by_key.into_values().collect();
        (!attrs.is_empty())
            .then(|| AttrSet::new(Owner::NONE, self.0.intern(attrs, PartialEq::eq, |attrs| attrs)))
    }

    pub fn get(&self, set: Option<AttrSet>) -> &[Attr] {
        set.map_or(&[], |set| self.0.get(set.index()))
    }
}

impl fmt::Debug for AttrSets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AttrSets").finish_non_exhaustive()
    }
}
