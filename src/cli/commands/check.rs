//! `ptxt check`

use std::path::PathBuf;
use std::sync::Arc;

use crate::cli::failure::Failure;
use crate::cli::flags::input::{ModuleChoice, name_of};
use crate::cli::flags::output::Output;
use crate::cli::render::diagnostic;
use crate::tools::CheckReport;
use crate::{Container, Diagnostic, Severity, Source};

#[derive(clap::Args)]
#[command(mut_arg("output", |output| output.requires("json")))]
#[command(after_help = "Examples:
  ptxt check saxpy.ptx collatz.ptx
  ptxt check saxpy.ptx --deny-warnings --json -o report.json
  cuobjdump -ptx app | ptxt check -")]
pub struct Args {
    /// The PTX files or binaries that hold PTX, or `-` for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Write the findings as JSON, in place of messages
    #[arg(long)]
    json: bool,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    choice: ModuleChoice,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut report = CheckReport::new(args.files.iter().map(|file| name_of(file)).collect());
    for file in &args.files {
        let name = name_of(file);
        let mut record = |source: Option<&Source>, findings: &[Diagnostic]| {
            for found in findings {
                report.add(&name, source, found);
                if !args.json {
                    diagnostic::print(found, Some(&name), source);
                }
            }
        };
        match args.choice.open(file).and_then(Container::into_modules) {
            Ok(modules) => modules.for_each(|module| match module {
                Ok(source) => record(Some(&source), &crate::check(Arc::default(), source.text())),
                Err(error) => record(None, error.diagnostics()),
            }),
            Err(error) => record(None, error.diagnostics()),
        }
    }

    let denied = if args.deny_warnings { Severity::Warning } else { Severity::Error };
    if args.json {
        args.output.write(&report.to_json(denied))?;
    } else if report.is_ok(Severity::Error) && !report.is_ok(denied) {
        diagnostic::print_error("there are warnings, and `--deny-warnings` was given");
    }
    if report.is_ok(denied) { Ok(()) } else { Err(Failure::Reported) }
}
