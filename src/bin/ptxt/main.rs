//! The `ptxt` command.
//!
//! `commands` has a file for each subcommand, which reads its flags and calls the library. They share the rest, of which
//! each part uses only those after it: `job`, `flags`, `files`, `failure`, `render`.
//!
//! The crate in `python/` includes this file as a module, and uses the parts that are `pub(crate)`.

// The printing macros panic on a stream that cannot be written. `clippy.toml` has the rest.
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro)]
#![deny(clippy::disallowed_macros, clippy::disallowed_methods)]

mod commands;
pub(crate) mod failure;
pub(crate) mod files;
pub(crate) mod flags;
pub(crate) mod job;
pub(crate) mod render;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ColorChoice, CommandFactory, FromArgMatches, Parser};

/// Reads, checks, transforms and writes NVIDIA PTX.
#[derive(Parser)]
#[command(
    name = "ptxt",
    version,
    after_help = "\
The exit status is 0 for success, 1 for bad input, and 2 for a bad command line.
Each command has a `--help` of its own. The files in the examples are those of examples/kernels in ptxt's source.

Examples:
  ptxt view collatz.ptx -o collatz.html
  ptxt opt collatz.ptx -O -o fast.ptx
  ptxt diff collatz.ptx fast.ptx
  ptxt run saxpy.ptx --launch saxpy.json
  ptxt analyze transpose.ptx --block 32,8"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// When to colour messages and the IR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 900)]
    color: ColorChoice,
}

fn main() -> ExitCode {
    run(std::env::args_os()).into()
}

/// Gives the exit status. After a bad command line, `--help` or `--version`, it ends the process itself.
pub(crate) fn run(command_line: impl IntoIterator<Item = OsString>) -> u8 {
    files::signals::survive_file_size_limit();
    let matches = Cli::command().get_matches_from(command_line);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match cli.color {
        ColorChoice::Auto => anstream::ColorChoice::Auto,
        ColorChoice::Always => anstream::ColorChoice::Always,
        ColorChoice::Never => anstream::ColorChoice::Never,
    }
    .write_global();
    match files::claim_arguments(&matches) {
        Ok(()) => cli.command.run(Cli::command),
        Err(conflict) => failure::Failure::Usage(conflict.message().into()).finish(),
    }
}
