//! `--time`

use std::cell::RefCell;
use std::time::{Duration, Instant};

use crate::Module;
use crate::cli::render::write_stderr;
use crate::ir::Changed;
use crate::passes::{Observer, Pass};

/// How long each stage took.
#[derive(Debug)]
pub struct Times {
    stages: RefCell<Vec<(String, Duration)>>,
    is_wanted: bool,
}

impl Times {
    pub fn new(is_wanted: bool) -> Self {
        Self { stages: RefCell::default(), is_wanted }
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    pub fn measure<T>(&self, stage: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.add(stage, start.elapsed());
        result
    }

    /// Prints them on standard error, if they are wanted.
    pub fn report(&self) {
        let stages = self.stages.borrow();
        let total = ("total".to_owned(), stages.iter().map(|(_, elapsed)| *elapsed).sum());
        for (stage, elapsed) in stages.iter().chain([&total]).filter(|_| self.is_wanted) {
            write_stderr(&format!("{:>10.3} ms  {stage}\n", elapsed.as_secs_f64() * 1e3));
        }
    }

    fn add(&self, stage: &str, elapsed: Duration) {
        self.stages.borrow_mut().push((stage.to_owned(), elapsed));
    }
}

impl Observer for &Times {
    fn after_pass(&mut self, pass: &Pass, _: &Module, _: Changed, elapsed: Duration) {
        self.add(pass.name(), elapsed);
    }

    fn after_verify(&mut self, elapsed: Duration) {
        self.add("verify", elapsed);
    }
}
