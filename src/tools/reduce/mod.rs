//! Shrinks a module while a test keeps passing.
//!
//! Delta debugging on the IR: each kind of [edit](edits) is tried on all its sites at once, then on halves, quarters and so
//! on. Invariant: the test sees only text that lowers cleanly, is shorter than the best so far, and that it has not seen.

mod code;
mod edits;
mod program;
mod wrong_pass;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use rustc_hash::FxHashSet;

pub use program::TestProgram;
pub use wrong_pass::goes_wrong;

use crate::{Context, Diagnostic, DiagnosticKind, Error, Module, passes};
use edits::{Edit, Site};

/// What a test says of a candidate. A `bool` converts with `into()`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It still shows what is sought.
    Passes,
    /// It does not, for this reason, which may be empty.
    Fails(String),
}

impl From<bool> for Verdict {
    fn from(passes: bool) -> Self {
        if passes { Self::Passes } else { Self::Fails(String::new()) }
    }
}

/// How far a reduction has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reduction {
    /// The shortest PTX that has passed the test.
    pub text: String,
    /// How many lines that has.
    pub line_count: usize,
    /// How often the test has run.
    pub run_count: usize,
    /// Whether the last run is the one that `text` passed.
    pub is_new: bool,
}

/// Shrinks the PTX in `text` for as long as `test` passes, until no single edit gives a shorter text that does.
///
/// `observe` is called once the test has proved usable, and after each later run. It is the place to save the best text.
/// The same verdicts always lead to the same candidates.
///
/// ```
/// let text = std::fs::read_to_string("examples/kernels/saxpy.ptx")?;
/// let has_fma = |candidate: &str| Ok(candidate.contains("fma.rn").into());
/// let reduced = ptxt::tools::reduce(Default::default(), &text, has_fma, |_| Ok(()))?;
/// assert!(reduced.text.contains("fma.rn") && !reduced.text.contains("ld.global"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// Those of lowering `text`, of `test` and of `observe`. Also if the test cannot guide a reduction, because it fails on `text`
/// or on its round trip, or passes on an empty module.
pub fn reduce(
    cx: Arc<Context>,
    text: &str,
    mut test: impl FnMut(&str) -> Result<Verdict, Error>,
    mut observe: impl FnMut(&Reduction) -> Result<(), Error>,
) -> Result<Reduction, Error> {
    let mut module = Module::lower_from_ptx(cx, text)?;
    module.for_each_body(passes::structurize);
    let lifted = module.lift_to_ptx()?;
    let refuse = |message: &str, reason: &str, help: &str| {
        let message = if reason.is_empty() { message.to_owned() } else { format!("{message}: {reason}") };
        Err(Diagnostic::error(DiagnosticKind::Io, message).with_help(help).into())
    };
    if let Verdict::Fails(reason) = test(if crate::syntax::is_ir_text(text) { &lifted } else { text })? {
        let help = "it has to succeed for as long as the module shows what you seek";
        return refuse("the test fails on the input", &reason, help);
    }
    let empty = Module::new(module.cx.clone(), module.version, module.arch).lift_to_ptx()?;
    if test(&empty)? == Verdict::Passes {
        let help = "make it look at the file that it is given, and at why a tool fails";
        return refuse("the test passes on an empty module", "", help);
    }
    if let Verdict::Fails(reason) = test(&lifted)? {
        let help = "it may depend on comments or layout; try it on the output of `ptxt opt`";
        return refuse("the test fails on the input's round trip", &reason, help);
    }

    let best = Reduction { line_count: lifted.lines().count(), text: lifted, run_count: 3, is_new: true };
    observe(&best)?;
    let known_warnings = module.warnings().iter().map(|warning| warning.message().to_owned()).collect();
    let hasher = RandomState::new();
    let seen = [hasher.hash_one(&empty)].into_iter().collect();
    let (test, observe) = (&mut test, &mut observe);
    let mut search = Search { module, best, known_warnings, seen, hasher, test, observe };
    search.run()?;
    Ok(search.best)
}

struct Search<'a> {
    module: Module,
    best: Reduction,
    /// The warnings about the input, which are the only ones that a candidate may get.
    known_warnings: FxHashSet<String>,
    /// The hashes of the candidates so far.
    seen: FxHashSet<u64>,
    hasher: RandomState,
    test: &'a mut dyn FnMut(&str) -> Result<Verdict, Error>,
    observe: &'a mut dyn FnMut(&Reduction) -> Result<(), Error>,
}

impl Search<'_> {
    fn run(&mut self) -> Result<(), Error> {
        loop {
            let before = size(&self.best.text);
            // Tidying makes each step go further, but is of no use if what the test seeks is itself dead.
            let mut tidied = self.module.clone();
            edits::tidy(&mut tidied);
            if self.offer(tidied)? != Offer::Failed {
                self.descend(edits::tidy)?;
            }
            self.descend(|_| {})?;
            if size(&self.best.text) == before {
                return Ok(());
            }
        }
    }

    /// Whole symbols go first, since that is cheap. The other edits take turns, so that none works finely on what another
    /// can remove wholesale. `tidy` follows each edit.
    fn descend(&mut self, tidy: fn(&mut Module)) -> Result<(), Error> {
        for edits in [Edit::ON_SYMBOLS, Edit::IN_SYMBOLS] {
            let mut parts = 1;
            while edits.iter().try_fold(false, |can_split, &edit| {
                Ok::<_, Error>(self.try_parts(edit, parts, tidy)? | can_split)
            })? {
                parts *= 2;
            }
        }
        Ok(())
    }

    /// Tries an edit on each of so many parts of its sites, and says whether those could be smaller.
    fn try_parts(&mut self, edit: Edit, parts: usize, tidy: fn(&mut Module)) -> Result<bool, Error> {
        let sites = edit.sites(&self.module);
        let mut remaining: FxHashSet<Site> = sites.iter().copied().collect();
        // Last to first, so that readers go before what they read.
        for part in sites.rchunks(sites.len().div_ceil(parts).max(1)) {
            let part: FxHashSet<_> = part.iter().copied().filter(|site| remaining.contains(site)).collect();
            if part.is_empty() {
                continue;
            }
            let mut candidate = self.module.clone();
            edit.apply(&mut candidate, &part);
            tidy(&mut candidate);
            if self.offer(candidate)? == Offer::Taken {
                remaining = edit.sites(&self.module).into_iter().collect();
            }
        }
        Ok(sites.len() > parts)
    }

    fn offer(&mut self, candidate: Module) -> Result<Offer, Error> {
        // An edit may break a rule of the IR, such as by parting a `wgmma` from its wait.
        let Ok(text) = candidate.lift_to_ptx() else { return Ok(Offer::Skipped) };
        if size(&text) >= size(&self.best.text) {
            return Ok(Offer::Skipped);
        }
        if !self.seen.insert(self.hasher.hash_one(&text)) {
            return Ok(Offer::Failed);
        }
        let is_known = |warning: &Diagnostic| self.known_warnings.contains(warning.message());
        if !Module::lower_from_ptx(candidate.cx.clone(), &text)
            .is_ok_and(|read| read.warnings().iter().all(is_known))
        {
            return Ok(Offer::Failed);
        }
        self.best.is_new = (self.test)(&text)? == Verdict::Passes;
        self.best.run_count += 1;
        if self.best.is_new {
            (self.best.line_count, self.best.text, self.module) = (text.lines().count(), text, candidate);
        }
        (self.observe)(&self.best)?;
        Ok(if self.best.is_new { Offer::Taken } else { Offer::Failed })
    }
}

/// What became of a candidate.
#[derive(Copy, Clone, PartialEq, Eq)]
enum Offer {
    Taken,
    Failed,
    /// It would have been no progress.
    Skipped,
}

/// Every step lowers this, so the search ends.
fn size(text: &str) -> (usize, usize) {
    (text.lines().count(), text.len())
}
