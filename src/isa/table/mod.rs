//! The instructions of PTX as data: a file for each chapter of the manual, with rows in the manual's order.
//!
//! Where ptxas and the manual differ the rows follow ptxas, and `conformance` holds them to it.

mod async_copy;
mod atomic;
mod compare;
mod control;
mod convert;
mod fabric;
mod float;
mod half;
mod integer;
mod logic;
mod mbarrier;
mod misc;
mod mma;
mod movement;
mod multimem;
mod pointer;
mod sparse;
mod sync;
mod tcgen05;
mod texture;
mod video;
mod vocabulary;
mod wgmma;
mod wmma;

use super::spelling::WordFilter;
pub(super) use misc::TRACING;
pub(super) use pointer::POINTER;
use vocabulary::*;

static CHAPTERS: &[&[Form]] = &[
    integer::FORMS,
    float::FORMS,
    half::FORMS,
    compare::FORMS,
    logic::FORMS,
    movement::FORMS,
    multimem::FORMS,
    convert::FORMS,
    async_copy::FORMS,
    sparse::FORMS,
    fabric::FORMS,
    texture::FORMS,
    control::FORMS,
    sync::FORMS,
    atomic::FORMS,
    mbarrier::FORMS,
    wmma::FORMS,
    mma::FORMS,
    wgmma::FORMS,
    tcgen05::FORMS,
    video::FORMS,
    misc::FORMS,
];

/// Every row.
pub(super) fn forms<'a>() -> impl Iterator<Item = &'a Form> + Clone {
    CHAPTERS.iter().copied().flatten()
}

const FORM_COUNT: usize = {
    let (mut count, mut chapter) = (0, 0);
    while chapter < CHAPTERS.len() {
        (count, chapter) = (count + CHAPTERS[chapter].len(), chapter + 1);
    }
    count
};

/// The filter of each row, in the order of [`forms`]. Side by side they take a few cache lines, and the rows do not.
static FILTERS: [WordFilter; FORM_COUNT] = {
    let mut filters = [WordFilter::EMPTY; FORM_COUNT];
    let (mut index, mut chapter) = (0, 0);
    while chapter < CHAPTERS.len() {
        let mut row = 0;
        while row < CHAPTERS[chapter].len() {
            filters[index] = CHAPTERS[chapter][row].filter;
            (index, row) = (index + 1, row + 1);
        }
        chapter += 1;
    }
    filters
};

/// The rows that may have all the words of `filter`.
pub(super) fn candidates<'a>(filter: WordFilter) -> impl Iterator<Item = &'a Form> {
    let mut filters = &FILTERS[..];
    CHAPTERS.iter().flat_map(move |chapter| {
        let own = filters.split_off(..chapter.len()).expect("each row has a filter");
        own.iter().zip(*chapter).filter(move |(own, _)| own.may_contain(filter)).map(|(_, form)| form)
    })
}

/// What a modifier needs on whichever instruction it stands.
pub(super) const COMMON_RULES: &[Rule] = &[
    Since(".shared::cta !cp", ptx(7, 8)),
    Since(".shared::cluster|.cluster", ptx(7, 8).sm(90)),
    Since(".param::entry|.param::func", ptx(8, 3)),
    Since(".b128 !cp", ptx(8, 3).sm(70)),
    Since(".L2::cache_hint", ptx(7, 4).sm(80)),
];

/// Modifiers that ptxas lets an instruction repeat.
pub(super) const REPEATABLE: &[&str] =
    &[".sync", ".uni", ".approx", ".cc", ".sat", ".satfinite", ".relu", ".NaN", ".shiftamt"];

/// What a modifier adds to the effects of whichever instruction it stands on.
pub(super) fn effects_of_modifier(word: &str) -> Effects {
    match word {
        ".volatile" | ".relaxed" | ".mmio" | ".cv" => Effects::VOLATILE,
        // These order other accesses too, as a fence does.
        ".acquire" | ".release" | ".acq_rel" => ORDERED,
        _ => PURE,
    }
}
