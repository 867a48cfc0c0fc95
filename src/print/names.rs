//! What values, blocks, variables and source files are called. Numbers follow the order of the text.

use std::borrow::Cow;
use std::fmt::{self, Display};

use rustc_hash::{FxHashMap, FxHashSet};

use super::declaration::{Escaped, number, value_type};
use super::page::commas;
use crate::ir::{
    ConstKind, EntityMap, FuncBody, FuncDef, Loc, Origin, Region, Step, Symbol, Type, Value, Var,
};
use crate::syntax::ast::{Number, Position};
use crate::{Context, Module};

/// In place of a symbol, a block or a value that is used but is not there.
pub(super) const MISSING: &str = "<missing>";

pub(super) fn global(module: &Module, symbol: Symbol) -> &str {
    if module.contains(symbol) { &module.cx[module.name(symbol)] } else { MISSING }
}

/// Compilers name a parameter after its function, whose mangled name can fill many lines.
fn without_owner<'a>(name: &'a str, owner: &str) -> &'a str {
    name.strip_prefix(owner)
        .and_then(|rest| rest.strip_prefix('_'))
        .filter(|rest| !rest.is_empty())
        .unwrap_or(name)
}

/// The names inside one function.
pub(super) struct Names<'a> {
    pub module: &'a Module,
    pub cx: &'a Context,
    pub body: &'a FuncBody,
    values: EntityMap<Value, Option<u32>>,
    blocks: FxHashMap<Region, usize>,
    vars: FxHashMap<Var, Cow<'a, str>>,
    /// The prototypes and lists of targets that indirect calls name.
    callees: FxHashMap<Value, usize>,
    mentioned: FxHashSet<Symbol>,
}

impl<'a> Names<'a> {
    pub fn of(module: &'a Module, def: &'a FuncDef, body: &'a FuncBody) -> Self {
        let blocks = body.blocks().iter().copied().zip(0..).collect();
        let (values, vars, callees, mentioned) = Default::default();
        let mut names = Self { module, cx: &module.cx, body, values, blocks, vars, callees, mentioned };
        let mut numbers = 0..;
        for step in body.walk() {
            let (made, read) = match step {
                Step::EnterRegion(region) => (body.at(region).inputs(), body.at(region).outputs()),
                Step::EnterNode(node) => (body.at(node).outputs(), body.at(node).inputs()),
                Step::LeaveRegion(_) | Step::LeaveNode(_) => continue,
            };
            made.iter().for_each(|&value| names.values[value] = numbers.next());
            read.iter().for_each(|&value| names.note_use(value));
        }
        // Scopes are gone, so namesakes get a suffix that no PTX name can have.
        let mut counts: FxHashMap<_, _> =
            names.mentioned.iter().map(|&symbol| (global(module, symbol), 1)).collect();
        for (var, declared) in def.params().chain(def.results()).chain(body.vars()) {
            let name = without_owner(&module.cx[declared.name], &module.cx[def.name]);
            let count = counts.entry(name).or_insert(0);
            *count += 1;
            names.vars.insert(var, if *count == 1 { name.into() } else { format!("{name}.{count}").into() });
        }
        names
    }

    fn note_use(&mut self, value: Value) {
        match self.constant(value) {
            Some(&ConstKind::Var(var)) => _ = self.mentioned.insert(Symbol::Var(var)),
            Some(&ConstKind::Func(func)) => _ = self.mentioned.insert(Symbol::Func(func)),
            Some(ConstKind::Prototype(_) | ConstKind::CallTargets(_)) => {
                let next = self.callees.len();
                self.callees.entry(value).or_insert(next);
            }
            _ => {}
        }
    }

    /// `None` for a value that a pass took from a larger function.
    fn origin(&self, value: Value) -> Option<Origin> {
        self.body.values.contains(value).then(|| self.body.at(value).origin())
    }

    pub fn constant(&self, value: Value) -> Option<&'a ConstKind> {
        self.origin(value).and_then(|_| self.body.at(value).as_const(self.cx))
    }

    pub fn is_mentioned(&self, var: Var) -> bool {
        self.mentioned.contains(&Symbol::Var(var))
    }

    /// The name without its `@`.
    pub fn symbol(&self, symbol: Symbol) -> &str {
        match symbol {
            Symbol::Var(var) if let Some(name) = self.vars.get(&var) => name,
            _ => global(self.module, symbol),
        }
    }

    pub fn block(&self, block: Region) -> impl Display {
        let number = self.blocks.get(&block).copied();
        fmt::from_fn(move |f| match number {
            Some(number) => write!(f, "bb{number}"),
            None => f.write_str(MISSING),
        })
    }

    /// A value where it is read.
    pub fn value(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| match (self.values[value], self.constant(value)) {
            (Some(number), _) => write!(f, "v{number}"),
            (None, None) if self.origin(value) == Some(Origin::Undef) => f.write_str("undef"),
            (None, None) => f.write_str(MISSING),
            (None, Some(constant)) => match *constant {
                ConstKind::Int(arm) if self.body.at(value).ty() == Type::Selector => write!(f, "#{arm}"),
                ConstKind::Int(value) => number(Number::Signed(value)).fmt(f),
                ConstKind::F32(bits) => number(Number::F32(bits)).fmt(f),
                ConstKind::F64(bits) => number(Number::F64(bits)).fmt(f),
                ConstKind::Var(var) => write!(f, "@{}", self.symbol(Symbol::Var(var))),
                ConstKind::Func(func) => write!(f, "@{}", self.symbol(Symbol::Func(func))),
                ConstKind::Name(name) => write!(f, "@{}", &self.cx[name]),
                ConstKind::Prototype(_) | ConstKind::CallTargets(_) => {
                    write!(f, "callees{}", self.callees[&value])
                }
            },
        })
    }

    pub fn values(&self, values: &[Value]) -> impl Display {
        commas(values.iter().map(|&value| self.value(value)))
    }

    /// A value where it is made.
    pub fn typed(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| write!(f, "{}: {}", self.value(value), value_type(self.body.at(value).ty())))
    }

    pub fn all_typed(&self, values: &[Value]) -> impl Display {
        commas(values.iter().map(|&value| self.typed(value)))
    }
}

/// The last part of each source file's path, where that is short and no other file's.
pub(super) struct FileNames<'a>(FxHashMap<u32, &'a str>);

impl<'a> FileNames<'a> {
    const LONGEST_BYTES: usize = 64;

    pub fn of(module: &'a Module) -> Self {
        let mut owners = FxHashMap::default();
        for file in module.files() {
            let name = module.cx[file.path].rsplit(['/', '\\']).next().unwrap_or_default();
            owners.entry(name).and_modify(|owner| *owner = None).or_insert(Some(file.index));
        }
        owners.retain(|name, _| (1..=Self::LONGEST_BYTES).contains(&name.len()));
        Self(owners.into_iter().filter_map(|(name, owner)| Some((owner?, name))).collect())
    }

    pub fn loc(&self, cx: &Context, loc: Loc) -> String {
        let position = |Position { file, line, column }| match self.0.get(&file) {
            Some(name) => format!("{}:{line}:{column}", Escaped(name)),
            None => format!("<file {file}>:{line}:{column}"),
        };
        match cx[loc].inlined {
            Some(at) => {
                format!("{}, inlined at {}", position(cx[loc].position), position(cx[at.call].position))
            }
            None => position(cx[loc].position),
        }
    }
}
