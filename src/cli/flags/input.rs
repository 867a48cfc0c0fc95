//! Where text comes from: files, standard input, and the modules of dumps.
#![expect(clippy::disallowed_methods, reason = "what is read here has been claimed")]

use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cli::failure::{Failure, InSource};
use crate::cli::files::{STANDARD_STREAM, spare};
use crate::cli::render::diagnostic;
use crate::launch::Launch;
use crate::syntax::tokenize;
use crate::{Context, Diagnostic, DiagnosticKind, Error, Module, Source};

/// One input file.
#[derive(clap::Args)]
pub struct Input {
    /// The PTX file, or `-` for standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    choice: ModuleChoice,
}

impl Input {
    pub fn path(&self) -> &Path {
        &self.file
    }

    pub fn read(&self) -> Result<Source, Error> {
        self.choice.read(&self.file)
    }

    /// The input, and then `other` if there is one.
    pub fn read_with(&self, other: Option<&Path>) -> Result<Vec<Source>, Error> {
        self.choice.read_all([self.file.as_path()].into_iter().chain(other))
    }

    pub fn read_each(&self) -> Result<Vec<Source>, Error> {
        self.choice.read_each(&self.file)
    }
}

/// `--module`, for a subcommand that names its files in its own way.
#[derive(clap::Args)]
pub struct ModuleChoice {
    /// Which module of a `cuobjdump -ptx` dump to take, from 1
    #[arg(long, value_name = "N", display_order = 800)]
    module: Option<NonZeroUsize>,
}

impl ModuleChoice {
    /// Without the flag this gives a dump whole, and the parser asks for the flag if there is a choice.
    pub fn read(&self, file: &Path) -> Result<Source, Error> {
        self.pick(read(file)?)
    }

    /// Among dumps, to which the flag applies, a plain file is taken whole.
    pub fn read_all<'a>(&self, files: impl IntoIterator<Item = &'a Path>) -> Result<Vec<Source>, Error> {
        let sources: Vec<_> = files.into_iter().map(read).collect::<Result<_, _>>()?;
        let has_dump = self.module.is_some() && sources.iter().any(Source::is_dump);
        sources.into_iter().map(|it| if has_dump && !it.is_dump() { Ok(it) } else { self.pick(it) }).collect()
    }

    fn pick(&self, source: Source) -> Result<Source, Error> {
        match self.module {
            Some(number) => source.module(number.get()),
            None => Ok(source),
        }
    }

    /// The chosen module, or else every module of the file.
    pub fn read_each(&self, file: &Path) -> Result<Vec<Source>, Error> {
        split(self.read(file)?)
    }
}

/// Each module of a dump, or else the text itself.
pub fn split(source: Source) -> Result<Vec<Source>, Error> {
    if !source.is_dump() {
        return Ok(vec![source]);
    }
    match source.modules().len() {
        // A dump without PTX fails as it does when asked for its first module.
        0 => Ok(vec![source.module(1)?]),
        _ => Ok(source.modules().collect()),
    }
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

/// Reads PTX that the command line names.
fn read(file: &Path) -> Result<Source, Error> {
    let source = read_text(file)?;
    if source.modules().len() > 1 {
        spare(file, "it is a dump of several modules")?;
    }
    let has_stray_bytes = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    if has_stray_bytes(source.text())
        && tokenize(source.text()).any(|it| !it.is_trivia() && has_stray_bytes(it.text))
    {
        spare(file, "its bytes that are not UTF-8 would be lost")?;
    }
    Ok(source)
}

fn read_text(file: &Path) -> Result<Source, Error> {
    static HAS_READ_STDIN: AtomicBool = AtomicBool::new(false);
    match file == STANDARD_STREAM {
        true if HAS_READ_STDIN.swap(true, Ordering::Relaxed) => {
            Err(Diagnostic::error(DiagnosticKind::Io, "only one file can be `-`, the standard input").into())
        }
        true => Source::from_reader(name_of(file), io::stdin().lock()),
        false => Source::read(file),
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
