//! The versions of a module that a pipeline goes through.

use std::sync::Arc;
use std::time::Duration;

use super::Plan;
use crate::ir::Changed;
use crate::passes::{Observer, Pass};
use crate::{Diagnostic, Error, Module};

/// Named snapshots of one module. As an [`Observer`], it keeps one after each pass.
///
/// ```
/// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let mut versions = ptxt::print::Versions::new("lowered", &module);
/// "structurize".parse::<ptxt::passes::Pipeline>()?.run_observed(&mut module, &mut versions)?;
/// let text = versions.plan().pretty_print().to_string();
/// assert!(text.contains("// ==== lowered") && text.contains("// ==== structurize"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Versions {
    /// A pass that did nothing shares the snapshot before it.
    snapshots: Vec<(String, Arc<Module>)>,
    failure: Vec<Diagnostic>,
}

impl Versions {
    /// Starts with a copy of `module`.
    pub fn new(name: impl Into<String>, module: &Module) -> Self {
        Self { snapshots: vec![(name.into(), Arc::new(module.clone()))], failure: Vec::new() }
    }

    /// Adds a copy of `module`.
    pub fn keep(&mut self, name: impl Into<String>, module: &Module) {
        self.snapshots.push((name.into(), Arc::new(module.clone())));
    }

    /// Ends with `module` as a failed pipeline left it, and with the error in its place.
    pub fn keep_failure(&mut self, module: &Module, error: &Error) {
        self.keep("at the error", module);
        self.failure.extend_from_slice(error.diagnostics());
    }

    /// A plan that shows all the versions.
    pub fn plan(&self) -> Plan<'_> {
        Plan::for_versions(self.snapshots.iter().map(|(name, module)| (name, &**module)))
            .with_diagnostics(&self.failure)
    }
}

impl Observer for Versions {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, _: Duration) {
        // Attributes are no change to the module, but they are one to its print.
        let has_same_attrs = |last: &Module| {
            let mut bodies = last
                .funcs()
                .zip(module.funcs())
                .filter_map(|((_, old), (_, new))| old.body().zip(new.body()));
            bodies.all(|(old, new)| old.attrs == new.attrs)
        };
        match self.snapshots.last() {
            Some((_, last)) if changed == Changed::No && has_same_attrs(last) => {
                self.snapshots.push((pass.name().into(), Arc::clone(last)));
            }
            _ => self.keep(pass.name(), module),
        }
    }
}
