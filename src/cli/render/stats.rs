//! The text of `ptxt stats`.

use itertools::Itertools;

use super::visible;
use crate::diagnostic::counted;
use crate::ir::{Var, VarDef, demangle, describe_type, short_name};
use crate::isa::{FuncKind, Linkage};
use crate::tools::{ModuleStats, SpaceUsage};
use crate::{ModuleOutline, Source};

const LINE_WIDTH: usize = 110;

/// All about one module, or a line for each of several.
pub fn text(modules: &[(Source, ModuleStats)]) -> String {
    match modules {
        [(_, only)] => module_text(only),
        _ => listing(modules),
    }
}

fn defined(stats: &ModuleStats, kind: FuncKind) -> usize {
    stats.declared_funcs().filter(|(def, func)| func.has_body && def.kind == kind).count()
}

fn listing(modules: &[(Source, ModuleStats)]) -> String {
    let mut text = String::from("module      line  version  target   kernels  functions  instructions\n");
    for (source, stats) in modules {
        text += &format!(
            "{:>6}  {:>8}  {:<7}  {:<7}  {:>7}  {:>9}  {:>12}\n",
            source.number_in_dump().unwrap_or(1),
            source.first_line(),
            stats.declarations.version.to_string(),
            stats.declarations.arch.to_string(),
            defined(stats, FuncKind::Kernel),
            defined(stats, FuncKind::Device),
            stats.instruction_count(),
        );
    }
    text + "\n`--module N` shows one of them.\n"
}

/// A line for each module of a binary.
pub fn outlines(modules: &[ModuleOutline]) -> String {
    let mut text = String::from("module  version  target   kernels  functions       bytes  first kernel\n");
    for module in modules {
        let (kernels, first) = (module.kernels().count(), module.kernels().next().map(short_name));
        let line = format!(
            "{:>6}  {:<7}  {:<7}  {kernels:>7}  {:>9}  {:>10}  {}",
            module.number,
            module.version.iter().join(""),
            module.arch.iter().join(""),
            module.funcs.len() - kernels,
            module.size_bytes,
            visible(&first.unwrap_or_default()),
        );
        text = text + line.trim_end() + "\n";
    }
    text + "\n`--module N` shows one of them, and so does `-k GLOB` with `--arch`.\n"
}

/// Adds lines under one heading; none if there are no `lines`.
fn rows(text: &mut String, heading: &str, lines: impl IntoIterator<Item = String>) {
    for (index, line) in lines.into_iter().enumerate() {
        *text += &format!("  {:<14}{}\n", if index == 0 { heading } else { "" }, visible(&line));
    }
}

/// Counts, as many to a line as fit.
fn tally<K: std::fmt::Display>(counts: &[(K, u64)]) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for (index, (key, count)) in counts.iter().enumerate() {
        let entry = format!("{count} {key}{}", if index + 1 < counts.len() { "," } else { "" });
        match lines.last_mut() {
            Some(line) if 16 + line.len() + entry.len() < LINE_WIDTH => *line += &format!(" {entry}"),
            _ => lines.push(entry),
        }
    }
    lines
}

fn space_text(&SpaceUsage { space, count, bytes, unsized_count }: &SpaceUsage) -> String {
    let sized = format!("{} in {}", counted(bytes, "byte"), counted(count - unsized_count, "variable"));
    match unsized_count {
        0 => format!("{space} {sized}"),
        _ if unsized_count == count => format!("{space} {} of unknown size", counted(count, "variable")),
        _ => format!("{space} {sized}, and {unsized_count} of unknown size"),
    }
}

fn module_text(stats: &ModuleStats) -> String {
    let mut text = String::from("module\n");
    let (module, cx) = (&stats.declarations, stats.declarations.cx());
    let options = module.target_options().map(|option| format!(", {}", &cx[option])).join("");
    let without_body = stats.funcs.iter().filter(|func| !func.has_body).count();
    rows(&mut text, "version", [module.version.to_string()]);
    rows(&mut text, "target", [format!("{}{options}", module.arch)]);
    rows(&mut text, "address size", module.address_bits.map(|bits| bits.to_string()));
    rows(&mut text, "kernels", [defined(stats, FuncKind::Kernel).to_string()]);
    rows(&mut text, "functions", [defined(stats, FuncKind::Device).to_string()]);
    rows(&mut text, "without body", (without_body > 0).then(|| without_body.to_string()));
    rows(&mut text, "instructions", [stats.instruction_count().to_string()]);
    rows(&mut text, "variables", stats.variables.iter().map(space_text));
    for (def, func) in stats.declared_funcs() {
        let demangled = demangle(&func.name);
        let formal = |(_, VarDef { name, ty, .. }): (Var, &VarDef)| {
            let name = &cx[*name];
            let shortened =
                name.strip_prefix(&func.name).filter(|rest| demangled.is_some() && rest.starts_with('_'));
            let (dots, name) = shortened.map_or(("", name), |rest| ("...", rest));
            format!("{} {} {dots}{name}", ty.space, describe_type(ty))
        };
        let size = (func.param_bytes > 0).then(|| counted(func.param_bytes, "byte"));
        let kind = if def.is_kernel() { "kernel" } else { "function" };
        text += &format!("\n{kind} {}\n", visible(demangled.as_ref().unwrap_or(&func.name)));
        rows(&mut text, "symbol", demangled.is_some().then(|| func.name.clone()));
        rows(&mut text, "linkage", (def.linkage != Linkage::Internal).then(|| def.linkage.name().into()));
        rows(&mut text, "directives", def.directives.iter().map(ToString::to_string));
        rows(&mut text, "parameters", size.into_iter().chain(def.params().map(formal)));
        rows(&mut text, "results", def.results().map(formal));
        rows(&mut text, "memory", func.memory.iter().map(space_text));
        rows(&mut text, "registers", tally(&func.registers));
        rows(&mut text, "instructions", func.has_body.then(|| func.instruction_count().to_string()));
        rows(&mut text, "mix", tally(&func.instruction_mix));
    }
    text
}
