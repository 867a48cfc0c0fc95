//! Lines up the rows of two versions.
//!
//! Rows with equal keys are matched as in a patience diff, in O(n log n). Those between are matched by their text.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::layout::Sheet;
use super::pairing::Relation;

/// Comparing text is quadratic at worst, so the rows of a longer stretch are simply put side by side.
const MOST_COMPARED_ROWS: usize = 2_000;

/// For each row of `new`, the row of `old` that stands beside it. Those rise.
pub(super) fn match_rows(old: &Sheet, new: &Sheet, relation: Relation<'_>) -> Vec<Option<usize>> {
    let old_rows = old.rows_by_key();
    let same = new
        .rows
        .iter()
        .zip(0..)
        .filter_map(|(row, index)| Some((*old_rows.get(&relation.old_key(row.key?)?)?, index)));
    let mut matches = vec![None; new.rows.len()];
    let mut done = (0, 0);
    for (old_index, new_index) in longest_rising(&same.collect::<Vec<_>>()) {
        match_text(old, done.0..old_index, new, done.1..new_index, &mut matches);
        matches[new_index] = Some(old_index);
        done = (old_index + 1, new_index + 1);
    }
    match_text(old, done.0..old.rows.len(), new, done.1..new.rows.len(), &mut matches);
    matches
}

fn match_text(
    old: &Sheet,
    old_rows: Range<usize>,
    new: &Sheet,
    new_rows: Range<usize>,
    matches: &mut [Option<usize>],
) {
    let mut side_by_side = |from_old: Range<usize>, from_new: Range<usize>| {
        from_old
            .zip(from_new)
            .for_each(|(old, new)| matches[new_rows.start + new] = Some(old_rows.start + old));
    };
    if old_rows.is_empty() || new_rows.is_empty() || old_rows.len() + new_rows.len() > MOST_COMPARED_ROWS {
        return side_by_side(0..old_rows.len(), 0..new_rows.len());
    }
    let old_texts: Vec<_> = old.rows[old_rows.clone()].iter().map(|row| old.code(row)).collect();
    let new_texts: Vec<_> = new.rows[new_rows.clone()].iter().map(|row| new.code(row)).collect();
    for step in capture_diff_slices(Algorithm::Myers, &old_texts, &new_texts) {
        if let (DiffTag::Equal | DiffTag::Replace, from_old, from_new) = step.as_tag_tuple() {
            side_by_side(from_old, from_new);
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
