//! Whether a call fits what it calls.

use super::{ConstKind, FuncDef, Module, Var, VarDef, VarType};
use crate::isa::{FuncDirective, RegType, StateSpace};

/// What a callee takes and gives.
pub(crate) struct Formals<'a> {
    pub results: Vec<&'a VarType>,
    pub params: Vec<&'a VarType>,
    pub never_returns: bool,
}

impl<'a> Formals<'a> {
    pub fn of_func(def: &'a FuncDef) -> Self {
        let types = |list: &'a [(Var, VarDef)]| list.iter().map(|(_, def)| &def.ty).collect();
        Self {
            results: types(&def.results),
            params: types(&def.params),
            never_returns: def.directives.contains(&FuncDirective::NoReturn),
        }
    }

    /// Those of an indirect call; `None` for one through a table, whose functions may differ.
    pub fn of_targets(module: &'a Module, targets: &'a ConstKind) -> Option<Self> {
        match targets {
            ConstKind::Prototype(known) => Some(Self {
                results: known.results.iter().collect(),
                params: known.params.iter().collect(),
                never_returns: known.directives.contains(&FuncDirective::NoReturn),
            }),
            ConstKind::CallTargets(funcs) => {
                Some(Self { never_returns: false, ..Self::of_func(module.funcs.get(funcs.first()?)?) })
            }
            _ => None,
        }
    }
}

/// An argument or a result of a call.
#[derive(Copy, Clone, Debug)]
pub(crate) enum Passed<'a> {
    Reg(RegType),
    Slot(&'a VarType),
    Literal,
    Sink,
    /// A name or a value that no call takes.
    Other,
}

pub(crate) struct CallMismatch {
    pub message: String,
    /// Which of the passed things it is about; `None` for their number.
    pub index: Option<usize>,
}

/// Holds the arguments or the results of a call against the formal ones, where those are known. `noun` says which.
pub(crate) fn check_call(
    noun: &str,
    passed: &[Passed<'_>],
    formals: Option<&[&VarType]>,
) -> Result<(), CallMismatch> {
    let is_unsized = |formal: &VarType| formal.dimensions.first() == Some(&None);
    if let Some(formals) = formals.filter(|formals| formals.len() != passed.len()) {
        let omits_varargs = passed.len() + 1 == formals.len() && is_unsized(formals[passed.len()]);
        if !omits_varargs {
            let count = |count: usize| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
            let [found, wanted] = [passed.len(), formals.len()].map(count);
            let message = format!("this call has {found}, but the function has {wanted}");
            return Err(CallMismatch { message, index: None });
        }
    }
    for (index, &actual) in passed.iter().enumerate() {
        let formal = formals.map(|formals| formals[index]);
        let fits = match actual {
            Passed::Reg(ty) => formal.is_none_or(|formal| {
                formal.dimensions.is_empty()
                    && formal.element.data().is_some_and(|wanted| mixes_with(ty, wanted))
            }),
            Passed::Slot(slot) => {
                slot.space == StateSpace::Param
                    && formal
                        .is_none_or(|formal| is_unsized(formal) || slot.size_bytes() == formal.size_bytes())
            }
            Passed::Literal => noun != "result",
            Passed::Sink => noun == "result",
            Passed::Other => false,
        };
        if !fits {
            let found = match actual {
                Passed::Reg(ty) => format!("a `{ty}` register"),
                Passed::Slot(slot) => format!("a `{} {}` variable", slot.space, describe(slot)),
                Passed::Literal => "a number".to_owned(),
                Passed::Sink => "`_`".to_owned(),
                Passed::Other => "neither a register nor a `.param` variable".to_owned(),
            };
            let wanted = formal
                .map_or(String::new(), |formal| format!(", but the function has `{}`", describe(formal)));
            let message = format!("{noun} {} is {found}{wanted}", index + 1);
            return Err(CallMismatch { message, index: Some(index) });
        }
    }
    Ok(())
}

pub(crate) fn mixes_with(a: RegType, b: RegType) -> bool {
    let (left, right) = (a.scalar(), b.scalar());
    a.bits() == b.bits() && (left.is_bits() || right.is_bits() || left.is_float() == right.is_float())
}

pub(crate) fn describe(ty: &VarType) -> String {
    let extents =
        ty.dimensions.iter().map(|extent| extent.map_or("[]".to_owned(), |extent| format!("[{extent}]")));
    format!("{}{}", ty.element, extents.collect::<String>())
}
