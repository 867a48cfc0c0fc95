//! Where text goes: a file, whole or not at all, or standard output.

use std::io::{self, IsTerminal, Write};
use std::path::{self, Path, PathBuf};

use ptxt::{Diagnostic, DiagnosticKind, Error};

use super::STANDARD_STREAM;
use crate::failure::Failure;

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

    /// Refuses a file that is to be written besides, and that the output would replace.
    pub fn check_apart_from(&self, side: Option<&Path>) -> Result<(), Failure> {
        match self.file().zip(side) {
            Some((file, side)) if path::absolute(file).ok() == path::absolute(side).ok() => {
                Err(Failure::Usage(format!("two outputs would both go to `{}`", file.display())))
            }
            _ => Ok(()),
        }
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

/// Refuses a page or a report that would replace one of the subcommand's inputs. PTX may replace PTX.
pub fn check_inputs_are_spared(command_line: &clap::ArgMatches) -> Result<(), Failure> {
    const WRITING_PTX: [&str; 7] = ["opt", "link", "extract", "instrument", "reduce", "fmt", "expand"];
    let Some((command, args)) = command_line.subcommand() else { return Ok(()) };
    let existing = |ids: &'static [&str]| {
        let files = ids.iter().filter_map(|id| args.try_get_many::<PathBuf>(id).ok()?).flatten();
        files
            .filter(|&file| file != STANDARD_STREAM)
            .filter_map(|file| Some((file, file.canonicalize().ok().filter(|real| real.is_file())?)))
    };
    let reports: &[_] = if WRITING_PTX.contains(&command) { &["html", "map"] } else { &["html", "output"] };
    for (name, report) in existing(reports) {
        if existing(&["file", "files", "input", "old", "new", "launch"]).any(|(_, input)| input == report) {
            return Err(Failure::Usage(format!("the output would replace the input `{}`", name.display())));
        }
    }
    Ok(())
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

/// Reads the name of a file that is written besides the output.
pub fn parse_side_file(name: &str) -> Result<PathBuf, &'static str> {
    if name == STANDARD_STREAM { Err("expected a file; only `-o` takes `-`") } else { Ok(name.into()) }
}
