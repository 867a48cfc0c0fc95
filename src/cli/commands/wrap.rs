//! `ptxt wrap`

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io, process};

use itertools::Itertools;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::opt::{self, Checks};
use crate::cli::failure::Failure;
use crate::cli::files::signals::Relay;
use crate::cli::files::{self, OutFile};
use crate::cli::flags::input;
use crate::cli::flags::specialize::Specialize;
use crate::cli::job::{Form, Job, PipelineFlags};
use crate::cli::render::diagnostic;
use crate::ir::NamePattern;
use crate::passes::Pipeline;
use crate::source::io_error;
use crate::tools::{BuildModule, Interceptor, TestResult, with_banner};
use crate::{Diagnostic, DiagnosticKind, Error, Source};

const STAGES: [&str; 2] = ["before", "after"];

#[derive(clap::Args)]
#[command(
    after_help = "The exit status is that of the command, or 1 if it succeeded although a module could not be transformed.

Examples:
  ptxt wrap -O -- nvcc -arch=sm_90 -c saxpy.cu
  ptxt wrap --param saxpy:0=4096 -- cmake --build build --clean-first
  ptxt wrap --dump modules -- python train.py
  ptxt wrap --swap modules/before -- python train.py"
)]
pub struct Args {
    #[command(flatten)]
    pipeline: PipelineFlags,
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    checks: Checks,
    /// Transform only the modules that define such a kernel, by its mangled or demangled name; may be repeated
    #[arg(short = 'k', long = "kernel", value_name = "GLOB")]
    patterns: Vec<NamePattern>,
    /// Save each module in DIR/before and DIR/after
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Before the passes, replace each module by the file of this folder that has the name that --dump gives it
    #[arg(long, value_name = "DIR")]
    swap: Option<PathBuf>,
    /// The build or the program, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandName)]
    command: Vec<OsString>,
    #[command(flatten)]
    specialize: Specialize,
}

/// Something that the flags name, and whether a module has had it.
type Wanted<T> = (T, AtomicBool);

struct Run<'a> {
    args: &'a Args,
    pipeline: Pipeline,
    patterns: Vec<Wanted<&'a NamePattern>>,
    swaps: BTreeMap<String, Wanted<Source>>,
}

pub fn run(args: Args) -> u8 {
    wrap(&args).map_or_else(Failure::finish, exit_status)
}

/// A shell stops its script only if a command dies of the signal that the shell got too.
fn exit_status(status: ExitStatus) -> u8 {
    if let Some(signal @ (SIGHUP | SIGINT | SIGTERM)) = status.signal() {
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}

fn wrap(args: &Args) -> Result<ExitStatus, Failure> {
    let (pipeline, unmatched) =
        args.pipeline.pipeline(args.form, args.specialize.read()?).skipping_unmatched();
    let patterns = args.patterns.iter().map(|pattern| (pattern, false.into())).collect();
    let swaps = args.swap.as_deref().map(read_swaps).transpose()?.unwrap_or_default();
    let run = Run { args, pipeline, patterns, swaps };
    // What is wrong with the flags shows before a long build.
    run.job(Source::new("", ""))?;
    args.dump
        .iter()
        .cartesian_product(STAGES)
        .try_for_each(|(folder, it)| files::create_folder(&folder.join(it)))?;
    _ = args.pipeline.threads().map(rayon::ThreadPoolBuilder::build_global);

    let cannot_run = |error: io::Error| io_error("run", &args.command[0].to_string_lossy(), &error);
    let mut relay = Relay::new().map_err(cannot_run)?;
    let interceptor = Interceptor::new()?;
    let mut command = interceptor.command(&args.command[0])?;
    let (status, findings) = interceptor.serve(
        |module| run.transform(module),
        || {
            let status = relay.wait(command.args(&args.command[1..]).spawn()?)?;
            if relay.has_been_signalled && !status.success() {
                // Nobody is waiting for the passes that are still running.
                _ = fs::remove_dir_all(interceptor.folder());
                process::exit(exit_status(status).into());
            }
            Ok(status)
        },
    );
    let status = status.map_err(cannot_run)?;
    let has_failed = findings.iter().any(Diagnostic::is_error);
    // Of a build that stopped early, what it did not reach says nothing.
    let unused = (status.success() && !has_failed).then(|| [unmatched.warnings(), run.unused()].concat());
    let shown = findings.into_iter().filter(|found| status.success() || found.is_error());
    shown.chain(unused.unwrap_or_default()).for_each(|found| diagnostic::print(&found, None, None));
    if has_failed && status.success() {
        diagnostic::print_error(
            "the command went on after that, and what it made may have untransformed code",
        );
        return Err(Failure::Reported);
    }
    Ok(status)
}

fn read_swaps(folder: &Path) -> Result<BTreeMap<String, Wanted<Source>>, Error> {
    let files = fs::read_dir(folder)
        .and_then(|entries| entries.map_ok(|it| it.path()).collect::<io::Result<Vec<_>>>());
    let files = files.map_err(|error| io_error("read", &folder.display().to_string(), &error))?;
    let mut swaps = BTreeMap::new();
    for file in files.iter().filter(|file| file.extension().is_some_and(|it| it == "ptx")) {
        let name = file.file_name().unwrap_or_default().to_string_lossy().into();
        swaps.insert(name, (input::read_spared(file, "`--swap` reads it")?, false.into()));
    }
    if swaps.is_empty() {
        let error =
            Diagnostic::error(DiagnosticKind::Io, format!("`{}` has no `.ptx` file", folder.display()));
        return Err(error.with_help("`--dump DIR` saves the modules to edit in `DIR/before`").into());
    }
    Ok(swaps)
}

impl Run<'_> {
    /// Prints what goes wrong at once, on this process's own stream, which no build can hide.
    fn transform(&self, module: &BuildModule) -> Result<Option<String>, Error> {
        self.try_transform(module).map_err(|failure| {
            failure.finish();
            let error = Diagnostic::error(DiagnosticKind::Ir, format!("cannot transform {module}"));
            if self.args.dump.is_some() { error } else { error.with_help("`--dump DIR` keeps its text") }
                .into()
        })
    }

    fn try_transform(&self, module: &BuildModule) -> Result<Option<String>, Failure> {
        let (name, original) = (module.file_name(), module.source());
        let dump = |stage: &str, text: &str| -> Result<_, Error> {
            let Some(folder) = &self.args.dump else { return Ok(None) };
            let path = folder.join(stage).join(&name);
            // Its name has the checksum of the original, so any other text is an edit by hand.
            if stage == STAGES[0] && input::differs(&path, text) {
                let message = format!("`{}` has been edited, and is not saved again", path.display());
                diagnostic::print(&Diagnostic::warning(DiagnosticKind::Io, message), None, None);
                return Ok(None);
            }
            let file = OutFile::claim(path, "dump")?;
            file.write(text).map(|()| Some(Source::new(file.path().display().to_string(), text)))
        };
        let saved = dump(STAGES[0], original.text())?;
        let swapped = self.swaps.get(&name).map(take);
        let matching =
            self.patterns.iter().filter(|(it, _)| module.outline().kernels().any(|name| it.matches(name)));
        let text = if matching.map(take).count() > 0 || self.patterns.is_empty() {
            let source = swapped.cloned().or(saved).unwrap_or_else(|| original.clone());
            Some(self.run_passes(source, module.outline().kernels().next().is_some())?)
        } else {
            swapped.map(|source| source.text().to_owned())
        };
        // The saved text has the lines that ptxas will speak of.
        let text = text.map(with_banner);
        dump(STAGES[1], text.as_deref().unwrap_or(original.text()))?;
        Ok(text)
    }

    fn run_passes(&self, source: Source, has_kernels: bool) -> Result<String, Failure> {
        let job = self.job(source)?;
        if self.args.checks.test_each && has_kernels {
            // A kernel that cannot be run is reported as such, and does not stop the build.
            let reports = opt::test_each(&job)?;
            if reports.iter().any(|report| matches!(report.result, TestResult::Different { .. })) {
                opt::judge(&reports)?;
            }
        }
        let text =
            if job.is_watched() { job.lift(&job.run()?)? } else { job.stream(Arc::default())?.to_string() };
        job.report_times();
        Ok(text)
    }

    fn job(&self, source: Source) -> Result<Job, Failure> {
        let mut job = Job::new(source, &self.args.pipeline, self.pipeline.clone(), self.args.form);
        job.print_after(&self.args.checks.print_after).map(|()| job)
    }

    /// A warning for each pattern and each file that no module had.
    fn unused(&self) -> Vec<Diagnostic> {
        let patterns = self.patterns.iter().filter_map(if_unused).map(|pattern| {
            Diagnostic::warning(
                DiagnosticKind::Name,
                format!("in every module, no kernel matches `{pattern}`"),
            )
        });
        let swaps = self.swaps.values().filter_map(if_unused).map(|source| {
            Diagnostic::warning(DiagnosticKind::Io, format!("`{}` replaced no module", source.name()))
                .with_help("the build did not make that module, or made it with another text, which gives it another name")
        });
        patterns.chain(swaps).collect()
    }
}

fn take<T>((item, is_used): &Wanted<T>) -> &T {
    is_used.store(true, Ordering::Relaxed);
    item
}

fn if_unused<T>((item, is_used): &Wanted<T>) -> Option<&T> {
    (!is_used.load(Ordering::Relaxed)).then_some(item)
}
