//! Differential testing of kernels on launches that are made up.
//!
//! The launches come from the original alone, and are plain [`Launch`]es, so a difference can be replayed. One is used
//! only if the original has a single right outcome for it.
//!
//! `search` tries recipes. In the run of each, `inputs` makes up memory as it is read, by the `roles` that the code gives
//! it, while `coverage` watches. A launch that is worth keeping is then run under the sanitizer, and in another order.

mod coverage;
mod inputs;
mod kernel;
mod recipe;
mod roles;
mod search;

use std::fmt;
use std::time::Duration;

use rustc_hash::FxHashMap;

use self::kernel::Kernel;
use self::search::Suite;
use crate::analysis::CallGraph;
use crate::interpret::{Difference, RunError};
use crate::ir::{Changed, Func, NamePattern};
use crate::launch::{Assumption, Launch, mistake};
use crate::passes::{Observer, Pass, Pipeline};
use crate::{Diagnostic, Error, Module, parallel};

/// Tests changes to a module by running its kernels, on launches that it makes up. It keeps those for the next test.
///
/// ```
/// use ptxt::tools::{AutoTest, TestResult};
/// use ptxt::{Module, passes::Pipeline};
///
/// let text = std::fs::read_to_string("examples/kernels/saxpy.ptx")?;
/// let right = Module::lower_from_ptx(Default::default(), &text)?;
/// let wrong = Module::lower_from_ptx(Default::default(), &text.replace("setp.ge", "setp.gt"))?;
///
/// let mut test = AutoTest::new(&right);
/// assert!(matches!(test.compare(&wrong)?[0].result, TestResult::Different { .. }));
/// assert!(matches!(test.after_each(&Pipeline::optimizing())?[0].result, TestResult::Same));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct AutoTest<'a> {
    original: &'a Module,
    patterns: Vec<NamePattern>,
    seed: u64,
    /// The launches of each kernel, with what they had to assume.
    suites: FxHashMap<Func, (Vec<Assumption>, Suite)>,
}

/// What an [`AutoTest`] found for one kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelReport {
    /// Its name.
    pub name: String,
    /// Whether its results changed.
    pub result: TestResult,
    /// How many launches were compared.
    pub launch_count: usize,
    /// How many instructions it and the functions that it can reach have, without branches and returns.
    pub instruction_count: usize,
    /// How many of them ran, in launches that came to their end.
    pub reached_count: usize,
    /// Whether the interpreter models them all.
    pub is_modelled: bool,
}

/// Whether a change has changed the results of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TestResult {
    /// Not in any launch.
    Same,
    /// It has, or the changed kernel faults, or has a race that the original has not.
    #[non_exhaustive]
    Different {
        /// A launch of the original that shows it.
        launch: Box<Launch>,
        /// The first difference in that launch.
        difference: Difference,
        /// Whether that shows only under the sanitizer, or under another schedule than a plain run has.
        is_racy: bool,
        /// The first pass after which there was one, from [`AutoTest::after_each`].
        pass: Option<String>,
    },
    /// No difference was found, but the original's results hang on a race, a clock or an address, as the text says.
    Racy(String),
    /// No launch of the original came to its end, or none can be [adapted](Launch::adapted) to the changed kernel.
    NotRun(RunError),
}

impl<'a> AutoTest<'a> {
    /// A test of all the kernels of `original`, with the seed 0.
    pub fn new(original: &'a Module) -> Self {
        Self { original, patterns: Vec::new(), seed: 0, suites: FxHashMap::default() }
    }

    /// Tests only the kernels that match one of `patterns`, if there are any.
    #[must_use]
    pub fn with_kernels(self, patterns: &[NamePattern]) -> Self {
        Self { patterns: patterns.to_vec(), ..self }
    }

    /// Makes up other launches.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, suites: FxHashMap::default(), ..self }
    }

    /// Holds each kernel against the one of the same name in `changed`, on launches that meet what either was specialised for.
    ///
    /// # Errors
    /// If a module is not valid, or a pattern matches no kernel.
    pub fn compare(&mut self, changed: &Module) -> Result<Vec<KernelReport>, Error> {
        let (original, seed) = (self.original, self.seed);
        changed.verify()?;
        let kernels = original.kernels_matching(&self.patterns)?;
        let assumed = kernels.iter().map(|&kernel| (kernel, assumptions(original, kernel, changed)));
        let missing: Vec<_> = assumed
            .filter(|(kernel, assumed)| self.suites.get(kernel).is_none_or(|known| known.0 != *assumed))
            .collect();
        if !missing.is_empty() {
            original.verify()?;
            let calls = CallGraph::of(original);
            self.suites.extend(parallel::map(
                missing,
                |_| WEIGHT,
                || (),
                |(), (kernel, assumed)| {
                    let suite = search::search(&Kernel::new(original, &calls, kernel, &assumed), seed);
                    (kernel, (assumed, suite))
                },
            ));
        }
        let report = |(): &mut (), kernel| {
            report(&original.cx()[original.name(kernel)], &self.suites[&kernel].1, original, changed)
        };
        Ok(parallel::map(kernels, |_| WEIGHT, || (), report))
    }

    /// Those that it has made up so far, in the order of their kernels.
    pub(super) fn launches(&self) -> impl Iterator<Item = &Launch> {
        let suites = self.original.funcs().filter_map(|(func, _)| self.suites.get(&func));
        suites.flat_map(|(_, suite)| &suite.cases).map(|(launch, _)| launch)
    }

    /// Runs `pipeline` on a copy of the module, and [compares](Self::compare) after each pass. A kernel that differs is
    /// reported as it was after the first pass that changed its results.
    ///
    /// # Errors
    /// As [`Self::compare`], or if a pass fails.
    pub fn after_each(&mut self, pipeline: &Pipeline) -> Result<Vec<KernelReport>, Error> {
        let mut each = AfterEach { test: self, reports: None };
        pipeline.run_observed(&mut each.test.original.clone(), &mut each)?;
        each.reports.unwrap_or_else(|| self.compare(self.original))
    }
}

/// Any two kernels are worth two threads.
const WEIGHT: usize = 1 << 16;

/// What a kernel was specialised for, in either module.
fn assumptions(original: &Module, kernel: Func, changed: &Module) -> Vec<Assumption> {
    let other = changed.find(&original.cx()[original.name(kernel)]).and_then(|symbol| symbol.as_func());
    let lines = other
        .map(|other| changed.func(other))
        .into_iter()
        .chain([original.func(kernel)])
        .flat_map(|def| &def.assumptions);
    lines.filter_map(|line| Assumption::parse(line)).collect()
}

/// The launch of `changed` that stands for one of `original`, if there is one.
fn adapt(launch: &Launch, original: &Module, changed: &Module) -> Result<Launch, Diagnostic> {
    // Its run will say that the kernel is missing, which is a difference.
    let Ok(kernel) = launch.kernel_in(changed) else { return Ok(launch.clone()) };
    let launch = launch.adapted(original, changed)?;
    let sizes = [Assumption::Block(launch.block()), Assumption::Grid(launch.grid())];
    let mut assumed = changed.func(kernel).assumptions.iter().filter_map(|line| Assumption::parse(line));
    match assumed.find(|assumed| sizes.iter().any(|&size| assumed.contradicts(size))) {
        Some(assumed) => {
            Err(mistake(format!("the changed kernel is specialised for launches in which {assumed}")))
        }
        None => Ok(launch),
    }
}

fn report(name: &str, suite: &Suite, original: &Module, changed: &Module) -> KernelReport {
    let (mut launch_count, mut failure) = (0, suite.failure.clone());
    let first_difference = suite.cases.iter().find_map(|(launch, want)| {
        let adapted = adapt(launch, original, changed)
            .map_err(|why| failure = Some(RunError::Launch(why.into())))
            .ok()?;
        launch_count += 1;
        // Enough for a version that runs the lanes one by one, and an end to one that never stops.
        let extents = adapted.grid().into_iter().chain(adapted.block());
        let warps = extents.fold(1u64, |product, extent| product.saturating_mul(extent.into())).div_ceil(32);
        let step_limit =
            100_000 + 256 * warps.min(1 << 16) + 20 * want.step_count() + 2 * want.instruction_count();
        // The original gave the same under both schedules, so a race that a pass has made shows too.
        [false, true].into_iter().find_map(|is_contrary| {
            let mut interpreter = match is_contrary {
                false => search::interpreter(changed, step_limit).sanitize(),
                true => search::interpreter(changed, 4 * step_limit),
            };
            interpreter.is_contrary = is_contrary;
            let difference = interpreter.difference_from(want, &adapted)?;
            let is_racy = is_contrary || matches!(difference, Difference::Finding(_));
            Some(TestResult::Different { launch: Box::new(launch.clone()), difference, is_racy, pass: None })
        })
    });
    let &Suite { instruction_count, reached_count, is_modelled, .. } = suite;
    let result = first_difference.unwrap_or_else(|| match (&suite.race, failure) {
        (Some(race), _) => TestResult::Racy(race.clone()),
        (_, Some(failure)) if launch_count == 0 => TestResult::NotRun(failure),
        _ => TestResult::Same,
    });
    KernelReport { name: name.into(), result, launch_count, instruction_count, reached_count, is_modelled }
}

struct AfterEach<'t, 'a> {
    test: &'t mut AutoTest<'a>,
    /// `None` until a pass has been tested.
    reports: Option<Result<Vec<KernelReport>, Error>>,
}

impl Observer for AfterEach<'_, '_> {
    fn after_pass(&mut self, pass: &Pass, module: &Module, changed: Changed, _: Duration) {
        // A user's pass may be wrong about that too.
        if changed == Changed::No && pass.is_trusted {
            return;
        }
        let mut earlier = match self.reports.take().transpose() {
            Ok(earlier) => earlier.into_iter().flatten(),
            Err(error) => return self.reports = Some(Err(error)),
        };
        let keep_first = |mut report: KernelReport| {
            if let TestResult::Different { pass: culprit, .. } = &mut report.result {
                *culprit = Some(pass.name().to_owned());
            }
            earlier.next().filter(|it| matches!(it.result, TestResult::Different { .. })).unwrap_or(report)
        };
        self.reports =
            Some(self.test.compare(module).map(|reports| reports.into_iter().map(keep_first).collect()));
    }
}

impl fmt::Debug for AutoTest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AutoTest").field("seed", &self.seed).finish_non_exhaustive()
    }
}
