//! Named passes, run in order. The pipeline prints nothing: observers are told what happens.

use std::str::FromStr;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::context::{AnalysisCache, ModuleFacts};
use super::pass::{Needs, Run, outside_quotes};
use super::{Pass, PassContext, structurize};
use crate::ir::{Changed, Func, FuncDef};
use crate::{Context, Diagnostic, Error, Module, parallel};

/// Is told what a [`Pipeline`] does, to time it or to keep each version of the module.
pub trait Observer {
    /// Called when a pass has run, before its result is verified.
    fn after_pass(&mut self, _pass: &Pass, _module: &Module, _changed: Changed, _elapsed: Duration) {}

    /// Called when the module has been verified.
    fn after_verify(&mut self, _elapsed: Duration) {}
}

/// Tells both.
impl<A: Observer, B: Observer> Observer for (&mut A, &mut B) {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, elapsed: Duration) {
        self.0.after_pass(pass, module, changed, elapsed);
        self.1.after_pass(pass, module, changed, elapsed);
    }

    fn after_verify(&mut self, elapsed: Duration) {
        self.0.after_verify(elapsed);
        self.1.after_verify(elapsed);
    }
}

/// Passes to run in order. It parses from built-in ones with commas between: `sccp,unroll-loops{limit=512},dce`.
///
/// A pass of yours is handed structured functions. Afterwards the pipeline verifies the module, and drops each `.uni`
/// that the pass may have made false.
///
/// ```
/// use ptxt::passes::Pipeline;
///
/// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/collatz.ptx")?;
/// "strip-debug,clean-up".parse::<Pipeline>()?.verify_each().run(&mut module)?;
/// assert!(!module.lift_to_ptx()?.contains(".loc"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub(super) passes: Vec<Pass>,
    verifies_each: bool,
}

impl Pipeline {
    /// A pipeline without passes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a last pass.
    #[must_use]
    pub fn then(mut self, pass: Pass) -> Self {
        self.passes.push(pass);
        self
    }

    /// Adds a first pass.
    pub(super) fn after(mut self, pass: Pass) -> Self {
        self.passes.insert(0, pass);
        self
    }

    /// Its passes, in order.
    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    /// Makes it also verify the module before the first pass, and after each built-in one.
    #[must_use]
    pub fn verify_each(mut self) -> Self {
        self.verifies_each = true;
        self
    }

    /// Runs the passes.
    ///
    /// # Errors
    /// That of a pass, or of the verifier with the name of the pass that broke the module.
    pub fn run(&self, module: &mut Module) -> Result<Changed, Error> {
        self.run_all(module, None)
    }

    /// Runs the passes, and tells `observer` of each. A pair of observers is one too.
    ///
    /// # Errors
    /// As [`Pipeline::run`].
    pub fn run_observed(&self, module: &mut Module, observer: &mut impl Observer) -> Result<Changed, Error> {
        self.run_all(module, Some(observer))
    }

    fn run_all(
        &self,
        module: &mut Module,
        mut observer: Option<&mut dyn Observer>,
    ) -> Result<Changed, Error> {
        if self.verifies_each || module.may_have_broken_promises() {
            let elapsed = verify(module, "before the first pass")?;
            observer.iter_mut().for_each(|observer| observer.after_verify(elapsed));
        }
        module.revalidate_promises();
        // Where nobody looks between them, passes take one function at a time, while it is in the processor's cache.
        let is_watched = observer.is_some() || self.verifies_each;
        let (mut all, mut caches) = (Changed::No, FxHashMap::default());
        for group in self.passes.chunk_by(|a, b| !is_watched && stays_in_func(a) && stays_in_func(b)) {
            let (pass, start) = (&group[0], Instant::now());
            let changed = match &pass.run {
                Run::OnFunc(_) => run_on_funcs(group, module, &mut caches)?,
                Run::OnModule(run) => {
                    // A pass of the user's may put another body in the place of one, whose revisions start again.
                    caches.retain(|_, _| pass.is_trusted);
                    caches.values_mut().for_each(AnalysisCache::drop_analyses);
                    if pass.needs != Needs::Nothing {
                        all |= module.for_each_body(structurize);
                    }
                    run(module, &pass.options)?
                }
            };
            let elapsed = start.elapsed();
            // Not only if it says that it changed something: a broken pass may be wrong about that too.
            let verified = (self.verifies_each || !pass.is_trusted)
                .then(|| verify(module, &format!("after `{}`", pass.name())))
                .transpose();
            match verified {
                Ok(_) if pass.is_trusted => module.restore_promises(),
                Ok(_) => module.revalidate_promises(),
                Err(_) => {}
            }
            observer.iter_mut().for_each(|observer| observer.after_pass(pass, module, changed, elapsed));
            if let (Some(elapsed), Some(observer)) = (verified?, &mut observer) {
                observer.after_verify(elapsed);
            }
            all |= changed;
        }
        Ok(all)
    }

    /// Whether neither a pass nor a verification needs the whole module at once.
    pub(crate) fn stays_in_func(&self) -> bool {
        !self.verifies_each && self.passes.iter().all(stays_in_func)
    }

    /// Runs a pipeline that [stays in a function](Self::stays_in_func) on one.
    pub(crate) fn run_on_func(
        &self,
        cx: &Context,
        module: ModuleFacts,
        def: &mut FuncDef,
    ) -> Result<Changed, Diagnostic> {
        run_on_func(&self.passes, cx, module, def, &mut AnalysisCache::default(), &mut Vec::new())
    }
}

fn stays_in_func(pass: &Pass) -> bool {
    pass.is_trusted && matches!(pass.run, Run::OnFunc(_))
}

fn run_on_funcs(
    passes: &[Pass],
    module: &mut Module,
    caches: &mut FxHashMap<Func, AnalysisCache>,
) -> Result<Changed, Error> {
    let (cx, facts) = (&*module.cx().clone(), ModuleFacts::of(module));
    let defined = module.defs_in_order().filter(|(_, def)| def.body().is_some());
    let results = parallel::map(
        defined.map(|(func, def)| (func, def, caches.remove(&func).unwrap_or_default())).collect(),
        |(_, def, _)| def.body().map_or(0, |body| body.nodes.len()),
        || (),
        |(), (func, def, mut cache)| {
            let mut warnings = Vec::new();
            let changed = run_on_func(passes, cx, facts, def, &mut cache, &mut warnings);
            // After a group, keeping the analyses of every function would cost more memory than it saves time.
            if passes.len() > 1 {
                cache.drop_analyses();
            }
            (func, changed, cache, warnings)
        },
    );
    results.into_iter().try_fold(Changed::No, |all, (func, changed, cache, warnings)| {
        warnings.into_iter().for_each(|told| module.report(told));
        caches.insert(func, cache);
        Ok(all | changed.map_err(|error| module.lines.locate(error))?)
    })
}

fn run_on_func(
    passes: &[Pass],
    cx: &Context,
    module: ModuleFacts,
    def: &mut FuncDef,
    cache: &mut AnalysisCache,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Changed, Diagnostic> {
    passes.iter().try_fold(Changed::No, |changed, pass| {
        let Run::OnFunc(run) = &pass.run else { unreachable!("these passes take one function at a time") };
        Ok(changed
            | pass.run_on_func(
                &**run,
                &mut PassContext { cx, module, def, options: &pass.options, cache, warnings },
            )?)
    })
}

/// Gives the time that it took.
fn verify(module: &Module, when: &str) -> Result<Duration, Error> {
    let start = Instant::now();
    module.verify().map_err(|error| module.lines.locate(error.diagnostics()[0].clone().prefixed(when)))?;
    Ok(start.elapsed())
}

impl FromIterator<Pass> for Pipeline {
    fn from_iter<I: IntoIterator<Item = Pass>>(passes: I) -> Self {
        Self { passes: passes.into_iter().collect(), verifies_each: false }
    }
}

impl Extend<Pass> for Pipeline {
    fn extend<I: IntoIterator<Item = Pass>>(&mut self, passes: I) {
        self.passes.extend(passes);
    }
}

impl IntoIterator for Pipeline {
    type Item = Pass;
    type IntoIter = std::vec::IntoIter<Pass>;

    fn into_iter(self) -> Self::IntoIter {
        self.passes.into_iter()
    }
}

impl FromStr for Pipeline {
    type Err = Diagnostic;

    fn from_str(names: &str) -> Result<Self, Diagnostic> {
        Self::parse_among(names, &Pass::built_in().collect::<Vec<_>>())
    }
}

impl Pipeline {
    /// Parses a pipeline whose passes are among `known`, which may hold yours besides the [built-in](Pass::built_in) ones.
    ///
    /// # Errors
    /// If it names another pass, or sets an option wrongly.
    pub fn parse_among(names: &str, known: &[Pass]) -> Result<Self, Diagnostic> {
        Self::split(names).map(|name| Pass::parse_among(name, known)).collect()
    }

    /// The text of each pass of a pipeline, with its options.
    pub(crate) fn split(names: &str) -> impl Iterator<Item = &str> {
        let mut is_in_braces = false;
        let is_separator = move |c| {
            is_in_braces = c == '{' || is_in_braces && c != '}';
            c == ',' && !is_in_braces
        };
        names.split(outside_quotes(is_separator)).map(str::trim).filter(|name| !name.is_empty())
    }
}
