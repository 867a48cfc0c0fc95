//! `ptxt link`

use std::path::PathBuf;
use std::sync::Arc;

use crate::cli::failure::Failure;
use crate::cli::flags::input::{self, ModuleChoice};
use crate::cli::flags::output::Output;
use crate::cli::flags::parse_arch;
use crate::cli::render::diagnostic;
use crate::ir::NamePattern;
use crate::isa::Arch;
use crate::passes::link;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt link link_main.ptx link_lib.ptx -o all.ptx
  ptxt link link_main.ptx link_lib.ptx --keep amplify -o amplify.ptx")]
pub struct Args {
    /// The PTX files, or `-` for standard input; a binary or a dump gives all its modules
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    choice: ModuleChoice,
    /// Keep only the symbols that match, and privately what they need; may be repeated
    #[arg(long, value_name = "GLOB")]
    keep: Vec<NamePattern>,
    /// Link for this target, such as `sm_80`, even code from before `sm_70`, whose lanes then no longer run in step
    #[arg(long, value_name = "ARCH", value_parser = parse_arch)]
    target: Option<Arch>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut sources = Vec::new();
    for container in args.choice.open_all(args.files.iter().map(PathBuf::as_path))? {
        sources.extend(container.into_modules()?.collect::<Result<Vec<_>, _>>()?);
    }
    let cx = Arc::default();
    // All are lowered before any failure counts, so that one run reports the mistakes of each.
    let inputs: Vec<_> =
        sources.iter().map(|source| input::lower(&cx, source).map(|module| (module, source))).collect();
    let module = link::link_for(args.target, inputs.into_iter().collect::<Result<Vec<_>, _>>()?, &args.keep)?;
    for warning in module.warnings() {
        diagnostic::print(warning, None, None);
    }
    Ok(args.output.write(&module.lift_to_ptx()?)?)
}
