//! What all JSON reports share. `docs/json.md` describes them.

use serde_json::{Value, json};

/// A kind of report.
pub(crate) struct Format {
    pub name: &'static str,
    /// Raised only when a key goes or changes its meaning.
    pub version: u32,
}

impl Format {
    /// The indented text of a report with these keys besides.
    pub fn report<'a>(&self, keys: impl IntoIterator<Item = (&'a str, Value)>) -> String {
        let mut report = json!({ "format": self.name, "format_version": self.version });
        keys.into_iter().for_each(|(key, value)| report[key] = value);
        let mut text = String::new();
        for character in format!("{report:#}\n").chars() {
            match character {
                // JSON allows these control characters in a string, but a terminal obeys them.
                '\x7f'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(character)),
                _ => text.push(character),
            }
        }
        text
    }
}
