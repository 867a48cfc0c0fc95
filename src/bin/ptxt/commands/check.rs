//! `ptxt check`

use std::path::PathBuf;
use std::sync::Arc;

use ptxt::{Diagnostic, Source};

use crate::failure::Failure;
use crate::flags::input::{ModuleChoice, name_of};
use crate::flags::output::Output;
use crate::render::{diagnostic, json};

#[derive(clap::Args)]
#[command(mut_arg("output", |output| output.requires("json")))]
#[command(after_help = "Examples:
  ptxt check saxpy.ptx collatz.ptx
  ptxt check saxpy.ptx --deny-warnings --json -o report.json
  cuobjdump -ptx app | ptxt check -")]
pub struct Args {
    /// The PTX files, or `-` for standard input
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
    let (mut errors, mut warnings, mut entries) = (0, 0, Vec::new());
    let mut record = |found: &Diagnostic, file: &str, module: Option<usize>, source: Option<&Source>| {
        *if found.is_error() { &mut errors } else { &mut warnings } += 1;
        match args.json {
            true => entries.push(json::check::diagnostic(found, file, module, source)),
            false => diagnostic::print(found, Some(file), source),
        }
    };
    for file in &args.files {
        let name = name_of(file);
        match args.choice.read_each(file) {
            Ok(modules) => {
                for (number, source) in modules {
                    let findings = ptxt::check(Arc::default(), source.text());
                    findings.iter().for_each(|found| record(found, &name, number, Some(&source)));
                }
            }
            Err(error) => error.diagnostics().iter().for_each(|found| record(found, &name, None, None)),
        }
    }

    let is_ok = errors == 0 && (warnings == 0 || !args.deny_warnings);
    if args.json {
        let names = args.files.iter().map(|file| name_of(file)).collect();
        args.output.write(&json::check::report(names, entries, errors, is_ok))?;
    } else if !is_ok && errors == 0 {
        diagnostic::print_error("there are warnings, and `--deny-warnings` was given");
    }
    if is_ok { Ok(()) } else { Err(Failure::Reported) }
}
