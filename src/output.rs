//! Writes files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::Error;
use crate::source::io_error;

/// Writes a file whole or not at all: after a failure, what was there is still there.
///
/// A file that exists keeps its permissions, and a symbolic link is followed. Devices and pipes, which cannot
/// be replaced, are simply written to.
///
/// # Errors
/// If the file, or a temporary one beside it, cannot be written.
pub fn write_file(path: impl AsRef<Path>, contents: &[u8]) -> Result<(), Error> {
    write_pieces(path.as_ref(), &[contents])
}

/// [`write_file`] for files that belong together: none is replaced until all have been written.
///
/// # Errors
/// As [`write_file`].
pub fn write_files<'a>(files: impl IntoIterator<Item = (&'a Path, &'a [u8])>) -> Result<(), Error> {
    let staged: Vec<_> =
        files.into_iter().map(|(path, contents)| Staged::new(path, &[contents])).collect::<Result<_, _>>()?;
    staged.into_iter().try_for_each(Staged::commit)
}

/// [`write_file`] with the pieces one after the other.
pub(crate) fn write_pieces(path: &Path, pieces: &[impl AsRef<[u8]>]) -> Result<(), Error> {
    Staged::new(path, pieces)?.commit()
}

/// New contents that wait beside their file.
struct Staged<'a> {
    path: &'a Path,
    /// `None` for a stream, which has its contents already.
    rename: Option<(TempPath, PathBuf)>,
}

impl<'a> Staged<'a> {
    fn new(path: &'a Path, pieces: &[impl AsRef<[u8]>]) -> Result<Self, Error> {
        let write = |file: &fs::File| {
            let mut buffered = io::BufWriter::new(file);
            pieces.iter().try_for_each(|piece| buffered.write_all(piece.as_ref()))?;
            buffered.flush()
        };
        Ok(Self { path, rename: write_beside(path, write).map_err(|error| unwritable(path, &error))? })
    }

    fn commit(self) -> Result<(), Error> {
        let Some((temporary, target)) = self.rename else { return Ok(()) };
        temporary.persist(target).map_err(|failure| unwritable(self.path, &failure.error))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    io_error("write", &path.display().to_string(), error)
}

/// A file that the shell has opened for us must be written to, not replaced.
fn names_open_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|stream| path.starts_with(stream))
}

/// Gives the temporary file, and the file that it is to replace.
fn write_beside(
    path: &Path,
    write: impl FnOnce(&fs::File) -> io::Result<()>,
) -> io::Result<Option<(TempPath, PathBuf)>> {
    // Opening it refuses a read-only file, a directory and a loop of links, as a plain write would.
    let permissions = match fs::File::options().append(true).open(path) {
        Ok(file) => match file.metadata()? {
            metadata if metadata.is_file() && !names_open_stream(path) => Some(metadata.permissions()),
            _ => return write(&file).map(|()| None),
        },
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let mut target = path.to_path_buf();
    while let Ok(link) = fs::read_link(&target) {
        target.set_file_name(link);
    }
    let directory = target.parent().unwrap_or(Path::new(""));
    // Made as any new file is, so that the umask applies.
    let temporary = tempfile::Builder::new().make_in(directory, |path| fs::File::create_new(path))?;
    if let Some(permissions) = permissions {
        temporary.as_file().set_permissions(permissions)?;
    }
    write(temporary.as_file())?;
    Ok(Some((temporary.into_temp_path(), target)))
}
