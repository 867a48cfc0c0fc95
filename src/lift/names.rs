//! What each register, variable and label of a function is called.
//!
//! An exact function keeps every name in its scope. In any other, scopes may no longer fit the code, so all names are
//! made unique and declared at the top. Only the `.param` slots of calls get scopes again.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::declaration::declaration;
use super::namespace::Namespace;
use crate::context::Sealed;
use crate::flow::{Class, Registers};
use crate::ir::hints::{DeclKind, Reg, RegDecl};
use crate::ir::{ConstKind, FuncBody, FuncDef, Origin, Symbol, Type, Value, Var, VarType};
use crate::isa::{Number, RegType, ScalarType, StateSpace};
use crate::syntax::Word;
use crate::syntax::ast::Declaration;
use crate::{Context, Module};

pub(super) struct Names<'a> {
    cx: &'a Context,
    module: &'a Module,
    body: &'a FuncBody,
    /// The module's symbols that have been named, in the order of their first mention.
    pub symbols: IndexSet<Symbol, FxBuildHasher>,
    /// The name of each `.reg` declaration of the source, and whether it is a range.
    decls: Vec<(&'a str, bool)>,
    pub vars: FxHashMap<Var, &'a str>,
    /// `None` for an exact function.
    pub fresh: Option<Fresh<'a>>,
}

/// The names of a function that is not exact.
pub(super) struct Fresh<'a> {
    pub registers: &'a Registers,
    pub namespace: Namespace<'a>,
    classes: Vec<Option<Word<'a>>>,
    /// The `.reg` parameters, and then the results.
    header: Vec<&'a str>,
    /// The range from which new registers of each type come.
    growing: FxHashMap<RegType, &'a str>,
    added: Vec<(RegType, &'a str)>,
}

impl<'a> Names<'a> {
    pub fn exact(module: &'a Module, def: &FuncDef, body: &'a FuncBody) -> Self {
        let cx = &*module.cx;
        let header = def.results().chain(def.params());
        let vars = header.chain(body.vars()).map(|(var, def)| (var, &cx[def.name])).collect();
        let decls = body.hints.decls.iter().map(|(_, decl)| (&cx[decl.name], decl.count.is_some())).collect();
        Self { cx, module, body, symbols: IndexSet::default(), decls, vars, fresh: None }
    }

    /// Names all but the variables for which `has_scope` holds.
    pub fn fresh(
        module: &'a Module,
        def: &FuncDef,
        body: &'a FuncBody,
        registers: &'a Registers,
        globals: &'a Namespace<'a>,
        has_scope: impl Fn(Var) -> bool,
    ) -> Self {
        let cx = &*module.cx;
        let mut namespace = Namespace::inside(globals);
        for &constant in body.constants.keys() {
            if let &ConstKind::Name(name) = cx[constant].kind() {
                namespace.reserve(&cx[name]);
            }
        }
        let declared =
            def.params().chain(def.results()).chain(body.vars().filter(|&(var, _)| !has_scope(var)));
        let vars: FxHashMap<_, _> =
            declared.map(|(var, def)| (var, namespace.claim(&cx[def.name]))).collect();
        let in_registers =
            def.params().chain(def.results()).filter(|(_, def)| def.ty.space == StateSpace::Reg);
        let header = in_registers.map(|(var, _)| vars[&var]).collect();
        let mut growing = FxHashMap::default();
        let mut decls = Vec::with_capacity(body.hints.decls.len());
        for (_, decl) in body.hints.decls.iter() {
            decls.push(match (decl.kind, decl.count) {
                (DeclKind::Local { ty, .. }, Some(count)) => {
                    let stem = namespace.claim_range(&cx[decl.name], count);
                    growing.entry(ty).or_insert(stem);
                    (stem, true)
                }
                (DeclKind::Local { .. }, None) => (namespace.claim(&cx[decl.name]), false),
                _ => (&cx[decl.name], false),
            });
        }
        let classes = vec![None; registers.class_count()];
        let fresh = Fresh { registers, namespace, classes, header, growing, added: Vec::new() };
        Self { cx, module, body, symbols: IndexSet::default(), decls, vars, fresh: Some(fresh) }
    }

    /// What to call a label that the source called `wanted`.
    pub fn label(&mut self, wanted: &'a str) -> &'a str {
        self.fresh.as_mut().map_or(wanted, |fresh| fresh.namespace.claim(wanted))
    }

    #[inline(always)]
    pub fn source_register(&self, reg: Reg) -> Word<'a> {
        let reg = self.body.hints.regs[reg];
        match self.decls[reg.decl.index()] {
            (stem, true) => Word::Numbered(stem, reg.number),
            (name, false) => Word::Name(name),
        }
    }

    #[inline(always)]
    pub fn word(&mut self, value: Value) -> Word<'a> {
        let Origin::Const(constant) = self.body.at(value).origin() else { return self.register(value) };
        match *self.cx[constant].kind() {
            ConstKind::Int(value) => Word::Number(Number::Signed(value)),
            ConstKind::F32(bits) => Word::Number(Number::F32(bits)),
            ConstKind::F64(bits) => Word::Number(Number::F64(bits)),
            ConstKind::Var(var) => Word::Name(self.symbol(Symbol::Var(var))),
            ConstKind::Func(func) => Word::Name(self.symbol(Symbol::Func(func))),
            ConstKind::Name(name) => Word::Name(&self.cx[name]),
            ConstKind::Prototype(_) | ConstKind::CallTargets(_) => Word::Name(self.callees_label(value)),
        }
    }

    /// The label of a `.callprototype` or `.calltargets`.
    pub fn callees_label(&self, value: Value) -> &'a str {
        self.body.values[value]
            .reg
            .map_or("prototype", |reg| self.decls[self.body.hints.regs[reg].decl.index()].0)
    }

    /// The name of a symbol of the function or of the module. That one is missing is reported at the end.
    pub fn symbol(&mut self, symbol: Symbol) -> &'a str {
        if let Some(name) = symbol.as_var().and_then(|var| self.vars.get(&var)) {
            return name;
        }
        self.symbols.insert(symbol);
        if self.module.contains(symbol) { &self.cx[self.module.name(symbol)] } else { "" }
    }

    /// The register that holds a value which is not a constant.
    #[inline(always)]
    pub fn register(&mut self, value: Value) -> Word<'a> {
        match &self.fresh {
            None => self.source_register(
                self.body.values[value].reg.expect("each value of an exact function has its register"),
            ),
            Some(fresh) => self.class(fresh.registers.class(value)),
        }
    }

    pub fn class(&mut self, class: Class) -> Word<'a> {
        let fresh = self.fresh_mut();
        let (known, info) = (fresh.classes[class.0 as usize], fresh.registers.info(class));
        let in_header = info.header_index.map(|index| Word::Name(fresh.header[index]));
        // A phi of values of another type may have taken their type, and kept its register.
        let fits = |reg: &Reg| {
            let kind = self.body.hints.decls[self.body.hints.regs[*reg].decl].kind;
            matches!(kind, DeclKind::Local { ty, .. } if Type::Reg(ty) == info.ty)
        };
        let word = known
            .or(in_header)
            .or(info.reg.filter(fits).map(|reg| self.source_register(reg)))
            .unwrap_or_else(|| self.temporary(info.ty));
        *self.fresh_mut().classes[class.0 as usize].insert(word)
    }

    /// A register that nothing else uses.
    pub fn temporary(&mut self, ty: Type) -> Word<'a> {
        let ty = ty.reg_type().expect("the carry is never named");
        let fresh = self.fresh_mut();
        loop {
            if let Some(&stem) = fresh.growing.get(&ty)
                && let Some(number) = fresh.namespace.grow(stem)
            {
                return Word::Numbered(stem, number);
            }
            // As nvcc does, count from 1.
            let stem = fresh.namespace.claim_range(usual_stem(ty), 1);
            fresh.growing.insert(ty, stem);
            fresh.added.push((ty, stem));
        }
    }

    pub fn fresh_mut(&mut self) -> &mut Fresh<'a> {
        self.fresh.as_mut().expect("an exact function needs no new name")
    }

    /// The `.reg` declaration that a source's was, grown by any new registers; `None` for one that is not local.
    pub fn declare(&self, decl: RegDecl) -> Option<Declaration<'a>> {
        let def = &self.body.hints.decls[decl];
        let DeclKind::Local { ty, align_bytes } = def.kind else { return None };
        let name = self.decls[decl.index()].0;
        let count =
            def.count.map(|count| self.fresh.as_ref().map_or(count, |fresh| fresh.namespace.count(name)));
        Some(Declaration { align_bytes, ..registers(name, ty, count) })
    }

    /// All `.reg` declarations of a function that is not exact.
    pub fn declare_all(&self) -> impl Iterator<Item = Declaration<'a>> {
        let added = self.fresh.iter().flat_map(|fresh| {
            fresh.added.iter().map(|&(ty, stem)| registers(stem, ty, Some(fresh.namespace.count(stem))))
        });
        let mut added: Vec<_> = added.collect();
        added.sort_by_key(|declared| declared.element.data().map(|ty| (ty.bits(), ty.scalar() as u8)));
        self.body.hints.decls.iter().filter_map(|(decl, _)| self.declare(decl)).chain(added)
    }
}

fn registers(name: &str, ty: RegType, count: Option<u32>) -> Declaration<'_> {
    let mut declared = declaration(name, &VarType::new(StateSpace::Reg, crate::isa::ElementType::Data(ty)));
    declared.names[0].range = count;
    declared
}

/// What nvcc calls registers of this type, where it has them.
fn usual_stem(ty: RegType) -> &'static str {
    match ty.scalar() {
        _ if ty.lanes() > 1 => "%v",
        ScalarType::Pred => "%p",
        ScalarType::B8 => "%rc",
        ScalarType::B16 => "%rs",
        ScalarType::B32 => "%r",
        ScalarType::B64 => "%rd",
        ScalarType::B128 => "%rq",
        ScalarType::U8 => "%uc",
        ScalarType::U16 => "%us",
        ScalarType::U32 => "%u",
        ScalarType::U64 => "%ud",
        ScalarType::S8 => "%sc",
        ScalarType::S16 => "%ss",
        ScalarType::S32 => "%s",
        ScalarType::S64 => "%sd",
        ScalarType::F16 => "%h",
        ScalarType::F16x2 => "%hh",
        ScalarType::F32 => "%f",
        ScalarType::F64 => "%fd",
    }
}
