//! The subcommands.

mod analyze;
mod check;
mod completions;
mod diff;
mod expand;
mod extract;
mod fmt;
mod instrument;
mod link;
mod opt;
mod print;
mod reduce;
pub mod run;
mod stats;
mod tree;
mod view;
#[cfg(unix)]
mod wrap;

use crate::cli::failure::Failure;

#[derive(clap::Subcommand)]
// Building the flags of every subcommand would slow a small run.
#[command(defer = true)]
pub enum Command {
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
    /// Run a build or a program, and transform all PTX on its way to ptxas
    #[cfg(unix)]
    Wrap(wrap::Args),
    /// Make one module of several
    Link(link::Args),
    /// Take kernels, and all that they need, out of a module, a binary or a dump
    Extract(extract::Args),
    /// Compare what two modules mean, whatever their registers and labels are called
    Diff(diff::Args),
    /// Add counters, a memory trace or calls of a probe
    Instrument(instrument::Args),
    /// Shrink a module while a test keeps passing
    Reduce(reduce::Args),
    /// Report mistakes in syntax, names, types, modifiers, version and target
    Check(check::Args),
    /// Summarise a module and its functions, or list the modules of a binary or a dump
    Stats(stats::Args),
    /// Lay out PTX in one style, keeping its comments
    Fmt(fmt::Args),
    /// Show the syntax tree
    Tree(tree::Args),
    /// Turn macros and conditionals into plain PTX
    Expand(expand::Args),
    /// Write the script with which a shell completes ptxt's commands and flags
    Completions(completions::Args),
}

impl Command {
    /// Gives the exit status. `model` describes the whole command line.
    pub fn run(self, model: fn() -> clap::Command) -> u8 {
        let outcome = match self {
            Self::Opt(args) => opt::run(args),
            Self::Print(args) => print::run(args),
            Self::Run(args) => run::run(args),
            Self::View(args) => view::run(args),
            Self::Analyze(args) => analyze::run(args),
            #[cfg(unix)]
            Self::Wrap(args) => return wrap::run(args),
            Self::Link(args) => link::run(args),
            Self::Extract(args) => extract::run(args),
            Self::Diff(args) => return diff::run(args),
            Self::Instrument(args) => instrument::run(args),
            Self::Reduce(args) => reduce::run(args),
            Self::Check(args) => check::run(args),
            Self::Stats(args) => stats::run(args),
            Self::Fmt(args) => fmt::run(args),
            Self::Tree(args) => tree::run(args),
            Self::Expand(args) => expand::run(args),
            Self::Completions(args) => completions::run(args, model()),
        };
        outcome.map_or_else(Failure::finish, |()| 0)
    }
}
