//! Everything at module level: its symbols, files and sections. Bodies are only listed.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::Budget;
use super::declaration::{check_declarator, expand_range, formals, lower_initializer, lower_variable};
use super::rules::{self, Place};
use super::{Report, header, name_error, type_error};
use crate::ir::hints::Redeclaration;
use crate::ir::{self, Datum, Func, FuncDef, Section, SectionAddress, SourceFile, Symbol, Var, VarType};
use crate::isa::{Linkage, Pragma, SpecialReg, StateSpace, SymbolAttribute, Version};
use crate::syntax::ast::{self, Declaration, Declarator, Function, Ident, Item, ItemKind, SectionEntry};
use crate::{Context, Diagnostic, DiagnosticKind, Module, Span};

/// A body that is still to be lowered.
pub(super) struct Job<'i, 'a> {
    pub func: Func,
    pub function: &'i Function<'a>,
    pub span: Span,
}

impl Job<'_, '_> {
    /// About how many statements the body has, if a compiler wrote it.
    pub fn weight(&self) -> usize {
        const BYTES_PER_STATEMENT: usize = 32;
        self.span.range().len() / BYTES_PER_STATEMENT
    }
}

#[derive(Copy, Clone)]
pub(super) struct Global {
    symbol: Symbol,
    /// Its name in its first declaration, from where on it is visible.
    span: Span,
    /// The index of its [`ir::Item::Define`].
    item: usize,
    is_defined: bool,
}

/// Where a symbol may be used.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(super) enum Order {
    DeclaredFirst,
    Any,
}

pub(super) struct Outline<'i, 'a> {
    cx: &'a Context,
    pub module: Module,
    pub globals: FxHashMap<&'a str, Global>,
    pub metadata_labels: FxHashSet<&'a str>,
    pub jobs: Vec<Job<'i, 'a>>,
    pub budget: Budget,
    file_spans: FxHashMap<u32, Span>,
    has_redeclared_range: bool,
    order: Order,
    /// These are lowered once all symbols are known.
    initializers: Vec<(Var, &'i Declarator<'a>)>,
}

impl<'i, 'a> Outline<'i, 'a> {
    pub fn new(
        cx: &'a Context,
        module: Module,
        items: &'i [Item<'a>],
        order: Order,
        budget: Budget,
        report: &mut Report,
    ) -> Self {
        let (globals, metadata_labels, file_spans) = Default::default();
        let mut outline = Self {
            cx,
            module,
            globals,
            metadata_labels,
            jobs: Vec::new(),
            has_redeclared_range: false,
            budget,
            file_spans,
            order,
            initializers: Vec::new(),
        };
        for item in items {
            outline.item(item, report).unwrap_or_else(|error| report.add(error));
            if report.is_full() {
                outline.jobs.clear();
                return outline;
            }
        }
        for (var, declarator) in std::mem::take(&mut outline.initializers) {
            if !report.is_full() {
                outline.initialize(var, declarator, report).unwrap_or_else(|error| report.add(error));
            }
        }
        // A definition that was refused has been reported already.
        if !report.diagnostics.iter().any(|found| found.is_error() && found.kind() == DiagnosticKind::Name) {
            outline.check_all_defined(report);
        }
        outline.module.has_lent_funcs = false;
        outline.module.keeps_var_ranges = !outline.has_redeclared_range;
        outline
    }

    fn check_all_defined(&self, report: &mut Report) {
        for (_, def) in self.module.funcs().filter(|(_, def)| def.linkage != Linkage::Extern) {
            let (name, global) = (&self.cx[def.name], self.globals[&self.cx[def.name]]);
            if !global.is_defined {
                let error = name_error(global.span, format!("`{name}` is declared, but never defined"));
                report.add_tolerable(error.with_help("if another module defines it, declare it `.extern`"));
            }
        }
    }

    /// The symbol that `name` means where it stands.
    pub fn resolve(&self, name: Ident<'_>) -> Result<Symbol, Diagnostic> {
        self.resolve_or_suggest(name, || true)
    }

    /// The same, but searches all symbols for what an unknown name may have meant only if `may_search`.
    pub fn resolve_or_suggest(
        &self,
        name: Ident<'_>,
        may_search: impl FnOnce() -> bool,
    ) -> Result<Symbol, Diagnostic> {
        let error = |message: String| name_error(name.span, message);
        match self.globals.get(name.text) {
            Some(global) if self.order == Order::Any || global.span.start() <= name.span.start() => {
                Ok(global.symbol)
            }
            Some(global) => Err(error(format!("`{}` is used before it is declared", name.text))
                .also(global.span, "declared here")
                .with_help("move the declaration up, or put a prototype before the first use")),
            None => {
                let error = error(format!("`{}` is not declared", name.text));
                Err(if may_search() { error.suggest(name.text, self.globals.keys()) } else { error })
            }
        }
    }

    fn item(&mut self, item: &'i Item<'a>, report: &mut Report) -> Result<(), Diagnostic> {
        let cx = self.cx;
        let section = match &item.kind {
            ItemKind::Version(_) => return Err(header::misplaced(item, ".version")),
            ItemKind::Target(_) => return Err(header::misplaced(item, ".target")),
            ItemKind::AddressSize(_) => return Err(header::misplaced(item, ".address_size")),
            ItemKind::File(file) => return self.file(file, item.span, report),
            ItemKind::Function(function) => return self.function(function, report),
            ItemKind::Alias(alias, aliasee) => return self.alias(*alias, *aliasee, report),
            ItemKind::Variables(declaration) => {
                for declarator in &declaration.names {
                    self.variables(declaration, declarator, report).unwrap_or_else(|error| report.add(error));
                }
                return Ok(());
            }
            ItemKind::Pragma(strings) => {
                for &text in strings {
                    if Pragma::from_text(text) == Pragma::Unknown {
                        report.add_tolerable(name_error(item.span, format!("unknown pragma `{text}`")));
                    }
                    report.check_rule(rules::check_pragma(text).map_err(|error| error.at(item.span, "")));
                    self.module.items.push(ir::Item::Pragma(cx.intern(text)));
                }
                return Ok(());
            }
            ItemKind::Section(section) => Section::Debug {
                name: cx.intern(section.name.text),
                data: section.entries.iter().map(|entry| datum(cx, entry)).collect(),
            },
            ItemKind::Dwarf(line) => Section::DwarfLine((*line).into()),
            ItemKind::IntermediateSource(text) => Section::IntermediateSource((*text).into()),
            ItemKind::Metadata(metadata) => {
                self.metadata_labels.extend(metadata.labels.iter().map(|label| label.text));
                Section::Metadata(metadata.text.into())
            }
        };
        report.check_features(&self.module, section.features(), item.span);
        self.module.items.push(ir::Item::Section(Arc::new(section)));
        Ok(())
    }

    fn file(&mut self, file: &ast::File<'_>, span: Span, report: &mut Report) -> Result<(), Diagnostic> {
        let ast::File { index, path, timestamp, size_bytes } = *file;
        if let Some(first) = self.file_spans.insert(index, span) {
            return Err(name_error(span, format!("file {index} is declared twice"))
                .also(first, "first declared here"));
        }
        let file = SourceFile { index, path: self.cx.intern(path), timestamp, size_bytes };
        report.check_features(&self.module, file.feature(), span);
        self.module.items.push(ir::Item::File(file));
        Ok(())
    }

    fn declare(&mut self, name: Ident<'a>, symbol: Symbol, is_defined: bool) {
        let item = self.module.items.len() - 1;
        self.globals.insert(name.text, Global { symbol, span: name.span, item, is_defined });
    }

    /// Makes this the place of a symbol that was only declared so far, and what its last place said a hint.
    fn supersede(
        &mut self,
        name: Ident<'a>,
        is_defined: bool,
        ty: Option<VarType>,
        attributes: Vec<SymbolAttribute>,
    ) {
        let global = self.globals.get_mut(name.text).expect("the symbol was declared");
        self.module.items[global.item] =
            ir::Item::Declare(Box::new(Redeclaration { symbol: global.symbol, ty, attributes }));
        (global.item, global.is_defined) = (self.module.items.len(), is_defined);
        self.module.items.push(ir::Item::Define(global.symbol));
    }

    fn variables(
        &mut self,
        declaration: &Declaration<'a>,
        declarator: &'i Declarator<'a>,
        report: &mut Report,
    ) -> Result<(), Diagnostic> {
        report.take(check_declarator(declaration, declarator));
        report.check_rule(rules::check_variable(&self.module, Place::Module, declaration, declarator));
        let space = declaration.space;
        let misplaced = || {
            type_error(
                declarator.name.span,
                format!("a `{space}` variable cannot be declared outside a function"),
            )
        };
        match space {
            StateSpace::Param => report.add(misplaced()),
            StateSpace::Reg | StateSpace::Local if self.module.version >= Version::new(3, 0) => {
                report.add_tolerable(misplaced().with_help("only PTX before 3.0 allows that"));
            }
            _ => {}
        }
        let is_definition = declaration.linkage != Linkage::Extern;
        for name in expand_range(self.cx, &self.budget, declarator.name, declarator.range)? {
            let mut def = lower_variable(self.cx, name.text, declaration, declarator);
            def.span = Some(name.span);
            let var = match self.globals.get(name.text).copied() {
                None => {
                    refuse_special(name)?;
                    let var = self.module.add_var(def);
                    self.declare(name, Symbol::Var(var), is_definition);
                    var
                }
                Some(Global { symbol: Symbol::Var(var), is_defined, span: first, .. })
                    if !(is_defined && is_definition) =>
                {
                    let known = &self.module.var(var).ty;
                    if (known.space, known.element) != (def.ty.space, def.ty.element)
                        || def.linkage == Linkage::Internal
                    {
                        return Err(conflict(name, first, "does not match its earlier declaration"));
                    }
                    let extents = known.dimensions.iter().zip(&def.ty.dimensions);
                    if known.dimensions.len() != def.ty.dimensions.len()
                        || extents.into_iter().any(|(old, new)| old != new && old.min(new).unwrap_or(0) > 0)
                    {
                        let problem = "has other extents than its earlier declaration";
                        report.add_tolerable(conflict(name, first, problem));
                    }
                    self.has_redeclared_range |= def.range.or(self.module.var(var).range).is_some();
                    if is_defined {
                        let (ty, attributes) = (Some(def.ty), def.attributes);
                        let again = Redeclaration { symbol: var.into(), ty, attributes };
                        self.module.items.push(ir::Item::Declare(Box::new(again)));
                        continue;
                    }
                    let earlier = std::mem::replace(self.module.var_mut(var), def);
                    self.supersede(name, is_definition, Some(earlier.ty), earlier.attributes);
                    var
                }
                Some(first) => return Err(conflict(name, first.span, "is defined twice")),
            };
            self.initializers.extend(declarator.initializer.as_ref().map(|_| (var, declarator)));
        }
        Ok(())
    }

    fn initialize(
        &mut self,
        var: Var,
        declarator: &Declarator<'a>,
        report: &mut Report,
    ) -> Result<(), Diagnostic> {
        let ty = &self.module.var(var).ty;
        let initializer = lower_initializer(self.cx, declarator, ty, &mut |name| self.resolve(name))?;
        self.module.var_mut(var).initializer = initializer;
        let verdict = rules::check_initializer(&self.module, self.module.var(var));
        report.check_rule(verdict.map_err(|error| error.at(declarator.name.span, "")));
        Ok(())
    }

    fn function(&mut self, function: &'i Function<'a>, report: &mut Report) -> Result<(), Diagnostic> {
        let name = function.name;
        let mut def = self.signature(function, report);
        let is_definition = function.body.is_some();
        let func = match self.globals.get(name.text).copied() {
            None => {
                refuse_special(name)?;
                let func = self.module.add_func(def);
                self.declare(name, Symbol::Func(func), is_definition);
                func
            }
            Some(Global { symbol: Symbol::Func(func), is_defined: false, span: first, .. }) => {
                let known = self.module.func(func);
                let sizes = |def: &FuncDef| {
                    [&def.results, &def.params]
                        .map(|list| list.iter().map(|(_, def)| def.ty.size_bytes()).collect::<Vec<_>>())
                };
                if def.linkage == Linkage::Internal {
                    def.linkage = known.linkage;
                }
                if def.kind != known.kind || def.linkage != known.linkage || sizes(&def) != sizes(known) {
                    return Err(conflict(name, first, "does not match its earlier declaration"));
                }
                let verdict = rules::check_redeclaration(&self.module, known, &def);
                report.check_rule(
                    verdict.map_err(|error| error.at(name.span, "").also(first, "first declared here")),
                );
                if is_definition || def.attributes != known.attributes {
                    let earlier = std::mem::replace(self.module.func_mut(func), def);
                    self.supersede(name, is_definition, None, earlier.attributes);
                }
                func
            }
            Some(first) if is_definition => return Err(conflict(name, first.span, "is defined twice")),
            Some(first) => return Err(conflict(name, first.span, "is declared again after its definition")),
        };
        if let Some(body) = &function.body {
            if self.module.func(func).linkage == Linkage::Extern {
                let message = format!("`{}` is `.extern`, and so cannot have a body", name.text);
                return Err(name_error(name.span, message));
            }
            self.jobs.push(Job { func, function, span: body.span });
        }
        Ok(())
    }

    fn signature(&self, function: &Function<'a>, report: &mut Report) -> FuncDef {
        let (cx, signature) = (self.cx, &function.signature);
        let mut def = FuncDef::new(cx, function.kind, function.name.text);
        (def.linkage, def.attributes) = (function.linkage, function.attributes.clone());
        def.span = Some(function.name.span);
        let of_kernel = def.is_kernel();
        let place = Place::Formal { of_kernel, has_body: function.body.is_some() };
        for declaration in signature.results.iter().chain(&signature.params) {
            for declarator in &declaration.names {
                report.take(check_declarator(declaration, declarator));
                report.check_rule(rules::check_variable(&self.module, place, declaration, declarator));
            }
            if of_kernel && declaration.space != StateSpace::Param {
                report.add(type_error(declaration.span, "a kernel's parameters are in `.param`"));
            }
        }
        formals(&signature.results).for_each(|(name, ty)| _ = def.add_result(cx, name.text, ty));
        formals(&signature.params).for_each(|(name, ty)| _ = def.add_param(cx, name.text, ty));
        for (directive, span) in &signature.directives {
            if let Some(problem) = directive.availability(of_kernel, self.module.version, self.module.arch) {
                report.add_tolerable(problem.at(*span, ""));
            }
            def.directives.push(directive.clone());
        }
        report.check_rule(rules::check_directives(signature));
        let verdict = rules::check_function(&self.module, &def);
        report.check_rule(verdict.map_err(|error| error.at(function.name.span, "")));
        def
    }

    fn alias(&mut self, alias: Ident<'a>, aliasee: Ident<'a>, report: &mut Report) -> Result<(), Diagnostic> {
        let func = |name: Ident<'a>| match self.resolve(name)? {
            Symbol::Func(func) => Ok(func),
            Symbol::Var(_) => Err(Diagnostic::error(DiagnosticKind::Type, "`.alias` takes functions")
                .at(name.span, "this is a variable")),
        };
        let (alias_func, aliasee_func) = (func(alias)?, func(aliasee)?);
        let global = self.globals.get_mut(alias.text).expect("the alias was declared");
        if std::mem::replace(&mut global.is_defined, true) || alias_func == aliasee_func {
            return Err(conflict(alias, global.span, "is defined twice"));
        }
        let verdict =
            rules::check_alias(&self.module, self.module.func(alias_func), self.module.func(aliasee_func));
        report.check_rule(verdict.map_err(|error| error.at(alias.span.to(aliasee.span), "")));
        self.module.func_mut(alias_func).alias_of = Some(aliasee_func);
        self.module.items.push(ir::Item::Alias(alias_func));
        Ok(())
    }
}

fn refuse_special(name: Ident<'_>) -> Result<(), Diagnostic> {
    let error = |_| name_error(name.span, format!("`{}` is a special register", name.text));
    SpecialReg::from_name(name.text).map(error).map_or(Ok(()), Err)
}

fn conflict(name: Ident<'_>, first: Span, problem: &str) -> Diagnostic {
    name_error(name.span, format!("`{}` {problem}", name.text)).also(first, "first declared here")
}

fn datum(cx: &Context, entry: &SectionEntry<'_>) -> Datum {
    match entry {
        SectionEntry::Label(label) => Datum::Label(cx.intern(label.text)),
        &SectionEntry::Number(ty, value) => Datum::Number(ty, value),
        SectionEntry::Address(ty, address) => {
            let (name, minus) =
                (cx.intern(address.name.text), address.minus.map(|minus| cx.intern(minus.text)));
            Datum::Address(*ty, Box::new(SectionAddress { name, minus, offset: address.offset }))
        }
    }
}
