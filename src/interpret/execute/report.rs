//! Tells the story of a fault: which thread, at which instruction, from which line of the source.

use super::Executor;
use crate::interpret::fault::{Fault, FaultKind, Problem};
use crate::interpret::grid::thread_at;
use crate::interpret::program::Action;
use crate::ir::{At, Exit, Node, NodeKind};
use crate::{Diagnostic, DiagnosticKind, Module};

/// More callers than this are not shown.
const MOST_CALLERS: usize = 8;

impl Executor<'_, '_> {
    /// The fault of a warp that waits for what can no longer happen.
    pub fn deadlock(mut self) -> Fault {
        self.group = self.warp.groups[0];
        let lane = self.group.first_lane();
        let predicate = match self.warp.barrier {
            Some(number) => {
                let (arrived, expected) = self.block.barriers.attendance(number);
                format!("waits at barrier {number}, which only {arrived} of {expected} warps can reach")
            }
            None => format!(
                "waits for the lanes {:#010x}, which wait elsewhere",
                self.party_of(self.group, lane).1
            ),
        };
        self.fault(Problem { kind: FaultKind::Deadlock, lane, predicate })
    }

    #[cold]
    pub(super) fn fault(&self, Problem { kind, lane, predicate }: Problem) -> Fault {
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
        let source = node.and_then(|node| source_line(program.module, node)).unwrap_or_default();
        let mut diagnostic =
            Diagnostic::error(DiagnosticKind::Fault, format!("{kind}: {subject} {predicate}")).with_help(
                format!("in thread {} of block {}, in `{name}`{source}", show(thread), show(block)),
            );
        if let Some(node) = node {
            diagnostic = diagnostic.at_node(node);
        }
        let callers = self.call_chain(self.group).skip(1);
        let mut spans: Vec<_> = callers.filter_map(|caller| node_of(caller)?.span()).collect();
        spans.dedup();
        for span in spans.into_iter().take(MOST_CALLERS) {
            diagnostic = diagnostic.also(span, "called from here");
        }
        Fault { kind, func, node: node.map(At::handle), block, thread, diagnostic, printed: String::new() }
    }
}

fn describe(module: &Module, node: At<'_, Node>) -> String {
    match (node.opcode(module.cx()), node.kind()) {
        (Some(opcode), _) => format!("`{}`", opcode.spelling()),
        (_, NodeKind::Call(_)) => "a call".to_owned(),
        (_, NodeKind::Exit(Exit::Trap)) => "`trap`".to_owned(),
        (_, NodeKind::Exit(_)) => "the end of a path".to_owned(),
        _ => "a branch".to_owned(),
    }
}

fn source_line(module: &Module, node: At<'_, Node>) -> Option<String> {
    let position = module.cx()[node.loc()?].position;
    let file = module.files().find(|file| file.index == position.file)?;
    Some(format!(", at {}:{}:{}", &module.cx()[file.path], position.line, position.column))
}
