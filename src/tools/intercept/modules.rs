//! The modules of a build, each of which is transformed once, however many tools it goes through.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{fmt, fs};

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::Route;
use super::failure;
use crate::ir::short_name;
use crate::source::{io_error, read_file};
use crate::{Error, ModuleOutline, Source};

/// A file's name takes this much of its source's or kernel's.
const LONGEST_STEM: usize = 100;

/// A module that a build has made. It prints as what it is: ``the sm_90 PTX of `/src/saxpy.cu` ``.
#[derive(Debug)]
pub struct BuildModule {
    source: Source,
    outline: ModuleOutline,
    /// The file that it was compiled from, if a compiler said so.
    origin: Option<PathBuf>,
}

impl BuildModule {
    /// Its text, named after the file that the tool was given.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// What it defines.
    pub fn outline(&self) -> &ModuleOutline {
        &self.outline
    }

    /// A name such as `saxpy.sm_90.1c291ca3.ptx`, which is the same in every run that makes the same text.
    ///
    /// It has the source file or else the first kernel, the target, and the CRC-32 of the text.
    pub fn file_name(&self) -> String {
        let stem = self.origin.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy().into());
        let stem =
            stem.or_else(|| self.outline.kernels().next().map(short_name)).unwrap_or_else(|| "module".into());
        let plain = |it: char| if it.is_ascii_alphanumeric() { it } else { '_' };
        let stem: String = stem.chars().take(LONGEST_STEM).map(plain).collect();
        let target = self.outline.arch.map(|arch| format!(".{arch}")).unwrap_or_default();
        let mut checksum = flate2::Crc::new();
        checksum.update(self.source.text().as_bytes());
        format!("{stem}{target}.{:08x}.ptx", checksum.sum())
    }
}

impl fmt::Display for BuildModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.outline.arch.map(|arch| format!("{arch} ")).unwrap_or_default();
        match (&self.origin, self.outline.kernels().next()) {
            (Some(file), _) => write!(f, "the {target}PTX of `{}`", file.display()),
            (None, Some(kernel)) => write!(f, "the {target}PTX with the kernel `{}`", short_name(kernel)),
            (None, None) => write!(f, "the {target}PTX in `{}`", self.source.name()),
        }
    }
}

pub type Transform<'a> = &'a (dyn Fn(&BuildModule) -> Result<Option<String>, Error> + Sync);

type Copied = Arc<OnceLock<Result<PathBuf, Error>>>;

pub struct Modules<'a> {
    transform: Transform<'a>,
    /// The hook of the interceptor that this one runs under, whose transform comes second.
    outer: Option<PathBuf>,
    /// Texts are known by their hashes, whose key no input can know.
    hasher: RandomState,
    results: Mutex<FxHashSet<u64>>,
    copies: Mutex<FxHashMap<u64, Copied>>,
}

impl<'a> Modules<'a> {
    pub fn new(transform: Transform<'a>, outer: Option<PathBuf>) -> Self {
        Self {
            transform,
            outer,
            hasher: RandomState::new(),
            results: Mutex::default(),
            copies: Mutex::default(),
        }
    }

    pub fn has_transformed_any(&self) -> bool {
        !lock(&self.results).is_empty()
    }

    /// Transforms a file of the hook's own.
    pub fn transform_in_place(&self, file: &Path, origin: Option<&Path>) -> Result<(), Error> {
        let name =
            origin.map_or_else(|| file.display().to_string(), |it| format!("{} (as PTX)", it.display()));
        self.transform(read_file(file)?, name, origin, file)
    }

    /// A transformed copy of a file, made at `place` unless there is one. `None` if the file is transformed already.
    pub fn transformed_copy(&self, file: &Path, place: &Path) -> Result<Option<PathBuf>, Error> {
        let bytes = read_file(file)?;
        let hash = self.hasher.hash_one(&bytes);
        if lock(&self.results).contains(&hash) {
            return Ok(None);
        }
        let copy = lock(&self.copies).entry(hash).or_default().clone();
        let make = || self.transform(bytes, file.display().to_string(), None, place).map(|()| place.into());
        copy.get_or_init(make).clone().map(Some)
    }

    fn transform(
        &self,
        bytes: Vec<u8>,
        name: String,
        origin: Option<&Path>,
        place: &Path,
    ) -> Result<(), Error> {
        let source = Source::from_bytes(name, bytes.clone());
        let module =
            BuildModule { outline: ModuleOutline::of(&source), source, origin: origin.map(Path::to_owned) };
        let mut bytes = (self.transform)(&module)?.map_or(bytes, |text| with_banner(text).into_bytes());
        fs::write(place, &bytes).map_err(|error| io_error("write", &place.display().to_string(), &error))?;
        if let Some(outer) = &self.outer {
            let mut hook = Command::new(outer);
            hook.arg(Route::Filter.name()).arg(origin.unwrap_or("".as_ref())).args([place, place]);
            if !hook.stdin(Stdio::null()).status().is_ok_and(|status| status.success()) {
                return Err(
                    failure(format!("the `ptxt wrap` around this one did not transform {module}")).into()
                );
            }
            bytes = read_file(place)?;
        }
        lock(&self.results).insert(self.hasher.hash_one(&bytes));
        Ok(())
    }
}

/// Makes sure that a text starts with a comment, since the fatbinary of CUDA 12 drops the first line of what it embeds.
pub(crate) fn with_banner(text: String) -> String {
    if text.starts_with("//") { text } else { format!("// Transformed by ptxt\n{text}") }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
