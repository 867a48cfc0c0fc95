//! `ptxt run`

pub mod auto;
mod launch;
mod out;
mod printer;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

pub use self::launch::LaunchFile;
use self::launch::LaunchFlags;
use self::printer::Printer;
use crate::cli::failure::{Failure, InSource};
use crate::cli::flags::input::{self, Input};
use crate::cli::flags::output::write_stdout;
use crate::cli::flags::{PassChoice, parse_arch};
use crate::cli::job::Form;
use crate::cli::render::{diagnostic, results, visible, visible_lines};
use crate::interpret::{Difference, FaultKind, Finding, Interpreter, Outcome, RunError};
use crate::isa::Arch;
use crate::launch::{Buffer, Launch};
use crate::limits::MAX_FINDINGS;
use crate::tools::{AutoTest, findings_to_json};
use crate::{Error, Module, Source};

#[derive(clap::Args)]
#[command(mut_arg("optimize", |flag| {
    flag.help("Also run the module after the default optimisations, and report how its results differ")
}))]
#[command(mut_arg("passes", |flag| flag.help("Also run the module after these passes, likewise")))]
#[command(after_help = "The values of --arg:
  7  2.5  f16:2.5    a number, of the parameter's type unless one is given
  f32[100]           a buffer of zeros
  f32[100]:1.5       of one number
  s32[100]:-4..4     of random integers, both ends included
  f32[100]:random    of floats from -1 to 1, or of any integers
  data.npy           a NumPy array
  u8[256]:ignore     scratch memory, which is not compared
  x=f32[100]         any buffer, with a name
  @x                 another pointer to that buffer
  s32:1,f32[8]       a struct, without padding
  'tensor_map:x=f16[4096] dims=64,64 box=64,8 swizzle=128B'
                     a CUtensorMap of a buffer

Examples:
  ptxt run saxpy.ptx --block 64 --arg 64 --arg 2.0 --arg 'x=f32[64]:random' --arg 'y=f32[64]:1'
  ptxt run saxpy.ptx --launch saxpy.json --out results
  ptxt run saxpy.ptx --launch saxpy.json -O
  ptxt run saxpy.ptx --launch saxpy.json --sanitize
  ptxt run saxpy.ptx --auto -O
  ptxt opt saxpy.ptx -O --launch saxpy.json | ptxt run saxpy.ptx --launch saxpy.json --against -")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Write each buffer, and each variable that the kernel wrote to, to DIR/NAME.bin; with --auto, each launch that
    /// shows a difference
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also run this module, and report how its results differ
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    #[command(flatten)]
    passes: PassChoice,
    /// Make up launches for each kernel, and say how much of it they ran
    #[arg(long, conflicts_with_all = ["launch", "grid", "block", "cluster", "shared_bytes", "args", "count", "step_limit", "allow_undefined", "sanitize", "schedule", "gpu"])]
    auto: bool,
    /// Say how many instructions ran
    #[arg(long)]
    count: bool,
    /// Fault after this many steps, each one instruction of one warp
    #[arg(long, value_name = "N", default_value_t = Interpreter::DEFAULT_STEP_LIMIT)]
    step_limit: u64,
    /// Go on where an undefined value would be a fault
    #[arg(long)]
    allow_undefined: bool,
    /// Report races, missing waits and missing fences, by PTX's memory model
    #[arg(long)]
    sanitize: bool,
    /// Also report threads that write the same value to one place
    #[arg(long, requires = "sanitize")]
    equal_writes: bool,
    /// Write the sanitizer's findings as JSON, in place of messages and results
    #[arg(long, requires = "sanitize", conflicts_with_all = ["against", "optimize", "passes", "out", "count"])]
    json: bool,
    /// Run blocks, warps and lanes in another order that PTX allows
    #[arg(long, value_name = "SEED")]
    schedule: Option<u64>,
    /// Round matrix products as this GPU does [default: the module's .target]
    #[arg(long, value_name = "sm_NN", value_parser = parse_arch)]
    gpu: Option<Arch>,

    #[command(flatten)]
    launch: LaunchFlags,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (files, from_file) = (args.input.open_with(args.against.as_deref())?, args.launch.read_file()?);
    let (cx, sources) =
        (Arc::default(), input::modules_with(files, &args.launch.kernels(from_file.as_ref()))?);
    let (source, against) = (&sources[0], sources.get(1));
    let module = input::lower(&cx, source)?;
    let launch = (!args.auto).then(|| from_file.map_or_else(|| args.launch.make(&module), Ok)).transpose()?;
    // What can be wrong with the other versions and the output shows before a long run.
    let file_name = |buffer: &Buffer| format!("{}.bin", buffer.name());
    if let (Some(folder), Some(launch)) = (&args.out, &launch) {
        out::files(folder, launch.buffers().iter().map(file_name))?;
    }
    let mut versions = Vec::new();
    let chosen = args.passes.pipeline();
    if !chosen.passes().is_empty() {
        let mut changed = module.clone();
        Form::default().before(chosen).run(&mut changed).in_source(source)?;
        input::print_warnings(source, &changed, module.warnings().len());
        versions.push(("after the passes".to_owned(), source, changed));
    }
    if let Some(other) = against {
        versions.push((format!("with `{}`", visible(other.name())), other, input::lower(&cx, other)?));
    }
    let Some(launch) = launch else { return args.test_without_launch(source, &module, &versions) };
    if args.json {
        return report_as_json(args.interpret(&module, &launch, None), source);
    }
    let adapted =
        versions.iter().map(|(_, source, changed)| launch.adapted(&module, changed).in_source(source));
    let adapted: Vec<_> = adapted.collect::<Result<_, _>>()?;

    let mut printer = Printer::new(
        args.out.is_some() || args.sanitize || launch.has_expectations() || !versions.is_empty(),
    );
    let result = args.interpret(&module, &launch, Some(&mut printer));
    printer.finish()?;
    let outcome = match result {
        // A reader that stops early, as `head` does, is no failure.
        Err(RunError::Fault(fault)) if fault.kind() == FaultKind::Stopped => return Ok(()),
        result => result.or_else(|error| report(error, source))?,
    };
    let written: Vec<_> = outcome.written_variables().chain(outcome.buffers()).collect();
    write_stdout(&(results::summary(&written) + &args.count(&outcome)))?;
    if let Some(folder) = &args.out {
        out::write(folder, written.iter().map(|&(buffer, bytes)| (file_name(buffer), bytes)))?;
    }
    let mut is_right = !args.sanitize || report_findings(outcome.findings(), source)?;
    if launch.has_expectations() {
        is_right &= verdict(&outcome.differences_from_expected(&launch)?, "as expected", "not as expected")?;
    }
    for ((which, source, module), launch) in versions.iter().zip(&adapted) {
        let other = args
            .interpret(module, launch, None)
            .or_else(|error| report_with_text(error, source))
            .inspect_err(|_| diagnostic::print_error(&format!("the run fails only {which}")))?;
        let differences = other.differences_from(&outcome);
        is_right &= verdict(&differences, &format!("the same {which}"), &format!("different {which}"))?;
        write_stdout(&args.count(&other))?;
    }
    if is_right { Ok(()) } else { Err(Failure::Reported) }
}

impl Args {
    fn test_without_launch(
        &self,
        source: &Source,
        module: &Module,
        versions: &[(String, &Source, Module)],
    ) -> Result<(), Failure> {
        let (mut test, mut is_right) = (self.launch.configure(AutoTest::new(module)), true);
        if versions.is_empty() {
            let reports = test.compare(module).in_source(source)?;
            write_stdout(&auto::summary(&reports, "ran to its end"))?;
            is_right = auto::has_tested_any(&reports);
        }
        for ((which, _, changed), suffix) in versions.iter().zip(["", ".against"]) {
            let reports = test.compare(changed).in_source(source)?;
            write_stdout(&auto::summary(&reports, &format!("the same {which}")))?;
            is_right &= auto::save_differences(&reports, which, self.out.as_deref(), suffix)?;
        }
        if is_right { Ok(()) } else { Err(Failure::Reported) }
    }

    fn interpret(
        &self,
        module: &Module,
        launch: &Launch,
        mut printer: Option<&mut Printer>,
    ) -> Result<Outcome, RunError> {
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
        interpreter = interpreter.with_printer(|text| {
            let Some(printer) = &mut printer else { return ControlFlow::Continue(()) };
            // The bar would draw over the text.
            if !bar.is_hidden() {
                bar.finish_and_clear();
                bar.set_draw_target(ProgressDrawTarget::hidden());
            }
            printer.print(text)
        });
        if self.allow_undefined {
            interpreter = interpreter.allow_undefined();
        }
        if self.sanitize {
            interpreter =
                if self.equal_writes { interpreter.sanitize_equal_writes() } else { interpreter.sanitize() };
        }
        interpreter = self.schedule.into_iter().fold(interpreter, Interpreter::with_schedule);
        interpreter = self.gpu.into_iter().fold(interpreter, Interpreter::with_gpu);
        let result = interpreter.run(launch);
        bar.finish_and_clear();
        result
    }

    fn count(&self, outcome: &Outcome) -> String {
        let (instructions, steps) = (outcome.instruction_count(), outcome.step_count());
        if self.count { format!("{instructions} instructions in {steps} steps\n") } else { String::new() }
    }
}

/// For a run whose text has not been shown.
fn report_with_text(error: RunError, source: &Source) -> Result<Outcome, Failure> {
    write_stdout(&visible_lines(if let RunError::Fault(fault) = &error { fault.printed() } else { "" }))?;
    report(error, source)
}

pub fn report(error: RunError, source: &Source) -> Result<Outcome, Failure> {
    match error {
        // What has no place in the module is the launch's mistake.
        RunError::Launch(error) if error.diagnostics()[0].primary().is_none() => Err(error.into()),
        RunError::Launch(error) => Err(error).in_source(source),
        RunError::Fault(fault) => {
            print_findings(fault.findings(), source);
            let remedy = match fault.kind() {
                FaultKind::StepLimit => "; `--step-limit` allows more",
                FaultKind::Undefined => "; `--allow-undefined` goes on regardless",
                _ => "",
            };
            let help = format!("{}{remedy}", fault.diagnostic().help().unwrap_or_default());
            Err(fault.diagnostic().clone().with_help(help)).in_source(source)
        }
    }
}

fn print_findings(findings: &[Finding], source: &Source) {
    findings.iter().for_each(|it| diagnostic::print(&it.diagnostic, Some(source.name()), Some(source)));
}

/// Says whether there are none.
fn report_findings(findings: &[Finding], source: &Source) -> Result<bool, Error> {
    print_findings(findings, source);
    write_stdout(&match findings.len() {
        0 => "the sanitizer found nothing\n".into(),
        1 => "the sanitizer has 1 finding\n".into(),
        MAX_FINDINGS.. => format!("the sanitizer stopped at {MAX_FINDINGS} findings\n"),
        count => format!("the sanitizer has {count} findings\n"),
    })?;
    Ok(findings.is_empty())
}

fn report_as_json(result: Result<Outcome, RunError>, source: &Source) -> Result<(), Failure> {
    let (findings, fault) = match &result {
        Ok(outcome) => (outcome.findings(), None),
        Err(RunError::Fault(fault)) => (fault.findings(), Some(fault)),
        Err(error) => return report(error.clone(), source).map(drop),
    };
    write_stdout(&findings_to_json(source, findings, fault))?;
    if findings.is_empty() && fault.is_none() { Ok(()) } else { Err(Failure::Reported) }
}

/// Says which of two things the results are, and whether that is the good one.
fn verdict(differences: &[Difference], good: &str, bad: &str) -> Result<bool, Error> {
    for difference in differences {
        diagnostic::print_error(&format!("the results are {bad}: {difference}"));
    }
    if differences.is_empty() {
        write_stdout(&format!("the results are {good}\n"))?;
    }
    Ok(differences.is_empty())
}
