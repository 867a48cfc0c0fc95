//! `--out`: a file for each buffer.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ptxt::launch::{Buffer, Launch};
use ptxt::{Diagnostic, DiagnosticKind, Error};

/// Writes all the files, or none.
pub fn write(folder: &Path, launch: &Launch, results: &[(&Buffer, &[u8])]) -> Result<(), Error> {
    let paths = files(folder, launch, results.iter().map(|&(buffer, _)| buffer))?;
    std::fs::create_dir_all(folder).map_err(|error| {
        Diagnostic::error(DiagnosticKind::Io, format!("cannot create `{}`: {error}", folder.display()))
    })?;
    ptxt::write_files(paths.iter().zip(results).map(|(path, &(_, bytes))| (&**path, bytes)))
}

/// Where each buffer goes. The user named only the folder, so no file may lead out of it or be needed still.
pub fn files<'a>(
    folder: &Path,
    launch: &Launch,
    buffers: impl IntoIterator<Item = &'a Buffer>,
) -> Result<Vec<PathBuf>, Error> {
    let needed: HashSet<_> = launch.files().filter_map(|file| file.canonicalize().ok()).collect();
    let mut names = HashSet::new();
    let paths = buffers.into_iter().map(|buffer| {
        let path = folder.join(format!("{}.bin", buffer.name()));
        let (reason, help) = if !names.insert(buffer.name()) {
            ("a buffer and a variable have that name", "rename the buffer")
        } else if path.is_symlink() {
            ("it is a symbolic link", "remove it, or give `--out` another folder")
        } else if path.canonicalize().is_ok_and(|file| needed.contains(&file)) {
            ("the launch reads it", "give `--out` another folder")
        } else {
            return Ok(path);
        };
        let message = format!("cannot write `{}`: {reason}", path.display());
        Err(Diagnostic::error(DiagnosticKind::Io, message).with_help(help).into())
    });
    paths.collect()
}
