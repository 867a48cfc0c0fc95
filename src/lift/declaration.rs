//! Variables, parameters and function headers as syntax.

use crate::ir::hints::RangeMember;
use crate::ir::{FuncDef, InitialAddress, Initializer, Prototype, Symbol, Var, VarDef, VarType};
use crate::isa::{FuncDirective, Linkage};
use crate::syntax::ast::{self, Declaration, Declarator, Function, Signature};
use crate::{Context, Span};

/// A declaration of one name, without linkage or an initialiser.
pub(crate) fn declaration<'a>(name: &'a str, ty: &VarType) -> Declaration<'a> {
    let VarType { space, bank, element, align_bytes, pointer, .. } = *ty;
    let dimensions = ty.dimensions.clone();
    let names = vec![Declarator { name: name.into(), range: None, dimensions, initializer: None }];
    Declaration {
        linkage: Linkage::Internal,
        space,
        bank,
        attributes: Vec::new(),
        align_bytes,
        element,
        pointer,
        names,
        span: Span::default(),
    }
}

/// The declaration of a whole range in place of that of its first member; `None` for the other members.
pub(super) fn as_range<'a>(
    cx: &'a Context,
    range: Option<RangeMember>,
    mut declared: Declaration<'a>,
) -> Option<Declaration<'a>> {
    match range {
        Some(RangeMember::First { stem, count }) => {
            (declared.names[0].name, declared.names[0].range) = (cx[stem].into(), Some(count))
        }
        Some(RangeMember::Later) => return None,
        None => {}
    }
    Some(declared)
}

pub(crate) fn variable<'a>(
    cx: &'a Context,
    name: &'a str,
    def: &VarDef,
    name_of: &mut impl FnMut(Symbol) -> &'a str,
) -> Declaration<'a> {
    let mut declared = declaration(name, &def.ty);
    declared.names[0].initializer = def.initializer.as_ref().map(|first| initializer(cx, first, name_of));
    Declaration { linkage: def.linkage, attributes: def.attributes.clone(), ..declared }
}

fn initializer<'a>(
    cx: &'a Context,
    whole: &Initializer,
    name_of: &mut impl FnMut(Symbol) -> &'a str,
) -> ast::Initializer<'a> {
    // The lists that are open, each with what has been made of it.
    let mut open = vec![(std::slice::from_ref(whole).iter(), Vec::new())];
    loop {
        let depth = open.len() - 1;
        let lifted = match open[depth].0.next() {
            None if depth == 0 => return open[0].1.pop().expect("the whole was lifted"),
            None => ast::Initializer::List(open.pop().expect("a list is open").1),
            Some(Initializer::List(items)) => {
                open.push((items.iter(), Vec::with_capacity(items.len())));
                continue;
            }
            Some(&Initializer::Number(number)) => ast::Initializer::Number(number),
            Some(Initializer::Address(address)) => {
                let InitialAddress { symbol, is_generic, offset, mask } = **address;
                let name = name_of(symbol).into();
                ast::Initializer::Address(Box::new(ast::InitialAddress { name, is_generic, offset, mask }))
            }
            Some(Initializer::Fields(fields)) => ast::Initializer::Fields(
                fields.iter().map(|&(field, value)| (cx[field].into(), cx[value].into())).collect(),
            ),
        };
        open.last_mut().expect("the outermost list stays open").1.push(lifted);
    }
}

pub(super) fn header<'a>(
    cx: &'a Context,
    def: &FuncDef,
    name_of: impl Fn(Var, &VarDef) -> &'a str,
) -> Function<'a> {
    let declare = |list: &[(Var, VarDef)]| {
        list.iter().map(|(var, def)| declaration(name_of(*var, def), &def.ty)).collect()
    };
    let directives = with_spans(&def.directives);
    let signature = Signature { results: declare(&def.results), params: declare(&def.params), directives };
    Function {
        linkage: def.linkage,
        kind: def.kind,
        attributes: def.attributes.clone(),
        name: cx[def.name].into(),
        signature,
        body: None,
    }
}

pub(super) fn prototype_signature(prototype: &Prototype) -> Signature<'static> {
    let declare = |list: &[VarType]| list.iter().map(|ty| declaration("_", ty)).collect();
    let Prototype { results, params, directives } = prototype;
    Signature { results: declare(results), params: declare(params), directives: with_spans(directives) }
}

fn with_spans(directives: &[FuncDirective]) -> Vec<(FuncDirective, Span)> {
    directives.iter().map(|directive| (directive.clone(), Span::default())).collect()
}
