//! Statements that branch, loop and leave.
//!
//! A construct is either converged, and then all its conditions are uniform, or it is not, and then nothing in it
//! needs the other threads.

use super::arithmetic::{assignment, index_below};
use super::writer::{Ty, Value, Writer, corner};

/// No place runs more often than this.
pub const MOST_REPEATS: u32 = 40;

/// A predicate, perhaps with `!`, that is often true and often false.
pub fn condition(w: &mut Writer, is_uniform: bool) -> String {
    let fits = |value: &Value| value.is_uniform || !is_uniform;
    let earlier = w.find(|value| value.ty == Ty::P && fits(value));
    let index = w.find(|value| value.max.is_some() && fits(value)).expect("the block's index is uniform");
    let word = w.find(|value| value.ty == Ty::R && fits(value)).unwrap();
    let max = index.max.unwrap();
    let predicate = match (w.rng.u32(..9), earlier) {
        (0 | 1, Some(earlier)) => earlier,
        (2, _) if !is_uniform => w.pick(Ty::P),
        // At the edge of the range, where a wrong bound decides the test.
        (3, _) => {
            w.compute(&format!("setp.<lt|le|gt|ge|eq>.<s|u>32 =p, {index}, <0|{max}|{max}|{}>", max + 1))
        }
        (4 | 5, _) => {
            let middle = w.rng.u32(..=max);
            w.compute(&format!("setp.<lt|le|gt|ge|eq|ne>.<s|u>32 =p, {index}, {middle}"))
        }
        (6, _) if !is_uniform => w.compute("setp.<lt|le|gt|ge|ne>.<s|u>32 =p, $r1, <?r2|$i>"),
        _ => w.compute(&format!("and.b32 =r, {word}, <1|1|2|3|#w>; setp.<eq|ne>.s32 =p, $r, 0")),
    };
    if let Some(value) = w.values.iter_mut().rfind(|value| value.name == predicate.name) {
        value.is_uniform |= is_uniform;
    }
    format!("{}{predicate}", w.one_of(&["", "", "!"]))
}

/// Writes a construct, which stays converged only if it may and chooses to.
fn construct(w: &mut Writer, may_converge: bool, write: impl FnOnce(&mut Writer)) {
    let was_converged = w.is_converged;
    w.is_converged &= may_converge && w.rng.bool();
    w.scoped(write);
    w.is_converged = was_converged;
}

fn branch_to(w: &mut Writer, label: &str) {
    let condition = condition(w, w.is_converged);
    let uni = if w.is_converged && w.one_in(3) { ".uni" } else { "" };
    w.line(format_args!("@{condition} bra{uni} {label}"));
}

/// Writes a few statements that may jump to `label`.
fn block_before(w: &mut Writer, label: &str) {
    w.with_exit(format!("bra {label}"), Writer::block);
}

/// Writes code that only the threads run for which `skips` is false.
pub fn unless(w: &mut Writer, skips: &str, write: impl FnOnce(&mut Writer)) {
    let end = w.label();
    w.line(format_args!("@{skips} bra {end}"));
    construct(w, false, write);
    w.place(&end);
}

/// `if`, `if`-`else`, and conditions that are joined by `&&`.
pub fn branch(w: &mut Writer) {
    let (otherwise, end) = (w.label(), w.label());
    construct(w, true, |w| {
        branch_to(w, &otherwise);
        if w.one_in(4) {
            w.scoped(|w| branch_to(w, &otherwise));
        }
        block_before(w, &end);
        let has_else = w.rng.bool();
        if has_else {
            w.line(format_args!("bra.uni {end}"));
        }
        w.place(&otherwise);
        if has_else {
            block_before(w, &end);
        }
        w.place(&end);
    });
}

/// A register that has a value only under a guard, and a trap that no thread reaches.
pub fn guard(w: &mut Writer) {
    if w.one_in(4) {
        let index = index_below(w, 1000);
        w.code(&format!("setp.gt.<s|u>32 =p, {index}, {}; @$p trap", index.max.unwrap()));
        return;
    }
    let condition = w.hidden("setp.<lt|ge|ne>.<s|u>32 =p, <$r1|$i>, ?r2");
    let partial = w.hidden(&format!("@{condition} <add.s|mul.lo.s|xor.b>32 =r, $r1, ?r2"));
    w.statement();
    w.line(format_args!("@{condition} add.s32 %sum, %sum, {partial}"));
}

/// `break`, `continue`, `goto` and `return`.
pub fn jump(w: &mut Writer) {
    let is_converged = w.is_converged;
    let exits: Vec<_> = w.exits.iter().filter(|exit| is_converged || !exit.is_converged).cloned().collect();
    if exits.is_empty() {
        return assignment(w);
    }
    let exit = w.recent(&exits);
    // Leaving a function hides all that follows, so that needs a second condition.
    let stay = w.label();
    let leaves_far = !exit.template.starts_with("bra");
    if leaves_far {
        branch_to(w, &stay);
    }
    w.scoped(|w| {
        if !leaves_far && w.rng.bool() {
            let condition = condition(w, is_converged);
            w.code(&format!("@{condition} {}", exit.template));
        } else {
            let goes_on = w.label();
            branch_to(w, &goes_on);
            w.scoped(assignment);
            w.code(&exit.template);
            w.place(&goes_on);
        }
    });
    w.place(&stay);
}

/// A counter, and the test that keeps its loop going.
struct Count {
    bits: u32,
    start: u64,
    step: i64,
    relation: &'static str,
    is_signed: bool,
    /// What is added to `start`, besides a multiple of `step`, to make the bound.
    slack: i64,
}

impl Count {
    fn new(w: &mut Writer) -> Self {
        let bits = w.one_of(&[32, 32, 32, 32, 64, 16]);
        let step = w.one_of(&[1, 1, 1, 1, 2, 3, 4, 32, -1, -1, -2, -7]);
        // Some start where they soon wrap around, as signed or as unsigned numbers.
        let start = match w.rng.u32(..6) {
            0 => corner(w.rng, bits),
            1 => (w.rng.u64(..2) << (bits - 1)).wrapping_add_signed(-step * w.rng.i64(1..4)),
            _ if step < 0 => step.unsigned_abs() * w.rng.u64(2..7),
            _ => w.one_of(&[0, 0, 0, 1, 5]),
        };
        let relation = w.one_of(if step < 0 { &["gt", "gt", "ge", "ne"] } else { &["lt", "lt", "le", "ne"] });
        Self { bits, start, step, relation, is_signed: w.rng.bool(), slack: w.one_of(&[0, 0, 0, 1, -1]) }
    }

    fn read(&self, bits: u64) -> i128 {
        let (top, spare) = (bits << (64 - self.bits), 64 - self.bits);
        if self.is_signed { (top as i64 >> spare).into() } else { (top >> spare).into() }
    }

    fn after(&self, steps: u32) -> u64 {
        self.start.wrapping_add_signed(self.step * i64::from(steps))
    }

    /// Whether, for a bound `steps` steps away, the test fails after at least one step and at most `limit`.
    fn ends(&self, steps: u32, limit: u32) -> bool {
        let bound = self.read(self.after(steps).wrapping_add_signed(self.slack));
        (1..=limit).map(|trip| self.read(self.after(trip))).any(|counter| match self.relation {
            "lt" => counter >= bound,
            "le" => counter > bound,
            "gt" => counter <= bound,
            "ge" => counter < bound,
            _ => counter == bound,
        })
    }
}

/// Writes a loop of at most `trips` rounds.
pub fn repeated(w: &mut Writer, trips: u32, may_converge: bool, write: impl FnOnce(&mut Writer)) {
    let repeats = w.repeats;
    if repeats * trips > MOST_REPEATS {
        return assignment(w);
    }
    w.repeats *= trips;
    construct(w, may_converge, write);
    w.repeats = repeats;
}

/// A loop whose bound is a constant, a parameter or a thread's own number, tested at its top, its bottom or both.
pub fn counted_loop(w: &mut Writer) {
    let most_steps = if w.repeats == 1 && w.one_in(6) { w.rng.u32(8..20) } else { w.rng.u32(1..=5) };
    repeated(w, most_steps + 1, true, |w| {
        let is_uniform = w.is_converged;
        let steps = match w.rng.u32(..5) {
            0 | 1 => None,
            _ if is_uniform => {
                w.find(|value| value.is_uniform && value.max.is_some_and(|max| max <= most_steps))
            }
            _ => Some(index_below(w, most_steps + 1)),
        };
        let (tests_first, tests_last) = w.one_of(&[(true, false), (true, true), (false, true)]);
        let possible = if steps.is_some() { 0..=most_steps } else { most_steps..=most_steps };
        let ends = |count: &Count| {
            let is_skipped = |steps| tests_first && steps == 0 && count.slack == 0 && count.relation == "ne";
            possible.clone().all(|steps| is_skipped(steps) || count.ends(steps, most_steps + 1))
        };
        let count = std::iter::repeat_with(|| Count::new(w)).find(ends).unwrap();
        let Count { bits, step, relation, .. } = count;
        let (ty, sign) = (Ty::of_width(bits), if count.is_signed { 's' } else { 'u' });
        let (t, first_bound) = (ty.letter(), count.read(count.start.wrapping_add_signed(count.slack)));
        let bound = match steps {
            None => count.read(count.after(most_steps).wrapping_add_signed(count.slack)).to_string(),
            Some(steps) if (bits, step, first_bound) == (32, 1, 0) => steps.name,
            Some(steps) => {
                w.hidden(&format!(
                    "cvt.u{bits}.u32 ={t}1, {steps}; mad.lo.s{bits} ={t}2, ${t}1, {step}, {first_bound}"
                ))
                .name
            }
        };

        let counter = w.hidden(&format!("mov.b{bits} ={t}, {}", count.read(count.start)));
        let (top, next, end) = (w.label(), w.label(), w.label());
        let test = format!("setp.{relation}.{sign}{bits} =p, {counter}, {bound}");
        let last = count.after(most_steps + 1);
        let max = (bits == 32 && count.start.max(last) < 1000).then(|| count.start.max(last) as u32);
        w.values.push(Value { is_uniform, max, ..counter.clone() });
        if !tests_last {
            w.place(&top);
        }
        if tests_first {
            w.code(&format!("{test}; @!$p bra {end}"));
        }
        if tests_last {
            w.place(&top);
        }
        if w.one_in(5) {
            w.line(".pragma \"nounroll\"");
        }
        w.with_exit(format!("bra {end}"), |w| {
            w.scoped(|w| {
                derive_from_counter(w, &counter, bits);
                block_before(w, &next);
            });
        });
        w.place(&next);
        w.line(format_args!("add.s{bits} {counter}, {counter}, {step}"));
        w.code(&if tests_last { format!("{test}; @$p bra {top}") } else { format!("bra.uni {top}") });
        w.place(&end);
    });
}

/// What strength reduction looks for.
fn derive_from_counter(w: &mut Writer, counter: &Value, bits: u32) {
    let t = Ty::of_width(bits).letter();
    let template = match w.rng.u32(..6) {
        0 => format!("mad.lo.s{bits} ={t}, {counter}, ?{t}1, ?{t}2"),
        1 => format!("<mul.lo.s|shl.b>{bits} ={t}1, {counter}, <2|3|12>; add.s{bits} ={t}2, ${t}1, ?{t}3"),
        2 => format!("cvt.<s64.s|u64.u>{bits} =l1, {counter}; mad.lo.s64 =l2, $l1, <4|?l3>, ?l4"),
        3 if bits == 32 => format!("add.s32 =r, {counter}, ?r1; mul.wide.<s|u>32 =l, $r, <4|?r2>"),
        _ => return,
    };
    w.compute(&template);
}

/// A loop whose count no formula gives, and whose results are read after it.
pub fn data_loop(w: &mut Writer) {
    repeated(w, 4, false, |w| {
        let (rest, top, end) = (w.hidden("and.b32 =r, $r1, 15"), w.label(), w.label());
        w.place(&top);
        w.values.push(Value { is_uniform: false, max: Some(15), ..rest.clone() });
        w.statement();
        block_before(w, &end);
        let shrink = format!("shr.u32 {rest}, {rest}, 1|sub.s32 =r, {rest}, 1; and.b32 {rest}, {rest}, $r");
        w.code(&format!("<{shrink}>; setp.ne.s32 =p, {rest}, 0; @$p bra {top}"));
        w.place(&end);
    });
}

/// `brx.idx` or a chain of tests, with shared cases and cases that fall through.
pub fn switch(w: &mut Writer) {
    construct(w, false, |w| {
        let size = w.rng.u32(2..=6);
        let (index, end) = (index_below(w, size), w.label());
        let cases: Vec<_> = (0..w.rng.u32(2..=4)).map(|_| w.label()).collect();
        let targets: Vec<_> = (0..size).map(|_| w.one_of(&cases)).collect();
        if w.rng.bool() {
            let table = w.label();
            w.line(format_args!("{table}: .branchtargets {}", targets.join(", ")));
            w.line(format_args!("brx.idx {index}, {table}"));
        } else {
            for (number, target) in targets.iter().enumerate().skip(1) {
                w.code(&format!("setp.eq.s32 =p, {index}, {number}; @$p bra {target}"));
            }
        }
        for case in &cases {
            w.place(case);
            block_before(w, &end);
            w.code("add.s32 %sum, %sum, #r");
            if !w.one_in(3) {
                w.line(format_args!("bra {end}"));
            }
        }
        w.place(&end);
    });
}

/// Blocks that jump to each other at random until their fuel is spent, which makes loops with several entries.
pub fn tangle(w: &mut Writer) {
    let rounds = w.rng.u32(2..=5);
    repeated(w, rounds, true, |w| {
        let blocks: Vec<_> = (0..w.rng.u32(2..=4)).map(|_| w.label()).collect();
        let (fuel, end) = (w.hidden(&format!("mov.b32 =r, {rounds}")), w.label());
        branch_to(w, &blocks[1]);
        w.values.push(Value { max: Some(rounds), is_uniform: w.is_converged, ..fuel.clone() });
        for block in &blocks {
            w.place(block);
            block_before(w, &end);
            w.code(&format!("mad.lo.s32 %sum, %sum, 3, #r; sub.s32 {fuel}, {fuel}, 1; setp.eq.s32 =p, {fuel}, 0; @$p bra {end}"));
            let (target, goes_on) = (w.one_of(&blocks), w.label());
            w.scoped(|w| branch_to(w, &goes_on));
            w.line(format_args!("bra {target}"));
            w.place(&goes_on);
        }
        w.line(format_args!("bra {}", blocks[0]));
        w.place(&end);
    });
}
