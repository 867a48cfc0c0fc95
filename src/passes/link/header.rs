//! The one header under which the code of several modules means what it did.

use super::place;
use crate::ir::{Fitter, Op};
use crate::isa::Version;
use crate::{Diagnostic, DiagnosticKind, Module, Source};

/// Before these, the same text means something else: calls have no stack, and floats are flushed to zero.
const FIRST_RAISED_VERSION: Version = Version::new(3, 0);
const FIRST_RAISED_ARCH: u16 = 20;

type Input<'a> = (Module, &'a Source);

/// An empty module with the latest version of the inputs, and the one of their targets that can run them all.
///
/// There has to be an input.
pub(super) fn common_header(inputs: &[Input<'_>]) -> Result<Module, Diagnostic> {
    let widest =
        inputs.iter().reduce(|best, next| if best.0.arch.can_run(next.0.arch) { best } else { next });
    let widest = widest.expect("there is an input");
    let latest = inputs.iter().max_by_key(|(module, _)| module.version).expect("there is an input");
    for input in inputs {
        let differ = |other: &Input<'_>, describe: fn(&Module) -> String, help: &str| {
            let [first, second] = [input, other]
                .map(|(module, source)| format!("`{}` has {}", source.name(), describe(module)));
            Err(Diagnostic::error(DiagnosticKind::Version, format!("{first}, but {second}")).with_help(help))
        };
        let module = &input.0;
        let target = |module: &Module| format!("`.target {}`", module.arch);
        if address_bits(module) != address_bits(&widest.0) {
            let help = "a module without `.address_size` has 32-bit addresses";
            return differ(widest, |module| format!("{}-bit addresses", address_bits(module)), help);
        }
        if !widest.0.arch.can_run(module.arch) {
            return differ(
                widest,
                target,
                "neither has all the features of the other; compile them for one target",
            );
        }
        if module.arch.number() < FIRST_RAISED_ARCH && module.arch != widest.0.arch {
            return differ(
                widest,
                target,
                "code for a target before `sm_20` computes something else on a later one",
            );
        }
        if module.version < FIRST_RAISED_VERSION && module.version != latest.0.version {
            let help = "PTX before 3.0 links only with its own version";
            return differ(latest, |module| format!("`.version {}`", module.version), help);
        }
        if modes(module) != modes(&widest.0) {
            return differ(widest, modes, "a module has one mode for all its code");
        }
    }
    let mut header = Module::new(widest.0.cx.clone(), latest.0.version, widest.0.arch);
    header.address_bits = inputs.iter().find_map(|(module, _)| module.address_bits);
    header.targets.clone_from(&widest.0.targets);
    inputs.iter().try_for_each(|input| check_instructions(input, &header))?;
    Ok(header)
}

fn address_bits(module: &Module) -> u32 {
    module.address_bits.unwrap_or(32)
}

/// The options of `.target` that change what code means.
fn modes(module: &Module) -> String {
    let has = |option: &str| module.target_options().any(|own| &module.cx[own] == option);
    let textures = if has("texmode_independent") { "texmode_independent" } else { "texmode_unified" };
    format!("`{textures}{}`", if has("map_f64_to_f32") { ", map_f64_to_f32" } else { "" })
}

/// A later version or target also takes instructions away, such as `shfl` without `.sync`.
fn check_instructions((module, source): &Input<'_>, header: &Module) -> Result<(), Diagnostic> {
    if (module.version, module.arch) == (header.version, header.arch) {
        return Ok(());
    }
    let mut fitter = Fitter::default();
    for body in module.funcs().filter_map(|(_, def)| def.body()) {
        for node in body.nodes() {
            if let Op::Inst(inst) = node.op()
                && let Some(problem) = fitter.fit(header, body, node.handle(), inst)?.unavailable
            {
                let message = format!("{}: {}", place(source, node.span()), problem.message());
                let help = format!(
                    "the linked module needs `.version {}` and `.target {}`",
                    header.version, header.arch
                );
                return Err(Diagnostic::error(DiagnosticKind::Version, message).with_help(help));
            }
        }
    }
    Ok(())
}
