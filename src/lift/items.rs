//! Writes the items of a module in their order, declaring each symbol before its first use.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declaration::{Header, declaration, header, variable};
use super::func::LiftedFunc;
use crate::ir::{Datum, Func, Item, Section, Symbol, Var};
use crate::isa::Linkage;
use crate::syntax::Writer;
use crate::syntax::ast::{self, Declaration, ItemKind, SectionEntry};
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
            Item::Define(symbol) | Item::Declare(symbol) if !module.contains(symbol) => {}
            Item::Define(Symbol::Var(var)) => writer.define_var(var)?,
            Item::Define(Symbol::Func(func)) if let Some(body) = writer.bodies.remove(&func) => {
                writer.declared.insert(Symbol::Func(func));
                body.symbols.iter().try_for_each(|&symbol| writer.declare(symbol))?;
                writer.start(Group::Alone);
                pieces.extend([std::mem::take(&mut writer.out), body.text]);
            }
            Item::Declare(Symbol::Var(var)) => _ = writer.declare_extern(var),
            Item::Define(symbol) | Item::Declare(symbol) => writer.declare(symbol)?,
            Item::Alias(alias) => {
                let Some((def, aliasee)) =
                    module.funcs.get(&alias).and_then(|def| Some((def, def.alias_of?)))
                else {
                    continue;
                };
                writer.item(
                    Group::Alone,
                    ItemKind::Alias(cx[def.name].into(), cx[module.func(aliasee).name].into()),
                );
            }
            Item::Pragma(text) => writer.item(Group::Alone, ItemKind::Pragma(vec![&cx[text]])),
            Item::File(file) => {
                let file = ast::File {
                    index: file.index,
                    path: &cx[file.path],
                    timestamp: file.timestamp,
                    size_bytes: file.size_bytes,
                };
                writer.item(Group::Files, ItemKind::File(file));
            }
            Item::Section(ref section) if is_debug_true || !section.describes_code(cx) => {
                writer.section(section)
            }
            Item::Section(_) => {}
        }
    }
    pieces.push(writer.out);
    Ok(pieces)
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
            Symbol::Func(func) => {
                let (cx, def) = (self.cx, self.module.func(func));
                let kind = if self.bodies.contains_key(&func) { Header::Forward } else { Header::Whole };
                self.declared.insert(symbol);
                self.item(
                    Group::Alone,
                    ItemKind::Function(Box::new(header(cx, def, kind, |_, param| &cx[param.name]))),
                );
            }
        }
        Ok(())
    }

    /// Whether the variable can be declared ahead of its definition, which a private one cannot.
    fn declare_extern(&mut self, var: Var) -> bool {
        let def = self.module.var(var);
        if def.linkage != Linkage::Internal && self.declared.insert(Symbol::Var(var)) {
            let declared = Declaration {
                linkage: Linkage::Extern,
                attributes: def.attributes.clone(),
                ..declaration(&self.cx[def.name], &def.ty)
            };
            self.item(Group::Variables, ItemKind::Variables(Box::new(declared)));
        }
        def.linkage != Linkage::Internal
    }

    /// Defines a variable, after all that its initialiser names.
    fn define_var(&mut self, var: Var) -> Result<(), Diagnostic> {
        let (cx, module) = (self.cx, self.module);
        let needs = |var: Var| (var, module.var(var).initializer.iter().flat_map(|first| first.symbols()));
        let mut open = if self.defined.insert(var) { vec![needs(var)] } else { Vec::new() };
        while let Some((var, symbols)) = open.last_mut() {
            let var = *var;
            match symbols.next() {
                Some(symbol) if symbol == Symbol::Var(var) || self.declared.contains(&symbol) => {}
                Some(Symbol::Var(other)) if self.defined.insert(other) => open.push(needs(other)),
                Some(Symbol::Var(other)) if !self.declare_extern(other) => {
                    let message = format!(
                        "the initialiser of the private variable `{}` leads back to it, and PTX cannot declare it ahead",
                        &cx[module.var(other).name]
                    );
                    return Err(Diagnostic::error(DiagnosticKind::Ir, message));
                }
                Some(symbol) => self.declare(symbol)?,
                None => {
                    let def = module.var(var);
                    let declared = variable(cx, &cx[def.name], def, &mut |symbol| &cx[module.name(symbol)]);
                    self.item(Group::Variables, ItemKind::Variables(Box::new(declared)));
                    self.declared.insert(Symbol::Var(var));
                    open.pop();
                }
            }
        }
        Ok(())
    }

    fn section(&mut self, section: &Section) {
        let cx = self.cx;
        let (name, data) = match section {
            Section::Debug { name, data } => (name, data),
            Section::DwarfLine(line) => return self.item(Group::DwarfLines, ItemKind::Dwarf(line)),
            Section::Metadata(text) => {
                return self
                    .item(Group::Alone, ItemKind::Metadata(ast::Metadata { text, labels: Vec::new() }));
            }
            Section::IntermediateSource(text) => {
                return self.item(Group::Alone, ItemKind::IntermediateSource(text));
            }
        };
        self.start(Group::Alone);
        let mut writer = Writer::new(&mut self.out);
        writer.open_section(&cx[*name]);
        for datum in data {
            writer.section_entry(&match datum {
                &Datum::Label(label) => SectionEntry::Label(Box::new(cx[label].into())),
                &Datum::Number(ty, value) => SectionEntry::Number(ty, value),
                Datum::Address(ty, address) => {
                    let (name, minus) =
                        (cx[address.name].into(), address.minus.map(|minus| cx[minus].into()));
                    SectionEntry::Address(
                        *ty,
                        Box::new(ast::SectionAddress { name, minus, offset: address.offset }),
                    )
                }
            });
        }
        writer.close_section();
    }
}
