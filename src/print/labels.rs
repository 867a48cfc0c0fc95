//! The labels of the overlays that the text shows.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::document::{Column, Section};
use super::{Document, Fact};

/// What follows some rows of a sheet.
pub(super) type Labels = FxHashMap<usize, String>;

impl Document<'_> {
    /// For each row, the hottest fact of each overlay that is shown. Only a section's last column has any.
    pub(super) fn labels(&self, section: &Section, column: &Column) -> Labels {
        let last = column.versions.end - 1;
        let number = section.symbol.filter(|_| last + 1 == self.plan.versions.len());
        let Some((func, _)) = number.and_then(|number| self.lineages[number].func(&self.plan, last)) else {
            return Labels::default();
        };
        let mut hottest = BTreeMap::<_, &Fact>::new();
        for (number, overlay) in self.plan.overlays.iter().enumerate().filter(|(_, overlay)| overlay.is_shown)
        {
            for (node, fact) in overlay.facts.get(&func).into_iter().flatten() {
                let Some(row) = column.sheet.node_rows[*node] else { continue };
                let known = hottest.entry((row as usize, number)).or_insert(fact);
                *known = if known.heat < fact.heat { fact } else { known };
            }
        }
        let rows = hottest.into_iter().chunk_by(|&((row, _), _)| row);
        rows.into_iter().map(|(row, facts)| (row, facts.map(|(_, fact)| &fact.label).join("; "))).collect()
    }
}
