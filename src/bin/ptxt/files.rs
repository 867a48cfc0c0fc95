//! The flags that subcommands share, which say where text comes from and where it goes.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ptxt::ir::NamePattern;
use ptxt::launch::Launch;
use ptxt::{Context, Diagnostic, DiagnosticKind, Error, Module, Source};

use crate::report::{self, Failure};

/// The name of standard input or output, in place of a file.
pub const STANDARD_STREAM: &str = "-";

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
    pub fn read(&self) -> Result<Source, Error> {
        self.choice.read(&self.file)
    }

    /// The input, and then `other` if there is one.
    pub fn read_with(&self, other: Option<&Path>) -> Result<Vec<Source>, Error> {
        self.choice.read_all([self.file.as_path()].into_iter().chain(other))
    }

    pub fn read_each(&self) -> Result<Vec<(Option<usize>, Source)>, Error> {
        self.choice.read_each(&self.file)
    }
}

/// `--module`, for a subcommand that names its files in its own way.
#[derive(clap::Args)]
pub struct ModuleChoice {
    /// Which module of a `cuobjdump -ptx` dump to take, from 1
    #[arg(long, value_name = "N")]
    pub module: Option<NonZeroUsize>,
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

    /// The chosen module, or else every module of the file. Those of a dump come with their numbers.
    pub fn read_each(&self, file: &Path) -> Result<Vec<(Option<usize>, Source)>, Error> {
        self.split(read(file)?)
    }

    pub fn split(&self, source: Source) -> Result<Vec<(Option<usize>, Source)>, Error> {
        let is_dump = source.is_dump();
        match self.module.map(NonZeroUsize::get) {
            None if !is_dump => Ok(vec![(None, source)]),
            None if source.modules().len() > 0 => Ok((1..).map(Some).zip(source.modules()).collect()),
            // A dump without PTX fails as it does when asked for its first module.
            number => Ok(vec![(number.filter(|_| is_dump), source.module(number.unwrap_or(1))?)]),
        }
    }
}

/// `-k`
#[derive(clap::Args)]
pub struct KernelChoice {
    /// Take the kernels or functions whose mangled or demangled name matches; may be repeated
    #[arg(short = 'k', long = "kernel", value_name = "GLOB")]
    pub patterns: Vec<NamePattern>,
}

/// Lowers a source, and prints its errors or warnings.
pub fn lower(cx: &Arc<Context>, source: &Source) -> Result<Module, Failure> {
    let module =
        Module::lower_from_ptx(cx.clone(), source.text()).map_err(|error| report::failure(source, &error))?;
    report::diagnostics(source, module.warnings());
    Ok(module)
}

/// What messages call a file.
pub fn name_of(file: &Path) -> String {
    if file == STANDARD_STREAM { "<stdin>".into() } else { file.display().to_string() }
}

fn read(file: &Path) -> Result<Source, Error> {
    static HAS_READ_STDIN: AtomicBool = AtomicBool::new(false);
    match file == STANDARD_STREAM {
        true if HAS_READ_STDIN.swap(true, Ordering::Relaxed) => {
            Err(Diagnostic::error(DiagnosticKind::Io, "only one file can be `-`, the standard input").into())
        }
        true => Source::from_reader(name_of(file), io::stdin().lock()),
        false => Source::read(file),
    }
}

/// What `--launch` and `--bench` choose.
pub fn read_launch(file: &Path, takes_bench: bool) -> Result<Launch, Error> {
    let launch = match file == STANDARD_STREAM {
        true => Launch::from_json(read(file)?.text(), "")?,
        false => Launch::read(file)?,
    };
    let chosen = if takes_bench { launch.bench().cloned() } else { Some(launch) };
    let message = || format!("`{}` has no `bench` launch", name_of(file));
    Ok(chosen.ok_or_else(|| Diagnostic::error(DiagnosticKind::Launch, message()))?)
}

/// Reads the name of a file that is written besides the output.
pub fn parse_side_file(name: &str) -> Result<PathBuf, &'static str> {
    if name == STANDARD_STREAM { Err("expected a file; only `-o` takes `-`") } else { Ok(name.into()) }
}

/// `-o`
#[derive(clap::Args)]
pub struct Output {
    /// Write to this file, whole or not at all, in place of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl Output {
    /// `None` for standard output.
    pub fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&file| file != STANDARD_STREAM)
    }

    /// Whether it is a terminal for want of `-o`.
    pub fn falls_to_terminal(&self) -> bool {
        self.output.is_none() && io::stdout().is_terminal()
    }

    /// Whether it is standard output, and `--color` or a terminal asks for colours there.
    pub fn takes_color(&self) -> bool {
        self.file().is_none() && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }

    pub fn write(&self, text: &str) -> Result<(), Error> {
        self.write_with(text, None)
    }

    /// Also writes a file that goes with the output. If either cannot be written, both stay as they were.
    pub fn write_with(&self, text: &str, side: Option<(&Path, String)>) -> Result<(), Error> {
        let side = side.iter().map(|(file, text)| (*file, text.as_bytes()));
        ptxt::write_files(side.chain(self.file().map(|file| (file, text.as_bytes()))))?;
        if self.file().is_none() { write_stdout(text) } else { Ok(()) }
    }
}

/// Writes to standard output. A reader that stops early, as `head` does, is no failure.
pub fn write_stdout(text: &str) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(DiagnosticKind::Io, format!("cannot write the output: {error}")).into())
        }
        _ => Ok(()),
    }
}

/// Reads the size of a block or a grid: `256`, `16,16` or `8,8,4`.
pub fn parse_extents(text: &str) -> Result<[u32; 3], &'static str> {
    let given: Option<Vec<u32>> =
        text.split(',').map(|extent| extent.trim().parse().ok().filter(|&n| n > 0)).collect();
    let given = given
        .filter(|given| given.len() <= 3)
        .ok_or("expected one to three positive numbers, as in `16,16`")?;
    Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1)))
}
