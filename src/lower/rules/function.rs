//! What the signature and the directives of a function may be, and when two declarations agree.

use super::{Verdict, check_features, check_pragma, forbid, is_unsized};
use crate::Module;
use crate::ir::{FuncDef, Prototype, Var, VarDef};
use crate::isa::{Feature, FuncDirective, FuncKind, Linkage, StateSpace, SymbolAttribute};
use crate::syntax::ast::Signature;

pub(in crate::lower) fn check_function(module: &Module, def: &FuncDef) -> Verdict {
    let name = &module.cx[def.name];

    forbid(def.linkage == Linkage::Common, || {
        format!("`{name}` cannot be `.common`: only a `.global` variable can")
    })?;
    forbid(def.attributes.contains(&SymbolAttribute::Managed), || {
        format!("`{name}` cannot be `.managed`: only a `.global` variable can")
    })?;
    match def.kind {
        FuncKind::Kernel => check_param_space(module, def)?,
        _ => check_formals(module, def)?,
    }
    check_features(module, def.features())
}

pub(in crate::lower) fn check_prototype(module: &Module, prototype: &Prototype) -> Verdict {
    let mut directives = prototype.directives.iter();
    directives.find_map(|it| it.availability(false, module.version, module.arch)).map_or(Ok(()), Err)?;
    check_features(module, prototype.params.last().and_then(|last| last.feature_as_last_param()))
}

fn check_param_space(module: &Module, def: &FuncDef) -> Verdict {
    let is_large = check_features(module, [Feature::LargeParams]).is_ok();
    let (used, limit) = (def.param_bytes(), if is_large { 32764 } else { Feature::SMALL_PARAM_BYTES });
    let verdict = forbid(used > limit && def.linkage != Linkage::Extern, || {
        format!("the parameters of `{}` take {used} bytes, and at most {limit} fit", &module.cx[def.name])
    });
    verdict.map_err(|error| match is_large {
        true => error.with_help("pass a pointer to the data"),
        false => error.with_help("`.version 8.1` with `.target sm_70` allows 32764"),
    })
}

fn check_formals(module: &Module, def: &FuncDef) -> Verdict {
    let in_memory = def.results().any(|(_, result)| result.ty.space == StateSpace::Param);
    forbid(def.results.len() > 1 && in_memory, || {
        format!("`{}` can have only one result in `.param`; an array can hold several", &module.cx[def.name])
    })?;
    let last_param = def.params.last().map(|(var, _)| *var);
    for (var, formal) in def.results().chain(def.params()) {
        let name = &module.cx[formal.name];
        forbid(Some(var) != last_param && is_unsized(&formal.ty.dimensions), || {
            format!("the array `{name}` has no size, which only the last parameter of a `.func` may lack")
        })?;
    }
    Ok(())
}

pub(in crate::lower) fn check_directives(signature: &Signature<'_>) -> Verdict {
    let all = signature.directives.iter().map(|(directive, _)| directive);
    signature.directives.iter().try_for_each(|(directive, span)| {
        let problem = match directive {
            FuncDirective::NoReturn if !signature.results.is_empty() => {
                Some("`.noreturn` is not for a function that has results".to_owned())
            }
            FuncDirective::Pragma(strings) => {
                return strings.iter().try_for_each(|text| check_pragma(text)).map_err(|it| it.at(*span, ""));
            }
            _ => directive.conflict(all.clone()),
        };
        problem.map_or(Ok(()), |problem| Err(crate::lower::type_error(*span, problem)))
    })
}

/// The first difference between two signatures that a caller would notice.
fn difference(first: &FuncDef, second: &FuncDef) -> Option<String> {
    let of_list = |noun: &str, first: &[(Var, VarDef)], second: &[(Var, VarDef)]| {
        if first.len() != second.len() {
            return Some(format!("the number of {noun}s"));
        }
        (1..).zip(first.iter().zip(second)).find_map(|(number, ((_, first), (_, second)))| {
            let (first, second) = (&first.ty, &second.ty);
            let differences = [
                (first.space != second.space, "state space"),
                (first.element != second.element || first.dimensions != second.dimensions, "type"),
                (first.alignment_bytes() != second.alignment_bytes(), "alignment"),
            ];
            let (_, what) = differences.into_iter().find(|(differs, _)| *differs)?;
            Some(format!("the {what} of {noun} {number}"))
        })
    };
    let never_returns = |def: &FuncDef| def.directives.contains(&FuncDirective::NoReturn);
    of_list("result", &first.results, &second.results)
        .or_else(|| of_list("parameter", &first.params, &second.params))
        .or_else(|| (never_returns(first) != never_returns(second)).then(|| "`.noreturn`".into()))
}

pub(in crate::lower) fn check_redeclaration(module: &Module, first: &FuncDef, second: &FuncDef) -> Verdict {
    let Some(what) = difference(first, second) else { return Ok(()) };
    forbid(true, || format!("`{}` differs from its earlier declaration in {what}", &module.cx[first.name]))
}

pub(in crate::lower) fn check_alias(module: &Module, alias: &FuncDef, aliasee: &FuncDef) -> Verdict {
    let name = |def: &FuncDef| &module.cx[def.name];
    check_features(module, [Feature::Alias])?;
    for def in [alias, aliasee] {
        forbid(def.kind == FuncKind::Kernel, || {
            format!("`.alias` takes no kernel, and `{}` is one", name(def))
        })?;
    }
    forbid(matches!(aliasee.linkage, Linkage::Weak | Linkage::Extern), || {
        format!("`{}` is `{}`, and so cannot have an alias", name(aliasee), aliasee.linkage.name())
    })?;
    let Some(what) = difference(alias, aliasee) else { return Ok(()) };
    forbid(true, || format!("the alias `{}` differs from `{}` in {what}", name(alias), name(aliasee)))
}
