//! What `opt`, `print`, `view` and `analyze` share: reading one file, lowering it and running passes over it.

pub mod page;
mod watch;

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cli::failure::{Failure, InSource};
use crate::cli::flags::PassChoice;
use crate::cli::flags::input::{self, Input};
use crate::cli::render::diagnostic;
use crate::ir::NamePattern;
use crate::passes::{Observer, Pass, Pipeline, Specialization};
use crate::{Error, Module, Source};

/// More threads than this would only cost memory.
const MOST_THREADS: usize = 256;

/// A smaller input is done with sooner than threads are started.
const LEAST_PARALLEL_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct JobFlags {
    #[command(flatten)]
    input: Input,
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
    pub is_timed: bool,
    pub has_remarks: bool,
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
        let times = RefCell::new(vec![("read".into(), start.elapsed())]);
        if let Some(jobs) = flags.jobs {
            let count =
                if source.text().len() < LEAST_PARALLEL_BYTES { 1 } else { jobs.get().min(MOST_THREADS) };
            // If the threads cannot be started, rayon makes a pool of its own when one is needed.
            _ = rayon::ThreadPoolBuilder::new().num_threads(count).use_current_thread().build_global();
        }
        let chosen =
            known.into_iter().fold(flags.passes.pipeline(), |pipeline, known| known.around(pipeline));
        let pipeline = form.before(chosen);
        let pipeline = if flags.verify_each { pipeline.verify_each() } else { pipeline };
        Ok(Self {
            source,
            pipeline,
            is_timed: flags.time,
            has_remarks: flags.remarks,
            times,
            printed_passes: Vec::new(),
            form,
        })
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
