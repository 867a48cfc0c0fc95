//! `ptxt expand`

use crate::cli::failure::{Failure, InSource};
use crate::cli::files::spare;
use crate::cli::flags;
use crate::cli::flags::input::Input;
use crate::cli::flags::output::Output;
use crate::syntax::Define;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt expand clamp.ptx.in -D LIMIT=256 -o clamp.ptx")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Define a symbol, as 1 if no value is given; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]", value_parser = flags::parse::<Define>)]
    defines: Vec<Define>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let source = args.input.read(&[])?;
    let expanded = crate::syntax::expand(source.text(), &args.defines).in_source(&source)?;
    super::fmt::spare_if_not_kept_whole(args.input.path(), &source)?;
    if crate::syntax::format(source.text()).ok().as_ref() != Some(&expanded) {
        spare(args.input.path(), "its macros, conditionals and symbols would be lost")?;
    }
    Ok(args.output.write(&expanded)?)
}
