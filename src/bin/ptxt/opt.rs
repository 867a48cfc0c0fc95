//! `ptxt opt`

use std::mem::ManuallyDrop;
use std::sync::Arc;

use ptxt::Context;

use crate::files::Output;
use crate::report::{self, Outcome};
use crate::specialize::Specialize;
use crate::transform::{Times, Transform};

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.required(false).required_unless_present("list_passes").default_value_if("list_passes", "true", "-")))]
pub struct Args {
    #[command(flatten)]
    transform: Transform,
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
    if args.transform.is_timed() {
        // Stages can be timed only if each does the whole module at once.
        let module = args.transform.run(&source, &mut times)?;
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
