//! Renames the private symbols whose names another module has too.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::place;
use crate::ir::Symbol;
use crate::isa::Linkage;
use crate::passes::prune::is_known_to_host;
use crate::{Diagnostic, DiagnosticKind, Module, Severity, Source};

/// A name stays with an import or export, or else with the first kernel, the first variable that the host can look up, or
/// the first of the rest. So a lookup by name finds what it would after nvlink. Gives a warning for each renamed kernel.
pub(super) fn make_names_distinct(inputs: &mut [(Module, &Source)]) -> Vec<Diagnostic> {
    let (mut taken, mut private_names, mut private) =
        (FxHashSet::default(), FxHashSet::default(), Vec::new());
    for (index, (module, _)) in inputs.iter().enumerate() {
        for symbol in module.symbols() {
            if module.linkage(symbol) == Linkage::Internal {
                private_names.insert(module.name(symbol));
                let is_kernel = matches!(symbol, Symbol::Func(func) if module.func(func).is_kernel());
                private.push((is_kernel, is_known_to_host(module, symbol), index, symbol));
            } else {
                taken.insert(module.name(symbol));
            }
        }
    }
    private.sort_by_key(|&(is_kernel, is_known, ..)| Reverse((is_kernel, is_known)));

    let mut warnings = Vec::new();
    for (is_kernel, _, index, symbol) in private {
        let (module, source) = &mut inputs[index];
        let (cx, name) = (module.cx.clone(), module.name(symbol));
        if taken.insert(name) {
            continue;
        }
        let mut variants = (index + 1..).map(|suffix| cx.intern(format!("{}${suffix}", &cx[name]).as_str()));
        let free = variants
            .find(|new| !private_names.contains(new) && taken.insert(*new))
            .expect("some name is free");
        module.rename(symbol, &cx[free]);
        if is_kernel {
            let place = place(source, module.span(symbol));
            let message = format!("{place}: the private kernel `{}` is now `{}`", &cx[name], &cx[free]);
            let warning =
                Diagnostic::error(DiagnosticKind::Name, message).with_help("another module has its name");
            warnings.push(warning.with_severity(Severity::Warning));
        }
    }
    warnings
}
