//! The one header under which the code of several modules means what it did.

use itertools::{Itertools, iproduct};

use super::spelled_out;
use crate::ir::Item;
use crate::isa::{Arch, Pragma, Version};
use crate::passes::header::{MeaningChange, Needs};
use crate::{Diagnostic, DiagnosticKind, Module, Source};

type Input<'a> = (Module, &'a Source);
/// Says what a module has in one respect.
type Describe = fn(&Module) -> String;

/// An empty module with the latest version of the inputs, and `target` or else the least target that can run them all.
///
/// There has to be an input.
pub(super) fn common_header(inputs: &[Input<'_>], target: Option<Arch>) -> Result<Module, Diagnostic> {
    let first = &inputs[0];
    let everywhere = "that holds for all the code of a module";
    let shared: [(Describe, _); 3] = [
        (addresses, "a module without `.address_size` has 32-bit addresses"),
        (modes, everywhere),
        (unknown_pragmas, everywhere),
    ];
    for (input, (describe, help)) in iproduct!(inputs, shared) {
        if describe(&input.0) != describe(&first.0) {
            return Err(differ([input, first], describe, help));
        }
    }
    let arch = target.map_or_else(|| common_arch(inputs), |arch| check_asked_arch(inputs, arch))?;
    let model = inputs.iter().find(|(module, _)| module.arch == arch);
    let latest = inputs.iter().max_by_key(|(module, _)| module.version).unwrap_or(first);
    let version = arch.since().filter(|_| model.is_none()).into_iter().fold(latest.0.version, Version::max);
    let newest = inputs.iter().max_by_key(|(module, _)| module.arch.number()).unwrap_or(first);

    let mut header = Module::new(first.0.cx.clone(), version, arch);
    header.address_bits = inputs.iter().find_map(|(module, _)| module.address_bits);
    header.targets.clone_from(&model.unwrap_or(first).0.targets);
    if model.is_none() {
        header.set_arch(arch);
    }
    for input in inputs {
        let module = &input.0;
        let refuse = |other: &Input<'_>, describe: Describe, help: &str| {
            if describe(&other.0) == describe(&header) {
                return Err(differ([input, other], describe, help));
            }
            Err(refusal(input, describe, &format!("the linked module needs {}", describe(&header)), help))
        };
        match MeaningChange::of(module, version, arch) {
            Some(change @ MeaningChange::Floats) => {
                return refuse(newest, target_of, change.reason(module.arch));
            }
            Some(MeaningChange::Calls) => {
                let help = "PTX before 3.0 links only with its own version";
                return refuse(latest, |module| format!("`.version {}`", module.version), help);
            }
            Some(change @ MeaningChange::Scheduling) if target.is_none() => {
                check_constructs(input, &header)?;
                let help = format!(
                    "{}; compile both for one target, or if it does not rely on that, ask for the raise with \
                     `ptxt link --target {arch}`",
                    change.reason(module.arch)
                );
                return Err(differ([input, newest], target_of, &help));
            }
            _ => check_constructs(input, &header)?,
        }
    }
    Ok(header)
}

fn common_arch(inputs: &[Input<'_>]) -> Result<Arch, Diagnostic> {
    let mut arch = inputs[0].0.arch;
    for (index, input) in inputs.iter().enumerate() {
        let Some(joined) = arch.join(input.0.arch) else {
            let rival = inputs[..index].iter().find(|other| other.0.arch.join(input.0.arch).is_none());
            let help = "no GPU has the features of both; compile them for one target";
            return Err(differ([rival.unwrap_or(&inputs[0]), input], target_of, help));
        };
        arch = joined;
    }
    Ok(arch)
}

fn check_asked_arch(inputs: &[Input<'_>], arch: Arch) -> Result<Arch, Diagnostic> {
    if arch.since().is_none() && inputs.iter().all(|(module, _)| module.arch != arch) {
        return Err(Diagnostic::error(DiagnosticKind::Version, format!("unknown target `{arch}`")));
    }
    let Some(input) = inputs.iter().find(|(module, _)| !arch.can_run(module.arch)) else { return Ok(arch) };
    let help = "ask for a target that has the features of every input";
    Err(refusal(input, target_of, &format!("`{arch}` cannot run that"), help))
}

fn differ([input, (other, source)]: [&Input<'_>; 2], describe: Describe, help: &str) -> Diagnostic {
    refusal(input, describe, &format!("`{}` has {}", source.name(), describe(other)), help)
}

fn refusal((module, source): &Input<'_>, describe: Describe, but: &str, help: &str) -> Diagnostic {
    let message = format!("`{}` has {}, but {but}", source.name(), describe(module));
    Diagnostic::error(DiagnosticKind::Version, message).with_help(help)
}

fn target_of(module: &Module) -> String {
    format!("`.target {}`", module.arch)
}

fn addresses(module: &Module) -> String {
    format!("{}-bit addresses", module.address_bits.unwrap_or(32))
}

/// The options of `.target` that change what code means.
fn modes(module: &Module) -> String {
    let has = |option: &str| module.has_target_option(option);
    let textures = if has("texmode_independent") { "texmode_independent" } else { "texmode_unified" };
    format!("`{textures}{}`", if has("map_f64_to_f32") { ", map_f64_to_f32" } else { "" })
}

/// Nothing says what these would do to the code of another module.
fn unknown_pragmas(module: &Module) -> String {
    let unknown = module.items.iter().filter_map(|item| match *item {
        Item::Pragma(text) if Pragma::from_text(&module.cx[text]) != Pragma::NoUnroll => {
            Some(format!("`.pragma \"{}\"`", &module.cx[text]))
        }
        _ => None,
    });
    let unknown = unknown.sorted().dedup().join(" and ");
    if unknown.is_empty() { "no unknown pragma".into() } else { unknown }
}

/// A later version or target also takes instructions away, such as `shfl` without `.sync`.
fn check_constructs((module, source): &Input<'_>, header: &Module) -> Result<(), Diagnostic> {
    let (version, arch) = (header.version, header.arch);
    if (module.version, module.arch) == (version, arch) {
        return Ok(());
    }
    let Some(problem) = Needs::of(module)?.unmet(version, arch).into_iter().next() else { return Ok(()) };
    let help = format!("the linked module needs `.version {version}` and `.target {arch}`");
    Err(spelled_out(source, &problem).with_help(help))
}
