//! The `ptxt` command. Each subcommand is a file that reads its flags and calls the library.
//!
//! Exit status: 0 for success, 1 for bad input, 2 for a bad command line.
//!
//! The crate in `python/` includes this file as a module, and uses the parts that are `pub(crate)`.

pub(crate) mod analyze;
mod check;
mod diff;
mod expand;
mod extract;
pub(crate) mod files;
mod fmt;
mod instrument;
mod link;
mod opt;
mod print;
mod reduce;
pub(crate) mod report;
mod run;
pub(crate) mod specialize;
pub(crate) mod stats;
pub(crate) mod transform;
mod tree;
pub(crate) mod view;
pub(crate) mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ColorChoice, Parser, Subcommand};

use report::Failure;

/// Reads, checks, transforms and writes NVIDIA PTX.
#[derive(Parser)]
#[command(name = "ptxt", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// When to colour messages and the IR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 900)]
    color: ColorChoice,
}

#[derive(Subcommand)]
enum Command {
    /// Lower, structurize, run passes and lift back to PTX
    Opt(opt::Args),
    /// Show the IR as text
    Print(print::Args),
    /// Run a kernel on the CPU, or compare two versions of it
    Run(run::Args),
    /// Show the IR, the PTX and the control flow in one HTML file
    View(view::Args),
    /// Report each kernel's registers, loops, divergence and memory patterns
    Analyze(analyze::Args),
    /// Make one module of several
    Link(link::Args),
    /// Take kernels, and all that they need, out of a module or a dump
    Extract(extract::Args),
    /// Compare what two modules mean, whatever their registers and labels are called
    Diff(diff::Args),
    /// Add counters, a memory trace or calls of a probe
    Instrument(instrument::Args),
    /// Shrink a module while a test keeps passing
    Reduce(reduce::Args),
    /// Report mistakes in syntax, names, types, modifiers, version and target
    Check(check::Args),
    /// Summarise a module and its functions, or list the modules of a dump
    Stats(stats::Args),
    /// Lay out PTX in one style, keeping its comments
    Fmt(fmt::Args),
    /// Show the syntax tree
    Tree(tree::Args),
    /// Turn macros and conditionals into plain PTX
    Expand(expand::Args),
}

fn main() -> ExitCode {
    run(std::env::args_os()).into()
}

/// Gives the exit status. After a bad command line, `--help` or `--version`, it ends the process itself.
pub(crate) fn run(command_line: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = Cli::parse_from(command_line);
    match cli.color {
        ColorChoice::Auto => anstream::ColorChoice::Auto,
        ColorChoice::Always => anstream::ColorChoice::Always,
        ColorChoice::Never => anstream::ColorChoice::Never,
    }
    .write_global();
    let outcome = match cli.command {
        Command::Opt(args) => opt::run(args),
        Command::Print(args) => print::run(args),
        Command::Run(args) => run::run(args),
        Command::View(args) => view::run(args),
        Command::Analyze(args) => analyze::run(args),
        Command::Link(args) => link::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Diff(args) => return diff::run(args),
        Command::Instrument(args) => instrument::run(args),
        Command::Reduce(args) => reduce::run(args),
        Command::Check(args) => check::run(args),
        Command::Stats(args) => stats::run(args),
        Command::Fmt(args) => fmt::run(args),
        Command::Tree(args) => tree::run(args),
        Command::Expand(args) => expand::run(args),
    };
    outcome.map_or_else(Failure::finish, |()| 0)
}
