//! `ptxt reduce`

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;

use crate::cli::failure::{Failure, InSource};
use crate::cli::files::{OutFile, STANDARD_STREAM, signals, spare};
use crate::cli::flags::PassChoice;
use crate::cli::flags::input::{HolderChoice, Input};
use crate::cli::render::{visible, write_stderr};
use crate::tools::{self, Reduction, TestProgram};

#[derive(clap::Args)]
#[command(after_help = "A test is a program such as
  #!/bin/sh
  ptxas -arch sm_90 \"$1\" -o \"$1.cubin\" 2>&1 | grep -q 'Internal compiler error'

Examples:
  ptxt reduce collatz.ptx --test ./crashes.sh -o small.ptx")]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true).args(["test", "optimize", "passes"]))]
#[command(mut_arg("optimize", |flag| flag.help("In place of a test, keep what the default optimisations get wrong")))]
#[command(mut_arg("passes", |flag| flag.help("Likewise, keep what these passes fail on or change the results of")))]
pub struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    holder: HolderChoice,
    /// Run as `PROGRAM CANDIDATE.ptx`, with no shell; exit status 0 keeps the candidate
    #[arg(long, value_name = "PROGRAM", conflicts_with_all = ["optimize", "passes"])]
    test: Option<OsString>,
    #[command(flatten)]
    passes: PassChoice,
    /// Stop a run of the test after this long, and count it as failed
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    timeout: Duration,
    /// Keep the best result so far in this file
    #[arg(short, long, value_name = "OUT", value_hint = clap::ValueHint::AnyPath)]
    output: OutFile,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above zero")
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.output.path() == STANDARD_STREAM {
        return Err(Failure::Usage("`-o` needs a file, which each better result replaces".into()));
    }
    if let Some(name) = &args.test {
        // A bare name is looked up in PATH.
        let search = std::env::var_os("PATH").filter(|_| Path::new(name).components().count() == 1);
        std::env::split_paths(&search.unwrap_or_default())
            .try_for_each(|folder| spare(&folder.join(name), "it is the test"))?;
    }
    let source = args.holder.read(args.input.open()?)?;
    let program = args.test.map(|name| TestProgram::new(name, args.timeout));
    program.iter().for_each(|program| signals::interrupt_by(&program.interrupt_flag()));
    let mut goes_wrong = tools::goes_wrong(args.passes.pipeline());
    let test = |text: &str| program.as_ref().map_or_else(|| goes_wrong(text), |program| program.run(text));
    // A terminal gets one line that changes, and a log a line for each step forward.
    let (bar, mut saved) = (ProgressBar::new_spinner(), None);
    let observe = |so_far: &Reduction| {
        let state = format!("{} lines after {} runs", so_far.line_count, so_far.run_count);
        if so_far.is_new {
            args.output.write(&so_far.text)?;
        }
        if so_far.is_new && bar.is_hidden() {
            write_stderr(&format!("{state}\n"));
        }
        bar.set_message(state.clone());
        saved = Some(state);
        Ok(())
    };
    let result = tools::reduce(Arc::default(), source.text(), test, observe);
    bar.finish_and_clear();
    if let Some(state) = saved {
        let (before, file) =
            (source.text().lines().count(), visible(&args.output.path().display().to_string()));
        write_stderr(&format!("{file}: from {before} to {state}\n"));
    }
    result.map(drop).in_source(&source)
}
