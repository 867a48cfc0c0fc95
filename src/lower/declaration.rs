//! Declarations of variables and parameters, with their initialisers.

use super::budget::Budget;
use super::type_error;
use crate::ir::hints::RangeMember;
use crate::ir::{InitialAddress, Initializer, Prototype, Symbol, VarDef, VarType};
use crate::isa::{ElementType, Linkage, Number, RegType, ScalarType, StateSpace};
use crate::syntax::ast::{self, Declaration, Declarator, Ident};
use crate::syntax::split_number;
use crate::{Context, Diagnostic};

pub(super) fn var_type(declaration: &Declaration<'_>, declarator: &Declarator<'_>) -> VarType {
    let Declaration { space, bank, element, align_bytes, pointer, .. } = *declaration;
    VarType { space, bank, element, dimensions: declarator.dimensions.clone(), align_bytes, pointer }
}

/// The names and types in a list of parameters or results.
pub(super) fn formals<'a>(list: &[Declaration<'a>]) -> impl Iterator<Item = (Ident<'a>, VarType)> {
    list.iter().flat_map(|declaration| {
        declaration.names.iter().map(move |declarator| (declarator.name, var_type(declaration, declarator)))
    })
}

pub(super) fn lower_prototype(signature: &ast::Signature<'_>) -> Prototype {
    let types = |list| formals(list).map(|(_, ty)| ty).collect();
    let directives = signature.directives.iter().map(|(directive, _)| directive.clone()).collect();
    Prototype { results: types(&signature.results), params: types(&signature.params), directives }
}

/// A variable, as yet without its initialiser, which may name the variable itself.
pub(super) fn lower_variable(
    cx: &Context,
    name: &str,
    declaration: &Declaration<'_>,
    declarator: &Declarator<'_>,
) -> VarDef {
    let def = VarDef::new(cx, name, var_type(declaration, declarator));
    let range =
        declarator.range.filter(|_| declarator.initializer.is_none()).map(|count| match split_number(name) {
            Some((stem, 0)) if stem == declarator.name.text => {
                RangeMember::First { stem: cx.intern(stem), count }
            }
            _ => RangeMember::Later,
        });
    // No name belongs to a range whose own name ends in a digit.
    let range = range.filter(|_| split_number(declarator.name.text).is_none());
    VarDef { range, linkage: declaration.linkage, attributes: declaration.attributes.clone(), ..def }
}

/// The names that a label or a variable in memory stands for: `a<2>` is `a0` and `a1`.
pub(super) fn expand_range<'a>(
    cx: &'a Context,
    budget: &Budget,
    name: Ident<'a>,
    count: Option<u32>,
) -> Result<Vec<Ident<'a>>, Diagnostic> {
    let Some(count) = count else { return Ok(vec![name]) };
    budget.spend(count as usize * name.text.len().div_ceil(64))?;
    Ok((0..count)
        .map(|number| Ident { text: &cx[cx.intern(format!("{}{number}", name.text).as_str())], ..name })
        .collect())
}

/// The rules that hold for a name wherever it is declared.
pub(super) fn check_declarator(
    declaration: &Declaration<'_>,
    declarator: &Declarator<'_>,
) -> Result<(), Diagnostic> {
    let (name, space) = (declarator.name.text, declaration.space);
    let error = |message: String| Err(type_error(declarator.name.span, message));
    let is_predicate = declaration.element.data().is_some_and(|ty| ty.scalar() == ScalarType::Pred);
    let is_unsized = declarator.dimensions.iter().any(|extent| extent.unwrap_or(0) == 0);
    if declaration.align_bytes.is_some_and(|align_bytes| !align_bytes.is_power_of_two()) {
        error(format!("the alignment of `{name}` is not a power of two"))
    } else if space == StateSpace::Reg
        && (!declarator.dimensions.is_empty() || declaration.element.data().is_none())
    {
        error(format!("`{name}` cannot be a register, which holds a scalar or a vector"))
    } else if is_predicate && (space != StateSpace::Reg || declaration.element != ScalarType::Pred.into()) {
        error(format!("`{name}` cannot be a `.pred`: only a scalar register can"))
    } else if declarator.initializer.is_some() && declaration.linkage == Linkage::Extern {
        error(format!("`{name}` is `.extern`, and so cannot have an initialiser"))
    } else if declarator.initializer.is_some() && !matches!(space, StateSpace::Global | StateSpace::Const) {
        error(format!("`{name}` cannot have an initialiser: only `.global` and `.const` variables can"))
    } else if is_unsized
        && declarator.initializer.is_none()
        && declaration.linkage != Linkage::Extern
        && space != StateSpace::Param
    {
        error(format!("the array `{name}` has no size, and is neither `.extern` nor initialised"))
    } else {
        Ok(())
    }
}

/// Lowers the initialiser of a variable of type `ty`. `resolve` gives the symbol that a name stands for.
pub(super) fn lower_initializer<'a>(
    cx: &Context,
    declarator: &Declarator<'a>,
    ty: &VarType,
    resolve: &mut impl FnMut(Ident<'a>) -> Result<Symbol, Diagnostic>,
) -> Result<Option<Initializer>, Diagnostic> {
    let Some(initializer) = &declarator.initializer else { return Ok(None) };
    let lanes =
        ty.element.data().map(RegType::lanes).filter(|&lanes| lanes > 1).map(|lanes| Some(u64::from(lanes)));
    let extents: Vec<_> = ty.dimensions.iter().copied().chain(lanes).collect();
    let error = |message: &str| {
        type_error(declarator.name.span, format!("the initialiser of `{}` {message}", declarator.name.text))
    };

    // The lists that are open, each with what has been made of it.
    let mut open = vec![(std::slice::from_ref(initializer).iter(), Vec::new())];
    loop {
        let depth = open.len() - 1;
        let lowered = match open[depth].0.next() {
            None if depth == 0 => return Ok(open[0].1.pop()),
            None => Initializer::List(open.pop().expect("a list is open").1.into()),
            Some(ast::Initializer::List(items)) => {
                match extents.get(depth) {
                    None if ty.element.data().is_some() => {
                        return Err(error("has more levels of braces than the variable has dimensions"));
                    }
                    Some(&Some(extent)) if extent != 0 && items.len() as u64 > extent => {
                        return Err(error(&format!("has {} elements where {extent} fit", items.len())));
                    }
                    _ => open.push((items.iter(), Vec::with_capacity(items.len()))),
                }
                continue;
            }
            Some(&ast::Initializer::Number(number)) if fits(number, ty.element) => {
                Initializer::Number(number)
            }
            Some(ast::Initializer::Number(number)) => {
                let found =
                    if number.as_integer().is_some() { "an integer" } else { "a floating-point number" };
                return Err(error(&format!("has {found}, but the variable is `{}`", ty.element)));
            }
            Some(ast::Initializer::Address(address)) => {
                let ast::InitialAddress { name, is_generic, offset, mask } = **address;
                let symbol = resolve(name)?;
                Initializer::Address(Box::new(InitialAddress { symbol, is_generic, offset, mask }))
            }
            Some(ast::Initializer::Fields(fields)) => Initializer::Fields(
                fields.iter().map(|(field, value)| (cx.intern(field.text), cx.intern(value.text))).collect(),
            ),
        };
        open.last_mut().expect("the outermost list stays open").1.push(lowered);
    }
}

fn fits(number: Number, element: ElementType) -> bool {
    let is_float = number.as_integer().is_none();
    element.data().map(RegType::scalar).is_some_and(|ty| {
        ty.is_bits() || matches!(ty, ScalarType::F16 | ScalarType::F16x2) || ty.is_float() == is_float
    })
}
