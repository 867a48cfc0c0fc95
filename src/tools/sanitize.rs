//! The findings of the sanitizer as JSON, and as marks in a print.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::diagnostic::counted;
use crate::interpret::{Fault, Finding, FindingAccess};
use crate::json::Format;
use crate::print::{Fact, Overlay};
use crate::{Source, Span};

const FORMAT: Format = Format { name: "ptxt-sanitize", version: 1 };

/// The `ptxt-sanitize` report, which `docs/json.md` describes, on a run of a kernel of `source` that may have ended in a `fault`.
pub fn findings_to_json(source: &Source, findings: &[Finding], fault: Option<&Fault>) -> String {
    let line = |span: Option<Span>| span.map(|span| source.line_column(span.start()).0);
    let access = |access: &FindingAccess| {
        json!({
            "line": line(access.span),
            "opcode": access.opcode,
            "writes": access.writes,
            "block": access.block,
            "thread": access.thread,
            "source": access.source.first(),
            "inlined_at": access.source.get(1..).unwrap_or_default(),
        })
    };
    let finding = |finding: &Finding| {
        json!({
            "kind": finding.kind.name().replace(' ', "-"),
            "message": finding.diagnostic.message(),
            "help": finding.missing,
            "variable": finding.variable,
            "offset_bytes": finding.offset_bytes,
            "count": finding.count,
            "accesses": finding.accesses.each_ref().map(access),
        })
    };
    let describe = |fault: &Fault| {
        json!({
            "line": line(fault.diagnostic().primary().map(|label| label.span())),
            "message": fault.diagnostic().message(),
            "block": fault.block(),
            "thread": fault.thread(),
        })
    };
    FORMAT.report([
        ("ok", (findings.is_empty() && fault.is_none()).into()),
        ("file", source.name().into()),
        ("module", source.number_in_dump().into()),
        ("findings", findings.iter().map(finding).collect()),
        ("fault", fault.map_or(Value::Null, describe)),
    ])
}

/// Marks both ends of each finding with its number, for a print of the module that ran.
pub fn findings_to_overlay(findings: &[Finding]) -> Overlay {
    let legend = format!(
        "The sanitizer has {}; both ends of each have its number",
        counted(findings.len(), "finding")
    );
    let mut overlay = Overlay::new("Races", legend).shown();
    let mut ends = IndexMap::<_, Vec<_>>::new();
    for (number, finding) in (1..).zip(findings) {
        for access in finding.accesses.iter().unique_by(|access| (access.func, access.node)) {
            ends.entry((access.func, access.node)).or_default().push((number, finding));
        }
    }
    for ((func, node), findings) in ends {
        let label = findings.iter().map(|(number, it)| format!("{} #{number}", it.kind.name())).join(", ");
        let detail = findings.iter().map(|(number, it)| format!("#{number} {it}")).join("\n");
        overlay.add(func, node, Fact::new(label, 1.0).with_detail(detail));
    }
    overlay
}
