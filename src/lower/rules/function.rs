//! What the signature and the directives of a function may be, and when two declarations agree.

use super::{Verdict, check_pragma, forbid, is_unsized, require};
use crate::Module;
use crate::ir::{FuncDef, Var, VarDef};
use crate::isa::{FuncDirective, FuncKind, Linkage, StateSpace, SymbolAttribute, Version, ptx};
use crate::syntax::ast::Signature;

pub(in crate::lower) fn check_function(module: &Module, def: &FuncDef) -> Verdict {
    let name = &module.cx[def.name];
    require(module, def.linkage == Linkage::Weak, ".weak", ptx(3, 1))?;
    forbid(def.linkage == Linkage::Common, || {
        format!("`{name}` cannot be `.common`: only a `.global` variable can")
    })?;
    forbid(def.attributes.contains(&SymbolAttribute::Managed), || {
        format!("`{name}` cannot be `.managed`: only a `.global` variable can")
    })?;
    require(module, !def.attributes.is_empty(), ".unified", ptx(8, 0).sm(90))?;
    match def.kind {
        FuncKind::Kernel => check_param_space(module, def),
        _ => check_formals(module, def),
    }
}

fn check_param_space(module: &Module, def: &FuncDef) -> Verdict {
    let is_large = module.version >= Version::new(8, 1) && module.arch.number() >= 70;
    let (used, limit) = (def.param_bytes(), if is_large { 32764 } else { 4352 });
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
    use FuncDirective::*;
    let has =
        |is_wanted: fn(&FuncDirective) -> bool| signature.directives.iter().any(|(it, _)| is_wanted(it));
    let (has_threads, has_cluster) =
        (has(|it| matches!(it, ReqNTid(_))), has(|it| matches!(it, ReqNCtaPerCluster(_))));
    signature.directives.iter().try_for_each(|(directive, span)| {
        let problem = match directive {
            MaxNTid(extents) | ReqNTid(extents) if extents.contains(&0) => "needs extents above zero",
            MaxNReg(0) | MinNCtaPerSm(0) => "needs a number above zero",
            MaxNTid(_) if has_threads => "cannot go with `.reqntid`",
            MaxClusterRank(_) if has_cluster => "cannot go with `.reqnctapercluster`",
            BlocksAreClusters if !(has_threads && has_cluster) => {
                "needs both `.reqntid` and `.reqnctapercluster`"
            }
            NoReturn if !signature.results.is_empty() => "is not for a function that has results",
            Pragma(strings) if let Err(error) = strings.iter().try_for_each(|text| check_pragma(text)) => {
                return Err(error.at(*span, ""));
            }
            _ => return Ok(()),
        };
        Err(crate::lower::type_error(*span, format!("`{directive}` {problem}")))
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
    require(module, true, ".alias", ptx(6, 3).sm(30))?;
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
