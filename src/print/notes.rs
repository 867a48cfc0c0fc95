//! Notes beside the IR, and the rows that they belong on.

use rustc_hash::FxHashMap;

use super::layout::{Key, Local, Sheet, Style};
use crate::ir::{Func, FuncBody, Note, Subject};
use crate::{Diagnostic, Module};

#[derive(Copy, Clone)]
pub(super) enum Place {
    Subject(Subject),
    /// In the PTX text.
    Offset(u32),
}

/// The notes on one version, by function; `None` stands for the module.
pub(super) type NotesByFunc = FxHashMap<Option<Func>, Vec<(Place, Note)>>;

pub(super) fn group_by_func<'d>(
    module: &Module,
    diagnostics: impl Iterator<Item = &'d Diagnostic>,
) -> NotesByFunc {
    let mut groups = NotesByFunc::default();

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
                (Some(func), Place::Subject(body.nodes.handle(node).into()))
            }
            (Some((func, _)), Some(offset)) => (Some(func), Place::Offset(offset)),
            (None, Some(offset)) => (func_at(offset), Place::Offset(offset)),
            (_, None) => (in_ir.map(|(func, _)| func), Place::Subject(Subject::Whole)),
        };
        groups.entry(func).or_default().push((place, diagnostic.into()));
    }
    groups
}

/// Puts each note on its row. One whose subject is gone goes where `earlier` shows that, or else on the signature.
pub(super) fn attach(
    sheet: &mut Sheet,
    body: &FuncBody,
    mut earlier: Option<&mut Sheet>,
    notes: Vec<(Place, Note)>,
) {
    if notes.is_empty() {
        return;
    }
    let (here, before) = (subject_rows(sheet), earlier.as_deref().map(subject_rows));
    let (statements, signature) = (statement_rows(sheet, body), signature_row(sheet));
    for (place, note) in notes {
        let row = match place {
            Place::Subject(subject) => here(sheet, subject),
            Place::Offset(offset) => statements[..statements.partition_point(|&(start, _)| start <= offset)]
                .last()
                .map(|&(_, row)| row),
        };
        if let (None, Place::Subject(subject), Some(before), Some(earlier)) =
            (row, place, &before, &mut earlier)
            && let Some(row) = before(earlier, subject)
        {
            earlier.notes.push((row, note));
        } else {
            sheet.notes.push((row.unwrap_or(signature), note));
        }
    }
}

fn signature_row(sheet: &Sheet) -> usize {
    sheet.rows.iter().position(|row| row.key == Some(Key::Signature)).unwrap_or(0)
}

fn subject_rows(sheet: &Sheet) -> impl Fn(&Sheet, Subject) -> Option<usize> + use<> {
    let mut values = FxHashMap::default();
    for (index, row) in sheet.rows.iter().enumerate() {
        for (_, style) in sheet.words(row) {
            if let Style::Def(Local::Value(value)) = style {
                values.insert(value, index);
            }
        }
    }
    move |sheet, subject| match subject {
        Subject::Whole => None,
        Subject::Node(node) => sheet.node_rows[node].map(|row| row as usize),
        Subject::Value(value) => values.get(&value).copied(),
    }
}

/// Where each statement starts in the PTX text, in order, with its row. That of a loop is the branch that repeats it.
pub(super) fn statement_rows(sheet: &Sheet, body: &FuncBody) -> Vec<(u32, usize)> {
    let repeats = sheet.rows.iter().enumerate().filter_map(|(index, row)| match row.key {
        Some(Key::Repeat(node)) => Some((node, index)),
        _ => None,
    });
    let repeats: FxHashMap<_, _> = repeats.collect();
    let statements = body.nodes.iter().filter_map(|(node, _)| {
        let row = sheet.node_rows[node]? as usize;
        Some((body.at(node).span()?.start(), repeats.get(&node).copied().unwrap_or(row)))
    });
    let mut statements: Vec<_> = statements.collect();
    statements.sort();
    statements
}
