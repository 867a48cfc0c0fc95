//! Reads what `ptxas -v` prints.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Lifted;
use crate::analysis::ResourceUsage;
use crate::ir::Func;
use crate::{Diagnostic, DiagnosticKind, Severity};

/// Reads the lines that follow each `Function properties for NAME`:
///
/// ```text
///     8 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
/// ptxas info    : Used 10 registers, used 0 barriers, 408 bytes cmem[0]
/// ```
///
/// A device function is compiled for each kernel that calls it, and has the greatest figures of those copies.
pub(super) fn usages(log: &str, lifted: &Lifted<'_>) -> FxHashMap<Func, ResourceUsage> {
    let (mut usages, mut current) = (FxHashMap::<Func, ResourceUsage>::default(), None);
    for line in log.lines() {
        if let Some((_, name)) = line.split_once("Function properties for ") {
            current = lifted.funcs.get(name.trim()).copied();
        }
        let Some(usage) = current.map(|func| usages.entry(func).or_default()) else { continue };
        let before = |words: &str| line.split_once(words)?.0.rsplit(' ').next()?.parse::<u32>().ok();
        for (figure, words) in [
            (&mut usage.stack_bytes, " bytes stack frame"),
            (&mut usage.spill_store_bytes, " bytes spill stores"),
            (&mut usage.spill_load_bytes, " bytes spill loads"),
        ] {
            // Warnings about other functions have these words too.
            *figure = before(words).filter(|_| line.starts_with(' ')).unwrap_or(0).max(*figure);
        }
        usage.registers = usage.registers.or(before(" registers").filter(|_| line.contains(": Used ")));
    }
    usages
}

/// Reads lines such as `ptxas FILE, line 42; warning : ..` and `nvdisasm fatal   : ..`.
pub(super) fn diagnostics(log: &str, lifted: &Lifted<'_>) -> Vec<Diagnostic> {
    let read = |line: &str| {
        let (head, message) = line.split_once(" : ")?;
        let severity = match head.split_whitespace().last()? {
            "error" | "fatal" => Severity::Error,
            "warning" => Severity::Warning,
            // Such as that a `wgmma` had to be serialised.
            "info" if message.contains("Potential Performance Loss") => Severity::Warning,
            _ => return None,
        };
        let program = head.split_whitespace().next()?;
        let mut diagnostic = Diagnostic::error(DiagnosticKind::Io, format!("{program}: {}", message.trim()))
            .with_severity(severity);
        if message.contains("'gpu-name'") {
            diagnostic = diagnostic.with_help(
                "this ptxas lacks that architecture: name one that it has, as in `--ptxas-arch sm_80`",
            );
        }
        let number = head.rsplit_once(", line ").and_then(|(_, rest)| rest.split(';').next()?.parse().ok());
        let node = number.and_then(|number| lifted.nodes.get(number));
        let node = node.and_then(|(func, node)| Some(lifted.module.func(func).body()?.at(node)));
        Some(node.into_iter().fold(diagnostic, Diagnostic::at_node))
    };
    log.lines().unique().filter_map(read).collect()
}

pub(super) fn is_info(line: &str) -> bool {
    line.starts_with("ptxas info") || line.contains(" bytes stack frame")
}

pub(super) fn lacks_a_function(log: &str) -> bool {
    log.contains("Unresolved extern function")
}
