//! Draws diagnostics on standard error, and turns failures into exit statuses.
//!
//! Only a short excerpt around each label reaches the renderer, so the size of a file or a line costs nothing.

use std::io::Write;
use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use ptxt::{Diagnostic, Error, Label, Source};

/// How a subcommand ends.
pub type Outcome = Result<(), Failure>;

/// Why a subcommand failed.
pub enum Failure {
    /// The messages are out already.
    Reported,
    /// An error with no text to point into, such as a file that cannot be read.
    Unreported(Error),
    /// Flags that make no sense together, in a way that clap cannot see.
    Usage(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unreported(error)
    }
}

impl Failure {
    /// Prints what is still to be printed, and gives the exit status.
    pub fn finish(self) -> u8 {
        match self {
            Self::Reported => {}
            Self::Unreported(error) => {
                error.diagnostics().iter().for_each(|diagnostic| draw(diagnostic, error.file_name(), None));
            }
            Self::Usage(message) => {
                error(&message);
                return 2;
            }
        }
        1
    }
}

/// Prints errors or warnings about `source`.
pub fn diagnostics(source: &Source, diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        draw(diagnostic, Some(source.name()), Some(source));
    }
}

/// Prints an error about `source`: `.map_err(|error| report::failure(&source, &error))?`.
pub fn failure(source: &Source, error: &Error) -> Failure {
    diagnostics(source, error.diagnostics());
    Failure::Reported
}

/// What clap shows for a flag's value that the library refuses.
pub fn flag_error(error: &Diagnostic) -> String {
    format!("{}; {}", error.message(), error.help().unwrap_or_default())
}

/// Prints an error that is about no file.
pub fn error(message: &str) {
    print(&[Group::with_title(Level::ERROR.primary_title(visible(message)))]);
}

/// Prints one diagnostic, with its lines if there is a `source`.
pub fn draw(diagnostic: &Diagnostic, file_name: Option<&str>, source: Option<&Source>) {
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let mut groups = Vec::new();
    let mut group = Group::with_title(level.clone().primary_title(visible(diagnostic.message())));
    if let (Some(source), Some(primary)) = (source, diagnostic.primary()) {
        for (snippet, cut_at) in snippets(source, primary, diagnostic.related()) {
            let path = visible(source.name());
            // The renderer finds the column itself, unless the start of the line is cut off.
            group = match cut_at {
                None => group.element(snippet.path(path)),
                Some((line, column)) => {
                    groups.push(group.element(Origin::path(path).line(line).char_column(column)));
                    Group::with_level(level.clone()).element(snippet)
                }
            };
        }
    } else if let Some(name) = file_name {
        group = group.element(Origin::path(visible(name)));
    }
    groups.push(group.elements(diagnostic.help().map(|help| Level::HELP.message(visible(help)))));
    print(&groups);
}

fn print(groups: &[Group]) {
    let text = Renderer::styled().render(groups);
    // With standard error gone, there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{text}\n");
}

/// A line with its labels, and its place if its start is cut off.
type Excerpt = (Snippet<'static, Annotation<'static>>, Option<(usize, usize)>);

/// The lines with labels: that of the mistake, then the others in the order of the text.
fn snippets(source: &Source, primary: &Label, related: &[Label]) -> Vec<Excerpt> {
    let text = source.text();
    let start_of = |label: &Label| text.floor_char_boundary(label.span().start() as usize);
    let mut labels = vec![(primary, AnnotationKind::Primary)];
    labels.extend(related.iter().map(|label| (label, AnnotationKind::Context)));
    labels.sort_by_key(|(label, _)| start_of(label));

    let mut snippets = Vec::new();
    let mut rest = labels.as_slice();
    while let Some((first, _)) = rest.first() {
        let excerpt = excerpt_around(text, start_of(first));
        let shown;
        (shown, rest) = rest.split_at(rest.partition_point(|(label, _)| start_of(label) <= excerpt.end));
        let cut_before = if excerpt.start == 0 || text[..excerpt.start].ends_with('\n') { "" } else { "..." };
        let cut_after =
            if text[excerpt.end..].starts_with(|next| next != '\n' && next != '\r') { "..." } else { "" };
        let shown_offset = |offset: u32| {
            let offset = text.floor_char_boundary(offset as usize).clamp(excerpt.start, excerpt.end);
            cut_before.len() + visible(&text[excerpt.start..offset]).len()
        };
        let annotations = shown.iter().map(|(label, kind)| {
            let range = shown_offset(label.span().start())..shown_offset(label.span().end());
            kind.span(range).label(Some(visible(label.text())).filter(|text| !text.is_empty()))
        });
        let line = format!("{cut_before}{}{cut_after}", visible(&text[excerpt.clone()]));
        let has_primary = shown.iter().any(|(_, kind)| *kind == AnnotationKind::Primary);
        let place = source.line_column(if has_primary { primary } else { first }.span().start());
        let snippet = Snippet::source(line).line_start(place.0).annotations(annotations);
        let index = if has_primary { 0 } else { snippets.len() };
        snippets.insert(index, (snippet, (!cut_before.is_empty()).then_some(place)));
    }
    snippets
}

/// The line that `offset` is on, or of a long line the part near it.
fn excerpt_around(text: &str, offset: usize) -> Range<usize> {
    const REACH_BYTES: usize = 1000;
    let start = text.floor_char_boundary(offset.saturating_sub(REACH_BYTES));
    let end = text.floor_char_boundary(offset + REACH_BYTES);
    let start = text[start..offset].rfind('\n').map_or(start, |line_break| start + line_break + 1);
    start..text[offset..end].find(['\n', '\r']).map_or(end, |length| offset + length)
}

/// `text` with a picture in place of each control character, so that no input can drive the terminal.
pub fn visible(text: &str) -> String {
    const CONTROL_PICTURES: u32 = 0x2400;
    let picture = |character: char| match character {
        '\t' => character,
        '\0'..' ' => {
            char::from_u32(CONTROL_PICTURES + u32::from(character)).expect("this block is all characters")
        }
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(picture).collect()
}

/// Indented JSON. The control characters that JSON allows in strings are escaped too, for the terminal's sake.
pub fn json_text(value: &serde_json::Value) -> String {
    let mut text = String::new();
    for character in format!("{value:#}\n").chars() {
        match character {
            '\x7f'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text
}
