//! The `ptxt` command, for a program that adds its own passes to it ([`Tool`]) or ships it, as the Python package does.
//! It needs the `cli` feature.

// `commands` has a file for each subcommand, which reads its flags and calls the rest of the library. They share the
// other parts, of which each uses only those after it: `job`, `flags`, `files`, `failure`, `render`.

// The printing macros panic on a stream that cannot be written. `clippy.toml` has the rest.
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro)]
#![deny(clippy::disallowed_macros, clippy::disallowed_methods)]

mod commands;
mod failure;
mod files;
mod flags;
mod job;
mod render;
mod tool;

use std::ffi::OsString;

pub use self::tool::Tool;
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

/// Runs a command line, whose first word is the program's name, and gives the exit status.
///
/// Call it once, as all that the process does: it uses the standard streams, catches signals and sizes rayon's pool.
pub fn run(command_line: impl IntoIterator<Item = OsString>) -> u8 {
    files::signals::survive_file_size_limit();
    let matches = Cli::command().try_get_matches_from(command_line);
    let (cli, matches) = match matches.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches))) {
        Ok(parsed) => parsed,
        // `--help` and `--version` come this way too.
        Err(error) => {
            _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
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
