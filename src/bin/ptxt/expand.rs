//! `ptxt expand`

use ptxt::syntax::Define;

use crate::files::{Input, Output};
use crate::report::{self, Outcome};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Define a symbol; NAME alone means NAME=1
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = parse_define)]
    defines: Vec<Define>,
    #[command(flatten)]
    output: Output,
}

fn parse_define(text: &str) -> Result<Define, String> {
    text.parse().map_err(|error: ptxt::Diagnostic| error.message().into())
}

pub fn run(args: Args) -> Outcome {
    let source = args.input.read()?;
    let expanded = ptxt::syntax::expand(source.text(), &args.defines);
    Ok(args.output.write(&expanded.map_err(|error| report::failure(&source, &error))?)?)
}
