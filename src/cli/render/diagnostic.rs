//! Draws diagnostics on standard error.
//!
//! Only a short excerpt around each label reaches the renderer, so the size of a file or a line costs nothing.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{visible, write_stderr};
use crate::{Diagnostic, Label, Severity, Source};

/// Prints errors or warnings about `source`.
pub fn print_all(source: &Source, diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        print(diagnostic, Some(source.name()), Some(source));
    }
}

/// Prints an error that is about no file.
pub fn print_error(message: &str) {
    print_groups(&[Group::with_title(Level::ERROR.primary_title(visible(message)))]);
}

/// Prints one diagnostic, with its lines if there is a `source`.
pub fn print(diagnostic: &Diagnostic, file_name: Option<&str>, source: Option<&Source>) {
    let level = match diagnostic.severity() {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Remark => Level::NOTE.with_name("remark"),
    };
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
    print_groups(&groups);
}

fn print_groups(groups: &[Group]) {
    write_stderr(&(Renderer::styled().render(groups) + "\n\n"));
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
