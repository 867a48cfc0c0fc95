//! `ptxt print`

use ptxt::print::Plan;

use crate::files::{KernelChoice, Output};
use crate::report::{self, Outcome};
use crate::transform::{Times, Transform};
use crate::view;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt print kernel.ptx
  ptxt print library.ptx -k '*Scan*' --color always | less -R
  ptxt print kernel.ptx --dot | dot -Tsvg -o kernel.svg")]
pub struct Args {
    #[command(flatten)]
    transform: Transform,
    #[command(flatten)]
    kernels: KernelChoice,
    /// Number the values, keep names mangled and fold nothing, so that two prints can be compared
    #[arg(long)]
    canonical: bool,
    /// Write the control-flow graph for Graphviz
    #[arg(long)]
    dot: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Outcome {
    let mut times = Times::default();
    let source = args.transform.start(&mut times)?;
    let module = args.transform.run(&source, &mut times)?;
    let plan =
        view::only(Plan::for_module(&module), &module, &args.kernels.patterns).map_err(ptxt::Error::from)?;
    let text = times.measure("print", || {
        let document = if args.canonical { plan.canonical() } else { plan }.pretty_print();
        match args.dot {
            true => document.render_to_dot(),
            false if args.output.takes_color() => Ok(document.colored().to_string()),
            false => Ok(document.to_string()),
        }
    });
    let text = text.map_err(|error| report::failure(&source, &error))?;
    times.measure("write", || args.output.write(&text))?;
    args.transform.report(&times);
    Ok(())
}
