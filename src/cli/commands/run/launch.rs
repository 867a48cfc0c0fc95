//! The flags that describe a launch, by its file or one by one.

use std::path::PathBuf;

use crate::cli::flags::input::{read_launch, spare_data};
use crate::cli::flags::{EXTENTS, parse_extents};
use crate::ir::NamePattern;
use crate::launch::Launch;
use crate::tools::AutoTest;
use crate::{Error, Module};

#[derive(clap::Args)]
#[command(next_help_heading = "The launch")]
pub struct LaunchFlags {
    #[command(flatten)]
    file: LaunchFile,
    #[command(flatten)]
    quick: Quick,
}

#[derive(clap::Args, Default)]
pub struct LaunchFile {
    /// Take the kernel, the grid and the arguments from a launch file
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,
    /// Run the launch file's `bench` launch
    #[arg(long, requires = "launch")]
    bench: bool,
    /// Let the launch file read files under this folder, besides its own; may be repeated
    #[arg(long, value_name = "DIR", requires = "launch")]
    data_dir: Vec<PathBuf>,
}

/// A launch without a file.
#[derive(clap::Args)]
#[group(conflicts_with = "LaunchFile")]
struct Quick {
    /// The kernel's mangled or demangled name [default: the only one, or with --auto all]; may be repeated
    #[arg(short, long, value_name = "GLOB")]
    kernel: Vec<NamePattern>,
    /// How many blocks
    #[arg(long, value_name = EXTENTS, default_value = "1", value_parser = parse_extents)]
    grid: [u32; 3],
    /// How many threads in each [default: the kernel's .reqntid, or else 1]
    #[arg(long, value_name = EXTENTS, value_parser = parse_extents)]
    block: Option<[u32; 3]>,
    /// How many blocks in a cluster [default: the kernel's .reqnctapercluster, or else none]
    #[arg(long, value_name = EXTENTS, value_parser = parse_extents)]
    cluster: Option<[u32; 3]>,
    /// The size of dynamic shared memory
    #[arg(long, value_name = "N", default_value_t = 0)]
    shared_bytes: u32,
    /// The next argument, as below; one for each parameter
    #[arg(long = "arg", value_name = "ARG", allow_hyphen_values = true)]
    args: Vec<String>,
    /// What random buffers and made-up launches start from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl LaunchFile {
    pub fn read(&self) -> Result<Option<Launch>, Error> {
        let launch = self.launch.as_ref().map(|file| read_launch(file, self.bench)).transpose()?;
        Ok(launch.map(|launch| self.data_dir.iter().fold(launch, Launch::with_data_dir)))
    }
}

impl LaunchFlags {
    pub fn configure<'a>(&self, test: AutoTest<'a>) -> AutoTest<'a> {
        test.with_kernels(&self.quick.kernel).with_seed(self.quick.seed)
    }

    /// The launch of `--launch`.
    pub fn read_file(&self) -> Result<Option<Launch>, Error> {
        self.file.read()
    }

    /// What is to run, by which its module is found among several.
    pub fn kernels(&self, from_file: Option<&Launch>) -> Vec<NamePattern> {
        from_file.map_or_else(|| self.quick.kernel.clone(), |launch| vec![NamePattern::new(launch.entry())])
    }

    /// The launch of the other flags.
    pub fn make(&self, module: &Module) -> Result<Launch, Error> {
        let Quick { kernel, grid, block, cluster, shared_bytes, args, seed } = &self.quick;
        let found = module.kernel_matching(kernel);
        let found = found.map_err(|error| match error.help() {
            None if module.kernels_matching(&[]).is_ok_and(|all| !all.is_empty()) => {
                error.with_help("name one with `-k`")
            }
            _ => error,
        })?;
        let launch = Launch::of_kernel(module, found, *grid, *block)
            .with_shared_bytes(*shared_bytes)
            .with_parsed_args(module, args, *seed)?;
        spare_data(&launch)?;
        Ok(cluster.iter().copied().fold(launch, Launch::with_cluster))
    }
}
