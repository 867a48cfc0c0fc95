//! `ptxt._native`, the private half of the Python package.
//!
//! It takes and gives plain values. The names, defaults and documentation that users see are in `../ptxt`.

#[cfg(panic = "abort")]
compile_error!(
    "a panic would end the interpreter: build with `--profile wheel`, the default, and not `--release`"
);

mod boundary;
mod diff;
mod module;
mod run;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use ptxt::passes::Pass;
    use pyo3::prelude::*;

    use crate::boundary::detached;
    #[pymodule_export]
    use crate::diff::Diff;
    #[pymodule_export]
    use crate::module::Module;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The name and the help of each pass.
    #[pyfunction]
    fn passes() -> Vec<(String, String)> {
        Pass::built_in().map(|pass| (pass.name().to_owned(), pass.help().to_owned())).collect()
    }

    #[pyfunction]
    fn main(py: Python<'_>, command_line: Vec<OsString>) -> PyResult<u8> {
        detached(py, || Ok(ptxt::cli::run(command_line)))
    }
}
