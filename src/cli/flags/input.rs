//! Where text comes from: files, standard input, and the modules of dumps and binaries.
#![expect(clippy::disallowed_methods, reason = "what is read here has been claimed")]

use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cli::failure::{Failure, InSource};
use crate::cli::files::{STANDARD_STREAM, spare};
use crate::cli::flags::parse_arch;
use crate::cli::render::diagnostic;
use crate::ir::NamePattern;
use crate::isa::Arch;
use crate::launch::Launch;
use crate::syntax::tokenize;
use crate::{Container, Context, Diagnostic, DiagnosticKind, Error, Module, Source};

/// One input file.
#[derive(clap::Args)]
pub struct Input {
    /// The PTX file or a binary that holds PTX, or `-` for standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    choice: ModuleChoice,
}

impl Input {
    pub fn path(&self) -> &Path {
        &self.file
    }

    pub fn open(&self) -> Result<Container, Error> {
        self.choice.open(&self.file)
    }

    /// The only module, or among several the one that defines `kernels`.
    pub fn read(&self, kernels: &[NamePattern]) -> Result<Source, Error> {
        self.open()?.into_module(kernels)
    }

    /// The input, and then `other` if there is one.
    pub fn open_with(&self, other: Option<&Path>) -> Result<Vec<Container>, Error> {
        self.choice.open_all([self.file.as_path()].into_iter().chain(other))
    }
}

/// `--module` and `--arch`, for a subcommand that names its files in its own way.
#[derive(clap::Args)]
pub struct ModuleChoice {
    /// Which module of a binary or a `cuobjdump -ptx` dump to take, from 1
    #[arg(long, value_name = "N", display_order = 800)]
    module: Option<NonZeroUsize>,
    /// Take only its modules for this target, such as `sm_90`
    #[arg(long, value_name = "ARCH", value_parser = parse_arch, display_order = 800)]
    arch: Option<Arch>,
}

impl ModuleChoice {
    /// The modules that the flags leave.
    pub fn open(&self, file: &Path) -> Result<Container, Error> {
        self.narrow(open(file)?)
    }

    /// Among dumps and binaries, to which the flags apply, a plain file is taken whole.
    pub fn open_all<'a>(&self, files: impl IntoIterator<Item = &'a Path>) -> Result<Vec<Container>, Error> {
        let all: Vec<_> = files.into_iter().map(open).collect::<Result<_, _>>()?;
        let are_plain = all.iter().all(Container::is_plain);
        all.into_iter().map(|it| if it.is_plain() && !are_plain { Ok(it) } else { self.narrow(it) }).collect()
    }

    fn narrow(&self, container: Container) -> Result<Container, Error> {
        let container =
            self.module.into_iter().map(NonZeroUsize::get).try_fold(container, Container::with_module)?;
        self.arch.into_iter().try_fold(container, Container::with_arch)
    }
}

/// `-k`, for a subcommand that works on a whole module.
#[derive(clap::Args)]
pub struct HolderChoice {
    /// Of several modules, take the whole one that defines this kernel, by its mangled or demangled name
    #[arg(short = 'k', long = "kernel", value_name = "GLOB", display_order = 800)]
    pub patterns: Vec<NamePattern>,
}

impl HolderChoice {
    pub fn read(&self, container: Container) -> Result<Source, Error> {
        if container.is_plain() && !self.patterns.is_empty() {
            let message = "here `-k` picks a module of a binary or a dump, and the input is neither";
            let help = "`ptxt extract -k` takes kernels out of a module";
            return Err(Diagnostic::error(DiagnosticKind::Name, message).with_help(help).into());
        }
        container.with_kernels(&self.patterns)?.into_module(&[])
    }
}

/// One module of each file, as [`Input::read`] finds it.
pub fn modules_with(files: Vec<Container>, kernels: &[NamePattern]) -> Result<Vec<Source>, Error> {
    files.into_iter().map(|file| file.into_module(kernels)).collect()
}

/// Lowers a source, and prints its errors or warnings.
pub fn lower(cx: &Arc<Context>, source: &Source) -> Result<Module, Failure> {
    let module = Module::lower_from_source(cx.clone(), source).in_source(source)?;
    print_warnings(source, &module, 0);
    Ok(module)
}

/// Prints all but the first `printed`. They stay in the module, for pages to show.
pub fn print_warnings(source: &Source, module: &Module, printed: usize) {
    diagnostic::print_all(source, module.warnings().get(printed..).unwrap_or_default());
}

/// What messages call a file.
pub fn name_of(file: &Path) -> String {
    if file == STANDARD_STREAM { "<stdin>".into() } else { file.display().to_string() }
}

/// Reads a file that no output may replace, for this reason.
pub fn read_spared(file: &Path, reason: &'static str) -> Result<Source, Error> {
    spare(file, reason)?;
    read_text(file)
}

/// Whether there is a file, and it holds anything but `text`.
pub fn differs(file: &Path, text: &str) -> bool {
    file.is_file() && std::fs::read(file).is_ok_and(|bytes| bytes != text.as_bytes())
}

/// Opens a file of PTX that the command line names.
fn open(file: &Path) -> Result<Container, Error> {
    let container = match standard_input(file)? {
        Some(stream) => Container::from_reader(name_of(file), stream)?,
        None => Container::read(file)?,
    };
    let has_stray_bytes = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    match container.only_text() {
        None if container.is_binary() => spare(file, "it is a binary")?,
        None => spare(file, "it is a dump of several modules")?,
        Some(text)
            if has_stray_bytes(text)
                && tokenize(text).any(|it| !it.is_trivia() && has_stray_bytes(it.text)) =>
        {
            spare(file, "its bytes that are not UTF-8 would be lost")?;
        }
        Some(_) => {}
    }
    Ok(container)
}

fn read_text(file: &Path) -> Result<Source, Error> {
    match standard_input(file)? {
        Some(stream) => Source::from_reader(name_of(file), stream),
        None => Source::read(file),
    }
}

/// The stream, if `file` stands for it.
fn standard_input(file: &Path) -> Result<Option<io::StdinLock<'static>>, Diagnostic> {
    static HAS_READ_STDIN: AtomicBool = AtomicBool::new(false);
    match file == STANDARD_STREAM {
        true if HAS_READ_STDIN.swap(true, Ordering::Relaxed) => {
            Err(Diagnostic::error(DiagnosticKind::Io, "only one file can be `-`, the standard input"))
        }
        is_stream => Ok(is_stream.then(|| io::stdin().lock())),
    }
}

/// Keeps every output off the files that a launch or its `bench` launch names, whichever runs.
pub fn spare_data(launch: &Launch) -> Result<(), Diagnostic> {
    let mut files = launch.files().chain(launch.bench().into_iter().flat_map(Launch::files));
    files.try_for_each(|file| spare(file, "the launch reads it"))
}

/// What `--launch` and `--bench` choose.
pub fn read_launch(file: &Path, takes_bench: bool) -> Result<Launch, Error> {
    let launch = match file == STANDARD_STREAM {
        true => Launch::from_json(read_text(file)?.text(), "")?,
        false => Launch::read(file)?,
    };
    spare_data(&launch)?;
    let chosen = if takes_bench { launch.bench().cloned() } else { Some(launch) };
    let message = || format!("`{}` has no `bench` launch", name_of(file));
    Ok(chosen.ok_or_else(|| Diagnostic::error(DiagnosticKind::Launch, message()))?)
}
