//! What became of each row between two versions, and of each word in a row that changed.

use std::ops::Range;

use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::align;
use super::document::Column;
use super::layout::{Row, Sheet};

/// Comparing words is quadratic at worst, so in longer rows only the equal start and end are found.
const MOST_COMPARED_WORDS: usize = 2_000;

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Removed,
    Added,
    Changed,
    /// It may have changed too.
    Moved,
}

impl Change {
    pub const ALL: [Self; 4] = [Self::Removed, Self::Added, Self::Changed, Self::Moved];

    pub fn name(self) -> &'static str {
        match self {
            Self::Removed => "removed",
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Moved => "moved",
        }
    }
}

/// The old version is side 0, and the new one side 1.
pub(super) struct Comparison {
    /// For each new row, the old one that stands beside it.
    pub matches: Vec<Option<usize>>,
    /// For each row of a side, the row that it is on the other.
    others: [Vec<Option<usize>>; 2],
    /// Of each new row.
    changes: Vec<Option<Change>>,
}

impl Comparison {
    /// Of a column with the one just before it.
    pub fn of_step(old: &Column, new: &Column) -> Self {
        Self::of(&old.sheet, &new.sheet, &new.counterparts, new.matches.clone())
    }

    /// Of the two ends of these steps.
    pub fn across(old: &Sheet, new: &Sheet, steps: &[Self]) -> Self {
        let first_row = |row| steps.iter().rev().try_fold(row, |row, step| step.other(1, row));
        let counterparts: Vec<_> = (0..new.rows.len()).map(first_row).collect();
        Self::of(old, new, &counterparts, align::match_rows(old, new, &counterparts))
    }

    fn of(old: &Sheet, new: &Sheet, counterparts: &[Option<usize>], matches: Vec<Option<usize>>) -> Self {
        let compare = |(index, row): (usize, &Row)| {
            let is_alike = |&other: &usize| resemble([(old, &old.rows[other]), (new, row)]);
            let origin = counterparts[index].or_else(|| matches[index].filter(is_alike));
            let change = match origin {
                None => Some(Change::Added),
                Some(_) if origin != matches[index] => Some(Change::Moved),
                Some(other) => {
                    (!read_alike([(old, &old.rows[other]), (new, row)])).then_some(Change::Changed)
                }
            };
            (origin, change)
        };
        let (origins, changes): (Vec<_>, _) = new.rows.iter().enumerate().map(compare).unzip();
        Self { matches, others: [align::inverse(&origins, old.rows.len()), origins], changes }
    }

    /// The row that a row of `side` is on the other side.
    pub fn other(&self, side: usize, row: usize) -> Option<usize> {
        self.others[side][row]
    }

    pub fn change(&self, side: usize, row: usize) -> Option<Change> {
        match side {
            0 => self.other(0, row).map_or(Some(Change::Removed), |new| self.changes[new]),
            _ => self.changes[row],
        }
    }

    /// How many rows had this happen to them.
    pub fn count(&self, change: Change) -> usize {
        let side = usize::from(change != Change::Removed);
        (0..self.others[side].len()).filter(|&row| self.change(side, row) == Some(change)).count()
    }
}

/// Depth, wrapping and comments do not count.
fn read_alike(rows: [(&Sheet, &Row); 2]) -> bool {
    let [old, new] = rows.map(|(sheet, row)| sheet.code(row));
    old == new || old.split_ascii_whitespace().eq(new.split_ascii_whitespace())
}

/// Whether two rows that merely stand side by side are better read as one that changed: they share most of their words.
fn resemble(rows: [(&Sheet, &Row); 2]) -> bool {
    let [old, new] =
        rows.map(|(sheet, row)| sheet.words(row).map(|(word, _)| word).collect::<FxHashSet<_>>());
    2 * old.intersection(&new).count() > old.len().max(new.len()) || read_alike(rows)
}

/// Where the row of `side` has words that the other row lacks, in order.
pub(super) fn differing_words(rows: [(&Sheet, &Row); 2], side: usize) -> Vec<Range<usize>> {
    let [(old_places, old), (new_places, new)] = rows.map(|(sheet, row)| {
        let (mut places, mut words) = (Vec::new(), Vec::new());
        sheet.for_each_piece(row, row.text.start..row.code_end, |start, text, _| {
            if !text.trim().is_empty() {
                places.push(start..start + text.len());
                words.push(text.trim());
            }
        });
        (places, words)
    });
    let places = [old_places, new_places];
    let runs: Vec<_> = if old.len() + new.len() <= MOST_COMPARED_WORDS {
        let steps = capture_diff_slices(Algorithm::Myers, &old, &new).into_iter();
        let changes = steps.filter(|step| step.tag() != DiffTag::Equal);
        changes.map(|step| if side == 0 { step.old_range() } else { step.new_range() }).collect()
    } else {
        let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
        let end = places[side].len() - ends.take_while(|(old, new)| old == new).count();
        std::iter::once(start..end).collect()
    };
    let runs = runs.into_iter().filter(|run| !run.is_empty());
    runs.map(|run| places[side][run.start].start..places[side][run.end - 1].end).collect()
}
