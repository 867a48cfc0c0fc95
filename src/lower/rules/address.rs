//! How narrow a global or generic address may be.
//!
//! ptxas infers the width of a module's addresses from their uses, whatever `.address_size` says. It refuses a module that
//! comes out as 32-bit, and only warns if an address is narrower still.

use crate::isa::{Mismatch, NarrowAddress, Place};
use crate::{Diagnostic, DiagnosticKind, Severity};

const REFUSED: &str = "ptxas no longer takes 32-bit addresses for global or generic memory; use 64 bits";
const TRUNCATED: &str = "global and generic addresses have 64 bits";

/// The finding about one use. `tolerable_severity` is that of what ptxas refuses.
pub(in crate::lower) fn narrow_address(
    spelling: &str,
    found: NarrowAddress,
    tolerable_severity: Severity,
) -> Mismatch {
    let (severity, help) =
        if found.bits == 32 { (tolerable_severity, REFUSED) } else { (Severity::Warning, TRUNCATED) };
    let message = format!("`{spelling}` has an address of only {} bits", found.bits);
    let diagnostic = Diagnostic::error(DiagnosticKind::Type, message).with_help(help).with_severity(severity);
    Mismatch { diagnostic, label: "expected 64 bits".into(), place: Place::Leaf(found.leaf) }
}

/// Given all findings about a module, makes those about 32-bit addresses warnings if it does not come out as 32-bit.
pub(in crate::lower) fn settle_address_width(findings: &mut [Diagnostic]) {
    if findings.iter().any(|found| found.help() == Some(TRUNCATED)) {
        for found in findings.iter_mut().filter(|found| found.help() == Some(REFUSED)) {
            *found = found.clone().with_severity(Severity::Warning);
        }
    }
}
