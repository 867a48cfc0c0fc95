//! Puts conflicts into words.

use std::fmt;

use indexmap::IndexMap;
use itertools::Itertools;

use super::clock::{Level, Stream};
use super::shadow::{Record, Violation};
use super::{Conflict, Reach, Sanitizer};
use crate::interpret::Allocation;
use crate::interpret::execute::{describe, is_polling_read, place_in, source_lines};
use crate::interpret::grid::{block_at, thread_at};
use crate::interpret::memory::{Memory, Role, Spot};
use crate::interpret::program::Program;
use crate::ir::{Func, Node};
use crate::{Diagnostic, DiagnosticKind, Span};

/// Two instructions whose accesses PTX's memory model does not allow, with the first place at which they met.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub kind: FindingKind,
    /// In the order of the run.
    pub accesses: [FindingAccess; 2],
    /// What they lie in.
    pub allocation: Allocation,
    /// The same in words, such as "the buffer `x`".
    pub variable: String,
    /// How far from the start of that. In tensor memory, a column has 512 bytes and a lane 4 of those.
    pub offset_bytes: u64,
    /// The synchronisation that is missing, in words.
    pub missing: String,
    /// How often the two instructions conflicted, counting each word of memory.
    pub count: u64,
    /// The whole story, which points at both instructions in the PTX text.
    pub diagnostic: Diagnostic,
}

/// What is wrong with the accesses of a [`Finding`].
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FindingKind {
    /// Nothing orders them.
    Race,
    /// The first is asynchronous, and no thread has waited for it.
    MissingWait,
    /// They are ordered, but in different proxies.
    MissingProxyFence,
    /// Their own scope, or that of a fence between them, leaves out the other thread.
    NarrowScope,
    /// One is atomic or volatile, and the other plain.
    MixedAtomic,
    /// Lanes of one warp exchange data through volatile accesses, as if they ran in step.
    Lockstep,
    /// One reads through the cache for data that the kernel does not write, and the other writes.
    NonCoherent,
    /// They are unordered writes of one value. Only [`sanitize_equal_writes`](crate::interpret::Interpreter::sanitize_equal_writes) reports these.
    EqualWrites,
}

impl FindingKind {
    /// Its name in messages, and with `-` for spaces in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Race => "data race",
            Self::MissingWait => "missing wait",
            Self::MissingProxyFence => "missing proxy fence",
            Self::NarrowScope => "narrow scope",
            Self::MixedAtomic => "mixed atomicity",
            Self::Lockstep => "assumed lockstep",
            Self::NonCoherent => "non-coherent load",
            Self::EqualWrites => "equal writes",
        }
    }
}

/// One end of a [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FindingAccess {
    /// The function that the instruction is in.
    pub func: Func,
    /// The instruction.
    pub node: Node,
    /// Its place in the PTX text.
    pub span: Option<Span>,
    /// Its opcode with all modifiers.
    pub opcode: String,
    /// Whether it writes. An atomic does.
    pub writes: bool,
    /// The thread's `%ctaid`.
    pub block: [u32; 3],
    /// Its `%tid`.
    pub thread: [u32; 3],
    /// The line that it was compiled from, and then each call that was inlined to get there.
    pub source: Vec<SourceLine>,
}

/// A place in the source that the PTX was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct SourceLine {
    /// The path, as `.file` gives it.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1, or 0 if it is not known.
    pub column: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Such as "written by thread (1, 0, 0) of block (0, 0, 0), at a.cu:3:5".
impl fmt::Display for FindingAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [thread, block] = [self.thread, self.block].map(|coordinates| coordinates.iter().join(", "));
        write!(
            f,
            "{} by thread ({thread}) of block ({block})",
            if self.writes { "written" } else { "read" }
        )?;
        let mut prefixes = [", at"].into_iter().chain(std::iter::repeat(", inlined at"));
        self.source.iter().zip(&mut prefixes).try_for_each(|(line, prefix)| write!(f, "{prefix} {line}"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.accesses;
        write!(f, "{}: {first}, and {second}; {}", self.diagnostic.message(), self.missing)
    }
}

impl Sanitizer {
    pub fn into_findings(self, program: &Program<'_>, memory: &Memory, reports_polls: bool) -> Vec<Finding> {
        let mut findings = IndexMap::<_, Finding>::new();
        for conflict in self.conflicts.values() {
            // A lane that polls for a value does not count on the others being in step.
            let polls =
                |access: &Record| !reports_polls && !access.writes() && is_polling_read(program, access.site);
            if conflict.violation == Violation::Lockstep && conflict.accesses.iter().any(polls) {
                continue;
            }
            let Some(finding) = self.finding(conflict, program, memory) else { continue };
            // An instruction may be several steps.
            let [one, other] = finding.accesses.each_ref().map(|access| (access.func, access.node));
            let key = if findings.contains_key(&[other, one]) { [other, one] } else { [one, other] };
            match findings.get_mut(&key) {
                Some(known) if known.kind != FindingKind::EqualWrites => known.count += finding.count,
                _ => _ = findings.insert(key, finding),
            }
        }
        findings.into_values().collect()
    }

    fn finding(&self, conflict: &Conflict, program: &Program<'_>, memory: &Memory) -> Option<Finding> {
        let [first, second] = conflict.accesses.map(|access| program.node_at(access.site));
        let (nodes, (allocation, offset_bytes)) =
            ([first?, second?], owner_of(conflict.spot, program, memory)?);
        let accesses = [0, 1].map(|index| {
            let (record, node, size) = (conflict.accesses[index], nodes[index], program.blocks_per_cluster());
            FindingAccess {
                func: program.place_of(record.site).0.func,
                node: node.handle(),
                span: node.span(),
                opcode: node.opcode(program.module.cx()).map_or("", |opcode| opcode.spelling()).to_owned(),
                writes: record.writes(),
                block: block_at(program, (record.block() / size).into(), (record.block() % size) as usize),
                thread: thread_at(
                    program.launch.block(),
                    record.warp as usize % 32,
                    record.lanes.trailing_zeros() as usize,
                ),
                source: source_lines(program.module, node).collect(),
            }
        });
        let ((kind, missing), [one, other]) =
            (self.diagnose(conflict), nodes.map(|node| describe(program.module, node)));
        let message =
            format!("{}: {one} and {other} at {}", kind.name(), place_in(program, allocation, offset_bytes));
        let mut diagnostic =
            Diagnostic::error(DiagnosticKind::Race, message).at_node(nodes[1]).with_help(&missing);
        if let Some(span) = accesses[1].span {
            diagnostic = diagnostic.at(span, format!("then {}", accesses[1]));
        }
        let narrow = conflict
            .narrow
            .filter(|_| kind == FindingKind::NarrowScope)
            .and_then(|site| program.node_at(site)?.span());
        for (span, text) in [
            (accesses[0].span, format!("first {}", accesses[0])),
            (narrow, "the scope of this leaves out the other block".into()),
        ] {
            if let Some(span) = span {
                diagnostic = diagnostic.also(span, text);
            }
        }
        let variable = program.name_of(allocation);
        Some(Finding {
            kind,
            accesses,
            allocation,
            variable,
            offset_bytes,
            missing,
            count: conflict.count,
            diagnostic,
        })
    }

    fn diagnose(&self, conflict: &Conflict) -> (FindingKind, String) {
        let ([first, second], reach) =
            (conflict.accesses, self.rules.reach_between(conflict.accesses[0], conflict.accesses[1]));
        let (scope, order) = match reach {
            Reach::Block if first.warp == second.warp => (".cta", "a `bar.warp.sync` (`__syncwarp`)"),
            Reach::Block => (".cta", "a `bar.sync` (`__syncthreads`) or an `mbarrier`"),
            Reach::Cluster => {
                (".cluster", "a `barrier.cluster`, or a release and an acquire with the scope `.cluster`,")
            }
            Reach::Grid => (
                ".gpu",
                "a release and an acquire with the scope `.gpu` (`__threadfence` on both sides of a flag)",
            ),
        };
        let wait = match first.stream {
            Stream::COPIES => {
                "a `cp.async.commit_group`, and after it a `cp.async.wait_group` that covers its group"
            }
            Stream::BULK_READS => {
                "a `cp.async.bulk.commit_group`, and after it a `cp.async.bulk.wait_group.read`"
            }
            Stream::BULK_WRITES => {
                "a `cp.async.bulk.commit_group`, and after it a `cp.async.bulk.wait_group` without `.read`"
            }
            Stream::WGMMA => {
                "a `wgmma.commit_group`, and after it a `wgmma.wait_group` that covers its group"
            }
            Stream::TENSOR_LOADS => "a `tcgen05.wait::ld`",
            Stream::TENSOR_STORES => "a `tcgen05.wait::st`",
            Stream::PIPELINE => "a `tcgen05.commit`, and a wait for that phase of its `mbarrier`",
            _ => "a wait for the phase of its `mbarrier` that it completes",
        };
        match conflict.violation {
            Violation::NonCoherent => (
                FindingKind::NonCoherent,
                "no synchronisation helps: use a plain load for what the kernel writes".into(),
            ),
            Violation::EqualWrites => (
                FindingKind::EqualWrites,
                format!("they store the same value, but {order} is missing between them"),
            ),
            Violation::Lockstep => (
                FindingKind::Lockstep,
                format!("from `sm_70` on lanes do not run in step, so {order} is missing between them"),
            ),
            Violation::Unfenced(level) => {
                let fence = match level {
                    Level::FencedMap => "`fence.proxy.tensormap::generic.acquire`",
                    Level::FencedGlobal => "`fence.proxy.async` for global memory",
                    _ => "`fence.proxy.async`",
                };
                (
                    FindingKind::MissingProxyFence,
                    format!("they are ordered, but a {fence} is missing between them"),
                )
            }
            Violation::Unordered => match (first.stream, first.reach(), second.reach()) {
                (Stream::GENERIC, Some(_), Some(_)) => (
                    FindingKind::NarrowScope,
                    format!("both need at least the scope `{scope}` to be atomic with each other"),
                ),
                (Stream::GENERIC, ..) if conflict.narrow.is_some() => {
                    (FindingKind::NarrowScope, format!("{order} is missing between them"))
                }
                (Stream::GENERIC, None, None) => {
                    (FindingKind::Race, format!("{order} is missing between them"))
                }
                (Stream::GENERIC, ..) => (
                    FindingKind::MixedAtomic,
                    format!("only one is atomic or volatile, and {order} is missing between them"),
                ),
                _ if conflict.was_awaited => (
                    FindingKind::Race,
                    format!("another thread waits for the first, so {order} is missing after that wait"),
                ),
                // Only the thread that started it can wait for it.
                _ if first.stream < Stream::PIPELINE && first.warp != second.warp => (
                    FindingKind::MissingWait,
                    format!("the first is asynchronous, and needs {wait}, and then {order} between the two"),
                ),
                _ => (FindingKind::MissingWait, format!("the first is asynchronous, and needs {wait}")),
            },
        }
    }
}

fn owner_of(spot: Spot, program: &Program<'_>, memory: &Memory) -> Option<(Allocation, u64)> {
    let (offset, global) =
        (spot.offset as u64, || memory.globals.iter().find(|&&(_, area)| area == spot.area));
    match memory.areas[spot.area].role {
        Role::Shared => program
            .layout
            .shared
            .owner_of(offset)
            .map(|extent| (extent.allocation, offset - extent.first_byte)),
        Role::Tensor => Some((Allocation::TensorMemory, offset)),
        _ => global().map(|(extent, _)| (extent.allocation, offset)),
    }
}
