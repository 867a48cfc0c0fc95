//! Whether a module can have another `.version` and `.target`, which linking and retargeting both ask.

mod needs;

pub(super) use needs::Needs;

use crate::Module;
use crate::eval::Dialect;
use crate::isa::{Arch, Version};

const FIRST_WITH_STACK: Version = Version::new(3, 0);
const FIRST_WITH_INDEPENDENT_THREADS: u16 = 70;

/// How the same text comes to mean something else under another header.
#[derive(Copy, Clone, PartialEq)]
pub(super) enum MeaningChange {
    /// The target changes, and one of the two flushes floats to zero unasked.
    Floats,
    /// The version changes, and in one of the two calls need have no stack.
    Calls,
    /// Before `sm_70` the lanes of a warp run in step, and ptxas keeps that for such code on any GPU. Much code does not
    /// care, but only its author knows.
    Scheduling,
}

impl MeaningChange {
    /// The gravest, if `module` gets this header.
    pub fn of(module: &Module, version: Version, arch: Arch) -> Option<Self> {
        let dialects = [Dialect::of(module.arch, module.version), Dialect::of(arch, version)];
        if arch != module.arch && dialects != [Dialect::Current; 2] {
            Some(Self::Floats)
        } else if version != module.version && version.min(module.version) < FIRST_WITH_STACK {
            Some(Self::Calls)
        } else {
            let has_code = || module.funcs().any(|(_, def)| def.body().is_some());
            (is_in_step(arch) != is_in_step(module.arch) && has_code()).then_some(Self::Scheduling)
        }
    }

    /// Why that matters to code that was written for `old`.
    pub fn reason(self, old: Arch) -> &'static str {
        match self {
            Self::Floats => "code for a target before `sm_20` computes something else on a later one",
            Self::Calls => "each version of PTX before 3.0 has its own rules for calls and floats",
            Self::Scheduling if is_in_step(old) => {
                "code for a target before `sm_70` may rely on a warp's lanes running in step, which later ones do not \
                 promise"
            }
            Self::Scheduling => {
                "code for `sm_70` or later may rely on each lane of a warp making progress on its own, which earlier \
                 targets do not promise"
            }
        }
    }
}

fn is_in_step(arch: Arch) -> bool {
    arch.number() < FIRST_WITH_INDEPENDENT_THREADS
}
