//! Notes on each function how it accesses its pointer parameters, variables and slots.

use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::Module;
use crate::analysis::{Base, BaseUsage, MemoryAccess, Pointers};
use crate::ir::{Changed, FuncDef, Subject, Var};
use crate::isa::StateSpace;

/// More different accesses than this to one base are only counted.
const MOST_LISTED: usize = 8;

/// Leaves what [`Pointers`] finds as notes, which prints show. It changes no code.
pub(crate) fn analyze_uses(module: &mut Module) -> Changed {
    for func in module.funcs().map(|(func, _)| func).collect::<Vec<_>>() {
        let def = module.func(func);
        let pointers = Pointers::of(module.cx(), def);
        let mut notes = IndexMap::<Subject, Vec<String>, FxBuildHasher>::default();
        let mut note = |subject, text| notes.entry(subject).or_default().push(text);
        // Parameters that are only read, and the slots of calls, are accessed as their declarations say.
        let is_plain = |usage: &BaseUsage<'_>| {
            let space = module.cx().var_facts(usage.base().var()).space;
            match usage.base() {
                Base::Param { .. } => usage.accesses().len() == 0 && !usage.escapes(),
                Base::Variable(_) => space == StateSpace::Param && !usage.escapes(),
                Base::Slot(_) => space == StateSpace::Param,
            }
        };
        for usage in pointers.usages().filter(|usage| !is_plain(usage)) {
            let name = match usage.base() {
                Base::Param { param, at_byte: 0 } => format!("*{}", name(module, def, param)),
                Base::Param { param, at_byte } => format!("*[{}+{at_byte}]", name(module, def, param)),
                other => name(module, def, other.var()).to_owned(),
            };
            note(Subject::Whole, format!("`{name}`: {}", summary(usage)));
            if let Some(node) = usage.escapes_at() {
                note(node.into(), format!("`{name}` escapes here"));
            }
        }
        if let Some(body) = module.func_mut(func).body_mut() {
            notes.into_iter().for_each(|(subject, texts)| body.add_attrs(subject, texts));
        }
    }
    Changed::No
}

fn name<'a>(module: &'a Module, def: &FuncDef, var: Var) -> &'a str {
    let own = def.header_var(var).or_else(|| def.body()?.vars.get(&var));
    &module.cx()[own.unwrap_or_else(|| module.var(var)).name()]
}

/// `reads 4 bytes at 0, 4n; writes 8 bytes at 16; escapes`
fn summary(usage: BaseUsage<'_>) -> String {
    let list = |verb: &str, does: fn(&MemoryAccess) -> bool| {
        let extents = usage.accesses().filter(|access| does(access));
        let extents: IndexSet<_, FxBuildHasher> =
            extents.map(|access| (access.size_bytes(), access.pointer().offset())).collect();
        let mut listed: Vec<_> = extents.iter().copied().take(MOST_LISTED).collect();
        listed.sort_by_key(|&(size, offset)| (size, offset.stride_bytes(), offset.remainder_bytes()));
        let groups = listed.chunk_by(|a, b| a.0 == b.0).map(|group| {
            let offsets = group.iter().map(|(_, offset)| offset).join(", ");
            match group[0].0 {
                Some(1) => format!("1 byte at {offsets}"),
                Some(size) => format!("{size} bytes at {offsets}"),
                None => format!("from {offsets}"),
            }
        });
        let mut text = format!("{verb} {}", groups.format(" and "));
        if extents.len() > MOST_LISTED {
            _ = write!(text, " and at {} more", extents.len() - MOST_LISTED);
        }
        (!extents.is_empty()).then_some(text)
    };
    let escapes = usage.escapes().then(|| "escapes".to_owned());
    let parts = [list("reads", MemoryAccess::reads), list("writes", MemoryAccess::writes), escapes];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "is not accessed".to_owned() } else { parts.join("; ") }
}
