//! Numbers the targets of selectors, so that the numbers make no difference.
//!
//! As they come, they count the blocks of the text. So one more block, or two arms in the other order, would change many.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::context::Sealed;
use crate::ir::{ConstDef, ConstKind, FuncBody, Node, Origin, Step, Test, Type, Use, Value};
use crate::{Context, flow};

/// A test of a selector. A *place* is a position in the walk of the function.
struct SelectorTest {
    node: Node,
    /// The selectors that flow into one another share a group.
    group: u32,
    /// The indices of the targets that pass it.
    targets: Range<usize>,
    place: usize,
    /// The first and the last place of those targets.
    hull: Option<(usize, usize)>,
}

impl SelectorTest {
    fn cover(&mut self, (first, last): (usize, usize)) {
        self.hull = Some(self.hull.map_or((first, last), |hull| (hull.0.min(first), hull.1.max(last))));
    }

    fn bounds(&self) -> (usize, usize) {
        self.hull.unwrap_or((self.place, self.place))
    }
}

/// Numbers each target after the place of the narrowest test that it passes, which is all that can be seen of it.
///
/// The tests that `structurize` makes nest, and so stay ranges. If others would not, the function keeps its numbers.
pub(super) fn normalize(cx: &Context, body: &mut FuncBody) {
    let mut groups: Vec<u32> = (0..body.values.len() as u32).collect();
    let group = |groups: &mut [u32], value: Value| flow::find(groups, value.index() as u32);
    let (mut settings, mut found, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for (place, step) in body.walk().enumerate() {
        let reads = body.reads_at(step).iter().enumerate();
        for (index, &source) in reads.filter(|&(_, &source)| body.at(source).ty() == Type::Selector) {
            let setting = Use::at(step, index);
            match (body.destination(setting), body.at(source).as_literal(cx)) {
                (Some(selector), Some(target)) => settings.push((setting, selector, target)),
                (Some(selector), None) => {
                    let (first, second) = (group(&mut groups, selector), group(&mut groups, source));
                    groups[first as usize] = second;
                }
                (None, _) => {}
            }
        }
        if let Step::EnterNode(node) | Step::LeaveNode(node) = step
            && let Some(range) = range_of(body, node)
            && let Some(tested) = body.at(node).tested().filter(|&it| body.at(it).as_const(cx).is_none())
        {
            // A loop makes its test at its end. Odd places are left for what follows a node.
            let is_end = step == Step::LeaveNode(node);
            found.extend((is_end == body.at(node).as_loop().is_some()).then_some((
                node,
                tested,
                range,
                2 * place,
            )));
            ends.extend(is_end.then_some((tested, 2 * place + 1)));
        }
    }
    let mut group = |value| group(&mut groups, value);
    let targets = settings.iter().map(|&(_, selector, target)| (group(selector), target));
    let targets = targets.sorted_unstable().dedup().collect_vec();
    // A target that passes no test is where the code goes on after the last.
    let ends: FxHashMap<_, _> = ends.into_iter().map(|(tested, end)| (group(tested), end)).collect();
    let mut places = targets.iter().map(|(group, _)| ends.get(group).copied().unwrap_or(1)).collect_vec();
    let tests = found.into_iter().map(|(node, tested, range, place)| {
        let group = group(tested);
        let start = targets.partition_point(|&known| known < (group, i64::from(*range.start())));
        let end = targets.partition_point(|&known| known <= (group, i64::from(*range.end())));
        SelectorTest { node, group, targets: start..end.max(start), place, hull: None }
    });
    let mut tests = tests.collect_vec();
    place_targets(&mut tests, &mut places);

    let placed = targets.iter().map(|&(group, _)| group).zip(places.iter().copied()).sorted().collect_vec();
    let is_range = |test: &SelectorTest| {
        let (first, last) = test.bounds();
        let start = placed.partition_point(|&known| known < (test.group, first));
        placed.partition_point(|&known| known <= (test.group, last)) - start == test.targets.len()
    };
    if !tests.iter().all(is_range) {
        return;
    }
    let used = places.iter().copied().chain(tests.iter().map(|test| test.bounds().0));
    let used = used.sorted_unstable().dedup().collect_vec();
    let number = |place: usize| used.partition_point(|&known| known <= place) as u32;
    for (setting, selector, target) in settings {
        let index = targets.partition_point(|&known| known < (group(selector), target));
        let constant = body.int(cx, Type::Selector, number(places[index]).into());
        body.set_use(setting, constant);
    }
    for test in tests {
        set_range(body, test.node, number(test.bounds().0)..=number(test.bounds().1));
    }
}

/// Gives each target the place of the narrowest test that it passes, and each test its hull.
fn place_targets(tests: &mut [SelectorTest], places: &mut [usize]) {
    tests.sort_by_key(|test| (test.targets.start, Reverse(test.targets.end), test.place));
    let mut waiting = tests.iter_mut().filter(|test| !test.targets.is_empty()).peekable();
    let mut open: Vec<&mut SelectorTest> = Vec::new();
    for index in 0..=places.len() {
        while let Some(inner) = open.pop_if(|test| test.targets.end <= index) {
            open.last_mut().into_iter().for_each(|outer| outer.cover(inner.bounds()));
        }
        open.extend(waiting.peeking_take_while(|test| test.targets.start == index));
        if let Some((narrowest, place)) = open.last_mut().zip(places.get_mut(index)) {
            *place = narrowest.place;
            narrowest.cover((narrowest.place, narrowest.place));
        }
    }
}

/// Renumbers two versions, each in its own order, so that as many as can of these pairs of targets get one number.
pub(super) fn share_numbers(sides: [(&Context, &mut FuncBody); 2], pairs: impl Iterator<Item = (i64, i64)>) {
    let [old, new] = sides.each_ref().map(|(cx, body)| numbers_in(cx, body));
    // The commonest pair comes last, and so stays.
    let votes = pairs.counts().into_iter().sorted_by_key(|&(pair, count)| (count, pair));
    let partners: FxHashMap<_, _> = votes.map(|((old, new), _)| (new, old)).collect();
    let wanted = new.iter().map(|number| partners.get(number).copied()).collect_vec();
    let (mut shared, mut count) = (<[FxHashMap<i64, u32>; 2]>::default(), 0);
    for step in capture_diff_slices(Algorithm::Myers, &old.iter().copied().map(Some).collect_vec(), &wanted) {
        let (tag, from_old, from_new) = step.as_tag_tuple();
        shared[0].extend(old[from_old.clone()].iter().copied().zip(count + 1..));
        count += if tag == DiffTag::Equal { 0 } else { from_old.len() as u32 };
        shared[1].extend(new[from_new.clone()].iter().copied().zip(count + 1..));
        count += from_new.len() as u32;
    }
    for ((cx, body), shared) in sides.into_iter().zip(shared) {
        for value in body.values.handles() {
            if let Some(&number) = target_of(cx, body, value).and_then(|target| shared.get(&target)) {
                let constant = cx.intern(ConstDef::new(Type::Selector, ConstKind::Int(number.into())));
                body.values[value].origin = Origin::Const(constant);
            }
        }
        for node in body.nodes().map(|node| node.handle()).collect_vec() {
            if let Some([first, last]) = bounds_of(body, node) {
                set_range(body, node, shared[&first]..=shared[&last]);
            }
        }
    }
}

/// All that a function sets a selector to or tests one for, in rising order.
fn numbers_in(cx: &Context, body: &FuncBody) -> Vec<i64> {
    let set = body.walk().flat_map(|step| body.reads_at(step)).filter_map(|&it| target_of(cx, body, it));
    let tested = body.nodes().filter_map(|node| bounds_of(body, node.handle())).flatten();
    set.chain(tested).sorted_unstable().dedup().collect()
}

/// The number of a constant selector.
pub(super) fn target_of(cx: &Context, body: &FuncBody, value: Value) -> Option<i64> {
    body.at(value).as_literal(cx).filter(|_| body.at(value).ty() == Type::Selector)
}

/// The first and the last number that pass a test of a selector.
pub(super) fn bounds_of(body: &FuncBody, node: Node) -> Option<[i64; 2]> {
    range_of(body, node).map(|range| [*range.start(), *range.end()].map(i64::from))
}

fn range_of(body: &FuncBody, node: Node) -> Option<RangeInclusive<u32>> {
    if let Test::InRange(range) = body.at(node).test()? { Some(range.clone()) } else { None }
}

fn set_range(body: &mut FuncBody, node: Node, range: RangeInclusive<u32>) {
    body.branch_mut(node).expect("the node tests a selector").test = Test::InRange(range);
}
