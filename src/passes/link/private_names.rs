//! Renames the private symbols whose names another module has too.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::{is_kernel, place};
use crate::isa::Linkage;
use crate::passes::prune::is_known_to_host;
use crate::{Diagnostic, DiagnosticKind, Module, Source};

/// A name stays with an import or export, or else with the first kernel, the first variable that the host can look up, or
/// the first of the rest. So a lookup by name finds what it would after nvlink. Gives a warning for each renamed kernel.
pub(super) fn make_names_distinct(inputs: &mut [(Module, &Source)]) -> Vec<Diagnostic> {
    let symbols = inputs
        .iter()
        .enumerate()
        .flat_map(|(index, (it, _))| it.symbols().map(move |symbol| (index, it, symbol)));
    let (mut private, public): (Vec<_>, _) =
        symbols.partition(|&(_, it, symbol)| it.linkage(symbol) == Linkage::Internal);
    let [mut taken, private_names]: [FxHashSet<_>; 2] =
        [&public, &private].map(|list| list.iter().map(|&(_, it, symbol)| it.name(symbol)).collect());
    private.sort_by_key(|&(_, it, symbol)| Reverse((is_kernel(it, symbol), is_known_to_host(it, symbol))));
    let private: Vec<_> = private.into_iter().map(|(index, _, symbol)| (index, symbol)).collect();

    let mut warnings = Vec::new();
    for (index, symbol) in private {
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
        if is_kernel(module, symbol) {
            let place = place(source, module.span(symbol));
            let message = format!("{place}: the private kernel `{}` is now `{}`", &cx[name], &cx[free]);
            warnings.push(
                Diagnostic::warning(DiagnosticKind::Name, message).with_help("another module has its name"),
            );
        }
    }
    warnings
}
