//! `ptxt view`

use crate::cli::failure::Failure;
use crate::cli::flags::output::Output;
use crate::cli::job::page::Page;
use crate::cli::job::{Form, Job, JobFlags};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt view collatz.ptx -o collatz.html
  ptxt view transpose.ptx -k '*tiled' --block 32,8 --source-dir . -o tiled.html
  ptxt view saxpy.ptx --launch saxpy.json -o run.html
  ptxt view collatz.ptx -p convert-ifs,clean-up -o passes.html")]
pub struct Args {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    page: Page,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.output.falls_to_terminal() {
        return Err(Failure::Usage(
            "a page is for a browser: write it with `-o FILE.html`, or use `ptxt print`".into(),
        ));
    }
    let job = Job::start(&args.job, &args.page.kernels.patterns, args.form)?;
    args.page.make(&job, args.output.file())?;
    job.report_times();
    Ok(())
}
