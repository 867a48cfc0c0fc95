//! The JSON reports, which `docs/json.md` describes.

pub mod analyze;
pub mod check;
pub mod stats;

use serde_json::{Map, Value};

/// A kind of report.
struct Format {
    name: &'static str,
    /// Raised only when a key goes or changes its meaning.
    version: u32,
}

impl Format {
    /// The indented text of a report with these keys besides.
    fn report<const N: usize>(&self, keys: [(&str, Value); N]) -> String {
        let header = [("format", self.name.into()), ("format_version", self.version.into())];
        let report: Map<_, _> =
            header.into_iter().chain(keys).map(|(key, value)| (key.into(), value)).collect();
        let mut text = String::new();
        for character in format!("{:#}\n", Value::Object(report)).chars() {
            match character {
                // JSON allows these control characters in a string, but a terminal obeys them.
                '\x7f'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(character)),
                _ => text.push(character),
            }
        }
        text
    }
}
