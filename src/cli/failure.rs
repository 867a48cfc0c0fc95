//! How a subcommand fails, and the exit status that this gives.

use crate::cli::render::diagnostic;
use crate::{Diagnostic, Error, Source};

/// Why a subcommand failed.
#[derive(Debug)]
pub enum Failure {
    /// The messages are out already.
    Reported,
    /// An error with no text to point into, such as a file that cannot be read.
    Unreported(Error),
    /// Flags that make no sense together, in a way that clap cannot see.
    Usage(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unreported(error)
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self::Unreported(error.into())
    }
}

pub trait InSource<T> {
    /// Prints the error, if there is one, with the lines of `source` that it points at.
    fn in_source(self, source: &Source) -> Result<T, Failure>;
}

impl<T, E: Into<Error>> InSource<T> for Result<T, E> {
    fn in_source(self, source: &Source) -> Result<T, Failure> {
        self.map_err(|error| {
            diagnostic::print_all(source, error.into().diagnostics());
            Failure::Reported
        })
    }
}

impl Failure {
    /// Prints what is still to be printed, and gives the exit status.
    pub fn finish(self) -> u8 {
        match self {
            Self::Reported => {}
            Self::Unreported(error) => {
                error.diagnostics().iter().for_each(|it| diagnostic::print(it, error.file_name(), None));
            }
            Self::Usage(message) => {
                diagnostic::print_error(&message);
                return 2;
            }
        }
        1
    }
}
