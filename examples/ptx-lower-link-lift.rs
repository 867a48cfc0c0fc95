//! Links PTX files and keeps what their kernels need. Times each pass, and writes a page of what each did.
//!
//! `cargo run --example ptx-lower-link-lift out.ptx out.html examples/kernels/link_main.ptx examples/kernels/link_lib.ptx`

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use ptxt::ir::Symbol;
use ptxt::passes::{self, link};
use ptxt::print::Versions;
use ptxt::{Context, Error, Module, Source};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [output, page, inputs @ ..] = arguments.as_slice() else {
        eprintln!("usage: ptx-lower-link-lift OUT.ptx OUT.html IN..");
        return ExitCode::from(2);
    };
    link_files(inputs, output, page).map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn link_files(inputs: &[OsString], output: &OsString, page: &OsString) -> Result<(), Error> {
    let cx = Arc::new(Context::new());
    let sources = inputs.iter().map(Source::read).collect::<Result<Vec<_>, _>>()?;
    let lower = |source| Module::lower_from_source(cx.clone(), source).map(|module| (module, source));
    let lowered = timed("lower", || sources.iter().map(lower).collect::<Result<Vec<_>, _>>())?;
    let mut module = timed("merge", || link::merge(lowered))?;
    let mut versions = Versions::new("merge", &module);

    timed("resolve_imports", || link::resolve_imports(&mut module))?;
    versions.keep("resolve_imports", &module);

    let kernels: Vec<_> = module.kernels_matching(&[])?.into_iter().map(Symbol::Func).collect();
    timed("minimize_exports", || link::minimize_exports(&mut module, &kernels));
    versions.keep("minimize_exports", &module);

    timed("structurize", || module.for_each_body(passes::structurize));
    versions.keep("structurize", &module);

    link::missing_imports(&module).iter().for_each(|warning| eprintln!("{warning}"));
    timed("lift", || module.lift_to_ptx_file(output))?;
    timed("page", || {
        versions.plan().with_title("linking").pretty_print().render_to_html().write_to_file(page)
    })
}

fn timed<T>(stage: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    eprintln!("{:>10.3} ms  {stage}", start.elapsed().as_secs_f64() * 1e3);
    result
}
