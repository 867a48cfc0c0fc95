//! The flags that say what is known of a launch.

use std::path::PathBuf;

use super::input::read_launch;
use super::{EXTENTS, parse_extents};
use crate::cli::failure::Failure;
use crate::ir::NamePattern;
use crate::passes::Specialization;

const EVERY_KERNEL: &str = "*";

#[derive(clap::Args)]
#[command(next_help_heading = "Specialising")]
pub struct Specialize {
    /// Assume the block, the grid and the scalar arguments of this launch file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["param", "block", "grid"])]
    launch: Option<PathBuf>,
    /// Take the launch file's `bench` launch
    #[arg(long, requires = "launch")]
    bench: bool,
    /// Assume a parameter, counted from 0, of the kernels that match or else of all; may be repeated
    #[arg(long, value_name = "[KERNEL:]INDEX=VALUE", value_parser = parse_param)]
    param: Vec<Param>,
    /// Assume this block size, for the kernels that --param names, or else for all
    #[arg(long, value_name = EXTENTS, value_parser = parse_extents)]
    block: Option<[u32; 3]>,
    /// Assume this grid size, likewise
    #[arg(long, value_name = EXTENTS, value_parser = parse_extents)]
    grid: Option<[u32; 3]>,
    /// Assume that nothing written through one pointer parameter is reached through another
    #[arg(long)]
    no_alias: bool,
    /// Make the kernels trap when a parameter or the grid is not as assumed [default]
    #[arg(long, overrides_with = "unchecked")]
    checked: bool,
    /// Leave that check out, so that another launch silently gives wrong results
    #[arg(long, overrides_with = "checked")]
    unchecked: bool,
}

#[derive(Clone)]
struct Param {
    kernel: String,
    index: usize,
    value: String,
}

fn parse_param(text: &str) -> Result<Param, &'static str> {
    let parts = text.rsplit_once('=').and_then(|(place, value)| {
        let (kernel, index) = place.rsplit_once(':').unwrap_or((EVERY_KERNEL, place));
        Some(Param { kernel: kernel.to_owned(), index: index.parse().ok()?, value: value.to_owned() })
    });
    parts.ok_or("expected a position and a value, as in `0=4096` or `saxpy:0=4096`")
}

impl Specialize {
    /// What the flags say, for each kernel or pattern.
    pub fn read(&self) -> Result<Vec<Specialization>, Failure> {
        let complete = |mut known: Specialization| {
            known = self.block.into_iter().fold(known, Specialization::with_block);
            known = self.grid.into_iter().fold(known, Specialization::with_grid);
            known = if self.no_alias { known.no_alias() } else { known };
            if self.unchecked { known.unchecked() } else { known }
        };
        Ok(self.by_kernel()?.into_iter().map(complete).collect())
    }

    fn by_kernel(&self) -> Result<Vec<Specialization>, Failure> {
        if let Some(file) = &self.launch {
            return Ok(vec![Specialization::for_launch(&read_launch(file, self.bench)?)]);
        }
        let mut params: Vec<_> = self.param.iter().collect();
        params.sort_by_key(|param| &param.kernel);
        let of_kernel = |params: &[&Param]| {
            let known = Specialization::for_kernels(NamePattern::new(&params[0].kernel));
            params.iter().fold(known, |known, param| known.with_parsed_param(param.index, &param.value))
        };
        match params.chunk_by(|a, b| a.kernel == b.kernel).map(of_kernel).collect::<Vec<_>>() {
            named if !named.is_empty() => Ok(named),
            _ if self.block.is_some() || self.grid.is_some() || self.no_alias => {
                Ok(vec![Specialization::for_kernels(NamePattern::new(EVERY_KERNEL))])
            }
            none => Ok(none),
        }
    }
}
