//! What to show.

use super::layout::Notation;
use super::{Document, Notes, Overlay, Pairing, SourceFiles};
use crate::ir::Symbol;
use crate::{Module, Source};

/// What a print shows: one module or several versions of it, and what goes beside them.
///
/// It shows the warnings of lowering, and the notes that passes left with [`FuncBody::note`](crate::ir::FuncBody::note).
#[derive(Clone, Debug)]
#[must_use]
pub struct Plan<'a> {
    pub(super) versions: Vec<Version<'a>>,
    pub(super) pairing: Option<&'a Pairing>,
    pub(super) notation: Notation,
    pub(super) roots: Option<Vec<Symbol>>,
    pub(super) title: Option<String>,
    pub(super) ptx: Option<&'a Source>,
    pub(super) source_files: Option<&'a SourceFiles>,
    pub(super) notes: Vec<&'a Notes>,
    pub(super) overlays: Vec<Overlay>,
    pub(super) analyzes: bool,
    pub(super) block: Option<[u32; 3]>,
}

#[derive(Clone, Debug)]
pub(super) struct Version<'a> {
    pub name: String,
    pub module: &'a Module,
}

impl<'a> Plan<'a> {
    /// Shows one module.
    pub fn for_module(module: &'a Module) -> Self {
        Self::for_versions([("", module)])
    }

    /// Shows named snapshots of one module, oldest first. [`Versions`](super::Versions) keeps those of a pipeline.
    ///
    /// Nodes are lined up by their handles, which a clone keeps. Functions that were lowered apart are lined up by
    /// their names and their text.
    pub fn for_versions(versions: impl IntoIterator<Item = (impl Into<String>, &'a Module)>) -> Self {
        Self {
            versions: versions
                .into_iter()
                .map(|(name, module)| Version { name: name.into(), module })
                .collect(),
            pairing: None,
            notation: Notation::Readable,
            roots: None,
            title: None,
            ptx: None,
            source_files: None,
            notes: Vec::new(),
            overlays: Vec::new(),
            analyzes: false,
            block: None,
        }
    }

    /// Shows two unrelated modules side by side, with the functions and nodes of `pairing` lined up.
    ///
    /// A value of `new` is named as its counterpart in `old`, so that names alone make no difference.
    pub fn for_comparison(old: (&str, &'a Module), new: (&str, &'a Module), pairing: &'a Pairing) -> Self {
        Self { pairing: Some(pairing), ..Self::for_versions([old, new]) }
    }

    /// Leaves out all symbols but these, of any version, and what they refer to.
    pub fn only(self, roots: impl IntoIterator<Item = Symbol>) -> Self {
        Self { roots: Some(roots.into_iter().collect()), ..self }
    }

    /// Numbers the values, keeps names mangled, folds nothing and shows no notes, as the `Display` of a [`Module`] does.
    ///
    /// That text depends on no hint, so two modules can be compared by it.
    pub fn canonical(self) -> Self {
        Self { notation: Notation::Canonical, ..self }
    }

    /// Names the page. Without this it is named after the PTX.
    pub fn with_title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Puts the text that the first version was lowered from beside the IR of the page.
    pub fn with_ptx(self, ptx: &'a Source) -> Self {
        Self { ptx: Some(ptx), ..self }
    }

    /// Puts the lines that the last version's locations name beside the IR of the page.
    pub fn with_source_files(self, files: &'a SourceFiles) -> Self {
        Self { source_files: Some(files), ..self }
    }

    /// Adds notes on the last version.
    pub fn with_notes(mut self, notes: &'a Notes) -> Self {
        self.notes.push(notes);
        self
    }

    /// Adds facts about the last version, which the reader of the page can switch on.
    pub fn with_overlay(mut self, overlay: Overlay) -> Self {
        self.overlays.push(overlay);
        self
    }

    /// Adds overlays of divergence, memory patterns, trip counts and register pressure, if the last version is valid.
    ///
    /// They hold for blocks of this size, in the kernels that allow it. Finding them takes longer than all the rest.
    pub fn with_analyses(self, block: Option<[u32; 3]>) -> Self {
        Self { analyzes: true, block, ..self }
    }

    /// Lays it all out: in parallel on rayon's current pool, if the module is large.
    pub fn pretty_print(self) -> Document<'a> {
        Document::of(self)
    }
}
