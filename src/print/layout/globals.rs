//! What functions, module-level variables and source files are called.

use std::fmt::{self, Display};

use rustc_hash::FxHashMap;

use super::short_names::{Demangled, ShortNames};
use super::{Escaped, Sheet, Style};
use crate::Module;
use crate::ir::{FuncBody, FuncDef, Loc, Symbol};
use crate::isa::SourcePosition;
use crate::syntax::ir_text::{file_name, is_in_file_name};

/// In place of a symbol, a block or a value that is used but is not there.
pub const MISSING: &str = "<missing>";

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub enum Notation {
    /// Values are named after their registers, and symbols are demangled.
    Readable,
    /// Values are numbered, and all else is spelt out. No hint and no attribute shows.
    Canonical,
}

pub type Positions = (SourcePosition, Option<SourcePosition>);

/// The names at the level of one version of a module.
pub struct Globals<'a> {
    pub module: &'a Module,
    pub notation: Notation,
    short_names: &'a ShortNames<'a>,
    /// The symbols that the document shows.
    pub numbers: FxHashMap<Symbol, u32>,
    /// Stands in for the body of a function that has none.
    no_body: FuncBody,
    may_have_broken_promises: bool,
    /// The last part of each source file's path, where that is short, plain and no other file's.
    file_names: FxHashMap<u32, &'a str>,
}

impl<'a> Globals<'a> {
    pub fn new(module: &'a Module, notation: Notation, short_names: &'a ShortNames<'a>) -> Self {
        const LONGEST_FILE_NAME_BYTES: usize = 64;
        let mut owners = FxHashMap::default();
        for file in module.files() {
            let name = file_name(&module.cx[file.path]);
            owners.entry(name).and_modify(|owner| *owner = None).or_insert(Some(file.index));
        }
        owners.retain(|name, _| (1..=LONGEST_FILE_NAME_BYTES).contains(&name.len()));
        owners.retain(|name, _| name.bytes().all(is_in_file_name) && name.parse::<u32>().is_err());
        let file_names = owners.into_iter().filter_map(|(name, owner)| Some((owner?, name))).collect();
        let (numbers, no_body) = (FxHashMap::default(), FuncBody::new(Default::default()));
        let may_have_broken_promises = module.may_have_broken_promises();
        Self { module, notation, short_names, numbers, no_body, may_have_broken_promises, file_names }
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
            Some(name) => out.symbol(Style::Global(self.numbers.get(&symbol).copied()), name),
            None => out.put("@").word(Style::Missing, MISSING),
        };
    }

    /// The lines before a symbol's own, which say what its signature or its type has no room for.
    pub fn preamble(&self, out: &mut Sheet, symbol: Symbol) {
        if let (Some(_), Some(name)) = (self.demangled(symbol), self.raw_name(symbol)) {
            out.keyword("symbol").put(" ").show(Style::Comment, Escaped(name)).end_row(None);
        }
        let Some(def) = symbol.as_func().map(|func| self.module.func(func)) else { return };
        def.assumptions.iter().for_each(|line| out.keyword("assume").string(line).end_row(None));
        if let Some([x, y, z]) = def.assumed_grid {
            out.keyword("assume").put_shown(format_args!(" grid {x}, {y}, {z}")).end_row(None);
        }
        if self.may_have_broken_promises && self.body(def).has_stale_promises {
            out.keyword("edited").end_row(None);
        }
    }

    /// What shows of a location: its position, and that of the call which it was inlined at.
    pub fn positions(&self, loc: Loc) -> Positions {
        let cx = &self.module.cx;
        (cx[loc].position, cx[loc].inlined.map(|inlined| cx[inlined.call].position))
    }

    pub fn location(&self, (own, call): Positions) -> impl Display {
        let position = move |SourcePosition { file, line, column }| {
            fmt::from_fn(move |f| match self.file_names.get(&file) {
                Some(name) => write!(f, "at {name}:{line}:{column}"),
                None => write!(f, "at {file}:{line}:{column}"),
            })
        };
        fmt::from_fn(move |f| {
            position(own).fmt(f)?;
            call.map_or(Ok(()), |call| write!(f, ", inlined {}", position(call)))
        })
    }
}
