//! Why a run ends early.

use std::fmt;

use super::Finding;
use super::word::Origin;
use crate::ir::{Func, Node};
use crate::launch::Exhausted;
use crate::{Diagnostic, Error};

/// Why a run gave no result. It converts into an [`Error`], so that `?` works.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunError {
    /// No thread has started: the module is not valid, or the launch cannot be loaded or does not fit it.
    Launch(Error),
    /// A thread could not go on.
    Fault(Fault),
}

/// What a thread did wrong, or what the interpreter cannot do for it.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access lies outside every allocation of the state spaces that it may use, or writes to a read-only one.
    OutOfBounds,
    /// An address is no multiple of the size of the access.
    Misaligned,
    /// An undefined value decides an address, a branch, or what global memory holds.
    Undefined,
    /// An operand has a value for which PTX promises nothing, such as a callee that is no function.
    BadOperand,
    /// Threads wait, or spin, for what no thread will do.
    Deadlock,
    /// The run has taken too many steps.
    StepLimit,
    /// A stack, the pending copies, the printed text or the whole launch is past its limit, or too much for the host.
    OutOfMemory,
    /// The thread ran `trap`, failed an `assert`, or got to code that is marked as unreachable.
    Trap,
    /// The interpreter does not model the instruction, or the module lacks the callee or the variable.
    Unsupported,
    /// The lanes of a warp part where `.uni`, `.aligned` or the instruction itself promises that they do not.
    Divergence,
    /// The [printer](super::Interpreter::with_printer) has ended the run.
    Stopped,
}

/// A thread that cannot go on, and the node at which it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub(super) kind: FaultKind,
    pub(super) func: Func,
    pub(super) node: Option<Node>,
    pub(super) block: [u32; 3],
    pub(super) thread: [u32; 3],
    pub(super) diagnostic: Diagnostic,
    pub(super) aftermath: Box<Aftermath>,
}

/// What a run had to show before it faulted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Aftermath {
    pub printed: String,
    pub findings: Vec<Finding>,
}

impl Fault {
    /// What went wrong.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The function that the thread is in.
    pub fn func(&self) -> Func {
        self.func
    }

    /// The node that it stands at; `None` before the first node of the function, or after the last.
    pub fn node(&self) -> Option<Node> {
        self.node
    }

    /// Its `%ctaid`.
    pub fn block(&self) -> [u32; 3] {
        self.block
    }

    /// Its `%tid`.
    pub fn thread(&self) -> [u32; 3] {
        self.thread
    }

    /// The whole story, which points at the instruction and at the calls that led to it in the PTX text.
    pub fn diagnostic(&self) -> &Diagnostic {
        &self.diagnostic
    }

    /// What the kernel had printed until then, as [`Outcome::printed`](super::Outcome::printed) gives it.
    pub fn printed(&self) -> &str {
        &self.aftermath.printed
    }

    /// What the [sanitizer](super::Interpreter::sanitize) had found until then, which may be the cause.
    pub fn findings(&self) -> &[Finding] {
        &self.aftermath.findings
    }
}

/// A fault that does not know its place yet.
#[derive(Debug)]
pub(super) struct Problem {
    pub kind: FaultKind,
    pub lane: usize,
    /// What follows the name of the instruction in a sentence.
    pub predicate: String,
    /// Where the undefined bits came from.
    pub origin: Option<Origin>,
}

impl Exhausted {
    #[cold]
    pub(super) fn in_lane(self, lane: usize) -> Box<Problem> {
        FaultKind::OutOfMemory.in_lane(lane, format!("cannot go on, since the launch {self}"))
    }
}

pub(super) type Attempt<T = ()> = Result<T, Box<Problem>>;

impl FaultKind {
    #[cold]
    pub(super) fn in_lane(self, lane: usize, predicate: impl Into<String>) -> Box<Problem> {
        Box::new(Problem { kind: self, lane, predicate: predicate.into(), origin: None })
    }
}

/// An operand, or a field of one, that has a value for which PTX promises nothing.
pub(super) fn require(holds: bool, lane: usize, complaint: impl FnOnce() -> String) -> Attempt {
    if holds { Ok(()) } else { Err(FaultKind::BadOperand.in_lane(lane, complaint())) }
}

/// A mode that only shows at run time.
pub(super) fn not_modelled(lane: usize, what: &str) -> Box<Problem> {
    FaultKind::Unsupported.in_lane(lane, format!("uses {what}, which the interpreter does not model"))
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfBounds => "out of bounds",
            Self::Misaligned => "misaligned address",
            Self::Undefined => "undefined value",
            Self::BadOperand => "bad operand",
            Self::Deadlock => "deadlock",
            Self::StepLimit => "step limit",
            Self::OutOfMemory => "out of memory",
            Self::Trap => "trap",
            Self::Unsupported => "not modelled",
            Self::Divergence => "divergence",
            Self::Stopped => "stopped",
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.diagnostic().message())?;
        self.diagnostic().help().map_or(Ok(()), |help| write!(f, " ({help})"))
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch(error) => error.fmt(f),
            Self::Fault(fault) => fault.fmt(f),
        }
    }
}

impl std::error::Error for RunError {}

impl From<Error> for RunError {
    fn from(error: Error) -> Self {
        Self::Launch(error)
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Launch(error) => error,
            RunError::Fault(fault) => fault.diagnostic.into(),
        }
    }
}
