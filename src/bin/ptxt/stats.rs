//! `ptxt stats`

use std::sync::Arc;

use ptxt::Source;
use ptxt::ir::{VarType, demangle};
use ptxt::isa::{FuncKind, Linkage};
use ptxt::tools::{FuncStats, ModuleStats, SpaceUsage};
use serde_json::{Value, json};

use crate::files::{Input, Output};
use crate::report::{self, Failure, Outcome, visible};

/// Raised only when a field goes or changes its meaning. `docs/commands.md` describes the format.
const JSON_VERSION: u32 = 1;
const LINE_WIDTH: usize = 110;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Write the figures as JSON; of a dump, those of every module
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    output: Output,
}

/// The figures of a module, with its number and first line if it is part of a dump.
struct Counted {
    number: Option<usize>,
    line: usize,
    stats: ModuleStats,
}

pub fn run(args: Args) -> Outcome {
    let sources = args.input.read_each()?;
    let counted: Vec<_> = sources.iter().filter_map(|(number, source)| count(*number, source).ok()).collect();
    if counted.len() < sources.len() {
        return Err(Failure::Reported);
    }
    let text = match counted.as_slice() {
        modules if args.json => report::json_text(&json!({
            "format": "ptxt-stats",
            "format_version": JSON_VERSION,
            "file": sources[0].1.name(),
            "modules": modules.iter().map(module_json).collect::<Value>(),
        })),
        [only] => module_text(&only.stats),
        modules => listing(modules),
    };
    Ok(args.output.write(&text)?)
}

fn count(number: Option<usize>, source: &Source) -> Result<Counted, Failure> {
    let stats = ModuleStats::of_ptx(Arc::default(), source.text())
        .map_err(|error| report::failure(source, &error))?;
    report::diagnostics(source, &stats.warnings);
    Ok(Counted { number, line: source.line_column(0).0, stats })
}

fn kind_name(func: &FuncStats) -> &'static str {
    if func.kind == FuncKind::Kernel { "kernel" } else { "function" }
}

fn defined(stats: &ModuleStats, kind: FuncKind) -> usize {
    stats.funcs.iter().filter(|func| func.has_body && func.kind == kind).count()
}

pub fn type_text(ty: &VarType) -> String {
    let extent = |extent: &Option<u64>| extent.map_or("[]".into(), |extent| format!("[{extent}]"));
    format!("{}{}", ty.element, ty.dimensions.iter().map(extent).collect::<String>())
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn listing(modules: &[Counted]) -> String {
    let mut text = String::from("module      line  version  target   kernels  functions  instructions\n");
    for Counted { number, line, stats } in modules {
        text += &format!(
            "{:>6}  {line:>8}  {:<7}  {:<7}  {:>7}  {:>9}  {:>12}\n",
            number.unwrap_or(1),
            stats.version.to_string(),
            stats.arch.to_string(),
            defined(stats, FuncKind::Kernel),
            defined(stats, FuncKind::Device),
            stats.instruction_count(),
        );
    }
    text + "\n`--module N` shows one of them.\n"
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

fn space_text(&SpaceUsage { space, count, bytes, unsized_count, .. }: &SpaceUsage) -> String {
    let sized = format!("{} in {}", counted(bytes, "byte"), counted(count - unsized_count, "variable"));
    match unsized_count {
        0 => format!("{space} {sized}"),
        _ if unsized_count == count => format!("{space} {} of unknown size", counted(count, "variable")),
        _ => format!("{space} {sized}, and {unsized_count} of unknown size"),
    }
}

fn module_text(stats: &ModuleStats) -> String {
    let mut text = String::from("module\n");
    let target = [stats.arch.to_string()].into_iter().chain(stats.target_options.iter().cloned());
    let without_body = stats.funcs.iter().filter(|func| !func.has_body).count();
    rows(&mut text, "version", [stats.version.to_string()]);
    rows(&mut text, "target", [target.collect::<Vec<_>>().join(", ")]);
    rows(&mut text, "address size", stats.address_bits.map(|bits| bits.to_string()));
    rows(&mut text, "kernels", [defined(stats, FuncKind::Kernel).to_string()]);
    rows(&mut text, "functions", [defined(stats, FuncKind::Device).to_string()]);
    rows(&mut text, "without body", (without_body > 0).then(|| without_body.to_string()));
    rows(&mut text, "instructions", [stats.instruction_count().to_string()]);
    rows(&mut text, "variables", stats.variables.iter().map(space_text));
    for func in &stats.funcs {
        let demangled = demangle(&func.name);
        let formal = |(name, ty): &(String, VarType)| {
            let shortened =
                name.strip_prefix(&func.name).filter(|rest| demangled.is_some() && rest.starts_with('_'));
            let (dots, name) = shortened.map_or(("", name.as_str()), |rest| ("...", rest));
            format!("{} {} {dots}{name}", ty.space, type_text(ty))
        };
        let size = (func.param_bytes > 0).then(|| counted(func.param_bytes, "byte"));
        text += &format!("\n{} {}\n", kind_name(func), visible(demangled.as_ref().unwrap_or(&func.name)));
        rows(&mut text, "symbol", demangled.is_some().then(|| func.name.clone()));
        rows(&mut text, "linkage", (func.linkage != Linkage::Internal).then(|| func.linkage.name().into()));
        rows(&mut text, "directives", func.directives.iter().map(ToString::to_string));
        rows(&mut text, "parameters", size.into_iter().chain(func.params.iter().map(formal)));
        rows(&mut text, "results", func.results.iter().map(formal));
        rows(&mut text, "memory", func.memory.iter().map(space_text));
        rows(&mut text, "registers", tally(&func.registers));
        rows(&mut text, "instructions", func.has_body.then(|| func.instruction_count().to_string()));
        rows(&mut text, "mix", tally(&func.instruction_mix));
    }
    text
}

/// A word of PTX as JSON has it: `.v2 .f32` is `v2.f32`.
fn bare(word: impl ToString) -> String {
    word.to_string().trim_start_matches('.').replace(' ', "")
}

fn spaces_json(spaces: &[SpaceUsage]) -> Value {
    let figures = |usage: &SpaceUsage| json!({ "count": usage.count, "bytes": usage.bytes, "unsized": usage.unsized_count });
    spaces.iter().map(|usage| (bare(usage.space), figures(usage))).collect()
}

fn module_json(Counted { number, line, stats }: &Counted) -> Value {
    json!({
        "module": number,
        "line": line,
        "version": stats.version.to_string(),
        "target": stats.arch.to_string(),
        "target_options": stats.target_options,
        "address_size": stats.address_bits,
        "instructions": stats.instruction_count(),
        "variables": spaces_json(&stats.variables),
        "functions": stats.funcs.iter().map(func_json).collect::<Value>(),
    })
}

fn func_json(func: &FuncStats) -> Value {
    let formal = |(name, ty): &(String, VarType)| {
        json!({
            "name": name,
            "space": bare(ty.space),
            "type": bare(ty.element),
            "dimensions": ty.dimensions,
            "align": ty.align_bytes,
            "bytes": ty.size_bytes(),
        })
    };
    json!({
        "name": func.name,
        "demangled": demangle(&func.name),
        "kind": kind_name(func),
        "linkage": if func.linkage == Linkage::Internal { "internal".into() } else { bare(func.linkage.name()) },
        "has_body": func.has_body,
        "directives": func.directives.iter().map(ToString::to_string).collect::<Value>(),
        "parameters": func.params.iter().map(formal).collect::<Value>(),
        "parameter_bytes": func.param_bytes,
        "results": func.results.iter().map(formal).collect::<Value>(),
        "memory": spaces_json(&func.memory),
        "registers": func.registers.iter().map(|&(ty, count)| (bare(ty), count)).collect::<Value>(),
        "instructions": func.instruction_count(),
        "instruction_mix": func.instruction_mix.iter().cloned().collect::<Value>(),
    })
}
