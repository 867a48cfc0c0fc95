//! The control-flow graph for Graphviz.

use std::fmt::{self, Display, Write};

use super::Document;
use super::layout::{Globals, Names, Sheet, case, cases, plain_node, test};
use crate::Error;
use crate::flow::{BlockEnd, Cfg, Copies};
use crate::ir::Type;

/// Graphviz refuses a string of more than 16 kB, so a label keeps this many lines of this many characters.
const MOST_LINES: usize = 60;
const LONGEST_LINE_CHARS: usize = 120;
/// How many blocks without code one edge passes through, so that long chains of them cost no more than short ones.
const MOST_SKIPPED: usize = 64;

impl Document<'_> {
    /// The control flow of each function of the last version, as a `digraph` in the DOT language.
    ///
    /// The edges are those that threads take, in either form of the IR. Each lists the values that it hands on.
    ///
    /// # Errors
    /// If that version is not valid.
    pub fn render_to_dot(&self) -> Result<String, Error> {
        let Some(version) = self.plan.versions.last() else { return Ok("digraph {}\n".into()) };
        version.module.verify()?;
        let globals = Globals::new(version.module, self.plan.notation, &self.short_names);
        let graphs = fmt::from_fn(|f| {
            for (number, lineage) in self.lineages.iter().enumerate() {
                let last = lineage.func(&self.plan, self.plan.versions.len() - 1);
                let Some((_, def)) = last.filter(|(_, def)| def.body().is_some()) else { continue };
                writeln!(
                    f,
                    "  subgraph cluster_{number} {{\n    label=\"{}\";",
                    escaped(self.short_name(number))
                )?;
                graph(f, number, &Names::of(&globals, def))?;
                writeln!(f, "  }}")?;
            }
            Ok(())
        });
        let font = "fontname=monospace, fontsize=10";
        Ok(format!(
            "digraph {{\n  graph [{font}];\n  node [{font}, shape=box];\n  edge [{font}];\n{graphs}}}\n"
        ))
    }
}

fn graph(f: &mut fmt::Formatter<'_>, func: usize, names: &Names<'_>) -> fmt::Result {
    let (body, cfg) = (names.body, Cfg::of(names.cx, names.body, Copies::Kept));
    let code =
        |block| cfg.nodes(block).iter().map(|&node| body.at(node)).filter(|node| node.mark().is_none());
    let copies = |out: &mut Sheet, block: u32| {
        let block = &cfg.blocks[block as usize];
        for (&to, &from) in block.destinations.iter().zip(block.sources) {
            if body.at(to).ty() != Type::Selector {
                names.value(out, to);
                names.value(out.equals(), from);
                out.end_row(None);
            }
        }
    };
    let mut numbers = vec![None; cfg.blocks.len()];
    let mut blocks = vec![0];
    numbers[0] = Some(0);
    for number in 0.. {
        let Some(&block) = blocks.get(number) else { break };
        let (mut text, end) = (Sheet::default(), cfg.blocks[block as usize].end);
        for node in code(block) {
            plain_node(&mut text, names, node);
            text.end_row(None);
        }
        let branch = if let BlockEnd::Branch { node, .. } = end { Some(body.at(node)) } else { None };
        if let Some(node) = branch {
            test(&mut text, names, node);
            text.end_row(None);
        } else if end == BlockEnd::Return {
            names.values(text.put("return "), body.at(body.root()).outputs());
            text.end_row(None);
        }
        writeln!(f, "    f{func}_{number} [label=\"{}\"];", label(&text))?;

        let cases = branch.map(cases).unwrap_or_default();
        for (arm, mut target) in cfg.successors(block).iter().copied().enumerate() {
            let mut text = Sheet::default();
            match branch {
                Some(_) if let Some(indices) = cases.get(arm) => case(&mut text, indices).end_row(None),
                Some(_) => text.put(if arm == 0 { "then" } else { "else" }).end_row(None),
                None => copies(&mut text, block),
            }
            for _ in 0..MOST_SKIPPED {
                let (BlockEnd::Jump(next), None) = (cfg.blocks[target as usize].end, code(target).next())
                else {
                    break;
                };
                copies(&mut text, std::mem::replace(&mut target, next));
            }
            let target = numbers[target as usize].get_or_insert_with(|| {
                blocks.push(target);
                blocks.len() - 1
            });
            writeln!(f, "    f{func}_{number} -> f{func}_{target} [label=\"{}\"];", label(&text))?;
        }
    }
    Ok(())
}

/// Lines that are flush left. Of too many, the first and the last are kept.
fn label(sheet: &Sheet) -> impl Display {
    fmt::from_fn(move |f| {
        let lines: Vec<_> = sheet.rows.iter().flat_map(|row| sheet.code(row).lines()).collect();
        let (first, rest) = lines.split_at(lines.len().min(MOST_LINES / 2));
        let (hidden, last) = rest.split_at(rest.len().saturating_sub(MOST_LINES / 2));
        let gap = (!hidden.is_empty()).then(|| format!(".. {} more", hidden.len()));
        let mut shown = first.iter().copied().chain(gap.as_deref()).chain(last.iter().copied());
        shown.try_for_each(|line| write!(f, "{}\\l", escaped(line)))
    })
}

/// Graphviz reads both backslashes and HTML's entities in a quoted label.
fn escaped(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().take(LONGEST_LINE_CHARS).try_for_each(|character| match character {
            '"' | '\\' => write!(f, "\\{character}"),
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            _ => f.write_char(if character.is_control() { char::REPLACEMENT_CHARACTER } else { character }),
        })
    })
}
