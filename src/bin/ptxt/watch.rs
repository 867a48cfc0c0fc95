//! Runs the passes while printing or keeping the module's versions.

use std::io::Write;
use std::time::Duration;

use ptxt::ir::Changed;
use ptxt::passes::{Observer, Pass, Pipeline};
use ptxt::print::{Plan, Versions};
use ptxt::{Error, Module, Source};

use crate::report::Failure;
use crate::transform::{Times, Transform};

/// What `--print-after` takes for every pass.
const ALL: &str = "all";
const FIRST_VERSION: &str = "input";

pub struct Watch<'a> {
    transform: &'a Transform,
    pipeline: Pipeline,
    print_after: &'a [String],
    keeps_versions: bool,
    versions: Option<Versions>,
}

impl<'a> Watch<'a> {
    pub fn new(
        transform: &'a Transform,
        print_after: &'a [String],
        keeps_versions: bool,
    ) -> Result<Self, Failure> {
        let pipeline = transform.pipeline();
        let names: indexmap::IndexSet<_> =
            [ALL].into_iter().chain(pipeline.passes().iter().map(Pass::name)).collect();
        if let Some(name) = print_after.iter().find(|name| !names.contains(name.as_str())) {
            let names = Vec::from_iter(names).join(", ");
            return Err(Failure::Usage(format!(
                "no pass `{name}` is to run; `--print-after` can take {names}"
            )));
        }
        // A page shows the pass that breaks the module.
        let verifies =
            keeps_versions && pipeline.passes().len() > usize::from(transform.structurizes_first());
        let pipeline = if verifies { pipeline.verify_each() } else { pipeline };
        Ok(Self { transform, pipeline, print_after, keeps_versions, versions: None })
    }

    /// Gives the module even if a pass failed, with the error beside it.
    pub fn run(
        &mut self,
        source: &Source,
        times: &mut Times,
    ) -> Result<(Module, Result<Changed, Error>), Failure> {
        let mut module = self.transform.lower(source, times)?;
        if !self.transform.structurizes_first() {
            self.start(&module);
        }
        let outcome = self.pipeline.clone().run_observed(&mut module, &mut (&mut *self, times));
        self.start(&module);
        if let (Some(versions), Err(error)) = (&mut self.versions, &outcome) {
            versions.keep_failure(&module, error);
        }
        Ok((module, outcome))
    }

    pub fn versions(&self) -> &Versions {
        self.versions.as_ref().expect("a run that keeps versions has ended")
    }

    fn start(&mut self, module: &Module) {
        if self.keeps_versions && self.versions.is_none() {
            self.versions = Some(Versions::new(FIRST_VERSION, module));
        }
    }
}

impl Observer for Watch<'_> {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, elapsed: Duration) {
        let is_named = self.print_after.iter().any(|name| name == pass.name());
        if is_named || self.print_after.iter().any(|name| name == ALL) {
            let text = match changed {
                Changed::No if !is_named => format!("// ==== after {}: no change\n", pass.name()),
                _ => format!(
                    "// ==== after {}\n{}\n",
                    pass.name(),
                    Plan::for_module(module).pretty_print().colored()
                ),
            };
            // With standard error gone, there is nobody left to tell.
            _ = anstream::stderr().write_all(text.as_bytes());
        }
        match &mut self.versions {
            Some(versions) => versions.after_pass(pass, module, changed, elapsed),
            None => self.start(module),
        }
    }
}
