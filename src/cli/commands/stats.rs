//! `ptxt stats`

use std::sync::Arc;

use crate::Source;
use crate::cli::failure::{Failure, InSource};
use crate::cli::flags::input::{HolderChoice, Input};
use crate::cli::flags::output::Output;
use crate::cli::render::{self, diagnostic};
use crate::tools::ModuleStats;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt stats block_sum.ptx
  ptxt stats block_sum.ptx --json -o stats.json
  cuobjdump -ptx app | ptxt stats -")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    holder: HolderChoice,
    /// Write the figures as JSON; of a binary or a dump, those of every module
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let container = args.input.open()?;
    // All are counted before any failure counts, so that one run reports the mistakes of each.
    let modules = if !args.holder.patterns.is_empty() {
        vec![count(args.holder.read(container)?)]
    } else if container.is_binary() && container.module_count() > 1 && !args.json {
        // A library may hold far more code than is worth lowering for a list.
        return Ok(args.output.write(&render::stats::outlines(&container.outlines()?))?);
    } else {
        container.into_modules()?.map(|source| count(source?)).collect()
    };
    let modules = modules.into_iter().collect::<Result<Vec<_>, _>>()?;
    let text = if args.json { ModuleStats::to_json(&modules) } else { render::stats::text(&modules) };
    Ok(args.output.write(&text)?)
}

fn count(source: Source) -> Result<(Source, ModuleStats), Failure> {
    let stats = ModuleStats::of_ptx(Arc::default(), source.text()).in_source(&source)?;
    diagnostic::print_all(&source, stats.declarations.warnings());
    Ok((source, stats))
}
