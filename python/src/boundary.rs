//! Runs the library without the GIL, and turns its errors and panics into exceptions.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;

use ptxt::{Diagnostic, Error, Source};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

pyo3::import_exception!(ptxt._errors, Fault);

mod exception {
    pyo3::import_exception!(ptxt._errors, Error);
}

/// The fields of `ptxt.Diagnostic`, in its order.
pub type Fields =
    (String, &'static str, String, Option<String>, Option<String>, Option<usize>, Option<usize>);

/// An exception that Python has not seen yet.
pub struct Raise(pub PyErr);

impl From<Error> for Raise {
    fn from(error: Error) -> Self {
        Self(exception::Error::new_err((error.to_string(), fields(&error))))
    }
}

impl From<Diagnostic> for Raise {
    fn from(diagnostic: Diagnostic) -> Self {
        Error::from(diagnostic).into()
    }
}

/// Gives an error the name and the lines of the text that it points into.
pub fn located<E: Into<Error>>(source: &Source) -> impl Fn(E) -> Error {
    |error| error.into().with_source(source)
}

pub fn fields(error: &Error) -> Vec<Fields> {
    let of_diagnostic = |(index, diagnostic): (usize, &Diagnostic)| {
        let (line, column) = error.line_column_of(index).unzip();
        (
            diagnostic.severity().to_string(),
            diagnostic.kind().name(),
            diagnostic.message().to_owned(),
            diagnostic.help().map(str::to_owned),
            error.file_name().map(str::to_owned),
            line,
            column,
        )
    };
    error.diagnostics().iter().enumerate().map(of_diagnostic).collect()
}

/// Lets other Python threads run during `work`.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T, Raise> + Send) -> PyResult<T> {
    // Work only reads what outlives it, so a panic leaves nothing half changed.
    match py.detach(|| panic::catch_unwind(AssertUnwindSafe(|| with_live_threads(work)))) {
        Ok(result) => result.map_err(|Raise(error)| error),
        Err(payload) => Err(exception_of(payload)),
    }
}

/// Leaves [`detached`] if a signal handler raises, as that of Ctrl-C does.
pub fn stop_if_interrupted() {
    if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
        panic::resume_unwind(Box::new(error));
    }
}

/// A child of `fork`, as `multiprocessing` makes them, inherits rayon's pool but not its threads.
fn with_live_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL_OWNER: LazyLock<u32> = LazyLock::new(std::process::id);
    if *POOL_OWNER == std::process::id() {
        return work();
    }
    rayon::ThreadPoolBuilder::new().build().expect("threads can be started").install(work)
}

fn exception_of(payload: Box<dyn Any + Send>) -> PyErr {
    payload.downcast::<PyErr>().map(|error| *error).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        PyRuntimeError::new_err(format!("a bug in ptxt: {text}"))
    })
}
