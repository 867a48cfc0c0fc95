//! The source files that a module's locations name.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::source::place_under;
use crate::{Diagnostic, DiagnosticKind, Error, Module, Source};

/// Longer files are no source code that anyone reads.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// How many of a path's last parts are tried under a folder.
const MOST_PARTS: usize = 32;

/// The texts of a module's `.file`s, for [`Plan::with_source_files`](super::Plan::with_source_files).
#[derive(Clone, Debug, Default)]
pub struct SourceFiles {
    /// By the index of the `.file`.
    files: FxHashMap<u32, usize>,
    texts: Vec<SourceText>,
}

#[derive(Clone, Debug)]
pub(super) struct SourceText {
    pub name: String,
    pub lines: Vec<Box<str>>,
}

impl SourceFiles {
    /// No files yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the `.file` with this index its text.
    pub fn insert(&mut self, index: u32, source: &Source) {
        self.files.insert(index, self.texts.len());
        self.texts.push(SourceText {
            name: source.name().into(),
            lines: source.text().lines().map(Box::from).collect(),
        });
    }

    /// Reads the files of `module` that are under `folder` and are not known yet, and says how many those are.
    ///
    /// The module may come from another machine, so the longest end of each path that names a file is taken. It may
    /// come from anyone, so nothing outside `folder` is read, through `..` or a link, and nothing hidden inside it.
    ///
    /// # Errors
    /// If `folder` is no folder.
    pub fn find_under(&mut self, folder: impl AsRef<Path>, module: &Module) -> Result<usize, Error> {
        let folder = folder.as_ref();
        let root = folder.read_dir().and_then(|_| folder.canonicalize()).map_err(|error| {
            Diagnostic::error(
                DiagnosticKind::Io,
                format!("cannot read the folder `{}`: {error}", folder.display()),
            )
        })?;
        let (count_before, mut read) = (self.files.len(), FxHashMap::default());
        for file in module.files() {
            let Some(inside) =
                find(&root, &module.cx[file.path]).filter(|_| !self.files.contains_key(&file.index))
            else {
                continue;
            };
            if let Some(&text) = read.get(&inside) {
                self.files.insert(file.index, text);
            } else if let Ok(source) = Source::read(root.join(&inside)) {
                read.insert(inside.clone(), self.texts.len());
                self.insert(file.index, &Source::new(inside.to_string_lossy(), source.text()));
            }
        }
        Ok(self.files.len() - count_before)
    }

    /// The number of a file's text, and the text.
    pub(super) fn get(&self, index: u32) -> Option<(usize, &SourceText)> {
        self.files.get(&index).map(|&number| (number, &self.texts[number]))
    }
}

/// The place of the file inside `root`, which is canonical.
fn find(root: &Path, path: &str) -> Option<PathBuf> {
    let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
    (parts.len().saturating_sub(MOST_PARTS)..parts.len()).find_map(|skipped| {
        let whole = root.join(parts[skipped..].join("/")).canonicalize().ok()?;
        let inside = place_under(root, &whole)?;
        whole.metadata().is_ok_and(|found| found.len() <= MAX_FILE_BYTES).then(|| inside.to_owned())
    })
}
