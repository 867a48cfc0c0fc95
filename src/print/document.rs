//! A plan, laid out: a section for each function, with a column for each version in which it reads differently.

use std::fmt;
use std::ops::Range;

use super::attrs::{self, AttrsByFunc};
use super::layout::{self, Globals, Names, Notation, Sheet, ShortNames, ValueNames};
use super::pairing::Relation;
use super::symbols::{self, Lineage};
use super::{Plan, align, analyses};
use crate::ir::FuncBody;
use crate::parallel;

/// A [`Plan`] that has been laid out. Its `Display` is the plain text.
pub struct Document<'a> {
    pub(super) plan: Plan<'a>,
    /// The symbols that are shown. Their places here are their numbers.
    pub(super) lineages: Vec<Lineage>,
    pub(super) short_names: ShortNames<'a>,
    /// The module's declarations first, unless there is no version.
    pub(super) sections: Vec<Section>,
}

pub(super) struct Section {
    /// The number of its function; `None` for the declarations.
    pub symbol: Option<usize>,
    pub columns: Vec<Column>,
}

pub(super) struct Column {
    pub versions: Range<usize>,
    /// That of the last of its versions. It has no rows if they lack the function.
    pub sheet: Sheet,
    /// For each row, the one beside it in the column before.
    pub matches: Vec<Option<usize>>,
    /// For each row, the one with its key in the column before, which is not beside it if it has moved.
    pub counterparts: Vec<Option<usize>>,
}

impl Section {
    pub fn last_column(&self) -> &Column {
        self.columns.last().expect("a section has a column")
    }

    /// Adds the next version.
    fn push(&mut self, mut sheet: Sheet, relation: Relation<'_>) {
        match self.columns.last_mut() {
            Some(last) if last.sheet.reads_as(&sheet) => {
                sheet.attrs.splice(..0, std::mem::take(&mut last.sheet.attrs));
                (last.sheet, last.versions.end) = (sheet, last.versions.end + 1);
            }
            Some(last) => {
                let (version, counterparts) =
                    (last.versions.end, align::counterparts(&last.sheet, &sheet, relation));
                let matches = align::match_rows(&last.sheet, &sheet, &counterparts);
                self.columns.push(Column { versions: version..version + 1, sheet, matches, counterparts });
            }
            None => {
                let matches = vec![None; sheet.rows.len()];
                self.columns.push(Column { versions: 0..1, sheet, matches, counterparts: Vec::new() });
            }
        }
    }
}

impl<'a> Document<'a> {
    pub(super) fn of(mut plan: Plan<'a>) -> Self {
        let lineages = symbols::lineages(&plan);
        if let Some(last) = plan.versions.len().checked_sub(1).filter(|_| plan.analyzes) {
            let defined = lineages
                .iter()
                .filter_map(|lineage| lineage.func(&plan, last))
                .filter(|(_, def)| def.body().is_some());
            let funcs: Vec<_> = defined.map(|(func, _)| func).collect();
            plan.overlays.extend(analyses::overlays(
                plan.versions[last].module,
                &funcs,
                plan.block,
                plan.machine_code,
            ));
        }
        let short_names = match plan.notation {
            Notation::Readable => layout::short_names(plan.versions.iter().map(|version| version.module)),
            Notation::Canonical => ShortNames::default(),
        };
        let versions = plan.versions.iter().enumerate().map(|(index, version)| {
            let mut globals = Globals::new(version.module, plan.notation, &short_names);
            globals
                .numbers
                .extend(lineages.iter().zip(0..).filter_map(|(it, number)| Some((it.0[index]?, number))));
            let warnings = if index == 0 { version.module.warnings() } else { &[] };
            let added = if index + 1 == plan.versions.len() { plan.diagnostics.as_slice() } else { &[] };
            let shown =
                warnings.iter().chain(added.iter().copied()).filter(|_| plan.notation == Notation::Readable);
            (globals, attrs::of_diagnostics(version.module, shown))
        });
        let layout = Layout { plan: &plan, lineages: &lineages, versions: versions.collect() };

        let funcs = (0..lineages.len()).filter(|&number| lineages[number].has_code(&plan));
        let parts = (!plan.versions.is_empty()).then_some(None).into_iter().chain(funcs.map(Some));
        let sections = parallel::map(
            parts.collect(),
            |&number| number.map_or(0, |number| layout.node_count(number)),
            || (),
            |(), number| {
                let mut section = number.map_or_else(|| layout.declarations(), |number| layout.func(number));
                section.columns.iter_mut().for_each(|column| column.sheet.attrs.sort_by_key(|&(row, _)| row));
                section
            },
        );
        Self { plan, lineages, short_names, sections }
    }

    /// The code of a section in one version.
    pub(super) fn body(&self, section: &Section, version: usize) -> Option<&'a FuncBody> {
        self.lineages[section.symbol?].func(&self.plan, version)?.1.body()
    }

    /// The last name of the symbol with this number.
    pub(super) fn symbol_name(&self, number: usize) -> &'a str {
        let (version, symbol) = self.lineages[number].latest();
        let module = self.plan.versions[version].module;
        &module.cx[module.name(symbol)]
    }

    pub(super) fn short_name(&self, number: usize) -> &str {
        let name = self.symbol_name(number);
        self.short_names.get(name).map_or(name, |names| &names.short)
    }

    /// The names of the versions of a column.
    pub(super) fn version_names(&self, column: &Column) -> impl Iterator<Item = &str> {
        self.plan.versions[column.versions.clone()].iter().map(|version| version.name.as_str())
    }
}

impl fmt::Debug for Document<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").finish_non_exhaustive()
    }
}

struct Layout<'l> {
    plan: &'l Plan<'l>,
    lineages: &'l [Lineage],
    versions: Vec<(Globals<'l>, AttrsByFunc)>,
}

impl Layout<'_> {
    fn node_count(&self, number: usize) -> usize {
        let defs =
            (0..self.versions.len()).filter_map(|version| self.lineages[number].func(self.plan, version));
        defs.filter_map(|(_, def)| def.body()).map(|body| body.nodes.len()).sum()
    }

    fn declarations(&self) -> Section {
        let mut section = Section { symbol: None, columns: Vec::new() };
        let is_declaration = |number: u32| !self.lineages[number as usize].has_code(self.plan);
        for (version, (globals, diagnostics)) in self.versions.iter().enumerate() {
            let mut sheet = layout::lay_out_declarations(globals, is_declaration);
            let on_module = diagnostics.get(&None).into_iter().flatten().map(|(_, attr)| (0, attr.clone()));
            let on_imports = sheet.rows.iter().enumerate().filter_map(|(index, row)| {
                let Some(layout::Key::Symbol(number)) = row.key else { return None };
                let (func, _) = self.lineages[number as usize].func(self.plan, version)?;
                Some(diagnostics.get(&Some(func))?.iter().map(move |(_, attr)| (index, attr.clone())))
            });
            sheet.attrs = on_module.chain(on_imports.flatten()).collect();
            section.push(sheet, Relation::Unrelated);
        }
        section
    }

    fn func(&self, number: usize) -> Section {
        let (lineage, no_body) = (&self.lineages[number], FuncBody::new(Default::default()));
        let mut section = Section { symbol: Some(number), columns: Vec::new() };
        let (mut old_body, mut old_names) = (&no_body, ValueNames::default());
        for (version, (globals, diagnostics)) in self.versions.iter().enumerate() {
            // Most passes of a long pipeline change nothing, and then share their module.
            if let Some(last) = section.columns.last_mut()
                && diagnostics.is_empty()
                && self.plan.pairing.is_none()
                && std::ptr::eq(globals.module, self.versions[version - 1].0.module)
            {
                last.versions.end += 1;
                continue;
            }
            let Some((func, def)) = lineage.func(self.plan, version) else {
                section.push(Sheet::default(), Relation::Unrelated);
                continue;
            };
            let (body, relation) =
                (globals.body(def), lineage.relation(self.plan, version.saturating_sub(1), version));
            if matches!(relation, Relation::Unrelated) {
                old_names = ValueNames::default();
            }
            let names = Names::after(globals, def, old_names, relation.old_values(old_body, body));
            let mut sheet = layout::lay_out_func(&names, func);

            let keeps_handles = matches!(relation, Relation::SameHandles);
            let mut all = match self.plan.notation {
                Notation::Readable => attrs::added_since(body, keeps_handles.then_some(old_body)),
                Notation::Canonical => Vec::new(),
            };
            all.extend(diagnostics.get(&Some(func)).into_iter().flatten().cloned());
            let earlier =
                section.columns.last_mut().filter(|_| keeps_handles).map(|column| &mut column.sheet);
            attrs::attach(&mut sheet, body, earlier, all);

            section.push(sheet, relation);
            (old_body, old_names) = (body, names.values);
        }
        section
    }
}
