//! `ptxt instrument`

use std::path::Path;
use std::sync::Arc;

use clap::ArgGroup;

use crate::cli::failure::{Failure, InSource};
use crate::cli::files::OutFile;
use crate::cli::flags::KernelChoice;
use crate::cli::flags::input::{self, Input};
use crate::cli::flags::output::{Output, parse_side_file};
use crate::cli::render::diagnostic;
use crate::ir::{Func, NamePattern};
use crate::passes::link;
use crate::tools::{Instrumentation, instrument};
use crate::{Diagnostic, DiagnosticKind, Module, Source};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("kinds").args(["blocks", "branches", "memory", "before"]).required(true).multiple(true)))]
#[command(after_help = "Examples:
  ptxt instrument collatz.ptx --blocks --branches --map sites.json -o counted.ptx
  ptxt instrument transpose.ptx --memory='*.shared' --capacity 4096 -o traced.ptx
  ptxt instrument saxpy.ptx --before st.global --call probe.ptx:on_store -o probed.ptx")]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Count the warps and threads that run each basic block, in `ptxt_block_counts`
    #[arg(long)]
    blocks: bool,
    /// Count which way each branch goes and how often it splits a warp, in `ptxt_branch_counts`
    #[arg(long)]
    branches: bool,
    /// Record the accesses of all instructions, or of those that match, in `ptxt_trace`
    #[arg(long, value_name = "PATTERN", num_args = 0..=1, require_equals = true, default_missing_value = "*")]
    memory: Option<String>,
    /// How many accesses the trace has room for, at 24 bytes each
    #[arg(long, value_name = "N", default_value_t = 1 << 20, requires = "memory")]
    capacity: u32,
    /// Call the probe before each instruction that matches, such as `ld.global` or `*.f64`
    #[arg(long, value_name = "PATTERN", requires = "call")]
    before: Option<String>,
    /// The probe: a function that takes (.b32 site, .b64 address, .b32 size), or only the first of those
    #[arg(long, value_name = "[FILE:]NAME", requires = "before")]
    call: Option<String>,
    /// Write each site's function, PTX line and source line to this file, as JSON
    #[arg(long, value_name = "FILE", value_parser = parse_side_file, value_hint = clap::ValueHint::AnyPath)]
    map: Option<OutFile>,
    #[command(flatten)]
    kernels: KernelChoice,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let source = args.input.read(&args.kernels.patterns)?;
    let mut module = input::lower(&Arc::default(), &source)?;
    let roots = module.funcs_matching(&args.kernels.patterns).in_source(&source)?;
    let mut wanted = Instrumentation::new().only(roots);
    if args.blocks {
        wanted = wanted.count_blocks();
    }
    if args.branches {
        wanted = wanted.count_branches();
    }
    if let Some(pattern) = &args.memory {
        wanted = wanted.trace_memory(pattern, args.capacity);
    }
    if let Some((pattern, call)) = args.before.as_ref().zip(args.call.as_ref()) {
        let probe;
        (module, probe) = with_probe(module, &source, call)?;
        wanted = wanted.call_before(pattern, probe);
    }

    let reported = module.warnings().len();
    let sites = instrument(&mut module, &wanted).in_source(&source)?;
    input::print_warnings(&source, &module, reported);
    let text = module.lift_to_ptx().in_source(&source)?;
    diagnostic::print_all(&source, module.lost_debug_info().as_slice());
    let map = args.map.as_ref().map(|file| (file, sites.to_json(&module, &source)));
    Ok(args.output.write_with(&text, map)?)
}

/// Finds the probe, and links its file into the module.
fn with_probe(module: Module, source: &Source, call: &str) -> Result<(Module, Func), Failure> {
    // The last colon that is not part of a demangled name's `::`.
    let colon = call.replace("::", "__").rfind(':');
    let Some((file, name)) = colon.map(|at| (&call[..at], &call[at + 1..])) else {
        let probe = find_one(&module, source, call)?;
        return Ok((module, probe));
    };
    let probe_source = input::read_spared(Path::new(file), "it holds the probe")?;
    let probe_module = input::lower(module.cx(), &probe_source)?;
    let probe = find_one(&probe_module, &probe_source, name)?;
    Ok((link::link([(module, source), (probe_module, &probe_source)], &[])?, probe))
}

fn find_one(module: &Module, source: &Source, name: &str) -> Result<Func, Failure> {
    let only = |funcs: Vec<Func>| match funcs[..] {
        [func] => Ok(func),
        _ => {
            Err(Diagnostic::error(DiagnosticKind::Name, format!("{} functions match `{name}`", funcs.len())))
        }
    };
    module.funcs_matching(&[NamePattern::new(name)]).and_then(only).in_source(source)
}
