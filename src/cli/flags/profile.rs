//! The flags that have a print show what a run did.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::cli::commands::run::auto::has_tested_any;
use crate::cli::commands::run::{LaunchFile, report};
use crate::cli::failure::{Failure, InSource};
use crate::cli::job::Job;
use crate::cli::render::diagnostic;
use crate::interpret::Interpreter;
use crate::ir::NamePattern;
use crate::launch::Launch;
use crate::print::Overlay;
use crate::tools::{Profile, TestResult, findings_to_overlay};
use crate::{Diagnostic, DiagnosticKind, Module};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "What a run did")]
#[command(mut_arg("launch", |flag| {
    flag.help("Run this launch file, and show how often each line ran and what each access cost")
}))]
pub struct Profiling {
    #[command(flatten)]
    file: LaunchFile,
    /// Fault after this many steps, each one instruction of one warp
    #[arg(long, value_name = "N", requires = "launch")]
    step_limit: Option<u64>,
    /// Go on where an undefined value would be a fault
    #[arg(long, requires = "launch")]
    allow_undefined: bool,
    /// Also mark both ends of each race
    #[arg(long, requires = "launch")]
    sanitize: bool,
    /// Show the same for launches that are made up for each kernel
    #[arg(long, conflicts_with = "LaunchFile")]
    auto: bool,
    /// What those start from
    #[arg(long, value_name = "N", default_value_t = 0, requires = "auto")]
    seed: u64,
}

impl Profiling {
    /// Runs `module`, which is the job's after its passes. Without a flag that asks for that, there are no overlays.
    pub fn overlays(
        &self,
        job: &Job,
        module: &Module,
        kernels: &[NamePattern],
    ) -> Result<Vec<Overlay>, Failure> {
        match self.file.read()? {
            Some(launch) => job.measure("run", || self.run(job, module, &launch)),
            None if self.auto => job.measure("run", || self.run_made_up(job, module, kernels)),
            None => Ok(Vec::new()),
        }
    }

    fn run(&self, job: &Job, module: &Module, launch: &Launch) -> Result<Vec<Overlay>, Failure> {
        // The launch is one of the input, whose grid a pass may have changed.
        let input = Module::lower_from_source(Arc::default(), &job.source)?;
        let (launch, mut profile) = (launch.adapted(&input, module)?, Profile::new(module));
        let interpreter = Interpreter::new(module)
            .with_step_limit(self.step_limit.unwrap_or(Interpreter::DEFAULT_STEP_LIMIT))
            .with_printer(|_| ControlFlow::Continue(()));
        let interpreter = if self.allow_undefined { interpreter.allow_undefined() } else { interpreter };
        let interpreter = if self.sanitize { interpreter.sanitize() } else { interpreter };
        let outcome = interpreter
            .with_observer(&mut profile)
            .run(&launch)
            .or_else(|error| report(error, &job.source))?;
        Ok(profile.overlays().chain(self.sanitize.then(|| findings_to_overlay(outcome.findings()))).collect())
    }

    fn run_made_up(
        &self,
        job: &Job,
        module: &Module,
        kernels: &[NamePattern],
    ) -> Result<Vec<Overlay>, Failure> {
        let (profile, reports) =
            Profile::of_made_up_launches(module, kernels, self.seed).in_source(&job.source)?;
        for report in reports.iter().filter(|report| report.launch_count == 0) {
            let why = match &report.result {
                TestResult::NotRun(error) => error.to_string(),
                TestResult::Racy(how) => format!("its results may hang on a race: {how}"),
                _ => continue,
            };
            let message = format!("no launch could be made up for `{}`: {why}", report.name);
            let warning =
                Diagnostic::warning(DiagnosticKind::Launch, message).with_help("give one with `--launch`");
            diagnostic::print(&warning, None, None);
        }
        if has_tested_any(&reports) { Ok(profile.overlays().collect()) } else { Err(Failure::Reported) }
    }
}
