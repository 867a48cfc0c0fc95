//! Plain and coloured text.

use std::fmt::{self, Display};

use anstyle::AnsiColor;

use super::document::Section;
use super::labels::Labels;
use super::layout::{self, Escaped, Globals, HANG, INDENT, MAX_INDENT, Names, Notation, Sheet, Style};
use super::{Document, Plan};
use crate::ir::Func;
use crate::syntax::ir_text::{FORMAT, SEVERAL_VERSIONS, VERSION};
use crate::{Module, Severity};

#[derive(Copy, Clone, PartialEq, Eq)]
pub(crate) enum Colors {
    None,
    Ansi,
}

impl Display for Document<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_text(f, Colors::None)
    }
}

impl Document<'_> {
    /// The text with ANSI colours, for a terminal.
    pub fn colored(&self) -> impl Display {
        fmt::from_fn(|f| self.write_text(f, Colors::Ansi))
    }

    fn write_text(&self, f: &mut fmt::Formatter<'_>, colors: Colors) -> fmt::Result {
        let mut text = String::new();
        match self.plan.versions.len() {
            0 => {}
            1 => writeln!(f, "{FORMAT} {VERSION}")?,
            _ => writeln!(f, "{FORMAT} {SEVERAL_VERSIONS}")?,
        }
        for (index, section) in self.sections.iter().enumerate() {
            text.clear();
            text += if index > 0 { "\n" } else { "" };
            self.write_section(&mut text, section, colors);
            f.write_str(&text)?;
        }
        Ok(())
    }

    /// Versions follow one another, each under the names of all in which the section reads so.
    pub(super) fn write_section(&self, out: &mut String, section: &Section, colors: Colors) {
        for (index, column) in section.columns.iter().enumerate() {
            if self.plan.versions.len() > 1 {
                let names: Vec<_> = self.version_names(column).collect();
                let absence = if column.sheet.rows.is_empty() { ": not there" } else { "" };
                *out += if index > 0 { "\n" } else { "" };
                let heading = format!("// ==== {}{absence}", Escaped(&names.join(", ")));
                paint(out, &heading, anstyle::Style::new().bold(), colors);
                out.push('\n');
            }
            write_sheet(out, &column.sheet, &self.labels(section, column), colors);
        }
    }
}

fn write_sheet(out: &mut String, sheet: &Sheet, labels: &Labels, colors: Colors) {
    for (index, row) in sheet.rows.iter().enumerate() {
        let indent = |out: &mut String| (0..row.depth.min(MAX_INDENT)).for_each(|_| *out += INDENT);
        *out += if row.starts_paragraph { "\n" } else { "" };
        indent(out);
        let mut put = |text: &str, style: Option<Style>| {
            for (index, line) in text.split('\n').enumerate() {
                if index > 0 {
                    out.push('\n');
                    indent(out);
                    *out += if style == Some(Style::Comment) { "//  " } else { HANG };
                }
                paint(out, line, style.map(color).unwrap_or_default(), colors);
            }
        };
        // Only a page can open a fold, so text folds nothing but comments.
        let is_comment = sheet.code(row).starts_with("//");
        let shown = row.text.start..if is_comment { row.fold } else { row.text.end };
        // Without colours, only a comment that is wrapped needs its style.
        if colors == Colors::None && !is_comment {
            put(sheet.text(shown), None);
        } else {
            sheet.for_each_piece(row, shown, |_, text, style| put(text, style));
        }
        if let Some(label) = sheet.fold_label(row).filter(|_| is_comment) {
            paint(out, &format!(" {label}"), color(Style::Comment), colors);
        }
        if let Some(label) = labels.get(&index) {
            paint(out, &format!("  // {}", Escaped(label)), AnsiColor::Cyan.on_default(), colors);
        }
        out.push('\n');
        for attr in sheet.attrs_on(index) {
            let color = match attr.severity() {
                None | Some(Severity::Remark) => AnsiColor::Cyan,
                Some(Severity::Warning) => AnsiColor::Yellow,
                Some(Severity::Error) => AnsiColor::Red,
            };
            indent(out);
            let comment = format!("// {}: {}", attr.label(), Escaped(&attr.to_string()));
            paint(out, &comment, color.on_default().bold(), colors);
            out.push('\n');
        }
    }
}

pub(super) fn paint(out: &mut String, text: &str, style: anstyle::Style, colors: Colors) {
    if colors == Colors::None || style.is_plain() {
        *out += text;
    } else {
        *out += &format!("{style}{text}{style:#}");
    }
}

/// Only the terminal's own palette, which suits its background.
fn color(style: Style) -> anstyle::Style {
    match style {
        Style::Keyword => AnsiColor::Magenta.on_default().bold(),
        Style::Opcode(_) => AnsiColor::Blue.on_default(),
        Style::Type | Style::Comment => anstyle::Style::new().dimmed(),
        Style::Literal => AnsiColor::Green.on_default(),
        Style::Special(_) => AnsiColor::Cyan.on_default(),
        Style::Missing => AnsiColor::Red.on_default().bold(),
        Style::Global(_) | Style::Def(layout::Local::Var(_)) | Style::Use(layout::Local::Var(_)) => {
            AnsiColor::Yellow.on_default()
        }
        Style::Def(_) => anstyle::Style::new().bold(),
        Style::Use(_) => anstyle::Style::new(),
    }
}

/// Shows the IR in its [canonical](Plan::canonical) notation.
impl Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Plan::for_module(self).canonical().pretty_print().fmt(f)
    }
}

impl Module {
    /// Shows one function as it stands in the `Display` of the whole module.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// let text = ".version 8.0 .target sm_80 .func (.reg .b32 y) twice(.reg .b32 x) { add.s32 y, x, x; ret; }";
    /// let module = ptxt::Module::lower_from_ptx(Arc::default(), text)?;
    /// let (twice, _) = module.funcs().next().unwrap();
    /// assert_eq!(
    ///     module.display_func(twice).to_string(),
    ///     "func @twice(v0: b32) -> (b32) {\n  v1: b32 = add.s32 v0, v0\n  return v1\n}\n"
    /// );
    /// # Ok::<(), ptxt::Error>(())
    /// ```
    pub fn display_func(&self, func: Func) -> impl Display {
        fmt::from_fn(move |f| {
            let Some(def) = self.funcs.get(&func) else { return writeln!(f, "func @{}", layout::MISSING) };
            let (short_names, mut text) = (Default::default(), String::new());
            let globals = Globals::new(self, Notation::Canonical, &short_names);
            write_sheet(
                &mut text,
                &layout::lay_out_func(&Names::of(&globals, def), func),
                &Labels::default(),
                Colors::None,
            );
            f.write_str(&text)
        })
    }
}
