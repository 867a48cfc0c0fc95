//! Lets one pipeline serve many modules, of which only some have the names that its passes ask for.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::pass::Run;
use super::{Pass, Pipeline};
use crate::Diagnostic;
use crate::ir::Changed;

/// Which passes of a [pipeline for many modules](Pipeline::skipping_unmatched) have never found their names.
#[derive(Debug, Default)]
pub struct Unmatched(Vec<Arc<Record>>);

#[derive(Debug, Default)]
struct Record {
    first_miss: OnceLock<Diagnostic>,
    has_matched: AtomicBool,
}

impl Pipeline {
    /// Makes a pass on the whole module do nothing, and not fail, if a [pattern](crate::ir::NamePattern) that it looks
    /// for matches nothing there. It has to look before it changes anything, as the built-in ones do.
    pub fn skipping_unmatched(mut self) -> (Self, Unmatched) {
        let mut unmatched = Unmatched::default();
        self.passes.iter_mut().for_each(|pass| unmatched.watch(pass));
        (self, unmatched)
    }
}

impl Unmatched {
    /// A warning for each pattern that was looked for in some modules, and found in none.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let missed = self.0.iter().filter(|record| !record.has_matched.load(Ordering::Relaxed));
        let errors = missed.filter_map(|record| record.first_miss.get()).unique_by(|error| error.message());
        errors
            .map(|error| Diagnostic::warning(error.kind(), format!("in every module, {}", error.message())))
            .collect()
    }

    fn watch(&mut self, pass: &mut Pass) {
        let Run::OnModule(run) = pass.run.clone() else { return };
        let record = Arc::<Record>::default();
        self.0.push(record.clone());
        pass.run = Run::OnModule(Arc::new(move |module, options| match run(module, options) {
            Err(error) if error.diagnostics()[0].is_no_match() => {
                record.first_miss.get_or_init(|| error.diagnostics()[0].clone());
                Ok(Changed::No)
            }
            outcome => {
                record.has_matched.store(true, Ordering::Relaxed);
                outcome
            }
        }));
    }
}
