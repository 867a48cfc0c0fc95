//! What `ptxt.Diff` holds.

use ptxt::tools;
use pyo3::prelude::*;

use crate::boundary::detached;
use crate::module::{Module, patterns};

#[pyclass(frozen, module = "ptxt._native")]
pub struct Diff(tools::Diff);

#[pymethods]
impl Diff {
    #[staticmethod]
    fn between(py: Python<'_>, old: &Module, new: &Module, globs: Vec<String>) -> PyResult<Self> {
        detached(py, || {
            let [old, new] = [old, new].map(|module| (module.source.name(), (*module.ir).clone()));
            Ok(Self(tools::diff(old, new, &patterns(&globs))?))
        })
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn changes(&self) -> Vec<(&str, &str)> {
        self.0.changes().map(|(name, change)| (name, change.name())).collect()
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.0.to_string()))
    }

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.0.to_json()))
    }

    fn html(&self, py: Python<'_>, is_fragment: bool) -> PyResult<String> {
        detached(py, || Ok(crate::module::html(&self.0.document(), is_fragment)))
    }
}
