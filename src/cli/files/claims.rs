//! The rule that no output replaces another of the run's inputs or outputs, except that PTX may replace the PTX input.
//!
//! Each use of a file is claimed before anything is written, in any order. Files are told apart by what they are, and
//! not by their names. Pipes and devices hold nothing that could be lost, and take any number of claims.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::output::StagedFiles;
use crate::{Diagnostic, DiagnosticKind};

static CLAIMS: Mutex<BTreeMap<Identity, Vec<(PathBuf, Use)>>> = Mutex::new(BTreeMap::new());

/// What the run does with a file.
#[derive(Clone, PartialEq)]
pub enum Use {
    /// Reads the module from it.
    PtxInput,
    /// Needs it to stay as it is, for this reason.
    Input(&'static str),
    /// Writes what this flag asks for.
    Output { flag: String, is_ptx: bool },
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    #[cfg(unix)]
    Inode(u64, u64),
    Place(PathBuf),
}

/// Notes a use of a file, unless an earlier one rules it out.
pub fn claim(path: &Path, wanted: Use) -> Result<(), Diagnostic> {
    let Some(identity) = identify(path, &wanted) else { return Ok(()) };
    let mut claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    let (earlier, new) = (claims.entry(identity).or_default(), (path.to_owned(), wanted));
    if earlier.contains(&new) {
        return Ok(());
    }
    if let Some(message) = earlier.iter().find_map(|old| conflict(old, &new).or_else(|| conflict(&new, old)))
    {
        return Err(Diagnostic::error(DiagnosticKind::Io, message));
    }
    earlier.push(new);
    Ok(())
}

fn conflict((output, writing): &(PathBuf, Use), (other, other_use): &(PathBuf, Use)) -> Option<String> {
    let Use::Output { is_ptx, .. } = *writing else { return None };
    let reason = match other_use {
        Use::Output { .. } => {
            let alias =
                if output == other { String::new() } else { format!(", which is `{}`", output.display()) };
            return Some(format!("two outputs would both go to `{}`{alias}", other.display()));
        }
        Use::PtxInput if StagedFiles::target(output).is_none() => "a stream cannot rewrite it",
        Use::PtxInput if is_ptx => return None,
        Use::PtxInput => "only PTX may replace PTX",
        Use::Input(reason) => reason,
    };
    Some(format!("the output `{}` would replace the input `{}`: {reason}", output.display(), other.display()))
}

/// `None` where there is nothing to lose.
fn identify(path: &Path, wanted: &Use) -> Option<Identity> {
    let place = match StagedFiles::target(path) {
        Some(target) if !target.exists() => resolve(&target)?,
        _ => path.to_owned(),
    };
    match fs::metadata(&place) {
        Ok(found) if !found.is_file() => None,
        #[cfg(unix)]
        Ok(found) => {
            use std::os::unix::fs::MetadataExt;
            Some(Identity::Inode(found.dev(), found.ino()))
        }
        #[cfg(not(unix))]
        Ok(_) => place.canonicalize().ok().map(Identity::Place),
        Err(_) => matches!(wanted, Use::Output { .. }).then_some(Identity::Place(place)),
    }
}

/// The canonical path that this will have once its missing folders are made.
pub fn resolve(path: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for part in path::absolute(path).ok()?.components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    Some(real)
}
