//! What the header and the pragmas outside bodies may say.

use super::{Verdict, forbid, require};
use crate::Module;
use crate::isa::{Arch, Pragma, ptx};
use crate::lower::version_error;
use crate::syntax::ast::{Ident, Item, ItemKind};

/// `header` holds the items that open the module, and `rest` the others.
pub(in crate::lower) fn check_header(module: &Module, header: &[Item<'_>], rest: &[Item<'_>]) -> Verdict {
    let mut entries = Vec::<Ident>::new();
    for item in header {
        match &item.kind {
            ItemKind::Target(names) => entries.extend(names),
            &ItemKind::AddressSize(bits) => {
                require(module, true, ".address_size", ptx(2, 3))
                    .and_then(|()| forbid(bits == 32, || "ptxas no longer takes 32-bit addresses".into()))
                    .map_err(|error| error.at(item.span, ""))?;
            }
            _ => {}
        }
    }
    let find = |option: &str| entries.iter().find(|entry| entry.text == option);
    let wrong =
        |entry: &Ident<'_>, problem: &str| version_error(entry.span, format!("`{}` {problem}", entry.text));
    let is_arch = |entry: &Ident<'_>| Arch::from_name(entry.text).is_some();
    if entries.iter().position(is_arch).is_some_and(|index| index > 0) {
        return Err(wrong(&entries[0], "must follow the architecture"));
    }
    if let (Some(_), Some(entry)) = (find("texmode_unified"), find("texmode_independent")) {
        return Err(wrong(entry, "cannot go with `texmode_unified`"));
    }
    let has_f64 =
        entries.iter().filter_map(|entry| Arch::from_name(entry.text)).all(|arch| arch.number() >= 13);
    if let Some(entry) = find("map_f64_to_f32").filter(|_| has_f64) {
        return Err(wrong(entry, "is only for targets before `sm_13`"));
    }
    let Some(entry) = find("debug") else { return Ok(()) };
    require(module, true, "debug", ptx(3, 0)).map_err(|error| error.at(entry.span, ""))?;
    match rest.iter().any(|item| matches!(item.kind, ItemKind::Section(_) | ItemKind::Dwarf(_))) {
        true => Ok(()),
        false => Err(wrong(entry, "needs debug information, and the module has no `.section`")),
    }
}

/// For a pragma of the module, or of a function's header.
pub(in crate::lower) fn check_pragma(text: &str) -> Verdict {
    forbid(!matches!(Pragma::from_text(text), Pragma::NoUnroll | Pragma::Unknown), || {
        format!("the pragma `{text}` is allowed only in a function's body")
    })
}
