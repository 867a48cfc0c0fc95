//! One function, or the declarations: a heading, and under it a view for each of its tables, with the picture, the rows and
//! the panes.

use std::io::Write;

use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;

use super::cells::write_fact;
use super::index::instruction_count;
use super::markup::{Text, counted, grouped, markup, push_lines};
use super::rows::{Role, Table};
use super::toolbar::Stop;
use super::{Html, flow, glossary, outline, panes, sass, versions};
use crate::print::comparison::Change;
use crate::print::document::Section;
use crate::print::layout::{INDENT, Style};
use crate::print::text::Colors;
use crate::{Context, Severity};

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
    /// Those of all its views.
    pub stops: Vec<Stop>,
}

impl<'a> Html<'a> {
    pub(super) fn section(&self, section: &'a Section, form: Form) -> Rendered<'a> {
        let (document, mut tables) = (self.document, versions::tables(self, section));
        // Declarations would push the first function out of sight, so they need a reason to be open.
        let has_news =
            section.columns.len() > 1 || !tables[0].notes.is_empty() || document.sections.len() == 1;
        let is_open = form == Form::Markup && (section.symbol.is_some() || has_news);
        let open = if is_open { " open" } else { "" };
        let mut html = format!("<details class=\"symbol\" id=\"{}\"{open}><summary>", tables[0].id);
        self.heading(&mut html, section);
        html += "</summary>\n";
        if tables.len() > 1 {
            versions::write_passes(&mut html, &tables);
        }
        if form == Form::Packed {
            let mut text = String::new();
            document.write_section(&mut text, section, Colors::None);
            html += "<noscript><pre>";
            // Indentation is a fifth of such text, and takes time to load.
            for line in text.split_inclusive('\n') {
                let code = line.trim_start_matches(INDENT);
                html.extend(std::iter::repeat_n('\t', (line.len() - code.len()) / INDENT.len()));
                push_lines(&mut html, code);
            }
            html += "</pre></noscript>\n";
        }
        for table in &mut tables {
            self.view(&mut html, table, if table.step.is_some() { Form::Packed } else { form });
        }
        html += "</details>\n";

        let errors = tables[0].notes.iter().flat_map(|(&(side, row), attrs)| {
            let (line, errors) = (
                tables[0].line_of(side, row),
                attrs.iter().filter(|attr| attr.severity() == Some(Severity::Error)),
            );
            errors.map(move |error| (line, error.to_string()))
        });
        let terms = section.columns.iter().flat_map(|column| {
            let cx = &*document.plan.versions[column.versions.end - 1].module.cx;
            glossary::terms(&column.sheet).into_iter().map(move |(word, style)| (word, (style, cx)))
        });
        Rendered {
            html,
            errors: errors.collect(),
            terms: terms.collect(),
            panes: tables.iter().flat_map(|table| table.panes.iter().copied()).collect(),
            stops: tables.iter().flat_map(stops).collect(),
        }
    }

    fn view(&self, out: &mut String, table: &mut Table<'_>, form: Form) {
        let (mut inside, mut beside) = (String::new(), String::new());
        let cx = &self.document.plan.versions[table.version()].module.cx;
        if let Some(body) = table.body() {
            outline::mark(table, cx, body);
            flow::draw(&mut inside, cx, body, table);
            panes::source(&mut beside, cx, body, table);
        }
        panes::ptx(&mut beside, table);
        table.write(&mut inside);
        if !beside.is_empty() {
            markup!(&mut inside, "<aside>{beside}</aside>");
        }
        sass::pane(&mut inside, table);

        let (id, stops) = (self.id(table.section.symbol), stops(table).map(Stop::name).join(" "));
        markup!(out, "<div class=\"inside\" id=\"{id}v{}\" data-stops=\"{stops}\"", table.step.unwrap_or(0));
        *out += if table.step.is_some() { " hidden>\n" } else { ">\n" };
        self.passing_symbols(out, table);
        match form {
            Form::Markup => *out += &inside,
            Form::Packed => {
                // Browsers skip a comment faster than any other text.
                *out += "<div class=\"packed\"><!--";
                base64::prelude::BASE64_STANDARD.encode_string(compress(&inside), out);
                *out += "--></div>";
            }
        }
        *out += "</div>\n";
    }

    /// A declaration that one pass adds and another removes has no row in the overview. Its links lead to the second pass.
    fn passing_symbols(&self, out: &mut String, table: &Table<'_>) {
        if table.section.symbol.is_some() || table.step.is_none() {
            return;
        }
        for (number, lineage) in self.document.lineages.iter().enumerate() {
            let is_removed_here = table.sides[0].versions.contains(&lineage.latest().0);
            if is_removed_here && lineage.0[0].is_none() && !lineage.has_code(&self.document.plan) {
                markup!(out, "<a id=\"{}\"></a>", self.id(Some(number)));
            }
        }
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
                let from = if first != last { format!("{} → ", grouped(first)) } else { String::new() };
                let kind = if is_kernel { "kernel" } else { "func" };
                (kind, document.short_name(number), from + &counted(last, "instruction"))
            }
        };
        if document.plan.versions.len() > 1 && section.columns.len() == 1 {
            facts += if facts.is_empty() { "unchanged" } else { " · unchanged" };
        }
        markup!(out, "<span class=\"kind\">{kind}</span><h2>{}</h2><small>{facts}</small>", Text(name));
        let plan = &document.plan;
        let func =
            section.symbol.and_then(|number| document.lineages[number].func(plan, plan.versions.len() - 1));
        let summaries = plan
            .overlays
            .iter()
            .enumerate()
            .filter_map(|(number, it)| Some((number, it.summaries.get(&func?.0)?)));
        let summaries: Vec<_> = summaries.collect();
        // What several overlays say alike takes the room of one.
        for alike in summaries.chunk_by(|(_, a), (_, b)| (&a.label, &a.detail) == (&b.label, &b.detail)) {
            write_fact(out, &Vec::from_iter(alike.iter().map(|&(number, _)| number)), alike[0].1);
        }
    }
}

/// The kinds that a table has, so that the script need not unpack it to know.
fn stops(table: &Table<'_>) -> impl Iterator<Item = Stop> {
    Stop::ALL.into_iter().filter(|stop| match stop {
        Stop::Loop => table.info.iter().any(|info| info.role == Some(Role::MainLoop)),
        Stop::Finding => {
            !table.notes.is_empty()
                || table.info.iter().flat_map(|info| info.facts.values()).any(|fact| fact.is_finding())
        }
        Stop::Change => table
            .comparison
            .as_ref()
            .is_some_and(|it| Change::ALL.into_iter().any(|change| it.count(change) > 0)),
    })
}

fn compress(markup: &str) -> Vec<u8> {
    // The first level is little faster, and gives a far larger page.
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder
        .write_all(markup.as_bytes())
        .and_then(|()| encoder.finish())
        .expect("writing to memory cannot fail")
}
