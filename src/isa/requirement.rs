//! The least `.version` and `.target` that something needs.

use super::{Arch, Version};
use crate::{Diagnostic, DiagnosticKind};

const HEADER_HAS: &str = "this module has";

/// A least version, and the targets that qualify.
#[derive(Copy, Clone, Debug)]
pub(crate) struct Requirement {
    pub version: Version,
    sm: u16,
    /// If not empty, a target must include one of these `a` or `f` targets.
    specific: &'static [Arch],
}

/// PTX `major.minor` or later, on any target.
pub(crate) const fn ptx(major: u16, minor: u16) -> Requirement {
    Requirement { version: Version::new(major, minor), sm: 0, specific: &[] }
}

impl Requirement {
    pub const NONE: Self = ptx(1, 0);

    /// On `sm_<number>` or later.
    pub const fn sm(self, number: u16) -> Self {
        Self { sm: number, ..self }
    }

    /// Only on these architecture- or family-specific targets.
    pub const fn on(self, specific: &'static [Arch]) -> Self {
        Self { specific, ..self }
    }

    pub fn allows(self, arch: Arch) -> bool {
        arch.number() >= self.sm
            && (self.specific.is_empty() || self.specific.iter().any(|&other| arch.includes(other)))
    }

    pub fn is_met(self, version: Version, arch: Arch) -> bool {
        let version = if version == Version::PREVIEW_OF_6 { Version::new(6, 0) } else { version };
        version >= self.version && self.allows(arch)
    }

    /// The error for `subject`, such as "`redux.sync`", if the module's version or target falls short.
    pub fn check(self, subject: impl Fn() -> String, version: Version, arch: Arch) -> Result<(), Diagnostic> {
        if self.is_met(version, arch) {
            return Ok(());
        }
        let (needed, found) = if self.allows(arch) {
            (format!("`.version {}` or later", self.version), format!(".version {version}"))
        } else if self.specific.is_empty() {
            (format!("`.target sm_{}` or later", self.sm), format!(".target {arch}"))
        } else {
            let targets = super::mismatch::either(self.specific.iter().map(Arch::to_string));
            (format!("`.target` {targets}"), format!(".target {arch}"))
        };
        let mut help = format!("{HEADER_HAS} `{found}`");
        if !self.allows(arch) && version < self.version {
            help += &format!("; it also needs `.version {}` or later", self.version);
        }
        Err(Diagnostic::error(DiagnosticKind::Version, format!("{} needs {needed}", subject()))
            .with_help(help))
    }

    /// Rewords an error of [`Requirement::check`] about a header that the module does not have yet.
    pub fn for_proposed_header(error: Diagnostic) -> Diagnostic {
        let Some(rest) = error.help().and_then(|help| help.strip_prefix(HEADER_HAS)) else { return error };
        let help = format!("the new header has{rest}");
        error.with_help(help)
    }
}
