//! Observers that print or keep the versions of a module while the passes run.

use std::time::Duration;

use super::Job;
use crate::cli::failure::Failure;
use crate::cli::render::write_stderr;
use crate::ir::Changed;
use crate::passes::{Observer, Pass, Pipeline};
use crate::print::{Plan, Versions};
use crate::{Error, Module};

/// What `--print-after` takes for every pass.
const ALL: &str = "all";
const FIRST_VERSION: &str = "input";

/// `--print-after`
#[derive(Debug, Default)]
pub struct PrintAfter(Vec<String>);

impl PrintAfter {
    pub fn new(names: Vec<String>, pipeline: &Pipeline) -> Result<Self, Failure> {
        let unaliased = |name: String| name.parse::<Pass>().map_or(name, |pass| pass.name().to_owned());
        let names: Vec<_> = names.into_iter().map(unaliased).collect();
        let known: indexmap::IndexSet<_> =
            [ALL].into_iter().chain(pipeline.passes().iter().map(Pass::name)).collect();
        if let Some(name) = names.iter().find(|name| !known.contains(name.as_str())) {
            let known = Vec::from_iter(known).join(", ");
            return Err(Failure::Usage(format!(
                "no pass `{name}` is to run; `--print-after` can take {known}"
            )));
        }
        Ok(Self(names))
    }
}

impl Observer for &PrintAfter {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, _: Duration) {
        let (name, takes) = (pass.name(), |wanted| self.0.iter().any(|name| name == wanted));
        let text = match changed {
            _ if !takes(name) && !takes(ALL) => return,
            Changed::No if !takes(name) => format!("// ==== after {name}: no change\n"),
            _ => format!("// ==== after {name}\n{}\n", Plan::for_module(module).pretty_print().colored()),
        };
        write_stderr(&text);
    }
}

/// Keeps versions. If it has none yet, the first is the result of the first pass.
struct Keeper(Option<Versions>);

impl Observer for Keeper {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, elapsed: Duration) {
        match &mut self.0 {
            Some(versions) => versions.after_pass(pass, module, changed, elapsed),
            None => self.0 = Some(Versions::new(FIRST_VERSION, module)),
        }
    }
}

/// What the passes did, up to the one that failed.
pub struct History {
    /// The last version.
    pub module: Module,
    pub versions: Versions,
    pub outcome: Result<Changed, Error>,
}

impl History {
    /// Fails only if the input cannot be lowered.
    pub fn of(job: &Job) -> Result<Self, Failure> {
        let mut module = job.lower()?;
        let first = |module: &Module| Versions::new(FIRST_VERSION, module);
        let mut keeper = Keeper(job.form.no_structurize.then(|| first(&module)));
        // A page shows the pass that breaks the module.
        let has_chosen_passes = job.pipeline.passes().len() > usize::from(!job.form.no_structurize);
        let pipeline =
            if has_chosen_passes { job.pipeline.clone().verify_each() } else { job.pipeline.clone() };
        let outcome = pipeline
            .run_observed(&mut module, &mut (&mut keeper, &mut (&mut &job.print_after, &mut &job.times)));
        let mut versions = keeper.0.unwrap_or_else(|| first(&module));
        if let Err(error) = &outcome {
            versions.keep_failure(&module, error);
        }
        Ok(Self { module, versions, outcome })
    }
}
