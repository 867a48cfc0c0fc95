//! What to show.

use super::layout::Notation;
use super::sources::SourceFiles;
use super::{Document, Overlay, Pairing};
use crate::analysis::{LaunchBounds, MachineCode};
use crate::ir::{NamePattern, Symbol};
use crate::{Diagnostic, Module, Source};

/// What a print shows: one module or several versions of it, and what goes beside them.
///
/// It shows the warnings of lowering, and the [attributes](crate::ir::Attr) of the IR. Among several versions, an
/// attribute shows in the one that added it, or in the one before if its pass also removed its subject.
///
/// ```
/// use ptxt::print::Plan;
///
/// let source = ptxt::Source::read("examples/kernels/block_sum.ptx")?;
/// let module = ptxt::Module::lower_from_source(Default::default(), &source)?;
/// let document = Plan::for_module(&module).with_ptx(&source).analyze().pretty_print();
/// assert!(document.to_string().contains("kernel @block_sum("));
/// assert!(document.render_to_html().page().contains("<title>block_sum.ptx</title>"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Plan<'a> {
    pub(super) versions: Vec<Version<'a>>,
    pub(super) pairing: Option<&'a Pairing>,
    pub(super) notation: Notation,
    pub(super) roots: Option<Vec<Symbol>>,
    pub(super) title: Option<String>,
    pub(super) ptx: Option<&'a Source>,
    /// In a comparison, the text that the new module was lowered from.
    pub(super) new_ptx: Option<&'a Source>,
    pub(super) machine_code: Option<&'a MachineCode>,
    pub(super) source_files: SourceFiles,
    pub(super) diagnostics: Vec<&'a Diagnostic>,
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
            new_ptx: None,
            machine_code: None,
            source_files: SourceFiles::default(),
            diagnostics: Vec::new(),
            overlays: Vec::new(),
            analyzes: false,
            block: None,
        }
    }

    /// Shows two unrelated modules side by side, with the functions and nodes of `pairing` lined up.
    ///
    /// A value of `new` is named as its counterpart in `old`, so that names alone make no difference.
    pub(crate) fn for_comparison(
        old: (&str, &'a Module),
        new: (&str, &'a Module),
        pairing: &'a Pairing,
    ) -> Self {
        Self { pairing: Some(pairing), ..Self::for_versions([old, new]) }
    }

    /// Leaves out all symbols but these, of any version, and what they refer to.
    pub fn only(self, roots: impl IntoIterator<Item = impl Into<Symbol>>) -> Self {
        Self { roots: Some(roots.into_iter().map(Into::into).collect()), ..self }
    }

    /// [`Plan::only`] the functions of the first version that `patterns` pick. Without patterns it leaves nothing out.
    ///
    /// # Errors
    /// As [`Module::funcs_matching`].
    pub fn only_matching(self, patterns: &[NamePattern]) -> Result<Self, Diagnostic> {
        let Some(first) = self.versions.first().filter(|_| !patterns.is_empty()) else { return Ok(self) };
        let funcs = first.module.funcs_matching(patterns)?;
        Ok(self.only(funcs))
    }

    /// Numbers the values, keeps names mangled and shows no attributes, as the `Display` of a [`Module`] does.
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

    /// As [`Plan::with_ptx`], for both modules of a comparison.
    pub(crate) fn with_compared_ptx(self, old: &'a Source, new: &'a Source) -> Self {
        Self { new_ptx: Some(new), ..self.with_ptx(old) }
    }

    /// Puts the machine code of the last version beside the IR of the page, with its registers and spills.
    pub fn with_machine_code(self, code: &'a MachineCode) -> Self {
        Self { machine_code: Some(code), ..self }
    }

    /// Shows diagnostics about the last version, each at the node or the statement that it points at, or else atop the module.
    pub fn with_diagnostics(mut self, diagnostics: &'a [Diagnostic]) -> Self {
        self.diagnostics.extend(diagnostics);
        self
    }

    /// Adds facts about the last version, which the reader of the page can switch on.
    pub fn with_overlay(mut self, overlay: Overlay) -> Self {
        self.overlays.push(overlay);
        self
    }

    /// Adds overlays of divergence, coalescing and bank conflicts, trip counts, register pressure and occupancy, if the last
    /// version is valid.
    ///
    /// All but the pressure need structured functions. Finding them takes longer than all the rest.
    pub fn analyze(self) -> Self {
        Self { analyzes: true, ..self }
    }

    /// Makes the overlays of [`Plan::analyze`] hold for blocks of this size.
    ///
    /// # Errors
    /// If a function of the first version does not allow it. Those that [`Plan::only`] has not picked by now are spared.
    pub fn with_block(self, block: [u32; 3]) -> Result<Self, Diagnostic> {
        if let Some(&Version { module, .. }) = self.versions.first() {
            let picked = match &self.roots {
                Some(roots) => roots.iter().filter_map(|root| root.as_func()).collect(),
                None => module.funcs_matching(&[])?,
            };
            for def in picked.iter().filter_map(|func| module.funcs.get(func)) {
                LaunchBounds::check_block(module.cx(), def, block)?;
            }
        }
        Ok(Self { block: Some(block), ..self })
    }

    /// Lays it all out: in parallel on rayon's current pool, if the module is large.
    pub fn pretty_print(self) -> Document<'a> {
        Document::of(self)
    }
}
