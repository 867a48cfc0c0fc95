//! `ptxt analyze`

use ptxt::analysis::{FuncReport, Lint, Measure, Remark, SourceLine, Topic, TripCount, Uniform};
use ptxt::ir::NamePattern;
use ptxt::{Error, Module, Severity, Source, Span};
use serde_json::{Value, json};

use crate::files::{self, KernelChoice, Output};
use crate::report::{self, Failure, Outcome, visible};
use crate::transform::{Times, Transform};

/// Raised only when a field goes or changes its meaning. `docs/analyses.md` describes the format.
const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
#[command(mut_arg("no_structurize", |flag| flag.hide(true)), after_help = "Examples:
  ptxt analyze kernels.ptx
  ptxt analyze kernels.ptx -k 'transpose*' --block 32,8
  ptxt analyze kernels.ptx --deny bank-conflict,divergent-barrier --json -o report.json")]
pub struct Args {
    #[command(flatten)]
    kernels: KernelChoice,
    /// The size of a block [default: that in `.reqntid`, or else any with rows of whole warps]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = files::parse_extents)]
    block: Option<[u32; 3]>,
    /// Write every remark and finding as JSON, in place of text and messages
    #[arg(long)]
    json: bool,
    /// Fail on these lints: uncoalesced, bank-conflict, divergent-barrier, or all
    #[arg(long, value_name = "LINT,..", value_delimiter = ',', value_parser = parse_lints)]
    deny: Vec<Vec<Lint>>,
    #[command(flatten)]
    transform: Transform,
    #[command(flatten)]
    output: Output,
}

fn parse_lints(name: &str) -> Result<Vec<Lint>, String> {
    match name.trim() {
        "all" => Ok(Lint::ALL.to_vec()),
        name => name.parse().map(|lint| vec![lint]).map_err(|error| report::flag_error(&error)),
    }
}

pub fn run(args: Args) -> Outcome {
    let mut times = Times::default();
    let source = args.transform.start(&mut times)?;
    let module = args.transform.run(&source, &mut times)?;
    let reports = times
        .measure("analyze", || reports(&module, &args.kernels.patterns, args.block))
        .map_err(|error| report::failure(&source, &error))?;

    let denied = args.deny.concat();
    let severity = |lint| if denied.contains(&lint) { Severity::Error } else { Severity::Warning };
    let findings = || reports.iter().flat_map(FuncReport::findings);
    let is_ok = findings().all(|finding| !denied.contains(&finding.lint));
    times.measure("write", || {
        if args.json {
            return args.output.write(&report::json_text(&json!({
                "format": "ptxt-analyze",
                "format_version": JSON_VERSION,
                "file": source.name(),
                "ok": is_ok,
                "functions": reports.iter().map(|report| report_json(report, &module, &source, severity)).collect::<Value>(),
            })));
        }
        let texts: Vec<_> = reports.iter().map(|report| report.text(&source)).collect();
        let text = if texts.is_empty() { "no function has a body".to_owned() } else { texts.join("\n") };
        args.output.write(&text.lines().map(|line| visible(line) + "\n").collect::<String>())?;
        let diagnostics = findings().map(|finding| finding.diagnostic(&source).with_severity(severity(finding.lint)));
        report::diagnostics(&source, &diagnostics.collect::<Vec<_>>());
        Ok(())
    })?;
    args.transform.report(&times);
    if is_ok { Ok(()) } else { Err(Failure::Reported) }
}

/// The reports on the functions that `patterns` pick.
pub fn reports(
    module: &Module,
    patterns: &[NamePattern],
    block: Option<[u32; 3]>,
) -> Result<Vec<FuncReport>, Error> {
    let mut funcs = module.funcs_matching(patterns)?;
    // Device functions are shown when they are asked for, or when there is nothing else.
    if patterns.is_empty() && funcs.iter().any(|&func| module.func(func).is_kernel()) {
        funcs.retain(|&func| module.func(func).is_kernel());
    }
    if let Some(block) = block {
        funcs.iter().try_for_each(|&func| FuncReport::check_block(module, func, block))?;
    }
    Ok(FuncReport::of_each(module, &funcs, block))
}

pub fn report_json(
    report: &FuncReport,
    module: &Module,
    ptx: &Source,
    severity: impl Fn(Lint) -> Severity,
) -> Value {
    let placed = |mut object: Value, span: Option<Span>, source: &Option<SourceLine>| {
        object["line"] = json!(span.map(|span| ptx.line_column(span.start()).0));
        object["source"] = json!(source.as_ref().map(source_json));
        object
    };
    let (def, registers) = (module.func(report.func()), report.registers());
    let made_by = registers
        .made_by
        .iter()
        .map(|(line, count)| json!({ "source": source_json(line), "registers": count }));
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
        "demangled_name": report.name(),
        "kind": if def.is_kernel() { "kernel" } else { "function" },
        "block": report.block(),
        "registers": placed(peak, registers.span, &registers.source_line),
        "remarks": report.remarks().iter().map(|it| placed(remark_json(it), it.span, &it.source_line)).collect::<Value>(),
        "findings": findings.collect::<Value>(),
    })
}

fn source_json(source: &SourceLine) -> Value {
    json!({ "file": *source.file, "line": source.line })
}

fn remark_json(remark: &Remark) -> Value {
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
        Topic::Barrier(uniform) => json!({ "topic": "barrier", "uniform_in": scope(uniform) }),
        Topic::Access { measure, cost, .. } => json!({
            "topic": "access",
            "measure": if *measure == Measure::Sectors { "sectors" } else { "bank-ways" },
            "cost": cost.map(|cost| json!({ "least": cost.least, "most": cost.most, "ideal": cost.ideal })),
        }),
        _ => json!({ "topic": "other" }),
    };
    object["label"] = remark.label.as_str().into();
    object["detail"] = remark.detail.as_str().into();
    object
}
