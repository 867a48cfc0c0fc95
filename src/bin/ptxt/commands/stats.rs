//! `ptxt stats`

use std::sync::Arc;

use ptxt::Source;
use ptxt::tools::ModuleStats;

use crate::failure::Failure;
use crate::flags::input::Input;
use crate::flags::output::Output;
use crate::render::stats::Counted;
use crate::render::{self, diagnostic, json};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt stats block_sum.ptx
  ptxt stats block_sum.ptx --json -o stats.json
  cuobjdump -ptx app | ptxt stats -")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Write the figures as JSON; of a dump, those of every module
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let sources = args.input.read_each()?;
    let counted: Vec<_> = sources.iter().filter_map(|(number, source)| count(*number, source).ok()).collect();
    if counted.len() < sources.len() {
        return Err(Failure::Reported);
    }
    let text = if args.json {
        json::stats::report(sources[0].1.name(), &counted)
    } else {
        render::stats::text(&counted)
    };
    Ok(args.output.write(&text)?)
}

fn count(number: Option<usize>, source: &Source) -> Result<Counted, Failure> {
    let stats = ModuleStats::of_ptx(Arc::default(), source.text())
        .map_err(|error| Failure::in_source(source, error))?;
    diagnostic::print_all(source, &stats.warnings);
    Ok(Counted { number, line: source.line_column(0).0, stats })
}
