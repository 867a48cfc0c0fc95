//! The source files that a module's locations name.

use std::cmp::Ordering;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::Plan;
use crate::source::place_under;
use crate::{Diagnostic, DiagnosticKind, Error, Module, Source};

/// Longer files are no source code that anyone reads.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// How many of a path's last parts are tried under a folder.
const MOST_PARTS: usize = 32;

/// The texts of a module's `.file`s.
#[derive(Clone, Debug, Default)]
pub(super) struct SourceFiles {
    /// The place in `texts` of each `.file`'s text, by its index.
    found: FxHashMap<u32, usize>,
    texts: IndexMap<PathBuf, SourceText>,
    matches: Vec<Match>,
}

/// A file on this machine that a `.file` may mean.
#[derive(Clone, Debug)]
struct Match {
    index: u32,
    /// The path of the `.file`, in one spelling.
    named: String,
    /// Links are not followed here: two names of one file do not compete for it.
    place: PathBuf,
    text: usize,
    /// How many last parts the two paths share, and whether those are all of `named`.
    score: (usize, bool),
}

#[derive(Clone, Debug)]
pub(super) struct SourceText {
    pub name: String,
    pub lines: Vec<Box<str>>,
}

impl Plan<'_> {
    /// Looks for the `.file`s of the last version under `folder`, and says how many of them it supplies. The page
    /// shows their lines beside the IR.
    ///
    /// The module may come from another machine, so the longest end of each path that names a file is taken. It may
    /// come from anyone, so nothing outside `folder` is read, through `..` or a link, and nothing hidden inside it.
    ///
    /// Among namesakes, in this folder and in earlier ones, a file and a `.file` go together only if their paths end
    /// more alike than either does with another. Where that is ambiguous, the `.file` has no text.
    ///
    /// # Errors
    /// If `folder` is no folder.
    pub fn find_sources_under(&mut self, folder: impl AsRef<Path>) -> Result<usize, Error> {
        self.versions.last().map_or(Ok(0), |last| self.source_files.find_under(folder.as_ref(), last.module))
    }

    /// The files that [`Plan::find_sources_under`] has read.
    pub fn source_paths(&self) -> impl Iterator<Item = &Path> {
        self.source_files.texts.keys().map(PathBuf::as_path)
    }
}

impl SourceFiles {
    fn find_under(&mut self, folder: &Path, module: &Module) -> Result<usize, Error> {
        let root = folder.read_dir().and_then(|_| folder.canonicalize()).map_err(|error| {
            Diagnostic::error(
                DiagnosticKind::Io,
                format!("cannot read the folder `{}`: {error}", folder.display()),
            )
        })?;
        let count_before = self.matches.len();
        for file in module.files() {
            let path = &unescaped(&module.cx[file.path]);
            let parts = parts_of(path);
            let Some((place, real)) = find(&root, &parts).filter(|(_, real)| !is_another_file(path, real))
            else {
                continue;
            };
            let Some(text) = self.read_once(&root, real) else { continue };
            let shared =
                place.iter().rev().zip(parts.iter().rev()).take_while(|(here, there)| here == *there);
            let score = (shared.clone().count(), shared.count() == parts.len());
            self.matches.push(Match { index: file.index, named: parts.join("/"), place, text, score });
        }

        let have_one_text =
            |a: &Match, b: &Match| a.text == b.text || self.texts[a.text].lines == self.texts[b.text].lines;
        let for_name = winners(&self.matches, |it| &it.named, have_one_text);
        let for_place = winners(&self.matches, |it| &it.place, |a, b| a.named == b.named);
        let is_unambiguous =
            |it: &&Match| for_name[&it.named] == Some(it.score) && for_place[&it.place] == Some(it.score);
        self.found = self.matches.iter().filter(is_unambiguous).map(|it| (it.index, it.text)).collect();
        Ok(self.matches[count_before..].iter().filter(is_unambiguous).count())
    }

    /// The number of a file's text, and the text.
    pub(super) fn get(&self, index: u32) -> Option<(usize, &SourceText)> {
        self.found.get(&index).map(|&number| (number, &self.texts[number]))
    }

    fn read_once(&mut self, root: &Path, real: PathBuf) -> Option<usize> {
        if let known @ Some(_) = self.texts.get_index_of(&real) {
            return known;
        }
        let (name, source) =
            (real.strip_prefix(root).ok()?.to_string_lossy().into(), Source::read(&real).ok()?);
        // Compilers take a CR alone for a line's end too.
        let lines = source.text().lines().flat_map(|line| line.split('\r')).map(Box::from).collect();
        Some(self.texts.insert_full(real, SourceText { name, lines }).0)
    }
}

/// For each key the best score among its matches, or `None` if two that have it do not agree.
fn winners<'a, K: Hash + Eq>(
    matches: &'a [Match],
    key: impl Fn(&'a Match) -> K,
    agree: impl Fn(&Match, &Match) -> bool,
) -> FxHashMap<K, Option<(usize, bool)>> {
    let mut best = FxHashMap::default();
    for found in matches {
        let (leader, is_agreed) = best.entry(key(found)).or_insert((found, true));
        match found.score.cmp(&leader.score) {
            Ordering::Greater => (*leader, *is_agreed) = (found, true),
            Ordering::Equal => *is_agreed &= agree(found, leader),
            Ordering::Less => {}
        }
    }
    best.into_iter().map(|(key, (leader, is_agreed))| (key, is_agreed.then_some(leader.score))).collect()
}

/// Undoes `\\`, and the octal escapes in which nvcc writes what is not ASCII. Any other backslash is one of Windows.
fn unescaped(path: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), path.as_bytes());
    loop {
        let byte;
        (byte, rest) = match *rest {
            [b'\\', b'\\', ref after @ ..] => (b'\\', after),
            [b'\\', a @ b'2'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ref after @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, after)
            }
            [other, ref after @ ..] => (other, after),
            [] => return String::from_utf8_lossy(&bytes).into(),
        };
        bytes.push(byte);
    }
}

/// The parts of a path of any system, without `.` and with `..` undone. An absolute one starts with an empty part.
fn parts_of(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for (position, part) in path.split(['/', '\\']).enumerate() {
        match part {
            ".." if parts.last().is_some_and(|last| !matches!(*last, "" | "..")) => _ = parts.pop(),
            "." => {}
            "" if position > 0 => {}
            _ => parts.push(part),
        }
    }
    parts
}

/// The path of the file inside `root`, which is canonical, and that path with links followed.
fn find(root: &Path, parts: &[&str]) -> Option<(PathBuf, PathBuf)> {
    let inner = parts.iter().rposition(|part| matches!(*part, "" | "..")).map_or(0, |outer| outer + 1);
    (parts.len().saturating_sub(MOST_PARTS).max(inner)..parts.len()).find_map(|skipped| {
        let place = root.join(parts[skipped..].join("/"));
        let real = place.canonicalize().ok()?;
        place_under(root, &real)?;
        real.metadata().is_ok_and(|found| found.len() <= MAX_FILE_BYTES).then_some((place, real))
    })
}

/// Whether the `.file` is on this machine, as a system header is, and `found` is by its size no copy of it.
fn is_another_file(path: &str, found: &Path) -> bool {
    let size = |file: &Path| file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
    Path::new(path).is_absolute() && size(Path::new(path)).is_some_and(|bytes| Some(bytes) != size(found))
}
