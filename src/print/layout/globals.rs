//! What functions, module-level variables and source files are called.

use std::fmt::{self, Display};

use rustc_hash::FxHashMap;

use super::short_names::{Demangled, ShortNames};
use super::{Escaped, Sheet, Style};
use crate::Module;
use crate::ir::{FuncBody, FuncDef, Loc, Symbol};
use crate::isa::SourcePosition;

/// In place of a symbol, a block or a value that is used but is not there.
pub const MISSING: &str = "<missing>";

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub enum Notation {
    /// Values are named after their registers, and symbols are demangled.
    Readable,
    /// Values are numbered, and all else is spelt out. No hint and no attribute shows.
    Canonical,
}

/// The names at the level of one version of a module.
pub struct Globals<'a> {
    pub module: &'a Module,
    pub notation: Notation,
    short_names: &'a ShortNames<'a>,
    /// The symbols that the document shows.
    pub numbers: FxHashMap<Symbol, u32>,
    /// Stands in for the body of a function that has none.
    no_body: FuncBody,
    /// The last part of each source file's path, where that is short and no other file's.
    file_names: FxHashMap<u32, &'a str>,
}

impl<'a> Globals<'a> {
    pub fn new(module: &'a Module, notation: Notation, short_names: &'a ShortNames<'a>) -> Self {
        const LONGEST_FILE_NAME_BYTES: usize = 64;
        let mut owners = FxHashMap::default();
        for file in module.files() {
            let name = module.cx[file.path].rsplit(['/', '\\']).next().unwrap_or_default();
            owners.entry(name).and_modify(|owner| *owner = None).or_insert(Some(file.index));
        }
        owners.retain(|name, _| (1..=LONGEST_FILE_NAME_BYTES).contains(&name.len()));
        let file_names = owners.into_iter().filter_map(|(name, owner)| Some((owner?, name))).collect();
        let (numbers, no_body) = (FxHashMap::default(), FuncBody::new(Default::default()));
        Self { module, notation, short_names, numbers, no_body, file_names }
    }

    pub fn body(&'a self, def: &'a FuncDef) -> &'a FuncBody {
        def.body().unwrap_or(&self.no_body)
    }

    pub fn demangled(&self, symbol: Symbol) -> Option<&'a Demangled> {
        self.short_names.get(self.raw_name(symbol)?)
    }

    /// The name without its `@`; `None` if the module lacks the symbol.
    pub fn name(&self, symbol: Symbol) -> Option<&'a str> {
        self.demangled(symbol).map(|names| names.short.as_str()).or_else(|| self.raw_name(symbol))
    }

    fn raw_name(&self, symbol: Symbol) -> Option<&'a str> {
        self.module.contains(symbol).then(|| &self.module.cx[self.module.name(symbol)])
    }

    pub fn symbol(&self, out: &mut Sheet, symbol: Symbol) {
        match self.name(symbol) {
            Some(name) => out
                .show(Style::Global(self.numbers.get(&symbol).copied()), format_args!("@{}", Escaped(name))),
            None => out.put("@").word(Style::Missing, MISSING),
        };
    }

    pub fn loc(&self, loc: Loc) -> impl Display {
        let position = move |SourcePosition { file, line, column }| {
            fmt::from_fn(move |f| match self.file_names.get(&file) {
                Some(name) => write!(f, "{}:{line}:{column}", Escaped(name)),
                None => write!(f, "<file {file}>:{line}:{column}"),
            })
        };
        let cx = &self.module.cx;
        fmt::from_fn(move |f| {
            position(cx[loc].position).fmt(f)?;
            cx[loc].inlined.map_or(Ok(()), |at| write!(f, ", inlined at {}", position(cx[at.call].position)))
        })
    }
}
