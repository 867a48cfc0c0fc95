//! `--out`: files in a folder that the user names.

use std::collections::HashSet;
use std::path::Path;

use crate::cli::files::{self, OutFile};
use crate::{Diagnostic, DiagnosticKind, Error};

/// Writes all the files, or none.
pub fn write<'a>(folder: &Path, named: impl Iterator<Item = (String, &'a [u8])>) -> Result<(), Error> {
    let (names, contents): (Vec<_>, Vec<_>) = named.unzip();
    let paths = files(folder, names)?;
    files::create_folder(folder)?;
    files::stage(paths.iter().zip(contents))?.commit()
}

/// Where each goes. The user named only the folder, so no file may lead out of it.
pub fn files(folder: &Path, wanted: impl IntoIterator<Item = String>) -> Result<Vec<OutFile>, Error> {
    let real_folder = files::resolve(folder).unwrap_or_default();
    let mut names = HashSet::new();
    let paths = wanted.into_iter().map(|name| {
        let path = folder.join(&name);
        let (reason, help) = if !names.insert(name.clone()) {
            ("a buffer and a variable have that name", "rename the buffer")
        } else if real_folder.join(name).is_symlink() {
            ("it is a symbolic link", "remove it, or give `--out` another folder")
        } else {
            let claimed = OutFile::claim(path, "out");
            return claimed.map_err(|error| error.with_help("give `--out` another folder").into());
        };
        let message = format!("cannot write `{}`: {reason}", path.display());
        Err(Diagnostic::error(DiagnosticKind::Io, message).with_help(help).into())
    });
    paths.collect()
}
