//! A diff as text, as a summary by symbol, and as JSON.

use std::fmt::{self, Display, Write};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{Change, Diff, SymbolChange};
use crate::analysis::SourceLine;
use crate::diagnostic::counted;
use crate::ir::{NodeKind, Symbol, demangle};
use crate::json::Format;
use crate::print::{ComparedLine, Document, Escaped, Mark};
use crate::syntax::ir_text::file_name;

const FORMAT: Format = Format { name: "ptxt-diff", version: 1 };

/// For each symbol's name, its lines that differ.
type LinesBySymbol<'l> = FxHashMap<&'l str, Vec<&'l ComparedLine<'l>>>;

impl Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_text(f, |_| Style::new())
    }
}

impl SymbolChange {
    /// `"removed"`, `"added"` or `"modified"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Removed => "removed",
            Self::Added => "added",
            Self::Modified => "modified",
        }
    }
}

impl Diff {
    /// The text of `Display` with ANSI colours, for a terminal.
    pub fn colored(&self) -> impl Display {
        fmt::from_fn(|f| self.write_text(f, |style| style))
    }

    /// A row for each symbol that differs, with its changed lines and its instructions, and then a verdict.
    pub fn summary(&self) -> String {
        let document = self.document();
        self.summarize(&document, &document.compared_lines())
    }

    /// The `ptxt-diff` report, which `docs/json.md` describes.
    pub fn to_json(&self) -> String {
        let document = self.document();
        let sections = document.compared_lines();
        let lines = by_symbol(&sections);
        let symbols = self.changes.iter().map(|change| {
            let [old, new] = self.instruction_counts(change);
            let lines = lines.get(change.name.as_str()).into_iter().flatten();
            json!({
                "name": change.name,
                "demangled_name": demangle(&change.name),
                "kind": self.kind_of(change),
                "change": change.kind.name(),
                "instruction_count": { "old": old, "new": new },
                "lines": lines.map(|line| self.line_to_json(line)).collect::<Value>(),
            })
        });
        let header = |side: usize| {
            let module = &self.modules[side];
            json!({
                "file": self.names[side],
                "version": module.version.to_string(),
                "target": module.arch.to_string(),
            })
        };
        FORMAT.report([
            ("ok", self.is_empty().into()),
            ("old", header(0)),
            ("new", header(1)),
            ("has_header_changed", self.has_header_changed.into()),
            ("unchanged_count", self.unchanged_count.into()),
            ("symbols", symbols.collect()),
        ])
    }

    fn line_to_json(&self, line: &ComparedLine<'_>) -> Value {
        let side = usize::from(line.mark == Mark::Added);
        json!({
            "change": ([SymbolChange::Removed, SymbolChange::Added][side].name()),
            "text": line.text.trim_start(),
            "line": self.ptx_line(line, side),
            "source": self.source_line(line, side).map(|at| json!({ "file": *at.file, "line": at.line })),
        })
    }

    /// `shown` gives the style in which to show what has a style.
    fn write_text(&self, f: &mut fmt::Formatter<'_>, shown: fn(Style) -> Style) -> fmt::Result {
        let document = self.document();
        let sections = document.compared_lines();
        let (bold, dimmed) = (shown(Style::new().bold()), shown(Style::new().dimmed()));
        if !sections.is_empty() {
            for (mark, name) in ["---", "+++"].into_iter().zip(&self.names) {
                writeln!(f, "{bold}{mark} {}{bold:#}", Escaped(name))?;
            }
            writeln!(f)?;
        }
        let numbers = |line: &ComparedLine<'_>| [0, 1].map(|side| self.ptx_line(line, side));
        let last = sections.iter().flatten().flat_map(numbers).flatten().max();
        let width = last.map_or(0, |last| last.to_string().len());
        for section in &sections {
            for line in section {
                let (mark, style) = match line.mark {
                    Mark::Removed => ('-', shown(AnsiColor::Red.on_default())),
                    Mark::Added => ('+', shown(AnsiColor::Green.on_default())),
                    Mark::Same => (' ', Style::new()),
                    Mark::Skipped => (' ', dimmed),
                };
                let [old, new] =
                    numbers(line).map(|number| number.map(|it| it.to_string()).unwrap_or_default());
                write!(f, "{style}{mark} {old:>width$} {new:>width$}  {}{style:#}", line.text)?;
                let source = self.source_line(line, usize::from(line.mark == Mark::Added));
                if let Some(at) = source.filter(|_| line.mark.is_change()) {
                    write!(f, "  {dimmed}// {}:{}{dimmed:#}", Escaped(file_name(&at.file)), at.line)?;
                }
                writeln!(f)?;
            }
            writeln!(f)?;
        }
        f.write_str(&self.summarize(&document, &sections))
    }

    fn summarize(&self, document: &Document<'_>, sections: &[Vec<ComparedLine<'_>>]) -> String {
        let [old_name, new_name] = self.names.each_ref().map(|name| Escaped(name));
        if self.is_empty() {
            return format!("{old_name} and {new_name} mean the same\n");
        }
        let lines = by_symbol(sections);
        let rows = self.changes.iter().map(|change| {
            let lines = lines.get(change.name.as_str()).map_or(&[][..], Vec::as_slice);
            let added = lines.iter().filter(|line| line.mark == Mark::Added).count();
            [
                change.kind.name().to_owned(),
                format!("-{} +{added}", lines.len() - added),
                self.instruction_counts(change).into_iter().flatten().join(" → "),
                format!("{} {}", self.kind_of(change), Escaped(document.shown_name(&change.name))),
            ]
        });
        let heading = ["change", "lines", "instructions", "symbol"].map(str::to_owned);
        let rows = (!self.changes.is_empty()).then_some(heading).into_iter().chain(rows).collect_vec();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let ([first, second, third], mut text) = ([0, 1, 2].map(width), String::new());
        for [change, lines, instructions, symbol] in &rows {
            _ = writeln!(text, "{change:first$}  {lines:second$}  {instructions:third$}  {symbol}");
        }
        let (count, all) = (self.changes.len(), self.changes.len() + self.unchanged_count);
        let header = if self.has_header_changed { "the header and " } else { "" };
        let verb = if count + usize::from(self.has_header_changed) == 1 { "differs" } else { "differ" };
        match count {
            0 => text + "only the header differs\n",
            _ => text + &format!("{header}{count} of {} {verb}\n", counted(all as u64, "symbol")),
        }
    }

    /// The line of a side's PTX that a line shows.
    fn ptx_line(&self, line: &ComparedLine<'_>, side: usize) -> Option<usize> {
        let module = &self.modules[side];
        let span = match line.subjects[side]? {
            (Symbol::Func(func), Some(node)) => module.func(func).body()?.at(node).span(),
            (symbol, _) => module.span(symbol),
        };
        module.lines.line_of(span?.start())
    }

    fn source_line(&self, line: &ComparedLine<'_>, side: usize) -> Option<&SourceLine> {
        let (symbol, node) = line.subjects[side]?;
        self.source_lines[side].get(&(symbol.as_func()?, node?))
    }

    /// What the symbol is in the later module that has it.
    fn kind_of(&self, change: &Change) -> &'static str {
        let side = usize::from(change.symbols[1].is_some());
        match change.symbols[side].and_then(Symbol::as_func) {
            Some(func) if self.modules[side].func(func).is_kernel() => "kernel",
            Some(_) => "function",
            None => "variable",
        }
    }

    fn instruction_counts(&self, change: &Change) -> [Option<usize>; 2] {
        [0, 1].map(|side| {
            let body = self.modules[side].func(change.symbols[side]?.as_func()?).body()?;
            Some(
                body.nodes()
                    .filter(|node| matches!(node.kind(), NodeKind::Inst(_) | NodeKind::Call(_)))
                    .count(),
            )
        })
    }
}

fn by_symbol<'l>(sections: &'l [Vec<ComparedLine<'l>>]) -> LinesBySymbol<'l> {
    let mut lines = LinesBySymbol::default();
    for line in sections.iter().flatten().filter(|line| line.mark.is_change()) {
        line.owner.into_iter().for_each(|owner| lines.entry(owner).or_default().push(line));
    }
    lines
}
