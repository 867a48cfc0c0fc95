//! `ptxt._native`, the private half of the Python package.
//!
//! For a module it takes and gives plain values: the names, defaults and documentation that users see are in `../ptxt`.
//! The handles of `ptxt.ir` and the analyses are the classes here, since a pass calls them for every instruction.

#[cfg(panic = "abort")]
compile_error!(
    "a panic would end the interpreter: build with `--profile wheel`, the default, and not `--release`"
);

mod analysis;
mod boundary;
mod dataflow;
mod diff;
mod ir;
mod isa;
mod module;
mod pass;
mod run;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use ptxt::cli::Tool;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::analysis::{Constants, LiveCode, Loops, Pointers, Ranges, RegisterPressure, Uniformity, Uses};
    use crate::boundary::{detached, take_last_cause};
    #[pymodule_export]
    use crate::dataflow::{solve_backward, solve_forward};
    #[pymodule_export]
    use crate::diff::Diff;
    #[pymodule_export]
    use crate::ir::{Builder, Func, Kernel, Node, Operand, Region, Value, Variable};
    #[pymodule_export]
    use crate::isa::{decode, encode};
    #[pymodule_export]
    use crate::module::Module;
    #[pymodule_export]
    use crate::pass::{Pass, check_stages};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The name and the help of each pass.
    #[pyfunction]
    fn passes() -> Vec<(String, String)> {
        ptxt::passes::Pass::built_in().map(|pass| (pass.name().to_owned(), pass.help().to_owned())).collect()
    }

    /// Gives the exit status, and the last exception of a pass or of its file.
    #[pyfunction]
    fn main(py: Python<'_>, command_line: Vec<OsString>) -> PyResult<(u8, Option<PyErr>)> {
        let tool = Tool::new().with_pass_files(crate::pass::load_file);
        detached(py, || Ok((tool.run(command_line), take_last_cause())))
    }
}
