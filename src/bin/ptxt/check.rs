//! `ptxt check`

use std::path::PathBuf;
use std::sync::Arc;

use ptxt::{Diagnostic, Label, Source};
use serde_json::{Value, json};

use crate::files::{self, ModuleChoice};
use crate::report::{self, Failure, Outcome};

/// Raised only when a field goes or changes its meaning. `docs/commands.md` describes the format.
const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// The PTX files, or `-` for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Write the findings to standard output as JSON, in place of messages
    #[arg(long)]
    json: bool,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    choice: ModuleChoice,
}

pub fn run(args: Args) -> Outcome {
    let (mut errors, mut warnings, mut entries) = (0, 0, Vec::new());
    let mut record = |found: &Diagnostic, file: &str, module: Option<usize>, source: Option<&Source>| {
        *if found.is_error() { &mut errors } else { &mut warnings } += 1;
        match args.json {
            true => entries.push(entry(found, file, module, source)),
            false => report::draw(found, Some(file), source),
        }
    };
    for file in &args.files {
        let name = files::name_of(file);
        match args.choice.read_each(file) {
            Ok(modules) => {
                for (number, source) in modules {
                    let findings = ptxt::check(Arc::default(), source.text());
                    findings.iter().for_each(|found| record(found, &name, number, Some(&source)));
                }
            }
            Err(error) => error.diagnostics().iter().for_each(|found| record(found, &name, None, None)),
        }
    }

    let is_ok = errors == 0 && (warnings == 0 || !args.deny_warnings);
    if args.json {
        let names: Vec<_> = args.files.iter().map(|file| files::name_of(file)).collect();
        files::write_stdout(&report::json_text(&json!({
            "format": "ptxt-check",
            "format_version": JSON_VERSION,
            "ok": is_ok,
            "errors": errors,
            "warnings": warnings,
            "files": names,
            "diagnostics": entries,
        })))?;
    } else if !is_ok && errors == 0 {
        report::error("there are warnings, and `--deny-warnings` was given");
    }
    if is_ok { Ok(()) } else { Err(Failure::Reported) }
}

fn entry(found: &Diagnostic, file: &str, module: Option<usize>, source: Option<&Source>) -> Value {
    let with_place = |mut object: Value, label: Option<&Label>| {
        let place = source.zip(label);
        let start = place.map(|(source, label)| source.line_column(label.span().start()));
        let end = place.map(|(source, label)| source.line_column(label.span().end()));
        object["line"] = json!(start.map(|(line, _)| line));
        object["column"] = json!(start.map(|(_, column)| column));
        object["end_line"] = json!(end.map(|(line, _)| line));
        object["end_column"] = json!(end.map(|(_, column)| column));
        object["label"] = json!(label.map(Label::text).filter(|text| !text.is_empty()));
        object
    };
    let mut entry = with_place(json!({ "file": file, "module": module }), found.primary());
    entry["severity"] = found.severity().to_string().into();
    entry["kind"] = found.kind().name().into();
    entry["message"] = found.message().into();
    entry["help"] = found.help().into();
    let related = found.related().iter().map(|label| with_place(json!({ "file": file }), Some(label)));
    entry["related"] = related.collect();
    entry
}
