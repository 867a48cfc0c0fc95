//! `ptxt print`

use crate::cli::failure::{Failure, InSource};
use crate::cli::flags::KernelChoice;
use crate::cli::flags::output::Output;
use crate::cli::flags::profile::Profiling;
use crate::cli::job::{Form, Job, JobFlags};
use crate::print::Plan;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt print saxpy.ptx
  ptxt print transpose.ptx -k '*tiled' -O --color always | less -R
  ptxt print transpose.ptx --auto
  ptxt print collatz.ptx --dot | dot -Tsvg -o collatz.svg")]
pub struct Args {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    kernels: KernelChoice,
    /// Number the values and keep names mangled, so that two prints can be compared
    #[arg(long)]
    canonical: bool,
    /// Write the control-flow graph for Graphviz
    #[arg(long, conflicts_with_all = ["launch", "auto"])]
    dot: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    profiling: Profiling,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let job = Job::start(&args.job, &args.kernels.patterns, args.form)?;
    let module = job.run()?;
    let plan = Plan::for_module(&module).only_matching(&args.kernels.patterns).in_source(&job.source)?;
    let plan = args
        .profiling
        .overlays(&job, &module, &args.kernels.patterns)?
        .into_iter()
        .fold(plan, Plan::with_overlay);
    let text = job.measure("print", || {
        let document = if args.canonical { plan.canonical() } else { plan }.pretty_print();
        match args.dot {
            true => document.render_to_dot(),
            false if args.output.takes_color() => Ok(document.colored().to_string()),
            false => Ok(document.to_string()),
        }
    });
    let text = text.in_source(&job.source)?;
    job.measure("write", || args.output.write(&text))?;
    job.report_times();
    Ok(())
}
