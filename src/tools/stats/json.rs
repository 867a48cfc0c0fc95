//! The report of `ptxt stats --json`.

use serde_json::{Value, json};

use super::{FuncStats, ModuleStats, SpaceUsage};
use crate::ir::{FuncDef, Var, VarDef, demangle};
use crate::isa::Linkage;
use crate::json::Format;
use crate::{Context, Source};

const FORMAT: Format = Format { name: "ptxt-stats", version: 1 };

impl ModuleStats {
    /// The `ptxt-stats` report on the modules of one file, which `docs/json.md` describes.
    pub fn to_json(modules: &[(Source, Self)]) -> String {
        let file = modules.first().map(|(source, _)| source.file_name());
        FORMAT.report([("file", file.into()), ("modules", modules.iter().map(module).collect())])
    }
}

/// A word of PTX as JSON has it: `.v2 .f32` is `v2.f32`.
fn bare(word: impl ToString) -> String {
    word.to_string().trim_start_matches('.').replace(' ', "")
}

fn spaces(usages: &[SpaceUsage]) -> Value {
    let figures = |usage: &SpaceUsage| json!({ "count": usage.count, "size_bytes": usage.bytes, "unsized_count": usage.unsized_count });
    usages.iter().map(|usage| (bare(usage.space), figures(usage))).collect()
}

fn module((source, stats): &(Source, ModuleStats)) -> Value {
    let (module, cx) = (&stats.declarations, stats.declarations.cx());
    json!({
        "module": source.number_in_dump(),
        "line": source.first_line(),
        "version": module.version().to_string(),
        "target": module.arch().to_string(),
        "target_options": module.target_options().map(|option| &cx[option]).collect::<Value>(),
        "address_size": module.address_bits(),
        "instruction_count": stats.instruction_count(),
        "variables": spaces(&stats.variables),
        "functions": stats.declared_funcs().map(|(def, func)| function(cx, def, func)).collect::<Value>(),
    })
}

fn function(cx: &Context, def: &FuncDef, func: &FuncStats) -> Value {
    let formal = |(_, VarDef { name, ty, .. }): (Var, &VarDef)| {
        json!({
            "name": &cx[*name],
            "space": bare(ty.space),
            "type": bare(ty.element),
            "dimensions": ty.dimensions,
            "align_bytes": ty.align_bytes,
            "size_bytes": ty.size_bytes(),
        })
    };
    json!({
        "name": func.name,
        "demangled_name": demangle(&func.name),
        "is_kernel": def.is_kernel(),
        "linkage": if def.linkage == Linkage::Internal { "internal".into() } else { bare(def.linkage.name()) },
        "has_body": func.has_body,
        "directives": def.directives.iter().map(ToString::to_string).collect::<Value>(),
        "params": def.params().map(formal).collect::<Value>(),
        "param_bytes": func.param_bytes,
        "results": def.results().map(formal).collect::<Value>(),
        "memory": spaces(&func.memory),
        "registers": func.registers.iter().map(|&(ty, count)| (bare(ty), count)).collect::<Value>(),
        "instruction_count": func.instruction_count(),
        "instruction_mix": func.instruction_mix.iter().cloned().collect::<Value>(),
    })
}
