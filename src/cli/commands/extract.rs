//! `ptxt extract`

use std::sync::Arc;

use crate::cli::failure::{Failure, InSource};
use crate::cli::flags::KernelChoice;
use crate::cli::flags::input::{self, Input};
use crate::cli::flags::output::Output;
use crate::passes::link;

#[derive(clap::Args)]
#[command(mut_arg("patterns", |patterns| patterns.required(true)))]
#[command(after_help = "Examples:
  ptxt extract transpose.ptx -k '*tiled' -o tiled.ptx
  cuobjdump -ptx app | ptxt extract - -k saxpy")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    kernels: KernelChoice,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let source = link::find_in_dump(&args.input.read()?, &args.kernels.patterns)?;
    let mut module = input::lower(&Arc::default(), &source)?;
    link::extract(&mut module, &args.kernels.patterns).in_source(&source)?;
    Ok(args.output.write(&module.lift_to_ptx().in_source(&source)?)?)
}
