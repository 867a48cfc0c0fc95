//! The names that a function declares, in nested scopes.
//!
//! A range such as `%r<2000000000>` is one entry. As in ptxas, a name belongs to the range of all that comes before its
//! trailing digits, so `%r01` is `%r1`, and nothing belongs to a range whose own name ends in a digit.

use rustc_hash::FxHashMap;

use super::name_error;
use crate::ir::hints::RegDecl;
use crate::ir::{Value, Var};
use crate::syntax::ast::Ident;
use crate::syntax::split_number;
use crate::{Diagnostic, Span};

#[derive(Copy, Clone, Debug)]
pub(super) enum Meaning {
    /// A register, or a range of them.
    Regs(RegDecl),
    Var(Var),
    /// An index into the source's blocks.
    Label(u32),
    /// An index into the source's jump tables.
    JumpTable(u32),
    /// A `.callprototype` or `.calltargets`.
    Callees(Value),
}

pub(super) struct Binding<'a> {
    pub name: Ident<'a>,
    pub meaning: Meaning,
    /// The `n` of `%r<n>`.
    count: Option<u32>,
    /// The binding of the same name and kind that this one hides.
    hidden: Option<usize>,
}

/// Ranges with short stems that nothing hides. Nearly every operand is found here, with no string hashed or compared.
#[derive(Default)]
struct QuickRanges([Option<(u32, u32, RegDecl)>; 16]);

impl QuickRanges {
    const LONGEST_STEM: usize = 4;

    /// A stem as one number, and its place in the table.
    #[inline]
    fn locate(stem: &[u8]) -> (u32, usize) {
        let packed = stem.iter().fold(0, |packed, &byte| packed << 8 | u32::from(byte));
        (packed, (packed.wrapping_mul(0x2545_F491) >> 28) as usize)
    }

    fn set(&mut self, stem: &str, range: Option<(u32, RegDecl)>) {
        if stem.len() <= Self::LONGEST_STEM {
            let (packed, place) = Self::locate(stem.as_bytes());
            self.0[place] = range.map(|(count, decl)| (packed, count, decl));
        }
    }

    #[inline]
    fn get(&self, name: &str) -> Option<(RegDecl, u32)> {
        let (stem, digits) = match name.as_bytes() {
            bytes @ [_, _, b'0'..=b'9', ..] if !bytes[1].is_ascii_digit() => bytes.split_at(2),
            bytes @ [_, _, _, b'0'..=b'9', ..] if !bytes[2].is_ascii_digit() => bytes.split_at(3),
            bytes @ [_, _, _, _, b'0'..=b'9', ..] if !bytes[3].is_ascii_digit() => bytes.split_at(4),
            _ => return None,
        };
        let (packed, place) = Self::locate(stem);
        let (_, count, decl) = self.0[place].filter(|entry| entry.0 == packed && digits.len() <= 9)?;
        let number = digits.iter().try_fold(0, |number, digit| {
            digit.is_ascii_digit().then(|| 10 * number + u32::from(digit - b'0'))
        })?;
        (number < count).then_some((decl, number))
    }
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    /// Those of the open scopes, outermost first.
    bindings: Vec<Binding<'a>>,
    /// Where each scope inside the function's own starts in `bindings`.
    starts: Vec<usize>,
    singles: FxHashMap<&'a str, usize>,
    ranges: FxHashMap<&'a str, usize>,
    quick: QuickRanges,
    /// For each stem and depth, the single name with the least number after that stem.
    least_numbered: FxHashMap<(&'a str, usize), (u32, Span)>,
    /// The names of the scopes that have ended, to explain why one cannot be seen.
    ended: Vec<(Ident<'a>, Option<u32>)>,
}

impl<'a> Scopes<'a> {
    pub fn open(&mut self) {
        self.starts.push(self.bindings.len());
    }

    pub fn close(&mut self) {
        let depth = self.starts.len();
        let start = self.starts.pop().unwrap_or(0);
        for binding in self.bindings.drain(start..).rev() {
            let table = if binding.count.is_some() { &mut self.ranges } else { &mut self.singles };
            match binding.hidden {
                Some(hidden) => table.insert(binding.name.text, hidden),
                None => table.remove(binding.name.text),
            };
            if let Some((stem, _)) = split_number(binding.name.text) {
                self.least_numbered.remove(&(stem, depth));
            }
            if binding.count.is_some() {
                self.quick.set(binding.name.text, None);
            }
            self.ended.push((binding.name, binding.count));
        }
    }

    pub fn declare(
        &mut self,
        name: Ident<'a>,
        count: Option<u32>,
        meaning: Meaning,
    ) -> Result<(), Diagnostic> {
        let (start, depth, index) =
            (self.starts.last().copied().unwrap_or(0), self.starts.len(), self.bindings.len());
        let table = if count.is_some() { &mut self.ranges } else { &mut self.singles };
        let hidden = table.insert(name.text, index);
        self.bindings.push(Binding { name, meaning, count, hidden });
        let mut first =
            hidden.filter(|&hidden| hidden >= start).map(|hidden| self.bindings[hidden].name.span);
        if let Some(count) = count {
            let Meaning::Regs(decl) = meaning else { unreachable!("only registers are kept as ranges") };
            self.quick.set(name.text, Some((count, decl)));
            let least = self.least_numbered.get(&(name.text, depth)).filter(|least| least.0 < count);
            first = first.or(least.map(|least| least.1));
        } else if let Some((stem, number)) = split_number(name.text) {
            if let Some(range) = self.range_with(stem, number) {
                self.quick.set(stem, None);
                first = first.or((range >= start).then_some(self.bindings[range].name.span));
            }
            let least = self.least_numbered.entry((stem, depth)).or_insert((number, name.span));
            *least = if number < least.0 { (number, name.span) } else { *least };
        }
        let Some(first) = first else { return Ok(()) };
        let what = if matches!(meaning, Meaning::Label(_)) {
            format!("the label `{}` is defined", name.text)
        } else {
            format!("`{}` is declared", name.text)
        };
        let error = name_error(name.span, format!("{what} twice in one scope")).also(first, "first here");
        Err(error.with_help("rename one, or give each its own `{ }`"))
    }

    /// What [`Scopes::find`] would find, if it is a register in a range that is quick to find.
    #[inline]
    pub fn find_quickly(&self, name: &str) -> Option<(RegDecl, u32)> {
        self.quick.get(name)
    }

    /// The innermost binding of `name`, and the name's number if that is a range.
    #[inline]
    pub fn find(&self, name: &str) -> Option<(&Binding<'a>, u32)> {
        let in_range =
            split_number(name).and_then(|(stem, number)| Some((self.range_with(stem, number)?, number)));
        let (index, number) = in_range.max(self.singles.get(name).map(|&single| (single, 0)))?;
        Some((&self.bindings[index], number))
    }

    #[inline]
    fn range_with(&self, stem: &str, number: u32) -> Option<usize> {
        let mut range = *self.ranges.get(stem)?;
        while self.bindings[range].count <= Some(number) {
            range = self.bindings[range].hidden?;
        }
        Some(range)
    }

    /// Adds what can be said about why `name` was not found.
    #[cold]
    pub fn explain(&self, name: &str, error: Diagnostic) -> Diagnostic {
        let numbered = split_number(name);
        let covers = |declared: Ident<'_>, count: Option<u32>| match count {
            Some(count) => numbered.is_some_and(|(stem, number)| stem == declared.text && number < count),
            None => declared.text == name,
        };
        if let Some((declared, _)) =
            self.ended.iter().rev().find(|&&(declared, count)| covers(declared, count))
        {
            return Diagnostic::error(error.kind(), format!("`{name}` is not in scope here"))
                .at(error.primary().map_or(declared.span, |label| label.span()), "")
                .also(declared.span, "declared here")
                .with_help("a name cannot be seen from outside the `{ }` that it is declared in");
        }
        if let Some(range) =
            numbered.and_then(|(stem, _)| self.ranges.get(stem)).map(|&range| &self.bindings[range])
        {
            let (stem, count) = (range.name.text, range.count.unwrap_or(0));
            let members =
                if count == 0 { "nothing".to_owned() } else { format!("`{stem}0` to `{stem}{}`", count - 1) };
            return error.also(range.name.span, format!("`{stem}<{count}>` declares {members}"));
        }
        let renumbered = self.ranges.keys().filter_map(|stem| Some(format!("{stem}{}", numbered?.1)));
        let in_ranges = renumbered.filter(|name| self.find(name).is_some());
        error.suggest(name, in_ranges.chain(self.singles.keys().map(|&single| single.to_owned())))
    }
}
