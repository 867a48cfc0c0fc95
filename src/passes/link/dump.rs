//! Finds the module of a `cuobjdump` dump that defines some kernels.

use itertools::Itertools;

use super::exports::pick;
use crate::ir::NamePattern;
use crate::{Diagnostic, DiagnosticKind, Error, Source, syntax};

/// The one module of a `cuobjdump -ptx` dump in which [`extract`](super::extract) finds what `patterns` pick. No body is read.
///
/// # Errors
/// If a pattern picks nothing, or if they pick from several modules, as when a kernel was compiled for several targets.
pub fn find_in_dump(dump: &Source, patterns: &[NamePattern]) -> Result<Source, Error> {
    let modules: Vec<_> = dump.modules().collect();
    if modules.len() < 2 {
        return dump.module(1);
    }
    // Mistakes in the module that is chosen are reported when it is lowered, and those in the others do not matter.
    let outlines: Vec<_> =
        modules.iter().map(|module| syntax::parse_outline(module.text(), &mut Vec::new())).collect();
    let mut defined = Vec::new();
    for (index, outline) in outlines.iter().enumerate() {
        let functions = outline.functions().filter(|function| function.body.is_some());
        defined.extend(functions.map(|function| (index, function.kind, function.name.text)));
    }
    let in_dump = |error: Diagnostic| Error::from(error).with_file_name(dump.name());
    let holders = pick(patterns, &defined).map_err(in_dump)?.into_iter().sorted().dedup().collect_vec();
    if let [only] = holders[..] {
        return Ok(modules[only].clone());
    }
    let describe = |&index: &usize| {
        let target = outlines[index].items.iter().find_map(|item| match &item.kind {
            syntax::ast::ItemKind::Target(entries) => Some(format!(" ({})", entries.first()?.text)),
            _ => None,
        });
        format!("{}{}", index + 1, target.unwrap_or_default())
    };
    let message = format!("there are matches in modules {}", holders.iter().map(describe).join(", "));
    Err(in_dump(Diagnostic::error(DiagnosticKind::Name, message).with_help("choose one with `--module N`")))
}
