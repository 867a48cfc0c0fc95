//! `ptxt opt`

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
    let text =
        times.measure("lift", || module.lift_to_ptx()).map_err(|error| report::failure(&source, &error))?;
    times.measure("write", || args.output.write(&text))?;
    args.transform.report(&times);
    // The process is about to end, which frees the module far sooner than dropping it would.
    std::mem::forget(module);
    Ok(())
}
