//! Where text goes: a file, whole or not at all, or standard output.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};

use clap::ValueHint;

use crate::cli::files::{self, OutFile, STANDARD_STREAM};
use crate::{Diagnostic, DiagnosticKind, Error};

/// `-o`
#[derive(clap::Args)]
pub struct Output {
    /// Write to this file, whole or not at all, in place of standard output
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::AnyPath)]
    output: Option<OutFile>,
}

impl Output {
    /// `None` for standard output.
    pub fn file(&self) -> Option<&OutFile> {
        self.output.as_ref().filter(|file| file.path() != STANDARD_STREAM)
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
    pub fn write_with(&self, text: &str, side: Option<(&OutFile, String)>) -> Result<(), Error> {
        let side = side.iter().map(|(file, text)| (*file, text.as_bytes()));
        let staged = files::stage(side.chain(self.file().map(|file| (file, text.as_bytes()))))?;
        if self.file().is_none() {
            write_stdout(text)?;
        }
        staged.commit()
    }
}

/// Writes to standard output. A reader that stops early, as `head` does, is no failure.
pub fn write_stdout(text: &str) -> Result<(), Error> {
    offer_to_stdout(text).map(drop)
}

/// [`write_stdout`], which says whether there was still a reader.
pub fn offer_to_stdout(text: &str) -> Result<bool, Error> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(DiagnosticKind::Io, format!("cannot write the output: {error}")).into())
        }
        result => Ok(result.is_ok()),
    }
}

/// Reads the name of a file that is written besides the output.
pub fn parse_side_file(name: &str) -> Result<OutFile, &'static str> {
    if name == STANDARD_STREAM {
        Err("expected a file; only `-o` takes `-`")
    } else {
        Ok(OsString::from(name).into())
    }
}
