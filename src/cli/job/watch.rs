//! What a job reports while it runs: `--time` and `--print-after`.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::Job;
use crate::Module;
use crate::cli::failure::Failure;
use crate::cli::render::write_stderr;
use crate::ir::Changed;
use crate::passes::{Observer, Pass};
use crate::print::Plan;

/// What `--print-after` takes for every pass.
const ALL: &str = "all";

impl Job {
    /// Has the IR printed after the passes with these names or aliases.
    pub fn print_after(&mut self, names: &[String]) -> Result<(), Failure> {
        let known = || [ALL].into_iter().chain(self.pipeline.passes().iter().map(Pass::name)).unique();
        for name in names {
            let name = name.parse::<Pass>().map_or(name.clone(), |pass| pass.name().to_owned());
            if !known().contains(name.as_str()) {
                let message =
                    format!("no pass `{name}` is to run; `--print-after` can take {}", known().join(", "));
                return Err(Failure::Usage(message));
            }
            self.printed_passes.push(name);
        }
        Ok(())
    }

    /// Stages can be timed, shown or remarked on only if each does the whole module at once.
    pub fn is_watched(&self) -> bool {
        self.is_timed || self.has_remarks || !self.printed_passes.is_empty()
    }

    pub fn measure<T>(&self, stage: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.times.borrow_mut().push((stage.into(), start.elapsed()));
        result
    }

    /// Prints them on standard error, if they are wanted.
    pub fn report_times(&self) {
        let stages = self.times.borrow();
        let total = ("total".to_owned(), stages.iter().map(|(_, elapsed)| *elapsed).sum());
        for (stage, elapsed) in stages.iter().chain([&total]).filter(|_| self.is_timed) {
            write_stderr(&format!("{:>10.3} ms  {stage}\n", elapsed.as_secs_f64() * 1e3));
        }
    }
}

impl Observer for &Job {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, elapsed: Duration) {
        let (name, takes) = (pass.name(), |wanted| self.printed_passes.iter().any(|name| name == wanted));
        self.times.borrow_mut().push((name.into(), elapsed));
        let text = match changed {
            _ if !takes(name) && !takes(ALL) => return,
            Changed::No if !takes(name) => format!("// ==== after {name}: no change\n"),
            _ => format!("// ==== after {name}\n{}\n", Plan::for_module(module).pretty_print().colored()),
        };
        write_stderr(&text);
    }

    fn after_verify(&mut self, elapsed: Duration) {
        self.times.borrow_mut().push(("verify".into(), elapsed));
    }
}
