//! Prints the IR of a PTX file before and after structurizing, and writes a page with the two side by side.
//!
//! `cargo run --example ptx-lower-print examples/kernels/collatz.ptx collatz.html`

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use ptxt::print::Plan;
use ptxt::{Context, Error, Module, Source, passes};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [input, page] = arguments.as_slice() else {
        eprintln!("usage: ptx-lower-print IN OUT.html");
        return ExitCode::from(2);
    };
    match print(input.as_ref(), page.as_ref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn print(input: &Path, page: &Path) -> Result<(), Error> {
    let source = Source::read(input)?;
    let lowered = Module::lower_from_source(Arc::new(Context::new()), &source)?;
    let mut structured = lowered.clone();
    structured.for_each_body(passes::structurize);

    let document = Plan::for_versions([("lowered", &lowered), ("structured", &structured)])
        .with_ptx(&source)
        .pretty_print();
    print!("{document}");
    document.render_to_html().write_to_file(page)
}
