//! The report of `ptxt analyze --json`.

use serde_json::{Value, json};

use super::{FuncReport, Lint, Remark, SourceLine, Topic};
use crate::analysis::{Limiter, Measure, Occupancy, TripCount, Uniform};
use crate::json::Format;
use crate::{Module, Severity, Source, Span};

const FORMAT: Format = Format { name: "ptxt-analyze", version: 1 };

impl FuncReport {
    /// The `ptxt-analyze` report on functions of `module`, which `docs/json.md` describes.
    ///
    /// `ptx` is what the module was lowered from. A finding of a `denied` lint is an error, and any other a warning.
    pub fn to_json(reports: &[Self], module: &Module, ptx: &Source, denied: &[Lint]) -> String {
        let is_ok = reports.iter().flat_map(Self::findings).all(|finding| !denied.contains(&finding.lint));
        let functions = reports.iter().map(|report| function(report, module, ptx, denied));
        FORMAT.report([
            ("file", ptx.file_name().into()),
            ("ok", is_ok.into()),
            ("functions", functions.collect()),
        ])
    }
}

fn function(report: &FuncReport, module: &Module, ptx: &Source, denied: &[Lint]) -> Value {
    let severity = |lint| if denied.contains(&lint) { Severity::Error } else { Severity::Warning };
    let placed = |mut object: Value, span: Option<Span>, source: &Option<SourceLine>| {
        object["line"] = json!(span.map(|span| ptx.line_column(span.start()).0));
        object["source"] = json!(source.as_ref().map(source_line));
        object
    };
    let (def, registers) = (module.func(report.func()), &report.registers);
    let made_by =
        registers.made_by.iter().map(|(line, count)| json!({ "source": source_line(line), "count": count }));
    let peak = json!({ "estimate": registers.estimate, "peak": registers.peak, "made_by": made_by.collect::<Value>() });
    let findings = report.findings().iter().map(|finding| {
        let object = json!({
            "lint": finding.lint.name(),
            "severity": severity(finding.lint).to_string(),
            "count": finding.count,
            "message": finding.message,
            "detail": finding.detail,
        });
        placed(object, finding.span, &finding.source_line)
    });
    json!({
        "name": module.cx()[def.name()],
        "demangled_name": def.demangled_name(module.cx()),
        "is_kernel": def.is_kernel(),
        "block": report.block,
        "registers": placed(peak, registers.span, &registers.source_line),
        "ptxas": registers.usage.map(|usage| json!({
            "registers": usage.registers,
            "stack_bytes": usage.stack_bytes,
            "spill_store_bytes": usage.spill_store_bytes,
            "spill_load_bytes": usage.spill_load_bytes,
        })),
        "occupancy": report.occupancy().map(|it| occupancy(&it, registers.allocated.is_none())),
        "remarks": report.remarks.iter().map(|it| placed(remark(it), it.span, &it.source_line)).collect::<Value>(),
        "findings": findings.collect::<Value>(),
    })
}

fn occupancy(occupancy: &Occupancy, is_estimate: bool) -> Value {
    let (resources, key) = (occupancy.resources(), |limiter: Limiter| limiter.to_string().replace(' ', "_"));
    let limits = Limiter::ALL.iter().map(|&limiter| (key(limiter), occupancy.limit(limiter)));
    json!({
        "target": occupancy.arch().to_string(),
        "blocks": occupancy.blocks(),
        "warps": occupancy.warps(),
        "most_warps": occupancy.most_warps(),
        "limited_by": occupancy.limiters().map(key).collect::<Value>(),
        "limits": limits.collect::<Value>(),
        "assumes": {
            "threads": resources.threads,
            "registers": resources.registers,
            "registers_are_estimated": is_estimate,
            "static_shared_bytes": resources.static_shared_bytes,
            "dynamic_shared_bytes": resources.dynamic_shared_bytes,
            "barriers": resources.barriers,
        },
    })
}

fn source_line(source: &SourceLine) -> Value {
    json!({ "file": *source.file, "line": source.line })
}

fn remark(remark: &Remark) -> Value {
    let scope = |uniform: &Uniform| match uniform {
        Uniform::InBlock => "block",
        Uniform::InBlockUnlessRacing => "block-unless-racing",
        Uniform::InWarp => "warp",
        _ => "nowhere",
    };
    let rounds = |count: &TripCount| json!({ "least": count.least(), "most": count.most() });
    let mut object = match &remark.topic {
        Topic::Loop(count) => json!({ "topic": "loop", "rounds": rounds(count) }),
        Topic::Branch(uniform) => json!({ "topic": "branch", "uniform_in": scope(uniform) }),
        Topic::Guard(uniform) => json!({ "topic": "guard", "uniform_in": scope(uniform) }),
        Topic::Barrier(uniform) => json!({ "topic": "barrier", "uniform_in": scope(uniform) }),
        Topic::Access { measure, cost, .. } => json!({
            "topic": "access",
            "measure": if *measure == Measure::Sectors { "sectors" } else { "bank-ways" },
            "cost": cost.map(|cost| json!({ "least": cost.least, "most": cost.most, "ideal": cost.ideal })),
        }),
    };
    object["label"] = remark.label.as_str().into();
    object["detail"] = remark.detail.as_str().into();
    object
}
