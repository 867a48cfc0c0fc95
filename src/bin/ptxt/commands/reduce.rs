//! `ptxt reduce`

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;
use ptxt::tools::{self, Reduction, TestProgram};
use signal_hook::consts::TERM_SIGNALS;

use crate::failure::Failure;
use crate::flags::STANDARD_STREAM;
use crate::flags::input::Input;
use crate::render::visible;

#[derive(clap::Args)]
#[command(after_help = "A test is a program such as
  #!/bin/sh
  ptxas -arch sm_90 \"$1\" -o \"$1.cubin\" 2>&1 | grep -q 'Internal compiler error'

Examples:
  ptxt reduce collatz.ptx --test ./crashes.sh -o small.ptx")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Run as `PROGRAM CANDIDATE.ptx`, with no shell; exit status 0 keeps the candidate
    #[arg(long, value_name = "PROGRAM")]
    test: OsString,
    /// Stop a run of the test after this long, and count it as failed
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    timeout: Duration,
    /// Keep the best result so far in this file
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above zero")
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.output == *STANDARD_STREAM {
        return Err(Failure::Usage("`-o` needs a file, which each better result replaces".into()));
    }
    let source = args.input.read()?;
    let program = TestProgram::new(args.test, args.timeout);
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register(signal, program.interrupt_flag()).expect("these signals can be caught");
    }
    // A terminal gets one line that changes, and a log a line for each step forward.
    let (bar, mut saved) = (ProgressBar::new_spinner(), None);
    let observe = |so_far: &Reduction| {
        let state = format!("{} lines after {} runs", so_far.line_count, so_far.run_count);
        if so_far.is_new {
            ptxt::write_file(&args.output, so_far.text.as_bytes())?;
        }
        if so_far.is_new && bar.is_hidden() {
            anstream::eprintln!("{state}");
        }
        bar.set_message(state.clone());
        saved = Some(state);
        Ok(())
    };
    let result = tools::reduce(Arc::default(), source.text(), |text| program.run(text), observe);
    bar.finish_and_clear();
    if let Some(state) = saved {
        let (before, file) = (source.text().lines().count(), visible(&args.output.display().to_string()));
        anstream::eprintln!("{file}: from {before} to {state}");
    }
    result.map(drop).map_err(|error| Failure::in_source(&source, error))
}
