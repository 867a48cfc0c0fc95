//! Bounds what a module stands for without spelling it out, so that its IR stays linear in its text.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Diagnostic, DiagnosticKind, limits};

/// Shared by all bodies. Which of them runs out depends on the threads, so the error points at none.
pub(super) struct Budget {
    spent: AtomicUsize,
    limit: usize,
}

impl Budget {
    pub fn for_text(text: &str) -> Self {
        Self { spent: AtomicUsize::new(0), limit: limits::MAX_IMPLIED_NAMES + text.len() / 8 }
    }

    /// Counts `count` more implied names. Once this has failed it always does.
    pub fn spend(&self, count: usize) -> Result<(), Diagnostic> {
        if self.spent.fetch_add(count, Ordering::Relaxed) + count <= self.limit {
            return Ok(());
        }
        let message = format!("the module implies more than {} names that it does not spell out", self.limit);
        Err(Diagnostic::error(DiagnosticKind::Limit, message).with_help(
            "these count: `name<n>` other than registers, a list of targets at each use, \
             `.reg` results at each `ret`, and registers in flight at each wait",
        ))
    }
}
