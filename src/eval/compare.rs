//! Comparing, testing and choosing (PTX ISA, "Comparison and Selection Instructions").

use super::bits::Logic;
use super::number::{Int, Number, Packed, pack};
use super::{FloatFormat, Inputs, Kind, Results, Rounding, Signature, pick};
use crate::isa::ScalarType::Pred;
use crate::isa::{Spelling, mask};

/// The outcomes for which a comparison holds.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    pub const EQ: Self = Self { less: false, equal: true, greater: false, unordered: false };
    pub const NE: Self = Self { less: true, equal: false, greater: true, unordered: false };
    pub const LT: Self = Self { greater: false, ..Self::NE };
    pub const GT: Self = Self { less: false, ..Self::NE };
    pub const LE: Self = Self { less: true, ..Self::EQ };
    pub const GE: Self = Self { greater: true, ..Self::EQ };

    pub fn of(spelling: &Spelling) -> Option<Self> {
        spelling.words.iter().find_map(|word| {
            let ordered = match word.strip_suffix('u').unwrap_or(word) {
                ".eq" => Self::EQ,
                ".ne" => Self::NE,
                ".lt" | ".lo" => Self::LT,
                ".le" | ".ls" => Self::LE,
                ".gt" | ".hi" => Self::GT,
                ".ge" | ".hs" => Self::GE,
                ".num" => Self { equal: true, ..Self::NE },
                ".nan" => return Some(Self { equal: false, unordered: true, ..Self::EQ }),
                _ => return None,
            };
            Some(Self { unordered: word.ends_with('u'), ..ordered })
        })
    }

    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let unordered = !(less | equal | greater);
        self.less & less | self.equal & equal | self.greater & greater | self.unordered & unordered
    }
}

/// `set`, `setp` and `testp`.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Comparison {
    test: Test,
    source: Number,
    count: u32,
    flushes: bool,
    combine: Option<Logic>,
    /// The bits of a true element of `set`; `None` for predicates.
    truth: Option<u64>,
}

#[derive(Copy, Clone, Debug, PartialEq)]
enum Test {
    Relation(Relation),
    Finite,
    Infinite,
    Number,
    Nan,
    /// Which includes zero.
    Normal,
    Subnormal,
}

const CLASSES: [(&str, Test); 6] = [
    (".finite", Test::Finite),
    (".infinite", Test::Infinite),
    (".number", Test::Number),
    (".notanumber", Test::Nan),
    (".normal", Test::Normal),
    (".subnormal", Test::Subnormal),
];

impl Comparison {
    pub const fn new(relation: Relation, source: Number) -> Self {
        Self { test: Test::Relation(relation), source, count: 1, flushes: false, combine: None, truth: None }
    }

    pub fn decode(spelling: &Spelling) -> Option<(Kind, Signature)> {
        let first = Packed::of(spelling, 0)?;
        let relation = || Relation::of(spelling).map(Test::Relation);
        let (test, source, truth, results): (_, _, _, &[_]) = match spelling.words[0] {
            "testp" => (pick(spelling, &CLASSES)?, first, None, &[Pred]),
            "setp" => (relation()?, first, None, &[Pred, Pred]),
            "set" => {
                let source = Packed::of(spelling, 1)?;
                let ones = mask(first.holder.bits() / source.count);
                let truth = first.float().map_or(ones, |format| format.encode(1.0, Rounding::Nearest));
                (relation()?, source, Some(truth), &[first.holder])
            }
            _ => return None,
        };
        let (flushes, combine) = (spelling.has(".ftz"), Logic::of(spelling));
        let input_count =
            if matches!(test, Test::Relation(_)) { 2 + usize::from(combine.is_some()) } else { 1 };
        let signature = Signature::new(results, &[source.holder, source.holder, Pred][..input_count]);
        let comparison = Self { test, source: source.number, count: source.count, flushes, combine, truth };
        Some((Kind::Comparison(comparison), signature))
    }

    #[inline(always)]
    pub fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        let first = self.holds(a, b);
        let second = if self.count == 2 { self.holds(a >> 16, b >> 16) } else { !first };
        let both = match self.combine {
            Some(logic) => [logic.apply(first.into(), c & 1), logic.apply(second.into(), c & 1)],
            None => [first.into(), second.into()],
        };
        match self.truth {
            Some(truth) => [pack(self.count, 16, |index| both[index as usize] * truth), 0],
            None => both,
        }
    }

    #[inline(always)]
    fn holds(self, a: u64, b: u64) -> bool {
        let format = match (self.source, self.test) {
            (Number::Int(ty), Test::Relation(relation)) => return relation.holds(ty.read(a), ty.read(b)),
            (Number::Float(format), _) => format,
            _ => return false,
        };
        let (a, b) = if self.flushes { (format.flush(a), format.flush(b)) } else { (a, b) };
        let x = format.decode(a);
        match self.test {
            Test::Relation(relation) => relation.holds(x, format.decode(b)),
            Test::Finite => x.is_finite(),
            Test::Infinite => x.is_infinite(),
            Test::Number => !x.is_nan(),
            Test::Nan => x.is_nan(),
            Test::Normal => x == 0.0 || x.is_finite() && !format.is_tiny(a),
            Test::Subnormal => x != 0.0 && format.is_tiny(a),
        }
    }
}

/// `selp` and `slct`.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) struct Choice {
    by: Condition,
    ty: Int,
}

/// When the first input is chosen.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum Condition {
    True,
    IntNotNegative,
    FloatNotNegative { flushes: bool },
}

impl Choice {
    pub const fn new(by: Condition, ty: Int) -> Self {
        Self { by, ty }
    }

    pub fn decode(spelling: &Spelling) -> Option<(Kind, Signature)> {
        let (by, third) = match (spelling.words[0], Packed::of(spelling, 1)) {
            ("selp", _) => (Condition::True, Pred),
            ("slct", Some(third)) if third.int().is_some() => (Condition::IntNotNegative, third.holder),
            ("slct", Some(third)) => {
                (Condition::FloatNotNegative { flushes: spelling.has(".ftz") }, third.holder)
            }
            _ => return None,
        };
        let t = Packed::of(spelling, 0)?.holder;
        Some((Kind::Choice(Self { by, ty: Int::unsigned(t.bits()) }), Signature::new(&[t], &[t, t, third])))
    }

    #[inline(always)]
    pub fn apply(self, [a, b, c, ..]: Inputs) -> Results {
        let single = FloatFormat::F32;
        let takes_first = match self.by {
            Condition::True => c & 1 != 0,
            Condition::IntNotNegative => c as i32 >= 0,
            Condition::FloatNotNegative { flushes } => {
                single.decode(c) >= 0.0 || flushes && single.is_tiny(c)
            }
        };
        [if takes_first { a } else { b } & self.ty.mask(), 0]
    }
}
