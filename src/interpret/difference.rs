//! How the outcome of a run differs from what it should be.

use std::{fmt, iter};

use rustc_hash::{FxHashMap, FxHashSet};

use super::outcome::Variable;
use super::{Finding, FindingKind, Outcome, RunError};
use crate::Error;
use crate::launch::{Budget, Buffer, Compare, Launch, Scalar};

/// One way in which a run went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Difference {
    /// A buffer or a variable holds something else.
    #[non_exhaustive]
    Element {
        /// Its name.
        buffer: String,
        /// The first element that differs.
        index: usize,
        /// What that is.
        got: Scalar,
        /// What it should be.
        want: Scalar,
        /// How many elements differ.
        count: usize,
    },
    /// The other run wrote to a variable that this run's module does not define.
    #[non_exhaustive]
    Missing {
        /// Its name.
        variable: String,
    },
    /// A thread printed something else. Neither text is given if they come after those that the runs kept.
    #[non_exhaustive]
    Printed {
        /// The first text that differs; `None` if there is no more.
        got: Option<String>,
        /// What it should be.
        want: Option<String>,
    },
    /// The sanitizer found something of a kind that it did not find in the other run.
    Finding(Box<Finding>),
    /// The run gave no result.
    Failure(RunError),
}

impl Outcome {
    /// Holds the buffers against what the launch that was run expects of them.
    ///
    /// If it expects anything, the buffers of which it says nothing have to be as they were.
    ///
    /// # Errors
    /// If a file cannot be read, or has the wrong size.
    pub fn differences_from_expected(&self, launch: &Launch) -> Result<Vec<Difference>, Error> {
        launch.check()?;
        launch.check_files()?;
        let mut differences = Vec::new();
        if launch.has_expectations() {
            let addresses =
                launch.buffers().iter().map(Buffer::name).zip(self.addresses.iter().copied()).collect();
            let pairs = launch.buffers().iter().zip(self.buffers());
            for (buffer, (_, got)) in pairs.filter(|(buffer, _)| buffer.compare() != Compare::Ignore) {
                let mut want =
                    buffer.load(buffer.expected().unwrap_or(buffer.initial()), &mut Budget::default())?;
                if buffer.expected().is_none() {
                    buffer.store_pointers(&mut want, &addresses, self.pointer_bytes);
                }
                let compare = buffer.expected().map_or(Compare::Exact, |_| buffer.compare());
                differences.extend(first_difference(buffer, compare, got, &want));
            }
        }
        Ok(differences)
    }

    /// Holds it against another run of the same launch: the findings if both runs were sanitized, then each buffer by its
    /// own rule, then the variables that both modules define and either kernel wrote to, then those that `reference` wrote
    /// to and this one lacks, then what each thread printed.
    pub fn differences_from(&self, reference: &Self) -> Vec<Difference> {
        let buffers = self.buffers().zip(reference.buffers());
        let in_buffers = buffers
            .filter_map(|((buffer, got), (_, want))| first_difference(buffer, buffer.compare(), got, want));
        let theirs: FxHashMap<_, _> =
            reference.variables.iter().map(|variable| (variable.shape.name(), variable)).collect();
        let in_variables =
            self.variables.iter().filter_map(|got| variable_difference(got, theirs.get(got.shape.name())?));
        let ours: FxHashSet<_> = self.variables.iter().map(|variable| variable.shape.name()).collect();
        let lost = reference.written_variables().filter(|(shape, _)| !ours.contains(shape.name()));
        let lost = lost.map(|(shape, _)| Difference::Missing { variable: shape.name().to_owned() });
        let in_text = self.transcript.difference_from(&reference.transcript);
        let is_new = |found: &&Finding| {
            found.kind != FindingKind::EqualWrites
                && reference
                    .findings
                    .as_ref()
                    .is_some_and(|known| known.iter().all(|it| it.kind != found.kind))
        };
        let finding = self.findings().iter().find(is_new).map(|it| Difference::Finding(Box::new(it.clone())));
        finding.into_iter().chain(in_buffers).chain(in_variables).chain(lost).chain(in_text).collect()
    }
}

/// A variable that one kernel cannot reach holds there what it started as in the other run.
fn variable_difference(got: &Variable, want: &Variable) -> Option<Difference> {
    let written = [want, got].into_iter().find(|variable| variable.is_written)?;
    let [got, want] = [got, want].map(|variable| variable.bytes.as_deref().unwrap_or(&written.initial));
    first_difference(&written.shape, Compare::Exact, got, want)
}

/// The shorter of the two goes on with zeros.
fn first_difference(buffer: &Buffer, compare: Compare, got: &[u8], want: &[u8]) -> Option<Difference> {
    if got == want || compare == Compare::Ignore {
        return None;
    }
    let (ty, size_bytes) = (buffer.ty(), got.len().max(want.len()));
    let padded = |bytes| ty.elements(bytes).chain(iter::repeat(Scalar::from_bits(ty, 0)));
    let pairs = padded(got).zip(padded(want)).take(size_bytes / ty.size_bytes());
    let mut wrong = pairs.enumerate().filter(|&(_, (got, want))| !compare.accepts(got, want));
    let (index, (got, want)) = wrong.next()?;
    Some(Difference::Element { buffer: buffer.name().to_owned(), index, got, want, count: 1 + wrong.count() })
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Element { buffer, index, got, want, count } => {
                let show = |number: &Scalar| format!("{number} ({:#x})", number.bits());
                write!(f, "`{buffer}[{index}]` is {}, not {}", show(got), show(want))?;
                match count - 1 {
                    0 => Ok(()),
                    1 => write!(f, "; 1 more element differs"),
                    more => write!(f, "; {more} more elements differ"),
                }
            }
            Self::Missing { variable } => {
                write!(f, "there is no variable `{variable}`, which should be written to")
            }
            Self::Printed { got: None, want: None } => {
                f.write_str("a thread prints something else, after the text that was kept")
            }
            Self::Printed { got, want } => {
                let show = |text: &Option<String>| {
                    text.as_ref().map_or("nothing".into(), |text| format!("{text:?}"))
                };
                write!(f, "a thread prints {}, not {}", show(got), show(want))
            }
            Self::Finding(finding) => write!(f, "there is a new {finding}"),
            Self::Failure(failure) => failure.fmt(f),
        }
    }
}
