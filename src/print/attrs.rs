//! The rows that attributes belong on. A diagnostic becomes an attribute of the place that it points at.

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{Key, Local, Sheet, Style};
use crate::ir::{Attr, Func, FuncBody, Subject};
use crate::{Diagnostic, Module};

#[derive(Copy, Clone)]
pub(super) enum Place {
    /// An attribute of the IR, which goes when its subject does.
    On(Subject),
    /// A diagnostic, which shows even if its subject is gone.
    About(Subject),
    /// A diagnostic at this offset in the PTX text.
    Offset(u32),
}

/// The diagnostics about one version, by function; `None` stands for the module.
pub(super) type AttrsByFunc = FxHashMap<Option<Func>, Vec<(Place, Attr)>>;

/// The attributes of `body` that `old`, its version before, does not have.
pub(super) fn added_since(body: &FuncBody, old: Option<&FuncBody>) -> Vec<(Place, Attr)> {
    let mut added = Vec::new();
    for (&subject, &set) in &body.attrs {
        let old_set = old.and_then(|old| *old.attrs.get(&subject)?);
        let shown: FxHashSet<_> = body.attr_sets.get(old_set).iter().collect();
        let attrs = body.attr_sets.get(set).iter().filter(|attr| !shown.contains(attr));
        added.extend(attrs.map(|attr| (Place::On(subject), attr.clone())));
    }
    added
}

pub(super) fn of_diagnostics<'d>(
    module: &Module,
    diagnostics: impl Iterator<Item = &'d Diagnostic>,
) -> AttrsByFunc {
    let mut groups = AttrsByFunc::default();
    let names: FxHashMap<_, _> = module.funcs().map(|(func, def)| (&module.cx[def.name], func)).collect();
    let mut spans: Vec<_> =
        module.funcs().filter_map(|(func, def)| Some((def.body()?.span?, func))).collect();
    spans.sort_by_key(|(span, _)| span.start());
    let func_at = |offset: u32| {
        let &(span, func) = spans[..spans.partition_point(|(span, _)| span.start() <= offset)].last()?;
        (offset < span.end()).then_some(func)
    };
    for diagnostic in diagnostics {
        let in_ir = diagnostic.place_in_ir().and_then(|(name, node)| Some((*names.get(name)?, node)));
        let (func, place) = match (in_ir, diagnostic.primary().map(|label| label.span().start())) {
            (Some((func, Some(node))), _) if let Some(body) = module.func(func).body() => {
                (Some(func), Place::About(body.nodes.handle(node).into()))
            }
            (Some((func, _)), Some(offset)) => (Some(func), Place::Offset(offset)),
            (None, Some(offset)) => (func_at(offset), Place::Offset(offset)),
            (_, None) => (in_ir.map(|(func, _)| func), Place::About(Subject::Whole)),
        };
        groups.entry(func).or_default().push((place, diagnostic.into()));
    }
    groups
}

/// Puts each attribute on its row. One whose subject is gone goes where `earlier` shows that.
pub(super) fn attach(
    sheet: &mut Sheet,
    body: &FuncBody,
    mut earlier: Option<&mut Sheet>,
    attrs: Vec<(Place, Attr)>,
) {
    if attrs.is_empty() {
        return;
    }
    let (here, before) = (subject_rows(sheet), earlier.as_deref().map(subject_rows));
    let statements = statement_rows(sheet, body);
    for (place, attr) in attrs {
        let subject = match place {
            Place::On(subject) | Place::About(subject) => subject,
            Place::Offset(offset) => {
                let found = statements[..statements.partition_point(|&(start, _)| start <= offset)].last();
                sheet
                    .attrs
                    .push((found.map(|&(_, row)| row).or(here(sheet, Subject::Whole)).unwrap_or(0), attr));
                continue;
            }
        };
        if let Some(row) = here(sheet, subject) {
            sheet.attrs.push((row, attr));
        } else if let (Some(before), Some(earlier)) = (&before, &mut earlier)
            && let Some(row) = before(earlier, subject)
        {
            earlier.attrs.push((row, attr));
        } else if let Place::About(_) = place {
            sheet.attrs.push((here(sheet, Subject::Whole).unwrap_or(0), attr));
        }
    }
}

fn subject_rows(sheet: &Sheet) -> impl Fn(&Sheet, Subject) -> Option<usize> + use<> {
    let signature = sheet.rows.iter().position(|row| row.key == Some(Key::Signature));
    let mut values = FxHashMap::default();
    for (index, row) in sheet.rows.iter().enumerate() {
        for (_, style) in sheet.words(row) {
            if let Style::Def(Local::Value(value)) = style {
                values.insert(value, index);
            }
        }
    }
    move |sheet, subject| match subject {
        Subject::Whole => signature,
        Subject::Node(node) => sheet.node_rows[node].map(|row| row as usize),
        Subject::Value(value) => values.get(&value).copied(),
    }
}

/// Where each statement starts in the PTX text, in order, with its row. That of a loop is the branch that repeats it.
pub(super) fn statement_rows(sheet: &Sheet, body: &FuncBody) -> Vec<(u32, usize)> {
    let rows = sheet.rows_by_key();
    let statements = body.nodes.iter().filter_map(|(node, _)| {
        let row = sheet.node_rows[node]? as usize;
        Some((body.at(node).span()?.start(), rows.get(&Key::Repeat(node)).copied().unwrap_or(row)))
    });
    let mut statements: Vec<_> = statements.collect();
    statements.sort();
    statements
}
