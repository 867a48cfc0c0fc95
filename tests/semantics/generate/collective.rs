//! Statements in which threads meet: barriers, shuffles and votes.

use super::arithmetic::{assignment, index_below};
use super::control::unless;
use super::memory::element;
use super::writer::Writer;

/// Threads pass words through memory. They use the same addresses in each round, so only barriers tell the loads
/// apart, and only other threads read the stores.
pub fn exchange(w: &mut Writer) {
    if !w.is_converged {
        return assignment(w);
    }
    let threads = w.plan.block_threads();
    let (space, tile) = if w.one_in(3) {
        let first = w.hidden("sub.s32 =r, %global, %thread");
        (".global", element(w, "global_tile", &first.name, 4))
    } else {
        (".shared", w.hidden("mov.u64 =l, shared_tile"))
    };
    let other = index_below(w, threads);
    let (own, other) = (element(w, &tile.name, "%thread", 4), element(w, &tile.name, &other.name, 4));
    let barrier = w.one_of(&["bar.sync 0", "bar.sync 0", "barrier.sync 0", "bar.sync 1"]);
    for _ in 0..w.rng.u32(1..=2) {
        w.code(&format!("st{space}.u32 [{own}], $r; {barrier}"));
        match w.rng.u32(..5) {
            0 => w.code(&format!("red{space}.add.u32 [{other}], $r; {barrier}")),
            1 => w.code(&format!("setp.eq.s32 =p, %thread, 0; @$p st{space}.u32 [{other}], $r; {barrier}")),
            _ => None,
        };
        let source = w.one_of(&[&other, &other, &own]);
        w.compute(&format!("ld{space}.u32 =r, [{source}]"));
        w.line(barrier);
    }
    if threads.is_multiple_of(32) && w.one_in(3) {
        w.compute("<bar.red.popc.u32 =r|bar.red.and.pred =p|bar.red.or.pred =p>, 0, <|!>$p1");
    }
}

/// Over all lanes of the warp; `{}` stands for the mask.
const WHOLE_WARP: &[&str] = &[
    "shfl.sync.<bfly|down>.b32 =r, $r1, <1|2|5|16>, <31|31|0x101f>, {}",
    "shfl.sync.up.b32 =r|=p, $r1, <1|3>, 0, {}",
    "shfl.sync.idx.b32 =r, <$r1|%thread>, <0|7|$i>, <31|31|0x181f>, {}",
];

/// Over any lanes.
const SOME_LANES: &[&str] = &[
    "vote.sync.<all|any|uni>.pred =p, <|!>$p1, {}",
    "vote.sync.ballot.b32 =r, $p1, {}",
    "redux.sync.<add.u|min.s|max.u|xor.b>32 =r, $r1, {}",
    "match.any.sync.b32 =r, <$i|$r1>, {}",
];

fn collect(w: &mut Writer, templates: &[&str], mask: &str) {
    let (template, start) = (w.one_of(templates).replace("{}", mask), w.values.len());
    w.compute(&template);
    w.values[start..].iter_mut().for_each(|value| value.is_uniform = false);
}

/// A shuffle or a vote of the whole warp, or of the lanes that take one side of a branch.
pub fn warp(w: &mut Writer) {
    if !w.is_converged || !w.plan.block_threads().is_multiple_of(32) {
        return assignment(w);
    }
    match w.rng.u32(..4) {
        0 => collect(w, SOME_LANES, "-1"),
        1 => {
            let takes = w.hidden("and.b32 =r, <$r1|%thread>, <1|2|5>; setp.ne.s32 =p, $r, 0");
            let mask = w.hidden(&format!("vote.sync.ballot.b32 =r, {takes}, -1"));
            unless(w, &format!("!{takes}"), |w| {
                collect(w, SOME_LANES, &mask.name);
                w.compute(&format!("bfind.u32 =r1, {mask}; shfl.sync.idx.b32 =r2, $r3, $r1, 31, {mask}"));
            });
        }
        _ => collect(w, WHOLE_WARP, "-1"),
    }
}
