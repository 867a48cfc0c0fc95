//! Writes files whole or not at all.
//!
//! New contents wait in a temporary file, which is then renamed. Where Linux offers it that file has no name until
//! then, so that nothing is left of it however the process ends.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tempfile::TempPath;

use crate::Error;
use crate::source::io_error;

/// A file without a name has to stay open, and a process may have few open.
const MOST_UNNAMED: usize = 256;
/// Linux follows no more.
const MOST_LINKS: usize = 40;

/// The temporary files that have a name. It is locked while one gets or loses its name.
static NAMED: Mutex<Names> = Mutex::new(Vec::new());
type Names = Vec<Weak<TempPath>>;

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

/// [`write_file`] with the pieces one after the other.
pub(crate) fn write_pieces(path: &Path, pieces: &[impl AsRef<[u8]>]) -> Result<(), Error> {
    let mut staged = StagedFiles(Vec::new());
    staged.add(path, pieces).map_err(|error| unwritable(path, &error))?;
    staged.commit()
}

/// New contents that wait beside their files, so that none is replaced until all are written. Dropping it discards them.
pub(crate) struct StagedFiles<'a>(Vec<Staged<'a>>);

struct Staged<'a> {
    path: &'a Path,
    target: PathBuf,
    contents: Temporary,
}

enum Temporary {
    Unnamed(fs::File),
    Named(Arc<TempPath>),
}

impl<'a> StagedFiles<'a> {
    /// Writes the contents, and replaces no file yet. A stream gets its contents at once.
    #[cfg(feature = "cli")]
    pub fn new(files: impl IntoIterator<Item = (&'a Path, &'a [u8])>) -> Result<Self, Error> {
        let mut staged = Self(Vec::new());
        for (path, contents) in files {
            staged.add(path, &[contents]).map_err(|error| unwritable(path, &error))?;
        }
        Ok(staged)
    }

    /// Replaces the files.
    pub fn commit(self) -> Result<(), Error> {
        let mut names = lock_names();
        // Naming can fail for lack of room, so it comes before the first rename.
        let named = self.0.into_iter().map(|Staged { path, target, contents }| {
            let name = match contents {
                Temporary::Named(name) => Ok(name),
                Temporary::Unnamed(file) => {
                    name_beside(&mut names, &target, |name| unnamed::link(&file, name)).map(|(_, name)| name)
                }
            };
            Ok((path, target, name.map_err(|error| unwritable(path, &error))?))
        });
        for (path, target, name) in named.collect::<Result<Vec<_>, Error>>()? {
            fs::rename(&*name, target).map_err(|error| unwritable(path, &error))?;
        }
        names.retain(|name| name.strong_count() > 0);
        Ok(())
    }

    /// The file that writing to `path` replaces or creates, after any symbolic links.
    ///
    /// `None` for a name such as `/dev/stdout`: what the shell has opened must be written to, and not replaced.
    pub fn target(path: &Path) -> Option<PathBuf> {
        let is_descriptor = |path: &Path| {
            let folder = folder_of(path).canonicalize();
            folder.is_ok_and(|it| it == Path::new("/dev/fd") || it.starts_with("/proc") && it.ends_with("fd"))
        };
        let follow = |path: &PathBuf| Some(path.with_file_name(fs::read_link(path).ok()?));
        let steps: Vec<_> = std::iter::successors(Some(path.into()), follow).take(MOST_LINKS + 1).collect();
        steps.last().filter(|_| !steps.iter().any(|step| is_descriptor(step))).cloned()
    }

    /// For a program that is being stopped: removes the temporary files of all threads, and lets none replace a file
    /// until `end` returns. Files that belong together are then all old or all new.
    #[cfg(feature = "cli")]
    pub fn abandon_all(end: impl FnOnce()) {
        let names = lock_names();
        names.iter().filter_map(Weak::upgrade).for_each(|name| _ = fs::remove_file(&*name));
        end();
    }

    fn add(&mut self, path: &'a Path, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let write = |file: &fs::File| {
            let mut buffered = io::BufWriter::new(file);
            pieces.iter().try_for_each(|piece| buffered.write_all(piece.as_ref()))?;
            buffered.flush()
        };
        // Opening it refuses a read-only file, a directory and a loop of links, as a plain write would.
        let (target, permissions) = match (fs::File::options().append(true).open(path), Self::target(path)) {
            (Ok(old), Some(target)) if old.metadata()?.is_file() => {
                (target, Some(old.metadata()?.permissions()))
            }
            (Ok(stream), _) => return write(&stream),
            (Err(error), Some(target)) if error.kind() == io::ErrorKind::NotFound => (target, None),
            (Err(error), _) => return Err(error),
        };
        // Either is made as any new file is, so that the umask applies.
        let (file, name) = match (self.0.len() < MOST_UNNAMED).then(|| unnamed::create(folder_of(&target))) {
            Some(Some(file)) => (file, None),
            _ => name_beside(&mut lock_names(), &target, |name| fs::File::create_new(name))
                .map(|(file, name)| (file, Some(name)))?,
        };
        permissions.into_iter().try_for_each(|permissions| file.set_permissions(permissions))?;
        write(&file)?;
        let contents = name.map_or(Temporary::Unnamed(file), Temporary::Named);
        self.0.push(Staged { path, target, contents });
        Ok(())
    }
}

fn lock_names() -> MutexGuard<'static, Names> {
    NAMED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `make` make a file under an unused name.
fn name_beside<T>(
    names: &mut Names,
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, Arc<TempPath>)> {
    let (made, name) = tempfile::Builder::new().make_in(folder_of(target), make)?.into_parts();
    let name = Arc::new(name);
    names.push(Arc::downgrade(&name));
    Ok((made, name))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    io_error("write", &path.display().to_string(), error)
}

/// `O_TMPFILE`, as open(2) describes it.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{Path, fs, io};

    const DESCRIPTORS: &str = "/proc/self/fd";

    /// `None` on a file system without such files, such as NFS.
    pub fn create(folder: &Path) -> Option<fs::File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder, flags, Mode::from(0o666)).ok()?;
        Path::new(DESCRIPTORS).exists().then(|| file.into())
    }

    pub fn link(file: &fs::File, name: &Path) -> io::Result<()> {
        let descriptor = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{Path, fs, io};

    pub fn create(_: &Path) -> Option<fs::File> {
        None
    }

    pub fn link(_: &fs::File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
