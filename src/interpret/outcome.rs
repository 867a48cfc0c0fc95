//! What a run leaves behind.

use super::Finding;
use super::transcript::Transcript;
use crate::Context;
use crate::ir::VarDef;
use crate::launch::{Buffer, DataType, Launch};

/// Global memory after a run, and what it printed.
///
/// Buffers and variables are little-endian bytes. [`DataType::elements`] gives the numbers in them.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub(super) buffers: Vec<(Buffer, Vec<u8>)>,
    pub(super) variables: Vec<Variable>,
    pub(super) transcript: Transcript,
    pub(super) instruction_count: u64,
    pub(super) step_count: u64,
    /// `None` if the run was not sanitized.
    pub(super) findings: Option<Vec<Finding>>,
    /// Where each buffer started.
    pub(super) addresses: Vec<u64>,
    pub(super) pointer_bytes: u64,
}

/// A `.global` variable that the module defines.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Variable {
    pub shape: Buffer,
    /// What it started as, without the zeros at its end.
    pub initial: Vec<u8>,
    /// What it ended as; `None` if the kernel cannot reach it.
    pub bytes: Option<Vec<u8>>,
    pub is_written: bool,
}

impl Variable {
    /// As it is before the run. `bytes` are empty if the kernel cannot reach it.
    pub fn new(cx: &Context, def: &VarDef, launch: &Launch, bytes: &[u8]) -> Self {
        let ty = DataType::holding(def.ty().element.data().map(|ty| ty.scalar()));
        let shape = Buffer::zeroed(&cx[def.name()], ty, (bytes.len() / ty.size_bytes()) as u64);
        let is_set =
            def.initializer().is_some() || launch.variables.iter().any(|it| it.name() == shape.name());
        let last = is_set.then(|| bytes.iter().rposition(|&byte| byte != 0)).flatten();
        let initial = bytes[..last.map_or(0, |last| (last + 1).next_multiple_of(ty.size_bytes()))].to_vec();
        Self { shape, initial, bytes: None, is_written: false }
    }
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
        self.variables.iter().find(|variable| variable.shape.name() == name)?.bytes.as_deref()
    }

    /// The module-level variables that the kernel wrote to: a buffer of the same name and shape, and the bytes.
    pub fn written_variables(&self) -> impl Iterator<Item = (&Buffer, &[u8])> {
        self.variables
            .iter()
            .filter(|variable| variable.is_written)
            .filter_map(|variable| Some((&variable.shape, variable.bytes.as_deref()?)))
    }

    /// What the threads printed, in the order in which they ran. If the run had a
    /// [printer](super::Interpreter::with_printer), only the first few megabytes.
    pub fn printed(&self) -> String {
        self.transcript.text()
    }

    /// What the [sanitizer](super::Interpreter::sanitize) found, in the order of the run.
    pub fn findings(&self) -> &[Finding] {
        self.findings.as_deref().unwrap_or_default()
    }

    /// How many instructions, calls, tests and exits all threads ran together. A guard counts as a test.
    pub fn instruction_count(&self) -> u64 {
        self.instruction_count
    }

    /// The same, but counting once what the lanes of a warp ran together, and also each warp's start and each jump back.
    pub fn step_count(&self) -> u64 {
        self.step_count
    }
}
