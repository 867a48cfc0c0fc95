//! `ptxt completions`

use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use crate::analysis::Lint;
use crate::cli::failure::Failure;
use crate::cli::flags::output::Output;
use crate::passes::Pass;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ptxt completions bash -o ~/.local/share/bash-completion/completions/ptxt
  ptxt completions zsh -o ~/.zfunc/_ptxt
  ptxt completions fish | source")]
pub struct Args {
    /// The shell that is to read the script
    shell: Shell,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, mut model: clap::Command) -> Result<(), Failure> {
    // The library reads these names, with better messages than clap's, so the model does not list them.
    let passes = PossibleValuesParser::new(Pass::built_in().map(|pass| &*pass.name().to_owned().leak()));
    let lints = PossibleValuesParser::new(Lint::ALL.iter().map(|lint| lint.name()).chain(["all"]));
    // Until then, subcommands have no flags.
    model.build();
    let mut model = model.mut_subcommands(|command| {
        command.mut_args(|flag| match flag.get_long() {
            Some("passes" | "print-after") => flag.value_parser(passes.clone()),
            Some("deny") => flag.value_parser(lints.clone()),
            _ => flag,
        })
    });
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut model, "ptxt", &mut script);
    Ok(args.output.write(&String::from_utf8_lossy(&script))?)
}
