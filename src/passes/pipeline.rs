//! Named passes, run in order. The pipeline prints nothing: observers are told what happens.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::structurize;
use crate::ir::{Changed, FuncBody, FuncDef};
use crate::{Context, Diagnostic, DiagnosticKind, Error, Module};

type OnModule = dyn Fn(&mut Module) -> Result<Changed, Error> + Send + Sync;
type OnBody = dyn Fn(&Context, &mut FuncBody) -> Changed + Send + Sync;

#[derive(Clone)]
enum Run {
    OnModule(Arc<OnModule>),
    OnBodies(Arc<OnBody>),
}

/// A transform with a name. A [built-in](Pass::built_in) one parses from its name: `"remove-dead-code".parse()`.
#[derive(Clone)]
pub struct Pass {
    name: String,
    help: String,
    run: Run,
    needs_structure: bool,
    is_trusted: bool,
}

impl Pass {
    fn new(name: &str, run: Run) -> Self {
        Self { name: name.to_owned(), help: String::new(), run, needs_structure: true, is_trusted: false }
    }

    /// A pass over the whole module.
    pub fn on_module(
        name: &str,
        run: impl Fn(&mut Module) -> Result<Changed, Error> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, Run::OnModule(Arc::new(run)))
    }

    /// As [`Pass::on_bodies`], for a pass that needs a function's parameters or directives, or that can fail.
    pub fn on_funcs(
        name: &str,
        run: impl Fn(&Context, &mut FuncDef) -> Result<Changed, Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self::on_module(name, move |module| Ok(module.for_each_func(&run)?))
    }

    /// A pass over each function, which [`Module::for_each_body`] may run on several at once.
    pub fn on_bodies(
        name: &str,
        run: impl Fn(&Context, &mut FuncBody) -> Changed + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, Run::OnBodies(Arc::new(run)))
    }

    /// Makes it take functions in the form that they have, which is a graph of blocks until something structurizes them.
    #[must_use]
    pub fn on_blocks(self) -> Self {
        Self { needs_structure: false, ..self }
    }

    /// Marks one of ptxt's own: it takes either form, leaves valid IR, and keeps what each thread computes.
    pub(super) fn trusted(self) -> Self {
        Self { is_trusted: true, ..self.on_blocks() }
    }

    /// Gives it a line that says what it does.
    #[must_use]
    pub fn with_help(mut self, help: &str) -> Self {
        help.clone_into(&mut self.help);
        self
    }

    /// The line that says what it does; empty if it was given none.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Finds a built-in pass by its name.
impl FromStr for Pass {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        Self::built_in().find(|pass| pass.name == name).ok_or_else(|| {
            let names: Vec<_> = Self::built_in().map(|pass| pass.name).collect();
            Diagnostic::error(DiagnosticKind::Name, format!("there is no pass `{name}`"))
                .with_help(format!("the passes are {}", names.join(", ")))
                .suggest(name, &names)
        })
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pass").field(&self.name).finish()
    }
}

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

struct Unobserved;

impl Observer for Unobserved {}

/// Passes to run in order. It parses from the names of built-in ones, with commas between.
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
    passes: Vec<Pass>,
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
        self.run_observed(module, &mut Unobserved)
    }

    /// Runs the passes, and tells `observer` of each. A pair of observers is one too.
    ///
    /// # Errors
    /// As [`Pipeline::run`].
    pub fn run_observed(&self, module: &mut Module, observer: &mut impl Observer) -> Result<Changed, Error> {
        if self.verifies_each || module.may_have_broken_promises() {
            observer.after_verify(verify(module, "before the first pass")?);
        }
        module.revalidate_promises();
        let mut all = Changed::No;
        for pass in &self.passes {
            let start = Instant::now();
            if pass.needs_structure {
                all |= module.for_each_body(structurize);
            }
            let changed = match &pass.run {
                Run::OnModule(run) => run(module)?,
                Run::OnBodies(run) => module.for_each_body(&**run),
            };
            let elapsed = start.elapsed();
            // Not only if it says that it changed something: a broken pass may be wrong about that too.
            let verified = (self.verifies_each || !pass.is_trusted)
                .then(|| verify(module, &format!("after `{}`", pass.name)))
                .transpose();
            match verified {
                Ok(_) if pass.is_trusted => module.restore_promises(),
                Ok(_) => module.revalidate_promises(),
                Err(_) => {}
            }
            observer.after_pass(pass, module, changed, elapsed);
            verified?.into_iter().for_each(|elapsed| observer.after_verify(elapsed));
            all |= changed;
        }
        Ok(all)
    }

    /// The passes, if none of them and no verification needs the whole module at once.
    pub(crate) fn body_passes(&self) -> Option<Vec<&OnBody>> {
        let on_body = self.passes.iter().map(|pass| match &pass.run {
            Run::OnBodies(run) if pass.is_trusted => Some(&**run),
            _ => None,
        });
        on_body.collect::<Option<_>>().filter(|_| !self.verifies_each)
    }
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
        names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::parse::<Pass>).collect()
    }
}
