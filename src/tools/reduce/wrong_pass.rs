//! The test for shrinking a module that a pipeline gets wrong.

use std::sync::Arc;

use super::Verdict;
use crate::passes::Pipeline;
use crate::tools::{AutoTest, TestResult};
use crate::{Error, Module};

#[derive(Copy, Clone, PartialEq)]
enum Symptom {
    /// A pass fails, or leaves what cannot be verified or lifted.
    Failure,
    OtherResults,
}

/// A test for [`reduce`](super::reduce) that passes while `pipeline` goes wrong as it did on the first text: by failing, or
/// by changing the results of a kernel, as an [`AutoTest`] finds.
pub fn goes_wrong(pipeline: Pipeline) -> impl FnMut(&str) -> Result<Verdict, Error> {
    let mut sought = None;
    move |text| {
        let before = Module::lower_from_ptx(Arc::default(), text)?;
        let mut after = before.clone();
        let differs = |after: &Module| {
            let reports = AutoTest::new(&before).compare(after).unwrap_or_default();
            reports.iter().any(|report| matches!(report.result, TestResult::Different { .. }))
        };
        let found = match pipeline.run(&mut after).and_then(|_| after.lift_to_ptx()) {
            Err(_) => Some(Symptom::Failure),
            Ok(_) => (sought != Some(Symptom::Failure) && differs(&after)).then_some(Symptom::OtherResults),
        };
        sought = sought.or(found);
        Ok(match found {
            Some(_) => (found == sought).into(),
            None => Verdict::Fails("the passes neither fail nor change a result".into()),
        })
    }
}
