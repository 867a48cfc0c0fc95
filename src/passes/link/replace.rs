//! Replaces one function of a module with a function of another: a link in which the first module keeps its header, its
//! names and all its other code.

use rustc_hash::{FxHashMap, FxHashSet};

use super::agreement::Agreement;
use super::lines::keep_only_lines;
use super::resolve::{bind, quoted};
use super::{is_kernel, merge, place, spelled_out};
use crate::ir::{Func, FuncDef, Symbol, Var, free_name};
use crate::isa::{FuncDirective, Linkage};
use crate::passes::header::{MeaningChange, Needs};
use crate::passes::prune::keep_only_needed;
use crate::{Diagnostic, DiagnosticKind, Error, Module, Source};

/// Gives `func` the parameters, directives and code of `new`, a function of `donor`. Its name and linkage stay.
///
/// What `new` needs comes along. Functions come as private copies, so that other callers keep those that they had. An
/// import or a kernel is bound to the module's symbol of that name, if there is one, and so is a variable that has the
/// same declaration and initialiser there. An import that is replaced becomes `.visible`. Debug sections go.
///
/// # Errors
/// If the two signatures differ, an import does not match its symbol, or the new code does not suit the module's header.
/// The module is then as it was. Both have to be lowered in one [`Context`](crate::Context).
pub fn replace_function(
    module: &mut Module,
    func: Func,
    (mut donor, source): (Module, &Source),
    new: Func,
) -> Result<(), Error> {
    let new = donor.func(new).alias_of.unwrap_or(new);
    let described = format!("{} at {}", quoted(&donor, new.into()), place(source, donor.span(new)));
    let context = format!("cannot replace {} with {described}", quoted(module, func.into()));
    let refuse = |kind, problem: &str| Diagnostic::error(kind, problem).prefixed(&context);
    if donor.func(new).body().is_none() {
        return Err(refuse(DiagnosticKind::Name, "the new function has no body").into());
    }
    keep_only_needed(&mut donor, [new.into()]);
    keep_only_lines(&mut donor);
    adopt_header(&mut donor, source, module)?;
    let is_renamed = donor.name(new) != module.name(func);
    let namesakes = set_apart(&mut donor, source, module);

    let own = Source::new(module.lines.file_name().unwrap_or("the input"), "");
    let mut merged = merge([(module.clone(), &own), (donor, source)])?;
    let agreement = Agreement::new(&merged);
    if let Some([given, wanted]) = difference(&merged, &agreement, new, func) {
        return Err(refuse(
            DiagnosticKind::Type,
            &format!("the new function {given}, but the old one {wanted}"),
        )
        .into());
    }
    let (mut bindings, mut copies) = (FxHashMap::from_iter([(new.into(), func.into())]), Vec::new());
    let by_name: FxHashMap<_, _> = namesakes.iter().map(|it| (it.brought, it.own)).collect();
    for Namesake { brought, own, place } in namesakes.into_iter().filter(|it| it.brought != new.into()) {
        let name = quoted(&merged, own);
        let must_bind = merged.linkage(brought) == Linkage::Extern || is_kernel(&merged, brought);
        match (brought, own, agreement.difference(own, brought, &FxHashSet::default())) {
            _ if must_bind && own == func.into() => {
                return Err(
                    refuse(DiagnosticKind::Name, &format!("it needs {name}, which would be itself")).into()
                );
            }
            (.., Some([here, there])) if must_bind => {
                let problem = format!("{name} {here} in the module, but {there} at {place}");
                return Err(refuse(DiagnosticKind::Type, &problem).into());
            }
            _ if must_bind => _ = bindings.insert(brought, own),
            (Symbol::Var(var), Symbol::Var(other), None) if start_alike(&merged, var, other, &by_name) => {
                bindings.insert(brought, own);
            }
            _ => copies.push((brought, name, place)),
        }
    }

    let new_def = merged.funcs.remove(&new).expect("the function was merged");
    let old = merged.func_mut(func);
    let linkage = if old.linkage == Linkage::Extern { Linkage::Visible } else { old.linkage };
    *old = FuncDef { name: old.name, linkage, attributes: old.attributes.clone(), span: old.span, ..new_def };
    if is_renamed {
        merged.note_new_name(merged.name(func));
    }
    bind(&mut merged, &bindings);
    keep_only_needed(&mut merged, module.symbols());

    (merged.lines, merged.places) = (module.lines.clone(), module.places.clone());
    module.has_lost_names = true;
    merged.warnings = module.warnings.iter().cloned().chain(module.lost_debug_info()).collect();
    copies.retain(|&(copy, ..)| copy.as_var().is_some() && merged.contains(copy));
    for (copy, name, place) in copies {
        merged.set_linkage(copy, Linkage::Internal);
        let message =
            format!("{name} at {place} differs from the module's, and is added as {}", quoted(&merged, copy));
        merged.warn(
            Diagnostic::warning(DiagnosticKind::Name, message)
                .with_help("to share it, declare it `.extern` there"),
        );
    }
    *module = merged;
    Ok(())
}

/// Gives `donor` the version and the target of `module`, which must not come to need a later driver or GPU.
fn adopt_header(donor: &mut Module, source: &Source, module: &Module) -> Result<(), Error> {
    let (version, arch) = (module.version, module.arch);
    let help =
        format!("the module has `.version {version}` and `.target {arch}`; `retarget` one of the two first");
    let mut errors = Needs::of(donor)?.unmet(version, arch);
    if let Some(change) = MeaningChange::of(donor, version, arch) {
        errors.push(Diagnostic::error(DiagnosticKind::Version, change.reason(donor.arch)));
    }
    if !errors.is_empty() {
        return Err(Error::in_text(
            errors.iter().map(|it| spelled_out(source, it).with_help(&help)).collect(),
            "",
        ));
    }
    donor.set_version(version);
    donor.set_arch(arch);
    Ok(())
}

/// A symbol of the donor that had the name of one of the module's own.
struct Namesake {
    brought: Symbol,
    own: Symbol,
    place: String,
}

/// Makes the donor's device functions private, and renames its symbols whose names the module has, so that merging
/// renames none of the module's.
fn set_apart(donor: &mut Module, source: &Source, module: &Module) -> Vec<Namesake> {
    let cx = &*module.cx;
    let own: FxHashMap<_, _> = module.symbols().map(|it| (&cx[module.name(it)], it)).collect();
    let brought: Vec<_> = donor.symbols().map(|it| (it, donor.cx[donor.name(it)].to_owned())).collect();
    let names: FxHashSet<_> = brought.iter().map(|(_, name)| name.as_str()).collect();
    let mut namesakes = Vec::new();
    for &(brought, ref name) in &brought {
        if brought.as_func().is_some()
            && !is_kernel(donor, brought)
            && donor.linkage(brought) != Linkage::Extern
        {
            donor.set_linkage(brought, Linkage::Internal);
        }
        if let Some(&namesake) = own.get(name.as_str()) {
            donor.rename(brought, &free_name(name, |it| own.contains_key(it) || names.contains(it)));
            namesakes.push(Namesake { brought, own: namesake, place: place(source, donor.span(brought)) });
        }
    }
    namesakes
}

/// What callers of `old` would notice of `new`. No code follows their calls of a function that never returns.
fn difference(module: &Module, agreement: &Agreement<'_>, new: Func, old: Func) -> Option<[String; 2]> {
    agreement.difference(new.into(), old.into(), &FxHashSet::default()).or_else(|| {
        let never_return = [new, old].map(|it| module.func(it).directives.contains(&FuncDirective::NoReturn));
        let describe = |never| if never { "is `.noreturn`" } else { "may return" }.to_owned();
        (never_return[0] != never_return[1]).then(|| never_return.map(describe))
    })
}

/// Whether nothing says that `brought` starts with other contents than `own`. Addresses are compared by name.
fn start_alike(module: &Module, brought: Var, own: Var, by_name: &FxHashMap<Symbol, Symbol>) -> bool {
    let mut first = module.var(brought).initializer.clone();
    first.iter_mut().for_each(|first| first.map_symbols(|it| by_name.get(&it).copied().unwrap_or(it)));
    module.var(own).linkage == Linkage::Extern || first == module.var(own).initializer
}
