//! Lines up the rows of two versions.
//!
//! Rows with equal keys are *counterparts*. They are matched as in a patience diff, in O(n log n), and those that this
//! leaves out have moved. The other rows between two matches are matched by their text.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::layout::{Key, Sheet};
use super::pairing::Relation;

/// Comparing text is quadratic at worst, so the rows of a longer stretch are simply put side by side.
const MOST_COMPARED_ROWS: usize = 2_000;

/// For each row of `new`, the row of `old` that has its key.
pub(super) fn counterparts(old: &Sheet, new: &Sheet, relation: Relation<'_>) -> Vec<Option<usize>> {
    let old_rows = old.rows_by_key();
    new.rows.iter().map(|row| old_rows.get(&relation.old_key(row.key?)?).copied()).collect()
}

/// For each of `old_count` old rows, the new row that has it as its old one.
pub(super) fn inverse(old_rows: &[Option<usize>], old_count: usize) -> Vec<Option<usize>> {
    let mut new_rows = vec![None; old_count];
    for (new, old) in old_rows.iter().enumerate() {
        if let Some(old) = *old {
            new_rows[old] = Some(new);
        }
    }
    new_rows
}

/// For each row of `new`, the row of `old` that stands beside it. Those rise.
pub(super) fn match_rows(old: &Sheet, new: &Sheet, counterparts: &[Option<usize>]) -> Vec<Option<usize>> {
    let successors = inverse(counterparts, old.rows.len());
    let strangers = |rows: Range<usize>, others: &[Option<usize>]| -> Vec<usize> {
        rows.filter(|&row| others[row].is_none()).collect()
    };
    let (mut matches, mut done) = (vec![None; new.rows.len()], (0, 0));
    let anchors = longest_rising(&in_same_region(old, new, counterparts, &successors));
    for (old_index, new_index) in anchors.into_iter().chain([(old.rows.len(), new.rows.len())]) {
        let between = [strangers(done.0..old_index, &successors), strangers(done.1..new_index, counterparts)];
        match_text(old, &between[0], new, &between[1], &mut matches);
        if let Some(matched) = matches.get_mut(new_index) {
            *matched = Some(old_index);
        }
        done = (old_index + 1, new_index + 1);
    }
    matches
}

/// The counterparts, old and new, without those that went from one lasting region to another. Order alone would take
/// three instructions that leave a loop for a `loop {` that has moved past them.
fn in_same_region(
    old: &Sheet,
    new: &Sheet,
    counterparts: &[Option<usize>],
    successors: &[Option<usize>],
) -> Vec<(usize, usize)> {
    let (old_openers, new_openers) = (openers(old), openers(new));
    let (mut pairs, mut has_left) = (Vec::new(), vec![false; new.rows.len()]);
    for (row, &counterpart) in counterparts.iter().enumerate() {
        let Some(old_row) = counterpart else { continue };
        let (from, to) = (old_openers[old_row], new_openers[row]);
        let both_last = from.is_none_or(|from| successors[from].is_some())
            && to.is_none_or(|to| counterparts[to].is_some());
        has_left[row] =
            to.is_some_and(|to| has_left[to]) || (both_last && from != to.and_then(|to| counterparts[to]));
        if !has_left[row] {
            pairs.push((old_row, row));
        }
    }
    pairs
}

/// For each row, the one that opens its region; `None` outside all.
fn openers(sheet: &Sheet) -> Vec<Option<usize>> {
    let mut open = Vec::<usize>::new();
    let openers = sheet.rows.iter().enumerate().map(|(index, row)| {
        while open.pop_if(|&mut opener| sheet.rows[opener].depth >= row.depth).is_some() {}
        let opener = open.last().copied();
        if row.key.is_some_and(Key::may_open_region) {
            open.push(index);
        }
        opener
    });
    openers.collect()
}

fn match_text(
    old: &Sheet,
    old_rows: &[usize],
    new: &Sheet,
    new_rows: &[usize],
    matches: &mut [Option<usize>],
) {
    let mut side_by_side = |from_old: &[usize], from_new: &[usize]| {
        from_old.iter().zip(from_new).for_each(|(&old, &new)| matches[new] = Some(old));
    };
    if old_rows.is_empty() || new_rows.is_empty() || old_rows.len() + new_rows.len() > MOST_COMPARED_ROWS {
        return side_by_side(old_rows, new_rows);
    }
    let old_texts: Vec<_> = old_rows.iter().map(|&row| old.code(&old.rows[row])).collect();
    let new_texts: Vec<_> = new_rows.iter().map(|&row| new.code(&new.rows[row])).collect();
    for step in capture_diff_slices(Algorithm::Myers, &old_texts, &new_texts) {
        if let (DiffTag::Equal | DiffTag::Replace, from_old, from_new) = step.as_tag_tuple() {
            side_by_side(&old_rows[from_old], &new_rows[from_new]);
        }
    }
}

/// A longest subsequence whose first members rise.
fn longest_rising(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let (mut ends, mut before) = (Vec::<usize>::new(), Vec::with_capacity(pairs.len()));
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].0 < pair.0);
        before.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let backwards = std::iter::successors(ends.last().copied(), |&index| before[index]);
    let mut rising: Vec<_> = backwards.map(|index| pairs[index]).collect();
    rising.reverse();
    rising
}

/// The lines of a table with these columns, each given by its [`match_rows`]: for every column a row or a blank.
pub(super) fn table<'m>(columns: impl Iterator<Item = &'m [Option<usize>]>) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for (column, matches) in columns.enumerate() {
        let mut earlier = std::mem::replace(&mut lines, Vec::with_capacity(matches.len())).into_iter();
        let extended = |mut line: Line, row| {
            line.resize(column, None);
            line.push(row);
            line
        };
        for (row, &matched) in matches.iter().enumerate() {
            let mut beside = Line::new();
            while matched.is_some()
                && let Some(line) = earlier.next()
            {
                if line[column - 1] == matched {
                    beside = line;
                    break;
                }
                lines.push(extended(line, None));
            }
            lines.push(extended(beside, Some(row)));
        }
        lines.extend(earlier.map(|line| extended(line, None)));
    }
    lines
}

pub(super) type Line = smallvec::SmallVec<[Option<usize>; 1]>;
