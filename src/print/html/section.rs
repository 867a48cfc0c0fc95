//! One function, or the declarations: a heading, and under it the picture, the rows and the panes.

use std::io::Write;

use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::index::instruction_count;
use super::markup::{Text, counted, markup, push_lines};
use super::rows::Table;
use super::{Html, errors, flow, glossary, panes};
use crate::Context;
use crate::print::document::Section;
use crate::print::layout::Style;
use crate::print::text::Colors;

#[derive(Copy, Clone, PartialEq, Eq)]
pub(super) enum Form {
    Markup,
    Packed,
}

pub(super) struct Rendered<'a> {
    pub html: String,
    /// Each with the line that shows it.
    pub errors: Vec<(usize, String)>,
    /// The words that hovering explains.
    pub terms: Vec<(&'a str, (Style, &'a Context))>,
    pub panes: Vec<panes::Pane>,
}

impl<'a> Html<'a> {
    pub(super) fn section(&self, section: &'a Section, form: Form) -> Rendered<'a> {
        let (document, mut table) = (self.document, Table::of(self, section));
        let (mut inside, mut beside) = (String::from("<div class=\"inside\">\n"), String::new());
        let last = section.last_column();
        let last_module = document.plan.versions[last.versions.end - 1].module;
        let last_body = document.body(section, last.versions.end - 1);
        if let Some(body) = last_body {
            flow::draw(&mut inside, &last_module.cx, body, &table);
            panes::source(&mut beside, &last_module.cx, body, &mut table);
        }

        panes::ptx(&mut beside, &mut table);
        table.write(&mut inside);
        if !beside.is_empty() {
            markup!(&mut inside, "<aside>{beside}</aside>");
        }
        inside += "</div>\n";

        let errors: Vec<_> = errors(section)
            .map(|(column, row, text)| (table.line_of(column, row), text.to_string()))
            .collect();
        // Declarations would push the first function out of sight, so they need a reason to be open.
        let has_news =
            section.columns.len() > 1 || !last.sheet.attrs.is_empty() || document.sections.len() == 1;
        let is_open = form == Form::Markup && (section.symbol.is_some() || has_news);
        let open = if is_open { " open" } else { "" };
        let mut html = format!("<details class=\"symbol\" id=\"{}\"{open}><summary>", table.id);
        self.heading(&mut html, section);
        html += "</summary>\n";
        match form {
            Form::Markup => html += &inside,
            Form::Packed => {
                let mut text = String::new();
                document.write_section(&mut text, section, Colors::None);
                html += "<noscript><pre>";
                push_lines(&mut html, &text);
                // Browsers skip a comment faster than any other text.
                html += "</pre></noscript>\n<div class=\"packed\"><!--";
                base64::prelude::BASE64_STANDARD.encode_string(compress(&inside), &mut html);
                html += "--></div>\n";
            }
        }
        html += "</details>\n";
        let terms = section.columns.iter().flat_map(|column| {
            let cx = &*document.plan.versions[column.versions.end - 1].module.cx;
            glossary::terms(&column.sheet).into_iter().map(move |(word, style)| (word, (style, cx)))
        });
        Rendered { html, errors, terms: terms.collect(), panes: table.panes }
    }

    fn heading(&self, out: &mut String, section: &Section) {
        let document = self.document;
        let (kind, name, mut facts) = match section.symbol {
            None => {
                let declared = (document.lineages.len() + 1 - document.sections.len()) as u64;
                (
                    "module",
                    "Declarations",
                    if declared > 0 { counted(declared, "symbol") } else { String::new() },
                )
            }
            Some(number) => {
                let lineage = &document.lineages[number];
                let is_kernel =
                    lineage.func(&document.plan, lineage.latest().0).is_some_and(|(_, def)| def.is_kernel());
                let count = |version| document.body(section, version).map_or(0, instruction_count);
                let (first, last) = (count(0), count(document.plan.versions.len() - 1));
                let from = if first != last { format!("{first} → ") } else { String::new() };
                let kind = if is_kernel { "kernel" } else { "func" };
                (kind, document.short_name(number), from + &counted(last, "instruction"))
            }
        };
        if document.plan.versions.len() > 1 && section.columns.len() == 1 {
            facts += if facts.is_empty() { "unchanged" } else { " · unchanged" };
        }
        markup!(out, "<span class=\"kind\">{kind}</span><h2>{}</h2><small>{facts}</small>", Text(name));
    }
}

fn compress(markup: &str) -> Vec<u8> {
    // The first level is little faster, and gives a far larger page.
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder
        .write_all(markup.as_bytes())
        .and_then(|()| encoder.finish())
        .expect("writing to memory cannot fail")
}
