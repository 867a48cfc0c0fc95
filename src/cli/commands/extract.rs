//! `ptxt extract`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cli::failure::{Failure, InSource};
use crate::cli::files::{self, OutFile};
use crate::cli::flags::KernelChoice;
use crate::cli::flags::input::{self, Input};
use crate::cli::flags::output::Output;
use crate::passes::link;
use crate::{Container, Error, syntax};

#[derive(clap::Args)]
#[command(mut_arg("patterns", |patterns| patterns.required_unless_present("all")))]
#[command(after_help = "Examples:
  ptxt extract transpose.ptx -k '*tiled' -o tiled.ptx
  cuobjdump -ptx app | ptxt extract - -k saxpy
  ptxt extract saxpy.ptx --all modules")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    kernels: KernelChoice,
    /// In place of kernels, write each module as it is, to DIR/NUMBER.TARGET.ptx
    #[arg(long, value_name = "DIR", conflicts_with_all = ["patterns", "output"])]
    all: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if let Some(folder) = &args.all {
        return Ok(write_all(args.input.open()?, folder)?);
    }
    let source = args.input.read(&args.kernels.patterns)?;
    let mut module = input::lower(&Arc::default(), &source)?;
    link::extract(&mut module, &args.kernels.patterns).in_source(&source)?;
    Ok(args.output.write(&module.lift_to_ptx().in_source(&source)?)?)
}

fn write_all(container: Container, folder: &Path) -> Result<(), Error> {
    let mut modules = container.into_modules()?;
    files::create_folder(folder)?;
    modules.try_for_each(|source| {
        let source = source?;
        let target = syntax::version_and_arch(source.text()).1.map(|arch| format!(".{arch}"));
        let name = format!("{}{}.ptx", source.number_in_dump().unwrap_or(1), target.unwrap_or_default());
        OutFile::claim(folder.join(name), "all")?.write(source.text())
    })
}
