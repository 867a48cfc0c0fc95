//! The report of `ptxt run --sanitize --json`.

use serde_json::{Value, json};

use crate::interpret::{Fault, Finding, FindingAccess};
use crate::json::Format;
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
