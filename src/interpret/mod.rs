//! Runs a kernel on the CPU, in either form of the IR, with the results that a GPU gives.
//!
//! ```
//! use ptxt::launch::{Arg, Buffer, Launch};
//!
//! let cx = std::sync::Arc::new(ptxt::Context::new());
//! let module = ptxt::Module::lower_from_ptx_file(cx, "examples/kernels/saxpy.ptx")?;
//! let launch = Launch::new("saxpy", [1, 1, 1], [32, 1, 1])
//!     .with_buffer(Buffer::of("x", [1.5f32]))
//!     .with_buffer(Buffer::of("y", [4f32]))
//!     .with_args([1.into(), 2f32.into(), Arg::pointer("x"), Arg::pointer("y")]);
//! let outcome = ptxt::interpret::run(&module, &launch)?;
//! assert_eq!(outcome.buffer("y"), Some(&7f32.to_le_bytes()[..]));
//! # Ok::<(), ptxt::Error>(())
//! ```
//!
//! The kernel and all that it can reach are first compiled into flat steps. A step then runs for all the lanes
//! of a warp that stand at it. The schedule is fixed, so a run always gives the same result, and fair, so a
//! thread may spin until another one acts.

mod calculation;
mod cluster;
mod compile;
mod difference;
mod execute;
mod fault;
mod grid;
mod layout;
mod memory;
mod observe;
mod outcome;
mod printf;
mod program;
mod sanitize;
mod speculation;
mod transcript;
mod word;

pub use difference::Difference;
pub use fault::{Fault, FaultKind, RunError};
pub use observe::{Allocation, LaneAccess, Observer, Progress, Warp};
pub use outcome::Outcome;
pub use sanitize::{Finding, FindingAccess, FindingKind, SourceLine};

pub(crate) use layout::{buffer_address, buffer_at};
pub(crate) use observe::Supplier;

use std::fmt;
use std::ops::ControlFlow;

use crate::Module;
use crate::isa::Arch;
use crate::launch::Launch;

type Printer<'a> = dyn FnMut(&str) -> ControlFlow<()> + 'a;

/// Runs `launch` with the default settings of an [`Interpreter`]. [The module](self) has an example.
///
/// # Errors
/// If the launch does not fit the module, or a thread faults.
pub fn run(module: &Module, launch: &Launch) -> Result<Outcome, RunError> {
    Interpreter::new(module).run(launch)
}

/// Runs `launch` on both modules, and gives the first way in which `changed` differs, which may be that it fails.
///
/// ```
/// use ptxt::{Module, interpret};
///
/// let text = std::fs::read_to_string("examples/kernels/saxpy.ptx")?;
/// let launch = ptxt::launch::Launch::read("examples/kernels/saxpy.json")?;
/// let right = Module::lower_from_ptx(Default::default(), &text)?;
/// let wrong = Module::lower_from_ptx(Default::default(), &text.replace("setp.ge", "setp.lt"))?;
///
/// assert_eq!(interpret::compare(&right, &right, &launch)?, None);
/// let difference = interpret::compare(&right, &wrong, &launch)?.expect("no thread stores");
/// assert!(difference.to_string().starts_with("`y[0]` is 0.0"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If `reference` cannot be run. `changed` gets the launch [as adapted](Launch::adapted) to it.
pub fn compare(
    reference: &Module,
    changed: &Module,
    launch: &Launch,
) -> Result<Option<Difference>, RunError> {
    let want = run(reference, launch)?;
    Ok(match launch.adapted(reference, changed) {
        Ok(adapted) => Interpreter::new(changed).difference_from(&want, &adapted),
        Err(error) => Some(Difference::Failure(RunError::Launch(error.into()))),
    })
}

/// The settings of a run.
///
/// ```
/// use ptxt::interpret::{FaultKind, Interpreter, RunError};
///
/// let text = ".version 8.0 .target sm_80 .entry spin() { again: bra again; }";
/// let module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// let launch = ptxt::launch::Launch::new("spin", [1, 1, 1], [32, 1, 1]);
/// let result = Interpreter::new(&module).with_step_limit(1000).run(&launch);
/// assert!(matches!(result, Err(RunError::Fault(fault)) if fault.kind() == FaultKind::StepLimit));
/// # Ok::<(), ptxt::Error>(())
/// ```
pub struct Interpreter<'a> {
    module: &'a Module,
    step_limit: u64,
    allows_undefined: bool,
    gpu: Option<Arch>,
    schedule_seed: Option<u64>,
    sanitizes: bool,
    reports_equal_writes: bool,
    observer: Option<&'a mut dyn Observer>,
    progress: Option<Box<dyn FnMut(Progress) + 'a>>,
    printer: Option<Box<Printer<'a>>>,
    /// Works only beside an observer.
    pub(crate) supplier: Option<&'a mut dyn Supplier>,
    /// Whether to choose otherwise wherever PTX leaves the choice: the order of blocks, of warps and of the lanes of an
    /// atomic, the pace of clocks, and where variables lie.
    pub(crate) is_contrary: bool,
    /// Whether a volatile read that decides when its loop ends counts as assumed lockstep too. What it sees may still hang
    /// on the order of the lanes.
    pub(crate) reports_polls: bool,
    /// Whether the caller has verified the module, as one does that runs it many times.
    pub(crate) is_verified: bool,
}

impl<'a> Interpreter<'a> {
    /// How many steps a run may take unless [`Interpreter::with_step_limit`] says otherwise.
    pub const DEFAULT_STEP_LIMIT: u64 = 1_000_000_000;

    /// The default settings, for a kernel of `module`.
    pub fn new(module: &'a Module) -> Self {
        Self {
            module,
            step_limit: Self::DEFAULT_STEP_LIMIT,
            allows_undefined: false,
            gpu: None,
            schedule_seed: None,
            sanitizes: false,
            reports_equal_writes: false,
            observer: None,
            progress: None,
            printer: None,
            supplier: None,
            is_contrary: false,
            reports_polls: false,
            is_verified: false,
        }
    }

    /// Faults after about this many steps. A step is one instruction, for all the lanes that run it together.
    ///
    /// Clearing and copying memory, and formatting text, count as the steps that they take as long as. A grid of more
    /// warps than the limit faults at once.
    #[must_use]
    pub fn with_step_limit(mut self, step_limit: u64) -> Self {
        self.step_limit = step_limit;
        self
    }

    /// Goes on with arbitrary bits where an undefined value would be a fault.
    #[must_use]
    pub fn allow_undefined(mut self) -> Self {
        self.allows_undefined = true;
        self
    }

    /// Rounds matrix products as the tensor cores of `gpu` do, and not as those of the module's `.target`.
    #[must_use]
    pub fn with_gpu(mut self, gpu: Arch) -> Self {
        self.gpu = Some(gpu);
        self
    }

    /// Runs blocks, warps and lanes in another order that PTX allows. Equal seeds give equal orders.
    #[must_use]
    pub fn with_schedule(mut self, seed: u64) -> Self {
        self.schedule_seed = Some(seed);
        self
    }

    /// Checks the run against PTX's memory model. The outcome, or the fault, has the [findings](Finding).
    ///
    /// ```
    /// use ptxt::interpret::{FindingKind, Interpreter};
    ///
    /// let text = ".version 8.0 .target sm_80 .global .u32 last;
    ///     .entry k() { .reg .u32 t; mov.u32 t, %tid.x; st.global.u32 [last], t; }";
    /// let module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
    /// let outcome = Interpreter::new(&module).sanitize().run(&ptxt::launch::Launch::new("k", [1; 3], [2, 1, 1]))?;
    /// assert_eq!(outcome.findings()[0].kind, FindingKind::Race);
    /// # Ok::<(), ptxt::Error>(())
    /// ```
    #[must_use]
    pub fn sanitize(mut self) -> Self {
        self.sanitizes = true;
        self
    }

    /// As [`Interpreter::sanitize`], but threads that write the same value to one place are a finding too.
    #[must_use]
    pub fn sanitize_equal_writes(mut self) -> Self {
        self.reports_equal_writes = true;
        self.sanitize()
    }

    /// Tells `observer` all that the threads do.
    #[must_use]
    pub fn with_observer(mut self, observer: &'a mut dyn Observer) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Calls `report` whenever a block ends or has had a long turn.
    #[must_use]
    pub fn with_progress(mut self, report: impl FnMut(Progress) + 'a) -> Self {
        self.progress = Some(Box::new(report));
        self
    }

    /// Hands the text of each `printf` to `print` at once. A `Break` ends the run with [`FaultKind::Stopped`].
    ///
    /// There is then no [limit](crate::limits::MAX_PRINTED_BYTES) to the text. The outcome keeps only its start, and
    /// enough to tell whether another run printed the same.
    #[must_use]
    pub fn with_printer(mut self, print: impl FnMut(&str) -> ControlFlow<()> + 'a) -> Self {
        self.printer = Some(Box::new(print));
        self
    }

    /// Runs `launch`, and gives the first way in which the outcome differs from `want`.
    pub(crate) fn difference_from(&mut self, want: &Outcome, launch: &Launch) -> Option<Difference> {
        match self.run(launch) {
            Ok(got) => got.differences_from(want).into_iter().next(),
            Err(failure) => Some(Difference::Failure(failure)),
        }
    }

    /// Loads the buffers and the module's variables afresh, and runs every thread to its end.
    ///
    /// # Errors
    /// If the module is not valid, the launch does not fit it, or a thread faults.
    pub fn run(&mut self, launch: &Launch) -> Result<Outcome, RunError> {
        launch.check()?;
        if !self.is_verified {
            self.module.verify()?;
        }
        let (program, memory) = compile::compile(self, launch)?;
        let variables = grid::variables_at_start(&program, &memory);
        let mut device = grid::Device {
            observer: self.observer.as_mut().map(|observer| &mut **observer as _),
            printer: self.printer.as_mut().map(|printer| &mut **printer as _),
            supplier: self.supplier.as_mut().map(|supplier| &mut **supplier as _),
            is_contrary: self.is_contrary,
            allows_undefined: self.allows_undefined,
            shuffle: self.schedule_seed.map(crate::launch::Random::new),
            sanitizer: self.sanitizes.then(|| sanitize::Sanitizer::new(&program, self.reports_equal_writes)),
            ..grid::Device::new(&program, memory, self.step_limit)
        };
        let mut result = speculation::run_grid(&mut device, &mut |progress| {
            self.progress.iter_mut().for_each(|report| report(progress))
        });
        let findings =
            device.sanitizer.take().map(|it| it.into_findings(&program, &device.memory, self.reports_polls));
        // A finding explains an undefined value better than the fault does.
        if let Some(fault) =
            device.first_undefined.take().filter(|_| findings.as_ref().is_none_or(Vec::is_empty))
        {
            result = Err(RunError::Fault(fault));
        }
        match result {
            Err(RunError::Fault(fault)) => {
                let aftermath = Box::new(fault::Aftermath {
                    printed: device.transcript.text(),
                    findings: findings.unwrap_or_default(),
                });
                Err(RunError::Fault(Fault { aftermath, ..fault }))
            }
            result => result.map(|()| device.into_outcome(variables, findings)),
        }
    }
}

/// Whether the launch can start, and all the instructions that its kernel can reach are modelled.
pub(crate) fn is_modelled(module: &Module, launch: &Launch) -> bool {
    let is_modelled = |function: &program::Function| match &function.steps[..] {
        [] => execute::BUILTINS.contains(&&module.cx()[module.name(function.func)]),
        steps => !steps.iter().any(|step| matches!(step.action, program::Action::Unsupported(_))),
    };
    compile::compile(&Interpreter::new(module), launch)
        .is_ok_and(|(program, _)| program.functions.iter().all(is_modelled))
}

impl fmt::Debug for Interpreter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interpreter")
            .field("step_limit", &self.step_limit)
            .field("allows_undefined", &self.allows_undefined)
            .finish_non_exhaustive()
    }
}
