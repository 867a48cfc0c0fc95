//! Finds what a reader can fold or jump to: regions, runs of straight-line code, and loops.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use super::flow::Work;
use super::rows::{Role, Table};
use crate::Context;
use crate::ir::{FuncBody, NodeKind, Step};
use crate::print::layout::Key;

/// Less straight-line code is not worth a fold.
const SHORTEST_RUN_ROWS: usize = 4;
/// How many kinds of instruction a folded run names.
const MOST_NAMED_KINDS: usize = 3;
/// How often an inner loop is taken to run for each iteration of the one around it.
const GUESSED_TRIPS: u64 = 4;

pub(super) fn mark(table: &mut Table<'_>, cx: &Context, body: &FuncBody) {
    mark_regions(table);
    mark_loops(table, cx, body);
    // Beside another version, it is the unchanged lines that fold.
    if table.comparison.is_none() {
        mark_runs(table, cx, body);
    }
}

fn mark_regions(table: &mut Table<'_>) {
    let (rows, mut open) = (&table.sheet().rows, Vec::<usize>::new());
    for (index, row) in rows.iter().enumerate() {
        while let Some(opener) = open.pop_if(|&mut opener| rows[opener].depth >= row.depth) {
            if index > opener + 1 && rows[opener].key.is_some_and(Key::may_open_region) {
                let line = table.line_of_last(opener);
                table.info[line].fold_end = Some(table.line_of_last(index));
            }
        }
        open.push(index);
    }
}

/// The main loop has the most matrix products of its own, or else the most instructions, weighted by its depth.
fn mark_loops(table: &mut Table<'_>, cx: &Context, body: &FuncBody) {
    let (mut open, mut weighed) = (Vec::<(u64, u64)>::new(), Vec::new());
    for step in body.walk() {
        match step {
            Step::EnterNode(node) => match (body.at(node).kind(), open.last_mut()) {
                (NodeKind::Loop(_), _) => open.push((0, 0)),
                (NodeKind::Inst(_) | NodeKind::Call(_), Some((products, count))) => {
                    *products += u64::from(Work::of(cx, body.at(node)) == Work::Matrix);
                    *count += 1;
                }
                _ => {}
            },
            Step::LeaveNode(node) if matches!(body.at(node).kind(), NodeKind::Loop(_)) => {
                let (products, count) = open.pop().expect("the walk entered this loop");
                let weight =
                    (products, count.saturating_mul(GUESSED_TRIPS.saturating_pow(open.len() as u32)));
                weighed.extend(table.line_of_node(node).map(|line| (weight, Reverse(line))));
            }
            _ => {}
        }
    }
    weighed.iter().for_each(|&(_, Reverse(line))| table.info[line].role = Some(Role::Loop));
    if let Some(&(_, Reverse(line))) = weighed.iter().max() {
        table.info[line].role = Some(Role::MainLoop);
    }
}

fn mark_runs(table: &mut Table<'_>, cx: &Context, body: &FuncBody) {
    let sheet = table.sheet();
    let is_straight = sheet
        .rows
        .iter()
        .map(|row| matches!(row.key, Some(Key::Node(_) | Key::Var(_))) && !sheet.code(row).ends_with('{'));
    let (mut is_straight, mut kinds) = (Vec::from_iter(is_straight), vec![None; sheet.rows.len()]);
    for node in body.nodes() {
        let Some(row) = sheet.node_rows[node.handle()].map(|row| row as usize) else { continue };
        match node.kind() {
            NodeKind::Exit(_) | NodeKind::Goto(_) => is_straight[row] = false,
            NodeKind::Inst(_) | NodeKind::Call(_) if Work::of(cx, node) != Work::Arithmetic => {
                let kind = node.opcode(cx).map_or(("call", None), |it| (it.name(), it.state_space()));
                kinds[row] = Some((Work::of(cx, node), kind));
            }
            _ => {}
        }
    }
    let mut end = 0;
    for run in is_straight.chunk_by(|a, b| a == b) {
        let start = end;
        end += run.len();
        if !run[0] || run.len() < SHORTEST_RUN_ROWS {
            continue;
        }
        // The first row stays in view.
        let mut counts = IndexMap::<_, usize>::new();
        kinds[start + 1..end].iter().flatten().for_each(|kind| *counts.entry(kind).or_default() += 1);
        counts.sort_by_key(|(work, _), &count| Reverse((*work == Work::Matrix, count)));
        let named = counts
            .iter()
            .take(MOST_NAMED_KINDS)
            .map(|((_, (name, space)), count)| format!("{count} {name}{}", space.iter().format("")));
        let contents = named.chain((counts.len() > MOST_NAMED_KINDS).then(|| "…".into())).join(", ");
        (table.info[start].fold_end, table.info[start].role) = (Some(end), Some(Role::Run(contents.into())));
    }
}
