//! Makes a Python function an entry of the library's registry of passes, and pipelines of those.

use std::path::Path;

use ptxt::passes::{self, Options, OwnedContext, PassOption, Pipeline};
use ptxt::{Diagnostic, DiagnosticKind, Severity, Span};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::boundary::{self, Fallible, class};
use crate::ir::{Func, Kernel, Owner};

/// What `ptxt.Pass` holds.
#[pyclass(frozen, module = "ptxt._native")]
pub struct Pass(passes::Pass);

/// The default of an option, which also gives its type.
#[derive(FromPyObject, IntoPyObject)]
enum Setting {
    Flag(bool),
    Number(u32),
    Text(String),
}

/// A keyword parameter of the function: its name, its default and its help.
type Keyword = (String, Setting, String);

#[pymethods]
impl Pass {
    #[new]
    fn new(
        name: &str,
        help: &str,
        function: Py<PyAny>,
        keywords: Vec<Keyword>,
        is_on_kernels: bool,
    ) -> Fallible<Self> {
        let declare = |(name, default, help): &Keyword| {
            // The registry takes its words for ever. A pass is defined once, and they are short.
            let (name, help) = (&*name.replace('_', "-").leak(), &*help.clone().leak());
            match *default {
                Setting::Flag(flag) => PassOption::new(name, flag.into(), help),
                Setting::Number(number) => PassOption::new(name, number, help),
                Setting::Text(_) => PassOption::text(name, help),
            }
        };
        let options: Vec<_> = keywords.iter().map(declare).collect();
        let texts = options.iter().zip(&keywords).filter_map(|(option, (_, default, _))| match default {
            Setting::Text(text) => Some((option.name, text.clone())),
            _ => None,
        });
        let texts: Vec<_> = texts.collect();
        let callback = Callback { function, keywords, options: options.clone(), is_on_kernels };
        let run = move |func, options: &Options| Python::attach(|py| callback.run(py, func, options));
        let pass = match is_on_kernels {
            true => passes::Pass::on_kernel_copies(name, run),
            false => passes::Pass::on_func_copies(name, run),
        };
        let pass = pass.with_help(help).with_options(&options);
        Ok(Self(texts.into_iter().try_fold(pass, |pass, (name, text)| pass.set(name, text))?))
    }

    fn set(&self, name: &str, value: &str) -> Fallible<Self> {
        Ok(Self(self.0.clone().set(name, value)?))
    }

    fn options(&self) -> Vec<(&str, &str)> {
        self.0.options().iter().map(|(option, value)| (option.name, value)).collect()
    }
}

struct Callback {
    function: Py<PyAny>,
    keywords: Vec<Keyword>,
    options: Vec<PassOption>,
    is_on_kernels: bool,
}

impl Callback {
    fn run(&self, py: Python<'_>, func: OwnedContext, options: &Options) -> Result<OwnedContext, Diagnostic> {
        let owner = Owner::for_editing(func);
        let (called, func) = (self.call(py, &owner, options), owner.close());
        called.map_err(|error| as_refusal(py, &error).unwrap_or_else(|| boundary::caused_by(py, error)))?;
        func.ok_or_else(|| {
            Diagnostic::error(DiagnosticKind::Ir, "a bug in ptxt has left the function unusable")
        })
    }

    fn call(&self, py: Python<'_>, owner: &Owner, options: &Options) -> PyResult<()> {
        let keywords = PyDict::new(py);
        for ((name, default, _), &option) in self.keywords.iter().zip(&self.options) {
            let setting = match default {
                Setting::Flag(_) => Setting::Flag(options.get(option) != 0),
                Setting::Number(_) => Setting::Number(options.get(option) as u32),
                Setting::Text(_) => Setting::Text(options.text(option).to_owned()),
            };
            keywords.set_item(name, setting)?;
        }
        let func = PyClassInitializer::from(Func(owner.clone()));
        let func = match self.is_on_kernels {
            true => Bound::new(py, func.add_subclass(Kernel(owner.clone())))?.into_any(),
            false => Bound::new(py, func)?.into_any(),
        };
        let result = self.function.bind(py).call((func,), Some(&keywords))?;
        // A generator or a coroutine would not have run at all.
        if !result.is_none() {
            let message =
                format!("a pass edits in place and returns None, not a `{}`", result.get_type().name()?);
            return Err(pyo3::exceptions::PyTypeError::new_err(message));
        }
        Ok(())
    }
}

pub fn span(diagnostic: &Diagnostic) -> Option<(u32, u32)> {
    diagnostic.primary().map(|label| (label.span().start(), label.span().end()))
}

/// The exception with which a pass leaves a function alone, for a reason that the library has given.
pub fn refusal(py: Python<'_>, reason: &Diagnostic) -> PyErr {
    let make = || {
        let refusal = class!(py, "ptxt.ir", "Refusal")?.call1((reason.message(),))?;
        refusal.setattr("help", reason.help())?;
        refusal.setattr("_span", span(reason))?;
        Ok(PyErr::from_value(refusal))
    };
    make().unwrap_or_else(|error| error)
}

fn as_refusal(py: Python<'_>, error: &PyErr) -> Option<Diagnostic> {
    let class = class!(py, "ptxt.ir", "Refusal").ok()?;
    let refusal = Some(error.value(py)).filter(|_| error.is_instance(py, class))?;
    let help: Option<String> = refusal.getattr("help").ok()?.extract().ok()?;
    let span: Option<(u32, u32)> = refusal.getattr("_span").ok()?.extract().ok()?;
    let reason = Diagnostic::error(DiagnosticKind::Ir, refusal.to_string()).with_severity(Severity::Warning);
    let reason = span.into_iter().fold(reason, |reason, (start, end)| reason.at(Span::new(start, end), ""));
    Some(help.into_iter().fold(reason, Diagnostic::with_help))
}

/// The passes of a file, for `-p`.
pub fn load_file(path: &Path) -> Result<Vec<passes::Pass>, Diagnostic> {
    Python::attach(|py| {
        let load = || {
            let found: Vec<Py<Pass>> = py.import("ptxt._pass")?.call_method1("load", (path,))?.extract()?;
            Ok(found.iter().map(|pass| pass.get().0.clone()).collect())
        };
        load().map_err(|error| boundary::caused_by(py, error))
    })
}

/// A part of a pipeline: a pass in Python, or built-in ones as `-p` takes them.
pub struct Stage(Pipeline);

impl<'py> FromPyObject<'_, 'py> for Stage {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(match given.cast::<PyString>() {
            Ok(names) => names.to_str()?.parse().map_err(boundary::Raise::from)?,
            Err(_) => Pipeline::new().then(given.cast::<Pass>()?.get().0.clone()),
        }))
    }
}

/// Raises if the text of one is wrong, as taking it does.
#[pyfunction]
pub fn check_stages(stages: Vec<Stage>) {
    drop(stages);
}

pub fn pipeline(optimize: bool, stages: Vec<Stage>) -> Pipeline {
    let first = if optimize { Pipeline::optimizing() } else { Pipeline::new() };
    first.into_iter().chain(stages.into_iter().flat_map(|stage| stage.0)).collect()
}
