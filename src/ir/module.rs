//! A module: its header, and its functions, variables and sections in their order.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::hints::Redeclaration;
use super::{Changed, Func, FuncBody, FuncDef, Mapping, Origin, Section, Str, Symbol, Var, VarDef};
use crate::error::LineTable;
use crate::isa::{Arch, Linkage, Version};
use crate::syntax::split_number;
use crate::{Context, Diagnostic, Severity, Span, parallel};

/// A PTX module in SSA form.
///
/// A clone shares the context and keeps every handle, so two versions of a module can be lined up.
///
/// ```
/// let module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let (_, kernel) = module.funcs().next().unwrap();
/// assert_eq!((&module.cx()[kernel.name()], kernel.params().len()), ("saxpy", 4));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) cx: Arc<Context>,
    pub(crate) version: Version,
    pub(crate) arch: Arch,
    /// The entries of each `.target`, as written.
    pub(crate) targets: Vec<Vec<Str>>,
    pub(crate) address_bits: Option<u32>,
    pub(crate) funcs: FxHashMap<Func, FuncDef>,
    pub(crate) vars: FxHashMap<Var, VarDef>,
    /// May still name symbols that were removed.
    pub(crate) items: Vec<Item>,
    /// The names that symbols were given after lowering, and their stems: what a function's own names must not hide.
    pub(crate) new_names: FxHashSet<Str>,
    /// Whether a symbol was removed or renamed, which debug sections do not follow.
    pub(crate) has_lost_names: bool,
    /// Whether a signature may have changed, so that even the calls of an exact function need checking.
    pub(crate) has_lent_funcs: bool,
    /// Whether variables that were declared as a range, such as `a<4>`, still have nothing that sets one apart.
    pub(crate) keeps_var_ranges: bool,
    pub(crate) warnings: Vec<Diagnostic>,
    /// By their messages, since a pipeline may run a pass several times.
    pub(crate) remarks: IndexMap<String, Diagnostic, FxBuildHasher>,
    /// Those of the text that its spans point into.
    pub(crate) lines: LineTable,
    /// In a merged module, the file and line that each import and export came from, and that file's target.
    pub(crate) places: FxHashMap<Symbol, (String, Arch)>,
}

/// One place at module level. ptxas lays symbols out in this order; lifting adds the declarations that are missing.
#[derive(Clone, Debug)]
pub(crate) enum Item {
    /// The definition, or the first declaration of a symbol that has none.
    Define(Symbol),
    /// A declaration besides the one that defines the symbol. Only a hint.
    Declare(Box<Redeclaration>),
    /// The place of the `.alias` that defines this function. Only a hint.
    Alias(Func),
    Pragma(Str),
    File(SourceFile),
    Section(Arc<Section>),
}

/// A `.file`: a source file that locations refer to.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SourceFile {
    pub index: u32,
    /// Its path, as written between the quotes.
    pub path: Str,

    pub timestamp: Option<u64>,

    pub size_bytes: Option<u64>,
}

impl Module {
    /// An empty module with 64-bit addresses.
    pub fn new(cx: Arc<Context>, version: Version, arch: Arch) -> Self {
        Self {
            version,
            arch,
            targets: vec![vec![cx.intern(arch.to_string().as_str())]],
            address_bits: Some(64).filter(|_| version >= Version::new(2, 3)),
            funcs: FxHashMap::default(),
            vars: FxHashMap::default(),
            items: Vec::new(),
            new_names: FxHashSet::default(),
            has_lost_names: false,
            has_lent_funcs: false,
            keeps_var_ranges: false,
            warnings: Vec::new(),
            remarks: IndexMap::default(),
            lines: LineTable::default(),
            places: FxHashMap::default(),
            cx,
        }
    }

    /// The context that its handles belong to.
    pub fn cx(&self) -> &Arc<Context> {
        &self.cx
    }

    /// Its `.version`.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Replaces its `.version`.
    pub fn set_version(&mut self, version: Version) {
        self.version = version;
    }

    /// The architecture in its `.target`.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Replaces the architecture in its `.target`.
    pub fn set_arch(&mut self, arch: Arch) {
        let first = self.cx.intern(arch.to_string().as_str());
        self.targets = vec![[first].into_iter().chain(self.target_options()).collect()];
        self.arch = arch;
    }

    /// What its `.target` names besides the architecture, such as `debug`.
    pub fn target_options(&self) -> impl Iterator<Item = Str> {
        self.targets.iter().flatten().copied().filter(|&entry| Arch::from_name(&self.cx[entry]).is_none())
    }

    /// Its `.address_size`, if it has one.
    pub fn address_bits(&self) -> Option<u32> {
        self.address_bits
    }

    /// What lowering and then passes had to say, such as which instructions are unknown, or why a kernel was left alone.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Adds to its [warnings](Module::warnings).
    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning.with_severity(Severity::Warning));
    }

    /// Why passes have left functions or calls alone. Nothing is wrong with those, so these are no warnings.
    pub fn remarks(&self) -> impl ExactSizeIterator<Item = &Diagnostic> {
        self.remarks.values()
    }

    /// Adds to its remarks if this is one, and otherwise to its warnings.
    pub(crate) fn report(&mut self, diagnostic: Diagnostic) {
        if diagnostic.severity() == Severity::Remark {
            self.remarks.entry(diagnostic.message().to_owned()).or_insert(diagnostic);
        } else {
            self.warn(diagnostic);
        }
    }

    /// `wanted` if no symbol has that name, or else the first of `wanted$2`, `wanted$3`, .. that none has.
    pub fn unused_name(&self, wanted: &str) -> String {
        free_name(wanted, |name| self.find(name).is_some())
    }

    /// Its functions and variables, in order.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.items.iter().filter_map(|item| match *item {
            Item::Define(symbol) if self.contains(symbol) => Some(symbol),
            _ => None,
        })
    }

    /// Its functions and kernels, in order.
    pub fn funcs(&self) -> impl Iterator<Item = (Func, &FuncDef)> {
        self.symbols().filter_map(|symbol| match symbol {
            Symbol::Func(func) => Some((func, self.func(func))),
            Symbol::Var(_) => None,
        })
    }

    /// Its functions and kernels, in order, to be changed. [`Module::for_each_func`] does that in parallel.
    pub fn funcs_mut(&mut self) -> impl Iterator<Item = (Func, &mut FuncDef)> {
        self.has_lent_funcs = true;
        self.defs_in_order()
    }

    /// As [`Module::funcs_mut`], for a caller that changes no signature.
    pub(crate) fn defs_in_order(&mut self) -> impl Iterator<Item = (Func, &mut FuncDef)> {
        let order: Vec<_> = self.funcs().map(|(func, _)| func).collect();
        let mut defs: FxHashMap<_, _> = self.funcs.iter_mut().collect();
        order.into_iter().filter_map(move |func| Some((func, defs.remove(&func)?)))
    }

    /// Its module-level variables, in order.
    pub fn vars(&self) -> impl Iterator<Item = (Var, &VarDef)> {
        self.symbols().filter_map(|symbol| match symbol {
            Symbol::Var(var) => Some((var, self.var(var))),
            Symbol::Func(_) => None,
        })
    }

    /// The symbols that another module has to define.
    pub fn imports(&self) -> impl Iterator<Item = Symbol> {
        self.symbols().filter(|&symbol| self.linkage(symbol) == Linkage::Extern)
    }

    /// The symbols that other modules can see.
    pub fn exports(&self) -> impl Iterator<Item = Symbol> {
        self.symbols().filter(|&symbol| !matches!(self.linkage(symbol), Linkage::Extern | Linkage::Internal))
    }

    /// The path in the `.file` with this index, as written between the quotes.
    pub fn file_path(&self, index: u32) -> Option<&str> {
        self.files().find(|file| file.index == index).map(|file| &self.cx[file.path])
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = SourceFile> {
        self.items.iter().filter_map(|item| if let Item::File(file) = item { Some(*file) } else { None })
    }

    /// The symbol with this name. It is searched for in linear time.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.symbols().find(|&symbol| &self.cx[self.name(symbol)] == name)
    }

    /// Whether the symbol is one of this module's, at module level.
    pub fn contains(&self, symbol: impl Into<Symbol>) -> bool {
        match symbol.into() {
            Symbol::Func(func) => self.funcs.contains_key(&func),
            Symbol::Var(var) => self.vars.contains_key(&var),
        }
    }

    /// The definition of a function.
    ///
    /// # Panics
    /// If the module does not [contain](Module::contains) it, as do all methods that take one symbol.
    pub fn func(&self, func: Func) -> &FuncDef {
        self.funcs.get(&func).expect("the function is in this module")
    }

    /// The definition of a function, to be changed.
    pub fn func_mut(&mut self, func: Func) -> &mut FuncDef {
        self.has_lent_funcs = true;
        self.funcs.get_mut(&func).expect("the function is in this module")
    }

    /// The definition of a module-level variable.
    pub fn var(&self, var: Var) -> &VarDef {
        self.vars.get(&var).expect("the variable is in this module")
    }

    /// The definition of a module-level variable, to be changed.
    pub fn var_mut(&mut self, var: Var) -> &mut VarDef {
        self.keeps_var_ranges = false;
        self.vars.get_mut(&var).expect("the variable is in this module")
    }

    /// The name of a symbol.
    pub fn name(&self, symbol: impl Into<Symbol>) -> Str {
        match symbol.into() {
            Symbol::Func(func) => self.func(func).name,
            Symbol::Var(var) => self.var(var).name,
        }
    }

    /// The name of a symbol in its definition in the PTX text; `None` for one that a pass made.
    pub fn span(&self, symbol: impl Into<Symbol>) -> Option<Span> {
        match symbol.into() {
            Symbol::Func(func) => self.func(func).span,
            Symbol::Var(var) => self.var(var).span,
        }
    }

    /// Adds a function after all others.
    pub fn add_func(&mut self, def: FuncDef) -> Func {
        let func = self.cx.new_func(def.kind);
        self.funcs.insert(func, def);
        self.items.push(Item::Define(Symbol::Func(func)));
        func
    }

    /// Adds a variable after all others.
    pub fn add_var(&mut self, def: VarDef) -> Var {
        let var = self.cx.new_var(def.facts());
        self.vars.insert(var, def);
        self.items.push(Item::Define(Symbol::Var(var)));
        var
    }

    /// Adds a `.file`, and gives the index by which locations refer to it.
    pub fn add_file(&mut self, path: &str) -> u32 {
        let index = self.files().map(|file| file.index).max().map_or(1, |last| last.saturating_add(1));
        self.items.push(Item::File(SourceFile {
            index,
            path: self.cx.intern(path),
            timestamp: None,
            size_bytes: None,
        }));
        index
    }

    /// Gives a symbol another name, wherever it is used. It checks nothing, and debug sections are then left out;
    /// [`passes::edit::rename`](crate::passes::edit::rename) does better on both counts.
    pub fn rename(&mut self, symbol: impl Into<Symbol>, name: &str) {
        let name = self.cx.intern(name);
        let slot = match symbol.into() {
            Symbol::Func(func) => &mut self.func_mut(func).name,
            Symbol::Var(var) => &mut self.var_mut(var).name,
        };
        if std::mem::replace(slot, name) != name {
            self.note_new_name(name);
            self.has_lost_names = true;
        }
    }

    /// Notes that functions may now mention a symbol by a name that they did not know.
    pub(crate) fn note_new_name(&mut self, name: Str) {
        let stem = split_number(&self.cx[name]).map(|(stem, _)| self.cx.intern(stem));
        self.new_names.extend(stem.into_iter().chain([name]));
    }

    /// Removes a symbol, if the module has it. Nothing may go on using it.
    pub fn remove(&mut self, symbol: impl Into<Symbol>) {
        self.has_lost_names |= match symbol.into() {
            Symbol::Func(func) => self.funcs.remove(&func).is_some(),
            Symbol::Var(var) => self.vars.remove(&var).is_some(),
        };
    }

    /// Runs `pass` on the body of every function: in parallel on rayon's current pool, if the module is large.
    pub fn for_each_body(&mut self, pass: impl Fn(&Context, &mut FuncBody) -> Changed + Sync) -> Changed {
        let cx = &*self.cx;
        let bodies: Vec<_> = self.funcs.values_mut().filter_map(FuncDef::body_mut).collect();
        let changes = parallel::map(bodies, |body| body.nodes.len(), || (), |(), body| pass(cx, body));
        changes.into_iter().fold(Changed::No, |all, one| all | one)
    }

    /// As [`Module::for_each_body`], for a pass that needs the name, parameters or directives, or that can fail.
    ///
    /// # Errors
    /// That of the first function, in order, on which `pass` failed. It has run on all the others.
    pub fn for_each_func(
        &mut self,
        pass: impl Fn(&Context, &mut FuncDef) -> Result<Changed, Diagnostic> + Sync,
    ) -> Result<Changed, Diagnostic> {
        let cx = &*self.cx.clone();
        let defs = self.funcs_mut().map(|(_, def)| def).collect();
        let changes = parallel::map(
            defs,
            |def: &&mut FuncDef| def.body().map_or(0, |body| body.nodes.len()),
            || (),
            |(), def| pass(cx, def).map_err(|error| error.in_func_named(&cx[def.name])),
        );
        changes.into_iter().try_fold(Changed::No, |all, one| Ok(all | one?))
    }

    /// Removes each key, and makes all that named it name its value, a symbol of the same kind. Exact functions stay so.
    pub(crate) fn replace_symbols(&mut self, replacements: &FxHashMap<Symbol, Symbol>) {
        replacements.keys().for_each(|&old| self.remove(old));
        let mut map = Mapping::default();
        replacements.iter().for_each(|(&old, &new)| map.insert_symbol(old, new));
        let symbol = |old: Symbol| map.symbol(old);

        let in_initializer =
            |def: &mut VarDef| def.initializer.iter_mut().for_each(|first| first.map_symbols(symbol));
        self.vars.values_mut().for_each(in_initializer);
        for def in self.funcs.values_mut() {
            def.alias_of = def.alias_of.and_then(|old| symbol(old.into()).as_func());
            let Some(body) = def.body_mut() else { continue };
            body.vars.values_mut().for_each(in_initializer);
            for value in body.values.defs_mut() {
                let Origin::Const(old) = value.origin else { continue };
                let new = map.constant(&self.cx, old);
                value.origin = Origin::Const(new);
                if let Some(shared) = body.constants.remove(&old) {
                    body.constants.entry(new).or_insert(shared);
                }
            }
        }
    }

    /// Whether its debug sections still describe it, so that lifting will write them.
    pub(crate) fn is_debug_info_true(&self) -> bool {
        !self.has_lost_names && self.funcs.values().filter_map(FuncDef::body).all(|body| body.hints.is_exact)
    }

    /// Whether a function has been changed since promises such as `.uni` were last known to hold. That may also have
    /// broken those of its callers and callees.
    pub(crate) fn has_stale_promises(&self) -> bool {
        self.funcs.values().filter_map(FuncDef::body).any(|body| body.has_stale_promises)
    }

    /// A variable of a function's body, of its header or of the module.
    pub(crate) fn var_seen_from<'a>(&'a self, def: &'a FuncDef, body: &'a FuncBody, var: Var) -> &'a VarDef {
        body.vars.get(&var).or_else(|| def.header_var(var)).unwrap_or_else(|| self.var(var))
    }

    pub(crate) fn has_target_option(&self, option: &str) -> bool {
        self.target_options().any(|own| &self.cx[own] == option)
    }

    pub(crate) fn set_linkage(&mut self, symbol: Symbol, linkage: Linkage) {
        match symbol {
            Symbol::Func(func) => {
                self.funcs.get_mut(&func).expect("the function is in this module").linkage = linkage
            }
            Symbol::Var(var) => self.var_mut(var).linkage = linkage,
        }
    }

    pub(crate) fn linkage(&self, symbol: Symbol) -> Linkage {
        match symbol {
            Symbol::Func(func) => self.func(func).linkage,
            Symbol::Var(var) => self.var(var).linkage,
        }
    }
}

/// As [`Module::unused_name`], for a caller that has an index of the names.
pub(crate) fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}${number}"));
    [wanted.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).expect("one is free")
}
