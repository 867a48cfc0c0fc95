//! Runs the library without the GIL, and turns its errors and panics into exceptions.

use std::any::Any;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use ptxt::{Diagnostic, DiagnosticKind, Error, Source};
use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;

pyo3::import_exception!(ptxt._errors, Fault);

mod exception {
    pyo3::import_exception!(ptxt._errors, Error);
}

/// A class of the package, which is imported when it is first needed.
macro_rules! class {
    ($py:expr, $module:literal, $name:expr) => {{
        static CLASS: pyo3::sync::PyOnceLock<pyo3::Py<pyo3::types::PyType>> = pyo3::sync::PyOnceLock::new();
        CLASS.import($py, $module, $name)
    }};
}
pub(crate) use class;

/// The last exception of the user's code on each thread, while the library hands up the diagnostic that stands for it.
fn causes() -> MutexGuard<'static, Vec<(ThreadId, PyErr)>> {
    static CAUSES: Mutex<Vec<(ThreadId, PyErr)>> = Mutex::new(Vec::new());
    CAUSES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_own_cause() -> Option<PyErr> {
    causes().extract_if(.., |(thread, _)| *thread == thread::current().id()).next().map(|(_, cause)| cause)
}

/// The last one of any thread that nothing has raised: `ptxt wrap` runs passes on threads of its own.
pub fn take_last_cause() -> Option<PyErr> {
    causes().pop().map(|(_, cause)| cause)
}

/// The fields of `ptxt.Diagnostic`, in its order.
pub type Fields =
    (String, &'static str, String, Option<String>, Option<String>, Option<usize>, Option<usize>);

/// An exception that Python has not seen yet.
pub struct Raise(pub PyErr);

pub type Fallible<T> = Result<T, Raise>;

impl From<PyErr> for Raise {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raise> for PyErr {
    fn from(Raise(error): Raise) -> Self {
        error
    }
}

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

/// Lets other Python threads run during `work`. An error gets the exception that [caused](caused_by) it as its cause.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Fallible<T> + Send) -> PyResult<T> {
    // Work only reads what outlives it, or holds a lock that a panic poisons, so nothing half changed is seen.
    match py.detach(|| caught(|| with_live_threads(|| (work(), take_own_cause()))))? {
        (Ok(result), _) => Ok(result),
        // Such as Ctrl-C, which no `except Exception` may swallow.
        (Err(_), Some(cause)) if !cause.is_instance_of::<PyException>(py) => Err(cause),
        (Err(Raise(error)), cause) => {
            cause.into_iter().for_each(|cause| error.set_cause(py, Some(cause)));
            Err(error)
        }
    }
}

/// The diagnostic that stands for an exception of the user's code, on its way through the library.
pub fn caused_by(py: Python<'_>, error: PyErr) -> Diagnostic {
    let (class, text) = (error.get_type(py).name(), error.value(py).to_string());
    let class = class.map_or_else(|_| "an exception".to_owned(), |name| name.to_string());
    drop(take_own_cause());
    causes().push((thread::current().id(), error));
    let message = text.lines().next().map_or_else(|| class.clone(), |line| format!("{class}: {line}"));
    Diagnostic::error(DiagnosticKind::Ir, message)
}

/// Gives as an exception a panic of `work`, or what it has [unwound](or_unwind) with.
pub fn caught<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(exception_of)
}

/// For a callback that the library gives no way to fail.
pub fn or_unwind<T>(result: PyResult<T>) -> T {
    result.unwrap_or_else(|error| panic::resume_unwind(Box::new(error)))
}

/// Leaves [`detached`] if a signal handler raises, as that of Ctrl-C does.
pub fn stop_if_interrupted() {
    Python::try_attach(|py| py.check_signals()).into_iter().for_each(or_unwind);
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
