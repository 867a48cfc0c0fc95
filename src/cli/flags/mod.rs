//! The flags that subcommands share.

pub mod input;
pub mod output;
pub mod pass_files;
pub mod profile;
pub mod ptxas;
pub mod specialize;

use std::str::FromStr;

use crate::Diagnostic;
use crate::cli::Tool;
use crate::cli::files::spare;
use crate::ir::NamePattern;
use crate::isa::Arch;
use crate::passes::Pipeline;

/// How help shows what [`parse_extents`] reads.
pub const EXTENTS: &str = "X[,Y[,Z]]";

/// `-k`
#[derive(clap::Args, Default)]
pub struct KernelChoice {
    /// Take the kernels or functions whose mangled or demangled name matches; may be repeated
    #[arg(short = 'k', long = "kernel", value_name = "GLOB")]
    pub patterns: Vec<NamePattern>,
}

/// `-O` and `-p`
#[derive(clap::Args)]
pub struct PassChoice {
    /// Run the default optimisations, before any other passes
    #[arg(short = 'O', long)]
    optimize: bool,
    /// Let -O change crowded kernels too, although ptxas may then spill
    #[arg(long, requires = "optimize")]
    no_freeze: bool,
    /// Run these passes in order, as in `sccp,unroll-loops{limit=512}`; `ptxt opt --list-passes` lists them
    #[arg(short, long, value_name = "PASS,..", value_parser = parse_pipeline)]
    passes: Vec<Pipeline>,
}

impl PassChoice {
    pub fn pipeline(&self) -> Pipeline {
        let defaults = if self.optimize { Pipeline::optimizing() } else { Pipeline::new() };
        let defaults = defaults.into_iter().filter(|pass| !self.no_freeze || pass.name() != "freeze-crowded");
        defaults.chain(self.passes.iter().cloned().flatten()).collect()
    }
}

/// Reads a value as the library does, and gives clap the words of a refusal.
pub fn parse<T: FromStr<Err = Diagnostic>>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(refusal)
}

fn parse_pipeline(text: &str) -> Result<Pipeline, String> {
    let pipeline = pass_files::parse_pipeline(text, Tool::running()).map_err(refusal)?;
    for file in pipeline.passes().iter().flat_map(|pass| pass.options().files()) {
        spare(file, "a pass reads it").map_err(refusal)?;
    }
    Ok(pipeline)
}

fn refusal(error: Diagnostic) -> String {
    error.help().map_or(error.message().into(), |help| format!("{}; {help}", error.message()))
}

pub fn parse_arch(name: &str) -> Result<Arch, &'static str> {
    Arch::from_name(name).ok_or("expected a target such as `sm_80`")
}

/// Reads the size of a block or a grid: `256`, `16,16` or `8,8,4`.
pub fn parse_extents(text: &str) -> Result<[u32; 3], &'static str> {
    let given: Option<Vec<u32>> =
        text.split(',').map(|extent| extent.trim().parse().ok().filter(|&n| n > 0)).collect();
    let given = given
        .filter(|given| given.len() <= 3)
        .ok_or("expected one to three positive numbers, as in `16,16`")?;
    Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1)))
}
