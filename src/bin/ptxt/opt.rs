//! `ptxt opt`

use ptxt::DiagnosticKind;

use crate::files::Output;
use crate::report::{self, Outcome};
use crate::transform::{Times, Transform};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    transform: Transform,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Outcome {
    let mut times = Times::default();
    let (source, module) = args.transform.run(&mut times)?;
    let lift = || match args.output.file() {
        Some(file) => module.lift_to_ptx_file(file),
        None => args.output.write(&module.lift_to_ptx()?),
    };
    times.measure("lift", lift).map_err(|error| match error.diagnostics()[0].kind() {
        DiagnosticKind::Io => error.into(),
        _ => report::failure(&source, &error),
    })?;
    args.transform.report(&times);
    // The process is about to end, which frees the module far sooner than dropping it would.
    std::mem::forget(module);
    Ok(())
}
