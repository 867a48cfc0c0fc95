//! The report of `ptxt check --json`.

use ptxt::{Diagnostic, Label, Source};
use serde_json::{Value, json};

use super::Format;

const FORMAT: Format = Format { name: "ptxt-check", version: 1 };

/// `diagnostics` are made by [`diagnostic`], and `error_count` of them are errors.
pub fn report(files: Vec<String>, diagnostics: Vec<Value>, error_count: usize, is_ok: bool) -> String {
    FORMAT.report([
        ("ok", is_ok.into()),
        ("error_count", error_count.into()),
        ("warning_count", (diagnostics.len() - error_count).into()),
        ("files", files.into()),
        ("diagnostics", diagnostics.into()),
    ])
}

pub fn diagnostic(found: &Diagnostic, file: &str, module: Option<usize>, source: Option<&Source>) -> Value {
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
