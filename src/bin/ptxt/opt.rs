//! `ptxt opt`

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use ptxt::Context;

use crate::files::Output;
use crate::report::{self, Outcome};
use crate::specialize::Specialize;
use crate::transform::{Times, Transform};
use crate::view::{Page, PageFlags};
use crate::watch::Watch;

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.required(false).required_unless_present("list_passes").default_value_if("list_passes", "true", "-")))]
#[command(after_help = "Examples:
  ptxt opt kernel.ptx -O -o fast.ptx
  ptxt opt kernel.ptx -p simplify,remove-dead-code --html passes.html -o out.ptx
  ptxt opt saxpy.ptx -O --param saxpy:0=4096 --block 256 -o special.ptx")]
pub struct Args {
    #[command(flatten)]
    transform: Transform,
    /// Print the IR on standard error after these passes, or after `all`
    #[arg(long, value_name = "PASS,..", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Also write a page with a column for each pass, even if one of them fails
    #[arg(long, value_name = "FILE", value_parser = crate::files::parse_side_file)]
    html: Option<PathBuf>,
    /// Show source lines in that page, from the files under this folder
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

pub fn run(mut args: Args) -> Outcome {
    if args.list_passes {
        let lines =
            ptxt::passes::Pass::built_in().map(|pass| format!("{:<20} {}\n", pass.name(), pass.help()));
        return Ok(args.output.write(&lines.collect::<String>())?);
    }
    args.transform.specializations = args.specialize.read()?;
    let mut times = Times::default();
    let source = args.transform.start(&mut times)?;
    let failure = |error| report::failure(&source, &error);
    if args.transform.is_timed() || args.html.is_some() || !args.print_after.is_empty() {
        // Stages can be timed or shown only if each does the whole module at once.
        let mut watch = Watch::new(&args.transform, &args.print_after, args.html.is_some())?;
        let (module, outcome) = watch.run(&source, &mut times)?;
        let flags = PageFlags::with_source_dirs(args.source_dir);
        let page = Page { source: &source, module: &module, kernels: &[], flags: &flags };
        let written = args
            .html
            .as_deref()
            .map(|file| times.measure("print", || page.write(watch.versions(), Some(file))));
        outcome.map_err(failure)?;
        written.transpose()?;
        let text = times.measure("lift", || module.lift_to_ptx()).map_err(failure)?;
        report::diagnostics(&source, module.lost_debug_info().as_slice());
        times.measure("write", || args.output.write(&text))?;
        args.transform.report(&times);
        return Ok(());
    }
    // The process is about to end, which frees these far sooner than dropping them would.
    let cx = ManuallyDrop::new(Arc::new(Context::new()));
    let output = ptxt::transform_ptx(Arc::clone(&cx), source.text(), &args.transform.pipeline());
    let output = ManuallyDrop::new(output.map_err(failure)?);
    report::diagnostics(&source, output.warnings());
    match args.output.file() {
        Some(file) => Ok(output.write_to_file(file)?),
        None => Ok(args.output.write(&output.to_string())?),
    }
}
