//! `ptxt run`

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use ptxt::interpret::{self, Difference, FaultKind, Interpreter, Outcome};
use ptxt::ir::NamePattern;
use ptxt::launch::{Buffer, Launch};
use ptxt::passes::{Pass, Pipeline};
use ptxt::{Diagnostic, DiagnosticKind, Error, Module, Source};

use crate::files::{self, Input, parse_extents};
use crate::report::{self, Failure};
use crate::transform::{Times, parse_pass};

#[derive(clap::Args)]
#[command(after_help = "Arguments:
  7  2.5  f16:2.5    a number, of the parameter's type unless one is given
  f32[100]           a buffer of zeros
  f32[100]:1.5       of one number
  s32[100]:-4..4     of random integers, both ends included
  f32[100]:random    of floats from -1 to 1, or of any integers
  data.npy           a NumPy array
  x=f32[100]         any buffer, with a name
  @x                 another pointer to that buffer
  s32:1,f32[8]       a struct, without padding

Examples:
  ptxt run saxpy.ptx --block 64 --arg 64 --arg 2.0 --arg 'x=f32[64]:random' --arg 'y=f32[64]:1'
  ptxt run kernel.ptx --launch case.json --out results
  ptxt run kernel.ptx --launch case.json --against tuned.ptx
  ptxt run kernel.ptx --launch case.json -O")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Take the kernel, the grid and the arguments from a launch file
    #[arg(long, value_name = "FILE.json", conflicts_with = "Quick")]
    launch: Option<PathBuf>,
    /// Run the launch file's `bench` launch
    #[arg(long, requires = "launch", conflicts_with = "Quick")]
    bench: bool,
    /// Let the launch file read files under this folder, besides its own; may be repeated
    #[arg(long, value_name = "DIR", requires = "launch", conflicts_with = "Quick")]
    data_dir: Vec<PathBuf>,
    #[command(flatten)]
    quick: Quick,
    /// Write each buffer, and each variable that the kernel wrote to, to DIR/NAME.bin
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also run this module, and report how its results differ
    #[arg(long, value_name = "OTHER.ptx")]
    against: Option<PathBuf>,
    /// Also run the module after the default optimisations, and report how its results differ
    #[arg(short = 'O', long)]
    optimize: bool,
    /// Also run the module after these passes, and report how its results differ
    #[arg(short, long, value_name = "PASS,..", value_delimiter = ',', value_parser = parse_pass)]
    passes: Vec<Pass>,
    /// Say how many instructions ran
    #[arg(long)]
    count: bool,
    /// Fault after this many steps, each one instruction of one warp
    #[arg(long, value_name = "N", default_value_t = Interpreter::DEFAULT_STEP_LIMIT)]
    step_limit: u64,
    /// Go on where an undefined value would be a fault
    #[arg(long)]
    allow_undefined: bool,
}

/// A launch without a file.
#[derive(clap::Args)]
struct Quick {
    /// The kernel's mangled or demangled name [default: the only one]
    #[arg(short, long, value_name = "GLOB")]
    kernel: Option<NamePattern>,
    /// How many blocks
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = parse_extents)]
    grid: [u32; 3],
    /// How many threads in each
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = parse_extents)]
    block: [u32; 3],
    /// The size of dynamic shared memory
    #[arg(long, value_name = "N", default_value_t = 0)]
    shared_bytes: u32,
    /// The next argument, as below; one for each parameter
    #[arg(long = "arg", value_name = "ARG", allow_hyphen_values = true)]
    args: Vec<String>,
    /// What random buffers start from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(args: Args) -> report::Outcome {
    let (cx, sources) = (Arc::default(), args.input.read_with(args.against.as_deref())?);
    let (source, against) = (&sources[0], sources.get(1));
    let module = files::lower(&cx, source)?;
    let launch = args.launch(&module)?;
    // What can be wrong with the other versions and the output shows before a long run.
    if let Some(folder) = &args.out {
        output_files(folder, &launch, launch.buffers())?;
    }
    let mut versions = Vec::new();
    if args.optimize || !args.passes.is_empty() {
        let defaults = if args.optimize { Pipeline::optimizing() } else { Pipeline::new() };
        let (mut changed, pipeline): (_, Pipeline) =
            (module.clone(), defaults.passes().iter().chain(&args.passes).cloned().collect());
        pipeline
            .run_observed(&mut changed, &mut Times::default())
            .map_err(|error| report::failure(source, &error))?;
        versions.push(("after the passes".to_owned(), source, changed));
    }
    if let Some(other) = against {
        let module = files::lower(&cx, other)?;
        launch.kernel_in(&module).map_err(|error| report::failure(other, &error.into()))?;
        versions.push((format!("with `{}`", report::visible(other.name())), other, module));
    }

    let outcome = args.interpret(&module, source, &launch)?;
    print_text(&outcome.printed())?;
    files::write_stdout(&(summary(&outcome) + &args.count(&outcome)))?;
    if let Some(folder) = &args.out {
        write_buffers(folder, &launch, &outcome)?;
    }
    let mut is_right = true;
    if launch.has_expectations() {
        is_right &= verdict(&outcome.differences_from_expected(&launch)?, "as expected", "not as expected")?;
    }
    for (which, source, module) in &versions {
        let other = args
            .interpret(module, source, &launch)
            .inspect_err(|_| report::error(&format!("the run fails only {which}")))?;
        let differences = other.differences_from(&outcome);
        is_right &= verdict(&differences, &format!("the same {which}"), &format!("different {which}"))?;
        files::write_stdout(&args.count(&other))?;
    }
    if is_right { Ok(()) } else { Err(Failure::Reported) }
}

impl Args {
    fn launch(&self, module: &Module) -> Result<Launch, Error> {
        let refusal = |message: String| Diagnostic::error(DiagnosticKind::Launch, message);
        if let Some(file) = &self.launch {
            return Ok(self
                .data_dir
                .iter()
                .fold(files::read_launch(file, self.bench)?, Launch::with_data_dir));
        }
        let Quick { kernel, grid, block, shared_bytes, args, seed } = &self.quick;
        let kernels = module.kernels_matching(kernel.as_slice())?;
        let mut names = kernels.iter().map(|&kernel| &module.cx()[module.func(kernel).name()]);
        match (names.next(), names.next()) {
            (Some(name), None) => Launch::new(name, *grid, *block)
                .with_shared_bytes(*shared_bytes)
                .with_parsed_args(module, args, *seed),
            (Some(first), Some(second)) => {
                let message = format!(
                    "there are {} kernels to choose from, such as `{first}` and `{second}`",
                    kernels.len()
                );
                Err(refusal(message).with_help("name one with `-k`").into())
            }
            (None, _) => Err(refusal("the module has no kernel".into()).into()),
        }
    }

    fn interpret(&self, module: &Module, source: &Source, launch: &Launch) -> Result<Outcome, Failure> {
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len} blocks, {msg} instructions, {eta} left");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        let mut shown = Duration::ZERO;
        let mut interpreter =
            Interpreter::new(module).with_step_limit(self.step_limit).with_progress(|progress| {
                // A short run shows nothing.
                if bar.elapsed() > shown + Duration::from_millis(500) {
                    shown = bar.elapsed();
                    bar.set_length(progress.block_count);
                    bar.set_position(progress.blocks_done);
                    bar.set_message(HumanCount(progress.instruction_count).to_string());
                }
            });
        if self.allow_undefined {
            interpreter = interpreter.allow_undefined();
        }
        let result = interpreter.run(launch);
        bar.finish_and_clear();
        match result {
            Ok(outcome) => Ok(outcome),
            // What has no place in the module is the launch's mistake.
            Err(interpret::RunError::Launch(error)) if error.diagnostics()[0].primary().is_none() => {
                Err(error.into())
            }
            Err(interpret::RunError::Launch(error)) => Err(report::failure(source, &error)),
            Err(interpret::RunError::Fault(fault)) => {
                print_text(fault.printed())?;
                let (diagnostic, flag) = (
                    fault.diagnostic().clone(),
                    match fault.kind() {
                        FaultKind::StepLimit => "; `--step-limit` allows more",
                        FaultKind::Undefined => "; `--allow-undefined` goes on regardless",
                        _ => "",
                    },
                );
                let help = format!("{}{flag}", diagnostic.help().unwrap_or_default());
                report::diagnostics(source, &[diagnostic.with_help(help)]);
                Err(Failure::Reported)
            }
            Err(other) => {
                Err(Error::from(Diagnostic::error(DiagnosticKind::Fault, other.to_string())).into())
            }
        }
    }

    fn count(&self, outcome: &Outcome) -> String {
        let (instructions, steps) = (outcome.instruction_count(), outcome.step_count());
        if self.count { format!("{instructions} instructions in {steps} steps\n") } else { String::new() }
    }
}

/// What a kernel printed, in whole lines.
fn print_text(text: &str) -> Result<(), Error> {
    files::write_stdout(&text.lines().map(|line| report::visible(line) + "\n").collect::<String>())
}

/// The variables that the kernel wrote to, and then the buffers.
fn results(outcome: &Outcome) -> impl Iterator<Item = (&Buffer, &[u8])> {
    outcome.written_variables().chain(outcome.buffers())
}

fn summary(outcome: &Outcome) -> String {
    let shape = |buffer: &Buffer| format!("{}[{}]", buffer.ty(), buffer.count());
    let widest = |width: &dyn Fn(&Buffer) -> usize| results(outcome).map(|(buffer, _)| width(buffer)).max();
    let name_width = widest(&|buffer| buffer.name().len().min(40)).unwrap_or(0);
    let shape_width = widest(&|buffer| shape(buffer).len()).unwrap_or(0);
    let mut text = String::new();
    for (buffer, bytes) in results(outcome) {
        let line = format!(
            "{:name_width$}  {:shape_width$}  {}",
            buffer.name(),
            shape(buffer),
            preview(buffer, bytes)
        );
        _ = writeln!(text, "{}", line.trim_end());
    }
    text
}

/// The first elements, and the range of all if some are left out.
fn preview(buffer: &Buffer, bytes: &[u8]) -> String {
    const SHOWN: usize = 6;
    let elements = || buffer.ty().elements(bytes);
    let mut text = elements().take(SHOWN).map(|element| element.to_string()).collect::<Vec<_>>().join(" ");
    if elements().len() > SHOWN {
        let numbers = || elements().filter(|element| !element.to_f64().is_nan());
        let order = |a: &ptxt::launch::Scalar, b: &ptxt::launch::Scalar| a.to_f64().total_cmp(&b.to_f64());
        let range =
            numbers().min_by(order).zip(numbers().max_by(order)).map(|(min, max)| format!("{min} to {max}"));
        let nans = Some(elements().len() - numbers().count())
            .filter(|&nans| nans > 0)
            .map(|nans| format!("{nans} NaN"));
        _ = write!(text, " .. ({})", range.into_iter().chain(nans).collect::<Vec<_>>().join(", "));
    }
    text
}

fn write_buffers(folder: &Path, launch: &Launch, outcome: &Outcome) -> Result<(), Error> {
    let paths = output_files(folder, launch, results(outcome).map(|(buffer, _)| buffer))?;
    std::fs::create_dir_all(folder).map_err(|error| {
        Diagnostic::error(DiagnosticKind::Io, format!("cannot create `{}`: {error}", folder.display()))
    })?;
    ptxt::write_files(paths.iter().zip(results(outcome)).map(|(path, (_, bytes))| (&**path, bytes)))
}

/// Where `--out` puts each buffer. The user named only the folder, so no file may lead out of it or be needed still.
fn output_files<'a>(
    folder: &Path,
    launch: &Launch,
    buffers: impl IntoIterator<Item = &'a Buffer>,
) -> Result<Vec<PathBuf>, Error> {
    let needed: HashSet<_> = launch.files().filter_map(|file| file.canonicalize().ok()).collect();
    let mut names = HashSet::new();
    let paths = buffers.into_iter().map(|buffer| {
        let path = folder.join(format!("{}.bin", buffer.name()));
        let (reason, help) = if !names.insert(buffer.name()) {
            ("a buffer and a variable have that name", "rename the buffer")
        } else if path.is_symlink() {
            ("it is a symbolic link", "remove it, or give `--out` another folder")
        } else if path.canonicalize().is_ok_and(|file| needed.contains(&file)) {
            ("the launch reads it", "give `--out` another folder")
        } else {
            return Ok(path);
        };
        let message = format!("cannot write `{}`: {reason}", path.display());
        Err(Diagnostic::error(DiagnosticKind::Io, message).with_help(help).into())
    });
    paths.collect()
}

/// Says which of two things the results are, and whether that is the good one.
fn verdict(differences: &[Difference], good: &str, bad: &str) -> Result<bool, Error> {
    for difference in differences {
        report::error(&format!("the results are {bad}: {difference}"));
    }
    if differences.is_empty() {
        files::write_stdout(&format!("the results are {good}\n"))?;
    }
    Ok(differences.is_empty())
}
