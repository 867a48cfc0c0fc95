//! Tells the story of a fault: which thread, at which instruction, from which line of the source.

use super::Executor;
use super::tensor_memory::TENSOR_LANES;
use crate::interpret::fault::{Fault, Problem};
use crate::interpret::grid::thread_at;
use crate::interpret::program::{Action, Program};
use crate::interpret::word::Origin;
use crate::interpret::{Allocation, SourceLine};
use crate::ir::{At, Exit, Node, NodeKind};
use crate::{Diagnostic, DiagnosticKind, Module};

/// More callers than this are not shown.
const MOST_CALLERS: usize = 8;

impl<'p> Executor<'_, 'p> {
    #[cold]
    pub(super) fn fault(&self, Problem { kind, lane, predicate, origin }: Problem) -> Fault {
        let (program, cx) = (self.device.program, self.device.program.module.cx());
        let node_of = |group| {
            let body = program.module.func(self.function_of(group).func).body()?;
            Some(body.at(self.step_of(group).node?))
        };
        let (func, node) = (self.function_of(self.group).func, node_of(self.group));
        let (block, thread) =
            (self.block.coordinates, thread_at(program.launch.block(), self.warp.index, lane));
        let name = &cx[program.module.func(func).name()];
        let subject = match (&self.step_of(self.group).action, node) {
            (Action::Repeat(_), _) => "a loop".to_owned(),
            (_, Some(node)) => describe(program.module, node),
            (_, None) => "the function".to_owned(),
        };
        let show = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
        let source = node.and_then(|node| source_lines(program.module, node).next());
        let source = source.map(|line| format!(", at {line}")).unwrap_or_default();
        let cause = origin.map(|origin| self.explain(origin));
        let predicate = cause.as_ref().map_or(predicate.clone(), |(text, _)| format!("{predicate}: {text}"));
        let mut diagnostic =
            Diagnostic::error(DiagnosticKind::Fault, format!("{kind}: {subject} {predicate}")).with_help(
                format!("in thread {} of block {}, in `{name}`{source}", show(thread), show(block)),
            );
        if let Some(node) = node {
            diagnostic = diagnostic.at_node(node);
        }
        if let Some(span) =
            cause.and_then(|(_, node)| node?.span()).filter(|&span| node.and_then(At::span) != Some(span))
        {
            diagnostic = diagnostic.also(span, "the undefined bits come from here");
        }
        let callers = self.call_chain(self.group).skip(1);
        let mut spans: Vec<_> = callers.filter_map(|caller| node_of(caller)?.span()).collect();
        spans.dedup();
        for span in spans.into_iter().take(MOST_CALLERS) {
            diagnostic = diagnostic.also(span, "called from here");
        }
        Fault { kind, func, node: node.map(At::handle), block, thread, diagnostic, aftermath: Box::default() }
    }

    /// Where undefined bits came from, in words, and the instruction that brought them.
    fn explain(&self, origin: Origin) -> (String, Option<At<'p, Node>>) {
        let program = self.device.program;
        let (site, story) = match origin {
            Origin::Register => return ("they come from a register that nothing has written".into(), None),
            Origin::Fresh => return ("they come from memory that nothing has written".into(), None),
            Origin::Unwritten { read, offset_bytes } => {
                let (site, allocation) = self.device.unwritten_reads[read as usize];
                (
                    site,
                    format!(
                        "read them at {}, where nothing had written",
                        place_in(program, allocation, offset_bytes.into())
                    ),
                )
            }
            Origin::AbsentLane(site) => (site, "read them from a lane that took no part".into()),
            Origin::Pending { site, .. } | Origin::Pipelined { site, .. } => {
                (site, "writes them, and was not waited for".into())
            }
            Origin::Accumulating { site, .. } | Origin::TooEarly(site) => {
                (site, "computes them, and was not waited for".into())
            }
            Origin::Overwritten(site) => (site, "had its source overwritten while it was in use".into()),
        };
        let node = program.node_at(site);
        (
            format!(
                "{} {story}",
                node.map_or("an instruction".into(), |node| describe(program.module, node))
            ),
            node,
        )
    }
}

/// Such as "offset 4 of `tile`".
pub(in crate::interpret) fn place_in(
    program: &Program<'_>,
    allocation: Allocation,
    offset_bytes: u64,
) -> String {
    let (name, cell) = (program.name_of(allocation), offset_bytes as usize / 4);
    match allocation {
        Allocation::TensorMemory => {
            format!("lane {} of column {} of {name}", cell % TENSOR_LANES, cell / TENSOR_LANES)
        }
        _ => format!("offset {offset_bytes} of {name}"),
    }
}

/// The line that a node was compiled from, and then each call that was inlined to get there.
pub(in crate::interpret) fn source_lines(
    module: &Module,
    node: At<'_, Node>,
) -> impl Iterator<Item = SourceLine> {
    let cx = module.cx();
    std::iter::successors(node.loc(), |&loc| Some(cx[loc].inlined?.call)).filter_map(|loc| {
        let position = cx[loc].position;
        let file = module.files().find(|file| file.index == position.file)?;
        Some(SourceLine { file: cx[file.path].to_owned(), line: position.line, column: position.column })
    })
}

pub(in crate::interpret) fn describe(module: &Module, node: At<'_, Node>) -> String {
    match (node.opcode(module.cx()), node.kind()) {
        (Some(opcode), _) => format!("`{}`", opcode.spelling()),
        (_, NodeKind::Call(_)) => "a call".to_owned(),
        (_, NodeKind::Exit(Exit::Trap)) => "`trap`".to_owned(),
        (_, NodeKind::Exit(_)) => "the thread's end".to_owned(),
        _ => "a branch".to_owned(),
    }
}
