//! What `opt`, `print`, `view`, `analyze` and `wrap` share: reading one file, lowering it and running passes over it.

pub mod page;
mod watch;

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::ThreadPoolBuilder;

use crate::cli::failure::{Failure, InSource};
use crate::cli::flags::PassChoice;
use crate::cli::flags::input::{self, Input};
use crate::cli::render::diagnostic;
use crate::ir::NamePattern;
use crate::passes::{Observer, Pass, Pipeline, Specialization};
use crate::{Context, Error, Module, Source, Transformed};

/// More threads than this would only cost memory.
const MOST_THREADS: usize = 256;

/// A smaller input is done with sooner than threads are started.
const LEAST_PARALLEL_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct JobFlags {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    pipeline: PipelineFlags,
}

#[derive(clap::Args)]
pub struct PipelineFlags {
    #[command(flatten)]
    passes: PassChoice,
    /// Verify the IR after lowering and after each pass
    #[arg(long)]
    verify_each: bool,
    /// Say why passes leave functions or calls alone, on standard error
    #[arg(long)]
    remarks: bool,
    /// Report how long each stage took, on standard error
    #[arg(long)]
    time: bool,
    /// Use at most this many threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl PipelineFlags {
    /// The chosen passes, in this form and around what is `known` of launches.
    pub fn pipeline(&self, form: Form, known: Vec<Specialization>) -> Pipeline {
        let chosen = known.into_iter().fold(self.passes.pipeline(), |pipeline, known| known.around(pipeline));
        if self.verify_each { form.before(chosen).verify_each() } else { form.before(chosen) }
    }

    /// The pool of threads that `--jobs` asks for. If they cannot be started, rayon makes its own when one is needed.
    pub fn threads(&self) -> Option<ThreadPoolBuilder> {
        self.jobs.map(|jobs| ThreadPoolBuilder::new().num_threads(jobs.get().min(MOST_THREADS)))
    }
}

/// The form of the IR that the chosen passes start from. By default it is structured.
#[derive(clap::Args, Copy, Clone, Default)]
pub struct Form {
    /// Leave control flow as a graph of blocks
    #[arg(long)]
    no_structurize: bool,
}

impl Form {
    /// Puts the pass that makes this form before `chosen`.
    pub fn before(self, chosen: Pipeline) -> Pipeline {
        let first = (!self.no_structurize).then(|| "structurize".parse::<Pass>().expect("it is built in"));
        first.into_iter().chain(chosen).collect()
    }
}

pub(crate) struct Job {
    pub source: Source,
    pub pipeline: Pipeline,
    is_timed: bool,
    has_remarks: bool,
    /// How long each stage took.
    times: RefCell<Vec<(String, Duration)>>,
    printed_passes: Vec<String>,
    form: Form,
}

impl Job {
    /// Reads the module that has `kernels`, and sets up the threads.
    pub fn start(flags: &JobFlags, kernels: &[NamePattern], form: Form) -> Result<Self, Error> {
        Self::start_with(flags, |input| input.read(kernels), form, Vec::new())
    }

    /// As [`Job::start`], with another way to choose the module, and with what is `known` of launches.
    pub fn start_with(
        flags: &JobFlags,
        read: impl FnOnce(&Input) -> Result<Source, Error>,
        form: Form,
        known: Vec<Specialization>,
    ) -> Result<Self, Error> {
        let start = Instant::now();
        let source = read(&flags.input)?;
        let elapsed = start.elapsed();
        if let Some(threads) = flags.pipeline.threads() {
            let threads =
                if source.text().len() < LEAST_PARALLEL_BYTES { threads.num_threads(1) } else { threads };
            _ = threads.use_current_thread().build_global();
        }
        let job = Self::new(source, &flags.pipeline, flags.pipeline.pipeline(form, known), form);
        job.times.borrow_mut().push(("read".into(), elapsed));
        Ok(job)
    }

    pub fn new(source: Source, flags: &PipelineFlags, pipeline: Pipeline, form: Form) -> Self {
        Self {
            source,
            pipeline,
            is_timed: flags.time,
            has_remarks: flags.remarks,
            times: RefCell::default(),
            printed_passes: Vec::new(),
            form,
        }
    }

    /// Lowers, runs the passes and lifts a function at a time, so that no stage can be [watched](Job::is_watched).
    pub fn stream(&self, cx: Arc<Context>) -> Result<Transformed, Failure> {
        let result = crate::transform_ptx(cx, self.source.text(), &self.pipeline).in_source(&self.source)?;
        diagnostic::print_all(&self.source, result.warnings());
        Ok(result)
    }

    pub fn lift(&self, module: &Module) -> Result<String, Failure> {
        let text = self.measure("lift", || module.lift_to_ptx()).in_source(&self.source)?;
        diagnostic::print_all(&self.source, module.lost_debug_info().as_slice());
        Ok(text)
    }

    /// Lowers the whole module, and then runs each pass on all of it.
    pub fn run(&self) -> Result<Module, Failure> {
        let mut module = self.lower()?;
        self.run_passes(&self.pipeline, &mut module, &mut &*self).in_source(&self.source)?;
        Ok(module)
    }

    /// Prints the warnings that the passes add, and their remarks if asked to, even if one of them fails.
    fn run_passes(
        &self,
        pipeline: &Pipeline,
        module: &mut Module,
        observer: &mut impl Observer,
    ) -> Result<(), Error> {
        let printed = module.warnings().len();
        let outcome = pipeline.run_observed(module, observer);
        input::print_warnings(&self.source, module, printed);
        for remark in module.remarks().filter(|_| self.has_remarks) {
            diagnostic::print_all(&self.source, std::slice::from_ref(remark));
        }
        outcome.map(drop)
    }

    fn lower(&self) -> Result<Module, Failure> {
        self.measure("lower", || input::lower(&Arc::default(), &self.source))
    }
}
