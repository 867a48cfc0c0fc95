//! The page of `view` and of `opt --html`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::Duration;

use super::Job;
use crate::cli::Tool;
use crate::cli::failure::{Failure, InSource};
use crate::cli::files::{OutFile, spare};
use crate::cli::flags::output::write_stdout;
use crate::cli::flags::profile::Profiling;
use crate::cli::flags::ptxas::Ptxas;
use crate::cli::flags::{EXTENTS, KernelChoice, parse_extents};
use crate::cli::render::diagnostic;
use crate::ir::Changed;
use crate::passes::{Observer, Pass};
use crate::print::{Plan, Versions};
use crate::tools::Assembler;
use crate::{Diagnostic, DiagnosticKind, Error, Module, Source};

/// Above this, the analyses would keep the user waiting.
const MOST_ANALYZED_BYTES: usize = 2_000_000;
const FIRST_VERSION: &str = "input";

#[derive(clap::Args, Default)]
pub struct Page {
    #[command(flatten)]
    pub kernels: KernelChoice,
    /// Show source lines from the files under this folder; no other file is read; may be repeated
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
    /// The size of a block, for the overlays of the analyses
    #[arg(long, value_name = EXTENTS, value_parser = parse_extents)]
    block: Option<[u32; 3]>,
    /// Add the overlays even to the page of a whole module of over 2 MB
    #[arg(long)]
    overlays: bool,
    /// Write one element to put into another page, such as a notebook
    #[arg(long)]
    fragment: bool,
    #[command(flatten)]
    ptxas: Ptxas,
    #[command(flatten)]
    profiling: Profiling,
}

impl Page {
    pub fn with_source_dirs(source_dir: Vec<PathBuf>) -> Self {
        Self { source_dir, ..Self::default() }
    }

    /// Runs the job and writes its page, even if a pass fails. Without a `file`, that goes to standard output.
    pub fn make(&self, job: &Job, file: Option<&OutFile>) -> Result<Module, Failure> {
        let mut module = job.lower()?;
        let mut history = History(job.form.no_structurize.then(|| Versions::new(FIRST_VERSION, &module)));
        // A page shows the pass that breaks the module.
        let has_chosen_passes = job.pipeline.passes().len() > usize::from(!job.form.no_structurize);
        let pipeline = if has_chosen_passes { &job.pipeline.clone().verify_each() } else { &job.pipeline };
        let outcome = job.run_passes(pipeline, &mut module, &mut (&mut history, &mut &*job));
        let mut versions = history.0.unwrap_or_else(|| Versions::new(FIRST_VERSION, &module));
        if let Err(error) = &outcome {
            versions.keep_failure(&module, error);
        }
        let (mut plan, mut code) = (versions.plan(), None);
        if outcome.is_ok() {
            code = self.ptxas.run(job, &module, Assembler::disassemble)?;
            plan = self
                .profiling
                .overlays(job, &module, &self.kernels.patterns)?
                .into_iter()
                .fold(plan, Plan::with_overlay);
        }
        let plan = code.iter().fold(plan, Plan::with_machine_code);
        let written = job.measure("print", || self.write(&job.source, &module, plan, file));
        outcome.in_source(&job.source)?;
        written?;
        Ok(module)
    }

    fn write(&self, source: &Source, last: &Module, plan: Plan, file: Option<&OutFile>) -> Result<(), Error> {
        let kernels = &self.kernels.patterns;
        let mut plan = self.block.into_iter().try_fold(plan.only_matching(kernels)?, Plan::with_block)?;
        self.find_sources(&mut plan, last)?;
        let overlays = Tool::running().overlays.iter().map(|make| make(last));
        let plan = overlays.fold(plan.with_ptx(source), Plan::with_overlay);
        let is_small = source.text().len() <= MOST_ANALYZED_BYTES || !kernels.is_empty();
        let plan = if is_small || self.overlays { plan.analyze() } else { plan };
        // The process is about to end, which frees it far sooner than dropping it would.
        let document = ManuallyDrop::new(plan.pretty_print());
        let html = document.render_to_html();
        match (file, self.fragment) {
            (Some(file), false) => file.write_page(html),
            (Some(file), true) => file.write(&html.fragment()),
            (None, false) => write_stdout(&html.page()),
            (None, true) => write_stdout(&html.fragment()),
        }
    }

    fn find_sources(&self, plan: &mut Plan<'_>, module: &Module) -> Result<(), Error> {
        for folder in &self.source_dir {
            if plan.find_sources_under(folder)? == 0 {
                let help = match module.files().next() {
                    Some(file) => format!(
                        "the module's first is `{}`; namesakes count only if their folders tell them apart",
                        &module.cx()[file.path]
                    ),
                    None => {
                        "the module names none: compile it with line information, as `nvcc -lineinfo` does"
                            .into()
                    }
                };
                let message = format!("no source file was found under `{}`", folder.display());
                diagnostic::print(
                    &Diagnostic::warning(DiagnosticKind::Io, message).with_help(help),
                    None,
                    None,
                );
            }
        }
        Ok(plan.source_paths().try_for_each(|path| spare(path, "it is a source file of the module"))?)
    }
}

/// Keeps versions. If it has none yet, the first is the result of the first pass.
struct History(Option<Versions>);

impl Observer for History {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, elapsed: Duration) {
        match &mut self.0 {
            Some(versions) => versions.after_pass(pass, module, changed, elapsed),
            None => self.0 = Some(Versions::new(FIRST_VERSION, module)),
        }
    }
}
