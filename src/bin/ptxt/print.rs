//! `ptxt print`

use crate::files::Output;
use crate::report::Outcome;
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
    let source = args.transform.start(&mut times)?;
    let module = args.transform.run(&source, &mut times)?;
    let text = times.measure("print", || module.to_string());
    times.measure("write", || args.output.write(&text))?;
    args.transform.report(&times);
    Ok(())
}
