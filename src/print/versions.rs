//! The versions of a module that a pipeline goes through.

use std::sync::Arc;
use std::time::Duration;

use super::{Notes, Plan};
use crate::ir::Changed;
use crate::passes::{Observer, Pass};
use crate::{Error, Module};

/// Named snapshots of one module. As an [`Observer`], it keeps one after each pass.
#[derive(Clone, Debug)]
pub struct Versions {
    /// A pass that did nothing shares the snapshot before it.
    snapshots: Vec<(String, Arc<Module>)>,
    failure: Notes,
}

impl Versions {
    /// Starts with a copy of `module`.
    pub fn new(name: impl Into<String>, module: &Module) -> Self {
        Self { snapshots: vec![(name.into(), Arc::new(module.clone()))], failure: Notes::default() }
    }

    /// Adds a copy of `module`.
    pub fn keep(&mut self, name: impl Into<String>, module: &Module) {
        self.snapshots.push((name.into(), Arc::new(module.clone())));
    }

    /// Ends with `module` as a failed pipeline left it, and with the error in its place.
    pub fn keep_failure(&mut self, module: &Module, error: &Error) {
        self.keep("at the error", module);
        error.diagnostics().iter().for_each(|diagnostic| self.failure.add_diagnostic(diagnostic.clone()));
    }

    /// The version that it started with.
    pub fn first(&self) -> &Module {
        &self.snapshots[0].1
    }

    /// A plan with a column for each version.
    pub fn plan(&self) -> Plan<'_> {
        Plan::for_versions(self.snapshots.iter().map(|(name, module)| (name, &**module)))
            .with_notes(&self.failure)
    }
}

impl Observer for Versions {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, _: Duration) {
        let note_count = |module: &Module| -> usize {
            module.funcs().filter_map(|(_, def)| def.body()).map(|body| body.notes().len()).sum()
        };
        match self.snapshots.last() {
            Some((_, last)) if changed == Changed::No && note_count(last) == note_count(module) => {
                self.snapshots.push((pass.name().into(), Arc::clone(last)));
            }
            _ => self.keep(pass.name(), module),
        }
    }
}
