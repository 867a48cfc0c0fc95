//! `ptxt diff`

use std::path::PathBuf;
use std::sync::Arc;

use crate::cli::failure::Failure;
use crate::cli::files::OutFile;
use crate::cli::flags::KernelChoice;
use crate::cli::flags::input::{self, ModuleChoice};
use crate::cli::flags::output::{Output, parse_side_file};
use crate::tools;

#[derive(clap::Args)]
#[command(after_help = "The exit status is 0 if the two mean the same, 1 if they differ, and 2 for trouble.

Examples:
  ptxt opt collatz.ptx -O | ptxt diff collatz.ptx -
  ptxt diff link_lib.ptx link_main.ptx --summary
  ptxt diff link_lib.ptx link_main.ptx -k '*soften*' --html soften.html")]
pub struct Args {
    /// The first PTX file, or `-` for standard input
    old: PathBuf,
    /// The second
    new: PathBuf,
    #[command(flatten)]
    choice: ModuleChoice,
    #[command(flatten)]
    kernels: KernelChoice,
    /// Also write a page with the functions that differ side by side
    #[arg(long, value_name = "FILE", value_parser = parse_side_file, value_hint = clap::ValueHint::AnyPath)]
    html: Option<OutFile>,
    /// Show only a row for each function or variable that differs
    #[arg(long)]
    summary: bool,
    /// Write the changes as JSON
    #[arg(long, conflicts_with = "summary")]
    json: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> u8 {
    match compare(&args) {
        Ok(is_same) => u8::from(!is_same),
        Err(failure) => {
            failure.finish();
            2
        }
    }
}

fn compare(args: &Args) -> Result<bool, Failure> {
    let files = args.choice.open_all([&*args.old, &args.new])?;
    let (cx, sources) = (Arc::default(), input::modules_with(files, &args.kernels.patterns)?);
    let (old, new) = (&sources[0], &sources[1]);
    let (old_module, new_module) = (input::lower(&cx, old), input::lower(&cx, new));
    let diff = tools::diff((old.name(), old_module?), (new.name(), new_module?), &args.kernels.patterns)?;
    let page =
        args.html.as_ref().map(|file| (file, diff.document_with_ptx(old, new).render_to_html().page()));
    let text = match args {
        Args { json: true, .. } => diff.to_json(),
        Args { summary: true, .. } => diff.summary(),
        _ if args.output.takes_color() => diff.colored().to_string(),
        _ => diff.to_string(),
    };
    args.output.write_with(&text, page)?;
    Ok(diff.is_empty())
}
