//! Links PTX files, makes their pointers explicit, notes how each is used, and goes back to plain addresses.
//! Times each pass, and writes a page of what each did.
//!
//! `cargo run --example ptx-lower-link-qptr-lift out.ptx out.html examples/kernels/link_main.ptx examples/kernels/link_lib.ptx`

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use ptxt::ir::{Changed, Symbol};
use ptxt::passes::{Observer, Pass, Pipeline, link};
use ptxt::print::Versions;
use ptxt::{Context, Error, Module, Source};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [output, page, inputs @ ..] = arguments.as_slice() else {
        eprintln!("usage: ptx-lower-link-qptr-lift OUT.ptx OUT.html IN..");
        return ExitCode::from(2);
    };
    if let Err(error) = run(inputs, output, page) {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(inputs: &[OsString], output: &OsString, page: &OsString) -> Result<(), Error> {
    let cx = Arc::new(Context::new());
    let sources = inputs.iter().map(Source::read).collect::<Result<Vec<_>, _>>()?;
    let mut modules = Vec::new();
    for source in &sources {
        modules.push((Module::lower_from_source(cx.clone(), source)?, source));
    }
    let mut module = link::merge(modules)?;
    let kernels: Vec<_> = module.kernels_matching(&[])?.into_iter().map(Symbol::Func).collect();

    let pipeline = Pipeline::new()
        .then(Pass::on_module("resolve-imports", link::resolve_imports))
        .then(Pass::on_module("minimize-exports", move |module| Ok(link::minimize_exports(module, &kernels))))
        .then("structurize".parse()?)
        .then("lower-pointers".parse()?)
        .then("analyze-uses".parse()?)
        .then("lift-pointers".parse()?);
    let mut columns = TimedColumns(Versions::new("merge", &module));
    pipeline.run_observed(&mut module, &mut columns)?;

    module.lift_to_ptx_file(output)?;
    columns.0.plan().with_title("pointers").pretty_print().render_to_html().write_to_file(page)
}

/// Keeps the module after each pass, and says how long that took.
struct TimedColumns(Versions);

impl Observer for TimedColumns {
    fn after_pass(&mut self, pass: &Pass, module: &Module, _: Changed, elapsed: Duration) {
        eprintln!("{:>10.3} ms  {}", elapsed.as_secs_f64() * 1e3, pass.name());
        self.0.keep(pass.name(), module);
    }
}
