//! Names as people know them: demangled, and picked by a glob.

use std::convert::Infallible;
use std::fmt::{self, Write};
use std::str::FromStr;

use cpp_demangle::DemangleOptions;
use itertools::Itertools;
use wildmatch::WildMatch;

use super::{Func, FuncDef, Module, Symbol};
use crate::isa::FuncKind;
use crate::{Context, Diagnostic, DiagnosticKind};

/// Substitutions let a short mangled name stand for a huge one.
const MAX_DEMANGLED_BYTES: usize = 1 << 16;
/// How many names an error offers.
const MOST_LISTED: usize = 12;

/// The Rust or C++ name that `name` is the mangling of, if it is one.
///
/// ```
/// assert_eq!(ptxt::ir::demangle("_Z5scaleIfEvPT_").unwrap(), "void scale<float>(float*)");
/// assert_eq!(ptxt::ir::demangle("scale"), None);
/// ```
pub fn demangle(name: &str) -> Option<String> {
    demangle_with(name, DemangleOptions::new())
}

/// Rust comes first, because its old names are also C++ names.
fn demangle_with(name: &str, options: DemangleOptions) -> Option<String> {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() <= MAX_DEMANGLED_BYTES { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut out = Bounded(String::new());
    match rustc_demangle::try_demangle(name) {
        Ok(rust) => write!(out, "{rust:#}").ok()?,
        // Without the prefix, a name such as `f` would be taken for a type.
        Err(_) if !name.starts_with("_Z") => return None,
        Err(_) => cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut out, &options).ok()?,
    }
    Some(out.0)
}

/// The ways to write a symbol's name, from the symbol itself to the shortest.
fn spellings(name: &str) -> Vec<String> {
    let mut all = vec![name.to_owned()];
    all.extend(demangle(name));
    if let Some(bare) = demangle_with(name, DemangleOptions::new().no_params().no_return_type()) {
        let mut depth = 0usize;
        let outside_brackets = |&character: &char| {
            let was_outside = depth == 0;
            match character {
                '<' => depth += 1,
                '>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            was_outside && depth == 0
        };
        let untagged = without_abi_tags(&bare);
        let template = untagged.chars().filter(outside_brackets).collect();
        all.extend([bare, untagged, template]);
    }
    all
}

/// A symbol's name without its parameters and the arguments of its templates.
pub(crate) fn short_name(name: &str) -> String {
    spellings(name).pop().expect("the symbol itself is a spelling")
}

/// Numba gives each function tags of a hundred characters, such as `f[abi:v1][abi:cw51..]`.
fn without_abi_tags(name: &str) -> String {
    let mut pieces = name.split("[abi:");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |name, piece| name + piece.split_once(']').map_or(piece, |(_, rest)| rest))
}

/// A glob that picks symbols by name: `*` stands for any text, and `?` for one character.
///
/// It is tried on the symbol and on its [demangled](demangle) name: whole, without the result and the parameters,
/// without ABI tags too, and without template arguments too.
///
/// ```
/// use ptxt::ir::NamePattern;
///
/// for pattern in ["_Z5scale*", "void scale<float>(float*)", "scale<float>", "scale"] {
///     assert!(NamePattern::new(pattern).matches("_Z5scaleIfEvPT_"));
/// }
/// assert!(NamePattern::new("ns::f").matches("_ZN2ns1fB2v1B3tagEi"));
/// assert!(!NamePattern::new("scal").matches("_Z5scaleIfEvPT_"));
/// ```
#[derive(Clone, Debug)]
pub struct NamePattern {
    text: String,
    glob: WildMatch,
}

/// How well a pattern fits a name.
#[derive(Copy, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Glob,
    Spelling,
    Symbol,
}

impl NamePattern {
    /// Any text is a pattern.
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), glob: WildMatch::new(text) }
    }

    /// Whether it matches the symbol `name` in any of its spellings.
    pub fn matches(&self, name: &str) -> bool {
        self.glob.matches(name) || self.best_match(&spellings(name)).is_some()
    }

    fn best_match(&self, spellings: &[String]) -> Option<Match> {
        match spellings.iter().position(|spelling| *spelling == self.text) {
            Some(0) => Some(Match::Symbol),
            Some(_) => Some(Match::Spelling),
            None => spellings.iter().any(|spelling| self.glob.matches(spelling)).then_some(Match::Glob),
        }
    }

    /// The candidates that any of `patterns` picks, in order; all of them if there is no pattern.
    ///
    /// `noun` says what they are, in the error for a pattern that picks none.
    pub(crate) fn pick<'a, T>(
        patterns: &[Self],
        noun: &str,
        candidates: impl IntoIterator<Item = (T, &'a str)>,
    ) -> Result<Vec<T>, Diagnostic> {
        if patterns.is_empty() {
            return Ok(candidates.into_iter().map(|(item, _)| item).collect());
        }
        let (items, names): (Vec<_>, Vec<_>) =
            candidates.into_iter().map(|(item, name)| (item, spellings(name))).unzip();
        let mut is_picked = vec![false; items.len()];
        for pattern in patterns {
            let found: Vec<_> = names.iter().map(|spellings| pattern.best_match(spellings)).collect();
            let best = found.iter().copied().flatten().max().ok_or_else(|| pattern.no_match(noun, &names))?;
            is_picked.iter_mut().zip(found).for_each(|(is_picked, fit)| *is_picked |= fit == Some(best));
        }
        Ok(std::iter::zip(is_picked, items)
            .filter_map(|(is_picked, item)| is_picked.then_some(item))
            .collect())
    }

    /// What each pattern picks among the kernels, or else among all functions. With no pattern, every kernel.
    pub(crate) fn pick_kernels_first<T: Copy>(
        patterns: &[Self],
        defined: &[(T, FuncKind, &str)],
    ) -> Result<Vec<T>, Diagnostic> {
        let all = || defined.iter().map(|&(item, _, name)| (item, name));
        let kernels = || {
            defined
                .iter()
                .filter(|(_, kind, _)| *kind == FuncKind::Kernel)
                .map(|&(item, _, name)| (item, name))
        };
        if let Ok(picked) = Self::pick(patterns, "kernel", kernels()) {
            return Ok(picked);
        }
        let pick_one = |pattern| {
            let noun = "kernel or function";
            Self::pick(pattern, noun, kernels()).or_else(|_| Self::pick(pattern, noun, all()))
        };
        patterns.chunks(1).map(pick_one).flatten_ok().collect()
    }

    fn no_match(&self, noun: &str, names: &[Vec<String>]) -> Diagnostic {
        let error = Diagnostic::error(DiagnosticKind::Name, format!("no {noun} matches `{self}`"))
            .for_no_match()
            .suggest(&self.text, names.iter().flatten());
        if error.help().is_some() {
            return error;
        }
        let shortest: indexmap::IndexSet<_> = names.iter().filter_map(|spellings| spellings.last()).collect();
        let part = self.text.to_lowercase();
        let similar: Vec<_> = shortest.iter().filter(|name| name.to_lowercase().contains(&part)).collect();
        let (lead, offered) = match similar.is_empty() {
            true if shortest.is_empty() => return error.with_help("there is none"),
            true => ("the names are", shortest.iter().collect()),
            false => ("a pattern has to match a whole name, such as", similar),
        };
        let listed: Vec<_> = offered.iter().take(MOST_LISTED).map(|name| format!("`{name}`")).collect();
        let rest = offered.len() - listed.len();
        let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
        error.with_help(format!("{lead} {}{rest}", listed.join(", ")))
    }
}

impl FromStr for NamePattern {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::new(text))
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FuncDef {
    /// Its name in the Rust or C++ source, if its symbol is a mangled one.
    pub fn demangled_name(&self, cx: &Context) -> Option<String> {
        demangle(&cx[self.name])
    }
}

impl Module {
    /// The functions and kernels that any of `patterns` picks, in order; all of them if there is no pattern.
    ///
    /// A pattern that is exactly some function's name picks no other, although `f(int*)` is also a glob.
    ///
    /// # Errors
    /// If a pattern picks none. The error suggests or lists names.
    pub fn funcs_matching(&self, patterns: &[NamePattern]) -> Result<Vec<Func>, Diagnostic> {
        NamePattern::pick(patterns, "function", self.funcs().map(|(func, def)| (func, &self.cx[def.name])))
    }

    /// As [`Module::funcs_matching`], among the functions and the variables.
    ///
    /// # Errors
    /// If a pattern picks none.
    pub fn symbols_matching(&self, patterns: &[NamePattern]) -> Result<Vec<Symbol>, Diagnostic> {
        NamePattern::pick(patterns, "symbol", self.symbols().map(|it| (it, &self.cx[self.name(it)])))
    }

    /// As [`Module::funcs_matching`], among the kernels that have a body.
    ///
    /// # Errors
    /// If a pattern picks none.
    pub fn kernels_matching(&self, patterns: &[NamePattern]) -> Result<Vec<Func>, Diagnostic> {
        let kernels = self.funcs().filter(|(_, def)| def.is_kernel() && def.body.is_some());
        NamePattern::pick(patterns, "kernel", kernels.map(|(func, def)| (func, &self.cx[def.name])))
    }

    /// The one kernel that [`Module::kernels_matching`] gives.
    ///
    /// # Errors
    /// If there is none, or several.
    pub fn kernel_matching(&self, patterns: &[NamePattern]) -> Result<Func, Diagnostic> {
        let name = |kernel: Func| &self.cx[self.name(kernel)];
        let message = match self.kernels_matching(patterns)?[..] {
            [only] => return Ok(only),
            [] => {
                return Err(
                    Diagnostic::error(DiagnosticKind::Name, "the module defines no kernel").for_no_match()
                );
            }
            ref all @ [first, second, ..] => format!(
                "there are {} kernels to choose from, such as `{}` and `{}`",
                all.len(),
                name(first),
                name(second)
            ),
        };
        Err(Diagnostic::error(DiagnosticKind::Name, message))
    }
}
