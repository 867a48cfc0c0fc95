//! One self-contained page, which fetches nothing and can be read without scripts.
//!
//! A browser needs seconds for the elements of 50,000 rows, so only the first functions are written as markup. The
//! markup of each further one is compressed, and the script unpacks it when it is opened. Readers without scripts get
//! those as plain text.
//!
//! Ids: `s3` is the symbol numbered 3, `s3-12` a row of it, `s3.r5` a value, `s3:bb1` a label, `s3@0` a variable.
//! The declarations are `m`. `s3v0` is the first view of `s3`, and `s3v2` that of its second pass, in whose ids it takes the
//! place of `s3`. Values on the old side of a view start with `s3old` or `s3v2old`.

mod assets;
mod cells;
mod flow;
mod glossary;
mod heat_map;
mod index;
mod markup;
mod outline;
mod panes;
mod rows;
mod sass;
mod section;
mod toolbar;
mod versions;

use std::hash::BuildHasher;
use std::path::Path;

use assets::{SCRIPT, STYLE};

use markup::{Text, markup};
use section::Form;
use toolbar::Stop;

use super::Document;
use super::document::{Column, Section};
use crate::{Error, Severity, parallel};

/// How many rows are written as markup, counting both sides. The views of single passes never are.
const MOST_UNPACKED_ROWS: usize = 8_000;
/// The packed rows of a huge module take time to load too, so for this many of them one row fewer is markup.
const PACKED_ROWS_PER_UNPACKED: usize = 50;

/// Even a mistake of ours then cannot make the page fetch anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A [`Document`] as HTML. Each method renders it anew.
#[derive(Debug)]
pub struct Html<'a> {
    document: &'a Document<'a>,
    /// Keeps the ids of one fragment apart from those of another.
    id_prefix: String,
}

impl Document<'_> {
    /// The document as a page, or as a part of one.
    pub fn render_to_html(&self) -> Html<'_> {
        Html { document: self, id_prefix: String::new() }
    }
}

impl Html<'_> {
    /// A whole page.
    pub fn page(&self) -> String {
        self.page_pieces().concat()
    }

    /// One element with its own style and script, to be put into another page such as a notebook.
    ///
    /// It styles nothing outside itself and leaves the page's address alone. A page may hold several.
    pub fn fragment(&self) -> String {
        let columns = self.document.sections.iter().flat_map(|section| &section.columns);
        let texts: Vec<_> =
            columns.flat_map(|column| column.sheet.rows.iter().map(|row| column.sheet.code(row))).collect();
        let id_prefix = format!("x{:x}", rustc_hash::FxBuildHasher.hash_one(texts) as u32);
        Html { document: self.document, id_prefix }.pieces("fragment").concat()
    }

    /// Writes the page to a file, whole or not at all.
    ///
    /// # Errors
    /// As [`write_file`](crate::write_file).
    pub fn write_to_file(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        crate::output::write_pieces(path.as_ref(), &self.page_pieces())
    }

    fn page_pieces(&self) -> Vec<String> {
        let head = format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <title>{}</title>\n</head>\n<body style=\"margin:0\">\n",
            Text(self.title())
        );
        [head].into_iter().chain(self.pieces("page")).chain(["</body>\n</html>\n".into()]).collect()
    }

    fn title(&self) -> &str {
        let plan = &self.document.plan;
        let file_name = plan.ptx.and_then(|ptx| ptx.name().rsplit(['/', '\\']).next());
        plan.title.as_deref().or(file_name).unwrap_or("PTX module")
    }

    /// The id of a symbol, or of the declarations.
    fn id(&self, symbol: Option<usize>) -> String {
        symbol.map_or_else(|| format!("{}m", self.id_prefix), |number| format!("{}s{number}", self.id_prefix))
    }

    fn pieces(&self, class: &str) -> Vec<String> {
        let all_rows = row_count(self.document.sections.iter().flat_map(versions::ends));
        let packed_rows = all_rows.saturating_sub(MOST_UNPACKED_ROWS);
        let mut room = MOST_UNPACKED_ROWS.saturating_sub(packed_rows / PACKED_ROWS_PER_UNPACKED);
        let sections = self.document.sections.iter().map(|section| {
            let left = room.checked_sub(row_count(versions::ends(section)));
            room = left.unwrap_or(room);
            // Links lead into the declarations and to errors, so those have to be there from the start.
            let is_markup = left.is_some() || section.symbol.is_none() || has_errors(section);
            (section, if is_markup { Form::Markup } else { Form::Packed })
        });
        let sections = parallel::map(
            sections.collect(),
            |(section, _)| row_count(&section.columns),
            || (),
            |(), (section, form)| self.section(section, form),
        );

        let mut start = format!("<div class=\"ptxt {class}\">\n<style>\n{STYLE}</style>\n");
        self.toolbar(&mut start, &sections);
        self.index(&mut start);
        start += "<main tabindex=\"-1\">\n";
        self.say_if_unchanged(&mut start, &sections);
        for (section, rendered) in self.document.sections.iter().zip(&sections) {
            for (line, error) in &rendered.errors {
                let (id, error) = (self.id(section.symbol), Text(error));
                markup!(
                    &mut start,
                    "<a class=\"note error\" href=\"#{id}-{line}\"><b>error</b> {error}</a>\n"
                );
            }
        }
        let mut end = String::from("</main>\n");
        self.bottom_bar(&mut end, &sections);
        end += "<footer hidden role=\"status\"></footer>\n<dl class=\"glossary\" hidden>\n";
        let terms: std::collections::BTreeMap<_, _> =
            sections.iter().flat_map(|section| &section.terms).copied().collect();
        for (term, (style, cx)) in terms {
            let Some(meaning) = glossary::meaning(cx, term, style) else { continue };
            markup!(&mut end, "<dt>{}</dt><dd>{}</dd>\n", Text(term), Text(&meaning));
        }
        markup!(&mut end, "</dl>\n<script>\n\"use strict\";\n{{\n{SCRIPT}}}\n</script>\n</div>\n");
        [start].into_iter().chain(sections.into_iter().map(|section| section.html)).chain([end]).collect()
    }

    /// Without this, a page on which nothing has changed would look like a page of one version.
    fn say_if_unchanged(&self, out: &mut String, sections: &[section::Rendered<'_>]) {
        let plan = &self.document.plan;
        let [first, .., last] = &plan.versions[..] else { return };
        if sections.iter().any(|section| section.stops.contains(&Stop::Change)) {
            return;
        }
        *out += "<p class=\"verdict\"><b>No differences.</b> ";
        match plan.pairing {
            Some(_) => markup!(out, "{} and {} mean the same.", Text(&first.name), Text(&last.name)),
            None => *out += "No pass changed the code on this page.",
        }
        *out += "</p>\n";
    }
}

fn row_count<'c>(columns: impl IntoIterator<Item = &'c Column>) -> usize {
    columns.into_iter().map(|column| column.sheet.rows.len()).sum()
}

fn has_errors(section: &Section) -> bool {
    let mut attrs = section.columns.iter().flat_map(|column| &column.sheet.attrs);
    attrs.any(|(_, attr)| attr.severity() == Some(Severity::Error))
}
