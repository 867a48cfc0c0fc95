//! `ptxt extract`

use std::sync::Arc;

use ptxt::passes::link;

use crate::files::{self, Input, KernelChoice, Output};
use crate::report::{self, Outcome};

#[derive(clap::Args)]
#[command(mut_arg("patterns", |patterns| patterns.required(true)), after_help = "Examples:
  ptxt extract library.ptx -k 'gemm<float*' -o gemm.ptx
  cuobjdump -ptx app | ptxt extract - -k saxpy")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    kernels: KernelChoice,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Outcome {
    let source = link::find_in_dump(&args.input.read()?, &args.kernels.patterns)?;
    let failure = |error| report::failure(&source, &error);
    let mut module = files::lower(&Arc::default(), &source)?;
    link::extract(&mut module, &args.kernels.patterns).map_err(|error| failure(error.into()))?;
    Ok(args.output.write(&module.lift_to_ptx().map_err(failure)?)?)
}
