//! `--out`: a file for each buffer.

use std::collections::HashSet;
use std::path::Path;

use crate::cli::files::{self, OutFile};
use crate::launch::Buffer;
use crate::{Diagnostic, DiagnosticKind, Error};

/// Writes all the files, or none.
pub fn write(folder: &Path, results: &[(&Buffer, &[u8])]) -> Result<(), Error> {
    let paths = files(folder, results.iter().map(|&(buffer, _)| buffer))?;
    std::fs::create_dir_all(folder).map_err(|error| {
        Diagnostic::error(DiagnosticKind::Io, format!("cannot create `{}`: {error}", folder.display()))
    })?;
    files::stage(paths.iter().zip(results.iter().map(|&(_, bytes)| bytes)))?.commit()
}

/// Where each buffer goes. The user named only the folder, so no file may lead out of it.
pub fn files<'a>(
    folder: &Path,
    buffers: impl IntoIterator<Item = &'a Buffer>,
) -> Result<Vec<OutFile>, Error> {
    let real_folder = files::resolve(folder).unwrap_or_default();
    let mut names = HashSet::new();
    let paths = buffers.into_iter().map(|buffer| {
        let name = format!("{}.bin", buffer.name());
        let path = folder.join(&name);
        let (reason, help) = if !names.insert(buffer.name()) {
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
