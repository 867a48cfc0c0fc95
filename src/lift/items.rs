//! Writes the items of a module in their order, declaring each symbol before its first use.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declaration::{as_range, declaration, header, variable};
use super::func::LiftedFunc;
use crate::ir::hints::Redeclaration;
use crate::ir::{
    Datum, Func, Item, Section, SectionAddress, SourceFile, Symbol, Var, VarType, is_part_of_type,
};
use crate::isa::{Linkage, SymbolAttribute};
use crate::syntax::Writer;
use crate::syntax::ast::{self, ItemKind, SectionEntry};
use crate::{Context, Diagnostic, DiagnosticKind, Module, Span};

/// Items of one group follow each other without a blank line.
#[derive(Copy, Clone, PartialEq, Eq)]
enum Group {
    Header,
    Variables,
    Files,
    DwarfLines,
    Alone,
}

struct ItemWriter<'a> {
    cx: &'a Context,
    module: &'a Module,
    /// Those that have not been written yet.
    bodies: FxHashMap<Func, LiftedFunc>,
    out: String,
    group: Group,
    declared: FxHashSet<Symbol>,
    defined: FxHashSet<Var>,
    /// Those of each function's last declaration.
    attributes: FxHashMap<Func, Vec<SymbolAttribute>>,
}

/// The text in pieces, so that those of the functions need not be copied.
pub(crate) fn write_module(
    module: &Module,
    bodies: FxHashMap<Func, LiftedFunc>,
) -> Result<Vec<String>, Diagnostic> {
    let cx = &*module.cx;
    let is_debug_true = !module.has_lost_names && bodies.values().all(|body| body.is_exact);
    let (out, mut pieces) = (String::new(), Vec::new());
    let mut writer = ItemWriter {
        cx,
        module,
        bodies,
        out,
        group: Group::Header,
        declared: FxHashSet::default(),
        defined: FxHashSet::default(),
        attributes: FxHashMap::default(),
    };
    writer.item(Group::Header, ItemKind::Version(module.version));
    for target in &module.targets {
        let entries =
            target.iter().map(|&entry| &cx[entry]).filter(|&entry| is_debug_true || entry != "debug");
        writer.item(Group::Header, ItemKind::Target(entries.map(Into::into).collect()));
    }
    module.address_bits.into_iter().for_each(|bits| writer.item(Group::Header, ItemKind::AddressSize(bits)));

    for item in &module.items {
        match *item {
            Item::Define(symbol) if !module.contains(symbol) => {}
            Item::Define(Symbol::Var(var)) => writer.define_var(var)?,
            Item::Define(Symbol::Func(func)) if let Some(body) = writer.bodies.remove(&func) => {
                writer.declared.insert(Symbol::Func(func));
                body.symbols.iter().try_for_each(|&symbol| writer.declare(symbol))?;
                writer.start(Group::Alone);
                pieces.extend([std::mem::take(&mut writer.out), body.text]);
            }
            Item::Declare(ref again) => writer.redeclare(again),
            Item::Define(Symbol::Func(func)) => writer.declare_func(func, &module.func(func).attributes),
            Item::Alias(alias)
                if let Some(aliasee) = module.funcs.get(&alias).and_then(|def| def.alias_of) =>
            {
                let [alias, aliasee] = [alias, aliasee].map(|func| cx[module.name(func)].into());
                writer.item(Group::Alone, ItemKind::Alias(alias, aliasee));
            }
            Item::Pragma(text) => writer.item(Group::Alone, ItemKind::Pragma(vec![&cx[text]])),
            Item::File(SourceFile { index, path, timestamp, size_bytes }) => {
                let file = ast::File { index, path: &cx[path], timestamp, size_bytes };
                writer.item(Group::Files, ItemKind::File(file));
            }
            Item::Section(ref section) if is_debug_true || !section.describes_code(cx) => {
                writer.section(section)
            }
            Item::Section(_) | Item::Alias(_) => {}
        }
    }
    pieces.push(writer.out);
    Ok(pieces)
}

/// Line information needs no section: what else those of a module without `debug` hold is not missed.
pub(crate) fn lost_debug_info(module: &Module, are_bodies_exact: bool) -> Option<Diagnostic> {
    let is_lost = (module.has_lost_names || !are_bodies_exact) && module.has_target_option("debug");
    let message = "the debug information no longer fits the code, and is left out; line information stays";
    is_lost.then(|| Diagnostic::warning(DiagnosticKind::Ir, message))
}

impl ItemWriter<'_> {
    fn start(&mut self, group: Group) {
        if std::mem::replace(&mut self.group, group) != group || group == Group::Alone {
            self.out.push('\n');
        }
    }

    fn item(&mut self, group: Group, kind: ItemKind<'_>) {
        self.start(group);
        Writer::new(&mut self.out).item(&ast::Item { kind, span: Span::default() });
    }

    fn declare(&mut self, symbol: Symbol) -> Result<(), Diagnostic> {
        match symbol {
            _ if self.declared.contains(&symbol) => {}
            Symbol::Var(var) => self.define_var(var)?,
            Symbol::Func(func) => self.declare_func(func, &self.module.func(func).attributes),
        }
        Ok(())
    }

    fn redeclare(&mut self, again: &Redeclaration) {
        match (again.symbol, &again.ty) {
            _ if !self.module.contains(again.symbol) => {}
            (Symbol::Func(func), _) => self.declare_func(func, &again.attributes),
            (Symbol::Var(var), ty) => {
                _ = self.declare_extern(var, ty.as_ref().expect("a variable has a type"), &again.attributes)
            }
        }
    }

    fn declare_func(&mut self, func: Func, attributes: &[SymbolAttribute]) {
        let (cx, def) = (self.cx, self.module.func(func));
        if self.declared.insert(Symbol::Func(func))
            || self.attributes.get(&func).is_some_and(|last| last != attributes)
        {
            let mut declared = header(cx, def, |_, param| &cx[param.name]);
            declared.attributes = attributes.to_vec();
            // The definition alone has the directives that tune it.
            if self.bodies.contains_key(&func) {
                declared.signature.directives.retain(|(directive, _)| is_part_of_type(directive));
            }
            self.item(Group::Alone, ItemKind::Function(Box::new(declared)));
            self.attributes.insert(func, attributes.to_vec());
        }
    }

    /// Whether the variable could be declared apart from its definition, which a private one cannot.
    fn declare_extern(&mut self, var: Var, ty: &VarType, attributes: &[SymbolAttribute]) -> bool {
        let def = self.module.var(var);
        if def.linkage != Linkage::Internal {
            let mut declared = declaration(&self.cx[def.name], ty);
            (declared.linkage, declared.attributes) = (Linkage::Extern, attributes.to_vec());
            self.item(Group::Variables, ItemKind::Variables(Box::new(declared)));
            self.declared.insert(Symbol::Var(var));
        }
        def.linkage != Linkage::Internal
    }

    /// Defines a variable, after declaring all that its initialiser names.
    fn define_var(&mut self, var: Var) -> Result<(), Diagnostic> {
        let (cx, module) = (self.cx, self.module);
        let needs = |var: Var| (var, module.var(var).initializer.iter().flat_map(|first| first.symbols()));
        let mut open = if self.defined.insert(var) { vec![needs(var)] } else { Vec::new() };
        while let Some((var, symbols)) = open.last_mut() {
            let var = *var;
            match symbols.next() {
                Some(symbol) if symbol == Symbol::Var(var) || self.declared.contains(&symbol) => {}
                Some(Symbol::Var(other)) => {
                    let def = module.var(other);
                    if def.initializer.is_some() && self.declare_extern(other, &def.ty, &def.attributes) {
                        continue;
                    }
                    if !self.defined.insert(other) {
                        let message = format!(
                            "the initialiser of `{}` leads back to it through private variables, which PTX cannot declare ahead",
                            &cx[def.name]
                        );
                        return Err(Diagnostic::error(DiagnosticKind::Ir, message));
                    }
                    open.push(needs(other));
                }
                Some(symbol) => self.declare(symbol)?,
                None => {
                    let def = module.var(var);
                    let declared = variable(cx, &cx[def.name], def, &mut |symbol| &cx[module.name(symbol)]);
                    let keeps_range = module.keeps_var_ranges && !module.has_lost_names;
                    if let Some(declared) = as_range(cx, def.range.filter(|_| keeps_range), declared) {
                        self.item(Group::Variables, ItemKind::Variables(Box::new(declared)));
                    }
                    self.declared.insert(Symbol::Var(var));
                    open.pop();
                }
            }
        }
        Ok(())
    }

    fn section(&mut self, section: &Section) {
        let cx = self.cx;
        match section {
            &Section::Debug { name, ref data } => self.debug_section(&cx[name], data),
            Section::DwarfLine(line) => self.item(Group::DwarfLines, ItemKind::Dwarf(line)),
            Section::Metadata(text) => {
                self.item(Group::Alone, ItemKind::Metadata(ast::Metadata { text, labels: Vec::new() }))
            }
            Section::IntermediateSource(text) => self.item(Group::Alone, ItemKind::IntermediateSource(text)),
        }
    }

    fn debug_section(&mut self, name: &str, data: &[Datum]) {
        let cx = self.cx;
        self.start(Group::Alone);
        let mut writer = Writer::new(&mut self.out);
        writer.open_section(name);
        for datum in data {
            writer.section_entry(&match datum {
                &Datum::Label(label) => SectionEntry::Label(Box::new(cx[label].into())),
                &Datum::Number(ty, value) => SectionEntry::Number(ty, value),
                Datum::Address(ty, address) => {
                    let SectionAddress { name, minus, offset } = **address;
                    let (name, minus) = (cx[name].into(), minus.map(|minus| cx[minus].into()));
                    SectionEntry::Address(*ty, Box::new(ast::SectionAddress { name, minus, offset }))
                }
            });
        }
        writer.close_section();
    }
}
