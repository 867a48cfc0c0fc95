//! What `opt`, `print` and `view` share: lowering a file and running passes over it.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ptxt::ir::Changed;
use ptxt::passes::{self, Observer, Pass, Pipeline};
use ptxt::{Context, Module, Source};

use crate::files::{self, Input};
use crate::report::{self, Failure};

/// More threads than this would only cost memory.
const MOST_JOBS: usize = 256;

#[derive(clap::Args)]
pub struct Transform {
    #[command(flatten)]
    input: Input,
    /// Run the default optimisations, before any other passes
    #[arg(short = 'O', long)]
    optimize: bool,
    /// Passes to run in order; `ptxt opt --list-passes` lists them
    #[arg(short, long, value_name = "PASS,..", value_delimiter = ',', value_parser = parse_pass)]
    passes: Vec<Pass>,
    /// Leave control flow as a graph of blocks
    #[arg(long)]
    no_structurize: bool,
    /// Verify the IR after lowering and after each pass
    #[arg(long)]
    verify_each: bool,
    /// Report how long each stage took, on standard error
    #[arg(long)]
    time: bool,
    /// How many threads to use [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[arg(skip)]
    pub specializations: Vec<passes::Specialization>,
}

pub fn parse_pass(name: &str) -> Result<Pass, String> {
    name.trim().parse().map_err(|error| report::flag_error(&error))
}

impl Transform {
    /// Sets up the threads, and reads the input.
    pub fn start(&self, times: &mut Times) -> Result<Source, Failure> {
        if let Some(jobs) = self.jobs {
            // If the threads cannot be started, rayon makes a pool of its own when one is needed.
            _ = rayon::ThreadPoolBuilder::new()
                .num_threads(jobs.get().min(MOST_JOBS))
                .use_current_thread()
                .build_global();
        }
        Ok(times.measure("read", || self.input.read())?)
    }

    pub fn pipeline(&self) -> Pipeline {
        let first = (!self.no_structurize).then(|| Pass::on_bodies("structurize", passes::structurize));
        let defaults = if self.optimize { Pipeline::optimizing() } else { Pipeline::new() };
        let chosen = defaults.passes().iter().chain(&self.passes).cloned().collect();
        let chosen =
            self.specializations.iter().cloned().fold(chosen, |pipeline, known| known.around(pipeline));
        let pipeline: Pipeline = first.into_iter().chain(chosen.passes().iter().cloned()).collect();
        if self.verify_each { pipeline.verify_each() } else { pipeline }
    }

    pub fn is_timed(&self) -> bool {
        self.time
    }

    pub fn structurizes_first(&self) -> bool {
        !self.no_structurize
    }

    pub fn lower(&self, source: &Source, times: &mut Times) -> Result<Module, Failure> {
        times.measure("lower", || files::lower(&Arc::new(Context::new()), source))
    }

    /// Lowers the whole module, and then runs each pass on all of it.
    pub fn run(&self, source: &Source, times: &mut Times) -> Result<Module, Failure> {
        let mut module = self.lower(source, times)?;
        self.pipeline().run_observed(&mut module, times).map_err(|error| report::failure(source, &error))?;
        Ok(module)
    }

    pub fn report(&self, times: &Times) {
        let total = ("total".to_owned(), times.0.iter().map(|(_, elapsed)| *elapsed).sum());
        for (stage, elapsed) in times.0.iter().chain([&total]).filter(|_| self.time) {
            anstream::eprintln!("{:>10.3} ms  {stage}", elapsed.as_secs_f64() * 1e3);
        }
    }
}

/// How long each stage took.
#[derive(Default)]
pub struct Times(Vec<(String, Duration)>);

impl Times {
    pub fn measure<T>(&mut self, stage: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.0.push((stage.to_owned(), start.elapsed()));
        result
    }
}

impl Observer for Times {
    fn after_pass(&mut self, pass: &Pass, _: &Module, _: Changed, elapsed: Duration) {
        self.0.push((pass.name().to_owned(), elapsed));
    }

    fn after_verify(&mut self, elapsed: Duration) {
        self.0.push(("verify".to_owned(), elapsed));
    }
}
