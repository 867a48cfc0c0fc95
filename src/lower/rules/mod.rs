//! Rules of ptxas about declarations, directives and addresses that the IR does not depend on.
//!
//! A module that breaks one still lowers and lifts, so each is an error for `check` and a warning otherwise.
//! `tests/cli_data/declarations.tsv` holds the verdicts of ptxas that they follow.

mod address;
mod function;
mod module;
mod variable;

pub(super) use address::{narrow_address, settle_address_width};
pub(super) use function::{
    check_alias, check_directives, check_function, check_prototype, check_redeclaration,
};
pub(super) use module::{check_header, check_pragma};
pub(super) use variable::{Place, check_initializer, check_variable};

use crate::isa::{Feature, Requirement};
use crate::{Diagnostic, DiagnosticKind, Module};

/// The first rule that is broken. Whoever knows the statement adds the place.
type Verdict = Result<(), Diagnostic>;

fn forbid(is_broken: bool, message: impl FnOnce() -> String) -> Verdict {
    if is_broken { Err(Diagnostic::error(DiagnosticKind::Type, message())) } else { Ok(()) }
}

fn require(module: &Module, is_used: bool, feature: &str, needed: Requirement) -> Verdict {
    if is_used { needed.check(|| format!("`{feature}`"), module.version, module.arch) } else { Ok(()) }
}

pub(super) fn check_features(module: &Module, features: impl IntoIterator<Item = Feature>) -> Verdict {
    features.into_iter().try_for_each(|feature| feature.availability(module.version, module.arch))
}

/// ptxas reads `[0]` as `[]`.
fn is_unsized(dimensions: &[Option<u64>]) -> bool {
    matches!(dimensions.first(), Some(None | Some(0)))
}
