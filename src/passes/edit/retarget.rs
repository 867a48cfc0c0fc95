//! Gives a module another `.version` or `.target`, if its code allows that.

use std::iter::once;

use crate::ir::Changed;
use crate::isa::{Arch, Version};
use crate::passes::header::{MeaningChange, Needs};
use crate::{Diagnostic, DiagnosticKind, Error, Module};

/// `ptxas -c` takes nothing older, and the text does not say whether it is compiled separately.
const FIRST_RELOCATABLE: Version = Version::new(3, 1);

/// Before this, ptxas makes no table of lines from `.loc` unless it is asked to.
const FIRST_WITH_LINES: Version = Version::new(4, 0);

/// Which version or target [`retarget`] is to give a module.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wanted<T> {
    /// The one that it has. A version is still raised as far as a named target needs.
    Same,
    /// The least under which its code is allowed and means the same.
    Least,
    /// This one.
    Exactly(T),
}

/// Changes the header of a module, and nothing else. Where both are to be least, the target goes first.
///
/// Only a named target crosses `sm_70`, where warps come to be scheduled differently, and that gives a
/// [warning](Module::warnings).
///
/// # Errors
/// One for each instruction, special register, directive or other construct in the way, at its first use. Also if there
/// is no such header, or if it changes what floats or calls mean, as below `sm_20` and PTX 3.0.
pub fn retarget(module: &mut Module, version: Wanted<Version>, arch: Wanted<Arch>) -> Result<Changed, Error> {
    check_exist(module, version, arch)?;
    let arches = match arch {
        Wanted::Same => vec![module.arch],
        Wanted::Least => module.arch.alternatives(),
        Wanted::Exactly(arch) => vec![arch],
    };
    let versions: Vec<_> = match version {
        Wanted::Exactly(version) => vec![version],
        Wanted::Same if arch == Wanted::Least => vec![module.version],
        Wanted::Same => {
            once(module.version).chain(Version::all().filter(|&it| it > module.version)).collect()
        }
        Wanted::Least => {
            let has_lines = module.files().next().is_some();
            let floor = module.version.min(if has_lines { FIRST_WITH_LINES } else { FIRST_RELOCATABLE });
            Version::all().filter(|&it| it >= floor).chain([module.version]).collect()
        }
    };
    let may_reschedule = matches!(arch, Wanted::Exactly(_));
    let needs = Needs::of(module).map_err(|error| module.lines.locate(error))?;
    let mut headers = itertools::iproduct!(arches, versions.iter().copied());
    let Some((arch, version)) = headers.find(|&(arch, version)| {
        check_header(module, version, arch, may_reschedule).is_ok() && needs.are_met(version, arch)
    }) else {
        // What is wrong is told of the header that is nearest to the present one.
        let arch = if let Wanted::Exactly(arch) = arch { arch } else { module.arch };
        let version = match version {
            Wanted::Exactly(version) => version,
            _ => {
                let nearest = module.version.max(first_version(module, arch));
                versions.into_iter().find(|&it| it >= nearest).unwrap_or(module.version)
            }
        };
        let mut errors = needs.unmet(version, arch);
        errors.extend(check_header(module, version, arch, may_reschedule).err());
        return Err(module.lines.locate_all(errors));
    };

    if let Some(change) = MeaningChange::of(module, version, arch) {
        let message = format!("warps are scheduled differently for `{arch}` than for `{}`", module.arch);
        module.warn(
            Diagnostic::warning(DiagnosticKind::Version, message).with_help(change.reason(module.arch)),
        );
    }
    let changed = (version, arch) != (module.version, module.arch);
    module.set_version(version);
    if arch != module.arch {
        module.set_arch(arch);
    }
    Ok(changed.into())
}

/// A module may keep a version or a target that is newer than ptxt.
fn check_exist(module: &Module, version: Wanted<Version>, arch: Wanted<Arch>) -> Result<(), Diagnostic> {
    match (version, arch) {
        (Wanted::Exactly(version), _) if version != module.version && !version.exists() => {
            Err(refusal(format!("ptxt knows no PTX version {version}"))
                .with_help(format!("the newest is {}", Version::NEWEST)))
        }
        (_, Wanted::Exactly(arch)) if arch != module.arch && arch.since().is_none() => {
            Err(refusal(format!("unknown target `{arch}`")))
        }
        _ => Ok(()),
    }
}

/// The first version that has the new `.target`. One that stays may name several architectures.
fn first_version(module: &Module, arch: Arch) -> Version {
    let written = module.targets.iter().flatten().filter_map(|&entry| Arch::from_name(&module.cx[entry]));
    let named = once(arch).chain(written.filter(|_| arch == module.arch));
    named.map(|arch| arch.since().unwrap_or(module.version)).max().expect("there is one")
}

/// What rules a header out, whatever the module holds.
fn check_header(
    module: &Module,
    version: Version,
    arch: Arch,
    may_reschedule: bool,
) -> Result<(), Diagnostic> {
    match MeaningChange::of(module, version, arch) {
        Some(MeaningChange::Scheduling) if may_reschedule => {}
        Some(change) => {
            let message =
                format!("the code would mean something else with `.version {version}` and `.target {arch}`");
            return Err(refusal(message).with_help(change.reason(module.arch)));
        }
        None => {}
    }
    let first = first_version(module, arch);
    if version < first {
        let help = format!("it needs `.version {first}` or later; ask for an earlier target too");
        return Err(refusal(format!("the target `{arch}` does not exist in PTX {version}")).with_help(help));
    }
    Ok(())
}

fn refusal(message: String) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Version, message)
}
