//! `ptxt opt`

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use super::run::auto;
use crate::Module;

use crate::cli::failure::{Failure, InSource};
use crate::cli::files::OutFile;
use crate::cli::flags::input::{HolderChoice, Input};
use crate::cli::flags::output::{Output, parse_side_file};
use crate::cli::flags::pass_files::known_passes;
use crate::cli::flags::specialize::Specialize;
use crate::cli::job::page::Page;
use crate::cli::job::{Form, Job, JobFlags};
use crate::cli::render::write_stderr;
use crate::passes::Pass;
use crate::tools::{AutoTest, KernelReport};

#[derive(clap::Args)]
#[command(mut_arg("file", |file| {
    file.required(false).required_unless_present("list_passes").default_value_if("list_passes", "true", "-")
}))]
#[command(after_help = "Examples:
  ptxt opt collatz.ptx -O -o fast.ptx
  ptxt opt collatz.ptx -p convert-ifs,clean-up --html passes.html -o out.ptx
  ptxt opt saxpy.ptx -O --param saxpy:0=4096 --block 256 --grid 16 -o special.ptx
  ptxt opt saxpy.ptx -O --launch saxpy.json -o special.ptx
  ptxt opt --list-passes")]
pub struct Args {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    holder: HolderChoice,
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    checks: Checks,
    /// Also write a page of what each pass did, even if one of them fails
    #[arg(long, value_name = "FILE", value_parser = parse_side_file, value_hint = clap::ValueHint::AnyPath)]
    html: Option<OutFile>,
    /// Show source lines in that page, from the files under this folder; may be repeated
    #[arg(long, value_name = "DIR", requires = "html")]
    source_dir: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// List the passes, and stop
    #[arg(long)]
    list_passes: bool,
    #[command(flatten)]
    specialize: Specialize,
}

/// The ways to follow what each pass does.
#[derive(clap::Args)]
pub struct Checks {
    /// Print the IR on standard error after these passes, or after `all`
    #[arg(long, value_name = "PASS,..", value_delimiter = ',')]
    pub print_after: Vec<String>,
    /// Run each kernel on made-up launches after each pass, and fail at the first that changes a result
    #[arg(long)]
    pub test_each: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.list_passes {
        return Ok(args.output.write(&known_passes().iter().map(describe).collect::<String>())?);
    }
    let read = |input: &Input| args.holder.read(input.open()?);
    let mut job = Job::start_with(&args.job, read, args.form, args.specialize.read()?)?;
    job.print_after(&args.checks.print_after)?;
    if args.checks.test_each {
        judge(&test_each(&job)?)?;
    }
    if !job.is_watched() && args.html.is_none() {
        return run_streaming(&job, &args.output);
    }
    let module = match &args.html {
        Some(file) => Page::with_source_dirs(args.source_dir).make(&job, Some(file))?,
        None => job.run()?,
    };
    let text = job.lift(&module)?;
    job.measure("write", || args.output.write(&text))?;
    job.report_times();
    Ok(())
}

/// Standard output may be taken by the module.
pub fn test_each(job: &Job) -> Result<Vec<KernelReport>, Failure> {
    let module = Module::lower_from_source(Arc::default(), &job.source).in_source(&job.source)?;
    let reports = AutoTest::new(&module).after_each(&job.pipeline).in_source(&job.source)?;
    write_stderr(&auto::summary(&reports, "the same after each pass"));
    Ok(reports)
}

/// Fails if a result differs, or nothing was compared.
pub fn judge(reports: &[KernelReport]) -> Result<(), Failure> {
    if auto::save_differences(reports, "after the passes", None, "")? {
        Ok(())
    } else {
        Err(Failure::Reported)
    }
}

/// A line for the pass, and an indented one for each option.
fn describe(pass: &Pass) -> String {
    let aliases =
        if pass.aliases().is_empty() { String::new() } else { format!(" [{}]", pass.aliases().join(", ")) };
    let options = pass
        .options()
        .iter()
        .map(|(option, value)| format!("  {:<18} {}\n", format!("{}={value}", option.name), option.help));
    format!("{:<20} {}{aliases}\n{}", pass.name(), pass.help(), options.collect::<String>())
}

fn run_streaming(job: &Job, output: &Output) -> Result<(), Failure> {
    // The process is about to end, which frees these far sooner than dropping them would.
    let cx = ManuallyDrop::new(Arc::default());
    let result = ManuallyDrop::new(job.stream(Arc::clone(&cx))?);
    match output.file() {
        Some(file) => Ok(file.write_module(&result)?),
        None => Ok(output.write(&result.to_string())?),
    }
}
