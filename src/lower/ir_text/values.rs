//! The names of a function in IR text: what makes each value, variable and block, and what each leaf stands for.

use rustc_hash::FxHashSet;

use super::body::Reader;
use crate::Diagnostic;
use crate::diagnostic::counted;
use crate::ir::hints::{DeclKind, Reg, RegDeclDef, RegDef};
use crate::ir::{ConstDef, ConstKind, Origin, Symbol, Type, Value};
use crate::isa::{SpecialReg, StateSpace};
use crate::lower::declaration::{check_declarator, lower_initializer, lower_prototype, lower_variable};
use crate::lower::operand::{Resolved, resolve_number};
use crate::lower::{name_error, rules, type_error};
use crate::syntax::ast::{Declaration, Ident};
use crate::syntax::ir_text::{self, Leaf, LeafKind, Statement};
use crate::syntax::{is_identifier, split_number};

/// A greater number stays part of a register's name, since ptxas would have to make a range that large.
const MOST_IN_RANGE: u32 = 1 << 20;

/// Each function may have an error, so more symbols than this are not searched for what a name may have meant.
const MOST_SEARCHED: usize = 1000;

/// A name without the suffix that tells it from its namesakes.
pub(super) fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

pub(super) fn type_of(leaf: &Leaf<'_>) -> Option<Type> {
    leaf.ty.map(|ty| match ty {
        ir_text::Type::Reg(ty) => Type::Reg(ty),
        ir_text::Type::Carry => Type::Carry,
        ir_text::Type::Selector => Type::Selector,
    })
}

pub(super) fn defined_twice(name: Ident<'_>) -> Diagnostic {
    name_error(name.span, format!("`{}` is defined twice in this function", name.text))
}

impl<'a> Reader<'_, 'a> {
    /// Makes a value ahead of its node or region, since a block may read what a later one makes.
    pub fn define(&mut self, name: Ident<'a>, ty: Type, is_param: bool) -> Result<Value, Diagnostic> {
        if SpecialReg::from_name(name.text).is_some() {
            return Err(name_error(name.span, format!("`{}` is a special register", name.text)));
        }
        let reg = self.register(stem(name.text), ty, is_param);
        let value = self.body.new_value(ty, Origin::Undef, reg);
        self.values.insert(name.text, value).map_or(Ok(value), |_| Err(defined_twice(name)))
    }

    /// The hint by which a value prints as `name` again. The printer numbers those without one.
    fn register(&mut self, name: &str, ty: Type, is_param: bool) -> Option<Reg> {
        let Type::Reg(ty) = ty else { return None };
        let numbered = split_number(name).filter(|&(stem, number)| {
            name[stem.len()..] == number.to_string() && number < MOST_IN_RANGE && stem != "%" && !is_param
        });
        if numbered == Some(("v", self.unnamed_count)) {
            self.unnamed_count += 1;
            return None;
        }
        let (stem, number) = numbered.unwrap_or((name, 0));
        let percent = if stem.starts_with(char::is_alphabetic) { "%" } else { "" };
        let (name, hints) = (self.cx.intern([percent, stem].concat().as_str()), &mut self.body.hints);
        let kind = if is_param { DeclKind::Param } else { DeclKind::Local { ty, align_bytes: None } };
        let decl = self.decls.entry((name, ty, numbered.is_some()));
        let decl = *decl.or_insert_with(|| hints.decls.push(RegDeclDef { name, count: None, kind }));
        hints.decls[decl].count = hints.decls[decl].count.max(numbered.map(|_| number + 1));
        Some(*self.regs.entry((decl, number)).or_insert_with(|| hints.regs.push(RegDef { decl, number })))
    }

    /// `structurize` relies on no two inputs of a block having one register, as `x` and `x.2` would.
    pub fn separate_registers(&mut self, inputs: &[Value]) {
        let (hints, mut taken) = (&mut self.body.hints, FxHashSet::default());
        for &input in inputs {
            if let Some(reg) = self.body.values[input].reg.as_mut().filter(|reg| !taken.insert(**reg)) {
                let decl = hints.decls.push(hints.decls[hints.regs[*reg].decl].clone());
                *reg = hints.regs.push(RegDef { decl, ..hints.regs[*reg] });
            }
        }
    }

    pub fn declare(&mut self, declaration: &Declaration<'a>) -> Result<(), Diagnostic> {
        let (module, declarator) = (&self.outline.module, &declaration.names[0]);
        let name = declarator.name;
        if declaration.space == StateSpace::Reg {
            return Err(type_error(name.span, "a function of the IR has values, and no `.reg` variables"));
        }
        check_declarator(declaration, declarator)?;
        self.report.check_rule(rules::check_variable(module, rules::Place::Body, declaration, declarator));
        let mut def = lower_variable(self.cx, stem(name.text), declaration, declarator);
        let var = self.cx.new_var(def.facts());
        self.vars.insert(name.text, var).map_or(Ok(()), |_| Err(defined_twice(name)))?;
        def.initializer = lower_initializer(self.cx, declarator, &def.ty, &mut |name| self.symbol(name))?;
        self.report
            .check_rule(rules::check_initializer(module, &def).map_err(|error| error.at(name.span, "")));
        self.body.vars.insert(var, def);
        Ok(())
    }

    fn symbol(&self, name: Ident<'_>) -> Result<Symbol, Diagnostic> {
        let global = || self.outline.resolve_or_suggest(name, || self.outline.globals.len() <= MOST_SEARCHED);
        self.vars.get(name.text).map_or_else(global, |&var| Ok(var.into()))
    }

    /// What a leaf stands for, unless that is a value.
    pub fn resolve(&self, leaf: &Leaf<'a>) -> Result<Option<Resolved>, Diagnostic> {
        Ok(match leaf.kind {
            LeafKind::Name(name) if !self.values.contains_key(name) => {
                SpecialReg::from_name(name).map(Resolved::Special)
            }
            LeafKind::Symbol(text) => Some(match self.symbol(Ident { text, span: leaf.span })? {
                Symbol::Var(var) => Resolved::Var(var),
                Symbol::Func(func) => Resolved::Func(func),
            }),
            LeafKind::Quoted(name) if !is_identifier(name) => {
                return Err(name_error(leaf.span, "this is no name"));
            }
            LeafKind::Quoted(name) => Some(Resolved::Name(self.cx.intern(name))),
            LeafKind::Number(number) => Some(resolve_number(number)),
            LeafKind::Sink => Some(Resolved::Sink),
            _ => None,
        })
    }

    /// The value that a leaf is. A constant without a type of its own gets the `expected` one.
    pub fn value(&mut self, leaf: &Leaf<'a>, expected: Type) -> Result<Value, Diagnostic> {
        let (span, ty) = (leaf.span, type_of(leaf).unwrap_or(expected));
        let kind = match (&leaf.kind, self.resolve(leaf)?) {
            (&LeafKind::Name(name), None) => return self.named(name, leaf),
            (LeafKind::Undef, _) => return Ok(self.body.undef(ty)),
            (&LeafKind::Selector(number), _) => {
                return Ok(self.body.int(self.cx, Type::Selector, number.into()));
            }
            (LeafKind::Prototype(signature), _) => ConstKind::Prototype(Box::new(lower_prototype(signature))),
            (LeafKind::Targets(names), _) => {
                let func = |&name: &Ident<'_>| {
                    self.symbol(name)?
                        .as_func()
                        .ok_or_else(|| type_error(name.span, format!("`{}` is not a function", name.text)))
                };
                ConstKind::CallTargets(names.iter().map(func).collect::<Result<_, _>>()?)
            }
            (_, resolved) => resolved
                .and_then(Resolved::constant)
                .ok_or_else(|| type_error(span, "this can only be an operand of an instruction"))?,
        };
        match ty {
            Type::Reg(reg) if reg.lanes() == 1 => Ok(self.body.constant(self.cx, ConstDef::new(ty, kind))),
            _ => Err(type_error(span, format!("this constant cannot be a `{ty}`"))),
        }
    }

    fn named(&self, name: &str, leaf: &Leaf<'_>) -> Result<Value, Diagnostic> {
        match self.values.get(name) {
            Some(&value) if type_of(leaf).is_none_or(|ty| ty == self.body.at(value).ty()) => Ok(value),
            Some(&value) => {
                Err(type_error(leaf.span, format!("`{name}` is a `{}`", self.body.at(value).ty())))
            }
            None if self.symbol(name.into()).is_ok() => {
                Err(name_error(leaf.span, format!("`{name}` is no value"))
                    .with_help(format!("a symbol is written `@{name}`")))
            }
            None => {
                Err(name_error(leaf.span, format!("`{name}` is not defined"))
                    .suggest(name, self.values.keys()))
            }
        }
    }

    /// The values that a statement passes on, of which there have to be as many as `types`.
    pub fn passed(&mut self, statement: &Statement<'a>, types: &[Type]) -> Result<Vec<Value>, Diagnostic> {
        if statement.inputs.len() != types.len() {
            let message =
                format!("expected {}, found {}", counted(types.len(), "value"), statement.inputs.len());
            return Err(type_error(statement.span, message));
        }
        statement.inputs.iter().zip(types).map(|(leaf, &ty)| self.value(leaf, ty)).collect()
    }
}
