//! The report of `ptxt check --json`.

use serde_json::{Value, json};

use crate::json::Format;
use crate::{Diagnostic, Label, Severity, Source};

const FORMAT: Format = Format { name: "ptxt-check", version: 1 };

/// What [`check`](crate::check) found in some files.
///
/// ```
/// let source = ptxt::Source::new("k.ptx", ".version 8.0 .target sm_80 .entry k() { mov.u32 %r1, 0; }");
/// let mut report = ptxt::tools::CheckReport::new(vec![source.name().into()]);
/// for found in ptxt::check(Default::default(), source.text()) {
///     report.add(source.name(), Some(&source), &found);
/// }
/// assert!(report.to_json(ptxt::Severity::Error).contains(r#""ok": false"#));
/// ```
#[derive(Clone, Debug)]
pub struct CheckReport {
    files: Vec<String>,
    entries: Vec<Value>,
    error_count: usize,
}

impl CheckReport {
    /// A report on the files with these names, with no findings yet.
    pub fn new(files: Vec<String>) -> Self {
        Self { files, entries: Vec::new(), error_count: 0 }
    }

    /// Adds a finding about `file`. `source` is the module that it points into, unless the file could not be read.
    pub fn add(&mut self, file: &str, source: Option<&Source>, found: &Diagnostic) {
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
        let mut entry = with_place(
            json!({ "file": file, "module": source.and_then(Source::number_in_dump) }),
            found.primary(),
        );
        entry["severity"] = found.severity().to_string().into();
        entry["kind"] = found.kind().name().into();
        entry["message"] = found.message().into();
        entry["help"] = found.help().into();
        let related = found.related().iter().map(|label| with_place(json!({ "file": file }), Some(label)));
        entry["related"] = related.collect();
        self.entries.push(entry);
        self.error_count += usize::from(found.is_error());
    }

    /// Whether no finding is as severe as `denied`.
    pub fn is_ok(&self, denied: Severity) -> bool {
        if denied == Severity::Error { self.error_count == 0 } else { self.entries.is_empty() }
    }

    /// The `ptxt-check` report, which `docs/json.md` describes. `denied` is as for [`CheckReport::is_ok`].
    pub fn to_json(&self, denied: Severity) -> String {
        FORMAT.report([
            ("ok", self.is_ok(denied).into()),
            ("error_count", self.error_count.into()),
            ("warning_count", (self.entries.len() - self.error_count).into()),
            ("files", json!(self.files)),
            ("diagnostics", json!(self.entries)),
        ])
    }
}
