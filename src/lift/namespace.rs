//! Hands out names that clash with none that are taken, by the rules of PTX's ranges.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::isa::SpecialReg;
use crate::syntax::{is_identifier, split_number};
use crate::{Context, Module};

pub(crate) struct Namespace<'a> {
    cx: &'a Context,
    /// The module's, which a function's names must not hide.
    outer: Option<&'a Namespace<'a>>,
    singles: FxHashSet<&'a str>,
    /// The count of each range.
    ranges: FxHashMap<&'a str, u32>,
    /// For each stem, the least number with which a single name has followed it.
    least_numbered: FxHashMap<&'a str, u32>,
    /// The last suffix that was tried for each name that was taken.
    suffixes: FxHashMap<&'a str, u32>,
}

impl<'a> Namespace<'a> {
    fn new(cx: &'a Context, outer: Option<&'a Self>) -> Self {
        let (singles, ranges, least_numbered, suffixes) = Default::default();
        Self { cx, outer, singles, ranges, least_numbered, suffixes }
    }

    pub fn of_module(cx: &'a Context, module: &Module) -> Self {
        let mut names = Self::new(cx, None);
        module.symbols().for_each(|symbol| names.reserve(&cx[module.name(symbol)]));
        names
    }

    pub fn inside(outer: &'a Self) -> Self {
        Self::new(outer.cx, Some(outer))
    }

    pub fn reserve(&mut self, name: &'a str) {
        self.singles.insert(name);
        if let Some((stem, number)) = split_number(name) {
            self.least_numbered.entry(stem).and_modify(|least| *least = number.min(*least)).or_insert(number);
        }
    }

    /// Frees a single name at the end of its scope.
    pub fn release(&mut self, name: &str) {
        self.singles.remove(name);
    }

    /// `wanted` if it is free, or else something like it.
    pub fn claim(&mut self, wanted: &'a str) -> &'a str {
        let name = self.variant(wanted, Self::is_free);
        self.reserve(name);
        name
    }

    /// The stem for a range of `count` names: `wanted` if that is free, or else something like it.
    pub fn claim_range(&mut self, wanted: &'a str, count: u32) -> &'a str {
        let is_free = |names: &Self, stem: &str| {
            !names.ranges.contains_key(stem) && split_number(stem).is_none() && names.has_room(stem, count)
        };
        let stem = self.variant(wanted, is_free);
        self.ranges.insert(stem, count);
        stem
    }

    /// Adds a name to a range and gives its number, unless that name is taken.
    pub fn grow(&mut self, stem: &str) -> Option<u32> {
        let number = self.ranges[stem];
        let count =
            number.checked_add(1).filter(|&count| count <= i32::MAX as u32 && self.has_room(stem, count))?;
        *self.ranges.get_mut(stem)? = count;
        Some(number)
    }

    pub fn count(&self, stem: &str) -> u32 {
        self.ranges[stem]
    }

    fn variant(&mut self, wanted: &'a str, is_free: impl Fn(&Self, &str) -> bool) -> &'a str {
        if is_identifier(wanted) && is_free(self, wanted) {
            return wanted;
        }
        let base = if is_identifier(wanted) { wanted } else { "$name" };
        loop {
            let suffix = *self.suffixes.entry(base).and_modify(|suffix| *suffix += 1).or_insert(1);
            let variants = [format!("{base}_{suffix}"), format!("{base}_{suffix}_")];
            if let Some(name) = variants.iter().find(|name| is_free(self, name)) {
                return &self.cx[self.cx.intern(name.as_str())];
            }
        }
    }

    fn is_free(&self, name: &str) -> bool {
        let is_in_range = split_number(name)
            .is_some_and(|(stem, number)| self.ranges.get(stem).is_some_and(|&count| number < count));
        !is_in_range
            && !self.singles.contains(name)
            && self.outer.map_or_else(|| SpecialReg::from_name(name).is_none(), |outer| outer.is_free(name))
    }

    /// Whether no single name is among the first `count` of `stem`.
    fn has_room(&self, stem: &str, count: u32) -> bool {
        // Special registers that end in a number, such as `%pm0` and `%clock64`, have one of these stems.
        let has_stem =
            |name: &str| name.starts_with(stem) && split_number(name).is_some_and(|it| it.0 == stem);
        let hides_special = || stem.len() > 2 && SpecialReg::all().map(SpecialReg::name).any(has_stem);
        self.least_numbered.get(stem).is_none_or(|&least| least >= count)
            && self.outer.map_or_else(|| !hides_special(), |outer| outer.has_room(stem, count))
    }
}
