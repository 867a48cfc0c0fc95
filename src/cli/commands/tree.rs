//! `ptxt tree`

use std::path::PathBuf;

use crate::cli::failure::{Failure, InSource};
use crate::cli::flags::input::ModuleChoice;
use crate::cli::flags::output::Output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt tree saxpy.ptx
  ptxt tree saxpy.ptx -o saxpy.tree")]
pub struct Args {
    /// The PTX file, or `-` for standard input
    #[arg(value_name = "FILE", required_unless_present = "input")]
    file: Option<PathBuf>,
    /// Another way to name the file
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,
    #[command(flatten)]
    choice: ModuleChoice,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let file = args.file.or(args.input).expect("clap requires one of the two");
    let source = args.choice.open(&file)?.into_module(&[])?;
    let module = crate::syntax::parse_ptx(source.text()).in_source(&source)?;
    Ok(args.output.write(&crate::syntax::tree_view(&module))?)
}
