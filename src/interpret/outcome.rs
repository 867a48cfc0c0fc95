//! What a run leaves behind, and how that differs from what it should be.

use std::fmt;

use rustc_hash::FxHashMap;

use super::RunError;
use crate::Error;
use crate::ir::VarType;
use crate::launch::{Buffer, Compare, DataType, Launch, Scalar};

/// Global memory after a run, and what it printed.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub(super) buffers: Vec<(Buffer, Vec<u8>)>,
    pub(super) variables: Vec<Variable>,
    /// The text of each `printf` in the order of the run, after the numbers of its block and its thread.
    pub(super) printed: Vec<((u64, usize), String)>,
    pub(super) instruction_count: u64,
    pub(super) step_count: u64,
}

/// A module-level `.global` variable.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Variable {
    shape: Buffer,
    bytes: Vec<u8>,
    is_written: bool,
}

impl Variable {
    pub fn new(name: &str, ty: &VarType, bytes: Vec<u8>, is_written: bool) -> Self {
        let spelling = ty.element.data().map(|ty| ty.scalar().name()[1..].replace('b', "u"));
        let ty = spelling.and_then(|spelling| spelling.parse().ok()).unwrap_or(DataType::U8);
        Self { shape: Buffer::zeroed(name, ty, (bytes.len() / ty.size_bytes()) as u64), bytes, is_written }
    }
}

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
    /// A thread printed something else.
    #[non_exhaustive]
    Printed {
        /// The first text that differs; `None` if there is no more.
        got: Option<String>,
        /// What it should be.
        want: Option<String>,
    },
    /// The run gave no result.
    Failure(RunError),
}

impl Outcome {
    /// The bytes of the launch's buffer with this name.
    pub fn buffer(&self, name: &str) -> Option<&[u8]> {
        self.buffers.iter().find(|(known, _)| known.name() == name).map(|(_, bytes)| &bytes[..])
    }

    /// Each buffer, in the order of the launch: one of the same name and shape, and the bytes.
    pub fn buffers(&self) -> impl ExactSizeIterator<Item = (&Buffer, &[u8])> {
        self.buffers.iter().map(|(shape, bytes)| (shape, &bytes[..]))
    }

    /// The bytes of the module-level `.global` variable with this name, if the kernel can reach it.
    pub fn variable(&self, name: &str) -> Option<&[u8]> {
        self.variables
            .iter()
            .find(|variable| variable.shape.name() == name)
            .map(|variable| &variable.bytes[..])
    }

    /// The module-level variables that the kernel wrote to: a buffer of the same name and shape, and the bytes.
    pub fn written_variables(&self) -> impl Iterator<Item = (&Buffer, &[u8])> {
        self.variables
            .iter()
            .filter(|variable| variable.is_written)
            .map(|variable| (&variable.shape, &variable.bytes[..]))
    }

    /// What the threads printed, in the order in which they ran.
    pub fn printed(&self) -> String {
        self.printed.iter().map(|(_, text)| text.as_str()).collect()
    }

    /// How many instructions, calls, tests and exits all threads ran together. A guard counts as a test.
    pub fn instruction_count(&self) -> u64 {
        self.instruction_count
    }

    /// The same, but counting once what the lanes of a warp ran together, and also each warp's start and each jump back.
    pub fn step_count(&self) -> u64 {
        self.step_count
    }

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
            for (buffer, (_, got)) in launch.buffers().iter().zip(self.buffers()) {
                let want = buffer.load(buffer.expected().unwrap_or(buffer.initial()))?;
                let compare = buffer.expected().map_or(Compare::Exact, |_| buffer.compare());
                differences.extend(first_difference(buffer, compare, got, &want));
            }
        }
        Ok(differences)
    }

    /// Holds it against another run of the same launch: each buffer by its own rule, then the variables that both
    /// kernels can reach and either wrote to, then what each thread printed.
    pub fn differences_from(&self, reference: &Self) -> Vec<Difference> {
        let buffers =
            self.buffers().zip(reference.buffers()).map(|((buffer, got), (_, want))| (buffer, (got, want)));
        let in_buffers =
            buffers.filter_map(|(buffer, (got, want))| first_difference(buffer, buffer.compare(), got, want));
        let theirs: FxHashMap<_, _> =
            reference.variables.iter().map(|variable| (variable.shape.name(), variable)).collect();
        let in_variables = self.variables.iter().filter_map(|got| {
            let want = theirs.get(got.shape.name()).filter(|want| got.is_written || want.is_written)?;
            first_difference(&want.shape, Compare::Exact, &got.bytes, &want.bytes)
        });
        let (got, want) = (self.printed_by_thread(), reference.printed_by_thread());
        let in_text =
            (0..got.len().max(want.len())).find(|&index| got.get(index) != want.get(index)).map(|index| {
                let text = |list: &[&(_, String)]| list.get(index).map(|(_, text)| text.clone());
                Difference::Printed { got: text(&got), want: text(&want) }
            });
        in_buffers.chain(in_variables).chain(in_text).collect()
    }

    fn printed_by_thread(&self) -> Vec<&((u64, usize), String)> {
        let mut printed: Vec<_> = self.printed.iter().collect();
        printed.sort_by_key(|(thread, _)| thread);
        printed
    }
}

fn first_difference(buffer: &Buffer, compare: Compare, got: &[u8], want: &[u8]) -> Option<Difference> {
    if got == want {
        return None;
    }
    let pairs = buffer.ty().elements(got).zip(buffer.ty().elements(want));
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
            Self::Printed { got, want } => {
                let show = |text: &Option<String>| {
                    text.as_ref().map_or("nothing".into(), |text| format!("{text:?}"))
                };
                write!(f, "a thread prints {}, not {}", show(got), show(want))
            }
            Self::Failure(failure) => failure.fmt(f),
        }
    }
}
