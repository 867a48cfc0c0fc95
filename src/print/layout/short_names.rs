//! Cuts mangled names down to what a reader needs, and keeps namesakes apart.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Escaped;
use crate::Module;
use crate::ir::{Symbol, demangle};

/// A distinct short name for each mangled one, which holds in every version.
pub type ShortNames<'a> = FxHashMap<&'a str, Demangled>;

pub struct Demangled {
    pub short: String,
    pub whole: String,
}

pub fn short_names<'a>(modules: impl Iterator<Item = &'a Module>) -> ShortNames<'a> {
    // Namesakes are numbered in the order of the text, where the functions with code come last.
    let names = modules.flat_map(|module| {
        let has_code =
            |symbol: &Symbol| symbol.as_func().is_some_and(|func| module.func(func).body().is_some());
        module.symbols().sorted_by_key(has_code).map(|symbol| &module.cx[module.name(symbol)])
    });
    let names: Vec<_> = names.collect();
    let mut counts: FxHashMap<String, u32> = names.iter().map(|&name| (name.to_owned(), 1)).collect();
    let mut by_symbol_name = FxHashMap::default();
    for name in names {
        if !by_symbol_name.contains_key(name)
            && let Some(whole) = demangle(name)
        {
            let short = claim(&mut counts, &shorten(&whole));
            by_symbol_name.insert(name, Demangled { short, whole });
        }
    }
    by_symbol_name
}

/// `name`, and for its namesakes `name.2` and so on: a suffix that no PTX name can have.
pub fn claim(counts: &mut FxHashMap<String, u32>, name: &str) -> String {
    match counts.get_mut(name) {
        Some(count) => {
            *count += 1;
            [name, ".", itoa::Buffer::new().format(*count)].concat()
        }
        None => {
            counts.insert(name.to_owned(), 1);
            name.to_owned()
        }
    }
}

/// The last two parts of a demangled path, without result, template arguments and parameters.
pub fn shorten(demangled: &str) -> String {
    const OPERATOR: &str = "operator";
    let (mut path, mut open, mut rest) = (String::new(), Vec::new(), demangled);
    while let Some(character) = rest.chars().next() {
        let mut taken = character.len_utf8();
        match character {
            // The brackets in an operator's name close nothing.
            _ if let Some(after) = rest.strip_prefix(OPERATOR) => {
                let is_sign = |character| "<>=+-*/%&|^!~[]".contains(character);
                let after = after.strip_prefix("()").unwrap_or_else(|| after.trim_start_matches(is_sign));
                taken = rest.len() - after.len();
                path += if open.is_empty() { &rest[..taken] } else { "" };
            }
            '-' if rest.starts_with("->") => taken = 2,
            '<' | '(' | '[' | '{' => open.push(character),
            // Inside other brackets, `<` and `>` may be comparisons.
            '>' => _ = open.pop_if(|last| *last == '<'),
            ')' | ']' | '}' => while open.pop() == Some('<') {},
            _ if open.is_empty() => path.push(character),
            _ => {}
        }
        rest = &rest[taken..];
    }
    let path = path.replace(" const", "").replace(" volatile", "").replace("operator ", "operator_");
    let name = path.split(' ').rfind(|word| word.contains(char::is_alphabetic)).unwrap_or("unnamed");
    let parts: Vec<_> = name.split("::").filter(|part| !part.is_empty()).collect();
    Escaped(&parts[parts.len().saturating_sub(2)..].join("::")).to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_name_is_the_end_of_the_path() {
        for (demangled, short) in [
            ("warp_sum(float)", "warp_sum"),
            ("void a::b::Scan<c::Policy<(3>2), int>, float*>(int const*, void (*)(int))", "b::Scan"),
            ("Vec<int>::operator[](unsigned long) const", "Vec::operator[]"),
            ("bool operator< <int>(P<int>, P<int>)", "operator<"),
            ("Less::operator()(int, int) const", "Less::operator()"),
            ("(anonymous namespace)::fill(int)", "fill"),
            ("block_sum(int, float const*)::partial", "block_sum::partial"),
            ("operator new(unsigned long)", "operator_new"),
            ("<core::ops::Range<T> as Iterator>::next", "next"),
        ] {
            assert_eq!(super::shorten(demangled), short);
        }
    }
}
