//! The PTX modules of any file: plain text, a `cuobjdump -ptx` dump, a fatbin, or a binary that holds fatbins.
//!
//! Opening a binary reads only its headers. A module is read and unpacked when it is asked for.

mod elf;
mod fatbin;

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fmt, iter};

use itertools::Itertools;

use self::fatbin::{Image, Stream};
use crate::ir::NamePattern;
use crate::isa::{Arch, FuncKind, Version};
use crate::limits::MAX_INPUT_BYTES;
use crate::source::{io_error, no_such_module, read_to_limit};
use crate::{Diagnostic, DiagnosticKind, Error, Source, parallel, syntax};

/// The longest magic number.
const MAGIC_BYTES: u64 = 8;
/// How many modules a message lists.
const MOST_LISTED: usize = 12;

/// The PTX modules of a file, numbered from 1 as `cuobjdump` numbers them.
///
/// The file may be PTX, IR text, a `cuobjdump -ptx` dump, a fatbin, or an ELF object, archive, shared library or executable.
///
/// ```no_run
/// use ptxt::{Container, ir::NamePattern, isa::Arch};
///
/// let library = Container::read("libcurand.so")?.with_arch(Arch::from_name("sm_90").unwrap())?;
/// let source = library.into_module(&[NamePattern::new("MT19937_kernel")])?;
/// let module = ptxt::Module::lower_from_source(Default::default(), &source)?;
/// # Ok::<(), ptxt::Error>(())
/// ```
pub struct Container {
    name: String,
    /// How many modules the file has, chosen or not.
    total: usize,
    /// The chosen modules; never none.
    slots: Vec<Slot>,
}

enum Slot {
    Text(Source),
    Packed { number: usize, image: Image },
}

/// What a module defines, which is known without reading its code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModuleOutline {
    /// Its number in the file, from 1.
    pub number: usize,
    /// Its `.version`, unless its header is broken.
    pub version: Option<Version>,
    /// Its `.target`, likewise.
    pub arch: Option<Arch>,
    /// The length of its text.
    pub size_bytes: usize,
    /// The kernels and functions that have a body, by their symbols.
    pub funcs: Vec<(FuncKind, String)>,
}

impl Container {
    /// Opens a file, and tells its kind by its first bytes.
    ///
    /// # Errors
    /// If it cannot be read, is damaged, holds no PTX, or is text longer than [`MAX_INPUT_BYTES`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        let opened = File::open(path).and_then(|mut file| {
            let (metadata, mut start) = (file.metadata()?, Vec::new());
            file.by_ref().take(MAGIC_BYTES).read_to_end(&mut start)?;
            Ok((file, metadata, start))
        });
        let (file, metadata, start) = opened.map_err(|error| io_error("read", &name, &error))?;
        if metadata.is_file() && is_binary(&start) {
            return Self::from_binary(name, file, &start, metadata.len());
        }
        let bytes = read_to_limit(&name, start.chain(file), metadata.len())?;
        Self::from_bytes(name, bytes)
    }

    /// Reads a stream, such as standard input, to its end.
    ///
    /// # Errors
    /// As [`Container::read`], except that a binary may not be longer than [`MAX_INPUT_BYTES`] either.
    pub fn from_reader(name: impl Into<String>, reader: impl Read) -> Result<Self, Error> {
        let name = name.into();
        let bytes = read_to_limit(&name, reader, 0)?;
        Self::from_bytes(name, bytes)
    }

    /// Takes the contents of a file.
    ///
    /// # Errors
    /// If they are damaged, or hold no PTX.
    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        let bytes = bytes.into();
        if !is_binary(&bytes) {
            return Self::from_source(Source::from_bytes(name, bytes));
        }
        let (start, length) = (bytes[..bytes.len().min(MAGIC_BYTES as usize)].to_vec(), bytes.len() as u64);
        Self::from_binary(name.into(), Cursor::new(bytes), &start, length)
    }

    pub(crate) fn from_source(source: Source) -> Result<Self, Error> {
        let name = source.name().to_owned();
        let modules = if source.is_dump() { source.modules().collect() } else { vec![source] };
        if modules.is_empty() {
            return Err(no_such_module(&name, 1, 0));
        }
        Ok(Self { name, total: modules.len(), slots: modules.into_iter().map(Slot::Text).collect() })
    }

    fn from_binary(
        name: String,
        mut file: impl Read + Seek + Send + 'static,
        start: &[u8],
        length: u64,
    ) -> Result<Self, Error> {
        let places = match start.starts_with(&fatbin::MAGIC) {
            true => Ok(iter::once(0..length).collect()),
            false => elf::find_fatbins(&mut file),
        };
        let file: Stream = Arc::new(Mutex::new(file));
        let images = places.and_then(|places| fatbin::find_ptx(&file, &places));
        let images = images.map_err(|error| Error::from(error).with_file_name(&name))?;
        let slots = (1..).zip(images).map(|(number, image)| Slot::Packed { number, image }).collect_vec();
        Ok(Self { name, total: slots.len(), slots })
    }

    /// Whether the file is a fatbin or holds some.
    pub fn is_binary(&self) -> bool {
        matches!(self.slots[0], Slot::Packed { .. })
    }

    /// Whether the file is just the text of one module.
    pub fn is_plain(&self) -> bool {
        matches!(&self.slots[0], Slot::Text(source) if source.number_in_dump().is_none())
    }

    /// How many modules there are to choose from.
    pub fn module_count(&self) -> usize {
        self.slots.len()
    }

    /// Keeps only the module with this number.
    ///
    /// # Errors
    /// If there is no such module.
    pub fn with_module(mut self, number: usize) -> Result<Self, Error> {
        self.slots.retain(|slot| slot.number() == number);
        if self.slots.is_empty() { Err(no_such_module(&self.name, number, self.total)) } else { Ok(self) }
    }

    /// Keeps only the modules for exactly this target.
    ///
    /// # Errors
    /// If there is none. The error lists the targets.
    pub fn with_arch(mut self, arch: Arch) -> Result<Self, Error> {
        let targets = self.slots.iter().map(Slot::arch).collect_vec();
        if !targets.contains(&Some(arch)) {
            let error = Diagnostic::error(DiagnosticKind::Version, format!("there is no PTX for `{arch}`"));
            let held = targets.into_iter().flatten().unique().sorted_by_key(|arch| arch.number()).join(", ");
            let error =
                if held.is_empty() { error } else { error.with_help(format!("there is PTX for {held}")) };
            return Err(self.failure(error));
        }
        let mut targets = targets.into_iter();
        self.slots.retain(|_| targets.next() == Some(Some(arch)));
        Ok(self)
    }

    /// Keeps only the module that defines what `patterns` pick: kernels, or else functions. No pattern keeps all.
    ///
    /// # Errors
    /// If none does, or several do, as when a kernel was compiled for several targets. Also as [`Container::outlines`].
    pub fn with_kernels(mut self, patterns: &[NamePattern]) -> Result<Self, Error> {
        if !patterns.is_empty() {
            let holder = self.find(patterns)?;
            self.slots = vec![self.slots.swap_remove(holder)];
        }
        Ok(self)
    }

    /// The only module, or among several the one [that `patterns` pick](Container::with_kernels).
    ///
    /// # Errors
    /// If that leaves none or several, or the module cannot be unpacked.
    pub fn into_module(self, patterns: &[NamePattern]) -> Result<Source, Error> {
        let chosen = if self.slots.len() > 1 { self.with_kernels(patterns)? } else { self };
        if chosen.slots.len() > 1 {
            let message = format!("there are {} modules to choose from", chosen.slots.len());
            let help = "pick one with `--module N`, or with `-k` and `--arch`; `ptxt stats` lists them";
            return Err(chosen.failure(Diagnostic::error(DiagnosticKind::Io, message).with_help(help)));
        }
        chosen.into_modules()?.next().expect("a container has a module")
    }

    /// Each module in turn. One that is damaged does not keep the others from being read.
    ///
    /// # Errors
    /// If together they would unpack to more than [`MAX_INPUT_BYTES`].
    pub fn into_modules(self) -> Result<impl ExactSizeIterator<Item = Result<Source, Error>>, Error> {
        self.check_size()?;
        Ok(self.slots.into_iter().map(move |slot| match slot {
            Slot::Text(source) => Ok(source),
            Slot::Packed { number, image } => unpack(&self.name, number, &image),
        }))
    }

    /// What each module defines. Mistakes in their text are passed over.
    ///
    /// # Errors
    /// If one cannot be unpacked, or together they would unpack to more than [`MAX_INPUT_BYTES`].
    pub fn outlines(&self) -> Result<Vec<ModuleOutline>, Error> {
        /// About the length of a statement, by which work is weighed.
        const STATEMENT_BYTES: usize = 32;
        self.check_size()?;
        let weight = |slot: &&Slot| match slot {
            Slot::Text(source) => source.text().len() / STATEMENT_BYTES,
            Slot::Packed { image, .. } => image.size_bytes() / STATEMENT_BYTES,
        };
        let outline = |(): &mut (), slot: &Slot| match slot {
            Slot::Text(source) => Ok(ModuleOutline::of(source)),
            Slot::Packed { number, image } => Ok(ModuleOutline::of(&unpack(&self.name, *number, image)?)),
        };
        parallel::map(self.slots.iter().collect(), weight, || (), outline).into_iter().collect()
    }

    /// The text of a file that is not a binary and has one module.
    #[cfg(feature = "cli")]
    pub(crate) fn only_text(&self) -> Option<&str> {
        if let [Slot::Text(only)] = &self.slots[..] { Some(only.text()) } else { None }
    }

    /// The index of the one module that defines what `patterns` pick.
    fn find(&self, patterns: &[NamePattern]) -> Result<usize, Error> {
        let outlines = self.outlines()?;
        let defined = outlines.iter().enumerate().flat_map(|(index, outline)| {
            outline.funcs.iter().map(move |(kind, name)| (index, *kind, name.as_str()))
        });
        let holders = NamePattern::pick_kernels_first(patterns, &defined.collect_vec());
        let holders =
            holders.map_err(|error| self.failure(error))?.into_iter().sorted().dedup().collect_vec();
        if let [only] = holders[..] {
            return Ok(only);
        }
        let holders = holders.into_iter().map(|index| &outlines[index]).collect_vec();
        let describe = |outline: &&ModuleOutline| match outline.arch {
            Some(arch) => format!("{} ({arch})", outline.number),
            None => outline.number.to_string(),
        };
        let listed = holders.iter().take(MOST_LISTED).map(describe).join(", ");
        let rest = holders.len().saturating_sub(MOST_LISTED);
        let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
        let help = match holders.iter().map(|outline| outline.arch).all_equal() {
            true => "choose one with `--module N`",
            false => "choose one with `--arch`, or with `--module N`",
        };
        let message = format!("there are matches in modules {listed}{rest}");
        Err(self.failure(Diagnostic::error(DiagnosticKind::Name, message).with_help(help)))
    }

    /// Goes by the sizes that the headers state, to which unpacking is then held.
    fn check_size(&self) -> Result<(), Error> {
        let images = self.slots.iter().filter_map(|slot| match slot {
            Slot::Packed { image, .. } => Some(image),
            Slot::Text(_) => None,
        });
        let bytes = fatbin::unpacked_bytes(images);
        if bytes <= MAX_INPUT_BYTES as u64 {
            return Ok(());
        }
        let message = format!("the PTX would unpack to {bytes} bytes, and the limit is {MAX_INPUT_BYTES}");
        let error = Diagnostic::error(DiagnosticKind::Limit, message);
        let is_divisible = self.slots.len() > 1;
        Err(self.failure(if is_divisible {
            error.with_help("take less with `--arch` or `--module N`")
        } else {
            error
        }))
    }

    fn failure(&self, error: Diagnostic) -> Error {
        Error::from(error).with_file_name(&self.name)
    }
}

impl fmt::Debug for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modules = self.slots.iter().map(Slot::number).collect_vec();
        f.debug_struct("Container").field("name", &self.name).field("modules", &modules).finish()
    }
}

impl Slot {
    fn number(&self) -> usize {
        match self {
            Self::Text(source) => source.number_in_dump().unwrap_or(1),
            Self::Packed { number, .. } => *number,
        }
    }

    fn arch(&self) -> Option<Arch> {
        match self {
            Self::Text(source) => syntax::version_and_arch(source.text()).1,
            Self::Packed { image, .. } => image.arch,
        }
    }
}

impl ModuleOutline {
    pub(crate) fn of(source: &Source) -> Self {
        let (text, number) = (source.text(), source.number_in_dump().unwrap_or(1));
        let (version, arch) = syntax::version_and_arch(text);
        let funcs = syntax::defined_funcs(text).into_iter().map(|(kind, name)| (kind, name.into())).collect();
        Self { number, version, arch, size_bytes: text.len(), funcs }
    }

    /// The symbols of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.funcs.iter().filter(|(kind, _)| *kind == FuncKind::Kernel).map(|(_, name)| name.as_str())
    }
}

/// Whether a file that starts with these bytes may hold fatbins.
pub(crate) fn is_binary(start: &[u8]) -> bool {
    start.starts_with(&fatbin::MAGIC) || elf::MAGICS.iter().any(|magic| start.starts_with(magic))
}

fn unpack(file_name: &str, number: usize, image: &Image) -> Result<Source, Error> {
    match image.unpack() {
        Ok(bytes) => Ok(Source::from_bytes(file_name, bytes).in_binary(number)),
        Err(error) => Err(Error::from(error.prefixed(&format!("module {number}"))).with_file_name(file_name)),
    }
}

fn unreadable(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Io, message)
}

fn damaged(cause: impl fmt::Display) -> Diagnostic {
    unreadable(format!("the file is cut off or damaged: {cause}"))
}

fn machine_code_only() -> Diagnostic {
    unreadable("the file holds compiled device code, but no PTX")
        .with_help("nvcc embeds PTX for `-arch=sm_90`, or for `-gencode arch=compute_90,code=compute_90`")
}
